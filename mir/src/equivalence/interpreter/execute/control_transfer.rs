//! The effect of an instruction on control flow.

use crate::equivalence::interpreter::run::{RunOptions, TerminationReason};
use crate::{BlockId, Instr};

/// The control flow after an instruction.
pub(crate) enum ControlTransfer {
    Next,
    Jump(BlockId),
    Terminate(TerminationReason),
}

impl ControlTransfer {
    /// Returns the termination at `instr`, whose branch condition or address is undefined, if `options` requests it.
    pub fn terminate_on_undefined(instr: Instr, options: &RunOptions) -> Option<ControlTransfer> {
        options.stops_at_undefined.then_some(ControlTransfer::Terminate(TerminationReason::Undefined(instr.id)))
    }
}
