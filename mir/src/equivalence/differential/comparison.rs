//! The options and the result of a comparison.

use std::fmt;

use super::counterexample::Counterexample;
use crate::equivalence::interpreter::run::SccCopySemantics;

/// The options of a comparison.
#[derive(Clone, Copy, Debug)]
pub struct CompareOptions {
    /// The seed of the first run.
    pub seed: u64,
    /// The target number of finished runs through each changed block. The search budget is proportional to it.
    pub runs_per_block: u32,
    /// The instruction limit for one run of the original, or `None` to derive it from the size of the function.
    pub fuel: Option<u64>,
    /// The semantics of SCC copies. If this is `None` and the stage is ambiguous, a mismatch must occur under both.
    pub scc_copy: Option<SccCopySemantics>,
}

impl Default for CompareOptions {
    fn default() -> Self {
        CompareOptions { seed: 0, runs_per_block: 24, fuel: None, scc_copy: None }
    }
}

/// The reason why a comparison is undecided.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum UndecidedReason {
    /// The functions have different wave sizes.
    WaveSizeMismatch,
    /// Every run that reached changed code ran out of fuel.
    OutOfFuel,
    /// The rewritten function ran out of fuel on inputs on which the original finished.
    RewriteOutOfFuel,
    /// No run reached changed code.
    NotReached,
    /// Runs terminated at this line of the original, where a branch condition or an address is undefined.
    UndefinedPath(u32),
    /// The interpreter cannot determine the branch target of this opcode.
    Unsupported(&'static str),
    /// A register at this line exceeds the interpreter's storage limits.
    TooLarge(u32),
    /// The instruction at this line has an unsupported operand.
    Malformed(u32),
    /// The rewrite deletes fences of unknown scope, and adds no wait or cache operation.
    DeletedFences,
    /// No run had an effect or a defined result.
    NoObservableEffect,
}

impl fmt::Display for UndecidedReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::WaveSizeMismatch => formatter.write_str("the functions have different wave sizes"),
            Self::OutOfFuel => formatter.write_str("every run of the changed code ran out of fuel"),
            Self::RewriteOutOfFuel => formatter.write_str("the rewrite ran out of fuel where the original finished"),
            Self::NotReached => formatter.write_str("no run reached the changed code"),
            Self::UndefinedPath(line) => write!(formatter, "a branch condition or address at line {line} is undefined"),
            Self::Unsupported(opcode) => write!(formatter, "the interpreter cannot determine the target of {opcode}"),
            Self::TooLarge(line) => write!(formatter, "a register at line {line} is too large for the interpreter"),
            Self::Malformed(line) => write!(formatter, "line {line} has an unsupported operand"),
            Self::DeletedFences => formatter.write_str("the rewrite deletes fences of unknown scope"),
            Self::NoObservableEffect => formatter.write_str("no run had a store, call or defined result"),
        }
    }
}

/// The result of a comparison.
#[derive(Clone, Debug)]
pub enum EquivalenceResult {
    /// The functions are identical, or no difference occurred in runs that finished and reached changed code.
    Equivalent,
    /// The functions differ on the inputs of the counterexample.
    Mismatch(Box<Counterexample>),
    /// The runs established neither a match nor a mismatch.
    Undecided(UndecidedReason),
}

impl EquivalenceResult {
    pub(crate) fn into_counterexample(self) -> Option<Box<Counterexample>> {
        if let EquivalenceResult::Mismatch(counterexample) = self { Some(counterexample) } else { None }
    }
}

/// The coverage of a comparison.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    /// The number of inputs that were tried.
    pub runs: u32,
    /// The number of inputs on which both functions finished. The other runs terminated early or added no coverage.
    pub finished_runs: u32,
    /// The number of blocks of the original that the rewrite changed; 0 if the functions are identical.
    pub changed_blocks: u32,
    /// The number of changed blocks that a finished run executed with an active lane.
    pub reached_blocks: u32,
}

impl std::ops::AddAssign for Coverage {
    fn add_assign(&mut self, other: Coverage) {
        self.runs += other.runs;
        self.finished_runs += other.finished_runs;
        self.changed_blocks += other.changed_blocks;
        self.reached_blocks += other.reached_blocks;
    }
}

impl fmt::Display for Coverage {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let Coverage { runs, finished_runs, changed_blocks, reached_blocks } = self;
        write!(
            formatter,
            "{reached_blocks} of {changed_blocks} changed blocks reached, {finished_runs} of {runs} runs compared"
        )
    }
}

/// The outcome of [`compare_functions`](crate::equivalence::compare_functions).
#[derive(Clone, Debug)]
pub struct Comparison {
    /// The result.
    pub result: EquivalenceResult,
    /// The coverage on which the result is based.
    pub coverage: Coverage,
}
