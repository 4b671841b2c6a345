//! `early-machinelicm`: hoists loop-invariant instructions to the preheader.

mod hoist;
mod loops;
mod pressure;
mod profit;

use mir::analysis::compute_reverse_post_order;
use mir::{BlockId, Diagnostic, Function};

use crate::utils::branches::SplittableEdge;
use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "early-machinelicm",
    summary: "Hoist loop-invariant instructions",
    needs: Stage::SSA.union(Stage::DEFINED_FIRST),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let analyses = context.get_analyses(func);
    let loop_info = analyses.get_loops(func);
    if loop_info.is_empty() {
        return Ok(());
    }
    let mut headers: Vec<BlockId> = compute_reverse_post_order(func);
    headers.retain(|&block| loop_info.is_loop_header(block) && loop_info.get_parent_loop(block).is_none());
    for &header in &headers {
        if loops::find_preheader(func, loop_info, header).is_none()
            && let Some(predecessor) = loops::find_entering_block(func, loop_info, header)
            && let Some(edge) = SplittableEdge::find(func, predecessor, header)
            && context.fire("preheader")
        {
            edge.split(func);
        }
    }
    context.with_preserved_exec(func, |func, context, analyses| {
        hoist::hoist_from_loops(func, context, analyses, &headers)
    });
    Ok(())
}
