//! Checks whether a scalar instruction can move to the VALU.
//!
//! On the VALU a condition is a lane mask. An SCC def can move only if all its users can move with it. An SCC user can
//! always move without its def, because SCC can be broadcast to a lane mask.

use std::fmt;

use mir::semantics::{Alu, FlagRule, Signedness};
use mir::target::{Flag, Opcode, family, op, reg};
use mir::{Function, Instr, InstrId, Operand};
use rustc_hash::FxHashSet;

use super::super::constants::get_bfe_offset_and_width;
use super::super::reg_classes::is_lane_mask;
use super::super::scc_def_use::LazySccDefUse;

/// The reason why an instruction cannot move to the VALU.
#[derive(Clone, Copy)]
pub(super) enum UnmovableReason {
    NoValuEquivalent,
    BundledOrExtraOperands,
    PhysicalDef,
    Symbolic64BitOperand,
    VariableBitField,
    ClobbersLiveVcc,
    SccLiveOut,
    SccNotComputable,
    UnmovableSccUser,
    ExecModifiedBeforeSccUse,
}

impl fmt::Display for UnmovableReason {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            Self::NoValuEquivalent => "the opcode has no VALU equivalent",
            Self::BundledOrExtraOperands => "the instruction is bundled or has extra operands",
            Self::PhysicalDef => "the result is a physical register",
            Self::Symbolic64BitOperand => "a 64-bit source operand is a symbol",
            Self::VariableBitField => "the bit-field offset and width are not constant",
            Self::ClobbersLiveVcc => "the VALU form would clobber VCC, which is live",
            Self::SccLiveOut => "the SCC def is live out of the block",
            Self::SccNotComputable => "the SCC def cannot be computed on the VALU",
            Self::UnmovableSccUser => "a user of the SCC def cannot move to the VALU",
            Self::ExecModifiedBeforeSccUse => "EXEC is modified between the SCC def and a use",
        })
    }
}

/// Checks instructions together with the carry chains that they start.
#[derive(Default)]
pub(super) struct CarryChainChecker {
    /// The chain members that are known to be movable, so that a long chain is checked only once.
    movable_instrs: FxHashSet<InstrId>,
}

impl CarryChainChecker {
    /// Checks that `id`, which has a lowering, can move. So must the user of its carry, and so on along the chain.
    pub(super) fn check_movable(
        &mut self,
        func: &Function,
        scc_def_use: &mut LazySccDefUse,
        id: InstrId,
    ) -> Result<(), UnmovableReason> {
        if func.get_instr(id).operands().iter().any(|operand| operand.as_phys_reg() == Some(reg::SCC)) {
            scc_def_use.get_or_compute(func);
        }
        let is_unchecked = |user: &InstrId| !self.movable_instrs.contains(user);
        let find_carry_user = |&def: &InstrId| {
            let users = scc_def_use.get_users(func, def);
            users.iter().copied().find(|&user| has_carry_in(func.get_instr(user).opcode())).filter(is_unchecked)
        };
        for member in std::iter::successors(Some(id), find_carry_user) {
            if let Some(reason) = find_unmovable_reason(func, scc_def_use, member) {
                return Err(if member == id { reason } else { UnmovableReason::UnmovableSccUser });
            }
        }
        let find_last_user = |&def: &InstrId| scc_def_use.get_users(func, def).last().copied().filter(is_unchecked);
        let chain: Vec<_> = std::iter::successors(Some(id), find_last_user).collect();
        self.movable_instrs.extend(&chain[1..]);
        Ok(())
    }
}

pub(super) fn has_carry_in(opcode: Opcode) -> bool {
    matches!(opcode, op::S_ADDC_U32 | op::S_SUBB_U32)
}

fn has_carry_out(opcode: Opcode) -> bool {
    has_carry_in(opcode) || matches!(opcode, op::S_ADD_U32 | op::S_SUB_U32)
}

pub(super) fn get_scc_rule(instr: Instr) -> Option<FlagRule> {
    Alu::from_instr(instr).filter(|_| instr.get_desc().get_def_count() < 2)?.flag.map(|flag| flag.rule)
}

/// Returns the reason why `id`, which has a lowering, cannot move. Does not check the rest of a carry chain.
pub(super) fn find_unmovable_reason(
    func: &Function,
    scc_def_use: &LazySccDefUse,
    id: InstrId,
) -> Option<UnmovableReason> {
    let instr = func.get_instr(id);
    let scc_info = scc_def_use.get_cached_info(id);
    let scc_users = scc_def_use.get_users(func, id);
    let is_wide_symbol = |(index, operand): (usize, &Operand)| {
        operand.as_reg().is_none()
            && operand.as_imm().is_none()
            && instr.get_required_reg_class(index).is_some_and(|class| class.get_bit_width() == 64)
    };
    let clobbers_vcc = matches!(
        instr.get_family(),
        family::S_ADD_U64_PSEUDO | family::S_SUB_U64_PSEUDO | family::S_ADD_U64 | family::S_SUB_U64
    ) || instr.has_property(Flag::Branch);
    if instr.is_in_bundle() || instr.operands().len() > instr.get_desc().get_total_operand_count() {
        Some(UnmovableReason::BundledOrExtraOperands)
    } else if instr.get_desc().get_def_count() > 0 && instr.get_dst_vreg().is_none() {
        Some(UnmovableReason::PhysicalDef)
    } else if instr.operands().iter().enumerate().any(is_wide_symbol) {
        Some(UnmovableReason::Symbolic64BitOperand)
    } else if matches!(instr.opcode(), op::S_BFE_U32 | op::S_BFE_I32 | op::S_BFE_U64 | op::S_BFE_I64)
        && get_bfe_offset_and_width(instr).is_none()
    {
        Some(UnmovableReason::VariableBitField)
    } else if clobbers_vcc && is_vcc_live_after(scc_def_use, id) {
        Some(UnmovableReason::ClobbersLiveVcc)
    } else if scc_info.is_some_and(|scc_info| scc_info.is_live_out) {
        Some(UnmovableReason::SccLiveOut)
    } else if !scc_users.is_empty() && !can_compute_scc_on_valu(instr) {
        Some(UnmovableReason::SccNotComputable)
    } else if scc_users.iter().any(|&user_id| !can_use_lane_mask(func, scc_def_use, user_id)) {
        Some(UnmovableReason::UnmovableSccUser)
    } else if scc_users.last().is_some_and(|&last| is_exec_modified_between(instr, last)) {
        Some(UnmovableReason::ExecModifiedBeforeSccUse)
    } else {
        None
    }
}

/// Returns true if VCC is live after `id`, or if liveness has not been computed.
fn is_vcc_live_after(scc_def_use: &LazySccDefUse, id: InstrId) -> bool {
    scc_def_use.get_cached_info(id).is_none_or(|info| info.vcc_live_after)
}

/// Returns true if EXEC is defined between `scc_def` and `user_id`. A lane mask is zero in the lanes that were inactive
/// at its def.
pub(super) fn is_exec_modified_between(scc_def: Instr, user_id: InstrId) -> bool {
    scc_def
        .iter_following()
        .take_while(|between| between.id != user_id)
        .any(|between| between.find_def_index(reg::EXEC).is_some())
}

fn can_compute_scc_on_valu(instr: Instr) -> bool {
    match get_scc_rule(instr) {
        Some(
            FlagRule::CompareTrue
            | FlagRule::NonZero
            | FlagRule::FirstSourceSelected
            | FlagRule::Overflow(Signedness::Signed),
        ) => true,
        Some(FlagRule::Overflow(Signedness::Unsigned)) => has_carry_out(instr.opcode()),
        _ => false,
    }
}

/// Returns true if the SCC user `id` can be rewritten to use a lane mask.
fn can_use_lane_mask(func: &Function, scc_def_use: &LazySccDefUse, id: InstrId) -> bool {
    let user = func.get_instr(id);
    match user.opcode() {
        op::COPY => user.get_dst_vreg().is_some_and(|dst| is_lane_mask(func, dst.into())),
        op::S_CSELECT_B32 | op::S_CSELECT_B64 | op::S_CBRANCH_SCC0 | op::S_CBRANCH_SCC1 => {
            find_unmovable_reason(func, scc_def_use, id).is_none()
        }
        opcode => has_carry_in(opcode),
    }
}

/// Returns true if `user_id` is the only user of the carry from `scc_def`, and VCC can contain it between them.
pub(super) fn can_carry_in_vcc(
    func: &Function,
    scc_def_use: &LazySccDefUse,
    scc_def: InstrId,
    user_id: InstrId,
) -> bool {
    let (first, second) = (func.get_instr(scc_def), func.get_instr(user_id));
    let mut between = first.iter_following().take_while(|between| between.id != user_id);
    has_carry_out(first.opcode())
        && has_carry_in(second.opcode())
        && scc_def_use.get_users(func, scc_def)[..] == [user_id]
        && !is_vcc_live_after(scc_def_use, scc_def)
        && between.all(|between| {
            !between.modifies_register(reg::VCC) && !matches!(between.opcode(), op::S_ADD_U64 | op::S_SUB_U64)
        })
}
