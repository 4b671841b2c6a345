//! Rewrites the users of SCC to read its inverse.

use std::sync::LazyLock;

use mir::analysis::scc::SCAN_LIMIT;
use mir::semantics::OpcodeSemantics;
use mir::target::{Flag, Opcode, op, reg};
use mir::{BlockId, Instr, InstrId, Properties};

use super::flow::DataFlow;
use super::origins::get_inverse_op;

/// Returns the scalar compare whose result is the inverse of that of `opcode`.
pub(super) fn find_inverse_compare(opcode: Opcode) -> Option<Opcode> {
    static COMPARES: LazyLock<Vec<Opcode>> = LazyLock::new(|| {
        Opcode::iter_all()
            .filter(|candidate| candidate.has_property(Flag::Sopc) && candidate.has_property(Flag::Pseudo))
            .collect()
    });
    let semantics = OpcodeSemantics::from_opcode(opcode).filter(|_| opcode.has_property(Flag::Sopc))?;
    let inverse_semantics = OpcodeSemantics { op: get_inverse_op(semantics.op)?, ..semantics };
    COMPARES.iter().copied().rfind(|&other| OpcodeSemantics::from_opcode(other) == Some(inverse_semantics))
}

impl DataFlow<'_> {
    /// Returns all users of the SCC value of `test`, if each can be inverted and has no other reaching def.
    pub(super) fn collect_invertible_users(self, test: Instr) -> Option<Vec<InstrId>> {
        let func = self.func;
        // The blocks in which this SCC value is live-in and live-out.
        let (mut live_in_blocks, mut live_out_blocks) = (Vec::<BlockId>::new(), Vec::<BlockId>::new());
        let (mut users, mut worklist, mut scan_budget) =
            (Vec::new(), vec![(test.get_block(), test.iter_following())], SCAN_LIMIT);
        'blocks: while let Some((block, instrs)) = worklist.pop() {
            for instr in instrs.filter(|instr| !instr.opcode().is_debug()) {
                let (reads, writes) = mir::analysis::get_scc_access(instr);
                scan_budget = scan_budget.checked_sub(1).filter(|_| !reads || self.can_invert_user(instr))?;
                users.extend(reads.then_some(instr.id));
                if writes {
                    continue 'blocks;
                }
            }
            live_out_blocks.push(block);
            for next in func.get_block(block).iter_successors() {
                scan_budget =
                    scan_budget.checked_sub(1).filter(|_| func.properties.contains(Properties::TRACKS_LIVENESS))?;
                if func.get_block(next).has_live_in(reg::SCC) && !live_in_blocks.contains(&next) {
                    live_in_blocks.push(next);
                    worklist.push((next, func.iter_instrs(next)));
                }
            }
        }
        let has_single_reaching_def = |&block| {
            Some(block) != func.get_entry_block()
                && func.get_block(block).predecessors().iter().all(|predecessor| live_out_blocks.contains(predecessor))
        };
        live_in_blocks.iter().all(has_single_reaching_def).then_some(users)
    }

    fn can_invert_user(self, user: Instr) -> bool {
        let is_scalar_integer =
            |dst: mir::RegOperand| self.func.is_sgpr(dst.reg) && matches!(self.func.get_bit_width(dst), Some(32 | 64));
        !user.is_in_bundle()
            && user.iter_uses().filter(|operand| operand.reg == reg::SCC.into()).count() == 1
            && match user.opcode() {
                op::S_CSELECT_B32 | op::S_CSELECT_B64 | op::S_CBRANCH_SCC0 | op::S_CBRANCH_SCC1 => true,
                op::COPY => {
                    !self.may_copy_masks()
                        && user.get_operand(1).as_phys_reg() == Some(reg::SCC)
                        && user.get_dst().is_some_and(is_scalar_integer)
                }
                _ => false,
            }
    }
}
