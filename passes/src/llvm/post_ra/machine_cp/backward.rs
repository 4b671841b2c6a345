//! Makes the def of a copy's killed source write the copy's destination instead.

use mir::target::{PhysReg, reg};
use mir::{BlockId, Function, Instr, InstrId, OperandRef, RegFlags, RegOperand};
use smallvec::SmallVec;

use super::renaming::{RegCopy, accepts_reg, get_renamable_reg};
use crate::Context;

/// The maximum number of copies that wait for the def of their source. The oldest is dropped first.
const MAX_PENDING_COPIES: usize = 128;

/// A copy whose registers are not otherwise accessed between the current instruction and it.
struct PendingCopy {
    id: InstrId,
    copy: RegCopy,
    /// The uses of the source in that range, which can all read the destination.
    uses: SmallVec<OperandRef, 2>,
}

pub(super) fn rename_defs(func: &mut Function, context: &mut Context, block: BlockId) {
    let mut pending: Vec<PendingCopy> = Vec::new();
    let mut next = func.iter_instrs(block).next_back().map(|instr| instr.id);
    while let Some(id) = next {
        let instr = func.get_instr(id);
        next = instr.get_previous_instr().map(|previous| previous.id);
        if instr.opcode().is_debug() {
            continue;
        }
        let new_copy = RegCopy::from_instr(instr).filter(|&copy| is_candidate(instr, copy));
        for index in 0..if pending.is_empty() { 0 } else { instr.get_explicit_operands().len() } {
            let position = pending.iter().position(|entry| entry.can_rename_def(func.get_instr(id), index));
            if let Some(position) = position.filter(|_| context.fire("renamed-def")) {
                pending.remove(position).rename_def(func, OperandRef { instr: id, index });
            }
        }
        pending.retain_mut(|entry| entry.cross_instr(func.get_instr(id)));
        if let Some(copy) = new_copy {
            pending.drain(..(pending.len() + 1).saturating_sub(MAX_PENDING_COPIES));
            pending.push(PendingCopy { id, copy, uses: SmallVec::new() });
        }
    }
}

fn is_candidate(instr: Instr, copy: RegCopy) -> bool {
    instr.operands().len() == 2
        && !copy.is_conversion
        && copy.src_flags.contains(RegFlags::KILL | RegFlags::RENAMABLE)
        && ![copy.dst, copy.src].iter().any(|&reg| instr.func.is_reserved(reg))
}

impl PendingCopy {
    fn can_rename_def(&self, instr: Instr, index: usize) -> bool {
        let RegCopy { dst, src, .. } = self.copy;
        let is_plain_def = |def: RegOperand| def.is_def() && !def.has_flags(RegFlags::EARLY_CLOBBER);
        let overlaps_copy = |def: &RegOperand| [dst, src].iter().any(|&reg| def.reg.overlaps_reg(reg.into()));
        instr.get_reg(index).is_some_and(|def| def.reg == src.into() && is_plain_def(def))
            && get_renamable_reg(instr, index).is_some()
            && instr.iter_defs().filter(overlaps_copy).count() == 1
            && !instr.modifies_register(dst)
            && !(self.copy.is_vector && instr.modifies_register(reg::EXEC))
            && accepts_reg(instr, index, dst)
    }

    fn rename_def(self, func: &mut Function, def: OperandRef) {
        let RegCopy { dst, dst_flags, .. } = self.copy;
        for operand_ref in self.uses.into_iter().chain([def]) {
            func.set_reg(operand_ref, dst);
            func.set_reg_flags(operand_ref, RegFlags::RENAMABLE, dst_flags.contains(RegFlags::RENAMABLE));
        }
        func.erase(self.id);
    }

    /// Extends the range over `instr`, or returns false if the destination could not hold the source there.
    fn cross_instr(&mut self, instr: Instr) -> bool {
        let RegCopy { dst, src, is_vector, .. } = self.copy;
        let is_written = |reg: PhysReg| instr.modifies_register(reg);
        if is_written(dst) || is_written(src) || instr.reads_register(dst) || is_vector && is_written(reg::EXEC) {
            return false;
        }
        let mut uses = instr.iter_regs().filter(|(_, used)| used.reads_reg() && used.reg.overlaps_reg(src.into()));
        uses.all(|(index, _)| {
            self.uses.push(instr.get_operand_ref(index));
            get_renamable_reg(instr, index) == Some(src) && accepts_reg(instr, index, dst)
        })
    }
}
