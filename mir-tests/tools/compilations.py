"""The inputs of the scripts that check the LLVM plugin, and the commands that compile them."""

from dataclasses import dataclass
from pathlib import Path

import corpus
from harness import ANY_STATUS, Process, map_parallel, run_command
from toolchain import CLANG, LLC, LLC_FLAG

INPUT_DIRECTORY = corpus.TEST_DIRECTORY / "compile"
GLOBAL_ISEL = ("-global-isel", "-global-isel-abort=0")
SELECTORS = [(), GLOBAL_ISEL]
TIMEOUT_SECONDS = 900


@dataclass(frozen=True)
class Compilation:
    module: Path
    # The flags that llc and `runner compile` both receive.
    flags: tuple[str, ...]

    def __str__(self) -> str:
        return " ".join([str(self.module), *self.flags])

    def add_flags(self, *flags: str) -> "Compilation":
        return Compilation(self.module, (*self.flags, *flags))

    def run_program(self, *program: str | Path, timeout: float = TIMEOUT_SECONDS) -> Process:
        """Runs `program`, which may fail. Its `stdout` is the output file, decoded without loss."""
        command = [*program, *self.flags, self.module, "-o", "-"]
        return run_command(*command, allowed_statuses=ANY_STATUS, timeout=timeout, stdout_encoding="latin-1")

    def run_llc(self, *flags: str, timeout: float = TIMEOUT_SECONDS) -> Process:
        return self.run_program(LLC, *flags, timeout=timeout)

    def run_runner(self, runner: Path, *flags: str) -> Process:
        return self.run_program(runner, "compile", LLC_FLAG, *flags)


def describe_failure(process: Process) -> str:
    return f"exit status {process.returncode} from {' '.join(process.args)}\n{process.stderr[:600]}".rstrip()


def find_output_mismatch(expected: Process, actual: Process) -> str | None:
    """Returns an error message unless both processes succeeded and have the same output."""
    if failed := next((process for process in (expected, actual) if process.returncode), None):
        return describe_failure(failed)
    if actual.stdout != expected.stdout or not expected.stdout:
        return f"the output of {' '.join(actual.args)} is empty or differs from that of {' '.join(expected.args)}"
    return None


def emit_opencl_ir(source_name: str, output: Path, *flags: str) -> Path:
    """Compiles a file in INPUT_DIRECTORY to `output`, which is bitcode if its suffix is .bc, and returns `output`."""
    clang = [CLANG, "-x", "cl", "-cl-std=CL2.0", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-emit-llvm", "-O3"]
    action = "-c" if output.suffix == ".bc" else "-S"
    run_command(*clang, '-DFIRST="agent"', *flags, action, INPUT_DIRECTORY / source_name, "-o", output)
    return output


def build_edge_cases(directory: Path) -> list[Path]:
    """Returns the IR modules in INPUT_DIRECTORY, and those that clang emits for its OpenCL files."""
    jobs = [[source.name, f"{source.stem}.bc"] for source in corpus.list_files(INPUT_DIRECTORY, "*.cl")]
    jobs += [
        ["barriers.cl", "barriers-wavefront.ll", "-UFIRST", '-DFIRST="wavefront"'],
        ["barriers.cl", "barriers-debug.ll", "-g"],
        ["barriers.cl", "barriers-debug-O0.bc", "-g", "-O0"],
    ]
    emitted = map_parallel(lambda job: emit_opencl_ir(job[0], directory / job[1], *job[2:]), jobs)
    return corpus.list_files(INPUT_DIRECTORY, "*.ll") + emitted


def list_kernel_compilations(quick: bool) -> list[Compilation]:
    """Returns each kernel module with both selectors. llc fails on a few of them."""
    cpus = corpus.KERNEL_CPUS[2:]
    return [
        Compilation(module, (f"-mcpu={corpus.choose_by_hash(cpus, module.name + str(index))}", *selector))
        for module in corpus.list_kernel_modules(quick)[:: 3 if quick else 1]
        for index, selector in enumerate(SELECTORS)
    ]
