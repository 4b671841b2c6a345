//! Integer operations of up to 128 bits, generic over [`BitVector`].
//!
//! The code branches only on opcodes and widths. The dispatch is inlined, so a caller with a constant operation gets
//! only that operation's arithmetic.

use super::bit_vector::BitVector;
use super::concrete::{get_low_bits_mask, sign_extend};
use super::op::{FlagRule, Op, Operation, Signedness, ZeroInputResult};
use crate::Predicate;

impl Signedness {
    /// Extends the low `bits` bits of `value` to 128 bits.
    #[inline(always)]
    pub fn extend_value(self, value: u128, bits: u32) -> u128 {
        if self == Signedness::Signed { sign_extend(value, bits) as u128 } else { value & get_low_bits_mask(bits) }
    }

    /// Returns the bit patterns of the minimum and maximum `bits`-bit integers.
    #[inline(always)]
    pub fn get_min_max_values(self, bits: u32) -> (u128, u128) {
        let min_value = u128::from(self == Signedness::Signed) << (bits - 1);
        (min_value, get_low_bits_mask(bits) ^ min_value)
    }

    #[inline(always)]
    fn extend_or_truncate<V: BitVector>(self, value: V, width: u32) -> V {
        if self == Signedness::Signed { value.sext_or_trunc(width) } else { value.zext_or_trunc(width) }
    }

    #[inline(always)]
    fn is_negative<V: BitVector>(self, value: V) -> V {
        if self == Signedness::Signed { value.is_negative() } else { value.make_condition(false) }
    }

    #[inline(always)]
    fn is_less_than<V: BitVector>(self, a: V, b: V) -> V {
        if self == Signedness::Signed { a.is_signed_less(b) } else { a.is_unsigned_less(b) }
    }

    #[inline(always)]
    fn compute_min<V: BitVector>(self, a: V, b: V) -> V {
        self.is_less_than(a, b).select(a, b)
    }

    #[inline(always)]
    fn compute_max<V: BitVector>(self, a: V, b: V) -> V {
        self.is_less_than(a, b).select(b, a)
    }

    /// Returns the low `width` bits of the exact product.
    #[inline(always)]
    fn multiply_extended<V: BitVector>(self, a: V, b: V, width: u32) -> V {
        self.extend_or_truncate(a, width) * self.extend_or_truncate(b, width)
    }

    #[inline(always)]
    fn multiply_low_24_bits<V: BitVector>(self, a: V, b: V, width: u32) -> V {
        self.multiply_extended(a.zext_or_trunc(24), b.zext_or_trunc(24), width)
    }

    #[inline(always)]
    fn shift_right<V: BitVector>(self, value: V, amount: V) -> V {
        if self == Signedness::Signed { value.ashr(amount) } else { value >> amount }
    }
}

impl Operation {
    /// Returns the [`result_bits`](Operation::result_bits)-bit result of an integer operation.
    ///
    /// Each source is an unsigned value of any width, and a source that the instruction lacks is 0. The result is
    /// arbitrary if [`is_integer_result_undefined`](Operation::is_integer_result_undefined).
    ///
    /// # Panics
    ///
    /// If the operation [`is_float`](Op::is_float).
    #[inline(always)]
    pub fn compute_integer_result<V: BitVector>(&self, sources: [V; 3]) -> V {
        let (bits, result_bits) = (self.bits, self.result_bits);
        let [a, b, c] = self.resize_sources(sources);
        // A shift amount can be wider than the shifted value, so it is taken from `sources`.
        let result = match self.op {
            Op::Mov | Op::AnyExtend | Op::Truncate => a,
            Op::Extend(sign) => sign.extend_or_truncate(a, result_bits),
            Op::Pack => b.concat(a),
            Op::PackSat(sign) => truncate_saturating(sign, b).concat(truncate_saturating(sign, a)),
            Op::Select => sources[2].is_zero().select(b, a),

            Op::Not => !a,
            Op::And => a & b,
            Op::Or => a | b,
            Op::Xor => a ^ b,
            Op::AndNot => a & !b,
            Op::OrNot => a | !b,
            Op::Nand => !(a & b),
            Op::Nor => !(a | b),
            Op::Xnor => !(a ^ b),
            Op::Or3 => a | b | c,
            Op::Xor3 => a ^ b ^ c,
            Op::AndOr => a & b | c,
            Op::Bfi => select_bits(a, b, c),
            Op::BitOp3(table) => evaluate_truth_table(table, a, b, c),

            Op::Shl => a << wrap_shift_amount(sources[1], bits),
            Op::Lshr => a >> wrap_shift_amount(sources[1], bits),
            Op::Ashr => a.ashr(wrap_shift_amount(sources[1], bits)),
            Op::ShlOr => a << wrap_shift_amount(sources[1], bits) | c,
            Op::FunnelRight => funnel_shift_right(a, b, wrap_shift_amount(sources[2], bits)),
            Op::FunnelLeft => funnel_shift_right(a, b, a.with_value(bits.into()) - wrap_shift_amount(sources[2], bits)),
            Op::AlignByte => funnel_shift_right(a, b, (c & c.with_value(3)) * c.with_value(8)),
            Op::Perm => permute_bytes(a.zext_or_trunc(32).concat(b.zext_or_trunc(32)), c),
            Op::Bfe(sign) => {
                let field_width = match self.is_generic {
                    true => clamp_amount(sources[2], bits, bits),
                    false => wrap_shift_amount(sources[2], bits),
                };
                extract_bit_field(sign, a, wrap_shift_amount(sources[1], bits), field_width)
            }
            Op::PackedBfe(sign) => {
                let field_width = clamp_amount(sources[1].zext_or_trunc(32).extract(16, 7), bits, bits);
                extract_bit_field(sign, a, wrap_shift_amount(sources[1], bits), field_width)
            }
            Op::Bfm => {
                make_low_bits_mask(wrap_shift_amount(a, result_bits)) << wrap_shift_amount(sources[1], result_bits)
            }
            Op::SetBit(bit_value) => {
                let bit = a.with_value(1) << wrap_shift_amount(sources[1], bits);
                if bit_value { a | bit } else { a & !bit }
            }
            Op::ReverseBits => a.reverse_bits(),
            Op::ReverseBytes => {
                let padded_bits = bits.next_multiple_of(8);
                a.zext_or_trunc(padded_bits).reverse_bytes().extract(padded_bits - bits, bits)
            }
            Op::ReplicateBits => resize_bit_groups(a, 1, 2, result_bits),
            Op::WholeQuads => resize_bit_groups(a, 4, 4, result_bits),
            Op::QuadMask => resize_bit_groups(a, 4, 1, result_bits),

            Op::Add => a + b,
            Op::Sub => a - b,
            Op::AddCarry | Op::Add3 => a + b + c,
            Op::SubBorrow => a - b - c,
            Op::AddSat(sign) | Op::SubSat(sign) | Op::ShlSat(sign) => self.compute_saturated_result(sign, sources),
            Op::ShlAdd if bits == 64 => (a << (b & b.with_value(7))) + c,
            Op::ShlAdd => (a << wrap_shift_amount(sources[1], bits)) + c,
            Op::AddShl => (a + b) << wrap_shift_amount(sources[2], bits),
            Op::XorAdd => (a ^ b) + c,
            Op::Mul => a * b,
            Op::Mad => a * b + c,
            Op::MulHigh(sign) => compute_mul_high(sign, a, b),
            Op::Mul24(sign) => sign.multiply_low_24_bits(a, b, bits),
            Op::MulHigh24(sign) => sign.multiply_low_24_bits(a, b, 64).extract(32, 32),
            Op::Mad24(sign) => sign.multiply_low_24_bits(a, b, bits) + c,
            Op::MadWide(sign) => self.compute_wide_mad(sign, sources, result_bits),
            Op::Div(sign) => compute_quotient(sign, a, b),
            Op::Rem(sign) => a - compute_quotient(sign, a, b) * b,
            Op::Abs => negate_if(a.is_negative(), a),
            Op::AbsOfDifference => negate_if((a - b).is_negative(), a - b),
            Op::Distance(sign) => negate_if(sign.is_less_than(a, b), a - b) + c,
            Op::Min(sign) => sign.compute_min(a, b),
            Op::Max(sign) => sign.compute_max(a, b),
            Op::Min3(sign) => sign.compute_min(sign.compute_min(a, b), c),
            Op::Max3(sign) => sign.compute_max(sign.compute_max(a, b), c),
            Op::Med3(sign) => sign.compute_max(sign.compute_min(a, b), sign.compute_min(sign.compute_max(a, b), c)),
            Op::MinMax(sign) => sign.compute_max(sign.compute_min(a, b), c),
            Op::MaxMin(sign) => sign.compute_min(sign.compute_max(a, b), c),
            Op::CountBits(true) => a.count_ones(),
            Op::CountBits(false) => (!a).count_ones(),
            Op::CountOnesAdd => a.count_ones() + b,
            Op::LeadingZeros(on_zero) => finalize_bit_count(a.count_leading_zeros(), on_zero, result_bits),
            Op::TrailingZeros(on_zero) => finalize_bit_count(a.count_trailing_zeros(), on_zero, result_bits),
            Op::TrailingOnes => finalize_bit_count((!a).count_trailing_zeros(), ZeroInputResult::MinusOne, result_bits),
            Op::LeadingSignBits => {
                let count = a.is_negative().select(!a, a).count_leading_zeros();
                finalize_bit_count(count, ZeroInputResult::MinusOne, result_bits)
            }

            Op::Compare(predicate) => evaluate_compare(predicate, a, b),
            Op::Always(value) => a.make_condition(value),
            Op::BitIs(bit_value) => {
                (a >> wrap_shift_amount(sources[1], bits)).extract(0, 1).is_equal(a.make_condition(bit_value))
            }
            Op::Float(_) => panic!("expected an integer operation, found a floating-point operation"),
        };
        result.zext_or_trunc(result_bits)
    }

    /// Returns the condition that an integer operation defines under `rule`. `result` is its result for `sources`.
    ///
    /// # Panics
    ///
    /// If `rule` is [`FlagRule::Scaled`], which only a floating-point operation has.
    #[inline(always)]
    pub fn compute_integer_flag<V: BitVector>(&self, rule: FlagRule, sources: [V; 3], result: V) -> V {
        let [a, b, _] = self.resize_sources(sources);
        match (rule, self.op) {
            (FlagRule::CompareTrue | FlagRule::NonZero, _) => !result.is_zero(),
            (FlagRule::Overflow(sign), _) => self.has_overflow(sign, sources),
            (FlagRule::FirstSourceSelected, Op::Min(sign)) => sign.is_less_than(a, b),
            (FlagRule::FirstSourceSelected, Op::Max(sign)) => !sign.is_less_than(a, b),
            (FlagRule::FirstSourceSelected, _) => a.make_condition(false),
            (FlagRule::Negative, _) => self.compute_wide_mad(Signedness::Signed, sources, 65).is_negative(),
            (FlagRule::Scaled, _) => panic!("expected an integer flag rule, found FlagRule::Scaled"),
        }
    }

    /// Zero-extends or truncates each source to [`bits`](Operation::bits) bits.
    #[inline(always)]
    pub(super) fn resize_sources<V: BitVector>(&self, [a, b, c]: [V; 3]) -> [V; 3] {
        [a.zext_or_trunc(self.bits), b.zext_or_trunc(self.bits), c.zext_or_trunc(self.bits)]
    }

    /// Returns the low `width` bits of the exact value of [`Op::MadWide`].
    #[inline(always)]
    fn compute_wide_mad<V: BitVector>(&self, sign: Signedness, sources: [V; 3], width: u32) -> V {
        let ([a, b, _], addend) = (self.resize_sources(sources), sources[2].zext_or_trunc(self.result_bits));
        sign.multiply_extended(a, b, width) + sign.extend_or_truncate(addend, width)
    }

    fn compute_saturated_result<V: BitVector>(&self, sign: Signedness, sources: [V; 3]) -> V {
        let ([a, b, _], (min_value, max_value)) = (self.resize_sources(sources), sign.get_min_max_values(self.bits));
        let limit = match self.op {
            Op::SubSat(Signedness::Unsigned) => a.with_value(0),
            _ => sign.is_negative(a).select(a.with_value(min_value), a.with_value(max_value)),
        };
        let wrapped = match self.op {
            Op::AddSat(_) => a + b,
            Op::SubSat(_) => a - b,
            _ => a << wrap_shift_amount(sources[1], self.bits),
        };
        self.has_overflow(sign, sources).select(limit, wrapped)
    }

    /// Returns the condition that the exact result of an addition, subtraction, multiplication or left shift does not
    /// fit.
    #[inline(always)]
    pub(super) fn has_overflow<V: BitVector>(&self, sign: Signedness, sources: [V; 3]) -> V {
        let (bits, [a, b, c]) = (self.bits, self.resize_sources(sources));
        match self.op {
            Op::Add | Op::AddSat(_) => has_add_overflow(sign, a, b, a.with_value(0)),
            Op::AddCarry => has_add_overflow(sign, a, b, c),
            Op::Sub | Op::SubSat(_) => has_sub_overflow(sign, a, b, a.with_value(0)),
            Op::SubBorrow => has_sub_overflow(sign, a, b, c),
            Op::Mul => !compute_mul_high(sign, a, b).is_equal(sign.is_negative(a * b).sext_or_trunc(bits)),
            Op::Shl | Op::ShlSat(_) => {
                let amount = wrap_shift_amount(sources[1], bits);
                !sign.shift_right(a << amount, amount).is_equal(a)
            }
            Op::ShlAdd => {
                let amount = wrap_shift_amount(sources[1], bits);
                !((a << amount) >> amount).is_equal(a)
                    | has_add_overflow(Signedness::Unsigned, a << amount, c, a.with_value(0))
            }
            Op::MadWide(_) => {
                let width = (self.result_bits.max(2 * bits) + 1).min(128);
                let sum = self.compute_wide_mad(Signedness::Unsigned, sources, width);
                !(sum >> sum.with_value(self.result_bits.into())).is_zero()
            }
            _ => a.make_condition(false),
        }
    }
}

/// A narrower shift amount is extended to this width, so that it can be compared with any bit width.
const MIN_AMOUNT_BITS: u32 = 8;

/// Returns `amount % bits` as a `bits`-bit value.
#[inline(always)]
pub(super) fn wrap_shift_amount<V: BitVector>(amount: V, bits: u32) -> V {
    if bits.is_power_of_two() {
        return amount.zext_or_trunc(bits) & amount.make_constant((bits - 1).into(), bits);
    }
    compute_remainder(amount, bits)
}

#[cold]
fn compute_remainder<V: BitVector>(amount: V, bits: u32) -> V {
    let amount = amount.zext_or_trunc(amount.get_bit_width().max(MIN_AMOUNT_BITS));
    let modulus = amount.with_value(bits.into());
    (amount - amount.udiv(modulus) * modulus).zext_or_trunc(bits)
}

/// Returns `min(amount, limit)` as a `width`-bit value. `limit` is at most 255.
#[inline(always)]
pub(super) fn clamp_amount<V: BitVector>(amount: V, limit: u32, width: u32) -> V {
    let amount = amount.zext_or_trunc(amount.get_bit_width().max(MIN_AMOUNT_BITS));
    Signedness::Unsigned.compute_min(amount, amount.with_value(limit.into())).zext_or_trunc(width)
}

/// Returns a mask of the low `bit_count` bits, at the width of `bit_count`.
#[inline(always)]
pub(super) fn make_low_bits_mask<V: BitVector>(bit_count: V) -> V {
    !(bit_count.with_value(u128::MAX) << bit_count)
}

#[inline(always)]
fn negate_if<V: BitVector>(condition: V, value: V) -> V {
    condition.select(value.with_value(0) - value, value)
}

#[inline(always)]
fn select_bits<V: BitVector>(mask: V, true_bits: V, false_bits: V) -> V {
    mask & true_bits | !mask & false_bits
}

#[inline(always)]
fn has_add_overflow<V: BitVector>(sign: Signedness, a: V, b: V, carry: V) -> V {
    let sum = a + b + carry;
    if sign == Signedness::Signed { (a ^ sum) & (b ^ sum) } else { a & b | (a | b) & !sum }.is_negative()
}

/// A subtraction adds the complement, and borrows if that addition does not carry.
#[inline(always)]
fn has_sub_overflow<V: BitVector>(sign: Signedness, a: V, b: V, borrow: V) -> V {
    let has_overflow = has_add_overflow(sign, a, !b, borrow ^ borrow.with_value(1));
    if sign == Signedness::Signed { has_overflow } else { !has_overflow }
}

#[inline(always)]
fn evaluate_compare<V: BitVector>(predicate: Predicate, a: V, b: V) -> V {
    match predicate {
        Predicate::Eq => a.is_equal(b),
        Predicate::Ne => !a.is_equal(b),
        Predicate::Ult => a.is_unsigned_less(b),
        Predicate::Ule => !b.is_unsigned_less(a),
        Predicate::Ugt => b.is_unsigned_less(a),
        Predicate::Uge => !a.is_unsigned_less(b),
        Predicate::Slt => a.is_signed_less(b),
        Predicate::Sle => !b.is_signed_less(a),
        Predicate::Sgt => b.is_signed_less(a),
        Predicate::Sge => !a.is_signed_less(b),
        Predicate::Float(_) => panic!("expected an integer predicate, found a floating-point predicate"),
    }
}

/// Returns the low half of `(high : low) >> amount`. `amount` is at most the width of `low`.
#[inline(always)]
fn funnel_shift_right<V: BitVector>(high: V, low: V, amount: V) -> V {
    let bits = low.get_bit_width();
    if bits <= 32 {
        (high.concat(low) >> amount.zext_or_trunc(2 * bits)).zext_or_trunc(bits)
    } else {
        high << (amount.with_value(bits.into()) - amount) | low >> amount
    }
}

/// Returns the `field_width` bits of `value` that start at bit `offset`, extended to the width of `value`.
#[inline(always)]
fn extract_bit_field<V: BitVector>(sign: Signedness, value: V, offset: V, field_width: V) -> V {
    let mask = make_low_bits_mask(field_width);
    let field = sign.shift_right(value, offset) & mask;
    if sign == Signedness::Unsigned {
        return field;
    }
    let sign_bit = mask ^ mask >> mask.with_value(1);
    (field ^ sign_bit) - sign_bit
}

fn evaluate_truth_table<V: BitVector>(table: u8, a: V, b: V, c: V) -> V {
    let splat_row = |row: u8| a.with_value(u128::from(table >> row & 1).wrapping_neg());
    let select_row = |first_row: u8| select_bits(c, splat_row(first_row + 1), splat_row(first_row));
    select_bits(a, select_bits(b, select_row(6), select_row(4)), select_bits(b, select_row(2), select_row(0)))
}

/// Evaluates `V_PERM_B32` on the 64 bits of `data`. Selectors 0 to 7 give a byte, 8 to 11 the sign of a 16-bit element,
/// 12 selects 0x00, and higher ones select 0xff.
#[inline]
fn permute_bytes<V: BitVector>(data: V, selectors: V) -> V {
    let (data, selectors) = (data.zext_or_trunc(64), selectors.zext_or_trunc(32));
    let splat_sign = |element: u32| data.extract(16 * element + 15, 1).sext_or_trunc(8);
    let signs = splat_sign(3).concat(splat_sign(2)).concat(splat_sign(1)).concat(splat_sign(0));
    let special_bytes = data.make_constant(0xffff_ff00, 32).concat(signs);
    let select_byte = |index: u32| {
        let selector = selectors.extract(8 * index, 8);
        let table = selector.extract(3, 1).select(special_bytes, data);
        let byte = (table >> (selector.extract(0, 3).zext_or_trunc(64) * data.with_value(8))).extract(0, 8);
        selector.extract(4, 4).is_zero().select(byte, byte.with_value(0xff))
    };
    select_byte(3).concat(select_byte(2)).concat(select_byte(1)).concat(select_byte(0))
}

/// Returns a `width`-bit value with `dst_group_bits` set bits for each nonzero group of `src_group_bits` bits.
#[inline]
fn resize_bit_groups<V: BitVector>(value: V, src_group_bits: u32, dst_group_bits: u32, width: u32) -> V {
    (0..value.get_bit_width() / src_group_bits).fold(value.make_constant(0, width), |result, group| {
        let mask = result.with_value(get_low_bits_mask(dst_group_bits).unbounded_shl(group * dst_group_bits));
        value.extract(group * src_group_bits, src_group_bits).is_zero().select(result, result | mask)
    })
}

/// Resizes `bit_count` to `width` bits, and applies `on_zero` if it counted every bit of the source.
#[inline(always)]
fn finalize_bit_count<V: BitVector>(bit_count: V, on_zero: ZeroInputResult, width: u32) -> V {
    let result = bit_count.zext_or_trunc(width);
    if on_zero != ZeroInputResult::MinusOne {
        return result;
    }
    bit_count
        .is_equal(bit_count.with_value(bit_count.get_bit_width().into()))
        .select(result.with_value(u128::MAX), result)
}

/// Truncates `value` to half its width, saturating.
fn truncate_saturating<V: BitVector>(sign: Signedness, value: V) -> V {
    let half_bits = value.get_bit_width() / 2;
    let (min_value, max_value) = sign.get_min_max_values(half_bits);
    let (min_value, max_value) =
        (value.with_value(sign.extend_value(min_value, half_bits)), value.with_value(max_value));
    sign.compute_max(sign.compute_min(value, max_value), min_value).zext_or_trunc(half_bits)
}

/// Returns `a / b` rounded toward zero, or 0 if `b` is 0.
fn compute_quotient<V: BitVector>(sign: Signedness, a: V, b: V) -> V {
    let (is_a_negative, is_b_negative) = (sign.is_negative(a), sign.is_negative(b));
    let magnitude = negate_if(is_a_negative, a).udiv(negate_if(is_b_negative, b));
    b.is_zero().select(b, negate_if(is_a_negative ^ is_b_negative, magnitude))
}

#[inline(always)]
fn compute_mul_high<V: BitVector>(sign: Signedness, a: V, b: V) -> V {
    let bits = a.get_bit_width();
    if bits <= 64 {
        sign.multiply_extended(a, b, 2 * bits).extract(bits, bits)
    } else {
        compute_wide_mul_high(sign, a, b)
    }
}

/// Returns the high half of a product of more than 128 bits, by long multiplication on 64-bit limbs.
fn compute_wide_mul_high<V: BitVector>(sign: Signedness, a: V, b: V) -> V {
    let get_limb = |value: V, index: u32| value.extract(64 * index, 64).zext_or_trunc(128);
    // Shifting one factor to the top of 128 bits makes the result the high half of a 256-bit product.
    let (lhs, rhs) =
        (a.zext_or_trunc(128) << a.make_constant((128 - a.get_bit_width()).into(), 128), b.zext_or_trunc(128));
    let multiply_limbs = |lhs_index, rhs_index| get_limb(lhs, lhs_index) * get_limb(rhs, rhs_index);
    let first_row = multiply_limbs(1, 0) + get_limb(multiply_limbs(0, 0), 1);
    let second_row = multiply_limbs(0, 1) + get_limb(first_row, 0);
    let high =
        (multiply_limbs(1, 1) + get_limb(first_row, 1) + get_limb(second_row, 1)).zext_or_trunc(a.get_bit_width());
    // As an unsigned integer, a negative factor is too large by 2 to the width.
    let get_correction = |factor: V, other: V| sign.is_negative(factor).select(other, other.with_value(0));
    high - get_correction(a, b) - get_correction(b, a)
}
