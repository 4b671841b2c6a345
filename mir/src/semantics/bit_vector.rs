//! The interface over which the integer semantics and the poison rules are written.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

/// A bit vector of 1 to 128 bits, either concrete or symbolic.
///
/// The operations are those of SMT-LIB's `QF_BV`. Both operands of a binary operation have the same width, arithmetic
/// wraps, and `>>` is a logical shift. A shift by the width or more shifts out every bit. A condition is a 1-bit
/// vector.
///
/// Only the width can be inspected, so generic code cannot branch on a value. The provided methods are defined in terms
/// of the required ones; an implementation overrides those for which it has a cheaper form.
pub trait BitVector:
    Copy
    + Not<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
    + Add<Output = Self>
    + Sub<Output = Self>
    + Mul<Output = Self>
    + Shl<Output = Self>
    + Shr<Output = Self>
{
    /// Returns the number of bits.
    fn get_bit_width(self) -> u32;

    /// Returns the low `width` bits of `value` as a constant. `self` only supplies the context, such as a term arena.
    fn make_constant(self, value: u128, width: u32) -> Self;

    /// Returns the `width` bits that start at bit `offset`. They must lie within `self`.
    fn extract(self, offset: u32, width: u32) -> Self;

    /// Returns `self` in the high bits and `low` in the low bits.
    fn concat(self, low: Self) -> Self;

    /// Shifts right by `amount`, filling with the sign bit.
    fn ashr(self, amount: Self) -> Self;

    /// Returns the unsigned quotient, or all ones if `divisor` is 0.
    fn udiv(self, divisor: Self) -> Self;

    /// Returns the condition `self == other`.
    fn is_equal(self, other: Self) -> Self;

    /// Returns the condition `self < other`, as unsigned integers.
    fn is_unsigned_less(self, other: Self) -> Self;

    /// Returns `true_value` if the condition `self` is 1, and `false_value` otherwise.
    fn select(self, true_value: Self, false_value: Self) -> Self;

    /// Returns the constant `value` at the width of `self`.
    #[inline]
    fn with_value(self, value: u128) -> Self {
        self.make_constant(value, self.get_bit_width())
    }

    /// Returns the constant condition `value`.
    #[inline]
    fn make_condition(self, value: bool) -> Self {
        self.make_constant(value.into(), 1)
    }

    /// Returns the condition `self == 0`.
    #[inline]
    fn is_zero(self) -> Self {
        self.is_equal(self.with_value(0))
    }

    /// Returns the sign bit, as a condition.
    #[inline]
    fn is_negative(self) -> Self {
        self.extract(self.get_bit_width() - 1, 1)
    }

    /// Returns the condition `self < other`, as signed integers.
    #[inline]
    fn is_signed_less(self, other: Self) -> Self {
        let sign_bit = self.with_value(1 << (self.get_bit_width() - 1));
        (self ^ sign_bit).is_unsigned_less(other ^ sign_bit)
    }

    /// Zero-extends or truncates to `width` bits.
    fn zext_or_trunc(self, width: u32) -> Self {
        if width > self.get_bit_width() {
            self.make_constant(0, width - self.get_bit_width()).concat(self)
        } else {
            self.extract(0, width)
        }
    }

    /// Sign-extends or truncates to `width` bits.
    fn sext_or_trunc(self, width: u32) -> Self {
        if width > self.get_bit_width() {
            let zeros = self.make_constant(0, width - self.get_bit_width());
            self.is_negative().select(!zeros, zeros).concat(self)
        } else {
            self.extract(0, width)
        }
    }

    /// Returns the number of set bits, at the width of `self`.
    fn count_ones(self) -> Self {
        let width = self.get_bit_width();
        (0..width).fold(self.with_value(0), |count, bit| count + self.extract(bit, 1).zext_or_trunc(width))
    }

    /// Returns the number of zeros above the highest set bit, or the width if `self` is 0.
    fn count_leading_zeros(self) -> Self {
        self.reverse_bits().count_trailing_zeros()
    }

    /// Returns the number of zeros below the lowest set bit, or the width if `self` is 0.
    fn count_trailing_zeros(self) -> Self {
        (0..self.get_bit_width()).rfold(self.with_value(self.get_bit_width().into()), |count, bit| {
            self.extract(bit, 1).select(self.with_value(bit.into()), count)
        })
    }

    /// Reverses the order of the bits.
    fn reverse_bits(self) -> Self {
        (1..self.get_bit_width()).fold(self.extract(0, 1), |high, bit| high.concat(self.extract(bit, 1)))
    }

    /// Reverses the order of the bytes. The width must be a multiple of 8.
    fn reverse_bytes(self) -> Self {
        (1..self.get_bit_width() / 8).fold(self.extract(0, 8), |high, byte| high.concat(self.extract(8 * byte, 8)))
    }
}
