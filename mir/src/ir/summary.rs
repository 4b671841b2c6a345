//! Properties that the editor records when an instruction is inserted, so that a query takes constant time and no
//! edit can bypass them. Erasing an instruction updates only the count of debug instructions.

use super::{Function, InstrFlags, InstrId};
use crate::target::{Flag, Opcode};

impl Function {
    /// Records the opcode and flags of a new or changed instruction.
    #[inline]
    pub(super) fn update_summary(&mut self, id: InstrId) {
        let instr = self.get_instr(id);
        let (opcode, is_bundled) = (instr.opcode(), instr.flags().contains(InstrFlags::BUNDLED));
        self.summary.has_mode_writes |= instr.writes_mode_implicitly();
        self.summary.debug_instr_count += usize::from(opcode.is_debug());
        self.summary.has_bundles |= is_bundled;
        self.summary.has_generic_instrs |= opcode.has_property(Flag::Generic);
        if !self.subtarget.can_encode(opcode) && !self.summary.unavailable_opcodes.contains(&opcode) {
            self.summary.unavailable_opcodes.push(opcode);
        }
    }

    /// Returns true if the function contains a debug instruction.
    #[inline]
    pub fn has_debug_instrs(&self) -> bool {
        self.summary.debug_instr_count > 0
    }

    /// Returns the number of non-debug instructions. Debug instructions must not affect a pass's decisions.
    #[inline]
    pub fn get_non_debug_instr_count(&self) -> usize {
        self.count_instrs() - self.summary.debug_instr_count
    }

    /// Returns false if the function has never contained a bundle.
    #[inline]
    pub fn may_have_bundles(&self) -> bool {
        self.summary.has_bundles
    }

    /// Returns false if the function has never contained a generic instruction.
    pub fn may_have_generic_instrs(&self) -> bool {
        self.summary.has_generic_instrs
    }

    /// Returns false if the function has never contained a [status source](crate::target::PhysReg::is_status_source).
    pub(crate) fn may_use_status_sources(&self) -> bool {
        self.summary.has_status_sources
    }

    /// Returns every opcode that was ever inserted and that the subtarget lacks, in order of insertion.
    pub fn get_unavailable_opcodes(&self) -> &[Opcode] {
        &self.summary.unavailable_opcodes
    }
}
