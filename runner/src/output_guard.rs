//! Prevents `-o` from overwriting a test file with its own output.

use std::fs;
use std::path::Path;

use anyhow::{Result, bail};

use crate::{filecheck, files};

/// Returns true if `output` is the file that `input` names, and from which `contents` were read.
pub fn is_same_file(output: &Path, input: &Path, contents: &[u8]) -> bool {
    // A pipe hides the file's identity, as in `cat x.mir | runner -o x.mir`, so compare the contents.
    let is_piped_input = || {
        (input == Path::new("-") || !input.is_file())
            && fs::metadata(output).is_ok_and(|metadata| metadata.is_file() && metadata.len() == contents.len() as u64)
            && fs::read(output).is_ok_and(|existing| existing == contents)
    };
    output != Path::new("-") && (files::is_input(output, &[input]) || is_piped_input())
}

/// Fails if `output` is the file that `input` names, and its `contents` have RUN or CHECK lines.
pub fn reject_test_as_output(output: &Path, input: &Path, contents: &[u8]) -> Result<()> {
    if is_same_file(output, input, contents)
        && let Some(line) = String::from_utf8_lossy(contents).lines().position(has_test_directive)
    {
        let (name, line) = (output.display(), line + 1);
        bail!("{name}:{line}: -o names the input, whose RUN and CHECK lines would be lost; choose another output file");
    }
    Ok(())
}

/// Returns true if `line` contains `RUN:`, or a comment that starts with a directive that has a suffix or a mostly
/// uppercase prefix.
fn has_test_directive(line: &str) -> bool {
    const ANNOTATIONS: [&str; 5] = ["NOTE", "TODO", "FIXME", "XXX", "WARNING"];
    let is_directive = |comment: &str| {
        filecheck::parse_directive_prefix(comment).is_some_and(|prefix| {
            let has_suffix = comment[prefix.len()..].starts_with('-');
            let is_upper_case = prefix.matches(char::is_uppercase).count() > prefix.matches(char::is_lowercase).count();
            (has_suffix || is_upper_case) && !ANNOTATIONS.contains(&prefix)
        })
    };
    line.contains("RUN:") || line.split(['#', ';']).skip(1).map(str::trim_start).any(is_directive)
}
