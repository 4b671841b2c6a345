//! Optimizations that LLVM lacks.

mod constant_defs;
pub(crate) mod encode_constants;
pub(crate) mod fold_addresses;
pub(crate) mod fold_cndmask;
pub(crate) mod fold_floats;
pub(crate) mod fold_known_bits;
pub(crate) mod fold_logic;
pub(crate) mod fold_selects;
pub(crate) mod fold_shifts;
pub(crate) mod fold_wide_ops;
pub(crate) mod fuse_operations;
pub(crate) mod minimize_scc;
pub(crate) mod pair_copies;
pub(crate) mod rejection;
pub(crate) mod share_values;
pub(crate) mod thread_branches;
