//! llc's heuristics for whether hoisting an instruction is worth the longer live range.

use mir::analysis::LoopInfo;
use mir::target::{Flag, op};
use mir::{BlockId, Instr};

use super::pressure::{HoistCost, PressureTracker};

/// The maximum number of uses that are searched for a PHI.
const MAX_SEARCHED_USES: usize = 1024;

/// An invariant instruction of a loop.
pub(super) struct HoistCandidate<'a> {
    pub(super) instr: Instr<'a>,
    pub(super) header: BlockId,
    pub(super) loop_info: &'a LoopInfo,
    pub(super) pressure: &'a PressureTracker,
}

impl HoistCandidate<'_> {
    /// `is_speculative` returns true if hoisting may execute the instruction more often. `is_invariant_user` returns
    /// true for a user that is invariant once the instruction is.
    pub(super) fn is_profitable(
        &self,
        is_speculative: impl FnOnce() -> bool,
        is_invariant_user: impl Fn(Instr) -> bool,
    ) -> bool {
        let instr = self.instr;
        if instr.opcode() == op::IMPLICIT_DEF {
            return true;
        }
        let is_cheap = instr.has_property(Flag::CheapAsMove) || instr.opcode() == op::SUBREG_TO_REG;
        let adds_copy = self.reaches_loop_phi();
        if is_cheap && adds_copy {
            return false;
        }
        let cost = HoistCost::from_instr(instr);
        let reaches_limit = self.pressure.reaches_limit(cost);
        if is_trivially_rematerializable(instr) || !(reaches_limit || is_cheap && cost.increases_pressure()) {
            return true;
        }
        let unblocks_user =
            |user: Instr| self.is_in_loop(user.get_block()) && (!reaches_limit || is_invariant_user(user));
        let is_copy = matches!(instr.opcode(), op::COPY | op::REG_SEQUENCE)
            && instr
                .iter_uses()
                .filter_map(|source| source.reg.as_phys_reg())
                .all(|reg| reg.is_constant() || instr.func.is_reserved(reg));
        let is_blocking_copy =
            || is_copy && instr.get_dst_vreg().is_some_and(|dst| instr.func.iter_users(dst).any(unblocks_user));
        !adds_copy && !is_speculative() && (is_blocking_copy() || instr.is_invariant_load())
    }

    fn is_in_loop(&self, block: BlockId) -> bool {
        self.loop_info.contains_block(self.header, block)
    }

    /// Returns true if a result reaches, through copies, a PHI in the loop or in an exit block. PHI elimination then
    /// leaves a copy in the loop.
    fn reaches_loop_phi(&self) -> bool {
        let func = self.instr.func;
        let (mut worklist, mut use_count) = (vec![self.instr], 0);
        while let Some(instr) = worklist.pop() {
            for user in instr.iter_defs().filter_map(|def| def.reg.as_vreg()).flat_map(|vreg| func.iter_users(vreg)) {
                let block = user.get_block();
                let is_in_or_after_loop =
                    || func.get_block(block).predecessors().iter().any(|&from| self.is_in_loop(from));
                use_count += 1;
                if user.opcode().is_phi() && is_in_or_after_loop() {
                    return true;
                } else if use_count == MAX_SEARCHED_USES {
                    return false;
                }
                worklist.extend((user.opcode() == op::COPY && self.is_in_loop(block)).then_some(user));
            }
        }
        false
    }
}

/// Returns true if the register allocator can recompute `instr` anywhere, so that its live range costs nothing.
fn is_trivially_rematerializable(instr: Instr) -> bool {
    instr.has_property(Flag::Rematerializable)
        && instr.iter_regs().all(|(_, operand)| operand.is_def() == operand.reg.as_vreg().is_some())
        && (!instr.may_load() || instr.is_invariant_load())
}
