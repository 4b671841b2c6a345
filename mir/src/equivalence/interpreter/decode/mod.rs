//! Decoding of a function into a [`Program`](program::Program), once for all runs.

pub(crate) mod access;
pub(crate) mod branch;
pub(crate) mod immediates;
pub(crate) mod mode_fields;
pub(crate) mod program;
pub(crate) mod slots;
pub(crate) mod storage;
pub(crate) mod structured_op;
