//! The passes that llc runs after SSA form: just before register allocation, and after it.

pub(crate) mod exec_masking;
pub(crate) mod exec_masking_pre_ra;
pub(crate) mod machine_cp;
pub(crate) mod pre_emit_peephole;
