//! Finds the blocks in which a lane mask must accumulate the values of different lanes.

use itertools::Itertools;
use mir::analysis::{Analyses, DominatorTree, ExecEpochs};
use mir::target::op;
use mir::{BlockId, Function, VReg};
use rustc_hash::FxHashSet;

use super::lane_masks::get_mask_class;
use crate::utils::ssa_updater::{SsaUpdater, emit_undefined_value};

/// Where the accumulation of a lane mask starts.
#[derive(Default)]
pub(super) struct Region {
    /// The blocks at whose end the mask is undefined.
    pub(super) entries: Vec<BlockId>,
    /// The blocks that no other def precedes, so that their value need not be merged.
    pub(super) sources: FxHashSet<BlockId>,
}

pub(super) struct RegionFinder<'a> {
    pub(super) analyses: &'a Analyses,
    dominators: &'a DominatorTree,
    post_dominators: &'a DominatorTree,
    exec_epochs: &'a ExecEpochs,
}

impl<'a> RegionFinder<'a> {
    pub(super) fn new(func: &Function, analyses: &'a Analyses) -> RegionFinder<'a> {
        RegionFinder {
            analyses,
            dominators: analyses.get_dominators(func),
            post_dominators: analyses.get_post_dominators(func),
            exec_epochs: analyses.get_exec_epochs(func),
        }
    }

    /// If `def_block` can execute again before all uses of `vreg` have, returns the region of that cycle, extended to
    /// `incoming_blocks`.
    pub(super) fn find_cycle_region(
        &self,
        func: &Function,
        def_block: BlockId,
        vreg: VReg,
        incoming_blocks: &[BlockId],
    ) -> Option<Region> {
        let mut blocks = self.collect_cycle_blocks(func, def_block, vreg)?;
        blocks.extend(incoming_blocks);
        let reachable = blocks.iter().copied().filter(|&block| self.dominators.is_reachable(block));
        let dominator = reachable
            .reduce(|common, block| self.dominators.find_nearest_common_dominator(common, block).unwrap_or(common))?;
        let entries = match blocks.contains(&dominator) {
            true => {
                func.get_block(dominator).predecessors().iter().copied().filter(|from| !blocks.contains(from)).collect()
            }
            false => vec![dominator],
        };
        Some(Region { entries, ..Region::default() })
    }

    /// Searches from `def_block` up to each of its post-dominators in turn, until one follows all uses of `vreg`.
    /// Returns the blocks up to the first one before which `def_block` is reached again, and after which no
    /// divergent loop is exited on the way to a use.
    fn collect_cycle_blocks(&self, func: &Function, def_block: BlockId, vreg: VReg) -> Option<FxHashSet<BlockId>> {
        let loops = self.analyses.get_loops(func);
        (loops.has_irreducible_cycle() || loops.get_innermost_loop(def_block).is_some()).then_some(())?;
        let mut later_uses = func.iter_users(vreg).map(|user| user.get_block()).collect_vec();
        let (mut visited, mut bound, mut is_cycle) = (FxHashSet::from_iter([def_block]), Some(def_block), false);
        while let Some(start) = bound {
            // Through the back edge of an outer loop, `start` also post-dominates uses that follow an inner loop.
            later_uses.retain(|&block| {
                !self.post_dominators.dominates_block(start, block)
                    || self.exec_epochs.may_be_temporally_divergent(def_block, start, block)
            });
            later_uses.first()?;
            bound = self.post_dominators.get_immediate_dominator(start);
            let mut worklist = vec![start];
            while let Some(block) = worklist.pop() {
                for next in func.get_block(block).iter_successors() {
                    is_cycle |= next == def_block;
                    worklist.extend((visited.insert(next) && Some(next) != bound).then_some(next));
                }
            }
            let is_in_outer_loop = |bound| {
                later_uses.iter().any(|&block| self.exec_epochs.may_be_temporally_divergent(def_block, bound, block))
            };
            if is_cycle && !bound.is_some_and(is_in_outer_loop) {
                return Some(visited);
            }
        }
        None
    }

    /// Returns the region of the paths on which the wave may visit several of `incoming_blocks` before `join`.
    pub(super) fn find_join_region(&self, func: &Function, join: BlockId, incoming_blocks: &[BlockId]) -> Region {
        let is_divergent = |block| {
            func.iter_terminators_backward(block)
                .any(|instr| matches!(instr.opcode(), op::SI_IF | op::SI_ELSE | op::SI_LOOP))
        };
        let mut blocks = std::iter::once(join).chain(incoming_blocks.iter().copied()).unique().collect_vec();
        let mut members: FxHashSet<BlockId> = blocks.iter().copied().collect();
        let branches = blocks[1..]
            .iter()
            .copied()
            .filter(|&block| is_divergent(block) && self.post_dominators.dominates_block(join, block));
        let mut worklist = branches.collect_vec();
        while let Some(block) = worklist.pop() {
            let successors = func.get_block(block).iter_successors().filter(|&next| members.insert(next)).collect_vec();
            blocks.extend(&successors);
            worklist.extend(successors);
        }
        let mut region = Region::default();
        for block in blocks {
            let predecessors = func.get_block(block).predecessors();
            let is_source = !predecessors.iter().any(|from| members.contains(from));
            region.sources.extend((is_source || block == join).then_some(block));
            region.entries.extend(predecessors.iter().filter(|from| !is_source && !members.contains(from)));
        }
        region.entries = region.entries.into_iter().unique().collect();
        region
    }
}

impl Region {
    /// Returns an updater for a lane mask that is undefined at the entries.
    pub(super) fn create_updater(&self, func: &mut Function) -> SsaUpdater {
        let class = get_mask_class(func);
        let mut updater = SsaUpdater::new(class);
        for &entry in &self.entries {
            updater.add_def(entry, emit_undefined_value(func, func.get_point_before_terminators(entry), class));
        }
        updater
    }
}
