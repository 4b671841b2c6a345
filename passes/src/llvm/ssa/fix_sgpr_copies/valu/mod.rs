//! Moving scalar code to the VALU: the counterpart of LLVM's `SIInstrInfo::moveToVALU`.
//!
//! When a register becomes a VGPR, each user that requires an SGPR is added to a worklist. That user then moves too or,
//! if it cannot, has its operands legalized.

mod arithmetic;
mod bitwise;
mod conditions;
mod copies;
mod expansion;
mod legality;
mod lowering;
mod mover;
mod users;
mod worklist;

pub(super) use mover::ValuMover;
