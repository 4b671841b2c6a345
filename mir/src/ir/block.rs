//! Basic blocks.

use smallvec::SmallVec;

use super::storage::BlockPosition;
use super::{BlockId, StringId};
use crate::target::PhysReg;

/// The probability of an edge that is always taken.
pub const PROBABILITY_ONE: u32 = 1 << 31;

/// An outgoing CFG edge.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Successor {
    /// The successor block.
    pub block: BlockId,
    /// The branch probability as a fraction of [`PROBABILITY_ONE`], if known.
    pub probability: Option<u32>,
}

/// Distributes the remainder of the known probabilities evenly among the unknown ones.
pub(crate) fn fill_unknown_probabilities(edges: &mut [Successor]) {
    let known_sum: u64 = edges.iter().filter_map(|edge| edge.probability).map(u64::from).sum();
    let unknown_count = edges.iter().filter(|edge| edge.probability.is_none()).count() as u64;
    let default_probability = u64::from(PROBABILITY_ONE).saturating_sub(known_sum) / unknown_count.max(1);
    edges.iter_mut().for_each(|edge| edge.probability = edge.probability.or(Some(default_probability as u32)));
}

/// An entry of a block's `liveins:`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LiveIn {
    /// The register.
    pub reg: PhysReg,
    /// LLVM's lane mask of the live subregisters; all ones for the full register.
    pub lane_mask: u64,
}

impl LiveIn {
    /// Creates an entry for all lanes of `reg`.
    pub fn from_reg(reg: PhysReg) -> LiveIn {
        LiveIn { reg, lane_mask: u64::MAX }
    }

    /// Iterates over the live register units.
    pub fn iter_units(self) -> impl Iterator<Item = usize> {
        let units = self.reg.get_units();
        let is_full_reg = units.len() < 2 || self.lane_mask == u64::MAX;
        // In the first register of a tuple, LLVM assigns the high half the lower bit.
        units
            .zip(0..64)
            .filter(move |(_, half)| is_full_reg || self.lane_mask >> (half ^ i32::from(*half < 2)) & 1 != 0)
            .map(|entry| entry.0)
    }
}

/// A basic block.
#[derive(Clone)]
pub struct Block {
    pub(super) number: u32,
    pub(super) position: BlockPosition,
    pub(super) successors: SmallVec<Successor, 2>,
    pub(super) predecessors: SmallVec<BlockId, 2>,
    pub(super) live_ins: Vec<LiveIn>,
    pub(super) label: Option<StringId>,
    pub(super) line: u32,
    /// The `N` of `bb.N` in the source text. Parsing renumbers the blocks.
    pub(crate) source_number: Option<u32>,
}

impl Block {
    pub(super) fn new(number: u32, position: BlockPosition) -> Block {
        let (successors, predecessors, live_ins) = Default::default();
        Block { number, position, successors, predecessors, live_ins, label: None, line: 0, source_number: None }
    }

    /// Returns the `N` of `bb.N`. Blocks are numbered densely in creation order, so the number can index a table.
    #[inline]
    pub fn number(&self) -> usize {
        self.number as usize
    }

    /// Returns the outgoing edges.
    #[inline]
    pub fn get_edges(&self) -> &[Successor] {
        &self.successors
    }

    /// Iterates over the successors.
    #[inline]
    pub fn iter_successors(&self) -> impl DoubleEndedIterator<Item = BlockId> + ExactSizeIterator + Clone {
        self.successors.iter().map(|edge| edge.block)
    }

    /// Returns the predecessors.
    #[inline]
    pub fn predecessors(&self) -> &[BlockId] {
        &self.predecessors
    }

    /// Returns the physical registers that are live on entry.
    #[inline]
    pub fn live_ins(&self) -> &[LiveIn] {
        &self.live_ins
    }

    /// Returns true if a register in the live-in list overlaps `reg`.
    pub fn has_live_in(&self, reg: PhysReg) -> bool {
        self.live_ins.iter().any(|live_in| live_in.reg.overlaps_reg(reg))
    }

    /// Returns the text between `bb.N` and the colon: the IR block's name and the attributes.
    pub fn label(&self) -> Option<StringId> {
        self.label
    }

    /// Returns the block's line in the input, or 0.
    pub fn line(&self) -> u32 {
        self.line
    }
}
