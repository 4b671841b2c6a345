//! `legalize-abs-sat` and `select-abs-sat`: `G_ABS` and saturating add and subtract, on generic MIR.
//!
//! [`bank_assignment`] assigns an operation to the SALU or the VALU, and [`rules`] maps it to a legalization action.
//! [`expand`] and [`wide`] implement the actions, emitting generic instructions through a [`builder::Builder`].
//! Selection applies the same expansions, and [`select`] then converts the result to machine instructions.

mod bank_assignment;
mod builder;
mod expand;
mod literals;
mod min_max;
mod operation;
mod rules;
mod select;
mod utils;
mod wide;

use itertools::Itertools;
use mir::{Diagnostic, Function};

use crate::{Context, Effect, Pass, Stage};
use bank_assignment::{BankAssigner, ExecutionUnit};
use expand::expand_instr;
use operation::Operation;
use rules::{LegalizeAction, Phase};
use utils::find_instrs_with_live_scc;

pub(crate) const LEGALIZE: Pass = Pass {
    name: "legalize-abs-sat",
    summary: "Widen, split or lower G_ABS and saturating add and subtract, keeping uniform ones scalar",
    needs: Stage::SSA.union(Stage::GENERIC),
    effect: Effect::KEEPS_ALL,
    is_optional: false,
    run: legalize_function,
};

pub(crate) const SELECT: Pass = Pass {
    name: "select-abs-sat",
    summary: "Select machine instructions for G_ABS and saturating add and subtract",
    needs: Stage::SSA.union(Stage::GENERIC).union(Stage::BANKS),
    effect: Effect::KEEPS_ALL,
    is_optional: false,
    run: select_function,
};

fn legalize_function(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let mut assigner = BankAssigner::default();
    let candidates = func
        .iter_all_instrs()
        .filter_map(|instr| Some((instr.id, assigner.assign_bank(instr, Operation::from_instr(instr)?)?)));
    for (id, assignment) in candidates.collect_vec() {
        let phase = if assignment.bank.is_some() { Phase::PostRegBankSelect } else { Phase::PreRegBankSelect };
        if let Some(action) = rules::get_action(func, assignment.unit, phase, &assignment.operation)
            && (action != LegalizeAction::Legal || assignment.changes_bank)
            && context.fire(action.get_name())
        {
            log::debug!(target: context.pass(), "{}: {} for {assignment}", func.name, action.get_name());
            expand_instr(func, id, &assignment, phase);
        }
    }
    Ok(())
}

fn select_function(func: &mut Function, context: &mut Context) -> Result<(), Diagnostic> {
    let (mut assigner, mut live_scc_instrs) = (BankAssigner::default(), None);
    for id in func.collect_instr_ids() {
        let Some(instr) = func.try_get_instr(id) else { continue };
        let saturation_match = min_max::SaturationMatch::match_expansion(instr);
        let operation = Operation::from_instr(instr).or_else(|| Some(saturation_match.as_ref()?.operation.clone()));
        let Some(assignment) = operation.and_then(|operation| assigner.assign_bank(instr, operation)) else { continue };
        let Some(action) = rules::get_action(func, assignment.unit, Phase::Selection, &assignment.operation) else {
            continue;
        };
        if assignment.unit == ExecutionUnit::Scalar
            && live_scc_instrs.get_or_insert_with(|| find_instrs_with_live_scc(func)).contains(&id)
        {
            continue;
        }
        // If the saturating operation is not legal, keep the expansion and select only its clamp.
        let stays_expanded = saturation_match.is_some() && action != LegalizeAction::Legal;
        let rule = if stays_expanded { "median" } else { assignment.unit.get_name() };
        if !context.fire(rule) {
            continue;
        }
        log::debug!(target: context.pass(), "{}: {rule} for {assignment}", func.name);
        if let Some(saturation) = saturation_match.as_ref().filter(|_| stays_expanded) {
            saturation.select_clamp_as_med3(func);
        } else {
            expand_instr(func, id, &assignment, Phase::Selection)
                .into_iter()
                .for_each(|new_id| select::select_instr(func, new_id));
            saturation_match.iter().for_each(|saturation| saturation.erase_dead_operand_defs(func));
        }
    }
    Ok(())
}
