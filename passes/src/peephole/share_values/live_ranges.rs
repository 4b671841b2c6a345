//! Tracks the blocks in which shared values become live, and charges them to the register budget.

use std::cell::Cell;

use mir::analysis::RegPressure;
use mir::{BlockId, Function, VReg};
use rustc_hash::{FxHashMap, FxHashSet};

use super::equivalence::ValueKind;
use crate::utils::register_budget::{RecomputationCost, RegisterBudget};

/// The maximum number of blocks by which one rewrite may extend a live range.
const MAX_BLOCKS: usize = 1024;

#[derive(Default)]
pub(super) struct SharedLiveRanges {
    pub(super) budget: RegisterBudget,
    /// The blocks whose pressure includes each shared value.
    reserved_blocks: FxHashMap<VReg, FxHashSet<BlockId>>,
    has_rejected_candidate: Cell<bool>,
}

impl SharedLiveRanges {
    /// Returns the blocks in which `value` becomes live if it is defined in `def_block` and used in `use_blocks`, or
    /// `None` if that exceeds the budget of any of them. If `is_at_end`, the def adds no pressure to `def_block`.
    pub(super) fn find_new_live_blocks(
        &self,
        func: &Function,
        kind: ValueKind,
        value: VReg,
        def_block: BlockId,
        is_at_end: bool,
        use_blocks: &[BlockId],
    ) -> Option<FxHashSet<BlockId>> {
        let (weight, reserved) = (RegPressure::from_vreg(func, value), self.reserved_blocks.get(&value));
        let is_reserved = |block| reserved.is_some_and(|reserved| reserved.contains(&block));
        let recomputation_cost = match kind {
            ValueKind::Constant => RecomputationCost::Move,
            ValueKind::Symbol => RecomputationCost::Load,
            _ => RecomputationCost::Arithmetic,
        };
        let (mut visited, mut worklist) = (FxHashSet::default(), use_blocks.to_vec());
        while let Some(block) = worklist.pop() {
            if block == def_block && is_at_end || !visited.insert(block) {
                continue;
            }
            let is_within_budget =
                is_reserved(block) || self.budget.can_add_live_value(func, block, weight, recomputation_cost);
            if !is_within_budget || visited.len() > MAX_BLOCKS {
                self.has_rejected_candidate.set(true);
                return None;
            }
            if block != def_block && (!is_reserved(block) || is_at_end) {
                worklist.extend(func.get_block(block).predecessors());
            }
        }
        visited.retain(|&block| !is_reserved(block));
        Some(visited)
    }

    /// Returns true if a value has been rejected for exceeding the budget.
    pub(super) fn has_rejected_candidate(&self) -> bool {
        self.has_rejected_candidate.get()
    }

    pub(super) fn reserve_registers(&mut self, func: &Function, value: VReg, blocks: FxHashSet<BlockId>) {
        self.update_pressure(&blocks, |pressure| pressure + RegPressure::from_vreg(func, value));
        self.reserved_blocks.entry(value).or_default().extend(blocks);
    }

    /// Releases the registers reserved for `value` if all its users are now in the block of its def.
    pub(super) fn release_registers(&mut self, func: &Function, value: VReg) {
        let is_local = || {
            func.get_vreg_def(value).is_none_or(|def| {
                func.iter_users(value).all(|user| user.get_block() == def.get_block() && !user.opcode().is_phi())
            })
        };
        if self.reserved_blocks.contains_key(&value) && is_local() {
            let mut blocks = self.reserved_blocks.remove(&value).unwrap_or_default();
            func.get_vreg_def(value).map(|def| blocks.remove(&def.get_block()));
            self.update_pressure(&blocks, |pressure| pressure - RegPressure::from_vreg(func, value));
        }
    }

    fn update_pressure(&mut self, blocks: &FxHashSet<BlockId>, change: impl Fn(RegPressure) -> RegPressure) {
        blocks.iter().for_each(|&block| self.budget.update_pressure(block, &change));
    }
}
