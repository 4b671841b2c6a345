//! Operand legalization for `PHI`, `REG_SEQUENCE` and `INSERT_SUBREG`.

use mir::target::{RegClass, RegFile, SubReg, class, op, reg};
use mir::{Function, Instr, InstrBuilder, InstrId, OperandRef, RegFlags, RegOperand, VReg};

use super::super::constants::try_build_vector_move_imm;
use super::super::emit::{get_use_insert_point, insert_with_debug_loc, make_use_operand};
use super::super::reg_classes::{get_equivalent_class, get_size_in_bits};

/// The maximum number of defs that [`is_undef_value`] visits. Exceeding it only costs an implicit EXEC operand.
const MAX_COPY_CHAIN: usize = 64;

/// Copies the sources of a vector `PHI`, `REG_SEQUENCE` or `INSERT_SUBREG` to the register file of its result.
pub(crate) fn legalize_generic_operands(func: &mut Function, id: InstrId) {
    let instr = func.get_instr(id);
    let Some(result_class) =
        instr.get_dst().and_then(|dst| func.get_reg_class(dst.reg)).filter(|class| class.has_vector_regs())
    else {
        return;
    };
    let (opcode, operand_count) = (instr.opcode(), instr.get_explicit_operands().len());
    for operand_ref in (1..if opcode == op::INSERT_SUBREG { 2 } else { operand_count })
        .step_by(2)
        .map(|index| OperandRef { instr: id, index })
    {
        let Some(source) = func.get_operand(operand_ref).as_vreg() else { continue };
        let file = if result_class.is_agpr() { RegFile::Accumulator } else { RegFile::Vector };
        let uses_result_class = opcode == op::INSERT_SUBREG
            || result_class == class::VREG_1
            || opcode == op::PHI && func.get_release().copies_phi_sources_to_result_class();
        let class = if uses_result_class { result_class } else { get_equivalent_class(func, file, source) };
        if opcode != op::REG_SEQUENCE {
            legalize_generic_operand(func, operand_ref, class);
        } else if !result_class.is_agpr() && legalize_generic_operand(func, operand_ref, class) {
            func.set_reg_flags(operand_ref, RegFlags::KILL, true);
        }
    }
}

/// Replaces the register at `operand_ref` with a copy in `class`, unless it already has that class. Returns true if it
/// changed the operand.
pub(crate) fn legalize_generic_operand(func: &mut Function, operand_ref: OperandRef, class: RegClass) -> bool {
    let Some((operand, source)) =
        func.get_operand(operand_ref).as_reg().and_then(|operand| Some((operand, operand.reg.as_vreg()?)))
    else {
        return false;
    };
    let is_full_copy = operand.sub.is_none()
        || get_size_in_bits(func, source) == class.get_bit_width()
            && get_size_in_bits(func, operand) != class.get_bit_width();
    if func.get_reg_class(source) == Some(class) && is_full_copy {
        return false;
    }
    let (insert_point, copy) = (get_use_insert_point(func, operand_ref), func.create_vreg(class));
    let (copy_subreg, use_subreg) =
        if is_full_copy { (SubReg::NONE, operand.sub) } else { (operand.sub, SubReg::NONE) };
    let new = match try_build_vector_move_imm(func, copy, source).filter(|_| is_full_copy) {
        Some(constant) => constant,
        None if is_undef_value(func, source) => InstrBuilder::build_copy(
            copy,
            RegOperand { sub: copy_subreg, ..make_use_operand(func, source, operand_ref) },
        ),
        // The implicit use of EXEC prevents later passes from moving the copy across a change of EXEC.
        None => {
            InstrBuilder::build_copy(copy, RegOperand { sub: copy_subreg, ..source.into() }).add_implicit(reg::EXEC)
        }
    };
    insert_with_debug_loc(func, operand_ref.instr, insert_point, new);
    func.set_operand(operand_ref, RegOperand { reg: copy.into(), sub: use_subreg, ..operand });
    true
}

/// Returns true if `vreg` has no def, or is defined by an `IMPLICIT_DEF` through a chain of copies.
fn is_undef_value(func: &Function, vreg: VReg) -> bool {
    let get_copy_source_def = |def: &Instr| func.get_vreg_def(def.as_copy()?.1.reg.as_vreg()?);
    let mut defs = std::iter::successors(func.get_vreg_def(vreg), get_copy_source_def).take(MAX_COPY_CHAIN);
    func.count_defs(vreg) == 0 || defs.any(|def| def.opcode() == op::IMPLICIT_DEF)
}
