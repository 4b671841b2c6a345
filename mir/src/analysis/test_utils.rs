//! Builds the input functions of unit tests.

use crate::Function;
use crate::syntax::{TargetOptions, parse_functions};

/// Parses a gfx900 function that tracks liveness and has the blocks in `body`.
pub(super) fn parse_function(body: &str) -> Function {
    let body: String = body.lines().map(|line| format!("  {}\n", line.trim())).collect();
    let text = format!("---\nname: f\ntracksRegLiveness: true\nbody: |\n{body}...\n");
    parse_functions(&text, &TargetOptions::new("gfx900", "")).unwrap().remove(0)
}
