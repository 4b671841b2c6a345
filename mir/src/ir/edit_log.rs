//! Records which instructions and virtual registers have changed, so that the verifier can skip the others.

use super::storage::Checkpoint;
use super::{Function, Instr, InstrId, Operand, OperandRef, VReg};
use crate::target::reg;

/// The changes to a function since it last passed the verifier.
#[derive(Clone, Copy, Default)]
pub(crate) struct Edits {
    /// Instructions with a later revision have changed.
    instr_revision: u64,
    /// Likewise for virtual registers. It is 0 after a change of the CFG, which may affect every live range.
    vreg_revision: u64,
    /// True if no edit has affected the liveness of a physical register.
    pub(crate) are_phys_regs_unchanged: bool,
}

impl Edits {
    /// Iterates over the instructions whose opcode, flags, operands, position or register attributes may have changed.
    /// It includes every PHI and debug instruction, whose validity depends on other instructions.
    pub(crate) fn iter_instrs(self, func: &Function) -> impl Iterator<Item = Instr<'_>> {
        func.iter_instrs_unordered().filter(move |instr| {
            instr.data.edit_revision > self.instr_revision || instr.opcode().is_phi() || instr.opcode().is_debug()
        })
    }

    /// Returns true if the live range of `vreg` may have changed.
    #[inline]
    pub(crate) fn contains_vreg(self, func: &Function, vreg: VReg) -> bool {
        func.is_vreg_edited_since(vreg, self.vreg_revision)
    }
}

impl Instr<'_> {
    /// Returns false if the instruction has no register mask, and its physical registers are always reserved and are not SCC.
    #[inline]
    pub(crate) fn may_affect_phys_reg_liveness(self) -> bool {
        self.data.may_affect_phys_reg_liveness
    }
}

impl Function {
    /// Returns the edits since [`mark_verified`](Self::mark_verified). In a bundle, an edit may affect other members.
    pub(crate) fn get_unverified_edits(&self) -> Edits {
        let checkpoint = *self.verified_state.0.lock().unwrap();
        let checkpoint = checkpoint.filter(|old| old.properties == self.properties && !self.may_have_bundles());
        checkpoint.map_or_else(Edits::default, |old| Edits {
            instr_revision: old.revision,
            vreg_revision: if old.cfg_revision == self.cfg_revision { old.revision } else { 0 },
            are_phys_regs_unchanged: old.cfg_revision == self.cfg_revision && self.phys_reg_revision <= old.revision,
        })
    }

    /// Returns true if an operand that names `vreg` has been added, changed, moved or removed after `revision`.
    #[inline]
    pub(crate) fn is_vreg_edited_since(&self, vreg: VReg, revision: u64) -> bool {
        self.vregs[vreg.index()].edit_revision > revision
    }

    pub(crate) fn mark_verified(&self) {
        let (revision, cfg_revision, properties) = (self.revision, self.cfg_revision, self.properties);
        *self.verified_state.0.lock().unwrap() = Some(Checkpoint { revision, cfg_revision, properties });
    }

    /// Advances the revision for an edit of instruction `id`.
    #[inline]
    pub(super) fn record_instr_edit(&mut self, id: InstrId) {
        self.revision += 1;
        self.instrs[id].edit_revision = self.revision;
    }

    /// Like [`record_instr_edit`](Self::record_instr_edit), for adding, replacing or removing `operand` at
    /// `operand_ref`. A block operand of a PHI determines where the preceding register is read.
    #[inline]
    pub(super) fn record_edit_at(&mut self, operand_ref: OperandRef, operand: Operand) {
        self.record_instr_edit(operand_ref.instr);
        if operand.as_block().is_some()
            && let Some(previous) = self.get_instr(operand_ref.instr).get_reg(operand_ref.index.wrapping_sub(1))
            && let Some(vreg) = previous.reg.as_vreg()
        {
            self.vregs[vreg.index()].edit_revision = self.revision;
        }
    }

    /// Advances the revision for an edit that may change where instruction `id` accesses its registers.
    pub(super) fn record_instr_move(&mut self, id: InstrId) {
        self.revision += 1;
        let data = &mut self.instrs[id];
        data.edit_revision = self.revision;
        let operands = &self.operands[data.first_operand as usize..][..data.operand_count as usize];
        for vreg in operands.iter().filter_map(|operand| operand.as_vreg()) {
            self.vregs[vreg.index()].edit_revision = self.revision;
        }
        if data.may_affect_phys_reg_liveness {
            self.phys_reg_revision = self.revision;
        }
    }

    /// Records that `operand` has been added to instruction `id` in the current revision.
    #[inline]
    pub(super) fn record_new_operand(&mut self, id: InstrId, operand: Operand) {
        if affects_phys_reg_liveness(operand) {
            self.phys_reg_revision = self.revision;
            self.instrs[id].may_affect_phys_reg_liveness = true;
        }
    }

    /// Records that `operand` has been removed in the current revision.
    #[inline]
    pub(super) fn record_removed_operand(&mut self, operand: Operand) {
        if affects_phys_reg_liveness(operand) {
            self.phys_reg_revision = self.revision;
        }
    }

    /// Advances the revision for a change of the class, bank or type of `vreg`.
    pub(super) fn record_vreg_attribute_edit(&mut self, vreg: VReg) {
        self.revision += 1;
        if self.verified_state.0.get_mut().unwrap().is_some() {
            let operand_refs = self.iter_defs(vreg).chain(self.iter_uses(vreg));
            for id in operand_refs.map(|operand_ref| operand_ref.instr).collect::<smallvec::SmallVec<_, 8>>() {
                self.instrs[id].edit_revision = self.revision;
            }
        }
    }
}

#[inline]
fn affects_phys_reg_liveness(operand: Operand) -> bool {
    match operand {
        Operand::Reg(operand) => {
            operand.reg.as_phys_reg().is_some_and(|reg| reg == reg::SCC || !reg.is_always_reserved())
        }
        operand => matches!(operand, Operand::RegMask(_) | Operand::CustomRegMask(_)),
    }
}
