//! Emits statements: single random instructions, and the compiler idioms that the peephole passes match.

use mir::target::{Generation, OpName, PhysReg, RegFile, SubReg, op, op::*, reg, sub};
use mir::{InstrBuilder, Operand, RegOperand};

use super::builder::{Builder, ValueKind};
use super::opcodes::{COMMON_SCALAR_OPCODES, COMMON_VECTOR_OPCODES, MODELED_OPCODES};
use super::stage::PipelineStage;

/// Emits an idiom. It stops early and returns `None` if the subtarget lacks one of its instructions.
type Idiom = fn(&mut Builder) -> Option<RegOperand>;

const IDIOMS: &[Idiom] = &[
    Builder::emit_scc_save_and_test,
    Builder::emit_compare_with_zero,
    Builder::emit_add_sub_64,
    Builder::emit_select_of_constants,
    Builder::emit_select_of_constants,
    Builder::emit_compare_of_select,
    Builder::emit_scalar_select,
    Builder::emit_masked_16bit_op,
    Builder::emit_shift_and_mask,
    Builder::emit_scalar_bfe,
    Builder::emit_logic_chain,
    Builder::emit_rotate_64,
    Builder::emit_register_pair,
    Builder::emit_indexed_address,
    Builder::emit_compare_64,
    Builder::emit_nested_select,
    Builder::emit_select_of_compare_operands,
    Builder::emit_multiply_pair,
    Builder::emit_fcanonicalize,
    Builder::emit_argument_copy_pair,
    Builder::emit_lane_mask_logic,
    Builder::emit_vcc_live_range,
    Builder::emit_readfirstlane,
    Builder::emit_duplicate_instr,
    Builder::emit_store,
    Builder::emit_load,
    Builder::emit_dpp_move_and_users,
    Builder::emit_field_operation,
    Builder::emit_adjacent_accesses,
    Builder::emit_allocated_copies,
    Builder::emit_mfma_and_packed_instrs,
];

impl Builder {
    pub(super) fn emit_statement(&mut self) {
        let is_scalar = self.rng.u32(..4) < if self.stage == PipelineStage::Isel { 3 } else { 1 };
        match self.rng.u32(..10) {
            0..5 => self.choose_element(IDIOMS)(self),
            5..8 => self.emit_random_instr(if is_scalar { COMMON_SCALAR_OPCODES } else { COMMON_VECTOR_OPCODES }, &[]),
            _ => self.emit_random_instr(&MODELED_OPCODES[usize::from(!is_scalar)], &[]),
        };
    }

    fn emit_random_instr(&mut self, opcodes: &[mir::target::Opcode], fixed_sources: &[Operand]) -> Option<RegOperand> {
        let opcode = self.choose_element(opcodes);
        self.emit_instr(opcode, fixed_sources)
    }

    /// Emits an instruction whose first source is `undef`.
    pub(super) fn emit_undef_use(&mut self) {
        let source = self.choose_value(ValueKind::V32).with_flags(mir::RegFlags::UNDEF);
        self.emit_random_instr(
            &[V_AND_B32_e64, V_OR_B32_e64, V_ADD_U32_e64, V_LSHRREV_B32_e64, V_CNDMASK_B32_e64],
            &[source.into()],
        );
    }

    fn maybe_emit_unrelated_instr(&mut self) {
        if self.sample_one_in(3) {
            let opcodes = if self.rng.bool() { COMMON_SCALAR_OPCODES } else { COMMON_VECTOR_OPCODES };
            self.emit_random_instr(opcodes, &[]);
        }
    }

    fn choose_constant_operand(&mut self, kind: ValueKind, choices: &[i64]) -> Operand {
        let constant = self.choose_element(choices);
        self.maybe_materialize_constant(kind, constant)
    }

    fn generate_select_operands(&mut self, kind: ValueKind) -> [Operand; 2] {
        let random = (self.generate_integer(), self.generate_integer());
        let (first, second) = self.choose_element(&[(0, 1), (1, 0), (0, -1), (-1, 0), random, random]);
        [first, second].map(|constant| self.maybe_materialize_constant(kind, constant))
    }

    fn emit_scc_use(&mut self) -> Option<RegOperand> {
        self.emit_random_instr(&[S_CSELECT_B32, S_CSELECT_B32, S_CSELECT_B64, S_ADDC_U32, S_SUBB_U32], &[])
    }

    /// Saves SCC in a register, masks it and tests it again.
    fn emit_scc_save_and_test(&mut self) -> Option<RegOperand> {
        self.emit_random_instr(&[S_ADD_U32, S_SUB_U32, S_CMP_LT_U32, S_AND_B32], &[]);
        let select_operands = self.generate_select_operands(ValueKind::S32);
        let mut saved = self.emit_instr(S_CSELECT_B32, &select_operands)?;
        self.maybe_emit_unrelated_instr();
        for _ in 0..self.rng.u32(..3) {
            let mask = self.choose_constant_operand(ValueKind::S32, &[1, 1, 1, 2, -1]);
            saved = self.emit_random_instr(&[S_AND_B32, S_AND_B32, S_XOR_B32], &[saved.into(), mask])?;
        }
        let rhs = self.choose_constant_operand(ValueKind::S32, &[0, 0, 0, 1]);
        self.emit_random_instr(
            &[S_CMP_LG_U32, S_CMP_LG_U32, S_CMP_EQ_U32, S_BITCMP1_B32, S_BITCMP0_B32],
            &[saved.into(), rhs],
        );
        self.emit_scc_use()
    }

    fn emit_compare_with_zero(&mut self) -> Option<RegOperand> {
        let result = self.emit_random_instr(
            &[S_AND_B32, S_XOR_B32, S_LSHL_B32, S_ADD_U32, S_ADD_I32, S_MIN_U32, S_ABS_I32, S_BCNT1_I32_B32],
            &[],
        )?;
        self.maybe_emit_unrelated_instr();
        self.emit_random_instr(&[S_CMP_LG_U32, S_CMP_EQ_U32], &[result.into(), 0.into()]);
        self.emit_scc_use()
    }

    fn emit_add_sub_64(&mut self) -> Option<RegOperand> {
        let (low, high) = self.choose_element(&[(S_ADD_U32, S_ADDC_U32), (S_SUB_U32, S_SUBB_U32)]);
        let second = [(); 2].map(|()| self.choose_value(ValueKind::S32).into());
        let low = self.emit_instr(low, &[])?;
        let high = self.emit_instr(high, &second)?;
        self.emit_reg_sequence(ValueKind::S64, low, high)
    }

    fn emit_select_of_constants(&mut self) -> Option<RegOperand> {
        let select_operands = self.generate_select_operands(ValueKind::V32);
        let mut value = self.emit_instr(V_CNDMASK_B32_e64, &select_operands)?;
        for _ in 0..self.rng.u32(1..3) {
            let constant = self.generate_integer();
            let other = if self.sample_one_in(4) {
                self.choose_value(ValueKind::V32).into()
            } else {
                self.maybe_materialize_constant(ValueKind::V32, constant)
            };
            let sources = if self.rng.bool() { [value.into(), other] } else { [other, value.into()] };
            let opcodes = [
                V_ADD_U32_e64,
                V_SUB_U32_e64,
                V_ADD_CO_U32_e64,
                V_AND_B32_e64,
                V_OR_B32_e64,
                V_XOR_B32_e64,
                V_LSHLREV_B32_e64,
                V_MUL_LO_U32_e64,
                V_MAX_I32_e64,
                V_MUL_F32_e64,
                V_ADD_U16_e64,
                V_CNDMASK_B32_e64,
            ];
            value = self.emit_random_instr(&opcodes, &sources)?;
        }
        Some(value)
    }

    fn emit_compare_of_select(&mut self) -> Option<RegOperand> {
        let select_operands = self.generate_select_operands(ValueKind::V32);
        let (value, rhs) = (
            self.emit_instr(V_CNDMASK_B32_e64, &select_operands)?,
            self.choose_constant_operand(ValueKind::V32, &[0, 1, -1, 2]),
        );
        self.emit_random_instr(
            &[V_CMP_EQ_U32_e64, V_CMP_NE_U32_e64, V_CMP_LT_I32_e64, V_CMP_GT_U32_e64],
            &[value.into(), rhs],
        )?;
        self.emit_instr(V_CNDMASK_B32_e64, &[])
    }

    fn emit_scalar_select(&mut self) -> Option<RegOperand> {
        let select_operands = self.generate_select_operands(ValueKind::S32);
        let (value, constant) = (self.emit_instr(S_CSELECT_B32, &select_operands)?, self.generate_integer());
        self.emit_random_instr(
            &[S_ADD_I32, S_AND_B32, S_LSHL_B32, S_MUL_I32, S_XOR_B32, S_MIN_U32],
            &[value.into(), constant.into()],
        )
    }

    fn emit_masked_16bit_op(&mut self) -> Option<RegOperand> {
        let half = self.emit_random_instr(
            &[V_MUL_F16_e64, V_ADD_U16_e64, V_CVT_F16_F32_e64, V_LSHLREV_B16_e64, V_FMA_F16_gfx9_e64, V_MAX_I16_e64],
            &[],
        )?;
        let mask = self.choose_constant_operand(ValueKind::V32, &[0xffff, 0xffff, 0x7fff, 0x1ffff]);
        self.emit_instr(V_AND_B32_e64, &[mask, half.into()])
    }

    fn emit_shift_and_mask(&mut self) -> Option<RegOperand> {
        let mut value = self.choose_value(ValueKind::V32);
        for _ in 0..self.rng.u32(2..4) {
            let (opcodes, constants): (&[_], &[_]) = if self.rng.bool() {
                (&[V_LSHRREV_B32_e64, V_LSHLREV_B32_e64, V_ASHRREV_I32_e64], &[1, 8, 16, 24, 31, 32, 5])
            } else {
                (&[V_AND_B32_e64, V_AND_B32_e64, V_OR_B32_e64], &[1, 31, 255, 0xff00, 0xffff, 0xff_00ff, -256])
            };
            let constant = self.choose_constant_operand(ValueKind::V32, constants);
            value = self.emit_random_instr(opcodes, &[constant, value.into()])?;
        }
        self.emit_random_instr(&[V_OR_B32_e64, V_ADD_U32_e64, V_LSHLREV_B32_e64, V_MOV_B32_e32], &[value.into()])
    }

    fn emit_scalar_bfe(&mut self) -> Option<RegOperand> {
        let (opcode, kind) = self.choose_element(&[
            (S_BFE_U32, ValueKind::S32),
            (S_BFE_I32, ValueKind::S32),
            (S_BFE_U64, ValueKind::S64),
            (S_BFE_I64, ValueKind::S64),
        ]);
        let field = self.choose_element(&[0, 0, 1, 8, 16, 31, 32, 40, 63])
            | self.choose_element(&[0, 1, 8, 16, 31, 32, 33, 48, 64, 100]) << 16;
        let sources = [self.choose_value(kind).into(), self.maybe_materialize_constant(ValueKind::S32, field)];
        self.emit_instr(opcode, &sources)
    }

    fn emit_logic_chain(&mut self) -> Option<RegOperand> {
        let opcodes = self.choose_element(&[
            &[V_XOR_B32_e64][..],
            &[V_XOR_B32_e64, V_AND_B32_e64, V_OR_B32_e64, V_NOT_B32_e32],
            &[V_ADD_U32_e64, V_LSHLREV_B32_e64, V_XOR_B32_e64],
            &[V_MIN_I32_e64, V_MAX_I32_e64],
            &[V_CNDMASK_B32_e64],
        ]);
        let first = self.emit_random_instr(opcodes, &[])?;
        (0..self.rng.u32(1..4)).try_fold(first, |value, _| self.emit_random_instr(opcodes, &[value.into()]))
    }

    fn emit_reg_sequence(&mut self, kind: ValueKind, low: RegOperand, high: RegOperand) -> Option<RegOperand> {
        let super_reg = (self.stage != PipelineStage::Allocated).then(|| self.create_register(kind))?;
        Some(
            self.define_value(
                kind,
                super_reg,
                self.func
                    .build_instr(op::REG_SEQUENCE)
                    .add_def(super_reg)
                    .add_operand(low)
                    .add_operand(sub::SUB0)
                    .add_operand(high)
                    .add_operand(sub::SUB1),
            ),
        )
    }

    fn emit_register_pair(&mut self) -> Option<RegOperand> {
        let (half_kind, pair_kind) =
            self.choose_element(&[(ValueKind::S32, ValueKind::S64), (ValueKind::V32, ValueKind::V64)]);
        let [low, high] = [(); 2].map(|()| {
            if self.sample_one_in(4) {
                self.materialize_operand(half_kind, 0.into())
            } else {
                self.choose_value(half_kind)
            }
        });
        self.emit_reg_sequence(pair_kind, low, high)
    }

    fn emit_rotate_64(&mut self) -> Option<RegOperand> {
        let (value, amount) = (self.choose_value(ValueKind::V64), self.rng.i64(0..=64));
        let other = if self.sample_one_in(4) { self.rng.i64(0..64) } else { 64 - amount };
        let [left, right] = [(self.get_shl_64_opcode(), amount), (V_LSHRREV_B64_e64, other)].map(|(opcode, amount)| {
            let amount = self.maybe_materialize_constant(ValueKind::V32, amount);
            self.emit_instr(opcode, &[amount, value.into()])
        });
        let combine = self.choose_element(&[V_OR_B32_e64, V_OR_B32_e64, V_XOR_B32_e64]);
        let [low, high] = [0, 1].map(SubReg::from_dword_index).map(|subreg| {
            self.emit_instr(combine, &[left?.get_sub_reg(subreg)?.into(), right?.get_sub_reg(subreg)?.into()])
        });
        self.emit_reg_sequence(ValueKind::V64, low?, high?)
    }

    fn get_shl_64_opcode(&self) -> mir::target::Opcode {
        if self.func.subtarget.generation() >= Generation::Gfx12 { V_LSHLREV_B64_pseudo_e64 } else { V_LSHLREV_B64_e64 }
    }

    /// Sign-extends or zero-extends a 32-bit value to 64 bits.
    fn emit_extend_to_64(&mut self) -> Option<RegOperand> {
        let low = self.choose_value(ValueKind::V32);
        let high = match self.sample_one_in(3) {
            true => self.emit_instr(V_ASHRREV_I32_e64, &[31.into(), low.into()])?,
            false => self.materialize_operand(ValueKind::V32, 0.into()),
        };
        self.emit_reg_sequence(ValueKind::V64, low, high)
    }

    /// Computes `base + (index << n)` with two 32-bit adds, and sometimes loads from that address.
    fn emit_indexed_address(&mut self) -> Option<RegOperand> {
        let mut offset = self.emit_extend_to_64()?;
        if self.rng.bool() {
            let amount = self.choose_element(&[1, 2, 4, 5, 30, 31]);
            offset = self.emit_instr(self.get_shl_64_opcode(), &[amount.into(), offset.into()])?;
        }
        let kind = self.choose_element(&[ValueKind::S64, ValueKind::S64, ValueKind::V64]);
        let base = self.choose_value(kind);
        let terms = |subreg| Some([Operand::from(base.get_sub_reg(subreg)?), offset.get_sub_reg(subreg)?.into()]);
        let low = self.emit_instr(V_ADD_CO_U32_e64, &terms(sub::SUB0)?)?;
        let carry = self.values.iter().rfind(|value| value.kind == ValueKind::Mask)?.reg;
        let high = self.emit_instr(V_ADDC_U32_e64, &[&terms(sub::SUB1)?[..], &[carry.into()]].concat())?;
        let address = self.emit_reg_sequence(ValueKind::V64, low, high)?;
        (self.func.subtarget.generation() >= Generation::Gfx9 && !self.sample_one_in(3)).then_some(())?;
        let result = self.create_register(ValueKind::V32);
        Some(self.define_value(
            ValueKind::V32,
            result,
            self.func.build_instr(GLOBAL_LOAD_DWORD).add_def(result).with_operand(OpName::Vaddr, address),
        ))
    }

    fn emit_compare_64(&mut self) -> Option<RegOperand> {
        let value = if self.rng.bool() { self.emit_extend_to_64()? } else { self.choose_value(ValueKind::V64) };
        let rhs = self.choose_constant_operand(ValueKind::V64, &[0, -1, 7, 1 << 32, 0xffff_ffff, 1 << 52]);
        let opcodes = [V_CMP_LT_U64_e64, V_CMP_GT_U64_e64, V_CMP_GE_I64_e64, V_CMP_LE_I64_e64, V_CMP_EQ_U64_e64];
        self.emit_random_instr(&opcodes, &[value.into(), rhs])
    }

    /// Emits a select of a select. They may share a value operand or the condition.
    fn emit_nested_select(&mut self) -> Option<RegOperand> {
        let ([a, b, c], mask) =
            ([(); 3].map(|()| self.choose_existing_value(ValueKind::V32)), self.choose_value(ValueKind::Mask));
        let inner = self.emit_instr(V_CNDMASK_B32_e64, &[a, b, mask].map(Operand::from))?;
        let (other, outer) = (self.choose_element(&[a, b, c]), self.emit_instr(V_CMP_LT_U32_e64, &[])?);
        let ([first, second], mask) =
            (self.choose_element(&[[inner, other], [other, inner]]), self.choose_element(&[mask, outer]));
        self.emit_instr(V_CNDMASK_B32_e64, &[first, second, mask].map(Operand::from))
    }

    fn emit_select_of_compare_operands(&mut self) -> Option<RegOperand> {
        let (a, b) =
            (self.choose_value(ValueKind::V32).into(), self.choose_constant_operand(ValueKind::V32, &[0, 0, -1, 1, 9]));
        let opcodes = [V_CMP_LT_I32_e64, V_CMP_GT_I32_e64, V_CMP_GE_U32_e64, V_CMP_EQ_U32_e64, V_CMP_NE_U32_e64];
        let (mask, constants) =
            (self.emit_random_instr(&opcodes, &[a, b])?, self.generate_select_operands(ValueKind::V32));
        let [first, second] = self.choose_element(&[[a, b], [b, a], constants]);
        self.emit_instr(V_CNDMASK_B32_e64, &[first, second, mask.into()])
    }

    fn emit_multiply_pair(&mut self) -> Option<RegOperand> {
        let [a, b] = [(); 2].map(|()| Operand::from(self.choose_value(ValueKind::V32)));
        let opcodes = [V_MUL_LO_U32_e64, V_MUL_HI_U32_e64, V_MUL_HI_I32_e64];
        self.emit_random_instr(&opcodes, &[a, b])?;
        self.emit_random_instr(&opcodes, &[b, a])
    }

    fn emit_fcanonicalize(&mut self) -> Option<RegOperand> {
        let value = self.emit_random_instr(&[V_ADD_F32_e64, V_MUL_F32_e64, V_XOR_B32_e64, V_CNDMASK_B32_e64], &[])?;
        let canonicalized = self.emit_instr(V_MAX_F32_e64, &[value.into(), value.into()])?;
        self.emit_random_instr(&[V_CMP_LT_F32_e64, V_MIN_F32_e64, V_CNDMASK_B32_e64], &[canonicalized.into()])
    }

    /// Copies two dwords through adjacent physical registers, as argument passing does.
    fn emit_argument_copy_pair(&mut self) -> Option<RegOperand> {
        (self.stage == PipelineStage::Selected).then_some(())?;
        let (dword_kind, pair_kind, file) = self.choose_element(&[
            (ValueKind::S32, ValueKind::S64, RegFile::Scalar),
            (ValueKind::V32, ValueKind::V64, RegFile::Vector),
        ]);
        let (super_reg, separate) =
            (self.choose_value(pair_kind), [(); 2].map(|()| self.choose_existing_value(dword_kind)));
        let dwords =
            self.choose_element(&[[super_reg.get_sub_reg(sub::SUB0)?, super_reg.get_sub_reg(sub::SUB1)?], separate]);
        let mut last = None;
        for _ in 0..self.rng.u32(1..3) {
            let first = self.choose_element(&[20, 20, 21, 22]);
            let registers = [PhysReg::from_file_index(file, first, 1)?, PhysReg::from_file_index(file, first + 1, 1)?];
            for (register, value) in registers.into_iter().zip(dwords) {
                self.append_instr(InstrBuilder::build_copy(register, value));
            }
            last = Some(registers.map(|register| self.emit_copy(dword_kind, register.into()))[1]);
        }
        last
    }

    pub(super) fn emit_lane_mask_logic(&mut self) -> Option<RegOperand> {
        let subtarget = self.func.subtarget;
        let pairs = [(S_AND_B32, S_AND_B64), (S_OR_B32, S_OR_B64), (S_XOR_B32, S_XOR_B64), (S_ANDN2_B32, S_ANDN2_B64)];
        let (wave32_opcode, wave64_opcode) = self.choose_element(&pairs);
        let first = if self.sample_one_in(4) { self.emit_uniform_mask() } else { self.choose_value(ValueKind::Mask) };
        let other_mask = self.choose_value(ValueKind::Mask).into();
        let second = self.choose_element(&[subtarget.get_exec().into(), Operand::Imm(-1), other_mask, other_mask]);
        let mask = self.create_register(ValueKind::Mask);
        self.define_value(
            ValueKind::Mask,
            mask,
            subtarget
                .build_instr(subtarget.select_by_wave_size(wave32_opcode, wave64_opcode))
                .add_def(mask)
                .add_operand(first)
                .add_operand(second),
        );
        // SelectionDAG reads the SCC of mask logic only if the mask is uniform, and only through a copy.
        self.is_scc_defined &= self.stage != PipelineStage::Isel;
        self.values.last_mut()?.is_uniform = false;
        Some(mask)
    }

    /// Makes VCC live across another instruction, so that a pass must not clobber it.
    fn emit_vcc_live_range(&mut self) -> Option<RegOperand> {
        let sources = [(); 2].map(|()| self.choose_value(ValueKind::V32));
        self.append_instr(self.func.build_instr(V_CMP_LT_U32_e32).add_operands(sources));
        self.emit_random_instr(COMMON_SCALAR_OPCODES, &[]);
        let (result, other) = (self.create_register(ValueKind::V32), self.choose_existing_value(ValueKind::V32));
        self.define_value(
            ValueKind::V32,
            result,
            self.func.build_instr(V_CNDMASK_B32_e32).add_def(result).add_operand(7).add_operand(other),
        );
        self.values.last_mut()?.is_uniform = false;
        Some(result)
    }

    fn emit_readfirstlane(&mut self) -> Option<RegOperand> {
        let (select_operands, mask) = (
            self.generate_select_operands(ValueKind::V32),
            if self.sample_one_in(4) { self.choose_value(ValueKind::Mask) } else { self.emit_uniform_mask() },
        );
        let value = self.emit_instr(V_CNDMASK_B32_e64, &[select_operands[0], select_operands[1], mask.into()])?;
        self.emit_instr(V_READFIRSTLANE_B32, &[value.into()])
    }

    /// Repeats an earlier instruction, sometimes commuted.
    fn emit_duplicate_instr(&mut self) -> Option<RegOperand> {
        let value = self.choose_element(&self.values.clone());
        let def = self.func.get_vreg_def(value.reg.reg.as_vreg()?).filter(|def| {
            COMMON_VECTOR_OPCODES.contains(&def.opcode()) || COMMON_SCALAR_OPCODES.contains(&def.opcode())
        })?;
        let (opcode, mut sources): (_, Vec<_>) =
            (def.opcode(), OpName::SOURCES.iter().filter_map(|&name| def.get_named_operand(name)).collect());
        if sources.len() > 1 && opcode.has_property(mir::target::Flag::Commutable) && self.sample_one_in(3) {
            sources.swap(0, 1);
        }
        Some(value).filter(|value| value.kind != ValueKind::Mask).and_then(|_| self.emit_instr(opcode, &sources))
    }

    /// Builds an LDS access, which every generation supports, and initializes M0, which is required before gfx9.
    fn build_lds_access(&mut self, opcode: mir::target::Opcode) -> InstrBuilder {
        let address = self.choose_value(ValueKind::V32);
        if self.stage == PipelineStage::Isel {
            let limit = self.choose_element(&[-1, -1, -1, 0xffff]);
            self.append_instr(self.func.build_instr(op::SI_INIT_M0).add_operand(limit));
        } else {
            self.append_instr(self.func.build_instr(op::S_MOV_B32).add_def(reg::M0).add_operand(-1));
        }
        self.func.build_instr(opcode).with_operand(OpName::Addr, address)
    }

    pub(super) fn emit_store(&mut self) -> Option<RegOperand> {
        let data = self.choose_value(ValueKind::V32);
        let store = self.build_lds_access(DS_WRITE_B32).with_operand(OpName::Data0, data);
        self.append_instr(store);
        None
    }

    fn emit_load(&mut self) -> Option<RegOperand> {
        let opcode = self.choose_element(&[DS_READ_B32, DS_READ_U16, DS_READ_U8, DS_READ_I8]);
        let (load, result) = (self.build_lds_access(opcode), self.create_register(ValueKind::V32));
        Some(self.define_value(ValueKind::V32, result, load.add_def(result)))
    }
}
