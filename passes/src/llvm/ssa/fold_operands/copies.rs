//! Folds into copies, `V_READLANE_B32` and `V_READFIRSTLANE_B32`.

use mir::legality::{CandidateInstr, ClassMatch, is_aligned_vgpr_pair, is_imm_operand_legal, match_reg_class};
use mir::target::{OpName, Opcode, SubReg, family, op};
use mir::{InstrFlags, InstrId, Operand, OperandRef, RegOperand};

use super::state::FoldOperands;
use crate::utils::local_scans::is_exec_unchanged_before_use;

/// The moves that can replace a copy of a constant. The first one that can define the destination class is used.
const MOVE_OPCODES: [Opcode; 8] = [
    op::S_MOV_B32,
    op::V_MOV_B32_e32,
    op::S_MOV_B64,
    op::V_MOV_B64_PSEUDO,
    op::V_MOV_B16_t16_e64,
    op::V_ACCVGPR_WRITE_B32_e64,
    op::AV_MOV_B32_IMM_PSEUDO,
    op::AV_MOV_B64_IMM_PSEUDO,
];

impl FoldOperands<'_> {
    /// Folds `a = COPY s; b = COPY a` to `b = COPY s`.
    pub(super) fn fold_reg_into_copy(&mut self, operand_ref: OperandRef, mut source: RegOperand) -> Option<()> {
        let (dst, old) =
            self.func.get_instr(operand_ref.instr).as_copy().filter(|(dst, _)| dst.reg.as_vreg().is_some())?;
        // A copy between a VGPR and a boolean is a conversion.
        let is_boolean = |operand: RegOperand| self.func.is_boolean(operand.reg);
        (!is_boolean(old)
            || is_boolean(source)
            || [source, dst].iter().all(|&mask| is_boolean(mask) || self.func.is_sgpr(mask.reg)))
        .then_some(())?;
        // A copy to a 16-bit VGPR must name the full 32-bit SGPR, and reads its low half.
        if self.func.get_bit_width(old) == Some(16) && self.func.is_vgpr(dst.reg) && self.func.is_sgpr(source.reg) {
            let is_tuple = self.func.get_bit_width(source.reg)? > 32;
            source.sub.get_bit_offset().is_multiple_of(32).then_some(())?;
            source.sub = if is_tuple { SubReg::from_bit_range(source.sub.get_bit_offset(), 32)? } else { SubReg::NONE };
        }
        self.should_rewrite("copy-of-copy")?;
        self.func.set_operand(operand_ref, source.as_use());
        source.reg.as_vreg().into_iter().for_each(|vreg| self.func.clear_kill_flags(vreg));
        self.fold_copy_to_agpr_reg_sequence(operand_ref.instr);
        Some(())
    }

    /// Rewrites a copy of the constant `value` as a move: of `value` if that is legal, otherwise of the source
    /// register.
    pub(super) fn fold_constant_into_copy(&mut self, operand_ref: OperandRef, value: Operand) -> Option<()> {
        let (func, subtarget) = (&*self.func, self.func.subtarget);
        let (dst, source) = func.get_instr(operand_ref.instr).as_copy()?;
        // The register coalescer can merge this copy with the move.
        if dst
            .reg
            .as_phys_reg()
            .zip(func.get_reg_class(source.reg))
            .is_some_and(|(dst, class)| class.contains_reg(dst, func.get_release()))
        {
            return None;
        }
        let get_operand_class =
            |opcode: Opcode, index| func.get_desc(opcode).get_operand_info(index)?.get_reg_class(&subtarget);
        let dst_class = func.get_reg_class(dst.reg)?;
        let opcode = MOVE_OPCODES.into_iter().find(|&opcode| {
            get_operand_class(opcode, 0).is_some_and(|class| class.has_subclass_eq(dst_class, subtarget.release()))
        })?;
        (opcode != op::V_MOV_B64_PSEUDO || is_aligned_vgpr_pair(func, dst)).then_some(())?;
        let index = func.get_desc(opcode).get_operand_index(OpName::Src0)?;
        let class_match = get_operand_class(opcode, index).map(|class| match_reg_class(func, source, class));
        let only_immediates = matches!(opcode, op::AV_MOV_B32_IMM_PSEUDO | op::AV_MOV_B64_IMM_PSEUDO);
        let is_legal =
            is_imm_operand_legal(&subtarget, opcode, index, value) && (value.as_imm().is_some() || !only_immediates);
        let candidate = CandidateInstr::new(
            func,
            &func
                .build_instr(opcode)
                .add_operand(dst)
                .with_operand(OpName::Src0, if is_legal { value } else { source.into() }),
        );
        (class_match != Some(ClassMatch::Incompatible)
            && (is_legal || !only_immediates && candidate.as_view(func).is_legal()))
        .then_some(())?;
        self.try_rewrite("copy-of-constant", operand_ref.instr, candidate)?;
        if let Some((vreg, ClassMatch::RequiresConstraint(class))) = source.reg.as_vreg().zip(class_match) {
            self.func.set_reg_class(vreg, class);
        }
        Some(())
    }

    /// Rewrites a lane read of `value` as a move or copy, if `value` is a constant or an SGPR.
    pub(super) fn fold_uniform_readlane(
        &mut self,
        mov: InstrId,
        operand_ref: OperandRef,
        value: Operand,
    ) -> Option<()> {
        let user = self.func.get_instr(operand_ref.instr);
        let reads_lane = matches!(user.get_family(), family::V_READFIRSTLANE_B32 | family::V_READLANE_B32);
        (reads_lane && user.get_named_operand_ref(OpName::Src0) == Some(operand_ref)).then_some(())?;
        let opcode = match value.as_reg() {
            Some(source) => self.func.is_sgpr(source.reg).then_some(op::COPY)?,
            None => op::S_MOV_B32,
        };
        is_exec_unchanged_before_use(self.func.get_instr(mov), user).then_some(())?;
        let candidate = CandidateInstr::new(
            self.func,
            &self.func.build_instr(opcode).add_operand(user.get_dst()?).add_operand(value.as_use()),
        );
        let flags = user.flags() - InstrFlags::NO_CONVERGENT;
        self.try_rewrite("lane-of-uniform-value", operand_ref.instr, candidate)
            .map(|()| self.func.set_flags(operand_ref.instr, flags))
    }
}
