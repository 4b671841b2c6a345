//! The operation of each family of machine opcodes, derived from its name.
//!
//! A name consists of a unit, a stem and one or two type suffixes, as in `V_MAD_U64_U32`. The stem determines the
//! operation, the last suffix the width and signedness of the sources, and the first suffix the width of the result.

use std::sync::{LazyLock, OnceLock};

use super::op::{FlagRule, FloatOp, MinMaxKind, Op, RoundingMode, Signedness, ZeroInputResult};
use crate::Predicate;
use crate::target::Family;

/// The operation that all opcodes of a family perform.
#[derive(Clone, Copy, Debug)]
pub(super) struct FamilySemantics {
    pub(super) op: Op,
    pub(super) bits: u32,
    pub(super) result_bits: u32,
    /// The signedness with which the clamp bit saturates.
    pub(super) sign: Signedness,
    pub(super) source_layout: SourceLayout,
    /// The flag rule of the opcodes that define a flag.
    pub(super) flag: Option<FlagRule>,
    pub(super) is_packed: bool,
}

/// The mapping from explicit source operands to the sources of the operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum SourceLayout {
    /// The sources are in operand order.
    InOrder,
    /// The first two sources are swapped.
    Reversed,
    /// This constant shift amount is the second source.
    ConstantShift(u8),
    /// The old value of the destination is the second source.
    Conditional,
    /// The sources are read at these bit offsets.
    Offsets([u8; 2]),
    /// The modifiers of each source select f32 or f16. The result is written at this bit offset.
    Mixed(u8),
    /// EXEC is the destination and the second source, or the first source if `is_reversed`.
    Exec { is_reversed: bool },
}

/// A type in an opcode name, such as `U32`.
#[derive(Clone, Copy)]
struct TypeSuffix {
    letter: char,
    bits: u32,
}

impl TypeSuffix {
    fn parse_suffix(suffix: &str) -> Option<TypeSuffix> {
        let letter = suffix.chars().next().filter(|letter| "BIUF".contains(*letter))?;
        Some(TypeSuffix { letter, bits: suffix[1..].parse().ok().filter(|bits| [8, 16, 24, 32, 64].contains(bits))? })
    }

    fn get_signedness(self) -> Signedness {
        if self.letter == 'I' { Signedness::Signed } else { Signedness::Unsigned }
    }

    fn is_float(self) -> bool {
        self.letter == 'F'
    }
}

/// Returns the semantics of `family`, if they are modeled. The name is parsed on first use.
pub(super) fn get_family_semantics(family: Family) -> Option<FamilySemantics> {
    static SEMANTICS_CACHE: LazyLock<Vec<OnceLock<Option<FamilySemantics>>>> =
        LazyLock::new(|| Family::iter_all().map(|_| OnceLock::new()).collect());
    *SEMANTICS_CACHE[family.index()].get_or_init(|| parse_family_name(family.name()))
}

fn parse_family_name(name: &str) -> Option<FamilySemantics> {
    // Its sources have elements of different widths.
    if name == "V_PK_LSHL_ADD_U64" {
        return None;
    }
    let name = name.trim_end_matches("_PSEUDO").trim_end_matches("_IMM").trim_end_matches("_DPP");
    let (prefix, rest) = ["V_PK_", "V_S_", "V_", "S_", "AV_"]
        .into_iter()
        .find_map(|prefix| Some((prefix, name.strip_prefix(prefix)?)))?;
    let mut semantics = lookup_irregular_family(name).or_else(|| {
        let (stem, last) = rest.rsplit_once('_')?;
        let source = TypeSuffix::parse_suffix(last)?;
        let first = stem.rsplit_once('_').and_then(|(stem, first)| Some((stem, TypeSuffix::parse_suffix(first)?)));
        let (stem, result) = first.unwrap_or((stem, source));
        let (op, source_layout) = match stem.split_once('_') {
            Some(("CMP" | "CMPK" | "CMPX", condition)) => {
                (parse_compare_condition(condition, source)?, SourceLayout::InOrder)
            }
            Some((logic, "SAVEEXEC" | "WREXEC")) => {
                let (op, _) = parse_integer_stem(&logic.replace('1', "2"), source, result)?;
                (op, SourceLayout::Exec { is_reversed: logic.ends_with('1') })
            }
            _ if source.is_float() || result.is_float() => parse_float_stem(stem, source, result)?,
            _ => parse_integer_stem(stem, source, result)?,
        };
        let bits = if source.bits == 24 { 32 } else { source.bits };
        Some(FamilySemantics {
            source_layout,
            sign: source.get_signedness(),
            ..make_family_semantics(op, bits, if op.is_compare() { 1 } else { result.bits })
        })
    })?;
    semantics.is_packed = prefix == "V_PK_" && semantics.op != Op::Pack;
    // The 64-bit pseudos expand to two instructions, and leave the final carry undefined.
    if !(semantics.bits == 64 && matches!(semantics.op, Op::Add | Op::Sub | Op::Mul)) {
        semantics.flag = get_flag_rule(semantics.op, semantics.sign);
    }
    Some(semantics)
}

fn make_family_semantics(op: Op, bits: u32, result_bits: u32) -> FamilySemantics {
    FamilySemantics {
        op,
        bits,
        result_bits,
        sign: Signedness::Unsigned,
        source_layout: SourceLayout::InOrder,
        flag: None,
        is_packed: false,
    }
}

/// Returns the semantics of a family whose name has missing or misleading type suffixes.
fn lookup_irregular_family(name: &str) -> Option<FamilySemantics> {
    let make_ubyte_conversion = |offset| FamilySemantics {
        source_layout: SourceLayout::Offsets([offset, 0]),
        ..make_family_semantics(Op::Float(FloatOp::FromInt(Signedness::Unsigned)), 8, 32)
    };
    Some(match name {
        "S_ADD_CO" => make_family_semantics(Op::AddCarry, 32, 32),
        "S_SUB_CO" => make_family_semantics(Op::SubBorrow, 32, 32),
        "S_UADDO" => make_family_semantics(Op::Add, 32, 32),
        "S_USUBO" => make_family_semantics(Op::Sub, 32, 32),
        "S_MUL_U64_U32" | "S_MUL_I64_I32" => make_family_semantics(Op::Mul, 64, 64),
        "S_BFM_B64" => make_family_semantics(Op::Bfm, 32, 64),
        "S_BFE_U32" => make_family_semantics(Op::PackedBfe(Signedness::Unsigned), 32, 32),
        "S_BFE_I32" => make_family_semantics(Op::PackedBfe(Signedness::Signed), 32, 32),
        "S_BFE_U64" => make_family_semantics(Op::PackedBfe(Signedness::Unsigned), 64, 64),
        "S_BFE_I64" => make_family_semantics(Op::PackedBfe(Signedness::Signed), 64, 64),
        "V_PK_MOV_B32" => make_family_semantics(Op::Pack, 32, 64),
        "V_CVT_PK_I16_I32" => make_family_semantics(Op::PackSat(Signedness::Signed), 32, 32),
        "V_CVT_PK_U16_U32" => make_family_semantics(Op::PackSat(Signedness::Unsigned), 32, 32),
        "V_CVT_PKRTZ_F16_F32" | "S_CVT_PK_RTZ_F16_F32" => {
            make_family_semantics(Op::Float(FloatOp::PackTowardsZero), 32, 32)
        }
        "V_CVT_F32_UBYTE0" => make_ubyte_conversion(0),
        "V_CVT_F32_UBYTE1" => make_ubyte_conversion(8),
        "V_CVT_F32_UBYTE2" => make_ubyte_conversion(16),
        "V_CVT_F32_UBYTE3" => make_ubyte_conversion(24),
        _ => {
            let (stem, result_bits) =
                name.strip_suffix("_F32").zip(Some(32)).or(name.strip_suffix("_F16").zip(Some(16)))?;
            let (op, half) = stem.split_once("_MIX")?;
            let op = Op::Float(if op == "V_MAD" { FloatOp::Mad } else { FloatOp::Fma });
            FamilySemantics {
                source_layout: SourceLayout::Mixed(if half == "HI" { 16 } else { 0 }),
                ..make_family_semantics(op, 32, result_bits)
            }
        }
    })
}

fn parse_integer_stem(stem: &str, source: TypeSuffix, result: TypeSuffix) -> Option<(Op, SourceLayout)> {
    let sign = source.get_signedness();
    let op_and_layout = match stem {
        "SUBREV" | "SUBREV_CO" => (Op::Sub, SourceLayout::Reversed),
        "SUBBREV" => (Op::SubBorrow, SourceLayout::Reversed),
        "LSHLREV" => (Op::Shl, SourceLayout::Reversed),
        "LSHRREV" => (Op::Lshr, SourceLayout::Reversed),
        "ASHRREV" => (Op::Ashr, SourceLayout::Reversed),
        "CNDMASK" => (Op::Select, SourceLayout::Reversed),
        "CMOV" | "CMOVK" => (Op::Select, SourceLayout::Conditional),
        "BITSET0" => (Op::SetBit(false), SourceLayout::Reversed),
        "BITSET1" => (Op::SetBit(true), SourceLayout::Reversed),
        "LSHL1_ADD" => (Op::ShlAdd, SourceLayout::ConstantShift(1)),
        "LSHL2_ADD" => (Op::ShlAdd, SourceLayout::ConstantShift(2)),
        "LSHL3_ADD" => (Op::ShlAdd, SourceLayout::ConstantShift(3)),
        "LSHL4_ADD" => (Op::ShlAdd, SourceLayout::ConstantShift(4)),
        "PACK_LH" => (Op::Pack, SourceLayout::Offsets([0, 16])),
        "PACK_HL" => (Op::Pack, SourceLayout::Offsets([16, 0])),
        "PACK_HH" => (Op::Pack, SourceLayout::Offsets([16, 16])),
        _ => (parse_in_order_integer_stem(stem, sign, source.bits, result.bits)?, SourceLayout::InOrder),
    };
    Some(op_and_layout)
}

fn parse_in_order_integer_stem(stem: &str, sign: Signedness, bits: u32, result_bits: u32) -> Option<Op> {
    Some(match stem {
        "MOV" | "MOVK" | "ACCVGPR_MOV" | "ACCVGPR_READ" | "ACCVGPR_WRITE" => Op::Mov,
        "SEXT" | "CVT" => Op::Extend(sign),
        "PACK_LL" => Op::Pack,
        "CSELECT" => Op::Select,
        "NOT" => Op::Not,
        "AND" => Op::And,
        "OR" => Op::Or,
        "XOR" => Op::Xor,
        "ANDN2" => Op::AndNot,
        "ORN2" => Op::OrNot,
        "NAND" => Op::Nand,
        "NOR" => Op::Nor,
        "XNOR" => Op::Xnor,
        "OR3" => Op::Or3,
        "XOR3" => Op::Xor3,
        "AND_OR" => Op::AndOr,
        "BFI" => Op::Bfi,
        "BITOP3" => Op::BitOp3(0),
        "LSHL" => Op::Shl,
        "LSHR" => Op::Lshr,
        "ASHR" => Op::Ashr,
        "LSHL_OR" => Op::ShlOr,
        "ALIGNBIT" => Op::FunnelRight,
        "ALIGNBYTE" => Op::AlignByte,
        "PERM" => Op::Perm,
        "BFE" => Op::Bfe(sign),
        "BFM" => Op::Bfm,
        "BREV" | "BFREV" => Op::ReverseBits,
        "BITREPLICATE" => Op::ReplicateBits,
        "WQM" => Op::WholeQuads,
        "QUADMASK" => Op::QuadMask,
        "ADD" | "ADDK" | "ADD_CO" | "ADD_NC" => Op::Add,
        "SUB" | "SUB_CO" | "SUB_NC" => Op::Sub,
        "ADDC" => Op::AddCarry,
        "SUBB" => Op::SubBorrow,
        "ADD3" => Op::Add3,
        "LSHL_ADD" => Op::ShlAdd,
        "ADD_LSHL" => Op::AddShl,
        "XAD" => Op::XorAdd,
        "MUL" if bits == 24 => Op::Mul24(sign),
        "MUL_HI" if bits == 24 => Op::MulHigh24(sign),
        "MAD" if bits == 24 => Op::Mad24(sign),
        "MAD" | "MAD_NC" if bits < result_bits => Op::MadWide(sign),
        "MUL" | "MULK" | "MUL_LO" => Op::Mul,
        "MUL_HI" => Op::MulHigh(sign),
        "MAD" => Op::Mad,
        "ABS" => Op::Abs,
        "ABSDIFF" => Op::AbsOfDifference,
        "SAD" if bits == 32 => Op::Distance(sign),
        "MIN" => Op::Min(sign),
        "MAX" => Op::Max(sign),
        "MIN3" => Op::Min3(sign),
        "MAX3" => Op::Max3(sign),
        "MED3" => Op::Med3(sign),
        "MINMAX" => Op::MinMax(sign),
        "MAXMIN" => Op::MaxMin(sign),
        "BCNT0" => Op::CountBits(false),
        "BCNT1" => Op::CountBits(true),
        "BCNT" => Op::CountOnesAdd,
        "FFBH" | "FLBIT" if sign == Signedness::Signed => Op::LeadingSignBits,
        "FFBH" | "FLBIT" => Op::LeadingZeros(ZeroInputResult::MinusOne),
        "FFBL" | "FF1" => Op::TrailingZeros(ZeroInputResult::MinusOne),
        "FF0" => Op::TrailingOnes,
        "BITCMP0" => Op::BitIs(false),
        "BITCMP1" => Op::BitIs(true),
        _ => return None,
    })
}

fn parse_float_stem(stem: &str, source: TypeSuffix, result: TypeSuffix) -> Option<(Op, SourceLayout)> {
    use FloatOp::{MinOrMax, NestedMinOrMax};
    let op = match stem {
        "SUBREV" => return Some((Op::Float(FloatOp::Sub), SourceLayout::Reversed)),
        "CVT_HI" => return Some((Op::Float(FloatOp::Convert), SourceLayout::Offsets([16, 0]))),
        "ADD" => FloatOp::Add,
        "SUB" => FloatOp::Sub,
        "MUL" => FloatOp::Mul,
        "MUL_LEGACY" => FloatOp::MulLegacy,
        "FMA" | "FMAC" | "FMAAK" | "FMAMK" | "DIV_FMAS" => FloatOp::Fma,
        "FMA_LEGACY" | "FMAC_LEGACY" => FloatOp::FmaLegacy,
        "MAD" | "MAC" | "MADAK" | "MADMK" => FloatOp::Mad,
        "MAD_LEGACY" | "MAC_LEGACY" => FloatOp::MadLegacy,
        "MIN" | "MIN_NUM" => MinOrMax(MinMaxKind::Min),
        "MAX" | "MAX_NUM" => MinOrMax(MinMaxKind::Max),
        "MINIMUM" => MinOrMax(MinMaxKind::Minimum),
        "MAXIMUM" => MinOrMax(MinMaxKind::Maximum),
        "MIN_LEGACY" => MinOrMax(MinMaxKind::MinLegacy),
        "MAX_LEGACY" => MinOrMax(MinMaxKind::MaxLegacy),
        "MIN3" | "MIN3_NUM" => NestedMinOrMax(MinMaxKind::Min, MinMaxKind::Min),
        "MAX3" | "MAX3_NUM" => NestedMinOrMax(MinMaxKind::Max, MinMaxKind::Max),
        "MINMAX" => NestedMinOrMax(MinMaxKind::Min, MinMaxKind::Max),
        "MAXMIN" => NestedMinOrMax(MinMaxKind::Max, MinMaxKind::Min),
        "MINIMUM3" => NestedMinOrMax(MinMaxKind::Minimum, MinMaxKind::Minimum),
        "MAXIMUM3" => NestedMinOrMax(MinMaxKind::Maximum, MinMaxKind::Maximum),
        "MINIMUMMAXIMUM" => NestedMinOrMax(MinMaxKind::Minimum, MinMaxKind::Maximum),
        "MAXIMUMMINIMUM" => NestedMinOrMax(MinMaxKind::Maximum, MinMaxKind::Minimum),
        "MED3" => FloatOp::Med3,
        "FLOOR" => FloatOp::Round(RoundingMode::Floor),
        "CEIL" => FloatOp::Round(RoundingMode::Ceil),
        "TRUNC" => FloatOp::Round(RoundingMode::Trunc),
        "RNDNE" => FloatOp::Round(RoundingMode::NearestEven),
        "FRACT" => FloatOp::Fract,
        "LDEXP" => FloatOp::Ldexp,
        "FREXP_MANT" => FloatOp::Mantissa,
        "FREXP_EXP" => FloatOp::Exponent,
        "CVT" if !source.is_float() => FloatOp::FromInt(source.get_signedness()),
        "CVT" if !result.is_float() => FloatOp::ToInt(result.get_signedness(), RoundingMode::Trunc),
        "CVT" => FloatOp::Convert,
        "CVT_FLR" => FloatOp::ToInt(Signedness::Signed, RoundingMode::Floor),
        "PACK" => FloatOp::Pack,
        "RCP" | "RCP_IFLAG" => FloatOp::Rcp,
        "RSQ" => FloatOp::Rsq,
        "SQRT" => FloatOp::Sqrt,
        "EXP" => FloatOp::Exp,
        "LOG" => FloatOp::Log,
        "SIN" => FloatOp::Sin,
        "COS" => FloatOp::Cos,
        "DIV_SCALE" => FloatOp::DivScale,
        "DIV_FIXUP" => FloatOp::DivFixup,
        _ => return None,
    };
    Some((Op::Float(op), SourceLayout::InOrder))
}

fn parse_compare_condition(condition: &str, source: TypeSuffix) -> Option<Op> {
    use Predicate::*;
    // Indexed by the predicate mask: 1 for equal, 2 for greater, 4 for less and 8 for unordered.
    const FLOAT_CONDITIONS: [&str; 16] =
        ["F", "EQ", "GT", "GE", "LT", "LE", "LG", "O", "U", "NLG", "NLE", "NLT", "NGE", "NGT", "NEQ", "TRU"];
    let select_by_sign =
        |unsigned, signed| if source.get_signedness() == Signedness::Signed { signed } else { unsigned };
    Some(Op::Compare(match condition {
        "CLASS" => return Some(Op::Float(FloatOp::Class)),
        _ if source.is_float() => Float(FLOAT_CONDITIONS.iter().position(|name| *name == condition)? as u8),
        "F" | "T" => return Some(Op::Always(condition == "T")),
        "EQ" => Eq,
        "NE" | "LG" => Ne,
        "LT" => select_by_sign(Ult, Slt),
        "LE" => select_by_sign(Ule, Sle),
        "GT" => select_by_sign(Ugt, Sgt),
        "GE" => select_by_sign(Uge, Sge),
        _ => return None,
    }))
}

fn get_flag_rule(op: Op, sign: Signedness) -> Option<FlagRule> {
    Some(match op {
        _ if op.is_compare() => FlagRule::CompareTrue,
        Op::Add | Op::Sub | Op::AddCarry | Op::SubBorrow | Op::ShlAdd => FlagRule::Overflow(sign),
        Op::MadWide(Signedness::Unsigned) => FlagRule::Overflow(Signedness::Unsigned),
        Op::MadWide(Signedness::Signed) => FlagRule::Negative,
        Op::Min(_) | Op::Max(_) => FlagRule::FirstSourceSelected,
        Op::Float(FloatOp::DivScale) => FlagRule::Scaled,
        Op::Mov | Op::Mul | Op::Select | Op::Float(_) => return None,
        _ => FlagRule::NonZero,
    })
}
