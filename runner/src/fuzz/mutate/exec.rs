//! Mutations that run a range of instructions with fewer active lanes.

use fastrand::Rng;
use mir::target::{Flag, PhysReg, RegFile, class, op, reg};
use mir::{Function, InsertPoint, Instr, InstrBuilder, InstrId, OperandRef, Properties, VReg};

use super::instrs::{choose_instr, is_body_instr};

/// The argument that selects the active lanes. Functions rarely use a VGPR with such a high number.
const CONDITION_VGPR_INDEX: usize = 101;

/// Returns true if `instr` may run under a narrowed EXEC that is later restored.
fn can_narrow_instr(instr: Instr) -> bool {
    // The passes assume that a def of a VGPR kills its previous value, which inactive lanes would keep.
    let func = instr.func;
    let overwrites_lanes = |def: mir::RegOperand| {
        (func.is_vgpr(def.reg) || func.is_agpr(def.reg))
            && def.reg.as_vreg().is_none_or(|vreg| func.count_defs(vreg) > 1)
    };
    is_body_instr(instr)
        && !instr.is_in_bundle()
        && !instr.has_property(Flag::Call)
        && !matches!(instr.opcode(), op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN)
        && !instr.modifies_register(reg::EXEC)
        && !instr.iter_defs().any(overwrites_lanes)
}

/// Returns true if `instr` is inside a call sequence, which must stay in one block and under one EXEC.
fn is_in_call_sequence(instr: Instr) -> bool {
    let mut opcodes = instr.iter_preceding().map(Instr::opcode);
    opcodes.find(|&opcode| matches!(opcode, op::ADJCALLSTACKUP | op::ADJCALLSTACKDOWN)) == Some(op::ADJCALLSTACKUP)
}

/// Returns a random non-empty range of one block.
fn choose_range(func: &Function, rng: &mut Rng) -> Option<Vec<InstrId>> {
    let is_selected = func.iter_all_instrs().all(|instr| !instr.has_property(Flag::Generic));
    (is_selected && !func.properties.contains(Properties::NO_VREGS)).then_some(())?;
    let first = choose_instr(func, rng, can_narrow_instr).filter(|&first| !is_in_call_sequence(first))?;
    let following = first.iter_following().take_while(|&instr| can_narrow_instr(instr)).take(rng.usize(..8));
    Some(std::iter::once(first).chain(following).map(|instr| instr.id).collect())
}

/// Inserts a compare of a new argument before `next`, and returns its lane mask, which is a subset of EXEC.
fn insert_condition(func: &mut Function, next: InstrId) -> Option<VReg> {
    let (entry, argument) =
        (func.get_entry_block()?, PhysReg::from_file_index(RegFile::Vector, CONDITION_VGPR_INDEX, 1)?);
    let (value, mask) = (func.create_vreg(class::VGPR_32), func.create_vreg(func.subtarget.get_lane_mask_class()));
    func.set_live_in(entry, argument, true);
    func.insert(InsertPoint::Start(entry), InstrBuilder::build_copy(value, argument));
    let compare = func.build_instr(op::V_CMP_GT_I32_e64).add_def(mask).add_operand(value).add_operand(0);
    func.insert(InsertPoint::Before(next), compare);
    Some(mask)
}

/// Writes EXEC directly before a range, and restores it afterward.
pub fn insert_exec_writes(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let range = choose_range(func, rng)?;
    let (first, last) = (*range.first()?, *range.last()?);
    let (exec, mask) = (func.subtarget.get_exec(), insert_condition(func, first)?);
    let saved_exec = func.create_vreg(func.subtarget.get_lane_mask_class());
    let move_opcode = func.subtarget.select_by_wave_size(op::S_MOV_B32, op::S_MOV_B64);
    func.insert(InsertPoint::Before(first), InstrBuilder::build_copy(saved_exec, exec));
    func.insert(InsertPoint::Before(first), func.build_instr(move_opcode).add_def(exec).add_operand(mask));
    func.insert(InsertPoint::After(last), func.build_instr(move_opcode).add_def(exec).add_operand(saved_exec));
    Some(())
}

/// Moves a range into the body of an `SI_IF`. Its results reach their later uses through PHIs.
pub fn insert_divergent_branch(func: &mut Function, rng: &mut Rng) -> Option<()> {
    let range = choose_range(func, rng).filter(|_| func.is_ssa())?;
    let (first, last) = (*range.first()?, *range.last()?);
    let (head, mask) = (func.get_instr(first).get_block(), insert_condition(func, first)?);
    let body = func.insert_block_after(head);
    let join = func.insert_block_after(body);
    func.split_block(InsertPoint::After(last), join);
    func.split_block(InsertPoint::Before(first), body);
    [(head, body), (head, join), (body, join)].into_iter().for_each(|(from, to)| func.add_successor(from, to));

    let saved_exec = func.create_vreg(func.subtarget.get_lane_mask_class());
    func.insert(
        InsertPoint::Start(join),
        func.build_instr(op::SI_END_CF).add_operand(saved_exec).with_dead_implicit_defs(),
    );
    let results: Vec<_> =
        range.iter().flat_map(|&id| func.get_instr(id).iter_defs()).filter_map(|def| def.reg.as_vreg()).collect();
    for result in results {
        let is_outside = |user: &OperandRef| func.get_instr(user.instr).get_block() != body;
        let outside_uses: Vec<_> =
            func.iter_uses(result).chain(func.iter_debug_uses(result)).filter(is_outside).collect();
        if outside_uses.is_empty() {
            continue;
        }
        // An SGPR cannot hold the per-lane result of a divergent PHI.
        let class = func.get_reg_class(result).filter(|class| !class.is_sgpr())?;
        let zero_opcode = match class.get_bit_width() {
            32 => op::V_MOV_B32_e32,
            64 => op::V_MOV_B64_PSEUDO,
            _ => return None,
        };
        let (skipped, merged) = (func.create_vreg(class), func.create_vreg(class));
        func.insert(InsertPoint::End(head), func.build_instr(zero_opcode).add_def(skipped).add_operand(0));
        outside_uses.into_iter().for_each(|user| func.set_reg(user, merged));
        let phi = func.build_instr(op::PHI).add_def(merged).add_operand(skipped).add_operand(head);
        func.insert(InsertPoint::Start(join), phi.add_operand(result).add_operand(body));
        func.set_property(Properties::NO_PHIS, false);
    }
    let branch = func.build_instr(op::SI_IF).add_def(saved_exec).add_operand(mask).add_operand(join);
    func.insert(InsertPoint::End(head), branch);
    // Both pseudos clobber SCC, so it must be dead here. The verifier then rejects a use of it in the new blocks.
    func.properties.contains(Properties::TRACKS_LIVENESS).then_some(())
}
