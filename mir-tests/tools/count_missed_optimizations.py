#!/usr/bin/env python3
"""Counts missed optimizations before and after passes: constant operations on selects of constants, and redundant
masks and compares of SCC values.

The script parses the MIR text and has its own arithmetic and encoding rules, so it shares no code with the passes. It
classifies each candidate as removable, or by the reason why it is not. Status 0 means that the input has candidates and
that no removable one remains.
"""

import re
import struct
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import corpus
import harness
from check_peepholes import add_input_arguments, load_inputs

REMOVABLE = "removable"
DWORD_MASK = 0xFFFFFFFF
INSTRUCTION = re.compile(r"^    (?:(.*?) = )?(?:[a-z]+ )*([A-Z][A-Za-z0-9_]+) ?(.*?)(?: ::.*)?$")
INLINE_FLOATS = {struct.unpack("I", struct.pack("f", sign * x))[0] for x in (0.5, 1, 2, 4) for sign in (1, -1)}


@dataclass(frozen=True, eq=False)
class Instruction:
    text: str
    block: int
    position: int
    opcode: str
    results: list[str]
    operands: list[str]

    @property
    def base_opcode(self) -> str:
        return re.sub(r"(_(e32|e64|fake16|t16|gfx9))+$", "", self.opcode)

    @property
    def writes_scc(self) -> bool:
        return bool(re.search(r"-def (dead )?(early-clobber )?\$scc|^\s*\$scc =|csr_", self.text))

    @property
    def reads_scc(self) -> bool:
        return bool(re.search(r"(implicit|COPY) (killed )?\$scc", self.text))

    @property
    def writes_exec(self) -> bool:
        return bool(re.search(r"-def (dead )?\$exec|^\s*\$exec\w* =", self.text))

    @property
    def select_values(self) -> list[str] | None:
        """The false and true values of a select without modifiers."""
        if self.base_opcode == "V_CNDMASK_B32" and self.operands[0:3:2] == ["0", "0"]:
            return self.operands[1:4:2]
        return self.operands[::-1] if self.opcode.startswith("S_CSELECT") else None


class Function:
    def __init__(self, body: str) -> None:
        self.instructions: list[Instruction] = []
        self.use_counts: Counter[str] = Counter()
        self.uses_wwm = bool(re.search(r"STRICT_W|SET_INACTIVE", body))
        self.uses_wqm = bool(re.search(r"WQM|IMAGE_SAMPLE", body))
        block = 0
        for line in body.splitlines():
            block += line.startswith("  bb.")
            if (match := INSTRUCTION.match(line)) and not match[2].startswith("DBG"):
                tokens = [token for token in match[3].split(", ") if not token.startswith(("implicit", "debug"))]
                operands = [re.sub(r"^(killed |renamable )+|\(.*", "", token) for token in tokens]
                results = re.findall(r"[%$]\w+", match[1] or "")
                self.instructions.append(Instruction(line, block, len(self.instructions), match[2], results, operands))
                self.use_counts.update(re.findall(r"%\d+", match[3]))
        self.defs = {result: instr for instr in self.instructions for result in instr.results if result[0] == "%"}

    def find_def(self, operand: str) -> tuple[Instruction | None, bool]:
        """Returns the def of `operand`, looking through copies, and whether each register in the chain has one use."""
        has_one_use = True
        for _ in range(20):
            def_instr = self.defs.get(operand)
            has_one_use &= self.use_counts[operand] == 1
            if not def_instr or def_instr.opcode != "COPY" or def_instr.operands[0] not in self.defs:
                break
            operand = def_instr.operands[0]
        return def_instr, has_one_use

    def get_constant(self, operand: str) -> int | None:
        def_instr, _ = self.find_def(operand)
        if def_instr and def_instr.base_opcode in ("S_MOV_B32", "V_MOV_B32", "S_MOV_B64"):
            operand = def_instr.operands[0]
        return int(operand) if re.fullmatch(r"-?\d+", operand) else None

    def get_select_constants(self, select: Instruction | None) -> list[int] | None:
        if select and select.opcode == "COPY" and select.operands == ["$scc"]:
            return [0, 1]
        values = [self.get_constant(value) for value in (select and select.select_values) or []]
        return [value for value in values if value is not None] if values and None not in values else None

    def list_between(self, first: Instruction, last: Instruction) -> list[Instruction]:
        return self.instructions[first.position + 1 : last.position]

    def find_scc_uses(self, def_instr: Instruction) -> list[Instruction]:
        uses = []
        for position in range(def_instr.position + 1, len(self.instructions)):
            later = self.instructions[position]
            uses += [later] * (later.block == def_instr.block and later.reads_scc)
            if later.block != def_instr.block or later.writes_scc:
                break
        return uses

    def find_scc_def(self, use: Instruction) -> Instruction | None:
        earlier = (self.instructions[position] for position in range(use.position - 1, -1, -1))
        def_instr = next((instr for instr in earlier if instr.writes_scc or instr.block != use.block), None)
        return def_instr if def_instr and def_instr.block == use.block else None


# Operations on selects


def sign_extend(value: int, bits: int = 32) -> int:
    return (value + (1 << bits - 1)) % (1 << bits) - (1 << bits - 1)


def encode_float(value: float) -> int:
    return int(struct.unpack("I", struct.pack("f", value))[0])


OPERATIONS: dict[str, Callable[..., int]] = {
    r"._ADD(_CO)?_[UI](32|16)": lambda a, b: a + b,
    r"._SUB(_CO)?_[UI](32|16)": lambda a, b: a - b,
    r"V_SUBREV(_CO)?_U(32|16)": lambda a, b: b - a,
    r"S_MUL_I32|V_MUL_LO_U(32|16)": lambda a, b: a * b,
    r"V_MUL_U32_U24": lambda a, b: (a & 0xFFFFFF) * (b & 0xFFFFFF),
    r"._AND_B32": lambda a, b: a & b,
    r"._OR_B32": lambda a, b: a | b,
    r"._XOR_B32": lambda a, b: a ^ b,
    r"._NOT_B32": lambda a: ~a,
    r"V_LSHLREV_B(32|16)": lambda a, b: b << a % 32,
    r"V_LSHRREV_B32": lambda a, b: b >> a % 32,
    r"V_ASHRREV_I32": lambda a, b: sign_extend(b) >> a % 32,
    r"S_LSHL_B32": lambda a, b: a << b % 32,
    r"S_LSHR_B32": lambda a, b: a >> b % 32,
    r"S_ASHR_I32": lambda a, b: sign_extend(a) >> b % 32,
    r"._MIN_U32": min,
    r"._MAX_U32": max,
    r"._MIN_I32": lambda a, b: min(sign_extend(a), sign_extend(b)),
    r"._MAX_I32": lambda a, b: max(sign_extend(a), sign_extend(b)),
    r"V_BFE_U32": lambda a, b, c: (a >> b % 32) % (1 << c % 32),
    r"V_BFE_I32": lambda a, b, c: sign_extend(a >> b % 32, c % 32) if c % 32 else 0,
    r"S_BFE_U32": lambda a, b: (a >> b % 32) % (1 << (b >> 16) % 128),
    r"S_BFE_I32": lambda a, b: sign_extend(a >> b % 32, (b >> 16) % 128),
    r"S_SEXT_I32_I16": lambda a: sign_extend(a, 16),
    r"S_SEXT_I32_I8": lambda a: sign_extend(a, 8),
    r"V_LSHL_OR_B32": lambda a, b, c: a << b % 32 | c,
    r"V_LSHL_ADD_U32": lambda a, b, c: (a << b % 32) + c,
    r"V_AND_OR_B32": lambda a, b, c: a & b | c,
    r"._CVT_F32_U32": encode_float,
    r"._CVT_F32_I32": lambda a: encode_float(sign_extend(a)),
    r"V_CVT_F32_UBYTE0": lambda a: encode_float(a & 0xFF),
}


def is_inline_constant(value: int) -> bool:
    return -16 <= sign_extend(value) <= 64 or value & DWORD_MASK in INLINE_FLOATS


def classify_select_fold(function: Function, user: Instruction, select: Instruction, has_vop3_literal: bool) -> str:
    if (
        user.writes_scc
        and function.find_scc_uses(user)
        or any(function.use_counts[carry] for carry in user.results[1:])
    ):
        return "the carry or SCC def is used"
    is_vector = select.opcode[0] == "V"
    if is_vector and (function.uses_wwm or function.uses_wqm and "_CMP_" in user.opcode):
        return "WQM or WWM is not lowered yet"
    if is_vector and (
        select.block != user.block or any(instr.writes_exec for instr in function.list_between(select, user))
    ):
        return "EXEC may change before the use"
    if not is_vector and user.opcode[0] == "V":
        return "vector operation on a scalar select"
    if "_CMP_" in user.opcode:
        return REMOVABLE
    operation = next((value for pattern, value in OPERATIONS.items() if re.fullmatch(pattern, user.base_opcode)), None)
    arity = operation.__code__.co_argcount if operation is not None and operation not in (min, max) else 2
    if not operation or set(user.operands[arity:]) - {"0"} or "16_e64" in user.opcode and len(user.operands) > 3:
        return "opcode not evaluated by this script"
    sources = [function.get_constant(operand) for operand in user.operands[:arity]]
    values = function.get_select_constants(select) or []
    results = [
        operation(*((value if source is None else source) & DWORD_MASK for source in sources)) for value in values
    ]
    results = [result & (0xFFFF if re.search("V_.*16$", user.base_opcode) else DWORD_MASK) for result in results]
    literals = {result for result in results if not is_inline_constant(result)}
    is_encodable = len(set(results)) == 1 or len(literals) <= (has_vop3_literal or not is_vector)
    return REMOVABLE if is_encodable else "the folded values require a move"


def find_select_folds(function: Function, has_vop3_literal: bool) -> Iterator[tuple[Instruction, str]]:
    for user in function.instructions:
        is_arithmetic = re.match(r"[VS]_(?!MOV|CNDMASK|CSELECT|CMP_.._.64|READ|WRITE|SET|.*(LOAD|STORE))", user.opcode)
        if is_arithmetic and user.results:
            variables = [operand for operand in user.operands if function.get_constant(operand) is None]
            select, has_one_use = function.find_def(variables[0]) if len(variables) == 1 else (None, False)
            if select and has_one_use and function.get_select_constants(select):
                yield user, classify_select_fold(function, user, select, has_vop3_literal)


# Masks and compares around SCC

SETS_SCC_IF_NONZERO = re.compile(
    r"S_(N?AND|N?OR|XN?OR|ANDN2|ORN2|NOT|LSH[LR]|ASHR|BFE|ABS|ABSDIFF|BCNT[01]_I32)_[BIU]\d+"
)


def match_constant_test(function: Function, test: Instruction) -> tuple[str, int, bool] | None:
    """Returns the register that `test` compares, the constant, and whether SCC is set if they differ."""
    if test.results == ["$scc"]:
        return test.operands[0], 0, True
    if re.fullmatch(r"S_CMP_(LG|EQ)_[UI]\d+", test.opcode):
        for register, other in (test.operands, test.operands[::-1]):
            if (constant := function.get_constant(other)) is not None:
                return register, constant, "LG" in test.opcode
    if (
        re.fullmatch(r"S_AND_B\d+", test.opcode)
        and test.results[0][0] == "%"
        and not function.use_counts[test.results[0]]
    ):
        masks = [operand for operand in test.operands if not operand.startswith("$exec")]
        return (masks[0], 0, True) if len(masks) == 1 else None
    return None


def classify_test(function: Function, test: Instruction, def_instr: Instruction, is_inverse: bool) -> str:
    if def_instr.block != test.block:
        return "the condition is defined in another block"
    if any(instr.writes_scc for instr in function.list_between(def_instr, test)):
        return "SCC is clobbered before the use"
    if is_inverse and not all(re.match("S_CSELECT|S_CBRANCH", instr.opcode) for instr in function.find_scc_uses(test)):
        return "an SCC use cannot be inverted"
    return REMOVABLE


def find_scc_candidates(function: Function) -> Iterator[tuple[Instruction, str]]:
    for instr in function.instructions:
        if instr.opcode == "S_AND_B32" and function.use_counts[instr.results[0]]:
            for value, mask in (instr.operands, instr.operands[::-1]):
                values = function.get_select_constants(function.find_def(value)[0])
                if function.get_constant(mask) == 1 and values and set(values) <= {0, 1}:
                    yield instr, "the carry or SCC def is used" if function.find_scc_uses(instr) else REMOVABLE
        previous = function.find_scc_def(instr) if instr.opcode.startswith("S_CMP_") else None
        if (
            previous
            and (previous.opcode, previous.operands) == (instr.opcode, instr.operands)
            and "$" not in str(instr.operands)
        ):
            yield instr, REMOVABLE
        elif operands := match_constant_test(function, instr):
            register, constant, is_not_equal = operands
            def_instr, _ = function.find_def(register)
            values = function.get_select_constants(def_instr)
            if def_instr and values and def_instr.opcode[0] != "V" and values.count(constant) == 1:
                yield instr, classify_test(function, instr, def_instr, (values[1] != constant) != is_not_equal)
            elif (
                def_instr
                and constant == 0
                and instr.opcode[:5] != "S_AND"
                and SETS_SCC_IF_NONZERO.fullmatch(def_instr.opcode)
            ):
                yield instr, classify_test(function, instr, def_instr, not is_not_equal)


def find_candidates(mir: str, flags: list[str]) -> Iterator[tuple[str, str, str]]:
    """Yields the kind, category and text of each candidate in `mir`. Skips `optnone` functions."""
    attribute_groups = dict(re.findall(r"^  attributes (#\d+) = (.*)", mir, re.MULTILINE))
    group_ids = dict(re.findall(r'^  define .*?@"?([^\s("]+)"?\(.* (#\d+)', mir, re.MULTILINE))
    for name, body in corpus.parse_bodies(mir).items():
        attributes = attribute_groups.get(group_ids.get(name.strip("'"), ""), "")
        cpu = re.search(r'(?:"target-cpu"="|-mcpu=)([\w-]+)', attributes + " ".join(flags))
        if "optnone" not in attributes and re.search(r"CNDMASK|\$scc", body):
            function = Function(body)
            has_vop3_literal = bool(cpu and re.match(r"gfx1\d", cpu[1]))
            by_kind = {"select": find_select_folds(function, has_vop3_literal), "SCC": find_scc_candidates(function)}
            for kind, candidates in by_kind.items():
                yield from ((kind, category, f"{name}: {instr.text.strip()}") for instr, category in candidates)


def main() -> bool:
    parser = corpus.create_parser(__doc__)
    add_input_arguments(parser)
    parser.add_argument(
        "--list-category",
        default=REMOVABLE,
        metavar="CATEGORY",
        help="list its remaining candidates; default: %(default)s",
    )
    arguments = parser.parse_args()
    before: Counter[tuple[str, str]] = Counter()
    after: Counter[tuple[str, str]] = Counter()
    for path, flags in load_inputs(arguments):
        mir = path.read_text(errors="replace")
        if not re.search(r"CNDMASK|implicit-def \$scc|\$scc =", mir):
            continue
        before.update((kind, category) for kind, category, _ in find_candidates(mir, flags))
        optimized_mir = harness.capture_stdout(arguments.runner, *flags, f"-passes={arguments.passes}", "-o", "-", path)
        if len(corpus.parse_bodies(optimized_mir)) < len(corpus.parse_bodies(mir)):
            raise harness.CheckError(f"functions are missing from the runner's output for {path}")
        for kind, category, text in find_candidates(optimized_mir, flags):
            after[kind, category] += 1
            if category == arguments.list_category:
                print(f"{path.name}: {text}")
    harness.require_cases(before, "optimization candidates in the input")
    print(f"{'':49} before  after")
    for kind, category in sorted({*before, *after}):
        print(f"{kind:7} {category:41} {before[kind, category]:6} {after[kind, category]:6}")
    return all(category != REMOVABLE for _, category in after)


if __name__ == "__main__":
    harness.run_main(main)
