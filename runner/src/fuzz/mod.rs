//! The fuzzer of `runner fuzz`: it mutates and generates functions, runs passes on them and proves each change.
//!
//! The generator, the systematic edits, the pipeline trace and the reducer are public, for use in tests.

mod campaign;
mod case;
mod corpus;
mod failures;
pub mod generate;
mod mutate;
mod observability;
mod panics;
mod proof;
mod seeds;
mod sources;
mod statistics;
mod trace;
mod watchdog;

pub use crate::reduce::reduce_function;
pub(crate) use campaign::{Campaign, CampaignOptions};
pub use case::Case;
pub use mutate::{Edit, list_edits};
pub(crate) use seeds::read_seeds;
pub(crate) use sources::TargetChoice;
pub(crate) use statistics::Statistics;
pub use trace::{FailureKind, PassFailure, PipelineTrace, is_pipeline_applicable, trace_pipeline};
