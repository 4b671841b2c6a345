//! The names of LLVM's passes, options and programs. `make llvm-names` regenerates the list.

use std::sync::LazyLock;

/// A category of LLVM names.
#[derive(Clone, Copy)]
pub enum NameKind {
    Pass,
    /// Options of llc without their dashes, and `OPTION=VALUE` for each value of an enumerated option.
    LlcOption,
    /// Options of FileCheck, in the same format.
    FileCheckOption,
    /// LLVM's programs without a version suffix, and the standard utilities.
    Program,
}

/// Sorted `(kind, name)` pairs.
static NAMES: LazyLock<Vec<(&str, &str)>> =
    LazyLock::new(|| include_str!("../llvm-names/names.txt").lines().filter_map(|line| line.split_once(' ')).collect());

impl NameKind {
    /// Returns the names that start with `prefix`, in sorted order.
    pub fn find_by_prefix(self, prefix: &str) -> impl Iterator<Item = &'static str> {
        let key = match self {
            NameKind::Pass => "pass",
            NameKind::LlcOption => "llc",
            NameKind::FileCheckOption => "FileCheck",
            NameKind::Program => "program",
        };
        let start = NAMES.partition_point(|&entry| entry < (key, prefix));
        NAMES[start..]
            .iter()
            .take_while(move |(kind, name)| *kind == key && name.starts_with(prefix))
            .map(|entry| entry.1)
    }

    /// Iterates over all names. The caller chooses the lifetime, so that they can be chained with borrowed names.
    pub fn iter<'a>(self) -> impl Iterator<Item = &'a str> {
        self.find_by_prefix("").map(|name| -> &'a str { name })
    }

    pub fn contains(self, name: &str) -> bool {
        self.find_by_prefix(name).next() == Some(name)
    }
}
