//! Execution of instructions, one kind per file. Each executor borrows only the state that it accesses.
//!
//! Instructions that access only registers are free functions that take the register file. Those that are generic over
//! `RegisterAccess` also run in the prover.

pub(super) mod alu;
mod arithmetic;
mod concrete_access;
pub(crate) mod control_flow;
pub(super) mod control_transfer;
pub(crate) mod copies;
pub(crate) mod cross_lane;
pub(crate) mod dpp;
pub(crate) mod effects;
pub(crate) mod gather;
pub(crate) mod indexing;
pub(crate) mod memory_access;
pub(crate) mod mode_access;
pub(crate) mod moves;
pub(crate) mod opaque_operands;
pub(crate) mod operands;
pub(super) mod permute;
pub(super) mod phis;
mod shadow;
pub(super) mod spills;
pub(super) mod uninterpreted;
