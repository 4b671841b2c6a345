//! llc's heuristics for whether the register pressure that CSE adds outweighs the instruction that it saves.

use mir::target::Flag;
use mir::{BlockId, Instr, VReg};

use super::candidates::is_copy_like;

/// The maximum number of uses of a register that are searched.
const CS_USES_THRESHOLD: usize = 1024;

/// Returns true if it is profitable to replace `old`, a result of `later`, with `new`, the same result of `earlier`.
pub(super) fn is_profitable_to_cse(earlier: Instr, new: VReg, later: Instr, old: VReg) -> bool {
    let func = later.func;
    let has_many_uses = func.count_uses(new) > CS_USES_THRESHOLD;
    // Search the shorter list, because a PHI may have thousands of operands.
    let uses_new = |user: Instr| match user.operands().len() > func.count_uses(new) {
        true => func.iter_uses(new).any(|operand_ref| operand_ref.instr == user.id),
        false => user.find_use_index(new).is_some(),
    };
    let is_already_live = !has_many_uses && func.iter_users(old).all(uses_new);
    // A PHI use would also keep the value live along another path.
    let has_only_remote_phi_use = || {
        func.iter_users(new).all(|user| user.get_block() != later.get_block())
            && func.iter_users(new).any(|user| user.opcode().is_phi())
    };
    is_already_live
        || is_profitable_to_extend_live_range(earlier.get_block(), later, old)
            && (has_many_uses || !has_only_remote_phi_use())
}

/// Returns true if `result` of `instr` is expensive enough to keep live from `block` rather than recompute.
pub(super) fn is_profitable_to_extend_live_range(block: BlockId, instr: Instr, result: VReg) -> bool {
    let func = instr.func;
    let is_same_or_predecessor = || block == instr.get_block() || func.has_edge(block, instr.get_block());
    let is_constant = instr.iter_uses().all(|source| source.reg.as_vreg().is_none());
    (!instr.has_property(Flag::CheapAsMove) || is_same_or_predecessor())
        && !(is_constant && func.iter_users(result).all(is_copy_like))
}
