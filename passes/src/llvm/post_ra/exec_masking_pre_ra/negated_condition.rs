//! Folds the negation of a branch condition, which instruction selection computes in a VGPR.
//!
//! ```text
//! %value = V_CNDMASK_B32 0, 1, %condition
//! %mask = V_CMP_NE_U32 1, %value          =>    $vcc = S_ANDN2 $exec, %condition
//! $vcc = S_AND $exec, %mask
//! ```

use mir::analysis::{Analyses, ScanEnd, scan_uses};
use mir::target::{OpName, op, reg};
use mir::{BlockId, Function, InsertPoint, Instr, InstrId, Operand, Properties, Reg, RegFlags, RegOperand, VReg};

use crate::Context;
use crate::utils::lowered::{
    clear_overlapping_kills, clobbers_reg, has_only_required_operands, has_partial_def, iter_between, iter_earlier,
};

pub(super) fn fold_negated_condition(
    func: &mut Function,
    context: &mut Context,
    analyses: &Analyses,
    block: BlockId,
) -> Option<()> {
    let (exec, vcc) = (func.subtarget.get_exec(), func.subtarget.get_vcc());
    let [and_opcode, new_opcode] =
        func.subtarget.select_by_wave_size([op::S_AND_B32, op::S_ANDN2_B32], [op::S_AND_B64, op::S_ANDN2_B64]);
    let is_vcc_branch = |instr: &Instr| matches!(instr.opcode(), op::S_CBRANCH_VCCZ | op::S_CBRANCH_VCCNZ);
    let branch = func.iter_terminators_backward(block).find(is_vcc_branch)?;
    let and = find_local_def(branch, vcc.into()).filter(|def| def.opcode() == and_opcode)?;
    let mask = match [and.get_reg(1)?, and.get_reg(2)?] {
        [lhs, rhs] | [rhs, lhs] if lhs.reg == exec.into() => rhs,
        _ => return None,
    };
    let compare = find_local_def(and, mask)?;
    let value = match_not_one(compare)?;
    let select = find_local_def(compare, value).or_else(|| find_remote_def(compare, value))?;
    let condition = match_boolean(select)?;

    let is_compare_dead = is_only_user(and, compare, mask);
    let is_unchanged_after = |first, reg: Reg| {
        !iter_between(first, and).any(|instr| clobbers_reg(instr, reg) && !(is_compare_dead && instr.id == compare.id))
    };
    let is_available = if select.get_block() == block {
        // A lane that is enabled after the select may have the value of an earlier def or iteration.
        let executes_once = analyses.get_loops(func).get_innermost_loop(block).is_none()
            && !analyses.get_exec_epochs(func).has_irreducible_cycle();
        is_unchanged_after(select, condition.reg)
            && (executes_once && func.count_defs(value.reg.as_vreg()?) == 1 || is_unchanged_after(select, exec.into()))
    } else {
        is_invariant_after(analyses, select, condition, and)
    };
    let mut replacement = func.build_instr(new_opcode).add_def(vcc).add_operand(exec).add_operand(condition.as_use());
    if !and.has_live_def(reg::SCC) {
        replacement = replacement.with_dead_implicit_defs();
    }
    let is_match = is_available && is_unchanged_after(compare, exec.into()) && replacement.is_legal_in_function(func);
    (is_match && context.fire("negated-condition")).then_some(())?;

    let crossed: Vec<_> = std::iter::once(select)
        .chain(iter_earlier(and).take_while(|&instr| select.is_before(instr)))
        .map(|instr| instr.id)
        .collect();
    let (compare, select) = (compare.id, select.id);
    func.replace(and.id, replacement);
    if let Some(reg) = condition.reg.as_phys_reg() {
        crossed.into_iter().for_each(|id| clear_overlapping_kills(func, id, reg));
    }
    if is_compare_dead {
        func.erase(compare);
        erase_select_if_dead(func, select, value.reg.as_vreg()?);
    }
    Some(())
}

/// Erases `select` if its register `value` has no use. Each remaining subregister def then has no bits to keep.
fn erase_select_if_dead(func: &mut Function, select: InstrId, value: VReg) {
    if func.count_uses(value) == 0 {
        func.erase(select);
        let tracks_liveness = func.properties.contains(Properties::TRACKS_LIVENESS);
        for def_ref in func.iter_defs(value).filter(|_| tracks_liveness).collect::<Vec<_>>() {
            func.update_reg(def_ref, |def| if def.sub.is_none() { def } else { def.with_flags(RegFlags::UNDEF) });
        }
    }
}

/// Returns the last instruction before `user` that writes any bit of `used`, if it defines exactly `used`.
fn find_local_def(user: Instr, used: RegOperand) -> Option<Instr> {
    let keeps_used = |def: RegOperand| def.reads_reg() && def.sub.get_lane_mask() & used.sub.get_lane_mask() == 0;
    let writes_used = |instr: &Instr| {
        instr.modifies_register(used.reg)
            && (used.sub.is_none() || !instr.iter_defs().filter(|def| def.reg == used.reg).all(keeps_used))
    };
    let def = iter_earlier(user).find(writes_used)?;
    (used.reads_reg() && def.iter_defs().any(|dst| dst.is_same_as(used)) && has_only_required_operands(def))
        .then_some(def)
}

/// Returns the only def of `used`, if it is in another block than `user`.
fn find_remote_def(user: Instr, used: RegOperand) -> Option<Instr> {
    let def = user.func.get_vreg_def(used.reg.as_vreg()?)?;
    (def.get_block() != user.get_block() && def.get_dst()?.is_same_as(used) && has_only_required_operands(def))
        .then_some(def)
}

/// Returns the virtual register `x` of `V_CMP_NE_U32 1, x`.
fn match_not_one(compare: Instr) -> Option<RegOperand> {
    matches!(compare.opcode(), op::V_CMP_NE_U32_e32 | op::V_CMP_NE_U32_e64).then_some(())?;
    match [compare.get_named_operand(OpName::Src0)?, compare.get_named_operand(OpName::Src1)?] {
        [Operand::Imm(1), Operand::Reg(value)] | [Operand::Reg(value), Operand::Imm(1)] => {
            value.reg.as_vreg().map(|_| value)
        }
        _ => None,
    }
}

/// Returns the `condition` of `V_CNDMASK_B32 0, 1, condition`.
fn match_boolean(select: Instr) -> Option<RegOperand> {
    match *select.get_explicit_operands() {
        [_, Operand::Imm(0), Operand::Imm(0), Operand::Imm(0), Operand::Imm(1), Operand::Reg(condition)] => {
            (select.opcode() == op::V_CNDMASK_B32_e64).then_some(condition)
        }
        _ => None,
    }
}

/// Returns true if, for each lane, `condition` has the same value at `user` as at `select`, which is in another block.
/// If a loop defines both, a lane that skipped `select` in the last iteration has an older result of it.
fn is_invariant_after(analyses: &Analyses, select: Instr, condition: RegOperand, user: Instr) -> bool {
    let func = select.func;
    let (dominators, loops) = (analyses.get_dominators(func), analyses.get_loops(func));
    condition.reg.as_vreg().and_then(|vreg| func.get_vreg_def(vreg)).is_some_and(|def| {
        !analyses.get_exec_epochs(func).has_irreducible_cycle()
            && dominators.dominates_instr(def, select)
            && dominators.dominates_instr(select, user)
            && loops.get_innermost_loop(def.get_block()).is_none_or(|header| {
                let [earlier, later] = [select, user].map(|instr| InsertPoint::Before(instr.id));
                loops.contains_block(header, user.get_block())
                    && analyses.get_exec_epochs(func).has_passed_in_active_lanes(func, earlier, later)
            })
    })
}

/// Returns true if `user` is the only instruction that reads the `mask` that `compare` defines.
fn is_only_user(user: Instr, compare: Instr, mask: RegOperand) -> bool {
    mask.as_full_vreg().is_some_and(|vreg| user.is_only_user_of(vreg) && !has_partial_def(user.func, vreg))
        || scan_uses(compare.iter_following(), mask.reg, usize::MAX, |other| other.id == user.id)
            == ScanEnd::Overwritten
}
