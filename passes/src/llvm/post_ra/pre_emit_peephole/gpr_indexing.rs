//! Merges consecutive regions of VGPR indexing that have the same index and mode.

use mir::target::{Flag, op, reg};
use mir::{BlockId, Function, Instr, InstrId};

use crate::Context;
use crate::utils::lowered::iter_between;

/// The maximum number of instructions from one `S_SET_GPR_IDX_ON` to the next, as in llc.
const MAX_DISTANCE: usize = 20;

pub(super) fn merge_regions(func: &mut Function, context: &mut Context, block: BlockId) {
    let instrs = func.iter_instrs(block).filter(|instr| !instr.opcode().is_debug()).enumerate();
    let starts: Vec<_> = instrs
        .filter(|entry| entry.1.opcode() == op::S_SET_GPR_IDX_ON)
        .map(|(position, instr)| (position, instr.id))
        .collect();
    // The start of the current region, the position of the last start in it, and the instruction before that one.
    let mut region: Option<(InstrId, usize, InstrId)> = None;
    for (position, id) in starts {
        let merge = region.filter(|region| position - region.1 <= MAX_DISTANCE).and_then(|(first, _, checked)| {
            Some((first, collect_redundant_ends(func.get_instr(first), func.get_instr(checked), func.get_instr(id))?))
        });
        region = Some(match merge.filter(|_| context.fire("index-region")) {
            Some((first, ends)) => {
                ends.into_iter().for_each(|end| func.erase(end));
                let checked = func.get_instr(id).find_previous_non_debug().map_or(first, |previous| previous.id);
                func.erase(id);
                (first, position, checked)
            }
            None => (id, position, id),
        });
    }
}

/// Returns each `S_SET_GPR_IDX_OFF` between `checked` and `second`, if the indexing that `first` enables can stay on
/// until `second`. It is known to be on after `checked`.
fn collect_redundant_ends(first: Instr, checked: Instr, second: Instr) -> Option<Vec<InstrId>> {
    let operand_pairs = || first.operands().iter().zip(second.operands());
    let is_identical = first.operands().len() == second.operands().len()
        && operand_pairs().all(|(&lhs, &rhs)| lhs.can_replace(rhs) || lhs.is_implicit() && lhs.is_same_as(rhs));
    let index = first.get_reg(0).map(|index| index.reg);
    let mut ends = Vec::new();
    for instr in iter_between(checked, second).filter(|instr| instr.opcode() != op::BUNDLE) {
        match instr.opcode() {
            op::S_SET_GPR_IDX_OFF => ends.push(instr.id),
            _ if instr.modifies_register(reg::M0) || index.is_some_and(|index| instr.modifies_register(index)) => {
                return None;
            }
            op::V_MOV_B32_indirect_read | op::V_MOV_B32_indirect_write if ends.is_empty() => {}
            op::S_NOP | op::S_WAITCNT => {}
            // The enable bit is part of MODE.
            _ if instr.has_side_effects() || instr.has_property(Flag::Call) || instr.opcode().is_inline_asm() => {
                return None;
            }
            _ if instr.modifies_register(reg::MODE) || instr.reads_register(reg::MODE) => return None,
            _ if instr.iter_regs().any(|(_, operand)| instr.func.is_vector_reg(operand.reg)) => return None,
            _ => {}
        }
    }
    is_identical.then_some(ends)
}
