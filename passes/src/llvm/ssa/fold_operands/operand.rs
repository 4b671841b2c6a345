//! Folds a value into one operand, changing the opcode or commuting the sources if that makes the fold legal.

use mir::legality::{CandidateInstr, ClassMatch, InstrView, get_e32_opcode, match_reg_class};
use mir::target::{Flag, OpName, OperandKind, Relation, ValueType, family, op, reg};
use mir::{InsertPoint, Instr, InstrBuilder, Operand, OperandRef, RegFlags, RegOperand};

use super::state::FoldOperands;
use crate::utils::local_scans::{VCC_SCAN_LIMIT, is_vcc_dead_at};

/// Returns true if `value` is legal as operand `index` of `view`, and has the same meaning there as in a register.
fn is_fold_operand_legal(view: InstrView, index: usize, value: Operand) -> bool {
    let Some(info) = view.get_desc().get_operand_info(index) else { return false };
    let matches_kind = match (value, info.get_kind()) {
        (Operand::Reg(_), _) => {
            !view.opcode.has_property(Flag::Variadic) && info.get_reg_class(&view.func.subtarget).is_some()
        }
        (_, OperandKind::Literal(_)) => true,
        (Operand::Imm(value), OperandKind::Source(ValueType::V2F32 | ValueType::V2I32)) => {
            super::packed::is_packed_32bit_imm_foldable(view, index, value)
        }
        (_, kind) => kind.get_source_type().is_some() && info.get_tied_def().is_none(),
    };
    matches_kind && view.is_operand_legal(index, value)
}

/// Returns an equivalent of `instr` whose operand `index` is untied or is an immediate, and so can be a constant.
fn get_untied_or_imm_form(instr: Instr, index: usize) -> Option<CandidateInstr> {
    let opcode = match instr.opcode() {
        op::S_SETREG_B32 => op::S_SETREG_IMM32_B32,
        op::S_SETREG_B32_mode => op::S_SETREG_IMM32_B32_mode,
        _ if instr.find_tied_def(index).is_none() => return None,
        op::S_FMAC_F32 => op::S_FMAAK_F32,
        opcode => match instr.func.get_desc(opcode).get_related_opcode(Relation::MfmaEarlyClobber) {
            Some(untied) => untied,
            None => return CandidateInstr::convert_to_three_address(instr),
        },
    };
    let mut candidate = CandidateInstr { opcode, ..CandidateInstr::from_instr(instr) };
    if instr.func.get_desc(opcode).get_operand_info(0)?.is_early_clobber() {
        candidate.operands[0] = instr.get_dst()?.with_flags(RegFlags::EARLY_CLOBBER).into();
    }
    Some(candidate)
}

impl FoldOperands<'_> {
    pub(super) fn fold_operand(&mut self, operand_ref: OperandRef, value: Operand) -> Option<()> {
        let instr = self.func.get_instr(operand_ref.instr);
        if let Some(constant) =
            value.as_imm().filter(|_| super::packed::can_use_imm_with_op_sel(instr, operand_ref.index))
        {
            return self.try_fold_imm_with_op_sel(operand_ref, constant);
        }
        if is_fold_operand_legal(instr.into(), operand_ref.index, value) {
            return self
                .should_rewrite(if value.as_reg().is_some() { "register" } else { "constant" })
                .map(|()| self.update_operand(operand_ref, value));
        }
        self.fold_with_other_opcode(operand_ref, value).or_else(|| self.fold_commuted_operand(operand_ref, value))
    }

    fn update_operand(&mut self, operand_ref: OperandRef, value: Operand) {
        let instr = self.func.get_instr(operand_ref.instr);
        let (Operand::Reg(new), Some(old)) = (value, instr.get_reg(operand_ref.index)) else {
            return self.func.set_operand(operand_ref, value);
        };
        let required_class = instr.get_required_reg_class(operand_ref.index);
        self.func.set_operand(operand_ref, RegOperand { tied: old.tied, ..new.as_use() });
        if let Some(vreg) = new.reg.as_vreg() {
            self.func.clear_kill_flags(vreg);
            if let Some(ClassMatch::RequiresConstraint(class)) =
                required_class.map(|required_class| match_reg_class(self.func, new, required_class))
            {
                self.func.set_reg_class(vreg, class);
            }
        }
    }

    fn fold_with_other_opcode(&mut self, operand_ref: OperandRef, value: Operand) -> Option<()> {
        let instr = self.func.get_instr(operand_ref.instr);
        let candidate = get_untied_or_imm_form(instr, operand_ref.index)?;
        let is_legal = match instr.func.get_desc(candidate.opcode).get_operand_info(operand_ref.index)?.get_kind() {
            OperandKind::Imm | OperandKind::Literal(_) if value.as_imm().is_none() => false,
            OperandKind::Imm => true,
            _ => is_fold_operand_legal(candidate.as_view(self.func), operand_ref.index, value),
        };
        (is_legal && (value.as_imm().is_some() || !instr.has_property(Flag::Mai))).then_some(())?;
        self.try_rewrite("other-opcode", operand_ref.instr, candidate).map(|()| self.update_operand(operand_ref, value))
    }

    fn fold_commuted_operand(&mut self, operand_ref: OperandRef, value: Operand) -> Option<()> {
        let instr = self.func.get_instr(operand_ref.instr);
        let (first, second) = (instr.get_named_operand_ref(OpName::Src0)?, instr.get_named_operand_ref(OpName::Src1)?);
        let other = [(first, second), (second, first)].into_iter().find(|pair| pair.0 == operand_ref)?.1;
        let other_operand = self
            .func
            .get_operand(other)
            .as_reg()
            .filter(|&operand_reg| !self.func.get_operand(operand_ref).is_same_as(operand_reg.into()))?;
        let commuted = CandidateInstr::build_commuted_instr(instr.into())?;
        if is_fold_operand_legal(commuted.as_view(self.func), other.index, value) {
            return self
                .try_rewrite("commuted", operand_ref.instr, commuted)
                .map(|()| self.update_operand(other, value));
        }
        let has_carry =
            matches!(instr.get_family(), family::V_ADD_CO_U32 | family::V_SUB_CO_U32 | family::V_SUBREV_CO_U32);
        (has_carry && instr.has_property(Flag::Vop3) && value.as_reg().is_none()).then_some(())?;
        if self.func.is_vgpr(other_operand.reg) {
            self.shrink_carry_op(operand_ref);
        } else {
            // llc leaves the sources commuted.
            self.try_rewrite("commuted", operand_ref.instr, commuted);
        }
        None
    }

    /// Shrinks an add or subtract with a carry-out to its 32-bit encoding, so that a later run can fold a literal into
    /// it.
    fn shrink_carry_op(&mut self, operand_ref: OperandRef) -> Option<()> {
        let (id, instr) = (operand_ref.instr, self.func.get_instr(operand_ref.instr));
        let (dst, carry) = (instr.get_dst()?, instr.get_named_operand(OpName::Sdst)?.as_reg()?.as_full_vreg()?);
        let (class, vcc) = (self.func.get_reg_class(dst.as_full_vreg()?)?, self.func.subtarget.get_vcc());
        get_e32_opcode(&self.func.subtarget, instr.opcode()).filter(|_| is_vcc_dead_at(instr, VCC_SCAN_LIMIT))?;
        let mut shrunk = CandidateInstr::build_shrunk_instr(instr)?;
        if !shrunk.as_view(self.func).is_legal() {
            shrunk = CandidateInstr::build_commuted_instr(shrunk.as_view(self.func))
                .filter(|shrunk| shrunk.as_view(self.func).is_legal())?;
        }
        let vcc_def = shrunk
            .operands
            .iter_mut()
            .find(|operand| operand.as_phys_reg().is_some_and(|operand_reg| operand_reg.overlaps_reg(reg::VCC)))?;
        *vcc_def = vcc_def.as_reg()?.without_flags(RegFlags::DEAD).into();
        let flags = instr.flags();
        self.try_rewrite("carry-in-vcc", id, shrunk)?;
        // llc leaves an `IMPLICIT_DEF` in place of the VOP3 instruction.
        let dead_dst = RegOperand { reg: self.func.create_vreg(class).into(), ..dst };
        self.func.insert(
            InsertPoint::After(id),
            self.func.build_instr(op::IMPLICIT_DEF).add_def(dead_dst).with_flags(flags),
        );
        if self.func.count_uses(carry) > 0 {
            self.func.insert(
                InsertPoint::After(id),
                InstrBuilder::build_copy(carry, RegOperand::new(vcc).with_flags(RegFlags::KILL)),
            );
        }
        Some(())
    }
}
