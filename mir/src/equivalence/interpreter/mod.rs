//! An interpreter for one wave.
//!
//! `decode` turns a function into a [`Program`], `state` holds the registers, memory and logs of a run, `execute`
//! implements each kind of instruction on that state, and `wave` is the loop that connects them.

pub(super) mod decode;
pub(super) mod dword_regs;
pub(super) mod event;
pub(super) mod execute;
pub(super) mod fences;
pub(super) mod generator;
pub(super) mod hash;
pub(super) mod inputs;
pub(super) mod path;
pub(super) mod run;
mod sources;
pub(super) mod state;
mod wave;
pub(super) mod word;

pub use decode::program::Program;
pub use event::{Event, EventKind, EventLabel, LaneStore};
pub use inputs::{Input, Inputs, MemorySpace};
pub use run::{RunOptions, RunResult, SccCopySemantics, TerminationReason, TraceStep};
pub use word::{Bits, Word, iter_lanes};
