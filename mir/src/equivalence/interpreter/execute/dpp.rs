//! DPP modifiers, which permute one source of an instruction across lanes.

use super::gather::{InactiveSourcePolicy, gather_lanes};
use crate::equivalence::interpreter::sources::Sources;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{Value, Word};
use crate::semantics::{Alu, get_dpp_operand};
use crate::target::{Flag, OpName};
use crate::{Instr, Operand};

/// Permutes one of the `operands` of a DPP instruction. Returns the mask of the lanes that get a new result.
pub(super) fn apply_dpp(registers: &mut RegisterFile, instr: Instr, alu: &Alu, operands: &mut Sources) -> u64 {
    let index = instr.get_desc().get_operand_index(get_dpp_operand(&instr.func.subtarget, instr.opcode()));
    for (operand, source) in operands.iter_mut().zip(&alu.sources).filter(|(_, source)| source.index == index) {
        *operand = permute_dpp_source(registers, instr, source.operand, std::mem::take(operand));
    }
    get_dpp_enabled_lanes(registers, instr)
}

/// Returns `value`, which the active lanes read from `operand`, as the DPP instruction `instr` permutes it.
pub(super) fn permute_dpp_source(registers: &mut RegisterFile, instr: Instr, operand: Operand, value: Value) -> Value {
    let (value, readable_lanes) = match InactiveSourcePolicy::from_fields(instr).fetch_inactive {
        true => (registers.read_all_lanes(operand), registers.all_lanes),
        false => (value, registers.exec),
    };
    value.iter().map(|word| gather_lanes(registers, word, readable_lanes, decode_dpp_control(instr)).0).collect()
}

/// Returns the mask of the lanes in which the DPP instruction `instr` writes a new result.
pub(super) fn get_dpp_enabled_lanes(registers: &RegisterFile, instr: Instr) -> u64 {
    if instr.get_desc().has_operand(OpName::Dpp8) {
        return u64::MAX;
    }
    let (rows, banks) = (instr.get_named_imm(OpName::RowMask), instr.get_named_imm(OpName::BankMask));
    let is_enabled = |lane: &usize| rows >> (lane / 16) & banks >> (lane / 4 % 4) & 1 != 0;
    let enabled_lanes = (0..64).filter(is_enabled).fold(0, |mask, lane| mask | 1 << lane);
    let policy = InactiveSourcePolicy::from_fields(instr);
    if policy.bound_control {
        return enabled_lanes;
    }
    let readable_lanes = if policy.fetch_inactive { registers.all_lanes } else { registers.exec };
    enabled_lanes & gather_lanes(registers, &Word::new_uniform(0), readable_lanes, decode_dpp_control(instr)).1
}

/// Returns true if operand `index` of `instr` only selects source lanes or supplies the result of disabled lanes.
pub(super) fn is_dpp_control(instr: Instr, index: usize) -> bool {
    use OpName::*;
    let name = instr.get_desc().get_operand_info(index).and_then(|info| info.get_name());
    instr.has_property(Flag::Dpp) && matches!(name, Some(Old | DppCtrl | Dpp8 | RowMask | BankMask | BoundCtrl | Fi))
}

/// Returns the function from a lane to its source lane for the DPP instruction `instr`.
fn decode_dpp_control(instr: Instr) -> impl Fn(usize) -> Option<usize> + use<> {
    let is_dpp8 = instr.get_desc().has_operand(OpName::Dpp8);
    let control = instr.get_named_imm(if is_dpp8 { OpName::Dpp8 } else { OpName::DppCtrl }) as usize;
    move |lane| match is_dpp8 {
        true => Some(lane & !7 | control >> (3 * (lane & 7)) & 7),
        false => get_dpp_source(control, lane),
    }
}

/// Returns the source lane of `lane` for the `dpp_ctrl` value `control`.
fn get_dpp_source(control: usize, lane: usize) -> Option<usize> {
    let (row, column, amount) = (lane & !15, lane & 15, control & 15);
    match control {
        0..=0xff => Some(lane & !3 | control >> (2 * (lane & 3)) & 3),
        0x101..=0x10f => (column + amount < 16).then_some(lane + amount),
        0x111..=0x11f => column.checked_sub(amount).map(|column| row + column),
        0x121..=0x12f => Some(row + (column + 16 - amount) % 16),
        0x130 => Some(lane + 1),
        0x134 => Some((lane + 1) % 64),
        0x138 => lane.checked_sub(1),
        0x13c => Some((lane + 63) % 64),
        0x140 => Some(lane ^ 15),
        0x141 => Some(lane ^ 7),
        0x142 => row.checked_sub(1),
        0x143 => (lane >= 32).then_some(31),
        0x150..=0x15f => Some(row + amount),
        0x160..=0x16f => Some(lane ^ amount),
        _ => None,
    }
}

/// Returns the operand that supplies the result in the lanes that the DPP instruction `instr` disables.
pub(crate) fn get_old_operand(instr: Instr) -> Option<Operand> {
    instr.get_named_operand(OpName::Old).or(instr.get_named_operand(OpName::Src2))
}
