//! Building and matching the min/max expansion of 32-bit signed saturation.
//!
//! llc's legalizer preserves no generic opcode that reads signed overflow from SCC, and its bank selector would assign
//! `G_SADDSAT` to the VALU. The operation is therefore legalized to this form, which llc also uses, and matched again
//! during selection.

use mir::target::{Opcode, op};
use mir::{Function, Instr, InstrId, VReg};
use smallvec::SmallVec;

use super::builder::Builder;
use super::operation::{Operation, OperationKind, S32, get_shape};
use super::select;
use super::utils::{erase_dead_instrs, get_constant_value, get_generic_sources};

/// The minimum or maximum `rhs` for which the result does not overflow: `limit - min_max(lhs, 0)` for an add, and
/// `min_max(lhs, -1) - limit` for a subtract.
#[derive(Clone, Copy)]
struct Bound {
    min_max_opcode: Opcode,
    limit: i32,
}

/// Returns the lower and the upper bound.
fn get_bounds(kind: OperationKind) -> [Bound; 2] {
    let (lower_bound, upper_bound) =
        (Bound { min_max_opcode: op::G_SMIN, limit: i32::MIN }, Bound { min_max_opcode: op::G_SMAX, limit: i32::MAX });
    if kind.is_add() { [lower_bound, upper_bound] } else { [upper_bound, lower_bound] }
}

fn get_min_max_operand(kind: OperationKind) -> i64 {
    if kind.is_add() { 0 } else { -1 }
}

/// Builds `lhs ± min(max(lower, rhs), upper)`.
pub(super) fn build_min_max_expansion(builder: &mut Builder, kind: OperationKind, lhs: VReg, rhs: VReg) -> VReg {
    let [lower, upper] = get_bounds(kind).map(|Bound { min_max_opcode, limit }| {
        let min_max = builder.build_binary_op_imm(min_max_opcode, lhs, get_min_max_operand(kind));
        match kind.is_add() {
            true => builder.build_sub_from_imm(limit.into(), min_max),
            false => builder.build_binary_op_imm(op::G_SUB, min_max, limit.into()),
        }
    });
    let lower_clamped = builder.build_binary_op(op::G_SMAX, lower, rhs);
    let clamped = builder.build_binary_op(op::G_SMIN, lower_clamped, upper);
    builder.build_binary_op(kind.get_wrapping_opcode(), lhs, clamped)
}

/// A match of the output of [`build_min_max_expansion`]. llc may have commuted operands and inserted cross-bank copies.
pub(super) struct SaturationMatch {
    pub(super) operation: Operation,
    /// The instruction that defines `min(max(lower, rhs), upper)`.
    clamp: InstrId,
    /// `lower`, `rhs` and `upper`.
    clamp_operands: [VReg; 3],
}

impl SaturationMatch {
    /// Matches an expansion whose final add or subtract is `last`. The clamped source must have no other use.
    pub(super) fn match_expansion(last: Instr) -> Option<SaturationMatch> {
        let func = last.func;
        let kind = [OperationKind::SAdd, OperationKind::SSub]
            .into_iter()
            .find(|kind| kind.get_wrapping_opcode() == last.opcode())?;
        let result = last.get_dst_vreg().filter(|&result| get_shape(func, result) == Some(S32))?;
        let [lower_bound, upper_bound] = get_bounds(kind);
        let get_single_use_def = |value: VReg| {
            func.get_vreg_def(value)
                .filter(|instr| func.count_uses(value) == 1 && instr.get_block() == last.get_block())
        };
        match_binary_op(func, result, kind.get_wrapping_opcode()).find_map(|[lhs, clamped]| {
            let clamp = get_single_use_def(clamped)?.id;
            let (lower_clamped, upper) = match_binary_op(func, clamped, op::G_SMIN)
                .find(|&[lower_clamped, upper]| {
                    get_single_use_def(lower_clamped).is_some() && matches_bound(func, kind, upper_bound, upper, lhs)
                })?
                .into();
            let [lower, rhs] = match_binary_op(func, lower_clamped, op::G_SMAX)
                .find(|&[lower, _]| matches_bound(func, kind, lower_bound, lower, lhs))?;
            let operation = Operation { kind, ty: S32, sources: [lhs, rhs].into() };
            Some(SaturationMatch { operation, clamp, clamp_operands: [lower, rhs, upper] })
        })
    }

    /// Selects the max and the min as one `V_MED3_I32`, which is equivalent because `lower <= upper`.
    pub(super) fn select_clamp_as_med3(&self, func: &mut Function) {
        let operand_defs = self.collect_operand_defs(func);
        select::select_med3(func, self.clamp, self.clamp_operands);
        erase_dead_instrs(func, &operand_defs);
    }

    /// Erases the instructions of the expansion that are dead after its final instruction has been replaced.
    pub(super) fn erase_dead_operand_defs(&self, func: &mut Function) {
        erase_dead_instrs(func, &self.collect_operand_defs(func));
    }

    /// Returns the clamp and the arithmetic and constants that feed it, each def before its user.
    fn collect_operand_defs(&self, func: &Function) -> Vec<InstrId> {
        // The clamp, the max, a bound, its min or max, the constant operand of that, and one copy.
        const MAX_DEPTH: usize = 6;
        let (mut defs, mut level) = (Vec::new(), vec![func.get_instr(self.clamp)]);
        for _ in 0..MAX_DEPTH {
            defs.extend(level.iter().map(|instr| instr.id));
            let is_expansion_instr = |instr: &Instr| {
                matches!(instr.opcode(), op::G_SMIN | op::G_SMAX | op::G_ADD | op::G_SUB | op::G_CONSTANT | op::COPY)
            };
            let values = level.iter().flat_map(|instr| instr.iter_uses()).filter_map(|source| source.reg.as_vreg());
            level = values.filter_map(|value| func.get_vreg_def(value)).filter(is_expansion_instr).collect();
        }
        defs.reverse();
        defs
    }
}

fn matches_bound(
    func: &Function,
    kind: OperationKind,
    Bound { min_max_opcode, limit }: Bound,
    value: VReg,
    lhs: VReg,
) -> bool {
    let is_constant =
        |value: VReg, constant: i64| get_constant_value(func, look_through_copy(func, value)) == Some(constant);
    let is_min_max = |value: VReg| {
        match_binary_op(func, value, min_max_opcode).any(|[first, second]| {
            look_through_copy(func, first) == look_through_copy(func, lhs)
                && is_constant(second, get_min_max_operand(kind))
        })
    };
    if kind.is_add() {
        return match_binary_op(func, value, op::G_SUB)
            .any(|[first, second]| is_constant(first, limit.into()) && is_min_max(second));
    }
    [(op::G_SUB, limit), (op::G_ADD, limit.wrapping_neg())].into_iter().any(|(opcode, constant)| {
        match_binary_op(func, value, opcode)
            .any(|[first, second]| is_min_max(first) && is_constant(second, constant.into()))
    })
}

/// Returns the source of `value` if a copy of the same type defines it, and `value` otherwise.
fn look_through_copy(func: &Function, value: VReg) -> VReg {
    let copied = func.get_vreg_def(value).and_then(|copy| copy.as_copy()?.1.as_full_vreg());
    copied.filter(|&copy_source| func.get_type(copy_source) == func.get_type(value)).unwrap_or(value)
}

/// Iterates over the commuted forms of the sources of `value`'s def, if that has `opcode`.
fn match_binary_op(func: &Function, value: VReg, opcode: Opcode) -> impl Iterator<Item = [VReg; 2]> + use<> {
    let def = func.get_vreg_def(look_through_copy(func, value)).filter(|instr| instr.opcode() == opcode);
    let commuted_forms: SmallVec<[VReg; 2], 2> = match def.and_then(get_generic_sources).as_deref() {
        Some(&[first, second]) if opcode == op::G_SUB => SmallVec::from(&[[first, second]]),
        Some(&[first, second]) => [[first, second], [second, first]].into(),
        _ => SmallVec::new(),
    };
    commuted_forms.into_iter()
}
