#!/usr/bin/env python3
"""Runs passes in the runner and in llc on real functions, and compares the function bodies.

  compare_with_llc.py none --min-agreement 99.9
  LLC=llc-23 compare_with_llc.py --quick si-fix-sgpr-copies machine-cse

The pass `none` checks parsing and printing. Only virtual register numbers may differ. For other passes, the agreement
counts only the functions that either tool changes. Status 0 means that every pass reaches --min-agreement, the runner
accepts every file, and llc parses all of its output. Each difference is saved as a .diff that starts with its
command.
"""

import difflib
import re
from collections import Counter
from functools import partial
from pathlib import Path

import corpus
import harness
from corpus import Case
from harness import ANY_STATUS, run_command
from toolchain import LLC


def format_diff(expected: str, actual: str, title: str) -> str:
    lines = difflib.unified_diff(expected.splitlines(True), actual.splitlines(True), f"{LLC} {title}", "runner")
    return "".join(lines)


def extract_headers(mir: str) -> str:
    """Returns `mir` without the IR module, the register lists and the bodies."""
    return re.sub(r"^(?:--- \||registers:|body:).*?(?=^\S)", "", mir, flags=re.MULTILINE | re.DOTALL)


def find_round_trip_error(case: Case, pass_name: str, runner_output: str) -> str:
    """Returns the error when llc parses `runner_output`, or "" if there is none or llc rejects its own output."""

    def reparse_mir(mir: str) -> harness.Process:
        flags = [*case.flags, "-x=mir", "-run-pass=none", "-o", "-"]
        return run_command(LLC, *flags, input=corpus.make_llc_readable(mir), allowed_statuses=ANY_STATUS)

    actual, llc_output = reparse_mir(runner_output), case.after_path.read_text()
    if not actual.returncode and (pass_name != "none" or extract_headers(actual.stdout) == extract_headers(llc_output)):
        return ""
    expected = reparse_mir(llc_output)
    if expected.returncode:
        return ""
    if actual.returncode:
        return f"{LLC} exited with status {actual.returncode}\n{actual.stderr}"
    return format_diff(extract_headers(expected.stdout), extract_headers(actual.stdout), "header")


def compare_case(runner: Path, pass_name: str, diff_directory: Path, case: Case) -> Counter[str]:
    command = [str(runner), *case.runner_flags, f"-run-pass={pass_name}", "-verify-machineinstrs", str(case.path)]
    process = run_command(*command, allowed_statuses=ANY_STATUS)
    original, expected = (corpus.parse_bodies(path.read_text()) for path in (case.before_path, case.after_path))
    actual = corpus.parse_bodies(process.stdout)
    counts, report = Counter[str](), ""
    for name, body in expected.items():
        if actual.get(name) != body:
            counts["different"] += 1
            report += format_diff(body, actual.get(name, ""), name)
        elif pass_name == "none" or body != original[name]:
            counts["same"] += 1
    if process.returncode:
        counts["runner_errors"], report = 1, f"exit status {process.returncode}\n{process.stderr}"
    elif error := find_round_trip_error(case, pass_name, process.stdout):
        counts["round_trip_errors"], report = 1, error + report
    if report:
        (diff_directory / f"{case.path.stem}.diff").write_text(" ".join(command) + "\n" + report)
    return counts


def compare_pass(runner: Path, pass_name: str, cases: list[Case], min_agreement: float) -> bool:
    diff_directory = corpus.reset_directory(f"diffs-{pass_name}")
    counts = sum(harness.map_parallel(partial(compare_case, runner, pass_name, diff_directory), cases), Counter[str]())
    function_count = counts["same"] + counts["different"]
    harness.require_cases(range(function_count), f"functions are changed by {pass_name}")
    agreement = 100 * counts["same"] / function_count
    print(
        f"{pass_name}: {counts['same']} of {function_count} functions match {LLC} ({agreement:.2f}%); "
        f"{len(cases)} files, {counts['runner_errors']} runner errors, "
        f"{counts['round_trip_errors']} round-trip errors; differences in {diff_directory}"
    )
    return agreement >= min_agreement and not counts["runner_errors"] and not counts["round_trip_errors"]


def main() -> bool:
    parser = corpus.create_parser(__doc__)
    parser.add_argument("passes", nargs="+", metavar="PASS")
    parser.add_argument("--min-agreement", type=float, default=90, metavar="PERCENT", help="default: %(default)s")
    arguments = parser.parse_args()
    passed = True
    for pass_name in arguments.passes:
        cases = corpus.load_pass_cases(pass_name, arguments.quick, arguments.llvm_tests)
        passed &= compare_pass(arguments.runner, pass_name, cases, arguments.min_agreement)
    return passed


if __name__ == "__main__":
    harness.run_main(main)
