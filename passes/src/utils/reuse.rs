//! Replaces an instruction with the results of an identical one.

use std::hash::{Hash, Hasher};

use mir::analysis::{ExecEpochs, Replacement, is_break_condition_masked};
use mir::legality::InstrView;
use mir::semantics::POISON_GENERATING_FLAGS;
use mir::target::{Flag, op, reg};
use mir::{Constraint, Function, Instr, InstrFlags, InstrId, Operand, OperandRef, RegFlags, Ty, VReg};
use rustc_hash::FxHasher;
use smallvec::SmallVec;

#[inline]
fn is_virtual_def(operand: Operand) -> bool {
    operand.as_reg().is_some_and(|operand| operand.is_def() && operand.reg.as_vreg().is_some())
}

/// Returns a hash that is equal for instructions that [`is_identical_expression`] accepts.
#[inline]
pub(crate) fn hash_instr(view: InstrView) -> u64 {
    let mut hasher = FxHasher::default();
    view.opcode.hash(&mut hasher);
    for &operand in view.operands.iter().filter(|&&operand| !is_virtual_def(operand)) {
        match operand {
            Operand::Reg(operand) => (operand.reg, operand.sub).hash(&mut hasher),
            Operand::Imm(value) => value.hash(&mut hasher),
            other => other.hash(&mut hasher),
        }
    }
    hasher.finish()
}

/// Returns true if `first` and `second` are identical, ignoring virtual defs and flags, and each use that is `undef`
/// in `first` is `undef` in `second`.
pub(crate) fn is_identical_expression(first: InstrView, second: InstrView) -> bool {
    let is_def = |operand: Operand| operand.as_reg().is_some_and(|operand| operand.is_def());
    first.opcode == second.opcode
        && first.operands.len() == second.operands.len()
        && first.operands.iter().zip(second.operands).all(|(&lhs, &rhs)| {
            is_virtual_def(lhs) && is_virtual_def(rhs) || lhs.can_replace(rhs) && is_def(lhs) == is_def(rhs)
        })
}

/// A register class or bank, and a type, that satisfy the users of two registers.
pub(crate) struct VRegAttrs(Constraint, Option<Ty>);

impl VRegAttrs {
    pub(crate) fn compute_common_attrs(func: &Function, first: VReg, second: VReg) -> Option<VRegAttrs> {
        let constraint = match (func.get_constraint(first), func.get_constraint(second)) {
            (Constraint::Class(lhs), Constraint::Class(rhs)) => Constraint::Class(
                lhs.get_common_subclass(rhs, func.get_release())
                    .filter(|class| class.is_allocatable(func.get_release()))?,
            ),
            (Constraint::None, only) | (only, Constraint::None) => only,
            (lhs, rhs) => (lhs == rhs).then_some(lhs)?,
        };
        let (lhs, rhs) = (func.get_type(first), func.get_type(second));
        (lhs.or(rhs) == rhs.or(lhs)).then_some(VRegAttrs(constraint, lhs.or(rhs)))
    }

    pub(crate) fn apply_to_vreg(self, func: &mut Function, vreg: VReg) {
        func.set_constraint(vreg, self.0);
        func.set_type(vreg, self.1);
    }
}

/// A legal replacement of one instruction with an earlier, identical one.
pub(crate) struct Reuse {
    earlier: InstrId,
    later: InstrId,
    /// For each virtual def: its operand index, the register of `later`, that of `earlier`, and their attributes.
    results: SmallVec<(usize, VReg, VReg, VRegAttrs), 2>,
}

impl Reuse {
    /// Returns `None` unless `earlier`, which must dominate `later`, defines its virtual results in every active lane.
    /// The caller must check the physical registers and memory.
    pub(crate) fn plan(earlier: Instr, later: Instr, exec_epochs: &ExecEpochs) -> Option<Reuse> {
        is_same_in_active_lanes(earlier, later, exec_epochs).then_some(())?;
        let (func, mut results) = (later.func, SmallVec::new());
        for (index, old) in later.iter_regs().filter(|(_, operand)| operand.is_def()) {
            if let Some((old, new)) = old.reg.as_vreg().zip(earlier.get_operand(index).as_vreg()) {
                let attributes = VRegAttrs::compute_common_attrs(func, new, old)?;
                let is_masked = |operand_ref| is_break_condition_masked(func, operand_ref, Replacement::Register(new));
                (!func.is_sgpr(old) || func.iter_uses(old).all(is_masked)).then_some(())?;
                results.push((index, old, new, attributes));
            }
        }
        Some(Reuse { earlier: earlier.id, later: later.id, results })
    }

    /// Iterates over each replaced register and its replacement.
    pub(crate) fn iter_replacements(&self) -> impl Iterator<Item = (VReg, VReg)> {
        self.results.iter().map(|&(_, old, new, _)| (old, new))
    }

    /// Erases the later instruction and replaces its results.
    pub(crate) fn apply(self, func: &mut Function) {
        // A flag such as `nsw`, `nnan` or `nsz` remains valid only if both instructions have it.
        let dropped_flags =
            (POISON_GENERATING_FLAGS | InstrFlags::NO_SIGNED_ZEROS) - func.get_instr(self.later).flags();
        func.set_flags(self.earlier, func.get_instr(self.earlier).flags() - dropped_flags);
        func.erase(self.later);
        for (index, old, new, attributes) in self.results {
            attributes.apply_to_vreg(func, new);
            func.replace_uses(old, new);
            func.clear_kill_flags(new);
            if func.count_uses(new) > 0 {
                func.set_reg_flags(OperandRef { instr: self.earlier, index }, RegFlags::DEAD, false);
            }
        }
    }
}

/// Returns true if `earlier` produced the result of `later` in every lane that is active at `later`.
fn is_same_in_active_lanes(earlier: Instr, later: Instr, exec_epochs: &ExecEpochs) -> bool {
    let (func, from, to) = (later.func, earlier.get_block(), later.get_block());
    if later.is_convergent() && from != to {
        return false;
    }
    let has_only_scalar_defs = || later.iter_defs().all(|def| func.is_sgpr(def.reg));
    if later.has_property(Flag::Generic) {
        // It has no EXEC operand, but is selected to a VALU instruction unless its results are in SGPRs.
        return has_only_scalar_defs() || exec_epochs.has_run_in_active_lanes(earlier, later);
    }
    if later.has_property(Flag::Salu)
        || !later.reads_register(reg::EXEC) && (later.opcode() != op::COPY || has_only_scalar_defs())
    {
        return true;
    }
    // Each loop iteration overwrites the full lane mask, including the bits of lanes that have exited.
    let writes_mask = later.iter_defs().any(|def| func.is_sgpr(def.reg));
    exec_epochs.has_run_in_active_lanes(earlier, later)
        && exec_epochs.preserves_uses(earlier, to)
        && !(writes_mask && exec_epochs.may_be_temporally_divergent(from, from, to))
}
