//! The reductions of branches, blocks and live-in lists.

use mir::target::{PhysReg, op, reg};
use mir::{BlockId, Function, InsertPoint, Instr, InstrBuilder, InstrId};
use passes::Branches;

/// Makes the conditional branch `id` always or never taken.
pub(super) fn fold_branch(func: &mut Function, id: InstrId, is_taken: bool) -> Option<()> {
    let branch = func.get_instr(id);
    match branch.opcode() {
        op::SI_IF => return fold_divergent_branch(func, id, is_taken),
        op::SI_LOOP if !is_taken => return fold_divergent_branch(func, id, false),
        _ => {}
    }
    let branches = Branches::analyze_block(func, branch.get_block())?;
    // A taken branch on EXEC would skip the code that restores it, or never leave a loop.
    (branches.conditional?.0 == id && !(is_taken && branch.reads_register(reg::EXEC)))
        .then(|| branches.fold_conditional(func, is_taken))
}

/// Like [`fold_branch`] for `SI_IF`, `SI_ELSE` or `SI_LOOP`. It also removes the pseudos that restore the mask.
fn fold_divergent_branch(func: &mut Function, id: InstrId, is_taken: bool) -> Option<()> {
    let branch = func.get_instr(id);
    let (block, mask) = (branch.get_block(), branch.get_operand(0).as_vreg()?);
    let target = branch.operands().iter().find_map(|operand| operand.as_block())?;
    let default_target = func.get_block(block).iter_successors().find(|&successor| successor != target)?;
    let is_join = |user: &Instr| matches!(user.opcode(), op::SI_END_CF | op::SI_ELSE);
    // The mask of a loop reaches its join through a PHI.
    let phi_results = func.iter_users(mask).filter(|user| user.opcode().is_phi()).filter_map(Instr::get_dst_vreg);
    let joins: Vec<InstrId> =
        phi_results.chain([mask]).flat_map(|vreg| func.iter_users(vreg)).filter(is_join).map(|join| join.id).collect();
    let terminators: Vec<InstrId> = func.iter_terminators_backward(block).map(|terminator| terminator.id).collect();

    terminators.into_iter().for_each(|terminator| func.erase(terminator));
    insert_branch(func, block, if is_taken { target } else { default_target });
    func.remove_successor(block, if is_taken { default_target } else { target });
    for join in joins {
        match func.try_get_instr(join).map(Instr::opcode) {
            Some(op::SI_ELSE) => fold_divergent_branch(func, join, !is_taken)?,
            Some(_) => func.erase(join),
            None => {}
        }
    }
    Some(())
}

fn insert_branch(func: &mut Function, block: BlockId, target: BlockId) {
    func.insert(InsertPoint::End(block), func.build_instr(op::S_BRANCH).add_operand(target));
}

/// Appends to each of `blocks` its only successor, if that has no other predecessor.
pub(super) fn merge_successors(func: &mut Function, blocks: &[BlockId]) {
    blocks.iter().rev().for_each(|&block| _ = func.contains_block(block).then(|| merge_successor(func, block)));
}

fn merge_successor(func: &mut Function, block: BlockId) -> Option<()> {
    let [edge] = *func.get_block(block).get_edges() else { return None };
    let (next, branches) = (edge.block, Branches::analyze_block(func, block)?);
    let is_movable = func.iter_instrs(next).all(|instr| !instr.is_in_bundle());
    let is_only_edge = func.get_block(next).predecessors() == [block] && func.get_entry_block() != Some(next);
    (next != block && is_only_edge && is_movable && branches.conditional.is_none()).then_some(())?;

    let fallthrough =
        func.get_next_block(next).filter(|&after| func.can_fall_through(next) && func.has_edge(next, after));
    branches.unconditional.into_iter().for_each(|branch| func.erase(branch.0));
    for id in func.iter_instrs(next).map(|instr| instr.id).collect::<Vec<_>>() {
        match func.get_instr(id) {
            phi if phi.opcode().is_phi() => {
                func.insert(InsertPoint::End(block), InstrBuilder::build_copy(phi.get_reg(0)?, phi.get_reg(1)?));
                func.erase(id);
            }
            _ => func.move_to(id, InsertPoint::End(block)),
        }
    }
    fallthrough.into_iter().for_each(|target| insert_branch(func, block, target));
    let (edges, live_ins) = (func.get_block(next).get_edges().to_vec(), func.get_block(next).live_ins().to_vec());
    live_ins
        .iter()
        .filter(|live_in| live_in.reg != reg::SCC)
        .for_each(|live_in| func.set_live_in(block, live_in.reg, true));
    func.set_successors(next, &[]);
    func.set_successors(block, &edges);
    edges.iter().for_each(|edge| func.replace_phi_predecessor(edge.block, next, block));
    Some(())
}

/// Returns the live-ins that no instruction of the function reads.
pub(super) fn list_unused_live_ins(func: &Function) -> Vec<(BlockId, PhysReg)> {
    let iter_live_ins = |block| func.get_block(block).live_ins().iter().map(move |live_in| (block, live_in.reg));
    let is_unused = |&(_, reg): &(BlockId, PhysReg)| !func.iter_all_instrs().any(|instr| instr.reads_register(reg));
    func.iter_blocks().flat_map(iter_live_ins).filter(is_unused).collect()
}

pub(super) fn remove_live_ins(func: &mut Function, live_ins: &[(BlockId, PhysReg)]) {
    live_ins
        .iter()
        .for_each(|&(block, reg)| _ = func.contains_block(block).then(|| func.set_live_in(block, reg, false)));
}
