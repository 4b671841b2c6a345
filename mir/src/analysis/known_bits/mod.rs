//! Known bits and sign bits of registers in selected code in SSA form.
//!
//! Nothing is cached between queries, so a result is never stale. Each query has a bounded depth.

mod bits;
mod query;
#[cfg(test)]
mod tests;
mod transfer;

pub use bits::KnownBits;
pub use query::KnownBitsQuery;
