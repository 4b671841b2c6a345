//! Which lanes are active at each instruction. [`Uniformity`](super::Uniformity) determines whether they have equal
//! values.
//!
//! [`ExecWrites`] is the only scan for defs of EXEC. Each other type derives one relation from it:
//!
//! | Type | Query |
//! | --- | --- |
//! | [`ExecRegions`] | Was every lane that is active here also active at the last execution of that instruction? |
//! | [`ExecEpochs`] | Has every lane that is active here executed that instruction, in any loop iteration? |
//! | [`NonzeroExec`] | Is at least one lane active here? |
//!
//! All of them remain valid while no CFG edge and no def of EXEC changes.

mod epochs;
mod nonzero;
mod regions;
mod waterfall;
mod writes;

pub use epochs::ExecEpochs;
pub use nonzero::NonzeroExec;
pub use regions::ExecRegions;
pub use writes::ExecWrites;
