//! The formats of floating-point constants.

/// The format of a floating-point constant.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FloatKind {
    /// `half`.
    Half,
    /// `bfloat`.
    Bfloat,
    /// `float`.
    Float,
    /// `double`.
    Double,
}

impl FloatKind {
    /// Returns the name of the format's IR type.
    pub fn get_name(self) -> &'static str {
        ["half", "bfloat", "float", "double"][self as usize]
    }

    /// Returns the size in bits.
    pub fn get_bit_width(self) -> u32 {
        [16, 16, 32, 64][self as usize]
    }

    /// Returns the widths of the exponent and the fraction.
    pub(crate) fn get_field_widths(self) -> (u32, u32) {
        [(5, 10), (8, 7), (8, 23), (11, 52)][self as usize]
    }

    /// Extends `bits` in this format to a double. A NaN keeps its payload and is not quieted.
    pub(crate) fn to_double_bits(self, bits: u64) -> u64 {
        let (exponent_bits, fraction_bits) = self.get_field_widths();
        let (max_exponent, fraction) = ((1 << exponent_bits) - 1, bits & ((1 << fraction_bits) - 1));
        let (sign, exponent) = (bits >> (exponent_bits + fraction_bits) << 63, bits >> fraction_bits & max_exponent);
        sign | match exponent {
            0 if self != FloatKind::Double => {
                (fraction as f64 * 2f64.powi(1 - (max_exponent / 2) as i32 - fraction_bits as i32)).to_bits()
            }
            _ => {
                (if exponent == max_exponent { 0x7ff } else { exponent + 1023 - max_exponent / 2 }) << 52
                    | fraction << (52 - fraction_bits)
            }
        }
    }

    /// Converts the bits of `double` to this format, or returns `None` if the conversion is inexact.
    pub(crate) fn narrow_double_exactly(self, double: u64) -> Option<u64> {
        let (exponent_bits, fraction_bits) = self.get_field_widths();
        // Binary search: in every format, magnitudes are ordered like their bit patterns.
        let (mut low, mut high) = (0, (1 << (exponent_bits + fraction_bits)) - 1);
        while low < high {
            let middle: u64 = low + (high - low) / 2;
            if self.to_double_bits(middle) < double << 1 >> 1 { low = middle + 1 } else { high = middle }
        }
        Some(low | double >> 63 << (exponent_bits + fraction_bits)).filter(|&bits| self.to_double_bits(bits) == double)
    }
}
