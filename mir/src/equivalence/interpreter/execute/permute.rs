//! The `V_PERMLANE*` and `DS_BPERMUTE` instructions.

use smallvec::SmallVec;

use super::gather::{InactiveSourcePolicy, gather_lanes};
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{Shadow, Word, find_first_lane};
use crate::target::{Generation, OpName, family};
use crate::{Instr, Operand};

/// Executes `instr` if it is a permutation other than DPP. Returns `None` otherwise.
pub(crate) fn run_permutation(registers: &mut RegisterFile, instr: Instr) -> Option<()> {
    let result = match instr.get_family() {
        family::DS_BPERMUTE_B32 => run_backward_permute(registers, instr),
        family::V_PERMLANE16_B32 | family::V_PERMLANE16_VAR_B32 => permute_rows(registers, instr, 0)?,
        family::V_PERMLANEX16_B32 | family::V_PERMLANEX16_VAR_B32 => permute_rows(registers, instr, 16)?,
        family::V_PERMLANE16_SWAP_B32 => swap_rows(registers, instr, 16)?,
        family::V_PERMLANE32_SWAP_B32 => swap_rows(registers, instr, 32)?,
        // In wave32 it is a no-op.
        family::V_PERMLANE64_B32 if instr.func.subtarget.is_wave32() => return Some(()),
        family::V_PERMLANE64_B32 => permute_lanes(
            registers,
            instr.get_named_operand(OpName::Src0)?,
            None,
            InactiveSourcePolicy::FETCH_INACTIVE,
            |lane| Some(lane ^ 32),
        ),
        family::V_PERMLANE_BCAST_B32
        | family::V_PERMLANE_UP_B32
        | family::V_PERMLANE_DOWN_B32
        | family::V_PERMLANE_XOR_B32 => permute_groups(registers, instr)?,
        family::V_PERMLANE_IDX_GEN_B32 => {
            let (width, width_shadow) = read_group_width(registers, instr.get_named_operand(OpName::Src1)?);
            let index = registers.read_operand(instr.get_named_operand(OpName::Src0)?, 32).swap_remove(0);
            let get_address = |lane: usize| 4 * (lane / width * width + index.get_lane(lane) as usize % width) as u32;
            Word::from_fn(registers.exec, get_address)
                .with_shadow(index.shadow.union(width_shadow).propagate_to_all_bits())
        }
        _ => return None,
    };
    registers.write_register(instr.get_dst()?, SmallVec::from([result]), 32);
    Some(())
}

fn run_backward_permute(registers: &mut RegisterFile, instr: Instr) -> Word {
    let (address, data) = (
        registers.read_operand(instr.get_operand(1), 32).swap_remove(0),
        registers.read_operand(instr.get_operand(2), 32),
    );
    let (offset, subtarget) = (instr.get_named_imm(OpName::Offset) as u32, &instr.func.subtarget);
    let stays_in_half = (Generation::Gfx10..Generation::Gfx12).contains(&subtarget.generation());
    let width = if stays_in_half { 32 } else { subtarget.get_wave_size() as usize };
    let get_source =
        |lane: usize| Some(lane / width * width + address.get_lane(lane).wrapping_add(offset) as usize / 4 % width);
    add_control_shadow(gather_lanes(registers, &data[0], registers.exec, get_source).0, address.shadow)
}

/// Evaluates `V_PERMLANE16` or `V_PERMLANEX16`. Each lane reads a column of the row that contains `lane ^ row_flip`.
fn permute_rows(registers: &mut RegisterFile, instr: Instr, row_flip: usize) -> Option<Word> {
    let low = registers.read_operand(instr.get_named_operand(OpName::Src1)?, 32).swap_remove(0);
    let columns = match instr.get_named_operand(OpName::Src2) {
        Some(high) => {
            let halves = [low, registers.read_operand(high, 32).swap_remove(0)];
            let get_column = |lane: usize| halves[lane / 8 % 2].get_lane(lane) >> (4 * (lane % 8));
            Word::from_fn(registers.exec, get_column).with_shadow(Shadow::from_words(&halves))
        }
        None => low.map_bits_and_shadow(|column| column & 15),
    };
    let get_source = |lane: usize| Some(lane & !15 ^ row_flip | columns.get_lane(lane) as usize & 15);
    let policy = InactiveSourcePolicy::from_op_sel(instr);
    let result = permute_lanes(
        registers,
        instr.get_named_operand(OpName::Src0)?,
        instr.get_named_operand(OpName::VdstIn),
        policy,
        get_source,
    );
    Some(add_control_shadow(result, columns.shadow))
}

/// Swaps the odd rows of the first operand with the even rows of the second. Writes the second result and returns
/// the first.
fn swap_rows(registers: &mut RegisterFile, instr: Instr, row_width: usize) -> Option<Word> {
    let (first, second) = (instr.get_named_operand(OpName::VdstIn)?, instr.get_named_operand(OpName::Src0)?);
    let odd_rows = (0..64).filter(|lane| lane & row_width != 0).fold(0, |mask, lane| mask | 1 << lane);
    let [first_result, second_result] =
        [(first, second, odd_rows), (second, first, !odd_rows)].map(|(own_operand, other, swapped_lanes)| {
            let policy = InactiveSourcePolicy::from_fields(instr);
            let swapped = permute_lanes(registers, other, Some(own_operand), policy, |lane| Some(lane ^ row_width));
            swapped.blend_lanes(&registers.read_operand(own_operand, 32)[0], swapped_lanes, u32::MAX)
        });
    registers.write_register(instr.get_reg(1)?, SmallVec::from([second_result]), 32);
    Some(first_result)
}

/// Evaluates a shuffle within groups of lanes. A lane whose source is out of range reads its own value.
fn permute_groups(registers: &mut RegisterFile, instr: Instr) -> Option<Word> {
    let selector_word = registers.read_operand(instr.get_named_operand(OpName::Src1)?, 32)[0]
        .broadcast_lane(find_first_lane(registers.exec));
    let (width, width_shadow) = read_group_width(registers, instr.get_named_operand(OpName::Src2)?);
    let selector = selector_word.get_lane(0) as usize;
    let get_source = |lane: usize| {
        let start = lane / width * width;
        let source = match instr.get_family() {
            family::V_PERMLANE_BCAST_B32 => Some(start + selector % width),
            family::V_PERMLANE_UP_B32 => lane.checked_sub(selector).filter(|&source| source >= start),
            family::V_PERMLANE_DOWN_B32 => lane.checked_add(selector),
            _ => Some(lane ^ selector),
        };
        Some(source.filter(|&source| source < start + width).unwrap_or(lane))
    };
    let result = permute_lanes(
        registers,
        instr.get_named_operand(OpName::Src0)?,
        None,
        InactiveSourcePolicy::FETCH_INACTIVE,
        get_source,
    );
    Some(add_control_shadow(result, selector_word.shadow.union(width_shadow)))
}

/// Returns the number of lanes in a group. A width that is not a power of two selects the entire wave.
fn read_group_width(registers: &mut RegisterFile, operand: Operand) -> (usize, Shadow) {
    let word = registers.read_operand(operand, 32)[0].broadcast_lane(find_first_lane(registers.exec));
    let (width, lane_count) = (word.get_lane(0), registers.all_lanes.count_ones());
    (if width.is_power_of_two() { width.min(lane_count) } else { lane_count } as usize, word.shadow)
}

/// Returns, in each active lane, `data` of the lane that `get_source` selects, or else 0 or `old`, according to `policy`.
fn permute_lanes(
    registers: &mut RegisterFile,
    data: Operand,
    old: Option<Operand>,
    policy: InactiveSourcePolicy,
    get_source: impl Fn(usize) -> Option<usize>,
) -> Word {
    let readable_lanes = if policy.fetch_inactive { registers.all_lanes } else { registers.exec };
    let data = if policy.fetch_inactive { registers.read_all_lanes(data) } else { registers.read_operand(data, 32) };
    let (result, fetched_lanes) = gather_lanes(registers, &data[0], readable_lanes, get_source);
    if policy.bound_control || fetched_lanes == registers.exec {
        return result;
    }
    result.blend_lanes(&registers.read_operand_or_undef(old, 32)[0], fetched_lanes, u32::MAX)
}

/// Marks the lanes of `result` undefined in which the control that selects the source lane is undefined.
fn add_control_shadow(mut result: Word, control: Shadow) -> Word {
    result.shadow = result.shadow.union(control.propagate_to_all_bits());
    result
}
