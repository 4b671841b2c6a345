//! Selects the block that an instruction sinks to.

use std::cmp::Ordering;

use mir::analysis::{Analyses, BlockFrequencies};
use mir::target::op;
use mir::{BlockId, Function, Instr, OperandRef, VReg};
use smallvec::SmallVec;

use crate::utils::branches::is_indirect_target;

/// The maximum number of candidate blocks besides the successors.
const MAX_DOMINATED_CANDIDATES: usize = 64;

#[derive(Clone, Copy)]
pub(super) struct SinkTarget {
    pub(super) block: BlockId,
    /// Whether a result is used only by the PHIs of `block`, so that the instruction belongs on the edge to it.
    pub(super) is_for_edge: bool,
}

/// The search for the target of one instruction.
pub(super) struct TargetSearch<'a> {
    pub(super) instr: Instr<'a>,
    pub(super) analyses: &'a Analyses,
}

/// Returns the predecessor from which a PHI reads `use_ref`, or `None` for any other user.
fn get_incoming_block(func: &Function, use_ref: OperandRef) -> Option<BlockId> {
    let user = Some(func.get_instr(use_ref.instr)).filter(|user| user.opcode().is_phi())?;
    user.get_operand(use_ref.index + 1).as_block()
}

impl TargetSearch<'_> {
    /// Returns the coldest successor or dominated join block that dominates the uses of all results.
    pub(super) fn find_target(&self) -> Option<SinkTarget> {
        let (func, from) = (self.instr.func, self.instr.get_block());
        let mut results = self.instr.iter_defs().filter_map(|def| def.reg.as_vreg());
        let first_result = results.next()?;
        let children = self.analyses.get_dominators(func).iter_children(from).take(MAX_DOMINATED_CANDIDATES);
        let joins = children.filter(|&child| !func.has_edge(from, child));
        let candidates: SmallVec<SinkTarget, 2> = func
            .get_block(from)
            .iter_successors()
            .chain(joins)
            .filter_map(|block| self.match_uses(first_result, from, block))
            .collect();
        let mut target = candidates.into_iter().min_by(|lhs, rhs| self.compare_frequencies(lhs.block, rhs.block))?;
        for result in results {
            target.is_for_edge |= self.match_uses(result, from, target.block)?.is_for_edge;
        }
        let preserves_sources = || {
            self.instr.opcode() == op::SI_IF_BREAK
                || self.analyses.get_exec_epochs(func).preserves_uses(self.instr, target.block)
        };
        (target.block != from
            && func.get_block(target.block).number() != 0
            && !is_indirect_target(func, target.block)
            && self.is_profitable(first_result, from, target.block)
            && preserves_sources())
        .then_some(target)
    }

    /// Returns the target `block` if it, or the edge from `from` to it, dominates each use of `result`.
    fn match_uses(&self, result: VReg, from: BlockId, block: BlockId) -> Option<SinkTarget> {
        let func = self.instr.func;
        let get_user_block = |use_ref: OperandRef| func.get_instr(use_ref.instr).get_block();
        let is_on_edge = |use_ref| get_user_block(use_ref) == block && get_incoming_block(func, use_ref) == Some(from);
        let is_dominated = |use_ref| {
            let use_block =
                get_incoming_block(func, use_ref).or(Some(get_user_block(use_ref)).filter(|&local| local != from));
            use_block.is_some_and(|use_block| self.analyses.get_dominators(func).dominates_block(block, use_block))
        };
        let is_for_edge = func.count_uses(result) > 0 && func.iter_uses(result).all(is_on_edge);
        (is_for_edge || func.iter_uses(result).all(is_dominated)).then_some(SinkTarget { block, is_for_edge })
    }

    fn compare_frequencies(&self, lhs: BlockId, rhs: BlockId) -> Ordering {
        let func = self.instr.func;
        if ["optsize", "minsize"].iter().any(|keyword| func.info.has_keyword_attribute(keyword)) {
            let loops = self.analyses.get_loops(func);
            return loops.get_loop_depth(lhs).cmp(&loops.get_loop_depth(rhs));
        }
        let [lhs, rhs] = [lhs, rhs].map(|block| self.analyses.get_frequencies(func).get_block_frequency(block));
        BlockFrequencies::is_greater(lhs, rhs).cmp(&BlockFrequencies::is_greater(rhs, lhs))
    }

    /// Returns true if sinking from `from` to `to` executes the instruction less often, now or after more steps, or
    /// shortens a live range within a loop.
    fn is_profitable(&self, result: VReg, from: BlockId, to: BlockId) -> bool {
        let func = self.instr.func;
        let loops = self.analyses.get_loops(func);
        !self.analyses.get_post_dominators(func).dominates_block(to, from)
            || loops.get_loop_depth(from) > loops.get_loop_depth(to)
            || !func.iter_users(result).any(|user| user.get_block() == to && !user.opcode().is_phi())
            || loops.get_innermost_loop(from).is_some()
    }
}
