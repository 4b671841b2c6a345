//! AMDGPU machine IR with its analyses, verifier and interpreter. This crate does no I/O and starts no processes.
//!
//! The top-level types are the representation: a [`Function`] of blocks, instructions and operands.
//! [`target`] describes opcodes, registers and CPUs, and [`syntax`] parses and prints functions.

pub mod analysis;
pub mod cost;
mod diagnostic;
pub mod equivalence;
pub mod exchange;
mod ir;
pub mod legality;
pub mod semantics;
mod suggest;
pub mod syntax;
pub mod target;
pub mod verify;

pub use diagnostic::Diagnostic;
pub use ir::*;
pub use suggest::format_suggestion;
