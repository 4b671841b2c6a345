//! Operands that llc's verifier accepts although they have no meaning on AMDGPU, or none that liveness can express. A
//! function with such an operand is parsed, verified and printed, but neither transformed nor interpreted.

use super::error::ErrorKind;
use crate::target::{Flag, OperandKind, op};
use crate::{Function, Instr, Operand, Reg, RegOperand};

/// Returns the first instruction that no pass supports, and a description of its unsupported operand.
pub fn find_unsupported_instr(func: &Function) -> Option<(Instr<'_>, &'static str)> {
    let describe_vreg = |vreg| match func.get_assignment(vreg).phys_reg {
        // A changed live range would invalidate the assignment.
        Some(_) => Some("a virtual register that the register allocator has assigned"),
        None => func.get_type(vreg).is_some_and(|ty| ty.is_scalable()).then_some("a scalable vector type"),
    };
    let may_have_unsupported_regs =
        func.may_use_status_sources() || func.iter_vregs().any(|vreg| describe_vreg(vreg).is_some());
    func.iter_all_instrs().find_map(|instr| {
        let describe_reg = |(_, operand): (usize, RegOperand)| match operand.reg {
            Reg::Virtual(vreg) => describe_vreg(vreg),
            Reg::Physical(reg) => (reg.is_status_source() && !instr.opcode().is_debug())
                .then_some("a use of $src_scc, $src_vccz or $src_execz"),
        };
        let malformed_operand = has_malformed_operand(instr).then_some("a malformed operand");
        let find_unsupported_reg = || may_have_unsupported_regs.then(|| instr.iter_regs().find_map(describe_reg))?;
        Some((instr, malformed_operand.or_else(find_unsupported_reg)?))
    })
}

/// Returns true if `kind` can result from an operand of `instr` that llc does not inspect.
#[cold]
pub(super) fn is_tolerated_error(instr: Instr, kind: &ErrorKind) -> bool {
    use ErrorKind::*;
    let is_operand_error = matches!(
        kind,
        ExpectedRegisterUse { .. }
            | ExpectedSubRegIndex { .. }
            | ExpectedImmediate { .. }
            | MissingType { .. }
            | InvalidBitRange { .. }
    );
    is_operand_error && has_malformed_operand(instr)
}

/// Returns true if an operand that llc does not inspect has an invalid kind or value.
#[inline]
fn has_malformed_operand(instr: Instr) -> bool {
    let (opcode, operands) = (instr.opcode(), instr.operands());
    let is_not_use = |operand: &Operand| operand.as_reg().is_none_or(|operand| operand.is_def());
    let is_not_imm = |operand: &Operand| operand.as_imm().is_none();
    match opcode {
        op::REG_SEQUENCE => {
            let (pairs, _) = operands.get(1..).unwrap_or_default().as_chunks();
            // llc checks that each source is a register, but not that it is a use.
            pairs.iter().any(|[source, index]| is_not_use(source) || index.as_imm().is_some_and(i64::is_negative))
                && pairs.iter().all(|[source, _]| source.as_reg().is_some())
        }
        op::EXTRACT_SUBREG | op::SUBREG_TO_REG => {
            let last = instr.get_desc().get_operand_count() - 1;
            operands.get(last - 1).is_some_and(is_not_use) || operands.get(last).is_some_and(is_not_imm)
        }
        op::G_ASSERT_ALIGN => operands.get(2).is_some_and(is_not_imm),
        // All operands except the last should be defs.
        op::G_UNMERGE_VALUES => {
            instr.iter_regs().any(|(index, operand)| operand.is_def() != (index + 1 < operands.len()))
        }
        op::G_EXTRACT | op::G_INSERT => operands
            .get(instr.get_desc().get_operand_count() - 1)
            .and_then(|offset| offset.as_imm())
            .is_some_and(i64::is_negative),
        op::G_MERGE_VALUES | op::G_BUILD_VECTOR | op::G_BUILD_VECTOR_TRUNC | op::G_CONCAT_VECTORS => {
            instr.get_explicit_operands().iter().skip(2).any(is_not_use)
        }
        _ if opcode.has_property(Flag::Valu) => instr
            .get_desc()
            .iter_operands()
            .zip(operands)
            .any(|(info, operand)| is_not_imm(operand) && matches!(info.get_kind(), OperandKind::Modifiers)),
        _ => false,
    }
}
