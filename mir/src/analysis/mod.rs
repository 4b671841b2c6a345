//! Analyses of a function. Each result is a snapshot, and must be recomputed after edits that affect it.

mod alias;
mod break_conditions;
mod constants;
mod demanded_bits;
mod dominators;
mod exec;
mod frequency;
mod kills;
mod known_bits;
mod loops;
mod manager;
mod mask_uses;
mod occupancy;
mod physical_liveness;
mod pressure;
pub mod scc;
#[cfg(test)]
mod test_utils;
mod uniformity;
mod use_scan;
mod virtual_liveness;

pub use alias::may_alias;
pub use break_conditions::{Replacement, is_break_condition_masked};
pub use constants::{
    extract_subreg_constant, find_constant, get_constant_operand, get_move_source, is_foldable_constant,
};
pub use demanded_bits::DemandedBits;
pub use dominators::{DominatorTree, compute_depth_first_order, compute_reverse_post_order, find_use_before_def};
pub use exec::{ExecEpochs, ExecRegions, ExecWrites, NonzeroExec};
pub use frequency::BlockFrequencies;
pub use kills::{
    clear_invalid_kill_flags, clear_invalid_kills_since, find_invalid_kill_flags, find_unmarked_dead_defs,
};
pub use known_bits::{KnownBits, KnownBitsQuery};
pub use loops::LoopInfo;
pub use manager::{Analyses, AnalysisManager};
pub use mask_uses::{LaneMasking, are_inactive_lanes_unused, is_and_with_exec};
pub use occupancy::compute_register_budget;
pub use physical_liveness::{PhysicalLiveness, RegUnitSet};
pub use pressure::{BlockPressure, RegPressure};
pub use uniformity::Uniformity;
pub use use_scan::{ScanEnd, get_scc_access, scan_uses};
pub use virtual_liveness::LiveRange;
