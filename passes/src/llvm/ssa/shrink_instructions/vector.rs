//! Shrinks VALU instructions from 64-bit to 32-bit encodings.

use mir::analysis::get_constant_operand;
use mir::legality::{CandidateInstr, constrain_operand_classes, get_e32_opcode, is_inline_operand};
use mir::target::{OpName, Opcode, PhysReg, RegFile, Subtarget, feature, op, reg};
use mir::{Instr, InstrId, Reg};
use smallvec::SmallVec;

use super::state::ShrinkInstructions;
use crate::utils::dead_code::erase_def_if_dead;

/// Returns the carry, condition and compare result registers of `instr`, which must be VCC in the 32-bit encoding.
fn collect_lane_mask_regs(instr: Instr) -> SmallVec<Option<Reg>, 2> {
    let condition =
        instr.get_desc().get_operand_index(OpName::Src2).filter(|&index| instr.find_tied_def(index).is_none());
    let indices = instr.get_desc().get_operand_index(OpName::Sdst).into_iter().chain(condition);
    indices.map(|index| Some(instr.get_reg(index)?.reg)).collect()
}

/// Returns true if `opcode` accepts every VGPR. The 32-bit True16 encodings can address only the first 128.
fn can_address_all_vgprs(subtarget: &Subtarget, opcode: Opcode) -> bool {
    let mut classes = subtarget.get_desc(opcode).iter_operands().filter_map(|info| info.get_reg_class(subtarget));
    let high = PhysReg::from_file_index(RegFile::Vector, 128, 1);
    classes.all(|class| {
        class.get_bit_width() > 32
            || !class.has_regs_in_file(RegFile::Vector)
            || high.is_some_and(|phys_reg| class.contains_reg(phys_reg, subtarget.release()))
    })
}

impl ShrinkInstructions<'_> {
    pub(super) fn shrink_vop3(&mut self, id: InstrId) -> Option<()> {
        let subtarget = self.func.subtarget;
        self.try_replace_dead_sdst(id);
        get_e32_opcode(&subtarget, self.func.get_instr(id).opcode())?;
        if !self.func.get_instr(id).can_shrink() {
            // As in llc, the sources stay commuted even if shrinking fails.
            self.commute_instr(id)?;
            self.func.get_instr(id).can_shrink().then_some(())?;
        }
        let (masks, vcc) = (collect_lane_mask_regs(self.func.get_instr(id)), subtarget.get_vcc().into());
        masks.iter().flatten().for_each(|&mask| self.set_allocation_hint(mask, vcc));
        // Before allocation, the only benefit is to allow a literal, which VOP3 already does on newer targets.
        let enables_literal =
            !subtarget.has_feature(feature::VOP3_LITERAL) || subtarget.has_feature(feature::HAS_64_BIT_LITERALS);
        if masks.iter().any(|&mask| mask != Some(vcc)) || !self.is_post_ra && !enables_literal {
            return None;
        }
        let shrunk = CandidateInstr::build_shrunk_instr(self.func.get_instr(id))
            .filter(|shrunk| shrunk.as_view(self.func).is_legal())?;
        (self.is_post_ra || can_address_all_vgprs(&subtarget, shrunk.opcode)).then_some(())?;
        self.try_rewrite("32-bit-encoding", id, shrunk)?;
        constrain_operand_classes(self.func, id);
        self.fold_immediates(id);
        Some(())
    }

    /// On gfx1030 and later, replaces a dead scalar result with the null register.
    fn try_replace_dead_sdst(&mut self, id: InstrId) -> Option<()> {
        self.func.subtarget.has_feature(feature::GFX10_3_INSTS).then_some(())?;
        let instr = self.func.get_instr(id);
        let (operand_ref, null) = (
            instr.get_named_operand_ref(OpName::Sdst)?,
            self.func.subtarget.select_by_wave_size(reg::SGPR_NULL, reg::SGPR_NULL64),
        );
        let mask = self.func.get_operand(operand_ref).as_reg()?.as_full_vreg()?;
        (self.func.count_uses(mask) == 0 && self.context.fire("null-result"))
            .then(|| self.func.set_reg(operand_ref, null))
    }

    /// Folds a move-immediate into `src0`, which accepts a literal in the 32-bit encoding.
    fn fold_immediates(&mut self, id: InstrId) -> Option<()> {
        let func = &*self.func;
        let fold = |mut candidate: CandidateInstr| {
            let index = func.get_desc(candidate.opcode).get_operand_index(OpName::Src0)?;
            let constant_vreg = candidate.operands[index].as_vreg()?;
            let constant = get_constant_operand(func, candidate.operands[index])
                .filter(|&operand| candidate.as_view(func).is_operand_legal(index, operand))?;
            candidate.operands[index] = constant;
            Some((candidate, constant_vreg))
        };
        let instr = func.get_instr(id);
        let (candidate, constant_vreg) = fold(CandidateInstr::from_instr(instr))
            .or_else(|| fold(CandidateInstr::build_commuted_instr(instr.into())?))?;
        self.try_rewrite("literal", id, candidate)?;
        erase_def_if_dead(self.func, constant_vreg).then_some(())
    }

    /// Rewrites a multiply-add with a literal as the `AK` form (literal addend) or the `MK` form (literal factor).
    pub(super) fn shrink_mad_fma(&mut self, id: InstrId) -> Option<()> {
        let instr = self.is_post_ra.then(|| self.func.get_instr(id))?;
        let (ak_opcode, mk_opcode) = match instr.opcode() {
            op::V_MAD_F16_e64 => (op::V_MADAK_F16, op::V_MADMK_F16),
            op::V_MAD_F32_e64 => (op::V_MADAK_F32, op::V_MADMK_F32),
            op::V_FMA_F16_e64 | op::V_FMA_F16_gfx9_e64 => (op::V_FMAAK_F16, op::V_FMAMK_F16),
            op::V_FMA_F16_gfx9_t16_e64 => (op::V_FMAAK_F16_t16, op::V_FMAMK_F16_t16),
            op::V_FMA_F16_gfx9_fake16_e64 => (op::V_FMAAK_F16_fake16, op::V_FMAMK_F16_fake16),
            op::V_FMA_F32_e64 => (op::V_FMAAK_F32, op::V_FMAMK_F32),
            op::V_FMA_F64_e64 => (op::V_FMAAK_F64, op::V_FMAMK_F64),
            _ => return None,
        };
        let [a, b, c] = OpName::SOURCES.map(|name| instr.get_desc().get_operand_index(name));
        let (a, b, c) = (a?, b?, c.filter(|_| !instr.has_modifiers())?);
        let is_literal = |index| {
            let source = instr.get_operand(index);
            source.as_imm().is_some() && !is_inline_operand(&self.func.subtarget, instr.opcode(), index, source)
        };
        let forms = [
            (ak_opcode, c, [a, b, c]),
            (ak_opcode, c, [b, a, c]),
            (mk_opcode, b, [a, b, c]),
            (mk_opcode, a, [b, a, c]),
        ];
        let dst = instr.get_dst()?;
        let shrunk = forms.into_iter().filter(|form| is_literal(form.1)).find_map(|(opcode, _, sources)| {
            let new = self
                .func
                .build_instr(opcode)
                .add_operand(dst)
                .add_operands(sources.map(|index| instr.get_operand(index)));
            Some(CandidateInstr::new_replacing(instr, new)).filter(|shrunk| shrunk.as_view(self.func).is_legal())
        })?;
        self.try_rewrite("multiply-add-literal", id, shrunk)
    }
}
