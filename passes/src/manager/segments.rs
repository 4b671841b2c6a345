//! Splits a pipeline into the steps that run in this process and those that run in llc.

use super::pass::Pass;
use super::pipeline::{Pipeline, Step};

/// Consecutive steps that run in the same process.
pub enum Segment<'p> {
    /// Steps that [`Pipeline::run_passes`] can run.
    Native(Pipeline),
    /// One or more `llc:NAME` steps.
    Llc(Vec<&'p Pass>),
}

impl Pipeline {
    /// Calls `run_segment` on each segment in order, and repeats the segments of a `fixpoint` while it returns true for
    /// a change. Returns true if any call did.
    pub fn run_segments<E>(&self, run_segment: &mut dyn FnMut(Segment) -> Result<bool, E>) -> Result<bool, E> {
        let is_llc_pass = |step: &Step| matches!(step, Step::Pass(_)) && step.requires_llc();
        let is_same_segment =
            |a: &Step, b: &Step| is_llc_pass(a) && is_llc_pass(b) || !a.requires_llc() && !b.requires_llc();
        let mut changed = false;
        for steps in self.steps.chunk_by(is_same_segment) {
            match &steps[0] {
                first if !first.requires_llc() => {
                    changed |= run_segment(Segment::Native(steps.iter().cloned().collect()))?
                }
                Step::Pass(_) => {
                    changed |= run_segment(Segment::Llc(steps.iter().flat_map(Step::collect_passes).collect()))?
                }
                Step::Fixpoint(inner) => {
                    for _ in 0..Self::MAX_ITERATIONS {
                        if !inner.run_segments(run_segment)? {
                            break;
                        }
                        changed = true;
                    }
                }
            }
        }
        Ok(changed)
    }
}
