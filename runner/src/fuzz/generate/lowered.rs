//! Emits the lowered control flow and the copies that llc's passes around register allocation match.

use mir::target::{OpName, Opcode, PhysReg, RegFile, op};
use mir::{InstrBuilder, InstrId, Operand, RegFlags, RegOperand};

use super::builder::{Builder, ValueKind};
use super::stage::PipelineStage;

/// The index of the first register of each file that is outside the pool, and the number of such registers.
const FIRST_TEMPORARY: usize = 16;
const TEMPORARY_COUNT: usize = 16;

impl Builder {
    /// Returns a register of `kind` that no other value has, or `None` if all are in use. After allocation, it is live
    /// until the caller pops it from `temporaries`.
    fn create_temporary(&mut self, kind: ValueKind) -> Option<RegOperand> {
        if self.stage != PipelineStage::Allocated {
            return Some(self.create_register(kind));
        }
        let ((file, dwords), offset) = (self.get_register_shape(kind), 2 * self.temporaries.len());
        let reg =
            PhysReg::from_file_index(file, FIRST_TEMPORARY + offset, dwords).filter(|_| offset < TEMPORARY_COUNT)?;
        self.temporaries.push(reg);
        Some(reg.into())
    }

    /// Appends the opcode for the wave size, with a def and `sources`.
    fn append_mask_instr(&mut self, opcodes: [Opcode; 2], dst: impl Into<RegOperand>, sources: &[Operand]) -> InstrId {
        let opcode = self.func.subtarget.select_by_wave_size(opcodes[0], opcodes[1]);
        self.append_instr(self.func.build_instr(opcode).add_def(dst).add_operands(sources.iter().copied()))
    }

    fn maybe_emit_statement(&mut self) {
        if self.sample_one_in(5) {
            self.emit_statement();
        }
    }

    /// Emits a branch with `opcode`, and the statements that it skips.
    fn emit_skipped_region(&mut self, opcode: Opcode, depth: u32) {
        let (branch, outer_value_count) = (self.append_instr(self.func.build_instr(opcode)), self.values.len());
        self.start_block(false);
        if self.rng.bool() {
            self.emit_body(depth);
        } else {
            self.emit_instr(op::V_XOR_B32_e64, &[]);
        }
        self.emit_join_block(branch, 0, outer_value_count, &[]);
    }

    /// Emits a divergent if or if-else as `si-lower-control-flow` leaves it.
    pub(super) fn emit_lowered_if(&mut self, depth: u32) -> Option<()> {
        let (exec, temporary_count) = (self.func.subtarget.get_exec(), self.temporaries.len());
        (2 * (temporary_count + 2) <= TEMPORARY_COUNT).then_some(())?;
        let mut saved = self.create_temporary(ValueKind::Mask)?;
        let (condition, has_else) = (self.create_temporary(ValueKind::Mask)?, self.rng.bool());
        let sources = [0, 1].map(|_| self.choose_value(ValueKind::V32).into());
        self.append_instr(self.func.build_instr(op::V_CMP_LT_I32_e64).add_def(condition).with_sources(sources));
        self.temporaries.truncate(temporary_count + 1);
        self.append_instr(InstrBuilder::build_copy(saved, exec));
        let mask =
            if self.stage == PipelineStage::Allocated { condition } else { self.create_register(ValueKind::Mask) };
        let opcodes =
            if self.sample_one_in(8) { [op::S_ANDN2_B32, op::S_ANDN2_B64] } else { [op::S_AND_B32, op::S_AND_B64] };
        self.append_mask_instr(opcodes, mask, &[saved.into(), condition.into()]);
        if has_else {
            let others =
                if self.stage == PipelineStage::Allocated { saved } else { self.create_register(ValueKind::Mask) };
            self.append_mask_instr([op::S_XOR_B32, op::S_XOR_B64], others, &[mask.into(), saved.into()]);
            saved = others;
        }
        self.append_mask_instr(
            [op::S_MOV_B32_term, op::S_MOV_B64_term],
            exec,
            &[mask.with_flags(RegFlags::KILL).into()],
        );
        self.emit_skipped_region(op::S_CBRANCH_EXECZ, depth);
        if has_else {
            saved = self.emit_lowered_else(saved, depth);
        }
        self.append_mask_instr([op::S_OR_B32, op::S_OR_B64], exec, &[exec.into(), saved.into()]);
        self.temporaries.truncate(temporary_count);
        Some(())
    }

    /// Runs statements in the lanes of `others`, and returns the mask of the lanes that were active before.
    fn emit_lowered_else(&mut self, others: RegOperand, depth: u32) -> RegOperand {
        let exec = self.func.subtarget.get_exec();
        let is_allocated = self.stage == PipelineStage::Allocated;
        let [saved, mask] = [0, 1].map(|_| if is_allocated { others } else { self.create_register(ValueKind::Mask) });
        self.append_mask_instr([op::S_OR_SAVEEXEC_B32, op::S_OR_SAVEEXEC_B64], saved, &[others.into()]);
        if !is_allocated {
            self.append_mask_instr([op::S_AND_B32, op::S_AND_B64], mask, &[exec.into(), saved.into()]);
        }
        self.append_mask_instr([op::S_XOR_B32_term, op::S_XOR_B64_term], exec, &[exec.into(), mask.into()]);
        self.emit_skipped_region(op::S_CBRANCH_EXECZ, depth);
        mask
    }

    /// Emits a uniform branch on VCC, whose mask is a constant, a compare or a negated condition.
    pub(super) fn emit_vcc_branch(&mut self, depth: u32) -> Option<()> {
        let (exec, vcc) = (self.func.subtarget.get_exec(), self.func.subtarget.get_vcc());
        let mask = match self.rng.u32(..3) {
            _ if self.stage != PipelineStage::Allocated => {
                let condition = self.emit_uniform_mask().into();
                let value = self.emit_instr(op::V_CNDMASK_B32_e64, &[0.into(), 1.into(), condition])?;
                self.maybe_emit_statement();
                self.emit_instr(op::V_CMP_NE_U32_e64, &[1.into(), value.into()])?
            }
            0 => {
                let sources = [0.into(), self.choose_value(ValueKind::V32).into()];
                self.append_instr(self.func.build_instr(op::V_CMP_LT_I32_e32).with_sources(sources));
                vcc.into()
            }
            constant => {
                let mask = self.materialize_operand(ValueKind::Mask, (1 - i64::from(constant)).into());
                self.maybe_emit_statement();
                mask
            }
        };
        let opcodes =
            if self.sample_one_in(3) { [op::S_ANDN2_B32, op::S_ANDN2_B64] } else { [op::S_AND_B32, op::S_AND_B64] };
        self.append_mask_instr(opcodes, vcc, &[exec.into(), mask.into()]);
        let opcode = self.choose_element(&[op::S_CBRANCH_VCCZ, op::S_CBRANCH_VCCNZ]);
        self.emit_skipped_region(opcode, depth);
        Some(())
    }

    /// After allocation, computes a value in a temporary register and copies it to the pool, possibly twice.
    pub(super) fn emit_allocated_copies(&mut self) -> Option<RegOperand> {
        (self.stage == PipelineStage::Allocated).then_some(())?;
        let (kind, opcode) =
            self.choose_element(&[(ValueKind::S32, op::S_BREV_B32), (ValueKind::V32, op::V_BFREV_B32_e32)]);
        let (source, temporary) =
            (self.choose_value(kind), self.create_temporary(kind)?.with_flags(RegFlags::RENAMABLE));
        let def = if self.rng.bool() { self.func.build_instr(opcode) } else { self.func.build_instr(op::COPY) };
        self.append_instr(def.add_def(temporary).add_operand(source));
        self.maybe_emit_statement();
        let result = self.emit_copy(kind, temporary.with_flags(RegFlags::KILL));
        self.temporaries.pop();
        self.maybe_emit_statement();
        let result = self.emit_copy(kind, result.with_flags(RegFlags::RENAMABLE));
        self.sample_one_in(3).then(|| self.append_instr(InstrBuilder::build_copy(source, result)));
        Some(result)
    }

    /// After allocation, emits an MFMA and packed instructions that do not depend on it.
    pub(super) fn emit_mfma_and_packed_instrs(&mut self) -> Option<RegOperand> {
        let mfma = Opcode::from_name("V_MFMA_F32_16X16X4F32_e64")?;
        let is_available = [mfma, op::V_PK_ADD_F32].iter().all(|&opcode| self.func.subtarget.can_encode(opcode));
        (self.stage == PipelineStage::Allocated && is_available).then_some(())?;
        let sources = [self.choose_value(ValueKind::V32).into(), self.choose_value(ValueKind::V32).into(), 0.into()];
        let accumulator = PhysReg::from_file_index(RegFile::Accumulator, 0, 4)?;
        self.append_instr(self.func.build_instr(mfma).add_def(accumulator).with_sources(sources));
        let opcode = self.choose_element(&[op::V_PK_ADD_F32, op::V_PK_MUL_F32, op::V_PK_FMA_F32]);
        let (mut packed, result) = (self.func.build_instr(opcode), self.create_register(ValueKind::V64));
        for (source, modifiers) in OpName::SOURCES.into_iter().zip(OpName::SOURCE_MODIFIERS) {
            if packed.get_desc().has_operand(source) {
                let pair = self.choose_existing_value(ValueKind::V64);
                packed = packed.with_operand(source, pair).with_operand(modifiers, self.rng.i64(0..16));
            }
        }
        Some(self.define_value(ValueKind::V64, result, packed.add_def(result)))
    }
}
