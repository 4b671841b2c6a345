//! Structured control flow operations, as pseudos or as intrinsics.

use crate::Instr;
use crate::target::op;

/// A structured control flow operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum StructuredOp {
    If,
    /// The first step of an else, which reactivates all lanes that entered the if.
    ElseRestoreExec,
    /// The second step of an else, which deactivates the lanes that executed the then block.
    Else,
    /// `is_masked` is false where llc's lowering omits the AND of the condition with EXEC.
    IfBreak {
        is_masked: bool,
    },
    Loop,
    EndCf,
}

pub(super) fn match_structured_op(instr: Instr) -> Option<StructuredOp> {
    Some(match (instr.opcode(), instr.get_intrinsic_name()) {
        (op::SI_IF, _) | (_, Some("llvm.amdgcn.if")) => StructuredOp::If,
        (op::SI_ELSE, _) | (_, Some("llvm.amdgcn.else")) => StructuredOp::Else,
        (op::SI_IF_BREAK, _) | (_, Some("llvm.amdgcn.if.break")) => StructuredOp::IfBreak { is_masked: true },
        (op::SI_LOOP, _) | (_, Some("llvm.amdgcn.loop")) => StructuredOp::Loop,
        (op::SI_END_CF, _) | (_, Some("llvm.amdgcn.end.cf")) => StructuredOp::EndCf,
        _ => return None,
    })
}
