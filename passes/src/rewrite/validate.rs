//! Checks that a rule's value can legally replace the root's result, and turns the plan into a [`Rewrite`].

use mir::analysis::{Replacement, is_break_condition_masked, scc};
use mir::legality::{ClassMatch, match_reg_class};
use mir::semantics::{Alu, UnusedBits};
use mir::target::{Flag, RegClass, op, reg};
use mir::{InsertPoint, Instr, Operand, RegFlags, RegOperand, VReg};
use smallvec::SmallVec;

use super::build::operands::{self, OperandChoice};
use super::build::{moves, operation};
use super::commit::Rewrite;
use super::plan::{PlannedInstr, Planner};
use super::profit::{self, is_pure};
use super::rejection::Rejection;
use super::scope::Scope;
use super::value::{Value, ValueOrigin};

/// Returns true if every def of `instr` after the first, such as a carry or SCC, is dead.
pub(super) fn is_flag_dead(instr: Instr) -> bool {
    instr.iter_defs().skip(1).all(|flag| match flag.reg.as_vreg() {
        Some(vreg) => instr.func.count_uses(vreg) == 0,
        None => flag.has_flags(RegFlags::DEAD) || flag.reg == reg::SCC.into() && scc::is_dead_after(instr),
    })
}

/// Returns the contents of the high half of the register if `instr` writes a 16-bit result to the low half.
fn get_high_half(instr: Instr) -> Option<UnusedBits> {
    Alu::from_instr(instr)?.result.filter(|dst| (dst.offset, dst.width) == (0, 16)).map(|dst| dst.unused_bits)
}

/// Returns true if `instr` writes a 16-bit result and leaves the high half of the register undefined.
pub(super) fn is_high_half_undefined(instr: Instr) -> bool {
    matches!(get_high_half(instr), Some(UnusedBits::Preserved | UnusedBits::Undefined))
}

/// Returns the edit that replaces the root's result with `value`, if there is a legal one.
pub(super) fn plan_rewrite(planner: &Planner, value: Value) -> Option<Rewrite> {
    let scope = &planner.scope;
    let (func, root) = (scope.func, scope.root);
    let dst = root.get_dst()?;
    scope.require_condition(is_pure(root), Rejection::ImpureRoot)?;
    scope.require_condition(is_flag_dead(root), Rejection::FlagUsed)?;
    scope.require_condition(scope.get_exec_regions().is_reachable(root), Rejection::UnreachableRoot)?;
    let class =
        func.get_reg_class(dst.reg).filter(|class| dst.sub.is_none() && (class.is_sgpr() || class.is_vgpr()))?;
    let value = widen_to_class(planner, value, class)?;
    let insert_point = InsertPoint::Before(root.id);
    let replacement_vreg = find_replacement_vreg(planner, value, dst);
    let (affected_instrs, changed_vregs) =
        (planner.plan.borrow().affected_instrs.clone(), planner.plan.borrow().changed_vregs.clone());
    let mut rewrite = Rewrite {
        root: root.id,
        steps: Vec::new(),
        replacement_vreg,
        insert_point,
        affected_instrs,
        changed_vregs,
        dead_instrs: SmallVec::new(),
    };
    if replacement_vreg.is_none() {
        let writes_dst = |step: usize| {
            let step_class = planner.get_step_class(step);
            step_class.get_bit_width() == class.get_bit_width()
                && match_reg_class(func, dst, step_class) != ClassMatch::Incompatible
        };
        let last = match value.origin {
            ValueOrigin::Planned(step, 0) if writes_dst(step) => step,
            _ => moves::plan_move(planner, value, class)?,
        };
        rewrite.steps = planner.plan.borrow_mut().take_required_steps(last);
        rewrite.insert_point = find_insert_point(scope, &rewrite.steps)?;
    }
    scope.require_condition(are_break_conditions_masked(scope, &rewrite), Rejection::UnmaskedBreakCondition)?;
    rewrite.dead_instrs = profit::collect_dead_instrs(scope, &rewrite);
    let uses_root_result = |(_, step): &(usize, PlannedInstr)| {
        step.instr
            .operands
            .iter()
            .any(|operand| operand.as_vreg().is_some() && operand.as_vreg() == root.get_dst_vreg())
    };
    (!rewrite.steps.iter().any(uses_root_result)
        && (replacement_vreg.is_none() || replacement_vreg != root.get_dst_vreg()))
    .then_some(rewrite)
}

/// Returns true if each `SI_IF_BREAK` that uses the root's result still ignores inactive lanes after `rewrite`.
fn are_break_conditions_masked(scope: &Scope, rewrite: &Rewrite) -> bool {
    let Some(result) = scope.root.get_dst_vreg().filter(|&result| scope.func.is_sgpr(result)) else { return true };
    let replacement = match rewrite.steps.last() {
        Some((_, step)) if step.instr.opcode == op::COPY => step.instr.operands[1].as_vreg().map(Replacement::Register),
        Some((_, step)) => step.instr.opcode.has_property(Flag::Valu).then_some(Replacement::CompareAt(scope.root)),
        None => rewrite.replacement_vreg.map(Replacement::Register),
    };
    replacement.is_none_or(|new| {
        scope.func.iter_uses(result).all(|use_ref| is_break_condition_masked(scope.func, use_ref, new))
    })
}

/// Returns `value` extended to every defined bit of the root's register, which is in `class`.
fn widen_to_class(planner: &Planner, value: Value, class: RegClass) -> Option<Value> {
    let scope = &planner.scope;
    match value.bits {
        1 if class.is_sgpr() && class.get_bit_width() == scope.subtarget().get_wave_size() => {
            operation::plan_lane_mask(planner, value)
        }
        bits if bits == class.get_bit_width() || bits == 16 && is_high_half_undefined(scope.root) => Some(value),
        16 if let ValueOrigin::Planned(step, 0) = value.origin
            && planner.plan.borrow().steps[step].zeroes_high_half
            && get_high_half(scope.root) == Some(UnusedBits::Zero) =>
        {
            Some(Value { bits: 32, ..value })
        }
        bits => scope.reject_rewrite(Rejection::WidthMismatch { bits }),
    }
}

/// Returns an existing register that contains `value` and can replace all uses of `dst`.
fn find_replacement_vreg(planner: &Planner, value: Value, dst: RegOperand) -> Option<VReg> {
    let scope = &planner.scope;
    let (func, old) = (scope.func, dst.as_full_vreg()?);
    let class = func.get_reg_class(old)?;
    let get_usable_vreg = |choice| {
        let OperandChoice::Existing(Operand::Reg(operand)) = choice else { return None };
        let new = operand.as_full_vreg().filter(|_| !operand.has_flags(RegFlags::UNDEF))?;
        func.get_reg_class(new)?.get_allocatable_common_subclass(class, func.get_release())?;
        // A lane that is inactive at the root keeps its previous result, but `new` may be redefined in that lane.
        let has_same_exec = |def: Instr| {
            def.get_block() == scope.root.get_block() && scope.get_exec_regions().has_same_exec(def, scope.root)
        };
        let is_covered =
            |user: Instr| !user.opcode().is_phi() && scope.get_exec_regions().covers_lanes(scope.root, user);
        (class.is_sgpr() || func.get_vreg_def(new).is_some_and(has_same_exec) || func.iter_users(old).all(is_covered))
            .then_some(new)
    };
    operands::list_direct_choices(planner, value, class.get_bit_width()).into_iter().find_map(get_usable_vreg)
}

/// Returns a position for `steps` at which the SCC value that they read is available and they clobber no live SCC.
fn find_insert_point(scope: &Scope, steps: &[(usize, PlannedInstr)]) -> Option<InsertPoint> {
    let (func, root) = (scope.func, scope.root);
    let writes_scc = |step: &PlannedInstr| step.instr.get_desc().iter_implicit_defs().len() > 0;
    let first_write = steps.iter().position(|(_, step)| writes_scc(step));
    let mut scc_users =
        steps.iter().enumerate().filter_map(|(step_index, (_, step))| Some((step_index, step.scc_def?)));
    let required_def = scc_users.clone().next().map(|scc_user| scc_user.1);
    let is_in_order = scc_users.all(|(step_index, def_id)| {
        Some(def_id) == required_def && first_write.is_none_or(|write| step_index <= write)
    });
    scope.require_condition(is_in_order, Rejection::ConflictingSccDefs)?;
    match required_def.map(|id| func.get_instr(id)) {
        Some(scc_def) if scc::find_reaching_def(root).is_none_or(|nearest| nearest.id != scc_def.id) => {
            let is_available = |operand: &Operand| match operand.as_reg().filter(|reg_operand| !reg_operand.is_def()) {
                Some(reg_operand) => {
                    reg_operand.reg.as_vreg().and_then(|vreg| func.get_vreg_def(vreg)).is_some_and(|def| {
                        if def.get_block() == scc_def.get_block() {
                            !scc_def.is_before(def)
                        } else {
                            scc_def.get_block() == root.get_block()
                        }
                    })
                }
                None => true,
            };
            let can_move = |(_, step): &(usize, PlannedInstr)| {
                step.instr.opcode.has_property(Flag::Salu) && step.instr.operands.iter().all(is_available)
            };
            let can_insert_after_def =
                root.get_dst_vreg().is_some() && !scc_def.is_in_bundle() && !scc_def.has_property(Flag::Terminator);
            scope.require_condition(
                first_write.is_none() && can_insert_after_def && steps.iter().all(can_move),
                Rejection::SccClobbered,
            )?;
            Some(InsertPoint::After(scc_def.id))
        }
        _ => {
            scope.require_condition(first_write.is_none() || scc::is_dead_after(root), Rejection::SccLive)?;
            Some(InsertPoint::Before(root.id))
        }
    }
}
