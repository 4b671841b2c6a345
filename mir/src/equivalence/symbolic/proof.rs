//! The options and the result of a proof.

use std::fmt;
use std::time::Duration;

use crate::equivalence::differential::{CompareOptions, Counterexample};

/// The options of a proof.
#[derive(Clone, Copy, Debug)]
pub struct ProofOptions {
    /// The time after which the result is unknown.
    pub timeout: Duration,
    /// The semantics of SCC copies, and the search for a counterexample that follows a failed proof.
    pub compare: CompareOptions,
    /// Whether [`Proof::queries`] is filled.
    pub records_queries: bool,
}

impl Default for ProofOptions {
    fn default() -> Self {
        ProofOptions { timeout: Duration::from_secs(30), compare: CompareOptions::default(), records_queries: false }
    }
}

/// The outcome of [`prove_functions`](crate::equivalence::prove_functions).
#[derive(Clone, Debug)]
pub struct Proof {
    /// The result.
    pub result: ProofResult,
    /// The solver's queries in SMT-LIB 2, each with its result as `:status`.
    pub queries: Vec<String>,
}

/// The result of a proof.
#[derive(Clone, Debug)]
pub enum ProofResult {
    /// The functions differ at most in the numbering of their virtual registers.
    Identical,
    /// The rewrite refines the original for all inputs, EXEC masks and iteration counts.
    Proved,
    /// The functions differ in the interpreter on the inputs of the counterexample.
    Refuted(Box<Counterexample>),
    /// There is neither a proof nor a counterexample.
    Unknown(UnknownReason),
}

/// The reason why a proof failed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnknownCause {
    /// The functions have different wave sizes.
    WaveSizeMismatch,
    /// The proof reached [`ProofOptions::timeout`].
    Timeout,
    /// The conditions or the graph of values exceed the prover's limits.
    TooComplex,
    /// An instruction is malformed or too large, or the model does not cover it.
    Unsupported,
    /// The rewrite has an opcode that the subtarget lacks.
    UnavailableOpcode,
    /// A cycle has several entries.
    IrreducibleLoop,
    /// A value depends on an unmodeled opcode that only one of the functions has.
    UnmodeledOpcode,
    /// Only the rewrite has been through prologue insertion, which changes the stack addresses and adds stores.
    FrameLowering,
    /// An instruction has a flag, an alignment or an invariance that it lacks in the original.
    AddedAssumption,
    /// Two observable values could not be proved equal.
    Value,
    /// A store, call or other effect has no counterpart at its position.
    Event,
    /// A branch condition or EXEC mask has no counterpart.
    Branch,
    /// A loop has no counterpart with the same entry and exit conditions.
    Loop,
    /// Two loop-carried values could not be proved equal by induction.
    CarriedValue,
}

impl fmt::Display for UnknownCause {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::WaveSizeMismatch => "the functions have different wave sizes",
            Self::Timeout => "the proof timed out",
            Self::TooComplex => "the function exceeds the prover's size limits",
            Self::Unsupported => "an instruction is malformed, too large, or outside the prover's model",
            Self::UnavailableOpcode => "the subtarget does not support an opcode of the rewrite",
            Self::IrreducibleLoop => "the function has an irreducible loop",
            Self::UnmodeledOpcode => "an opcode that the prover does not model differs",
            Self::FrameLowering => "the prover does not model prologue insertion",
            Self::AddedAssumption => "the rewrite adds a flag, an alignment or `invariant`",
            Self::Value => "a value may differ, or may be poison only in the rewrite",
            Self::Event => "a store, call or other effect has no counterpart at its position",
            Self::Branch => "a branch condition or EXEC mask may differ",
            Self::Loop => "a loop has no counterpart with the same entry and exit conditions",
            Self::CarriedValue => "a loop-carried value may differ",
        })
    }
}

/// An instruction that could not be matched.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnmatchedInstr {
    /// The source line, or 0 if it has none.
    pub line: u32,
    /// The instruction as MIR.
    pub text: String,
}

/// The reason why the result of a proof is unknown.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UnknownReason {
    /// The kind of reason.
    pub cause: UnknownCause,
    /// The first instructions of the original and of the rewrite that could not be matched, where they are known.
    pub instrs: [Option<UnmatchedInstr>; 2],
}

/// Formats as the cause, and an indented line for each instruction.
impl fmt::Display for UnknownReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{}", self.cause)?;
        ["before", "after"].into_iter().zip(&self.instrs).try_for_each(|(side, instr)| match instr {
            Some(UnmatchedInstr { line: 0, text }) => write!(formatter, "\n  {side}: {text}"),
            Some(UnmatchedInstr { line, text }) => write!(formatter, "\n  {side}, line {line}: {text}"),
            None => Ok(()),
        })
    }
}
