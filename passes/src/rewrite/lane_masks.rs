//! Queries about the inactive lanes of existing lane masks.

use mir::Instr;
use mir::analysis::{LaneMasking, are_inactive_lanes_unused};
use mir::semantics::{Alu, ConditionKind, Op};
use mir::target::Flag;

use super::rejection::Rejection;
use super::scope::Scope;
use super::value::{Node, Value, ValueOrigin};
use super::{decode, trace};

/// The maximum depth of mask logic that is traced.
pub(super) const MAX_DEPTH: u32 = 4;

/// Returns `root` as an operation on conditions if it is scalar mask logic whose inactive lanes are zero or unused.
pub(super) fn match_condition_logic(scope: &Scope, root: Node) -> Option<Node> {
    let node =
        (!root.is_vector).then(|| decode::match_mask_logic(scope, scope.root, &Alu::from_instr(scope.root)?))??;
    let args = root.source_order.map(|source| node.args[usize::from(source)]);
    (zeroes_inactive_lanes(scope, scope.root, MAX_DEPTH) || !are_inactive_lanes_used(scope)).then_some(Node {
        args,
        source_order: root.source_order,
        ..node
    })
}

/// Returns true if the mask from `origin` is zero in the lanes that are inactive at the root.
pub(super) fn is_origin_exec_masked(scope: &Scope, origin: ValueOrigin, depth: u32) -> bool {
    match origin {
        ValueOrigin::Constant(bits) => bits == 0,
        ValueOrigin::Reg(vreg, 0) if depth > 0 => scope.func.get_vreg_def(vreg).is_some_and(|def| {
            let is_flag =
                || Alu::from_instr(def).and_then(|alu| alu.flag).is_some_and(|flag| flag.reg.reg == vreg.into());
            (def.has_property(Flag::Salu) && def.get_dst_vreg() == Some(vreg)
                || def.has_property(Flag::Valu) && is_flag())
                && zeroes_inactive_lanes(scope, def, depth - 1)
        }),
        _ => false,
    }
}

/// Returns true if the mask that `instr` defines is zero in the lanes that are inactive at the root.
pub(super) fn zeroes_inactive_lanes(scope: &Scope, instr: Instr, depth: u32) -> bool {
    let Some(alu) = Alu::from_instr(instr) else { return false };
    let (lanes, has_same_lanes) =
        (scope.subtarget().get_wave_size(), || scope.get_exec_regions().has_same_exec(instr, scope.root));
    if instr.has_property(Flag::Valu) {
        return alu.flag.is_some_and(|flag| flag.condition == ConditionKind::LaneMask) && has_same_lanes();
    }
    let is_exec_masked = |source: usize| match alu.sources[source].operand {
        operand if trace::is_exec(scope, operand) => has_same_lanes(),
        operand => is_origin_exec_masked(
            scope,
            trace::read_operand(scope, instr.get_operand_ref(0), operand, lanes).origin,
            depth,
        ),
    };
    alu.get_source_element_bits() == lanes
        && match alu.get_op() {
            Op::And => is_exec_masked(0) || is_exec_masked(1),
            Op::AndNot | Op::Mov => is_exec_masked(0),
            Op::Or | Op::Xor | Op::Select => is_exec_masked(0) && is_exec_masked(1),
            _ => false,
        }
}

/// Returns true if a user may depend on the root's result in lanes that are inactive at the root.
pub(super) fn are_inactive_lanes_used(scope: &Scope) -> bool {
    let is_covered = |user: Instr, masking| {
        let regions = scope.get_exec_regions();
        (masking == LaneMasking::PerLane || masking == LaneMasking::AndWithExec && regions.is_exec_exact())
            && regions.covers_lanes(scope.root, user)
    };
    !scope.root.get_dst_vreg().is_some_and(|mask| are_inactive_lanes_unused(scope.func, mask, &is_covered))
}

/// Returns EXEC as a condition: true in active lanes, and zero in the others.
pub(super) fn get_exec_condition(scope: &Scope) -> Option<Value> {
    scope.require_condition(scope.get_exec_regions().is_exec_exact(), Rejection::InexactExec)?;
    Some(Value {
        bits: 1,
        origin: ValueOrigin::Fixed(scope.root.get_operand_ref(0)),
        original_operand: Some(scope.subtarget().get_exec().into()),
    })
}
