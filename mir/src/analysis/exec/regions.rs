//! The tree of EXEC regions.
//!
//! A region is code that runs under one value of EXEC. Its parent, if any, dominates it and has a superset of its lanes
//! active. A loop header starts a region without a parent, so nothing is assumed across iterations.

use super::writes::{ExecModes, ExecWrites};
use crate::analysis::compute_reverse_post_order;
use crate::target::op;
use crate::{Function, Instr, InstrId};

type RegionId = usize;

/// The defs of EXEC in a block, each with the region that it starts.
type RegionStarts = Vec<(InstrId, RegionId)>;

/// The maximum number of ancestors that a query visits, which keeps deep nesting from costing quadratic time.
const MAX_ANCESTORS: usize = 64;

/// The EXEC regions of a function.
#[derive(Debug)]
pub struct ExecRegions {
    parents: Vec<Option<RegionId>>,
    /// Indexed by block number: the entry region and the later ones, or `None` if the block is unreachable.
    blocks: Vec<Option<(RegionId, RegionStarts)>>,
    /// The union over the reachable blocks.
    modes: ExecModes,
}

impl ExecRegions {
    /// Builds the region tree of `func`.
    pub fn compute(func: &Function, exec_writes: &ExecWrites) -> ExecRegions {
        let mut regions =
            ExecRegions { parents: Vec::new(), blocks: vec![None; func.count_blocks()], modes: ExecModes::empty() };
        for block in compute_reverse_post_order(func) {
            let get_exit_region = |&predecessor| {
                let (start, writes) = regions.blocks[func.get_block(predecessor).number()].as_ref()?;
                Some(writes.last().map_or(*start, |write| write.1))
            };
            let mut incoming = func.get_block(block).predecessors().iter().map(get_exit_region);
            let first = incoming.next().flatten().filter(|_| Some(block) != func.get_entry_block());
            let (common, is_same) = incoming.fold((first, true), |(common, is_same), other| {
                (regions.find_common_ancestor(common, other), is_same && other == first)
            });
            let mut current = common.filter(|_| is_same).unwrap_or_else(|| regions.add_region(common));
            let number = func.get_block(block).number();
            regions.blocks[number] = Some((current, Vec::new()));
            let block_writes = exec_writes.get_block_writes(func, block);
            regions.modes |= block_writes.modes;
            for &(id, _) in &block_writes.writes {
                current = regions.add_region(regions.find_parent_after_write(func.get_instr(id), current));
                regions.blocks[number].iter_mut().for_each(|(_, starts)| starts.push((id, current)));
            }
        }
        regions
    }

    /// Returns a region that includes every lane that is active after `write`.
    fn find_parent_after_write(&self, write: Instr, current: RegionId) -> Option<RegionId> {
        match write.opcode() {
            op::SI_IF => Some(current),
            op::SI_ELSE | op::SI_END_CF => self.find_common_ancestor(Some(current), self.find_saved_mask_region(write)),
            _ => None,
        }
    }

    /// Returns a region that includes every lane that `restore`, an `SI_ELSE` or `SI_END_CF`, enables.
    fn find_saved_mask_region(&self, restore: Instr) -> Option<RegionId> {
        let mask_def = restore.func.get_vreg_def(restore.iter_uses().next()?.as_full_vreg()?)?;
        match mask_def.opcode() {
            op::SI_IF => self.find_region(mask_def),
            op::SI_ELSE => {
                let (_, writes) = self.blocks[mask_def.func.get_block(mask_def.get_block()).number()].as_ref()?;
                self.parents[writes.iter().rfind(|write| write.0 == mask_def.id)?.1]
            }
            _ => None,
        }
    }

    fn add_region(&mut self, parent: Option<RegionId>) -> RegionId {
        self.parents.push(parent);
        self.parents.len() - 1
    }

    fn find_common_ancestor(&self, first: Option<RegionId>, second: Option<RegionId>) -> Option<RegionId> {
        let (mut first, mut second) = (first?, second?);
        for _ in 0..MAX_ANCESTORS {
            if first == second {
                return Some(first);
            }
            // A parent has a smaller number than its children.
            (first, second) = (first.min(second), self.parents[first.max(second)]?);
        }
        None
    }

    /// Returns the region in which `instr` reads its operands, or `None` if it is unreachable.
    fn find_region(&self, instr: Instr) -> Option<RegionId> {
        let (start, writes) = self.blocks[instr.func.get_block(instr.get_block()).number()].as_ref()?;
        let preceding_count = writes.partition_point(|write| instr.func.get_instr(write.0).is_before(instr));
        Some(preceding_count.checked_sub(1).map_or(*start, |last| writes[last].1))
    }

    /// Returns true if the block of `instr` is reachable.
    pub fn is_reachable(&self, instr: Instr) -> bool {
        self.find_region(instr).is_some()
    }

    /// Returns true if every lane that is active at `later` was active at the last execution of `earlier`, which must
    /// dominate it.
    pub fn covers_lanes(&self, earlier: Instr, later: Instr) -> bool {
        let outer = self.find_region(earlier);
        !self.modes.contains(ExecModes::WHOLE_WAVE)
            && outer.is_some()
            && self.find_common_ancestor(outer, self.find_region(later)) == outer
    }

    /// Returns true if `earlier` has executed, in some iteration, in every lane in which its result reaches `later`.
    /// Structured control flow guarantees this, even across loops and PHIs.
    pub fn has_defined_lanes(&self, earlier: Instr, later: Instr) -> bool {
        !self.modes.intersects(ExecModes::WHOLE_WAVE | ExecModes::UNSTRUCTURED) || self.covers_lanes(earlier, later)
    }

    /// Returns true if no whole-wave or whole-quad mode can widen EXEC, so that it may be read as a value.
    pub fn is_exec_exact(&self) -> bool {
        !self.modes.intersects(ExecModes::WHOLE_WAVE | ExecModes::WHOLE_QUAD)
    }

    /// Returns true if EXEC at `later` equals EXEC at the last execution of `earlier`, which must dominate it.
    pub fn has_same_exec(&self, earlier: Instr, later: Instr) -> bool {
        self.is_exec_exact() && self.find_region(earlier).is_some_and(|region| self.find_region(later) == Some(region))
    }
}
