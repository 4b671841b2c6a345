"""Generates a test case for an opcode: one MIR instruction with random modifiers, and the state that it starts from."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from random import Random
from typing import NamedTuple

from pseudocode_numbers import Rounding, make_mask, wrap_integer
from pseudocode_opcodes import Opcode, Operand, Target
from pseudocode_operands import generate_integer, generate_operands

# The bits of LLVM's source modifiers. In a packed instruction, ABS negates the second element. In `src0` of any other
# instruction, OP_SEL_HI selects the half of the result.
NEG, ABS, OP_SEL, OP_SEL_HI, SEXT = 1, 2, 4, 8, 16
# The bit offset and the width of each SDWA selector.
SDWA_FIELDS = [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)]
SDWA_DWORD = 6
# The immediates that are not 0 by default. The DPP controls are the identity permutation on all lanes.
DEFAULT_FIELDS = {
    "dpp_ctrl": 0xE4,
    "dpp8": 0o76543210,
    "row_mask": 15,
    "bank_mask": 15,
    "bound_ctrl": 1,
    **dict.fromkeys(["dst_sel", "src0_sel", "src1_sel"], SDWA_DWORD),
}
# The `dpp_ctrl` that broadcasts the first lane of each row of 16. CDNA has no identity permutation for 64-bit operands.
ROW_BROADCAST = 0x150
# The operands that supply the old value of the destination.
OLD_VALUE_OPERANDS = ("old", "vdst_in", "sdst_in")


class Register(NamedTuple):
    file: str
    number: int
    width: int
    # 16 for the high half of a register.
    offset: int = 0

    def __str__(self) -> str:
        half = "" if self.width != 16 else "_hi16" if self.offset else "_lo16"
        return "$" + "_".join(self.list_dwords()) + half

    def list_dwords(self) -> list[str]:
        return [f"{self.file}{self.number + index}" for index in range((self.width + 31) // 32)]


class Component(NamedTuple):
    """The operands of one operation, as indices. A VOPD instruction has two components, and any other has one."""

    destination: int | None
    # S0, S1 and S2 of the pseudocode.
    sources: list[int]
    literal: int | None
    # The lane masks that the pseudocode calls VCC, if they are explicit operands.
    mask_input: int | None
    mask_output: int | None


@dataclass
class Case:
    opcode: Opcode
    target: Target
    exec_mask: int
    vcc: int
    scc: int
    rounding: Rounding
    is_ieee: bool
    # By operand index. Every other operand is an immediate.
    registers: dict[int, Register] = field(default_factory=dict)
    # By operand index: a value per lane for a vector register, and otherwise one value. A 16-bit register has the value
    # of its 32-bit register.
    values: dict[int, list[int]] = field(default_factory=dict)

    def get_value(self, index: int, lane: int = 0) -> int:
        values = self.values[index]
        return values[lane % len(values)]

    def get_field(self, name: str) -> int:
        """Returns the immediate operand `name`, or its default if the opcode has none."""
        index = find_operand(self.opcode, name)
        return DEFAULT_FIELDS.get(name, 0) if index is None else self.get_value(index)

    def format_instruction(self) -> str:
        opcode = self.opcode
        operands = [str(self.registers.get(index) or self.get_value(index)) for index in range(len(opcode.operands))]
        defs, uses = ", ".join(operands[: opcode.def_count]), operands[opcode.def_count :]
        uses += [f"implicit-def ${name.lower()}" for name in opcode.implicit_defs]
        uses += [f"implicit ${name.lower()}" for name in opcode.implicit_uses]
        return f"{defs}{' = ' if defs else ''}{opcode.name} {', '.join(uses)}"


@cache
def find_operand(opcode: Opcode, name: str) -> int | None:
    return next((index for index, operand in enumerate(opcode.operands) if operand.name == name), None)


@cache
def list_components(opcode: Opcode) -> list[Component]:
    operands, is_vector = opcode.operands, "Valu" in opcode.flags
    uses = range(opcode.def_count, len(operands))
    masks = [
        index
        for index, operand in enumerate(operands)
        if is_vector and operand.register_file == "sgpr" and operand.kind in ("reg", "sdwadst")
        if operand.name in ("sdst", "src2")
    ]
    mask_input = next((index for index in masks if index in uses), None)
    mask_output = next((index for index in masks if index not in uses), None)

    def is_source(index: int) -> bool:
        operand = operands[index]
        if operand.name in OLD_VALUE_OPERANDS or index in masks:
            return False
        if "Sopk" in opcode.flags:
            return operand.tied_def is None
        return bool(operand.register_file)

    def make_component(destination: int | None, indices: range) -> Component:
        literal = next((index for index in indices if operands[index].kind.startswith("literal")), None)
        return Component(destination, list(filter(is_source, indices)), literal, mask_input, mask_output)

    if second_start := find_operand(opcode, "src0Y"):
        return [make_component(0, range(2, second_start)), make_component(1, range(second_start, len(operands)))]
    return [make_component(0 if opcode.def_count and mask_output != 0 else None, uses)]


@cache
def find_float_width(pseudocode: str, variable: str) -> int:
    """Returns the width of the floats that `pseudocode` reads from `variable`, or 0 if it reads none."""
    match = re.search(rf"\b{variable}(?:\[[^\]]*\])?\.f(\d+)", pseudocode)
    return int(match[1]) if match else 0


def is_mixed_precision(pseudocode: str) -> bool:
    return "OPSEL_HI" in pseudocode


def assign_registers(case: Case, random: Random) -> None:
    next_numbers = {"vgpr": 0, "agpr": 0, "sgpr": 0}
    for index, operand in enumerate(case.opcode.operands):
        is_old_value = operand.name in OLD_VALUE_OPERANDS and operand.width == case.opcode.operands[0].width
        if operand.tied_def is not None or is_old_value:
            case.registers[index] = case.registers[operand.tied_def or 0]
        elif operand.register_file:
            offset = random.choice([0, 16]) if operand.width == 16 else 0
            case.registers[index] = Register(
                operand.register_file, next_numbers[operand.register_file], operand.width, offset
            )
            next_numbers[operand.register_file] += 2 * ((operand.width + 63) // 64)
    if case.opcode.name.startswith("V_DIV_SCALE"):
        # The verifier requires that the first source is one of the other two.
        first, *others = list_components(case.opcode)[0].sources
        case.registers[first] = case.registers[random.choice(others)]
    elif case.opcode.name == "V_WRITELANE_B32" and case.target.manual == "cdna":
        # The constant bus carries only one SGPR.
        case.registers[2] = case.registers[1]


def choose_modifiers(case: Case, random: Random, operand: Operand, variable: str, pseudocode: str) -> int:
    """Returns random source modifiers that are valid for `operand`, which is `variable` in `pseudocode`."""
    opcode, allowed = case.opcode, 0
    if operand.tied_def is not None:
        # An accumulator is not encoded as a source.
        return 0
    if find_float_width(pseudocode, variable) or is_mixed_precision(pseudocode):
        # The encoding with a mask result has no `abs` field.
        allowed |= NEG if opcode.def_count == 2 else NEG | ABS
    elif "Sdwa" in opcode.flags and ".I" in operand.kind:
        allowed |= SEXT
    if "Vop3p" in opcode.flags:
        allowed |= OP_SEL | OP_SEL_HI
    elif "OpSel" in opcode.flags:
        if operand.kind.endswith("16") and operand.width == 32:
            allowed |= OP_SEL
        if variable == "S0" and opcode.operands[0].width == 32 and re.search(r"D0\.[biuf]16|OPSEL", pseudocode):
            allowed |= OP_SEL_HI
    return random.getrandbits(5) & allowed


def choose_fields(case: Case, random: Random, pseudocode: str) -> dict[str, int]:
    """Returns random values for the immediates of a non-VOPD instruction that are not sources, by operand name."""
    opcode, fields = case.opcode, {"bitop3": random.getrandbits(8)}
    if random.random() < 0.4 and "Vop3p" not in opcode.flags:
        return fields
    for position, index in enumerate(list_components(opcode)[0].sources):
        operand = opcode.operands[index]
        fields[f"{operand.name}_modifiers"] = choose_modifiers(case, random, operand, f"S{position}", pseudocode)
        # The interpreter does not model a selector on a source of which the opcode itself selects a byte.
        if "UBYTE" not in opcode.name:
            fields[f"{operand.name}_sel"] = random.randrange(len(SDWA_FIELDS))
    # A float result is neither truncated nor sign-extended, so that a NaN remains recognizable.
    float_width = find_float_width(pseudocode, "D0")
    if "Sdwa" in opcode.flags and find_operand(opcode, "src2") is None:
        fields["dst_sel"] = random.choice(
            [index for index, (_, width) in enumerate(SDWA_FIELDS) if width >= float_width]
        )
        fields["dst_unused"] = 0 if float_width else random.randrange(2)
    return fields


def generate_sources(case: Case, random: Random, component: Component, pseudocode: str) -> None:
    """Sets the values of the sources and the literal of `component`."""
    variables = {index: f"S{position}" for position, index in enumerate(component.sources)}
    if component.literal is not None:
        variables[component.literal] = r"SIMM\d+"
    types = []
    for index, variable in variables.items():
        operand = case.opcode.operands[index]
        float_width = find_float_width(pseudocode, variable if operand.tied_def is None else "D0")
        if is_mixed_precision(pseudocode):
            float_width = 16 if case.get_field(f"{operand.name}_modifiers") & OP_SEL_HI else 32
        immediate_width = 32 if operand.kind.endswith("32") and float_width != 16 else 16
        types.append((max(operand.width, 32) if operand.width else immediate_width, float_width))
    is_vector = [case.opcode.operands[index].register_file in ("vgpr", "agpr") for index in variables]
    rows = [generate_operands(random, types) for _ in range(case.target.wave_size if any(is_vector) else 1)]
    for position, index in enumerate(variables):
        case.values[index] = [row[position] for row in (rows if is_vector[position] else rows[:1])]
        if case.opcode.operands[index].name == "simm16" and case.opcode.name.endswith("I32"):
            case.values[index] = [wrap_integer(rows[0][position], 16, True).value]


def generate_case(opcode: Opcode, target: Target, random: Random, pseudocodes: Sequence[str] = ()) -> Case:
    """Returns a case for `opcode`. `pseudocodes` has the text of each component, which determines the operand types.

    Without `pseudocodes`, the operands are integers and have no modifiers.
    """
    wave_size = target.wave_size
    is_broadcast = target.manual == "cdna" and re.search(r"64.*_dpp", opcode.name)
    if "Valu" not in opcode.flags:
        exec_mask = generate_integer(random, wave_size)
    elif "PERMLANE" in opcode.name or is_broadcast or random.random() < 0.5:
        # The pseudocode of the permutations does not describe what they read from an inactive lane.
        exec_mask = make_mask(wave_size)
    else:
        exec_mask = random.getrandbits(wave_size) | random.getrandbits(wave_size)
    rounding = Rounding(random.choice([0, random.randrange(4)]))
    vcc, scc, is_ieee = random.getrandbits(wave_size), random.getrandbits(1), random.random() < 0.5
    case = Case(opcode, target, exec_mask, vcc, scc, rounding, is_ieee)
    assign_registers(case, random)
    fields = DEFAULT_FIELDS | (choose_fields(case, random, pseudocodes[0]) if len(pseudocodes) == 1 else {})
    if is_broadcast:
        fields["dpp_ctrl"] = ROW_BROADCAST
    for index, operand in enumerate(opcode.operands):
        if index not in case.registers:
            case.values[index] = [fields.get(operand.name, 0)]
    if pseudocodes:
        for component, pseudocode in zip(list_components(opcode), pseudocodes, strict=True):
            generate_sources(case, random, component, pseudocode)
    register_values = {
        register: case.values[index] for index, register in case.registers.items() if index in case.values
    }
    for index, register in case.registers.items():
        if register not in register_values:
            lanes = range(1 if register.file == "sgpr" else wave_size)
            register_values[register] = [random.getrandbits(max(register.width, 32)) for _ in lanes]
        case.values[index] = register_values[register]
    return case
