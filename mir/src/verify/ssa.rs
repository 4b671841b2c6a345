//! Verifies that each virtual register of a function in SSA form has at most one def.

use super::error::{ErrorKind, PrintedOperand};
use super::report::ErrorList;
use crate::{Function, VReg};

pub(super) fn verify_single_defs(func: &Function, vregs: &[VReg], errors: &mut ErrorList) {
    for &vreg in vregs {
        for (def_index, operand_ref) in func.iter_defs(vreg).enumerate() {
            let is_subreg_def = func.get_operand(operand_ref).as_reg().is_some_and(|def| !def.sub.is_none());
            if def_index > 0 || is_subreg_def {
                let reg = PrintedOperand::new(func, vreg);
                let kind = if is_subreg_def {
                    ErrorKind::SubRegDefInSsa { reg }
                } else {
                    ErrorKind::MultipleDefsInSsa { reg }
                };
                errors.report_error(func.get_instr(operand_ref.instr).line(), kind);
            }
        }
    }
}
