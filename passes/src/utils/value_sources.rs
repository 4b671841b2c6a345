//! Follows a value backward through the instructions that only move it between registers and subregisters.

use mir::analysis::Analyses;
use mir::target::{SubReg, op};
use mir::{Function, Instr, RegOperand};

/// The maximum number of instructions that are followed.
const MAX_CHAIN_LENGTH: usize = 32;

/// Iterates over the earlier virtual registers and subregisters that have the value of `operand`, nearest first.
pub(crate) fn iter_value_sources(
    func: &Function,
    analyses: &Analyses,
    operand: RegOperand,
) -> impl Iterator<Item = RegOperand> {
    let find_source = |&operand: &RegOperand| {
        let vreg = operand.reg.as_vreg().filter(|_| operand.reads_reg())?;
        let def = func.get_vreg_def(vreg).filter(|def| def.get_dst_vreg() == Some(vreg) && !def.is_in_bundle())?;
        let source = find_def_source(def, operand.sub)?;
        (source.reg.as_vreg().is_some() && source.reads_reg() && analyses.preserves_vector_uses(def)).then_some(source)
    };
    std::iter::successors(Some(operand), find_source).skip(1).take(MAX_CHAIN_LENGTH)
}

/// Returns the part of `input`, the subregister `position` of some register, that is its subregister `sub`.
fn extract_from_input(input: RegOperand, position: SubReg, sub: SubReg) -> Option<RegOperand> {
    if sub == position {
        return Some(input);
    }
    let is_covered = !sub.is_none() && sub.get_lane_mask() & !position.get_lane_mask() == 0;
    let offset = is_covered.then(|| sub.get_bit_offset() - position.get_bit_offset())?;
    input.get_sub_reg(SubReg::from_bit_range(offset, sub.get_bit_width())?)
}

/// Returns the operand of `def`, or the part of one, that supplies subregister `sub` of its result.
fn find_def_source(def: Instr, sub: SubReg) -> Option<RegOperand> {
    let get_position = || def.get_explicit_operands().last()?.as_sub_reg_index();
    let source = match def.opcode() {
        op::COPY => def.get_reg(1)?.get_sub_reg(sub),
        op::PHI if def.operands().len() == 3 && sub.is_none() => def.get_reg(1),
        op::REG_SEQUENCE => {
            def.iter_reg_sequence_inputs().find_map(|(_, input, position)| extract_from_input(input, position, sub))
        }
        op::INSERT_SUBREG | op::SUBREG_TO_REG if get_position()? == sub => {
            def.get_reg(def.get_explicit_operands().len() - 2)
        }
        op::INSERT_SUBREG if get_position()?.get_lane_mask() & sub.get_lane_mask() == 0 => {
            let base = def.get_reg(1).filter(|base| base.sub.is_none())?;
            base.get_sub_reg(sub).filter(|_| {
                def.func.get_reg_class(base.reg) == def.get_dst().and_then(|dst| def.func.get_reg_class(dst.reg))
            })
        }
        op::EXTRACT_SUBREG if sub.is_none() => def.get_reg(1)?.get_sub_reg(get_position()?),
        _ => None,
    }?;
    // A copy between a 16-bit and a 32-bit register changes the size.
    let width = if sub.is_none() { def.func.get_bit_width(def.get_dst()?) } else { Some(sub.get_bit_width()) };
    (def.func.get_bit_width(source) == width && def.func.get_operand_class(source).is_some()).then_some(source)
}
