//! Updates the code that depends on bits which are not demanded, when a rewrite changes those bits.

use mir::semantics::INTEGER_POISON_FLAGS;
use mir::{Function, InstrId, VReg};

/// Drops the debug uses of `changed_vregs` and the [`INTEGER_POISON_FLAGS`] of `affected_instrs`.
pub(crate) fn invalidate_changed_values(func: &mut Function, changed_vregs: &[VReg], affected_instrs: &[InstrId]) {
    changed_vregs.iter().for_each(|&vreg| func.drop_debug_uses(vreg));
    affected_instrs.iter().for_each(|&id| func.set_flags(id, func.get_instr(id).flags() - INTEGER_POISON_FLAGS));
}
