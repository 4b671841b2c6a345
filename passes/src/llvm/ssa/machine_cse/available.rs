//! The available expressions: a hash table of the instructions that dominate the current one.

use mir::analysis::DominatorTree;
use mir::legality::InstrView;
use mir::{BlockId, Function, Instr, InstrId};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::utils::reuse::{hash_instr, is_identical_expression};

/// A scoped hash table for a preorder walk of the dominator tree. An entry shadows an earlier one with the same hash
/// until the walk leaves its subtree.
pub(super) struct AvailableExprs {
    /// For each hash, the index of the latest entry.
    latest: FxHashMap<u64, u32>,
    /// Each instruction, with the index of the entry that it shadows.
    entries: Vec<(InstrId, Option<u32>)>,
}

impl AvailableExprs {
    pub(super) fn new(func: &Function) -> AvailableExprs {
        let capacity = func.count_instrs();
        AvailableExprs {
            latest: FxHashMap::with_capacity_and_hasher(capacity, FxBuildHasher),
            entries: Vec::with_capacity(capacity),
        }
    }

    pub(super) fn insert_instr(&mut self, instr: Instr) {
        let shadowed = self.latest.insert(hash_instr(instr.into()), self.entries.len() as u32);
        self.entries.push((instr.id, shadowed));
    }

    /// Returns the latest instruction that is identical to `view` and whose block dominates `block`.
    pub(super) fn find_dominating_instr(
        &mut self,
        view: InstrView,
        block: BlockId,
        dominators: &DominatorTree,
    ) -> Option<InstrId> {
        let key = hash_instr(view);
        loop {
            let (id, shadowed) = self.entries[*self.latest.get(&key)? as usize];
            let instr = view.func.get_instr(id);
            if dominators.dominates_block(instr.get_block(), block) {
                return is_identical_expression(instr.into(), view).then_some(id);
            }
            // The walk never reenters a subtree, so the entry can be discarded.
            match shadowed {
                Some(shadowed) => self.latest.insert(key, shadowed),
                None => self.latest.remove(&key),
            };
        }
    }
}
