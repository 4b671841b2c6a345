//! Concrete bit vectors, which the interpreter and constant folding compute with.
//!
//! Every method is inlined, so a caller with constant widths compiles to native arithmetic.

use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

use super::bit_vector::BitVector;

/// Returns a mask of the low `bits` bits.
#[inline(always)]
pub fn get_low_bits_mask(bits: u32) -> u128 {
    !u128::MAX.unbounded_shl(bits)
}

/// Returns the low `bits` bits of `value` as a signed integer.
#[inline(always)]
pub fn sign_extend(value: u128, bits: u32) -> i128 {
    match bits {
        0 => 0,
        1..=64 => (((value as i64) << (64 - bits)) >> (64 - bits)).into(),
        _ => ((value as i128) << 128u32.saturating_sub(bits)) >> 128u32.saturating_sub(bits),
    }
}

/// A [`BitVector`] whose value is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ConcreteBitVector {
    /// The bits above `width` are zero.
    value: u128,
    width: u32,
}

impl ConcreteBitVector {
    /// Returns the low `width` bits of `value`.
    #[inline]
    pub fn new(value: u128, width: u32) -> Self {
        Self { value: value & get_low_bits_mask(width), width }
    }

    /// Returns the value, zero-extended.
    #[inline]
    pub fn value(self) -> u128 {
        self.value
    }

    /// Returns true if the value is not zero.
    #[inline]
    pub fn to_bool(self) -> bool {
        self.value != 0
    }
}

/// Converts to a vector of 128 bits.
impl From<u128> for ConcreteBitVector {
    #[inline]
    fn from(value: u128) -> Self {
        Self { value, width: 128 }
    }
}

impl From<bool> for ConcreteBitVector {
    #[inline]
    fn from(condition: bool) -> Self {
        Self { value: condition.into(), width: 1 }
    }
}

macro_rules! impl_binary_operators {
    ($($name:ident :: $method:ident = |$lhs:ident, $rhs:ident| $result:expr;)*) => {$(
        impl $name for ConcreteBitVector {
            type Output = Self;

            #[inline]
            fn $method(self, $rhs: Self) -> Self {
                let $lhs = self;
                $result
            }
        }
    )*};
}

impl_binary_operators! {
    BitAnd::bitand = |lhs, rhs| Self { value: lhs.value & rhs.value, ..lhs };
    BitOr::bitor = |lhs, rhs| Self { value: lhs.value | rhs.value, ..lhs };
    BitXor::bitxor = |lhs, rhs| Self { value: lhs.value ^ rhs.value, ..lhs };
    Add::add = |lhs, rhs| lhs.with_value(lhs.value.wrapping_add(rhs.value));
    Sub::sub = |lhs, rhs| lhs.with_value(lhs.value.wrapping_sub(rhs.value));
    Mul::mul = |lhs, rhs| lhs.with_value(lhs.value.wrapping_mul(rhs.value));
    Shl::shl = |lhs, amount| lhs.with_value(match lhs.width {
        width if amount.value >= width.into() => 0,
        ..=64 => ((lhs.value as u64) << amount.value as u32).into(),
        _ => lhs.value << amount.value as u32,
    });
    Shr::shr = |lhs, amount| {
        let value = match lhs.width {
            width if amount.value >= width.into() => 0,
            ..=64 => (lhs.value as u64 >> amount.value as u32).into(),
            _ => lhs.value >> amount.value as u32,
        };
        Self { value, ..lhs }
    };
}

impl Not for ConcreteBitVector {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        self.with_value(!self.value)
    }
}

impl BitVector for ConcreteBitVector {
    #[inline]
    fn get_bit_width(self) -> u32 {
        self.width
    }

    #[inline]
    fn make_constant(self, value: u128, width: u32) -> Self {
        Self::new(value, width)
    }

    #[inline]
    fn extract(self, offset: u32, width: u32) -> Self {
        Self::new(self.value >> offset, width)
    }

    #[inline]
    fn concat(self, low: Self) -> Self {
        Self { value: self.value << low.width | low.value, width: self.width + low.width }
    }

    #[inline(always)]
    fn ashr(self, amount: Self) -> Self {
        let amount = amount.value.min((self.width - 1).into()) as u32;
        self.with_value((sign_extend(self.value, self.width) >> amount) as u128)
    }

    #[inline]
    fn udiv(self, divisor: Self) -> Self {
        self.with_value(self.value.checked_div(divisor.value).unwrap_or(u128::MAX))
    }

    #[inline]
    fn is_equal(self, other: Self) -> Self {
        (self.value == other.value).into()
    }

    #[inline]
    fn is_unsigned_less(self, other: Self) -> Self {
        (self.value < other.value).into()
    }

    #[inline]
    fn select(self, true_value: Self, false_value: Self) -> Self {
        Self { value: if self.to_bool() { true_value.value } else { false_value.value }, ..true_value }
    }

    #[inline]
    fn zext_or_trunc(self, width: u32) -> Self {
        Self::new(self.value, width)
    }

    #[inline]
    fn sext_or_trunc(self, width: u32) -> Self {
        Self::new(sign_extend(self.value, self.width) as u128, width)
    }

    #[inline]
    fn count_ones(self) -> Self {
        Self { value: self.value.count_ones().into(), ..self }
    }

    #[inline]
    fn count_leading_zeros(self) -> Self {
        Self { value: (self.value.leading_zeros() - (128 - self.width)).into(), ..self }
    }

    #[inline]
    fn count_trailing_zeros(self) -> Self {
        Self { value: self.value.trailing_zeros().min(self.width).into(), ..self }
    }

    #[inline]
    fn reverse_bits(self) -> Self {
        Self { value: self.value.reverse_bits() >> (128 - self.width), ..self }
    }

    #[inline]
    fn reverse_bytes(self) -> Self {
        Self { value: self.value.swap_bytes() >> (128 - self.width), ..self }
    }
}
