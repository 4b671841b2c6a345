#!/usr/bin/env python3
"""Checks `runner bisect` and `runner reduce` with the real llc ($LLC).

  known      for each known miscompile of llc, bisect names the pass, and its hint reduces the input to a failing test
  selection  an llc: step succeeds on one function of a module, which reduce and -function require
  kernels    bisect reports no mismatch in the kernels, and judges at least 90% of the pass runs that change a function
  time       on five large functions, reduce is ten times as fast as llvm-reduce, and its result is no larger

By default all checks but `time` run. Status 0 means that all pass. Also requires the headers of llc's release.
"""

import argparse
import re
import shlex
from pathlib import Path

import compilations
import corpus
import harness
from compilations import Compilation, describe_failure
from harness import ANY_STATUS, Process, map_parallel, report_errors, run_command
from toolchain import LLC, LLC_FLAG, RELEASE

MIN_JUDGED_PERCENT = 90
MAX_REDUCED_INSTRUCTION_COUNT = 20
MIN_SPEEDUP = 10
# The range of function sizes in `time`.
INSTRUCTION_COUNTS = range(300, 3001)
TIMEOUT_SECONDS = 3600


def run_bisect(runner: Path, case: Compilation) -> Process:
    command: list[str | Path] = [runner, "bisect", LLC_FLAG, *case.flags, case.module]
    return run_command(*command, allowed_statuses=ANY_STATUS, timeout=TIMEOUT_SECONDS)


def count_instructions(mir: str) -> int:
    return sum(len(re.findall(r"(?m)^    (?!successors:|liveins:)\S", body)) for body in mir.split("\nbody:")[1:])


def check_known_miscompile(runner: Path, module: Path, pass_name: str, directory: Path) -> str | None:
    flags = re.findall(r"(?m)^; Flags: (.*)", module.read_text())[0].split()
    process = run_bisect(runner, Compilation(module, tuple(flags)))
    if process.returncode != 1 or not process.stdout.endswith(f"first miscompiling pass: {pass_name}\n"):
        return f"expected a mismatch in {pass_name}: {describe_failure(process)}\n{process.stdout}"
    directory.mkdir()
    llc_command, reduce_arguments = re.findall(r"  reduce: (.*)\n +runner (.*)", process.stdout)[-1]
    run_command(*shlex.split(llc_command), cwd=directory)
    run_command(runner.resolve(), *shlex.split(reduce_arguments), cwd=directory)
    reduced = directory / "small.mir"
    if (count := count_instructions(reduced.read_text())) > MAX_REDUCED_INSTRUCTION_COUNT:
        return f"{module.name} is reduced to {count} instructions"
    test = run_command(runner, "test", LLC_FLAG, reduced, allowed_statuses=ANY_STATUS)
    return None if "semantic mismatch" in test.stdout else f"the reduced test does not fail:\n{test.stdout}"


def check_known(arguments: argparse.Namespace, directory: Path) -> bool:
    cases = [
        (module, pass_name)
        for module in corpus.list_files(corpus.TEST_DIRECTORY, "*/*.ll")
        for pass_name in re.findall(rf"(?m)^; Miscompiled by llc {RELEASE}: (\S+)", module.read_text())
    ]
    errors = map_parallel(lambda case: check_known_miscompile(arguments.runner, *case, directory / case[0].stem), cases)
    return report_errors("known", errors, "miscompiles are found and reduced")


def check_selection(arguments: argparse.Namespace, _: Path) -> bool:
    module = compilations.INPUT_DIRECTORY / "lowered-pseudos.ll"
    mir = harness.capture_stdout(LLC, "-mcpu=gfx900", "-global-isel", "-stop-before=legalizer", module, "-o", "-")
    flags = [LLC_FLAG, "-mcpu=gfx900", "-function=return_after_call", "-passes=llc:legalizer"]
    output = harness.capture_stdout(arguments.runner, *flags, input=mir)
    names = re.findall(r"(?m)^name: +(\S+)", output)
    return report_errors("selection", [None if names == ["return_after_call"] else str(names)], "outputs are correct")


def check_kernels(arguments: argparse.Namespace, _: Path) -> bool:
    cases = compilations.list_kernel_compilations(arguments.quick)[: 2 if arguments.quick else None]
    pseudos = compilations.INPUT_DIRECTORY / "lowered-pseudos.ll"
    cases += [Compilation(pseudos, ("-mcpu=gfx900", *selector)) for selector in compilations.SELECTORS]
    errors: list[str | None] = []
    judged_count = run_count = 0
    for case in cases:
        process = run_bisect(arguments.runner, case)
        if process.returncode == 2 and case.run_llc().returncode:
            continue
        errors.append(f"{describe_failure(process)}\n{process.stdout[-2000:]}" if process.returncode else None)
        for judged, total in re.findall(r"(?m)^judged (\d+) of (\d+)", process.stdout):
            judged_count, run_count = judged_count + int(judged), run_count + int(total)
    print(f"kernels: judged {judged_count} of {run_count} pass runs")
    has_no_mismatch = report_errors("kernels", errors, "compilations have no mismatch")
    return has_no_mismatch and judged_count * 100 >= run_count * MIN_JUDGED_PERCENT > 0


def list_large_functions(runner: Path, directory: Path) -> list[Path]:
    """Returns five files with one selected kernel each, whose sizes span INSTRUCTION_COUNTS."""
    sizes: dict[tuple[Path, str], int] = {}
    for module in [module for module in corpus.list_kernel_modules(False) if "darktable" in module.name][:12]:
        mir = harness.capture_stdout(LLC, "-mcpu=gfx900", "-stop-after=finalize-isel", module, "-o", "-")
        documents = [document for document in corpus.split_documents(mir) if "\nbody:" in document]
        sizes |= {(module, corpus.parse_function_name(text)): count_instructions(text) for text in documents}
    candidates = sorted((key for key in sizes if sizes[key] in INSTRUCTION_COUNTS), key=sizes.__getitem__)
    paths = []
    for module, name in (candidates[(len(candidates) - 1) * index // 4] for index in range(5)):
        ir = harness.capture_stdout(f"llvm-extract-{RELEASE}", f"-func={name}", "-S", module)
        mir = harness.capture_stdout(LLC, "-mcpu=gfx900", "-stop-after=finalize-isel", "-o", "-", input=ir)
        paths.append(directory / f"{name}.mir")
        run_command(runner, "-mcpu=gfx900", "-passes=none", "-llc-readable", "-o", paths[-1], input=mir)
    return paths


def check_time(arguments: argparse.Namespace, directory: Path) -> bool:
    """Both reducers get the same test, which requires that llc's si-shrink-instructions shrinks a multiply."""
    script = directory / "is-interesting"
    llc = f"{LLC} -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 -run-pass=si-shrink-instructions -verify-machineinstrs"
    script.write_text(f'#!/bin/sh\n{llc} "$1" -o - 2>/dev/null | grep -q V_MUL_F32_e32\n')
    script.chmod(0o755)
    reducers: list[list[str | Path]] = [[f"llvm-reduce-{RELEASE}"], [arguments.runner, "reduce"]]
    errors = []
    for path in list_large_functions(arguments.runner, directory):
        results = []
        for reducer in reducers:
            output = directory / "reduced.mir"
            flags = ["-mtriple=amdgcn-amd-amdhsa", "-mcpu=gfx900", f"--test={script}"]
            usage = harness.measure_command([*reducer, *flags, path, "-o", output])
            results.append((usage.wall_seconds, count_instructions(output.read_text())))
        (llvm_seconds, llvm_count), (seconds, count) = results
        summary = f"llvm-reduce: {llvm_count} in {llvm_seconds:.1f} s; runner: {count} in {seconds:.1f} s"
        print(f"time: {path.stem}, {count_instructions(path.read_text())} instructions: {summary}")
        is_met = seconds * MIN_SPEEDUP <= llvm_seconds and count <= llvm_count
        errors.append(None if is_met else f"{path.stem} misses a threshold")
    return report_errors("time", errors, "functions meet both thresholds")


def main() -> bool:
    checks: dict[str, harness.Check] = {
        "known": check_known,
        "selection": check_selection,
        "kernels": check_kernels,
        "time": check_time,
    }
    return harness.run_named_checks(corpus.create_parser(__doc__), checks, ["known", "selection", "kernels"])


if __name__ == "__main__":
    harness.run_main(main)
