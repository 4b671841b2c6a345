//! Passes on generic MIR.

pub(crate) mod abs_sat;
