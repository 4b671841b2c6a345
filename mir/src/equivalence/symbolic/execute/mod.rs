//! Symbolic execution of a decoded function into the graph.
//!
//! Each block executes once, in topological order, under the condition that the wave reaches it. A write is guarded by
//! that condition and by EXEC, so no state is kept per path. A loop executes one arbitrary iteration.

mod access_attributes;
mod alu;
mod block_order;
mod cells;
mod control_flow;
mod cross_lane;
mod effects;
mod executor;
mod loops;
mod memory;
mod opaque;
mod phis;
mod registers;
mod steps;
mod waterfall;
mod whole_wave;

pub(super) use effects::match_spill;
pub(super) use executor::{ExecutionOptions, Executor, Relaxation, SharedState, Stop};
