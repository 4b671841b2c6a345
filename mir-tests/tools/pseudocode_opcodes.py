"""The scalar and vector ALU opcodes of the runner's target description, and the targets on which they are checked."""

from collections import defaultdict
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import harness
from toolchain import RELEASE


class Target(NamedTuple):
    cpu: str
    # The directory of its pseudocode in the wheel.
    manual: str
    wave_size: int
    features: str = ""

    def __str__(self) -> str:
        return f"{self.cpu} wave{self.wave_size}"

    def get_flags(self) -> list[str]:
        return ["-mtriple=amdgcn", f"-mcpu={self.cpu}", f"-mattr=+wavefrontsize{self.wave_size}{self.features}"]


TARGETS = [
    Target("gfx950", "cdna", 64),
    Target("gfx1100", "rdna3", 32, ",+real-true16"),
    Target("gfx1100", "rdna3", 64, ",-real-true16"),
    Target("gfx1200", "rdna4", 32, ",+real-true16"),
    Target("gfx1200", "rdna4", 64, ",-real-true16"),
]


class Operand(NamedTuple):
    # "-" if the operand has no name.
    name: str
    # For example "reg", "src.F32" or "imm".
    kind: str
    # "vgpr", "sgpr" or "agpr" for a register, and otherwise empty.
    register_file: str
    width: int
    # The index of the def that the operand is tied to.
    tied_def: int | None


@dataclass(frozen=True, eq=False)
class Opcode:
    name: str
    def_count: int
    operands: list[Operand]
    flags: list[str]
    implicit_defs: list[str]
    implicit_uses: list[str]
    # False for an opcode that LLVM expands before it emits code.
    has_encoding: bool


@cache
def read_table() -> dict[str, list[str]]:
    """Returns the rows of the target description by their first word, without that word."""
    rows = defaultdict(list)
    for line in (harness.PROJECT_DIRECTORY / f"mir/tables/llvm-{RELEASE}.txt").read_text().splitlines():
        kind, _, row = line.partition(" ")
        rows[kind].append(row)
    return rows


def parse_operand(text: str, slot_classes: list[str]) -> Operand:
    name, kind, register_class, *constraints = text.split(":")
    tied_def = next((int(word.removeprefix("tied")) for word in constraints if word.startswith("tied")), None)
    classes = read_table()["class"]
    if register_class.startswith("m"):
        prefix = slot_classes[int(register_class[1:])] + " "
        row = next((row for row in classes if row.startswith(prefix)), "")
    else:
        row = classes[int(register_class)] if register_class else ""
    if not row:
        return Operand(name, kind, "", 0, tied_def)
    _, width, _, files, _ = row.split(maxsplit=4)
    register_file = next((f"{letter}gpr" for letter in "vsa" if letter in files), "")
    return Operand(name, kind, register_file, int(width), tied_def)


def list_alu_opcodes(target: Target) -> list[Opcode]:
    """Returns the SALU and VALU opcodes of `target`'s encoding family that occur in MIR and define a register."""
    table = read_table()
    cpu_index = [row.split()[0] for row in table["cpu"]].index(target.cpu)
    mode_index = int(table["wave"][2 * cpu_index + (target.wave_size == 64)].split()[1])
    encoding_index = int(table["cpu"][cpu_index].split()[1])
    slot_classes = table["mode"][mode_index].split()
    operand_lists = [[parse_operand(text, slot_classes) for text in row.split()] for row in table["operands"]]
    opcodes = []
    for row in table["op"]:
        name, def_count, _, operands, traits, availability, *_ = row.split()
        flags, defs, uses = (part.split() for part in table["traits"][int(traits)].split("|"))
        # Other than VOPD, an opcode without the Pseudo flag is one generation's encoding, which only the MC layer uses.
        is_vopd = name.startswith("V_DUAL_") and target.wave_size == 32
        is_in_mir = is_vopd or (name.startswith(("S_", "V_", "AV_")) and "Pseudo" in flags)
        is_alu = {"Salu", "Valu"} & set(flags) and not {"Branch", "Call", "Return"} & set(flags)
        is_in_family = table["availability"][int(availability)].split()[encoding_index] != "-"
        is_in_family &= target.manual == "cdna" or "Sdwa" not in flags
        if is_in_mir and is_alu and is_in_family and (int(def_count) or defs):
            has_encoding = availability != "0"
            opcodes.append(Opcode(name, int(def_count), operand_lists[int(operands)], flags, defs, uses, has_encoding))
    return harness.require_cases(opcodes, "ALU opcodes in the target description")
