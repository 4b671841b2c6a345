//! Errors with a source location.

use std::fmt;

use crate::target::{Release, TargetError};

/// An error message and its location in the input.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Diagnostic {
    /// The 1-based line, or 0 if the error has no location.
    pub line: u32,
    /// The 0-based byte offset in the line, or `None` if the error applies to the entire line.
    pub column: Option<u32>,
    /// The error message.
    pub message: String,
    /// The release that the rejected text is valid in, if the error is that it belongs to another one.
    pub accepting_release: Option<Release>,
}

impl Diagnostic {
    /// Creates a diagnostic without a column.
    pub fn from_line(line: u32, message: impl Into<String>) -> Diagnostic {
        Diagnostic { line, column: None, message: message.into(), accepting_release: None }
    }
}

impl TargetError {
    /// Returns the error as a diagnostic at `line`.
    pub(crate) fn to_diagnostic(&self, line: u32) -> Diagnostic {
        Diagnostic { accepting_release: self.accepting_release, ..Diagnostic::from_line(line, &self.message) }
    }
}

impl fmt::Display for Diagnostic {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "line {}: {}", self.line, self.message)
    }
}

impl std::error::Error for Diagnostic {}
