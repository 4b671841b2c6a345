//! An interpreter for one wave, and differential testing and proofs of two functions in its model.
//!
//! A [`Program`] is a decoded function. [`Program::execute_function`] executes it on [`Inputs`] and returns a
//! [`RunResult`] with the observable [`Event`]s. [`compare_functions`] searches for inputs on which two functions
//! produce different events, and [`prove_functions`] proves that there are none. `docs/semantic-checking.md` describes the model and its limits.
//!
//! ```
//! use mir::equivalence::{Inputs, Program, RunOptions};
//! use mir::syntax::{TargetOptions, parse_functions};
//! use mir::target::reg;
//!
//! let text = "
//! name: double
//! body: |
//!   bb.0:
//!     $vgpr0 = V_LSHLREV_B32_e32 1, $vgpr0, implicit $exec
//!     SI_RETURN_TO_EPILOG $vgpr0
//! ";
//! let func = &parse_functions(text, &TargetOptions::new("gfx900", "")).unwrap()[0];
//! let mut inputs = Inputs::from_seed(0);
//! inputs.exec = Some(u64::MAX);
//! inputs.set_register(reg::VGPR0, &[10, 21]);
//! let run = Program::new(func).execute_function(&inputs, &RunOptions::default());
//! assert_eq!(run.get_result_register(reg::VGPR0, 1).and_then(|bits| bits.get_defined_value()), Some(42));
//! ```

mod differential;
mod interpreter;
mod symbolic;

pub use differential::{
    CompareOptions, Comparison, Counterexample, Coverage, Difference, EquivalenceResult, UndecidedReason,
    compare_functions, compare_on_inputs,
};
pub use interpreter::{
    Bits, Event, EventKind, EventLabel, Input, Inputs, LaneStore, MemorySpace, Program, RunOptions, RunResult,
    SccCopySemantics, TerminationReason, TraceStep, Word, iter_lanes,
};
pub use symbolic::{Proof, ProofOptions, ProofResult, UnknownCause, UnknownReason, UnmatchedInstr, prove_functions};
