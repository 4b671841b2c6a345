//! Satisfiability of bit-vector formulas: terms, their translation to gates, the SAT solver, and SMT-LIB output.

mod bit_blast;
mod circuit;
mod sampling;
#[cfg(test)]
mod semantics_tests;
mod smtlib;
mod term;
#[cfg(test)]
mod tests;

pub(super) use bit_blast::{Satisfiability, check_satisfiability};
pub(super) use circuit::SolverLimits;
pub(super) use smtlib::format_query;
pub(super) use term::{Term, TermArena};
