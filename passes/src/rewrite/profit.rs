//! Compares the cost of a rewrite with that of the instructions that it makes dead.

use mir::analysis::scc;
use mir::cost::Cost;
use mir::legality::InstrView;
use mir::semantics::OpcodeSemantics;
use mir::target::{Flag, op, reg};
use mir::{Instr, InstrId, Operand, RegFlags, VReg};
use smallvec::SmallVec;

use super::commit::Rewrite;
use super::rejection::Rejection;
use super::scope::Scope;
use crate::utils::register_budget::RegisterBudget;

/// The maximum number of dead instructions that count for a rewrite. `dead-mi-elimination` erases the rest.
const MAX_DEAD_INSTRS: usize = 32;

/// Returns true if the only effect of `instr` is to define its registers.
pub(super) fn is_pure(instr: Instr) -> bool {
    let opcode = instr.opcode();
    let is_move = matches!(opcode, op::COPY | op::REG_SEQUENCE | op::IMPLICIT_DEF | op::V_READFIRSTLANE_B32);
    (is_move || OpcodeSemantics::from_opcode(opcode).is_some())
        && !opcode.has_any_property(&[Flag::Terminator, Flag::SideEffects, Flag::MayLoad, Flag::MayStore])
        && !instr.is_in_bundle()
        && instr.annotations().unparsed.is_none()
        && instr
            .iter_defs()
            .filter_map(|def| def.reg.as_phys_reg())
            .all(|def| !instr.func.is_reserved(def) || def == reg::SCC)
}

fn count_register_uses(operands: &[Operand]) -> usize {
    operands
        .iter()
        .filter(|operand| !operand.is_implicit() && operand.as_reg().is_some_and(|operand| !operand.is_def()))
        .count()
}

/// Returns the root and the instructions that become dead with it after `rewrite`, with users before defs.
pub(super) fn collect_dead_instrs(scope: &Scope, rewrite: &Rewrite) -> SmallVec<InstrId, 8> {
    let func = scope.func;
    let new_operands = rewrite.steps.iter().flat_map(|(_, step)| step.instr.operands.iter());
    let live_vregs: SmallVec<VReg, 8> =
        new_operands.filter_map(|operand| operand.as_vreg()).chain(rewrite.replacement_vreg).collect();
    let mut dead = SmallVec::<InstrId, 8>::from(&[scope.root.id]);
    let mut next = 0;
    while let Some(&id) = dead.get(next).filter(|_| dead.len() < MAX_DEAD_INSTRS) {
        let instr = func.get_instr(id);
        let defs = instr.iter_uses().filter_map(|used| func.get_vreg_def(used.reg.as_vreg()?));
        for def in defs.chain(scc::reads_scc(instr).then(|| scc::find_reaching_def(instr)).flatten()) {
            let is_unused = |result: mir::RegOperand| match result.reg.as_vreg() {
                Some(vreg) => {
                    !live_vregs.contains(&vreg)
                        && func.count_uses(vreg) <= 3 * dead.len()
                        && func.iter_uses(vreg).all(|use_ref| dead.contains(&use_ref.instr))
                }
                None if result.reg == reg::SCC.into() => {
                    rewrite.steps.iter().all(|(_, step)| step.scc_def != Some(def.id))
                        && scc::collect_users(def)
                            .is_some_and(|scc_users| scc_users.iter().all(|user| dead.contains(user)))
                }
                None => result.has_flags(RegFlags::DEAD),
            };
            if !dead.contains(&def.id)
                && def.iter_defs().all(is_unused)
                && is_pure(def)
                && (!def.may_raise_fp_exception() || func.has_constant_float_mode())
            {
                dead.push(def.id);
            }
        }
        next += 1;
    }
    dead
}

/// Returns the cost and the number of register uses of the instructions that `rewrite` inserts.
fn compute_new_cost(scope: &Scope, rewrite: &Rewrite) -> (Cost, usize) {
    let (func, mut cost, mut use_count) = (scope.func, Cost::default(), 0);
    for (_, step) in &rewrite.steps {
        let operands = step.instr.collect_operands(scope.subtarget());
        cost = cost + Cost::compute(InstrView { func, opcode: step.instr.opcode, operands: &operands });
        use_count += count_register_uses(&operands);
    }
    (cost, use_count)
}

/// Rejects `rewrite` unless it lowers the cost without adding cycles. At equal cost, it must have fewer register uses
/// unless `allows_equal_cost` is set.
pub(super) fn check_profitability(scope: &Scope, rewrite: &Rewrite, allows_equal_cost: bool) -> Option<()> {
    let (func, (new_cost, new_use_count)) = (scope.func, compute_new_cost(scope, rewrite));
    let dead = rewrite.dead_instrs.iter().map(|&id| func.get_instr(id));
    let old_cost: Cost = dead.clone().map(Cost::compute).sum();
    let old_use_count: usize = dead.clone().map(|instr| count_register_uses(instr.operands())).sum();
    let order = (new_cost, new_use_count).cmp(&(old_cost, old_use_count));
    if new_cost.cycles > old_cost.cycles
        || order.is_gt() && !(allows_equal_cost && new_cost == old_cost)
        || order.is_eq() && !allows_equal_cost
    {
        return scope.reject_rewrite(Rejection::Unprofitable { new_cost, old_cost });
    }
    let has_same_frequency = |instr: &Instr| {
        instr.get_block() == scope.root.get_block() || scope.get_exec_regions().covers_lanes(*instr, scope.root)
    };
    let local_cost: Cost = dead.filter(has_same_frequency).map(Cost::compute).sum();
    scope.require_condition(new_cost.instructions <= local_cost.instructions, Rejection::SinksIntoLoop)
}

/// Rejects `rewrite` if it splits an instruction that defines a VGPR tuple into as many 32-bit instructions as it
/// erases, in a block whose VGPRs limit occupancy.
///
/// That leaves the estimated pressure unchanged, but makes the halves independent. llc's scheduler then interleaves
/// more of their dependency chains, with more live registers.
pub(super) fn check_register_pressure(scope: &Scope, rewrite: &Rewrite, budget: &RegisterBudget) -> Option<()> {
    let (func, root) = (scope.func, scope.root);
    let splits_tuple = root.has_property(Flag::Valu)
        && rewrite.steps.last().is_some_and(|(_, step)| step.instr.opcode == op::REG_SEQUENCE);
    let saves_instructions = || {
        let old_cost: Cost = rewrite.dead_instrs.iter().map(|&id| Cost::compute(func.get_instr(id))).sum();
        compute_new_cost(scope, rewrite).0.instructions < old_cost.instructions
    };
    let is_allowed = !splits_tuple || saves_instructions() || !budget.is_occupancy_limited(func, root.get_block());
    scope.require_condition(is_allowed, Rejection::SplitsTupleUnderPressure)
}
