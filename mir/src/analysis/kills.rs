//! Validation of the `killed` and `dead` flags of virtual registers.

use super::LiveRange;
use crate::target::op;
use crate::{Function, OperandRef, RegFlags, RegOperand, VReg};

/// Returns the uses of virtual registers that are marked `killed` although the register is live afterward.
pub fn find_invalid_kill_flags(func: &Function) -> Vec<OperandRef> {
    find_invalid_kills_since(func, 0)
}

/// Like [`find_invalid_kill_flags`], for the registers whose operands have been edited after `revision`.
fn find_invalid_kills_since(func: &Function, revision: u64) -> Vec<OperandRef> {
    let vregs = func.iter_vregs().filter(|&vreg| {
        func.is_vreg_edited_since(vreg, revision) && func.may_be_killed(vreg) && !has_one_use_after_def(func, vreg)
    });
    collect_operands(func, vregs, |operand, is_redefined, is_live_after| {
        is_live_after && !is_redefined && operand.has_flags(RegFlags::KILL)
    })
}

/// Returns the defs of virtual registers that are not marked `dead` although no instruction reads their value.
pub fn find_unmarked_dead_defs(func: &Function) -> Vec<OperandRef> {
    let reads_value = |use_ref| func.get_operand(use_ref).as_reg().is_some_and(RegOperand::reads_reg);
    let vregs = func.iter_vregs().filter(|&vreg| match func.count_defs(vreg) {
        0 => false,
        1 => !func.iter_uses(vreg).any(reads_value),
        _ => true,
    });
    let mut defs = collect_operands(func, vregs, |operand, _, is_live_after| {
        !is_live_after && operand.is_def() && !operand.has_flags(RegFlags::DEAD)
    });
    defs.retain(|def_ref| !func.get_instr(def_ref.instr).is_in_bundle());
    defs
}

/// Returns the operands of `vregs` for which `is_selected` is true. It also receives whether the instruction defines
/// the register, and whether the register is live after the instruction.
fn collect_operands(
    func: &Function,
    vregs: impl Iterator<Item = VReg>,
    is_selected: impl Fn(RegOperand, bool, bool) -> bool,
) -> Vec<OperandRef> {
    let (mut selected, mut occurrences, mut range) = (Vec::new(), Vec::new(), LiveRange::new(func));
    for vreg in vregs {
        occurrences.clear();
        occurrences.extend(func.iter_uses(vreg).chain(func.iter_defs(vreg)).filter_map(|operand_ref| {
            Some((func.get_instr(operand_ref.instr), func.get_operand(operand_ref).as_reg()?, operand_ref))
        }));
        // Sort in reverse program order. Within an instruction, defs take effect after uses.
        occurrences.retain(|(instr, operand, _)| operand.is_def() || operand.reads_reg() && !instr.opcode().is_phi());
        // A `BUNDLE` header only repeats the operands of its members.
        occurrences.retain(|(instr, ..)| instr.opcode() != op::BUNDLE);
        occurrences.sort_unstable_by_key(|(instr, operand, _)| {
            std::cmp::Reverse((instr.get_block(), instr.get_sequence_number(), operand.is_def()))
        });
        range.compute_liveness(vreg);
        for in_block in occurrences.chunk_by(|first, second| first.0.get_block() == second.0.get_block()) {
            let mut is_live = range.is_live_out(in_block[0].0.get_block());
            for in_instr in in_block.chunk_by(|first, second| first.0.id == second.0.id) {
                let is_redefined = in_instr[0].1.is_def();
                let matches = in_instr.iter().filter(|occurrence| is_selected(occurrence.1, is_redefined, is_live));
                selected.extend(matches.map(|occurrence| occurrence.2));
                is_live = in_instr.iter().any(|occurrence| occurrence.1.reads_reg());
            }
        }
    }
    selected
}

/// Returns true if the only use of `vreg` follows its def in the same block. This common case needs no live range.
#[inline]
fn has_one_use_after_def(func: &Function, vreg: VReg) -> bool {
    func.get_single_use(vreg)
        .zip(func.get_vreg_def(vreg))
        .is_some_and(|(operand_ref, def)| def.is_before(func.get_instr(operand_ref.instr)))
}

/// Clears the kill flags that edits have invalidated.
pub fn clear_invalid_kill_flags(func: &mut Function) {
    clear_invalid_kills_since(func, 0);
}

/// Clears the kill flags that the edits after `revision` have invalidated. Those must not have changed the CFG.
pub fn clear_invalid_kills_since(func: &mut Function, revision: u64) {
    for operand_ref in find_invalid_kills_since(func, revision) {
        func.set_reg_flags(operand_ref, RegFlags::KILL, false);
    }
}
