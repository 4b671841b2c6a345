//! Legalization of ALU source operands: VOP2 restrictions, the constant bus limit and true16 sizes.

use mir::legality::{ConstantBusUses, InstrView, commute_instr};
use mir::target::{OpName, RegClass, RegFile, family, reg, sub};
use mir::{Function, InsertPoint, Instr, InstrId, Operand, OperandRef, RegFlags, RegOperand};
use smallvec::SmallVec;

use super::super::emit::{copy_to_new_vgpr, widen_vgpr16};
use super::super::reg_classes::{get_required_class, get_size_in_bits, is_scalar_operand, is_vector_operand};

/// Returns the `src0`, `src1` and `src2` operands that `instr` has.
fn get_source_operand_refs(instr: Instr) -> SmallVec<OperandRef, 3> {
    OpName::SOURCES.into_iter().filter_map(|name| instr.get_named_operand_ref(name)).collect()
}

/// Makes `src1` a VGPR, as the 32-bit encodings require. Commutes the instruction if that avoids a move.
pub(super) fn legalize_operands_vop2(func: &mut Function, id: InstrId) {
    let instr = func.get_instr(id);
    let [src0, src1, ..] = get_source_operand_refs(instr)[..] else { return };
    let is_legal_as_src1 =
        |operand_ref| InstrView::from(instr).can_encode_operand(src1.index, func.get_operand(operand_ref));
    if is_legal_as_src1(src1) {
        return;
    }
    let reads_carry =
        instr.reads_register(reg::VCC) && instr.get_desc().iter_implicit_uses().any(|reg| reg == reg::VCC);
    if reads_carry
        && !ConstantBusUses::compute_with_operand(instr.into(), src1.index, 0.into()).is_within_limits(instr.into())
    {
        legalize_op_with_move(func, src0);
    } else if !reads_carry && is_legal_as_src1(src0) && commute_instr(func, id) {
        return;
    }
    legalize_op_with_move(func, src1);
}

/// Moves source operands of `id` to VGPRs until the rest are within the constant bus limit.
pub(super) fn legalize_constant_bus_uses(func: &mut Function, id: InstrId) {
    let instr = func.get_instr(id);
    if instr.get_family() == family::V_WRITELANE_B32 {
        return;
    }
    let can_move = |&operand_ref: &OperandRef| {
        get_required_class(func, operand_ref).is_some_and(|required_class| required_class.has_vector_regs())
    };
    let mut movable: SmallVec<OperandRef, 3> = get_source_operand_refs(instr).into_iter().filter(can_move).collect();
    // Replace all movable operands with a VGPR, then restore each one that is legal, repeated SGPRs first.
    let mut operands: SmallVec<Operand, 16> = instr.operands().into();
    movable.iter().for_each(|operand_ref| operands[operand_ref.index] = reg::VGPR0.into());
    let is_repeated = |operand_ref: &OperandRef| {
        let operand = func.get_operand(*operand_ref);
        is_scalar_operand(func, operand)
            && instr.operands().iter().filter(|other| other.is_same_as(operand)).count() > 1
    };
    movable.sort_by_key(|operand_ref| !is_repeated(operand_ref));
    movable.retain(|operand_ref| {
        let (view, operand) =
            (InstrView { func, opcode: instr.opcode(), operands: &operands }, instr.get_operand(operand_ref.index));
        let is_legal = is_vector_operand(func, operand)
            && !func.is_agpr(operand.as_reg().map_or(reg::VGPR0.into(), |operand| operand.reg))
            || is_operand_legal(func, view, operand_ref.index, operand);
        if is_legal {
            operands[operand_ref.index] = operand;
        }
        !is_legal
    });
    movable.sort_by_key(|operand_ref| operand_ref.index);
    movable.into_iter().for_each(|operand_ref| legalize_op_with_move(func, operand_ref));
}

/// Like [`InstrView::is_operand_legal`], but accepts a 32-bit SGPR in a 16-bit operand.
fn is_operand_legal(func: &Function, view: InstrView, index: usize, operand: Operand) -> bool {
    let allows_sgprs = view
        .get_desc()
        .get_operand_info(index)
        .and_then(|info| info.get_reg_class(&func.subtarget))
        .is_some_and(|required_class| required_class.has_regs_in_file(RegFile::Scalar));
    if allows_sgprs && is_scalar_operand(func, operand) {
        ConstantBusUses::compute_with_operand(view, index, operand).is_within_limits(view)
    } else {
        view.is_operand_legal(index, operand)
    }
}

/// Moves the operand at `operand_ref` to a new VGPR.
fn legalize_op_with_move(func: &mut Function, operand_ref: OperandRef) {
    let size = get_required_class(func, operand_ref).map_or(32, RegClass::get_bit_width);
    let moved = copy_to_new_vgpr(func, InsertPoint::Before(operand_ref.instr), func.get_operand(operand_ref), size);
    func.set_operand(operand_ref, moved);
}

/// Fixes a size mismatch at `operand_ref`. With true16, a 16-bit value occupies a 32-bit SGPR but a 16-bit VGPR, so
/// moving its def or use to the VALU changes the size.
pub(crate) fn legalize_operand_valu_t16(func: &mut Function, operand_ref: OperandRef) {
    let Some(operand) = func.get_operand(operand_ref).as_reg().filter(|_| func.subtarget.uses_true16()) else {
        return;
    };
    if operand.is_def() || operand.reg.as_vreg().is_none() || !func.is_vgpr(operand.reg) {
        return;
    }
    match (
        get_required_class(func, operand_ref)
            .filter(|required_class| required_class.has_vector_regs())
            .map(RegClass::get_bit_width),
        get_size_in_bits(func, operand),
    ) {
        (Some(16), 32) => func.update_reg(operand_ref, |operand| operand.get_sub_reg(sub::LO16).unwrap_or(operand)),
        (Some(32), 16) => {
            let widened = widen_vgpr16(func, InsertPoint::Before(operand_ref.instr), operand);
            func.set_operand(operand_ref, RegOperand::new(widened).with_flags(operand.flags & RegFlags::KILL));
        }
        _ => {}
    }
}
