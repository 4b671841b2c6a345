//! Passes on AMDGPU machine IR, and the pipelines that run them.
//!
//! A [`Pass`] is a named transformation of a [`mir::Function`]. A [`Registry`] maps names to passes, and a [`Pipeline`]
//! runs them on one function at a time, so functions can be processed in parallel.

mod builtin;
mod global_isel;
mod llvm;
mod manager;
mod peephole;
pub mod rewrite;
mod rule_names;
#[cfg(test)]
mod tests;
mod utils;

pub use manager::context::{Context, Options};
pub use manager::input_checks::InputChecks;
pub use manager::instrumentation::PassInstrumentation;
pub use manager::order::{OrderCheck, is_illegal_copy};
pub use manager::parser::PipelineError;
pub use manager::pass::{Effect, Pass, Stage};
pub use manager::pipeline::{Pipeline, Step};
pub use manager::registry::{ListRuleNames, NamedPipeline, Registry};
pub use manager::segments::Segment;
pub use utils::branches::Branches;
