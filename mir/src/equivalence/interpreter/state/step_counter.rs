//! The count of executed instructions.

use std::cell::Cell;

/// Counts the fuel that a run has used. The register file also derives the values of undefined bits from it.
#[derive(Default)]
pub(crate) struct StepCounter(Cell<u64>);

impl StepCounter {
    #[inline]
    pub fn get_count(&self) -> u64 {
        self.0.get()
    }

    #[inline]
    pub fn add_steps(&self, step_count: u64) {
        self.0.set(self.0.get() + step_count);
    }
}
