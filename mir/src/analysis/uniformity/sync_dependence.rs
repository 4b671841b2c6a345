//! Sync dependence analysis: finds the blocks at which the lanes of a divergent branch reconverge.
//!
//! Each edge out of the branch gets a distinct label. Labels propagate in reverse post-order, and a block that two
//! labels reach is a join. If one label exits the enclosing loop while another is still inside, the loop is divergent,
//! and each of its exits gets a label in the parent loop.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;

use crate::analysis::{DominatorTree, LoopInfo, compute_reverse_post_order};
use crate::{BlockId, Function, Instr};

/// The step budget per block and per instruction. Branches with overlapping paths could otherwise take quadratic time.
const STEPS_PER_ITEM: usize = 256;

/// The effects of one divergent branch, excluding those already reported for another branch.
#[derive(Default)]
pub(super) struct DivergenceDescriptor<'f> {
    /// The blocks that lanes may enter through different edges.
    pub(super) joins: Vec<BlockId>,
    /// The instructions outside a divergent loop that use a value defined inside it.
    pub(super) temporal_users: Vec<Instr<'f>>,
}

pub(super) struct SyncDependenceAnalysis<'f> {
    func: &'f Function,
    loops: LoopInfo,
    order: Vec<BlockId>,
    /// The index of each block in `order`.
    rpo_indices: SecondaryMap<BlockId, usize>,
    is_reducible: bool,
    joins: FxHashSet<BlockId>,
    /// The headers of the loops that are known to be divergent.
    divergent_loops: FxHashSet<BlockId>,
    remaining_steps: usize,
}

impl<'f> SyncDependenceAnalysis<'f> {
    pub(super) fn new(func: &'f Function) -> SyncDependenceAnalysis<'f> {
        let (dominators, order) = (DominatorTree::compute(func), compute_reverse_post_order(func));
        let rpo_indices: SecondaryMap<BlockId, usize> = order.iter().copied().zip(0..).collect();
        let is_reducible = order.iter().all(|&from| {
            func.get_block(from)
                .iter_successors()
                .all(|to| rpo_indices[to] > rpo_indices[from] || dominators.dominates_block(to, from))
        });
        SyncDependenceAnalysis {
            func,
            loops: LoopInfo::compute(func, &dominators),
            order,
            rpo_indices,
            is_reducible,
            joins: FxHashSet::default(),
            divergent_loops: FxHashSet::default(),
            remaining_steps: STEPS_PER_ITEM * (func.count_blocks() + func.get_non_debug_instr_count()),
        }
    }

    /// Analyzes the divergent branch that terminates `block`. Returns `None` if the CFG is irreducible or the step
    /// budget is exhausted.
    pub(super) fn analyze_branch(&mut self, block: BlockId) -> Option<DivergenceDescriptor<'f>> {
        self.is_reducible.then_some(())?;
        let mut descriptor = DivergenceDescriptor::default();
        if !self.rpo_indices.contains_key(block) {
            return Some(descriptor);
        }
        let mut starts: Vec<BlockId> = self.func.get_block(block).iter_successors().collect();
        let mut scope = self.loops.get_innermost_loop(block);
        while self.propagate_labels(&starts, scope, &mut descriptor.joins)?
            && let Some(header) = scope.filter(|&header| self.divergent_loops.insert(header))
        {
            starts = self.analyze_loop_exits(header, &mut descriptor.temporal_users)?;
            scope = self.loops.get_parent_loop(header);
        }
        Some(descriptor)
    }

    fn consume_steps(&mut self, steps: usize) -> Option<()> {
        self.remaining_steps = self.remaining_steps.checked_sub(steps)?;
        Some(())
    }

    fn is_in_loop(&mut self, header: BlockId, block: BlockId) -> Option<bool> {
        self.consume_steps(1 + self.loops.get_loop_depth(block) as usize)?;
        Some(self.loops.contains_block(header, block))
    }

    /// Propagates a label from each of `starts` through one iteration of the loop with header `scope`, or through the
    /// function, until only one is pending. Returns true if a label exited the loop before that.
    fn propagate_labels(
        &mut self,
        starts: &[BlockId],
        scope: Option<BlockId>,
        joins: &mut Vec<BlockId>,
    ) -> Option<bool> {
        // The header represents the next iteration, so it sorts after every other block.
        const NEXT_ITERATION: usize = usize::MAX;
        let mut incoming_labels: Vec<(BlockId, usize)> = starts.iter().copied().zip(0..).collect();
        let (mut pending_labels, mut has_exited) = (BTreeMap::new(), false);
        loop {
            self.consume_steps(1 + incoming_labels.len())?;
            for (block, label) in incoming_labels.drain(..) {
                if scope.map_or(Some(false), |header| Some(!self.is_in_loop(header, block)?))? {
                    has_exited = true;
                    continue;
                }
                let rpo_index = self.rpo_indices[block];
                match pending_labels.entry(if scope == Some(block) { NEXT_ITERATION } else { rpo_index }) {
                    Entry::Vacant(entry) => drop(entry.insert(label)),
                    Entry::Occupied(entry) if *entry.get() == label => {}
                    Entry::Occupied(mut entry) => {
                        entry.insert(starts.len() + rpo_index);
                        joins.extend(self.joins.insert(block).then_some(block));
                    }
                }
            }
            let Some((rpo_index, label)) = pending_labels.pop_first().filter(|_| !pending_labels.is_empty()) else {
                return Some(has_exited);
            };
            // A label is constant throughout an inner loop, so that loop's back edges are skipped.
            let successors = self.func.get_block(self.order[rpo_index]).iter_successors();
            incoming_labels.extend(
                successors.filter(|&to| self.rpo_indices[to] > rpo_index || scope == Some(to)).map(|to| (to, label)),
            );
        }
    }

    /// Returns the target of each exit edge of the loop with `header`, and adds the users of its values outside the
    /// loop to `temporal_users`.
    fn analyze_loop_exits(&mut self, header: BlockId, temporal_users: &mut Vec<Instr<'f>>) -> Option<Vec<BlockId>> {
        let func = self.func;
        let (mut exits, mut worklist, mut visited) = (Vec::new(), vec![header], FxHashSet::from_iter([header]));
        while let Some(block) = worklist.pop() {
            for to in func.get_block(block).iter_successors() {
                if !self.is_in_loop(header, to)? {
                    exits.push(to);
                } else if visited.insert(to) {
                    worklist.push(to);
                }
            }
        }
        for instr in
            visited.iter().flat_map(|&block| func.iter_instrs(block)).filter(|instr| !instr.opcode().is_debug())
        {
            self.consume_steps(1)?;
            for user in instr.iter_defs().filter_map(|def| def.reg.as_vreg()).flat_map(|vreg| func.iter_users(vreg)) {
                self.consume_steps(1)?;
                temporal_users.extend((!visited.contains(&user.get_block())).then_some(user));
            }
        }
        Some(exits)
    }
}
