//! `si-fuse-operations`: fuses two arithmetic operations into one instruction.

use mir::Instr;
use mir::semantics::Signedness::{self, Signed, Unsigned};
use mir::semantics::{Op, Operation};
use mir::target::{OpName, feature, op};

use crate::Pass;
use crate::peephole::rejection::RuleRejection;
use crate::rewrite::{self, Node, Rule, Site, Value};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-fuse-operations",
    "Fuse pairs of integer operations into three-operand instructions",
    |func, context| rewrite::run(func, context, RULES),
);

const MIN_MAX: &[Op] = &[Op::Min(Signed), Op::Min(Unsigned), Op::Max(Signed), Op::Max(Unsigned)];

pub(crate) const RULES: &[Rule] = &[
    Rule::matching("zero-term", has_zero_identity, fold_zero_term).only_if(has_zero_source),
    Rule::new("two-constants", &[Op::Add, Op::And, Op::Or, Op::Xor], reassociate_constants)
        .fed_by(|op| matches!(op, Op::Add | Op::And | Op::Or | Op::Xor)),
    Rule::new("add-of-operation", &[Op::Add], combine_add_of_operation).fed_by(can_fuse_into_add),
    Rule::new("shift-of-add", &[Op::Shl], |site, root| fuse_operations(site, root, Op::Add, Op::AddShl))
        .fed_by(|op| op == Op::Add),
    Rule::new("or-of-shift", &[Op::Or], |site, root| fuse_operations(site, root, Op::Shl, Op::ShlOr))
        .fed_by(|op| op == Op::Shl),
    Rule::new("sign-flip", &[Op::Xor], combine_xor_of_sign_bit).fed_by(|op| op == Op::Shl),
    Rule::new("masked-shift", &[Op::Add, Op::Or], combine_masked_shift).fed_by(|op| op == Op::And),
    Rule::new("clamp", MIN_MAX, combine_clamp_to_med3).fed_by(is_min_or_max),
    Rule::new("min-max-of-three", MIN_MAX, combine_ternary_min_max).fed_by(is_min_or_max),
    Rule::matching("shared-product", is_product, reuse_wide_product),
    Rule::matching("wide-product", |op| matches!(op, Op::Mul | Op::MulHigh(_)), widen_product).even_on_a_tie(),
];

/// `root(inner(a, b), c)` is `fused(a, b, c)`.
fn fuse_operations(site: &Site, root: Node, inner: Op, fused: Op) -> Option<Value> {
    let [a, b, _] = site.def_as(root.args[0], inner).filter(|_| root.bits == 32)?.args;
    site.build(fused, [a, b, root.args[1]])
}

fn has_zero_identity(op: Op) -> bool {
    matches!(op, Op::Add | Op::Xor | Op::Add3 | Op::Or3 | Op::Xor3)
}

fn has_zero_source(instr: Instr) -> bool {
    OpName::SOURCES.iter().any(|&name| instr.get_named_operand(name) == Some(0.into()))
}

/// Removes a source that is zero.
fn fold_zero_term(site: &Site, root: Node) -> Option<Value> {
    let [zero, a, b] = root.args;
    (zero.is(0) && root.bits == 32).then_some(())?;
    match root.op {
        Op::Add | Op::Xor => Some(a),
        Op::Add3 => site.build(Op::Add, [a, b]),
        Op::Or3 => site.build(Op::Or, [a, b]),
        Op::Xor3 => site.build(Op::Xor, [a, b]),
        _ => None,
    }
}

/// `(x op a) op b` is `x op (a op b)`.
fn reassociate_constants(site: &Site, root: Node) -> Option<Value> {
    let outer = root.args[1].constant().filter(|_| root.bits == 32)?;
    let (x, inner) = site.def_as(root.args[0], root.op)?.with_constant()?;
    let merged = Operation::new(root.op, 32).compute_result([inner.into(), outer.into(), 0]);
    site.build(root.op, [x, Value::word(merged as u32)])
}

fn can_fuse_into_add(op: Op) -> bool {
    matches!(op, Op::Add | Op::Shl | Op::Xor | Op::Mul24(_))
}

/// Fuses an add with another add, a left shift, an XOR or a 24-bit multiply.
fn combine_add_of_operation(site: &Site, root: Node) -> Option<Value> {
    (root.bits == 32 && site.has_one_use(root.args[0])).then_some(())?;
    let inner = site.def_where(root.args[0], can_fuse_into_add)?;
    let ([a, b, _], c) = (inner.args, root.args[1]);
    match inner.op {
        Op::Shl if !root.is_vector => {
            let opcodes = [op::S_LSHL1_ADD_U32, op::S_LSHL2_ADD_U32, op::S_LSHL3_ADD_U32, op::S_LSHL4_ADD_U32];
            site.emit(*opcodes.get((b.constant()? as usize).checked_sub(1)?)?, [a, c])
        }
        Op::Shl => site.build(Op::ShlAdd, [a, b, c]),
        Op::Add => site.build(Op::Add3, [a, b, c]),
        Op::Xor => site.build(Op::XorAdd, [a, b, c]),
        Op::Mul24(sign) => site.build(Op::Mad24(sign), [a, b, c]),
        _ => None,
    }
}

/// `(a << 31) ^ c` is `(a << 31) + c`, because the carry out of the top bit is discarded.
fn combine_xor_of_sign_bit(site: &Site, root: Node) -> Option<Value> {
    site.def_as(root.args[0], Op::Shl).filter(|shift| shift.args[1].is(31))?;
    fuse_operations(site, root, Op::Shl, Op::ShlAdd)
}

/// `(x << n & m) + c` is `((x & m >> n) << n) + c`, where the shift fuses with the add.
fn combine_masked_shift(site: &Site, root: Node) -> Option<Value> {
    let (shifted, mask) = site.def_as(root.args[0], Op::And).filter(|_| root.bits == 32)?.with_constant()?;
    let [x, amount, _] = site.def_as(shifted, Op::Shl)?.args;
    let has_dual_issue = site.subtarget().has_feature(feature::VOPD) && site.subtarget().is_wave32();
    site.require(!has_dual_issue, RuleRejection::PreventsDualIssue)?;
    let masked = site.build(Op::And, [x, Value::word((mask >> (amount.constant()? % 32)) as u32)])?;
    site.build(if root.op == Op::Add { Op::ShlAdd } else { Op::ShlOr }, [masked, amount, root.args[1]])
}

fn is_min_or_max(op: Op) -> bool {
    matches!(op, Op::Min(_) | Op::Max(_))
}

/// `min(max(x, low), high)` and `max(min(x, high), low)` are `med3(x, low, high)` if `low <= high`.
fn combine_clamp_to_med3(site: &Site, root: Node) -> Option<Value> {
    let inner = site.def_where(root.args[0], is_min_or_max).filter(|_| root.bits == 32)?;
    let (x, bound) = inner.with_constant().map(|(x, bound)| (x, Value::of(bound, 32)))?;
    let (sign, low, high) = match (inner.op, root.op) {
        (Op::Max(sign), Op::Min(outer_sign)) if sign == outer_sign => (sign, bound, root.args[1]),
        (Op::Min(sign), Op::Max(outer_sign)) if sign == outer_sign => (sign, root.args[1], bound),
        _ => return None,
    };
    let to_integer = |value: Value| {
        if sign == Signed { value.get_signed_constant() } else { value.constant().map(|constant| constant as i64) }
    };
    site.require(to_integer(low)? <= to_integer(high)?, RuleRejection::InvertedBounds)?;
    site.build(Op::Med3(sign), [x, low, high])
}

fn combine_ternary_min_max(site: &Site, root: Node) -> Option<Value> {
    let inner = site.def_where(root.args[0], is_min_or_max)?.op;
    let fused = match (inner, root.op) {
        (Op::Min(sign), Op::Min(outer_sign)) if sign == outer_sign => Op::Min3(sign),
        (Op::Max(sign), Op::Max(outer_sign)) if sign == outer_sign => Op::Max3(sign),
        (Op::Min(sign), Op::Max(outer_sign)) if sign == outer_sign => Op::MinMax(sign),
        (Op::Max(sign), Op::Min(outer_sign)) if sign == outer_sign => Op::MaxMin(sign),
        _ => return None,
    };
    fuse_operations(site, root, inner, fused)
}

fn is_product(op: Op) -> bool {
    matches!(op, Op::Mul | Op::MulHigh(_) | Op::MadWide(_))
}

/// The bit range of the 64-bit product of two dwords that a vector instruction computes.
#[derive(Clone, Copy)]
struct Product {
    offset: u32,
    bits: u32,
    /// `None` for the low half, which does not depend on signedness.
    sign: Option<Signedness>,
}

impl Product {
    fn from_node(node: Node) -> Option<Product> {
        let (offset, bits, sign) = match node.op {
            _ if node.bits != 32 || !node.is_vector => return None,
            Op::Mul => (0, 32, None),
            Op::MulHigh(sign) => (32, 32, Some(sign)),
            Op::MadWide(sign) if node.args[2].is(0) => (0, 64, Some(sign)),
            _ => return None,
        };
        Some(Product { offset, bits, sign })
    }

    /// Returns the other products of the root's two factors, each with its result if it precedes the root.
    fn iter_siblings(site: &Site, root: Node) -> impl Iterator<Item = (Product, Option<Value>)> {
        let has_factors = move |node: Node| node.orders().any(|node| node.args[..2] == root.args[..2]);
        let siblings = site.iter_sibling_users(root.args[0], is_product).filter(move |(node, _)| has_factors(*node));
        siblings.filter_map(|(node, result)| Some((Product::from_node(node)?, result)))
    }
}

/// Replaces a product, or half of one, with the result of an earlier 64-bit product.
fn reuse_wide_product(site: &Site, root: Node) -> Option<Value> {
    let required = Product::from_node(root)?;
    let is_reusable = |other: Product| other.bits == 64 && required.sign.is_none_or(|sign| other.sign == Some(sign));
    let full_product =
        Product::iter_siblings(site, root).find_map(|(other, result)| result.filter(|_| is_reusable(other)))?;
    site.part(full_product, required.offset, required.bits)
}

/// Widens half of a product to the full product, which has the same latency, if the other half is computed later.
fn widen_product(site: &Site, root: Node) -> Option<Value> {
    let half = Product::from_node(root)?;
    let is_complementary = |other: Product| {
        (other.offset, other.bits) != (half.offset, 32) && half.sign.zip(other.sign).is_none_or(|(a, b)| a == b)
    };
    let (other, _) =
        Product::iter_siblings(site, root).find(|&(other, result)| result.is_none() && is_complementary(other))?;
    let full_product =
        site.build(Op::MadWide(half.sign.or(other.sign)?), [root.args[0], root.args[1], Value::of(0, 64)])?;
    site.part(full_product, half.offset, 32)
}
