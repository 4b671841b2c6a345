//! Erases the copies whose destination is not read.

use mir::{BlockId, Function, InstrId, Properties, RegOperand};

use crate::Context;
use crate::utils::inactive_lanes::collect_retained_defs;
use crate::utils::lowered::{BlockLiveness, iter_block_backward};

pub(super) fn erase_dead_copies(func: &mut Function, context: &mut Context, blocks: &[BlockId]) {
    let liveness = BlockLiveness::default();
    let mut dead_copies: Vec<_> = blocks.iter().flat_map(|&block| find_unread_copies(func, &liveness, block)).collect();
    if !dead_copies.is_empty() {
        let retained = collect_retained_defs(func, |block| liveness.collect_live_outs(func, block));
        dead_copies.retain(|id| !retained.contains(id));
    }
    dead_copies.into_iter().filter(|_| context.fire("dead-copy")).for_each(|id| func.erase(id));
}

/// Returns the copies of `block` whose destination is not live, in program order.
fn find_unread_copies(func: &Function, liveness: &BlockLiveness, block: BlockId) -> Vec<InstrId> {
    let mut live = liveness.collect_live_outs(func, block);
    if !func.get_block(block).get_edges().is_empty() && !func.properties.contains(Properties::TRACKS_LIVENESS) {
        live.insert_all();
    }
    let mut copies = Vec::new();
    for instr in iter_block_backward(func, block) {
        let is_needed =
            |def: RegOperand| def.reg.as_phys_reg().is_some_and(|reg| live.overlaps_reg(reg) || func.is_reserved(reg));
        if instr.as_copy().is_some_and(|(dst, src)| !dst.reg.overlaps_reg(src.reg))
            && !instr.is_in_bundle()
            && !instr.iter_defs().any(is_needed)
        {
            copies.push(instr.id);
        }
        // A dead copy keeps its source live, as in llc.
        live.step_backward(instr);
    }
    copies.reverse();
    copies
}
