#!/usr/bin/env python3
"""Counts the final instructions for abs and saturating arithmetic, from GlobalISel alone and with the runner's passes.

Status 0 means that no uniform function uses the VALU, uniform code is 20% shorter in total, and vector code is 10%
shorter with no function longer. Functions that llc alone cannot select are listed and excluded.
"""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import corpus
import harness
from toolchain import LLC, RELEASE_FLAG, find_unselectable_functions

CPUS = "tahiti,fiji,gfx900,gfx1030"
OPERATIONS = ["abs", "uadd.sat", "usub.sat", "sadd.sat", "ssub.sat"]
SCALARS = ["i8", "i16", "i24", "i32", "i64"]
TYPES = {"uniform": SCALARS, "vector": [*SCALARS, "v2i16", "v3i16", "v4i16", "v2i32"]}
# The maximum instruction count with the passes, relative to llc alone.
MAX_RATIOS = {"uniform": 0.8, "vector": 0.9}
# Pairs of a runner pass and the llc pass before which it runs.
SPLICES = [("legalize-abs-sat", "legalizer"), ("select-abs-sat", "instruction-select")]
PEEPHOLES = ("peepholes", "si-shrink-instructions")


@dataclass(frozen=True)
class Row:
    """The opcodes of one function on one CPU."""

    cpu: str
    name: str
    baseline: list[str]
    optimized: list[str]

    @property
    def kind(self) -> str:
        return self.name.split(".")[0]

    @property
    def is_failure(self) -> bool:
        return uses_valu(self.optimized) if self.kind == "uniform" else len(self.optimized) > len(self.baseline)


def uses_valu(opcodes: list[str]) -> bool:
    return any(opcode.startswith("v_") for opcode in opcodes)


def format_function(kind: str, operation: str, suffix: str) -> str:
    """Returns a function that only applies `operation`. If `kind` is uniform, its arguments and result are in SGPRs."""
    ty = re.sub(r"v(\d+)(i\d+)", r"<\1 x \2>", suffix)
    convention, attribute = ("amdgpu_ps ", " inreg") if kind == "uniform" else ("", "")
    second = "i1 false" if operation == "abs" else f"{ty} %b"
    return (
        f"define {convention}{ty} @{kind}.{operation}.{suffix}({ty}{attribute} %a, {ty}{attribute} %b) {{\n"
        f"  %r = call {ty} @llvm.{operation}.{suffix}({ty} %a, {second})\n"
        f"  ret {ty} %r\n"
        "}\n"
    )


def parse_opcodes(assembly: str) -> dict[str, list[str]]:
    """Returns the opcodes of each function, excluding waits, hints, padding and the return."""
    counted = re.compile(r"^\t(?!s_wait|s_nop|s_delay_alu|s_setpc|s_code_end)([sv]_\w+)", re.MULTILINE)
    return {name: counted.findall(code) for name, code in corpus.split_assembly(assembly).items()}


def compare_cpu(runner: Path, cpu: str, splices: list[tuple[str, str]]) -> list[Row]:
    target = ["-mtriple=amdgcn-amd-amdpal", f"-mcpu={cpu}", "-o", "-"]

    def run_llc(text: str, *flags: str) -> str:
        flags = ("-global-isel", "-verify-machineinstrs", *flags)
        return harness.capture_stdout(LLC, *target, *flags, input=corpus.make_llc_readable(text))

    functions = {
        f"{kind}.{operation}.{ty}": format_function(kind, operation, ty)
        for kind in TYPES
        for operation in OPERATIONS
        for ty in TYPES[kind]
    }
    if excluded := find_unselectable_functions([LLC, *target], "".join(functions.values())):
        # One write, because other threads also print.
        print(f"{cpu}: excluded, because {LLC} alone cannot select them: {' '.join(excluded)}\n", end="")
    module = "".join(text for name, text in functions.items() if name not in excluded)
    text = module
    resume_flags: list[str] = []
    for runner_pass, llc_pass in splices:
        text = run_llc(text, *resume_flags, f"-stop-before={llc_pass}")
        runner_flags = [RELEASE_FLAG, f"-passes={runner_pass}", "-verify-semantics"]
        text = harness.capture_stdout(runner, *target, *runner_flags, "-", input=text)
        resume_flags = ["-x=mir", f"-start-before={llc_pass}"]
    before, after = parse_opcodes(run_llc(module)), parse_opcodes(run_llc(text, *resume_flags))
    if harness.require_cases(before, f"functions were compiled for {cpu}").keys() != after.keys():
        raise harness.CheckError(f"functions are missing from the runner's output for {cpu}")
    return [Row(cpu, name, opcodes, after[name]) for name, opcodes in before.items()]


def main() -> bool:
    parser = harness.create_parser(__doc__)
    parser.add_argument("--cpus", default=CPUS, help="default: %(default)s")
    parser.add_argument("--peepholes", action="store_true", help="also run the peepholes pipeline")
    parser.add_argument("--verbose", action="store_true", help="print every function, not only those that fail")
    arguments = parser.parse_args()

    splices = [*SPLICES, PEEPHOLES] if arguments.peepholes else SPLICES
    by_cpu = harness.map_parallel(lambda cpu: compare_cpu(arguments.runner, cpu, splices), arguments.cpus.split(","))
    rows = [row for rows in by_cpu for row in rows]
    for row in rows:
        if arguments.verbose or row.is_failure:
            print(f"{row.cpu} {row.name}: {len(row.baseline)} -> {len(row.optimized)}: {' '.join(row.optimized)}")

    passed = not any(row.is_failure for row in rows)
    for kind, max_ratio in MAX_RATIOS.items():
        total: Counter[str] = Counter()
        for row in (row for row in rows if row.kind == kind):
            total.update(
                functions=1,
                baseline=len(row.baseline),
                optimized=len(row.optimized),
                longer=len(row.optimized) > len(row.baseline),
            )
            total.update(baseline_valu=uses_valu(row.baseline), optimized_valu=uses_valu(row.optimized))
        print(
            f"{kind} with {LLC}: {total['functions']} functions, "
            f"{total['baseline']} -> {total['optimized']} instructions "
            f"({total['optimized'] / total['baseline'] - 1:+.1%}), {total['longer']} longer, "
            f"{total['baseline_valu']} -> {total['optimized_valu']} use the VALU"
        )
        passed &= total["optimized"] <= max_ratio * total["baseline"]
    return passed


if __name__ == "__main__":
    harness.run_main(main)
