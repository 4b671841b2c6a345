//! The source operands of instructions whose semantics are not modeled.

use crate::equivalence::interpreter::decode::immediates::get_encoded_immediate;
use crate::equivalence::interpreter::decode::slots::is_wave_state;
use crate::equivalence::interpreter::dword_regs::iter_dword_regs;
use crate::equivalence::interpreter::event::EventLabel;
use crate::equivalence::interpreter::fences::is_cache_operation;
use crate::equivalence::interpreter::state::register_access::{RegisterAccess, Words};
use crate::target::{Flag, OpName, OperandKind, RegClass, ValueType};
use crate::{Instr, Operand, RegOperand};

/// Returns the value of operand `index`. An immediate is extended or replicated as in the hardware.
pub(super) fn read_source_operand<R: RegisterAccess>(registers: &mut R, instr: Instr, index: usize) -> Words<R> {
    let operand = get_encoded_immediate(instr, index).unwrap_or(instr.get_operand(index));
    let info = instr.get_desc().get_operand_info(index);
    let class_bits = info.and_then(|info| info.get_reg_class(&instr.func.subtarget)).map(RegClass::get_bit_width);
    let type_bits = info.and_then(|info| info.get_kind().get_source_type()).map(|ty| match ty {
        ValueType::V2I64 | ValueType::V2F64 if operand.as_reg().is_none() => 64,
        _ => ty.get_bit_width(),
    });
    // A matrix operand replicates an immediate into each element, whichever register file it takes.
    let is_matrix = class_bits.is_some_and(|bits| bits > 64)
        || info.is_some_and(|info| matches!(info.get_kind(), OperandKind::Accumulator(_)));
    // A lane mask operand has a 32-bit type, but its class has the size of the wave.
    let bits = type_bits.max(class_bits.filter(|&bits| bits == 64 && !is_matrix)).unwrap_or(32).max(32);
    let value = registers.read_operand(operand, bits);
    if is_matrix && operand.as_reg().is_none() {
        return value.iter().cycle().take(class_bits.unwrap_or(bits).div_ceil(32) as usize).cloned().collect();
    }
    value
}

/// Returns the source values of an effect or a return.
pub(crate) fn collect_observable_operands<R: RegisterAccess>(
    registers: &mut R,
    instr: Instr,
) -> Vec<(EventLabel, R::Word)> {
    let (mut values, mut operand_index, mut first_word) = (Vec::new(), 0, 0);
    for (index, &operand) in instr.operands().iter().enumerate() {
        let is_implicit = operand.is_implicit() || instr.has_property(Flag::Return) && !instr.has_property(Flag::Call);
        let value = match operand {
            Operand::Reg(reg) if reg.is_def() || is_wave_state(reg) => continue,
            Operand::Reg(reg) if is_implicit && reg.reg.as_phys_reg().is_some() => {
                values.extend(collect_register_words(registers, reg));
                continue;
            }
            // Divergent descriptors and callees get a waterfall loop, so each lane uses its own value.
            Operand::Reg(reg)
                if instr.opcode().is_image() || instr.opcode().is_buffer() || instr.has_property(Flag::Call) =>
            {
                registers.read_register_per_lane(reg)
            }
            Operand::Reg(reg) if registers.get_operand_bits(reg) == 1 => registers.read_register(reg),
            // If a register has both a class and a type, the bits beyond the type are not observable.
            Operand::Reg(reg) if is_implicit => {
                let (value, ty) = (
                    registers.read_operand(operand, 32),
                    reg.as_full_vreg().and_then(|vreg| instr.func.get_type(vreg)),
                );
                ty.map(|ty| registers.extract_bits(&value, 0, ty.get_bit_width())).unwrap_or(value)
            }
            Operand::RegMask(_) | Operand::CustomRegMask(_) | Operand::Other(_) => continue,
            Operand::Imm(_) if is_implicit => continue,
            // The cache policy is observable only in a cache operation, where it holds the scope.
            _ if is_cache_policy(instr, index) && !is_cache_operation(instr) => continue,
            _ => read_source_operand(registers, instr, index),
        };
        let word_count = value.len() as u32;
        values.extend((first_word..).map(|word| EventLabel::Operand(operand_index, word)).zip(value));
        // The words of an image address have the same labels in a tuple as in separate registers.
        (operand_index, first_word) = if is_address_continuation(instr, index + 1) {
            (operand_index, first_word + word_count)
        } else {
            (operand_index + 1, 0)
        };
    }
    values
}

pub(crate) fn collect_register_words<R: RegisterAccess>(
    registers: &mut R,
    operand: RegOperand,
) -> Vec<(EventLabel, R::Word)> {
    let Some(reg) = operand.reg.as_phys_reg() else { return Vec::new() };
    let value = registers.read_register(operand);
    if value.len() == 1 {
        vec![(EventLabel::Register(reg), value[0].clone())]
    } else {
        iter_dword_regs(reg).map(EventLabel::Register).zip(value).collect()
    }
}

pub(super) fn is_cache_policy(instr: Instr, index: usize) -> bool {
    instr.get_desc().get_operand_index(OpName::Cpol) == Some(index)
}

/// Returns true if operand `index` is an image address register other than the first.
fn is_address_continuation(instr: Instr, index: usize) -> bool {
    let (first, descriptor) = (instr.get_desc().get_operand_index(OpName::Vaddr0), [OpName::Srsrc, OpName::Rsrc]);
    let end = descriptor.into_iter().find_map(|name| instr.get_desc().get_operand_index(name));
    first.zip(end).is_some_and(|(first, end)| first < index && index < end)
}
