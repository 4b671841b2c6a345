"""Single-instruction mutations of a function, as edits of one line of MIR."""

import random
import re
from collections.abc import Iterator
from typing import NamedTuple

import corpus

# The opcodes in a group take the same operands.
OPCODE_GROUPS = [
    ["_AND_B", "_OR_B", "_XOR_B"],
    ["_ADD_F", "_SUB_F", "_MUL_F"],
    ["_ADD_U", "_SUB_U"],
    ["_ADD_I", "_SUB_I"],
    ["_ADD_CO", "_SUB_CO"],
    ["_MIN_", "_MAX_"],
    ["_LSHL", "_LSHR"],
    ["_EQ_", "_GT_", "_LT_", "_GE_", "_LE_"],
    ["_BFE_U", "_BFE_I"],
    ["_MUL_LO_U32", "_MUL_HI_U32"],
    ["_FLOOR_", "_CEIL_", "_TRUNC_"],
    ["_RCP_F", "_SQRT_F"],
    ["_SCC0", "_SCC1"],
]
INSTRUCTION = re.compile(r"    (?:(?P<defs>[^=]*) = )?(?:[a-z-]+ )*(?P<opcode>[A-Z]\w+) ?(?P<operands>.*?)(?: :: .*)?$")
REGISTER = re.compile(r"%\d+\b")
SIDE_EFFECT = re.compile(r"STORE|WRITE|ATOMIC|CALL|RETURN|BRANCH|SI_(IF|ELSE|LOOP|END_CF)|S_CMP|S_BITCMP|_e32")


class Mutant(NamedTuple):
    document: str
    description: str


def find_live_lines(lines: list[str]) -> list[int]:
    """Returns the indices of the instructions in `lines` that are not dead."""
    matches = {index: match for index, line in enumerate(lines) if (match := INSTRUCTION.match(line))}
    def_indices = {reg: index for index, match in matches.items() for reg in REGISTER.findall(match["defs"] or "")}
    worklist = [
        index
        for index, match in matches.items()
        if not REGISTER.search(match["defs"] or "") or SIDE_EFFECT.search(match["opcode"].removesuffix("_e32"))
    ]
    live = set(worklist)
    while worklist:
        uses = REGISTER.findall(matches[worklist.pop()]["operands"])
        used_defs = {def_indices[reg] for reg in uses if reg in def_indices}
        worklist += used_defs - live
        live |= used_defs
    return sorted(live)


def iter_line_mutations(lines: list[str], index: int, rng: random.Random) -> Iterator[tuple[str, str]]:
    """Yields each kind of mutation that applies to `lines[index]`, with the mutated line."""
    line = lines[index]
    match = INSTRUCTION.match(line)
    assert match
    opcode, operands = match["opcode"], match["operands"].split(", ")

    def replace_operands(replacements: dict[int, str]) -> str:
        new_operands = [replacements.get(position, operand) for position, operand in enumerate(operands)]
        return line[: match.start("operands")] + ", ".join(new_operands) + line[match.end("operands") :]

    for group in OPCODE_GROUPS:
        if infix := next((infix for infix in group if infix in opcode), None):
            new_infix = rng.choice([other for other in group if other != infix])
            yield "opcode", line.replace(opcode, opcode.replace(infix, new_infix), 1)

    registers = [position for position, operand in enumerate(operands) if re.fullmatch(r"%\d+", operand)]
    immediates = [position for position, operand in enumerate(operands) if re.fullmatch(r"-?\d+", operand)]
    has_modifiers = re.search(r"_F(16|32|64)\w*_e64|CNDMASK\w*_e64", opcode) and len(operands) > 3
    if has_modifiers and immediates[:1] == [0]:
        yield "modifier", replace_operands({0: str(int(operands[0]) ^ 1)})
    elif immediates and re.search(r"^S_(?!ENDPGM)|MOV|LOAD|STORE|_e32|ALIGNBIT_B32_e64|REV_", opcode):
        flipped_bit = 4 if "_LOAD_" in opcode else 1 << rng.randrange(5)
        yield "constant", replace_operands({immediates[0]: str(int(operands[immediates[0]]) ^ flipped_bit)})
    if len(registers) > 1 and re.search(r"_SUB|_LSH[LR](REV)?_B|_ASHR|_[LG][TE]_|SELECT|CNDMASK|REG_SEQ", opcode):
        first, second = registers[:2]
        if operands[first] != operands[second]:
            yield "swap", replace_operands({first: operands[second], second: operands[first]})
    # Replacing an undefined value is a valid refinement, so it cannot be detected.
    undefined = set(re.findall(r"(%\d+):\w+ = IMPLICIT_DEF", "\n".join(lines)))
    registers = [position for position in registers if operands[position] not in undefined]
    if registers and opcode != "PHI" and not opcode.startswith("SI_"):
        position, preceding_text = rng.choice(registers), "\n".join(lines[:index])
        if reg_class := re.search(rf"{operands[position]}:(\w+)", preceding_text):
            block_text = preceding_text.rpartition("\n  bb.")[2]
            defs = re.findall(rf"(%\d+):{reg_class[1]} = (?!COPY|IMPLICIT_DEF|\w+_MOV_)", block_text)
            if candidates := [reg for reg in defs[-8:] if reg != operands[position]]:
                yield "register", replace_operands({position: rng.choice(candidates)})


def mutate_function(document: str, rng: random.Random) -> Mutant | None:
    """Changes one live instruction of the function in `document`. Returns None if no mutation applies."""
    header, separator, body = document.partition("\nbody:")
    lines = body.replace("killed ", "").split("\n")
    live = find_live_lines(lines)
    for index in rng.sample(live, len(live)):
        if mutations := list(iter_line_mutations(lines, index, rng)):
            kind, line = rng.choice(mutations)
            mutated_body = "\n".join([*lines[:index], line, *lines[index + 1 :]])
            return Mutant(header + separator + mutated_body, f"{kind}\n  -{lines[index][:200]}\n  +{line[:200]}")
    return None


def find_invalid_functions(mir: str, file_name: str, diagnostics: str) -> set[str]:
    """Returns the functions of `mir`, the text of `file_name`, in which the runner's `diagnostics` have a line."""
    lines = mir.split("\n")
    return {
        corpus.parse_function_name(corpus.split_documents("\n".join(lines[: int(line)]))[-1])
        for line in re.findall(rf"{re.escape(file_name)}:(\d+)", diagnostics)
    }
