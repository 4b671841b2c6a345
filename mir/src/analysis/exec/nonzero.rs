//! Finds the program points at which EXEC is nonzero. Only there is `mask & exec != 0` a valid test of a uniform mask.

use std::sync::Arc;

use super::writes::ExecWrites;
use crate::target::{op, reg};
use crate::{BlockId, Function, Instr};

/// The maximum number of instructions that a query searches for the previous def of EXEC.
const SCAN_LIMIT: usize = 400;

/// The program points at which at least one lane is active.
pub struct NonzeroExec {
    /// Indexed by block number.
    may_be_empty_on_entry: Vec<bool>,
    exec_writes: Arc<ExecWrites>,
}

impl NonzeroExec {
    /// Propagates a possibly zero EXEC through the CFG of `func`.
    pub fn compute(func: &Function, exec_writes: Arc<ExecWrites>) -> NonzeroExec {
        let mut lanes = NonzeroExec { may_be_empty_on_entry: vec![false; func.count_blocks()], exec_writes };
        let mut worklist: Vec<BlockId> = func.iter_blocks().collect();
        while let Some(block) = worklist.pop() {
            for next in func.get_block(block).iter_successors() {
                if lanes.may_be_empty_on_edge(func, block, next)
                    && !std::mem::replace(&mut lanes.may_be_empty_on_entry[func.get_block(next).number()], true)
                {
                    worklist.push(next);
                }
            }
        }
        lanes
    }

    fn may_be_empty_on_edge(&self, func: &Function, from: BlockId, to: BlockId) -> bool {
        let branch_result =
            func.iter_terminators_backward(from).find(|instr| instr.reads_register(reg::EXEC)).and_then(|branch| {
                let is_taken = branch.operands().iter().any(|operand| operand.as_block() == Some(to));
                match branch.opcode() {
                    _ if func.get_block(from).iter_successors().len() != 2 => None,
                    op::SI_IF | op::SI_ELSE | op::S_CBRANCH_EXECZ => Some(is_taken),
                    op::SI_LOOP | op::S_CBRANCH_EXECNZ => Some(!is_taken),
                    _ => None,
                }
            });
        branch_result.unwrap_or_else(|| self.may_be_empty_after(func, from, func.iter_instrs(from).rev()))
    }

    /// Returns true if EXEC may be zero after `earlier`, a prefix of the instructions of `block` in reverse order.
    fn may_be_empty_after<'f>(
        &self,
        func: &Function,
        block: BlockId,
        earlier: impl Iterator<Item = Instr<'f>>,
    ) -> bool {
        let writes_exec = !self.exec_writes.get_block_writes(func, block).writes.is_empty();
        for (distance, instr) in
            earlier.take_while(|_| writes_exec).filter(|instr| !instr.opcode().is_debug()).enumerate()
        {
            if instr.find_def_index(reg::EXEC).is_some() {
                // After a kill, the end of an `if` may have no lane to re-enable.
                return instr.opcode() != op::SI_END_CF || self.exec_writes.has_unstructured_writes();
            } else if distance == SCAN_LIMIT {
                return true;
            }
        }
        self.may_be_empty_on_entry[func.get_block(block).number()]
    }

    /// Returns true if EXEC is nonzero at `instr` on every path.
    pub fn has_active_lane(&self, instr: Instr) -> bool {
        !self.may_be_empty_after(instr.func, instr.get_block(), instr.iter_preceding())
    }
}
