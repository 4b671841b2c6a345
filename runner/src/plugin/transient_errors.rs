//! MIR that LLVM's own verifier rejects, but that a later pass of LLVM repairs.
//!
//! For example, `peephole-opt` folds a literal into `V_FMAC_F64_e64`, which `si-shrink-instructions` then turns into
//! an encoding that allows it. Native passes may run on such a function if they preserve what the repair relies on.

use mir::verify::{ErrorKind, VerifierError, verify_function};
use mir::{Function, Instr, Operand};

/// Returns true if passes may run despite `error`, because the hardware merely cannot encode an operand of a
/// well-formed instruction. The instruction selector's output may also use SCC without a def.
pub fn is_tolerated_error(error: &VerifierError, is_selector_output: bool) -> bool {
    use ErrorKind::*;
    match error.kind {
        IllegalImmediate { .. }
        | IllegalPhysReg { .. }
        | IllegalVirtualReg { .. }
        | UnalignedVectorReg { .. }
        | MultipleLiterals { .. }
        | ConstantBusViolation { .. }
        | Vop3Literal { .. } => true,
        UndefinedPhysReg { .. } => is_selector_output,
        _ => false,
    }
}

/// Returns true if each illegal instruction of `func` is an illegal instruction of `base`, in which at most a virtual
/// register was replaced with another of the same register file. `errors` are those of `base`.
pub(super) fn preserves_illegal_instrs(base: &Function, errors: &[VerifierError], func: &Function) -> bool {
    let originals: Vec<Instr> = base.iter_all_instrs().collect();
    verify_function(func).iter().all(|error| {
        let original = error.line.checked_sub(1).and_then(|index| originals.get(index as usize));
        errors.iter().any(|old_error| old_error.has_same_cause(error))
            && original.is_some_and(|&old| func.try_get_instr(old.id).is_some_and(|new| has_same_encoding(old, new)))
    })
}

fn has_same_encoding(old: Instr, new: Instr) -> bool {
    let is_equivalent = |(&lhs, &rhs): (&Operand, &Operand)| match (lhs.as_vreg(), rhs.as_vreg()) {
        (Some(lhs), Some(rhs)) => old.func.get_reg_file(lhs) == new.func.get_reg_file(rhs),
        _ => lhs.is_same_as(rhs),
    };
    old.opcode() == new.opcode() && old.operands().iter().zip(new.operands()).all(is_equivalent)
}
