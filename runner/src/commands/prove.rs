//! `runner prove`: prove that the functions of one file refine those of another.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use mir::Function;
use mir::equivalence::{ProofOptions, ProofResult, prove_functions};

use super::long_running::{create_progress_bar, parse_duration};
use super::table::{Command, CommandTable};
use crate::Session;
use crate::file_comparison::{ComparisonFlags, FunctionComparison, MissingFunction};

/// The maximum number of characters of a function's name in a file name.
const MAX_FILE_STEM_LENGTH: usize = 100;

/// Prove that the functions of the same name in two files behave the same, for all inputs.
///
/// AFTER may define values that BEFORE leaves undefined, but not the reverse. --runs, --seed and --fuel control the
/// search for a counterexample that follows a failed proof. The exit status is 0 if every function is identical or
/// proved, 1 if one is refuted, 2 for invalid input or usage, and 3 if some result is unknown.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "Examples:
  runner prove -mcpu=gfx900 before.mir after.mir
  runner -mcpu=gfx900 -passes=peepholes x.mir | runner prove -mcpu=gfx900 x.mir - -v
  runner prove a.mir b.mir -function=sum --timeout=5m --emit-smt2 queries"
)]
pub struct Prove {
    /// Also list the proved functions.
    #[arg(short, long)]
    verbose: bool,
    /// The time for each function, such as 30, 500ms or 2m [default: 30s]
    #[arg(long, value_name = "TIME", value_parser = parse_duration)]
    timeout: Option<Duration>,
    /// Write the solver's queries to this directory, in SMT-LIB 2.
    #[arg(long, value_name = "DIRECTORY")]
    emit_smt2: Option<PathBuf>,
    #[command(flatten)]
    flags: ComparisonFlags,
}

impl Command for Prove {
    const ERROR_STATUS: u8 = 2;
    const ALLOWED_IN_RUN_LINES: bool = true;

    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        let options = ProofOptions {
            timeout: self.timeout.unwrap_or(ProofOptions::default().timeout),
            compare: self.flags.get_options(),
            records_queries: self.emit_smt2.is_some(),
        };
        let sources = self.flags.read_sources(session)?;
        let files = self.flags.open_files(&sources, session)?;
        if let Some(directory) = &self.emit_smt2 {
            std::fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
        }
        let progress_bar = create_progress_bar(session.terminal)?;
        progress_bar.set_length(files.count_functions() as u64);
        let comparisons = files.compare_functions(|before, after| {
            progress_bar.set_message(before.name.escape_debug().to_string());
            let proof = prove_functions(before, after, &options);
            progress_bar.inc(1);
            self.emit_smt2
                .iter()
                .try_for_each(|directory| write_queries(directory, before, &proof.queries))
                .map(|()| proof.result)
        })?;
        progress_bar.finish_and_clear();

        let [mut identical, mut proved, mut refuted, mut unknown] = [0; 4];
        for FunctionComparison { name, result } in comparisons {
            let result = match result {
                Ok(written) => Ok(written?),
                Err(missing) => Err(missing),
            };
            let (count, report) = match result {
                Ok(ProofResult::Identical) => (&mut identical, None),
                Ok(ProofResult::Proved) => (&mut proved, self.verbose.then(|| format!("proved: {name}"))),
                Ok(ProofResult::Refuted(counterexample)) => {
                    (&mut refuted, Some(format!("refuted: {}", files.format_counterexample(&name, &counterexample))))
                }
                Ok(ProofResult::Unknown(reason)) => (&mut unknown, Some(format!("unknown: {name}: {reason}"))),
                Err(MissingFunction { file }) => (&mut unknown, Some(format!("unknown: {name}: it is not in {file}"))),
            };
            *count += 1;
            report.into_iter().try_for_each(|report| writeln!(session.stdout, "{report}"))?;
        }
        writeln!(session.stdout, "{identical} identical, {proved} proved, {refuted} refuted, {unknown} unknown")?;
        Ok(if refuted > 0 { 1 } else { 3 * u8::from(unknown > 0) })
    }
}

/// Writes each of `queries` to `NAME-LINE-INDEX.smt2`. The line of `func` keeps names apart that differ only in
/// characters that a file name omits.
fn write_queries(directory: &Path, func: &Function, queries: &[String]) -> Result<()> {
    let characters = func.name.chars().map(|character| if character.is_ascii_alphanumeric() { character } else { '_' });
    let stem: String = characters.take(MAX_FILE_STEM_LENGTH).collect();
    queries.iter().enumerate().try_for_each(|(index, query)| {
        let path = directory.join(format!("{stem}-{}-{index}.smt2", func.line));
        std::fs::write(&path, query).with_context(|| format!("cannot write {}", path.display()))
    })
}
