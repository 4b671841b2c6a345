//! The options of an update.

use super::filters::LineFilters;
use crate::lit::Tools;

/// Selects the checks to regenerate and the tools that execute the RUN lines.
#[derive(Clone, Copy)]
pub struct UpdateOptions<'a> {
    pub tools: Tools<'a>,
    /// The names of the functions to update. If empty, all functions are updated.
    pub functions: &'a [String],
    pub print_fixed_stack: bool,
    pub filters: &'a LineFilters,
    /// If true, replaces checks that another tool generated, and removes checks outside functions.
    pub force: bool,
}

/// How the checks of one file are written, from the options and the file's note.
#[derive(Default)]
pub struct CheckFormat {
    pub print_fixed_stack: bool,
    pub filters: LineFilters,
    pub line_ending: &'static str,
    /// True if one of LLVM's scripts maintains the file.
    pub has_llvm_note: bool,
    /// True if that script is `update_llc_test_checks.py`.
    pub has_llc_note: bool,
    /// True if RUN lines that print assembly get checks.
    pub checks_assembly: bool,
    pub lists_unused_prefixes: bool,
}
