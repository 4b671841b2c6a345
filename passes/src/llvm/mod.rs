//! Passes with LLVM's names and behavior.

pub(crate) mod post_ra;
pub(crate) mod ssa;
