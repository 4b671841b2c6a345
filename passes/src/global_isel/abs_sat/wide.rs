//! The expansions that use a carry chain. A value is represented as a list of dwords, least significant first.
//!
//! Each condition is computed immediately before the select that uses it, so that on the SALU it can stay in SCC.

use itertools::Itertools;
use mir::semantics::Signedness;
use mir::target::op;
use mir::{Predicate, Ty, VReg};

use super::bank_assignment::ExecutionUnit;
use super::builder::Builder;
use super::operation::{Operation, S32, S64, get_integer_range};
use super::utils::get_constant_value;

/// Lowers abs to `(a + s) ^ s`, where `s` is the sign mask of `a`.
pub(super) fn lower_abs_to_add_xor(builder: &mut Builder, operation: &Operation) -> VReg {
    let value = split_source(builder, operation, 0);
    let sign = builder.build_sign_mask(get_top_dword(&value));
    let (sum, _) = build_carry_chain(builder, true, &value, &vec![sign; value.len()]);
    let dwords = sum.into_iter().map(|dword| builder.build_binary_op(op::G_XOR, dword, sign)).collect_vec();
    merge_and_truncate(builder, &dwords, operation.ty)
}

/// Lowers abs to `a < 0 ? -a : a`. The SALU selects 64 bits per instruction.
pub(super) fn lower_abs_to_cneg(builder: &mut Builder, operation: &Operation) -> VReg {
    let (value, zero) = (split_source(builder, operation, 0), builder.build_constant(S32, 0));
    let (negated, _) = build_carry_chain(builder, false, &vec![zero; value.len()], &value);
    let is_negative = builder.build_is_negative(get_top_dword(&value));
    build_wide_select(builder, is_negative, &negated, &value, operation.ty)
}

/// Selects the saturation limit on overflow, which is detected from the carry if unsigned and from the sign bits if
/// signed.
pub(super) fn lower_add_sub_sat_to_addo_subo(builder: &mut Builder, operation: &Operation) -> VReg {
    if operation.kind.get_signedness() == Signedness::Signed {
        lower_signed_sat_by_sign_bits(builder, operation)
    } else {
        lower_unsigned_sat_by_carry(builder, operation)
    }
}

fn lower_unsigned_sat_by_carry(builder: &mut Builder, operation: &Operation) -> VReg {
    let (is_add, used_bits) = (operation.kind.is_add(), count_top_dword_bits(operation.ty));
    // Padding bits propagate a carry if they are ones, and a borrow if they are zeros.
    let lhs = match is_add && used_bits < 32 {
        true => split_to_dwords(builder, operation.sources[0], |builder, top| {
            builder.build_binary_op_imm(op::G_OR, top, -1 << used_bits)
        }),
        false => split_source(builder, operation, 0),
    };
    let rhs = split_source(builder, operation, 1);
    let limit = vec![builder.build_constant(S32, if is_add { -1 } else { 0 }); lhs.len()];
    let (result, carry) = build_carry_chain(builder, is_add, &lhs, &rhs);
    build_wide_select(builder, carry, &limit, &result, operation.ty)
}

fn lower_signed_sat_by_sign_bits(builder: &mut Builder, operation: &Operation) -> VReg {
    let (lhs, rhs, is_add) =
        (split_source(builder, operation, 0), split_source(builder, operation, 1), operation.kind.is_add());
    let (result, _) = build_carry_chain(builder, is_add, &lhs, &rhs);
    let limit = build_overflow_limit(builder, &result);
    // An add overflows if the sign of the sum differs from the signs of both terms. For a subtract, `lhs` is the sum.
    let [sum, terms @ ..] =
        if is_add { [&result, &lhs, &rhs] } else { [&lhs, &result, &rhs] }.map(|dwords| get_top_dword(dwords));
    let first = builder.build_binary_op(op::G_XOR, sum, terms[0]);
    let second = builder.build_binary_op(op::G_XOR, sum, terms[1]);
    let overflow_bits = builder.build_binary_op(op::G_AND, first, second);
    let overflows = builder.build_is_negative(overflow_bits);
    build_wide_select(builder, overflows, &limit, &result, operation.ty)
}

/// Detects signed overflow by comparing the result with the first source. Only the VALU has ordered 64-bit compares.
pub(super) fn lower_signed_sat_by_compare(builder: &mut Builder, operation: &Operation) -> VReg {
    let (lhs, rhs, is_add) =
        (split_source(builder, operation, 0), split_source(builder, operation, 1), operation.kind.is_add());
    let (result, _) = build_carry_chain(builder, is_add, &lhs, &rhs);
    let limit = build_overflow_limit(builder, &result);
    let merged = builder.build_merge(&result, operation.ty);
    let is_reversed =
        builder.build_icmp(if is_add { Predicate::Slt } else { Predicate::Sgt }, merged, operation.sources[0]);
    // Comparing the top dword would suffice, but if it is uniform, SCC would have to be converted to a lane mask.
    let is_rhs_negative = builder.build_is_negative(operation.sources[1]);
    let overflows = builder.build_condition_xor(is_reversed, is_rhs_negative);
    build_wide_select(builder, overflows, &limit, &result, operation.ty)
}

/// Computes the exact signed result using the padding bits of the top dword, and selects the limit if it is out of
/// range.
pub(super) fn lower_sat_to_wide_clamp(builder: &mut Builder, operation: &Operation) -> VReg {
    let (lhs, rhs, used_bits) =
        (split_source(builder, operation, 0), split_source(builder, operation, 1), count_top_dword_bits(operation.ty));
    let (exact, _) = build_carry_chain(builder, operation.kind.is_add(), &lhs, &rhs);
    let sign_mask = builder.build_sign_mask(get_top_dword(&exact));
    let mut limit = vec![builder.build_binary_op_imm(op::G_XOR, sign_mask, -1); exact.len() - 1];
    limit.push(builder.build_binary_op_imm(op::G_XOR, sign_mask, get_integer_range(Signedness::Signed, used_bits).1));
    let wrapped = builder.build_ext_in_reg(Signedness::Signed, get_top_dword(&exact), used_bits);
    let overflows = builder.build_icmp(Predicate::Ne, get_top_dword(&exact), wrapped);
    build_wide_select(builder, overflows, &limit, &exact, operation.ty)
}

fn get_top_dword(dwords: &[VReg]) -> VReg {
    dwords[dwords.len() - 1]
}

/// Returns the number of bits of `ty` in its top dword.
fn count_top_dword_bits(ty: Ty) -> u32 {
    (ty.get_bit_width() - 1) % 32 + 1
}

fn round_up_to_dwords(ty: Ty) -> Ty {
    Ty::new_scalar(ty.get_bit_width().next_multiple_of(32) as u16)
}

/// Splits source `index` into dwords, and extends the top one according to the signedness of `operation`.
fn split_source(builder: &mut Builder, operation: &Operation, index: usize) -> Vec<VReg> {
    let (sign, used_bits) = (operation.kind.get_signedness(), count_top_dword_bits(operation.ty));
    split_to_dwords(builder, operation.sources[index], |builder, top| builder.build_ext_in_reg(sign, top, used_bits))
}

/// Splits `value` into dwords. `extend_top` defines the padding bits of the top one.
fn split_to_dwords(
    builder: &mut Builder,
    value: VReg,
    extend_top: impl FnOnce(&mut Builder, VReg) -> VReg,
) -> Vec<VReg> {
    let padded = builder.build_anyext_or_trunc(value, round_up_to_dwords(builder.get_type(value)));
    let mut dwords = builder.build_unmerge(padded, S32);
    let last = dwords.len() - 1;
    dwords[last] = extend_top(builder, dwords[last]);
    dwords
}

fn merge_and_truncate(builder: &mut Builder, parts: &[VReg], ty: Ty) -> VReg {
    let padded = builder.build_merge(parts, round_up_to_dwords(ty));
    builder.build_anyext_or_trunc(padded, ty)
}

/// Returns the dwords of the sum or difference of `lhs` and `rhs`, and the carry-out.
fn build_carry_chain(builder: &mut Builder, is_add: bool, lhs: &[VReg], rhs: &[VReg]) -> (Vec<VReg>, VReg) {
    let (lowest, mut carry) = builder.build_carry_op(is_add, lhs[0], rhs[0], None);
    let mut dwords = vec![lowest];
    for (&lhs, &rhs) in lhs.iter().zip(rhs).skip(1) {
        let (dword, next) = builder.build_carry_op(is_add, lhs, rhs, Some(carry));
        dwords.push(dword);
        carry = next;
    }
    (dwords, carry)
}

/// Builds the signed limit whose sign is opposite to the sign of the overflowed result `wrapped`.
fn build_overflow_limit(builder: &mut Builder, wrapped: &[VReg]) -> Vec<VReg> {
    let sign_mask = builder.build_sign_mask(get_top_dword(wrapped));
    let mut limit = vec![sign_mask; wrapped.len() - 1];
    limit.push(builder.build_binary_op_imm(op::G_XOR, sign_mask, i32::MIN.into()));
    limit
}

fn build_wide_select(
    builder: &mut Builder,
    condition: VReg,
    true_value: &[VReg],
    false_value: &[VReg],
    ty: Ty,
) -> VReg {
    let uses_64bit_selects = builder.unit == ExecutionUnit::Scalar && true_value.len().is_multiple_of(2);
    let [true_value, false_value] = [true_value, false_value].map(|dwords| match uses_64bit_selects {
        true => dwords.iter().tuples().map(|(&low, &high)| merge_dword_pair(builder, low, high)).collect(),
        false => dwords.to_vec(),
    });
    let select_part = |(true_value, false_value)| {
        builder.build_instr(op::G_SELECT, builder.get_type(true_value), &[condition, true_value, false_value])
    };
    let parts = true_value.into_iter().zip(false_value).map(select_part).collect_vec();
    merge_and_truncate(builder, &parts, ty)
}

/// Merges `low` and `high` into an `s64`. Two constants are folded, so that the result can be an inline constant.
fn merge_dword_pair(builder: &mut Builder, low: VReg, high: VReg) -> VReg {
    match get_constant_value(builder.func, low).zip(get_constant_value(builder.func, high)) {
        Some((low, high)) => builder.build_constant(S64, high << 32 | i64::from(low as u32)),
        None => builder.build_merge(&[low, high], S64),
    }
}
