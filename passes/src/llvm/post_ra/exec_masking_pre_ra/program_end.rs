//! Erases the instructions that only write registers before `S_ENDPGM`.

use mir::target::{op, reg};
use mir::{BlockId, Function, Instr, InstrId};

use crate::Context;
use crate::utils::lowered::iter_block_backward;

/// If `exit` ends the program, erases instructions backward from its end, and into each predecessor with no other
/// successor, up to the last one with an effect.
pub(super) fn erase_trailing_instrs(func: &mut Function, context: &mut Context, exit: BlockId) {
    let is_end = |last: Instr| last.opcode() == op::S_ENDPGM && last.operands().len() == 1;
    let mut worklist = Vec::from_iter(iter_block_backward(func, exit).next().is_some_and(is_end).then_some(exit));
    while let Some(block) = worklist.pop() {
        let mut instrs = iter_block_backward(func, block).peekable();
        instrs.next_if(|last| matches!(last.opcode(), op::S_ENDPGM | op::S_BRANCH) && (block == exit) == is_end(*last));
        let dead_instrs: Vec<InstrId> = std::iter::from_fn(|| instrs.next_if(|&instr| only_writes_registers(instr)))
            .map(|instr| instr.id)
            .collect();
        let is_whole_block = instrs.next().is_none();
        drop(instrs);
        for id in dead_instrs {
            if !context.fire("program-end") {
                return;
            }
            func.erase(id);
        }
        if is_whole_block {
            func.set_live_in(block, reg::SCC, false);
            let predecessors = func.get_block(block).predecessors().iter();
            worklist.extend(predecessors.filter(|&&predecessor| func.get_block(predecessor).get_edges().len() == 1));
        }
    }
}

fn only_writes_registers(instr: Instr) -> bool {
    let is_pure_asm =
        || instr.opcode() == op::INLINEASM && !instr.has_side_effects() && !instr.may_store() && !instr.may_load();
    let is_mask_update = instr.opcode().get_non_terminator_form().is_some();
    instr.is_safe_to_delete() || !instr.is_in_bundle() && (is_mask_update || is_pure_asm())
}
