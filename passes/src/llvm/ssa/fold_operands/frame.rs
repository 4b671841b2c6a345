//! Folds of frame indices, which frame lowering later replaces with offsets.

use mir::analysis::get_move_source;
use mir::legality::{CandidateInstr, is_inline_operand};
use mir::target::{CPOL_SCALE_OFFSET, Flag, OpName, Relation, class, family, feature, op, reg};
use mir::{InsertPoint, InstrId, Operand, OperandRef, RegFlags, RegOperand};

use super::state::FoldOperands;
use crate::utils::local_scans::{VCC_SCAN_LIMIT, is_vcc_dead_at};

impl FoldOperands<'_> {
    /// Folds the frame index `value` into the address of a stack access, or into an add that is its only user. Frame
    /// lowering legalizes the result.
    pub(super) fn fold_frame_index(&mut self, operand_ref: OperandRef, value: Operand) -> Option<()> {
        matches!(value, Operand::Frame(_)).then_some(())?;
        let user = self.func.get_instr(operand_ref.instr);
        let is_operand = |name| user.get_named_operand_ref(name) == Some(operand_ref);
        let mut candidate = CandidateInstr::from_instr(user);
        let may_fold = match user.get_family() {
            family::S_ADD_I32 | family::S_ADD_U32 | family::V_ADD_U32 | family::V_ADD_CO_U32 => {
                let other =
                    user.get_named_operand(if is_operand(OpName::Src0) { OpName::Src1 } else { OpName::Src0 })?;
                let is_frame_arithmetic =
                    other.as_imm().is_some() || user.opcode() == op::V_ADD_U32_e64 && is_operand(OpName::Src1);
                is_frame_arithmetic
                    && !user.has_property(Flag::Dpp)
                    && self.func.count_uses(self.func.get_operand(operand_ref).as_vreg()?) == 1
            }
            _ if user.has_property(Flag::Mubuf) => {
                is_operand(OpName::Vaddr)
                    && user.get_named_operand(OpName::Srsrc)?.as_phys_reg()?
                        == self.func.info.scratch_descriptor.unwrap_or(reg::PRIVATE_RSRC_REG)
                    && user.get_named_operand(OpName::Soffset)?.as_imm()? == 0
            }
            _ if !user.has_property(Flag::FlatScratch) => false,
            _ if user.get_desc().has_operand(OpName::Saddr) => is_operand(OpName::Saddr),
            _ => {
                candidate.opcode = user.get_desc().get_related_opcode(Relation::ScratchSsFromSv)?;
                is_operand(OpName::Vaddr) && user.get_named_imm(OpName::Cpol) & CPOL_SCALE_OFFSET == 0
            }
        };
        candidate.operands[operand_ref.index] = value;
        self.try_rewrite("stack-address", operand_ref.instr, may_fold.then_some(candidate)?)
    }

    /// Moves SALU arithmetic on a frame index to the VALU, if its only user is the copy `id` to a VGPR.
    pub(super) fn fold_frame_index_add_copy_to_vgpr(&mut self, id: InstrId) -> Option<()> {
        let (func, copy) = (&*self.func, self.func.get_instr(id));
        let (dst, source) = (copy.get_dst_vreg().filter(|&dst| func.is_vgpr(dst))?, get_move_source(copy)?.as_vreg()?);
        let def =
            func.get_vreg_def(source).filter(|def| def.has_property(Flag::Sop2) && func.count_uses(source) == 1)?;
        let (other, address) = match (def.get_named_operand(OpName::Src0)?, def.get_named_operand(OpName::Src1)?) {
            (address @ Operand::Frame(_), other) | (other, address @ Operand::Frame(_)) => (other, address),
            _ => return None,
        };
        let e64_opcode = match def.opcode() {
            op::S_ADD_I32 if func.subtarget.has_feature(feature::ADD_NO_CARRY_INSTS) => op::V_ADD_U32_e64,
            op::S_ADD_I32 => op::V_ADD_CO_U32_e64,
            // llc requires a dead SCC def, which `S_MUL_I32` has only if the input lists it explicitly.
            op::S_MUL_I32 if def.modifies_register(reg::SCC) => op::V_MUL_LO_U32_e64,
            op::S_AND_B32 => op::V_AND_B32_e64,
            op::S_OR_B32 => op::V_OR_B32_e64,
            _ => return None,
        };
        let has_literal = other.as_imm().is_some()
            && !is_inline_operand(
                &func.subtarget,
                e64_opcode,
                func.get_desc(e64_opcode).get_operand_index(OpName::Src0)?,
                other,
            );
        let opcode =
            if has_literal { func.get_desc(e64_opcode).get_related_opcode(Relation::E32)? } else { e64_opcode };
        let exec_epochs = self.get_exec_epochs();
        let is_safe = func.get_bit_width(dst) == Some(32)
            && !def.has_live_def(reg::SCC)
            && (opcode != op::V_ADD_CO_U32_e32 || is_vcc_dead_at(def, VCC_SCAN_LIMIT))
            && exec_epochs.has_run_in_active_lanes(def, copy)
            && exec_epochs.preserves_uses(def, copy.get_block());
        let (mut new, def) =
            (func.build_instr(opcode).with_metadata_from(def).add_def(dst).with_dead_implicit_defs(), def.id);
        is_safe.then_some(()).and_then(|()| self.should_rewrite("address-in-vector-unit"))?;
        if new.get_desc().has_operand(OpName::Sdst) {
            let subtarget = self.func.subtarget;
            let carry = self.func.create_vreg(subtarget.select_by_wave_size(class::SREG_32, class::SREG_64));
            self.func.set_allocation_hint(carry, Some(subtarget.get_vcc().into()));
            new = new.add_def(RegOperand::new(carry).with_flags(RegFlags::DEAD));
        }
        self.func.erase(id);
        self.func.insert(InsertPoint::Before(def), new.with_sources([other, address]));
        self.func.erase(def);
        Some(())
    }
}
