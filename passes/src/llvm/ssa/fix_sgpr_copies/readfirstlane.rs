//! Transfer of uniform values from VGPRs to SGPRs with `V_READFIRSTLANE_B32`.

use mir::legality::constrain_operand_classes;
use mir::target::{RegClass, RegFile, SubReg, class, op};
use mir::{Function, InsertPoint, InstrBuilder, InstrId, OperandRef, RegFlags, RegOperand, VReg};

use super::emit::{build_reg_sequence, copy_agpr_to_vgpr, get_use_insert_point, widen_vgpr16};
use super::reg_classes::{get_class_for_bit_width, get_size_in_bits, is_vgpr_to_sgpr_copy};
use crate::Context;

/// Emits `dst = V_READFIRSTLANE_B32 source`. `source` has at most 32 bits.
fn emit_readfirstlane(func: &mut Function, insert_point: InsertPoint, dst: VReg, source: RegOperand) {
    let source = match copy_agpr_to_vgpr(func, insert_point, source) {
        half if get_size_in_bits(func, half) == 16 => widen_vgpr16(func, insert_point, half).into(),
        full_reg => full_reg,
    };
    let id = func.insert(insert_point, func.build_instr(op::V_READFIRSTLANE_B32).add_def(dst).add_operand(source));
    constrain_operand_classes(func, id);
}

/// Emits a readfirstlane of `source` to a new register of `class`.
pub(super) fn emit_readfirstlane_to_new_reg(
    func: &mut Function,
    insert_point: InsertPoint,
    class: RegClass,
    source: RegOperand,
) -> VReg {
    let dst = func.create_vreg(class);
    emit_readfirstlane(func, insert_point, dst, source);
    dst
}

/// Reads each dword of `source` with `read_part`, and combines the results in `dst` with a `REG_SEQUENCE`.
fn emit_tuple_readfirstlanes(
    func: &mut Function,
    insert_point: InsertPoint,
    dst: VReg,
    source: RegOperand,
    read_part: impl Fn(&mut Function, RegOperand) -> VReg,
) {
    let source = copy_agpr_to_vgpr(func, insert_point, source.as_use());
    let indices = (0..get_size_in_bits(func, source) / 32).map(SubReg::from_dword_index);
    let parts: Vec<_> =
        indices.filter_map(|index| Some((read_part(func, source.get_sub_reg(index)?).into(), index))).collect();
    func.insert(insert_point, build_reg_sequence(func, dst, parts));
}

/// Reads `source` into a new SGPR, which is constrained to `required_class` if that has the same size.
fn readlane_vgpr_to_sgpr(
    func: &mut Function,
    insert_point: InsertPoint,
    source: RegOperand,
    required_class: Option<RegClass>,
) -> VReg {
    let size = get_size_in_bits(func, source).max(32);
    let default_class = get_class_for_bit_width(func, RegFile::Scalar, size);
    let dst = func.create_vreg(
        required_class
            .and_then(|required_class| {
                default_class.get_allocatable_common_subclass(required_class, func.get_release())
            })
            .unwrap_or(default_class),
    );
    if size == 32 {
        emit_readfirstlane(func, insert_point, dst, source.as_use());
    } else {
        emit_tuple_readfirstlanes(func, insert_point, dst, source, |func, part| {
            emit_readfirstlane_to_new_reg(func, insert_point, class::SGPR_32, part)
        });
    }
    dst
}

/// Replaces the vector register at `operand_ref` with an SGPR that contains its first active lane.
pub(super) fn legalize_sgpr_operand(
    func: &mut Function,
    context: &mut Context,
    operand_ref: OperandRef,
    required_class: Option<RegClass>,
) {
    let Some(source) = func.get_operand(operand_ref).as_reg() else { return };
    let scalar = readlane_vgpr_to_sgpr(func, get_use_insert_point(func, operand_ref), source, required_class);
    func.set_operand(
        operand_ref,
        RegOperand::new(scalar).with_flags(source.flags & (RegFlags::KILL | RegFlags::IMPLICIT)),
    );
    context.count_rewrite("readfirstlane of an operand");
}

/// Like [`legalize_sgpr_operand`] for 32 bits, with the class that llc uses for lane indices and copies to M0.
pub(super) fn legalize_sgpr32_operand(func: &mut Function, context: &mut Context, operand_ref: OperandRef) {
    let Some(source) = func.get_operand(operand_ref).as_reg() else { return };
    let scalar =
        emit_readfirstlane_to_new_reg(func, InsertPoint::Before(operand_ref.instr), class::SREG_32_XM0, source);
    func.set_operand(operand_ref, scalar);
    context.count_rewrite("readfirstlane of an operand");
}

/// Lowers the VGPR-to-SGPR copy `id`, whose destination is virtual, to readfirstlanes.
pub(super) fn lower_copy_to_readfirstlane(func: &mut Function, context: &mut Context, id: InstrId) {
    let Some((dst, source)) =
        func.try_get_instr(id).filter(|&copy| is_vgpr_to_sgpr_copy(copy)).and_then(|copy| copy.as_copy())
    else {
        return;
    };
    let (insert_point, source) = (InsertPoint::Before(id), source.as_use());
    match (dst.as_full_vreg(), get_size_in_bits(func, source)) {
        (Some(dst), ..=32) if func.constrain_reg_class(dst, class::SREG_32_XM0).is_some() => {
            emit_readfirstlane(func, insert_point, dst, source)
        }
        (Some(full_reg), size @ 64..) if size == get_size_in_bits(func, dst) => {
            emit_tuple_readfirstlanes(func, insert_point, full_reg, source, |func, part| {
                let part_copy = func.create_vreg(class::VGPR_32);
                func.insert(insert_point, InstrBuilder::build_copy(part_copy, part));
                emit_readfirstlane_to_new_reg(func, insert_point, class::SREG_32_XM0, part_copy.into())
            })
        }
        _ => return legalize_copy_to_phys_sgpr(func, context, id),
    }
    func.erase(id);
    context.count_rewrite("readfirstlane of a copy");
}

/// Makes the source of the copy `id` scalar, because its physical destination cannot be changed to a VGPR.
pub(super) fn legalize_copy_to_phys_sgpr(func: &mut Function, context: &mut Context, id: InstrId) {
    let operand_ref = OperandRef { instr: id, index: 1 };
    match func.get_operand(operand_ref).as_reg() {
        Some(source) if get_size_in_bits(func, source) <= 32 => legalize_sgpr32_operand(func, context, operand_ref),
        _ => legalize_sgpr_operand(func, context, operand_ref, None),
    }
}
