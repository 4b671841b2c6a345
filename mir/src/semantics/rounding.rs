//! Floating-point operations under a directed rounding mode, and `V_DIV_FMAS` under any mode.
//!
//! Rounding twice in one direction equals rounding once, so each operation is computed as a double and then narrowed.

use rustc_apfloat::ieee::{Double, Quad, Single};
use rustc_apfloat::{Float, FloatConvert, Round, Status};

use super::concrete::sign_extend;
use super::float::{clamp_below_one, decode_source, encode_result_with_encoder, evaluate_div_fixup};
use super::float_format::{decode_float, encode_rounded, flush_denormal, to_double};
use super::op::{FloatOp, Op, Operation, RoundingMode};

impl Operation {
    /// Returns the result of [`compute_result`](Operation::compute_result) under `rounding` instead of
    /// round-to-nearest-even. Approximations and conversions to an integer ignore the rounding mode.
    pub(crate) fn compute_rounded_result(&self, sources: [u128; 3], rounding: RoundingMode) -> u128 {
        let Op::Float(op) = self.op else { return self.compute_result(sources) };
        let round = to_apfloat_round(rounding);
        let [a, b, c] = sources.map(|source| to_double(decode_source(self, source as u64)));
        let has_zero_factor = a.is_zero() || b.is_zero();
        let number = match op {
            FloatOp::MulLegacy | FloatOp::FmaLegacy if has_zero_factor => return self.compute_result(sources),
            FloatOp::Add => a.add_r(b, round).value,
            FloatOp::Sub => a.sub_r(b, round).value,
            FloatOp::Mul | FloatOp::MulLegacy => a.mul_r(b, round).value,
            FloatOp::Fma | FloatOp::FmaLegacy => a.mul_add_r(b, c, round).value,
            FloatOp::Mad | FloatOp::MadLegacy => self.compute_unfused_mad(op, [a, b, c], round),
            FloatOp::Div => a.div_r(b, round).value,
            FloatOp::Fract => {
                let fraction = a.sub_r(a.round_to_integral(Round::TowardNegative).value, round).value;
                to_double(clamp_below_one(f64::from_bits(fraction.to_bits() as u64), self.bits))
            }
            FloatOp::Ldexp => a.scalbn_r(sign_extend(sources[1], self.bits.min(32)) as i32, round),
            FloatOp::DivFixup => {
                let numbers = sources.map(|source| decode_source(self, source as u64));
                let (number, exponent) = evaluate_div_fixup(numbers, self.bits);
                to_double(number).scalbn_r(exponent, round)
            }
            FloatOp::Convert => a,
            FloatOp::FromInt(sign) => {
                Double::from_i128_r(sign.extend_value(sources[0], self.bits) as i128, round).value
            }
            _ => return self.compute_result(sources),
        };
        self.encode_rounded_result(number, round).into()
    }

    /// Returns the result of `V_DIV_FMAS` in a lane whose VCC bit is set: a fused multiply-add that also reverses the
    /// scaling of `V_DIV_SCALE`, and rounds only once.
    pub fn compute_rescaled_fma(&self, sources: [u64; 3]) -> u64 {
        self.compute_rescaled_rounded(sources, RoundingMode::NearestEven)
    }

    /// Returns the result of [`compute_rescaled_fma`](Operation::compute_rescaled_fma) under `rounding`.
    pub(crate) fn compute_rescaled_rounded(&self, sources: [u64; 3], rounding: RoundingMode) -> u64 {
        let (numbers, round) = (sources.map(|source| decode_float(source, self.bits)), to_apfloat_round(rounding));
        let [a, b, c] = numbers.map(|number| -> Quad { to_double(number).convert(&mut false).value });
        // An inexact sum is rounded to odd, so that narrowing it gives the correctly rounded result.
        let truncated = a.mul_add_r(b, c, Round::TowardZero);
        let sum = match truncated.status.contains(Status::INEXACT) {
            true => Quad::from_bits(truncated.value.to_bits() | 1),
            false => a.mul_add_r(b, c, round).value,
        };
        let scaled = sum.scalbn(2 * self.bits as i32 * if numbers[2].abs() >= 2.0 { 1 } else { -1 });
        let result = match self.bits {
            32 => FloatConvert::<Single>::convert_r(scaled, round, &mut false).value.convert(&mut false),
            _ => scaled.convert_r(round, &mut false),
        };
        self.encode_rounded_result(result.value, round)
    }

    /// Computes a multiply-add that rounds the product and flushes denormals.
    fn compute_unfused_mad(&self, op: FloatOp, sources: [Double; 3], round: Round) -> Double {
        let narrow = |number| {
            to_double(decode_float(
                flush_denormal(encode_rounded(number, self.bits, round), self.bits, false),
                self.bits,
            ))
        };
        let [a, b, c] = sources.map(narrow);
        let is_zero = op == FloatOp::MadLegacy && (a.is_zero() || b.is_zero());
        let product = if is_zero { Double::ZERO } else { narrow(a.mul_r(b, round).value) };
        narrow(product.add_r(c, round).value)
    }

    fn encode_rounded_result(&self, number: Double, round: Round) -> u64 {
        let encode = |number| encode_rounded(to_double(number), self.result_bits, round);
        encode_result_with_encoder(self, f64::from_bits(number.to_bits() as u64), encode)
    }
}

fn to_apfloat_round(rounding: RoundingMode) -> Round {
    match rounding {
        RoundingMode::Floor => Round::TowardNegative,
        RoundingMode::Ceil => Round::TowardPositive,
        RoundingMode::Trunc => Round::TowardZero,
        RoundingMode::NearestEven => Round::NearestTiesToEven,
    }
}
