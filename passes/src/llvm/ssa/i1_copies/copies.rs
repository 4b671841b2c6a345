//! Lowers the copies from and to booleans.

use itertools::Itertools;
use mir::target::op;
use mir::{Function, InsertPoint, Instr, InstrId, OperandRef, RegFlags, RegOperand, VReg};

use super::lane_masks::{build_merge, get_mask_class, insert_merge, is_lane_mask};
use super::regions::RegionFinder;
use crate::Context;

/// Replaces each copy from a boolean to a VGPR with a select. Returns the selects.
pub(super) fn lower_copies_from_booleans(func: &mut Function, context: &mut Context) -> Vec<InstrId> {
    let is_to_vgpr = |(dst, source): &(RegOperand, RegOperand)| {
        func.is_boolean(source.reg) && !func.is_boolean(dst.reg) && !is_lane_mask(func, *dst)
    };
    let copies =
        func.iter_all_instrs().filter_map(|instr| Some((instr.id, instr.as_copy().filter(is_to_vgpr)?))).collect_vec();
    let mut selects = Vec::new();
    for (id, (dst, source)) in copies {
        let select = func.build_instr(op::V_CNDMASK_B32_e64).add_operand(dst).with_sources([
            0.into(),
            (-1).into(),
            source.as_use().into(),
        ]);
        selects.push(func.replace(id, select));
        context.count_rewrite("copy-to-vgpr");
    }
    selects
}

pub(super) fn lower_copies_to_booleans(func: &mut Function, context: &mut Context, regions: &RegionFinder) {
    let get_result = |instr: Instr| {
        let result = instr.get_dst_vreg().filter(|&result| func.is_boolean(result))?;
        matches!(instr.opcode(), op::COPY | op::IMPLICIT_DEF).then_some((instr.id, result))
    };
    for (id, result) in func.iter_all_instrs().filter_map(get_result).collect_vec() {
        if func.count_uses(result) == 0 {
            func.erase(id);
        } else {
            func.set_reg_class(result, get_mask_class(func));
            lower_copy(func, regions, id, result);
        }
        context.count_rewrite("copy-to-boolean");
    }
}

fn lower_copy(func: &mut Function, regions: &RegionFinder, id: InstrId, result: VReg) -> Option<()> {
    let (block, (_, source)) = (func.get_instr(id).get_block(), func.get_instr(id).as_copy()?);
    let mut mask = source.without_flags(RegFlags::KILL);
    // A 32-bit physical register is an argument or a result, which has the boolean as an integer.
    let is_integer = source
        .reg
        .as_phys_reg()
        .is_some_and(|reg| reg.get_bit_width() == 32 && !func.is_reserved(reg) && reg != func.subtarget.get_vcc());
    if is_integer || !func.is_boolean(source.reg) && !is_lane_mask(func, source) {
        mask = func.create_vreg(get_mask_class(func)).into();
        let compare =
            func.build_instr(op::V_CMP_NE_U32_e64).add_def(mask).with_sources([source.as_use().into(), 0.into()]);
        func.insert(InsertPoint::Before(id), compare);
        mask = mask.with_flags(source.flags & RegFlags::KILL);
    }
    func.set_operand(OperandRef { instr: id, index: 1 }, mask);
    let mut updater = regions.find_cycle_region(func, block, result, &[])?.create_updater(func);
    updater.add_def(block, result);
    let previous = updater.get_live_in_value(func, block);
    let instrs = build_merge(func, result, previous, mask);
    insert_merge(func, InsertPoint::Before(id), instrs);
    func.erase(id);
    Some(())
}
