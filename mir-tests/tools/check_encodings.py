#!/usr/bin/env python3
"""Checks that each processor supports, and decodes correctly, the instructions that `runner compile` emits for it.

Random IR functions are compiled with both instruction selectors. The assembler in the clang of llc's release must
accept the assembly, and the object file from `-filetype=obj` must disassemble to the same instructions as clang's.
"""

import re
from itertools import zip_longest
from pathlib import Path

import corpus
import final_code
import harness
import random_ir
from final_code import Compiler, Errors, Target
from toolchain import CLANG, LLVM_OBJDUMP, RELEASE

# LLVM has no disassembler for these.
CPUS_WITHOUT_DISASSEMBLER = re.compile(r"gfx[67]\d\d")
CPUS = [
    *("gfx600", "gfx700", "gfx803", "gfx810", "gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx950", "gfx1010"),
    *("gfx1030", "gfx1100", "gfx1150", "gfx1200", "gfx1250", "gfx9-generic", "gfx11-generic"),
    *(("gfx1154", "gfx1170", "gfx1251", "gfx1310") if RELEASE >= 23 else ()),
]
GENERATORS = [random_ir.Generator, random_ir.Generator, random_ir.SaturatingGenerator, random_ir.TargetFloatGenerator]


def assemble_file(target: Target, assembly: Path, output: Path) -> Errors:
    """Returns the first error of the assembler in each function."""
    flags = [f"--target={final_code.TRIPLE}", f"-mcpu={target.cpu}", "-nogpulib", "-c", "-x", "assembler"]
    process = harness.run_command(CLANG, *flags, assembly, "-o", output, allowed_statuses=harness.SUCCESS_OR_ERROR)
    lines, errors = assembly.read_text().splitlines(), Errors()
    for number, message in re.findall(r":(\d+):\d+: error: (.*)", process.stderr):
        labels = (re.match(r"(f\d+):", line) for line in reversed(lines[: int(number)]))
        if label := next(filter(None, labels), None):
            errors.setdefault(label[1], f"{lines[int(number) - 1].strip()}: {message}")
    if process.returncode and not errors:
        raise harness.CheckError(f"{CLANG} failed: {process.stderr[:300]}")
    return errors


def disassemble_file(target: Target, object_file: Path) -> dict[str, list[str]]:
    """Returns the instructions of each function."""
    listing = final_code.run_tool(LLVM_OBJDUMP, "-d", f"--mcpu={target.cpu}", object_file)
    sections = harness.require_cases(
        corpus.split_sections(r"^\w+ <(f\d+)>:$", listing), f"functions in {object_file.name}"
    )
    return {name: re.findall(r"^\t(.*?) *//", body, re.MULTILINE) for name, body in sections.items()}


def check_encodings(compiler: Compiler, target: Target, source: Path) -> Errors:
    assembly, assembled, direct = (source.with_suffix(suffix) for suffix in (".s", ".mc.o", ".o"))
    compiler.emit_code(target, source, "asm", assembly)
    errors = assemble_file(target, assembly, assembled)
    if errors or CPUS_WITHOUT_DISASSEMBLER.fullmatch(target.cpu):
        return errors
    compiler.emit_code(target, source, "obj", direct)
    decoded = disassemble_file(target, direct)
    for name, instructions in disassemble_file(target, assembled).items():
        for expected, actual in zip_longest(instructions, decoded.get(name, []), fillvalue="no instruction"):
            if actual != expected or actual.startswith(".long"):
                errors.setdefault(name, f"the object file has '{actual}', expected '{expected}'")
    return errors


def main() -> bool:
    arguments = final_code.parse_arguments(__doc__, CPUS, quick_count=100, full_count=1000)
    modules = [final_code.generate_module(seeds, GENERATORS) for seeds in arguments.modules]
    jobs = [(check_encodings, target, functions) for functions in modules for target in arguments.targets]
    return final_code.run_checks(arguments, jobs)


if __name__ == "__main__":
    harness.run_main(main)
