#!/usr/bin/env python3
"""Checks `runner compile` with the real llc ($LLC).

  fidelity  with -passes=none, the assembly and the object file are llc's, byte for byte: for mir-tests/compile, for
            kernels as text and as bitcode, and for the .ll tests of --llvm-tests
  updates   after each hook, the live function equals the result of the same passes on text, and llc verifies it
  patterns  the code of each module in mir-tests/compile matches its `Expected:` line, and not its `Unexpected:` line
  options   llc's options, target IDs, `llc:` steps, splice points and -verify-semantics have the documented effect
  link      objects from the default passes link with ld.lld -shared
  defaults  the default passes succeed wherever llc does, with both selectors: for mir-tests/compile, and for the
            .ll tests of --llvm-tests
  time      -passes=none takes at most 1.25 times llc's CPU time, and the default at most 1.7 times its wall time

By default all checks but `time` run. Status 0 means that all pass. Also requires clang, lld and the headers of
llc's release.
"""

import argparse
import re
from collections.abc import Callable, Sequence
from itertools import product
from pathlib import Path

import compilations
import corpus
import harness
import live_updates
from compilations import GLOBAL_ISEL, INPUT_DIRECTORY, SELECTORS, Compilation, describe_failure, find_output_mismatch
from harness import ANY_STATUS, Process, capture_stdout, map_parallel, report_errors, require_cases, run_command
from toolchain import LLC, LLC_FLAG, LLD, LLVM_AS, LLVM_NM, RELEASE

EDGE_CASE_CPUS = ["gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1200"]
FILE_TYPES = ["-filetype=asm", "-filetype=obj"]
# A test on which llc alone exceeds this timeout is skipped.
LLC_TIMEOUT_SECONDS = 300
MAX_CPU_RATIO_WITHOUT_PASSES = 1.25
MAX_DEFAULT_WALL_RATIO = 1.7
SMALL_FUNCTION_COUNT = 4000
# The error of llc alone on a module in mir-tests/compile with its `Flags:` line, by release and file name.
KNOWN_LLC_ERRORS = {(23, "pointer-vector.ll"): "AMDGPU RegBankLegalize: none of the rules"}


def check_where_llc_succeeds(
    cases: Sequence[Compilation], find_error: Callable[[Compilation, Process], str | None]
) -> list[str | None]:
    """Calls `find_error` with each case that llc compiles, and with that process."""

    def check_case(case: Compilation) -> list[str | None]:
        expected = case.run_llc(timeout=LLC_TIMEOUT_SECONDS)
        return [] if expected.returncode else [find_error(case, expected)]

    return [error for errors in map_parallel(check_case, cases) for error in errors]


def list_llvm_tests(directory: Path, selectors: Sequence[tuple[str, ...]] = ()) -> list[Compilation]:
    """Returns each .ll test with the target flags of one RUN line, and with `selectors` or that line's selector."""
    cases = []
    for test in corpus.list_files(directory, "**/*.ll"):
        if run_lines := corpus.parse_llc_run_lines(test):
            flags, line = corpus.choose_by_hash(run_lines, test.name)
            own_selector = GLOBAL_ISEL if corpus.GISEL_FLAG.search(line) else ()
            cases += [Compilation(test, (*flags, *selector)) for selector in selectors or [own_selector]]
    return cases


def check_fidelity(arguments: argparse.Namespace, directory: Path) -> bool:
    def compare_output(case: Compilation, expected: Process) -> str | None:
        return find_output_mismatch(expected, case.run_runner(arguments.runner, "-passes=none"))

    edge_cases = [
        Compilation(module, (f"-mcpu={cpu}", *selector, file_type))
        for module in compilations.build_edge_cases(directory)
        for selector, file_type in product(SELECTORS, FILE_TYPES)
        for cpu in EDGE_CASE_CPUS
        if not arguments.quick or cpu == corpus.choose_by_hash(EDGE_CASE_CPUS, f"{module.name}{selector}{file_type}")
    ]
    errors = map_parallel(lambda case: compare_output(case, case.run_llc()), edge_cases)
    passed = report_errors("fidelity", errors, "compilations of mir-tests/compile are identical")

    from_text = compilations.list_kernel_compilations(arguments.quick)
    for module in {case.module for case in from_text}:
        run_command(LLVM_AS, module, "-o", directory / f"{module.stem}.bc")
    from_bitcode = [Compilation(directory / f"{case.module.stem}.bc", case.flags) for case in from_text]
    suites = {
        "kernels from text to assembly": from_text,
        "kernels from bitcode to objects": [case.add_flags("-filetype=obj") for case in from_bitcode],
    }
    if arguments.llvm_tests:
        suites["LLVM's tests"] = list_llvm_tests(arguments.llvm_tests)
    for title, cases in suites.items():
        errors = check_where_llc_succeeds(cases, compare_output)
        passed &= report_errors("fidelity", errors, f"compilations of {title} are identical")
    return passed


def check_defaults(arguments: argparse.Namespace, directory: Path) -> bool:
    def compile_test(case: Compilation, _expected: Process) -> str | None:
        process = case.run_runner(arguments.runner)
        return describe_failure(process) if process.returncode else None

    modules = compilations.build_edge_cases(directory)
    cases = [Compilation(module, ("-mcpu=gfx942", *selector)) for module in modules for selector in SELECTORS]
    if arguments.llvm_tests:
        cases += list_llvm_tests(arguments.llvm_tests, SELECTORS)
    return report_errors("defaults", check_where_llc_succeeds(cases, compile_test), "compilations succeed")


def check_patterns(arguments: argparse.Namespace, _directory: Path) -> bool:
    def check_module(module: Path) -> str | None:
        header = dict(re.findall(r"^; (Flags|Expected|Unexpected): (.*)", module.read_text(), re.MULTILINE))
        case = Compilation(module, tuple(header["Flags"].split()))
        process = case.run_runner(arguments.runner)
        if llc_error := KNOWN_LLC_ERRORS.get((RELEASE, module.name)):
            print(f"patterns: {LLC} cannot compile {module.name}, so its error is expected instead of the code")
            has_error = all(result.returncode and llc_error in result.stderr for result in (process, case.run_llc()))
            return None if has_error else f"expected '{llc_error}' for {case}, with and without the runner"
        if process.returncode:
            return describe_failure(process)
        if not re.search(header["Expected"], process.stdout):
            return f"the code of {case} does not match '{header['Expected']}'"
        if unexpected := header.get("Unexpected"):
            if re.search(unexpected, process.stdout):
                return f"the code of {case} matches '{unexpected}'"
            # The pattern describes a miscompilation by llc-22.
            if not re.search(unexpected, case.run_llc().stdout):
                return f"the code of {case} from {LLC} alone does not match '{unexpected}' either"
        return None

    modules = [module for module in corpus.list_files(INPUT_DIRECTORY, "*.ll") if "; Flags:" in module.read_text()]
    return report_errors("patterns", map_parallel(check_module, modules), "modules have the expected code")


def check_options(arguments: argparse.Namespace, directory: Path) -> bool:
    runner = arguments.runner
    base = Compilation(INPUT_DIRECTORY / "rewrites.ll", ("-mcpu=gfx90a",))
    base_code = base.run_llc().stdout

    def compare_with_llc(flags: str, llc_flags: str = "", module: Path = base.module) -> str | None:
        expected = Compilation(module, (*base.flags, *(llc_flags or flags).split())).run_llc()
        if expected.stdout == base_code:
            return f"{flags} does not change the output of {LLC}"
        actual = Compilation(module, (*base.flags, *flags.split())).run_runner(runner, "-passes=none")
        return find_output_mismatch(expected, actual)

    def compare_pipelines(flags: str, equivalent_flags: str) -> str | None:
        actual, expected = (base.run_runner(runner, *text.split()) for text in (flags, equivalent_flags))
        return f"{flags} has no effect" if actual.stdout == base_code else find_output_mismatch(expected, actual)

    def compare_llc_step(passes: str, llc_pass: str) -> str | None:
        """`passes` runs before `llc_pass`, and must give the MIR that llc has after that pass."""
        expected = base.run_llc(f"-stop-after={llc_pass}")
        kept_directory = directory / f"kept-{passes}"
        flags = [f"-passes={passes}", f"--splice={llc_pass}", "--replace=none", f"--keep-mir={kept_directory}"]
        if (process := base.run_runner(runner, *flags, "-verify-machineinstrs")).returncode:
            return describe_failure(process)
        before, after = (corpus.list_files(kept_directory, f"*.{side}.mir")[0].read_text() for side in ("in", "out"))
        expected_bodies = live_updates.parse_bodies(corpus.make_llc_readable(expected.stdout))
        if live_updates.parse_bodies(before) == expected_bodies:
            return f"{llc_pass} does not change {base}"
        mismatch = live_updates.find_body_mismatch(expected_bodies, live_updates.parse_bodies(after))
        return mismatch and f"{' '.join(process.args)}: {mismatch}"

    def detect_miscompilation() -> str | None:
        case = Compilation(INPUT_DIRECTORY / "saturating-add-literal.ll", ("-mcpu=gfx803",))
        flags = ["-passes=llc:si-fold-operands", "--splice=si-fold-operands", "-verify-semantics"]
        process = case.run_runner(runner, *flags)
        is_detected = process.returncode == 1 and "semantic mismatch" in process.stderr
        return None if is_detected else f"expected a semantic mismatch: {describe_failure(process)}"

    module_without_triple = directory / "no-triple.ll"
    module_without_triple.write_text(re.sub("target triple.*", "", base.module.read_text()))
    post_ra_flags = "-O0 -passes={} --replace=none --splice=si-memory-legalizer -verify-machineinstrs"
    shrunk, unshrunk = (
        base.run_runner(runner, *post_ra_flags.format(passes).split()) for passes in ("si-shrink-instructions", "none")
    )
    errors = [
        *map(compare_with_llc, ["-O0", "-O1", "-mattr=-xnack", "-function-sections", "-asm-verbose=false"]),
        compare_with_llc("-enable-post-misched=false -relocation-model=pic -code-model=small"),
        compare_with_llc("--llc-arg=-enable-post-misched=false", "-enable-post-misched=false"),
        compare_with_llc("-stop-after=branch-relaxation"),
        compare_with_llc("-mcpu=gfx90a:sramecc+:xnack-", "-mattr=+sramecc,-xnack"),
        compare_with_llc("-march=amdgcn", module=module_without_triple),
        compare_llc_step("llc:machine-sink", "machine-sink"),
        compare_llc_step("llc:si-shrink-instructions", "si-shrink-instructions"),
        compare_llc_step("fixpoint(llc:dead-mi-elimination)", "dead-mi-elimination,1"),
        compare_pipelines(
            "-passes=fixpoint(si-fold-shifts,si-fold-wide-ops,llc:dead-mi-elimination)",
            "-passes=fixpoint(si-fold-shifts,si-fold-wide-ops,dead-mi-elimination)",
        ),
        compare_pipelines("-verify-semantics", "-stats"),
        detect_miscompilation(),
        find_output_mismatch(base.run_llc("-O0"), unshrunk),
        None
        if shrunk.stdout.count("_e32 ") > unshrunk.stdout.count("_e32 ")
        else f"expected more VOP2 instructions: {describe_failure(shrunk)}",
    ]
    return report_errors("options", errors, "commands have the expected result")


def check_linking(arguments: argparse.Namespace, directory: Path) -> bool:
    def link_object(index: int, case: Compilation) -> list[str | None]:
        object_file = directory / f"{index}.o"
        if (process := case.run_runner(arguments.runner, "-filetype=obj")).returncode:
            return [] if case in kernels and case.run_llc().returncode else [describe_failure(process)]
        object_file.write_bytes(process.stdout.encode("latin-1"))
        # The kernels call built-ins, such as those for images, that a driver would define.
        stubs = [f"--defsym={name}=." for name in capture_stdout(LLVM_NM, "-u", "-j", object_file).split()]
        command = [LLD, "-shared", str(object_file), *stubs, "-o", str(object_file.with_suffix(".so"))]
        linker = run_command(*command, allowed_statuses=ANY_STATUS)
        return [f"{case}: {describe_failure(linker)}" if linker.returncode else None]

    modules = compilations.build_edge_cases(directory)
    edge_cases = [Compilation(module, ("-mcpu=gfx1030", *selector)) for module in modules for selector in SELECTORS]
    kernels = compilations.list_kernel_compilations(arguments.quick)
    by_case = map_parallel(lambda job: link_object(*job), enumerate(edge_cases + kernels))
    require_cases([errors for errors in by_case[len(edge_cases) :] if errors], f"kernels compile with {LLC}")
    return report_errors("link", [error for errors in by_case for error in errors], "objects link")


def write_small_functions(path: Path) -> Path:
    """Writes a module in which the fixed cost of each hook dominates."""
    functions = (
        f"define i32 @f{index}(i32 %a, i32 %b) {{\n"
        f"  %sum = add i32 %a, {index}\n  %product = mul i32 %sum, %b\n  ret i32 %product\n}}\n"
        for index in range(SMALL_FUNCTION_COUNT)
    )
    path.write_text('target triple = "amdgcn-amd-amdhsa"\n' + "".join(functions))
    return path


def check_time(arguments: argparse.Namespace, directory: Path) -> bool:
    # The flags of `runner compile`, with the limits on its CPU time and wall time relative to llc.
    variants = [
        (["-passes=none"], MAX_CPU_RATIO_WITHOUT_PASSES, float("inf")),
        ([], float("inf"), MAX_DEFAULT_WALL_RATIO),
        (["--fallback=false"], float("inf"), float("inf")),
    ]
    programs = [[LLC], *([arguments.runner, "compile", LLC_FLAG, *flags] for flags, _, _ in variants)]
    kernels = compilations.list_kernel_compilations(arguments.quick)
    small_functions = Compilation(write_small_functions(directory / "small.ll"), ("-mcpu=gfx1030",))
    suites = {
        "kernels": require_cases([case for case in kernels if not case.run_llc().returncode], "kernels compile"),
        f"{SMALL_FUNCTION_COUNT:,} small functions": [small_functions] * 3,
    }
    # Builds the plugin if it is not cached.
    run_command(arguments.runner, "compile", LLC_FLAG, "-mcpu=gfx900", "-filetype=null")
    errors = []
    for title, cases in suites.items():
        rows = [
            [harness.measure_command([*program, *case.flags, case.module, "-o", "-"]) for program in programs]
            for case in cases
        ]
        (llc_cpu, llc_wall), *totals = (
            (sum(usage.cpu_seconds for usage in column), sum(usage.wall_seconds for usage in column))
            for column in zip(*rows, strict=True)
        )
        print(f"time: {title}: {LLC}: {llc_cpu:.1f} s CPU, {llc_wall:.1f} s wall, {len(cases)} compilations")
        for (flags, cpu_limit, wall_limit), (cpu, wall) in zip(variants, totals, strict=True):
            name = " ".join([f"{title}: runner compile", *flags])
            print(f"time: {name}: {cpu / llc_cpu:.2f}x CPU, {wall / llc_wall:.2f}x wall")
            for clock, ratio, limit in [("CPU", cpu / llc_cpu, cpu_limit), ("wall", wall / llc_wall, wall_limit)]:
                if limit < float("inf"):
                    errors.append(f"{name}: the {clock} time exceeds {limit}x" if ratio > limit else None)
    return report_errors("time", errors, "ratios are within their limits")


def main() -> bool:
    checks: dict[str, harness.Check] = {
        "fidelity": check_fidelity,
        "updates": live_updates.check_updates,
        "patterns": check_patterns,
        "options": check_options,
        "link": check_linking,
        "defaults": check_defaults,
        "time": check_time,
    }
    return harness.run_named_checks(corpus.create_parser(__doc__), checks, [name for name in checks if name != "time"])


if __name__ == "__main__":
    harness.run_main(main)
