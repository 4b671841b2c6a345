//! Determines whether the users of a lane mask depend on the bits of inactive lanes.

use super::scc;
use crate::semantics::{Alu, ConditionKind, Op};
use crate::target::{Flag, family, op, reg};
use crate::{Function, Instr, OperandRef, VReg};

/// The maximum number of consecutive copies and logic instructions that are followed.
const MAX_DEPTH: u32 = 4;
/// The maximum number of uses of each mask.
const MAX_USES: usize = 16;

/// Returns true if `instr` is a scalar AND that reads EXEC.
pub fn is_and_with_exec(instr: Instr) -> bool {
    match instr.get_family() {
        family::S_AND_SAVEEXEC_B32 | family::S_AND_SAVEEXEC_B64 => true,
        family::S_AND_B32 | family::S_AND_B64 => instr.reads_register(reg::EXEC),
        _ => false,
    }
}

/// How a user of a lane mask restricts it to the lanes that are active at that user.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LaneMasking {
    /// Each active lane reads its own bit, as in `V_CNDMASK_B32` or `SI_IF`.
    PerLane,
    /// An AND with EXEC as an explicit value.
    AndWithExec,
    /// `S_AND_SAVEEXEC`, which writes the result of the AND to EXEC.
    AndSaveExec,
}

/// Returns true if `mask` reaches, through copies and bitwise logic, only users that ignore inactive lanes and for
/// which `accept_user` returns true. The caller can use that callback to check which lanes are active at the user.
pub fn are_inactive_lanes_unused(
    func: &Function,
    mask: VReg,
    accept_user: &dyn Fn(Instr, LaneMasking) -> bool,
) -> bool {
    MaskUseQuery { func, accept_user }.are_uses_masked(mask, MAX_DEPTH)
}

struct MaskUseQuery<'a> {
    func: &'a Function,
    accept_user: &'a dyn Fn(Instr, LaneMasking) -> bool,
}

impl MaskUseQuery<'_> {
    fn are_uses_masked(&self, mask: VReg, depth: u32) -> bool {
        depth > 0
            && self.func.is_sgpr(mask)
            && self.func.count_uses(mask) <= MAX_USES
            && self.func.iter_uses(mask).all(|use_ref| self.is_use_masked(use_ref, depth))
    }

    fn is_use_masked(&self, use_ref: OperandRef, depth: u32) -> bool {
        let user = self.func.get_instr(use_ref.instr);
        let is_accepted = |masking| (self.accept_user)(user, masking);
        let is_result_masked = || user.get_dst_vreg().is_some_and(|result| self.are_uses_masked(result, depth - 1));
        if self.func.get_operand(use_ref).as_reg().is_some_and(|operand| !operand.sub.is_none()) {
            return false;
        }
        match (user.opcode(), Alu::from_instr(user)) {
            (op::SI_IF | op::SI_IF_BREAK, _) => use_ref.index == 1 && is_accepted(LaneMasking::PerLane),
            (op::COPY, _) => is_result_masked(),
            (_, Some(alu)) if user.has_property(Flag::Valu) => {
                let source = alu.sources.iter().find(|source| source.index == Some(use_ref.index));
                source.is_some_and(|source| source.condition == Some(ConditionKind::LaneMask))
                    && is_accepted(LaneMasking::PerLane)
            }
            _ if matches!(user.get_family(), family::S_AND_SAVEEXEC_B32 | family::S_AND_SAVEEXEC_B64) => {
                use_ref.index == 1 && is_accepted(LaneMasking::AndSaveExec)
            }
            (_, Some(alu)) if alu.get_op().is_bitwise() && use_ref.index < user.get_desc().get_operand_count() => {
                let is_exec =
                    |index: usize| alu.sources[index].operand.as_phys_reg() == Some(self.func.subtarget.get_exec());
                let is_and =
                    alu.get_op() == Op::And && is_exec(1) || matches!(alu.get_op(), Op::And | Op::AndNot) && is_exec(0);
                is_and && is_accepted(LaneMasking::AndWithExec)
                    || (!scc::writes_scc(user) || scc::is_dead_after(user)) && is_result_masked()
            }
            _ => false,
        }
    }
}
