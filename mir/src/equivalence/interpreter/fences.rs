//! Fences, and the waits and cache operations to which `si-memory-legalizer` lowers them.

use crate::Instr;
use crate::target::family;

pub(crate) fn is_fence(instr: Instr) -> bool {
    matches!(instr.get_family(), family::ATOMIC_FENCE | family::G_FENCE)
}

/// Returns true if `instr` invalidates or writes back a cache.
pub(crate) fn is_cache_operation(instr: Instr) -> bool {
    const PREFIXES: [&str; 5] = ["BUFFER_INV", "BUFFER_WB", "BUFFER_GL", "GLOBAL_INV", "GLOBAL_WB"];
    instr.has_side_effects() && PREFIXES.iter().any(|prefix| instr.get_family().name().starts_with(prefix))
}

/// Returns true if `instr` waits for a counter of outstanding operations.
pub(crate) fn is_wait(instr: Instr) -> bool {
    let name = instr.get_family().name();
    name.starts_with("S_WAITCNT") || name.starts_with("S_WAIT_") && name != "S_WAIT_EVENT"
}
