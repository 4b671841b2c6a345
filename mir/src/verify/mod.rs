//! The machine verifier. It accepts what llc accepts, and runs in time linear in the size of the function.
//!
//! No pass runs on a function in which [`find_unsupported_instr`] finds an instruction. Otherwise, a pass may assume:
//!
//! - An instruction has all its explicit operands, each with the kind and register class in its descriptor.
//! - A `PHI` or `REG_SEQUENCE` has registers, blocks and subregister indices at the expected operand indices.
//! - The operand types of a generic instruction are consistent, except for the `G_AMDGPU_` opcodes.
//!
//! A pass may not assume more than llc checks:
//!
//! - In the entry block, in unreachable blocks and without `tracksRegLiveness`, a use may precede its def, even in a
//!   cycle such as `%0 = COPY %0`. An `undef` use may have no def.
//! - The source of a `COPY` or a `G_AMDGPU_` instruction need not be a register.
//! - The predicate of a generic compare may be any operand.
//! - The subregister index of `INSERT_SUBREG`, `EXTRACT_SUBREG` and `SUBREG_TO_REG` may be any immediate.
//! - The high half of an SGPR has no register class.

mod constant_bus;
mod control_flow;
mod error;
mod generic;
mod operands;
mod phi;
mod phys_reg_liveness;
mod report;
mod reserved_regs;
mod ssa;
mod target_independent;
mod target_instr;
mod unsupported;
mod vreg_liveness;

use crate::ir::Edits;
use crate::target::Flag;
use crate::{Function, Instr, Properties, VReg};
use report::ErrorList;

pub use error::{ErrorKind, OperandPosition, PrintedOperand, VerifierError};
pub use unsupported::find_unsupported_instr;

/// Returns the errors in `func`, in line order. If `func` has passed before, this skips what has not changed since.
pub fn verify_function(func: &Function) -> Vec<VerifierError> {
    // A function on which GlobalISel failed is partially selected, and no pass runs on it.
    if func.properties.contains(Properties::FAILED_ISEL) {
        return Vec::new();
    }
    let errors = verify_edits(func, func.get_unverified_edits());
    debug_assert_eq!(errors, verify_edits(func, Edits::default()), "an edit is not recorded");
    if errors.is_empty() {
        func.mark_verified();
    }
    errors
}

fn verify_edits(func: &Function, edits: Edits) -> Vec<VerifierError> {
    let mut errors = ErrorList::default();
    // Any instruction may follow `G_INVOKE_REGION_START`.
    let mut may_misplace_terminators = func.may_have_bundles() || func.may_have_generic_instrs();
    for instr in edits.iter_instrs(func) {
        verify_instr(instr, &mut errors);
        may_misplace_terminators |= control_flow::is_out_of_terminator_order(instr);
    }
    control_flow::verify_control_flow(func, may_misplace_terminators, &mut errors);
    let vregs: Vec<VReg> = func.iter_vregs().filter(|&vreg| edits.contains_vreg(func, vreg)).collect();
    if func.properties.contains(Properties::TRACKS_LIVENESS) {
        if !edits.are_phys_regs_unchanged {
            phys_reg_liveness::verify_phys_reg_liveness(func, &mut errors);
        }
        vreg_liveness::verify_vreg_liveness(func, &vregs, &mut errors);
    }
    if func.is_ssa() {
        ssa::verify_single_defs(func, &vregs, &mut errors);
    }
    errors.into_sorted_errors()
}

fn verify_instr(instr: Instr, errors: &mut ErrorList) {
    // The remaining checks assume that the operands match the descriptor.
    if !operands::verify_operands(instr, errors) {
        return;
    }
    if !instr.opcode().is_target_independent() {
        errors.record_result(instr, constant_bus::verify_constant_bus(instr));
        errors.record_result(instr, target_instr::verify_target_instr(instr));
        return;
    }
    let result = if instr.has_property(Flag::Generic) {
        generic::verify_generic_instr(instr)
    } else {
        target_independent::verify_target_independent_instr(instr)
    };
    if result.as_ref().is_err_and(|kind| !unsupported::is_tolerated_error(instr, kind)) {
        errors.record_result(instr, result);
    }
}
