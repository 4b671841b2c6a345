//! The check lines for one function under one prefix.

use rustc_hash::FxHashMap;

use super::assembly::{AssemblyChecks, collect_assembly_checks};
use super::layout::TestFunction;
use super::mir_checks::MirChecks;
use super::mir_output::build_function_info_dictionary;
use super::options::CheckFormat;
use super::run_output::RunOutput;

/// The checks for one function in the output of a RUN line. RUN lines can share a prefix if their checks are equal.
#[derive(PartialEq)]
pub enum FunctionChecks<'a> {
    Mir(MirChecks<'a>),
    Assembly(AssemblyChecks<'a>),
}

impl<'a> FunctionChecks<'a> {
    /// Returns the checks for each function in `run_output`, keyed by unquoted name.
    pub fn collect_all(run_output: &'a RunOutput, format: &CheckFormat) -> FxHashMap<&'a str, Self> {
        if run_output.is_assembly {
            let functions = collect_assembly_checks(&run_output.output, format).into_iter();
            functions.map(|(name, checks)| (name, Self::Assembly(checks))).collect()
        } else {
            let functions = build_function_info_dictionary(&run_output.output).into_iter();
            functions.map(|(name, printed)| (name, Self::Mir(MirChecks::new(&printed, format)))).collect()
        }
    }

    /// Appends the check lines with `prefix` to `out`, preceded by a `;` line if `needs_separator` is set.
    pub fn add_check_lines(
        &self,
        out: &mut String,
        function: &TestFunction,
        prefix: &str,
        needs_separator: bool,
        format: &CheckFormat,
    ) {
        match self {
            // LLVM's script writes no checks for a function that has become empty.
            Self::Mir(checks) if format.has_llvm_note && checks.is_empty(function) => {}
            Self::Mir(checks) => checks.add_check_lines(out, function, prefix, needs_separator, format),
            Self::Assembly(checks) => checks.add_check_lines(out, prefix, needs_separator, format),
        }
    }
}
