//! Spill and restore pseudos.

use rustc_hash::FxHashMap;

use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{Value, extract_bits};
use crate::{FrameIndex, Instr, Operand};

/// The contents of the stack slots that spill pseudos have written.
pub(crate) type SpillSlots = FxHashMap<FrameIndex, Value>;

/// Executes a spill or restore. A spill slot behaves like a register, so it produces no event.
pub(crate) fn run_spill_or_restore(
    registers: &mut RegisterFile,
    spill_slots: &mut SpillSlots,
    instr: Instr,
) -> Option<()> {
    let (reg, Operand::Frame(slot)) = (instr.get_reg(0)?, *instr.operands().get(1)?) else { return None };
    let bits = registers.get_operand_bits(reg);
    let old = spill_slots.get(&slot).map_or_else(|| registers.generate_undef(bits), |old| extract_bits(old, 0, bits));
    if reg.is_def() {
        registers.write_register(reg, old, bits);
        return Some(());
    }
    let mut new = registers.read_register_per_lane(reg);
    if registers.get_register_kind(reg.reg) != RegisterKind::Scalar {
        new = new.iter().zip(&old).map(|(new, old)| new.blend_lanes(old, registers.exec, u32::MAX)).collect();
    }
    spill_slots.insert(slot, new);
    Some(())
}
