"""Real inputs for the scripts in this directory, built on first use and cached in $CORPUS_DIR (default: target/corpus).

The kernels are LLVM 22 IR, which every later llc reads. What depends on the reference llc is in a subdirectory for its
release.

Requires `apt-get install clang-22 llvm-22 llvm-22-tools libclc-22`. The kernels are third-party code, so they are not
in the repository.
"""

import argparse
import hashlib
import os
import re
import shutil
import sys
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import harness
from harness import ANY_STATUS, CheckError, Item, Process, capture_stdout, map_parallel, require_cases, run_command
from toolchain import LLC, RELEASE, RELEASE_FLAG

SHARED_CACHE_DIRECTORY = Path(os.environ.get("CORPUS_DIR", harness.PROJECT_DIRECTORY / "target/corpus"))
CACHE_DIRECTORY = SHARED_CACHE_DIRECTORY / f"llvm-{RELEASE}"
TEST_DIRECTORY = harness.PROJECT_DIRECTORY / "mir-tests"


def choose_by_hash(choices: Sequence[Item], key: str) -> Item:
    return choices[zlib.crc32(key.encode()) % len(choices)]


# The cache


def reset_directory(name: str, cache: Path = CACHE_DIRECTORY) -> Path:
    """Creates the empty directory `name` in `cache`, replacing any existing one."""
    directory = cache / name
    shutil.rmtree(directory, ignore_errors=True)
    directory.mkdir(parents=True)
    return directory


def get_cached_directory(name: str, build: Callable[[Path], object], cache: Path = CACHE_DIRECTORY) -> Path:
    """Returns the directory `name` of `cache`. If it does not exist, calls `build` to populate it."""
    directory = cache / name
    if not directory.exists():
        print(f"building {directory} (once)", file=sys.stderr)
        partial_directory = reset_directory(f"{name}.partial", cache)
        build(partial_directory)
        require_cases(list(partial_directory.iterdir()), f"files were generated for {directory}")
        partial_directory.rename(directory)
    return directory


def list_files(directory: Path, pattern: str) -> list[Path]:
    """Returns the sorted files in `directory` that match the glob `pattern`. Raises CheckError if there are none."""
    return require_cases(sorted(directory.glob(pattern)), f"files match {directory / pattern}")


# Command line


def create_parser(description: str | None) -> argparse.ArgumentParser:
    """Returns a parser for `--runner`, `--quick` and `--llvm-tests`, to which a script adds its own arguments."""
    parser = harness.create_parser(description)
    parser.epilog = f"$LLC selects the reference llc, currently {LLC}."
    parser.add_argument("--quick", action="store_true", help="use a sample of libclc as the kernels; no downloads")
    parser.add_argument("--llvm-tests", type=Path, metavar="DIR", help="also use the .mir and .ll tests in DIR")
    return parser


# MIR and assembly text


def make_llc_readable(mir: str) -> str:
    """Rewrites the two constructs that llc-22 prints but cannot parse: `mmra`, and an implicit `$vcc_lo`."""
    mir = re.sub(r",? mmra !\d+", "", mir)
    return re.sub(r"(implicit(?:-def)?(?: dead| killed| undef| renamable| internal)*) \$vcc_lo\b", r"\1 $vcc", mir)


def split_documents(mir: str) -> list[str]:
    """Returns the YAML documents of `mir`: the IR module, if present, and each function."""
    return re.split(r"^(?=---)", mir, flags=re.MULTILINE)[1:]


def parse_function_name(document: str) -> str:
    """Returns the name of the function in `document`, or "" for the IR module."""
    match = re.search(r"^name: *(.*)$", document, re.MULTILINE)
    return match[1] if match else ""


def normalize_body(body: str) -> str:
    """Removes blank lines and renumbers virtual registers in order of appearance."""
    numbers: dict[str, int] = {}
    text = re.sub(r"%\d+\b", lambda reg: f"%{numbers.setdefault(reg[0], len(numbers))}", body)
    return "".join(line.rstrip() + "\n" for line in text.splitlines() if line.strip())


def parse_bodies(mir: str) -> dict[str, str]:
    """Returns the normalized body of each function, by name."""
    bodies = {}
    for document in split_documents(mir):
        name = parse_function_name(document)
        body = re.search(r"^body: *\|.*?\n(.*?)^\.\.\.", document, re.MULTILINE | re.DOTALL)
        if name and body:
            bodies[name] = normalize_body(body[1])
    return bodies


def split_sections(header_pattern: str, text: str) -> dict[str, str]:
    """Returns the text after each match of `header_pattern`, keyed by the pattern's only group."""
    _, *parts = re.split(header_pattern, text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def split_assembly(assembly: str) -> dict[str, str]:
    """Returns the assembly of each function, by name."""
    return split_sections(r"; -- Begin function (\S+)", assembly)


class RunLine(NamedTuple):
    target_flags: list[str]
    text: str


def parse_llc_run_lines(test: Path) -> list[RunLine]:
    """Returns the RUN lines of `test` that compile for amdgcn and expect success."""
    run_lines = []
    for line in re.findall(
        r"RUN: *((?:llc(?:-\d+)? .*(?:amdgcn|triple[= ]amdgpu)|%?runner -).*)", test.read_text(errors="replace")
    ):
        flags = [f"-{key}={value}" for key, value in re.findall(r"-(mtriple|mcpu|mattr)[= ] *([^\s|]+)", line)]
        flags = [flag.replace('"', "") for flag in flags]
        run_lines.append(RunLine(flags if "-mtriple" in line else ["-mtriple=amdgcn", *flags], line))
    return run_lines


# Real GPU programs from Debian's packages, as textual LLVM IR

LIBCLC = "/usr/lib/clc/amdgcn-amd-amdhsa.bc"
# Matches built-ins on scalars and two-element vectors. The wider overloads repeat their code.
NARROW_BUILT_INS = r"^(?!.*(Dv(3|4|8|16)_|load|store|atom|shuffle|async))"
FUNCTIONS_PER_MODULE = 200
HASHCAT_KERNELS = ["m00000_a3-optimized", "m01700_a3-optimized", "m17400_a3-optimized", "m00600_a3-optimized"]
HASHCAT_DEFINES = [
    *("KERNEL_STATIC", "XM2S(x)=#x", "M2S(x)=XM2S(x)", "VENDOR_ID=2147483648", "DEVICE_TYPE=4", "LOCAL_MEM_TYPE=1"),
    *("VECT_SIZE=1", "DGST_R0=0", "DGST_R1=3", "DGST_R2=2", "DGST_R3=1", "DGST_ELEM=4", "KERN_TYPE=0"),
    *("ATTACK_EXEC=11", "ATTACK_KERN=3", "ATTACK_MODE=3"),
]


def write_ir_without_mmra(path: Path, ir: str) -> None:
    path.write_text(re.sub(r", !mmra !\d+", "", ir))


def compile_opencl(source: Path, output: Path, *flags: str) -> None:
    """Compiles the .cl file `source` to IR, and removes the functions that are unreachable from its kernels."""
    clang = ["clang-22", "-x", "cl", "-cl-std=CL1.2", "-target", "amdgcn-amd-amdhsa", "-nogpulib", "-O3", "-w"]
    library_flags = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", LIBCLC]
    ir = capture_stdout(*clang, f"-I{source.parent}", *flags, *library_flags, "-emit-llvm", "-S", source, "-o", "-")
    kernel_names = ",".join(re.findall(r"^define .*amdgpu_kernel void @(\w+)", ir, re.MULTILINE))
    dce_flags = ["-passes=internalize,globaldce", f"-internalize-public-api-list={kernel_names}"]
    write_ir_without_mmra(output, capture_stdout("opt-22", "-S", *dce_flags, input=ir))


def build_libclc(directory: Path, stride: int = 1, name_pattern: str = NARROW_BUILT_INS) -> None:
    """Extracts every `stride`th libclc built-in whose name matches `name_pattern`."""
    symbols = (line.split()[1:] for line in capture_stdout("llvm-nm-22", "--defined-only", LIBCLC).splitlines())
    names = [name for kind, name in symbols if kind == "T" and re.search(name_pattern, name)][::stride]
    module_size = FUNCTIONS_PER_MODULE // stride

    def extract_module(start: int) -> None:
        flags = (f"--func={name}" for name in names[start : start + module_size])
        ir = capture_stdout("llvm-extract-22", "-S", *flags, LIBCLC, "-o", "-")
        write_ir_without_mmra(directory / f"libclc-{start // module_size}.ll", ir)

    map_parallel(extract_module, range(0, len(names), module_size))


def fetch_debian_package(name: str) -> Path:
    def unpack_package(directory: Path) -> None:
        run_command("apt-get", "-qq", "download", name, cwd=directory, timeout=3600)
        run_command("dpkg", "-x", next(directory.glob("*.deb")), directory)

    return get_cached_directory(f"package-{name}", unpack_package, SHARED_CACHE_DIRECTORY)


def build_hashcat(directory: Path, names: list[str]) -> None:
    sources = fetch_debian_package("hashcat-data") / "usr/share/hashcat/OpenCL"
    flags = [f"-D{define}" for define in (*HASHCAT_DEFINES, f"INCLUDE_PATH={sources}")]
    map_parallel(lambda name: compile_opencl(sources / f"{name}.cl", directory / f"hashcat-{name}.ll", *flags), names)


def build_kernels(directory: Path) -> None:
    build_libclc(directory)
    build_hashcat(directory, HASHCAT_KERNELS)
    sources = list_files(fetch_debian_package("darktable"), "usr/share/darktable/kernels/*.cl")
    map_parallel(lambda source: compile_opencl(source, directory / f"darktable-{source.stem}.ll"), sources)


def list_cached_modules(name: str, build: Callable[[Path], object]) -> list[Path]:
    """Returns the .ll files in the directory `name`, which all releases share and which `build` populates."""
    return list_files(get_cached_directory(name, build, SHARED_CACHE_DIRECTORY), "*.ll")


def list_kernel_modules(quick: bool) -> list[Path]:
    """Returns SUITE-MODULE.ll files: libclc's built-ins, darktable's image kernels and four hashcat kernels."""
    if quick:
        return list_cached_modules("kernels-quick", lambda directory: build_libclc(directory, 4))
    return list_cached_modules("kernels", build_kernels)


# Inputs for one pass

KERNEL_CPUS = ["gfx700", "gfx803", "gfx900", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1200"]
FRAME_LOWERING_PASS = "prolog-epilog" if RELEASE >= 23 else "prologepilog"
BANK_SELECTION_PASS = "amdgpu-regbankselect" if RELEASE >= 23 else "regbankselect"
STAGES = ["si-fix-sgpr-copies", "si-shrink-instructions", "machine-scheduler", FRAME_LOWERING_PASS, "branch-relaxation"]
GISEL_STAGES = ["legalizer", BANK_SELECTION_PASS, "instruction-select", "finalize-isel"]
# The passes of the runner's named pipelines, in llc's order.
PIPELINES = {
    "llc-ssa": (
        "dead-mi-elimination,early-machinelicm,machine-cse,machine-sink,peephole-opt,dead-mi-elimination,"
        "si-fold-operands,gcn-dpp-combine,si-load-store-opt,si-peephole-sdwa,early-machinelicm,machine-cse,"
        "si-fold-operands,dead-mi-elimination,si-shrink-instructions"
    )
}
GISEL_FLAG = re.compile(r"-global-isel(?![-\w]|=0|=false)")


def list_llc_passes(name: str) -> list[str]:
    """Returns llc's passes for the runner's pass or pipeline `name`."""
    return PIPELINES.get(name, name).split(",")


def format_run_pass_flag(name: str) -> str:
    return f"-run-pass={','.join(list_llc_passes(name))}"


@dataclass(frozen=True)
class Case:
    """A MIR file on which llc runs a pass successfully."""

    path: Path

    @property
    def flags(self) -> list[str]:
        """The target flags."""
        return self.path.with_suffix(".flags").read_text().split()

    @property
    def runner_flags(self) -> list[str]:
        return [*self.flags, RELEASE_FLAG]

    @property
    def before_path(self) -> Path:
        """The output of llc with `-run-pass=none`."""
        return self.path.with_suffix(".before")

    @property
    def after_path(self) -> Path:
        """The output of llc after the pass."""
        return self.path.with_suffix(".after")


@dataclass(frozen=True)
class CaseSource:
    key: str
    flags: list[str]
    path: Path
    # The llc flags that lower LLVM IR to MIR. Empty if `path` is MIR.
    lowering_flags: list[str]


def iter_module_sources(pass_name: str, key: str, module: Path, run_lines: list[RunLine]) -> Iterator[CaseSource]:
    """Yields `module` for one of `run_lines`, stopped before the pass, or for `none` at an arbitrary stage."""
    run_lines = [line for line in run_lines if pass_name != "si-fix-sgpr-copies" or not GISEL_FLAG.search(line.text)]
    if run_lines:
        flags, text = choose_by_hash(run_lines, key)
        selector = ["-global-isel"] if GISEL_FLAG.search(text) else []
        stages = GISEL_STAGES if selector else STAGES
        stage = choose_by_hash(stages, "stage" + key) if pass_name == "none" else list_llc_passes(pass_name)[0]
        yield CaseSource(key, flags, module, [*selector, f"-stop-before={stage}"])


def iter_kernel_sources(pass_name: str, quick: bool) -> Iterator[CaseSource]:
    selectors = ["", "", "-global-isel"] if pass_name == "none" else [""]
    run_lines = [RunLine([f"-mcpu={cpu}"], selector) for selector in selectors for cpu in KERNEL_CPUS]
    for module in list_kernel_modules(quick):
        yield from iter_module_sources(pass_name, module.name, module, run_lines)


def iter_test_sources(pass_name: str, directory: Path, tests: list[Path]) -> Iterator[CaseSource]:
    for test in tests:
        key, run_lines = "-".join(test.relative_to(directory).parts), parse_llc_run_lines(test)
        if test.suffix == ".ll":
            yield from iter_module_sources(pass_name, key, test, run_lines)
            continue
        pass_lines = [line for line in run_lines if re.search(rf"pass(es)?[= ]{pass_name}\b", line.text)]
        selected_lines = run_lines[:1] if pass_name == "none" else pass_lines
        for index, flags in enumerate(dict.fromkeys(tuple(line.target_flags) for line in selected_lines)):
            yield CaseSource(f"{key}.{index}", list(flags), test, [])


def build_case(pass_name: str, source: CaseSource, directory: Path) -> None:
    """Writes the files of a Case to `directory`, unless llc fails on `source`."""
    if source.lowering_flags:
        flags = [*source.flags, *source.lowering_flags]
        lowered = run_command(LLC, *flags, source.path, "-o", "-", allowed_statuses=ANY_STATUS, timeout=20)
        if "pass is not registered" in lowered.stderr:
            raise CheckError(f"{LLC} lacks the pass in {source.lowering_flags[-1]}")
        if lowered.returncode:
            return
        mir = make_llc_readable(lowered.stdout)
    else:
        mir = source.path.read_text(errors="replace")

    def run_pass(name: str) -> Process:
        flags = [*source.flags, "-x=mir", format_run_pass_flag(name), "-verify-machineinstrs"]
        return run_command(LLC, *flags, "-o", "-", input=mir, allowed_statuses=ANY_STATUS)

    before = run_pass("none")
    after = before if pass_name == "none" else run_pass(pass_name)
    # For some metadata llc prints heap addresses, which are not reproducible.
    if not (before.returncode or after.returncode or "<0x" in after.stdout):
        contents = {"mir": mir, "flags": " ".join(source.flags), "before": before.stdout, "after": after.stdout}
        for suffix, content in contents.items():
            (directory / f"{source.key}.{suffix}").write_text(content)


def load_cases(pass_name: str, cache_prefix: str, sources: Iterable[CaseSource]) -> list[Case]:
    def build_cases(directory: Path) -> None:
        source_count = len(map_parallel(lambda source: build_case(pass_name, source, directory), sources))
        case_count = len(list(directory.glob("*.mir")))
        print(f"{LLC} succeeds on {case_count} of {source_count} inputs", file=sys.stderr)

    directory = get_cached_directory(f"{cache_prefix}-cases-{pass_name}", build_cases)
    return [Case(path) for path in list_files(directory, "*.mir")]


def load_test_cases(pass_name: str, directory: Path, tests: list[Path]) -> list[Case]:
    require_cases(tests, f"tests in {directory}")
    digest = hashlib.sha256(b"".join(test.read_bytes() for test in tests)).hexdigest()[:12]
    return load_cases(pass_name, f"tests-{digest}", iter_test_sources(pass_name, directory, tests))


def load_pass_cases(pass_name: str, quick: bool, llvm_tests: Path | None = None) -> list[Case]:
    """Returns the inputs for an LLVM pass, or for `none`. Raises CheckError if any source of inputs has none."""
    if llvm_tests and not llvm_tests.is_dir():
        raise CheckError(f"{llvm_tests} is not a directory")
    cases = load_cases(pass_name, "quick" if quick else "kernel", iter_kernel_sources(pass_name, quick))
    # The project's tests of a pass include intentional differences from llc, so only `none` uses them.
    if pass_name == "none":
        cases += load_test_cases(pass_name, TEST_DIRECTORY, sorted(TEST_DIRECTORY.glob("*/*.mir")))
    if llvm_tests:
        tests = sorted([*llvm_tests.rglob("*.mir"), *llvm_tests.rglob("*.ll")])
        cases += load_test_cases(pass_name, llvm_tests, tests)
    return cases
