//! Local queries for the defs and uses of SCC.
//!
//! Scans are bounded, and return a conservative result at the limit: SCC live ranges are short, but blocks may be huge.

use smallvec::SmallVec;

use super::use_scan::{ScanEnd, get_scc_access, scan_uses};
use crate::target::reg;
use crate::{BlockId, Function, Instr, InstrId, Properties, RegFlags, RegOperand};

/// The maximum number of instructions that a scan skips.
pub const SCAN_LIMIT: usize = 400;

/// Returns true if `instr` reads SCC.
#[inline]
pub fn reads_scc(instr: Instr) -> bool {
    get_scc_access(instr).0
}

/// Returns true if `instr` defines or clobbers SCC.
#[inline]
pub fn writes_scc(instr: Instr) -> bool {
    get_scc_access(instr).1
}

/// Returns true if `instr` copies SCC to a 32-bit SGPR as the integer 0 or 1. In SelectionDAG output, the same copy
/// produces a lane mask.
#[inline]
pub fn is_boolean_copy(instr: Instr) -> bool {
    instr.func.properties.contains(Properties::SELECTED)
        && instr.as_copy().is_some_and(|(dst, src)| {
            src.reg == reg::SCC.into()
                && src.reads_reg()
                && instr.func.is_sgpr(dst.reg)
                && instr.func.get_bit_width(dst) == Some(32)
        })
}

/// Returns true if SCC may be live out of `block`.
pub fn is_live_out(func: &Function, block: BlockId) -> bool {
    let is_tracked = func.properties.contains(Properties::TRACKS_LIVENESS);
    func.get_block(block).iter_successors().any(|next| !is_tracked || func.get_block(next).has_live_in(reg::SCC))
}

/// Returns the def of SCC that reaches `instr`, if it is in the same block and within [`SCAN_LIMIT`].
pub fn find_reaching_def(instr: Instr) -> Option<Instr> {
    instr
        .iter_preceding()
        .filter(|earlier| !earlier.opcode().is_debug())
        .take(SCAN_LIMIT)
        .find(|&earlier| writes_scc(earlier))
}

/// Returns the users of the value that SCC has after `instr`, or `None` if it may be live out or live beyond
/// [`SCAN_LIMIT`].
pub fn collect_users(instr: Instr) -> Option<SmallVec<InstrId, 4>> {
    let mut users = SmallVec::new();
    if instr.iter_defs().any(|def| def.reg == reg::SCC.into() && def.has_flags(RegFlags::DEAD)) {
        return Some(users);
    }
    let collect_user = |user: Instr| {
        users.push(user.id);
        true
    };
    match scan_uses(instr.iter_following(), reg::SCC, SCAN_LIMIT + 1, collect_user) {
        ScanEnd::Overwritten => Some(users),
        ScanEnd::EndOfBlock if !is_live_out(instr.func, instr.get_block()) => Some(users),
        _ => None,
    }
}

/// Returns true if SCC is known to be dead after `instr`.
pub fn is_dead_after(instr: Instr) -> bool {
    collect_users(instr).is_some_and(|users| users.is_empty())
}

/// Sets or clears `flag` on the SCC operands of instruction `id`: on its defs for `DEAD`, and on its uses for `KILL`.
pub fn set_flag(func: &mut Function, id: InstrId, flag: RegFlags, is_set: bool) {
    let is_matching_operand =
        |operand: RegOperand| operand.reg == reg::SCC.into() && operand.is_def() == (flag == RegFlags::DEAD);
    let instr = func.get_instr(id);
    let operand_refs: SmallVec<_, 2> = instr
        .iter_regs()
        .filter(|&(_, operand)| is_matching_operand(operand))
        .map(|(index, _)| instr.get_operand_ref(index))
        .collect();
    operand_refs.into_iter().for_each(|operand_ref| func.set_reg_flags(operand_ref, flag, is_set));
}
