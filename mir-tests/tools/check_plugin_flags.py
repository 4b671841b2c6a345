#!/usr/bin/env python3
"""Checks `runner plugin-flags` and the build of the plugin with the real llc ($LLC) and the clang of its release.

  clang     the passes run for OpenCL with -Werror, also if the linker generates the code; host code is unchanged
  hip       they run for HIP, with each offload driver
  make      they run with the Makefile snippet of docs/compiling.md
  cmake     they run with the CMake snippet of docs/compiling.md
  llc       llc with the flags has the same output as `runner compile --fallback=false`
  failures  a missing or terminated runner, and a hook that cannot run, fail the compilation with a message
  build     concurrent first uses compile the plugin once; g++ and clang++-22 compile it without warnings

By default all checks run. Status 0 means that all pass. Also requires cmake, g++, lld and LLVM's headers.
`hip` and `cmake` require clang's offload tools, which are in Debian's clang-tools packages.
"""

import argparse
import os
import re
import shlex
import shutil
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path

import harness
from compilations import INPUT_DIRECTORY, SELECTORS, Compilation, describe_failure, find_output_mismatch
from harness import ANY_STATUS, CheckError, Process, capture_stdout, map_parallel, report_errors, run_command
from toolchain import CLANG, CLANGXX, LLC, LLC_FLAG, LLVM_CONFIG, LLVM_OBJDUMP

MANUAL = harness.PROJECT_DIRECTORY / "docs/compiling.md"
PLUGIN_SOURCE = harness.PROJECT_DIRECTORY / "runner/src/plugin/adapter/plugin.cpp"
OPENCL_SOURCE, HIP_SOURCE = INPUT_DIRECTORY / "rotate.cl", INPUT_DIRECTORY / "rotate.hip"
REWRITES = Compilation(INPUT_DIRECTORY / "rewrites.ll", ("-mcpu=gfx900",))
SMALL_MODULE = INPUT_DIRECTORY / "saturating-add-literal.ll"
# The code of OPENCL_SOURCE and HIP_SOURCE has this instruction only if the passes ran.
OPTIMIZED_OPCODE = "v_alignbit_b32"
AMDGPU_ELF_HEADER = b"\x7fELF\x02\x01\x01\x40"
OPENCL_FLAGS = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx900", "-O3", "-Werror"]
HIP_FLAGS = ["--offload-arch=gfx900", "-O3", "-Werror", "-fPIC"]
# Whether clang uses -nogpulib when linking depends on the offload driver.
NO_LIBRARY_FLAGS = ["--start-no-unused-arguments", "-nogpulib", "-nogpuinc", "--end-no-unused-arguments"]
CONCURRENT_USE_COUNT = 4


def query_flags(runner: Path, program: str, *options: str) -> list[str]:
    return capture_stdout(runner, "plugin-flags", LLC_FLAG, program, *options).split()


def disassemble_device_code(binary: Path) -> str:
    """Returns the disassembly of the first code object in `binary`, which may be a host file that embeds it."""
    contents = binary.read_bytes()
    if AMDGPU_ELF_HEADER not in contents:
        raise CheckError(f"{binary} has no AMDGPU code object")
    code_object = binary.with_suffix(".device")
    code_object.write_bytes(contents[contents.index(AMDGPU_ELF_HEADER) :])
    return capture_stdout(LLVM_OBJDUMP, "-d", code_object)


def check_build_effect(title: str, build: Callable[[Path, bool], Sequence[Path]], directory: Path) -> str | None:
    """Calls `build` with an empty directory, without and with the plugin. Only the latter may give optimized code."""
    for uses_plugin in (False, True):
        try:
            for binary in build(Path(tempfile.mkdtemp(dir=directory)), uses_plugin):
                if (OPTIMIZED_OPCODE in disassemble_device_code(binary)) != uses_plugin:
                    problem = "lacks {} with" if uses_plugin else "has {} without"
                    return f"{title}: {binary.name} {problem.format(OPTIMIZED_OPCODE)} the plugin"
        except CheckError as error:
            return f"{title}: {error}"
    return None


def check_modes(plugin_flags: list[str], source: Path, modes: list[str], directory: Path) -> list[str | None]:
    """Compiles and links `source` with each of `modes`, which are flags of clang."""

    def check_mode(mode: str) -> str | None:
        def build_library(output_directory: Path, uses_plugin: bool) -> list[Path]:
            is_hip = source == HIP_SOURCE
            flags = [*(HIP_FLAGS if is_hip else OPENCL_FLAGS), *NO_LIBRARY_FLAGS, *mode.split()]
            clang = [CLANG, *flags, *plugin_flags * uses_plugin]
            object_file, library = output_directory / "rotate.o", output_directory / "rotate.so"
            run_command(*clang, "-c", source, "-o", object_file)
            run_command(*clang, *["--hip-link", "-no-hip-rt", "-shared"] * is_hip, object_file, "-o", library)
            return [library]

        return check_build_effect(f"{source.name} {mode}", build_library, directory)

    return map_parallel(check_mode, modes)


def check_hip(arguments: argparse.Namespace, directory: Path) -> bool:
    modes = ["", "-fgpu-rdc", "--offload-new-driver", "-fgpu-rdc --offload-new-driver"]
    errors = check_modes(query_flags(arguments.runner, "clang"), HIP_SOURCE, modes, directory)
    return report_errors("hip", errors, "modes give the expected code")


def check_clang(arguments: argparse.Namespace, directory: Path) -> bool:
    plugin_flags = query_flags(arguments.runner, "clang")
    errors = check_modes(plugin_flags, OPENCL_SOURCE, ["", "-g", "-flto", "-flto=thin"], directory)

    host_source = directory / "host.c"
    host_source.write_text("int main(int count, char **arguments) { return count > 1 && *arguments[1]; }\n")
    host_program = Compilation(host_source, ("-O2", "-Werror"))
    expected, actual = (host_program.run_program(CLANG, "-fuse-ld=lld", *flags) for flags in ([], plugin_flags))
    return report_errors("clang", [*errors, find_output_mismatch(expected, actual)], "modes give the expected code")


def read_snippet(language: str) -> str:
    snippets = re.findall(rf"^```{language}\n(.*?)^```", MANUAL.read_text(), re.MULTILINE | re.DOTALL)
    snippet = str(harness.require_cases(snippets, f"{language} snippets in {MANUAL}")[0])
    return snippet.replace("plugin-flags clang", f"plugin-flags clang {LLC_FLAG}")


def run_build_tool(runner: Path, output_directory: Path, *command: str | Path) -> None:
    """Runs `command` with `runner` on the PATH, and without the flags of a parent make."""
    search_path = f"{runner.resolve().parent}{os.pathsep}{os.environ['PATH']}"
    run_command("env", "-u", "MAKEFLAGS", "-u", "CFLAGS", f"PATH={search_path}", *command, cwd=output_directory)


def check_make(arguments: argparse.Namespace, directory: Path) -> bool:
    def build_objects(output_directory: Path, uses_plugin: bool) -> list[Path]:
        shutil.copy(OPENCL_SOURCE, output_directory)
        (output_directory / "Makefile").write_text(
            f"CFLAGS = {' '.join(OPENCL_FLAGS)} -nogpulib\n{read_snippet('make') * uses_plugin}"
            f"%.o: {OPENCL_SOURCE.name}\n\t{CLANG} $(CFLAGS) -c $< -o $@\n"
        )
        names = [f"{index}.o" for index in range(CONCURRENT_USE_COUNT)]
        run_build_tool(arguments.runner, output_directory, "make", "-j", *names)
        return [output_directory / name for name in names]

    return report_errors("make", [check_build_effect("make -j", build_objects, directory)], "builds run the passes")


def check_cmake(arguments: argparse.Namespace, directory: Path) -> bool:
    # CMake's HIP language requires this package of ROCm.
    mock_rocm = directory / "rocm"
    package_file = mock_rocm / "lib/cmake/hip-lang/hip-lang-config.cmake"
    package_file.parent.mkdir(parents=True)
    package_file.write_text(
        "if(NOT TARGET hip-lang::device)\n  add_library(hip-lang::device INTERFACE IMPORTED)\nendif()\n"
    )

    def build_libraries(output_directory: Path, uses_plugin: bool) -> list[Path]:
        shutil.copy(HIP_SOURCE, output_directory)
        (output_directory / "CMakeLists.txt").write_text(
            f"cmake_minimum_required(VERSION 3.21)\nproject(rotate HIP)\n{read_snippet('cmake') * uses_plugin}"
            f"add_library(default SHARED {HIP_SOURCE.name})\n"
            f"add_library(rdc SHARED {HIP_SOURCE.name})\n"
            "target_compile_options(rdc PRIVATE -fgpu-rdc)\n"
            "target_link_options(rdc PRIVATE -fgpu-rdc --hip-link)\n"
        )
        flags = " ".join(["-O3", "-Werror", "--start-no-unused-arguments", "-no-hip-rt", *NO_LIBRARY_FLAGS[1:]])
        variables = {"COMPILER": CLANGXX, "COMPILER_ROCM_ROOT": mock_rocm, "ARCHITECTURES": "gfx900"}
        definitions = [f"-DCMAKE_HIP_{name}={value}" for name, value in (variables | {"FLAGS": flags}).items()]
        run_build_tool(arguments.runner, output_directory, "cmake", "-B", "build", *definitions)
        run_build_tool(arguments.runner, output_directory, "cmake", "--build", "build")
        return [output_directory / f"build/lib{name}.so" for name in ("default", "rdc")]

    return report_errors("cmake", [check_build_effect("HIP", build_libraries, directory)], "builds run the passes")


def check_llc(arguments: argparse.Namespace, _directory: Path) -> bool:
    def compare_output(llc_flags: Sequence[str], options: Sequence[str]) -> str | None:
        case = REWRITES.add_flags(*llc_flags)
        actual = case.run_llc(*query_flags(arguments.runner, "llc", *options))
        if actual.stdout == case.run_llc().stdout:
            return f"the passes have no effect in {' '.join(actual.args)}"
        return find_output_mismatch(case.run_runner(arguments.runner, "--fallback=false", *options), actual)

    option_lists = [[], ["-passes=peepholes", "--splice=si-fold-operands,1", "--replace=machine-cse"]]
    jobs = product([*SELECTORS, ("-filetype=obj", "-O3")], option_lists)
    return report_errors("llc", map_parallel(lambda job: compare_output(*job), jobs), "outputs are identical")


def expect_failure(process: Process, message: str) -> str | None:
    is_expected = process.returncode > 0 and message in process.stderr and "PLEASE submit" not in process.stderr
    return None if is_expected else f"expected an error with '{message}' and no crash: {describe_failure(process)}"


def check_failures(arguments: argparse.Namespace, directory: Path) -> bool:
    mir = Compilation(directory / "selected.mir", REWRITES.flags)
    mir.module.write_text(capture_stdout(LLC, *mir.flags, "-stop-after=finalize-isel", SMALL_MODULE, "-o", "-"))
    llc_flags, no_pipeline = query_flags(arguments.runner, "llc"), "did not build its default pipeline for amdgcn"
    errors = [
        expect_failure(mir.run_llc(*llc_flags, "-run-pass=machine-cse"), no_pipeline),
        expect_failure(Compilation(SMALL_MODULE, ("-mtriple=r600", "-mcpu=cypress")).run_llc(*llc_flags), no_pipeline),
        expect_failure(Compilation(SMALL_MODULE, ("-enable-new-pm",)).run_llc(*llc_flags), no_pipeline),
        expect_failure(REWRITES.run_llc(*llc_flags, "-stop-after=amdgpu-isel"), "does not run si-shrink-instructions"),
        expect_failure(REWRITES.run_runner(arguments.runner, "-stop-after=amdgpu-isel"), "does not run si-shrink"),
        expect_failure(
            Compilation(SMALL_MODULE, ("-enable-new-pm",)).run_runner(arguments.runner), "no native pass ran"
        ),
    ]

    # The flags name the executable that printed them, so they start whatever replaces this copy.
    runner_copy = Path(shutil.copy(arguments.runner, directory / "runner"))
    # A private cache keeps the configurations of the temporary executable out of the user's.
    cache = directory / "failures-cache"
    plugin_directory = Path(llc_flags[0].removeprefix("-load=")).parent
    shutil.copytree(
        plugin_directory, cache / "amdgpu-mir" / plugin_directory.name, ignore=shutil.ignore_patterns("plugin-*")
    )
    llc_flags, clang_flags = (
        capture_stdout("env", f"XDG_CACHE_HOME={cache}", runner_copy, "plugin-flags", LLC_FLAG, program).split()
        for program in ("llc", "clang")
    )
    clang, bitcode = [CLANG, *clang_flags, *OPENCL_FLAGS, *NO_LIBRARY_FLAGS], directory / "lto.o"
    run_command(*clang, "-flto", "-c", OPENCL_SOURCE, "-o", bitcode)
    clang_actions: list[harness.Command] = [
        ["-S", OPENCL_SOURCE, "-o", "-"],
        ["-flto", bitcode, "-o", directory / "lto.so"],
    ]

    def expect_failures(message: str) -> list[str | None]:
        processes = [run_command(*clang, *action, allowed_statuses=ANY_STATUS) for action in clang_actions]
        return [expect_failure(process, message) for process in [REWRITES.run_llc(*llc_flags), *processes]]

    runner_copy.unlink()
    errors += expect_failures(f"cannot run {runner_copy.resolve()}")
    real_runner = shlex.quote(str(arguments.runner.resolve()))
    # The second runner receives the first events, and then the end of its input.
    for script in ["kill -KILL $$", f'dd bs=1 count=100 status=none | {real_runner} "$@"']:
        runner_copy.write_text(f"#!/bin/sh\n{script}\n")
        runner_copy.chmod(0o755)
        errors += expect_failures("the runner exited before the compilation finished")
    shutil.rmtree(cache)
    errors += expect_failures(str(cache))
    return report_errors("failures", errors, "commands fail with the expected message")


def check_build(arguments: argparse.Namespace, directory: Path) -> bool:
    log, compiler = directory / "compiler.log", directory / "logging-compiler"
    compiler.write_text(f'#!/bin/sh\necho started >> {shlex.quote(str(log))}\nexec clang++-22 "$@"\n')
    compiler.chmod(0o755)
    log.touch()
    runner = ["env", f"XDG_CACHE_HOME={directory / 'empty-cache'}", f"CXX={compiler}", arguments.runner]
    expected = REWRITES.run_runner(arguments.runner, "--fallback=false")

    def use_plugin(index: int) -> str | None:
        if index % 2:
            return find_output_mismatch(
                expected, REWRITES.run_program(*runner, "compile", LLC_FLAG, "--fallback=false")
            )
        flags = capture_stdout(*runner, "plugin-flags", LLC_FLAG, "llc", timeout=600).split()
        return find_output_mismatch(expected, REWRITES.run_llc(*flags))

    def find_warnings(program: str) -> str | None:
        flags = capture_stdout(LLVM_CONFIG, "--cxxflags").replace("-I/", "-isystem /").split()
        command = [program, *flags, "-Wall", "-Wextra", "-Werror", "-fsyntax-only", str(PLUGIN_SOURCE)]
        process = run_command(*command, allowed_statuses=ANY_STATUS, timeout=600)
        return describe_failure(process) if process.returncode else None

    with ThreadPoolExecutor(CONCURRENT_USE_COUNT) as pool:
        errors = list(pool.map(use_plugin, range(CONCURRENT_USE_COUNT)))
    build_count = len(log.read_text().splitlines())
    errors.append(None if build_count == 1 else f"the plugin was compiled {build_count} times, expected once")
    errors += map_parallel(find_warnings, ["g++", "clang++-22"])
    return report_errors("build", errors, "conditions hold")


def main() -> bool:
    checks: dict[str, harness.Check] = {
        "clang": check_clang,
        "hip": check_hip,
        "make": check_make,
        "cmake": check_cmake,
        "llc": check_llc,
        "failures": check_failures,
        "build": check_build,
    }
    return harness.run_named_checks(harness.create_parser(__doc__), checks, list(checks))


if __name__ == "__main__":
    harness.run_main(main)
