//! A `.mir` input: its source text, target, functions and diagnostics.

mod detection;
mod diagnostics;
mod functions;
mod source;
mod target;

pub use diagnostics::SourceDiagnostics;
pub use functions::Input;
pub use source::Source;
pub use target::{TargetFlags, list_run_line_targets};
