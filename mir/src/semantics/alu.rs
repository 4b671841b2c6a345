//! The description of an ALU instruction, independent of its encoding.

use smallvec::SmallVec;

use super::bit_vector::BitVector;
use super::concrete::{ConcreteBitVector, get_low_bits_mask};
use super::float_format::{decode_float, encode_float};
use super::op::{FlagRule, Op, Operation, OutputScale};
use crate::{Function, Operand, RegOperand};

/// A decoded ALU instruction, independent of its encoding.
#[derive(Clone, Debug)]
pub struct Alu {
    /// The operation on each element.
    pub operation: Operation,
    /// The number of elements: 1, 2 for a packed instruction, or the length of a generic vector.
    pub element_count: u32,
    /// The sources in the order of the [`Op`], so those of `V_SUBREV` and `V_LSHLREV` are swapped.
    pub sources: SmallVec<Source, 3>,
    /// The destination of the result. `None` for a compare, which defines only a flag.
    pub result: Option<Destination>,
    /// The condition that the instruction defines.
    pub flag: Option<FlagOutput>,
}

/// The representation of a condition in a register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ConditionKind {
    /// The SCC register.
    Scc,
    /// One bit per lane. A def clears the bits of inactive lanes.
    LaneMask,
    /// The carry of a scalar pseudo: a lane mask whose active bits are equal and whose inactive bits are undefined.
    UniformMask,
    /// A generic value that is 1 or 0.
    Value,
}

/// An input of an [`Alu`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Source {
    /// The operand index. `None` for the shift amount of `S_LSHL2_ADD_U32` and the old value of `S_CMOV`.
    pub index: Option<usize>,
    /// The operand. A 16-bit immediate field is already extended, and an implicit VCC has the size of the wave.
    pub operand: Operand,
    /// The width at which the operation reads each element; 1 for a condition.
    pub bits: u32,
    /// The representation of the condition, if the source is a carry or the condition of a select.
    pub condition: Option<ConditionKind>,
    /// The fields of the first and second elements.
    pub(super) fields: [SourceField; 2],
}

/// The extraction of one element from an operand: op_sel, SDWA selects and source modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceField {
    /// The lowest bit that is read.
    pub offset: u32,
    /// The number of bits that are read.
    pub width: u32,
    /// The extension from `width` to [`Source::bits`] bits.
    pub extension: ExtensionKind,
    /// Whether the sign bit is cleared after the extension.
    pub abs: bool,
    /// Whether the sign bit is flipped after `abs`.
    pub neg: bool,
}

/// The extension of a narrow [`SourceField`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ExtensionKind {
    /// Zero extension.
    Zero,
    /// Sign extension.
    Sign,
    /// Conversion from f16 to f32.
    FloatExtend,
}

/// The register bits that receive the result of an [`Alu`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Destination {
    /// The operand index of the register.
    pub index: usize,
    /// The register.
    pub reg: RegOperand,
    /// The lowest bit that is written.
    pub offset: u32,
    /// The number of bits that are written, over all elements.
    pub width: u32,
    /// The contents of the register's other bits.
    pub unused_bits: UnusedBits,
}

/// The contents of the bits of a register outside its [`Destination`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnusedBits {
    /// The result fills the register.
    None,
    /// The bits are zero.
    Zero,
    /// The bits below the result are zero, and those above it are copies of its sign bit.
    SignExtended,
    /// The bits keep their previous value, which is undefined in SSA form.
    Preserved,
    /// The bits are copied from the operand with this index.
    FromOperand(usize),
    /// The bits are undefined.
    Undefined,
}

/// The condition that an [`Alu`] defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FlagOutput {
    /// The rule that sets the flag.
    pub rule: FlagRule,
    /// The operand index of the register.
    pub index: usize,
    /// The register. An implicit VCC has the size of the wave.
    pub reg: RegOperand,
    /// The representation of the condition in the register.
    pub condition: ConditionKind,
}

impl SourceField {
    /// Returns the field that reads the low `width` bits without modifiers.
    pub const fn from_width(width: u32) -> SourceField {
        SourceField { offset: 0, width, extension: ExtensionKind::Zero, abs: false, neg: false }
    }

    /// Returns the `bits`-bit element that the field selects from an operand that contains `value`.
    #[inline]
    pub fn extract_element(self, value: u128, bits: u32) -> u128 {
        self.apply_modifiers(value.unbounded_shr(self.offset), bits)
    }

    /// Returns the `bits`-bit element for `selected`, the operand shifted right by [`offset`](SourceField::offset).
    #[inline]
    pub fn apply_modifiers(self, selected: u128, bits: u32) -> u128 {
        let extend_half = |half: ConcreteBitVector| {
            ConcreteBitVector::new(encode_float(decode_float(half.value() as u64, 16), bits).into(), bits)
        };
        self.build_element(selected.into(), bits, extend_half).value()
    }

    /// The generic form of [`apply_modifiers`](SourceField::apply_modifiers). `extend_half` converts an f16 to a
    /// `bits`-bit float, and is called only for [`ExtensionKind::FloatExtend`].
    #[inline]
    pub fn build_element<V: BitVector>(self, selected: V, bits: u32, extend_half: impl FnOnce(V) -> V) -> V {
        let field = selected.zext_or_trunc(self.width);
        let extended = match self.extension {
            ExtensionKind::Zero => field.zext_or_trunc(bits),
            ExtensionKind::Sign => field.sext_or_trunc(bits),
            ExtensionKind::FloatExtend => extend_half(field),
        };
        let make_sign_mask = |is_set: bool| extended.with_value(u128::from(is_set) << (bits - 1));
        extended & !make_sign_mask(self.abs) ^ make_sign_mask(self.neg)
    }
}

impl Source {
    pub(super) fn new(index: Option<usize>, operand: Operand, bits: u32) -> Source {
        Source { index, operand, bits, condition: None, fields: [SourceField::from_width(bits); 2] }
    }

    /// Returns the field of the element with index `element`.
    #[inline]
    pub fn get_field(&self, element: u32) -> SourceField {
        let [first, second] = self.fields;
        if element == 0 { first } else { SourceField { offset: second.offset * element, ..second } }
    }

    /// Returns true if element `n` is the `n`th group of [`bits`](Source::bits) bits of the operand, unmodified.
    pub fn has_no_modifiers(&self, element_count: u32) -> bool {
        (0..element_count.min(2)).all(|element| {
            self.get_field(element) == SourceField { offset: element * self.bits, ..SourceField::from_width(self.bits) }
        })
    }

    /// Returns the bits of the operand, if it is a constant.
    pub fn get_constant(&self, func: &Function) -> Option<u128> {
        get_constant_bits(func, self.operand)
    }
}

/// Returns the bits of `operand` if it is a constant. An integer is sign-extended.
pub fn get_constant_bits(func: &Function, operand: Operand) -> Option<u128> {
    match operand {
        Operand::Imm(value) | Operand::Int { value, .. } => Some(value as u128),
        Operand::WideInt { digits, .. } => func.get_string(digits).parse::<i128>().ok().map(|value| value as u128),
        Operand::Float(_, bits) => Some(bits.into()),
        _ => None,
    }
}

impl Destination {
    /// Returns the value of the register for `result`, with zeros in the bits that `result` does not determine. It has
    /// at least 32 bits.
    #[inline]
    pub fn position_result<V: BitVector>(&self, result: V) -> V {
        let (result, register_bits) = (result.zext_or_trunc(self.width), (self.offset + self.width).max(32));
        let extended = match self.unused_bits {
            UnusedBits::SignExtended => result.sext_or_trunc(register_bits),
            _ => result.zext_or_trunc(register_bits),
        };
        extended << extended.with_value(self.offset.into())
    }

    /// Returns the mask of the register bits that [`position_result`](Destination::position_result) determines.
    #[inline]
    pub fn get_known_mask(&self) -> u128 {
        match self.unused_bits {
            UnusedBits::Zero | UnusedBits::SignExtended => get_low_bits_mask(32),
            _ => get_low_bits_mask(self.width) << self.offset,
        }
    }
}

impl Alu {
    /// Returns the operation, without its widths.
    #[inline]
    pub fn get_op(&self) -> Op {
        self.operation.op
    }

    /// Returns the width of one element of the first source.
    #[inline]
    pub fn get_source_element_bits(&self) -> u32 {
        self.operation.bits
    }

    /// Returns the width at which a constant operand of `source` is read.
    pub(crate) fn get_constant_width(&self, source: &Source) -> u32 {
        (source.bits * self.element_count).max(if self.get_op() == Op::Pack { 64 } else { 32 })
    }

    /// Returns true if the instruction computes exactly its [`Op`]: it has one element, no source modifiers, selects,
    /// clamp or output scale, and its result is in the low bits of the register.
    pub fn has_no_modifiers(&self) -> bool {
        let Operation { clamp, scale, result_bits, .. } = self.operation;
        self.element_count == 1
            && !clamp
            && scale == OutputScale::None
            && self.sources.iter().all(|source| source.has_no_modifiers(1))
            && self.result.is_none_or(|result| {
                result.offset == 0
                    && result.width == result_bits
                    && !matches!(result.unused_bits, UnusedBits::SignExtended | UnusedBits::FromOperand(_))
            })
    }
}
