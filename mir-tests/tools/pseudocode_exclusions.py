"""What check_pseudocode.py does not compare, and why. docs/pseudocode.md has the evidence for each entry."""

import re
from collections.abc import Callable
from fractions import Fraction
from typing import NamedTuple

from pseudocode_builtins import MAX_SCALE_EXPONENT, get_exponent_field, scale_float
from pseudocode_cases import OP_SEL_HI
from pseudocode_mismatches import Mismatch
from pseudocode_numbers import (
    Float,
    add_floats,
    compute_exponent,
    decode_float,
    encode_float,
    get_bias,
    is_denormal,
    make_mask,
    make_nan,
    multiply_floats,
    round_float,
)
from pseudocode_opcodes import Opcode, Target

HIGH_HALF = 0xFFFF0000
# The mnemonics that LLVM prints for CDNA and that its manual lacks. They are compared with RDNA4's pseudocode.
BORROWED_MNEMONICS = ["V_FMA_MIX_F32", "V_FMA_MIXLO_F16", "V_FMA_MIXHI_F16"]
# The instructions that a manual's pseudocode calls and that only RDNA4's defines.
BORROWED_CALLEES = r"V_M(IN|AX)IMUM3?_F(16|32)|S_CTZ_"


class OpcodeExclusion(NamedTuple):
    """Opcodes that are not compared."""

    # Each matches whole names of LLVM's opcodes.
    patterns: tuple[str, ...]
    reason: str
    applies_to_target: Callable[[Target], bool] = lambda _: True

    def find_pattern(self, target: Target, opcode: Opcode) -> str | None:
        patterns = self.patterns if self.applies_to_target(target) else ()
        return next((pattern for pattern in patterns if re.fullmatch(pattern, opcode.name)), None)


class Deviation(NamedTuple):
    """Bits in which the interpreter may differ from the pseudocode."""

    # Matches the start of AMD's mnemonics.
    pattern: str
    reason: str
    # Returns the bits of the output that may differ.
    get_allowed_bits: Callable[[Mismatch], int]
    # The key of the output that may differ in any lane, or None for the result in an active lane.
    output: str | int | None = None

    def applies_to_mismatch(self, mismatch: Mismatch) -> bool:
        is_active_result = mismatch.is_result and bool(mismatch.sources)
        has_output = mismatch.output == self.output if self.output is not None else is_active_result
        return has_output and bool(re.match(self.pattern, mismatch.mnemonic))


OPCODE_EXCLUSIONS = [
    OpcodeExclusion(
        tuple(rf"V_(S_)?{stem}_.*" for stem in ["RCP", "RSQ", "SQRT", "EXP", "LOG", "SIN", "COS"]),
        "hardware approximation",
    ),
    OpcodeExclusion(
        (
            r"[SV]_(ADD|SUB)_U64_PSEUDO",
            r"S_(ADD_CO|SUB_CO|UADDO|USUBO|MUL_U64_U32|MUL_I64_I32)_PSEUDO",
            r"(AV|S|V)_MOV_B(32|64)(_IMM|_DPP)?_PSEUDO",
            r"V_CNDMASK_B64_PSEUDO",
            r"V_FMA_MIX_F16_t16",
            r"S_INVERSE_BALLOT_U(32|64)",
            r"V_SET_INACTIVE_B32",
            r"[SV]_INDIRECT_REG_.*",
        ),
        "LLVM expands the opcode, so it has no pseudocode",
    ),
    OpcodeExclusion(
        (r"V_ACCVGPR_.*", r"V_MUL_LO_I32_e64", r"S_AND_SAVEEXEC_B32_term"),
        "the CDNA pseudocode lacks the instruction",
        lambda target: target.manual == "cdna",
    ),
    OpcodeExclusion(
        (r"[SV]_MOVREL.*", r"S_SET_GPR_IDX_.*", r"S_SETREG_.*", r"S_(ROUND|DENORM)_MODE"),
        "accesses MODE or indexes the register file, which the reference does not represent",
    ),
    OpcodeExclusion(
        (r"V_FMAC_F16_t16_e64_dpp", r"V_FMAC_F64_e64_dpp"),
        "LLVM ties operands of different widths, so no instruction is valid",
    ),
    OpcodeExclusion(
        (r"S_\w+_(SAVE|WR)EXEC_B64(_term)?",),
        "reads the high half of EXEC in wave32; compared in wave64",
        lambda target: target.wave_size == 32,
    ),
]


def get_source_width(mismatch: Mismatch) -> int:
    """Returns the width in the last type of the mnemonic, which is that of the sources."""
    return int(mismatch.mnemonic[-2:])


def decode_sources(mismatch: Mismatch) -> list[Float]:
    return [decode_float(source, get_source_width(mismatch)) for source in mismatch.sources]


def allow_result(mismatch: Mismatch, condition: bool, width: int = 0) -> int:
    """Returns the bits of the result if `condition` is true. By default, it is as wide as the sources."""
    mask = make_mask(width or get_source_width(mismatch)) << mismatch.result_offset
    return mask & ~mismatch.actual.undefined_mask if condition else 0


def allow_nan_payload(mismatch: Mismatch) -> int:
    result_type = re.search(r"_([BIUF])(\d+)", mismatch.mnemonic)
    if not (result_type and result_type[1] == "F"):
        return 0
    width = int(result_type[2])
    return sum(
        make_mask(width) << offset
        for offset in range(0, 64, width)
        if decode_float(mismatch.expected >> offset, width).is_nan
        and mismatch.actual.value >> offset & make_mask(width) == encode_float(make_nan(width))
    )


def allow_scalar_high_half(mismatch: Mismatch) -> int:
    return HIGH_HALF & mismatch.actual.undefined_mask


def allow_cleared_high_half(mismatch: Mismatch) -> int:
    case = mismatch.case
    is_legacy = case.target.manual == "cdna" and not {"OpSel", "Vop3p"} & set(case.opcode.flags)
    if not is_legacy or mismatch.result_offset or not mismatch.is_result or mismatch.actual.value & HIGH_HALF:
        return 0
    # The interpreter tracks a partly undefined register for the whole wave, including its inactive lanes.
    return HIGH_HALF if mismatch.sources else HIGH_HALF & mismatch.actual.undefined_mask


def allow_preserved_high_half(mismatch: Mismatch) -> int:
    old_value = mismatch.case.get_value(0, mismatch.lane)
    is_preserved = not (old_value ^ mismatch.actual.value) & HIGH_HALF
    return HIGH_HALF if is_preserved else 0


def allow_flushed_denormal(mismatch: Mismatch) -> int:
    case, sources = mismatch.case, [decode_float(source, 16) for source in mismatch.sources]
    if len(sources) == 2:
        literal_index = next(index for index, operand in enumerate(case.opcode.operands) if operand.name == "imm")
        sources.insert(1 if "MADMK" in mismatch.mnemonic else 2, decode_float(case.get_value(literal_index), 16))
    product = round_float(multiply_floats(sources[0], sources[1]), case.rounding)
    offset = 16 if case.get_field("src0_modifiers") & OP_SEL_HI else 0
    numbers = [*sources, product, decode_float(mismatch.expected >> offset, 16)]
    return make_mask(16) << offset if any(map(is_denormal, numbers)) else 0


def allow_zero_sign(mismatch: Mismatch, is_negative: bool) -> int:
    """Allows a zero that should have the sign `is_negative` where the pseudocode has the other zero."""
    width = get_source_width(mismatch)
    zero = is_negative << (width - 1)
    return allow_result(mismatch, mismatch.get_result(width) == (zero ^ 1 << (width - 1), zero))


def allow_median_zero_sign(mismatch: Mismatch) -> int:
    sources = decode_sources(mismatch)
    if any(source.is_nan for source in sources):
        return 0
    return allow_zero_sign(mismatch, sum(source.is_negative for source in sources) >= 2)


def allow_clamped_fraction(mismatch: Mismatch) -> int:
    width = get_source_width(mismatch)
    one = encode_float(Float(width, False, Fraction(1)))
    return allow_result(mismatch, mismatch.get_result(width) == (one, one - 1))


def allow_normalized_exponent(mismatch: Mismatch) -> int:
    (source,) = decode_sources(mismatch)
    exponent = compute_exponent(source.magnitude) + 1 if source.magnitude else 0
    # SDWA may keep only the low byte of the result, and extend its sign.
    is_sdwa = "Sdwa" in mismatch.case.opcode.flags
    width = 8 if is_sdwa else min(source.width, 32)
    is_normalized = mismatch.get_result(width)[1] == exponent & make_mask(width)
    return allow_result(mismatch, is_normalized and (source.is_zero or is_denormal(source)), 32 if is_sdwa else width)


def is_in_misstated_range(mismatch: Mismatch) -> bool:
    """Returns true if the exponents of V_DIV_SCALE's operands are in a range that the pseudocode gets wrong."""
    width = get_source_width(mismatch)
    _, denominator, numerator = (get_exponent_field(source).value for source in decode_sources(mismatch))
    has_tiny_quotient = denominator - numerator >= (96 if width == 32 else 768)
    return has_tiny_quotient or denominator >= 2 * get_bias(width) - 1 or (width == 32 and numerator == 24)


def allow_division_flag(mismatch: Mismatch) -> int:
    if not mismatch.sources:
        return 0
    return int(is_in_misstated_range(mismatch) or any(source.is_zero for source in decode_sources(mismatch)))


def allow_rescaled_sum(mismatch: Mismatch) -> int:
    case, (first, second, addend) = mismatch.case, decode_sources(mismatch)
    width = addend.width
    exponent = 2 * width if get_exponent_field(addend).value > get_bias(width) else -2 * width
    number = scale_float(add_floats(multiply_floats(first, second), addend, case.rounding), exponent)
    is_rescaled = mismatch.actual.value == encode_float(number, case.rounding)
    return allow_result(mismatch, is_rescaled and bool(case.vcc >> mismatch.lane & 1))


def allow_overflowed_quotient(mismatch: Mismatch) -> int:
    width = get_source_width(mismatch)
    quotient, denominator, numerator = decode_sources(mismatch)
    if quotient.magnitude is not None or not (denominator.magnitude and numerator.magnitude):
        return 0
    overflow = Float(width, denominator.is_negative != numerator.is_negative, Fraction(1 << MAX_SCALE_EXPONENT))
    return allow_result(mismatch, mismatch.get_result(width)[1] == encode_float(overflow, mismatch.case.rounding))


DEVIATIONS = [
    Deviation(r"[SV]_", "every NaN result is the default NaN", allow_nan_payload),
    Deviation(r"S_(CVT_F16_F32|[A-Z_]+_F16$)", "the high half of an SGPR result is undefined", allow_scalar_high_half),
    Deviation(r"V_[A-Z_]+_[BIUF]16", "gfx9 clears the high half of a result", allow_cleared_high_half, output=0),
    Deviation(r"V_(MAC|MADAK|MADMK)_F16", "gfx9 preserves the high half of a result", allow_preserved_high_half),
    Deviation(r"V_(MAC|MADAK|MADMK|MAD|MAD_LEGACY)_F16", "denormals are flushed", allow_flushed_denormal),
    Deviation(
        r"[SV]_RNDNE_",
        "a zero result has the sign of the source",
        lambda mismatch: allow_zero_sign(mismatch, decode_sources(mismatch)[0].is_negative),
    ),
    Deviation(r"V_MED3_(NUM_)?F", "-0 is less than +0", allow_median_zero_sign),
    Deviation(r"V_FRACT_", "the result is less than 1", allow_clamped_fraction),
    Deviation(r"V_FREXP_EXP_", "a zero or a denormal has the exponent of C's frexp", allow_normalized_exponent),
    Deviation(
        r"V_DIV_SCALE_",
        "the result depends on exponent thresholds",
        lambda mismatch: allow_result(mismatch, is_in_misstated_range(mismatch)),
    ),
    Deviation(r"V_DIV_SCALE_", "the mask depends on exponent thresholds", allow_division_flag, output=1),
    Deviation(r"V_DIV_FMAS_", "VCC reverses the scaling of V_DIV_SCALE", allow_rescaled_sum),
    Deviation(r"V_DIV_FIXUP_", "a non-finite quotient of finite operands overflows", allow_overflowed_quotient),
    Deviation(
        r"V_LSHL_ADD_U64",
        "a shift by more than 4 is undefined",
        lambda mismatch: mismatch.actual.undefined_mask if mismatch.sources[1] & make_mask(32) > 4 else 0,
    ),
    Deviation(
        r"V_CMPX?_CLASS_",
        "LLVM declares that the SDWA form clobbers VCC",
        lambda mismatch: mismatch.actual.undefined_mask if "Sdwa" in mismatch.case.opcode.flags else 0,
        output="vcc",
    ),
]
