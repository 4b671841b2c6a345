//! The properties of each loop that hoisting depends on.

use itertools::Itertools;
use mir::analysis::{DominatorTree, LoopInfo};
use mir::target::{Flag, op};
use mir::{BlockId, Function, Instr};
use slotmap::SecondaryMap;

use crate::utils::motion::is_load_barrier;

/// Returns the only block outside the loop that branches to `header`.
pub(super) fn find_entering_block(func: &Function, loop_info: &LoopInfo, header: BlockId) -> Option<BlockId> {
    let predecessors = func.get_block(header).predecessors().iter().copied();
    predecessors.filter(|&block| !loop_info.contains_block(header, block)).all_equal_value().ok()
}

/// Returns the entering block of the loop with `header`, if it has no other successor.
pub(super) fn find_preheader(func: &Function, loop_info: &LoopInfo, header: BlockId) -> Option<BlockId> {
    let is_barrier = |instr: Instr| instr.has_property(Flag::Return) || instr.opcode() == op::INLINEASM_BR;
    find_entering_block(func, loop_info, header).filter(|&block| {
        func.get_block(block).get_edges().len() == 1 && !func.iter_terminators_backward(block).any(is_barrier)
    })
}

/// A natural loop, including its subloops.
#[derive(Clone, Copy)]
pub(super) struct Loop {
    pub(super) header: BlockId,
    pub(super) preheader: Option<BlockId>,
    pub(super) has_load_barrier: bool,
    /// The nearest common dominator of the exiting blocks and the latches.
    exit_dominator: Option<BlockId>,
    /// The nearest common dominator of the headers of the subloops, or `header` if the loop may contain an irreducible cycle.
    subloop_dominator: Option<BlockId>,
}

impl Loop {
    /// Returns each loop, keyed by its header.
    pub(super) fn collect_all(
        func: &Function,
        loop_info: &LoopInfo,
        dominators: &DominatorTree,
    ) -> SecondaryMap<BlockId, Loop> {
        let mut loops = SecondaryMap::<BlockId, Loop>::new();
        for &block in dominators.get_preorder() {
            if loop_info.is_loop_header(block) {
                let preheader = find_preheader(func, loop_info, block);
                loops.insert(
                    block,
                    Loop {
                        header: block,
                        preheader,
                        has_load_barrier: false,
                        exit_dominator: None,
                        subloop_dominator: loop_info.has_irreducible_cycle().then_some(block),
                    },
                );
                if let Some(parent) = loop_info.iter_enclosing_loops(block).nth(1) {
                    let common = loops[parent].subloop_dominator.unwrap_or(block);
                    loops[parent].subloop_dominator = dominators.find_nearest_common_dominator(common, block);
                }
            }
            if loop_info.get_innermost_loop(block).is_some() && func.iter_instrs(block).any(is_load_barrier) {
                loop_info
                    .iter_enclosing_loops(block)
                    .find(|&header| std::mem::replace(&mut loops[header].has_load_barrier, true));
            }
            for next in func.get_block(block).iter_successors() {
                let ends_iteration = |&header: &BlockId| next == header || !loop_info.contains_block(header, next);
                for header in loop_info.iter_enclosing_loops(block).take_while(ends_iteration) {
                    let common = loops[header].exit_dominator.unwrap_or(block);
                    loops[header].exit_dominator = dominators.find_nearest_common_dominator(common, block);
                }
            }
        }
        loops
    }

    /// Returns true if `block` executes in every iteration.
    pub(super) fn is_guaranteed_to_execute(&self, block: BlockId, dominators: &DominatorTree) -> bool {
        dominators.dominates_block(block, self.exit_dominator.unwrap_or(self.header))
    }

    /// Returns true if `block` executes before any subloop, which may never exit.
    pub(super) fn precedes_subloops(&self, block: BlockId, dominators: &DominatorTree) -> bool {
        self.subloop_dominator.is_none_or(|common| dominators.dominates_block(block, common))
    }
}
