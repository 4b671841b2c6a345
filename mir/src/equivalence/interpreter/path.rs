//! The blocks and compares that a run executed, which guide input generation.

use crate::InstrId;
use crate::semantics::Operation;

/// The coverage of one run.
#[derive(Clone, Debug, Default)]
pub(crate) struct ExecutionPath {
    /// For each block in layout order, whether it was executed with an active lane.
    pub reached_blocks: Vec<bool>,
    /// For each block, the taint of its branch conditions.
    pub branch_taints: Vec<u64>,
    /// One record for each executed compare that depends on inputs.
    pub compares: Vec<CompareRecord>,
}

/// The sources of a compare at its first execution, and its outcomes over the entire run.
#[derive(Clone, Debug)]
pub(crate) struct CompareRecord {
    pub instr: InstrId,
    /// The layout index of the compare's block.
    pub block: usize,
    pub operation: Operation,
    /// The sources in the first active lane.
    pub values: [u64; 2],
    pub taints: [u64; 2],
    /// Whether the sources were the same in all lanes.
    pub is_uniform: bool,
    /// The length of [`RunResult::inputs`](super::run::RunResult::inputs) at the first execution.
    pub read_input_count: usize,
    pub execution_count: u32,
    pub outcomes: CompareOutcomes,
}

impl CompareRecord {
    pub fn get_combined_taint(&self) -> u64 {
        self.taints[0] | self.taints[1]
    }

    pub fn get_key(&self) -> (InstrId, bool) {
        (self.instr, self.is_uniform)
    }
}

/// The outcomes that a compare has had in any lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CompareOutcomes {
    pub was_true: bool,
    pub was_false: bool,
    /// Whether the sources have been equal.
    pub was_equal: bool,
}

impl CompareOutcomes {
    pub fn is_one_sided(self) -> bool {
        !(self.was_true && self.was_false)
    }

    pub fn union(self, other: CompareOutcomes) -> CompareOutcomes {
        CompareOutcomes {
            was_true: self.was_true || other.was_true,
            was_false: self.was_false || other.was_false,
            was_equal: self.was_equal || other.was_equal,
        }
    }
}
