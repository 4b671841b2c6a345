//! Recognizes the instructions that materialize constants.

use mir::semantics::{Op, OpcodeSemantics};
use mir::target::op;
use mir::{Function, Instr, RegFlags, RegOperand, VReg};

pub(super) fn has_only_alu_users(func: &Function, vreg: VReg) -> bool {
    func.iter_users(vreg).all(|user| OpcodeSemantics::from_opcode(user.opcode()).is_some())
}

pub(super) fn is_immediate_move(instr: Instr) -> bool {
    OpcodeSemantics::from_opcode(instr.opcode()).is_some_and(|semantics| semantics.op == Op::Mov)
        && instr.get_explicit_operands().len() == 2
        && instr.get_operand(1).as_imm().is_some()
}

/// Returns true if `instr` is a move of an immediate, or a `COPY` or `REG_SEQUENCE` of such moves.
pub(super) fn may_define_constant(instr: Instr) -> bool {
    let is_constant = |source: RegOperand| {
        source.reg.as_vreg().and_then(|vreg| instr.func.get_vreg_def(vreg)).is_some_and(is_immediate_move)
    };
    let is_constant_def = match instr.opcode() {
        op::COPY | op::REG_SEQUENCE => {
            instr.iter_uses().filter(|used| !used.has_flags(RegFlags::IMPLICIT)).all(is_constant)
        }
        _ => is_immediate_move(instr),
    };
    is_constant_def && !instr.is_in_bundle()
}
