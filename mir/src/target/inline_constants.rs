//! Inline constants: the values that an operand encodes without a literal.

use super::{Subtarget, ValueType, feature};

/// 0.5, 1, 2 and 4, whose negations are also inline constants, followed by 1/2π.
const F16_INLINE_CONSTANTS: [u64; 5] = [0x3800, 0x3c00, 0x4000, 0x4400, 0x3118];
const BF16_INLINE_CONSTANTS: [u64; 5] = [0x3f00, 0x3f80, 0x4000, 0x4080, 0x3e22];
const F32_INLINE_CONSTANTS: [u64; 5] = [0x3f00_0000, 0x3f80_0000, 0x4000_0000, 0x4080_0000, 0x3e22_f983];
const F64_INLINE_CONSTANTS: [u64; 5] = [0x3fe << 52, 0x3ff << 52, 0x400 << 52, 0x401 << 52, 0x3fc4_5f30_6dc9_c882];

impl Subtarget {
    /// Returns true if an operand of type `ty` encodes `value` without a literal.
    #[inline]
    pub fn is_inline_constant(&self, value: i64, ty: ValueType) -> bool {
        let is_inline_int = |value: i64| (-16..=64).contains(&value);
        let is_inline_float = |bits: u64, table: &[u64; 5], sign: u32| {
            table[..4].contains(&(bits & !(1 << sign)))
                || bits == table[4] && self.has_feature(feature::INV_2PI_INLINE_IMM)
        };
        let (dword, is_inline_dword) = (u64::from(value as u32), is_inline_int((value as i32).into()));
        let is_inline_half = |table| {
            (-0x8000..=0xffff).contains(&value)
                && self.has_feature(feature::HAS_16_BIT_INSTS)
                && (is_inline_int((value as i16).into()) || is_inline_float(dword & 0xffff, table, 15))
        };
        match ty {
            ValueType::I32 | ValueType::F32 | ValueType::V2I32 | ValueType::V2F32 | ValueType::V2I16 => {
                is_inline_dword || is_inline_float(dword, &F32_INLINE_CONSTANTS, 31)
            }
            ValueType::I64 | ValueType::F64 | ValueType::V2I64 | ValueType::V2F64 => {
                is_inline_int(value) || is_inline_float(value as u64, &F64_INLINE_CONSTANTS, 63)
            }
            // A floating-point inline constant would supply the low half of an f32.
            ValueType::I16 => is_inline_int(value),
            ValueType::F16 => is_inline_half(&F16_INLINE_CONSTANTS),
            ValueType::Bf16 => is_inline_half(&BF16_INLINE_CONSTANTS),
            ValueType::V2F16Splat if self.has_feature(feature::GFX11_INSTS) => {
                dword >> 16 == dword & 0xffff
                    && (is_inline_int((value as i16).into()) || is_inline_float(dword >> 16, &F16_INLINE_CONSTANTS, 15))
            }
            ValueType::V2F16 | ValueType::V2F16Splat => {
                is_inline_dword || is_inline_float(dword, &F16_INLINE_CONSTANTS, 15)
            }
            ValueType::V2Bf16 => is_inline_dword || is_inline_float(dword, &BF16_INLINE_CONSTANTS, 15),
            ValueType::V2F16Literal => false,
            ValueType::I32Pair => {
                [value, value >> 32].iter().all(|&half| self.is_inline_constant(half, ValueType::I32))
            }
        }
    }
}
