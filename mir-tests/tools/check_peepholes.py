#!/usr/bin/env python3
"""Checks a pipeline of peepholes on real code from llc, stopped before si-shrink-instructions.

errors  the verifier and the semantic check pass, llc accepts the output, and a second run makes no rewrite
speed   the wall time on the largest files, relative to -passes=none
"""

import argparse
import re
from collections import Counter
from functools import partial
from pathlib import Path
from typing import NamedTuple

import code_quality
import corpus
import harness
from harness import ANY_STATUS, run_command
from toolchain import LLC, RELEASE_FLAG

TIMED_FILE_COUNT = 4
ROUND_COUNT = 5
# A row of the `-stats` report: `COUNT PASS - RULE`.
STATS_ROW = re.compile(r"^ *\d+ [\w-]+ - ", re.MULTILINE)
# `-verify-semantics` prints a warning for each undecided comparison.
WARNING = re.compile(r"^warning:", re.MULTILINE)


class Input(NamedTuple):
    path: Path
    flags: list[str]


def add_input_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", type=Path, help="NAME.mir with a NAME.flags, or NAME.CPU.SELECTOR.mir")
    parser.add_argument("--passes", default="peepholes", help="default: %(default)s")


def load_inputs(arguments: argparse.Namespace) -> list[Input]:
    """Returns the files on the command line, or else those of the corpus."""

    def load_input(path: Path) -> Input:
        has_flags = path.with_suffix(".flags").exists()
        return Input(path, corpus.Case(path).flags if has_flags else [f"-mcpu={path.name.split('.')[-3]}"])

    paths = arguments.files
    if not paths:
        cases = corpus.load_pass_cases("si-shrink-instructions", arguments.quick, arguments.llvm_tests)
        paths = [*(case.path for case in cases), *code_quality.list_cases("quick" if arguments.quick else "full")]
    return [load_input(path) for path in paths]


def check_file(runner: Path, passes: str, file: Input) -> Counter[str]:
    def report_error(message: str, process: harness.Process) -> Counter[str]:
        print(f"{file.path.name}: {message} (status {process.returncode})\n{process.stderr[:1500]}", flush=True)
        return Counter(errors=1)

    run_tool = partial(run_command, allowed_statuses=ANY_STATUS, timeout=3600)
    command = [str(runner), RELEASE_FLAG, *file.flags, f"-passes={passes}", "-stats"]
    first_run = run_tool(*command, "-verify-machineinstrs", "-verify-semantics", file.path, "-o", "-")
    if first_run.returncode:
        return report_error("the run with verification failed", first_run)
    if not STATS_ROW.search(first_run.stderr):
        return Counter()
    second_run = run_tool(*command, "-filetype=null", "-", input=first_run.stdout)
    if second_run.returncode or STATS_ROW.search(second_run.stderr):
        return report_error("the output is not a fixed point", second_run)
    llc_flags = [*file.flags, "-x=mir", "-run-pass=none", "-verify-machineinstrs", "-filetype=null"]
    llc_run = run_tool(LLC, *llc_flags, input=corpus.make_llc_readable(first_run.stdout))
    if llc_run.returncode:
        return report_error(f"{LLC} rejected the output", llc_run)
    return Counter(changed=1, undecided=len(WARNING.findall(first_run.stderr)))


def check_errors(runner: Path, passes: str, files: list[Input]) -> bool:
    counts = sum(harness.map_parallel(partial(check_file, runner, passes), files), Counter[str]())
    print(
        f"{len(files)} files from {LLC}: {counts['changed']} changed, {counts['errors']} with errors; "
        f"{counts['undecided']} undecided semantic checks"
    )
    harness.require_cases(range(counts["changed"] + counts["errors"]), f"files are changed by {passes}")
    return not counts["errors"]


def check_speed(runner: Path, passes: str, files: list[Input], max_ratio: float) -> bool:
    baseline_total = passes_total = 0.0
    for path, flags in sorted(files, key=lambda file: file.path.stat().st_size)[-TIMED_FILE_COUNT:]:
        commands: list[harness.Command] = [
            [runner, RELEASE_FLAG, *flags, f"-passes={pipeline}", path, "-o", "/dev/null"]
            for pipeline in ("none", passes)
        ]
        baseline, seconds = (
            min(usage.wall_seconds for usage in usages) for usages in harness.measure_rounds(commands, ROUND_COUNT)
        )
        baseline_total, passes_total = baseline_total + baseline, passes_total + seconds
        print(
            f"{path.name:40} none {1000 * baseline:5.0f} ms, passes {1000 * seconds:5.0f} ms, {seconds / baseline:.2f}x"
        )
    print(f"{passes_total / baseline_total:.2f} times the time of -passes=none")
    return passes_total <= max_ratio * baseline_total


def main() -> bool:
    parser = corpus.create_parser(__doc__)
    parser.add_argument("check", choices=["errors", "speed"])
    add_input_arguments(parser)
    parser.add_argument("--max-ratio", type=float, default=2, metavar="RATIO", help="for speed; default: %(default)s")
    arguments = parser.parse_intermixed_args()
    files = load_inputs(arguments)
    if arguments.check == "errors":
        return check_errors(arguments.runner, arguments.passes, files)
    return check_speed(arguments.runner, arguments.passes, files, arguments.max_ratio)


if __name__ == "__main__":
    harness.run_main(main)
