#!/usr/bin/env python3
"""Measures `runner equiv` on real functions before and after a pass.

llc-passes     results, false positives and block coverage on the output of llc's pass
runner-passes  the same on the output of the runner's pass of that name
time           CPU time on the kernels, relative to the time that llc takes to compile them
mutations      the detection rate for single-instruction mutations of the changed kernel functions
"""

import argparse
import random
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import corpus
import harness
from corpus import Case
from harness import CheckError, Process, require_cases
from mir_mutations import find_invalid_functions, mutate_function
from toolchain import LLC

PASSES = ["si-fix-sgpr-copies", "si-shrink-instructions"]
KERNEL_PREFIXES = ("libclc-", "darktable-", "hashcat-")
TIMEOUT_SECONDS = 3600

# Exit statuses of `runner equiv`.
SAME, DIFFERENT, INVALID_INPUT, UNDECIDED = range(4)
RESULT_STATUSES = (SAME, DIFFERENT, UNDECIDED)

MAX_UNDECIDED_SHARE = 0.05
# Ten times the default. A mutant that is still the same after this search is presumed equivalent.
LONG_SEARCH_FLAG = "-runs=240"
# The share of mutants that must be detected: of those that are not presumed equivalent, and of all.
MIN_DETECTION_RATE = 0.9
MIN_TOTAL_DETECTION_RATE = 0.75


@dataclass(frozen=True)
class EquivReport:
    # "same", "different" or "undecided" for each function that is not identical.
    results: dict[str, str]
    covered_block_count: int
    changed_block_count: int


def parse_report(process: Process) -> EquivReport:
    """Parses the output of `runner equiv -v`. Raises CheckError if it is inconsistent with the exit status."""
    lines = re.findall(r"^(same|different|undecided): ([^\s:]+)(.*)", process.stdout, re.MULTILINE)
    results = {name: result for result, name, details in lines if details != ": identical"}
    status = DIFFERENT if "different" in results.values() else UNDECIDED if "undecided" in results.values() else SAME
    coverage = re.search(r"^\d+ of \d+ [^:\n]*: (\d+) of (\d+)", process.stdout, re.MULTILINE)
    if not coverage or status != process.returncode:
        raise CheckError(f"cannot parse the output of {' '.join(process.args)}:\n{process.stdout[-400:]}")
    return EquivReport(results, int(coverage[1]), int(coverage[2]))


def run_equiv(
    runner: Path, case: Case, *arguments: str | Path, input: str = "", statuses: tuple[int, ...] = RESULT_STATUSES
) -> Process:
    command = [runner, "equiv", "-v", *case.runner_flags, *arguments]
    return harness.run_command(*command, input=input, allowed_statuses=statuses, timeout=TIMEOUT_SECONDS)


def is_kernel(case: Case) -> bool:
    return case.path.name.startswith(KERNEL_PREFIXES)


def select_kernels(cases: list[Case]) -> list[Case]:
    return require_cases(list(filter(is_kernel, cases)), "kernels match --filter")


def check_equivalence(pass_name: str, cases: list[Case], compare_case: Callable[[Case], Process]) -> bool:
    totals = {"kernels": Counter[str](), "tests": Counter[str]()}
    reports = [parse_report(process) for process in harness.map_parallel(compare_case, cases)]
    require_cases([report for report in reports if report.results], f"functions are changed by {pass_name}")
    for case, report in zip(cases, reports, strict=True):
        counts = totals["kernels" if is_kernel(case) else "tests"]
        counts.update(report.results.values())
        counts.update(
            functions=len(report.results), covered=report.covered_block_count, blocks=report.changed_block_count
        )
        for name in (name for name, result in report.results.items() if result == "different"):
            print(f"{case.path}: semantic mismatch in function '{name}'")
    for title, counts in totals.items():
        if counts["functions"]:
            print(
                f"{pass_name}, {title} from {LLC}: {counts['functions']} changed functions, {counts['same']} same, "
                f"{counts['different']} different, {counts['undecided']} undecided "
                f"({1 - counts['undecided'] / counts['functions']:.1%} decided); "
                f"{counts['covered']} of {counts['blocks']} changed blocks covered"
            )
    has_mismatch = any(counts["different"] for counts in totals.values())
    return not has_mismatch and totals["kernels"]["undecided"] <= MAX_UNDECIDED_SHARE * totals["kernels"]["functions"]


def check_llc_pass(arguments: argparse.Namespace, pass_name: str, cases: list[Case]) -> bool:
    return check_equivalence(
        pass_name, cases, lambda case: run_equiv(arguments.runner, case, case.before_path, case.after_path)
    )


def check_runner_pass(arguments: argparse.Namespace, pass_name: str, cases: list[Case]) -> bool:
    def compare_case(case: Case) -> Process:
        mir = harness.capture_stdout(arguments.runner, *case.runner_flags, f"-passes={pass_name}", case.path)
        return run_equiv(arguments.runner, case, case.path, "-", input=mir)

    return check_equivalence(pass_name, cases, compare_case)


def check_time(arguments: argparse.Namespace, pass_name: str, cases: list[Case]) -> bool:
    modules = {path.name: path for path in corpus.list_kernel_modules(arguments.quick)}
    equiv_seconds, llc_seconds = defaultdict[str, float](float), defaultdict[str, float](float)
    for case in select_kernels(cases):
        command = [arguments.runner, "equiv", *case.runner_flags, case.before_path, case.after_path]
        equiv_usage = harness.measure_command(command, allowed_statuses=(SAME, UNDECIDED))
        llc_usage = harness.measure_command([LLC, *case.flags, modules[case.path.stem], "-o", "-"])
        for suite in ("all", case.path.name.split("-")[0]):
            equiv_seconds[suite] += equiv_usage.cpu_seconds
            llc_seconds[suite] += llc_usage.cpu_seconds
    for suite, seconds in equiv_seconds.items():
        print(f"{pass_name}, {suite}: equiv {seconds:.1f} s, {LLC} {llc_seconds[suite]:.1f} s")
    return equiv_seconds["all"] < llc_seconds["all"]


def classify_mutants(runner: Path, seed: int, case: Case) -> list[tuple[str, str]]:
    """Mutates each changed function once. Returns "detected", "equivalent" or "missed" and a description for each."""
    rng, after_mir = random.Random(f"{seed} {case.path.name}"), case.after_path.read_text()
    before, after = corpus.parse_bodies(case.before_path.read_text()), corpus.parse_bodies(after_mir)
    originals = {corpus.parse_function_name(document): document for document in corpus.split_documents(after_mir)}
    ir_module = originals.get("", "")
    changed_names = [name for name in after if after[name] != before[name]]
    mutants = {name: mutant for name in changed_names if (mutant := mutate_function(originals[name], rng))}

    def compare_mutants(names: list[str], *flags: str) -> dict[str, str]:
        """Returns the result of `runner equiv` for each of `names` whose mutant is valid MIR."""
        if not names:
            return {}
        mutant_mir = ir_module + "".join(mutants[name].document for name in names)
        with tempfile.TemporaryDirectory() as directory:
            original_path, mutant_path = Path(directory, "original.mir"), Path(directory, "mutant.mir")
            original_path.write_text(ir_module + "".join(originals[name].replace("killed ", "") for name in names))
            mutant_path.write_text(mutant_mir)
            statuses = (*RESULT_STATUSES, INVALID_INPUT)
            process = run_equiv(runner, case, *flags, original_path, mutant_path, statuses=statuses)
        if process.returncode != INVALID_INPUT:
            return parse_report(process).results
        invalid_names = find_invalid_functions(mutant_mir, "mutant.mir", process.stderr)
        if invalid_names.isdisjoint(names):
            raise CheckError(f"{case.path}: `runner equiv` failed outside the mutants: {process.stderr[:1000]}")
        return compare_mutants([name for name in names if name not in invalid_names], *flags)

    results = compare_mutants(list(mutants))
    long_results = compare_mutants([name for name in results if results[name] != "different"], LONG_SEARCH_FLAG)
    return [
        (
            "detected" if result == "different" else "equivalent" if long_results.get(name) == "same" else "missed",
            f"{case.path.stem} {name}: {mutants[name].description}",
        )
        for name, result in results.items()
        if name in mutants
    ]


def check_mutations(arguments: argparse.Namespace, pass_name: str, cases: list[Case]) -> bool:
    by_case = harness.map_parallel(partial(classify_mutants, arguments.runner, arguments.seed), select_kernels(cases))
    results = require_cases([result for case_results in by_case for result in case_results], "valid mutants")
    for category, description in results:
        if arguments.verbose and category != "detected":
            print(category, description)
    for prefix in (*KERNEL_PREFIXES, ""):
        if counts := Counter(category for category, description in results if description.startswith(prefix)):
            print(
                f"{pass_name}, {prefix.rstrip('-') or 'all'}: {counts['detected']} of {counts.total()} mutants "
                f"detected ({counts['detected'] / counts.total():.1%}); {counts['missed']} missed; "
                f"{counts['equivalent']} presumed equivalent after {LONG_SEARCH_FLAG}"
            )
    totals = Counter(category for category, _ in results)
    return totals["detected"] >= max(
        MIN_DETECTION_RATE * (totals["detected"] + totals["missed"]), MIN_TOTAL_DETECTION_RATE * totals.total()
    )


CHECKS = {
    "llc-passes": check_llc_pass,
    "runner-passes": check_runner_pass,
    "time": check_time,
    "mutations": check_mutations,
}


def main() -> bool:
    parser = corpus.create_parser(__doc__)
    parser.add_argument("check", choices=CHECKS)
    parser.add_argument("passes", nargs="*", default=PASSES, metavar="PASS", help="default: %(default)s")
    parser.add_argument("--filter", default="", metavar="REGEX", help="use only the files whose names match")
    parser.add_argument("--seed", type=int, default=0, help="the seed of the mutations")
    parser.add_argument("--verbose", action="store_true", help="list the mutants that are not detected")
    arguments = parser.parse_args()
    passed = True
    for pass_name in arguments.passes:
        cases = corpus.load_pass_cases(pass_name, arguments.quick, arguments.llvm_tests)
        cases = [case for case in cases if re.search(arguments.filter, case.path.name)]
        passed &= CHECKS[arguments.check](arguments, pass_name, require_cases(cases, "files match --filter"))
    return passed


if __name__ == "__main__":
    harness.run_main(main)
