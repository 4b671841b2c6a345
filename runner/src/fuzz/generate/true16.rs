//! The 16-bit register operands of true16 instructions. The pool has only full registers, so these are their halves.

use mir::legality::is_inline_operand;
use mir::target::{Opcode, class, op, sub};
use mir::{InstrBuilder, Operand, RegFlags, RegOperand};

use super::builder::{Builder, ValueKind};
use super::stage::PipelineStage;

impl Builder {
    pub(super) fn is_half_operand(&self, opcode: Opcode, index: usize) -> bool {
        let info = self.func.get_desc(opcode).get_operand_info(index);
        info.and_then(|info| info.get_reg_class(&self.func.subtarget)).is_some_and(|class| class.get_bit_width() == 16)
    }

    fn choose_half(&mut self, full_reg: RegOperand) -> RegOperand {
        let half = self.choose_element(&[sub::LO16, sub::LO16, sub::HI16]);
        full_reg.get_sub_reg(half).expect("a VGPR has two halves")
    }

    /// Returns `source` if it is an inline constant for operand `index` of `opcode`, and otherwise a half of it.
    pub(super) fn convert_to_half(&mut self, opcode: Opcode, index: usize, source: Operand) -> Operand {
        let full_reg = match source.as_reg() {
            None if is_inline_operand(&self.func.subtarget, opcode, index, source) => return source,
            Some(reg) if self.func.is_vgpr(reg.reg) => reg,
            _ => self.materialize_operand(ValueKind::V32, source),
        };
        let half = self.choose_half(full_reg);
        if self.stage == PipelineStage::Allocated || self.sample_one_in(3) {
            return half.into();
        }
        let copy = self.func.create_vreg(class::VGPR_16);
        self.append_instr(InstrBuilder::build_copy(copy, half));
        copy.into()
    }

    /// Appends `new`, whose result is 16 bits wide, and returns a pool register that contains that result.
    pub(super) fn define_half(&mut self, mut new: InstrBuilder) -> RegOperand {
        let full_reg = self.create_register(ValueKind::V32);
        if self.stage == PipelineStage::Allocated {
            new.operands[0] = self.choose_half(full_reg).with_flags(RegFlags::DEF).into();
            return self.define_value(ValueKind::V32, full_reg, new);
        }
        let result = RegOperand::from(self.func.create_vreg(class::VGPR_16));
        new.operands[0] = result.with_flags(RegFlags::DEF).into();
        self.append_instr(new);
        let other = self.choose_value(ValueKind::V32);
        let mut halves = [result, self.choose_half(other)];
        self.rng.shuffle(&mut halves);
        let sequence = self.func.build_instr(op::REG_SEQUENCE).add_def(full_reg);
        let sequence =
            sequence.add_operand(halves[0]).add_operand(sub::LO16).add_operand(halves[1]).add_operand(sub::HI16);
        self.define_value(ValueKind::V32, full_reg, sequence)
    }
}
