//! Classifies the instructions that CSE may replace.

use mir::Instr;
use mir::target::op;

/// Returns true if `instr` may be replaced with an identical instruction.
#[inline]
pub(super) fn is_cse_candidate(instr: Instr) -> bool {
    !is_copy_like(instr) && !matches!(instr.opcode(), op::IMPLICIT_DEF | op::KILL) && instr.is_safe_to_move()
}

/// Returns false if `instr` has the only use of a register, so that no other instruction is identical, even commuted.
#[inline]
pub(super) fn may_have_duplicate(instr: Instr) -> bool {
    instr.iter_uses().filter_map(|used| used.reg.as_vreg()).all(|vreg| instr.func.count_uses(vreg) > 1)
}

pub(super) fn is_copy_like(instr: Instr) -> bool {
    matches!(instr.opcode(), op::COPY | op::SUBREG_TO_REG)
}
