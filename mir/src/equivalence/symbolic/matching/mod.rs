//! Matching of the rewritten function with the original, one value at a time.
//!
//! The original is executed first. While the rewrite executes, each new node is replaced with a node of the original
//! that it refines, so the code after a change yields the original's nodes again and every query stays small.

mod assumptions;
mod cone;
mod encode;
mod failure;
mod history;
mod loops;
mod refinement;
mod simulation;
mod trace;
mod values;

pub(super) use assumptions::{AddressAssumptions, Assumptions};
pub(super) use cone::{Cone, ConeLimits};
pub(super) use encode::Encoder;
pub(super) use failure::{Failure, Obligation};
pub(super) use loops::{CarriedValue, LoopEntry, LoopIndex, LoopIteration, Loops};
pub(super) use refinement::RefinementChecker;
pub(super) use trace::{FLAT_STORE_LABEL, SymbolicEvent, Trace};
pub(super) use values::Matcher;
