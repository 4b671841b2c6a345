//! The pass registry and I/O streams of a command.

use std::io::{Read, Write};

/// The execution environment of one command. `runner test` creates one per RUN line.
pub struct Session<'a> {
    /// The passes that the command can run.
    pub registry: &'a passes::Registry,
    /// Standard input.
    pub stdin: &'a mut (dyn Read + Send),
    /// Standard output.
    pub stdout: &'a mut (dyn Write + Send),
    /// Standard error.
    pub stderr: &'a mut (dyn Write + Send),
    /// Whether standard error is a terminal, which enables progress output.
    pub terminal: bool,
    /// Whether output may use ANSI colors.
    pub colour: bool,
}
