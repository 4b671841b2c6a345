//! `%s`, `%t` and the other substitutions in the arguments of a RUN line.

use std::cell::OnceCell;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};

use tempfile::TempDir;

const PATH_LETTERS: [char; 5] = ['s', 'S', 'p', 't', 'T'];
const LONG_NAMES: [&str; 3] = ["basename_t", "{t:stem}", "{s:basename}"];

/// The values of the substitutions for one test.
pub struct Substitutions {
    test_path: PathBuf,
    /// Created on first use and removed on drop.
    temp_directory: OnceCell<TempDir>,
}

impl Substitutions {
    pub fn new(test_path: &Path) -> Self {
        // A path such as `-x.mir` or `test` must not be parsed as an option or a subcommand.
        let is_bare =
            test_path.parent() == Some(Path::new("")) || test_path.as_os_str().as_encoded_bytes().starts_with(b"-");
        Self {
            test_path: if is_bare { Path::new(".").join(test_path) } else { test_path.to_owned() },
            temp_directory: OnceCell::new(),
        }
    }

    pub fn apply_substitutions(&self, argument: &str) -> io::Result<OsString> {
        let mut result = OsString::new();
        let (mut rest, file_name) = (argument, self.test_path.file_name().unwrap_or_default());
        while let Some((before, after)) = rest.split_once('%') {
            result.push(before);
            // The paths of this host have no backslashes for `%/s` to replace.
            let after = after.strip_prefix('/').filter(|rest| rest.starts_with(PATH_LETTERS)).unwrap_or(after);
            let long_name = LONG_NAMES.iter().find(|name| after.starts_with(**name));
            let (name, after) = after.split_at(long_name.map_or(after.ceil_char_boundary(1), |name| name.len()));
            match name {
                "s" => result.push(&self.test_path),
                "S" | "p" => result.push(self.test_path.parent().unwrap_or(&self.test_path)),
                "t" => result.push(self.get_temp_directory()?.join(file_name).with_added_extension("tmp")),
                "T" => result.push(self.get_temp_directory()?),
                "basename_t" | "{t:stem}" | "{s:basename}" => result.push(file_name),
                "%" => result.push("%"),
                _ => result.push(format!("%{name}")),
            }
            rest = after;
        }
        result.push(rest);
        Ok(result)
    }

    fn get_temp_directory(&self) -> io::Result<&Path> {
        if let Some(directory) = self.temp_directory.get() {
            return Ok(directory.path());
        }
        let directory = TempDir::with_prefix("runner-")?;
        Ok(self.temp_directory.get_or_init(|| directory).path())
    }
}

/// Returns a substitution in `argument` that lit or its configuration may define, and this module does not.
pub fn find_unsupported_substitution(argument: &str) -> Option<&str> {
    let is_unsupported = |rest: &str| match rest.strip_prefix('/') {
        Some(rest) => !rest.starts_with(PATH_LETTERS),
        None => rest.starts_with(['{', '(', ':']) && !LONG_NAMES.iter().any(|name| rest.starts_with(name)),
    };
    let argument = argument.split("%%").find(|part| part.split('%').skip(1).any(is_unsupported))?;
    let (start, _) = argument.match_indices('%').find(|(start, _)| is_unsupported(&argument[start + 1..]))?;
    let end = argument[start..].find(['}', ')']).map_or(argument.len(), |length| start + length + 1);
    Some(&argument[start..end])
}

/// Returns true if a test may write to the path `argument`: `/dev/null` or a file in its temporary directory.
pub fn is_writable_path(argument: &str) -> bool {
    let temp_suffix = ["%t", "%/t", "%T/"].iter().find_map(|prefix| argument.strip_prefix(prefix));
    argument == "/dev/null" || temp_suffix.is_some_and(|rest| !rest.contains("..") && !rest.contains(['%', '\\']))
}
