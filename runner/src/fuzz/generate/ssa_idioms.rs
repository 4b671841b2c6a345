//! Emits the idioms that llc's SSA optimizations match.

use mir::target::{Flag, Generation, OpName, Opcode, Relation, class, op::*};
use mir::{InstrBuilder, MemFlags, MemOperand, Operand, RegOperand, Ty};

use super::builder::{Builder, ValueKind};
use super::opcodes::COMMON_VECTOR_OPCODES;
use super::stage::PipelineStage;

impl Builder {
    /// Emits a DPP move and one or two users.
    pub(super) fn emit_dpp_move_and_users(&mut self) -> Option<RegOperand> {
        (self.stage == PipelineStage::Selected && self.func.subtarget.can_encode(V_MOV_B32_dpp)).then_some(())?;
        let fill = self.choose_element(&[0, 0, 1, -1, 0x7fff_ffff, -0x8000_0000]);
        let (old, source) = (self.materialize_operand(ValueKind::V32, fill.into()), self.choose_value(ValueKind::V32));
        let controls = [&[0x1b, 0x101, 0x112, 0x140][..], &[15, 15, 15, 5], &[15, 15, 15, 6], &[0, 1]]
            .map(|choices| self.choose_element(choices));
        let moved = self.create_register(ValueKind::V32);
        self.append_instr(
            self.func.build_instr(V_MOV_B32_dpp).add_def(moved).add_operands([old, source]).add_operands(controls),
        );
        (0..self.rng.usize(1..3)).fold(None, |_, _| self.emit_user(moved))
    }

    /// Emits a common VALU instruction that reads `value` as one of its first two sources.
    fn emit_user(&mut self, value: RegOperand) -> Option<RegOperand> {
        let other = self.choose_existing_value(ValueKind::V32);
        let sources = if self.rng.bool() { [value, other] } else { [other, value] }.map(Operand::from);
        let subtarget = self.func.subtarget;
        let is_dword_operation = |opcode: &&Opcode| {
            let desc = subtarget.get_desc(**opcode);
            let short_desc = desc.get_related_opcode(Relation::E32).map_or(desc, |short| subtarget.get_desc(short));
            short_desc.has_property(Flag::Vop2)
                && desc
                    .iter_operands()
                    .take(desc.get_operand_index(OpName::Src1).unwrap_or(0) + 1)
                    .skip(desc.get_def_count())
                    .filter_map(|info| info.get_reg_class(&subtarget))
                    .all(|class| class.get_bit_width() == 32)
        };
        let opcode = *self.rng.choice(COMMON_VECTOR_OPCODES.iter().filter(is_dword_operation).collect::<Vec<_>>())?;
        self.emit_instr(opcode, &sources)
    }

    /// Emits an operation on a byte or a half of a register, and may insert its result into a field of another.
    pub(super) fn emit_field_operation(&mut self) -> Option<RegOperand> {
        let source = self.choose_value(ValueKind::V32).into();
        let field = match self.rng.u32(..4) {
            0 => {
                let (opcode, amount) =
                    (self.choose_element(&[V_LSHRREV_B32_e64, V_ASHRREV_I32_e64]), self.choose_element(&[16, 24]));
                self.emit_instr(opcode, &[amount.into(), source])
            }
            1 => {
                let (opcode, [offset, width]) = (
                    self.choose_element(&[V_BFE_U32_e64, V_BFE_I32_e64]),
                    self.choose_element(&[[0, 8], [8, 8], [0, 16], [16, 16]]),
                );
                self.emit_instr(opcode, &[source, offset.into(), width.into()])
            }
            2 => {
                let mask = self.choose_element(&[0xff, 0xffff]);
                self.emit_instr(V_AND_B32_e32, &[mask.into(), source])
            }
            _ => {
                let opcode = self.choose_element(&[V_LSHRREV_B16_e64, V_ASHRREV_I16_e64]);
                self.emit_instr(opcode, &[8.into(), source])
            }
        }?;
        self.forget_value(field);
        let result = self.emit_user(field)?;
        if self.rng.bool() {
            self.forget_value(result);
            let amount = self.choose_element(&[16, 24]);
            return self.emit_instr(V_LSHLREV_B32_e64, &[amount.into(), result.into()]);
        }
        Some(result)
    }

    /// Removes a virtual register from the pool, so that it has only the uses that the caller emits.
    fn forget_value(&mut self, forgotten: RegOperand) {
        self.values.retain(|value| value.reg != forgotten || forgotten.reg.as_vreg().is_none());
    }

    /// Emits LDS accesses at nearby offsets from one address. A mix of loads and stores uses a constant address, so
    /// that the lanes do not race.
    pub(super) fn emit_adjacent_accesses(&mut self) -> Option<RegOperand> {
        let [load, store] = [DS_READ_B32_gfx9, DS_WRITE_B32_gfx9];
        (self.stage == PipelineStage::Selected && self.func.subtarget.generation() >= Generation::Gfx9).then_some(())?;
        let is_mixed = self.rng.bool();
        let address = if is_mixed {
            self.materialize_operand(ValueKind::V32, 64.into())
        } else {
            self.choose_value(ValueKind::V32)
        };
        let first_offset = self.choose_element(&[0, 0, 1020, 8192]);
        for _ in 0..self.rng.usize(2..5) {
            let offset = first_offset + self.choose_element(&[0, 4, 8, 12, 256, 1024]);
            let (opcode, flags) =
                if is_mixed && self.rng.bool() { (store, MemFlags::STORE) } else { (load, MemFlags::LOAD) };
            let new =
                self.func.build_instr(opcode).with_mem_operands([MemOperand::new(flags, Some(Ty::new_scalar(32)), 3)]);
            let new = new.with_operand(OpName::Addr, address).with_operand(OpName::Offset, offset);
            if opcode == store {
                let data = self.choose_value(ValueKind::V32);
                self.append_instr(new.with_operand(OpName::Data0, data));
            } else {
                let result = self.create_register(ValueKind::V32);
                self.define_value(ValueKind::V32, result, new.add_def(result));
            }
        }
        None
    }

    /// In SelectionDAG output, emits a compare and returns its copy in a `vreg_1`.
    pub(super) fn emit_boolean(&mut self) -> Option<RegOperand> {
        (self.stage == PipelineStage::Isel).then_some(())?;
        let mask = match self.rng.u32(..4) {
            constant @ 0..2 => self.materialize_operand(ValueKind::Mask, (-i64::from(constant)).into()),
            _ => self.emit_instr(V_CMP_LT_I32_e64, &[])?,
        };
        let boolean = RegOperand::new(self.func.create_vreg(class::VREG_1));
        self.append_instr(InstrBuilder::build_copy(boolean, mask));
        Some(boolean)
    }

    /// Adds the `vreg_1` register `boolean` to the pool as an integer.
    pub(super) fn emit_boolean_use(&mut self, boolean: RegOperand) {
        let mask = self.create_register(ValueKind::Mask);
        self.append_instr(InstrBuilder::build_copy(mask, boolean));
        self.emit_instr(V_CNDMASK_B32_e64, &[0.into(), 1.into(), mask.into()]);
    }
}
