//! The error type for parsing check files and RUN lines.

use std::fmt;

/// An error in a check file or in the options.
#[derive(Debug)]
pub struct SyntaxError {
    /// The 1-based line number, or 0 if the error has no location.
    pub line: usize,
    /// The error message.
    pub message: String,
}

impl SyntaxError {
    pub(crate) fn new(line: usize, message: String) -> Self {
        Self { line, message }
    }

    /// Converts to an error whose message starts with `file` and the line number.
    pub fn to_error_in_file(&self, file: impl fmt::Display) -> anyhow::Error {
        match self.line {
            0 => anyhow::anyhow!("{file}: {}", self.message),
            line => anyhow::anyhow!("{file}:{line}: {}", self.message),
        }
    }
}
