//! Operand legalization for `V_WRITELANE_B32`.

use mir::analysis::get_constant_operand;
use mir::target::{OpName, ValueType, class, reg};
use mir::{Function, InsertPoint, InstrBuilder, InstrId, OperandRef, RegOperand};

use super::super::scc_def_use::LazySccDefUse;
use crate::Context;

/// Before gfx10, `V_WRITELANE_B32` can read only one SGPR other than M0. If `id` reads two, replaces one with an inline
/// constant or copies the lane index to M0.
pub(crate) fn legalize_writelane(
    func: &mut Function,
    context: &mut Context,
    scc_def_use: &mut LazySccDefUse,
    id: InstrId,
) {
    let instr = func.get_instr(id);
    let get_sgpr_operand = |name| {
        instr
            .get_named_operand_ref(name)
            .zip(instr.get_named_operand(name)?.as_reg())
            .filter(|(_, operand)| func.is_sgpr(operand.reg) && operand.reg != reg::M0.into())
    };
    let (Some(value), Some(lane)) = (get_sgpr_operand(OpName::Src0), get_sgpr_operand(OpName::Src1)) else {
        return;
    };
    if func.subtarget.get_constant_bus_limit(instr.opcode()) > 1 {
        return;
    }
    let get_inline_constant = |(operand_ref, operand): (OperandRef, RegOperand)| {
        let constant = get_constant_operand(func, operand.as_full_vreg()?.into())?.as_imm()?;
        func.subtarget.is_inline_constant(constant, ValueType::I64).then_some((operand_ref, constant))
    };
    if let Some((operand_ref, constant)) = get_inline_constant(value).or_else(|| get_inline_constant(lane)) {
        func.set_operand(operand_ref, constant);
    } else if scc_def_use.get_or_compute(func).get_info(id).m0_live_after {
        let saved = func.create_vreg(class::SREG_32_XM0);
        func.insert(InsertPoint::Before(id), InstrBuilder::build_copy(saved, reg::M0));
        func.insert(InsertPoint::After(id), InstrBuilder::build_copy(reg::M0, saved));
        copy_operand_to_m0(func, lane);
    } else {
        copy_operand_to_m0(func, lane);
    }
    context.count_rewrite("writelane operand");
}

fn copy_operand_to_m0(func: &mut Function, (operand_ref, operand): (OperandRef, RegOperand)) {
    func.insert(InsertPoint::Before(operand_ref.instr), InstrBuilder::build_copy(reg::M0, operand));
    func.set_operand(operand_ref, reg::M0);
}
