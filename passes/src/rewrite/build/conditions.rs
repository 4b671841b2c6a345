//! Tracks which conditions, existing or planned, are in lane masks whose inactive lanes are zero.

use mir::semantics::Op;

use crate::rewrite::plan::Planner;
use crate::rewrite::value::{Value, ValueOrigin};
use crate::rewrite::{lane_masks, trace};

/// Returns true if the mask that contains `condition` is zero in the lanes that are inactive at the root.
fn has_zero_inactive_lanes(planner: &Planner, condition: Value) -> bool {
    match condition.origin {
        ValueOrigin::Planned(step, _) => planner.plan.borrow().steps[step].has_zero_inactive_lanes,
        origin => lane_masks::is_origin_exec_masked(&planner.scope, origin, lane_masks::MAX_DEPTH),
    }
}

/// Returns true if the mask that contains `condition` can replace the root's result without an AND with EXEC.
pub(crate) fn can_replace_root_mask(planner: &Planner, condition: Value) -> bool {
    has_zero_inactive_lanes(planner, condition) || !lane_masks::are_inactive_lanes_used(&planner.scope)
}

/// Returns true if `op` on the conditions `args` yields a mask that is zero in inactive lanes.
pub(crate) fn preserves_zero_inactive_lanes(planner: &Planner, op: Op, args: &[Value]) -> bool {
    let is_exec_masked = |&arg: &Value| {
        arg.original_operand.is_some_and(|operand| trace::is_exec(&planner.scope, operand)) && arg.constant().is_none()
            || has_zero_inactive_lanes(planner, arg)
    };
    match op {
        Op::And => args.iter().any(is_exec_masked),
        Op::AndNot | Op::Mov => is_exec_masked(&args[0]),
        Op::Or | Op::Xor | Op::Select => args[..2].iter().all(is_exec_masked),
        _ => false,
    }
}
