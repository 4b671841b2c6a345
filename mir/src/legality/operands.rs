//! Legality of an operand in the context of its instruction, and of an entire instruction.

use super::immediates::{is_constant, is_imm_operand_legal, requires_vgpr};
use super::{ClassMatch, ConstantBusUses, InstrView, match_reg_class};
use crate::target::{Flag, OpName, OperandInfo, OperandKind, RegClass, ValueType, family, feature, reg};
use crate::{Function, Instr, InstrBuilder, Operand, RegOperand};

impl InstrView<'_> {
    /// Returns true if `operand` can replace the operand at `index`, possibly after
    /// [`constrain_operand_classes`](super::constrain_operand_classes). Other illegal operands are ignored, unless
    /// `operand` shares the constant bus with them.
    pub fn is_operand_legal(self, index: usize, operand: Operand) -> bool {
        let uses_constant_bus = ConstantBusUses::compute_for_operand(self, index, operand).count_uses() > 0;
        (!uses_constant_bus || ConstantBusUses::compute_with_operand(self, index, operand).is_within_limits(self))
            && self.can_encode_operand(index, operand)
            && !self.activates_op_sel(index, operand)
    }

    /// Returns true if `operand` is legal at `index`, ignoring the constant bus limit.
    pub fn can_encode_operand(self, index: usize, operand: Operand) -> bool {
        let subtarget = &self.func.subtarget;
        let Operand::Reg(register) = operand else {
            return is_imm_operand_legal(subtarget, self.opcode, index, operand)
                && !operand.as_imm().is_some_and(|value| self.loses_high_half(index, value));
        };
        let Some(info) = self.get_desc().get_operand_info(index) else { return true };
        match info.get_reg_class(subtarget) {
            Some(class) => {
                match_reg_class(self.func, register, class) != ClassMatch::Incompatible
                    && self.is_reg_legal_for_opcode(index, register)
            }
            None => matches!(info.get_kind(), OperandKind::Any | OperandKind::Generic(_)),
        }
    }

    /// Checks the restrictions on the register `operand` at `index` that register classes do not express.
    fn is_reg_legal_for_opcode(self, index: usize, operand: RegOperand) -> bool {
        let (func, opcode, desc) = (self.func, self.opcode, self.get_desc());
        let info = desc.get_operand_info(index);
        let name = info.and_then(OperandInfo::get_name);
        let is_agpr = func.is_agpr(operand.reg);
        let has_unified_files = func.subtarget.has_feature(feature::GFX90A_INSTS);
        let is_data =
            |name| matches!(name, Some(OpName::Vdst | OpName::Vdata | OpName::VdataIn | OpName::Data0 | OpName::Data1));
        if opcode.has_any_property(&[Flag::MayLoad, Flag::MayStore])
            && !opcode.has_property(Flag::Spill)
            && is_data(name)
        {
            // The data operands of a memory instruction are all VGPRs or, from gfx90a on, all AGPRs.
            let mut others = desc
                .iter_operands()
                .zip(self.operands)
                .enumerate()
                .filter(|(other, (info, _))| *other != index && is_data(info.get_name()));
            return (has_unified_files || !is_agpr)
                && others.all(|(_, (_, other))| other.as_reg().is_none_or(|other| func.is_agpr(other.reg) == is_agpr));
        }
        if requires_vgpr(&func.subtarget, opcode, index) {
            return !func.is_sgpr(operand.reg);
        }
        if opcode.has_property(Flag::Sdwa) && matches!(name, Some(OpName::Src0 | OpName::Src1)) {
            return func.subtarget.has_feature(feature::SDWA_SCALAR) || !func.is_sgpr(operand.reg);
        }
        if opcode.get_family() == family::V_ACCVGPR_WRITE_B32 && name == Some(OpName::Src0) {
            return has_unified_files || !func.is_sgpr(operand.reg);
        }
        if func.subtarget.has_feature(feature::GFX1250_INSTS)
            && name.is_some_and(|name| OpName::SOURCES.contains(&name))
        {
            if let Some(OperandKind::Source(
                ValueType::V2I32 | ValueType::V2F32 | ValueType::V2F64 | ValueType::V2I64,
            )) = info.map(OperandInfo::get_kind)
            {
                // Both elements read the low half of an SGPR tuple, so `op_sel` must exist and select that half.
                let modifiers = self.get_source_modifiers(index);
                return !func.is_sgpr(operand.reg) || modifiers.is_some_and(|modifiers| modifiers & 0b1100 == 0);
            }
            // The first operand is the result or, in a bit test, the tested value.
            let is_64_bit = || {
                desc.get_operand_info(0)
                    .and_then(|info| info.get_reg_class(&func.subtarget))
                    .map(RegClass::get_bit_width)
                    == Some(64)
            };
            return !(operand.reg == reg::SRC_FLAT_SCRATCH_BASE_HI.into()
                && opcode.has_property(Flag::Salu)
                && is_64_bit());
        }
        true
    }

    /// Returns true if the subtarget can encode the instruction, possibly after
    /// [`constrain_operand_classes`](super::constrain_operand_classes).
    pub fn is_legal(self) -> bool {
        let explicit = self.operands.iter().take(self.get_desc().get_operand_count()).enumerate();
        let is_checked = |operand: Operand| operand.as_reg().is_some() || is_constant(operand);
        self.func.subtarget.can_encode(self.opcode)
            && explicit
                .filter(|(_, operand)| is_checked(**operand))
                .all(|(index, &operand)| self.can_encode_operand(index, operand))
            && ConstantBusUses::compute(self).is_within_limits(self)
            && self.has_required_equal_sources()
    }

    /// `V_DIV_SCALE` scales its numerator or its denominator, so `src0` must equal `src1` or `src2`.
    fn has_required_equal_sources(self) -> bool {
        !matches!(self.opcode.get_family(), family::V_DIV_SCALE_F32 | family::V_DIV_SCALE_F64) || {
            let [scaled, others @ ..] =
                OpName::SOURCES.map(|name| Some(self.operands[self.get_desc().get_operand_index(name)?]));
            scaled.is_some_and(|scaled| others.iter().flatten().any(|&other| scaled.is_same_as(other)))
        }
    }
}

impl Instr<'_> {
    /// See [`InstrView::is_operand_legal`].
    pub fn is_operand_legal(self, index: usize, operand: impl Into<Operand>) -> bool {
        InstrView::from(self).is_operand_legal(index, operand.into())
    }
}

impl InstrBuilder {
    /// Returns true if the instruction would be legal in `func`; see [`InstrView::is_legal`].
    pub fn is_legal_in_function(&self, func: &Function) -> bool {
        InstrView { func, opcode: self.opcode, operands: &self.collect_operands(&func.subtarget) }.is_legal()
    }
}
