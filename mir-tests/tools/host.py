"""Runs functions of `random_ir` on the host under lli-22, and compares the results of `runner exec` with the host's."""

import random
import re
import shlex
import struct
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import corpus
import harness
import random_ir
from toolchain import RELEASE_FLAG

# Lane N has the inputs of row N % ROW_COUNT.
ROW_COUNT = 32
# Each module runs once with each of these as EXEC, and with new inputs.
EXEC_MASKS = [0xFFFF_FFFF_FFFF_FFFF, 0xFFFF_FFFF_FFFF_FFFF, 0xB6D0_5A3C_F7DE_FBFC]
TABLE_ADDRESS = 0x7_FFFF_FF80
# The exit status of `runner exec` if a function does not run to completion.
STOPPED_EARLY = 3
BOUNDARY_VALUES = [
    *(0, 1, 2, 31, 32, 63, 0x7F, 0x80, 0xFF, 0x7FFF, 0x8000, 0xFFFF, 0x80_0000, 0xFF_FFFF, 0x7FFF_FFFF, 0x8000_0000),
    *(0xFFFF_FFFF, 0x3F80_0000, 0x7F80_0000, 0xFF80_0000, 0x7FC0_0000, 0x7F7F_FFFF, 0x7FF0_0000, 0x7C00_FC00),
]

# A function's result dwords, by row or lane.
Results = dict[int, list[str]]


def generate_input_dword(rng: random.Random) -> int:
    number = rng.choice([rng.uniform(-4, 4), rng.randint(-600, 600) / 2])
    single, high = struct.unpack("<I", struct.pack("<f", number))[0], struct.unpack("<II", struct.pack("<d", number))[1]
    halves = struct.unpack("<I", struct.pack("<ee", number, rng.uniform(-8, 8)))[0]
    narrow = (rng.getrandbits(32) - 2**31 >> rng.randrange(32)) % 2**32
    return int(rng.choice([rng.choice(BOUNDARY_VALUES), rng.getrandbits(32), narrow, single, high, halves]))


@dataclass(frozen=True)
class Inputs:
    exec_mask: int
    uniform: list[int]
    rows: list[list[int]]

    def format_flags(self, table: list[int]) -> list[str]:
        inputs: dict[str, list[int]] = {f"sgpr{index}": [dword] for index, dword in enumerate(self.uniform)}
        inputs |= {f"vgpr{index}": list(column) for index, column in enumerate(zip(*self.rows, strict=True))}
        inputs |= {"sgpr4_sgpr5": [TABLE_ADDRESS], "vgpr4": list(range(64)), f"global:{TABLE_ADDRESS}": table}
        settings = (f"-set={name}={','.join(map(str, dwords))}" for name, dwords in inputs.items())
        return [f"-exec={self.exec_mask}", *settings]


def format_host_program(functions: dict[str, str], table: list[int], runs: list[Inputs]) -> str:
    """Returns IR that prints a line for each function, run and row."""
    rows = [run.uniform + row for run in runs for row in run.rows]
    dwords = [*table, *[0] * (random_ir.SLOT_BYTES // 4)]
    loads = "".join(f"  %a{index} = extractelement <8 x i32> %row, i32 {index}\n" for index in range(8))
    uniform, divergent = (
        ", ".join(f"i32 {kind}%a{start + index}" for index in range(4)) for kind, start in (("inreg ", 0), ("", 4))
    )
    results = range(random_ir.RESULT_COUNT)
    return f"""{random_ir.GLOBALS}{"".join(functions.values()).replace("amdgpu_cs ", "")}
@table = addrspace(1) global [{len(dwords)} x i32] [{", ".join(f"i32 {dword}" for dword in dwords)}], align 16
@rows = constant [{8 * len(rows)} x i32] [{", ".join(f"i32 {dword}" for row in rows for dword in row)}], align 32
@format = constant [{7 * len(results) + 1} x i8] c"{" ".join("0x%08x" for _ in results)}\\0A\\00"
declare i32 @printf(ptr, ...)
define void @run(ptr %function) {{
entry:
  br label %loop
loop:
  %index = phi i32 [0, %entry], [%next, %loop]
  %address = getelementptr <8 x i32>, ptr @rows, i32 %index
  %row = load <8 x i32>, ptr %address
{loads}  %result = call {random_ir.RESULT_TYPE} %function({uniform}, ptr addrspace(1) inreg @table, {divergent}, i32 0)
  %dwords = bitcast {random_ir.RESULT_TYPE} %result to <{len(results)} x i32>
{"".join(f"  %r{index} = extractelement <{len(results)} x i32> %dwords, i32 {index}{chr(10)}" for index in results)}
  call i32 (ptr, ...) @printf(ptr @format, {", ".join(f"i32 %r{index}" for index in results)})
  %next = add i32 %index, 1
  %done = icmp eq i32 %next, {len(rows)}
  br i1 %done, label %exit, label %loop
exit:
  ret void
}}
define i32 @main() {{
{"".join(f"  call void @run(ptr @{name}){chr(10)}" for name in functions)}  ret i32 0
}}
"""


def run_on_host(functions: dict[str, str], table: list[int], runs: list[Inputs]) -> list[dict[str, Results]]:
    """Returns the results of each function, for each of `runs`."""
    program = format_host_program(functions, table, runs)
    lines = iter(harness.capture_stdout("lli-22", "-O0", "-", input=program, timeout=900).splitlines())
    results: list[dict[str, Results]] = [{} for _ in runs]
    for name, run_results in product(functions, results):
        run_results[name] = {row: next(lines).split() for row in range(ROW_COUNT)}
    return results


def parse_lane_results(report: str) -> Results:
    """Returns the results of each active lane, from the output of `runner exec` for one function."""
    match = re.search(r"^result\b.* (0x\w+):\n((?:  \$vgpr.*\n)*)", report, re.MULTILINE)
    if not match:
        return {}
    lanes = [lane for lane in range(64) if int(match[1], 16) >> lane & 1]
    columns = [re.findall(r"0x\S+", line) for line in match[2].splitlines()]
    return {lane: [column[index % len(column)] for column in columns] for index, lane in enumerate(lanes)}


def describe_mismatch(report: str, expected: Results, exec_mask: int) -> str:
    """Returns "" if the results in `report` equal `expected` in all lanes of `exec_mask`."""
    if unavailable := re.search(r"^unavailable opcode (\w+)", report, re.MULTILINE):
        return f"the processor does not support {unavailable[1]}"
    results = parse_lane_results(report)
    if sum(1 << lane for lane in results) not in (exec_mask, exec_mask % 2**32):
        return f"the lanes with results differ from EXEC; last line of the report: {report.splitlines()[-1]}"
    for lane, dwords in results.items():
        if dwords != expected[lane % ROW_COUNT]:
            return f"lane {lane} returns {' '.join(dwords)}, expected {' '.join(expected[lane % ROW_COUNT])}"
    return ""


class Reference:
    """Seeded inputs, and the host's results for each of `functions` on them."""

    def __init__(self, functions: dict[str, str], seed: int) -> None:
        rng = random.Random(f"inputs {seed}")
        self.table = [generate_input_dword(rng) for _ in range(random_ir.TABLE_DWORD_COUNT)]
        self.runs = []
        for mask in EXEC_MASKS:
            uniform, *rows = ([generate_input_dword(rng) for _ in range(4)] for _ in range(ROW_COUNT + 1))
            self.runs.append(Inputs(mask, uniform, rows))
        self.expected = run_on_host(functions, self.table, self.runs)

    def find_mismatches(self, runner: Path, target_flags: list[str], mir_file: Path) -> dict[str, str]:
        """Returns a message for each function of `mir_file` whose results differ from the host's.

        Writes a reproducer script for each mismatch next to `mir_file`.
        """
        mismatches: dict[str, str] = {}
        names = harness.require_cases(corpus.parse_bodies(mir_file.read_text()), f"functions in {mir_file}").keys()
        for run, expected in zip(self.runs, self.expected, strict=True):
            command = [str(runner), "exec", RELEASE_FLAG, *target_flags, str(mir_file), *run.format_flags(self.table)]
            process = harness.run_command(*command, "-all", allowed_statuses=(0, STOPPED_EARLY), timeout=900)
            reports = corpus.split_sections(r"^inputs\b[^:\n]* (\w+):", process.stdout)
            if reports.keys() != names:
                raise harness.CheckError(
                    f"`runner exec` reported {len(reports)} of {len(names)} functions in {mir_file}"
                )
            for name, report in reports.items():
                if name not in mismatches and (message := describe_mismatch(report, expected[name], run.exec_mask)):
                    mismatches[name] = message
                    mir_file.with_suffix(f".{name}.sh").write_text(f'{shlex.join(command)} -function={name} "$@"\n')
            if process.returncode and not mismatches:
                raise harness.CheckError(f"`runner exec` stopped early in {mir_file}")
        return mismatches
