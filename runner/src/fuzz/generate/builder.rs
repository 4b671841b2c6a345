//! The function builder: maintains a pool of values, and emits single instructions that use them.

use fastrand::Rng;
use mir::legality::constrain_operand_classes;
use mir::semantics::Alu;
use mir::target::{Flag, OpName, Opcode, OperandKind, PhysReg, RegFile, ValueType, class, op, reg, sub};
use mir::{
    BlockId, Function, InsertPoint, InstrBuilder, InstrId, LiveIn, Operand, OperandRef, Properties, RegFlags,
    RegOperand,
};

use super::stage::PipelineStage;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum ValueKind {
    S32,
    S64,
    V32,
    V64,
    Mask,
}

#[derive(Clone, Copy)]
pub(super) struct Value {
    pub(super) reg: RegOperand,
    pub(super) kind: ValueKind,
    /// True if the value is equal in all active lanes.
    pub(super) is_uniform: bool,
}

pub(super) struct Builder {
    pub(super) func: Function,
    pub(super) stage: PipelineStage,
    pub(super) rng: Rng,
    pub(super) block: BlockId,
    /// The values that are available at the insertion point, oldest first.
    pub(super) values: Vec<Value>,
    /// True if SCC has a defined value.
    pub(super) is_scc_defined: bool,
    /// The physical registers outside the pool that are live.
    pub(super) temporaries: Vec<PhysReg>,
}

/// The number of registers of each file that an allocated function uses. All of them are live throughout.
const REGISTER_POOL_SIZE: usize = 8;

const INTEGER_CONSTANTS: [i64; 24] = [
    0,
    0,
    1,
    1,
    -1,
    -1,
    2,
    3,
    4,
    7,
    8,
    16,
    24,
    31,
    32,
    63,
    64,
    -16,
    255,
    0xff00,
    0xffff,
    -0x10000,
    0x7fff_ffff,
    -0x8000_0000,
];
const F16_CONSTANTS: [i64; 6] = [0, 0x3c00, 0xbc00, 0x4000, 0x8000, 0x3555];
const F32_CONSTANTS: [f32; 8] = [0.0, 1.0, -1.0, 0.5, 2.0, 4.0, -0.0, 3.5];

impl Builder {
    pub(super) fn new(mut func: Function, stage: PipelineStage, rng: Rng) -> Builder {
        let block = func.push_block();
        if stage == PipelineStage::Allocated {
            func.set_property(Properties::NO_PHIS | Properties::NO_VREGS, true);
        }
        Builder { func, stage, rng, block, values: Vec::new(), is_scc_defined: false, temporaries: Vec::new() }
    }

    pub(super) fn sample_one_in(&mut self, denominator: u32) -> bool {
        self.rng.u32(..denominator) == 0
    }

    pub(super) fn choose_element<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.rng.usize(..choices.len())]
    }

    pub(super) fn get_register_shape(&self, kind: ValueKind) -> (RegFile, usize) {
        match kind {
            ValueKind::S32 => (RegFile::Scalar, 1),
            ValueKind::S64 => (RegFile::Scalar, 2),
            ValueKind::V32 => (RegFile::Vector, 1),
            ValueKind::V64 => (RegFile::Vector, 2),
            ValueKind::Mask => (RegFile::Scalar, self.func.subtarget.select_by_wave_size(1, 2)),
        }
    }

    /// Returns pool register `slot` for `kind`. The SGPRs start above those that a callable function reserves.
    fn get_physical_register(&self, kind: ValueKind, slot: usize) -> PhysReg {
        let (file, dwords) = self.get_register_shape(kind);
        let first = slot * dwords % REGISTER_POOL_SIZE + if file == RegFile::Scalar { REGISTER_POOL_SIZE } else { 0 };
        PhysReg::from_file_index(file, first, dwords).expect("pool registers exist")
    }

    pub(super) fn list_pool_live_ins(&self) -> Vec<LiveIn> {
        [ValueKind::S32, ValueKind::V32]
            .iter()
            .flat_map(|&kind| {
                (0..REGISTER_POOL_SIZE).map(move |slot| LiveIn::from_reg(self.get_physical_register(kind, slot)))
            })
            .collect()
    }

    pub(super) fn emit_arguments(&mut self) {
        self.func.set_live_ins(self.block, self.list_pool_live_ins());
        for (kind, slot) in [
            (ValueKind::S64, 0),
            (ValueKind::S32, 2),
            (ValueKind::S32, 3),
            (ValueKind::Mask, 3),
            (ValueKind::V64, 0),
            (ValueKind::V32, 2),
            (ValueKind::V32, 3),
        ] {
            let source = self.get_physical_register(kind, slot);
            let reg = if self.stage == PipelineStage::Allocated {
                source.into()
            } else {
                self.emit_copy(kind, source.into())
            };
            self.values.push(Value { reg, kind, is_uniform: matches!(kind, ValueKind::S32 | ValueKind::S64) });
        }
    }

    /// Returns a register for a new value of `kind`: a new virtual one, or a random pool register after allocation.
    pub(super) fn create_register(&mut self, kind: ValueKind) -> RegOperand {
        let (file, dwords) = self.get_register_shape(kind);
        if self.stage == PipelineStage::Allocated {
            let slot = self.rng.usize(..REGISTER_POOL_SIZE);
            return self.get_physical_register(kind, slot).into();
        }
        let class = if kind == ValueKind::Mask {
            Some(self.func.subtarget.get_lane_mask_class())
        } else {
            self.func.subtarget.get_class_for_bit_width(file, 32 * dwords as u32)
        };
        self.func.create_vreg(class.unwrap_or(class::VGPR_32)).into()
    }

    pub(super) fn append_instr(&mut self, new: InstrBuilder) -> InstrId {
        let id = self.func.insert(InsertPoint::End(self.block), new);
        constrain_operand_classes(&mut self.func, id);
        let instr = self.func.get_instr(id);
        if instr.modifies_register(reg::SCC) {
            self.is_scc_defined =
                Alu::from_instr(instr).and_then(|alu| alu.flag).is_some_and(|flag| flag.reg.reg == reg::SCC.into());
        }
        id
    }

    fn is_uniform(&self, operand: Operand) -> bool {
        operand
            .as_reg()
            .is_none_or(|operand| self.values.iter().any(|value| value.reg.reg == operand.reg && value.is_uniform))
    }

    /// Appends `new`, which defines `reg`, and adds `reg` to the pool.
    pub(super) fn define_value(&mut self, kind: ValueKind, reg: RegOperand, new: InstrBuilder) -> RegOperand {
        let mut sources =
            new.operands.iter().filter(|operand| operand.as_reg().is_some_and(|operand| !operand.is_def()));
        let is_pure = new.opcode.is_target_independent() || super::opcodes::is_lane_wise(new.opcode);
        let is_uniform = matches!(kind, ValueKind::S32 | ValueKind::S64)
            || is_pure && sources.all(|&source| self.is_uniform(source));
        self.append_instr(new);
        self.values.push(Value { reg, kind, is_uniform });
        reg
    }

    pub(super) fn emit_copy(&mut self, kind: ValueKind, source: RegOperand) -> RegOperand {
        let reg = self.create_register(kind);
        self.define_value(kind, reg, InstrBuilder::build_copy(reg, source))
    }

    /// Returns a random value of `kind`, biased toward recent ones. It may be a subregister or a new copy.
    pub(super) fn choose_value(&mut self, kind: ValueKind) -> RegOperand {
        match kind {
            ValueKind::S32 | ValueKind::V32 if self.sample_one_in(8) => {
                let (super_reg, subreg) = (
                    self.choose_value(if kind == ValueKind::S32 { ValueKind::S64 } else { ValueKind::V64 }),
                    self.choose_element(&[sub::SUB0, sub::SUB1]),
                );
                super_reg.get_sub_reg(subreg).expect("a 64-bit register has sub0 and sub1")
            }
            ValueKind::S32 | ValueKind::S64 if self.stage == PipelineStage::Isel && self.sample_one_in(3) => {
                let vector = if kind == ValueKind::S32 { ValueKind::V32 } else { ValueKind::V64 };
                let uniform = self
                    .values
                    .iter()
                    .rev()
                    .find(|value| value.kind == vector && value.is_uniform)
                    .map(|value| value.reg);
                let source = uniform.filter(|_| self.rng.bool()).unwrap_or_else(|| {
                    let scalar = self.choose_existing_value(kind);
                    self.emit_copy(vector, scalar)
                });
                self.emit_copy(kind, source)
            }
            _ if self.sample_one_in(12) => {
                let source = self.choose_existing_value(kind);
                self.emit_copy(kind, source)
            }
            _ => self.choose_existing_value(kind),
        }
    }

    pub(super) fn choose_existing_value(&mut self, kind: ValueKind) -> RegOperand {
        let candidates: Vec<_> =
            self.values.iter().rev().filter(|value| value.kind == kind).map(|value| value.reg).collect();
        let age = if self.sample_one_in(3) {
            self.rng.usize(..candidates.len())
        } else {
            self.rng.usize(..4).saturating_sub(2)
        };
        candidates[age.min(candidates.len() - 1)]
    }

    pub(super) fn generate_integer(&mut self) -> i64 {
        match self.rng.u32(..8) {
            0 => self.rng.i32(..).into(),
            1 | 2 => self.rng.i64(-16..=64),
            _ => self.choose_element(&INTEGER_CONSTANTS),
        }
    }

    fn generate_constant(&mut self, ty: ValueType) -> i64 {
        match ty {
            ValueType::F16 | ValueType::V2F16 => self.choose_element(&F16_CONSTANTS),
            ValueType::F32 => (self.choose_element(&F32_CONSTANTS).to_bits() as i32).into(),
            ValueType::F64 => f64::from(self.choose_element(&F32_CONSTANTS)).to_bits() as i64,
            ValueType::I16 => (self.generate_integer() as i16).into(),
            _ => self.generate_integer(),
        }
    }

    /// Moves or copies `source` into a new register of `kind`.
    pub(super) fn materialize_operand(&mut self, kind: ValueKind, source: Operand) -> RegOperand {
        let opcode = match (source, kind) {
            (Operand::Reg(source), _) => return self.emit_copy(kind, source),
            (_, ValueKind::S32) => op::S_MOV_B32,
            (_, ValueKind::V32) => op::V_MOV_B32_e32,
            (_, ValueKind::V64) => op::V_MOV_B64_PSEUDO,
            (_, ValueKind::Mask) => self.func.subtarget.select_by_wave_size(op::S_MOV_B32, op::S_MOV_B64),
            (_, ValueKind::S64)
                if mir::legality::is_imm_operand_legal(&self.func.subtarget, op::S_MOV_B64, 1, source) =>
            {
                op::S_MOV_B64
            }
            (_, ValueKind::S64) => op::S_MOV_B64_IMM_PSEUDO,
        };
        let reg = self.create_register(kind);
        self.define_value(kind, reg, self.func.build_instr(opcode).add_def(reg).add_operand(source))
    }

    /// Returns the kind of register that operand `index` of `opcode` accepts, preferring a vector register.
    fn get_operand_kind(&self, opcode: Opcode, index: usize) -> Option<ValueKind> {
        let class = self.func.get_desc(opcode).get_operand_info(index)?.get_reg_class(&self.func.subtarget)?;
        let is_mask = opcode.has_property(Flag::Valu) && super::opcodes::is_lane_wise(opcode)
            || self.func.get_desc(opcode).get_def_count() == 2 && matches!(index, 1 | 4);
        Some(match (class.has_vector_regs(), class.get_bit_width()) {
            (true, 64) => ValueKind::V64,
            (true, _) => ValueKind::V32,
            (false, _) if is_mask => ValueKind::Mask,
            (false, 64) => ValueKind::S64,
            (false, _) => ValueKind::S32,
        })
    }

    /// Emits `opcode` with `fixed_sources` as its leading sources, random remaining sources and new results. Returns
    /// the first result, or `None` if there is none or the subtarget lacks the opcode.
    pub(super) fn emit_instr(&mut self, opcode: Opcode, fixed_sources: &[Operand]) -> Option<RegOperand> {
        let opcode = self.func.subtarget.get_16_bit_opcode(opcode);
        if !self.func.subtarget.can_encode(opcode) {
            return None;
        }
        let desc = self.func.get_desc(opcode);
        let (mut new, mut fixed_sources) = (InstrBuilder::new(desc), fixed_sources.iter().copied());
        for (index, info) in desc.iter_operands().enumerate().skip(desc.get_def_count()) {
            new.operands[index] = match (self.get_operand_kind(opcode, index), info.get_name()) {
                (Some(kind), _) => {
                    let source =
                        fixed_sources.next().unwrap_or_else(|| self.generate_source_operand(kind, opcode, index));
                    if self.is_half_operand(opcode, index) {
                        self.convert_to_half(opcode, index, source)
                    } else {
                        source
                    }
                }
                (None, Some(OpName::Simm16)) if opcode.name().ends_with("U32") => {
                    i64::from(self.generate_integer() as u16).into()
                }
                (None, Some(OpName::Simm16 | OpName::Imm)) => i64::from(self.generate_integer() as i16).into(),
                (None, _) if info.get_kind() == OperandKind::Modifiers => self.generate_modifiers(opcode, index).into(),
                (None, Some(OpName::Clamp)) => i64::from(self.sample_one_in(16)).into(),
                (None, _) => 0.into(),
            };
        }
        if desc.iter_implicit_uses().any(|reg| reg == reg::SCC) && !self.is_scc_defined {
            self.emit_instr(op::S_CMP_LT_U32, &[]);
        }
        self.legalize_operands(&mut new);
        if self.is_half_operand(opcode, 0) {
            return Some(self.define_half(new));
        }
        let results: Vec<_> =
            (0..desc.get_def_count()).filter_map(|index| self.get_operand_kind(opcode, index)).collect();
        let regs: Vec<_> = results.iter().map(|&kind| self.create_register(kind)).collect();
        regs.iter().zip(&mut new.operands).for_each(|(reg, operand)| *operand = reg.with_flags(RegFlags::DEF).into());
        // After allocation, a tied source must be the result register.
        if let Some(tied) = desc
            .iter_operands()
            .position(|info| info.get_tied_def().is_some())
            .filter(|_| self.stage == PipelineStage::Allocated)
        {
            new.operands[tied] = regs[0].into();
        }
        let is_uniform = new.operands[regs.len()..].iter().all(|&source| self.is_uniform(source));
        if let ([_, second], [_, reg]) = (&results[..], &regs[..]) {
            self.values.push(Value { reg: *reg, kind: *second, is_uniform });
        }
        match results.first() {
            Some(&kind) => Some(self.define_value(kind, regs[0], new)),
            None => {
                self.append_instr(new);
                None
            }
        }
    }

    fn generate_modifiers(&mut self, opcode: Opcode, index: usize) -> i64 {
        let is_float = self
            .func
            .get_desc(opcode)
            .get_operand_info(index + 1)
            .and_then(|info| info.get_kind().get_source_type())
            .is_some_and(ValueType::is_float);
        let negate_or_abs = if (is_float || opcode == op::V_CNDMASK_B32_e64) && self.sample_one_in(10) {
            self.rng.i64(1..4)
        } else {
            0
        };
        // Set `op_sel_hi`, so that the high element of a packed instruction reads the high half.
        negate_or_abs | if opcode.has_property(Flag::Packed) { 8 } else { 0 }
    }

    fn generate_source_operand(&mut self, kind: ValueKind, opcode: Opcode, index: usize) -> Operand {
        let scalar = match kind {
            ValueKind::V32 => ValueKind::S32,
            ValueKind::V64 => ValueKind::S64,
            other => other,
        };
        match self
            .func
            .get_desc(opcode)
            .get_operand_info(index)
            .and_then(|info| info.get_kind().get_source_type())
            .filter(|_| kind != ValueKind::Mask)
        {
            Some(ty) if self.sample_one_in(3) => {
                let constant = self.generate_constant(ty);
                self.maybe_materialize_constant(kind, constant)
            }
            Some(_) if self.sample_one_in(5) => self.choose_value(scalar).into(),
            // The carry-in of a scalar pseudo must be uniform.
            None if kind == ValueKind::Mask && opcode.has_property(Flag::Salu) => self.emit_uniform_mask().into(),
            _ => self.choose_value(kind).into(),
        }
    }

    /// Returns `constant` either as an immediate or in a register, since instruction selection emits both.
    pub(super) fn maybe_materialize_constant(&mut self, kind: ValueKind, constant: i64) -> Operand {
        match (self.rng.u32(..4), kind) {
            (0, ValueKind::V32) => self.materialize_operand(ValueKind::S32, constant.into()).into(),
            (0 | 1, _) => self.materialize_operand(kind, constant.into()).into(),
            _ => constant.into(),
        }
    }

    pub(super) fn emit_uniform_mask(&mut self) -> RegOperand {
        if !self.is_scc_defined {
            self.emit_instr(op::S_CMP_GT_I32, &[]);
        }
        let (mask, select) = (
            self.create_register(ValueKind::Mask),
            self.func.subtarget.select_by_wave_size(op::S_CSELECT_B32, op::S_CSELECT_B64),
        );
        self.define_value(
            ValueKind::Mask,
            mask,
            self.func.build_instr(select).add_def(mask).add_operand(-1).add_operand(0),
        )
    }

    /// Moves the sources of `new` into registers of their operand kind until the instruction is legal.
    fn legalize_operands(&mut self, new: &mut InstrBuilder) {
        let (opcode, desc) = (new.opcode, new.get_desc());
        for index in (desc.get_def_count()..desc.get_operand_count()).rev() {
            let Some(kind) = self.get_operand_kind(opcode, index).filter(|_| !self.is_half_operand(opcode, index))
            else {
                continue;
            };
            let operands = new.collect_operands(&self.func.subtarget);
            let view = mir::legality::InstrView { func: &self.func, opcode, operands: &operands };
            let is_vector = matches!(kind, ValueKind::V32 | ValueKind::V64);
            if !view.can_encode_operand(index, operands[index])
                || (is_vector || operands[index].as_reg().is_none()) && !view.is_operand_legal(index, operands[index])
            {
                new.operands[index] = self.materialize_operand(kind, operands[index]).into();
            }
        }
    }

    /// Emits an `S_ENDPGM` that uses most of the otherwise unused values, and a few others.
    pub(super) fn emit_result_uses(&mut self) {
        let mut end = self.func.build_instr(op::S_ENDPGM);
        let mut observed_regs = Vec::new();
        for value in self.values.clone().into_iter().skip(7) {
            let is_unused = value.reg.reg.as_vreg().is_some_and(|vreg| self.func.count_uses(vreg) == 0);
            if !(if is_unused {
                !self.sample_one_in(8)
            } else {
                self.sample_one_in(if value.reg.reg.as_vreg().is_some() { 12 } else { 3 })
            }) || observed_regs.contains(&value.reg)
            {
                continue;
            }
            observed_regs.push(value.reg);
            // Before si-fix-sgpr-copies, an SGPR value may still move to a VGPR, and the inactive bits of a lane mask
            // are undefined.
            end = end.add_implicit(match value.kind {
                ValueKind::S32 if self.stage == PipelineStage::Isel => self.emit_copy(ValueKind::V32, value.reg),
                ValueKind::S64 if self.stage == PipelineStage::Isel => self.emit_copy(ValueKind::V64, value.reg),
                ValueKind::Mask if self.stage == PipelineStage::Isel => {
                    self.emit_instr(op::V_CNDMASK_B32_e64, &[0.into(), 1.into(), value.reg.into()]).unwrap_or(value.reg)
                }
                _ => value.reg,
            });
        }
        if self.is_scc_defined && self.sample_one_in(10) {
            end = end.add_implicit(reg::SCC);
        }
        self.append_instr(end);
    }

    /// Makes the SCC live-ins exact, and sets a random subset of the valid dead and kill flags.
    pub(super) fn set_liveness_flags(&mut self) {
        let liveness = mir::analysis::PhysicalLiveness::compute(&self.func);
        for block in self.func.iter_blocks().collect::<Vec<_>>() {
            let is_needed =
                |live_in: &LiveIn| live_in.reg != reg::SCC || liveness.get_live_in(block).overlaps_reg(reg::SCC);
            let live_ins = self.func.get_block(block).live_ins().iter().copied().filter(is_needed).collect();
            self.func.set_live_ins(block, live_ins);
        }
        let mut flags: Vec<(OperandRef, RegFlags)> = Vec::new();
        for instr in self.func.iter_all_instrs() {
            for (index, operand) in instr.iter_regs() {
                let is_last_use = |vreg| {
                    self.func.count_uses(vreg) == 1
                        && self.func.get_vreg_def(vreg).is_some_and(|def| def.is_before(instr))
                };
                if operand.is_def() && operand.reg == reg::SCC.into() && !liveness.is_live_after(instr, reg::SCC) {
                    flags.push((instr.get_operand_ref(index), RegFlags::DEAD));
                } else if !operand.is_def()
                    && !instr.opcode().is_phi()
                    && operand.reg.as_vreg().is_some_and(is_last_use)
                {
                    flags.push((instr.get_operand_ref(index), RegFlags::KILL));
                }
            }
        }
        for (operand_ref, flag) in flags {
            let is_set = if flag == RegFlags::DEAD { !self.sample_one_in(6) } else { self.sample_one_in(3) };
            self.func.set_reg_flags(operand_ref, flag, is_set);
        }
    }
}
