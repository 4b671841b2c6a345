//! Decides whether an instruction computes the same results in another block.

use mir::analysis::{Analyses, ExecEpochs, LaneMasking, RegUnitSet, are_inactive_lanes_unused, is_and_with_exec};
use mir::semantics::Alu;
use mir::target::{Flag, PhysReg, family, op, reg};
use mir::{BlockId, Function, InsertPoint, Instr, OperandRef, Properties, RegFlags, RegOperand, VReg};

/// The register units that are defined anywhere in a function, except that of SCC.
pub(crate) struct WrittenUnits(RegUnitSet);

impl WrittenUnits {
    pub(crate) fn compute(func: &Function) -> WrittenUnits {
        let mut units = RegUnitSet::default();
        func.iter_instrs_unordered().flat_map(Instr::iter_phys_defs_except_scc).for_each(|reg| units.insert(reg));
        if func.may_write_mode() {
            units.insert(reg::MODE);
        }
        WrittenUnits(units)
    }

    /// Returns true if `reg` has the same value throughout `func`.
    pub(crate) fn is_constant(&self, func: &Function, reg: PhysReg) -> bool {
        reg.is_constant()
            || reg != reg::SCC && func.is_reserved(reg) && !self.0.overlaps_reg(reg) && !is_derived_source(reg)
    }
}

/// Returns true if the value of `reg` changes without a def, because it is computed from other state.
fn is_derived_source(reg: PhysReg) -> bool {
    matches!(reg, reg::LDS_DIRECT | reg::SRC_POPS_EXITING_WAVE_ID)
}

/// Returns true if `instr` is generic and may depend on a MODE register that the function writes. It has no operand
/// for that.
pub(crate) fn has_implicit_mode_use(instr: Instr) -> bool {
    let may_be_float =
        || Alu::from_instr(instr).map_or_else(|| instr.iter_uses().next().is_some(), |alu| alu.get_op().is_float());
    instr.func.may_write_mode() && instr.has_property(Flag::Generic) && may_be_float()
}

/// Returns true if `source` is an EXEC use that only selects the lanes of `instr`, so that a superset is equivalent.
pub(crate) fn is_ignorable_use(instr: Instr, source: RegOperand, exec_epochs: &ExecEpochs) -> bool {
    let is_cross_lane = instr.has_property(Flag::Dpp)
        || instr.is_convergent() && !instr.has_property(Flag::Compare)
        || instr.get_family() == family::V_READFIRSTLANE_B32;
    let mut masks = instr.iter_defs().filter(|def| instr.func.is_sgpr(def.reg) && !def.has_flags(RegFlags::DEAD));
    // A lane that is enabled between `instr` and a user, or that exited a loop earlier, must find a zero in the mask.
    let is_accepted_user = |user: Instr, masking| {
        (masking == LaneMasking::PerLane || is_and_with_exec(user))
            && exec_epochs.has_run_in_active_lanes(instr, user)
            && !exec_epochs.may_be_temporally_divergent(instr.get_block(), instr.get_block(), user.get_block())
    };
    let is_masked = |mask: VReg| match instr.has_property(Flag::Compare) {
        true => instr.func.iter_users(mask).all(|user| is_accepted_user(user, LaneMasking::AndWithExec)),
        false if instr.func.get_release().pins_used_carries() => instr.func.count_uses(mask) == 0,
        false => are_inactive_lanes_unused(instr.func, mask, &is_accepted_user),
    };
    source.reg == reg::EXEC.into()
        && source.has_flags(RegFlags::IMPLICIT)
        && instr.has_property(Flag::Valu)
        && !is_cross_lane
        && masks.all(|mask| mask.reg.as_vreg().is_some_and(is_masked))
}

/// Returns true if a load that is not invariant must not move across `instr`.
pub(crate) fn is_load_barrier(instr: Instr) -> bool {
    let is_control_flow = match instr.opcode() {
        op::SI_END_CF => true,
        // A kill may end the wave.
        op::INLINEASM_BR | op::SI_KILL_I1_TERMINATOR | op::SI_KILL_F32_COND_IMM_TERMINATOR => false,
        opcode => opcode.has_property(Flag::Terminator),
    };
    instr.may_store()
        || instr.has_property(Flag::Call)
        || instr.may_load() && instr.has_ordered_memory_access()
        || instr.has_side_effects() && !is_control_flow
}

/// Returns the point at which the operand `use_ref` is read. For a PHI, that is the end of the predecessor.
pub(crate) fn get_use_point(func: &Function, use_ref: OperandRef) -> InsertPoint {
    let user = func.get_instr(use_ref.instr);
    match user.opcode().is_phi().then(|| user.get_operand(use_ref.index + 1).as_block()).flatten() {
        Some(predecessor) => func.get_point_before_terminators(predecessor),
        None => InsertPoint::Before(user.id),
    }
}

/// The legality checks for moving instructions between blocks. It remains valid while the CFG and the defs of
/// reserved registers do not change.
pub(crate) struct CodeMotion {
    pub(crate) analyses: Analyses,
    written_units: WrittenUnits,
}

impl CodeMotion {
    pub(crate) fn new(func: &Function, analyses: Analyses) -> CodeMotion {
        CodeMotion { analyses, written_units: WrittenUnits::compute(func) }
    }

    /// Returns true if the physical register `source` of `instr` has an equivalent value in every block.
    pub(crate) fn is_invariant_use(&self, instr: Instr, source: RegOperand) -> bool {
        source.reg.as_phys_reg().is_none_or(|reg| {
            self.written_units.is_constant(instr.func, reg)
                || is_ignorable_use(instr, source, self.analyses.get_exec_epochs(instr.func))
        })
    }

    pub(crate) fn is_exec_constant(&self, func: &Function) -> bool {
        self.written_units.is_constant(func, reg::EXEC)
    }

    /// Returns true if `instr` has no effect besides its virtual defs, and depends only on its virtual uses and, if it
    /// is a load, on memory.
    pub(crate) fn is_movable(&self, instr: Instr) -> bool {
        let is_movable_operand = |operand: RegOperand| match operand.reg.as_phys_reg() {
            // A reserved register is live everywhere.
            Some(reg) if operand.is_def() => operand.has_flags(RegFlags::DEAD) && !instr.func.is_reserved(reg),
            _ => self.is_invariant_use(instr, operand),
        };
        instr.is_safe_to_delete()
            && !instr.opcode().is_phi()
            && !instr.is_convergent()
            && !has_implicit_mode_use(instr)
            && instr.iter_regs().all(|(_, operand)| is_movable_operand(operand))
    }

    /// Returns true if a dead def of `instr` overlaps a register that is live into `block`.
    pub(crate) fn clobbers_live_in(&self, instr: Instr, block: BlockId) -> bool {
        let func = instr.func;
        instr.iter_defs().filter_map(|def| def.reg.as_phys_reg()).any(|reg| {
            func.get_block(block).has_live_in(reg)
                || !func.properties.contains(Properties::TRACKS_LIVENESS)
                    && self.analyses.get_physical_liveness(func).get_live_in(block).overlaps_reg(reg)
        })
    }

    /// Returns true if `instr`, moved to `position`, defines its results in every lane that is active at `use_point`.
    pub(crate) fn defines_active_lanes(&self, instr: Instr, position: InsertPoint, use_point: InsertPoint) -> bool {
        let func = instr.func;
        let is_per_lane = |def: RegOperand| def.reg.as_vreg().is_some_and(|vreg| !func.is_sgpr(vreg));
        let is_masked =
            instr.reads_register(reg::EXEC) || instr.opcode() != op::IMPLICIT_DEF && instr.iter_defs().any(is_per_lane);
        !is_masked || self.analyses.get_exec_epochs(func).has_passed_in_active_lanes(func, position, use_point)
    }
}
