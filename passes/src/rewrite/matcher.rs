//! Finds the operations that define or use a value.

use mir::Instr;
use mir::analysis::scc;
use mir::semantics::{Alu, Op, OpcodeSemantics};
use mir::target::Flag;

use super::rejection::Rejection;
use super::scope::Scope;
use super::value::{Node, Value, ValueOrigin};
use super::{decode, trace};

/// The maximum number of users that [`iter_sibling_users`] examines.
const MAX_USERS: usize = 24;

/// Returns the def of `value` if it passes `is_candidate` and its sources are valid in each lane of the root.
fn find_visible_def<'a>(
    scope: &Scope<'a>,
    value: Value,
    is_candidate: impl FnOnce(Instr) -> bool,
) -> Option<(Instr<'a>, Alu)> {
    let instr = match value.origin {
        ValueOrigin::Reg(vreg, _) => scope.func.get_vreg_def(vreg)?,
        ValueOrigin::Scc(id) => scope.func.get_instr(id),
        _ => return None,
    };
    let alu = is_candidate(instr).then(|| Alu::from_instr(instr))??;
    if instr.has_property(Flag::Valu) && !scope.get_exec_regions().covers_lanes(instr, scope.root) {
        return scope.reject_rewrite(Rejection::ExecMismatch { def: instr });
    }
    Some((instr, alu))
}

/// Returns the operation without modifiers whose result is exactly `value`, if it passes `predicate`.
pub(super) fn match_def_with_predicate(scope: &Scope, value: Value, predicate: impl Fn(Op) -> bool) -> Option<Node> {
    let is_candidate =
        |instr: Instr| OpcodeSemantics::from_opcode(instr.opcode()).is_some_and(|semantics| predicate(semantics.op));
    let (instr, alu) = find_visible_def(scope, value, is_candidate)
        .filter(|(_, alu)| alu.has_no_modifiers() && predicate(alu.get_op()))?;
    let is_result = |vreg| alu.result.is_some_and(|result| result.reg.as_full_vreg() == Some(vreg));
    match value.origin {
        ValueOrigin::Reg(vreg, 0) if is_result(vreg) && value.bits == 1 => decode::match_mask_logic(scope, instr, &alu),
        ValueOrigin::Reg(vreg, 0) if is_result(vreg) && value.bits == alu.operation.result_bits => {
            decode::decode_node(scope, instr, &alu)
        }
        ValueOrigin::Reg(_, 0) | ValueOrigin::Scc(_) if value.bits == 1 && alu.get_op().is_compare() => {
            decode::decode_node(scope, instr, &alu)
        }
        _ => None,
    }
}

/// Returns the `op` without modifiers whose result is exactly `value`.
pub(super) fn match_def(scope: &Scope, value: Value, op: Op) -> Option<Node> {
    match_def_with_predicate(scope, value, |found| found == op)
}

/// Returns the `op` without modifiers whose result contains `value`, and the bit offset of `value` in it.
pub(super) fn match_subreg_def(scope: &Scope, value: Value, op: Op) -> Option<(Node, u32)> {
    let (vreg, offset) = value.get_vreg_and_offset().filter(|_| value.bits > 1)?;
    let width = OpcodeSemantics::from_opcode(scope.func.get_vreg_def(vreg)?.opcode())?.result_bits;
    (offset + value.bits <= width).then_some(())?;
    Some((match_def(scope, Value::new(ValueOrigin::Reg(vreg, 0), width), op)?, offset))
}

/// Returns the SCC condition of `value` if it is a GlobalISel copy of SCC, which is 1 or 0.
pub(super) fn match_scc_copy(scope: &Scope, value: Value) -> Option<Value> {
    let (vreg, _) =
        value.get_vreg_and_offset().filter(|&(_, offset)| offset == 0 && (16..=32).contains(&value.bits))?;
    let copy = scope.func.get_vreg_def(vreg).filter(|&def| scc::is_boolean_copy(def))?;
    Some(Value::new(ValueOrigin::Scc(scc::find_reaching_def(copy)?.id), 1))
}

/// Returns the operation that defines `value`, even if it has modifiers or `value` is a subregister or a carry.
pub(super) fn find_def_node(scope: &Scope, value: Value) -> Option<Node> {
    let (instr, alu) = find_visible_def(scope, value, |_| true)?;
    decode::decode_node(scope, instr, &alu)
}

/// Returns the vector add without modifiers whose carry-out is `carry`.
pub(super) fn match_carry_def(scope: &Scope, carry: Value) -> Option<Node> {
    let add = find_def_node(scope, carry).filter(|add| add.op == Op::Add && add.has_no_modifiers && add.is_vector)?;
    let flag = scope.func.get_instr(add.id).get_reg(1).filter(|flag| flag.is_def())?.as_full_vreg()?;
    (carry.origin == ValueOrigin::Reg(flag, 0)).then_some(add)
}

/// Returns each way to view `value` as a sum of two `[low, high]` addends, if it is a vector add and add with carry.
pub(super) fn match_64bit_add(scope: &Scope, value: Value) -> Option<[[[Value; 2]; 2]; 4]> {
    let [low, high] = trace::split_halves(scope, value)?;
    let [a_high, b_high, carry] = match_def(scope, high, Op::AddCarry)?.args;
    let add = match_carry_def(scope, carry)?;
    (match_def(scope, low, Op::Add)?.id == add.id).then_some(())?;
    let [a, b, c, d] = [[add.args[0], a_high], [add.args[1], b_high], [add.args[0], b_high], [add.args[1], a_high]];
    Some([[a, b], [b, a], [c, d], [d, c]])
}

/// Returns the other VALU users of `value` in the root's block that have the same EXEC and pass `predicate`, each with
/// its result if it precedes the root.
pub(super) fn iter_sibling_users(
    scope: &Scope,
    value: Value,
    predicate: fn(Op) -> bool,
) -> impl Iterator<Item = (Node, Option<Value>)> {
    let users =
        value.get_vreg_and_offset().into_iter().flat_map(|(vreg, _)| scope.func.iter_users(vreg).take(MAX_USERS));
    users
        .filter(move |user| {
            OpcodeSemantics::from_opcode(user.opcode()).is_some_and(|semantics| predicate(semantics.op))
        })
        .filter_map(|user| {
            let is_local_valu =
                user.id != scope.root.id && user.get_block() == scope.root.get_block() && user.has_property(Flag::Valu);
            (is_local_valu && scope.get_exec_regions().has_same_exec(user, scope.root)).then_some(())?;
            let alu = Alu::from_instr(user).filter(Alu::has_no_modifiers)?;
            let result = Value::new(ValueOrigin::Reg(user.get_dst_vreg()?, 0), alu.operation.result_bits);
            Some((decode::decode_node(scope, user, &alu)?, user.is_before(scope.root).then_some(result)))
        })
}
