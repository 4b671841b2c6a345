//! Differential testing: a search for inputs on which two functions behave differently in the interpreter.

mod changes;
mod compare;
mod comparison;
mod counterexample;
mod difference;
mod fuzzer;
mod lowering;
mod minimize;
mod pair;
mod search;
mod seed_input;

pub(super) use changes::are_functions_identical;
pub use compare::{compare_functions, compare_on_inputs};
pub(super) use compare::{confirm_difference, list_scc_copy_semantics};
pub use comparison::{CompareOptions, Comparison, Coverage, EquivalenceResult, UndecidedReason};
pub use counterexample::Counterexample;
pub use difference::Difference;
