//! The f16, f32 and f64 formats, and conversions between them and the host's `f64`.

use std::sync::atomic::{AtomicU32, Ordering};

use rustc_apfloat::ieee::{Double, Half, Single};
use rustc_apfloat::{Float, FloatConvert, Round};

#[inline(always)]
pub(super) fn get_fraction_bits(bits: u32) -> u32 {
    match bits {
        16 => 10,
        32 => 23,
        _ => 52,
    }
}

#[inline(always)]
pub(super) fn get_sign_mask(bits: u32) -> u64 {
    1 << (bits - 1)
}

#[inline(always)]
pub(super) fn get_infinity_bits(bits: u32) -> u64 {
    get_sign_mask(bits) - (1 << get_fraction_bits(bits))
}

#[inline(always)]
fn get_quiet_nan_mask(bits: u32) -> u64 {
    1 << (get_fraction_bits(bits) - 1)
}

#[inline(always)]
pub(super) fn is_nan(value: u64, bits: u32) -> bool {
    value & !get_sign_mask(bits) > get_infinity_bits(bits)
}

#[inline(always)]
pub(super) fn is_signaling_nan(value: u64, bits: u32) -> bool {
    is_nan(value, bits) && value & get_quiet_nan_mask(bits) == 0
}

#[inline(always)]
pub(super) fn flush_denormal(value: u64, bits: u32, preserve_denormals: bool) -> u64 {
    if preserve_denormals || value & get_infinity_bits(bits) != 0 { value } else { value & get_sign_mask(bits) }
}

/// Returns the value of the `bits`-bit float whose encoding is `value`.
#[inline(always)]
pub fn decode_float(value: u64, bits: u32) -> f64 {
    match bits {
        16 => decode_half(value as u16).into(),
        32 => f32::from_bits(value as u32).into(),
        _ => f64::from_bits(value),
    }
}

/// Converts an f16 to an f32. The results are memoized, because the interpreter converts each source of each lane.
#[inline]
fn decode_half(half: u16) -> f32 {
    /// The complement of each result, or 0 if it has not been computed. No f16 converts to all ones.
    static CACHE: [AtomicU32; 1 << 16] = [const { AtomicU32::new(0) }; 1 << 16];

    #[cold]
    fn fill_entry(half: u16) -> u32 {
        let single: Single = Half::from_bits(half.into()).convert(&mut false).value;
        let entry = !(single.to_bits() as u32);
        CACHE[usize::from(half)].store(entry, Ordering::Relaxed);
        entry
    }

    let entry = CACHE[usize::from(half)].load(Ordering::Relaxed);
    f32::from_bits(!if entry == 0 { fill_entry(half) } else { entry })
}

/// Rounds `number` to the nearest `bits`-bit float and returns its encoding. Every NaN becomes the default quiet NaN.
#[inline(always)]
pub fn encode_float(number: f64, bits: u32) -> u64 {
    match bits {
        _ if number.is_nan() => get_default_nan_bits(bits),
        16 => encode_rounded(to_double(number), 16, Round::NearestTiesToEven),
        32 => (number as f32).to_bits().into(),
        _ => number.to_bits(),
    }
}

/// Like [`encode_float`], but rounds in the direction `round`.
pub(super) fn encode_rounded(number: Double, bits: u32, round: Round) -> u64 {
    match bits {
        _ if number.is_nan() => get_default_nan_bits(bits),
        16 => FloatConvert::<Half>::convert_r(number, round, &mut false).value.to_bits() as u64,
        32 => FloatConvert::<Single>::convert_r(number, round, &mut false).value.to_bits() as u64,
        _ => number.to_bits() as u64,
    }
}

#[inline(always)]
fn get_default_nan_bits(bits: u32) -> u64 {
    get_infinity_bits(bits) | get_quiet_nan_mask(bits)
}

pub(super) fn to_double(number: f64) -> Double {
    Double::from_bits(number.to_bits().into())
}
