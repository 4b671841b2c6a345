//! Whole wave mode before `si-wqm`, which later enables all lanes for the code that feeds a `STRICT_WWM`.

use rustc_hash::FxHashSet;

use crate::target::{family, op};
use crate::{Function, Instr, InstrId};

/// Returns the instructions of `func` that will execute in all lanes.
pub(super) fn collect_whole_wave_instrs(func: &Function) -> FxHashSet<InstrId> {
    let mut worklist: Vec<Instr> = func.iter_all_instrs().filter(|instr| instr.opcode() == op::STRICT_WWM).collect();
    let mut instrs = FxHashSet::default();
    while let Some(user) = worklist.pop() {
        let defs = user.iter_uses().filter_map(|source| source.reg.as_vreg()).flat_map(|vreg| func.iter_defs(vreg));
        // `V_SET_INACTIVE_B32` defines all lanes itself, from the EXEC of the surrounding code.
        let is_affected = |def: &Instr| def.get_family() != family::V_SET_INACTIVE_B32 && !def.opcode().is_phi();
        worklist
            .extend(defs.map(|def| func.get_instr(def.instr)).filter(|def| is_affected(def) && instrs.insert(def.id)));
    }
    instrs
}
