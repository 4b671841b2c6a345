#!/usr/bin/env python3
"""Checks the results of the code from `runner compile` against the host's.

Random IR functions run on the host under lli-22. `runner compile` compiles them with both instruction selectors, and
`runner exec` runs the final MIR. Every bit of every lane's result must be defined and equal to the host's.
"""

import re
from functools import partial
from pathlib import Path

import corpus
import final_code
import harness
import host
import random_ir
from final_code import Compiler, Errors, Target

CPUS = ["gfx600", "gfx803", "gfx900", "gfx942", "gfx1030", "gfx1100", "gfx1200"]
GENERATORS = [random_ir.Generator, random_ir.Generator, random_ir.SaturatingGenerator]


def restore_returns(mir: str) -> str:
    """Adds a return to each empty final block. llc replaces a shader's returns with branches to such a block."""
    registers = ", ".join(f"$vgpr{index}" for index in range(random_ir.RESULT_COUNT))
    body = f"    liveins: {registers}\n    SI_RETURN_TO_EPILOG {registers}\n"
    return re.sub(r"^(  bb\.\d+:\n)\s*(?=^\.\.\.)", lambda label: label[1] + body, mir, flags=re.MULTILINE)


def check_results(runner: Path, reference: host.Reference, compiler: Compiler, target: Target, source: Path) -> Errors:
    mir_file = source.with_suffix(".mir")
    compiler.emit_final_mir(target, source, mir_file)
    mir = restore_returns(mir_file.read_text())
    mir_file.write_text(mir)
    if len(corpus.parse_bodies(mir)) != source.read_text().count("\ndefine "):
        raise harness.CheckError("a function is missing from the final MIR")
    return reference.find_mismatches(runner, target.cpu_flags, mir_file)


def main() -> bool:
    arguments = final_code.parse_arguments(__doc__, CPUS, quick_count=250, full_count=3000)

    def prepare_jobs(seeds: range) -> list[tuple[final_code.Check, Target, final_code.Functions]]:
        functions = final_code.generate_module(seeds, GENERATORS)
        check = partial(check_results, arguments.runner, host.Reference(functions, seeds.start))
        return [(check, target, functions) for target in arguments.targets]

    jobs = harness.map_parallel(prepare_jobs, arguments.modules)
    return final_code.run_checks(arguments, [job for module_jobs in jobs for job in module_jobs])


if __name__ == "__main__":
    harness.run_main(main)
