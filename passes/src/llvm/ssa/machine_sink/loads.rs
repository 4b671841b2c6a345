//! Checks that memory does not change between a block and a later join block.

use mir::analysis::{Analyses, may_alias};
use mir::{BlockId, Instr};
use smallvec::SmallVec;

use crate::utils::motion::is_load_barrier;

/// The maximum number of blocks, and of instructions in each, that a load moves across, as in llc.
const MAX_BLOCKS: usize = 20;
const MAX_BLOCK_SIZE: usize = 2000;

/// Returns true if `load` reads the same values at the start of `target` as at the end of its own block.
pub(super) fn is_memory_unchanged(load: Instr, target: BlockId, analyses: &Analyses) -> bool {
    let (func, source) = (load.func, load.get_block());
    if !analyses.get_post_dominators(func).dominates_block(target, source) {
        return false;
    }
    let may_clobber = |instr: Instr| {
        is_load_barrier(instr)
            && (instr.has_ordered_memory_access() || instr.has_side_effects() || may_alias(load, instr))
    };
    // The blocks on the paths from `source` to `target`. Each path from `source` back to itself repeats the load.
    let (mut blocks, mut visited_count) = (SmallVec::<BlockId, MAX_BLOCKS>::from([target]), 0);
    while let Some(&block) = blocks.get(visited_count) {
        visited_count += 1;
        for &from in func.get_block(block).predecessors().iter().filter(|&&from| from != source) {
            if blocks[1..].contains(&from) {
                continue;
            }
            let mut instrs = func.iter_instrs(from).filter(|instr| !instr.opcode().is_debug()).enumerate();
            if blocks.len() > MAX_BLOCKS || instrs.any(|(count, instr)| count == MAX_BLOCK_SIZE || may_clobber(instr)) {
                return false;
            }
            blocks.push(from);
        }
    }
    true
}
