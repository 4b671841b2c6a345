//! Copies, and instructions that split or assemble values within each lane.

use smallvec::SmallVec;

use crate::equivalence::interpreter::state::register_access::{RegisterAccess, Words};
use crate::semantics::Signedness;
use crate::target::{Flag, op};
use crate::{Instr, Operand, RegOperand};

/// Executes `instr` if it only moves bits within each lane. Returns `None` otherwise.
pub(crate) fn run_move(registers: &mut impl RegisterAccess, instr: Instr) -> Option<()> {
    let (target, opcode) = (instr.get_dst()?, instr.opcode());
    // A generic instruction uses the type of its def, which may be narrower than an already assigned class.
    let ty =
        target.reg.as_vreg().and_then(|vreg| instr.func.get_type(vreg)).filter(|_| opcode.has_property(Flag::Generic));
    let (bits, target_kind) = (
        ty.map_or(registers.get_operand_bits(target), |ty| ty.get_bit_width()),
        registers.get_register_kind(target.reg),
    );
    let get_imm = |index: usize| instr.operands().get(index)?.as_imm().and_then(|value| u32::try_from(value).ok());
    let value = match opcode {
        op::COPY
        | op::WQM
        | op::SOFT_WQM
        | op::STRICT_WQM
        | op::STRICT_WWM
        | op::WWM_COPY
        | op::KILL
        | op::S_INVERSE_BALLOT_U32
        | op::S_INVERSE_BALLOT_U64
        | op::EXIT_STRICT_WWM
        | op::EXIT_STRICT_WQM
        | op::G_BITCAST
        | op::G_CONSTANT_FOLD_BARRIER
        | op::G_ASSERT_ALIGN
        | op::G_AMDGPU_COPY_VCC_SCC
        | op::G_FREEZE => match *instr.operands().get(1)? {
            Operand::Reg(source) => registers.evaluate_copy(target, source),
            other => registers.read_constant_operand(other, bits),
        },
        op::G_AMDGPU_COPY_SCC_VCC => {
            let flag = registers.read_register_per_lane(instr.get_reg(1)?).swap_remove(0);
            SmallVec::from([registers.read_first_lane(&flag)])
        }
        op::G_ASSERT_ZEXT => registers.evaluate_assert_ext(instr.get_reg(1)?, Signedness::Unsigned, get_imm(2)?),
        op::G_ASSERT_SEXT => registers.evaluate_assert_ext(instr.get_reg(1)?, Signedness::Signed, get_imm(2)?),
        op::IMPLICIT_DEF | op::G_IMPLICIT_DEF | op::INIT_UNDEF => registers.make_undef(bits),
        op::G_FRAME_INDEX | op::G_GLOBAL_VALUE | op::SI_PC_ADD_REL_OFFSET | op::SI_PC_ADD_REL_OFFSET64 => {
            registers.clobber_other_defs(instr, &[Some(0)]);
            registers.read_constant_operand(*instr.operands().get(1)?, bits)
        }
        op::REG_SEQUENCE => {
            let mut full_value = registers.make_undef(bits);
            for (_, part_operand, sub) in instr.iter_reg_sequence_inputs() {
                let value = registers.read_copy_source(part_operand, target_kind);
                let value =
                    registers.resize_value(value, registers.get_operand_bits(part_operand), sub.get_bit_width());
                registers.insert_bits(&mut full_value, sub.get_bit_offset(), sub.get_bit_width(), &value);
            }
            full_value
        }
        op::INSERT_SUBREG | op::SUBREG_TO_REG | op::G_INSERT => {
            let last = instr.get_desc().get_operand_count() - 1;
            let (part_operand, position_operand) = (instr.get_reg(last - 1)?, *instr.operands().get(last)?);
            let sub = position_operand.as_sub_reg_index().filter(|_| opcode != op::G_INSERT);
            let (offset, width) = sub.map_or((get_imm(last)?, registers.get_operand_bits(part_operand)), |sub| {
                (sub.get_bit_offset(), sub.get_bit_width())
            });
            let base = instr.get_reg(1).filter(|_| opcode != op::SUBREG_TO_REG);
            let mut full_value = match base {
                Some(base) => registers.evaluate_copy(target, base),
                None => registers.make_constant(0, bits),
            };
            let part = registers.read_copy_source(part_operand, target_kind);
            registers.insert_bits(&mut full_value, offset, width, &part);
            full_value
        }
        op::EXTRACT_SUBREG => {
            let source = registers.read_copy_source(instr.get_reg(1)?, target_kind);
            registers.extract_bits(&source, instr.operands().get(2)?.as_sub_reg_index()?.get_bit_offset(), bits)
        }
        op::G_EXTRACT => {
            let source = registers.read_copy_source(instr.get_reg(1)?, target_kind);
            registers.extract_bits(&source, get_imm(2)?, bits)
        }
        op::G_MERGE_VALUES | op::G_BUILD_VECTOR | op::G_BUILD_VECTOR_TRUNC | op::G_CONCAT_VECTORS => {
            let width = bits / (instr.iter_uses().count() as u32).max(1);
            let mut full_value = registers.make_constant(0, bits);
            for (part_operand, index) in instr.iter_uses().zip(0..) {
                let part = registers.read_copy_source(part_operand, target_kind);
                registers.insert_bits(&mut full_value, index * width, width, &part);
            }
            full_value
        }
        op::G_UNMERGE_VALUES => {
            let full_value = registers.read_copy_source(instr.iter_uses().next()?, target_kind);
            for (part_operand, index) in instr.iter_defs().zip(0..) {
                let part = registers.extract_bits(&full_value, index * bits, bits);
                registers.write_register(part_operand, part, bits);
            }
            return Some(());
        }
        op::G_SHUFFLE_VECTOR => evaluate_shuffle_vector(registers, instr, target)?,
        op::V_SWAP_B32 => {
            let (first, second) =
                (registers.read_register(instr.get_reg(2)?), registers.read_register(instr.get_reg(3)?));
            registers.write_register(instr.get_reg(1)?, second, 32);
            first
        }
        _ => return None,
    };
    let value = if value.len() as u32 == bits.div_ceil(32) { value } else { registers.extract_bits(&value, 0, bits) };
    registers.write_active_lanes(target, value);
    Some(())
}

fn evaluate_shuffle_vector<R: RegisterAccess>(registers: &mut R, instr: Instr, target: RegOperand) -> Option<Words<R>> {
    let Operand::ShuffleMask(text) = *instr.operands().get(3)? else { return None };
    let (first, second, bits) = (instr.get_reg(1)?, instr.get_reg(2)?, registers.get_operand_bits(target));
    let width = instr.func.get_type(target.reg.as_vreg()?)?.element_bits();
    let (count, vectors, mut full_value) = (
        registers.get_operand_bits(first) / width,
        [registers.read_register(first), registers.read_register(second)],
        registers.make_undef(bits),
    );
    for (mask_element, index) in instr.func.get_string(text).split(',').zip(0..) {
        if let Ok(mask_element) = mask_element.trim().parse::<u32>() {
            let vector = vectors.get(mask_element.checked_div(count)? as usize)?;
            let element = registers.extract_bits(vector, mask_element % count * width, width);
            registers.insert_bits(&mut full_value, index * width, width, &element);
        }
    }
    Some(full_value)
}
