//! A sequence of passes and fixpoint groups.

use std::fmt;

use itertools::Itertools;

use super::pass::{Pass, Stage};

/// One step of a [`Pipeline`].
#[derive(Clone)]
pub enum Step {
    /// A pass, which runs once.
    Pass(Pass),
    /// A group, which repeats until the function stops changing.
    Fixpoint(Pipeline),
}

/// A sequence of passes, as specified by `-passes=`.
#[derive(Clone, Default)]
pub struct Pipeline {
    pub(super) steps: Vec<Step>,
}

impl Pipeline {
    /// The maximum number of iterations of a `fixpoint`, in case its passes undo each other's rewrites.
    pub const MAX_ITERATIONS: usize = 32;

    /// Returns the steps, with named pipelines expanded.
    pub fn steps(&self) -> &[Step] {
        &self.steps
    }

    /// Returns the passes of all steps, in order.
    pub fn collect_passes(&self) -> Vec<&Pass> {
        self.steps.iter().flat_map(Step::collect_passes).collect()
    }

    /// Returns true if a pass removes the copies from vector registers to SGPRs, as `si-fix-sgpr-copies` does.
    pub fn legalizes_copies(&self) -> bool {
        self.collect_passes().iter().any(|pass| pass.effect.gives.contains(Stage::LEGAL_COPIES))
    }

    /// Returns true if it contains an `llc:NAME` step, which [`Pipeline::run_passes`] cannot run.
    pub fn requires_llc(&self) -> bool {
        self.steps.iter().any(Step::requires_llc)
    }
}

impl Step {
    /// Returns the passes in this step, in order.
    pub fn collect_passes(&self) -> Vec<&Pass> {
        match self {
            Step::Pass(pass) => vec![pass],
            Step::Fixpoint(inner) => inner.collect_passes(),
        }
    }

    /// Returns true if it is or contains an `llc:NAME` step.
    pub fn requires_llc(&self) -> bool {
        self.collect_passes().iter().any(|pass| pass.get_llc_name().is_some())
    }
}

impl FromIterator<Step> for Pipeline {
    fn from_iter<I: IntoIterator<Item = Step>>(steps: I) -> Pipeline {
        Pipeline { steps: steps.into_iter().collect() }
    }
}

/// Formats the pipeline in the syntax of `-passes=`.
impl fmt::Display for Pipeline {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        if self.steps.is_empty() { formatter.write_str("none") } else { self.steps.iter().format(",").fmt(formatter) }
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Step::Pass(pass) => formatter.write_str(pass.name),
            Step::Fixpoint(inner) => write!(formatter, "fixpoint({inner})"),
        }
    }
}
