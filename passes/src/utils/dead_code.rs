//! Erases the instructions that an edit leaves dead. Doing so immediately keeps use counts exact for later rules.

use mir::{Function, Instr, InstrId, VReg};
use smallvec::SmallVec;

type VRegList = SmallVec<VReg, 8>;

/// Returns the virtual registers that instruction `id` uses.
pub(crate) fn collect_used_vregs(func: &Function, id: InstrId) -> VRegList {
    func.get_instr(id).iter_uses().filter_map(|used| used.reg.as_vreg()).collect()
}

/// Erases instruction `id`, which must be dead, and recursively the defs that only it used.
pub(crate) fn erase_with_dead_defs(func: &mut Function, id: InstrId) {
    let used_vregs = collect_used_vregs(func, id);
    func.erase(id);
    erase_dead_defs(func, used_vregs);
}

/// Erases the dead defs of the registers in `worklist`, and recursively the defs that only they used.
pub(crate) fn erase_dead_defs(func: &mut Function, worklist: VRegList) {
    erase_dead_defs_if(func, worklist, |_| true);
}

/// Erases the def of `vreg` if it is dead, but not the defs of its operands. Returns true if it did.
pub(crate) fn erase_def_if_dead(func: &mut Function, vreg: VReg) -> bool {
    let mut is_erased = false;
    erase_dead_defs_if(func, SmallVec::from([vreg]), |_| !std::mem::replace(&mut is_erased, true));
    is_erased
}

/// Like [`erase_dead_defs`], but keeps each dead instruction that `should_erase` rejects, and so its operands' defs.
pub(crate) fn erase_dead_defs_if(
    func: &mut Function,
    mut worklist: VRegList,
    mut should_erase: impl FnMut(Instr) -> bool,
) {
    while let Some(vreg) = worklist.pop() {
        if let Some(def) = func.get_vreg_def(vreg)
            && func.count_uses(vreg) == 0
            && def.is_trivially_dead()
            && should_erase(def)
        {
            worklist.extend(collect_used_vregs(func, def.id));
            func.erase(def.id);
        }
    }
}
