//! `si-fix-sgpr-copies`: eliminates VGPR-to-SGPR copies, which the hardware cannot perform.
//!
//! SelectionDAG selects SALU instructions for uniform values even if those values are in VGPRs. Each resulting copy
//! either becomes a `V_READFIRSTLANE_B32`, or is eliminated by moving the scalar code that depends on it to the VALU.
//! [`v2s_analysis`] chooses between the two, and [`valu`] moves the code.

mod agpr_phis;
mod collect;
mod constants;
mod emit;
mod legalize;
mod m0_inits;
mod readfirstlane;
mod reg_classes;
mod s2v_copies;
mod scc_copies;
mod scc_def_use;
mod v2s_analysis;
mod valu;
mod waterfall;

use mir::{Diagnostic, Function, Properties};

use crate::{Context, Effect, Pass, Stage};
use agpr_phis::process_phi_node;
use collect::collect_copies;
use m0_inits::hoist_and_merge_m0_inits;
use readfirstlane::lower_copy_to_readfirstlane;
use s2v_copies::{fold_vgpr_copy_into_reg_sequence, try_change_vgpr_to_sgpr_in_copy};
use scc_copies::fix_scc_copy;
use scc_def_use::LazySccDefUse;
use valu::ValuMover;
use waterfall::emit_waterfall_loops;

pub(crate) const PASS: Pass = Pass {
    name: "si-fix-sgpr-copies",
    summary: "Remove copies from VGPRs to SGPRs, by readfirstlane or by moving scalar code to the vector unit",
    needs: Stage::SSA.union(Stage::SELECTED),
    effect: Effect::from_set_properties(Stage::LEGAL_COPIES),
    is_optional: false,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    // GlobalISel's register bank selection leaves no illegal copies.
    if func.properties.contains(Properties::SELECTED) {
        return Ok(());
    }
    let (mut scc_def_use, mut mover) = (LazySccDefUse::default(), ValuMover::default());
    let mut deferred = collect_copies(func, context, &mut scc_def_use, &mut mover);

    let (valu_copies, readfirstlane_copies) = deferred.v2s_copies.partition_copies(func, context);
    deferred.waterfall_instrs.extend(mover.move_to_valu(func, context, &mut scc_def_use, valu_copies));
    for copy in readfirstlane_copies {
        lower_copy_to_readfirstlane(func, context, copy);
    }
    // Waterfall loops split blocks, so they are emitted after all code has moved.
    emit_waterfall_loops(func, context, &mut scc_def_use, deferred.waterfall_instrs)?;

    for copy in deferred.scc_copies {
        fix_scc_copy(func, context, copy);
    }
    for copy in deferred.s2v_copies {
        try_change_vgpr_to_sgpr_in_copy(func, context, copy);
    }
    for sequence in deferred.reg_sequences {
        fold_vgpr_copy_into_reg_sequence(func, context, sequence);
    }
    for phi in deferred.phis {
        process_phi_node(func, context, phi);
    }
    if context.options.merge_m0 {
        hoist_and_merge_m0_inits(func, context);
    }
    func.mark_internal_uses();
    Ok(())
}
