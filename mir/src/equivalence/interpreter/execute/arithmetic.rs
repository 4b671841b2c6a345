//! Evaluation of an [`Operation`] in every lane.

use std::ops::Range;

use crate::Predicate;
use crate::equivalence::interpreter::sources::{Sources, get_lane_sources, has_uniform_sources};
use crate::equivalence::interpreter::word::{LaneValues, Value, Word, build_words, make_constant};
use crate::semantics::{FlagRule, FloatOp, Op, Operation, OutputScale, Signedness};

/// Returns the `bits`-bit value of `compute` in each of `lanes`. Uniform sources are computed once.
pub(super) fn map_sources(
    sources: &Sources,
    lanes: Range<usize>,
    bits: u32,
    compute: impl Fn([u128; 3]) -> u128,
) -> Value {
    if has_uniform_sources(sources) {
        return make_constant(compute(get_lane_sources(sources, 0)), bits);
    }
    if bits <= 64 && sources.iter().all(|source| source.len() <= 2) {
        compute_with_lane_arrays::<2>(sources, bits, |source_lanes, results| {
            compute_each_lane(source_lanes, results, lanes, compute)
        })
    } else {
        compute_with_lane_arrays::<4>(sources, bits, |source_lanes, results| {
            compute_each_lane(source_lanes, results, lanes, compute)
        })
    }
}

/// The words of each source, as arrays over the lanes.
type SourceLanes<'a, const WORDS: usize> = [[&'a LaneValues; WORDS]; 3];

fn compute_with_lane_arrays<const WORDS: usize>(
    sources: &Sources,
    bits: u32,
    fill: impl FnOnce(&SourceLanes<WORDS>, &mut [LaneValues; WORDS]),
) -> Value {
    let (mut buffers, mut source_lanes) = ([[None; WORDS]; 3], [[&[0; 64]; WORDS]; 3]);
    for ((source, buffers), source_lanes) in sources.iter().zip(&mut buffers).zip(&mut source_lanes) {
        for ((word, buffer), word_lanes) in source.iter().zip(buffers).zip(source_lanes) {
            *word_lanes = word.as_lanes(buffer);
        }
    }
    let mut results = [[0; 64]; WORDS];
    fill(&source_lanes, &mut results);
    build_words(bits.min(32 * WORDS as u32), |index| Word::from_lanes(results[index as usize]))
}

#[inline(always)]
fn compute_each_lane<const WORDS: usize>(
    source_lanes: &SourceLanes<WORDS>,
    results: &mut [LaneValues; WORDS],
    lanes: Range<usize>,
    compute: impl Fn([u128; 3]) -> u128,
) {
    for lane in lanes.start..lanes.end.min(64) {
        let result = compute([
            get_wide_value(&source_lanes[0], lane),
            get_wide_value(&source_lanes[1], lane),
            get_wide_value(&source_lanes[2], lane),
        ]);
        for (index, words) in results.iter_mut().enumerate() {
            words[lane] = (result >> (32 * index)) as u32;
        }
    }
}

#[inline(always)]
fn get_wide_value<const WORDS: usize>(word_lanes: &[&LaneValues; WORDS], lane: usize) -> u128 {
    let (mut value, mut index) = (0, 0);
    while index < WORDS {
        value |= u128::from(word_lanes[index][lane]) << (32 * index);
        index += 1;
    }
    value
}

/// Returns the result of `operation` in one lane. The most frequent widths get a copy in which they are constants.
#[inline]
pub(super) fn compute_scalar_result(operation: &Operation, sources: [u128; 3]) -> u128 {
    match (operation.bits, operation.result_bits) {
        (32, 32) => compute_with_width::<32>(operation, sources),
        (16, 16) => compute_with_width::<16>(operation, sources),
        (64, 64) => compute_with_width::<64>(operation, sources),
        _ => compute_with_any_width(operation, sources),
    }
}

#[inline(never)]
fn compute_with_any_width(operation: &Operation, sources: [u128; 3]) -> u128 {
    operation.compute_result(sources)
}

#[inline(never)]
fn compute_with_width<const BITS: u32>(operation: &Operation, sources: [u128; 3]) -> u128 {
    Operation { bits: BITS, result_bits: BITS, ..*operation }.compute_result(sources)
}

/// Generates a separate lane loop for each frequent operation, in which the operation and its widths are constants.
/// Each operation is written as a pattern that is also an expression. `$value` computes one lane from the constant
/// operation `$fixed` and the sources `$lane`.
macro_rules! specialize {
    (
        ($operation:ident, $sources:ident, $lanes:ident), |$fixed:ident, $lane:ident| $value:expr, $width:expr,
        $($words:literal, $bits:literal -> $result_bits:literal: $(($($op:tt)*))*;)*
    ) => {
        match ($operation.bits, $operation.result_bits, $operation.op) {
            $($(($bits, $result_bits, $($op)*) if $sources.iter().all(|source| source.len() <= $words) => {
                return compute_with_lane_arrays::<$words>($sources, $width, |source_lanes, results| {
                    compute_each_lane(source_lanes, results, $lanes, #[inline(always)] |$lane| {
                        // Built inside the loop: LLVM does not propagate the constants across the loop header.
                        let (op, clamp, scale) = ($($op)*, false, OutputScale::None);
                        let (bits, result_bits) = ($bits, $result_bits);
                        let $fixed = Operation { op, bits, result_bits, clamp, scale, ..*$operation };
                        $value
                    })
                });
            })*)*
            _ => {}
        }
    };
}

/// Returns the result of `operation` in each of `lanes`.
pub(super) fn compute_operation(operation: &Operation, sources: &Sources, lanes: Range<usize>) -> Value {
    use {FloatOp as F, Op::*, Predicate as P};
    if has_uniform_sources(sources) {
        return make_constant(compute_scalar_result(operation, get_lane_sources(sources, 0)), operation.result_bits);
    }
    if !operation.clamp && operation.scale == OutputScale::None {
        specialize! {
            (operation, sources, lanes), |operation, sources| operation.compute_result(sources), operation.result_bits,
            1, 32 -> 32: (Select) (Xor) (And) (Or) (Add) (AddCarry) (Sub) (Shl) (Lshr) (Ashr) (Mul) (Add3) (Xor3);
            1, 32 -> 32: (FunnelRight) (Perm) (Bfi) (Bfe(Signedness::Unsigned)) (MulHigh(Signedness::Unsigned));
            1, 32 -> 32: (Float(F::Mul)) (Float(F::Add)) (Float(F::Sub)) (Float(F::Fma)) (Float(F::Ldexp));
            1, 32 -> 32: (Float(F::Mantissa)) (Float(F::Exponent)) (Float(F::Rcp)) (Float(F::MinOrMax(kind)));
            1, 32 -> 1: (Compare(P::Eq)) (Compare(P::Ne)) (Compare(P::Slt)) (Compare(P::Sgt)) (Compare(P::Ult));
            1, 32 -> 1: (Compare(P::Ugt)) (Compare(P::Float(outcomes)));
            1, 16 -> 32: (Float(F::Convert));
            1, 32 -> 16: (Float(F::Convert));
            1, 16 -> 16: (Add) (Mul) (Mad) (Shl) (Lshr) (Ashr);
            1, 16 -> 16: (Float(F::Mul)) (Float(F::Add)) (Float(F::Sub)) (Float(F::Fma));
            2, 64 -> 64: (Add) (Shl) (Lshr) (Float(F::Mul)) (Float(F::Add)) (Float(F::Fma));
        }
    }
    map_sources(sources, lanes, operation.result_bits, |sources| compute_scalar_result(operation, sources))
}

/// Returns the flag in each of `lanes`, for a `rule` that does not depend on the result.
pub(super) fn compute_lane_flags(
    operation: &Operation,
    rule: FlagRule,
    sources: &Sources,
    lanes: Range<usize>,
) -> Value {
    const CARRY: FlagRule = FlagRule::Overflow(Signedness::Unsigned);
    if rule == CARRY && !has_uniform_sources(sources) {
        specialize! {
            (operation, sources, lanes), |operation, sources| operation.compute_flag(CARRY, sources, 0).into(), 1,
            1, 32 -> 32: (Op::Add) (Op::Sub);
        }
    }
    map_sources(sources, lanes, 1, |sources| operation.compute_flag(rule, sources, 0).into())
}
