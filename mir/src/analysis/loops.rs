//! Natural loops.

use std::ops::Range;

use slotmap::SecondaryMap;

use super::{DominatorTree, compute_reverse_post_order};
use crate::{BlockId, Function};

/// The natural loops of a function, each identified by its header. Irreducible cycles are not loops.
pub struct LoopInfo {
    innermost_loops: SecondaryMap<BlockId, BlockId>,
    /// Keyed by loop header.
    parent_loops: SecondaryMap<BlockId, BlockId>,
    nests: SecondaryMap<BlockId, LoopNest>,
    has_irreducible_cycle: bool,
}

/// The position of a loop in the loop forest.
#[derive(Clone)]
struct LoopNest {
    depth: u32,
    /// The preorder numbers of the loop and of its subloops.
    numbers: Range<usize>,
}

fn has_irreducible_cycle(func: &Function, dominators: &DominatorTree) -> bool {
    let mut is_visited = vec![false; func.count_blocks()];
    compute_reverse_post_order(func).into_iter().any(|from| {
        is_visited[func.get_block(from).number()] = true;
        let mut successors = func.get_block(from).iter_successors();
        successors.any(|to| is_visited[func.get_block(to).number()] && !dominators.dominates_block(to, from))
    })
}

impl LoopInfo {
    /// Finds the natural loops of `func`.
    pub fn compute(func: &Function, dominators: &DominatorTree) -> LoopInfo {
        let (innermost, outer, nests) = Default::default();
        let has_irreducible_cycle = has_irreducible_cycle(func, dominators);
        let mut loops = LoopInfo { innermost_loops: innermost, parent_loops: outer, nests, has_irreducible_cycle };
        // Union-find links from each block in a loop toward the header of the outermost loop found so far.
        let mut outermost_links = SecondaryMap::<BlockId, BlockId>::new();
        let reachable_predecessors =
            |block| func.get_block(block).predecessors().iter().copied().filter(|&from| dominators.is_reachable(from));
        // Visit inner loops first.
        for &header in dominators.get_preorder().iter().rev() {
            let mut worklist: Vec<_> =
                reachable_predecessors(header).filter(|&from| dominators.dominates_block(header, from)).collect();
            if !worklist.is_empty() {
                loops.innermost_loops.insert(header, header);
            }
            while let Some(mut block) = worklist.pop() {
                while let Some(next) = outermost_links.get(block).copied() {
                    outermost_links[block] = header;
                    block = next;
                }
                if block != header {
                    outermost_links.insert(block, header);
                    if loops.innermost_loops.contains_key(block) {
                        &mut loops.parent_loops
                    } else {
                        &mut loops.innermost_loops
                    }
                    .insert(block, header);
                    worklist.extend(reachable_predecessors(block));
                }
            }
        }
        loops.number_loops(dominators);
        loops
    }

    fn number_loops(&mut self, dominators: &DominatorTree) {
        let headers: Vec<BlockId> =
            dominators.get_preorder().iter().copied().filter(|&block| self.is_loop_header(block)).collect();
        let mut sizes: SecondaryMap<BlockId, usize> = headers.iter().map(|&header| (header, 1)).collect();
        for &header in headers.iter().rev() {
            self.get_parent_loop(header).into_iter().for_each(|parent| sizes[parent] += sizes[header]);
        }
        let (mut next_numbers, mut next_top_level_number) = (SecondaryMap::<BlockId, usize>::new(), 0);
        for header in headers {
            let parent = self.get_parent_loop(header);
            let next_number = parent.map_or(&mut next_top_level_number, |parent| &mut next_numbers[parent]);
            let numbers = *next_number..*next_number + sizes[header];
            *next_number = numbers.end;
            next_numbers.insert(header, numbers.start + 1);
            let depth = parent.map_or(1, |parent| self.nests[parent].depth + 1);
            self.nests.insert(header, LoopNest { depth, numbers });
        }
    }

    /// Returns true if the function has no natural loop.
    pub fn is_empty(&self) -> bool {
        self.nests.is_empty()
    }

    /// Returns true if a reachable cycle is not a natural loop.
    pub fn has_irreducible_cycle(&self) -> bool {
        self.has_irreducible_cycle
    }

    /// Returns true if `block` is the header of a loop.
    pub fn is_loop_header(&self, block: BlockId) -> bool {
        self.get_innermost_loop(block) == Some(block)
    }

    /// Iterates over the headers of the loops that contain `block`, innermost first.
    pub fn iter_enclosing_loops(&self, block: BlockId) -> impl Iterator<Item = BlockId> {
        std::iter::successors(self.get_innermost_loop(block), |&inner| self.get_parent_loop(inner))
    }

    /// Returns the header of the innermost loop that contains `block`.
    pub fn get_innermost_loop(&self, block: BlockId) -> Option<BlockId> {
        self.innermost_loops.get(block).copied()
    }

    /// Returns the header of the parent of the loop with `header`.
    pub fn get_parent_loop(&self, header: BlockId) -> Option<BlockId> {
        self.parent_loops.get(header).copied()
    }

    /// Returns the number of loops that contain `block`.
    pub fn get_loop_depth(&self, block: BlockId) -> u32 {
        self.get_innermost_loop(block).map_or(0, |header| self.nests[header].depth)
    }

    /// Returns true if the loop with `header` contains `block`. Takes constant time.
    pub fn contains_block(&self, header: BlockId, block: BlockId) -> bool {
        let nests = self.nests.get(header).zip(self.get_innermost_loop(block).map(|inner| &self.nests[inner]));
        nests.is_some_and(|(outer, inner)| outer.numbers.contains(&inner.numbers.start))
    }
}
