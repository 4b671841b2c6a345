//! The names of the fields in the flag words of inline assembly.

use crate::extra_info::*;

/// The flags of the extra-info word other than the dialect, in printing order.
pub(super) const EXTRA_INFO_FLAGS: [(&str, i64); 6] = [
    ("sideeffect", SIDE_EFFECTS),
    ("mayload", MAY_LOAD),
    ("maystore", MAY_STORE),
    ("isconvergent", CONVERGENT),
    ("alignstack", ALIGN_STACK),
    ("unwind", MAY_UNWIND),
];

pub(super) const DIALECTS: [(&str, i64); 2] = [("attdialect", 0), ("inteldialect", INTEL_DIALECT)];

/// Indexed by `AsmGroupFlags::get_kind`.
pub(super) const GROUP_KINDS: [&str; 8] = ["", "reguse", "regdef", "regdef-ec", "clobber", "imm", "mem", "mem"];

/// Indexed by `AsmGroupFlags::get_data`. The other constraints belong to other targets.
pub(super) const MEMORY_CONSTRAINTS: [&str; 6] = ["", "es", "i", "k", "m", "o"];
