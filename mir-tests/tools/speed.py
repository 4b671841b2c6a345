#!/usr/bin/env python3
"""Times passes in llc and in the runner, alternately, as complete processes that parse, verify, run and print.

  speed.py none si-fix-sgpr-copies
  speed.py --quick --min-speedup 5 none

Status 0 means that the speedup of the runner reaches --min-speedup in every row.
"""

from pathlib import Path
from statistics import median

import corpus
import harness
from corpus import Case
from toolchain import LLC

ROUND_COUNT = 3


def build_command(tool: str | Path, pass_name: str, case: Case) -> harness.Command:
    if tool == LLC:
        flags = [*case.flags, corpus.format_run_pass_flag(pass_name)]
    else:
        flags = [*case.runner_flags, f"-passes={pass_name}"]
    return [tool, *flags, "-verify-machineinstrs", "-o", "-", case.path]


def measure_row(runner: Path, pass_name: str, title: str, cases: list[Case]) -> float:
    """Prints the mean wall time per file of each tool, and returns the median speedup of the rounds."""
    commands = [build_command(tool, pass_name, case) for tool in (LLC, runner) for case in cases]
    usages = harness.measure_rounds(commands, ROUND_COUNT)
    llc_totals, runner_totals = (
        [sum(usage.wall_seconds for usage in round_usages) for round_usages in zip(*tool_usages, strict=True)]
        for tool_usages in (usages[: len(cases)], usages[len(cases) :])
    )
    speedup = median(llc_total / total for llc_total, total in zip(llc_totals, runner_totals, strict=True))
    llc_ms, runner_ms = (1000 * median(totals) / len(cases) for totals in (llc_totals, runner_totals))
    kilobytes = sum(case.path.stat().st_size for case in cases) // len(cases) // 1000
    print(
        f"{pass_name}: {title:8} {len(cases):2} files of {kilobytes:5} kB: "
        f"{LLC} {llc_ms:7.1f} ms, runner {runner_ms:6.1f} ms, {speedup:.1f}x"
    )
    return speedup


def measure_pass(runner: Path, pass_name: str, cases: list[Case]) -> float:
    """Prints a row for the smallest, median and largest files, and returns the lowest speedup."""
    cases = sorted(cases, key=lambda case: case.path.stat().st_size)
    count, large_count = (min(limit, max(1, len(cases) // 4)) for limit in (40, 4))
    middle = (len(cases) - count) // 2
    rows = {"smallest": cases[:count], "median": cases[middle : middle + count], "largest": cases[-large_count:]}
    speedups = [measure_row(runner, pass_name, title, row_cases) for title, row_cases in rows.items()]
    llc_peak, runner_peak = (
        harness.measure_command(build_command(tool, pass_name, cases[-1]), track_memory=True).peak_megabytes
        for tool in (LLC, runner)
    )
    print(f"{pass_name}: peak memory on the largest file: {LLC} {llc_peak:.0f} MB, runner {runner_peak:.0f} MB")
    return min(speedups)


def main() -> bool:
    parser = corpus.create_parser(__doc__)
    parser.add_argument("passes", nargs="+", metavar="PASS")
    parser.add_argument("--min-speedup", type=float, default=10, metavar="RATIO", help="default: %(default)s")
    arguments = parser.parse_args()
    passed = True
    for pass_name in arguments.passes:
        cases = corpus.load_pass_cases(pass_name, arguments.quick, arguments.llvm_tests)
        passed &= measure_pass(arguments.runner, pass_name, cases) >= arguments.min_speedup
    return passed


if __name__ == "__main__":
    harness.run_main(main)
