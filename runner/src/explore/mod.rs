//! Search over pass orders (the phase-ordering problem).
//!
//! A [`SearchSpace`] defines the valid orders. A [`Search`] selects batches of them, and a [`Corpus`] evaluates each
//! batch with memoization. The search produces [`SearchResults`], which [`report`] formats.

mod analysis;
mod backend;
mod compilation_unit;
mod corpus;
mod cursor;
mod diff;
mod inputs;
mod interactions;
mod job;
mod objective;
pub mod report;
mod results;
mod scheduler;
mod search;
mod search_space;
mod state_graph;
mod verification;

pub use backend::Backend;
pub use corpus::Corpus;
pub use inputs::{IrLowering, discover_inputs, is_ir_path};
pub use objective::Objective;
pub use results::SearchResults;
pub use search::{ReportOptions, Search, SearchLimits, Strategy};
pub use search_space::SearchSpace;
