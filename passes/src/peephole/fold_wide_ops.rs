//! `si-fold-wide-ops`: narrows 64-bit operations with a known or unused half, and fuses 64-bit sums.

use mir::semantics::{Op, Signedness};
use mir::target::{Flag, OpName, op, sub};
use mir::{Instr, Predicate};

use crate::Pass;
use crate::peephole::rejection::RuleRejection;
use crate::rewrite::{self, Node, Rule, Site, Value};

pub(crate) const PASS: Pass = Pass::peephole(
    "si-fold-wide-ops",
    "Narrow 64-bit shifts and compares to one half, and fuse 64-bit sums",
    |func, context| rewrite::run(func, context, RULES),
);

pub(crate) const RULES: &[Rule] = &[
    Rule::matching("half-shift", is_shift, narrow_64bit_shift).only_if(|shift| find_only_used_half(shift).is_some()),
    Rule::matching("half-compare", is_integer_compare, narrow_64bit_compare).only_if(is_64bit_valu),
    Rule::new("no-carry", &[Op::AddCarry], fold_zero_carry).only_if(has_carry_from_add_of_zero),
    Rule::on_opcodes("shifted-sum", &[op::REG_SEQUENCE], combine_shl_add_u64).fed_by(|op| op == Op::AddCarry),
    Rule::on_opcodes("scaled-index", &[op::REG_SEQUENCE], combine_scaled_index).fed_by(|op| op == Op::AddCarry),
];

fn is_shift(op: Op) -> bool {
    matches!(op, Op::Shl | Op::Lshr | Op::Ashr)
}

fn is_integer_compare(op: Op) -> bool {
    matches!(op, Op::Compare(_)) && !op.is_float()
}

fn is_64bit_valu(instr: Instr) -> bool {
    instr.has_property(Flag::Valu)
        && mir::semantics::OpcodeSemantics::from_opcode(instr.opcode()).is_some_and(|semantics| semantics.bits == 64)
}

/// Returns the bit offset of the only used half of the 64-bit vector result of `instr`.
fn find_only_used_half(instr: Instr) -> Option<u32> {
    let (func, result) = (instr.func, instr.get_dst_vreg().filter(|_| is_64bit_valu(instr))?);
    let mut subregs =
        func.iter_uses(result).map(|use_ref| func.get_operand(use_ref).as_reg().map(|operand| operand.sub));
    let half = subregs.next()?.filter(|&subreg| subreg == sub::SUB0 || subreg == sub::SUB1)?;
    subregs.all(|subreg| subreg == Some(half)).then(|| half.get_bit_offset())
}

/// One half of a 64-bit shift by a constant is a 32-bit shift or a funnel shift.
fn narrow_64bit_shift(site: &Site, root: Node) -> Option<Value> {
    let ([low, high], amount) = (site.halves(root.args[0])?, root.args[1].constant()? as u32 % 64);
    let shift_amount = Value::word(amount % 32);
    let build_funnel =
        |right| if right == 32 { Some(high) } else { site.build(Op::FunnelRight, [high, low, Value::word(right)]) };
    let build_shift = |half| if shift_amount.is(0) { Some(half) } else { site.build(root.op, [half, shift_amount]) };
    let half = match (root.op, find_only_used_half(site.root)?, amount < 32) {
        (Op::Shl, 0, true) | (Op::Shl, 32, false) => build_shift(low)?,
        (Op::Shl, 32, true) => build_funnel(32 - amount)?,
        (Op::Lshr | Op::Ashr, 32, true) | (Op::Lshr | Op::Ashr, 0, false) => build_shift(high)?,
        (Op::Lshr | Op::Ashr, 0, true) => build_funnel(amount)?,
        (Op::Ashr, ..) => site.build(Op::Ashr, [high, Value::word(31)])?,
        _ => Value::word(0),
    };
    site.mark_result_changed();
    site.pair(half, half)
}

/// Compares only the high halves if the low halves are equal or cannot affect the result, and only the low halves if
/// the high halves are equal.
fn narrow_64bit_compare(site: &Site, root: Node) -> Option<Value> {
    use Predicate::*;
    let Op::Compare(predicate) = root.op else { return None };
    let ([a_low, a_high], [b_low, b_high]) = (site.halves(root.args[0])?, site.halves(root.args[1])?);
    let is_low_irrelevant = match predicate {
        Ult | Uge | Slt | Sge => b_low.is(0),
        Ule | Ugt | Sle | Sgt => b_low.is(-1),
        _ => false,
    };
    if is_low_irrelevant || a_low == b_low {
        return site.compare(predicate, a_high, b_high);
    }
    let is_high_same = a_high == b_high
        || b_high.constant().is_some_and(|constant| site.known(a_high).get_constant() == Some(constant));
    site.require(is_high_same, RuleRejection::BothHalvesUsed)?;
    let unsigned = match predicate {
        Slt => Ult,
        Sle => Ule,
        Sgt => Ugt,
        Sge => Uge,
        other => other,
    };
    site.compare(unsigned, a_low, b_low)
}

fn has_carry_from_add_of_zero(instr: Instr) -> bool {
    let add = instr.get_named_operand(OpName::Src2).and_then(|carry| instr.func.get_vreg_def(carry.as_vreg()?));
    add.is_some_and(|add| {
        [OpName::Src0, OpName::Src1].iter().any(|&name| add.get_named_operand(name) == Some(0.into()))
    })
}

/// An add of zero has no carry-out.
fn fold_zero_carry(site: &Site, root: Node) -> Option<Value> {
    let [a, b, carry] = root.args;
    site.match_carry_def(carry).filter(|add| add.args[0].is(0) || add.args[1].is(0))?;
    site.build(Op::Add, [a, b])
}

/// Matches `term` as `x << amount` with a constant amount.
fn match_constant_shl(site: &Site, term: Value) -> Option<(Value, u32)> {
    let shift = site.def_as(term, Op::Shl)?;
    Some((shift.args[0], shift.args[1].constant()? as u32 % 64))
}

/// Combines an add, an add with carry and a small shift of one addend into a `V_LSHL_ADD_U64`.
fn combine_shl_add_u64(site: &Site, root: Node) -> Option<Value> {
    /// The largest shift amount for which the instruction is defined.
    const MAX_SHIFT: u32 = 4;
    (root.bits == 64 && site.has_instruction(Op::ShlAdd, 64, true)).then_some(())?;
    let merge_halves = |halves| site.match_register_pair(halves);
    let sums =
        site.match_64bit_add(root.args[0])?.into_iter().filter_map(|[a, b]| merge_halves(a).zip(merge_halves(b)));
    let candidates =
        sums.map(|(a, b)| (match_constant_shl(site, a).filter(|shift| shift.1 <= MAX_SHIFT).unwrap_or((a, 0)), b));
    let ((a, amount), b) = candidates.max_by_key(|((_, amount), _)| *amount)?;
    site.build(Op::ShlAdd, [a, Value::word(amount), b])
}

/// `base + (extend(x) << n)` is the wide multiply-add `x * 2^n + base`, which is no slower than the original sequence.
fn combine_scaled_index(site: &Site, root: Node) -> Option<Value> {
    (root.bits == 64).then_some(())?;
    site.match_64bit_add(root.args[0])?.into_iter().find_map(|[scaled, base]| {
        let (index, amount) =
            match_constant_shl(site, site.match_register_pair(scaled)?).filter(|shift| shift.1 < 31)?;
        let ([x, extension], base) = (site.halves(index)?, site.match_register_pair(base)?);
        let is_sign_extension =
            || site.def_as(extension, Op::Ashr).is_some_and(|shift| shift.args[0] == x && shift.args[1].is(31));
        let sign =
            if extension.is(0) { Signedness::Unsigned } else { is_sign_extension().then_some(Signedness::Signed)? };
        site.build(Op::MadWide(sign), [x, Value::word(1 << amount), base])
    })
}
