//! Detection of rewrites that lower the memory model, as `si-memory-legalizer` does.

use std::cmp::Ordering;

use crate::equivalence::interpreter::fences::{is_cache_operation, is_fence, is_wait};
use crate::{Function, Instr};

// The IDs of the two synchronization scopes that are the same in every module.
const SINGLE_THREAD_SCOPE: i64 = 0;
const SYSTEM_SCOPE: i64 = 1;

/// Whether a rewrite lowers the memory model of the original.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum MemoryModelLowering {
    /// The memory model is not lowered, so fences and cache operations must match.
    Absent,
    /// Fences or atomics are lowered to the waits and cache operations that their scopes may require.
    Present,
    /// Fences are deleted, which is correct only for narrow scopes. MIR has only a scope ID, whose meaning depends on
    /// the module.
    Unknown,
}

/// Determines whether `after` is `before` with its memory model lowered: it has more cache operations, or it has lost
/// all fences and no cache operation. A fence of system scope needs at least a wait.
pub(super) fn classify_lowering(before: &Function, after: &Function) -> MemoryModelLowering {
    let count_instrs = |func: &Function, is_counted: fn(Instr) -> bool| {
        func.iter_all_instrs().filter(|instr| is_counted(*instr)).count()
    };
    let compare_counts = |is_counted| count_instrs(after, is_counted).cmp(&count_instrs(before, is_counted));
    let has_lost_fences = count_instrs(before, is_fence) > 0 && count_instrs(after, is_fence) == 0;
    let get_scope = |instr: Instr| instr.operands().get(1).and_then(|operand| operand.as_imm());
    let get_scopes = || before.iter_all_instrs().filter(|instr| is_fence(*instr)).map(get_scope);
    match compare_counts(is_cache_operation) {
        Ordering::Greater => MemoryModelLowering::Present,
        Ordering::Less => MemoryModelLowering::Absent,
        Ordering::Equal if !has_lost_fences => MemoryModelLowering::Absent,
        Ordering::Equal if compare_counts(is_wait).is_gt() => MemoryModelLowering::Present,
        Ordering::Equal if get_scopes().all(|scope| scope == Some(SINGLE_THREAD_SCOPE)) => MemoryModelLowering::Present,
        Ordering::Equal if get_scopes().any(|scope| scope == Some(SYSTEM_SCOPE)) => MemoryModelLowering::Absent,
        Ordering::Equal => MemoryModelLowering::Unknown,
    }
}
