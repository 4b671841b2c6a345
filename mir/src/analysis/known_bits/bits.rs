//! The lattice of known bits.

use crate::semantics::{Signedness, get_low_bits_mask};

/// The bits of a value of up to 64 bits that are the same in every execution.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KnownBits {
    /// The bit width of the value.
    pub bits: u32,
    /// The bits that are known to be 0.
    pub zeros: u64,
    /// The bits that are known to be 1.
    pub ones: u64,
    /// The number of leading bits that are known to equal the sign bit; at least 1.
    pub sign_bits: u32,
}

pub(super) fn get_low_mask(bits: u32) -> u64 {
    get_low_bits_mask(bits) as u64
}

impl KnownBits {
    /// Creates a value of width `bits` with known `zeros` and `ones`. Bits beyond the width are ignored.
    pub fn new(bits: u32, zeros: u64, ones: u64) -> KnownBits {
        let leading = |known: u64| (known << (64 - bits)).leading_ones();
        let (zeros, ones) = (zeros & get_low_mask(bits), ones & get_low_mask(bits));
        KnownBits { bits, zeros, ones, sign_bits: leading(zeros).max(leading(ones)).max(1) }
    }

    /// Creates a value of width `bits` with no known bits.
    pub fn new_unknown(bits: u32) -> KnownBits {
        KnownBits { bits, zeros: 0, ones: 0, sign_bits: 1 }
    }

    /// Creates the constant `value` of width `bits`.
    pub fn from_constant(value: u64, bits: u32) -> KnownBits {
        KnownBits::new(bits, !value, value)
    }

    /// Creates a value in the range `0..=max_value`.
    pub(super) fn from_max_value(max_value: u128, bits: u32) -> KnownBits {
        KnownBits::new(bits, !get_low_mask(128 - max_value.leading_zeros()), 0)
    }

    /// Returns the value if all its bits are known.
    pub fn get_constant(self) -> Option<u64> {
        (self.zeros | self.ones == get_low_mask(self.bits)).then_some(self.ones)
    }

    /// Returns true if no bit is known and there is only one sign bit.
    pub fn is_unknown(self) -> bool {
        self == KnownBits::new_unknown(self.bits)
    }

    /// Returns the mask of bits that may be 1.
    pub fn get_possible_ones(self) -> u64 {
        !self.zeros & get_low_mask(self.bits)
    }

    /// Returns the minimum and maximum possible values, interpreted according to `sign`.
    pub fn get_range(self, sign: Signedness) -> (i128, i128) {
        if sign == Signedness::Unsigned {
            return (self.ones.into(), self.get_possible_ones().into());
        }
        let (sign_bit, limit) = (1 << (self.bits - 1), 1i128 << (self.bits - self.sign_bits));
        let signed = |value: u64| sign.extend_value(value.into(), self.bits) as i128;
        let (low, high) = (
            self.ones | self.get_possible_ones() & sign_bit,
            self.get_possible_ones() & !sign_bit | self.ones & sign_bit,
        );
        (signed(low).max(-limit), signed(high).min(limit - 1))
    }

    /// Returns the bits that are known, and equal, in both `self` and `other`.
    pub fn intersect_with(self, other: KnownBits) -> KnownBits {
        let sign_bits = self.sign_bits.min(other.sign_bits);
        KnownBits { zeros: self.zeros & other.zeros, ones: self.ones & other.ones, sign_bits, ..self }
    }

    pub(super) fn with_sign_bits(self, min_sign_bits: u32) -> KnownBits {
        KnownBits { sign_bits: self.sign_bits.max(min_sign_bits).min(self.bits), ..self }
    }

    /// Extracts `bits` bits starting at `offset`. Bits beyond the width of `self` are unknown.
    pub fn extract_bits(self, offset: u32, bits: u32) -> KnownBits {
        let extracted = KnownBits::new(bits, self.zeros.unbounded_shr(offset), self.ones.unbounded_shr(offset));
        let above = self.bits.checked_sub(offset + bits);
        extracted.with_sign_bits(above.map_or(0, |above| self.sign_bits.saturating_sub(above)))
    }

    /// Sign-extends or zero-extends the value to `bits` bits.
    pub fn extend_to_width(self, sign: Signedness, bits: u32) -> KnownBits {
        let extend = |known: u64| sign.extend_value(known.into(), self.bits) as u64;
        match sign {
            Signedness::Unsigned => KnownBits::new(bits, !self.get_possible_ones(), self.ones),
            Signedness::Signed => KnownBits::new(bits, extend(self.zeros), extend(self.ones))
                .with_sign_bits((self.sign_bits + bits).saturating_sub(self.bits)),
        }
    }

    /// Concatenates `self`, as the low bits, and `high`.
    pub fn concat_high(self, high: KnownBits) -> KnownBits {
        let (zeros, ones) = (self.zeros | high.zeros << self.bits, self.ones | high.ones << self.bits);
        KnownBits::new(self.bits + high.bits, zeros, ones).with_sign_bits(high.sign_bits)
    }
}
