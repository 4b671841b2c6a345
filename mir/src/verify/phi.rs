//! Verifies the position and operands of `PHI` and `G_PHI`. The incoming blocks are verified with the CFG.

use super::error::ErrorKind;
use super::report::{VerifyResult, require};
use crate::{Instr, Operand, Properties, RegFlags, RegOperand};

pub(super) fn verify_phi(instr: Instr) -> VerifyResult {
    require!(!instr.func.properties.contains(Properties::NO_PHIS), ErrorKind::PhiInNoPhisFunction);
    require!(instr.get_previous_instr().is_none_or(|previous| previous.opcode().is_phi()), ErrorKind::PhiAfterNonPhi);
    let has_no_special_flags = |operand: RegOperand| {
        operand.tied.is_none()
            && !operand.flags.intersects(RegFlags::IMPLICIT | RegFlags::INTERNAL | RegFlags::EARLY_CLOBBER)
    };
    require!(
        instr.get_dst().is_some_and(|result| result.reg.as_vreg().is_some() && has_no_special_flags(result)),
        ErrorKind::InvalidPhiDef
    );
    for pair in instr.operands()[1..].chunks(2) {
        require!(
            matches!(*pair, [Operand::Reg(value), Operand::Block(_)] if has_no_special_flags(value) && !value.is_def()),
            ErrorKind::InvalidPhiOperands
        );
    }
    Ok(())
}
