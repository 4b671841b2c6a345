"""Checks the plugin's updates of LLVM's live functions against the runner's pipeline on text.

`--keep-mir` saves the live function before and after each hook. Running the hook's passes on the first file must give
the function bodies of the second.
"""

import argparse
import difflib
import re
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import compilations
import corpus
import harness
from compilations import INPUT_DIRECTORY, SELECTORS, Compilation, describe_failure
from harness import ANY_STATUS, run_command
from toolchain import LLC, OPT, RELEASE_FLAG

GENERIC_PASSES = {"legalizer": "legalize-abs-sat", "instruction-select": "select-abs-sat"}
# Each pattern must match in a function that a hook has changed, or else the check does not cover that construct.
REQUIRED_CONSTRUCTS = {
    "a waterfall loop": r"SI_WATERFALL_LOOP",
    "a call": r"SI_CALL",
    "inline assembly": r"INLINEASM",
    "a debug value": r"DBG_VALUE",
    "a debug location": r"debug-location",
    "a bundle": r"BUNDLE",
    "an atomic memory operand": r'syncscope\("workgroup"\) seq_cst acquire',
    "alias metadata": r"!noalias",
    "generic MIR": r"= G_[A-Z]+",
}


@dataclass(frozen=True)
class Job:
    compilation: Compilation
    # The pipeline and its splice point. If they are empty, the job uses the default passes.
    passes: str = ""
    point: str = ""


@dataclass
class JobResult:
    # One element for each hook; None if the bodies are equal.
    errors: list[str | None] = field(default_factory=list)
    changed_bodies: list[str] = field(default_factory=list)
    illegal_input_count: int = 0


def renumber_blocks(body: str) -> str:
    numbers = {number: index for index, number in enumerate(re.findall(r"^  bb\.(\d+)", body, re.MULTILINE))}
    return re.sub(r"(?<![\w.-])bb\.(\d+)", lambda block: f"bb.{numbers.get(block[1], block[1])}", body)


def parse_bodies(mir: str) -> dict[str, str]:
    return {name: renumber_blocks(body) for name, body in corpus.parse_bodies(mir).items()}


def find_body_mismatch(expected: dict[str, str], actual: dict[str, str]) -> str | None:
    for name in harness.require_cases(expected | actual, "functions in the kept MIR"):
        lines = [bodies.get(name, "").splitlines() for bodies in (expected, actual)]
        if diff := list(difflib.unified_diff(lines[0], lines[1], "text", "live", n=0, lineterm="")):
            return "\n".join([f"function {name} differs", *diff[:12]])
    return None


def is_rejected_by_llc(mir_file: Path) -> bool:
    process = run_command(LLC, "-run-pass=none", mir_file, "-o", "-", allowed_statuses=ANY_STATUS)
    return "Bad machine code" in process.stderr


def run_job(runner: Path, job: Job, directory: Path) -> JobResult:
    kept_directory = Path(tempfile.mkdtemp(dir=directory))
    # At -O0 the replaced si-fix-sgpr-copies does not merge M0 initializations, but the pipeline on text does.
    flags = [f"-passes={job.passes}", f"--splice={job.point}", "--replace=none"] if job.passes else ["--fallback=false"]
    process = job.compilation.run_runner(runner, *flags, "-verify-machineinstrs", f"--keep-mir={kept_directory}")
    if process.returncode:
        is_llc_error = job.compilation.run_llc("-verify-machineinstrs").returncode
        return JobResult([] if is_llc_error else [describe_failure(process)])
    result = JobResult()
    for input_file in corpus.list_files(kept_directory, "*.in.mir"):
        rank, point = input_file.name.split(".")[-4:-2]
        passes = point.split(",")[0] if rank == "0" else job.passes or GENERIC_PASSES.get(point, "peepholes")
        before = parse_bodies(input_file.read_text())
        live = parse_bodies(input_file.with_suffix("").with_suffix(".out.mir").read_text())
        text_flags = [RELEASE_FLAG, "-llc-readable", f"-passes={passes}"]
        text = run_command(runner, *text_flags, input_file, allowed_statuses=ANY_STATUS)
        # The default command rejects MIR that is illegal until a later pass of llc repairs it, but a hook accepts it.
        if text.returncode and is_rejected_by_llc(input_file):
            result.illegal_input_count += 1
            continue
        error = describe_failure(text) if text.returncode else find_body_mismatch(parse_bodies(text.stdout), live)
        result.errors.append(error and f"at {point} in {' '.join(process.args)}: {error}")
        result.changed_bodies += [body for name, body in live.items() if body != before[name]]
    return result


def list_jobs(quick: bool, directory: Path) -> list[Job]:
    with_debug_info = directory / "rewrites-debug.ll"
    run_command(OPT, "-passes=debugify", "-S", INPUT_DIRECTORY / "rewrites.ll", "-o", with_debug_info)
    modules = [
        INPUT_DIRECTORY / "rewrites.ll",
        with_debug_info,
        INPUT_DIRECTORY / "kernel-inputs.ll",
        compilations.emit_opencl_ir("barriers.cl", directory / "barriers-debug.ll", "-g"),
    ]
    jobs = []
    for module in modules:
        for cpu in ["gfx900", "gfx1200"] if quick else corpus.KERNEL_CPUS:
            compilation = Compilation(module, (f"-mcpu={cpu}",))
            jobs += [Job(compilation.add_flags(*selector)) for selector in SELECTORS]
            # At -O0 llc does not shrink instructions, so the pass has work after register allocation.
            jobs.append(Job(compilation.add_flags("-O0"), "si-shrink-instructions", "si-memory-legalizer"))
    return jobs + [Job(compilation) for compilation in compilations.list_kernel_compilations(quick)]


def check_updates(arguments: argparse.Namespace, directory: Path) -> bool:
    jobs = list_jobs(arguments.quick, directory)
    results = harness.map_parallel(lambda job: run_job(arguments.runner, job, directory), jobs)
    changed_bodies = [body for result in results for body in result.changed_bodies]
    errors = [error for result in results for error in result.errors]
    for construct, pattern in REQUIRED_CONSTRUCTS.items():
        if not any(re.search(pattern, body) for body in changed_bodies):
            errors.append(f"no hook changed a function with {construct}")
    illegal_input_count = sum(result.illegal_input_count for result in results)
    print(f"updates: {illegal_input_count} hooks are not compared, because their input fails llc's verifier")
    description = f"hooks give the same MIR as the pipeline on text, in {len(changed_bodies)} updates"
    return harness.report_errors("updates", errors, description)
