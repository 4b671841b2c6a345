//! Instructions that read or write individual lanes, and those that initialize EXEC and M0.

use smallvec::SmallVec;

use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{LaneMask, Shadow, Value, Word, find_first_lane};
use crate::target::{OpName, family, op, reg};
use crate::{Instr, Operand};

/// Executes `instr` if it is one of the instructions of this module. Returns `None` otherwise.
pub(crate) fn run_cross_lane(registers: &mut RegisterFile, instr: Instr) -> Option<()> {
    let get_operand = |index: usize| instr.operands().get(index).copied();
    let get_last_operand = || instr.get_explicit_operands().last().copied();
    match (instr.get_family(), instr.get_intrinsic_name()) {
        (family::V_READFIRSTLANE_B32 | family::G_AMDGPU_READANYLANE, _) | (_, Some("llvm.amdgcn.readfirstlane")) => {
            let value = read_single_lane(registers, get_last_operand()?, find_first_lane(registers.exec));
            registers.write_register(instr.get_dst()?, value, registers.get_operand_bits(instr.get_dst()?));
        }
        (family::V_READLANE_B32 | family::SI_RESTORE_S32_FROM_VGPR, _) => {
            let (lane, shadow) = read_lane_index(registers, get_operand(2)?);
            let word = read_single_lane(registers, get_operand(1)?, lane).swap_remove(0);
            registers.write_register(
                instr.get_dst()?,
                SmallVec::from([word.clone().with_shadow(word.shadow.union(shadow))]),
                32,
            );
        }
        (family::V_WRITELANE_B32 | family::SI_SPILL_S32_TO_VGPR, _) => {
            let (lane, shadow) = read_lane_index(registers, get_operand(2)?);
            let new = registers.read_operand(get_operand(1)?, 32)[0].broadcast_lane(find_first_lane(registers.exec));
            let word = new.blend_lanes(&registers.read_all_lanes(get_operand(3)?)[0], 1 << lane, u32::MAX);
            registers.write_lanes(
                instr.get_dst()?,
                SmallVec::from([word.clone().with_shadow(word.shadow.union(shadow))]),
                registers.all_lanes,
            );
        }
        (family::V_SET_INACTIVE_B32, _) => {
            let (active, inactive) = (
                registers.read_operand(instr.get_named_operand(OpName::Src0)?, 32),
                registers.read_all_lanes(instr.get_named_operand(OpName::Src1)?),
            );
            let lanes = get_saved_exec_operand(instr).map_or(registers.exec, |mask| registers.read_mask(mask).bits);
            let word = active[0].blend_lanes(&inactive[0], lanes, u32::MAX);
            registers.write_lanes(instr.get_dst()?, SmallVec::from([word]), registers.all_lanes);
        }
        (family @ (family::V_MBCNT_LO_U32_B32 | family::V_MBCNT_HI_U32_B32), _)
            if !instr.get_desc().has_operand(OpName::Old) =>
        {
            let shift = if family == family::V_MBCNT_LO_U32_B32 { 0 } else { 32 };
            let lower_lanes = Word::from_fn(registers.all_lanes, |lane| (((1u64 << lane) - 1) >> shift) as u32);
            let count = registers.read_operand(instr.get_named_operand(OpName::Src0)?, 32)[0]
                .zip_lanes(&lower_lanes, |mask, lower_lanes| (mask & lower_lanes).count_ones());
            let sum = count
                .zip_lanes(&registers.read_operand(instr.get_named_operand(OpName::Src1)?, 32)[0], u32::wrapping_add);
            registers.write_register(
                instr.get_dst()?,
                SmallVec::from([sum.clone().with_shadow(sum.shadow.propagate_to_all_bits())]),
                32,
            );
        }
        (_, Some("llvm.amdgcn.ballot")) => {
            let mask = registers.read_mask(get_last_operand()?).restrict_to_lanes(registers.exec);
            registers.write_mask(instr.get_dst()?, mask);
        }
        (family::SI_INIT_M0, _) => {
            let value = registers.read_operand(get_operand(0)?, 32);
            registers.write_register(reg::M0.into(), value, 32);
        }
        (family::SI_INIT_EXEC, _) => registers.set_exec(LaneMask::new(get_operand(0)?.as_imm()? as u64)),
        (family::ENTER_STRICT_WWM, _) => {
            registers.write_mask(instr.get_dst()?, LaneMask::new(registers.exec));
            registers.set_exec(LaneMask::new(registers.all_lanes));
        }
        _ => return None,
    }
    Some(())
}

fn read_single_lane(registers: &mut RegisterFile, operand: Operand, lane: usize) -> Value {
    let value = match operand.as_reg() {
        Some(reg) if registers.exec >> lane & 1 == 0 => registers.read_lanes(reg, 1 << lane),
        _ => registers.read_operand(operand, 32),
    };
    value.iter().map(|word| word.broadcast_lane(lane)).collect()
}

/// Returns the lane index in the scalar `operand`, and the shadow that it contributes to the result.
fn read_lane_index(registers: &mut RegisterFile, operand: Operand) -> (usize, Shadow) {
    let index = registers.read_operand(operand, 32)[0].broadcast_lane(find_first_lane(registers.exec));
    ((index.get_lane(0) % registers.all_lanes.count_ones()) as usize, index.shadow.propagate_to_all_bits())
}

/// Returns the operand of `V_SET_INACTIVE_B32` that holds the active lanes, once `si-wqm` has defined it.
pub(crate) fn get_saved_exec_operand(instr: Instr) -> Option<Operand> {
    let mask = instr.get_named_operand(OpName::Src2).filter(|mask| !mask.is_undef())?;
    let def = mask.as_vreg().and_then(|vreg| instr.func.get_vreg_def(vreg));
    def.is_none_or(|def| def.opcode() != op::IMPLICIT_DEF).then_some(mask)
}
