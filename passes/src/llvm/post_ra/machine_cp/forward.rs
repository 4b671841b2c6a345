//! Makes the users of a copy read its source, and erases copies between registers that are already equal.

use mir::analysis::RegUnitSet;
use mir::target::{PhysReg, UNIT_COUNT, family, reg};
use mir::{BlockId, Function, Instr, InstrId, Operand, OperandRef, Properties, RegFlags, RegOperand};
use smallvec::SmallVec;

use super::renaming::{RegCopy, accepts_reg, get_renamable_reg};
use crate::Context;
use crate::utils::lowered::clear_overlapping_kills;
use crate::utils::motion::WrittenUnits;

#[derive(Clone, Copy)]
struct TrackedCopy {
    id: InstrId,
    copy: RegCopy,
    position: u32,
    /// Whether the whole source had a value. A tuple may be read if only a part of it has one.
    is_source_defined: bool,
}

#[derive(Clone, Default)]
struct UnitState {
    /// The position of the last def.
    def_position: u32,
    /// The last copy to the unit, which a later def may have overwritten.
    copy: Option<TrackedCopy>,
    /// The instructions that kill the unit after that def, with their positions.
    kills: SmallVec<(u32, InstrId), 1>,
}

/// The copies whose registers are still equal. Positions count instructions from the start of the function.
pub(super) struct AvailableCopies {
    units: Vec<UnitState>,
    position: u32,
    block_start: u32,
    /// The position of the last def of EXEC that may enable a lane.
    lanes_enabled_position: u32,
    written_units: WrittenUnits,
    /// The units that have a value, according to the liveness flags.
    defined_units: RegUnitSet,
}

impl AvailableCopies {
    pub(super) fn new(func: &Function) -> AvailableCopies {
        AvailableCopies {
            units: vec![UnitState::default(); UNIT_COUNT],
            position: 0,
            block_start: 0,
            lanes_enabled_position: 0,
            written_units: WrittenUnits::compute(func),
            defined_units: RegUnitSet::default(),
        }
    }

    pub(super) fn forward_sources(&mut self, func: &mut Function, context: &mut Context, block: BlockId) {
        self.block_start = self.position;
        self.defined_units.clear();
        self.defined_units.add_live_ins(func, block);
        let ids: Vec<_> =
            func.iter_instrs(block).filter(|instr| !instr.opcode().is_debug()).map(|instr| instr.id).collect();
        for id in ids {
            self.position += 1;
            if self.erase_redundant_copy(func, context, id).is_some() {
                continue;
            }
            for index in 0..func.get_instr(id).get_explicit_operands().len() {
                self.forward_source(func, context, OperandRef { instr: id, index });
            }
            self.record_instr(func.get_instr(id));
        }
    }

    /// Returns the available copy that defines `reg`, and the part of its source that equals `reg`.
    fn find_copy(&self, reg: PhysReg) -> Option<(TrackedCopy, PhysReg)> {
        let tracked = self.units[reg.get_units()].first()?.copy.filter(|copy| copy.position > self.block_start)?;
        let is_unchanged =
            |reg: PhysReg| self.units[reg.get_units()].iter().all(|unit| unit.def_position <= tracked.position);
        let RegCopy { dst, src, is_vector, .. } = tracked.copy;
        (is_unchanged(dst) && is_unchanged(src) && (!is_vector || self.lanes_enabled_position < tracked.position))
            .then_some(())?;
        Some((tracked, tracked.copy.find_source_of(reg)?))
    }

    fn record_instr(&mut self, instr: Instr) {
        let position = self.position;
        let record_def = |unit: &mut UnitState| {
            unit.def_position = position;
            unit.kills.clear();
        };
        for used in instr.iter_uses().filter(|used| used.has_flags(RegFlags::KILL)) {
            let units = used.reg.as_phys_reg().map_or(0..0, PhysReg::get_units);
            self.units[units].iter_mut().for_each(|unit| unit.kills.push((position, instr.id)));
        }
        let is_and = matches!(instr.get_family(), family::S_AND_B32 | family::S_AND_B64);
        let reads_exec =
            || instr.get_explicit_operands()[1..].iter().any(|source| source.is_same_as(instr.get_operand(0)));
        if instr.modifies_register(reg::EXEC) && !(is_and && reads_exec()) {
            self.lanes_enabled_position = position;
        }
        for operand in instr.operands() {
            match *operand {
                Operand::Reg(def) if def.is_def() => {
                    let units = def.reg.as_phys_reg().filter(|reg| !reg.is_constant()).map_or(0..0, PhysReg::get_units);
                    self.units[units].iter_mut().for_each(record_def)
                }
                Operand::RegMask(mask) => {
                    let clobbered = self.units.iter_mut().enumerate().filter(|entry| !mask.preserves_unit(entry.0));
                    clobbered.for_each(|entry| record_def(entry.1))
                }
                Operand::CustomRegMask(_) => self.block_start = position,
                _ => {}
            }
        }
        // An implicit def may overwrite the source.
        if let Some(copy) = RegCopy::from_instr(instr).filter(|copy| !instr.modifies_register(copy.src)) {
            let is_source_defined =
                !instr.func.properties.contains(Properties::TRACKS_LIVENESS) || self.defined_units.covers_reg(copy.src);
            let tracked = Some(TrackedCopy { id: instr.id, copy, position, is_source_defined });
            self.units[copy.dst.get_units()].iter_mut().for_each(|unit| unit.copy = tracked);
        }
        self.defined_units.step_forward(instr);
    }

    /// Clears the kill flags of `reg` from the instruction at position `start` on.
    fn extend_live_range(&mut self, func: &mut Function, reg: PhysReg, start: u32) {
        for unit in &mut self.units[reg.get_units()] {
            while let Some((_, id)) = unit.kills.pop_if(|kill| kill.0 >= start) {
                clear_overlapping_kills(func, id, reg);
            }
        }
    }

    fn erase_redundant_copy(&mut self, func: &mut Function, context: &mut Context, id: InstrId) -> Option<()> {
        let instr = func.get_instr(id);
        let copy = RegCopy::from_instr(instr).filter(|_| instr.iter_defs().count() == 1)?;
        let find_equality = |lhs, rhs| self.find_copy(lhs).filter(|found| found.1 == rhs).map(|found| found.0);
        let is_defined = |earlier: &TrackedCopy| !earlier.copy.src_flags.contains(RegFlags::UNDEF);
        let earlier = find_equality(copy.src, copy.dst)
            .filter(|earlier| is_defined(earlier) && !copy.is_conversion && earlier.is_source_defined)
            .or_else(|| find_equality(copy.dst, copy.src))?;
        let is_erasable = !earlier.copy.dst_flags.contains(RegFlags::DEAD)
            && !func.is_reserved(copy.dst)
            && !func.is_reserved(copy.src);
        (is_erasable && context.fire("redundant-copy")).then_some(())?;
        self.extend_live_range(func, copy.dst, earlier.position);
        self.defined_units.insert(copy.dst);
        if !is_defined(&earlier) && !copy.src_flags.contains(RegFlags::UNDEF) {
            func.set_reg_flags(OperandRef { instr: earlier.id, index: 1 }, RegFlags::UNDEF, false);
            let copy = RegCopy { src_flags: earlier.copy.src_flags - RegFlags::UNDEF, ..earlier.copy };
            self.units[copy.dst.get_units()]
                .iter_mut()
                .for_each(|unit| unit.copy = Some(TrackedCopy { copy, ..earlier }));
        }
        func.erase(id);
        Some(())
    }

    fn forward_source(&mut self, func: &mut Function, context: &mut Context, use_ref: OperandRef) -> Option<()> {
        let user = func.get_instr(use_ref.instr);
        let used = user.get_reg(use_ref.index).filter(|used| !used.is_def() && used.has_flags(RegFlags::RENAMABLE))?;
        let used = used.reg.as_phys_reg()?;
        let (earlier, source) =
            self.find_copy(used).filter(|found| found.0.copy.dst == used && !found.0.copy.is_conversion)?;
        get_renamable_reg(user, use_ref.index)?;
        let is_accepted = match user.as_copy() {
            Some((dst, _)) => can_copy_directly(user, dst.reg.as_phys_reg()?, source),
            None => accepts_reg(user, use_ref.index, source),
        };
        // An early-clobber def is written before the sources are read.
        let is_overwritten = |def: RegOperand| {
            def.has_flags(RegFlags::EARLY_CLOBBER) && [source, used].iter().any(|&reg| def.reg.overlaps_reg(reg.into()))
        };
        let is_forwardable = is_accepted
            && (!func.is_reserved(source) || self.written_units.is_constant(func, source))
            && !user.iter_defs().any(is_overwritten);
        (is_forwardable && context.fire("forwarded-source")).then_some(())?;
        func.set_operand(use_ref, RegOperand::new(source).with_flags(earlier.copy.src_flags & RegFlags::UNDEF));
        clear_overlapping_kills(func, use_ref.instr, source);
        self.extend_live_range(func, source, earlier.position);
        Some(())
    }
}

/// Returns true if `user`, a copy to `dst`, can be lowered with `source` as its source.
fn can_copy_directly(user: Instr, dst: PhysReg, source: PhysReg) -> bool {
    let func = user.func;
    source.shares_class_with(dst, func.get_release())
        && (dst == source || !user.modifies_register(source))
        // A copy to a VGPR tuple is split, and the apertures have no readable high half.
        && !(source.is_constant() && source.get_bit_width() > 32 && !func.is_sgpr(dst))
}
