//! Plans new instructions with legal operands.
//!
//! From top to bottom: [`operation`] selects an opcode for an operation, [`instr`] plans one instruction, [`moves`]
//! puts values in registers, and [`operands`] searches for legal operands.

mod classes;
pub(super) mod conditions;
pub(super) mod instr;
pub(super) mod moves;
pub(super) mod operands;
pub(super) mod operation;
