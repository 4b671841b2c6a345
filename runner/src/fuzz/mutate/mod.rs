//! Random mutation of a case. Each mutation may yield an invalid function, which is then discarded.

mod constants;
mod edits;
mod exec;
mod instrs;
mod modes;
mod random;

pub use edits::{Edit, list_edits};
pub(super) use random::{mutate_case, narrow_exec};
