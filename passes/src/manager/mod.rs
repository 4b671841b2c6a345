//! The pass manager: passes, their registry, and the pipelines that run them.

pub(crate) mod context;
pub(crate) mod input_checks;
pub(crate) mod instrumentation;
mod llc_pass;
pub(crate) mod order;
pub(crate) mod parser;
pub(crate) mod pass;
pub(crate) mod pipeline;
pub(crate) mod registry;
mod runner;
pub(crate) mod segments;
