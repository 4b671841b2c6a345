"""Runs test cases with `runner exec`, and finds the opcodes that it models and their mnemonics."""

import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from random import Random
from typing import NamedTuple

import corpus
from harness import SUCCESS_OR_ERROR, CheckError, capture_stdout, require_cases, run_command
from pseudocode_cases import Case, generate_case
from pseudocode_numbers import make_mask
from pseudocode_opcodes import Opcode, Target, list_alu_opcodes
from toolchain import LLC, RELEASE_FLAG

# `-set` applies to all functions of a run, so each function copies its vector operands from its own part of this range.
INPUT_VGPRS = range(16, 256)
MAX_CASES_PER_RUN = 1000
# The `simm16` of S_SETREG for both rounding fields of MODE.
ROUNDING_FIELDS = 1 | 3 << 11
SAVED_EXEC_DWORDS = ["sgpr100", "sgpr101"]
PROBE_SEEDS = [2, 3, 4]
PROBE_VGPR_COUNT = 4


class Bits(NamedTuple):
    value: int
    # The bits that the interpreter leaves undefined. They are 0 in `value`.
    undefined_mask: int


# The final values of each lane, or one value if all are equal. The keys are "vcc", "exec", "scc" and the index of each
# explicit def.
Outputs = dict[str | int, list[Bits]]


def get_output_dwords(case: Case) -> dict[str | int, list[str]]:
    dword_count = case.target.wave_size // 32
    dwords: dict[str | int, list[str]] = {
        "vcc": ["vcc_lo", "vcc_hi"][:dword_count],
        "exec": SAVED_EXEC_DWORDS[:dword_count],
        "scc": ["scc"],
    }
    for index in range(case.opcode.def_count):
        dwords[index] = case.registers[index].list_dwords()
    return dwords


def get_initial_dwords(case: Case) -> dict[str, list[int]]:
    return {
        dword: [value >> 32 * position & make_mask(32) for value in case.values[index]]
        for index, register in case.registers.items()
        for position, dword in enumerate(register.list_dwords())
    }


def format_function(name: str, case: Case, setup: Sequence[str]) -> str:
    """Returns the MIR of `case`. `setup` has the instructions that initialize its explicit operands."""
    halves = list(enumerate(["lo", "hi"][: case.target.wave_size // 32]))

    def set_mask(register: str, mask: int) -> list[str]:
        return [f"${register}_{half} = S_MOV_B32 {mask >> 32 * index & make_mask(32)}" for index, half in halves]

    lines = [*setup, "$m0 = S_MOV_B32 0", f"S_CMP_LG_U32 {case.scc}, 0, implicit-def $scc"]
    if case.rounding:
        lines.append(f"S_SETREG_IMM32_B32 {case.rounding * 5}, {ROUNDING_FIELDS}, implicit-def $mode, implicit $mode")
    lines += [*set_mask("vcc", case.vcc), *set_mask("exec", case.exec_mask), case.format_instruction()]
    # The instruction may be a terminator.
    lines.append("bb.1:")
    lines += [f"${SAVED_EXEC_DWORDS[index]} = S_MOV_B32 $exec_{half}" for index, half in halves]
    uses = "".join(f", implicit ${dword}" for dwords in get_output_dwords(case).values() for dword in dwords)
    lines += [*set_mask("exec", -1), f"S_ENDPGM 0{uses}"]
    return format_document(name, lines, case.is_ieee)


def format_document(name: str, instructions: Sequence[str], is_ieee: bool = True) -> str:
    header = f"name: {name}\nmachineFunctionInfo:\n  mode:\n    ieee: {str(is_ieee).lower()}"
    return f"---\n{header}\nbody: |\n  bb.0:\n    " + "\n    ".join(instructions) + "\n...\n"


def execute_functions(runner: Path, target: Target, functions: Sequence[str], flags: Sequence[str]) -> list[str]:
    """Returns what `runner exec` prints for each of `functions`."""
    command = ["exec", RELEASE_FLAG, *target.get_flags(), "-all", f"-exec={make_mask(target.wave_size)}", *flags, "-"]
    output = capture_stdout(runner, *command, input="".join(functions))
    reports = list(corpus.split_sections(r"^inputs of (\S+):$", output).values())
    if len(reports) != len(functions):
        raise CheckError(f"`runner exec` ran {len(reports)} of {len(functions)} functions")
    return reports


def parse_dword(digits: str) -> Bits:
    if "?" not in digits:
        return Bits(int(digits, 16), 0)
    return Bits(int(digits.replace("?", "0"), 16), int(re.sub(r"\w", "0", digits).replace("?", "f"), 16))


def parse_outputs(case: Case, report: str) -> Outputs:
    lines = dict(re.findall(r"^  \$(\w+) = (.*)$", report.partition("\nresult at")[2], re.MULTILINE))
    outputs: Outputs = {}
    for key, dwords in get_output_dwords(case).items():
        low, *rest = ([parse_dword(digits) for digits in re.findall(r"0x(\S+)", lines[dword])] for dword in dwords)
        for high in rest:
            lanes = range(max(len(low), len(high)))
            pairs = [(low[lane % len(low)], high[lane % len(high)]) for lane in lanes]
            low = [Bits(a.value | b.value << 32, a.undefined_mask | b.undefined_mask << 32) for a, b in pairs]
        outputs[key] = low
    return outputs


def run_cases(runner: Path, target: Target, cases: Iterator[Case]) -> Iterator[tuple[Case, Outputs]]:
    batch: list[Case] = []
    functions: list[str] = []
    flags: list[str] = []

    def run_batch() -> list[tuple[Case, Outputs]]:
        reports = execute_functions(runner, target, functions, flags) if batch else []
        return [(case, parse_outputs(case, report)) for case, report in zip(batch, reports, strict=True)]

    for case in cases:
        dwords, setup = get_initial_dwords(case), []
        if len(flags) + len(dwords) > len(INPUT_VGPRS) or len(batch) == MAX_CASES_PER_RUN:
            yield from run_batch()
            batch, functions, flags = [], [], []
        for dword, values in dwords.items():
            if dword.startswith("sgpr"):
                setup.append(f"${dword} = S_MOV_B32 {values[0]}")
            else:
                setup.append(f"${dword} = COPY $vgpr{INPUT_VGPRS[len(flags)]}")
                flags.append(f"-set=vgpr{INPUT_VGPRS[len(flags)]}={','.join(map(str, values))}")
        functions.append(format_function(f"f{len(batch)}", case, setup))
        batch.append(case)
    yield from run_batch()


def format_probe(opcode: Opcode, target: Target) -> str:
    """Returns a function that runs `opcode` on fixed scalars and on the last PROBE_VGPR_COUNT of INPUT_VGPRS."""
    case, setup = generate_case(opcode, target, Random(opcode.name)), []
    for index, (dword, values) in enumerate(get_initial_dwords(case).items()):
        copy = f"COPY $vgpr{INPUT_VGPRS[-1 - index % PROBE_VGPR_COUNT]}"
        setup.append(f"${dword} = {f'S_MOV_B32 {values[0]}' if dword.startswith('sgpr') else copy}")
    return format_function(opcode.name, case, setup)


def find_rejected_opcodes(runner: Path, target: Target, probes: dict[Opcode, str]) -> list[Opcode]:
    """Returns the opcodes whose function in `probes` has a verifier error."""
    command = [str(runner), RELEASE_FLAG, *target.get_flags(), "-passes=none", "-"]
    errors = run_command(*command, input="".join(probes.values()), allowed_statuses=SUCCESS_OR_ERROR).stderr
    last_lines, opcodes = list(accumulate(probe.count("\n") for probe in probes.values())), list(probes)
    indices = {bisect_left(last_lines, int(line)) for line in re.findall(r"--> <stdin>:(\d+)", errors)}
    return [opcodes[index] for index in sorted(indices)]


def find_modeled_opcodes(runner: Path, target: Target) -> tuple[list[Opcode], list[Opcode]]:
    """Returns the ALU opcodes that `target` has and `runner` models, and the opcodes for which that is unknown.

    The interpreter derives the results of an opcode without semantics from the seed, or reports it as a side effect. So
    an opcode is modeled unless it is reported, or two seeds give different results for the same inputs.
    """
    probes = {opcode: format_probe(opcode, target) for opcode in list_alu_opcodes(target)}
    rejected_opcodes = find_rejected_opcodes(runner, target, probes)
    for opcode in rejected_opcodes:
        del probes[opcode]
    random = Random(0)
    flags = [f"-set=vgpr{number}={random.getrandbits(32)}" for number in INPUT_VGPRS[-PROBE_VGPR_COUNT:]]
    first_reports: dict[Opcode, str] = {}
    for seed in PROBE_SEEDS:
        reports = execute_functions(runner, target, list(probes.values()), [*flags, f"-seed={seed}"])
        for opcode, numbered_report in zip(list(probes), reports, strict=True):
            report = re.sub(r" at line \d+", "", numbered_report)
            first_report = first_reports.setdefault(opcode, report)
            has_same_inputs = report.partition("\nresult")[0] == first_report.partition("\nresult")[0]
            # The result is the only event unless the opcode is unavailable or has a side effect.
            if report.count(", in lanes ") > 1 or (has_same_inputs and report != first_report):
                del probes[opcode]
    return require_cases(list(probes), f"modeled opcodes for {target}"), rejected_opcodes


def find_mnemonics(target: Target, opcodes: Sequence[Opcode]) -> dict[Opcode, list[str]]:
    """Returns the upper-case mnemonic of each component of each of `opcodes`, as llc prints it for `target`."""
    instructions = [generate_case(opcode, target, Random(0)).format_instruction() for opcode in opcodes]
    command = [LLC, *target.get_flags(), "-x=mir", "-start-after=stack-frame-layout", "-o", "-"]
    assembly = capture_stdout(*command, input=format_document("f", instructions))
    lines = re.findall(r"^\t[sv]_.*", assembly.partition(".Lfunc_end")[0], re.MULTILINE)
    if len(lines) != len(opcodes):
        raise CheckError(f"{LLC} printed {len(lines)} instructions for {len(opcodes)} opcodes on {target}")
    return {
        opcode: [re.sub(r"(_e32|_e64|_dpp|_sdwa)+$", "", part.split()[0]).upper() for part in line.split("::")]
        for opcode, line in zip(opcodes, lines, strict=True)
    }
