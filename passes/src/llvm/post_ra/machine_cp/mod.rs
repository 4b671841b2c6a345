//! `machine-cp`: propagates and erases copies between physical registers, within each block.

mod backward;
mod dead_copies;
mod forward;
mod renaming;

use mir::{Diagnostic, Function};

use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "machine-cp",
    summary: "Propagate and erase copies between physical registers",
    needs: Stage::ALLOCATED,
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let blocks: Vec<_> =
        func.iter_blocks().filter(|&block| func.iter_instrs(block).any(|instr| instr.as_copy().is_some())).collect();
    if blocks.is_empty() {
        return Ok(());
    }
    let mut available_copies = forward::AvailableCopies::new(func);
    for &block in &blocks {
        backward::rename_defs(func, context, block);
        available_copies.forward_sources(func, context, block);
    }
    dead_copies::erase_dead_copies(func, context, &blocks);
    Ok(())
}
