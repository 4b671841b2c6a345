//! Error propagation and collection, kept off the path that valid code takes.

use super::error::{ErrorKind, VerifierError};
use crate::Instr;

/// The first error that a check finds. It is boxed so that the result fits in a register.
pub(super) type VerifyResult<T = ()> = Result<T, Box<ErrorKind>>;

/// Boxes `kind`, and marks the calling path as cold.
#[cold]
#[inline(never)]
pub(super) fn box_error(kind: ErrorKind) -> Box<ErrorKind> {
    Box::new(kind)
}

/// Returns the error `kind` from the enclosing function unless `condition` is true. Evaluates `kind` only on failure.
macro_rules! require {
    ($condition:expr, $kind:expr $(,)?) => {
        if !$condition {
            return Err($crate::verify::report::box_error($kind));
        }
    };
}
pub(super) use require;

/// The errors found in one function.
#[derive(Default)]
pub(super) struct ErrorList(Vec<VerifierError>);

impl ErrorList {
    #[cold]
    pub(super) fn report_error(&mut self, line: u32, kind: ErrorKind) {
        self.0.push(VerifierError { line, kind });
    }

    /// Records the error in `result`, if any, at the line of `instr`. Returns true if `result` is `Ok`.
    #[inline]
    pub(super) fn record_result(&mut self, instr: Instr, result: VerifyResult) -> bool {
        result.map_err(|kind| self.report_error(instr.line(), *kind)).is_ok()
    }

    /// Returns the errors in line order, without consecutive duplicates.
    pub(super) fn into_sorted_errors(mut self) -> Vec<VerifierError> {
        self.0.sort_by_key(|error| error.line);
        self.0.dedup();
        self.0
    }
}
