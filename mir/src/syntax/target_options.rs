//! The target options of the parser.

use crate::target::{Release, Triple};

/// The target that the command line specifies.
#[derive(Clone, Debug, Default)]
pub struct TargetOptions {
    /// The release whose syntax and tables apply.
    pub release: Release,
    /// `-mtriple`. It overrides the module's triple.
    pub triple: Option<Triple>,
    /// `-mcpu`. A function's `target-cpu` attribute overrides it.
    pub cpu: String,
    /// `-mattr`. It is applied after a function's `target-features`.
    pub features: String,
    /// If true, these options are defaults: the module's triple overrides `triple`, and `features` is ignored for a
    /// function that has a `target-cpu` attribute.
    pub is_fallback: bool,
}

impl TargetOptions {
    /// Creates the options for `-mcpu=cpu -mattr=features`.
    pub fn new(cpu: &str, features: &str) -> TargetOptions {
        TargetOptions { cpu: cpu.to_owned(), features: features.to_owned(), ..Default::default() }
    }
}
