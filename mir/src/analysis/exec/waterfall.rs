//! Recognizes waterfall loops, whose explicit defs of EXEC are as structured as the control flow pseudos: each lane
//! runs the body once, and all of them are enabled again after the loop.

use itertools::Itertools;

use super::writes::ExecWrites;
use crate::target::{family, op};
use crate::{BlockId, Function, Instr, InstrId, Operand, RegOperand};

/// The defs of EXEC of one waterfall loop.
pub(super) struct WaterfallLoop {
    /// The blocks whose defs select the lanes of each iteration. They may be the same.
    pub(super) blocks: [BlockId; 2],
    /// The def after the loop that restores the initial lanes.
    pub(super) restore: InstrId,
}

impl WaterfallLoop {
    /// Returns the waterfall loop that ends with the block `latch`.
    pub(super) fn from_latch(func: &Function, exec_writes: &ExecWrites, latch: BlockId) -> Option<WaterfallLoop> {
        let branch = func.iter_terminators_backward(latch).find(|instr| instr.opcode() == op::SI_WATERFALL_LOOP)?;
        let header = branch.get_operand(0).as_block()?;
        let preheader =
            *func.get_block(header).predecessors().iter().filter(|&&from| from != latch).exactly_one().ok()?;
        let exit = func.get_block(latch).iter_successors().filter(|&next| next != header).exactly_one().ok()?;
        let is_straight = header == latch
            || func.get_block(latch).predecessors() == [header] && func.get_block(header).get_edges().len() == 1;
        (is_straight && func.get_block(exit).predecessors() == [latch]).then_some(())?;

        let iter_writes =
            |block| exec_writes.get_block_writes(func, block).writes.iter().map(|write| func.get_instr(write.0));
        let is_exec = |operand: Operand| operand.as_phys_reg() == Some(func.subtarget.get_exec());
        let get_def =
            |operand: Operand| func.get_vreg_def(operand.as_reg().filter(|used| used.reads_reg())?.as_full_vreg()?);
        let is_move = |instr: Instr| {
            matches!(instr.opcode(), op::COPY | op::S_MOV_B32 | op::S_MOV_B64 | op::S_MOV_B32_term | op::S_MOV_B64_term)
        };
        let is_initial_exec = |operand| {
            get_def(operand).is_some_and(|save| {
                is_move(save)
                    && is_exec(save.get_operand(1))
                    && save.get_block() == preheader
                    && iter_writes(preheader).next_back().is_none_or(|write| write.is_before(save))
            })
        };
        let mut filters = [header, latch].into_iter().dedup().flat_map(iter_writes).collect_vec();
        let update = filters.pop().filter(|update| update.is_before(branch))?;
        let selects_remaining_lanes = match update.opcode() {
            op::S_XOR_B32_term | op::S_XOR_B64_term => {
                let save = get_def(update.get_operand(2))?;
                is_exec(update.get_operand(0))
                    && is_exec(update.get_operand(1))
                    && matches!(save.get_family(), family::S_AND_SAVEEXEC_B32 | family::S_AND_SAVEEXEC_B64)
                    && filters.iter().map(|filter| filter.id).eq([save.id])
            }
            _ if update.opcode().name().starts_with("S_ANDN2_WREXEC") => {
                let phi =
                    get_def(update.get_operand(1)).filter(|phi| phi.opcode().is_phi() && phi.get_block() == header)?;
                let is_remaining = |(_, value, from): (usize, RegOperand, BlockId)| match from == latch {
                    true => get_def(value.into()).is_some_and(|def| def.id == update.id),
                    false => is_initial_exec(value.into()),
                };
                phi.iter_incoming().all(is_remaining)
                    && filters.iter().all(|filter| filter.opcode().name().starts_with("V_CMPX"))
            }
            _ => false,
        };
        let restore =
            iter_writes(exit).next().filter(|&restore| is_move(restore) && is_exec(restore.get_operand(0)))?;
        (selects_remaining_lanes && is_initial_exec(restore.get_operand(1)))
            .then_some(WaterfallLoop { blocks: [header, latch], restore: restore.id })
    }
}
