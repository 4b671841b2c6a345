//! Partial redundancy elimination: duplicates an instruction that executes twice on some paths into a common dominator.

use mir::analysis::{Analyses, BlockFrequencies, DominatorTree};
use mir::target::Flag;
use mir::{Annotations, BlockId, Function, Instr, InstrBuilder, InstrId, RegOperand};
use rustc_hash::FxHashMap;

use super::candidates::{is_cse_candidate, may_have_duplicate};
use super::{physical, profit};
use crate::Context;
use crate::utils::reuse::{hash_instr, is_identical_expression};

/// The number of blocks that are searched before a path is assumed to exist, as in llc.
const MAX_SEARCHED_BLOCKS: usize = 32;

/// The maximum number of dominator tree levels by which an instruction is hoisted.
const MAX_DOMINATOR_DEPTH: usize = 256;

/// Inserts the duplicates. The CSE walk that follows checks that reusing them is legal, and erases the originals.
pub(super) fn perform_simple_pre(func: &mut Function, context: &mut Context, analyses: &Analyses, order: &[BlockId]) {
    let dominators = analyses.get_dominators(func);
    // For each hash, the first instruction or its most recently hoisted duplicate.
    let mut pre_map = FxHashMap::<u64, InstrId>::default();
    let mut connected_blocks = FxHashMap::default();
    for &block in order {
        let ids: Vec<InstrId> =
            func.iter_instrs(block).filter(|&instr| is_pre_candidate(instr)).map(|instr| instr.id).collect();
        for id in ids {
            let instr = func.get_instr(id);
            let first = pre_map.entry(hash_instr(instr.into())).or_insert(id);
            let Some(target) = find_hoist_block(func.get_instr(*first), instr, dominators, &mut connected_blocks)
            else {
                continue;
            };
            let get_frequency = |block| analyses.get_frequencies(func).get_block_frequency(block);
            let is_profitable_to_hoist = || {
                let total = get_frequency(block) + get_frequency(func.get_instr(*first).get_block());
                !BlockFrequencies::is_greater(get_frequency(target), total)
            };
            if can_hoist_to_block(target, instr)
                && (func.info.has_keyword_attribute("minsize") || is_profitable_to_hoist())
                && context.fire("hoisted")
            {
                *first = duplicate_instr(func, id, target).unwrap_or(*first);
            }
        }
    }
}

#[inline]
fn is_pre_candidate(instr: Instr) -> bool {
    may_have_duplicate(instr)
        && is_cse_candidate(instr)
        && !instr.opcode().has_any_property(&[Flag::NotDuplicable, Flag::MayLoad, Flag::CheapAsMove])
        && instr.get_dst_vreg().is_some()
        && instr.iter_defs().count() == 1
        && !instr.is_convergent()
}

/// Returns the nearest common dominator of the blocks of `first` and `second`, if the instructions are identical,
/// neither dominates the other, and one is reachable from the other. `connected_blocks` caches the last of these.
fn find_hoist_block(
    first: Instr,
    second: Instr,
    dominators: &DominatorTree,
    connected_blocks: &mut FxHashMap<[BlockId; 2], bool>,
) -> Option<BlockId> {
    let (func, from, to) = (first.func, first.get_block(), second.get_block());
    // llc tests reachability on the IR, so it skips blocks that have no IR block.
    let are_in_ir = || [from, to].iter().all(|&block| func.get_block(block).label().is_some());
    let is_partly_redundant = !dominators.dominates_block(from, to)
        && are_in_ir()
        && is_identical_expression(first.into(), second.into())
        && *connected_blocks
            .entry([from, to])
            .or_insert_with(|| is_potentially_reachable(func, from, to) || is_potentially_reachable(func, to, from));
    let ancestors =
        std::iter::successors(is_partly_redundant.then_some(from), |&block| dominators.get_immediate_dominator(block));
    ancestors.take(MAX_DOMINATOR_DEPTH).find(|&block| dominators.dominates_block(block, to))
}

fn is_potentially_reachable(func: &Function, from: BlockId, to: BlockId) -> bool {
    let (mut visited, mut worklist) = (Vec::new(), vec![from]);
    while let Some(block) = worklist.pop() {
        if !visited.contains(&block) {
            visited.push(block);
            if block == to || visited.len() == MAX_SEARCHED_BLOCKS {
                return true;
            }
            worklist.extend(func.get_block(block).iter_successors().take(MAX_SEARCHED_BLOCKS));
        }
    }
    false
}

/// Returns true if the uses of `instr` are available before the terminators of `target`, and hoisting is profitable.
fn can_hoist_to_block(target: BlockId, instr: Instr) -> bool {
    let func = instr.func;
    let mut defs = instr.iter_uses().filter_map(|source| func.get_vreg_def(source.reg.as_vreg()?));
    let is_profitable =
        |result| func.count_uses(result) == 0 || profit::is_profitable_to_extend_live_range(target, instr, result);
    !defs.any(|def| def.get_block() == target && def.has_property(Flag::Terminator))
        && physical::are_phys_uses_available(target, instr)
        && instr.get_dst_vreg().is_some_and(is_profitable)
}

fn duplicate_instr(func: &mut Function, id: InstrId, target: BlockId) -> Option<InstrId> {
    let (dst, result) = func.get_instr(id).get_dst().zip(func.get_instr(id).get_dst_vreg())?;
    let mut copy = InstrBuilder::from_instr(func.get_instr(id));
    copy.operands[0] = RegOperand { reg: func.clone_vreg(result).into(), ..dst }.into();
    let copy = func.insert(func.get_point_before_terminators(target), copy);
    // The duplicate represents instructions from several source locations.
    func.set_annotations(
        copy,
        Annotations { debug_location: None, debug_number: None, ..func.get_instr(copy).annotations() },
        &[],
    );
    Some(copy)
}
