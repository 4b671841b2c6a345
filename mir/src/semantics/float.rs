//! Floating-point operations on f16, f32 and f64.
//!
//! All arithmetic is in `f64`. It has enough precision that rounding a sum or product again to a narrower format yields
//! the correctly rounded result.

use std::f64::consts::TAU;

use rustc_apfloat::Round;

use super::concrete::{get_low_bits_mask, sign_extend};
use super::float_format::{
    decode_float, encode_float, encode_rounded, flush_denormal, get_fraction_bits, get_infinity_bits, get_sign_mask,
    is_nan, is_signaling_nan, to_double,
};
use super::op::{FloatOp, MinMaxKind, Op, Operation, OutputScale, RoundingMode, Signedness};
use crate::FloatMode;
use crate::target::{Generation, Subtarget};

/// Returns `2^exponent`. `exponent` must be in -1022..=1023.
#[inline(always)]
fn compute_power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

impl FloatMode {
    /// Returns this mode with denormal flushing disabled.
    pub(super) fn with_denormals_preserved(self) -> FloatMode {
        FloatMode { ieee: self.ieee, dx10_clamp: self.dx10_clamp, ..FloatMode::default() }
    }

    /// Returns the mode that `op` uses on `subtarget` while the MODE register equals `self`.
    #[inline]
    pub(crate) fn specialize_for_op(mut self, op: Op, subtarget: &Subtarget) -> FloatMode {
        if !subtarget.has_ieee_mode() {
            (self.ieee, self.dx10_clamp) = (false, true);
        }
        let is_min_max = matches!(op, Op::Float(FloatOp::MinOrMax(_) | FloatOp::NestedMinOrMax(..) | FloatOp::Med3));
        if is_min_max && subtarget.generation() < Generation::Gfx9 { self.with_denormals_preserved() } else { self }
    }

    #[inline(always)]
    fn preserves_input_denormals(self, bits: u32) -> bool {
        if bits == 32 { self.f32_input_denormals } else { self.f64_f16_input_denormals }
    }

    #[inline(always)]
    fn preserves_output_denormals(self, bits: u32) -> bool {
        if bits == 32 { self.f32_output_denormals } else { self.f64_f16_output_denormals }
    }
}

#[inline(always)]
pub(super) fn decode_source(operation: &Operation, value: u64) -> f64 {
    decode_float(
        flush_denormal(value, operation.bits, operation.mode.preserves_input_denormals(operation.bits)),
        operation.bits,
    )
}

/// Rounds `number` to the result format, then applies the output scale and the clamp.
#[inline(always)]
fn encode_result(operation: &Operation, number: f64) -> u64 {
    encode_result_with_encoder(
        operation,
        number,
        #[inline(always)]
        |number| encode_float(number, operation.result_bits),
    )
}

/// Like [`encode_result`], but `encode` rounds to the result format.
#[inline(always)]
pub(super) fn encode_result_with_encoder(operation: &Operation, number: f64, encode: impl Fn(f64) -> u64) -> u64 {
    let (bits, mode) = (operation.result_bits, operation.mode);
    let round = |number| flush_denormal(encode(number), bits, mode.preserves_output_denormals(bits));
    let mut result = round(number);
    // A scaled result is never -0.
    if let Some(factor) = operation.get_output_factor() {
        result = round(decode_float(result, bits) * factor);
        result = if result == get_sign_mask(bits) { 0 } else { result };
    }
    if operation.clamp {
        let number = decode_float(result, bits);
        result = if number <= 0.0 || number.is_nan() && mode.dx10_clamp { 0 } else { round(number.clamp(0.0, 1.0)) };
    }
    result
}

#[inline(always)]
pub(super) fn evaluate_compare(operation: &Operation, predicate_mask: u8, a: u64, b: u64) -> bool {
    let (a, b) = (decode_source(operation, a), decode_source(operation, b));
    let ordered = u8::from(a == b) | u8::from(a > b) << 1 | u8::from(a < b) << 2;
    predicate_mask & if ordered == 0 { 8 } else { ordered } != 0
}

#[inline(always)]
pub(super) fn evaluate_float_op(operation: &Operation, op: FloatOp, sources: [u64; 3]) -> u64 {
    let (bits, result_bits) = (operation.bits, operation.result_bits);
    let (a, b, c) = (
        decode_source(operation, sources[0]),
        decode_source(operation, sources[1]),
        decode_source(operation, sources[2]),
    );
    let has_zero_factor = a == 0.0 || b == 0.0;
    let is_quieted_snan = |index: usize| operation.mode.ieee && is_signaling_nan(sources[index], bits);
    let evaluate_on_a_b = |kind| evaluate_min_max(kind, a, b, is_quieted_snan(0) || is_quieted_snan(1));
    let number = match op {
        FloatOp::Add => a + b,
        FloatOp::Sub => a - b,
        FloatOp::MulLegacy if has_zero_factor => 0.0,
        FloatOp::Mul | FloatOp::MulLegacy => a * b,
        FloatOp::FmaLegacy if has_zero_factor => c,
        FloatOp::Fma | FloatOp::FmaLegacy if bits == 32 => (a as f32).mul_add(b as f32, c as f32).into(),
        FloatOp::Fma | FloatOp::FmaLegacy => a.mul_add(b, c),
        FloatOp::Mad | FloatOp::MadLegacy => {
            let round = |number| decode_float(flush_denormal(encode_float(number, bits), bits, false), bits);
            let (a, b) = (round(a), round(b));
            let product = if op == FloatOp::MadLegacy && (a == 0.0 || b == 0.0) { 0.0 } else { a * b };
            round(round(product) + round(c))
        }
        FloatOp::Div => a / b,
        FloatOp::MinOrMax(kind) => evaluate_on_a_b(kind),
        FloatOp::NestedMinOrMax(first, second) => {
            evaluate_min_max(second, evaluate_on_a_b(first), c, is_quieted_snan(2))
        }
        FloatOp::Med3 if a.is_nan() || b.is_nan() || c.is_nan() => {
            evaluate_min_max(MinMaxKind::Min, evaluate_on_a_b(MinMaxKind::Min), c, is_quieted_snan(2))
        }
        FloatOp::Med3 => evaluate_min_max(
            MinMaxKind::Max,
            evaluate_on_a_b(MinMaxKind::Min),
            evaluate_min_max(MinMaxKind::Min, evaluate_on_a_b(MinMaxKind::Max), c, false),
            false,
        ),
        FloatOp::Round(rounding) => round_to_integer(rounding, a),
        FloatOp::Fract => clamp_below_one(a - a.floor(), bits),
        FloatOp::Ldexp => scale_by_power_of_two(a, sign_extend(sources[1].into(), bits.min(32)) as i32),
        FloatOp::Mantissa => split_mantissa_exponent(a).0,
        FloatOp::Exponent => return split_mantissa_exponent(a).1 as u64 & get_low_bits_mask(result_bits) as u64,
        FloatOp::Convert => a,
        FloatOp::FromInt(sign) => {
            let integer = sign.extend_value(sources[0].into(), bits) as i128;
            // A 64-bit integer must not be rounded twice.
            if bits <= 32 || result_bits != 32 { integer as f64 } else { (integer as f32).into() }
        }
        FloatOp::ToInt(sign, rounding) => {
            let (min_value, max_value) = get_integer_range(sign, result_bits);
            return (round_to_integer(rounding, a) as i128).clamp(min_value, max_value) as u64
                & get_low_bits_mask(result_bits) as u64;
        }
        FloatOp::Pack => {
            let get_half =
                |index: usize| flush_denormal(sources[index], 16, operation.mode.preserves_input_denormals(16));
            return get_half(0) | get_half(1) << 16;
        }
        FloatOp::PackTowardsZero => {
            let to_half = |number: f64| {
                let truncated = encode_rounded(to_double(number), 16, Round::TowardZero);
                flush_denormal(truncated, 16, operation.mode.preserves_output_denormals(16))
            };
            return to_half(a) | to_half(b) << 16;
        }
        FloatOp::Class => return sources[1] >> classify_float(sources[0], bits) & 1,
        FloatOp::Rcp => 1.0 / a,
        FloatOp::Rsq => 1.0 / a.sqrt(),
        FloatOp::Sqrt => a.sqrt(),
        FloatOp::Exp => a.exp2(),
        FloatOp::Log => a.log2(),
        FloatOp::Sin => (a.fract() * TAU).sin(),
        FloatOp::Cos => (a.fract() * TAU).cos(),
        FloatOp::DivScale => evaluate_div_scale(operation, sources).0,
        FloatOp::DivFixup => {
            let (number, exponent) = evaluate_div_fixup([a, b, c], bits);
            scale_by_power_of_two(number, exponent)
        }
    };
    encode_result(operation, number)
}

#[inline(always)]
fn evaluate_min_max(kind: MinMaxKind, a: f64, b: f64, has_signaling_nan: bool) -> f64 {
    let is_first = match kind {
        MinMaxKind::MinLegacy => a < b,
        MinMaxKind::MaxLegacy => a > b,
        MinMaxKind::Minimum | MinMaxKind::Maximum if a.is_nan() || b.is_nan() => return f64::NAN,
        _ if has_signaling_nan => return f64::NAN,
        _ if a.is_nan() || b.is_nan() => b.is_nan(),
        MinMaxKind::Min | MinMaxKind::Minimum => a.total_cmp(&b).is_lt(),
        MinMaxKind::Max | MinMaxKind::Maximum => a.total_cmp(&b).is_gt(),
    };
    if is_first { a } else { b }
}

#[inline(always)]
fn round_to_integer(rounding: RoundingMode, number: f64) -> f64 {
    match rounding {
        RoundingMode::Floor => number.floor(),
        RoundingMode::Ceil => number.ceil(),
        RoundingMode::Trunc => number.trunc(),
        RoundingMode::NearestEven => number.round_ties_even(),
    }
}

/// Limits `number` to the largest `bits`-bit float that is less than 1.
#[inline(always)]
pub(super) fn clamp_below_one(number: f64, bits: u32) -> f64 {
    number.clamp(0.0, decode_float(encode_float(1.0, bits) - 1, bits))
}

fn get_integer_range(sign: Signedness, bits: u32) -> (i128, i128) {
    let (min_value, max_value) = sign.get_min_max_values(bits);
    (sign.extend_value(min_value, bits) as i128, max_value as i128)
}

/// Returns true if the float `value` is within the range of the operation's integer result.
pub(super) fn is_in_integer_range(operation: &Operation, sign: Signedness, value: u64) -> bool {
    let (number, (min_value, max_value)) =
        (decode_source(operation, value), get_integer_range(sign, operation.result_bits));
    !number.is_nan() && (min_value..=max_value).contains(&(number as i128))
}

/// Returns the mantissa of `number`, with a magnitude in [0.5, 1), and its exponent, as `frexp` does.
fn split_mantissa_exponent(number: f64) -> (f64, i32) {
    if number == 0.0 || !number.is_finite() {
        return (number, 0);
    }
    let (normal, bias) = if number.is_subnormal() { (number * compute_power_of_two(64), 1086) } else { (number, 1022) };
    let bits = normal.to_bits();
    (f64::from_bits(bits & !get_infinity_bits(64) | 1022 << 52), (bits >> 52 & 0x7ff) as i32 - bias)
}

/// Returns `number * 2^exponent`, rounded once.
fn scale_by_power_of_two(number: f64, exponent: i32) -> f64 {
    let (mantissa, original_exponent) = split_mantissa_exponent(number);
    let total_exponent = original_exponent.saturating_add(exponent).clamp(-2000, 2000);
    mantissa * compute_power_of_two(total_exponent / 2) * compute_power_of_two(total_exponent - total_exponent / 2)
}

/// Returns the index of the bit in a class mask that matches `value`.
fn classify_float(value: u64, bits: u32) -> u32 {
    let magnitude = value & !get_sign_mask(bits);
    let magnitude_class = match magnitude {
        _ if is_nan(value, bits) => return u32::from(!is_signaling_nan(value, bits)),
        0 => 0,
        _ if magnitude & get_infinity_bits(bits) == 0 => 1,
        _ if magnitude < get_infinity_bits(bits) => 2,
        _ => 3,
    };
    if value == magnitude { 6 + magnitude_class } else { 5 - magnitude_class }
}

fn get_exponent_field(value: u64, bits: u32) -> i32 {
    ((value & get_infinity_bits(bits)) >> get_fraction_bits(bits)) as i32
}

/// Returns the result of `V_DIV_SCALE`, and whether only one operand of the division is scaled.
///
/// The hardware tests only exponent fields, where AMD's pseudocode tests for a denormal reciprocal or quotient.
pub(super) fn evaluate_div_scale(operation: &Operation, sources: [u64; 3]) -> (f64, bool) {
    let bits = operation.bits;
    let [value, denominator, numerator] = sources.map(|source| decode_float(source, bits));
    let [_, denominator_exponent, numerator_exponent] = sources.map(|source| get_exponent_field(source, bits));
    let (step, max_difference, min_huge_exponent) = if bits == 32 { (64, 96, 253) } else { (128, 768, 2045) };
    let difference = numerator_exponent - denominator_exponent;
    let (has_huge_denominator, has_tiny_quotient) =
        (denominator_exponent >= min_huge_exponent, difference <= -max_difference);
    let (denominator_shift, numerator_shift) = match () {
        _ if difference >= max_difference => (step, 0),
        _ if has_huge_denominator && has_tiny_quotient => (-step, 0),
        _ if has_huge_denominator => (-step, -step),
        _ if has_tiny_quotient => (0, step),
        _ if denominator_exponent == 0 || numerator_exponent <= get_fraction_bits(bits) as i32 + 1 => (step, step),
        _ => (0, 0),
    };
    let shift = if sources[0] == sources[1] { denominator_shift } else { numerator_shift };
    let result = if numerator == 0.0 || denominator == 0.0 { f64::NAN } else { scale_by_power_of_two(value, shift) };
    (result, denominator_shift != numerator_shift)
}

/// Returns the result of `V_DIV_FIXUP` before rounding, as a number and the power of two that scales it.
pub(super) fn evaluate_div_fixup([quotient, denominator, numerator]: [f64; 3], bits: u32) -> (f64, i32) {
    /// Outside the range of every format, so the rounding mode determines the result.
    const OUT_OF_RANGE_EXPONENT: i32 = 2000;

    let ratio = numerator / denominator;
    let get_exponent = |number| get_exponent_field(encode_float(number, bits), bits);
    // The exponents of two f16 values never differ by this much.
    let min_difference = if bits == 64 { -1075 } else { -150 };
    match () {
        _ if [numerator, denominator].iter().any(|number| *number == 0.0 || !number.is_finite()) => (ratio, 0),
        _ if get_exponent(numerator) - get_exponent(denominator) < min_difference => {
            (ratio.signum(), -OUT_OF_RANGE_EXPONENT)
        }
        // The refinement steps of a division that overflows subtract infinities, so they may yield a NaN.
        _ if !quotient.is_finite() => (ratio.signum(), OUT_OF_RANGE_EXPONENT),
        _ => (quotient.copysign(ratio), 0),
    }
}

impl Operation {
    /// Returns the factor of the output scale. The hardware ignores it in IEEE mode and if denormals are preserved.
    #[inline(always)]
    pub(super) fn get_output_factor(&self) -> Option<f64> {
        let is_ignored = self.mode.ieee || self.mode.preserves_output_denormals(self.result_bits);
        (self.scale != OutputScale::None && !is_ignored).then(|| [1.0, 2.0, 4.0, 0.5][self.scale as usize])
    }
}
