//! Transfer functions: the known bits of an operation's result, given those of its sources.

use super::bits::{KnownBits, get_low_mask};
use crate::Predicate;
use crate::semantics::{Op, Operation, Signedness, ZeroInputResult};

/// Returns true if [`KnownBits::compute_for_operation`] has a transfer function for `op`.
pub(super) fn is_modeled(op: Op) -> bool {
    use Op::*;
    op.is_bitwise()
        || matches!(op, Select | Extend(_) | Pack | Shl | Lshr | Ashr | ShlOr | Bfe(_) | PackedBfe(_) | Perm)
        || matches!(op, Add | Sub | AddCarry | SubBorrow | Add3 | ShlAdd | AddShl | Mul | MulHigh(Signedness::Unsigned))
        || matches!(
            op,
            Mul24(Signedness::Unsigned) | Mad24(Signedness::Unsigned) | Min(_) | Max(_) | Min3(_) | Max3(_) | Med3(_)
        )
        || matches!(op, CountBits(_) | CountOnesAdd | LeadingZeros(_) | TrailingZeros(_) | BitIs(_) | Always(_))
        || matches!(op, Compare(_)) && !op.is_float()
}

/// Returns true if the result of `op` is unknown whenever any source other than the condition is unknown.
pub(super) fn requires_all_sources(op: Op) -> bool {
    use Op::*;
    matches!(op, Xor | Xnor | Xor3 | Add | Sub | AddCarry | SubBorrow | Add3 | Select)
}

impl KnownBits {
    /// Returns the known bits of the result of the integer `operation`. A compare produces one bit. Elements of
    /// `sources` beyond the operation's arity are ignored.
    pub fn compute_for_operation(operation: &Operation, sources: [KnownBits; 3]) -> KnownBits {
        let (op, bits, [a, b, c]) = (operation.op, operation.result_bits, sources);
        let (unknown, used) = (KnownBits::new_unknown(bits), &sources[..op.get_arity()]);
        let or = |a, b| compute_bitwise_op(&Operation::new(Op::Or, bits), &[a, b]);
        let from_condition = |condition: Option<bool>| {
            condition.map_or(unknown, |condition| KnownBits::from_constant(condition.into(), 1))
        };
        let no_carry = KnownBits::from_constant(0, 1);
        let add = |a, b| compute_add_carry(a, b, no_carry);
        let low_24 = |known_bits: KnownBits| known_bits.extract_bits(0, 24).extend_to_width(Signedness::Unsigned, bits);
        match op {
            _ if !is_modeled(op) => unknown,
            _ if used.iter().all(|source| source.get_constant().is_some()) => {
                let values = std::array::from_fn(|index| used.get(index).map_or(0, |source| source.ones.into()));
                if operation.is_undefined(values) {
                    unknown
                } else {
                    KnownBits::from_constant(operation.compute_result(values) as u64, bits)
                }
            }
            Op::Extend(sign) => a.extend_to_width(sign, bits),
            Op::Pack => a.concat_high(b),
            Op::Compare(predicate) => from_condition(evaluate_compare(predicate, a, b)),
            Op::Always(condition) => from_condition(Some(condition)),
            Op::BitIs(expected_bit) => from_condition(
                get_shift_amount(b, a.bits)
                    .and_then(|index| a.extract_bits(index, 1).get_constant())
                    .map(|bit| (bit == 1) == expected_bit),
            ),
            Op::CountBits(_) => KnownBits::from_max_value(a.bits.into(), bits),
            Op::CountOnesAdd => add(KnownBits::from_max_value(a.bits.into(), bits), b),
            Op::LeadingZeros(ZeroInputResult::MinusOne) | Op::TrailingZeros(ZeroInputResult::MinusOne) => {
                let position = KnownBits::from_max_value((a.bits - 1).into(), bits);
                if a.ones == 0 { position.intersect_with(KnownBits::from_constant(u64::MAX, bits)) } else { position }
            }
            _ if a.bits != bits => unknown,
            _ if op.is_bitwise() => compute_bitwise_op(operation, used),
            Op::Select => c.get_constant().map_or(a.intersect_with(b), |condition| if condition == 1 { a } else { b }),
            Op::Shl => compute_shift_left(a, b),
            Op::Lshr => compute_shift_right(Signedness::Unsigned, a, b),
            Op::Ashr => compute_shift_right(Signedness::Signed, a, b),
            Op::ShlOr => or(compute_shift_left(a, b), c),
            Op::Bfe(sign) => {
                get_shift_amount(c, bits).map_or(unknown, |width| compute_bit_field_extract(sign, a, b, width))
            }
            Op::PackedBfe(sign) => b
                .extract_bits(16, 7)
                .get_constant()
                .map_or(unknown, |width| compute_bit_field_extract(sign, a, b, width as u32)),
            Op::Perm => c.get_constant().map_or(unknown, |selectors| compute_permute(b.concat_high(a), selectors)),
            Op::Add => add(a, b),
            Op::AddCarry => compute_add_carry(a, b, c),
            Op::Sub => compute_add_carry(a, compute_not(b), compute_not(no_carry)),
            Op::SubBorrow => compute_add_carry(a, compute_not(b), compute_not(c)),
            Op::Add3 => add(add(a, b), c),
            Op::ShlAdd if bits < 64 => add(compute_shift_left(a, b), c),
            Op::AddShl => compute_shift_left(add(a, b), c),
            Op::Mul => compute_mul(a, b),
            Op::Mul24(_) => compute_mul(low_24(a), low_24(b)),
            Op::Mad24(_) => add(compute_mul(low_24(a), low_24(b)), c),
            Op::MulHigh(_) => KnownBits::from_max_value(
                (u128::from(a.get_possible_ones()) * u128::from(b.get_possible_ones())) >> bits,
                bits,
            ),
            Op::Min(sign) => compute_min(sign, a, b),
            Op::Min3(sign) => compute_min(sign, compute_min(sign, a, b), c),
            Op::Max(sign) => compute_max(sign, a, b),
            Op::Max3(sign) => compute_max(sign, compute_max(sign, a, b), c),
            Op::Med3(sign) => compute_median(sign, a, b, c),
            _ => unknown,
        }
    }
}

fn compute_not(value: KnownBits) -> KnownBits {
    KnownBits { zeros: value.ones, ones: value.zeros, ..value }
}

/// A result bit is known if it is equal in every truth table row that is consistent with `sources`.
fn compute_bitwise_op(operation: &Operation, sources: &[KnownBits]) -> KnownBits {
    let (bits, mut possible_values) = (operation.result_bits, [0; 2]);
    // Evaluating the operation on the input columns of the truth table yields the output column.
    let table = operation.compute_result([0xaa, 0xcc, 0xf0]) as usize;
    for row in 0..1usize << sources.len() {
        let is_set = |source: usize| row >> source & 1 != 0;
        let allows = |(index, source): (usize, &KnownBits)| if is_set(index) { !source.zeros } else { !source.ones };
        let allowed = sources.iter().enumerate().map(allows).fold(u64::MAX, |all, one| all & one);
        possible_values[table >> row & 1] |= allowed;
    }
    KnownBits::new(bits, !possible_values[1], !possible_values[0])
        .with_sign_bits(sources.iter().map(|known_bits| known_bits.sign_bits).min().unwrap_or(1))
}

/// Returns `source` as a shift amount or bit index for a value of width `bits`, if its significant bits are known.
fn get_shift_amount(source: KnownBits, bits: u32) -> Option<u32> {
    source.extract_bits(0, bits.ilog2()).get_constant().map(|amount| amount as u32)
}

fn compute_shift_left(value: KnownBits, shift: KnownBits) -> KnownBits {
    match get_shift_amount(shift, value.bits) {
        Some(shift) => KnownBits::new(value.bits, !(value.get_possible_ones() << shift), value.ones << shift)
            .with_sign_bits(value.sign_bits.saturating_sub(shift)),
        None => KnownBits::new(value.bits, get_low_mask(value.zeros.trailing_ones()), 0),
    }
}

fn compute_shift_right(sign: Signedness, value: KnownBits, shift: KnownBits) -> KnownBits {
    let shifted = |shift: u32| value.extract_bits(shift, value.bits - shift).extend_to_width(sign, value.bits);
    get_shift_amount(shift, value.bits)
        .map_or_else(|| (1..value.bits).map(shifted).fold(value, KnownBits::intersect_with), shifted)
}

fn compute_bit_field_extract(sign: Signedness, value: KnownBits, offset: KnownBits, width: u32) -> KnownBits {
    match width.min(value.bits) {
        0 => KnownBits::from_constant(0, value.bits),
        width => compute_shift_right(sign, value, offset).extract_bits(0, width).extend_to_width(sign, value.bits),
    }
}

fn compute_permute(data: KnownBits, selectors: u64) -> KnownBits {
    let [first, rest @ ..] = (selectors as u32).to_le_bytes().map(|selector| match selector {
        0..8 => data.extract_bits(8 * u32::from(selector), 8),
        8..12 => KnownBits::new_unknown(8),
        _ => KnownBits::from_constant(if selector == 12 { 0 } else { 0xff }, 8),
    });
    rest.into_iter().fold(first, KnownBits::concat_high)
}

/// The carry into a bit is known if it is equal for the minimum and the maximum sum.
fn compute_add_carry(a: KnownBits, b: KnownBits, carry: KnownBits) -> KnownBits {
    let carries = |a: u64, b: u64, carry: u64| a.wrapping_add(b).wrapping_add(carry) ^ a ^ b;
    let (min_carries, max_carries) = (
        carries(a.ones, b.ones, carry.ones),
        carries(a.get_possible_ones(), b.get_possible_ones(), carry.get_possible_ones()),
    );
    let (known, value) =
        ((a.zeros | a.ones) & (b.zeros | b.ones) & !(min_carries ^ max_carries), a.ones ^ b.ones ^ min_carries);
    KnownBits::new(a.bits, known & !value, known & value).with_sign_bits(a.sign_bits.min(b.sign_bits) - 1)
}

fn compute_mul(a: KnownBits, b: KnownBits) -> KnownBits {
    let high = KnownBits::from_max_value(u128::from(a.get_possible_ones()) * u128::from(b.get_possible_ones()), a.bits);
    KnownBits::new(a.bits, high.zeros | get_low_mask(a.zeros.trailing_ones() + b.zeros.trailing_ones()), 0)
}

/// Refines `value` with the fact that it is in the range `low..=high`.
fn refine_with_range(value: KnownBits, low: i128, high: i128) -> KnownBits {
    let significant_bits = |end: i128| 128 - (end ^ end >> 127).leading_zeros();
    let (bits, shared) = (value.bits, !get_low_mask(128 - (low ^ high).leading_zeros()));
    KnownBits::new(bits, value.zeros | shared & !low as u64, value.ones | shared & low as u64)
        .with_sign_bits(value.sign_bits.max(bits.saturating_sub(significant_bits(low).max(significant_bits(high)))))
}

fn compute_min(sign: Signedness, a: KnownBits, b: KnownBits) -> KnownBits {
    let ((a_low, a_high), (b_low, b_high)) = (a.get_range(sign), b.get_range(sign));
    refine_with_range(a.intersect_with(b), a_low.min(b_low), a_high.min(b_high))
}

fn compute_max(sign: Signedness, a: KnownBits, b: KnownBits) -> KnownBits {
    compute_not(compute_min(sign, compute_not(a), compute_not(b)))
}

fn compute_median(sign: Signedness, a: KnownBits, b: KnownBits, c: KnownBits) -> KnownBits {
    let ranges = [a, b, c].map(|source| source.get_range(sign));
    let middle = |[a, b, c]: [i128; 3]| a.min(b).max(a.max(b).min(c));
    refine_with_range(
        a.intersect_with(b).intersect_with(c),
        middle(ranges.map(|range| range.0)),
        middle(ranges.map(|range| range.1)),
    )
}

fn evaluate_compare(predicate: Predicate, a: KnownBits, b: KnownBits) -> Option<bool> {
    let less = |sign: Signedness, a: KnownBits, b: KnownBits| {
        let ((a_low, a_high), (b_low, b_high)) = (a.get_range(sign), b.get_range(sign));
        (a_high < b_low || a_low >= b_high).then_some(a_high < b_low)
    };
    let is_less = |a, b| less(Signedness::Signed, a, b) == Some(true);
    match predicate {
        Predicate::Ne => (a.zeros & b.ones | a.ones & b.zeros != 0 || is_less(a, b) || is_less(b, a)).then_some(true),
        Predicate::Ult => less(Signedness::Unsigned, a, b),
        Predicate::Slt => less(Signedness::Signed, a, b),
        Predicate::Ugt | Predicate::Sgt => evaluate_compare(predicate.get_swapped_predicate(), b, a),
        Predicate::Float(_) => None,
        _ => evaluate_compare(predicate.get_inverse(), a, b).map(|condition| !condition),
    }
}
