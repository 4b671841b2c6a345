//! `si-fold-known-bits`: removes redundant masks, extensions and compares.

use mir::Instr;
use mir::analysis::KnownBits;
use mir::semantics::Signedness::{self, Signed, Unsigned};
use mir::semantics::{Op, get_low_bits_mask};
use mir::target::Flag;

use crate::Pass;
use crate::peephole::rejection::RuleRejection;
use crate::rewrite::{self, Node, Rule, Site, Value};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-fold-known-bits",
    "Remove masks, extensions and compares that known or demanded bits make redundant",
    |func, context| rewrite::run(func, context, RULES),
);

const BITFIELD_EXTRACTS: &[Op] = &[Op::Bfe(Signed), Op::Bfe(Unsigned), Op::PackedBfe(Signed), Op::PackedBfe(Unsigned)];

pub(crate) const RULES: &[Rule] = &[
    Rule::new("redundant-mask", &[Op::And, Op::Or], fold_redundant_mask).as_written(),
    Rule::new("redundant-field", BITFIELD_EXTRACTS, fold_redundant_bfe),
    Rule::new("redundant-extension", &[Op::Extend(Signed), Op::Extend(Unsigned)], fold_redundant_extension),
    Rule::new("redundant-shifts", &[Op::Lshr, Op::Ashr], fold_redundant_shift_pair).fed_by(|op| op == Op::Shl),
    Rule::new("known-shift", &[Op::Lshr, Op::Ashr], fold_known_constant).fed_by(may_have_leading_zeros),
    Rule::matching("decided-compare", |op| op.is_compare() && !op.is_float(), fold_known_compare).as_written(),
    Rule::new("decided-select", &[Op::Select], fold_known_select).only_if(may_have_known_condition),
];

/// Replaces an AND or OR with one source if it changes no demanded bit, or with a constant if all demanded bits are
/// known.
fn fold_redundant_mask(site: &Site, root: Node) -> Option<Value> {
    let ([x, y, _], all_ones) = (root.args, get_low_bits_mask(root.bits) as u64);
    root.has_no_modifiers.then_some(())?;
    let is_and = root.op == Op::And;
    // Most vector logic combines two unrelated values and is fully demanded, so skip the analysis for it.
    let is_mask = |value: Value| value.constant().is_some() || site.def_as(value, Op::Select).is_some();
    (!root.is_vector || is_mask(y) || is_mask(x) || site.is_partially_demanded()).then_some(())?;
    // The identity bits, which preserve the other source, and the absorbing bits, which determine the result.
    let classify_bits = |known: KnownBits| if is_and { (known.ones, known.zeros) } else { (known.zeros, known.ones) };
    let (y_identity, y_absorbing) = classify_bits(site.known(y));
    let (x_identity, x_absorbing) = classify_bits(site.known(x));
    if x_identity | x_absorbing | y_identity | y_absorbing == 0 {
        return None;
    }
    let find_value =
        |demanded: u64| match [y_identity | x_absorbing, x_identity | y_absorbing, x_absorbing | y_absorbing]
            .map(|bits| demanded & !bits == 0)
        {
            [true, ..] if x.constant().is_none() => Some(x),
            [_, true, _] if y.constant().is_none() => Some(y),
            [.., true] => Some(Value::of(if is_and { 0 } else { all_ones }, root.bits)),
            [true, ..] => Some(x),
            [_, true, _] => Some(y),
            _ => None,
        };
    // A value that is equal in all bits keeps the debug uses of the root's result valid.
    find_value(all_ones)
        .or_else(|| find_value(site.demanded() & all_ones))
        .or_else(|| site.decline(RuleRejection::ChangesDemandedBits))
}

/// Returns `x` if extending its low `width` bits changes no demanded bit.
fn remove_redundant_extension(site: &Site, x: Value, sign: Signedness, width: u32) -> Option<Value> {
    let (known, high_mask) = (site.known(x), (get_low_bits_mask(x.bits()) & !get_low_bits_mask(width)) as u64);
    let changed_bits = match sign {
        Signed if width > 0 && known.sign_bits + width > x.bits() => 0,
        Signed => high_mask,
        Unsigned => high_mask & known.get_possible_ones(),
    };
    site.require(changed_bits == 0 || changed_bits & site.demanded() == 0, RuleRejection::ChangesDemandedBits)?;
    Some(x)
}

/// Folds a bit-field extract at offset 0 as an extension, and any other to a constant if its bits are known.
fn fold_redundant_bfe(site: &Site, root: Node) -> Option<Value> {
    let ([x, second, third], modulo) = (root.args, u64::from(root.bits - 1));
    let (sign, width) = match root.op {
        Op::Bfe(sign) => (sign, third.constant()? & modulo),
        Op::PackedBfe(sign) => (sign, second.constant()? >> 16 & 0x7f),
        _ => return None,
    };
    if second.constant()? & modulo == 0 {
        remove_redundant_extension(site, x, sign, width as u32)
    } else {
        fold_known_constant(site, root)
    }
}

fn fold_redundant_extension(site: &Site, root: Node) -> Option<Value> {
    let Op::Extend(sign) = root.op else { return None };
    remove_redundant_extension(site, site.get_containing_dword(root.args[0])?, sign, root.bits)
}

/// Folds a left shift and a right shift by the same amount as an extension.
fn fold_redundant_shift_pair(site: &Site, root: Node) -> Option<Value> {
    let [inner, amount, _] = root.args;
    let shift_amount = amount.constant()? as u32 % root.bits;
    let left = site.def_as(inner, Op::Shl).filter(|left| left.args[1] == amount)?;
    remove_redundant_extension(
        site,
        left.args[0],
        if root.op == Op::Ashr { Signed } else { Unsigned },
        root.bits - shift_amount,
    )
}

/// Returns true if the result of `op` often has known leading zeros.
fn may_have_leading_zeros(op: Op) -> bool {
    matches!(op, Op::And | Op::Lshr | Op::Bfe(_) | Op::PackedBfe(_) | Op::Extend(_) | Op::Select | Op::Min(_))
        || matches!(op, Op::CountBits(_) | Op::Mov)
}

fn fold_known_constant(site: &Site, root: Node) -> Option<Value> {
    Some(Value::of(site.compute_known_result_bits(root).get_constant()?, root.bits))
}

fn fold_known_compare(site: &Site, root: Node) -> Option<Value> {
    Some(Value::of(site.compute_known_result_bits(root).get_constant()?, 1))
}

/// A root filter. A vector compare with a known result is folded to a constant first, so only a scalar condition needs
/// analysis.
fn may_have_known_condition(select: Instr) -> bool {
    let mask =
        select.get_named_operand(mir::target::OpName::Src2).and_then(|mask| select.func.get_vreg_def(mask.as_vreg()?));
    select.has_property(Flag::Salu) || mask.is_some_and(|def| !def.has_property(Flag::Valu))
}

/// Replaces a select on a known condition with the selected value.
fn fold_known_select(site: &Site, root: Node) -> Option<Value> {
    let [a, b, condition] = root.args;
    Some(if site.known(condition).get_constant()? == 1 { a } else { b })
}
