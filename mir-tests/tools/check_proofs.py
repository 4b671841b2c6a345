#!/usr/bin/env python3
"""Measures `runner prove` on real kernels, before and after `peepholes` and llc's si-fold-operands.

coverage   the share of the changed functions that is proved
time       the CPU time of both proofs, relative to the time that llc takes to compile the kernels
mutations  single-instruction mutants of the output of `peepholes`: none that `runner equiv` detects may be proved
z3         Z3 must confirm the result of a sample of the solver's queries
"""

import argparse
import random
import re
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import corpus
import harness
from compilations import TIMEOUT_SECONDS, Compilation, list_kernel_compilations
from harness import CheckError, require_cases
from mir_mutations import find_invalid_functions, mutate_function
from toolchain import LLC, RELEASE_FLAG

MIN_PROVED_SHARE = 0.95
MAX_TIME_RATIO = 5
# The search for a counterexample follows the timeout.
MUTANT_TIMEOUT_SECONDS = 2
Z3_REQUIREMENT = "z3-solver==5.5.0.0"
Z3_TIMEOUT_SECONDS = 10

# Exit statuses of `runner prove` and `runner equiv`.
RESULT_STATUSES = (0, 1, 3)
INVALID_INPUT = 2


@dataclass(frozen=True)
class FilePair:
    compilation: Compilation
    pass_name: str
    before: Path
    after: Path

    def build_command(self, runner: Path, subcommand: str, *flags: str | Path) -> list[str | Path]:
        return [runner, subcommand, "-v", RELEASE_FLAG, self.compilation.flags[0], *flags, self.before, self.after]

    def get_suite(self) -> str:
        return self.compilation.module.name.split("-")[0]


def parse_results(output: str) -> dict[str, str]:
    return {name: result for result, name in re.findall(r"^([a-z]+): ([^\s:]+)", output, re.MULTILINE)}


def compare_pair(runner: Path, pair: FilePair, subcommand: str, *flags: str | Path) -> harness.Process:
    command = pair.build_command(runner, subcommand, *flags)
    return harness.run_command(*command, allowed_statuses=RESULT_STATUSES, timeout=TIMEOUT_SECONDS)


def build_pairs(runner: Path, directory: Path, job: tuple[int, Compilation]) -> list[FilePair]:
    """Returns no pairs if llc fails on the compilation."""
    index, compilation = job
    stops = ["-stop-before=si-shrink-instructions", "-stop-before=si-fold-operands", "-stop-after=si-fold-operands"]
    processes = [compilation.run_llc(stop) for stop in stops]
    if any(process.returncode for process in processes):
        return []
    selected, unfolded, folded, optimized = (directory / f"{index}-{step}.mir" for step in range(4))
    for path, process in zip([selected, unfolded, folded], processes, strict=True):
        path.write_text(process.stdout, "latin-1")
    harness.run_command(runner, RELEASE_FLAG, compilation.flags[0], "-passes=peepholes", selected, "-o", optimized)
    return [
        FilePair(compilation, "peepholes", selected, optimized),
        FilePair(compilation, "si-fold-operands", unfolded, folded),
    ]


@cache
def list_pairs(runner: Path, quick: bool, directory: Path) -> list[FilePair]:
    groups = harness.map_parallel(partial(build_pairs, runner, directory), enumerate(list_kernel_compilations(quick)))
    return require_cases([pair for group in groups for pair in group], "kernels that llc compiles")


def check_coverage(arguments: argparse.Namespace, directory: Path) -> bool:
    pairs = list_pairs(arguments.runner, arguments.quick, directory)
    totals = defaultdict[str, Counter[str]](Counter)
    processes = harness.map_parallel(lambda pair: compare_pair(arguments.runner, pair, "prove"), pairs)
    for pair, process in zip(pairs, processes, strict=True):
        results = parse_results(process.stdout)
        totals[f"{pair.get_suite()}, {pair.pass_name}"].update(results.values())
        for name, result in results.items():
            if result == "refuted" or (result == "unknown" and arguments.verbose):
                print(f"{pair.compilation}: {pair.pass_name}: {result}: {name}")
    shares = {row: counts["proved"] / counts.total() for row, counts in sorted(totals.items()) if counts}
    for row, share in require_cases(shares, "functions are changed").items():
        print(f"{row}: {share:.1%} of {totals[row].total()} changed functions proved, {totals[row]['refuted']} refuted")
    return min(shares.values()) >= MIN_PROVED_SHARE and not any(counts["refuted"] for counts in totals.values())


def check_time(arguments: argparse.Namespace, directory: Path) -> bool:
    def measure_pair(pair: FilePair) -> tuple[float, float]:
        """Returns the CPU time of the proof, and that of llc for one of the pairs of each compilation."""
        command = pair.build_command(arguments.runner, "prove")
        proof_seconds = harness.measure_command(command, allowed_statuses=RESULT_STATUSES).cpu_seconds
        if pair.pass_name != "peepholes":
            return proof_seconds, 0
        command = [LLC, *pair.compilation.flags, pair.compilation.module, "-o", "-"]
        return proof_seconds, harness.measure_command(command, allowed_statuses=harness.ANY_STATUS).cpu_seconds

    times = [measure_pair(pair) for pair in list_pairs(arguments.runner, arguments.quick, directory)]
    proof_seconds, llc_seconds = (sum(column) for column in zip(*times, strict=True))
    print(f"both proofs take {proof_seconds:.1f} s, {LLC} {llc_seconds:.1f} s: {proof_seconds / llc_seconds:.2f}x")
    return proof_seconds <= MAX_TIME_RATIO * llc_seconds


def classify_mutants(runner: Path, job: tuple[FilePair, int]) -> Counter[str]:
    """Mutates each function of the output once. Counts the results of `runner prove` by those of `runner equiv`."""
    original, seed = job
    rng = random.Random(f"{seed} {original.compilation.module.name} {original.compilation.flags}")
    documents = {corpus.parse_function_name(text): text for text in corpus.split_documents(original.after.read_text())}
    mutants = {name: mutant for name, text in documents.items() if name and (mutant := mutate_function(text, rng))}
    path = original.after.with_name(f"{original.after.stem}-{seed}.mir")
    pair = FilePair(original.compilation, original.pass_name, original.before, path)
    while True:
        mir = "".join(mutants[name].document if name in mutants else text for name, text in documents.items())
        path.write_text(mir)
        command = pair.build_command(runner, "equiv")
        statuses = (*RESULT_STATUSES, INVALID_INPUT)
        process = harness.run_command(*command, allowed_statuses=statuses, timeout=TIMEOUT_SECONDS)
        if process.returncode != INVALID_INPUT:
            break
        invalid_names = find_invalid_functions(mir, path.name, process.stderr) & mutants.keys()
        if not invalid_names:
            raise CheckError(f"{pair.compilation}: `runner equiv` failed outside the mutants: {process.stderr[:1000]}")
        mutants = {name: mutant for name, mutant in mutants.items() if name not in invalid_names}
    detected = [name for name, result in parse_results(process.stdout).items() if result == "different"]
    flags = [f"--timeout={MUTANT_TIMEOUT_SECONDS}", *(f"-function={name}" for name in detected)]
    results = parse_results(compare_pair(runner, pair, "prove", *flags).stdout) if detected else {}
    path.unlink()
    for name in detected:
        if results.get(name) != "refuted":
            description = mutants[name].description if name in mutants else "no mutation"
            print(f"{pair.compilation}: {name} differs, but is {results.get(name, 'identical')}: {description}")
    return Counter(results.get(name, "identical") for name in detected)


def check_mutations(arguments: argparse.Namespace, directory: Path) -> bool:
    pairs = [pair for pair in list_pairs(arguments.runner, arguments.quick, directory) if pair.pass_name == "peepholes"]
    jobs = [(pair, seed) for pair in pairs for seed in range(arguments.seed, arguments.seed + arguments.rounds)]
    counts = sum(harness.map_parallel(partial(classify_mutants, arguments.runner), jobs), Counter[str]())
    require_cases(counts, "mutants that `runner equiv` detects")
    print(f"of {counts.total()} mutants that differ, {counts['refuted']} are refuted and {counts['proved']} proved")
    return counts["refuted"] + counts["unknown"] == counts.total()


def install_z3(directory: Path) -> None:
    harness.run_command(sys.executable, "-m", "pip", "install", "--target", directory, Z3_REQUIREMENT, timeout=600)


def check_queries(arguments: argparse.Namespace, directory: Path) -> bool:
    z3 = corpus.get_cached_directory(Z3_REQUIREMENT, install_z3, corpus.SHARED_CACHE_DIRECTORY) / "bin/z3"
    for pair in list_pairs(arguments.runner, arguments.quick, directory):
        compare_pair(arguments.runner, pair, "prove", "--emit-smt2", directory / "queries" / pair.after.stem)
    paths_by_status = defaultdict[str, list[Path]](list)
    for path in sorted(directory.glob("queries/*/*.smt2")):
        paths_by_status[path.read_text().partition(":status ")[2].partition(")")[0]].append(path)

    def solve_query(path: Path) -> str:
        command: harness.Command = [z3, f"-T:{Z3_TIMEOUT_SECONDS}", path]
        return harness.run_command(*command, allowed_statuses=harness.SUCCESS_OR_ERROR).stdout.strip()

    passed = True
    # A proof rests only on the unsatisfiable queries. The others show that the translation can be satisfied.
    for status, count in [("unsat", arguments.query_count), ("sat", arguments.query_count // 10 + 1)]:
        paths = require_cases(paths_by_status[status], f"queries with the result {status}")
        sample = random.Random(arguments.seed).sample(paths, min(count, len(paths)))
        answers = Counter(harness.map_parallel(solve_query, sample))
        print(f"Z3 on {len(sample)} of {len(paths)} {status} queries: {dict(answers)}")
        passed &= answers.keys() <= {status, "timeout"} and answers[status] >= MIN_PROVED_SHARE * len(sample)
    return passed


CHECKS = {"coverage": check_coverage, "time": check_time, "mutations": check_mutations, "z3": check_queries}


def main() -> bool:
    parser = corpus.create_parser(__doc__)
    parser.add_argument("--seed", type=int, default=0, help="the first seed of the mutations, and that of the sample")
    parser.add_argument("--rounds", type=int, default=1, help="the number of mutants of each function")
    parser.add_argument("--query-count", type=int, default=300, help="the size of the sample for Z3")
    parser.add_argument("--verbose", action="store_true", help="list the functions that are not proved")
    return harness.run_named_checks(parser, CHECKS, ["coverage", "mutations", "z3"])


if __name__ == "__main__":
    harness.run_main(main)
