//! Register class queries.

use mir::target::{OpName, Opcode, RegClass, RegFile, class, op};
use mir::{Function, Instr, InstrId, Operand, OperandRef, Reg, RegOperand};

/// Returns true if `opcode` only forwards its source operands, so that it is valid in any register file.
pub(super) fn is_copy_like_opcode(opcode: Opcode) -> bool {
    matches!(
        opcode,
        op::COPY
            | op::PHI
            | op::REG_SEQUENCE
            | op::INSERT_SUBREG
            | op::WQM
            | op::SOFT_WQM
            | op::STRICT_WQM
            | op::STRICT_WWM
    )
}

pub(super) fn is_vector_operand(func: &Function, operand: Operand) -> bool {
    operand.as_reg().is_some_and(|operand| func.is_vector_reg(operand.reg))
}

pub(super) fn is_scalar_operand(func: &Function, operand: Operand) -> bool {
    operand.as_reg().is_some_and(|operand| func.is_sgpr(operand.reg))
}

/// Returns true if `operand` is a `vreg_1` or an SGPR of the wave size.
pub(super) fn is_lane_mask(func: &Function, operand: RegOperand) -> bool {
    func.is_boolean(operand.reg)
        || func.is_sgpr(operand.reg) && func.get_bit_width(operand) == Some(func.subtarget.get_wave_size())
}

pub(super) fn is_vgpr_to_sgpr_copy(instr: Instr) -> bool {
    instr.as_copy().is_some_and(|(dst, src)| instr.func.is_sgpr(dst.reg) && instr.func.is_vector_reg(src.reg))
}

pub(super) fn is_sgpr_to_vgpr_copy(instr: Instr) -> bool {
    instr.as_copy().is_some_and(|(dst, src)| instr.func.is_sgpr(src.reg) && instr.func.is_vector_reg(dst.reg))
}

/// Returns the class in `file` for values of `bits` bits. Every class and subregister index size exists in all files,
/// except for a few indices that no instruction can use; those are rounded up.
pub(super) fn get_class_for_bit_width(func: &Function, file: RegFile, bits: u32) -> RegClass {
    match (file, bits) {
        (RegFile::Scalar, 32) => class::SGPR_32,
        _ => [bits, bits.next_multiple_of(32), 512, 1024]
            .into_iter()
            .filter(|&size| size >= bits)
            .find_map(|size| {
                func.subtarget.get_class_for_bit_width(file, size)?.get_allocatable_class(func.get_release())
            })
            .unwrap_or(class::VREG_1024),
    }
}

/// Returns the size of the register or subregister `operand`. After selection, every register has a size.
pub(super) fn get_size_in_bits(func: &Function, operand: impl Into<RegOperand>) -> u32 {
    func.get_bit_width(operand).unwrap_or(32)
}

/// Returns the class in `file` with the size of the full register `reg`.
pub(super) fn get_equivalent_class(func: &Function, file: RegFile, reg: impl Into<Reg>) -> RegClass {
    get_class_for_bit_width(func, file, get_size_in_bits(func, reg.into()))
}

/// Returns the register class that the instruction requires at `operand_ref`.
pub(super) fn get_required_class(func: &Function, operand_ref: OperandRef) -> Option<RegClass> {
    func.get_instr(operand_ref.instr).get_required_reg_class(operand_ref.index)
}

/// Returns the operand `name` of `id` if it is a vector register.
pub(super) fn find_vector_operand(func: &Function, id: InstrId, name: OpName) -> Option<OperandRef> {
    func.get_instr(id)
        .get_named_operand_ref(name)
        .filter(|&operand_ref| is_vector_operand(func, func.get_operand(operand_ref)))
}
