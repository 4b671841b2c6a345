//! Queries on code whose control flow is lowered to EXEC updates, and whose registers may have several defs.

use std::cell::OnceCell;

use mir::analysis::{PhysicalLiveness, RegUnitSet, ScanEnd, scan_uses};
use mir::target::{Flag, PhysReg, op, reg};
use mir::{BlockId, Function, Instr, InstrId, Properties, Reg, RegFlags, RegOperand, VReg};

/// Iterates over the non-debug instructions after `first` and before `last`, which must follow it in the same block.
pub(crate) fn iter_between<'f>(first: Instr<'f>, last: Instr<'f>) -> impl Iterator<Item = Instr<'f>> + Clone {
    first.iter_following().take_while(move |instr| instr.id != last.id).filter(|instr| !instr.opcode().is_debug())
}

/// Iterates backward over the non-debug instructions before `instr`.
pub(crate) fn iter_earlier(instr: Instr) -> impl Iterator<Item = Instr> + Clone {
    instr.iter_preceding().filter(|earlier| !earlier.opcode().is_debug())
}

/// Iterates backward over the non-debug instructions of `block`.
pub(crate) fn iter_block_backward(func: &Function, block: BlockId) -> impl Iterator<Item = Instr<'_>> {
    func.iter_instrs(block).rev().filter(|instr| !instr.opcode().is_debug())
}

/// Returns true if the effect of `instr` may depend on EXEC, with or without an operand for it.
pub(crate) fn depends_on_exec(instr: Instr) -> bool {
    let ignores_exec = instr.has_property(Flag::Meta)
        || matches!(instr.opcode(), op::SI_SPILL_S32_TO_VGPR | op::SI_RESTORE_S32_FROM_VGPR);
    instr.reads_register(reg::EXEC)
        || instr.has_property(Flag::Call)
        || instr.opcode().is_inline_asm()
        || !ignores_exec && instr.iter_regs().any(|(_, operand)| instr.func.is_vector_reg(operand.reg))
}

/// Returns true if `instr` may write `reg`. Unlike the other reserved registers, M0 is not preserved by a call.
pub(crate) fn clobbers_reg(instr: Instr, reg: Reg) -> bool {
    instr.modifies_register(reg) || instr.has_property(Flag::Call) && reg.overlaps_reg(reg::M0.into())
}

/// Returns true if `instr` is not in a bundle, and has only the operands of its descriptor.
pub(crate) fn has_only_required_operands(instr: Instr) -> bool {
    instr.operands().len() == instr.get_desc().get_total_operand_count() && !instr.is_in_bundle()
}

/// Clears the kill flags of the uses in instruction `id` that overlap `reg`.
pub(crate) fn clear_overlapping_kills(func: &mut Function, id: InstrId, reg: PhysReg) {
    for index in 0..func.get_instr(id).operands().len() {
        let instr = func.get_instr(id);
        if instr.get_reg(index).is_some_and(|operand| operand.reg.overlaps_reg(reg.into())) {
            func.set_reg_flags(instr.get_operand_ref(index), RegFlags::KILL, false);
        }
    }
}

/// Returns true if a def of `vreg` writes a subregister and keeps the other bits, which counts as no use.
pub(crate) fn has_partial_def(func: &Function, vreg: VReg) -> bool {
    func.iter_defs(vreg).any(|def_ref| func.get_operand(def_ref).as_reg().is_some_and(RegOperand::reads_reg))
}

/// The physical registers that are live between blocks: those that a `liveins:` list has or that a later instruction
/// reads. It is computed on the first query, and stays conservative while edits only shorten live ranges across blocks.
#[derive(Default)]
pub(crate) struct BlockLiveness(OnceCell<PhysicalLiveness>);

impl BlockLiveness {
    fn get_liveness(&self, func: &Function) -> &PhysicalLiveness {
        self.0.get_or_init(|| PhysicalLiveness::compute_as_llc(func))
    }

    /// Returns the units that are live into `block`. Reserved registers are not special.
    pub(crate) fn collect_live_ins(&self, func: &Function, block: BlockId) -> RegUnitSet {
        let mut live = self.get_liveness(func).get_live_in(block).clone();
        live.add_live_ins(func, block);
        live
    }

    /// Returns the units that are live out of `block`. Reserved registers are not special.
    pub(crate) fn collect_live_outs(&self, func: &Function, block: BlockId) -> RegUnitSet {
        let mut live = collect_listed_live_outs(func, block);
        live.extend(self.get_liveness(func).get_live_out(block));
        live
    }

    /// Returns true if the value that `reg`, a scalar register, has after `instr` may be read.
    pub(crate) fn is_live_after(&self, instr: Instr, reg: PhysReg) -> bool {
        let func = instr.func;
        let is_killed = || instr.iter_uses().any(|used| used.reg == reg.into() && used.has_flags(RegFlags::KILL));
        let ends_program =
            || func.get_first_terminator(instr.get_block()).is_some_and(|last| last.opcode() == op::S_ENDPGM);
        match scan_uses(instr.iter_following(), reg, usize::MAX, |_| false) {
            ScanEnd::Overwritten => false,
            // The computed liveness also has the undefined parts of each tuple that is read.
            ScanEnd::EndOfBlock if is_killed() && func.properties.contains(Properties::TRACKS_LIVENESS) => {
                collect_listed_live_outs(func, instr.get_block()).overlaps_reg(reg)
            }
            ScanEnd::EndOfBlock => {
                let is_reserved = reg != reg::SCC && func.is_reserved(reg) && !is_killed() && !ends_program();
                is_reserved || self.collect_live_outs(func, instr.get_block()).overlaps_reg(reg)
            }
            ScanEnd::RejectedUse | ScanEnd::LimitReached => true,
        }
    }
}

/// Returns the units in the `liveins:` of the successors of `block`.
fn collect_listed_live_outs(func: &Function, block: BlockId) -> RegUnitSet {
    let mut live = RegUnitSet::default();
    func.get_block(block).iter_successors().for_each(|successor| live.add_live_ins(func, successor));
    live
}
