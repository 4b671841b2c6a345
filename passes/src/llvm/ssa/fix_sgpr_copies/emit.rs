//! Insertion points, and helpers that emit copies and register sequences.

use mir::target::{Flag, RegFile, SubReg, class, op, sub};
use mir::{Function, InsertPoint, InstrBuilder, InstrId, Operand, OperandRef, RegFlags, RegOperand, VReg};

use super::reg_classes::{get_class_for_bit_width, get_size_in_bits};

/// Returns the insertion point for code that computes the operand at `operand_ref`. For a PHI, it is at the end of the
/// incoming block.
pub(super) fn get_use_insert_point(func: &Function, operand_ref: OperandRef) -> InsertPoint {
    let instr = func.get_instr(operand_ref.instr);
    match instr.operands().get(operand_ref.index + 1).and_then(|next| next.as_block()) {
        Some(block) if instr.opcode().is_phi() => func.get_point_before_terminators(block),
        _ if instr.has_property(Flag::Terminator) => func.get_point_before_terminators(instr.get_block()),
        _ => InsertPoint::Before(operand_ref.instr),
    }
}

/// Inserts `new` at `insert_point` with the debug location of `origin`.
pub(super) fn insert_with_debug_loc(
    func: &mut Function,
    origin: InstrId,
    insert_point: InsertPoint,
    new: InstrBuilder,
) -> InstrId {
    let id = func.insert(insert_point, new);
    let debug_location = func.get_instr(origin).annotations().debug_location;
    func.set_annotations(id, mir::Annotations { debug_location, ..Default::default() }, &[]);
    id
}

/// Returns a use of the full register `vreg`. It is `undef` if `vreg` has no def and the operand at `operand_ref` is
/// `undef`.
pub(super) fn make_use_operand(func: &Function, vreg: VReg, operand_ref: OperandRef) -> RegOperand {
    let flags = func.get_operand(operand_ref).as_reg().map_or(RegFlags::empty(), |operand| operand.flags);
    RegOperand::new(vreg).with_flags(if func.count_defs(vreg) == 0 {
        flags & RegFlags::UNDEF
    } else {
        RegFlags::empty()
    })
}

/// Builds `dst = REG_SEQUENCE parts`.
pub(super) fn build_reg_sequence(
    func: &Function,
    dst: VReg,
    parts: impl IntoIterator<Item = (RegOperand, SubReg)>,
) -> InstrBuilder {
    parts.into_iter().fold(func.build_instr(op::REG_SEQUENCE).add_def(dst), |sequence, (part, index)| {
        sequence.add_operand(part).add_operand(index)
    })
}

/// Copies or moves `source` to a new VGPR of `size` bits.
pub(super) fn copy_to_new_vgpr(func: &mut Function, insert_point: InsertPoint, source: Operand, size: u32) -> VReg {
    let moved = func.create_vreg(get_class_for_bit_width(func, RegFile::Vector, size));
    let new = match (source, size) {
        (Operand::Reg(source), _) => InstrBuilder::build_copy(moved, RegOperand { tied: None, ..source }),
        (_, 16) => func.build_instr(op::V_MOV_B16_t16_e64).add_def(moved).with_sources([source]),
        (_, 64) => func.build_instr(op::V_MOV_B64_PSEUDO).add_def(moved).add_operand(source),
        _ => func.build_instr(op::V_MOV_B32_e32).add_def(moved).add_operand(source),
    };
    func.insert(insert_point, new);
    moved
}

/// Copies `source` to a new VGPR if it is an AGPR; otherwise returns it unchanged.
pub(super) fn copy_agpr_to_vgpr(func: &mut Function, insert_point: InsertPoint, source: RegOperand) -> RegOperand {
    if !func.is_agpr(source.reg) {
        return source;
    }
    let copy = func.create_vreg(get_class_for_bit_width(func, RegFile::Vector, get_size_in_bits(func, source)));
    func.insert(insert_point, InstrBuilder::build_copy(copy, source));
    copy.into()
}

/// Returns a new 32-bit VGPR whose low half is `half` and whose high half is undefined.
pub(super) fn widen_vgpr16(func: &mut Function, insert_point: InsertPoint, half: RegOperand) -> VReg {
    let (full_reg, undef_half) = (func.create_vreg(class::VGPR_32), func.create_vreg(class::VGPR_16));
    func.insert(insert_point, func.build_instr(op::IMPLICIT_DEF).add_def(undef_half));
    func.insert(
        insert_point,
        build_reg_sequence(func, full_reg, [(half.as_use(), sub::LO16), (undef_half.into(), sub::HI16)]),
    );
    full_reg
}
