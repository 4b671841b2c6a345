//! `si-fold-shifts`: combines shifts and masks into rotates, bit-field extracts and byte permutes.

use mir::semantics::{Op, Signedness};

use crate::Pass;
use crate::peephole::rejection::RuleRejection;
use crate::rewrite::{self, Node, Rule, Site, Value};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-fold-shifts",
    "Turn shifts and masks into funnel shifts, bit-field extracts and byte permutes",
    |func, context| rewrite::run(func, context, RULES),
);

pub(crate) const RULES: &[Rule] = &[
    Rule::new("funnel", &[Op::Or, Op::Xor, Op::Add], fold_funnel_shift).fed_by(|op| op == Op::Lshr),
    // At equal cost, these two rules remove the use of one half of a 64-bit shift, which can then be narrowed.
    Rule::new("funnel-of-fused", &[Op::ShlOr, Op::ShlAdd], fold_fused_funnel_shift)
        .fed_by(|op| op == Op::Lshr)
        .even_on_a_tie(),
    Rule::new("funnel-of-three", &[Op::Or3, Op::Xor3, Op::Add3], fold_ternary_funnel_shift)
        .fed_by(|op| op == Op::Lshr)
        .even_on_a_tie(),
    Rule::new("shift-of-shift", &[Op::Shl, Op::Lshr, Op::Ashr], fold_shift_of_shift).fed_by(is_shift),
    Rule::new("mask-of-shift", &[Op::And], fold_mask_of_shift).fed_by(|op| matches!(op, Op::Lshr | Op::Ashr)),
    Rule::new("shift-of-mask", &[Op::Lshr], fold_shift_of_mask).fed_by(|op| op == Op::And),
    Rule::new("field-of-shift", &[Op::Bfe(Signedness::Unsigned), Op::Bfe(Signedness::Signed)], fold_bfe_of_shift)
        .fed_by(|op| matches!(op, Op::Lshr | Op::Ashr))
        .even_on_a_tie(),
    Rule::new("negated-bit", &[Op::Sub], fold_negated_bit).fed_by(|op| matches!(op, Op::And | Op::Lshr | Op::Bfe(_))),
    Rule::new("permute", &[Op::Or, Op::Or3, Op::ShlOr, Op::AndOr], combine_byte_permute).fed_by(may_shuffle_bytes),
];

fn is_shift(op: Op) -> bool {
    matches!(op, Op::Shl | Op::Lshr | Op::Ashr)
}

/// Returns the shifted value and the amount of `shift`, if the amount is constant.
fn match_constant_shift(shift: Node) -> Option<(Value, u32)> {
    Some((shift.args[0], shift.args[1].constant()? as u32 % shift.bits))
}

/// Matches the 32-bit `value` as `x op amount`. It may be a half of a 64-bit shift that depends on one half of the
/// source.
fn match_shift(site: &Site, value: Value, op: Op) -> Option<(Value, u32)> {
    (value.bits() == 32).then_some(())?;
    let (shift, offset) = site.match_subreg_def(value, op)?;
    let (x, amount) = match_constant_shift(shift)?;
    let source_offset = if op == Op::Shl { 0 } else { 32 };
    match shift.bits {
        32 => Some((x, amount)),
        64 if (offset == source_offset) == (amount < 32) && offset % 32 == 0 => {
            Some((site.part(x, source_offset, 32)?, amount % 32))
        }
        _ => None,
    }
}

/// Plans `high << left | shifted` as a funnel shift if `shifted` is `low >> 32 - left`.
fn build_funnel_shift(site: &Site, (high, left): (Value, u32), shifted: Value) -> Option<Value> {
    let (low, right) = match_shift(site, shifted, Op::Lshr)?;
    site.require(left + right == 32, RuleRejection::ShiftSumMismatch)?;
    site.build(Op::FunnelRight, [high, low, Value::word(right)])
}

/// `a << n | b >> 32 - n` is a funnel shift. The two terms are disjoint, so `^` and `+` are equivalent to `|`.
fn fold_funnel_shift(site: &Site, root: Node) -> Option<Value> {
    build_funnel_shift(site, match_shift(site, root.args[0], Op::Shl)?, root.args[1])
}

fn fold_fused_funnel_shift(site: &Site, root: Node) -> Option<Value> {
    (root.bits == 32).then_some(())?;
    build_funnel_shift(site, match_constant_shift(root)?, root.args[2])
}

fn fold_ternary_funnel_shift(site: &Site, root: Node) -> Option<Value> {
    let [first, second, third] = root.args;
    let left = match_shift(site, first, Op::Shl)?;
    let try_funnel_shift = |shifted, other| Some([build_funnel_shift(site, left, shifted)?, other]);
    let op = match root.op {
        Op::Or3 => Op::Or,
        Op::Xor3 => Op::Xor,
        _ => Op::Add,
    };
    site.build(op, try_funnel_shift(second, third).or_else(|| try_funnel_shift(third, second))?)
}

/// Plans the extraction of `width` bits at `offset` of `x`, extended according to `sign`.
fn build_bitfield_extract(
    site: &Site,
    root: Node,
    sign: Signedness,
    x: Value,
    offset: u32,
    width: u32,
) -> Option<Value> {
    site.require((1..32).contains(&width) && offset + width <= 32, RuleRejection::FieldOutOfRange)?;
    if root.is_vector {
        site.build(Op::Bfe(sign), [x, Value::word(offset), Value::word(width)])
    } else {
        site.build(Op::PackedBfe(sign), [x, Value::word(width << 16 | offset)])
    }
}

/// Folds two shifts: in the same direction to one shift, left and then at least as far right to a bit-field extract,
/// and right and then equally far left to a mask.
fn fold_shift_of_shift(site: &Site, root: Node) -> Option<Value> {
    let (inner, second) = match_constant_shift(root).filter(|_| root.bits == 32)?;
    let inner = site.def_where(inner, is_shift)?;
    let (x, first) = match_constant_shift(inner)?;
    match (inner.op, root.op) {
        (Op::Ashr, Op::Ashr) => site.build(Op::Ashr, [x, Value::word((first + second).min(31))]),
        _ if inner.op == root.op && first + second < 32 => site.build(root.op, [x, Value::word(first + second)]),
        (Op::Shl, Op::Lshr) if first <= second => {
            build_bitfield_extract(site, root, Signedness::Unsigned, x, second - first, 32 - second)
        }
        (Op::Shl, Op::Ashr) if first <= second => {
            build_bitfield_extract(site, root, Signedness::Signed, x, second - first, 32 - second)
        }
        (Op::Lshr | Op::Ashr, Op::Shl) if first == second => site.build(Op::And, [x, Value::word(!0 << first)]),
        _ => None,
    }
}

/// Returns the number of set bits if `mask` is a contiguous mask that starts at bit 0.
fn get_low_mask_width(mask: u32) -> Option<u32> {
    (mask & mask.wrapping_add(1) == 0).then_some(mask.count_ones())
}

fn match_right_shift(site: &Site, value: Value) -> Option<(Value, u32)> {
    match_shift(site, value, Op::Lshr).or_else(|| match_shift(site, value, Op::Ashr))
}

/// `x >> n & (1 << w) - 1` is a bit-field extract.
fn fold_mask_of_shift(site: &Site, root: Node) -> Option<Value> {
    let width = get_low_mask_width(root.args[1].constant()? as u32)?;
    let (x, offset) = match_right_shift(site, root.args[0])?;
    build_bitfield_extract(site, root, Signedness::Unsigned, x, offset, width)
}

/// `(x & m) >> n` is a bit-field extract if `m >> n` is a contiguous mask that starts at bit 0.
fn fold_shift_of_mask(site: &Site, root: Node) -> Option<Value> {
    let (masked, offset) = match_constant_shift(root).filter(|_| root.bits == 32)?;
    let (x, mask) = site.def_as(masked, Op::And)?.with_constant()?;
    build_bitfield_extract(site, root, Signedness::Unsigned, x, offset, get_low_mask_width(mask as u32 >> offset)?)
}

/// A bit field of `x >> n` is a bit field of `x`.
fn fold_bfe_of_shift(site: &Site, root: Node) -> Option<Value> {
    let (Op::Bfe(sign), [shifted, offset, width]) = (root.op, root.args) else { return None };
    let (x, amount) = match_right_shift(site, shifted)?;
    build_bitfield_extract(site, root, sign, x, amount + offset.constant()? as u32 % 32, width.constant()? as u32 % 32)
}

/// `0 - bit` is a signed extract of that bit.
fn fold_negated_bit(site: &Site, root: Node) -> Option<Value> {
    (root.bits == 32 && root.args[0].is(0)).then_some(())?;
    let bit = site.def(root.args[1])?;
    let (x, offset) = match bit.op {
        Op::And => (bit.with_constant().filter(|matched| matched.1 == 1)?.0, 0),
        Op::Lshr => match_constant_shift(bit).filter(|matched| matched.1 == 31)?,
        Op::Bfe(Signedness::Unsigned) if bit.args[2].is(1) => match_constant_shift(bit)?,
        _ => return None,
    };
    build_bitfield_extract(site, root, Signedness::Signed, x, offset, 1)
}

/// For each byte of a dword, lowest first, the source dword and byte index, or `None` for zero.
type ByteProviders = [Option<(Value, u32)>; 4];

/// The maximum depth of operations that is traced for a shuffle.
const MAX_SHUFFLE_DEPTH: u32 = 3;

fn may_shuffle_bytes(op: Op) -> bool {
    matches!(
        op,
        Op::And | Op::Or | Op::Shl | Op::Lshr | Op::ShlOr | Op::AndOr | Op::Or3 | Op::Bfe(Signedness::Unsigned)
    )
}

fn compute_byte_providers(site: &Site, value: Value, depth: u32) -> ByteProviders {
    let inner = || site.def_where(value, may_shuffle_bytes).filter(|_| depth > 0 && site.has_one_use(value));
    let identity_bytes = || [0, 1, 2, 3].map(|byte| (!value.is(0)).then_some((value, byte)));
    inner().and_then(|node| match_byte_shuffle(site, node, depth - 1)).unwrap_or_else(identity_bytes)
}

/// Returns the source of each result byte of `node`, if it only moves and clears full bytes.
fn match_byte_shuffle(site: &Site, node: Node, depth: u32) -> Option<ByteProviders> {
    let [a, b, c] = node.args;
    let get_providers = |value| compute_byte_providers(site, value, depth);
    let to_byte_count =
        |bits: Value| bits.constant().filter(|bits| bits % 8 == 0 && *bits < 32).map(|bits| bits as usize / 8);
    let remap_bytes = |value, get_source_index: &dyn Fn(usize) -> Option<usize>| {
        let source = get_providers(value);
        [0, 1, 2, 3].map(|byte| *source.get(get_source_index(byte)?)?)
    };
    let shift_left = || to_byte_count(b).map(|amount| remap_bytes(a, &|byte| byte.checked_sub(amount)));
    let apply_mask = || {
        let (x, mask) = node.with_constant()?;
        let mask = (mask as u32).to_le_bytes();
        mask.iter()
            .all(|byte| matches!(byte, 0 | 0xff))
            .then(|| remap_bytes(x, &|byte| (mask[byte] != 0).then_some(byte)))
    };
    let merge_bytes = |first: ByteProviders, second: ByteProviders| {
        let is_disjoint = first.iter().zip(second).all(|(first, second)| first.is_none() || second.is_none());
        is_disjoint.then(|| [0, 1, 2, 3].map(|byte| first[byte].or(second[byte])))
    };
    match node.op {
        _ if node.bits != 32 => None,
        Op::Shl => shift_left(),
        Op::Lshr => to_byte_count(b).map(|amount| remap_bytes(a, &|byte| Some(byte + amount))),
        Op::Bfe(Signedness::Unsigned) => {
            let (offset, width) = to_byte_count(b).zip(to_byte_count(c))?;
            Some(remap_bytes(a, &|byte| (byte < width).then_some(byte + offset)))
        }
        Op::And => apply_mask(),
        Op::Or => merge_bytes(get_providers(a), get_providers(b)),
        Op::Or3 => merge_bytes(merge_bytes(get_providers(a), get_providers(b))?, get_providers(c)),
        Op::ShlOr => merge_bytes(shift_left()?, get_providers(c)),
        Op::AndOr => merge_bytes(apply_mask()?, get_providers(c)),
        _ => None,
    }
}

/// Combines any permutation of full bytes of one or two dwords into a `V_PERM_B32`.
fn combine_byte_permute(site: &Site, root: Node) -> Option<Value> {
    /// The selector that produces a zero byte.
    const ZERO_SELECTOR: u32 = 12;
    root.is_vector.then_some(())?;
    let bytes = match_byte_shuffle(site, root, MAX_SHUFFLE_DEPTH)?;
    let mut dwords = bytes.iter().flatten().map(|byte| byte.0);
    let low = dwords.next()?;
    let high = dwords.clone().find(|&dword| dword != low).unwrap_or(low);
    site.require(dwords.all(|dword| dword == low || dword == high), RuleRejection::TooManyByteSources)?;
    let get_selector = |byte: Option<(Value, u32)>| {
        byte.map_or(ZERO_SELECTOR, |(dword, byte)| if dword == low { byte } else { byte + 4 })
    };
    site.build(Op::Perm, [high, low, Value::word(u32::from_le_bytes(bytes.map(|byte| get_selector(byte) as u8)))])
}
