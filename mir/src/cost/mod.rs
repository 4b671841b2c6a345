//! The cost model, which estimates what an instruction costs in the final code.
//!
//! The estimate models later passes: copies within a register file are coalesced, pseudos are expanded, and a
//! VOP3 instruction that has a 32-bit encoding is shrunk.

mod coalesce;
mod estimate;
mod metric;

pub use coalesce::coalesce_copies;
pub use estimate::uses_vector_unit;
pub use metric::Cost;
