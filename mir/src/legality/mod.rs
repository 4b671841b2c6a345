//! Operand legality: register classes, inline constants, literals and the constant bus.
//!
//! The verifier, `si-fix-sgpr-copies` and all folds share these queries.

mod candidate;
mod classes;
mod commute;
mod constant_bus;
mod encodings;
mod immediates;
mod inline_constants;
mod operands;
mod view;

pub use candidate::CandidateInstr;
pub use classes::{ClassMatch, constrain_operand_classes, is_aligned_vgpr_pair, match_reg_class};
pub use commute::{commute_instr, get_commuted_opcode};
pub use constant_bus::ConstantBusUses;
pub use encodings::get_e32_opcode;
pub use immediates::is_imm_operand_legal;
pub use inline_constants::is_inline_operand;
pub(crate) use inline_constants::replicates_inline_constant;
pub use view::InstrView;
