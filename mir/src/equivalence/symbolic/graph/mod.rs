//! The hash-consed graph of the values of both functions.
//!
//! A node denotes one bit vector in each lane of the wave, some of whose bits may be undefined. The builders simplify
//! as they go, so unchanged code yields the same node in both functions.

mod arena;
mod bits;
mod conditions;
mod lane_masks;
mod node;
mod operations;

pub(super) use arena::Graph;
pub(super) use node::{FunctionClass, NodeId, NodeKind, Variable};
pub(super) use operations::is_commutative;
