//! Limits that bound the stack depth and running time for any check file.

/// The maximum nesting depth of a regular expression, a numeric expression or a lit condition.
pub const MAX_NESTING_DEPTH: usize = 64;

/// The maximum `n` in `CHECK-COUNT-n`.
pub const MAX_CHECK_COUNT: u32 = 10_000_000;

/// The maximum bound in `{m,n}`, as in FileCheck.
pub const MAX_REPEAT_COUNT: u32 = 255;

/// The step limit of one search is `BASE_STEP_LIMIT + STEPS_PER_BYTE * length`. Typical patterns take a few steps per
/// byte.
pub const BASE_STEP_LIMIT: usize = 50_000_000;
pub const STEPS_PER_BYTE: usize = 100;
