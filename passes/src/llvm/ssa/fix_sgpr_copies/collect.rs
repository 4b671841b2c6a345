//! The initial scan of the function. It lowers the copies that need no scoring and collects the rest.

use log::debug;
use mir::analysis::get_constant_operand;
use mir::target::{RegFile, op, reg};
use mir::{Function, InstrBuilder, InstrId, OperandRef, RegOperand};

use super::constants::build_scalar_move;
use super::emit::{get_use_insert_point, insert_with_debug_loc, make_use_operand};
use super::legalize::legalize_writelane;
use super::readfirstlane::legalize_copy_to_phys_sgpr;
use super::reg_classes::{
    get_equivalent_class, get_size_in_bits, is_copy_like_opcode, is_sgpr_to_vgpr_copy, is_vgpr_to_sgpr_copy,
};
use super::s2v_copies::try_change_vgpr_to_sgpr_in_copy;
use super::scc_def_use::LazySccDefUse;
use super::v2s_analysis::V2SCopyAnalysis;
use super::valu::ValuMover;
use super::waterfall::find_call_for_argument_copy;
use crate::Context;
use crate::utils::dead_code::erase_def_if_dead;

/// The instructions that the scan leaves to later phases.
#[derive(Default)]
pub(super) struct DeferredInstrs {
    pub(super) v2s_copies: V2SCopyAnalysis,
    pub(super) s2v_copies: Vec<InstrId>,
    pub(super) scc_copies: Vec<InstrId>,
    pub(super) reg_sequences: Vec<InstrId>,
    pub(super) phis: Vec<InstrId>,
    /// The instructions that may need a waterfall loop.
    pub(super) waterfall_instrs: Vec<InstrId>,
}

pub(super) fn collect_copies(
    func: &mut Function,
    context: &mut Context,
    scc_def_use: &mut LazySccDefUse,
    mover: &mut ValuMover,
) -> DeferredInstrs {
    let mut deferred = DeferredInstrs::default();
    for id in func.collect_instr_ids() {
        let Some(opcode) = func.try_get_instr(id).map(|instr| instr.opcode()) else { continue };
        match opcode {
            op::COPY => visit_copy(func, context, scc_def_use, mover, id, &mut deferred),
            op::V_WRITELANE_B32 => legalize_writelane(func, context, scc_def_use, id),
            _ if is_copy_like_opcode(opcode) => {
                insert_source_copies(func, context, id, &mut deferred.v2s_copies);
                deferred.phis.extend((opcode == op::PHI).then_some(id));
                deferred.reg_sequences.extend((opcode == op::REG_SEQUENCE).then_some(id));
            }
            _ => {}
        }
    }
    deferred
}

fn visit_copy(
    func: &mut Function,
    context: &mut Context,
    scc_def_use: &mut LazySccDefUse,
    mover: &mut ValuMover,
    id: InstrId,
    deferred: &mut DeferredInstrs,
) {
    let instr = func.get_instr(id);
    let Some((dst, src)) = instr.as_copy() else { return };
    if [dst.reg, src.reg].contains(&reg::SCC.into()) {
        deferred.scc_copies.push(id);
    }
    if is_sgpr_to_vgpr_copy(instr) {
        // Folding the copy now lowers the penalty of the SALU chains that feed it.
        if !try_change_vgpr_to_sgpr_in_copy(func, context, id) {
            deferred.s2v_copies.push(id);
        }
    } else if is_vgpr_to_sgpr_copy(instr) {
        if dst.reg != reg::M0.into() && try_move_vgpr_const_to_sgpr(func, id, dst, src) {
            context.count_rewrite("copy of a constant");
        } else if let Some(call) = find_call_for_argument_copy(func.get_instr(id)) {
            deferred.waterfall_instrs.push(call.id);
        } else if dst.reg.as_phys_reg().is_some() {
            legalize_copy_to_phys_sgpr(func, context, id);
        } else if src.reg.as_phys_reg().is_some() || func.is_agpr(src.reg) {
            debug!(target: context.pass(), "{}: moves to the VALU: physical or AGPR source", func.get_instr(id));
            deferred.waterfall_instrs.extend(mover.move_to_valu(func, context, scc_def_use, [id]));
        } else {
            deferred.v2s_copies.analyze_vgpr_to_sgpr_copy(func, context, id);
        }
    }
}

/// Replaces the copy `id` with a scalar move if `src` is a constant. Returns true on success.
fn try_move_vgpr_const_to_sgpr(func: &mut Function, id: InstrId, dst: RegOperand, src: RegOperand) -> bool {
    let Some((source, constant)) =
        src.as_full_vreg().and_then(|vreg| Some((vreg, get_constant_operand(func, vreg.into())?)))
    else {
        return false;
    };
    let size = get_size_in_bits(func, source);
    if size != get_size_in_bits(func, dst) {
        return false;
    }
    if dst.reg.as_phys_reg().is_some() {
        func.replace(id, build_scalar_move(func, dst, size, constant));
        erase_def_if_dead(func, source);
    } else if constant.as_imm().is_some() && !func.is_agpr(source) {
        let opcode = if size == 64 { op::S_MOV_B64_IMM_PSEUDO } else { op::S_MOV_B32 };
        func.replace(id, func.build_instr(opcode).add_def(dst).add_operand(constant));
    } else {
        return false;
    }
    true
}

/// Inserts an explicit VGPR-to-SGPR copy for each vector source of the scalar copy-like instruction `id`, and adds it
/// to `analysis`. A constant source is rematerialized instead.
fn insert_source_copies(func: &mut Function, context: &mut Context, id: InstrId, analysis: &mut V2SCopyAnalysis) {
    if !func.get_instr(id).get_dst().is_some_and(|dst| func.is_sgpr(dst.reg)) {
        return;
    }
    for index in 1..func.get_instr(id).get_explicit_operands().len() {
        let operand_ref = OperandRef { instr: id, index };
        let Some(source) = func.get_operand(operand_ref).as_vreg().filter(|&source| func.is_vector_reg(source)) else {
            continue;
        };
        let insert_point = get_use_insert_point(func, operand_ref);
        let scalar = func.create_vreg(get_equivalent_class(func, RegFile::Scalar, source));
        func.set_reg(operand_ref, scalar);
        if let Some(constant) = get_constant_operand(func, source.into()) {
            let scalar_move = build_scalar_move(func, scalar, get_size_in_bits(func, source), constant);
            insert_with_debug_loc(func, id, insert_point, scalar_move);
            erase_def_if_dead(func, source);
        } else {
            let new = InstrBuilder::build_copy(scalar, make_use_operand(func, source, operand_ref));
            let copy = insert_with_debug_loc(func, id, insert_point, new);
            analysis.analyze_vgpr_to_sgpr_copy(func, context, copy);
        }
    }
}
