//! Lookup and rematerialization of the constants that move instructions define.

use mir::analysis::get_constant_operand;
use mir::target::{OpName, ValueType, op};
use mir::{Function, Instr, InstrBuilder, Operand, RegOperand, VReg};

use super::reg_classes::get_size_in_bits;

/// Returns the immediate of the move that defines `vreg`, if that is its only source operand.
fn get_simple_move_imm(func: &Function, vreg: VReg) -> Option<i64> {
    func.get_vreg_def(vreg).filter(|def| def.get_explicit_operands().len() == 2)?;
    get_constant_operand(func, vreg.into())?.as_imm()
}

/// Returns the offset and width of the scalar bit-field extract `instr`, if they are constant.
pub(super) fn get_bfe_offset_and_width(instr: Instr) -> Option<(i64, i64)> {
    let field = instr.get_named_operand(OpName::Src1)?;
    let field = field.as_imm().or_else(|| get_simple_move_imm(instr.func, field.as_reg()?.as_full_vreg()?))?;
    Some((field & 0x3f, field >> 16 & 0x7f))
}

pub(super) fn build_scalar_move(
    func: &Function,
    dst: impl Into<RegOperand>,
    bits: u32,
    constant: Operand,
) -> InstrBuilder {
    let is_legal = mir::legality::is_imm_operand_legal(&func.subtarget, op::S_MOV_B64, 1, constant);
    let opcode = match bits {
        64 if is_legal && !(constant.as_imm().is_some() && func.get_release().uses_pseudo_for_wide_constants()) => {
            op::S_MOV_B64
        }
        64 => op::S_MOV_B64_IMM_PSEUDO,
        _ => op::S_MOV_B32,
    };
    func.build_instr(opcode).add_def(dst).add_operand(constant)
}

/// Returns a move to `dst` of the constant in `source`, unless that would duplicate a 32-bit literal. Constrains the
/// class of `dst` on success.
pub(super) fn try_build_vector_move_imm(func: &mut Function, dst: VReg, source: VReg) -> Option<InstrBuilder> {
    let (constant, size) = (get_simple_move_imm(func, source)?, get_size_in_bits(func, source));
    let is_inline = func.subtarget.is_inline_constant(constant, ValueType::I32);
    let opcode = match size {
        _ if size != get_size_in_bits(func, dst) || size == 32 && !is_inline && func.count_uses(source) > 1 => {
            return None;
        }
        32 if func.is_agpr(dst) => is_inline.then_some(op::V_ACCVGPR_WRITE_B32_e64)?,
        32 => op::V_MOV_B32_e32,
        64 => op::V_MOV_B64_PSEUDO,
        _ => return None,
    };
    func.subtarget.can_encode(opcode).then_some(())?;
    func.constrain_reg_class(dst, func.get_desc(opcode).get_operand_info(0)?.get_reg_class(&func.subtarget)?)?;
    Some(func.build_instr(opcode).add_def(dst).add_operand(constant))
}
