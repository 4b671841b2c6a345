//! Queries for whether an instruction can be deleted or moved.

use super::{Instr, MemFlags, MemOperand, Reg, RegFlags, VReg};
use crate::target::{Flag, OpName, family, op};

impl Instr<'_> {
    /// Returns true if the instruction has no effect besides its register defs, so it can be erased if they are dead.
    pub fn is_safe_to_delete(self) -> bool {
        let opcode = self.opcode();
        let is_position_marker = matches!(
            opcode,
            op::EH_LABEL
                | op::GC_LABEL
                | op::ANNOTATION_LABEL
                | op::CFI_INSTRUCTION
                | op::JUMP_TABLE_DEBUG_INFO
                | op::LOCAL_ESCAPE
                | op::FAKE_USE
        );
        !(is_position_marker
            || opcode.has_any_property(&[Flag::MayStore, Flag::Call, Flag::Terminator, Flag::SideEffects])
            || opcode.is_debug()
            || opcode.is_inline_asm()
            || self.may_raise_fp_exception()
            || self.may_load() && self.has_ordered_memory_access()
            || self.is_in_bundle())
    }

    /// Returns true if the results depend only on the values of the register uses, including EXEC. The caller must
    /// check that those values are available at the new position, that the defs clobber nothing there, and
    /// [`is_convergent`](Instr::is_convergent).
    pub fn is_safe_to_move(self) -> bool {
        self.is_safe_to_delete() && !self.opcode().is_phi() && (!self.may_load() || self.is_invariant_load())
    }

    /// Returns true if the instruction only loads from dereferenceable, invariant memory.
    pub fn is_invariant_load(self) -> bool {
        let is_invariant = |access: &MemOperand| {
            !access.flags.contains(MemFlags::STORE)
                && access.is_unordered()
                && (access.flags.contains(MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE)
                    || access.pointer().is_constant())
        };
        self.may_load() && !self.get_mem_operands().is_empty() && self.get_mem_operands().iter().all(is_invariant)
    }

    /// Returns true if the instruction may read a vector source in lanes that are inactive.
    pub fn may_read_inactive_lanes(self) -> bool {
        let opcode = self.opcode();
        opcode.is_matrix_operation()
            || opcode == op::DS_BPERMUTE_FI_B32
            || opcode.get_family() == family::V_READLANE_B32
            || opcode.get_family().name().starts_with("V_PERMLANE")
            || opcode.has_property(Flag::Dpp) && self.get_named_imm(OpName::Fi) != 0
    }

    /// Returns true if no other instruction has a non-debug use of `vreg`.
    pub fn is_only_user_of(self, vreg: VReg) -> bool {
        self.func.iter_uses(vreg).all(|operand_ref| operand_ref.instr == self.id)
    }

    /// Returns true if the instruction is safe to delete and its defs are unused. A physical register def must be
    /// marked dead and must not be reserved.
    pub fn is_trivially_dead(self) -> bool {
        self.iter_defs().all(|def| match def.reg {
            Reg::Virtual(vreg) => self.is_only_user_of(vreg),
            Reg::Physical(reg) => def.has_flags(RegFlags::DEAD) && !self.func.is_reserved(reg),
        }) && self.is_safe_to_delete()
    }
}
