//! `si-fold-selects`: merges nested selects, and replaces selects with cheaper operations.

use mir::Predicate;
use mir::semantics::{Op, Operation, Signedness};

use crate::Pass;
use crate::peephole::rejection::RuleRejection;
use crate::rewrite::{self, Node, Rule, Site, Value};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-fold-selects",
    "Merge selects of selects, and replace selects by minima, maxima and shifts",
    |func, context| rewrite::run(func, context, RULES),
);

const SELECT: &[Op] = &[Op::Select];

pub(crate) const RULES: &[Rule] = &[
    // Allowing equal cost lets both halves of a 64-bit select drop a shared NOT.
    Rule::new("inverted-condition", SELECT, fold_inverted_condition)
        .fed_by(|op| matches!(op, Op::Xor | Op::Not | Op::AndNot))
        .even_on_a_tie(),
    Rule::new("same-condition", SELECT, fold_same_condition).fed_by(is_select),
    Rule::new("select-of-compare", SELECT, fold_select_of_compare).fed_by(|op| matches!(op, Op::Compare(_))),
    Rule::new("common-operation", SELECT, fold_common_operation).fed_by(is_hoistable),
    Rule::new("shared-arm", SELECT, fold_shared_select_value).fed_by(is_select),
    Rule::new("two-conditions", &[Op::And, Op::Or, Op::Xor], fold_logic_of_selects).fed_by(is_select),
    Rule::new("mask-by-select", &[Op::And, Op::Or, Op::Mul], fold_mask_by_select).fed_by(is_select),
];

fn is_select(op: Op) -> bool {
    op == Op::Select
}

/// Plans a select on `args`. This pass creates 16-bit selects only with true 16-bit registers.
fn build_select(site: &Site, args @ [a, b, _]: [Value; 3]) -> Option<Value> {
    (a.bits() != 16 || a == b || site.subtarget().uses_true16()).then(|| site.build(Op::Select, args))?
}

/// `!c ? a : b` is `c ? b : a`.
fn fold_inverted_condition(site: &Site, root: Node) -> Option<Value> {
    let [a, b, condition] = root.args;
    build_select(site, [b, a, site.def(condition)?.match_not()?])
}

/// `c ? (c ? a : _) : (c ? _ : b)` is `c ? a : b`.
fn fold_same_condition(site: &Site, root: Node) -> Option<Value> {
    let [a, b, condition] = root.args;
    let match_inner_value = |select_value, arg_index: usize| {
        Some(site.def_as(select_value, Op::Select).filter(|node| node.args[2] == condition)?.args[arg_index])
    };
    let (inner_a, inner_b) = (match_inner_value(a, 0), match_inner_value(b, 1));
    inner_a.or(inner_b)?;
    build_select(site, [inner_a.unwrap_or(a), inner_b.unwrap_or(b), condition])
}

/// `c ? (d ? a : b) : b` is `c & d ? a : b`, and likewise for the other positions of the shared value. Scalar logic is
/// cheaper than a select, and both halves of a 64-bit value can share it.
fn fold_shared_select_value(site: &Site, root: Node) -> Option<Value> {
    let [a, b, outer] = root.args;
    root.is_vector.then_some(())?;
    let build_merged = |op, conditions, select_values: [Value; 2]| {
        build_select(site, [select_values[0], select_values[1], site.build(op, conditions)?])
    };
    let fold_true_value = || match site.def_as(a, Op::Select).filter(|node| node.is_vector)?.args {
        [other, shared, inner] if shared == b => build_merged(Op::And, [outer, inner], [other, b]),
        [shared, other, inner] if shared == b => build_merged(Op::AndNot, [outer, inner], [other, b]),
        _ => None,
    };
    let fold_false_value = || match site.def_as(b, Op::Select).filter(|node| node.is_vector)?.args {
        [shared, other, inner] if shared == a => build_merged(Op::Or, [outer, inner], [a, other]),
        [other, shared, inner] if shared == a => build_merged(Op::OrNot, [outer, inner], [a, other]),
        _ => None,
    };
    fold_true_value().or_else(fold_false_value)
}

/// Removes the compare from a select of the compared values, or of constants on a sign test or zero test.
fn fold_select_of_compare(site: &Site, root: Node) -> Option<Value> {
    use Predicate::*;
    let [a, b, condition] = root.args;
    let compare = site.def_where(condition, |op| matches!(op, Op::Compare(_)) && !op.is_float())?;
    (root.bits == 32 && compare.bits == 32).then_some(())?;
    let build_sign_shift = |x, negative: Value, other: Value| {
        let shift = if negative.is(1) { Op::Lshr } else { Op::Ashr };
        (other.is(0) && (negative.is(1) || negative.is(-1))).then(|| site.build(shift, [x, Value::word(31)]))?
    };
    compare.orders().find_map(|compare| {
        let (Op::Compare(predicate), [x, y, _]) = (compare.op, compare.args) else { return None };
        match predicate {
            Eq if (x, y) == (a, b) => Some(b),
            Ne if (x, y) == (a, b) => Some(a),
            Ult | Ule if (x, y) == (a, b) => site.build(Op::Min(Signedness::Unsigned), [a, b]),
            Ugt | Uge if (x, y) == (a, b) => site.build(Op::Max(Signedness::Unsigned), [a, b]),
            Slt | Sle if (x, y) == (a, b) => site.build(Op::Min(Signedness::Signed), [a, b]),
            Sgt | Sge if (x, y) == (a, b) => site.build(Op::Max(Signedness::Signed), [a, b]),
            Ne if y.is(0) && a.is(1) && b.is(0) => site.build(Op::Min(Signedness::Unsigned), [a, x]),
            Eq if y.is(0) && a.is(0) && b.is(1) => site.build(Op::Min(Signedness::Unsigned), [b, x]),
            Slt if y.is(0) => build_sign_shift(x, a, b),
            Sgt if y.is(-1) => build_sign_shift(x, b, a),
            _ => None,
        }
    })
}

/// Returns true if `op` can be applied after the select instead of to each of its values.
fn is_hoistable(op: Op) -> bool {
    !matches!(op, Op::Select | Op::Mov) && !op.is_compare()
}

/// `c ? f(a, k) : f(b, k)` is `f(c ? a : b, k)`.
fn fold_common_operation(site: &Site, root: Node) -> Option<Value> {
    let [a, b, condition] = root.args;
    (site.has_one_use(a) && site.has_one_use(b) && root.is_vector).then_some(())?;
    let first = site.def_where(a, is_hoistable)?;
    let second = site.def_as(b, first.op)?;
    let [first_instr, second_instr] = [first, second].map(|node| site.func.get_instr(node.id));
    site.require(first_instr.opcode() == second_instr.opcode() && first.is_vector, RuleRejection::OpcodesDiffer)?;
    site.require(!first.op.is_float() || first_instr.flags() == second_instr.flags(), RuleRejection::FlagsDiffer)?;
    second.orders().find_map(|second| {
        let differs = |&position: &usize| first.args[position] != second.args[position];
        let position = itertools::Itertools::exactly_one((0..3).filter(differs)).ok()?;
        let mut args = first.args;
        (args[position].bits() == 32).then_some(())?;
        args[position] = site.build(Op::Select, [args[position], second.args[position], condition])?;
        site.rebuild_node(first, args)
    })
}

/// Returns the two constants and the condition of `value` if it is a vector select of constants.
fn match_select_of_constants(site: &Site, value: Value) -> Option<([u64; 2], Value)> {
    let [a, b, condition] = site.def_as(value, Op::Select).filter(|node| node.is_vector && node.bits == 32)?.args;
    Some(([a.constant()?, b.constant()?], condition))
}

/// Folds logic on two selects of constants into one select on logic of their conditions, if it has only two results.
fn fold_logic_of_selects(site: &Site, root: Node) -> Option<Value> {
    let (left, c) = match_select_of_constants(site, root.args[0])?;
    let (right, d) = match_select_of_constants(site, root.args[1])?;
    let compute_result =
        |a: u64, b: u64| Value::word(Operation::new(root.op, 32).compute_result([a.into(), b.into(), 0]) as u32);
    let [both, only_c, only_d, neither] =
        [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(a, b)| compute_result(left[a], right[b]));
    let (op, true_value, false_value) = match [only_c == both, only_d == both, neither == both] {
        [true, true, false] => (Op::Or, both, neither),
        [true, false, true] => (Op::OrNot, both, only_d),
        [false, false, true] if only_c == only_d => (Op::Xor, only_c, both),
        [false, false, false] if only_c == only_d && only_d == neither => (Op::And, both, neither),
        _ => return site.decline(RuleRejection::TooManyResults),
    };
    site.build(Op::Select, [true_value, false_value, site.build(op, [c, d])?])
}

/// `x & (c ? -1 : 0)` is `c ? x : 0`, and likewise if each constant is the identity or the absorbing element.
fn fold_mask_by_select(site: &Site, root: Node) -> Option<Value> {
    let [x, select, _] = root.args;
    let (select_values, condition) = match_select_of_constants(site, select)?;
    let [a, b] = select_values.map(|select_value| match (root.op, select_value as u32) {
        (Op::And, u32::MAX) | (Op::Or, 0) | (Op::Mul, 1) => Some(x),
        (Op::And | Op::Mul, 0) | (Op::Or, u32::MAX) => Some(Value::word(select_value as u32)),
        _ => None,
    });
    site.build(Op::Select, [a?, b?, condition])
}
