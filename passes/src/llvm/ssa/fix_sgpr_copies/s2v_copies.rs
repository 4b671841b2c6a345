//! Folding of SGPR-to-VGPR copies.

use mir::legality::{ConstantBusUses, InstrView};
use mir::target::{RegFile, op};
use mir::{Function, InsertPoint, InstrId, OperandRef, RegFlags, RegOperand};

use super::emit::copy_to_new_vgpr;
use super::reg_classes::{get_class_for_bit_width, get_equivalent_class, get_size_in_bits, is_sgpr_to_vgpr_copy};
use crate::Context;

/// Assigns the destination of the SGPR-to-VGPR copy `id` a scalar class if all its users are in the same block and
/// accept an SGPR. Returns true on success.
pub(super) fn try_change_vgpr_to_sgpr_in_copy(func: &mut Function, context: &mut Context, id: InstrId) -> bool {
    let Some(copy) = func.try_get_instr(id).filter(|&copy| is_sgpr_to_vgpr_copy(copy)) else { return false };
    let Some((result, source)) =
        copy.get_dst_vreg().zip(copy.get_reg(1).filter(|source| source.reg.as_vreg().is_some()))
    else {
        return false;
    };
    let accepts_source = |operand_ref: OperandRef| {
        let user = func.get_instr(operand_ref.instr);
        let has_operand_info =
            !user.opcode().is_target_independent() && operand_ref.index < user.get_desc().get_operand_count();
        // The halves of an SGPR are not operands.
        let reads_half =
            func.get_operand(operand_ref).as_reg().is_some_and(|operand| operand.sub.get_bit_width() == 16);
        user.get_block() == copy.get_block()
            && !reads_half
            && has_operand_info
            && user.is_operand_legal(operand_ref.index, source)
    };
    if !func.iter_uses(result).all(accepts_source) {
        return false;
    }
    let vector_constraint = func.get_constraint(result);
    func.set_reg_class(result, get_equivalent_class(func, RegFile::Scalar, result));
    // A user that also reads the source, or two subregisters of the result, may now exceed the constant bus limit.
    let is_legal =
        func.iter_users(result).map(InstrView::from).all(|user| ConstantBusUses::compute(user).is_within_limits(user));
    if is_legal {
        context.count_rewrite("copy kept scalar");
    } else {
        func.set_constraint(result, vector_constraint);
    }
    is_legal
}

/// Builds the scalar `REG_SEQUENCE` `id` in VGPRs if its only use is a copy to VGPRs, so that constants can be folded
/// into its inputs.
pub(super) fn fold_vgpr_copy_into_reg_sequence(func: &mut Function, context: &mut Context, id: InstrId) {
    let Some(scalar) =
        func.try_get_instr(id).and_then(|instr| instr.get_dst_vreg()).filter(|&result| func.is_sgpr(result))
    else {
        return;
    };
    let Some(copy) = func
        .get_single_use(scalar)
        .map(|operand_ref| func.get_instr(operand_ref.instr))
        .filter(|&copy| is_sgpr_to_vgpr_copy(copy))
    else {
        return;
    };
    let (copy, Some(vector), Some(source)) = (copy.id, copy.get_dst_vreg(), copy.get_reg(1)) else { return };
    if try_change_vgpr_to_sgpr_in_copy(func, context, copy)
        || !source.sub.is_none()
        || get_size_in_bits(func, scalar) != get_size_in_bits(func, vector)
    {
        return;
    }
    let parts: Vec<_> = func.get_instr(id).iter_reg_sequence_inputs().collect();
    for (index, part, _) in parts {
        let size = get_size_in_bits(func, part);
        let mut moved = copy_to_new_vgpr(func, InsertPoint::Before(id), part.into(), size);
        if func.is_agpr(vector) {
            let accumulator = func.create_vreg(get_class_for_bit_width(func, RegFile::Accumulator, size));
            let has_write = size == 32 && func.subtarget.can_encode(op::V_ACCVGPR_WRITE_B32_e64);
            let write = func.build_instr(if has_write { op::V_ACCVGPR_WRITE_B32_e64 } else { op::COPY });
            func.insert(
                InsertPoint::Before(id),
                write.add_def(accumulator).add_operand(RegOperand::new(moved).with_flags(RegFlags::KILL)),
            );
            moved = accumulator;
        }
        func.set_operand(
            func.get_instr(id).get_operand_ref(index),
            RegOperand::new(moved).with_flags(part.flags & RegFlags::KILL),
        );
    }
    func.erase(copy);
    func.set_reg(func.get_instr(id).get_operand_ref(0), vector);
    context.count_rewrite("sequence built in VGPRs");
}
