//! `si-fold-cndmask`: folds operations into selects of constants.
//!
//! On AMDGPU, the zero or sign extension of a condition is itself a select, so `zext(c) + 6` becomes `select c, 7, 6`.

mod constant_select;
mod roots;

use mir::semantics::{Op, get_low_bits_mask};
use mir::target::op;

use crate::Pass;
use crate::peephole::rejection::RuleRejection;
use crate::rewrite::{self, Node, Rule, Site, Value};
use constant_select::ConstantSelect;
use roots::{may_read_select, reads_exec};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-fold-cndmask",
    "Fold operations, compares and readfirstlanes into selects of constants",
    |func, context| rewrite::run_on_roots(func, context, RULES, roots::collect_roots),
);

pub(crate) const RULES: &[Rule] = &[
    Rule::matching("compare-of-select", Op::is_compare, fold_compare_of_select).only_if(may_read_select).as_written(),
    Rule::matching("operation-on-select", |op| !op.is_compare() && op != Op::Mov, fold_operation_into_select)
        .only_if(may_read_select)
        .as_written(),
    Rule::new("carry-in", &[Op::Add, Op::Sub], fold_extension_to_carry),
    Rule::new("redundant-exec-mask", &[Op::And], fold_redundant_exec_mask).only_if(reads_exec),
    Rule::on_opcodes("uniform-select", &[op::V_READFIRSTLANE_B32], fold_readfirstlane_of_select),
];

/// `f(select c, a, b)` is `select c, f(a), f(b)`.
fn fold_operation_into_select(site: &Site, root: Node) -> Option<Value> {
    let (condition, fold_results) = constant_select::evaluate_both_cases(site, root)?;
    let bits = site.get_result_bits(root)?;
    let is_fully_known = fold_results.iter().all(|fold_result| fold_result.known_mask == get_low_bits_mask(bits));
    let [a, b] = fold_results.map(|fold_result| fold_result.value as u64);
    if is_fully_known {
        // This pass creates 16-bit selects only with true 16-bit registers.
        (bits != 16 || site.subtarget().uses_true16()).then_some(())?;
        return site.build(Op::Select, [Value::of(a, bits), Value::of(b, bits), condition?]);
    }
    // The high half is undefined, and sign extension may turn the constants into inline constants.
    site.require(site.is_high_half_undefined(), RuleRejection::PartialDef)?;
    let sign_extend_half = |half: u64| Value::word(half as i16 as u32);
    site.build(Op::Select, [sign_extend_half(a), sign_extend_half(b), condition?])
}

/// Folds a compare of a select of constants to its condition, the inverted condition, or a constant.
fn fold_compare_of_select(site: &Site, root: Node) -> Option<Value> {
    let (condition, fold_results) = constant_select::evaluate_both_cases(site, root)?;
    let condition = condition?;
    match (fold_results[0].flag?, fold_results[1].flag?) {
        (a, b) if a == b || site.is_scalar(condition) => {
            site.build(Op::Select, [Value::of(a.into(), 1), Value::of(b.into(), 1), condition])
        }
        (true, _) => Some(condition),
        (false, _) => site.build(Op::Not, [condition]),
    }
}

/// `x + zext(c)` and `x - sext(c)` add a carry; `x - zext(c)` and `x + sext(c)` subtract a borrow. The second source is
/// then unused, so `x = y + z` or `x = y - z` can be folded in too.
fn fold_extension_to_carry(site: &Site, root: Node) -> Option<Value> {
    let [x, extension, _] = root.args;
    (root.bits == 32 && x.constant().is_none()).then_some(())?;
    (site.def_as(extension, Op::Select).is_some() || site.match_scc_copy(extension).is_some()).then_some(())?;
    let ConstantSelect { condition, values: [increment @ (1 | 0xffff_ffff), 0] } =
        constant_select::match_constant_select(site, extension)?
    else {
        return None;
    };
    let (op, inner) =
        if (increment == 1) == (root.op == Op::Add) { (Op::AddCarry, Op::Add) } else { (Op::SubBorrow, Op::Sub) };
    let is_only_use = site.has_one_use(x);
    let fused = site
        .def_as(x, inner)
        .filter(|node| is_only_use && node.is_vector == root.is_vector && site.is_flag_dead(*node));
    let [y, z] = fused.map_or([x, Value::word(0)], |node| [node.args[0], node.args[1]]);
    site.build(op, if op == Op::AddCarry && z.is(0) { [z, y, condition?] } else { [y, z, condition?] })
}

/// `c & exec` is `c` if the inactive lanes of `c` are already zero, as they are after a compare is folded.
fn fold_redundant_exec_mask(site: &Site, root: Node) -> Option<Value> {
    let [condition, exec, _] = site.match_condition_logic(root)?.args;
    (exec.is(1) && site.can_replace_root_mask(condition)).then_some(condition)
}

/// Folds a readfirstlane of a select with a uniform condition and uniform values to a scalar select.
fn fold_readfirstlane_of_select(site: &Site, root: Node) -> Option<Value> {
    let (select, offset) = site.match_subreg_def(root.args[0], Op::Select)?;
    let [a, b, mask] = select.args;
    let [mut a, mut b] = [site.part(a, offset, 32)?, site.part(b, offset, 32)?];
    let mut scc = mask;
    if !site.is_scalar(mask) {
        let [true_mask, false_mask, condition] = site.def_as(mask, Op::Select)?.args;
        site.require(true_mask.constant().zip(false_mask.constant()).is_some(), RuleRejection::DivergentCondition)?;
        (a, b, scc) = (if true_mask.is(1) { a } else { b }, if false_mask.is(1) { a } else { b }, condition);
    }
    site.require(site.is_scalar(a) && site.is_scalar(b), RuleRejection::DivergentSelectValue)?;
    site.build_scalar(Op::Select, [a, b, scc])
}
