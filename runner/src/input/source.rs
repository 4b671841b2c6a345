//! The source text of an input.

use std::path::Path;

use anyhow::Result;
use mir::Diagnostic;
use mir::syntax::MirFile;

use super::diagnostics::SourceDiagnostics;
use crate::{Session, files};

/// The text of an input, and its name in diagnostics.
pub struct Source {
    pub name: String,
    pub text: files::FileText,
}

impl Source {
    /// Reads the file at `path`, or standard input for `-`.
    pub fn read_file(path: &Path, session: &mut Session) -> Result<Source> {
        Ok(Source { name: files::format_input_name(path), text: files::map_text(path, session.stdin)? })
    }

    /// Splits the text into the IR module and the YAML document of each function.
    pub fn split_documents(&self) -> Result<MirFile<'_>> {
        MirFile::split_documents(&self.text).map_err(|diagnostic| self.create_error(vec![diagnostic]))
    }

    /// Creates an error that renders each of `diagnostics` with its source line.
    pub fn create_error(&self, diagnostics: Vec<Diagnostic>) -> anyhow::Error {
        SourceDiagnostics::new(&self.name, &self.text, diagnostics).into()
    }
}
