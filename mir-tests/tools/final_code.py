"""The driver of the scripts that check the final code of `runner compile` on random IR.

A check returns an error for each miscompiled function, or raises CheckError if a tool fails on the entire module. Each
such function is checked again with llc alone. If that also fails, the function is undecided; otherwise the error is
attributed to the runner.

The GlobalISel of LLVM 23 cannot select about a third of the functions. They are excluded beforehand, and counted.
"""

import argparse
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import corpus
import harness
import random_ir
from harness import CheckError
from toolchain import LLC, LLC_FLAG, find_unselectable_functions

TRIPLE = "amdgcn-amd-amdpal"
FUNCTIONS_PER_MODULE = 50
# The last pass after which llc prints MIR that can be parsed, provided that no branch needs relaxation.
FINAL_STAGE = "-stop-after=branch-relaxation"
# The largest share of a target's functions that may be undecided.
MAX_UNDECIDED_SHARE = 0.2
# The largest share of a target's functions that may be excluded because GlobalISel cannot select them.
MAX_UNSELECTABLE_SHARE = 0.5

# IR definitions, and error messages, by function name.
Functions = dict[str, str]
Errors = dict[str, str]

run_tool = partial(harness.capture_stdout, timeout=900)


@dataclass(frozen=True)
class Target:
    cpu: str
    uses_global_isel: bool

    def __str__(self) -> str:
        return f"{self.cpu}-{'GlobalISel' if self.uses_global_isel else 'SelectionDAG'}"

    @property
    def cpu_flags(self) -> list[str]:
        return [f"-mtriple={TRIPLE}", f"-mcpu={self.cpu}"]

    @property
    def flags(self) -> list[str]:
        return [*self.cpu_flags, *["-global-isel"] * self.uses_global_isel]


class Llc:
    """llc alone."""

    def emit_code(self, target: Target, source: Path, filetype: str, output: Path) -> None:
        run_tool(LLC, *target.flags, f"-filetype={filetype}", source, "-o", output)

    def emit_final_mir(self, target: Target, source: Path, output: Path) -> None:
        run_tool(LLC, *target.flags, FINAL_STAGE, source, "-o", output)


@dataclass(frozen=True)
class Runner:
    """`runner compile` with its default passes. The fallback is off, because it could hide a miscompilation."""

    program: Path

    @property
    def command(self) -> list[str]:
        return [str(self.program), "compile", LLC_FLAG, "--fallback=false"]

    def run_compiler(self, target: Target, source: Path, flag: str, output: Path) -> None:
        run_tool(*self.command, *target.flags, flag, source, "-o", output)

    def emit_code(self, target: Target, source: Path, filetype: str, output: Path) -> None:
        self.run_compiler(target, source, f"-filetype={filetype}", output)

    def emit_final_mir(self, target: Target, source: Path, output: Path) -> None:
        self.run_compiler(target, source, FINAL_STAGE, output)


Compiler = Llc | Runner
# Compiles the IR file, and may write other files to its directory.
Check = Callable[[Compiler, Target, Path], Errors]


def generate_module(seeds: range, generators: Sequence[type[random_ir.Generator]]) -> Functions:
    return {f"f{seed}": random_ir.generate_function(seed, generators[seed % len(generators)]) for seed in seeds}


def find_excluded_functions(runner: Runner, target: Target, functions: Functions) -> list[str]:
    """Returns the names of the functions that GlobalISel can select neither in llc alone nor with `runner`."""
    names = list(functions) if target.uses_global_isel else []
    for program in ([LLC], runner.command):
        if names:
            module = random_ir.GLOBALS + "".join(functions[name] for name in names)
            names = find_unselectable_functions([*program, *target.cpu_flags], module)
    return names


def find_errors(check: Check, compiler: Compiler, target: Target, functions: Functions, directory: Path) -> Errors:
    """Runs `check`, bisecting a module on CheckError. Saves the files of each error under `directory`."""
    if not functions:
        return {}
    names = list(functions)
    prefix = f"{target}-{type(compiler).__name__.lower()}-{names[0]}-{names[-1]}-"
    source = Path(tempfile.mkdtemp(prefix=prefix, dir=directory), "module.ll")
    source.write_text(random_ir.GLOBALS + "".join(functions.values()))
    try:
        errors = check(compiler, target, source)
    except CheckError as error:
        if len(names) == 1:
            return {names[0]: " ".join(str(error).split())}
        halves = [
            {name: functions[name] for name in half} for half in (names[: len(names) // 2], names[len(names) // 2 :])
        ]
        first, second = (find_errors(check, compiler, target, half, directory) for half in halves)
        if not first and not second:
            return {names[0]: f"fails only in a module with the functions up to {names[-1]}: {error}"}
        shutil.rmtree(source.parent)
        return first | second
    if not errors:
        shutil.rmtree(source.parent)
    return errors


@dataclass
class ModuleResult:
    target: Target
    function_count: int
    runner_errors: Errors = field(default_factory=dict)
    # The errors of llc alone, on the functions on which the runner also fails.
    llc_errors: Errors = field(default_factory=dict)
    # Not included in `function_count`.
    unselectable_count: int = 0


def check_module(check: Check, runner: Runner, target: Target, functions: Functions, directory: Path) -> ModuleResult:
    unselectable = find_excluded_functions(runner, target, functions)
    functions = {name: text for name, text in functions.items() if name not in unselectable}
    errors = find_errors(check, runner, target, functions, directory)
    llc_errors = find_errors(check, Llc(), target, {name: functions[name] for name in errors}, directory)
    runner_errors = {name: error for name, error in errors.items() if name not in llc_errors}
    return ModuleResult(target, len(functions), runner_errors, llc_errors, len(unselectable))


def list_failures(results: Sequence[ModuleResult]) -> list[str]:
    """Returns the runner's errors, and a message for each target with too few decided functions."""
    failures = [f"{item.target} {name}: {error}" for item in results for name, error in item.runner_errors.items()]
    totals, undecided, unselectable = Counter[Target](), Counter[Target](), Counter[Target]()
    for result in results:
        totals[result.target] += result.function_count
        undecided[result.target] += len(result.llc_errors)
        unselectable[result.target] += result.unselectable_count
    for target, total in totals.items():
        if unselectable[target] > MAX_UNSELECTABLE_SHARE * (generated := total + unselectable[target]):
            failures.append(f"{target}: {LLC} cannot select {unselectable[target]} of {generated} functions")
        if undecided[target] > MAX_UNDECIDED_SHARE * total:
            failures.append(f"{target}: {undecided[target]} of {total} functions are undecided")
    harness.require_cases(range(totals.total()), "functions were checked")
    return failures


def parse_arguments(description: str | None, cpus: list[str], quick_count: int, full_count: int) -> argparse.Namespace:
    """Parses the command line, and adds `targets` and `modules`, the range of seeds of each module."""
    parser = corpus.create_parser(description)
    parser.add_argument("--compiler", type=Path, help="the runner that compiles; default: that of --runner")
    parser.add_argument("--cpu", action="append", help=f"may be repeated; default: {' '.join(cpus)}")
    random_ir.add_seed_arguments(parser, quick_count, full_count)
    parser.add_argument("--verbose", action="store_true", help="also list the errors of llc alone")
    parser.add_argument("--strict", action="store_true", help="fail even on a function that llc alone miscompiles")
    arguments = parser.parse_args()
    seeds = random_ir.get_seeds(arguments)
    arguments.modules = [
        seeds[start : start + FUNCTIONS_PER_MODULE] for start in range(0, len(seeds), FUNCTIONS_PER_MODULE)
    ]
    arguments.targets = [Target(cpu, selector) for cpu in arguments.cpu or cpus for selector in (False, True)]
    return arguments


def run_checks(arguments: argparse.Namespace, jobs: Sequence[tuple[Check, Target, Functions]]) -> bool:
    """Runs `jobs`, prints a report, and returns true if there is no failure."""
    runner = Runner(arguments.compiler or arguments.runner)
    directory = Path(tempfile.mkdtemp(prefix=f"{Path(sys.argv[0]).stem}-"))
    results = harness.map_parallel(lambda job: check_module(job[0], runner, job[1], job[2], directory), jobs)
    undecided = [f"{item.target} {name}: {error}" for item in results for name, error in item.llc_errors.items()]
    for message in undecided if arguments.verbose else []:
        print(f"{LLC} alone: {message}")
    failures = list_failures(results) + (undecided if arguments.strict else [])
    for failure in failures:
        print(failure)
    total = sum(result.function_count for result in results)
    error_count = sum(len(result.runner_errors) for result in results)
    print(
        f"{total} compilations for {len(arguments.targets)} targets: {total - error_count - len(undecided)} correct, "
        f"{error_count} miscompiled, {len(undecided)} undecided because {LLC} alone also fails"
    )
    if unselectable_count := sum(result.unselectable_count for result in results):
        print(
            f"{unselectable_count} more are excluded because GlobalISel cannot select them, with or without the runner"
        )
    if failures or arguments.verbose and undecided:
        print(f"the files of each error are in {directory}")
    else:
        shutil.rmtree(directory)
    return not failures
