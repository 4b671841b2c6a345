//! The order in which the reductions of a function are tried.

use mir::{Function, InstrId};

use super::search::{Oracle, reduce_items};
use super::{blocks, instrs};

/// Applies `edit` to as many of `items` as `oracle` accepts. An edit may leave the function invalid.
fn reduce_with<Item>(
    func: &mut Function,
    items: &[Item],
    edit: impl Fn(&mut Function, &[Item]),
    oracle: &mut dyn Oracle<Function>,
) -> Option<()> {
    let create_candidate = |func: &Function, range: &[Item]| {
        let mut candidate = func.clone();
        edit(&mut candidate, range);
        (candidate.revision() != func.revision()).then_some(())?;
        candidate.erase_unreachable_blocks();
        mir::analysis::clear_invalid_kill_flags(&mut candidate);
        Some(candidate)
    };
    reduce_items(func, items, create_candidate, oracle)
}

/// Like [`reduce_with`], for an `edit` of one instruction.
fn reduce_instrs(
    func: &mut Function,
    edit: impl Fn(&mut Function, InstrId) -> Option<()>,
    oracle: &mut dyn Oracle<Function>,
) -> Option<()> {
    let edit_range = |func: &mut Function, ids: &[InstrId]| {
        ids.iter().rev().for_each(|&id| _ = func.try_get_instr(id).is_some().then(|| edit(func, id)));
    };
    reduce_with(func, &func.collect_instr_ids(), edit_range, oracle)
}

/// Applies each reduction that removes instructions or blocks once. `may_use_undef` allows erasing a def whose uses remain.
pub(super) fn reduce_code(func: &mut Function, may_use_undef: bool, oracle: &mut dyn Oracle<Function>) -> Option<()> {
    reduce_with(func, &func.collect_instr_ids(), instrs::erase_instrs, oracle)?;
    for is_taken in [false, true] {
        reduce_instrs(func, |func, id| blocks::fold_branch(func, id, is_taken), oracle)?;
    }
    reduce_with(func, &Vec::from_iter(func.iter_blocks()), blocks::merge_successors, oracle)?;
    reduce_with(func, &instrs::list_extra_uses(func), instrs::remove_uses, oracle)?;
    reduce_instrs(func, instrs::forward_source_operand, oracle)?;
    if may_use_undef {
        reduce_instrs(func, instrs::replace_with_undef, oracle)?;
    }
    Some(())
}

/// Applies each remaining reduction once.
pub(super) fn reduce_details(func: &mut Function, oracle: &mut dyn Oracle<Function>) -> Option<()> {
    for edit in [instrs::merge_input, instrs::replace_with_constant, instrs::clear_attributes] {
        reduce_instrs(func, edit, oracle)?;
    }
    reduce_with(func, &blocks::list_unused_live_ins(func), blocks::remove_live_ins, oracle)
}

/// An oracle that tests one function at a time, if it passes the verifier.
struct PredicateOracle<F>(F);

impl<F: Fn(&Function) -> bool> Oracle<Function> for PredicateOracle<F> {
    fn get_batch_size(&self) -> usize {
        1
    }

    fn test_candidates(&mut self, candidates: &[Function]) -> Option<Vec<bool>> {
        Some(candidates.iter().map(|func| mir::verify::verify_function(func).is_empty() && self.0(func)).collect())
    }
}

/// Reduces `func` until no single reduction yields a function that passes the verifier and satisfies `is_interesting`.
pub fn reduce_function(mut func: Function, is_interesting: impl Fn(&Function) -> bool) -> Function {
    let mut oracle = PredicateOracle(is_interesting);
    loop {
        let revision = func.revision();
        reduce_code(&mut func, false, &mut oracle);
        reduce_details(&mut func, &mut oracle);
        if func.revision() == revision {
            return func;
        }
    }
}
