//! Finds the vector values that matter in inactive lanes.
//!
//! A def leaves the inactive lanes of its register unchanged. A later instruction can read such a lane once it is
//! enabled again, or from another lane.

use mir::analysis::RegUnitSet;
use mir::target::{op, reg};
use mir::{BlockId, Function, Instr, InstrId, RegFlags, RegOperand, VReg};
use rustc_hash::FxHashSet;

use super::lowered::iter_block_backward;

/// Returns the instructions whose result in a physical vector register may be read after EXEC has changed, even if it is overwritten first.
/// `get_exit_units` returns the units that are live out of a block without successors.
pub(crate) fn collect_retained_defs(
    func: &Function,
    get_exit_units: impl Fn(BlockId) -> RegUnitSet,
) -> FxHashSet<InstrId> {
    let mut retained = FxHashSet::default();
    if !func.iter_all_instrs().any(|instr| instr.iter_phys_defs_except_scc().any(|def| def.overlaps_reg(reg::EXEC))) {
        return retained;
    }
    for block in func.iter_blocks() {
        // The units that are read later, and those of them that no def has written since the next def of EXEC.
        let (mut read_later, mut read_under_other_exec) = (RegUnitSet::default(), RegUnitSet::default());
        if func.get_block(block).get_edges().is_empty() {
            read_later = get_exit_units(block);
        } else {
            [&mut read_later, &mut read_under_other_exec].into_iter().for_each(RegUnitSet::insert_all);
        }
        for instr in iter_block_backward(func, block) {
            let is_retained = |def: RegOperand| {
                !def.has_flags(RegFlags::DEAD)
                    && func.is_vector_reg(def.reg)
                    && def.reg.as_phys_reg().is_some_and(|reg| read_under_other_exec.overlaps_reg(reg))
            };
            retained.extend(instr.iter_defs().any(is_retained).then_some(instr.id));
            let used_regs = instr.iter_uses().filter(|used| used.reads_reg()).filter_map(|used| used.reg.as_phys_reg());
            used_regs.for_each(|reg| read_later.insert(reg));
            if instr.modifies_register(reg::EXEC) {
                read_under_other_exec.clone_from(&read_later);
            } else {
                instr.iter_phys_defs_except_scc().for_each(|reg| read_under_other_exec.remove(reg));
            }
        }
    }
    retained
}

/// Returns the virtual vector registers whose inactive lanes may be read, directly or through copies and tied operands.
pub(crate) fn collect_exposed_vregs(func: &Function) -> FxHashSet<VReg> {
    let get_vector_vreg = |used: RegOperand| used.reg.as_vreg().filter(|&vreg| !func.is_sgpr(vreg));
    let readers = func.iter_instrs_unordered().filter(|instr| instr.may_read_inactive_lanes());
    let mut worklist: Vec<VReg> = readers.flat_map(Instr::iter_uses).filter_map(get_vector_vreg).collect();
    let mut exposed = FxHashSet::default();
    while let Some(vreg) = worklist.pop() {
        let Some(def) = func.get_vreg_def(vreg).filter(|_| exposed.insert(vreg)) else { continue };
        let is_copy = matches!(def.opcode(), op::COPY | op::PHI | op::REG_SEQUENCE | op::INSERT_SUBREG);
        let sources =
            def.iter_regs().filter(|&(index, used)| !used.is_def() && (is_copy || def.find_tied_def(index).is_some()));
        worklist.extend(sources.filter_map(|(_, used)| get_vector_vreg(used)));
    }
    exposed
}
