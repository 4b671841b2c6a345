//! Analyzes the branches at the end of a block, and splits CFG edges.

use mir::target::{Opcode, op};
use mir::{
    BlockId, Function, InsertPoint, Instr, InstrBuilder, InstrId, Operand, OperandRef, PROBABILITY_ONE, Successor,
};

/// Each conditional branch, paired with the one that has the opposite condition.
const OPPOSITE_BRANCHES: [[Opcode; 2]; 3] = [
    [op::S_CBRANCH_SCC0, op::S_CBRANCH_SCC1],
    [op::S_CBRANCH_VCCZ, op::S_CBRANCH_VCCNZ],
    [op::S_CBRANCH_EXECZ, op::S_CBRANCH_EXECNZ],
];

/// Returns the conditional branch that is taken exactly if `opcode` is not.
pub(crate) fn get_opposite_branch(opcode: Opcode) -> Option<Opcode> {
    OPPOSITE_BRANCHES.iter().find_map(|pair| Some(pair[1 - pair.iter().position(|&member| member == opcode)?]))
}

pub(crate) fn build_branch(func: &Function, to: BlockId) -> InstrBuilder {
    func.build_instr(op::S_BRANCH).add_operand(Operand::Block(to))
}

/// The branches of a block, each with its target.
#[derive(Clone, Copy)]
pub struct Branches {
    /// The branch on SCC, VCC or EXEC.
    pub conditional: Option<(InstrId, BlockId)>,
    /// The final `S_BRANCH`, or `None` if the block falls through.
    pub unconditional: Option<(InstrId, BlockId)>,
}

impl Branches {
    /// Returns `None` if `block` ends with any other branch, a return, a kill or a control flow pseudo.
    pub fn analyze_block(func: &Function, block: BlockId) -> Option<Branches> {
        let mut terminators = func.iter_terminators_backward(block).peekable();
        let mut take_branch = |is_match: fn(Opcode) -> bool| {
            let branch = terminators.next_if(|instr| is_match(instr.opcode()) && !instr.is_in_bundle())?;
            Some((branch.id, branch.get_operand(0).as_block()?))
        };
        let unconditional = take_branch(|opcode| opcode == op::S_BRANCH);
        let conditional = take_branch(|opcode| get_opposite_branch(opcode).is_some());
        let is_mask_update = |instr: Instr| instr.opcode().get_non_terminator_form().is_some();
        terminators.all(is_mask_update).then_some(Branches { conditional, unconditional })
    }

    /// Returns the successor of `block` if its conditional branch is not taken.
    pub fn get_default_target(self, func: &Function, block: BlockId) -> Option<BlockId> {
        self.unconditional.map(|branch| branch.1).or(func.get_next_block(block))
    }

    /// Replaces the conditional branch, whose outcome is always `is_taken`, and removes the edge that is never followed.
    pub fn fold_conditional(self, func: &mut Function, is_taken: bool) {
        let Some((id, target)) = self.conditional else { return };
        let block = func.get_instr(id).get_block();
        let default_target = self.get_default_target(func, block);
        if is_taken {
            self.unconditional.into_iter().for_each(|branch| func.erase(branch.0));
            func.replace(id, build_branch(func, target));
        } else {
            func.erase(id);
        }
        if let Some(default_target) = default_target.filter(|&default_target| default_target != target) {
            func.remove_successor(block, if is_taken { default_target } else { target });
        }
    }
}

/// A CFG edge whose source has branches that can be redirected.
pub(crate) struct SplittableEdge {
    from: BlockId,
    to: BlockId,
    branches: Branches,
    /// The successor if the conditional branch is not taken.
    default_target: BlockId,
}

impl SplittableEdge {
    pub(crate) fn find(func: &Function, from: BlockId, to: BlockId) -> Option<SplittableEdge> {
        let branches = Branches::analyze_block(func, from)?;
        let default_target = branches.get_default_target(func, from)?;
        let is_taken = branches.conditional.is_some_and(|branch| branch.1 == to);
        let are_edges_listed = func.has_edge(from, to) && func.has_edge(from, default_target);
        (is_taken != (default_target == to) && are_edges_listed && !is_indirect_target(func, to))
            .then_some(SplittableEdge { from, to, branches, default_target })
    }

    /// Inserts an empty block on the edge, as the layout successor of its source, and returns it.
    pub(crate) fn split(self, func: &mut Function) -> BlockId {
        let SplittableEdge { from, to, branches, default_target } = self;
        let new_block = func.insert_block_after(from);
        if let Some((id, _)) = branches.conditional.filter(|branch| branch.1 == to)
            && let Some(opposite) = get_opposite_branch(func.get_instr(id).opcode())
        {
            func.set_opcode(id, opposite);
            func.set_operand(OperandRef { instr: id, index: 0 }, default_target);
        }
        branches.unconditional.into_iter().for_each(|branch| func.erase(branch.0));
        func.replace_successor(from, to, new_block);
        func.set_successors(new_block, &[Successor { block: to, probability: Some(PROBABILITY_ONE) }]);
        func.replace_phi_predecessor(to, from, new_block);
        func.set_live_ins(new_block, func.get_block(to).live_ins().to_vec());
        if func.get_next_block(new_block) != Some(to) {
            func.insert(InsertPoint::End(new_block), build_branch(func, to));
        }
        new_block
    }
}

/// Returns true if `block` is entered without a branch that names it: by an exception, or from inline assembly.
pub(crate) fn is_indirect_target(func: &Function, block: BlockId) -> bool {
    let attributes = func.get_block(block).label().and_then(|label| func.get_string(label).split_once(" ("));
    attributes.is_some_and(|(_, text)| text.contains("landing-pad") || text.contains("inlineasm-br-indirect-target"))
}
