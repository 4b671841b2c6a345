//! Legality of constant operands.

use super::inline_constants::{is_inline_constant_exact, is_inline_operand};
use crate::Operand;
use crate::target::{Flag, OpName, Opcode, OperandKind, Subtarget, ValueType, feature};

/// Returns true for an operand that must be encoded as a literal unless it is an inline constant.
pub(super) fn is_constant(operand: Operand) -> bool {
    matches!(operand, Operand::Imm(_) | Operand::FlaggedImm(..) | Operand::Frame(_) | Operand::Symbol { .. })
}

/// Returns true if `constant` is legal at `index` of `opcode`, ignoring the other operands.
pub fn is_imm_operand_legal(subtarget: &Subtarget, opcode: Opcode, index: usize, constant: Operand) -> bool {
    let Some(info) = subtarget.get_desc(opcode).get_operand_info(index) else { return true };
    let is_inline = is_inline_operand(subtarget, opcode, index, constant);
    match info.get_kind() {
        _ if !is_constant(constant) => false,
        OperandKind::Reg | OperandKind::SdwaDst | OperandKind::Generic(_) => false,
        OperandKind::InlineSource(_) if opcode.has_property(Flag::Sdwa) => false,
        OperandKind::Accumulator(_) if subtarget.has_feature(feature::MFMA_INLINE_LITERAL_BUG) => false,
        _ if requires_vgpr(subtarget, opcode, index) => false,
        OperandKind::Source(_) | OperandKind::InlineSource(_) | OperandKind::Accumulator(_) if is_inline => {
            constant.as_imm().is_some_and(|value| is_inline_constant_exact(subtarget, opcode, index, value))
        }
        OperandKind::InlineSource(_) | OperandKind::Accumulator(_) => false,
        OperandKind::Source(ty) => {
            (!opcode.has_property(Flag::Vop3) || subtarget.has_feature(feature::VOP3_LITERAL))
                && is_literal_encodable(subtarget, opcode, ty, constant)
        }
        _ => true,
    }
}

/// Returns true for `src1` of a DPP instruction on a subtarget that can read it only from a VGPR.
pub(super) fn requires_vgpr(subtarget: &Subtarget, opcode: Opcode, index: usize) -> bool {
    opcode.has_property(Flag::Dpp)
        && !subtarget.has_feature(feature::DPP_SRC1_SGPR)
        && subtarget.get_desc(opcode).get_operand_index(OpName::Src1) == Some(index)
}

/// Returns true if a literal encodes `constant` exactly in an operand of type `ty`.
fn is_literal_encodable(subtarget: &Subtarget, opcode: Opcode, ty: ValueType, constant: Operand) -> bool {
    let has_wide_literal =
        subtarget.has_feature(feature::HAS_64_BIT_LITERALS) && subtarget.get_desc(opcode).get_base_size() == 4;
    let value = match constant {
        Operand::Imm(value) => value,
        Operand::Symbol { flag: Some(flag), .. } => return has_wide_literal || !flag.name().ends_with("64"),
        _ => return true,
    };
    match ty {
        ValueType::F64 => value as u32 == 0 || has_wide_literal,
        // Some opcodes sign-extend a 32-bit literal and others zero-extend it, so bit 31 must be clear.
        _ if ty.get_bit_width() == 64 && (-1 << 31..1 << 32).contains(&value) => value as i32 >= 0,
        _ => ty.get_bit_width() < 64 || has_wide_literal,
    }
}
