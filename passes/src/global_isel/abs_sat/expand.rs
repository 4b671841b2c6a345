//! The dispatch of legalization actions, and the expansions of vectors and of scalars of up to 32 bits.

use itertools::Itertools;
use mir::semantics::Signedness;
use mir::target::op;
use mir::{Function, InstrId, Ty, VReg};

use super::bank_assignment::BankAssignment;
use super::builder::Builder;
use super::operation::{Operation, OperationKind, S16, S32, V2S16, get_integer_range};
use super::rules::{self, LegalizeAction, Phase};
use super::utils::get_constant_value;
use super::{min_max, wide};

/// Replaces `id` with the expansion of `assignment.operation`, and returns the new instructions.
pub(super) fn expand_instr(
    func: &mut Function,
    id: InstrId,
    assignment: &BankAssignment,
    phase: Phase,
) -> Vec<InstrId> {
    let mut builder = Builder::new(func, id, assignment, phase);
    let sources = assignment.operation.sources.iter().map(|&source| builder.copy_to_bank(source)).collect_vec();
    let value = legalize_operation(&mut builder, &assignment.operation.with_sources(assignment.operation.ty, sources));
    builder.replace_original(value)
}

/// Emits `operation` with legal instructions only. Each action recurses on a type that is smaller or closer to `s32`,
/// so the recursion depth is at most three.
fn legalize_operation(builder: &mut Builder, operation: &Operation) -> VReg {
    let action = rules::get_action(builder.func, builder.unit, builder.phase, operation);
    match action.expect("every operation that an expansion emits has a rule") {
        LegalizeAction::Legal => builder.build_instr(operation.kind.get_opcode(), operation.ty, &operation.sources),
        LegalizeAction::Widen(bits) => widen_scalar(builder, operation, Ty::new_scalar(bits)),
        LegalizeAction::SplitToV2S16 => split_to_v2s16(builder, operation),
        LegalizeAction::Scalarize => fewer_elements_vector(builder, operation, operation.ty.get_element_type()),
        LegalizeAction::AbsByMax => lower_abs_to_max_neg(builder, operation),
        LegalizeAction::AbsByShift => wide::lower_abs_to_add_xor(builder, operation),
        LegalizeAction::AbsBySelect => wide::lower_abs_to_cneg(builder, operation),
        LegalizeAction::MinMax => lower_add_sub_sat_to_min_max(builder, operation),
        LegalizeAction::Overflow => wide::lower_add_sub_sat_to_addo_subo(builder, operation),
        LegalizeAction::OverflowByCompare => wide::lower_signed_sat_by_compare(builder, operation),
        LegalizeAction::ClampWider if operation.ty.get_bit_width() < 32 => lower_sat_to_wide_clamp(builder, operation),
        LegalizeAction::ClampWider => wide::lower_sat_to_wide_clamp(builder, operation),
        LegalizeAction::WidenByShift(bits) => widen_scalar_add_sub_sat(
            builder,
            operation,
            Ty::new_scalar(bits).with_element_count(operation.ty.get_element_count()),
        ),
    }
}

fn extend_sources(builder: &mut Builder, operation: &Operation, ty: Ty) -> Vec<VReg> {
    operation.sources.iter().map(|&source| builder.build_ext(operation.kind.get_signedness(), source, ty)).collect()
}

/// Performs `operation` on sources extended to `ty`. Valid only if the result does not depend on the width: for abs,
/// and for unsigned subtraction, which saturates at zero.
fn widen_scalar(builder: &mut Builder, operation: &Operation, ty: Ty) -> VReg {
    let sources = extend_sources(builder, operation, ty);
    let result = legalize_operation(builder, &operation.with_sources(ty, sources));
    builder.build_anyext_or_trunc(result, operation.ty)
}

/// Performs `operation` on each part of type `part_ty` of a vector.
fn fewer_elements_vector(builder: &mut Builder, operation: &Operation, part_ty: Ty) -> VReg {
    let sources = operation.sources.iter().map(|&source| builder.build_unmerge(source, part_ty)).collect_vec();
    let results = (0..sources[0].len())
        .map(|index| {
            legalize_operation(builder, &operation.with_sources(part_ty, sources.iter().map(|parts| parts[index])))
        })
        .collect_vec();
    builder.build_merge(&results, operation.ty)
}

/// Performs `operation` on `<2 x s16>` pairs, and on `s16` for the last element of an odd-length vector.
fn split_to_v2s16(builder: &mut Builder, operation: &Operation) -> VReg {
    if operation.ty.get_element_count().is_multiple_of(2) {
        return fewer_elements_vector(builder, operation, V2S16);
    }
    let sources = operation.sources.iter().map(|&source| builder.build_unmerge(source, S16)).collect_vec();
    let (last, mut results) = (sources[0].len() - 1, Vec::new());
    for first in (0..last).step_by(2) {
        let pairs =
            sources.iter().map(|elements| builder.build_merge(&elements[first..first + 2], V2S16)).collect_vec();
        let result = legalize_operation(builder, &operation.with_sources(V2S16, pairs));
        results.extend(builder.build_unmerge(result, S16));
    }
    results
        .push(legalize_operation(builder, &operation.with_sources(S16, sources.iter().map(|elements| elements[last]))));
    builder.build_merge(&results, operation.ty)
}

/// Lowers abs to `max(a, -a)`.
fn lower_abs_to_max_neg(builder: &mut Builder, operation: &Operation) -> VReg {
    let negated = builder.build_sub_from_imm(0, operation.sources[0]);
    builder.build_binary_op(op::G_SMAX, operation.sources[0], negated)
}

/// Clamps one source so that a 32-bit add or subtract cannot wrap.
fn lower_add_sub_sat_to_min_max(builder: &mut Builder, operation: &Operation) -> VReg {
    let (kind, lhs, rhs) = (operation.kind, operation.sources[0], operation.sources[1]);
    let lhs = match get_constant_value(builder.func, rhs) {
        _ if kind == OperationKind::USub => builder.build_binary_op(op::G_UMAX, lhs, rhs),
        None => return min_max::build_min_max_expansion(builder, kind, lhs, rhs),
        Some(constant) => {
            let ((min_value, max_value), addend) =
                (get_integer_range(Signedness::Signed, 32), if kind.is_add() { constant } else { -constant });
            let (opcode, limit) = if addend < 0 { (op::G_SMAX, min_value) } else { (op::G_SMIN, max_value) };
            builder.build_binary_op_imm(opcode, lhs, limit - addend)
        }
    };
    builder.build_binary_op(kind.get_wrapping_opcode(), lhs, rhs)
}

/// Computes the exact result in 32 bits, and clamps it to the range of `operation.ty`.
fn lower_sat_to_wide_clamp(builder: &mut Builder, operation: &Operation) -> VReg {
    let (sources, sign) = (extend_sources(builder, operation, S32), operation.kind.get_signedness());
    let exact = builder.build_binary_op(operation.kind.get_wrapping_opcode(), sources[0], sources[1]);
    let (min_value, max_value) = get_integer_range(sign, operation.ty.get_bit_width());
    let clamped = if sign == Signedness::Signed {
        let lower_clamped = builder.build_binary_op_imm(op::G_SMAX, exact, min_value);
        builder.build_binary_op_imm(op::G_SMIN, lower_clamped, max_value)
    } else {
        builder.build_binary_op_imm(op::G_UMIN, exact, max_value)
    };
    builder.build_anyext_or_trunc(clamped, operation.ty)
}

/// Shifts the sources to the high bits of the wider type `ty`, saturates in that type, and shifts the result back.
fn widen_scalar_add_sub_sat(builder: &mut Builder, operation: &Operation, ty: Ty) -> VReg {
    let shift_amount = i64::from(ty.element_bits() - operation.ty.element_bits());
    let shift = |&source: &VReg| {
        let widened = builder.build_anyext_or_trunc(source, ty);
        builder.build_binary_op_imm(op::G_SHL, widened, shift_amount)
    };
    let sources = operation.sources.iter().map(shift).collect_vec();
    let result = legalize_operation(builder, &operation.with_sources(ty, sources));
    let shift_back = if operation.kind.get_signedness() == Signedness::Signed { op::G_ASHR } else { op::G_LSHR };
    let result = builder.build_binary_op_imm(shift_back, result, shift_amount);
    builder.build_anyext_or_trunc(result, operation.ty)
}
