//! Proofs that one function refines another, in the interpreter's model.
//!
//! `execute` turns each function into a `graph` of values. `matching` replaces the rewrite's values with the original's
//! as it goes, with small queries to the `solver`. `docs/proving.md` describes the method.

mod attempt;
mod cell;
mod counterexample;
mod diagnosis;
mod execute;
mod graph;
mod matching;
mod preconditions;
mod proof;
mod prove;
mod solver;

pub use proof::{Proof, ProofOptions, ProofResult, UnknownCause, UnknownReason, UnmatchedInstr};
pub use prove::prove_functions;
