//! `runner reduce`: shrink a file while it still fails.

use std::ffi::OsString;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use itertools::Itertools;
use mir::Function;
use mir::syntax::TargetOptions;
use passes::Pipeline;

use super::long_running::{INTERRUPTED_STATUS, create_spinner, install_interrupt_handler, parse_duration};
use super::table::{Command, CommandTable};
use crate::input::{Input, Source, TargetFlags};
use crate::llc::{LlcProgram, Module};
use crate::pipeline::SemanticCheck;
use crate::reduce::{FileReducer, ReducedFile, TestCommand};
use crate::release::format_target_flags;
use crate::{Session, files, parallel};

/// Shrink a .mir file while it keeps the same kind of failure, and write it as a test.
///
/// The failure is the first error or crash of the runner with the given flags, or is decided by --test. The output file
/// always has the best result so far.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  runner reduce -mcpu=gfx900 -passes=llc:si-fold-operands -verify-semantics x.mir -o small.mir
  runner reduce -passes=peepholes -verify-machineinstrs x.mir -o small.mir
  runner reduce --test=./is-interesting.sh x.mir -o small.mir"
)]
pub struct Reduce {
    /// The .mir file, or - for standard input
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// The output file
    #[arg(short, value_name = "FILE")]
    output: PathBuf,
    /// The passes that fail; none if the file itself fails the verifier
    #[arg(long, visible_alias = "run-pass", value_name = "PASSES", required_unless_present = "test")]
    passes: Vec<String>,
    /// Verify the output of each pass
    #[arg(long)]
    verify_machineinstrs: bool,
    /// Compare each function before and after each pass that changes it
    #[arg(long, value_name = "METHOD", num_args = 0..=1, require_equals = true, default_missing_value = "test")]
    verify_semantics: Option<SemanticCheck>,
    /// A program that takes the path of a file, and exits with status 0 if the file is interesting, as in llvm-reduce
    #[arg(long, value_name = "PROGRAM", conflicts_with_all = ["passes", "verify_machineinstrs", "verify_semantics"])]
    test: Option<PathBuf>,
    /// An argument for the program of --test, before the path; may be repeated
    #[arg(long, value_name = "ARGUMENT", requires = "test", allow_hyphen_values = true)]
    test_arg: Vec<OsString>,
    /// The time limit for one test. If the input exceeds it, that is the failure
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    timeout: Duration,
    /// The number of tests to run in parallel [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    program: LlcProgram,
    #[command(flatten)]
    target: TargetFlags,
}

fn describe_functions(functions: &[Function]) -> String {
    let sum_counts = |count: fn(&Function) -> usize| functions.iter().map(count).sum::<usize>();
    let (block_count, instr_count) = (sum_counts(Function::count_blocks), sum_counts(Function::count_instrs));
    format!("{} functions, {block_count} blocks, {instr_count} instructions", functions.len())
}

/// Returns the options that select the target of `functions` even without their IR module.
fn make_target_explicit(target: &TargetOptions, functions: &[Function]) -> TargetOptions {
    let subtargets = || functions.iter().map(|func| func.subtarget);
    let triple = subtargets().map(|subtarget| subtarget.triple()).next().filter(|&triple| triple != Default::default());
    let cpus = functions.iter().map(|func| func.info.get_attribute("target-cpu")).all_equal_value();
    let cpu = cpus.ok().flatten().unwrap_or(&target.cpu).to_owned();
    TargetOptions { triple, cpu, is_fallback: false, ..target.clone() }
}

impl Command for Reduce {
    const ERROR_STATUS: u8 = 2;

    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        ensure!(self.output != Path::new("-"), "-o must name a file, because each improvement replaces it");
        let inputs =
            [&self.input].into_iter().chain(&self.test).cloned().chain(self.test_arg.iter().map(PathBuf::from));
        files::reject_input_as_output(&self.output, &inputs.collect_vec())?;
        let pipeline = Pipeline::parse_passes(&self.format_passes(), session.registry)?;
        let source = Source::read_file(&self.input, session)?;
        let selection = self.program.select_release(self.target.release, pipeline.requires_llc());
        let mut input = Input::from_source(&source, &self.target.with_selection(selection), session)?;
        input.skips_verification = true;
        let functions = input.map_functions(Ok)?;
        ensure!(!functions.is_empty(), "{} has no machine function", source.name);
        let target = make_target_explicit(&input.target, &functions);
        let command = self.create_command(&target, &pipeline)?;

        let file = ReducedFile::new(Module::from_input(&input).text, &functions);
        let run = command.run_on_text(&file.format_text())?;
        let has_unknown_pass = self.test.is_none() && run.stderr.contains("is not registered");
        ensure!(!has_unknown_pass, "{}", run.stderr.trim_start_matches("error: ").trim_end());
        let Some(failure) = run.failures.first() else {
            let expectation =
                if self.test.is_some() { "--test must exit with status 0" } else { "the flags must cause an error" };
            bail!("{} is not interesting: {expectation}\n{}", source.name, run.stderr.trim_end());
        };
        writeln!(session.stderr, "reducing {}: {failure}", describe_functions(&functions))?;

        let (preamble, interrupted) = (self.format_preamble(&target, &command, failure), Arc::<AtomicBool>::default());
        let save_file = |file: &ReducedFile| {
            files::replace_contents(&self.output, |out| write!(out, "{preamble}{}", file.format_text()))?;
            anyhow::Ok(describe_functions(&file.parse_functions(&target)))
        };
        install_interrupt_handler(&interrupted)?;
        let (spinner, mut summary, mut total_test_count) = (create_spinner(session.terminal)?, save_file(&file)?, 0);
        let mut report_progress = |test_count, best_file: Option<&ReducedFile>| {
            // The same signal may have terminated a test, whose result is then meaningless.
            ensure!(!interrupted.load(Ordering::Relaxed), "interrupted");
            summary = best_file.map_or(Ok(std::mem::take(&mut summary)), save_file)?;
            total_test_count = test_count;
            spinner.set_message(format!("{test_count} tests: {summary}"));
            Ok(())
        };
        let result = parallel::create_thread_pool(self.jobs)?.install(|| {
            let report_progress = &mut report_progress;
            FileReducer { command: &command, failure, target: &target, pipeline: &pipeline, report_progress }
                .reduce_file(file)
        });
        spinner.finish_and_clear();
        let is_interrupted = interrupted.load(Ordering::Relaxed);
        result.or_else(|error| if is_interrupted { Ok(()) } else { Err(error) })?;
        let status = if is_interrupted { "interrupted after" } else { "after" };
        writeln!(session.stdout, "{}: {summary}, {status} {total_test_count} tests", self.output.display())?;
        Ok(if is_interrupted { INTERRUPTED_STATUS } else { 0 })
    }
}

impl Reduce {
    fn format_passes(&self) -> String {
        if self.passes.is_empty() { "none".to_owned() } else { self.passes.join(",") }
    }

    /// Returns the flags of the default command that reproduce the failure.
    fn list_runner_flags(&self, target: &TargetOptions) -> Vec<String> {
        let mut flags = format_target_flags(target);
        flags.push(format!("-passes={}", self.format_passes()));
        flags.extend(self.verify_machineinstrs.then(|| "-verify-machineinstrs".to_owned()));
        flags.extend(self.verify_semantics.map(SemanticCheck::format_flag));
        flags
    }

    fn create_command(&self, target: &TargetOptions, pipeline: &Pipeline) -> Result<TestCommand> {
        let timeout = self.timeout;
        if let Some(program) = &self.test {
            // As in llvm-reduce, a name without a directory may be a script in the current one.
            let program = if program.is_file() { Path::new(".").join(program) } else { program.clone() };
            return Ok(TestCommand {
                program,
                arguments: self.test_arg.clone(),
                timeout,
                is_interestingness_test: true,
            });
        }
        let mut arguments = self.list_runner_flags(target).into_iter().map(OsString::from).collect_vec();
        arguments.push("-filetype=null".into());
        if pipeline.requires_llc() {
            arguments.extend(self.program.list_verified_flags(target.release)?);
        }
        let program = std::env::current_exe().context("cannot locate the runner's executable")?;
        Ok(TestCommand { program, arguments, timeout, is_interestingness_test: false })
    }

    /// Formats the RUN lines, which fail until the bug is fixed, and the description of the failure.
    fn format_preamble(&self, target: &TargetOptions, command: &TestCommand, failure: &str) -> String {
        let quote_argument = |argument: &str| match argument
            .contains(|character: char| character.is_whitespace() || "|&;<>()'\"\\".contains(character))
        {
            true => format!("\"{}\"", argument.replace('\\', "\\\\").replace('"', "\\\"")),
            false => argument.to_owned(),
        };
        let format_command = |arguments: Vec<String>| {
            arguments
                .iter()
                .map(|argument| quote_argument(&argument.replace('%', "%%")))
                .join(" ")
                .replace(['\n', '\r'], " ")
        };
        let mut preamble = format!("# RUN: runner {} %s\n", format_command(self.list_runner_flags(target)));
        if command.is_interestingness_test {
            let arguments =
                std::iter::once(command.program.as_os_str()).chain(self.test_arg.iter().map(OsString::as_os_str));
            preamble += &format!(
                "# RUN: not {} %s\n",
                format_command(arguments.map(|argument| argument.display().to_string()).collect())
            );
        } else {
            preamble += &format!("# {failure}\n");
        }
        preamble
    }
}
