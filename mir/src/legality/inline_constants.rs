//! Inline constants, and the operands in which one is not equivalent to a register with the same bits.
//!
//! The encoder always uses the inline form if there is one, so such an immediate is illegal in those operands.

use super::InstrView;
use crate::Operand;
use crate::semantics::modifier;
use crate::target::{Flag, Generation, OpName, Opcode, OperandKind, Subtarget, ValueType, family, feature};

/// Returns true if `operand` is an immediate that needs no literal at `index` of `opcode`.
#[inline]
pub fn is_inline_operand(subtarget: &Subtarget, opcode: Opcode, index: usize, operand: Operand) -> bool {
    let Operand::Imm(value) = operand else { return false };
    match subtarget.get_desc(opcode).get_operand_info(index).map(|info| info.get_kind()) {
        Some(OperandKind::Literal(_)) => false,
        kind => kind.and_then(OperandKind::get_source_type).is_none_or(|ty| subtarget.is_inline_constant(value, ty)),
    }
}

/// Returns true if the operand at `index` of `opcode` reads the inline constant `value` as exactly those bits.
pub(super) fn is_inline_constant_exact(subtarget: &Subtarget, opcode: Opcode, index: usize, value: i64) -> bool {
    use ValueType::*;
    use family::*;
    match subtarget.get_desc(opcode).get_operand_info(index).and_then(|info| info.get_kind().get_source_type()) {
        // The half-precision transcendentals of gfx12 that write a scalar register have no inline constants.
        _ if matches!(opcode.get_family(), V_S_EXP_F16 | V_S_LOG_F16 | V_S_RCP_F16 | V_S_RSQ_F16 | V_S_SQRT_F16) => {
            subtarget.generation() != Generation::Gfx12
        }
        _ if value == 0 => true,
        // gfx1250 supplies the f32 constant, so the bfloat is in the high half and the low half is zero.
        Some(Bf16 | V2Bf16) if subtarget.has_feature(feature::GFX1250_INSTS) => false,
        Some(ty) => !replicates_inline_constant(subtarget, opcode, ty),
        None => true,
    }
}

/// Returns true if `opcode` is a dot product that replicates an inline constant into both halves of a `ty` source.
pub(crate) fn replicates_inline_constant(subtarget: &Subtarget, opcode: Opcode, ty: ValueType) -> bool {
    match ty {
        ValueType::V2Bf16 => opcode.has_property(Flag::Dot) && subtarget.generation() >= Generation::Gfx11,
        ValueType::V2F16 => opcode.get_family() == family::V_DOT2_F16_F16,
        _ => false,
    }
}

impl InstrView<'_> {
    /// Returns true if the 16-bit source at `index` reads bits 31:16, and the encoding of `value` would lose them.
    pub(super) fn loses_high_half(self, index: usize, value: i64) -> bool {
        let (subtarget, opcode) = (&self.func.subtarget, self.opcode);
        let is_half = self
            .get_desc()
            .get_operand_info(index)
            .and_then(|info| info.get_kind().get_source_type())
            .is_some_and(|ty| ty.get_bit_width() == 16);
        let reads_high_half = |modifiers: i64| {
            // A mixed-precision instruction reads a float unless `op_sel_hi` is set.
            let is_float = opcode.has_property(Flag::Vop3p) && modifiers & modifier::OP_SEL_HI == 0;
            modifiers & modifier::OP_SEL != 0 || is_float
        };
        // The encoder decides by the low half alone whether the constant is inline.
        let is_encoded_inline = || is_inline_operand(subtarget, opcode, index, Operand::Imm((value as i16).into()));
        is_half
            && self.get_source_modifiers(index).is_some_and(reads_high_half)
            && !(-16..=64).contains(&(value as i32))
            && is_encoded_inline()
    }

    /// Returns true if the source at `index` is a 16-bit register with `op_sel` set. The bit has no effect on such a
    /// register, but would select bits 31:16 of `replacement`.
    pub(super) fn activates_op_sel(self, index: usize, replacement: Operand) -> bool {
        let is_half = |operand: Operand| operand.as_reg().is_some_and(|reg| self.func.get_bit_width(reg) == Some(16));
        self.operands.get(index).is_some_and(|&operand| is_half(operand))
            && !is_half(replacement)
            && self.get_source_modifiers(index).is_some_and(|modifiers| modifiers & modifier::OP_SEL != 0)
    }

    /// Returns the modifiers of the source at `index`, if it has any.
    pub fn get_source_modifiers(self, index: usize) -> Option<i64> {
        let source = OpName::SOURCES.iter().position(|&name| self.get_desc().get_operand_index(name) == Some(index))?;
        self.operands[self.get_desc().get_operand_index(OpName::SOURCE_MODIFIERS[source])?].as_imm()
    }
}
