//! Test support: a differential test that runs every pass on generated functions.

pub mod debug_instrs;
pub mod differential;
