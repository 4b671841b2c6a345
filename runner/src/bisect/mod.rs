//! Finding the first pass of llc, or the first rewrite of a pipeline, that miscompiles.

mod llc_passes;
mod normalize;
mod pass_check;
mod report;
mod rewrites;

pub use llc_passes::check_llc_passes;
pub use report::write_report;
pub use rewrites::find_first_wrong_rewrite;
