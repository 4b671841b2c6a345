//! Running a pass pipeline on a file, with the instrumentation and reports that the flags enable.

mod bisection;
mod debug_log;
mod flags;
mod instrumentation;
mod report;
mod runner;

pub use flags::{InstrumentationFlags, SemanticCheck};
pub use runner::PipelineRunner;
