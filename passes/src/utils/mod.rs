//! Transformations that several passes share.

pub(crate) mod branches;
pub(crate) mod changed_values;
pub(crate) mod dead_code;
pub(crate) mod debug_values;
pub(crate) mod inactive_lanes;
pub(crate) mod local_scans;
pub(crate) mod lowered;
pub(crate) mod motion;
pub(crate) mod register_budget;
pub(crate) mod rejection;
pub(crate) mod reuse;
pub(crate) mod scc;
pub(crate) mod ssa_updater;
pub(crate) mod value_sources;
