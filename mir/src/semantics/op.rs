//! The operations that scalar, vector and generic instructions share.

use crate::{FloatMode, Predicate};

/// The interpretation of the bits of an integer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Signedness {
    /// An unsigned integer.
    Unsigned,
    /// A two's complement integer.
    Signed,
}

/// The result of a bit search that finds no bit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ZeroInputResult {
    /// All ones, as in the hardware instructions.
    MinusOne,
    /// The width of the source.
    Width,
    /// An undefined value.
    Undefined,
}

/// An operation on up to three sources `a`, `b` and `c`. Results wrap. The hardware takes shift amounts and bit
/// positions modulo the width; a generic shift by the width or more is undefined.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// `a`.
    Mov,
    /// `a`, extended.
    Extend(Signedness),
    /// `a`, with undefined bits above it.
    AnyExtend,
    /// The low bits of `a`.
    Truncate,
    /// `a` in the low half and `b` in the high half.
    Pack,
    /// Like [`Pack`](Op::Pack), but each source is first truncated to half its width with saturation.
    PackSat(Signedness),
    /// `if c { a } else { b }`.
    Select,

    /// `!a`.
    Not,
    /// `a & b`.
    And,
    /// `a | b`.
    Or,
    /// `a ^ b`.
    Xor,
    /// `a & !b`.
    AndNot,
    /// `a | !b`.
    OrNot,
    /// `!(a & b)`.
    Nand,
    /// `!(a | b)`.
    Nor,
    /// `!(a ^ b)`.
    Xnor,
    /// `a | b | c`.
    Or3,
    /// `a ^ b ^ c`.
    Xor3,
    /// `a & b | c`.
    AndOr,
    /// `a & b | !a & c`.
    Bfi,
    /// Each result bit is bit `4a + 2b + c` of this truth table.
    BitOp3(u8),

    /// `a << b`.
    Shl,
    /// `a >> b`, logical.
    Lshr,
    /// `a >> b`, arithmetic.
    Ashr,
    /// `a << b | c`.
    ShlOr,
    /// The low half of `(a : b) >> c`, as in `V_ALIGNBIT` and `G_FSHR`.
    FunnelRight,
    /// The high half of `(a : b) << c`.
    FunnelLeft,
    /// The low half of `(a : b) >> 8 * (c & 3)`.
    AlignByte,
    /// The bytes of `a : b` that the bytes of `c` select.
    Perm,
    /// The `c` bits of `a` that start at bit `b`, extended. The hardware takes `b` and `c` modulo the width.
    Bfe(Signedness),
    /// Like [`Bfe`](Op::Bfe), with the offset in the low bits of `b` and a width of up to 127 in its bits 16 to 22.
    PackedBfe(Signedness),
    /// `((1 << a) - 1) << b`.
    Bfm,
    /// `a` with bit `b` set to this value.
    SetBit(bool),
    /// The bits of `a` in reverse order.
    ReverseBits,
    /// The bytes of `a` in reverse order.
    ReverseBytes,
    /// Each bit of `a`, duplicated.
    ReplicateBits,
    /// Four set bits for each nonzero group of four bits.
    WholeQuads,
    /// One set bit for each nonzero group of four bits.
    QuadMask,

    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a + b + c`, where `c` is a carry.
    AddCarry,
    /// `a - b - c`, where `c` is a borrow.
    SubBorrow,
    /// `a + b`, saturating: the generic opcodes, and an add with the clamp bit.
    AddSat(Signedness),
    /// `a - b`, saturating.
    SubSat(Signedness),
    /// `a << b`, saturating.
    ShlSat(Signedness),
    /// `a + b + c`.
    Add3,
    /// `(a << b) + c`. At 64 bits, the shift amount is the low three bits of `b`, and is undefined above 4.
    ShlAdd,
    /// `(a + b) << c`.
    AddShl,
    /// `(a ^ b) + c`.
    XorAdd,
    /// `a * b`.
    Mul,
    /// `a * b + c`.
    Mad,
    /// The high half of `a * b`.
    MulHigh(Signedness),
    /// The product of the low 24 bits of `a` and `b`.
    Mul24(Signedness),
    /// The high 32 bits of the 64-bit product of the low 24 bits of `a` and `b`.
    MulHigh24(Signedness),
    /// The product of the low 24 bits of `a` and `b`, plus `c`.
    Mad24(Signedness),
    /// `a * b + c`, where `c` and the result are twice as wide as `a` and `b`.
    MadWide(Signedness),
    /// `a / b`.
    Div(Signedness),
    /// `a % b`.
    Rem(Signedness),
    /// `|a|`.
    Abs,
    /// `|a - b|`, where the subtraction wraps.
    AbsOfDifference,
    /// `max(a, b) - min(a, b) + c`. The generic opcodes have no `c`.
    Distance(Signedness),
    /// `min(a, b)`.
    Min(Signedness),
    /// `max(a, b)`.
    Max(Signedness),
    /// `min(a, b, c)`.
    Min3(Signedness),
    /// `max(a, b, c)`.
    Max3(Signedness),
    /// The median of `a`, `b` and `c`.
    Med3(Signedness),
    /// `max(min(a, b), c)`.
    MinMax(Signedness),
    /// `min(max(a, b), c)`.
    MaxMin(Signedness),
    /// The number of bits of `a` that have this value.
    CountBits(bool),
    /// The number of set bits of `a`, plus `b`.
    CountOnesAdd,
    /// The number of zeros above the highest set bit.
    LeadingZeros(ZeroInputResult),
    /// The number of zeros below the lowest set bit.
    TrailingZeros(ZeroInputResult),
    /// The index of the lowest clear bit, or all ones if there is none.
    TrailingOnes,
    /// The number of leading bits that equal the sign bit, or all ones if all bits do.
    LeadingSignBits,

    /// An integer or floating-point compare of `a` and `b`.
    Compare(Predicate),
    /// A constant condition: the integer compares `F` and `T`.
    Always(bool),
    /// Whether bit `b` of `a` has this value.
    BitIs(bool),
    /// An operation with floating-point sources or a floating-point result.
    Float(FloatOp),
}

/// A floating-point minimum or maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MinMaxKind {
    /// The minimum, ignoring a quiet NaN.
    Min,
    /// The maximum, ignoring a quiet NaN.
    Max,
    /// The minimum, or NaN if either source is NaN.
    Minimum,
    /// The maximum, or NaN if either source is NaN.
    Maximum,
    /// `if a < b { a } else { b }`.
    MinLegacy,
    /// `if a > b { a } else { b }`.
    MaxLegacy,
}

/// A rounding direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RoundingMode {
    /// Toward negative infinity.
    Floor,
    /// Toward positive infinity.
    Ceil,
    /// Toward zero.
    Trunc,
    /// To nearest, with ties to even.
    NearestEven,
}

/// A floating-point operation on `a`, `b` and `c`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatOp {
    /// `a + b`.
    Add,
    /// `a - b`.
    Sub,
    /// `a * b`.
    Mul,
    /// `a * b`, where the product is zero if either factor is.
    MulLegacy,
    /// `a * b + c`, rounded once.
    Fma,
    /// Like [`Fma`](FloatOp::Fma), but the product is zero if either factor is.
    FmaLegacy,
    /// `a * b + c`, rounded twice and with denormals flushed.
    Mad,
    /// Like [`Mad`](FloatOp::Mad), but the product is zero if either factor is.
    MadLegacy,
    /// `a / b`.
    Div,
    /// The minimum or maximum of `a` and `b`.
    MinOrMax(MinMaxKind),
    /// `second(first(a, b), c)`.
    NestedMinOrMax(MinMaxKind, MinMaxKind),
    /// The median of `a`, `b` and `c`.
    Med3,
    /// `a` rounded to an integral value.
    Round(RoundingMode),
    /// `a - floor(a)`, below 1.
    Fract,
    /// `a * 2^b`, where `b` is an integer.
    Ldexp,
    /// The mantissa of `frexp(a)`, with a magnitude in [0.5, 1).
    Mantissa,
    /// The integer exponent of `frexp(a)`.
    Exponent,
    /// `a`, converted to the format of the result.
    Convert,
    /// The integer `a`, converted to a float.
    FromInt(Signedness),
    /// `a` rounded to an integer, saturating; 0 for a NaN.
    ToInt(Signedness, RoundingMode),
    /// The f16 `a` in the low half and the f16 `b` in the high half.
    Pack,
    /// Like [`Pack`](FloatOp::Pack), for f32 sources that are rounded to f16 toward zero.
    PackTowardsZero,
    /// Whether `a` is in one of the classes in the mask `b`.
    Class,
    /// An approximation of `1 / a`.
    Rcp,
    /// An approximation of `1 / sqrt(a)`.
    Rsq,
    /// An approximation of `sqrt(a)`.
    Sqrt,
    /// An approximation of `2^a`.
    Exp,
    /// An approximation of `log2(a)`.
    Log,
    /// An approximation of `sin(2πa)`.
    Sin,
    /// An approximation of `cos(2πa)`.
    Cos,
    /// `a`, scaled so that the division `c / b` stays in range.
    DivScale,
    /// The quotient `a` of `c / b`, corrected for zeros, infinities, NaNs, underflow and overflow.
    DivFixup,
}

/// The condition under which an instruction sets its flag.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FlagRule {
    /// The compare is true.
    CompareTrue,
    /// The result is not zero.
    NonZero,
    /// The exact result does not fit. For unsigned operations this is the carry or borrow.
    Overflow(Signedness),
    /// `a < b` for a minimum, or `a >= b` for a maximum.
    FirstSourceSelected,
    /// Bit 64 of the exact signed result is set.
    Negative,
    /// `V_DIV_FMAS` must rescale the quotient.
    Scaled,
}

/// The output modifier, `omod`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum OutputScale {
    /// No scaling.
    None,
    /// Multiplication by 2.
    Double,
    /// Multiplication by 4.
    Quadruple,
    /// Multiplication by 0.5.
    Halve,
}

/// An [`Op`] with the widths, output modifiers and mode that its result depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operation {
    /// The operation.
    pub op: Op,
    /// The width of the first source.
    pub bits: u32,
    /// The width of the result; 1 for a compare.
    pub result_bits: u32,
    /// Whether a floating-point result is clamped to [0, 1].
    pub clamp: bool,
    /// The scale that is applied to a floating-point result before the clamp.
    pub scale: OutputScale,
    /// The floating-point mode that applies to this instruction.
    pub mode: FloatMode,
    /// Whether the opcode is generic, so that its result is undefined for some sources.
    pub is_generic: bool,
}

impl Op {
    /// Returns the maximum number of sources.
    pub fn get_arity(self) -> usize {
        use Op::*;
        match self {
            Mov | Extend(_) | AnyExtend | Truncate | Not | ReverseBits | ReverseBytes | ReplicateBits | WholeQuads
            | QuadMask | Abs | CountBits(_) | LeadingZeros(_) | TrailingZeros(_) | TrailingOnes | LeadingSignBits => 1,
            Select | Or3 | Xor3 | AndOr | Bfi | BitOp3(_) | ShlOr | FunnelRight | FunnelLeft | AlignByte | Perm
            | Bfe(_) | AddCarry | SubBorrow | Add3 | ShlAdd | AddShl | XorAdd | Mad | Mad24(_) | MadWide(_)
            | Distance(_) | Min3(_) | Max3(_) | Med3(_) | MinMax(_) | MaxMin(_) => 3,
            Float(op) => op.get_arity(),
            _ => 2,
        }
    }

    /// Returns true if swapping `a` and `b` preserves the result.
    pub fn is_commutative(self) -> bool {
        use Op::*;
        match self {
            And | Or | Xor | Nand | Nor | Xnor | Or3 | Xor3 | AndOr | Add | AddCarry | AddSat(_) | Add3 | AddShl
            | XorAdd | Mul | Mad | MulHigh(_) | Mul24(_) | MulHigh24(_) | Mad24(_) | MadWide(_) | AbsOfDifference
            | Distance(_) | Min(_) | Max(_) | Min3(_) | Max3(_) | Med3(_) | MinMax(_) | MaxMin(_) | Always(_) => true,
            Compare(predicate) => matches!(predicate, Predicate::Eq | Predicate::Ne),
            Float(op) => matches!(op, FloatOp::Add | FloatOp::Mul | FloatOp::Fma | FloatOp::Mad),
            _ => false,
        }
    }

    /// Returns true if each bit of the result depends only on the same bit of each source.
    pub fn is_bitwise(self) -> bool {
        use Op::*;
        matches!(self, Mov | Not | And | Or | Xor | AndNot | OrNot | Nand | Nor | Xnor)
            || matches!(self, Or3 | Xor3 | AndOr | Bfi | BitOp3(_))
    }

    /// Returns true if the only result is a condition.
    pub fn is_compare(self) -> bool {
        matches!(self, Op::Compare(_) | Op::Always(_) | Op::BitIs(_) | Op::Float(FloatOp::Class))
    }

    /// Returns true if the operation has floating-point sources or a floating-point result.
    pub fn is_float(self) -> bool {
        matches!(self, Op::Float(_) | Op::Compare(Predicate::Float(_)))
    }
}

impl FloatOp {
    fn get_arity(self) -> usize {
        use FloatOp::*;
        match self {
            Fma | FmaLegacy | Mad | MadLegacy | NestedMinOrMax(..) | Med3 | DivScale | DivFixup => 3,
            Add | Sub | Mul | MulLegacy | Div | MinOrMax(_) | Ldexp | Pack | PackTowardsZero | Class => 2,
            _ => 1,
        }
    }

    /// Returns true if the result is a single floating-point number.
    pub fn has_float_result(self) -> bool {
        !matches!(self, Self::Exponent | Self::ToInt(..) | Self::Pack | Self::PackTowardsZero | Self::Class)
    }
}

impl Operation {
    /// Returns a non-generic operation on `bits`-bit sources. The result has `bits` bits, or 1 bit for a compare.
    pub fn new(op: Op, bits: u32) -> Operation {
        let result_bits = if op.is_compare() { 1 } else { bits };
        let (clamp, scale, mode) = (false, OutputScale::None, FloatMode::default());
        Operation { op, bits, result_bits, clamp, scale, mode, is_generic: false }
    }
}
