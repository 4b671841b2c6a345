//! Waterfall loops, which execute an instruction once for each distinct value of its scalar operands among the active
//! lanes.

mod call_sequence;
mod liveness;
mod loops;

pub(super) use call_sequence::find_call_for_argument_copy;
pub(super) use loops::emit_waterfall_loops;
