//! Operand legalization after registers have changed files: the counterpart of LLVM's `SIInstrInfo::legalizeOperands`.

mod alu;
mod generic;
mod memory;
mod operands;
mod writelane;

pub(super) use alu::legalize_operand_valu_t16;
pub(super) use generic::{legalize_generic_operand, legalize_generic_operands};
pub(super) use operands::{legalize_operands, legalize_sgpr_operands, legalize_unmovable_instr};
pub(super) use writelane::legalize_writelane;
