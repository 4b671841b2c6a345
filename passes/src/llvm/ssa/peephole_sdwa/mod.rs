//! `si-peephole-sdwa`: folds the extraction and insertion of bytes and halves into SDWA operands.

mod carries;
mod convert;
mod fields;
mod patterns;
mod rewrite;

use mir::target::feature;
use mir::{Diagnostic, Function};

use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "si-peephole-sdwa",
    summary: "Fold byte and half selections into SDWA instructions",
    needs: Stage::SELECTED.union(Stage::LEGAL_COPIES).union(Stage::DEFINED_FIRST),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

/// The maximum number of rounds for one block. Each round folds one level of nested selections.
const MAX_ROUNDS: usize = 16;

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let blocks: Vec<_> = func.iter_blocks().take_while(|_| func.subtarget.has_feature(feature::SDWA)).collect();
    context.with_preserved_exec(func, |func, context, analyses| {
        for block in blocks {
            let mut rounds = 0..MAX_ROUNDS;
            while rounds.next().is_some() && rewrite::fold_block_selections(func, context, analyses, block) {}
        }
    });
    Ok(())
}
