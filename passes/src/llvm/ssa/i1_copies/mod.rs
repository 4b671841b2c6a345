//! `si-i1-copies`: lowers the `vreg_1` registers of SelectionDAG, which have one bit in each lane, to lane masks.
//!
//! A def of `vreg_1` preserves the inactive lanes, and a def of a lane mask does not. So each value that a later def
//! could overwrite, in a loop or on the other side of a divergent branch, is merged into the mask under EXEC.

mod copies;
mod lane_masks;
mod phis;
mod regions;

use mir::legality::constrain_operand_classes;
use mir::{Diagnostic, Function, Properties, VReg};

use crate::{Context, Effect, Pass, Stage};

pub(crate) const PASS: Pass = Pass {
    name: "si-i1-copies",
    summary: "Lower per-lane booleans to lane masks",
    // As in llc, a function without booleans need not be in SSA form.
    needs: Stage::SELECTED,
    effect: Effect::KEEPS_ALL,
    is_optional: false,
    run: run_pass,
};

fn run_pass(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let has_booleans = func.iter_vregs().any(|vreg| func.is_boolean(vreg));
    // GlobalISel lowers its booleans before selection.
    if !has_booleans || func.properties.contains(Properties::SELECTED) {
        return Ok(());
    }
    Pass { needs: Stage::SSA, ..PASS }.check_stage(func)?;
    lane_masks::check_boolean_defs(func)?;
    context.with_preserved_exec(func, |func, context, analyses| {
        let regions = regions::RegionFinder::new(func, analyses);
        let selects = copies::lower_copies_from_booleans(func, context);
        phis::lower_phis(func, context, &regions);
        copies::lower_copies_to_booleans(func, context, &regions);
        let is_undefined_boolean =
            |&vreg: &VReg| func.is_boolean(vreg) && func.count_defs(vreg) == 0 && func.count_uses(vreg) > 0;
        for vreg in func.iter_vregs().filter(is_undefined_boolean).collect::<Vec<_>>() {
            func.set_reg_class(vreg, lane_masks::get_mask_class(func));
        }
        selects.into_iter().for_each(|select| constrain_operand_classes(func, select));
    });
    Ok(())
}
