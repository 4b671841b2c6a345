//! Matches values that are equivalent to a select of two constants.

use mir::semantics::{FoldResult, Op};

use crate::peephole::rejection::RuleRejection;
use crate::rewrite::{Node, Site, Value};

/// The maximum number of operations between a select and the root. A chain is folded from its start, so a depth above 1
/// matters only if an operation cannot fold alone, because its carry is live or its constants have no encoding.
pub(super) const MAX_DEPTH: u32 = 3;

/// A value as a select of constants. A constant has no condition.
#[derive(Clone, Copy)]
pub(super) struct ConstantSelect {
    pub(super) condition: Option<Value>,
    /// The true value and the false value.
    pub(super) values: [u64; 2],
}

/// Returns the condition that the sources of `root` depend on, and the results of `root` when it is true and false.
pub(super) fn evaluate_both_cases(site: &Site, root: Node) -> Option<(Option<Value>, [FoldResult; 2])> {
    let (condition, [true_args, false_args]) = match_select_sources(site, root, MAX_DEPTH)?;
    match site.evaluate(root, true_args).zip(site.evaluate(root, false_args)) {
        Some(fold_results) => Some((condition, fold_results.into())),
        None => site.decline(RuleRejection::InexactFold),
    }
}

/// Matches `value` as a select of constants.
pub(super) fn match_constant_select(site: &Site, value: Value) -> Option<ConstantSelect> {
    match_select_with_depth(site, value, MAX_DEPTH)
}

fn match_select_with_depth(site: &Site, value: Value, depth: u32) -> Option<ConstantSelect> {
    if let Some(constant) = value.constant() {
        return Some(ConstantSelect { condition: None, values: [constant; 2] });
    }
    if let condition @ Some(_) = site.match_scc_copy(value) {
        return Some(ConstantSelect { condition, values: [1, 0] });
    }
    let match_def = || {
        let def_node = site.find_def_node(value)?;
        let (condition, [true_args, false_args]) = match_select_sources(site, def_node, depth.checked_sub(1)?)?;
        let values =
            [site.evaluate_value(value, def_node, true_args)?, site.evaluate_value(value, def_node, false_args)?];
        Some(ConstantSelect { condition, values })
    };
    let match_halves = || {
        let [low, high] =
            site.halves(value).filter(|_| value.bits() == 64)?.map(|half| match_select_with_depth(site, half, depth));
        let (low, high) = low.zip(high)?;
        let values = [0, 1].map(|case_index| high.values[case_index] << 32 | low.values[case_index]);
        Some(ConstantSelect { condition: merge_conditions(site, low.condition, high.condition)?, values })
    };
    match_def().or_else(match_halves)
}

/// Returns the condition that the sources of `node` depend on, and those sources when it is true and false.
fn match_select_sources(site: &Site, node: Node, depth: u32) -> Option<(Option<Value>, [[u64; 3]; 2])> {
    let (mut condition, mut args) = (None, [[0; 3]; 2]);
    for (index, &source) in node.get_sources().iter().enumerate() {
        let identity = ConstantSelect { condition: Some(source), values: [1, 0] };
        let select = match source.bits() {
            1 if source.constant().is_none() && (node.op == Op::Select || condition == Some(source)) => identity,
            1 => match_select_with_depth(site, source, depth).unwrap_or(identity),
            _ => match_select_with_depth(site, source, depth)?,
        };
        condition = merge_conditions(site, condition, select.condition)?;
        (args[0][index], args[1][index]) = select.values.into();
    }
    Some((condition, args))
}

fn merge_conditions(site: &Site, first: Option<Value>, second: Option<Value>) -> Option<Option<Value>> {
    site.require(first.is_none() || second.is_none() || first == second, RuleRejection::ConditionsDiffer)?;
    Some(first.or(second))
}
