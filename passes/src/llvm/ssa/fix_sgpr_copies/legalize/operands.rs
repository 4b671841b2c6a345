//! Dispatch of operand legalization by instruction kind.

use mir::target::{Flag, class, op};
use mir::{Function, InstrId, OperandRef};

use super::super::readfirstlane::{legalize_sgpr_operand, legalize_sgpr32_operand};
use super::super::reg_classes::{get_required_class, is_vector_operand};
use super::super::scc_def_use::LazySccDefUse;
use super::alu::{legalize_constant_bus_uses, legalize_operands_vop2};
use super::generic::legalize_generic_operands;
use super::memory::{legalize_buffer_rsrc, move_flat_addr_to_vgpr};
use super::writelane::legalize_writelane;
use crate::Context;

/// Legalizes the operands of `id`, which is not a memory access or a call.
pub(crate) fn legalize_operands(
    func: &mut Function,
    context: &mut Context,
    scc_def_use: &mut LazySccDefUse,
    id: InstrId,
) {
    if matches!(func.get_instr(id).opcode(), op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG) {
        return legalize_generic_operands(func, id);
    }
    legalize_sgpr_operands(func, context, scc_def_use, id);
    if func.get_instr(id).opcode().has_any_property(&[Flag::Vop2, Flag::Vopc]) {
        legalize_operands_vop2(func, id);
    }
    if func.get_instr(id).opcode().has_any_property(&[Flag::Vop2, Flag::Vopc, Flag::Vop3]) {
        legalize_constant_bus_uses(func, id);
    }
}

/// Legalizes the operands of `id`, which cannot move to the VALU. For a buffer access, an image access or a call,
/// returns the instruction to pass to waterfall loop emission: unlike other scalar operands, a descriptor, a buffer
/// offset or a callee may be divergent.
#[must_use]
pub(crate) fn legalize_unmovable_instr(
    func: &mut Function,
    context: &mut Context,
    scc_def_use: &mut LazySccDefUse,
    id: InstrId,
) -> Option<InstrId> {
    let opcode = func.get_instr(id).opcode();
    if opcode.is_buffer() || opcode.is_image() || opcode == op::SI_CALL_ISEL {
        return Some(legalize_buffer_rsrc(func, context, id));
    }
    if !opcode.has_property(Flag::Flat) || move_flat_addr_to_vgpr(func, context, id).is_none() {
        legalize_operands(func, context, scc_def_use, id);
    }
    None
}

/// Inserts a readfirstlane for each vector register in an SGPR-only operand of `id`. Instruction selection assigns only
/// uniform values to such operands.
pub(crate) fn legalize_sgpr_operands(
    func: &mut Function,
    context: &mut Context,
    scc_def_use: &mut LazySccDefUse,
    id: InstrId,
) {
    for index in 0..func.get_instr(id).operands().len() {
        let (instr, operand_ref) = (func.get_instr(id), OperandRef { instr: id, index });
        let is_vector_source = is_vector_operand(func, instr.get_operand(index))
            && instr.get_reg(index).is_some_and(|operand| !operand.is_def());
        match get_required_class(func, operand_ref)
            .filter(|required_class| is_vector_source && !required_class.has_vector_regs())
        {
            Some(required_class)
                if required_class.get_bit_width() == 32
                    && (instr.has_property(Flag::Valu) || instr.opcode() == op::S_SLEEP_VAR)
                    && required_class.has_subclass_eq(class::SREG_32_XM0, func.get_release()) =>
            {
                legalize_sgpr32_operand(func, context, operand_ref);
            }
            Some(required_class) => legalize_sgpr_operand(func, context, operand_ref, Some(required_class)),
            None => {}
        }
    }
    if func.get_instr(id).opcode() == op::V_WRITELANE_B32 {
        legalize_writelane(func, context, scc_def_use, id);
    }
}
