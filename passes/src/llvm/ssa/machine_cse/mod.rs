//! `machine-cse`: replaces an instruction with the results of an identical one that dominates it.

mod available;
mod candidates;
mod copies;
mod eliminate;
mod hoist;
mod physical;
mod profit;

use mir::analysis::DominatorTree;
use mir::{BlockId, Diagnostic, Function};

use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "machine-cse",
    summary: "Reuse the results of identical instructions",
    needs: Stage::SSA,
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let analyses = context.get_analyses(func);
    let dominators = analyses.get_dominators(func);
    let order = compute_visit_order(dominators);
    // PRE needs two blocks of which neither dominates the other, and a common dominator.
    if order.len() > 2 {
        hoist::perform_simple_pre(func, context, &analyses, &order);
    }
    eliminate::perform_cse(func, context, &analyses, &order);
    Ok(())
}

/// Returns the blocks in the order in which llc walks the dominator tree. Profitability depends on that order.
fn compute_visit_order(dominators: &DominatorTree) -> Vec<BlockId> {
    let mut worklist: Vec<BlockId> = dominators.get_preorder().first().copied().into_iter().collect();
    std::iter::from_fn(|| worklist.pop().inspect(|&block| worklist.extend(dominators.iter_children(block)))).collect()
}
