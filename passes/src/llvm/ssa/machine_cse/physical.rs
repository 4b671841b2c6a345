//! Checks that the physical registers of an instruction are not clobbered between it and an identical one.

use mir::analysis::{ExecEpochs, ScanEnd, scan_uses};
use mir::target::{PhysReg, reg};
use mir::{BlockId, Function, Instr, InstrId, Operand, OperandRef, RegFlags};
use smallvec::SmallVec;

use crate::utils::motion::{WrittenUnits, has_implicit_mode_use, is_ignorable_use};

/// The maximum number of instructions that a scan examines, as in llc.
const LOOK_AHEAD_LIMIT: usize = 500;

#[derive(Default)]
pub(super) struct PhysRegRefs {
    uses: SmallVec<PhysReg, 2>,
    /// The defs that may be live, each with its operand index.
    live_defs: SmallVec<(usize, PhysReg), 2>,
}

impl PhysRegRefs {
    /// Collects the physical uses and live defs of `instr`. Returns `None` if it defines EXEC or a register that it
    /// uses, because it is then never redundant.
    pub(super) fn from_instr(
        instr: Instr,
        written_units: &WrittenUnits,
        exec_epochs: &ExecEpochs,
    ) -> Option<PhysRegRefs> {
        let mut operands = PhysRegRefs::default();
        if has_implicit_mode_use(instr) {
            operands.uses.push(reg::MODE);
        }
        for (index, operand) in instr.iter_regs() {
            let Some(reg) = operand.reg.as_phys_reg() else { continue };
            if !operand.is_def() {
                let is_tracked =
                    !written_units.is_constant(instr.func, reg) && !is_ignorable_use(instr, operand, exec_epochs);
                operands.uses.extend(is_tracked.then_some(reg));
            } else if reg.overlaps_reg(reg::EXEC) || instr.find_use_index(reg).is_some() {
                return None;
            } else if !operand.has_flags(RegFlags::DEAD) && !is_phys_def_trivially_dead(instr, reg) {
                operands.live_defs.push((index, reg));
            }
        }
        Some(operands)
    }

    /// Returns true if the registers have the same values at `later` as after `earlier`.
    pub(super) fn is_unclobbered_between(&self, earlier: Instr, later: Instr) -> bool {
        let iter_tracked_regs = || self.uses.iter().copied().chain(self.live_defs.iter().map(|result| result.1));
        if iter_tracked_regs().next().is_none() {
            return true;
        }
        // A def must not become live across the edge, because branch relaxation clobbers SCC on a long branch.
        let block = later.func.get_block(later.get_block());
        let follows_directly = block.predecessors() == [earlier.get_block()]
            && self.live_defs.iter().all(|result| result.1 == reg::SCC && block.has_live_in(reg::SCC));
        let is_call = |instr: Instr| {
            instr.operands().iter().any(|operand| matches!(operand, Operand::RegMask(_) | Operand::CustomRegMask(_)))
        };
        let preserves_regs =
            |instr: Instr| !is_call(instr) && !iter_tracked_regs().any(|reg| instr.modifies_register(reg));
        (earlier.get_block() == later.get_block() || follows_directly)
            && iter_instrs_between(earlier, later)
                .enumerate()
                .all(|(distance, instr)| distance + 1 < LOOK_AHEAD_LIMIT && preserves_regs(instr))
    }

    /// Extends the live ranges of the physical defs of `earlier` to `later`, which is about to be erased.
    pub(super) fn extend_live_defs(&self, func: &mut Function, earlier: InstrId, later: InstrId) {
        for &(index, reg) in &self.live_defs {
            let (first, second) = (func.get_instr(earlier), func.get_instr(later));
            let operand_refs = iter_instrs_between(first, second).flat_map(|instr| {
                instr
                    .iter_regs()
                    .filter(move |(_, used)| used.reg.overlaps_reg(reg.into()))
                    .map(move |(operand_index, _)| instr.get_operand_ref(operand_index))
            });
            let operand_refs: Vec<OperandRef> = operand_refs.collect();
            let def = first.get_operand_ref(index);
            operand_refs.into_iter().for_each(|operand_ref| func.set_reg_flags(operand_ref, RegFlags::KILL, false));
            func.set_reg_flags(def, RegFlags::DEAD, false);
        }
    }
}

/// Returns true if the physical uses of `instr` have the same values at the first terminator of `block`. If there are
/// any, `block` must be the only predecessor.
pub(super) fn are_phys_uses_available(block: BlockId, instr: Instr) -> bool {
    let uses = instr.iter_uses().filter_map(|source| source.reg.as_phys_reg()).collect();
    let operands = PhysRegRefs { uses, ..Default::default() };
    let start = instr
        .func
        .get_first_terminator(block)
        .or_else(|| instr.func.iter_instrs(block).rfind(|last| !last.opcode().is_debug()));
    operands.uses.is_empty() || start.is_some_and(|start| operands.is_unclobbered_between(start, instr))
}

/// Iterates over the instructions between `earlier` and `later`, which is in the same block or in a successor.
fn iter_instrs_between<'f>(earlier: Instr<'f>, later: Instr<'f>) -> impl Iterator<Item = Instr<'f>> {
    let path = earlier.iter_following().chain(later.func.iter_instrs(later.get_block()));
    path.take_while(move |instr| instr.id != later.id).filter(|instr| !instr.opcode().is_debug())
}

fn is_phys_def_trivially_dead(instr: Instr, reg: PhysReg) -> bool {
    scan_uses(instr.iter_following(), reg, LOOK_AHEAD_LIMIT, |_| false) == ScanEnd::Overwritten
}
