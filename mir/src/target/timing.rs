//! Instruction timings from LLVM's scheduling models.

use super::tables::{CPU_SCHEDULING_MODELS, OPCODE_TIMINGS, TIMINGS};
use super::{Opcode, Subtarget};

/// The timing of an opcode on one CPU, in the cycles of its scheduling model.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Timing {
    /// The cycles until the result is available.
    pub latency: u32,
    /// The cycles for which the instruction occupies its execution unit.
    pub issue_cycles: u32,
}

impl Subtarget {
    /// Returns the timing of `opcode`, or `None` if the CPU has no scheduling model. An opcode that the model omits
    /// takes one cycle.
    pub fn get_timing(&self, opcode: Opcode) -> Option<Timing> {
        let model = CPU_SCHEDULING_MODELS.get(self.cpu().get_row(self.release()));
        let row = (OPCODE_TIMINGS.get(opcode.get_row(self.release())) + model) as usize;
        let read_field = |start, length| TIMINGS.read_field(row, start, length) as u32;
        (read_field(0, 1) != 0).then(|| Timing { latency: read_field(1, 2), issue_cycles: read_field(3, 1) })
    }
}
