//! Leaves the flags and names of registers as llc's live interval analysis does, so that checks apply to both programs.

use mir::analysis::{RegUnitSet, find_unmarked_dead_defs};
use mir::target::{op, reg};
use mir::{Function, Instr, OperandRef, Reg, RegFlags, RegOperand};

use crate::Context;

/// Returns the units whose live ranges llc computes: the function's live-ins, and VCC if a branch reads it.
pub(super) fn collect_tracked_units(func: &Function) -> RegUnitSet {
    let mut units = RegUnitSet::default();
    func.get_entry_block().into_iter().for_each(|entry| units.add_live_ins(func, entry));
    let mut terminators = func.iter_blocks().flat_map(|block| func.iter_terminators_backward(block));
    if terminators.any(|instr| matches!(instr.opcode(), op::S_CBRANCH_VCCZ | op::S_CBRANCH_VCCNZ)) {
        units.insert(reg::VCC);
    }
    units
}

/// Clears the kill flags of virtual registers and of `tracked_units`, and marks the dead defs of virtual registers.
pub(super) fn update_flags(func: &mut Function, context: &mut Context, tracked_units: &RegUnitSet) {
    let is_tracked =
        |reg: Reg| reg.as_phys_reg().is_none_or(|reg| tracked_units.overlaps_reg(reg) && !func.is_reserved(reg));
    let find_kills = |instr: Instr| {
        let kills = instr.iter_regs().filter(|(_, used)| used.has_flags(RegFlags::KILL) && is_tracked(used.reg));
        kills.map(|(index, _)| instr.get_operand_ref(index)).collect::<Vec<_>>()
    };
    let (kills, dead_defs) =
        (func.iter_all_instrs().flat_map(find_kills).collect::<Vec<_>>(), find_unmarked_dead_defs(func));
    if !(kills.is_empty() && dead_defs.is_empty()) && context.fire("liveness-flags") {
        kills.into_iter().for_each(|use_ref| func.set_reg_flags(use_ref, RegFlags::KILL, false));
        dead_defs.into_iter().for_each(|def_ref| func.set_reg_flags(def_ref, RegFlags::DEAD, true));
    }
}

/// Gives a new register to each dead def that shares its register with another def.
pub(super) fn rename_dead_defs(func: &mut Function, context: &mut Context) {
    for vreg in func.iter_vregs().filter(|&vreg| func.count_defs(vreg) > 1).collect::<Vec<_>>() {
        let is_separate = |&def_ref: &OperandRef| {
            let instr = func.get_instr(def_ref.instr);
            let is_dead = |def: RegOperand| def.has_flags(RegFlags::DEAD) && def.sub.is_none();
            func.get_operand(def_ref).as_reg().is_some_and(is_dead)
                && !instr.is_in_bundle()
                && instr.iter_regs().filter(|(_, operand)| operand.reg == vreg.into()).count() == 1
        };
        for def_ref in func.iter_defs(vreg).filter(is_separate).collect::<Vec<_>>() {
            if func.count_defs(vreg) > 1 && context.fire("dead-def") {
                let renamed = func.clone_vreg(vreg);
                func.set_reg(def_ref, renamed);
            }
        }
    }
}
