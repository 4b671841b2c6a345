//! Erases an `S_CBRANCH_EXECZ` if running the instructions that it skips has no effect and costs less than the branch.

use mir::target::{Flag, feature, op, reg};
use mir::{BlockId, Function, Instr, PROBABILITY_ONE};

use super::scalar_values::ScalarValues;
use crate::Context;
use crate::utils::branches::Branches;
use crate::utils::lowered::{BlockLiveness, iter_earlier};

/// The maximum number of instructions and blocks that a branch skips, whatever its probability.
const MAX_REGION_SIZE: usize = 512;

pub(super) fn erase_short_branch(
    func: &mut Function,
    context: &mut Context,
    liveness: &BlockLiveness,
    block: BlockId,
) -> Option<()> {
    let branches = Branches::analyze_block(func, block)?;
    let (branch, target) = branches.conditional.map(|(id, target)| (func.get_instr(id), target))?;
    let first_skipped = branches.get_default_target(func, block)?;
    let skipped = collect_skipped_instrs(func, first_skipped, target, compute_cycle_budget(branch, first_skipped)?)?;

    let mut values = ScalarValues::default();
    func.iter_instrs(block).for_each(|instr| values.execute_instr(instr));
    let mut values = values.assume_empty_exec(func);
    let taken_values = values.clone();
    for &instr in &skipped {
        values.execute_instr(instr);
        values.is_exec_empty(func).then_some(())?;
    }
    let is_redundant = values.refines_live_values(&taken_values, &liveness.collect_live_ins(func, target), func)
        && (skipped.is_empty() || !may_wait_for_translation(branch));
    (is_redundant && context.fire("short-skip")).then(|| branches.fold_conditional(func, false))
}

/// Returns the greatest latency of the skipped instructions at which `branch` is not worth its own cost.
fn compute_cycle_budget(branch: Instr, not_taken: BlockId) -> Option<u64> {
    let func = branch.func;
    let taken_cycles = u64::from(func.subtarget.get_timing(branch.opcode())?.latency);
    let not_taken = u64::from(func.get_edge_probability(branch.get_block(), not_taken)?);
    // Each time that the branch is not taken, it wastes one cycle.
    let taken = u64::from(PROBABILITY_ONE).saturating_sub(not_taken);
    Some(not_taken.checked_div(taken).map_or(u64::MAX, |wasted_cycles| taken_cycles + wasted_cycles))
}

/// Returns the instructions from `first` up to `target`, if control falls through them, each may run with no active
/// lane, and their latency is within `cycle_budget`.
fn collect_skipped_instrs(
    func: &Function,
    first: BlockId,
    target: BlockId,
    mut cycle_budget: u64,
) -> Option<Vec<Instr<'_>>> {
    let (mut skipped, mut block) = (Vec::new(), first);
    for _ in 0..MAX_REGION_SIZE {
        if block == target {
            return Some(skipped);
        }
        let next = func.get_next_block(block).filter(|&next| func.has_edge(block, next))?;
        for instr in func.iter_instrs(block).filter(|instr| !instr.opcode().is_debug() && instr.opcode() != op::BUNDLE)
        {
            if !instr.has_property(Flag::Meta) {
                let is_fallthrough = instr.opcode() == op::S_BRANCH && instr.get_operand(0).as_block() == Some(next);
                (is_fallthrough || can_run_without_lanes(instr)).then_some(())?;
                cycle_budget = cycle_budget.checked_sub(func.subtarget.get_timing(instr.opcode())?.latency.into())?;
            }
            (skipped.len() < MAX_REGION_SIZE).then(|| skipped.push(instr))?;
        }
        block = next;
    }
    None
}

/// Returns true if `instr`, with EXEC zero, has no effect except on its scalar results.
fn can_run_without_lanes(instr: Instr) -> bool {
    let opcode = instr.opcode();
    match opcode {
        op::S_NOP | op::S_WAITCNT_DEPCTR | op::S_DELAY_ALU | op::S_CLAUSE | op::S_SLEEP => true,
        op::S_SET_GPR_IDX_ON | op::S_SET_GPR_IDX_OFF | op::S_SET_GPR_IDX_MODE | op::S_SET_GPR_IDX_IDX => false,
        _ if opcode.name().starts_with("S_WAIT") => false,
        // These ignore EXEC, or signal the hardware even if it is zero.
        op::V_READLANE_B32 | op::V_READFIRSTLANE_B32 | op::V_WRITELANE_B32 | op::DS_ORDERED_COUNT => false,
        op::SI_SPILL_S32_TO_VGPR | op::SI_RESTORE_S32_FROM_VGPR => false,
        _ if opcode.has_any_property(&[Flag::Terminator, Flag::Call, Flag::Export, Flag::Gws, Flag::Tensor]) => false,
        _ if opcode.is_matrix_operation() => false,
        _ if opcode.is_inline_asm() || instr.modifies_register(reg::MODE) => false,
        // The address may be valid only if a lane is active.
        _ if opcode.has_property(Flag::Smem) => instr.is_invariant_load(),
        _ if opcode.has_property(Flag::Salu) => !instr.has_side_effects() && !instr.may_store() && !instr.may_load(),
        _ => opcode == op::COPY || instr.reads_register(reg::EXEC) && !opcode.has_property(Flag::Spill),
    }
}

/// Returns true if `branch` may be what waits for the address translation of an earlier memory access, which keeps the
/// access's registers from being overwritten.
fn may_wait_for_translation(branch: Instr) -> bool {
    branch.func.subtarget.has_feature(feature::WAIT_XCNT)
        && iter_earlier(branch)
            .find(|instr| instr.may_load() || instr.may_store() || instr.opcode() == op::S_WAIT_XCNT)
            .map_or(branch.func.get_entry_block() != Some(branch.get_block()), |last| last.opcode() != op::S_WAIT_XCNT)
}
