//! Floating-point operations on [`BitVector`]s, for a solver without a floating-point theory.
//!
//! Compares, classes, minima, maxima, flushing and the clamp are exact. The rounded arithmetic is left to a callback,
//! whose operands are normalized so that equivalent operations call it with equal arguments.

use super::bit_vector::BitVector;
use super::float_format::{encode_float, get_fraction_bits, get_infinity_bits};
use super::op::{FloatOp, MinMaxKind, Op, Operation, OutputScale};
use crate::{FloatMode, Predicate};

/// The encoding of an f16, f32 or f64.
#[derive(Clone, Copy)]
struct FloatBits<V>(V);

impl<V: BitVector> FloatBits<V> {
    fn with_number(self, number: f64) -> V {
        self.0.with_value(encode_float(number, self.0.get_bit_width()).into())
    }

    fn get_magnitude(self) -> V {
        self.0 & !self.with_number(-0.0)
    }

    fn is_nan(self) -> V {
        self.with_number(f64::INFINITY).is_unsigned_less(self.get_magnitude())
    }

    fn is_signaling_nan(self) -> V {
        self.is_nan() & !self.0.extract(get_fraction_bits(self.0.get_bit_width()) - 1, 1)
    }

    fn has_zero_exponent(self) -> V {
        (self.0 & self.0.with_value(get_infinity_bits(self.0.get_bit_width()).into())).is_zero()
    }

    /// Flushes a denormal unless `controls`, for f32 and for the other formats, preserve it.
    fn flush_denormal(self, controls: (bool, bool)) -> Self {
        match if self.0.get_bit_width() == 32 { controls.0 } else { controls.1 } {
            true => self,
            false => Self(self.has_zero_exponent().select(self.0 & self.with_number(-0.0), self.0)),
        }
    }

    fn flush_input(self, mode: FloatMode) -> Self {
        self.flush_denormal((mode.f32_input_denormals, mode.f64_f16_input_denormals))
    }

    fn flush_output(self, mode: FloatMode) -> Self {
        self.flush_denormal((mode.f32_output_denormals, mode.f64_f16_output_denormals))
    }

    fn canonicalize_nan(self) -> Self {
        Self(self.is_nan().select(self.with_number(f64::NAN), self.0))
    }

    /// Returns the condition `self < other` in the total order, in which -0 is less than +0.
    fn is_before(self, other: Self) -> V {
        let get_key = |float: Self| float.0.is_negative().select(!float.0, float.0 | float.with_number(-0.0));
        get_key(self).is_unsigned_less(get_key(other))
    }

    /// `predicate_mask` has the bits 1 for equal, 2 for greater, 4 for less and 8 for unordered.
    fn evaluate_compare(self, other: Self, predicate_mask: u8) -> V {
        let is_equal = self.0.is_equal(other.0) | (self.get_magnitude() | other.get_magnitude()).is_zero();
        let [equal, greater, less, unordered] =
            [1, 2, 4, 8].map(|bit| self.0.make_condition(predicate_mask & bit != 0));
        let ordered = is_equal.select(equal, self.is_before(other).select(less, greater));
        (self.is_nan() | other.is_nan()).select(unordered, ordered)
    }

    fn evaluate_min_max(self, kind: MinMaxKind, other: Self, has_signaling_nan: V) -> Self {
        let has_nan = self.is_nan() | other.is_nan();
        let (is_first, is_nan) = match kind {
            MinMaxKind::MinLegacy => (self.evaluate_compare(other, 4), has_nan.make_condition(false)),
            MinMaxKind::MaxLegacy => (self.evaluate_compare(other, 2), has_nan.make_condition(false)),
            MinMaxKind::Min => (has_nan.select(other.is_nan(), self.is_before(other)), has_signaling_nan),
            MinMaxKind::Max => (has_nan.select(other.is_nan(), other.is_before(self)), has_signaling_nan),
            MinMaxKind::Minimum => (self.is_before(other), has_nan),
            MinMaxKind::Maximum => (other.is_before(self), has_nan),
        };
        Self(is_nan.select(self.with_number(f64::NAN), is_first.select(self.0, other.0)))
    }

    fn is_in_classes(self, class_mask: V) -> V {
        let get_bit = |index| class_mask.extract(index, 1);
        let select_by_sign = |rank: u32| self.0.is_negative().select(get_bit(5 - rank), get_bit(6 + rank));
        let is_infinite = self.get_magnitude().is_equal(self.with_number(f64::INFINITY));
        let tiny = self.get_magnitude().is_zero().select(select_by_sign(0), select_by_sign(1));
        let number = self.has_zero_exponent().select(tiny, is_infinite.select(select_by_sign(3), select_by_sign(2)));
        self.is_nan().select(self.is_signaling_nan().select(get_bit(0), get_bit(1)), number)
    }
}

impl Operation {
    /// Returns the result of a floating-point operation on `sources`, each of which has its operand's width.
    /// `compute_arithmetic` returns the result of an operation that has no clamp or output scale.
    pub(crate) fn compute_float_result<V: BitVector>(
        &self,
        sources: [V; 3],
        compute_arithmetic: &mut impl FnMut(Operation, [V; 3]) -> V,
    ) -> V {
        let (mode, zero) = (self.mode, sources[0].make_constant(0, self.bits));
        let raw = sources.map(|source| FloatBits(source.zext_or_trunc(self.bits)));
        let get_source = |index: usize| raw[index].flush_input(mode);
        let is_quieted_snan = |index: usize| zero.make_condition(mode.ieee) & raw[index].is_signaling_nan();
        let evaluate_on_a_b =
            |kind| get_source(0).evaluate_min_max(kind, get_source(1), is_quieted_snan(0) | is_quieted_snan(1));
        let op = match self.op {
            Op::Float(op) => op,
            Op::Compare(Predicate::Float(mask)) => return get_source(0).evaluate_compare(get_source(1), mask),
            _ => panic!("expected a floating-point operation, found an integer operation"),
        };
        let unscaled = match op {
            FloatOp::Class => return raw[0].is_in_classes(raw[1].0),
            FloatOp::Pack => return get_source(1).0.concat(get_source(0).0),
            FloatOp::Convert if self.bits == self.result_bits => get_source(0),
            FloatOp::MinOrMax(kind) => evaluate_on_a_b(kind),
            FloatOp::NestedMinOrMax(first, second) => {
                evaluate_on_a_b(first).evaluate_min_max(second, get_source(2), is_quieted_snan(2))
            }
            FloatOp::Med3 => {
                let (minimum, no) = (evaluate_on_a_b(MinMaxKind::Min), zero.make_condition(false));
                let upper = evaluate_on_a_b(MinMaxKind::Max).evaluate_min_max(MinMaxKind::Min, get_source(2), no);
                let with_nan = minimum.evaluate_min_max(MinMaxKind::Min, get_source(2), is_quieted_snan(2));
                let has_nan = raw[0].is_nan() | raw[1].is_nan() | raw[2].is_nan();
                FloatBits(has_nan.select(with_nan.0, minimum.evaluate_min_max(MinMaxKind::Max, upper, no).0))
            }
            _ => {
                let arguments = [0, 1, 2].map(|index| match (op, index) {
                    (FloatOp::FromInt(_), 0) | (FloatOp::Ldexp, 1) => sources[index],
                    _ if index >= self.op.get_arity() => zero,
                    (FloatOp::DivScale, _) => raw[index].0,
                    (FloatOp::Sub, 1) => FloatBits(get_source(1).0 ^ raw[1].with_number(-0.0)).canonicalize_nan().0,
                    _ => get_source(index).canonicalize_nan().0,
                });
                let result = compute_arithmetic(
                    self.with_arithmetic(if op == FloatOp::Sub { FloatOp::Add } else { op }),
                    arguments,
                );
                if !op.has_float_result() {
                    return result;
                }
                FloatBits(result)
            }
        };
        self.apply_output_modifiers(unscaled.canonicalize_nan().flush_output(mode), compute_arithmetic)
    }

    /// Returns true unless the result is known to be the same under each rounding mode.
    pub(crate) fn depends_on_rounding(&self) -> bool {
        use FloatOp::*;
        let is_exact =
            matches!(self.op, Op::Compare(_) | Op::Float(MinOrMax(_) | NestedMinOrMax(..) | Med3 | Class | Pack));
        !is_exact || self.scale != OutputScale::None
    }

    /// Returns true if the operation neither flushes denormals nor has an output modifier.
    pub(crate) fn preserves_values(&self) -> bool {
        self.mode == self.mode.with_denormals_preserved() && !self.clamp && self.scale == OutputScale::None
    }

    /// Returns the operation `op` on this one's formats, without the modifiers and controls that arithmetic ignores.
    fn with_arithmetic(&self, op: FloatOp) -> Operation {
        let mode = FloatMode { ieee: false, dx10_clamp: false, ..self.mode };
        // A generic conversion to an integer is undefined out of range.
        let is_generic = self.is_generic && matches!(op, FloatOp::ToInt(..));
        Operation { op: Op::Float(op), clamp: false, scale: OutputScale::None, mode, is_generic, ..*self }
    }

    fn apply_output_modifiers<V: BitVector>(
        &self,
        mut result: FloatBits<V>,
        compute_arithmetic: &mut impl FnMut(Operation, [V; 3]) -> V,
    ) -> V {
        let zero = result.0.with_value(0);
        if let Some(factor) = self.get_output_factor() {
            let multiply = Operation { bits: self.result_bits, ..self.with_arithmetic(FloatOp::Mul) };
            let product =
                multiply.compute_float_result([result.0, result.with_number(factor), zero], compute_arithmetic);
            result = FloatBits(product.is_equal(result.with_number(-0.0)).select(zero, product));
        }
        if !self.clamp {
            return result.0;
        }
        let one = result.with_number(1.0);
        let clamped = result.0.is_negative().select(zero, one.is_unsigned_less(result.0).select(one, result.0));
        result.is_nan().select(if self.mode.dx10_clamp { zero } else { result.0 }, clamped)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::semantics::{ConcreteBitVector, RoundingMode, Signedness, get_low_bits_mask};

    fn generate_float(rng: &mut fastrand::Rng, bits: u32) -> u128 {
        let (infinity, one) = (get_infinity_bits(bits), encode_float(1.0, bits));
        let smallest_normal = 1 << get_fraction_bits(bits);
        let edges = [0, 1, smallest_normal - 1, smallest_normal, one - 1, one, one + 1, infinity - 1, infinity];
        let nans = [infinity + 1, encode_float(f64::NAN, bits), encode_float(f64::NAN, bits) + 1];
        let magnitude = edges.iter().chain(&nans).nth(rng.usize(..15)).copied().unwrap_or(rng.u64(..));
        u128::from(magnitude ^ u64::from(rng.bool()) << (bits - 1)) & get_low_bits_mask(bits)
    }

    #[test]
    fn matches_concrete_semantics() {
        use {FloatOp::*, MinMaxKind::*};
        let kinds = [Min, Max, Minimum, Maximum, MinLegacy, MaxLegacy];
        let arithmetic = [Add, Sub, Mul, MulLegacy, Fma, FmaLegacy, Mad, MadLegacy, Div, Med3, Fract, Ldexp, Mantissa];
        let others = [Exponent, Convert, Pack, PackTowardsZero, Class, Rcp, Rsq, Sqrt, Exp, Log, Sin, Cos, DivScale];
        let with_parameters = [
            DivFixup,
            Round(RoundingMode::Floor),
            FromInt(Signedness::Signed),
            ToInt(Signedness::Signed, RoundingMode::Trunc),
        ];
        let nested =
            itertools::iproduct!(&kinds[..4], &kinds[..4]).map(|(&first, &second)| NestedMinOrMax(first, second));
        let float_ops = itertools::chain!(arithmetic, others, with_parameters, kinds.map(MinOrMax), nested);
        let mut rng = fastrand::Rng::with_seed(1);
        for op in float_ops.map(Op::Float).chain((0..16).map(|mask| Op::Compare(Predicate::Float(mask)))) {
            for _ in 0..3000 {
                let mut operation = Operation::new(op, [16, 32, 64][rng.usize(..3)]);
                match op {
                    Op::Float(Pack) => (operation.bits, operation.result_bits) = (16, 32),
                    Op::Float(PackTowardsZero) => (operation.bits, operation.result_bits) = (32, 32),
                    Op::Float(Convert) => operation.result_bits = [16, 32, 64][rng.usize(..3)],
                    _ => {}
                }
                operation.mode = FloatMode {
                    f32_input_denormals: rng.bool(),
                    f32_output_denormals: rng.bool(),
                    f64_f16_input_denormals: rng.bool(),
                    f64_f16_output_denormals: rng.bool(),
                    dx10_clamp: rng.bool(),
                    ieee: rng.bool(),
                };
                if matches!(op, Op::Float(op) if op.has_float_result()) {
                    operation.clamp = rng.bool();
                    operation.scale = [OutputScale::None, OutputScale::Double, OutputScale::Halve][rng.usize(..3)];
                }
                let sources = [0; 3].map(|_| generate_float(&mut rng, operation.bits));
                let mut compute_arithmetic = |operation: Operation, arguments: [ConcreteBitVector; 3]| {
                    let result = operation.compute_result(arguments.map(ConcreteBitVector::value));
                    ConcreteBitVector::new(result, operation.result_bits)
                };
                let vectors = sources.map(|source| ConcreteBitVector::new(source, operation.bits));
                let actual = operation.compute_float_result(vectors, &mut compute_arithmetic);
                assert_eq!(actual.value(), operation.compute_result(sources), "{operation:?} on {sources:x?}");
            }
        }
    }
}
