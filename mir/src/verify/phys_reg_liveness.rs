//! Verifies that each used physical register is live.

use std::cell::LazyCell;

use itertools::Itertools;

use super::error::ErrorKind;
use super::report::ErrorList;
use super::reserved_regs::{is_pristine, is_reserved_or_over_budget};
use crate::target::{PhysReg, UNIT_COUNT, reg};
use crate::{Function, Instr, InstrFlags, Operand, RegFlags};

/// The liveness of a register unit in the current block.
#[derive(Clone, Copy, Default)]
struct RegUnitState {
    /// The other fields are valid only if this equals `LiveRegUnits::block_epoch`.
    block_epoch: u32,
    is_live: bool,
    /// The register whose def last wrote this unit, unless that entire register was killed by one operand. llc allows a
    /// use of a tuple whose subregisters were killed individually.
    tuple: Option<PhysReg>,
    /// True if a 32-bit or wider register was killed. llc allows a use of a register whose 16-bit halves were killed
    /// individually.
    is_dword_killed: bool,
}

struct LiveRegUnits {
    block_epoch: u32,
    units: Vec<RegUnitState>,
}

impl LiveRegUnits {
    #[inline]
    fn define_reg(&mut self, reg: PhysReg) {
        let block_epoch = self.block_epoch;
        for unit in &mut self.units[reg.get_units()] {
            let super_reg = unit.tuple.filter(|tuple| unit.block_epoch == block_epoch && tuple.covers_reg(reg));
            *unit = RegUnitState { block_epoch, is_live: true, tuple: super_reg.or(Some(reg)), is_dword_killed: false };
        }
    }

    #[inline]
    fn kill_reg(&mut self, reg: PhysReg) {
        for unit in &mut self.units[reg.get_units()] {
            unit.is_live = false;
            unit.is_dword_killed |= reg.get_units().len() > 1;
            unit.tuple = unit.tuple.filter(|&tuple| !reg.covers_reg(tuple));
        }
    }

    /// Returns true if any register unit of `reg` is live.
    #[inline]
    fn is_any_unit_live(&self, reg: PhysReg) -> bool {
        let is_super_reg_live =
            |unit: &RegUnitState| reg.get_units().len() > 1 + usize::from(unit.is_dword_killed) && unit.tuple.is_some();
        self.units[reg.get_units()]
            .iter()
            .any(|unit| unit.block_epoch == self.block_epoch && (unit.is_live || is_super_reg_live(unit)))
    }
}

pub(super) fn verify_phys_reg_liveness(func: &Function, errors: &mut ErrorList) {
    let mut live_units = LiveRegUnits { block_epoch: 0, units: vec![RegUnitState::default(); UNIT_COUNT] };
    let mut is_scc_live_out = vec![false; func.count_blocks()];
    // The kills, defs and clobbers of a bundle take effect after all its uses.
    let (mut killed_regs, mut defined_regs, mut masks) = (Vec::new(), Vec::new(), Vec::new());
    for block in func.iter_blocks() {
        live_units.block_epoch += 1;
        func.get_block(block).live_ins().iter().for_each(|live_in| live_units.define_reg(live_in.reg));
        for instr in
            func.iter_instrs(block).filter(|instr| instr.may_affect_phys_reg_liveness() || instr.is_in_bundle())
        {
            let implicit_uses = LazyCell::new(|| collect_implicit_uses(instr));
            for operand in instr.operands().iter().filter(|_| !instr.opcode().is_debug()) {
                match *operand {
                    Operand::Reg(operand) => {
                        let Some(reg) = operand.reg.as_phys_reg() else { continue };
                        if operand.is_def() {
                            if operand.has_flags(RegFlags::DEAD) { &mut killed_regs } else { &mut defined_regs }
                                .push(reg);
                        } else if operand.reads_reg() && !reg.is_always_reserved() {
                            killed_regs.extend(operand.has_flags(RegFlags::KILL).then_some(reg));
                            if !live_units.is_any_unit_live(reg) && !is_undefined_use_allowed(func, reg, &implicit_uses)
                            {
                                let block = func.get_block(block).number();
                                errors.report_error(instr.line(), ErrorKind::UndefinedPhysReg { reg, block });
                            }
                        }
                    }
                    Operand::RegMask(mask) => masks.push(mask),
                    _ => {}
                }
            }
            if killed_regs.is_empty() && defined_regs.is_empty() && masks.is_empty()
                || instr.get_next_instr().is_some_and(|next| next.flags().contains(InstrFlags::BUNDLED))
            {
                continue;
            }
            killed_regs.drain(..).for_each(|reg| live_units.kill_reg(reg));
            for mask in masks.drain(..) {
                let clobbered = live_units.units.iter_mut().enumerate().filter(|(unit, _)| !mask.preserves_unit(*unit));
                clobbered.for_each(|(_, unit)| *unit = RegUnitState::default());
            }
            defined_regs.drain(..).for_each(|reg| live_units.define_reg(reg));
        }
        is_scc_live_out[func.get_block(block).number()] = live_units.is_any_unit_live(reg::SCC);
    }

    for block_data in
        func.iter_blocks().map(|block| func.get_block(block)).filter(|block_data| block_data.has_live_in(reg::SCC))
    {
        let predecessors = block_data.predecessors().iter().map(|&predecessor| func.get_block(predecessor).number());
        for predecessor in predecessors.filter(|&predecessor| !is_scc_live_out[predecessor]) {
            errors
                .report_error(block_data.line(), ErrorKind::SccNotLiveOut { block: block_data.number(), predecessor });
        }
    }
}

/// Returns the distinct physical registers that `instr` uses implicitly.
#[cold]
fn collect_implicit_uses(instr: Instr) -> Vec<PhysReg> {
    let implicit = instr.iter_uses().filter(|operand| operand.has_flags(RegFlags::IMPLICIT));
    implicit.filter_map(|operand| operand.reg.as_phys_reg()).unique().collect()
}

/// Returns true if `reg` may be used although it is not live.
#[cold]
fn is_undefined_use_allowed(func: &Function, reg: PhysReg, implicit_uses: &[PhysReg]) -> bool {
    // If a super-register is used implicitly, only that use is checked.
    is_reserved_or_over_budget(func, reg)
        || is_pristine(func, reg)
        || implicit_uses.iter().any(|&super_reg| super_reg != reg && super_reg.covers_reg(reg))
}
