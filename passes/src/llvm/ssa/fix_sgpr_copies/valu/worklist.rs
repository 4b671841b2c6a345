//! The instructions that are waiting to move to the VALU.

use std::collections::VecDeque;

use mir::target::OpName;
use mir::{Function, InstrId, VReg};
use rustc_hash::{FxHashMap, FxHashSet};
use slotmap::SecondaryMap;

/// The register that contains a condition that was in SCC.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ConditionReg {
    Mask(VReg),
    /// The carry from one instruction of a carry chain to the next, as the 32-bit encodings require.
    Vcc,
}

/// The counterpart of LLVM's `SIInstrWorklist`.
#[derive(Default)]
pub(super) struct Worklist {
    queue: VecDeque<InstrId>,
    /// Buffer and image instructions, which are processed after the defs of their operands have moved.
    deferred: VecDeque<InstrId>,
    queued: SecondaryMap<InstrId, ()>,
    /// For each queued SCC user whose def has moved, the register that replaces SCC.
    pub(super) conditions: FxHashMap<InstrId, ConditionReg>,
    /// The queued carry defs whose user has already moved and reads the carry from VCC.
    pub(super) vcc_carry_defs: FxHashSet<InstrId>,
}

impl Worklist {
    /// Adds `id` unless it is already queued or has been erased.
    pub(super) fn insert(&mut self, func: &Function, id: InstrId) {
        if let Some(instr) = func.try_get_instr(id)
            && self.queued.insert(id, ()).is_none()
        {
            let queue = if instr.get_desc().has_operand(OpName::Srsrc) { &mut self.deferred } else { &mut self.queue };
            queue.push_back(id);
        }
    }

    pub(super) fn pop(&mut self) -> Option<InstrId> {
        let id = self.queue.pop_front().or_else(|| self.deferred.pop_front())?;
        self.queued.remove(id);
        Some(id)
    }
}
