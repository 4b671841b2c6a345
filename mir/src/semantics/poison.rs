//! The conditions under which a result is undefined or poison, generic over [`BitVector`].

use super::bit_vector::BitVector;
use super::float_format::get_infinity_bits;
use super::integer::{clamp_amount, make_low_bits_mask, wrap_shift_amount};
use super::op::{FloatOp, Op, Operation, Signedness, ZeroInputResult};
use crate::InstrFlags;

/// The flags that make a result poison if the sources violate them, as in LLVM's `hasPoisonGeneratingFlags`.
pub const POISON_GENERATING_FLAGS: InstrFlags =
    INTEGER_POISON_FLAGS.union(InstrFlags::NO_NANS).union(InstrFlags::NO_INFS);

/// The [`POISON_GENERATING_FLAGS`] of integer and pointer operations.
///
/// [`Operation::violates_poison_flags`] does not model `nusw`, `samesign` or `inbounds`, and treats them as satisfied.
pub const INTEGER_POISON_FLAGS: InstrFlags = InstrFlags::NO_UNSIGNED_WRAP
    .union(InstrFlags::NO_SIGNED_WRAP)
    .union(InstrFlags::NO_UNSIGNED_SIGNED_WRAP)
    .union(InstrFlags::EXACT)
    .union(InstrFlags::DISJOINT)
    .union(InstrFlags::NON_NEGATIVE)
    .union(InstrFlags::SAME_SIGN)
    .union(InstrFlags::IN_BOUNDS);

impl Operation {
    /// Returns the condition that an integer operation has no defined result for `sources`, regardless of its flags:
    /// for example, a division by zero or a generic shift by the width or more. It is false for floating-point
    /// operations.
    pub fn is_integer_result_undefined<V: BitVector>(&self, sources: [V; 3]) -> V {
        let is_at_least = |amount: V, limit: u32| {
            let clamped = clamp_amount(amount, limit, 8);
            clamped.is_equal(clamped.with_value(limit.into()))
        };
        match self.op {
            Op::Shl | Op::Lshr | Op::Ashr | Op::ShlSat(_) if self.is_generic => is_at_least(sources[1], self.bits),
            Op::Bfe(_) if self.is_generic => {
                let [offset, width] = [sources[1], sources[2]].map(|amount| clamp_amount(amount, self.bits + 1, 9));
                is_at_least(offset + width, self.bits + 1)
            }
            Op::ShlAdd if self.bits == 64 => is_at_least(sources[1], 5),
            Op::Div(Signedness::Unsigned) | Op::Rem(Signedness::Unsigned) => sources[1].is_zero(),
            Op::Div(sign) | Op::Rem(sign) => {
                let ([a, b, _], (min_value, _)) = (self.resize_sources(sources), sign.get_min_max_values(self.bits));
                b.is_zero() | a.is_equal(a.with_value(min_value)) & (!b).is_zero()
            }
            Op::LeadingZeros(ZeroInputResult::Undefined) | Op::TrailingZeros(ZeroInputResult::Undefined) => {
                sources[0].is_zero()
            }
            _ => sources[0].make_condition(false),
        }
    }

    /// Returns false if no sources can violate `flags`.
    pub fn may_violate_poison_flags(&self, flags: InstrFlags) -> bool {
        flags.intersects(self.get_modeled_flags())
    }

    /// Returns the flags that [`violates_poison_flags`](Self::violates_poison_flags) tests for this operation.
    pub fn get_modeled_flags(&self) -> InstrFlags {
        match self.op {
            Op::Float(op) if op.has_float_result() => {
                InstrFlags::NO_NANS | InstrFlags::NO_INFS | InstrFlags::NO_SIGNED_ZEROS
            }
            op if op.is_float() => InstrFlags::NO_NANS | InstrFlags::NO_INFS,
            Op::Add | Op::Sub | Op::Mul | Op::Shl => InstrFlags::NO_UNSIGNED_WRAP | InstrFlags::NO_SIGNED_WRAP,
            Op::Or => InstrFlags::DISJOINT,
            Op::Lshr | Op::Ashr => InstrFlags::EXACT,
            Op::Extend(Signedness::Unsigned) => InstrFlags::NON_NEGATIVE,
            _ => InstrFlags::empty(),
        }
    }

    /// Returns the condition that `sources`, or the `result` computed from them, violate `flags`, so that a rewrite may
    /// produce any value. This covers [`POISON_GENERATING_FLAGS`], and a zero result under `nsz`.
    pub fn violates_poison_flags<V: BitVector>(&self, flags: InstrFlags, sources: [V; 3], result: V) -> V {
        if self.op.is_float() {
            return self.violates_fast_math_flags(flags, sources, result);
        }
        let [a, b, _] = self.resize_sources(sources);
        match self.op {
            Op::Add | Op::Sub | Op::Mul | Op::Shl => {
                [(InstrFlags::NO_UNSIGNED_WRAP, Signedness::Unsigned), (InstrFlags::NO_SIGNED_WRAP, Signedness::Signed)]
                    .into_iter()
                    .filter(|&(flag, _)| flags.contains(flag))
                    .fold(a.make_condition(false), |is_poison, (_, sign)| is_poison | self.has_overflow(sign, sources))
            }
            Op::Or if flags.contains(InstrFlags::DISJOINT) => !(a & b).is_zero(),
            Op::Lshr | Op::Ashr if flags.contains(InstrFlags::EXACT) => {
                !(a & make_low_bits_mask(wrap_shift_amount(sources[1], self.bits))).is_zero()
            }
            Op::Extend(Signedness::Unsigned) if flags.contains(InstrFlags::NON_NEGATIVE) => a.is_negative(),
            _ => a.make_condition(false),
        }
    }

    fn violates_fast_math_flags<V: BitVector>(&self, flags: InstrFlags, sources: [V; 3], result: V) -> V {
        let float_source_count = match self.op {
            Op::Float(FloatOp::FromInt(_)) => 0,
            Op::Float(FloatOp::Ldexp | FloatOp::Class) => 1,
            op => op.get_arity(),
        };
        let has_flag = |flag| result.make_condition(flags.contains(flag));
        let is_excluded = |value: V, bits: u32| {
            let magnitude = value.zext_or_trunc(bits - 1);
            let infinity = magnitude.with_value(get_infinity_bits(bits).into());
            has_flag(InstrFlags::NO_NANS) & infinity.is_unsigned_less(magnitude)
                | has_flag(InstrFlags::NO_INFS) & magnitude.is_equal(infinity)
        };
        let is_result_excluded = match self.op {
            Op::Float(op) if op.has_float_result() => {
                // The clamp follows the operation that `nsz` applies to, so it determines the sign of a zero.
                let has_open_sign = has_flag(InstrFlags::NO_SIGNED_ZEROS) & result.make_condition(!self.clamp);
                is_excluded(result, self.result_bits)
                    | has_open_sign & result.zext_or_trunc(self.result_bits - 1).is_zero()
            }
            _ => result.make_condition(false),
        };
        let float_sources = sources[..float_source_count].iter();
        float_sources.fold(is_result_excluded, |is_poison, &source| is_poison | is_excluded(source, self.bits))
    }
}
