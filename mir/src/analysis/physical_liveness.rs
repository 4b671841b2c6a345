//! Liveness of physical registers, by register unit.

use fixedbitset::FixedBitSet;
use rustc_hash::FxHashSet;
use slotmap::SecondaryMap;

use super::dominators::compute_reverse_post_order;
use super::use_scan::{ScanEnd, scan_uses};
use crate::target::{Flag, PhysReg, RegMask, UNIT_COUNT, op, reg};
use crate::{BlockId, CallingConv, Function, Instr, InstrId, Operand, RegFlags};

/// A set of register units.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RegUnitSet(FixedBitSet);

impl Default for RegUnitSet {
    fn default() -> Self {
        RegUnitSet(FixedBitSet::with_capacity(UNIT_COUNT))
    }
}

impl RegUnitSet {
    /// Adds the units of `reg`.
    #[inline]
    pub fn insert(&mut self, reg: PhysReg) {
        reg.get_units().for_each(|unit| self.0.insert(unit));
    }

    /// Removes the units of `reg`.
    #[inline]
    pub fn remove(&mut self, reg: PhysReg) {
        reg.get_units().for_each(|unit| self.0.remove(unit));
    }

    /// Returns true if any unit of `reg` is in the set.
    #[inline]
    pub fn overlaps_reg(&self, reg: PhysReg) -> bool {
        reg.get_units().any(|unit| self.0.contains(unit))
    }

    /// Returns true if every unit of `reg` is in the set.
    #[inline]
    pub fn covers_reg(&self, reg: PhysReg) -> bool {
        reg.get_units().all(|unit| self.0.contains(unit))
    }

    /// Iterates over the units in the set.
    pub fn iter_units(&self) -> impl Iterator<Item = usize> {
        self.0.ones()
    }

    /// Returns true if `unit` is in the set.
    pub fn contains_unit(&self, unit: usize) -> bool {
        self.0.contains(unit)
    }

    /// Adds all units.
    pub fn insert_all(&mut self) {
        self.0.insert_range(..);
    }

    /// Removes all units.
    pub fn clear(&mut self) {
        self.0.clear();
    }

    /// Adds the units in `other`.
    pub fn extend(&mut self, other: &RegUnitSet) {
        self.0.union_with(&other.0);
    }

    /// Adds the units in the `liveins:` list of `block`.
    pub fn add_live_ins(&mut self, func: &Function, block: BlockId) {
        self.0.extend(func.get_block(block).live_ins().iter().flat_map(|live_in| live_in.iter_units()));
    }

    /// Removes the units that a call with register mask `mask` clobbers.
    pub fn remove_regs_not_preserved(&mut self, mask: RegMask) {
        let clobbered: smallvec::SmallVec<usize, 64> =
            self.iter_units().filter(|&unit| !mask.preserves_unit(unit)).collect();
        clobbered.into_iter().for_each(|unit| self.0.remove(unit));
    }

    /// Updates the set from the units that have a value before `instr` to those that have one after it, according to
    /// its `killed` and `dead` flags and its register mask. A custom mask counts as preserving nothing.
    pub fn step_forward(&mut self, instr: Instr) {
        let kills = instr.iter_uses().filter(|used| used.has_flags(RegFlags::KILL));
        kills.filter_map(|used| used.reg.as_phys_reg()).for_each(|reg| self.remove(reg));
        for operand in instr.operands() {
            match *operand {
                Operand::RegMask(mask) => self.remove_regs_not_preserved(mask),
                Operand::CustomRegMask(_) => self.clear(),
                _ => {}
            }
        }
        for (def, reg) in instr.iter_defs().filter_map(|def| Some((def, def.reg.as_phys_reg()?))) {
            if def.has_flags(RegFlags::DEAD) { self.remove(reg) } else { self.insert(reg) }
        }
    }

    fn step_over_block(&mut self, func: &Function, block: BlockId) {
        func.iter_instrs(block).rev().for_each(|instr| self.step_backward(instr));
    }

    /// Updates the set from the units live after `instr` to those live before it.
    #[inline]
    pub fn step_backward(&mut self, instr: Instr) {
        if instr.opcode().is_debug() {
            return;
        }
        for operand in instr.operands() {
            match *operand {
                Operand::Reg(operand) if operand.is_def() => {
                    operand.reg.as_phys_reg().into_iter().for_each(|reg| self.remove(reg))
                }
                Operand::RegMask(mask) => self.remove_regs_not_preserved(mask),
                _ => {}
            }
        }
        instr
            .iter_external_uses()
            .filter(|operand| operand.reads_reg())
            .filter_map(|operand| operand.reg.as_phys_reg())
            .for_each(|reg| self.insert(reg));
    }
}

/// The live-in and live-out units of each block, computed from the instructions rather than from `liveins:`.
///
/// Callee-saved registers are live at a return of a callable function. At the end of a block without a terminator or a
/// successor, which is common in tests, every register except SCC is live. Reserved registers are not special.
pub struct PhysicalLiveness {
    live_in: SecondaryMap<BlockId, RegUnitSet>,
    live_out: SecondaryMap<BlockId, RegUnitSet>,
}

impl PhysicalLiveness {
    /// Computes the liveness of `func`.
    pub fn compute(func: &Function) -> PhysicalLiveness {
        PhysicalLiveness::compute_with_transfer(func, |block, live| live.step_over_block(func, block))
    }

    /// Like [`compute`](Self::compute), but nothing is live at the end of a block without a terminator or a successor,
    /// and the callee-saved registers are live only once the prologue is inserted.
    pub fn compute_as_llc(func: &Function) -> PhysicalLiveness {
        let compute_exit_units =
            |block| match func.info.callee_saved.is_valid && func.get_first_terminator(block).is_some() {
                true => compute_exit_live_outs(func, block),
                false => RegUnitSet::default(),
            };
        PhysicalLiveness::solve_dataflow(func, compute_exit_units, |block, live| live.step_over_block(func, block))
    }

    /// Computes the liveness of `func` with a custom `transfer`, which updates a block's live-out set to its live-in
    /// set.
    pub(super) fn compute_with_transfer(
        func: &Function,
        transfer: impl Fn(BlockId, &mut RegUnitSet),
    ) -> PhysicalLiveness {
        PhysicalLiveness::solve_dataflow(func, |block| compute_exit_live_outs(func, block), transfer)
    }

    fn solve_dataflow(
        func: &Function,
        compute_exit_units: impl Fn(BlockId) -> RegUnitSet,
        transfer: impl Fn(BlockId, &mut RegUnitSet),
    ) -> PhysicalLiveness {
        let live_in = func.iter_blocks().map(|block| (block, RegUnitSet::default())).collect();
        let mut liveness = PhysicalLiveness {
            live_in,
            live_out: func.iter_blocks().map(|block| (block, compute_exit_units(block))).collect(),
        };
        // The worklist is a stack, so successors are visited before their predecessors.
        let mut worklist = compute_reverse_post_order(func);
        let mut is_pending = vec![false; func.count_blocks()];
        worklist.iter().for_each(|&block| is_pending[func.get_block(block).number()] = true);
        worklist.extend(
            func.iter_blocks()
                .filter(|&block| !std::mem::replace(&mut is_pending[func.get_block(block).number()], true)),
        );
        while let Some(block) = worklist.pop() {
            is_pending[func.get_block(block).number()] = false;
            let mut live = liveness.live_out[block].clone();
            transfer(block, &mut live);
            for &predecessor in func.get_block(block).predecessors() {
                if !live.0.is_subset(&liveness.live_out[predecessor].0) {
                    liveness.live_out[predecessor].extend(&live);
                    worklist.extend(
                        (!std::mem::replace(&mut is_pending[func.get_block(predecessor).number()], true))
                            .then_some(predecessor),
                    );
                }
            }
            liveness.live_in[block] = live;
        }
        liveness
    }

    /// Returns the units that are live into `block`.
    pub fn get_live_in(&self, block: BlockId) -> &RegUnitSet {
        &self.live_in[block]
    }

    /// Returns the units that are live out of `block`.
    pub fn get_live_out(&self, block: BlockId) -> &RegUnitSet {
        &self.live_out[block]
    }

    /// Returns true if any part of `reg` is live after `instr`.
    ///
    /// This scans forward to the next use or full def of `reg`. To query every instruction, use
    /// [`Self::collect_instrs_with_live_reg`] or [`RegUnitSet::step_backward`].
    pub fn is_live_after(&self, instr: Instr, reg: PhysReg) -> bool {
        match scan_uses(instr.iter_following(), reg, usize::MAX, |_| false) {
            ScanEnd::EndOfBlock => self.get_live_out(instr.get_block()).overlaps_reg(reg),
            end => end != ScanEnd::Overwritten,
        }
    }

    /// Returns the instructions of `func` after which any part of `reg` is live, in linear time.
    pub fn collect_instrs_with_live_reg(&self, func: &Function, reg: PhysReg) -> FxHashSet<InstrId> {
        let mut ids = FxHashSet::default();
        for block in func.iter_blocks() {
            let mut live = self.get_live_out(block).clone();
            for instr in func.iter_instrs(block).rev() {
                ids.extend(live.overlaps_reg(reg).then_some(instr.id));
                live.step_backward(instr);
            }
        }
        ids
    }
}

fn compute_exit_live_outs(func: &Function, block: BlockId) -> RegUnitSet {
    let mut live = RegUnitSet::default();
    if func.get_block(block).get_edges().is_empty() {
        let returns = func.get_first_terminator(block).is_some_and(|last| {
            last.has_property(Flag::Return) && !matches!(last.opcode(), op::S_ENDPGM | op::SI_RETURN_TO_EPILOG)
        });
        let callee_saved = match func.info.calling_conv {
            CallingConv::Callable => RegMask::from_name("csr_amdgpu_gfx90ainsts"),
            CallingConv::Gfx => RegMask::from_name("csr_amdgpu_si_gfx_gfx90ainsts"),
            CallingConv::Kernel | CallingConv::Shader => None,
        };
        match callee_saved {
            Some(callee_saved) if returns => {
                live.0.extend((0..UNIT_COUNT).filter(|&unit| callee_saved.preserves_unit(unit)))
            }
            _ if func.get_first_terminator(block).is_none() => {
                live.insert_all();
                live.remove(reg::SCC);
            }
            _ => {}
        }
    }
    live
}
