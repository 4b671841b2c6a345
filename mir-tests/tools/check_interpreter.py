#!/usr/bin/env python3
"""Checks the interpreter against the host CPU.

Random IR functions run on the host under lli-22. llc compiles them for each GPU with both instruction selectors,
and `runner exec` runs the MIR. Every bit of every lane's result must be defined and equal to the host's.
"""

import re
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

import corpus
import harness
import host
import random_ir
from harness import ANY_STATUS, SUCCESS_OR_ERROR, run_command
from toolchain import LLC, RELEASE_FLAG

CPUS = ["gfx803", "gfx900", "gfx1030", "gfx1200"]
SELECTORS = {"SelectionDAG": "-global-isel=0", "GlobalISel": "-global-isel"}
# Selected, optimized and register-allocated code. The stage rotates with the module, the GPU and the selector.
STAGES = ["-stop-after=finalize-isel", "-stop-before=detect-dead-lanes", "-stop-before=si-late-branch-lowering"]
VERIFY_FLAG = "-verify-machineinstrs"
FUNCTIONS_PER_MODULE = 50
# The share of functions that llc must compile for each GPU and selector.
MIN_COMPILED_SHARE = 0.8


def compile_functions(runner: Path, functions: dict[str, str], target_flags: list[str], flags: list[str]) -> str:
    """Returns the MIR of those of `functions` for which llc generates valid code."""
    module = random_ir.GLOBALS + "".join(functions.values())
    command = [LLC, *target_flags, *flags, "-o", "-"]
    llc = run_command(*command, input=module, allowed_statuses=ANY_STATUS, timeout=900)
    if not llc.returncode:
        command = [str(runner), RELEASE_FLAG, *target_flags, "-passes=none", "-"]
        if (
            VERIFY_FLAG in flags
            or not run_command(*command, input=llc.stdout, allowed_statuses=SUCCESS_OR_ERROR).returncode
        ):
            return llc.stdout
        # llc's verifier is slow, so it runs only after the runner's verifier has reported an error.
        return compile_functions(runner, functions, target_flags, [*flags, VERIFY_FLAG])
    failed_function = re.search(r"(?:function:? +|on function '@)(f\d+)", llc.stderr)
    if not failed_function:
        raise harness.CheckError(f"{' '.join(command)} failed: {llc.stderr[:600]}")
    remaining = {name: text for name, text in functions.items() if name != failed_function[1]}
    return compile_functions(runner, remaining, target_flags, flags)


@dataclass
class ModuleResult:
    # By GPU and selector.
    compiled_counts: Counter[str] = field(default_factory=Counter)
    # Function names and messages.
    mismatches: list[tuple[str, str]] = field(default_factory=list)
    opcodes: set[str] = field(default_factory=set)


def check_module(runner: Path, module_index: int, seeds: list[int], output_directory: Path) -> ModuleResult:
    result, functions = ModuleResult(), {f"f{seed}": random_ir.generate_function(seed) for seed in seeds}
    reference = host.Reference(functions, module_index)
    for index, (cpu, selector) in enumerate(product(CPUS, SELECTORS), module_index):
        target_flags, stage = ["-mtriple=amdgcn-amd-amdpal", f"-mcpu={cpu}"], STAGES[index % len(STAGES)]
        mir = compile_functions(runner, functions, target_flags, [SELECTORS[selector], stage])
        mir_file = output_directory / f"module{module_index}-{cpu}-{selector}.mir"
        mir_file.write_text(mir)
        result.opcodes |= set(re.findall(r"\b(?:[SV]|DS|FLAT|GLOBAL|BUFFER)_[A-Z]\w+", mir))
        mismatches = reference.find_mismatches(runner, target_flags, mir_file)
        result.compiled_counts[f"{cpu}, {selector}"] += len(corpus.parse_bodies(mir))
        result.mismatches += [(name, f"{cpu}, {selector}, {stage}: {message}") for name, message in mismatches.items()]
        if not mismatches:
            mir_file.unlink()
    return result


def main() -> bool:
    parser = corpus.create_parser(__doc__)
    random_ir.add_seed_arguments(parser, quick_count=100, full_count=2000)
    arguments = parser.parse_args()
    seeds = random_ir.get_seeds(arguments)
    modules: dict[int, list[int]] = {}
    for seed in seeds:
        modules.setdefault(seed // FUNCTIONS_PER_MODULE, []).append(seed)
    output_directory = Path(tempfile.mkdtemp(prefix="check-interpreter-"))
    results = harness.map_parallel(
        lambda item: check_module(arguments.runner, *item, output_directory), modules.items()
    )

    mismatches = [mismatch for result in results for mismatch in result.mismatches]
    for name, message in mismatches:
        print(f"{name}: {message}")
    compiled_counts = sum((result.compiled_counts for result in results), Counter[str]())
    for configuration, count in compiled_counts.items():
        print(f"{configuration}: {count} of {len(seeds)} functions compiled and run")
    opcodes = {opcode for result in results for opcode in result.opcodes}
    match_count = len(seeds) - len({name for name, _ in mismatches})
    print(f"{match_count} of {len(seeds)} functions match the host; they use {len(opcodes)} opcodes")
    if mismatches:
        print(f"the MIR and a reproducer script for each mismatch are in {output_directory}")
        return False
    output_directory.rmdir()
    return min(compiled_counts.values()) >= MIN_COMPILED_SHARE * len(seeds)


if __name__ == "__main__":
    harness.run_main(main)
