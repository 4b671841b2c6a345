//! Moves instructions within a block, out of a live range of SCC or to shorten one.

use mir::analysis::scc::{self, SCAN_LIMIT};
use mir::target::{Flag, reg};
use mir::{Function, InsertPoint, Instr, InstrId, OperandRef, RegFlags, RegOperand};

use super::flow::{is_pure_scalar, iter_non_scc_defs};
use super::rejection::{SccRejection, report_missed_optimization};
use crate::Context;

/// Returns true if the scalar instruction `moved` cannot be reordered with `other`, ignoring SCC.
pub(super) fn has_dependence(moved: Instr, other: Instr) -> bool {
    let is_barrier = other.has_side_effects()
        || other.opcode().has_any_property(&[Flag::Call, Flag::Terminator])
        || other.opcode().is_phi();
    let has_register_dependence = |operand: RegOperand| {
        other.modifies_register(operand.reg) || operand.is_def() && other.find_use_index(operand.reg).is_some()
    };
    let sets_frame = iter_non_scc_defs(moved)
        .any(|operand| operand.reg.as_phys_reg().is_some_and(|reg| moved.func.is_reserved(reg)));
    let uses_frame = || {
        other.may_load()
            || other.may_store()
            || other.operands().iter().any(|operand| matches!(operand, mir::Operand::Frame(_)))
    };
    is_barrier
        || sets_frame && uses_frame()
        || moved.iter_regs().any(|(_, operand)| operand.reg != reg::SCC.into() && has_register_dependence(operand))
}

/// Returns true if `instr` can move to any position where SCC is dead, subject to its other dependences.
fn is_movable(instr: Instr) -> bool {
    is_pure_scalar(instr) && !scc::reads_scc(instr) && (!scc::writes_scc(instr) || scc::is_dead_after(instr))
}

/// Returns the instructions that must move with `span[start]` past the end of `span`, if all of them can. `span` is
/// ordered in the direction of the move. `removed` are ignored, and `pinned` must not move.
pub(super) fn collect_instrs_to_move(
    span: &[Instr],
    start: usize,
    removed: &[InstrId],
    pinned: &[InstrId],
) -> Option<Vec<InstrId>> {
    /// Moving more instructions would amount to rescheduling the block.
    const MAX_MOVED_INSTRS: usize = 8;
    let mut moving: Vec<Instr> = Vec::new();
    for &instr in span[start..].iter().filter(|candidate| !removed.contains(&candidate.id)) {
        if moving.is_empty() || moving.iter().any(|&moved| has_dependence(moved, instr)) {
            (is_movable(instr) && !pinned.contains(&instr.id) && moving.len() < MAX_MOVED_INSTRS)
                .then(|| moving.push(instr))?;
        }
    }
    Some(moving.iter().map(|instr| instr.id).collect())
}

/// Clears the kill flags of `registers` on instruction `id`.
pub(super) fn clear_kill_flags(func: &mut Function, id: InstrId, registers: &[RegOperand]) {
    let instr = func.get_instr(id);
    let is_killed = |operand: RegOperand| {
        operand.has_flags(RegFlags::KILL)
            && registers.iter().any(|use_operand| use_operand.reg.overlaps_reg(operand.reg))
    };
    let operand_refs: Vec<OperandRef> = instr
        .iter_regs()
        .filter(|&(_, operand)| is_killed(operand))
        .map(|(index, _)| instr.get_operand_ref(index))
        .collect();
    operand_refs.into_iter().for_each(|operand_ref| func.set_reg_flags(operand_ref, RegFlags::KILL, false));
}

/// Moves instruction `id` within its block, with the debug users that would otherwise precede it.
pub(super) fn move_instr(func: &mut Function, id: InstrId, insert_point: InsertPoint) {
    let (InsertPoint::Before(target) | InsertPoint::After(target)) = insert_point else {
        return func.move_to(id, insert_point);
    };
    let (instr, target) = (func.get_instr(id), func.get_instr(target));
    let is_sinking = instr.is_before(target);
    let (first, last) = if is_sinking { (instr, target) } else { (target, instr) };
    let crossed = std::iter::once(first).chain(first.iter_following().take_while(|other| !last.is_before(*other)));
    let crossed: Vec<Instr> = crossed
        .filter(|other| {
            other.id != id
                && insert_point != if is_sinking { InsertPoint::Before(other.id) } else { InsertPoint::After(other.id) }
        })
        .collect();
    let is_shared = |use_operand: &RegOperand| {
        crossed.iter().any(|other| !other.opcode().is_debug() && other.find_use_index(use_operand.reg).is_some())
    };
    let shared: Vec<RegOperand> = instr.iter_uses().filter(is_shared).collect();
    let is_debug_user = |other: &&Instr| {
        is_sinking
            && other.opcode().is_debug()
            && iter_non_scc_defs(instr).any(|def| other.find_use_index(def.reg).is_some())
    };
    let debug: Vec<InstrId> = crossed.iter().filter(is_debug_user).map(|other| other.id).collect();
    // A use that is no longer the last one must not kill its register.
    let earlier: Vec<InstrId> = if is_sinking { crossed.iter().map(|other| other.id).collect() } else { vec![id] };
    earlier.into_iter().for_each(|earlier| clear_kill_flags(func, earlier, &shared));
    func.move_to(id, insert_point);
    debug.into_iter().rev().for_each(|debug| func.move_to(debug, InsertPoint::After(id)));
}

/// Sinks the SCC def `id` to its first user.
pub(super) fn sink_to_first_user(func: &mut Function, context: &mut Context, id: InstrId) {
    let scc_def = func.get_instr(id);
    let later = || scc_def.iter_following().filter(|other| !other.opcode().is_debug()).take(SCAN_LIMIT);
    let Some((distance, user)) =
        later().enumerate().find(|&(_, other)| mir::analysis::get_scc_access(other) != (false, false))
    else {
        return;
    };
    if distance == 0 || !scc::reads_scc(user) || scc::reads_scc(scc_def) || !is_pure_scalar(scc_def) {
        return;
    }
    if later().take(distance).any(|other| has_dependence(scc_def, other))
        || user.flags().contains(mir::InstrFlags::BUNDLED)
    {
        report_missed_optimization::<()>(scc_def, SccRejection::CannotSink);
    } else if context.fire("producer-next-to-reader") {
        move_instr(func, id, InsertPoint::Before(user.id));
    }
}
