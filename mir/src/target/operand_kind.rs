//! The kinds and value types of explicit operands.

/// The bit of `cpol` that scales a vector offset by the access size.
pub const CPOL_SCALE_OFFSET: i64 = 1 << 11;

/// The type as which an operand interprets a constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ValueType {
    /// A 16-bit integer.
    I16,
    /// A 32-bit integer.
    I32,
    /// A 64-bit integer.
    I64,
    /// A bfloat.
    Bf16,
    /// A half.
    F16,
    /// A float.
    F32,
    /// A double.
    F64,
    /// Two 16-bit integers.
    V2I16,
    /// Two bfloats.
    V2Bf16,
    /// Two halves.
    V2F16,
    /// Two halves; from gfx11 on, an inline constant is replicated into both.
    V2F16Splat,
    /// Two halves, with no inline constants.
    V2F16Literal,
    /// Two 32-bit integers; a constant is replicated into both.
    V2I32,
    /// Two floats; a constant is replicated into both.
    V2F32,
    /// Two 32-bit values, each with a separate constant.
    I32Pair,
    /// Two 64-bit integers; a constant is replicated into both.
    V2I64,
    /// Two doubles; a constant is replicated into both.
    V2F64,
}

impl ValueType {
    /// Returns the operand size in bits.
    #[inline]
    pub fn get_bit_width(self) -> u32 {
        match self {
            Self::I16 | Self::Bf16 | Self::F16 => 16,
            Self::I32
            | Self::F32
            | Self::V2I16
            | Self::V2Bf16
            | Self::V2F16
            | Self::V2F16Splat
            | Self::V2F16Literal => 32,
            Self::I64 | Self::F64 | Self::V2I32 | Self::V2F32 | Self::I32Pair => 64,
            Self::V2I64 | Self::V2F64 => 128,
        }
    }

    /// Returns true for a scalar or packed floating-point type.
    #[inline]
    pub fn is_float(self) -> bool {
        !matches!(self, Self::I16 | Self::I32 | Self::I64 | Self::V2I16 | Self::V2I32 | Self::I32Pair | Self::V2I64)
    }
}

/// The kind of value that an explicit operand accepts.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OperandKind {
    /// The descriptor does not constrain the operand.
    Any,
    /// An immediate field of the encoding.
    Imm,
    /// A register.
    Reg,
    /// A branch target.
    Block,
    /// A register of a generic opcode. Operands with the same index have the same type.
    Generic(u8),
    /// An immediate of a generic opcode.
    GenericImm,
    /// The `neg`, `abs` and `op_sel` bits of the next operand.
    Modifiers,
    /// The result of an SDWA compare.
    SdwaDst,
    /// A register, an inline constant or, if the encoding allows it, a literal.
    Source(ValueType),
    /// A register or an inline constant.
    InlineSource(ValueType),
    /// The accumulator of a matrix instruction: a register or an inline constant.
    Accumulator(ValueType),
    /// A constant that is always part of the encoding.
    Literal(ValueType),
}

impl OperandKind {
    /// Returns the type of a constant in this operand, or `None` if it is not a source operand.
    #[inline]
    pub fn get_source_type(self) -> Option<ValueType> {
        match self {
            Self::Source(ty) | Self::InlineSource(ty) | Self::Accumulator(ty) => Some(ty),
            _ => None,
        }
    }
}
