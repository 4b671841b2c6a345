//! Decoding of branches other than structured control flow.

use itertools::Itertools;

use crate::target::{family, reg};
use crate::{BlockId, Instr, RegOperand};

pub(crate) enum Branch {
    Jump(BlockId),
    /// Jumps to [`find_branch_target`] depending on whether `condition` is nonzero.
    Conditional {
        condition: RegOperand,
        jumps_if_set: bool,
    },
    /// The condition is undefined.
    Undefined,
}

/// Returns `None` if the target or the condition of the branch `instr` cannot be determined.
pub(crate) fn decode_branch(instr: Instr) -> Option<Branch> {
    let subtarget = &instr.func.subtarget;
    let (condition, jumps_if_set): (RegOperand, bool) = match instr.get_family() {
        family::S_BRANCH | family::G_BR => return find_branch_target(instr).map(Branch::Jump),
        family::SI_BR_UNDEF => return Some(Branch::Undefined),
        family::S_CBRANCH_SCC0 => (reg::SCC.into(), false),
        family::S_CBRANCH_SCC1 => (reg::SCC.into(), true),
        family::S_CBRANCH_VCCZ => (subtarget.get_vcc().into(), false),
        family::S_CBRANCH_VCCNZ => (subtarget.get_vcc().into(), true),
        family::S_CBRANCH_EXECZ => (subtarget.get_exec().into(), false),
        family::S_CBRANCH_EXECNZ | family::SI_WATERFALL_LOOP => (subtarget.get_exec().into(), true),
        family::G_BRCOND => (instr.get_reg(0)?, true),
        // Branch relaxation creates these, and the target is the block's only successor.
        family::S_SETPC_B64 | family::S_ADD_PC_I64 => {
            return instr.func.get_block(instr.get_block()).iter_successors().exactly_one().ok().map(Branch::Jump);
        }
        _ => return None,
    };
    let condition_use = instr.find_use_index(condition.reg).and_then(|index| instr.get_reg(index));
    let condition = condition_use.map_or(condition, |used| RegOperand { flags: used.flags, ..condition });
    Some(Branch::Conditional { condition, jumps_if_set })
}

pub(crate) fn find_branch_target(instr: Instr) -> Option<BlockId> {
    instr.operands().iter().find_map(|operand| operand.as_block())
}
