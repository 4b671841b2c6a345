//! Uniformity analysis: finds the values that are equal in all active lanes.
//!
//! Divergence starts at sources such as a VGPR argument or the work-item ID. It propagates to the results of users
//! (data dependence), to the PHIs at the joins of a divergent branch (sync dependence), and to users outside a loop
//! that lanes exit in different iterations (temporal divergence).

mod propagation;
mod sources;
mod sync_dependence;
#[cfg(test)]
mod tests;

pub use propagation::Uniformity;
