//! `runner equiv`: compare the functions of two files by differential testing.

use anyhow::Result;
use mir::equivalence::{Comparison, Coverage, EquivalenceResult, compare_functions};

use super::table::{Command, CommandTable};
use crate::Session;
use crate::file_comparison::{ComparisonFlags, FilePair, FunctionComparison, MissingFunction};

/// Compare the functions of the same name in two files, by executing them on the same inputs.
///
/// AFTER may define values that BEFORE leaves undefined, but not the reverse. This is differential testing, not proof.
/// The exit status is 0 if no difference is found, 1 for a difference, 2 for invalid input or usage, and 3 if some
/// function is undecided.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "Examples:
  runner equiv -mcpu=gfx900 before.mir after.mir
  llc-22 -mtriple=amdgcn -mcpu=gfx900 -run-pass=si-fold-operands -o - x.mir | runner equiv -mcpu=gfx900 x.mir -
  runner equiv a.mir b.mir -function=sum -runs=1000 -v"
)]
pub struct Equiv {
    /// Also list the equivalent functions, each with its coverage.
    #[arg(short, long)]
    verbose: bool,
    #[command(flatten)]
    flags: ComparisonFlags,
}

#[derive(Clone, Copy, PartialEq)]
enum ResultKind {
    Equivalent,
    Mismatch,
    Undecided,
}

/// Classifies `comparison` and formats its line of the report.
fn format_comparison(comparison: &FunctionComparison<Comparison>, files: &FilePair) -> (ResultKind, String) {
    let name = &comparison.name;
    let Comparison { result, coverage } = match &comparison.result {
        Ok(comparison) => comparison,
        Err(MissingFunction { file }) => {
            return (ResultKind::Undecided, format!("undecided: {name}: it is not in {file}"));
        }
    };
    match result {
        EquivalenceResult::Equivalent if coverage.changed_blocks == 0 => {
            (ResultKind::Equivalent, format!("same: {name}: identical"))
        }
        EquivalenceResult::Equivalent => (ResultKind::Equivalent, format!("same: {name}: {coverage}")),
        EquivalenceResult::Undecided(reason) => (ResultKind::Undecided, format!("undecided: {name}: {reason}")),
        EquivalenceResult::Mismatch(counterexample) => {
            (ResultKind::Mismatch, format!("different: {}", files.format_counterexample(name, counterexample)))
        }
    }
}

impl Command for Equiv {
    const ERROR_STATUS: u8 = 2;
    const ALLOWED_IN_RUN_LINES: bool = true;

    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        let (sources, options) = (self.flags.read_sources(session)?, self.flags.get_options());
        let files = self.flags.open_files(&sources, session)?;
        let comparisons = files.compare_functions(|before, after| compare_functions(before, after, &options))?;

        let (mut total, mut changed, mut same, mut different, mut undecided) = (Coverage::default(), 0, 0, 0, 0);
        for comparison in &comparisons {
            if let Ok(Comparison { coverage, .. }) = comparison.result {
                total += coverage;
                changed += usize::from(coverage.changed_blocks > 0);
            }
            let (kind, text) = format_comparison(comparison, &files);
            match kind {
                ResultKind::Equivalent => same += 1,
                ResultKind::Mismatch => different += 1,
                ResultKind::Undecided => undecided += 1,
            }
            if self.verbose || kind != ResultKind::Equivalent {
                writeln!(session.stdout, "{text}")?;
            }
        }
        writeln!(session.stdout, "{changed} of {} functions changed: {total}", comparisons.len())?;
        writeln!(session.stdout, "{same} same, {different} different, {undecided} undecided")?;
        Ok(if different > 0 { 1 } else { 3 * u8::from(undecided > 0) })
    }
}
