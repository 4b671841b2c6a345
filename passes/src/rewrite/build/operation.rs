//! Plans an [`Op`] by selecting an opcode for it.

use mir::semantics::{Op, OpcodeSemantics};
use mir::target::{Flag, op};
use mir::{InstrFlags, Predicate};

use super::{conditions, instr, moves};
use crate::rewrite::opcodes::{create_template, select_opcode};
use crate::rewrite::plan::Planner;
use crate::rewrite::rejection::Rejection;
use crate::rewrite::scope::Scope;
use crate::rewrite::value::{Node, Value, ValueOrigin};
use crate::rewrite::{lane_masks, trace};

/// Returns true if a replacement for the root belongs on the VALU.
pub(crate) fn is_vector_root(&Scope { func, root, .. }: &Scope) -> bool {
    root.get_dst().is_some_and(|dst| !func.is_sgpr(dst.reg))
        || root.has_property(Flag::Valu) && root.opcode() != op::V_READFIRSTLANE_B32
}

/// Plans `op` on `args`, on the VALU if `is_vector`. An operation on conditions or on SCC is always scalar, and a
/// compare is always a vector instruction. [`select_opcode`] describes `result_bits`.
pub(crate) fn plan_operation(
    planner: &Planner,
    is_vector: bool,
    op: Op,
    result_bits: Option<u32>,
    args: &[Value],
) -> Option<Value> {
    let scope = &planner.scope;
    let (bits, reads_scc) = (args[0].bits, args.iter().any(|arg| matches!(arg.origin, ValueOrigin::Scc(_))));
    let is_vector = (is_vector || op.is_compare()) && bits > 1 && !reads_scc;
    match (op, args) {
        (Op::Not, &[condition]) if bits == 1 => {
            let exec = lane_masks::get_exec_condition(scope)?;
            return plan_operation(planner, false, Op::AndNot, None, &[exec, condition]);
        }
        (Op::Select, &[a, b, _]) if a == b => return Some(a),
        (Op::Select, &[a, b, condition]) if bits == 64 && is_vector => {
            let ([a_low, a_high], [b_low, b_high]) = (trace::split_halves(scope, a)?, trace::split_halves(scope, b)?);
            let plan_select = |a, b| plan_operation(planner, true, op, None, &[a, b, condition]);
            return moves::plan_pair(planner, plan_select(a_low, b_low)?, plan_select(a_high, b_high)?);
        }
        _ => {}
    }
    // Only an operation that treats each bit of a lane mask separately is valid on conditions.
    let width =
        if bits == 1 && (op.is_bitwise() || op == Op::Select) { scope.subtarget().get_wave_size() } else { bits };
    let Some(opcode) = select_opcode(scope.subtarget(), op, width, result_bits, is_vector) else {
        return scope.reject_rewrite(Rejection::NoInstruction { op, bits });
    };
    let result = instr::plan_alu(planner, create_template(op, planner.scope.func.get_desc(opcode)), args)?;
    // A 16-bit result that the hardware zero-extends must still select 16-bit opcodes when it is used as a source.
    Some(Value { bits: result.bits.min(OpcodeSemantics::from_opcode(opcode)?.result_bits), ..result })
}

/// Plans the inverse of the VOP3 compare `compare`, with the same modifiers.
pub(crate) fn plan_inverse_compare(planner: &Planner, compare: Node) -> Option<Value> {
    let (Op::Compare(predicate), old) = (compare.op, planner.scope.func.get_instr(compare.id)) else { return None };
    let select_compare =
        |predicate| select_opcode(planner.scope.subtarget(), Op::Compare(predicate), compare.bits, None, true);
    let is_constant = matches!(predicate, Predicate::Float(0 | 15));
    (!is_constant && select_compare(predicate)? == old.opcode() && compare.source_order == [0, 1, 2]).then_some(())?;
    let mut template = planner.scope.func.build_instr(select_compare(predicate.get_inverse())?);
    template.operands = old.get_explicit_operands().into();
    instr::plan_alu(planner, template.with_flags(old.flags() & InstrFlags::NO_FP_EXCEPT), &compare.args[..2])
}

/// Returns a mask that contains `condition` in the active lanes and can replace the root's result.
pub(crate) fn plan_lane_mask(planner: &Planner, condition: Value) -> Option<Value> {
    if conditions::can_replace_root_mask(planner, condition) {
        return Some(condition);
    }
    let scope = &planner.scope;
    let is_root_masked = lane_masks::zeroes_inactive_lanes(scope, scope.root, lane_masks::MAX_DEPTH);
    scope.require_condition(is_root_masked, Rejection::InactiveLanesUsed)?;
    let exec = lane_masks::get_exec_condition(scope)?;
    if condition.is(1) {
        plan_operation(planner, false, Op::Mov, None, &[exec])
    } else {
        plan_operation(planner, false, Op::And, None, &[exec, condition])
    }
}
