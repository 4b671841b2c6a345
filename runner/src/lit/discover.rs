//! Test discovery.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use itertools::Itertools;

/// Returns each file in `paths` and, sorted by path, the `.mir` files under each directory in `paths`. As in lit,
/// hidden entries and directories named `Inputs` are skipped.
pub fn discover(paths: &[impl AsRef<Path>]) -> Result<Vec<PathBuf>> {
    discover_files(paths, &["mir"])
}

/// Like [`discover`], but also finds the `.ll` files that have a RUN line.
pub(crate) fn discover_tests(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    // An unreadable file stays in the list, so that its error is reported.
    let has_run_line = |path: &Path| fs::read(path).map_or(true, |text| memchr::memmem::find(&text, b"RUN:").is_some());
    let is_test =
        |path: &PathBuf| path.extension() != Some("ll".as_ref()) || has_run_line(path) || paths.contains(path);
    Ok(discover_files(paths, &["mir", "ll"])?.into_iter().filter(is_test).collect())
}

/// Like [`discover`], but searches directories for the files with one of `extensions`.
pub fn discover_files(paths: &[impl AsRef<Path>], extensions: &[&str]) -> Result<Vec<PathBuf>> {
    let mut tests = Vec::new();
    for path in paths.iter().map(AsRef::as_ref) {
        let format_read_error = |path: &Path| format!("cannot read {}", path.display());
        if !fs::metadata(path).with_context(|| format_read_error(path))?.is_dir() {
            tests.push(path.to_owned());
            continue;
        }
        let first_index = tests.len();
        let mut directories = vec![path.to_owned()];
        while let Some(directory) = directories.pop() {
            for entry in fs::read_dir(&directory).with_context(|| format_read_error(&directory))? {
                let entry = entry.with_context(|| format_read_error(&directory))?;
                let name = entry.file_name();
                if name == "Inputs" || name.as_encoded_bytes().starts_with(b".") {
                    continue;
                }
                if entry.file_type()?.is_dir() {
                    directories.push(entry.path());
                } else if extensions.iter().any(|&extension| Path::new(&name).extension() == Some(extension.as_ref())) {
                    tests.push(entry.path());
                }
            }
        }
        tests[first_index..].sort();
    }
    Ok(tests.into_iter().unique().collect())
}
