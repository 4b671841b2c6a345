//! Propagation of undefined bits through an [`Operation`], generic over [`BitVector`].

use super::bit_vector::BitVector;
use super::op::{FloatOp, Op, Operation};

/// A source that may have undefined bits.
#[derive(Clone, Copy)]
pub(crate) struct PartialValue<V> {
    /// The bits that are known to be set, and those that may be set.
    pub bounds: [V; 2],
    /// The mask of the undefined bits, or `None` if there are none.
    pub undefined: Option<V>,
}

impl<V: BitVector> PartialValue<V> {
    fn get_undefined_bits(self) -> V {
        self.undefined.unwrap_or_else(|| self.bounds[0].with_value(0))
    }
}

impl Operation {
    /// If the operation only moves and combines bits, returns the mask of each source's bits that control the movement.
    pub(crate) fn get_control_bit_masks(&self) -> Option<[u128; 3]> {
        let amount = if self.is_generic { u128::MAX } else { u128::from(self.bits - 1) };
        Some(match self.op {
            op if op.is_bitwise() => [0; 3],
            Op::Extend(_) | Op::AnyExtend | Op::Truncate | Op::Pack | Op::ReverseBits | Op::ReverseBytes => [0; 3],
            Op::Shl | Op::Lshr | Op::Ashr | Op::ShlOr | Op::SetBit(_) | Op::BitIs(_) => [0, amount, 0],
            Op::FunnelLeft | Op::FunnelRight | Op::AlignByte => [0, 0, amount],
            Op::Perm => [0, 0, u128::MAX],
            Op::PackedBfe(_) => [0, u128::MAX, 0],
            Op::Bfe(_) => [0, amount, amount],
            _ => return None,
        })
    }

    /// Returns the result bits that change when the undefined bits of one source are flipped, with each other source at
    /// its lower and upper bound. The bits of [`get_control_bit_masks`](Self::get_control_bit_masks) must be fixed.
    pub(crate) fn probe_undefined_bits<V: BitVector>(
        &self,
        sources: [PartialValue<V>; 3],
        compute_result: impl Fn([V; 3]) -> V,
    ) -> V {
        let mut affected_bits = sources[0].bounds[0].make_constant(0, self.result_bits);
        for (index, undefined) in (0..3).filter_map(|index| Some((index, sources[index].undefined?))) {
            for corner in (0..1 << self.op.get_arity()).filter(|corner| corner >> index & 1 == 0) {
                let mut values = [0, 1, 2].map(|source| sources[source].bounds[corner >> source & 1]);
                let low = compute_result(values);
                values[index] = values[index] | undefined;
                affected_bits = affected_bits | low ^ compute_result(values);
            }
        }
        affected_bits
    }

    /// Returns an upper bound of the result bits that depend on undefined bits of `sources`.
    pub(crate) fn bound_undefined_bits<V: BitVector>(&self, sources: [PartialValue<V>; 3]) -> V {
        let [a, b, c] = sources.map(PartialValue::get_undefined_bits);
        let zero = a.make_constant(0, self.result_bits);
        let propagate_upward = |masks: &[V]| {
            let bits = masks.iter().fold(zero, |bits, mask| bits | mask.zext_or_trunc(self.result_bits));
            bits | (zero - bits)
        };
        let all_ones_if_any = |mask: V| mask.is_zero().select(zero, !zero);
        let truncate_factor = |mask: V| mask.zext_or_trunc(24);
        match self.op {
            Op::Add | Op::Sub | Op::Add3 | Op::AddCarry | Op::SubBorrow | Op::XorAdd => propagate_upward(&[a, b, c]),
            Op::Mul | Op::Mad | Op::MadWide(_) => propagate_upward(&[a, b, c]),
            Op::TrailingZeros(_) => {
                let known_ones = sources[0].bounds[0];
                all_ones_if_any(a & !known_ones & (known_ones - known_ones.with_value(1)))
            }
            Op::MulHigh24(_) => all_ones_if_any(truncate_factor(a) | truncate_factor(b)),
            Op::Mul24(_) | Op::Mad24(_) => propagate_upward(&[truncate_factor(a), truncate_factor(b), c]),
            Op::Shl | Op::ShlAdd | Op::ShlOr => propagate_upward(&[a, c]) | all_ones_if_any(b),
            Op::AddShl => propagate_upward(&[a, b]) | all_ones_if_any(c),
            Op::Float(FloatOp::Pack) => {
                all_ones_if_any(a) & zero.with_value(0xffff) | all_ones_if_any(b) << zero.with_value(16)
            }
            _ => all_ones_if_any(a) | all_ones_if_any(b) | all_ones_if_any(c),
        }
    }
}
