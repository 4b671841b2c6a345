//! Verifies the CFG: terminators against successors, PHIs against predecessors, and live-in lists.

use super::error::ErrorKind;
use super::report::ErrorList;
use super::reserved_regs::is_allocatable;
use crate::analysis::compute_reverse_post_order;
use crate::target::{Flag, op};
use crate::{BlockId, Function, Instr, InstrFlags, Operand, Properties};

/// `may_misplace_terminators` is false if the terminators of each block are known to be its last instructions.
pub(super) fn verify_control_flow(func: &Function, may_misplace_terminators: bool, errors: &mut ErrorList) {
    let mut block_set = BlockSet { epoch: 0, block_epochs: vec![0; func.count_blocks()] };
    let mut is_reachable = Vec::new();
    for block in func.iter_blocks() {
        let block_data = func.get_block(block);
        block_set.clear();
        for successor in block_data.iter_successors().map(|successor| func.get_block(successor).number()) {
            if !block_set.insert(successor) {
                errors.report_error(
                    block_data.line(),
                    ErrorKind::DuplicateSuccessor { block: block_data.number(), successor },
                );
            }
        }
        let first_terminator = if may_misplace_terminators {
            verify_terminator_order(func, block, errors)
        } else {
            func.get_first_terminator(block)
        };
        if let Some(branches) = BlockBranches::analyze_terminators(first_terminator) {
            branches.verify_successors(func, block, errors);
        }
        if func.iter_phis(block).next().is_some() {
            if is_reachable.is_empty() {
                is_reachable.resize(func.count_blocks(), false);
                compute_reverse_post_order(func)
                    .into_iter()
                    .for_each(|block| is_reachable[func.get_block(block).number()] = true);
            }
            verify_phi_predecessors(func, block, is_reachable[block_data.number()], &mut block_set, errors);
        }
        verify_live_ins(func, block, errors);
    }
}

/// A set of block numbers that can be cleared in constant time.
struct BlockSet {
    epoch: u32,
    block_epochs: Vec<u32>,
}

impl BlockSet {
    fn clear(&mut self) {
        self.epoch += 1;
    }

    fn insert(&mut self, number: usize) -> bool {
        std::mem::replace(&mut self.block_epochs[number], self.epoch) != self.epoch
    }

    fn contains(&self, number: usize) -> bool {
        self.block_epochs[number] == self.epoch
    }
}

fn is_bundle_head(instr: &Instr) -> bool {
    !instr.flags().contains(InstrFlags::BUNDLED)
}

/// Returns true if `instr` is a terminator before a non-terminator, or that non-terminator.
#[inline]
pub(super) fn is_out_of_terminator_order(instr: Instr) -> bool {
    let is_terminator = |instr: Instr| instr.has_property(Flag::Terminator);
    match is_terminator(instr) {
        true => instr.get_next_instr().is_some_and(|next| !is_terminator(next)),
        false => instr.get_previous_instr().is_some_and(is_terminator),
    }
}

/// Verifies that only terminators follow the first terminator of `block`, and returns that terminator.
fn verify_terminator_order<'f>(func: &'f Function, block: BlockId, errors: &mut ErrorList) -> Option<Instr<'f>> {
    let first_terminator = func.iter_instrs(block).find(|instr| instr.has_property(Flag::Terminator))?;
    for following_instr in first_terminator.iter_following().filter(is_bundle_head) {
        if !following_instr.iter_bundle().any(|member| member.has_property(Flag::Terminator))
            && first_terminator.opcode() != op::G_INVOKE_REGION_START
        {
            let kind = ErrorKind::NonTerminatorAfterTerminator {
                opcode: following_instr.opcode(),
                terminator: first_terminator.opcode(),
            };
            errors.report_error(following_instr.line(), kind);
        }
    }
    Some(first_terminator)
}

/// The branches that end a block, as `TargetInstrInfo::analyzeBranch` finds them.
struct BlockBranches<'f> {
    conditional: Option<Instr<'f>>,
    unconditional: Option<Instr<'f>>,
}

impl<'f> BlockBranches<'f> {
    /// Returns `None` if the terminators are not analyzable, as with a return or `SI_IF`.
    fn analyze_terminators(first_terminator: Option<Instr<'f>>) -> Option<BlockBranches<'f>> {
        if first_terminator.is_some_and(Instr::is_in_bundle) {
            return None;
        }
        let terminators = std::iter::successors(first_terminator, |instr| instr.get_next_instr());
        let mut branches =
            terminators.skip_while(|instr| instr.opcode().get_non_terminator_form().is_some()).peekable();
        let conditional = branches.next_if(|instr| {
            use op::*;
            matches!(
                instr.opcode(),
                S_CBRANCH_SCC0 | S_CBRANCH_SCC1 | S_CBRANCH_VCCZ | S_CBRANCH_VCCNZ | S_CBRANCH_EXECZ | S_CBRANCH_EXECNZ
            )
        });
        let unconditional = branches.next();
        unconditional
            .is_none_or(|instr| instr.opcode() == op::S_BRANCH)
            .then_some(BlockBranches { conditional, unconditional })
    }

    fn verify_successors(&self, func: &Function, block: BlockId, errors: &mut ErrorList) {
        let block_data = func.get_block(block);
        let (number, is_successor) =
            (block_data.number(), |target| block_data.iter_successors().any(|successor| successor == target));
        let get_branch_target = |branch: Option<Instr>| branch?.operands().first().copied().and_then(Operand::as_block);
        for branch in [self.conditional, self.unconditional].into_iter().flatten() {
            match get_branch_target(Some(branch)) {
                Some(target) if is_successor(target) => {}
                Some(target) => errors.report_error(
                    branch.line(),
                    ErrorKind::BranchTargetNotSuccessor { block: number, target: func.get_block(target).number() },
                ),
                None => errors.report_error(branch.line(), ErrorKind::MissingBranchTarget { opcode: branch.opcode() }),
            }
        }
        let next = func.get_next_block(block).filter(|_| self.unconditional.is_none());
        match (self.conditional, self.unconditional) {
            (Some(branch), None) if !next.is_some_and(is_successor) => errors.report_error(
                branch.line(),
                match next {
                    Some(_) => ErrorKind::FallthroughNotSuccessor { block: number },
                    None => ErrorKind::FallthroughOutOfFunction { block: number },
                },
            ),
            (_, Some(branch)) if func.can_fall_through(block) => {
                errors.report_error(branch.line(), ErrorKind::MissingBarrier { block: number })
            }
            _ => {}
        }
        let branch_targets = [get_branch_target(self.conditional), get_branch_target(self.unconditional), next];
        for successor in block_data.iter_successors().filter(|&successor| {
            !branch_targets.contains(&Some(successor)) && !is_eh_pad_or_asm_br_target(func, successor)
        }) {
            let successor = func.get_block(successor).number();
            errors.report_error(block_data.line(), ErrorKind::UnexpectedSuccessor { block: number, successor });
        }
    }
}

/// Returns true if `block` is an EH pad or an indirect target of `INLINEASM_BR`.
fn is_eh_pad_or_asm_br_target(func: &Function, block: BlockId) -> bool {
    let label = func.get_block(block).label().map_or("", |label| func.get_string(label));
    label.contains("landing-pad") || label.contains("inlineasm-br-indirect-target")
}

fn verify_phi_predecessors(
    func: &Function,
    block: BlockId,
    is_reachable: bool,
    block_set: &mut BlockSet,
    errors: &mut ErrorList,
) {
    let block_data = func.get_block(block);
    let predecessors = || block_data.predecessors().iter().map(|&predecessor| func.get_block(predecessor).number());
    for phi in func.iter_phis(block) {
        let incoming_blocks =
            || phi.iter_incoming().map(|(_, _, incoming_block)| func.get_block(incoming_block).number());
        block_set.clear();
        predecessors().for_each(|number| _ = block_set.insert(number));
        if let Some(non_predecessor) = incoming_blocks().find(|&number| !block_set.contains(number)) {
            errors.report_error(
                phi.line(),
                ErrorKind::PhiInputNotPredecessor { input: non_predecessor, block: block_data.number() },
            );
        }
        block_set.clear();
        incoming_blocks().for_each(|number| _ = block_set.insert(number));
        if let Some(missing) = predecessors().find(|&number| is_reachable && !block_set.contains(number)) {
            errors.report_error(phi.line(), ErrorKind::MissingPhiOperand { predecessor: missing });
        }
    }
}

/// Verifies that only the entry block and EH pads have allocatable live-ins while the function has PHIs.
fn verify_live_ins(func: &Function, block: BlockId, errors: &mut ErrorList) {
    let block_data = func.get_block(block);
    if func.properties & (Properties::NO_PHIS | Properties::TRACKS_LIVENESS) == Properties::TRACKS_LIVENESS
        && Some(block) != func.get_entry_block()
        && let Some(live_in) = block_data.live_ins().iter().find(|live_in| is_allocatable(func, live_in.reg))
        && !is_eh_pad_or_asm_br_target(func, block)
    {
        let kind = ErrorKind::AllocatableLiveIn { block: block_data.number(), reg: live_in.reg };
        errors.report_error(block_data.line(), kind);
    }
}
