//! Parse errors.

use std::fmt;

use crate::target::{Release, TargetError};

/// The error is boxed to keep `ParseResult` small on the success path.
pub(super) type ParseResult<T> = Result<T, Box<ParseError>>;

pub(super) struct ParseError {
    /// The byte offset in the document.
    pub(super) offset: usize,
    pub(super) message: String,
    pub(super) accepting_release: Option<Release>,
}

#[cold]
pub(super) fn make_error<T>(offset: usize, message: impl Into<String>) -> ParseResult<T> {
    Err(Box::new(ParseError { offset, message: message.into(), accepting_release: None }))
}

#[cold]
pub(super) fn locate_error(offset: usize, error: TargetError) -> Box<ParseError> {
    Box::new(ParseError { offset, message: error.message, accepting_release: error.accepting_release })
}

/// Fails at `offset` unless `is_supported` holds for `release`. `subject` describes the text that requires it.
#[inline]
pub(super) fn require_release(
    release: Release,
    offset: usize,
    is_supported: impl Fn(Release) -> bool,
    subject: fmt::Arguments,
) -> ParseResult<()> {
    if is_supported(release) {
        return Ok(());
    }
    Err(locate_error(offset, TargetError::from_release_mismatch(release, is_supported, subject)))
}
