//! `si-pre-emit-peephole`: simplifies branches and register indexing in the final block layout, and unpacks the packed
//! instructions that follow an MFMA.

mod execz_branch;
mod gpr_indexing;
mod scalar_values;
mod unpack;
mod vcc_branch;

use mir::target::{feature, op};
use mir::{Diagnostic, Function};

use crate::utils::lowered::BlockLiveness;
use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "si-pre-emit-peephole",
    summary: "Simplify branches on VCC and EXEC, and register indexing",
    needs: Stage::ALLOCATED,
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let liveness = BlockLiveness::default();
    for block in func.iter_blocks().collect::<Vec<_>>() {
        match func.get_first_terminator(block).map(|branch| (branch.opcode(), branch.id)) {
            Some((op::S_CBRANCH_VCCZ | op::S_CBRANCH_VCCNZ, id)) => {
                vcc_branch::simplify_branch(func, context, &liveness, id)
            }
            Some((op::S_CBRANCH_EXECZ, _)) => execz_branch::erase_short_branch(func, context, &liveness, block),
            _ => None,
        };
        if func.subtarget.has_feature(feature::VGPR_INDEX_MODE) {
            gpr_indexing::merge_regions(func, context, block);
        }
        if func.subtarget.has_feature(feature::GFX940_INSTS) {
            unpack::unpack_after_mfmas(func, context, block);
        }
    }
    Ok(())
}
