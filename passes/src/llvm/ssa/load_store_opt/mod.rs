//! `si-load-store-opt`: merges adjacent memory accesses, and shares one base address among flat accesses.

mod access;
mod anchors;
mod build;
mod merge;
mod pairing;

use mir::target::feature;
use mir::{Diagnostic, Function};

use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "si-load-store-opt",
    summary: "Merge adjacent loads and stores, and share their base addresses",
    needs: Stage::SSA.union(Stage::SELECTED).union(Stage::LEGAL_COPIES).union(Stage::DEFINED_FIRST),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let blocks: Vec<_> =
        func.iter_blocks().take_while(|_| func.subtarget.has_feature(feature::LOAD_STORE_OPT)).collect();
    context.with_preserved_exec(func, |func, context, analyses| {
        for block in blocks {
            anchors::share_base_addresses(func, context, analyses, block);
            merge::merge_accesses(func, context, block);
        }
    });
    Ok(())
}
