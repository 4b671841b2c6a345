//! The order in which blocks are executed.

use itertools::Itertools;
use slotmap::SecondaryMap;

use crate::analysis::{DominatorTree, LoopInfo, compute_reverse_post_order};
use crate::{BlockId, Function};

pub(super) struct BlockOrder {
    pub dominators: DominatorTree,
    pub loop_info: LoopInfo,
    /// The reachable blocks, in a topological order in which each loop is contiguous.
    pub blocks: Vec<BlockId>,
    /// The index of each block in `blocks`.
    pub positions: SecondaryMap<BlockId, usize>,
}

impl BlockOrder {
    pub fn compute(func: &Function) -> BlockOrder {
        let dominators = DominatorTree::compute(func);
        let (loop_info, mut blocks) = (LoopInfo::compute(func, &dominators), compute_reverse_post_order(func));
        let numbers: SecondaryMap<_, _> = blocks.iter().copied().zip(0usize..).collect();
        blocks.sort_by_cached_key(|&block| {
            let headers =
                std::iter::successors(loop_info.get_innermost_loop(block), |&header| loop_info.get_parent_loop(header));
            let mut path = [block].into_iter().chain(headers).map(|block| numbers[block]).collect_vec();
            path.reverse();
            path
        });
        let positions = blocks.iter().copied().zip(0..).collect();
        BlockOrder { dominators, loop_info, blocks, positions }
    }

    /// Returns the blocks of the loop with `header`.
    pub fn get_loop_blocks(&self, header: BlockId) -> &[BlockId] {
        let rest = &self.blocks[self.positions[header]..];
        &rest[..rest.partition_point(|&block| self.loop_info.contains_block(header, block))]
    }
}
