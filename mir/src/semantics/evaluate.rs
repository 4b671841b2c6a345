//! Evaluation of an [`Operation`] on concrete values.

use super::concrete::ConcreteBitVector;
use super::float;
use super::op::{FlagRule, FloatOp, Op, Operation};
use crate::{InstrFlags, Predicate};

#[inline(always)]
fn to_bit_vectors([a, b, c]: [u128; 3]) -> [ConcreteBitVector; 3] {
    [a.into(), b.into(), c.into()]
}

impl Operation {
    /// Returns the result for `sources`, which have no bits set above their widths. A compare returns 1 or 0, and every
    /// computed NaN is the default quiet NaN.
    #[inline(always)]
    pub fn compute_result(&self, sources: [u128; 3]) -> u128 {
        match self.op {
            Op::Float(op) => {
                float::evaluate_float_op(self, op, [sources[0] as u64, sources[1] as u64, sources[2] as u64]).into()
            }
            Op::Compare(Predicate::Float(predicate_mask)) => {
                float::evaluate_compare(self, predicate_mask, sources[0] as u64, sources[1] as u64).into()
            }
            _ => self.compute_integer_result(to_bit_vectors(sources)).value(),
        }
    }

    /// Returns the flag under `rule`. `result` is the value of [`compute_result`](Operation::compute_result).
    #[inline(always)]
    pub fn compute_flag(&self, rule: FlagRule, sources: [u128; 3], result: u128) -> bool {
        match rule {
            FlagRule::Scaled => float::evaluate_div_scale(self, sources.map(|source| source as u64)).1,
            _ => self.compute_integer_flag(rule, to_bit_vectors(sources), result.into()).to_bool(),
        }
    }

    /// Returns true if the result for `sources` is undefined regardless of the instruction's flags.
    pub fn is_undefined(&self, sources: [u128; 3]) -> bool {
        match self.op {
            Op::Float(FloatOp::ToInt(sign, _)) => {
                self.is_generic && !float::is_in_integer_range(self, sign, sources[0] as u64)
            }
            _ => self.is_integer_result_undefined(to_bit_vectors(sources)).to_bool(),
        }
    }

    /// Returns true if `flags` make the result for `sources` poison.
    pub fn is_poison(&self, flags: InstrFlags, sources: [u128; 3]) -> bool {
        self.violates_poison_flags(flags, to_bit_vectors(sources), self.compute_result(sources).into()).to_bool()
    }
}
