"""Computes the expected outputs of a test case by running the pseudocode in each active lane.

The pseudocode receives its sources after modifiers and selectors, which the manuals describe in prose. They are applied
here.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from pseudocode_cases import (
    ABS,
    NEG,
    OP_SEL,
    OP_SEL_HI,
    ROW_BROADCAST,
    SDWA_DWORD,
    SDWA_FIELDS,
    SEXT,
    Case,
    Component,
    find_float_width,
    is_mixed_precision,
    list_components,
)
from pseudocode_evaluator import Evaluator, Variables
from pseudocode_numbers import Integer, make_mask, wrap_integer

# For each variable that can hold a lane mask, a pattern that matches the pseudocode that writes a mask to it.
MASK_WRITES = {"D0": r"D0\S*laneId", "D1": r"\bD1\b", "VCC": r"\bVCC\S* = ", "EXEC": r"\bEXEC\S* = "}


@dataclass
class Expectation:
    # As in `pseudocode_runner.Outputs`, but a vector register always has a value for each lane.
    outputs: dict[str | int, list[int]]
    # S0, S1 and S2, by component index and lane. An instruction that runs once for the wave has only lane 0.
    sources: dict[tuple[int, int], list[int]] = field(default_factory=dict)
    # The position of the result in its register.
    result_offset: int = 0


def get_modifiers(case: Case, index: int) -> int:
    return case.get_field(f"{case.opcode.operands[index].name}_modifiers")


def apply_sign_modifiers(value: int, width: int, modifiers: int) -> int:
    sign = 1 << (width - 1)
    return (value & ~sign if modifiers & ABS else value) ^ (sign if modifiers & NEG else 0)


def read_source(case: Case, index: int, variable: str, pseudocode: str) -> list[int]:
    """Returns the values that the pseudocode reads as `variable` from the operand with `index`."""
    opcode, values, modifiers = case.opcode, case.values[index], get_modifiers(case, index)
    operand, float_width = opcode.operands[index], find_float_width(pseudocode, variable)
    if variable == "S0" and case.get_field("dpp_ctrl") == ROW_BROADCAST:
        values = [values[lane & ~15] for lane in range(len(values))]
    if is_mixed_precision(pseudocode):
        width = 16 if modifiers & (OP_SEL | OP_SEL_HI) == OP_SEL_HI else 32
        return [apply_sign_modifiers(value, width, modifiers) for value in values]
    if "Vop3p" in opcode.flags:
        if "OPSEL" in pseudocode:
            return values
        width = operand.width // 2

        def select_element(value: int, selector: int, negation: int) -> int:
            element = value >> (width if modifiers & selector else 0) & make_mask(width)
            return element ^ bool(modifiers & negation) << (width - 1)

        return [select_element(value, OP_SEL, NEG) | select_element(value, OP_SEL_HI, ABS) << width for value in values]
    if "Sdwa" in opcode.flags:
        offset, width = SDWA_FIELDS[case.get_field(f"{operand.name}_sel") if operand.name != "src2" else SDWA_DWORD]
        values = [
            wrap_integer(value >> offset, width, bool(modifiers & SEXT)).value & make_mask(32) for value in values
        ]
    elif operand.width == 16 or modifiers & OP_SEL:
        offset = 16 if modifiers & OP_SEL else case.registers[index].offset
        values = [value >> offset & make_mask(16) for value in values]
    return [apply_sign_modifiers(value, float_width, modifiers) for value in values] if float_width else values


def get_result_field(case: Case, destination: int, pseudocode: str) -> tuple[int, int]:
    """Returns the offset and the width of the bits of the destination register that the pseudocode calls D0."""
    register = case.registers[destination]
    if "Sdwa" in case.opcode.flags:
        return SDWA_FIELDS[case.get_field("dst_sel")]
    selects_high_half = case.get_field("src0_modifiers") & OP_SEL_HI and "Vop3p" not in case.opcode.flags
    return (16, 16) if selects_high_half and "OPSEL" not in pseudocode else (register.offset, register.width)


def create_wave_variables(case: Case, component: Component) -> Variables:
    """Returns the variables that are the same in all lanes."""
    modifiers = [get_modifiers(case, index) for index in component.sources]
    table = case.get_field("bitop3")

    def gather_modifier(bit: int) -> int:
        return sum(bool(value & bit) << position for position, value in enumerate(modifiers))

    op_sel, op_sel_hi = gather_modifier(OP_SEL), gather_modifier(OP_SEL_HI)
    variables = {
        "SCC": Integer(case.scc, 1),
        "EXEC": Integer(case.exec_mask, 64),
        "EXEC_LO": Integer(case.exec_mask & make_mask(32), 32),
        "ROUND_MODE": Integer(case.rounding, 2),
        "WAVE_MODE.IEEE": Integer(case.is_ieee, 1),
        "WAVE32": Integer(case.target.wave_size == 32, 1),
        "wave32": Integer(case.target.wave_size == 32, 1),
        "WAVE64": Integer(case.target.wave_size == 64, 1),
        "OPSEL": Integer(op_sel | (op_sel_hi & 1) << 3, 4),
        "OPSEL_HI": Integer(op_sel_hi, 3),
        # The truth table of BITOP3 is encoded in these fields.
        "INST.NEG": Integer(table & 7, 3),
        "INST.ABS": Integer(table >> 3 & 7, 3),
        "INST.OMOD": Integer(table >> 6, 2),
    }
    immediates = [index for index in (*component.sources, component.literal) if index and index not in case.registers]
    for index in immediates:
        variables["SIMM16"] = variables["SIMM32"] = Integer(case.get_value(index), 32)
    return variables


def run_wave(evaluator: Evaluator, mnemonic: str, case: Case, expectation: Expectation) -> None:
    """Runs a scalar instruction, or one whose pseudocode addresses the lanes itself."""
    (component,), outputs, pseudocode = list_components(case.opcode), expectation.outputs, evaluator.texts[mnemonic]
    variables = create_wave_variables(case, component)
    sources = [read_source(case, index, f"S{n}", pseudocode)[0] for n, index in enumerate(component.sources)]
    expectation.sources[0, 0] = sources
    variables |= {f"S{position}": Integer(source, 64) for position, source in enumerate(sources)}
    vector_operands = {index: register for index, register in case.registers.items() if register.file == "vgpr"}
    variables["VGPR"] = [
        {register.number: Integer(case.get_value(index, lane), 32) for index, register in vector_operands.items()}
        for lane in range(case.target.wave_size if vector_operands else 0)
    ]
    for name, index in zip(["VDST", "SRC0", "SRC1"], [0, *component.sources], strict=False):
        if index in vector_operands:
            variables[name] = Integer(vector_operands[index].number, 32)
    if component.destination is not None:
        variables["D0"] = Integer(case.get_value(0), 64)
    evaluator.run_instruction(mnemonic, variables)
    for index in range(case.opcode.def_count):
        register = case.registers[index]
        if index in vector_operands:
            outputs[index] = [lane[register.number].value for lane in variables["VGPR"]]
        else:
            outputs[index] = [variables["D0"].value & make_mask(register.width)]
    outputs["scc"] = [variables["SCC"].value]
    outputs["exec"] = [variables["EXEC"].value & make_mask(case.target.wave_size)]


def run_lanes(evaluator: Evaluator, mnemonic: str, case: Case, component_index: int, expectation: Expectation) -> None:
    """Runs one component of a vector instruction in each active lane."""
    opcode, outputs, pseudocode = case.opcode, expectation.outputs, evaluator.texts[mnemonic]
    component = list_components(opcode)[component_index]
    destination, wave_variables = component.destination, create_wave_variables(case, component)
    columns = [read_source(case, index, f"S{n}", pseudocode) for n, index in enumerate(component.sources)]
    input_mask = case.vcc if component.mask_input is None else case.get_value(component.mask_input)
    offset, width = (0, 64) if destination is None else get_result_field(case, destination, pseudocode)
    expectation.result_offset = offset
    is_sdwa, is_sign_extended = "Sdwa" in opcode.flags, case.get_field("dst_unused") == 1
    # Each lane's run sees only its own bit of a mask. The bits of inactive lanes are 0 in the results.
    masks = {name: 0 for name, pattern in MASK_WRITES.items() if re.search(pattern, pseudocode)}
    for lane in range(case.target.wave_size):
        if not case.exec_mask >> lane & 1:
            continue
        sources = expectation.sources[component_index, lane] = [column[lane % len(column)] for column in columns]
        old_value = 0 if destination is None else case.get_value(destination, lane)
        variables: Variables = wave_variables | {
            "laneId": Integer(lane, 32),
            "VCC": Integer(input_mask & 1 << lane, 64),
            "EXEC": Integer(1 << lane, 64),
            "D0": Integer(0 if is_sdwa and len(sources) < 3 else old_value >> offset, 64),
            "D1": Integer(0, 1),
            "S": [Integer(source, 64) for source in sources],
        }
        variables |= {f"S{position}": source for position, source in enumerate(variables["S"])}
        if mnemonic.startswith("V_DIV_SCALE"):
            # The pseudocode assigns no result if the source is not scaled.
            variables["D0"] = variables["S0"]
        evaluator.run_instruction(mnemonic, variables)
        for name in masks:
            masks[name] |= bool(variables[name].value) << lane
        if destination is not None:
            result = variables["D0"].value & make_mask(width)
            if is_sdwa:
                result = wrap_integer(result, width, is_sign_extended).value << offset & make_mask(32)
            else:
                result = old_value & ~(make_mask(width) << offset) | result << offset
            outputs[destination][lane % len(outputs[destination])] = result
        if mnemonic.startswith("V_SWAP"):
            register = case.registers[1]
            kept_bits = outputs[1][lane] & ~(make_mask(register.width) << register.offset)
            outputs[1][lane] = kept_bits | variables["S0"].value << register.offset

    # The pseudocode determines which masks are written, and the opcode only where they are stored.
    mask_key = "vcc" if component.mask_output is None else component.mask_output
    for name, mask in masks.items():
        outputs["exec" if name == "EXEC" else mask_key] = [mask]


def compute_expectation(evaluator: Evaluator, mnemonics: Sequence[str], case: Case) -> Expectation:
    """Returns the outputs of `case` according to the pseudocode of `mnemonics`, which has one for each component."""
    expectation = Expectation({"vcc": [case.vcc], "exec": [case.exec_mask], "scc": [case.scc]})
    for index in range(case.opcode.def_count):
        expectation.outputs[index] = list(case.values[index])
    for component_index, mnemonic in enumerate(mnemonics):
        if mnemonic.startswith("S_") or "VGPR[" in evaluator.texts[mnemonic]:
            run_wave(evaluator, mnemonic, case, expectation)
        else:
            run_lanes(evaluator, mnemonic, case, component_index, expectation)
    return expectation
