//! `si-thread-branches`: jump threading for uniform branches whose condition is known in a predecessor.
//!
//! The structurizer turns a uniform `if`/`else` into two consecutive `if`s, joined by a block that only tests a flag
//! that each predecessor sets to a constant. Uniform branches do not need that structure.

mod evaluate;

use itertools::Itertools;
use mir::analysis::{Analyses, compute_reverse_post_order};
use mir::target::{Flag, op, reg};
use mir::{BlockId, Diagnostic, Function, InsertPoint, Instr, InstrId, Operand, OperandRef, Properties, RegOperand};
use rustc_hash::FxHashSet;

use crate::peephole::rejection::RuleRejection;
use crate::utils::branches::build_branch;
use crate::utils::dead_code::{collect_used_vregs, erase_dead_defs};
use crate::utils::register_budget::RegisterBudget;
use crate::{Context, Pass};
use evaluate::{evaluate_branch, get_incoming_value};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-thread-branches",
    "Thread jumps through uniform branches whose condition is known in a predecessor",
    run_pass,
);

/// The maximum number of non-PHI instructions in a bypassed block, and of predecessors of a bypassed or target block.
const MAX_INSTRS: usize = 10;
const MAX_PREDECESSORS: usize = 16;

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let may_thread = func.is_ssa() && func.properties.contains(Properties::TRACKS_LIVENESS);
    if !may_thread || func.iter_blocks().all(|block| find_threadable_branch(func, block).is_none()) {
        return Ok(());
    }
    let mut state = ThreadingState { analyses: context.get_analyses(func), threaded_blocks: FxHashSet::default() };
    let budget = RegisterBudget::default();
    for block in compute_reverse_post_order(func) {
        let Some(threading_plan) = state.plan_threading(func, block) else { continue };
        if budget.has_spilled_sgpr_tuple(func) {
            log::debug!(target: context.pass(), "skips the function: {}", RuleRejection::SpilledSgprTuple);
            break;
        }
        if !context.fire("known-outcome") {
            break;
        }
        state.threaded_blocks.insert(block);
        threading_plan.thread_edges(func);
    }
    Ok(())
}

fn is_uniform_branch(instr: Instr) -> bool {
    matches!(instr.opcode(), op::S_CBRANCH_SCC0 | op::S_CBRANCH_SCC1 | op::S_CBRANCH_VCCZ | op::S_CBRANCH_VCCNZ)
}

fn has_only_uniform_branches(func: &Function, block: BlockId) -> bool {
    func.iter_terminators_backward(block)
        .all(|instr| !instr.is_in_bundle() && (instr.opcode() == op::S_BRANCH || is_uniform_branch(instr)))
}

/// Returns the conditional branch of `block` if it is a join block with no other effect.
fn find_threadable_branch(func: &Function, block: BlockId) -> Option<Instr<'_>> {
    let block_data = func.get_block(block);
    ((2..=MAX_PREDECESSORS).contains(&block_data.predecessors().len()) && block_data.get_edges().len() == 2)
        .then_some(())?;
    let branch = func.iter_terminators_backward(block).filter(|&instr| is_uniform_branch(instr)).exactly_one().ok()?;
    let is_removable = |instr: Instr| {
        let mut written = instr.iter_defs().filter_map(|def| def.reg.as_phys_reg());
        instr.is_safe_to_delete() && written.all(|def| def == reg::SCC || reg::VCC.covers_reg(def))
    };
    let body =
        branch.iter_preceding().filter(|instr| !instr.opcode().is_debug()).take_while(|instr| !instr.opcode().is_phi());
    let is_short_and_removable = body.enumerate().all(|(count, instr)| count < MAX_INSTRS && is_removable(instr));
    (is_short_and_removable && has_only_uniform_branches(func, block)).then_some(branch)
}

/// The analyses from before the first edit. A new edge only shortens a path, so each block that has not been bypassed
/// still dominates the same blocks.
struct ThreadingState {
    analyses: Analyses,
    threaded_blocks: FxHashSet<BlockId>,
}

/// Redirects `predecessors` from `test_block` to its successor `target`.
struct ThreadingPlan {
    predecessors: Vec<BlockId>,
    test_block: BlockId,
    target: BlockId,
    other_successor: BlockId,
    /// True if all remaining paths through `test_block` continue to `other_successor`.
    can_fold_branch: bool,
}

impl ThreadingState {
    fn plan_threading(&self, func: &Function, test_block: BlockId) -> Option<ThreadingPlan> {
        let branch = find_threadable_branch(func, test_block)?;
        let taken = branch.get_operand(0).as_block()?;
        let not_taken = func.get_block(test_block).iter_successors().find(|&next| next != taken)?;
        let all_predecessors = func.get_block(test_block).predecessors();
        let has_live_ins = |block| !func.get_block(block).live_ins().is_empty();
        if [test_block, taken, not_taken].into_iter().any(has_live_ins)
            || !all_predecessors.iter().all(|&block| has_only_uniform_branches(func, block))
        {
            return None;
        }
        // In structured control flow, a uniform branch enters a block only with at least one active lane.
        let has_active_lane = !self.analyses.get_exec_writes(func).has_unstructured_writes();
        let find_known_successor =
            |from| Some(if evaluate_branch(branch, from, has_active_lane)? { taken } else { not_taken });
        let known_successors = all_predecessors.iter().map(|&from| (from, find_known_successor(from))).collect_vec();
        [(taken, not_taken), (not_taken, taken)].into_iter().find_map(|(target, other)| {
            let can_jump = |&&(from, to): &&(BlockId, Option<BlockId>)| {
                to == Some(target) && !func.get_block(from).iter_successors().contains(&target)
            };
            // Keep one predecessor, so that no block becomes unreachable.
            let from = known_successors
                .iter()
                .filter(can_jump)
                .map(|entry| entry.0)
                .take(all_predecessors.len() - 1)
                .collect_vec();
            let can_fold_branch = known_successors.iter().all(|(block, to)| from.contains(block) || *to == Some(other));
            Some(ThreadingPlan { predecessors: from, test_block, target, other_successor: other, can_fold_branch })
                .filter(|plan| self.can_thread_edges(func, plan))
        })
    }

    fn can_thread_edges(&self, func: &Function, threading_plan: &ThreadingPlan) -> bool {
        let &ThreadingPlan { test_block, target, other_successor: other, .. } = threading_plan;
        let has_too_many_predecessors = func.get_block(target).predecessors().len() > MAX_PREDECESSORS;
        // llc assumes that a block with `SI_ELSE` has one predecessor for each side of the `if`.
        if threading_plan.predecessors.is_empty()
            || has_too_many_predecessors
            || func.iter_terminators_backward(target).any(|instr| instr.opcode() == op::SI_ELSE)
        {
            return false;
        }
        let (dominators, loops) = (self.analyses.get_dominators(func), self.analyses.get_loops(func));
        let test_loop = loops.get_innermost_loop(test_block);
        let preserves_loops = ![test_block, target].map(Some).contains(&test_loop)
            && threading_plan
                .predecessors
                .iter()
                .chain([&target])
                .all(|&block| loops.get_innermost_loop(block) == test_loop)
            && threading_plan.predecessors.iter().all(|&block| dominators.is_reachable(block));
        let is_dominated_by_test = |block| {
            let is_only_entry =
                func.get_block(other).predecessors() == [test_block] && !self.threaded_blocks.contains(&other);
            is_only_entry && dominators.dominates_block(other, block)
        };
        let is_use_still_dominated = |def: Instr, operand_ref: OperandRef| {
            let user = func.get_instr(operand_ref.instr);
            match user.opcode().is_phi().then(|| user.get_operand(operand_ref.index + 1).as_block()).flatten() {
                Some(from) if from == test_block => user.get_block() == other || def.opcode().is_phi(),
                Some(from) => is_dominated_by_test(from),
                None => user.get_block() == test_block || is_dominated_by_test(user.get_block()),
            }
        };
        preserves_loops
            && func.iter_instrs(test_block).all(|def| {
                let mut uses =
                    def.iter_defs().filter_map(|operand| operand.reg.as_vreg()).flat_map(|vreg| func.iter_uses(vreg));
                uses.all(|operand_ref| is_use_still_dominated(def, operand_ref))
            })
            && threading_plan
                .predecessors
                .iter()
                .all(|&from| func.iter_phis(target).all(|phi| threading_plan.translate_phi_value(phi, from).is_some()))
    }
}

impl ThreadingPlan {
    /// Returns the value that `phi`, in the target, receives on the path from `from` through the test block.
    fn translate_phi_value(&self, phi: Instr, from: BlockId) -> Option<RegOperand> {
        let value = get_incoming_value(phi, self.test_block)?;
        match phi.func.get_vreg_def(value.reg.as_vreg()?).filter(|def| def.get_block() == self.test_block) {
            Some(inner) => get_incoming_value(inner, from)?.get_sub_reg(value.sub),
            None => Some(value),
        }
    }

    fn thread_edges(&self, func: &mut Function) {
        let results = func
            .iter_instrs(self.test_block)
            .flat_map(Instr::iter_defs)
            .filter_map(|def| def.reg.as_vreg())
            .collect_vec();
        results.into_iter().for_each(|result| func.drop_debug_uses(result));
        let instrs = func.iter_instrs(self.test_block).filter(|instr| !instr.opcode().is_debug());
        let inputs = instrs.flat_map(|instr| collect_used_vregs(func, instr.id)).collect();
        for &from in &self.predecessors {
            let values =
                func.iter_phis(self.target).filter_map(|phi| Some((phi.id, self.translate_phi_value(phi, from)?)));
            for (phi, value) in values.collect_vec() {
                func.push_operand(phi, value.as_use());
                func.push_operand(phi, Operand::Block(from));
            }
            remove_phi_incoming(func, self.test_block, from);
            self.redirect_edge(func, from);
        }
        if self.can_fold_branch {
            func.iter_terminators_backward(self.test_block)
                .map(|instr| instr.id)
                .collect_vec()
                .into_iter()
                .for_each(|id| func.erase(id));
            func.insert(InsertPoint::End(self.test_block), build_branch(func, self.other_successor));
            func.set_successors(
                self.test_block,
                &[mir::Successor { block: self.other_successor, probability: Some(mir::PROBABILITY_ONE) }],
            );
            remove_phi_incoming(func, self.target, self.test_block);
            self.erase_test(func);
        }
        erase_dead_defs(func, inputs);
    }

    /// Erases the instructions of the test block after the last one with a used result. None of them has a remaining
    /// SCC or VCC user.
    fn erase_test(&self, func: &mut Function) {
        let body = func
            .iter_instrs(self.test_block)
            .rev()
            .filter(|instr| !instr.has_property(Flag::Terminator) && !instr.opcode().is_debug());
        for id in body.map(|instr| instr.id).collect_vec() {
            if func
                .get_instr(id)
                .iter_defs()
                .filter_map(|def| def.reg.as_vreg())
                .any(|result| func.count_uses(result) > 0)
            {
                break;
            }
            func.erase(id);
        }
    }

    fn redirect_edge(&self, func: &mut Function, from: BlockId) {
        let branches_to_test = func
            .iter_terminators_backward(from)
            .filter(|instr| instr.get_operand(0).as_block() == Some(self.test_block));
        for operand_ref in branches_to_test.map(|instr| instr.get_operand_ref(0)).collect_vec() {
            func.set_operand(operand_ref, Operand::Block(self.target));
        }
        if func.can_fall_through(from) && func.get_next_block(from) == Some(self.test_block) {
            func.insert(InsertPoint::End(from), build_branch(func, self.target));
        }
        let mut edges = func.get_block(from).get_edges().to_vec();
        edges.iter_mut().filter(|edge| edge.block == self.test_block).for_each(|edge| edge.block = self.target);
        func.set_successors(from, &edges);
    }
}

/// Removes the incoming values for the predecessor `from` from the PHIs of `block`.
fn remove_phi_incoming(func: &mut Function, block: BlockId, from: BlockId) {
    let find_entry = |phi: Instr| Some((phi.id, phi.iter_incoming().find(|incoming| incoming.2 == from)?.0));
    let entries: Vec<(InstrId, usize)> = func.iter_phis(block).filter_map(find_entry).collect();
    for (instr, index) in entries {
        func.remove_operand(OperandRef { instr, index: index + 1 });
        func.remove_operand(OperandRef { instr, index });
    }
}
