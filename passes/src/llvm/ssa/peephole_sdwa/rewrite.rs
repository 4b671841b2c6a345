//! One round of the pass: assigns each selection in a block to the instructions that can absorb it, and converts those.

use mir::analysis::{Analyses, DemandedBits};
use mir::target::{OpName, reg};
use mir::{BlockId, Function, InsertPoint, Instr, InstrId};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::carries::shrink_to_vcc_form;
use super::convert::{SdwaInstr, find_sdwa_opcode, legalize_sources};
use super::fields::Field;
use super::patterns::{Selection, SelectionKind};
use crate::Context;
use crate::utils::changed_values::invalidate_changed_values;
use crate::utils::dead_code::collect_used_vregs;

/// Returns true if an instruction was converted.
pub(super) fn fold_block_selections(
    func: &mut Function,
    context: &mut Context,
    analyses: &Analyses,
    block: BlockId,
) -> bool {
    let selections: Vec<Selection> = func.iter_instrs(block).filter_map(Selection::from_instr).collect();
    for selection in &selections {
        let only_target = match selection.kind {
            SelectionKind::Extract(_) => func.get_single_use(selection.result).map(|use_ref| use_ref.instr),
            _ => selection.find_source_def(func).map(|def| def.id),
        };
        only_target.and_then(|id| shrink_to_vcc_form(func, context, id));
    }

    let (mut targets, mut assignments) = (Vec::new(), FxHashMap::<InstrId, SmallVec<&Selection, 2>>::default());
    for selection in &selections {
        for id in collect_targets(func, analyses, selection).unwrap_or_default() {
            assignments
                .entry(id)
                .or_insert_with(|| {
                    targets.push(id);
                    SmallVec::new()
                })
                .push(selection);
        }
    }
    let mut converted = Vec::new();
    for id in targets {
        // A selection that is itself converted in this round is folded in the next one, if it still is a selection.
        let foldable = assignments[&id].iter().copied().filter(|selection| !assignments.contains_key(&selection.instr));
        converted.extend(convert_instr(func, context, id, foldable));
    }
    converted.iter().for_each(|&id| legalize_sources(func, id));
    !converted.is_empty()
}

/// Returns the instructions that can together replace `selection`: each user of an extraction, once per use, or the
/// def that an insertion reads.
fn collect_targets(func: &Function, analyses: &Analyses, selection: &Selection) -> Option<SmallVec<InstrId, 4>> {
    let instr = func.get_instr(selection.instr);
    if !matches!(selection.kind, SelectionKind::Extract(_)) {
        let def = selection.find_source_def(func).filter(|&def| find_sdwa_opcode(def).is_some())?;
        let is_legal = match selection.kind {
            SelectionKind::Insert => analyses.get_exec_epochs(func).has_run_in_active_lanes(def, instr),
            _ => can_move_to(def, instr, analyses),
        };
        return is_legal.then(|| SmallVec::from([def.id]));
    }
    let can_absorb = |user: Instr| {
        let is_composable = |(source, selector)| {
            user.get_named_operand(source).and_then(|operand| operand.as_vreg()) != Some(selection.result)
                || Field::from_operand(user, selector)
                    .is_some_and(|outer| selection.field.compose_with(outer).is_some())
        };
        find_sdwa_opcode(user).is_some()
            && [(OpName::Src0, OpName::Src0Sel), (OpName::Src1, OpName::Src1Sel)].into_iter().all(is_composable)
            && analyses.get_exec_epochs(func).preserves_uses(instr, user.get_block())
    };
    func.iter_users(selection.result).map(|user| can_absorb(user).then_some(user.id)).collect()
}

/// Returns true if `def` computes the same result at the position of its user `later`.
fn can_move_to(def: Instr, later: Instr, analyses: &Analyses) -> bool {
    let func = def.func;
    let is_invariant = |used| used == reg::EXEC || used == reg::MODE && !func.may_write_mode();
    def.iter_defs().count() == 1
        && def.iter_uses().filter_map(|used| used.reg.as_phys_reg()).all(is_invariant)
        && analyses.get_exec_epochs(func).preserves_uses(def, later.get_block())
}

/// Replaces instruction `id` with its SDWA form, if any of `selections` can be folded into that. Returns `id` if so.
fn convert_instr<'s>(
    func: &mut Function,
    context: &mut Context,
    id: InstrId,
    selections: impl Iterator<Item = &'s Selection>,
) -> Option<InstrId> {
    let mut sdwa = SdwaInstr::from_instr(func.try_get_instr(id)?)?;
    let folded: SmallVec<&Selection, 2> =
        selections.filter(|selection| sdwa.fold_selection(selection).is_some()).collect();
    let insertion = folded.iter().find(|selection| !matches!(selection.kind, SelectionKind::Extract(_)));
    let rule = match insertion.map(|insertion| insertion.kind) {
        None => "source-field",
        Some(SelectionKind::Insert) => "result-field",
        Some(_) => "preserved-result",
    };
    (!folded.is_empty() && context.fire(rule)).then_some(())?;
    let replacement = sdwa.finish();
    let changed = folded.iter().filter(|selection| selection.changes_high_half);
    let demands: Vec<_> = changed.map(|selection| DemandedBits::compute(func, selection.result)).collect();
    replacement.apply_to_instr(func, id);
    demands.iter().for_each(|demand| invalidate_changed_values(func, &demand.changed_vregs, &demand.affected_instrs));
    if let Some(insertion) = insertion {
        if insertion.kind != SelectionKind::Insert {
            func.move_to(id, InsertPoint::Before(insertion.instr));
        }
        func.erase(insertion.instr);
        func.drop_debug_number(id);
    }
    collect_used_vregs(func, id).into_iter().for_each(|vreg| func.clear_kill_flags(vreg));
    Some(id)
}
