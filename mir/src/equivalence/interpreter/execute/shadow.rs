//! Propagation of undefined bits and lanes through ALU operations.

use super::arithmetic::{compute_scalar_result, map_sources};
use crate::equivalence::interpreter::sources::Sources;
use crate::equivalence::interpreter::word::{Shadow, Value, Word, blend_shadows, iter_lanes, make_word_mask};
use crate::semantics::{ConcreteBitVector, FlagRule, Op, Operation, PartialValue, get_low_bits_mask};

/// Returns the bits of `source` that are undefined in every lane.
fn get_undefined_bits(source: &[Word]) -> u128 {
    source.iter().rev().fold(0, |high, word| high << 32 | u128::from(word.shadow.undefined_bits))
}

/// Sets the shadow of `result` from the shadows of `sources`.
pub(super) fn propagate_shadow(operation: &Operation, sources: &Sources, exec: u64, result: &mut Value) {
    if operation.op == Op::Select {
        return propagate_select_shadow(operation, sources, result);
    }
    let mut combined =
        Shadow::from_words(&sources[0]).union(Shadow::from_words(&sources[1])).union(Shadow::from_words(&sources[2]));
    if matches!(operation.op, Op::Float(_)) {
        combined.taint = 0;
    }
    let bits = if combined.undefined_bits == 0 {
        0
    } else {
        compute_affected_bits(operation, sources, exec) & get_low_bits_mask(operation.result_bits)
    };
    for (word, index) in result.iter_mut().zip(0..) {
        word.shadow = Shadow { undefined_bits: (bits >> (32 * index)) as u32, ..combined };
    }
    if combined.undefined_lanes & exec != 0 && result.len() > 1 && !operation.is_generic {
        narrow_undefined_lanes(operation, sources, exec, result);
    }
}

/// Refines the undefined lanes of a multiword `result`: an undefined source word affects only the bits that depend on
/// it.
fn narrow_undefined_lanes(operation: &Operation, sources: &Sources, exec: u64, result: &mut Value) {
    let mut widened = sources.clone();
    for word in widened.iter_mut().flatten().filter(|word| word.shadow.undefined_lanes & exec != 0) {
        word.shadow.undefined_bits = u32::MAX;
    }
    let affected_bits = compute_affected_bits(operation, &widened, exec);
    for (word, index) in result.iter_mut().zip(0..) {
        let bits = (affected_bits >> (32 * index)) as u32;
        if bits != u32::MAX {
            word.shadow = Shadow {
                undefined_bits: word.shadow.undefined_bits | bits,
                undefined_lanes: word.shadow.undefined_lanes & !exec,
                ..word.shadow
            };
        }
    }
}

fn propagate_select_shadow(operation: &Operation, [true_value, false_value, condition]: &Sources, result: &mut Value) {
    let (true_lanes, condition) = (condition[0].compute_nonzero_lanes(), condition[0].shadow.propagate_to_all_bits());
    for (((word, true_value), false_value), index) in result.iter_mut().zip(true_value).zip(false_value).zip(0..) {
        let shadow = match true_lanes {
            0 => false_value.shadow,
            u64::MAX => true_value.shadow,
            _ => blend_shadows(
                true_value.shadow,
                false_value.shadow,
                true_lanes,
                make_word_mask(operation.bits - 32 * index),
            ),
        };
        word.shadow = shadow.union(condition);
    }
}

/// Returns the result bits that may depend on undefined bits of `sources`.
fn compute_affected_bits(operation: &Operation, sources: &Sources, exec: u64) -> u128 {
    let masks = sources.each_ref().map(|source| get_undefined_bits(source));
    let is_fixed = |index: usize, control_mask: u128| {
        control_mask == 0
            || masks[index] & control_mask == 0 && sources[index].iter().all(|word| word.as_uniform().is_some())
    };
    let is_movement =
        operation.get_control_bit_masks().is_some_and(|masks| (0..3).all(|index| is_fixed(index, masks[index])));
    let needs_bounds = is_movement || matches!(operation.op, Op::TrailingZeros(_));
    let partial_values = [0, 1, 2].map(|index| PartialValue {
        bounds: if needs_bounds { compute_bit_bounds(&sources[index], exec) } else { [0, u128::MAX] }
            .map(ConcreteBitVector::from),
        undefined: (masks[index] != 0).then(|| masks[index].into()),
    });
    let compute_result =
        |values: [ConcreteBitVector; 3]| compute_scalar_result(operation, values.map(ConcreteBitVector::value)).into();
    match is_movement {
        true => operation.probe_undefined_bits(partial_values, compute_result).value(),
        false => operation.bound_undefined_bits(partial_values).value(),
    }
}

/// Returns the bits of `source` that are known to be set in every active lane, and those that may be set in any.
fn compute_bit_bounds(source: &Value, exec: u64) -> [u128; 2] {
    source.iter().rev().fold([0, 0], |[all, any], word| {
        let [word_all, word_any] = match word.as_uniform() {
            Some(value) => [value; 2],
            None => iter_lanes(exec.max(1))
                .fold([u32::MAX, 0], |[all, any], lane| [all & word.get_lane(lane), any | word.get_lane(lane)]),
        };
        [
            all << 32 | u128::from(word_all & !word.shadow.undefined_bits),
            any << 32 | u128::from(word_any | word.shadow.undefined_bits),
        ]
    })
}

/// Returns the shadow of the flag for `result`.
pub(super) fn compute_flag_shadow(rule: FlagRule, sources: &Sources, result: &Value) -> Shadow {
    let has_defined_one = |word: &Word| word.as_uniform().is_some_and(|value| value & !word.shadow.undefined_bits != 0);
    match rule {
        FlagRule::NonZero if result.iter().any(has_defined_one) => {
            Shadow { undefined_bits: 0, ..Shadow::from_words(result) }
        }
        FlagRule::NonZero | FlagRule::CompareTrue => Shadow::from_words(result).propagate_to_all_bits(),
        _ => Shadow::from_words(sources.iter().flatten()).propagate_to_all_bits(),
    }
}

/// Returns the lanes in which the result of `operation` is undefined.
pub(super) fn compute_undefined_lanes(operation: &Operation, sources: &Sources, lanes: std::ops::Range<usize>) -> u64 {
    map_sources(sources, lanes, 1, |sources| operation.is_undefined(sources).into())[0].compute_nonzero_lanes()
}
