//! Lowers the PHIs of booleans.

use itertools::Itertools;
use mir::target::{class, op};
use mir::{BlockId, Function, Instr, InstrBuilder, InstrId, OperandRef, RegOperand, VReg};
use slotmap::SecondaryMap;

use super::lane_masks::{build_merge, find_merge_point, get_mask_class, insert_merge, is_lane_mask};
use super::regions::RegionFinder;
use crate::Context;
use crate::utils::motion::get_use_point;

pub(super) fn lower_phis(func: &mut Function, context: &mut Context, regions: &RegionFinder) {
    let phis = func.iter_blocks().flat_map(|block| func.iter_phis(block));
    let ids = phis
        .filter(|phi| phi.get_dst_vreg().is_some_and(|result| func.is_boolean(result)))
        .map(|phi| phi.id)
        .collect_vec();
    let positions: SecondaryMap<BlockId, usize> =
        regions.analyses.get_dominators(func).get_preorder().iter().copied().zip(0..).collect();
    ids.iter().for_each(|&id| _ = copy_for_uses_after_loop(func, regions, id));
    for id in ids {
        let mut incoming = collect_incoming_masks(func.get_instr(id), regions);
        // A merge can then fold the constant that a dominating block defines.
        incoming.sort_by_key(|entry| positions.get(entry.1).copied());
        lower_phi(func, regions, id, &incoming);
        context.count_rewrite("phi");
    }
}

/// Makes the uses of the PHI `id` after its divergent loop read a copy of it. The lowered PHI receives the next
/// iteration's value even in the lanes that exit, whereas the lowered copy preserves those lanes.
fn copy_for_uses_after_loop(func: &mut Function, regions: &RegionFinder, id: InstrId) -> Option<()> {
    let (result, block) = (func.get_instr(id).get_dst_vreg()?, func.get_instr(id).get_block());
    regions.analyses.get_loops(func).is_loop_header(block).then_some(())?;
    let epochs = regions.analyses.get_exec_epochs(func);
    let is_after_loop = |&use_ref: &OperandRef| {
        epochs.may_be_temporally_divergent(block, block, func.resolve_insert_point(get_use_point(func, use_ref)).0)
    };
    let uses = Some(func.iter_uses(result).filter(is_after_loop).collect_vec()).filter(|uses| !uses.is_empty())?;
    let copy = func.create_vreg(class::VREG_1);
    func.insert(func.get_point_after_phis(block), InstrBuilder::build_copy(copy, result));
    uses.into_iter().for_each(|use_ref| func.set_reg(use_ref, copy));
    Some(())
}

/// Returns each defined value of `phi` with its predecessor, looking through the copy from a lane mask.
fn collect_incoming_masks(phi: Instr, regions: &RegionFinder) -> Vec<(VReg, BlockId)> {
    let (func, epochs) = (phi.func, regions.analyses.get_exec_epochs(phi.func));
    let find_mask = |(_, value, from): (usize, RegOperand, BlockId)| {
        let vreg = value.as_full_vreg().filter(|_| value.reads_reg())?;
        let def = func.get_vreg_def(vreg).filter(|def| def.opcode() != op::IMPLICIT_DEF)?;
        let source = def.as_copy().map(|copy| copy.1).filter(|&source| {
            // After a divergent loop, only the copy is sure to have each lane's last value.
            let source_def = source.reg.as_vreg().and_then(|source| func.get_vreg_def(source));
            let may_change =
                |source_def: Instr| epochs.may_be_temporally_divergent(source_def.get_block(), def.get_block(), from);
            source.reads_reg()
                && (func.is_boolean(source.reg) || is_lane_mask(func, source))
                && !(func.is_boolean(vreg) && source_def.is_some_and(may_change))
        });
        Some((source.and_then(RegOperand::as_full_vreg).unwrap_or(vreg), from))
    };
    phi.iter_incoming().filter_map(find_mask).unique_by(|entry| entry.1).collect()
}

fn lower_phi(func: &mut Function, regions: &RegionFinder, id: InstrId, incoming: &[(VReg, BlockId)]) -> Option<()> {
    let (result, block, class) =
        (func.get_instr(id).get_dst_vreg()?, func.get_instr(id).get_block(), get_mask_class(func));
    func.set_reg_class(result, class);
    let blocks = incoming.iter().map(|entry| entry.1).collect_vec();
    let region = regions
        .find_cycle_region(func, block, result, &blocks)
        .unwrap_or_else(|| regions.find_join_region(func, block, &blocks));
    let mut updater = region.create_updater(func);
    let mut merges = Vec::new();
    for &(mask, from) in incoming {
        let merged = (!region.sources.contains(&from)).then(|| func.create_vreg(class));
        updater.add_def(from, merged.unwrap_or(mask));
        merges.extend(merged.map(|merged| (merged, mask, from)));
    }
    for (merged, mask, from) in merges {
        let previous = updater.get_live_in_value(func, from);
        let instrs = build_merge(func, merged, previous, mask.into());
        let new_ids = insert_merge(func, find_merge_point(func, from, &instrs), instrs);
        new_ids.into_iter().for_each(|new| func.drop_debug_location(new));
    }
    let value = updater.get_live_in_value(func, block);
    if value == result {
        return Some(());
    }
    func.erase(id);
    // As in llc, the value takes the name of the result, unless that would change its final class or the live-ins.
    let is_pending_phi = func.is_boolean(value) && func.get_vreg_def(value).is_some_and(|def| def.opcode().is_phi());
    let is_renamable = (is_pending_phi || func.get_reg_class(value) == Some(class))
        && func.info.live_ins.iter().all(|entry| entry.1 != Some(value));
    let (old, new) = if is_renamable { (value, result) } else { (result, value) };
    func.replace_reg_with(old, new);
    func.clear_kill_flags(new);
    Some(())
}
