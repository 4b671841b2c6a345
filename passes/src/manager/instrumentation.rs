//! Callbacks around each pass.

use mir::{Diagnostic, Function};

use super::pass::Pass;

/// Observes a function before and after each pass.
pub trait PassInstrumentation {
    /// Called before each pass.
    fn run_before_pass(&mut self, _pass: &Pass, _func: &Function) {}

    /// Called after each pass. An error aborts the pipeline.
    fn run_after_pass(&mut self, _pass: &Pass, _func: &Function, _changed: bool) -> Result<(), Vec<Diagnostic>> {
        Ok(())
    }
}

impl PassInstrumentation for () {}
