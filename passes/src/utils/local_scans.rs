//! Bounded scans of a block for references to EXEC and VCC. Their limits are llc's, so that the same rewrites apply.

use itertools::Itertools;
use mir::analysis::{ScanEnd, scan_uses, scc};
use mir::target::{Flag, reg};
use mir::{Instr, Properties, RegFlags, RegOperand};

/// The number of instructions after a vector move that are searched for a def of EXEC, as in llc.
const EXEC_SCAN_LIMIT: usize = 20;

/// Returns true if `user` follows `def` within [`EXEC_SCAN_LIMIT`] instructions, with no def of EXEC in between.
pub(crate) fn is_exec_unchanged_before_use(def: Instr, user: Instr) -> bool {
    let following = def.iter_following().filter(|instr| !instr.opcode().is_debug()).take(EXEC_SCAN_LIMIT + 1);
    let mut stops = following.filter(|instr| instr.id == user.id || instr.find_def_index(reg::EXEC).is_some());
    def.is_before(user) && stops.next().is_some_and(|stop| stop.id == user.id)
}

/// The number of instructions in each direction that llc usually searches for a reference to VCC.
pub(crate) const VCC_SCAN_LIMIT: usize = 16;

/// Returns true if the `limit` instructions in each direction prove that VCC is dead before `instr`.
pub(crate) fn is_vcc_dead_at(instr: Instr, limit: usize) -> bool {
    let (func, vcc) = (instr.func, instr.func.subtarget.get_vcc());
    let covers = |operand: RegOperand| operand.reg.as_phys_reg().is_some_and(|reg| reg.covers_reg(vcc));
    let is_non_debug = |instr: &Instr| !instr.opcode().is_debug();
    let tracks_liveness = func.properties.contains(Properties::TRACKS_LIVENESS);
    let is_dead_on_entry = |block| tracks_liveness && !func.get_block(block).has_live_in(vcc);

    // Before allocation, no value is live in VCC across a call.
    let mut has_reached_call = false;
    let following = std::iter::once(instr).chain(instr.iter_following()).take_while_inclusive(|later| {
        has_reached_call = later.has_property(Flag::Call);
        !has_reached_call
    });
    match scan_uses(following, vcc, limit, |_| false) {
        ScanEnd::RejectedUse => return false,
        ScanEnd::Overwritten => return true,
        ScanEnd::EndOfBlock if has_reached_call => return true,
        ScanEnd::EndOfBlock => return func.get_block(instr.get_block()).iter_successors().all(is_dead_on_entry),
        ScanEnd::LimitReached => {}
    }
    let mut preceding = instr.iter_preceding().filter(is_non_debug);
    for earlier in preceding.by_ref().take(limit) {
        if earlier.modifies_register(vcc) {
            return !earlier.has_live_def(vcc) && (earlier.has_property(Flag::Call) || earlier.iter_defs().any(covers));
        } else if earlier.reads_register(vcc) {
            return earlier.iter_uses().any(|used| covers(used) && used.has_flags(RegFlags::KILL));
        }
    }
    preceding.next().is_none() && is_dead_on_entry(instr.get_block())
}

/// Returns true if `instr` has the same effect with only the implicit operands of its descriptor: each other one is a
/// repeated use, a use of MODE or an unused def of VCC. The new operands would lack an `undef` flag.
pub(crate) fn can_drop_extra_operands(instr: Instr) -> bool {
    let desc = instr.get_desc();
    let is_required = |operand: RegOperand| match operand.is_def() {
        true => desc.iter_implicit_defs().any(|required| operand.reg.overlaps_reg(required.into())),
        false => {
            operand.reads_reg()
                && desc
                    .iter_implicit_uses()
                    .chain([reg::MODE])
                    .any(|required| operand.reg.overlaps_reg(required.into()))
        }
    };
    let is_unused_vcc_def = |operand: RegOperand| {
        operand.is_def()
            && operand.reg.overlaps_reg(reg::VCC.into())
            && instr.get_next_instr().is_some_and(|next| is_vcc_dead_at(next, scc::SCAN_LIMIT))
    };
    let mut implicit = instr.operands().iter().skip(desc.get_operand_count());
    implicit.all(|operand| operand.as_reg().is_some_and(|operand| is_required(operand) || is_unused_vcc_def(operand)))
}
