//! `gcn-dpp-combine`: folds a DPP move into the VALU instructions that use its result.

mod combine;
mod moves;
mod user;

use mir::target::{feature, op};
use mir::{Diagnostic, Function, InstrId};

use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "gcn-dpp-combine",
    summary: "Fold DPP moves into their users",
    needs: Stage::SSA.union(Stage::SELECTED).union(Stage::LEGAL_COPIES),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    if !func.subtarget.has_feature(feature::DPP) {
        return Ok(());
    }
    let instrs = func.iter_blocks().flat_map(|block| func.iter_instrs(block).rev());
    let is_move = |opcode| matches!(opcode, op::V_MOV_B32_dpp | op::V_MOV_B64_dpp | op::V_MOV_B64_DPP_PSEUDO);
    let ids: Vec<InstrId> =
        instrs.filter(|instr| is_move(instr.opcode()) && !instr.is_in_bundle()).map(|instr| instr.id).collect();
    let analyses = context.get_analyses(func);
    for id in ids {
        if func.try_get_instr(id).is_some() && combine::combine_move(func, context, &analyses, id).is_none() {
            for half in moves::lower_wide_move(func, context, id).unwrap_or_default() {
                combine::combine_move(func, context, &analyses, half);
            }
        }
    }
    Ok(())
}
