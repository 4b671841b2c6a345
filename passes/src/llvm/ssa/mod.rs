//! The passes of llc's SSA optimization pipeline.

pub(crate) mod dead_mi_elimination;
pub(crate) mod dpp_combine;
pub(crate) mod fix_sgpr_copies;
pub(crate) mod fold_operands;
pub(crate) mod i1_copies;
pub(crate) mod load_store_opt;
pub(crate) mod machine_cse;
pub(crate) mod machine_licm;
pub(crate) mod machine_sink;
pub(crate) mod opt_phis;
pub(crate) mod peephole_opt;
pub(crate) mod peephole_sdwa;
pub(crate) mod shrink_instructions;
