//! `machine-sink`: moves an instruction into the successor that has all its uses, so that other paths skip it.

mod edges;
mod loads;
mod sink;
mod target;

use mir::{BlockId, Diagnostic, Function};

use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "machine-sink",
    summary: "Sink instructions into the blocks that use them",
    needs: Stage::SSA.union(Stage::DEFINED_FIRST),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

/// The maximum number of walks over the function. Another walk is needed after an edge is split, and after an
/// instruction sinks to an earlier block in the layout.
const MAX_ROUNDS: usize = 16;

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut history = sink::SinkHistory::default();
    for _ in 0..MAX_ROUNDS {
        let blocks: Vec<BlockId> =
            func.iter_blocks().filter(|&block| func.get_block(block).get_edges().len() > 1).collect();
        if blocks.is_empty() {
            break;
        }
        let revision = func.revision();
        let requests = context.with_preserved_exec(func, |func, context, analyses| {
            sink::sink_from_blocks(func, context, analyses, &blocks, &mut history)
        });
        requests.split_edges(func, context);
        if func.revision() == revision {
            break;
        }
    }
    history.clear_kill_flags(func);
    Ok(())
}
