//! Detection of generic values that llc may later fold to a literal.
//!
//! On gfx8, every 32-bit VALU add and subtract has a carry-out. When llc's `si-fold-operands` folds a literal into one,
//! it shrinks it to the 32-bit encoding and drops the clamp bit, so the saturating instruction cannot have such an
//! operand.

use mir::target::{ValueType, op};
use mir::{Function, Instr, VReg};

use super::utils::get_constant_value;

/// The maximum number of definitions that one query visits.
const MAX_VISITS: u32 = 32;

/// Returns false if `vreg` is an inline constant, or certainly depends on a run-time value.
pub(super) fn may_become_literal(func: &Function, vreg: VReg) -> bool {
    let is_inline = |constant| func.subtarget.is_inline_constant(constant, ValueType::I32);
    !find_extended_constant(func, vreg).map_or_else(|| is_variable(func, vreg, &mut { MAX_VISITS }), is_inline)
}

/// Returns the constant in `vreg`, looking through one copy between banks and a zero extension of a positive value.
fn find_extended_constant(func: &Function, vreg: VReg) -> Option<i64> {
    let def = func.get_vreg_def(vreg)?;
    match def.opcode() {
        op::COPY => get_constant_value(func, def.get_operand(1).as_vreg()?),
        op::G_ZEXT => get_constant_value(func, def.get_operand(1).as_vreg()?).filter(|&constant| constant >= 0),
        _ => get_constant_value(func, vreg),
    }
}

/// Returns true if no constant folding can reduce `vreg` to a constant.
fn is_variable(func: &Function, vreg: VReg, remaining_visits: &mut u32) -> bool {
    let Some(def) = func.get_vreg_def(vreg).filter(|_| *remaining_visits > 0) else { return false };
    *remaining_visits -= 1;
    match def.opcode() {
        _ if def.may_load() || def.has_side_effects() => true,
        // A physical register is variable. An intrinsic such as `groupstaticsize` may be selected to a constant.
        _ if iter_source_vregs(def).next().is_none() => def.opcode() == op::COPY,
        // A subregister of a wide result may be zero, or depend only on a constant source.
        op::G_ZEXT | op::G_ANYEXT | op::G_SHL | op::G_LSHR | op::G_AND | op::G_OR
            if func.get_bit_width(vreg) > Some(32) =>
        {
            false
        }
        op::G_MERGE_VALUES
        | op::G_BUILD_VECTOR
        | op::G_BUILD_VECTOR_TRUNC
        | op::G_CONCAT_VECTORS
        | op::REG_SEQUENCE => iter_source_vregs(def).all(|source| is_variable(func, source, remaining_visits)),
        // These are constant if one source is: `x & 0`, `x | -1`, or a select on a known condition.
        op::G_AND | op::G_OR | op::G_MUL | op::G_SELECT => {
            let is_neutral = |source| {
                def.opcode() != op::G_SELECT
                    && find_extended_constant(func, source).is_some_and(|value| !matches!(value, 0 | -1))
            };
            !iter_source_vregs(def).all(is_neutral)
                && iter_source_vregs(def)
                    .all(|source| is_neutral(source) || is_variable(func, source, remaining_visits))
        }
        op::G_SHL | op::G_LSHR | op::G_ASHR => {
            iter_source_vregs(def).next().is_some_and(|shifted| is_variable(func, shifted, remaining_visits))
        }
        _ => iter_source_vregs(def).any(|source| is_variable(func, source, remaining_visits)),
    }
}

fn iter_source_vregs(instr: Instr<'_>) -> impl Iterator<Item = VReg> {
    instr.iter_uses().filter_map(|source| source.reg.as_vreg())
}
