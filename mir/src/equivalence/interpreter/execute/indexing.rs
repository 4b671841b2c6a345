//! Register elements that are selected by a dynamic index.

use super::effects::is_semantic_nop;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{Value, Word, extract_bits, insert_bits, iter_lanes, make_word_mask};
use crate::target::{Flag, OpName, op, reg};
use crate::{Function, Instr, InstrId, Operand, Reg, RegFlags, RegOperand};

/// Executes `instr` if it reads or writes a dynamically indexed element. Returns `None` otherwise.
pub(crate) fn run_indexing(registers: &mut RegisterFile, instr: Instr) -> Option<()> {
    let (opcode, name) = (instr.opcode(), instr.opcode().name());
    let value = match opcode {
        op::G_EXTRACT_VECTOR_ELT | op::G_INSERT_VECTOR_ELT => {
            let inserted = instr.get_reg(2).filter(|_| opcode == op::G_INSERT_VECTOR_ELT);
            let (vector, index) = (
                registers.read_register_per_lane(instr.get_reg(1)?),
                read_index(registers, instr.iter_uses().last()?, 0),
            );
            let width = registers.get_operand_bits(inserted.or(instr.get_dst())?);
            let element = inserted.map(|element| registers.read_register_per_lane(element));
            access_indexed_element(
                registers,
                &vector,
                registers.get_operand_bits(instr.get_reg(1)?) / width,
                &index,
                width,
                element,
            )
        }
        op::S_SET_GPR_IDX_ON => {
            let index = registers.read_operand(instr.get_operand(0), 32);
            registers.write_register(reg::M0.into(), index, 32);
            return Some(());
        }
        op::S_SET_GPR_IDX_OFF => return Some(()),
        _ if name.starts_with("SI_INDIRECT_") => {
            let index = read_index(
                registers,
                instr.get_named_operand(OpName::Idx)?.as_reg()?,
                instr.get_named_imm(OpName::Offset) as u32,
            );
            let value = access_indexed_dwords(
                registers,
                instr.get_named_operand(OpName::Src)?.as_reg()?,
                &index,
                1,
                instr.get_named_operand(OpName::Val),
            );
            registers.clobber_other_defs(instr, &[Some(0)]);
            value
        }
        _ if name.contains("_INDIRECT_REG_") => {
            let (first, operands) = instr.get_explicit_operands().split_last()?;
            let first = first.as_sub_reg_index()?.get_bit_offset() / 32;
            let index_reg = if name.contains("GPR_IDX") { operands.last()?.as_reg()? } else { reg::M0.into() };
            let (index, word_count) = (read_index(registers, index_reg, first), 1 + u32::from(name.contains("_B64")));
            let element = operands.get(2).copied().filter(|_| name.contains("WRITE"));
            access_indexed_dwords(registers, instr.get_reg(1)?, &index, word_count, element)
        }
        op::S_MOVRELS_B32 | op::S_MOVRELS_B64 | op::V_MOVRELS_B32_e32 | op::V_MOV_B32_indirect_read => {
            let (vector, first) = find_indexed_vector(instr, instr.get_reg(1)?)?;
            let index = read_index(registers, reg::M0.into(), first);
            access_indexed_dwords(registers, vector, &index, registers.get_operand_bits(instr.get_dst()?) / 32, None)
        }
        op::S_MOVRELD_B32 | op::S_MOVRELD_B64 | op::V_MOVRELD_B32_e32 | op::V_MOV_B32_indirect_write => {
            let (vector, first) = find_indexed_vector(instr, instr.get_reg(0)?)?;
            let (index, word_count) =
                (read_index(registers, reg::M0.into(), first), registers.get_operand_bits(instr.get_reg(0)?) / 32);
            let value = access_indexed_dwords(registers, vector, &index, word_count, Some(instr.get_operand(1)));
            registers.write_lanes(vector, value, registers.exec);
            return Some(());
        }
        _ => return None,
    };
    let target = instr.get_dst()?;
    registers.write_lanes(target, extract_bits(&value, 0, registers.get_operand_bits(target)), registers.exec);
    Some(())
}

/// Returns true if `instr` accesses an element of a register at an index that may differ between lanes.
pub(crate) fn is_indexing(instr: Instr) -> bool {
    ["INDIRECT", "_indirect_", "MOVREL", "_VECTOR_ELT"].iter().any(|part| instr.opcode().name().contains(part))
}

/// Returns an instruction for which the model of `S_SET_GPR_IDX_ON` is wrong. In the model, the index mode ends within
/// its block, and the VALU instructions that it covers are exactly the indirect moves.
pub(crate) fn find_unmodeled_indexing(func: &Function) -> Option<InstrId> {
    func.iter_blocks().find_map(|block| {
        let mut mode_start = None;
        for instr in func.iter_instrs(block) {
            match instr.opcode() {
                op::S_SET_GPR_IDX_ON => mode_start = Some(instr.id),
                op::S_SET_GPR_IDX_OFF => mode_start = None,
                op::V_MOV_B32_indirect_read | op::V_MOV_B32_indirect_write if mode_start.is_some() => {}
                op::V_MOV_B32_indirect_read | op::V_MOV_B32_indirect_write => return Some(instr.id),
                _ if mode_start.is_some() && !instr.has_property(Flag::Salu) && !is_semantic_nop(instr) => {
                    return Some(instr.id);
                }
                _ => {}
            }
        }
        mode_start
    })
}

fn read_index(registers: &mut RegisterFile, index_reg: RegOperand, offset: u32) -> Word {
    registers.read_register_per_lane(index_reg)[0].map_lanes(|index| index.wrapping_add(offset))
}

/// Like [`access_indexed_element`], for elements of `word_count` words and an `index` in words.
fn access_indexed_dwords(
    registers: &mut RegisterFile,
    vector: RegOperand,
    index: &Word,
    word_count: u32,
    element: Option<Operand>,
) -> Value {
    let (vector_value, width) = (registers.read_register_per_lane(vector), 32 * word_count.max(1));
    let element = element.map(|element| registers.read_operand(element, width));
    access_indexed_element(
        registers,
        &vector_value,
        registers.get_operand_bits(vector) / width,
        &index.map_lanes(|index| index / word_count.max(1)),
        width,
        element,
    )
}

/// Returns the element of `vector` that `index` selects in each lane, or, given `element`, the vector with that element
/// replaced. `vector` has `count` elements of `width` bits.
fn access_indexed_element(
    registers: &RegisterFile,
    vector: &Value,
    count: u32,
    index: &Word,
    width: u32,
    element: Option<Value>,
) -> Value {
    let mut result = registers.generate_undef(if element.is_some() { count * width } else { width });
    // Scalar instructions also execute if EXEC is zero.
    let active = registers.exec.max(1);
    let mut remaining = active;
    while remaining != 0 {
        let element_index = index.get_lane(remaining.trailing_zeros() as usize);
        let lanes = iter_lanes(remaining)
            .filter(|&lane| index.get_lane(lane) == element_index)
            .fold(0, |all, lane| all | 1 << lane);
        remaining &= !lanes;
        if element_index >= count {
            continue;
        }
        let mut value =
            if element.is_some() { vector.clone() } else { extract_bits(vector, element_index * width, width) };
        element.iter().for_each(|element| insert_bits(&mut value, element_index * width, width, element));
        for (word, new) in result.iter_mut().zip(value) {
            *word = if lanes == active { new } else { new.blend_lanes(word, lanes, make_word_mask(width)) };
        }
    }
    result.iter_mut().for_each(|word| word.shadow = word.shadow.union(index.shadow.propagate_to_all_bits()));
    result
}

/// Returns the super-register that a relative move indexes, which is an implicit use, and the word index of `base` in
/// it.
fn find_indexed_vector(instr: Instr, base: RegOperand) -> Option<(RegOperand, u32)> {
    let vector =
        instr.iter_uses().find(|used| used.has_flags(RegFlags::IMPLICIT) && used.reg.overlaps_reg(base.reg))?;
    let first = match (base.reg, vector.reg) {
        (Reg::Physical(base), Reg::Physical(vector)) => {
            base.get_file_and_index()?.1.checked_sub(vector.get_file_and_index()?.1)? as u32
        }
        _ => base.sub.get_bit_offset().checked_sub(vector.sub.get_bit_offset())? / 32,
    };
    Some((vector.as_use(), first))
}
