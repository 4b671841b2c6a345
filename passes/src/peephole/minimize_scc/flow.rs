//! Reaching defs and uses of registers, in SSA form and after register allocation.

use mir::analysis::scc::{self, SCAN_LIMIT};
use mir::analysis::{Analyses, ScanEnd, scan_uses};
use mir::target::{Flag, op, reg};
use mir::{BlockId, Function, Instr, InstrId, Properties, Reg, RegFlags, RegOperand};

#[derive(Clone, Copy)]
pub(super) struct DataFlow<'f> {
    pub(super) func: &'f Function,
    /// Edits only shrink the live ranges of registers other than SCC, so cached liveness remains conservative.
    pub(super) analyses: &'f Analyses,
}

/// Returns the only predecessor of `block`, unless `block` is the entry block or its own predecessor.
pub(super) fn get_single_predecessor(func: &Function, block: BlockId) -> Option<BlockId> {
    match func.get_block(block).predecessors() {
        &[only] if Some(block) != func.get_entry_block() && only != block => Some(only),
        _ => None,
    }
}

/// Returns up to [`SCAN_LIMIT`] instructions that always execute directly before `instr`, in reverse order.
pub(super) fn iter_preceding_instrs(instr: Instr) -> impl Iterator<Item = Instr> {
    let func = instr.func;
    let blocks = std::iter::successors(Some(instr.get_block()), move |&block| get_single_predecessor(func, block));
    let earlier = blocks.skip(1).take_while(move |&block| block != instr.get_block()).take(SCAN_LIMIT);
    let instrs = instr.iter_preceding().chain(earlier.flat_map(|block| func.iter_instrs(block).rev()));
    instrs.filter(|other| !other.opcode().is_debug()).take(SCAN_LIMIT)
}

/// Returns the instructions strictly between `first` and `last` in execution order, if `first` is found before `last`.
pub(super) fn collect_instrs_between<'f>(first: Instr<'f>, last: Instr<'f>) -> Option<Vec<Instr<'f>>> {
    let mut span = Vec::new();
    for instr in iter_preceding_instrs(last) {
        if instr.id == first.id {
            span.reverse();
            return Some(span);
        }
        span.push(instr);
    }
    None
}

/// Returns the defs of `instr` other than SCC.
pub(super) fn iter_non_scc_defs(instr: Instr) -> impl Iterator<Item = RegOperand> {
    instr.iter_defs().filter(|def| def.reg != reg::SCC.into())
}

/// Returns true if `instr` is scalar arithmetic or a copy whose only effects are on allocatable SGPRs and SCC.
pub(super) fn is_pure_scalar(instr: Instr) -> bool {
    let is_allocatable_sgpr = |operand: RegOperand| {
        instr.func.is_sgpr(operand.reg) && operand.reg.as_phys_reg().is_none_or(|reg| !reg.is_always_reserved())
    };
    (instr.has_property(Flag::Salu) && mir::semantics::OpcodeSemantics::from_opcode(instr.opcode()).is_some()
        || matches!(instr.opcode(), op::COPY | op::REG_SEQUENCE))
        && instr.is_safe_to_delete()
        && instr.annotations().unparsed.is_none()
        && iter_non_scc_defs(instr).all(is_allocatable_sgpr)
}

impl<'f> DataFlow<'f> {
    /// Returns true if SCC is the only live result of `instr`.
    pub(super) fn is_test(self, instr: Instr) -> bool {
        mir::analysis::get_scc_access(instr) == (false, true)
            && is_pure_scalar(instr)
            && iter_non_scc_defs(instr).all(|result| self.is_used_only_by(instr, result, &[]))
    }

    /// Returns true if EXEC is known to be nonzero at `instr`.
    pub(super) fn has_active_lane(self, instr: Instr) -> bool {
        self.analyses.get_nonzero_exec(self.func).has_active_lane(instr)
    }

    /// Returns the instruction whose first result contains all of `operand` at `user`, and the bit offset of `operand`
    /// in it.
    pub(super) fn find_reaching_def(self, user: Instr<'f>, operand: RegOperand) -> Option<(Instr<'f>, u32)> {
        let def = match operand.reg {
            _ if operand.has_flags(RegFlags::UNDEF) || !self.func.is_sgpr(operand.reg) => return None,
            Reg::Virtual(vreg) if self.func.is_ssa() => self.func.get_vreg_def(vreg)?,
            // A reserved register may change without a def, or ignore writes.
            Reg::Physical(reg) if reg.is_always_reserved() => return None,
            _ => iter_preceding_instrs(user).find(|earlier| earlier.modifies_register(operand.reg))?,
        };
        let dst = def.get_dst().filter(|dst| dst.sub.is_none() && !def.is_in_bundle())?;
        let offset = match (dst.reg, operand.reg) {
            (Reg::Physical(super_reg), Reg::Physical(sub_reg)) if super_reg.covers_reg(sub_reg) => {
                (sub_reg.get_units().start - super_reg.get_units().start) as u32 * super_reg.get_bit_width()
                    / super_reg.get_units().len() as u32
            }
            (super_reg, sub_reg) if super_reg == sub_reg => {
                if operand.sub.is_none() {
                    0
                } else {
                    operand.sub.get_bit_offset()
                }
            }
            _ => return None,
        };
        Some((def, offset))
    }

    /// Returns true if the value that `def` writes to `result` is used only by `users`.
    pub(super) fn is_used_only_by(self, def: Instr, result: RegOperand, users: &[InstrId]) -> bool {
        // Spills and stack accesses use reserved registers without an operand.
        if result.reg.as_phys_reg().is_some_and(|reg| self.func.is_reserved(reg)) {
            return false;
        } else if result.has_flags(RegFlags::DEAD) {
            return true;
        }
        if let Some(vreg) = result.reg.as_vreg().filter(|&vreg| self.func.count_defs(vreg) == 1) {
            return self.func.iter_uses(vreg).all(|use_ref| users.contains(&use_ref.instr));
        }
        match scan_uses(def.iter_following(), result.reg, SCAN_LIMIT, |user| users.contains(&user.id)) {
            ScanEnd::EndOfBlock if let Some(reg) = result.reg.as_phys_reg() => {
                self.func.properties.contains(Properties::TRACKS_LIVENESS)
                    && !self.analyses.get_physical_liveness(self.func).get_live_out(def.get_block()).overlaps_reg(reg)
            }
            end => end == ScanEnd::Overwritten,
        }
    }

    /// Returns true if `instr` is dead after the instructions in `removed` are erased.
    pub(super) fn is_dead_after_erasure(self, instr: Instr, removed: &[InstrId]) -> bool {
        is_pure_scalar(instr)
            && iter_non_scc_defs(instr).all(|result| self.is_used_only_by(instr, result, removed))
            && (!scc::writes_scc(instr) || is_scc_used_only_by(instr, removed))
    }
}

/// Returns true if the SCC value of `def` is used only by `users`.
pub(super) fn is_scc_used_only_by(def: Instr, users: &[InstrId]) -> bool {
    scc::collect_users(def).is_some_and(|found| found.iter().all(|user| users.contains(user)))
}
