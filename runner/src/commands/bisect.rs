//! `runner bisect`: find the first pass or rewrite that miscompiles.

use std::num::NonZeroUsize;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use mir::equivalence::CompareOptions;
use passes::Pipeline;

use super::long_running::create_spinner;
use super::table::{Command, CommandTable};
use crate::compile::{CodegenFlags, IrInput, PluginLlc};
use crate::input::{Input, Source};
use crate::pipeline::SemanticCheck;
use crate::plugin::SplicePoint;
use crate::release::format_release_flag;
use crate::subprocess::format_shell_command;
use crate::{Session, bisect, parallel};

/// Find the first pass of llc that miscompiles an IR file, or the first rewrite of -passes that miscompiles a .mir file.
///
/// Each function is compared before and after each machine pass that changes it, as in runner equiv. The exit status is 0
/// if none differs, 1 if one does, and 2 for any other error. llc's other options are passed to llc.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  runner bisect -mtriple=amdgcn-amd-amdhsa -mcpu=gfx900 x.ll
  runner bisect -mcpu=gfx1100 -global-isel --llc=build/bin/llc -function=kernel x.ll
  runner bisect -mcpu=gfx900 -passes=llc-ssa,peepholes x.mir"
)]
pub struct Bisect {
    /// The .ll or .bc file, or with -passes the .mir file; - for standard input
    #[arg(value_name = "FILE")]
    input: PathBuf,
    /// The passes to run on a .mir file
    #[arg(long, visible_alias = "run-pass", value_name = "PASSES", conflicts_with_all = ["llc_arg", "global_isel", "runs", "seed"])]
    passes: Vec<String>,
    /// The method of comparison for -passes
    #[arg(long, value_name = "METHOD", num_args = 0..=1, require_equals = true, default_missing_value = "test", requires = "passes")]
    verify_semantics: Option<SemanticCheck>,
    /// Check only this function; may be repeated
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// The target number of runs through each changed block
    #[arg(long, value_name = "N", default_value_t = CompareOptions::default().runs_per_block, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// The seed of the first run
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The number of comparisons to run in parallel [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    #[command(flatten)]
    codegen: CodegenFlags,
}

impl Command for Bisect {
    const ERROR_STATUS: u8 = 2;
    const FORWARDS_LLC_OPTIONS: bool = true;

    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        let first_pass_name =
            if self.passes.is_empty() { self.bisect_llc(session)? } else { self.bisect_pipeline(session)? };
        match &first_pass_name {
            Some(name) => writeln!(session.stdout, "first miscompiling pass: {name}")?,
            None => writeln!(session.stdout, "no miscompiling pass: none of the judged pass runs differs")?,
        }
        Ok(u8::from(first_pass_name.is_some()))
    }
}

impl Bisect {
    fn bisect_llc(&self, session: &mut Session) -> Result<Option<String>> {
        ensure!(
            self.input.extension() != Some("mir".as_ref()),
            "{} is MIR; specify -passes=NAME,...",
            self.input.display()
        );
        let ir = IrInput::read_file(&self.input, session)?;
        let llc = self.codegen.create_llc(&ir, false, session)?;
        let options = CompareOptions { seed: self.seed, runs_per_block: self.runs, ..Default::default() };
        let spinner = create_spinner(session.terminal)?;
        let observation = parallel::create_thread_pool(self.jobs)?.install(|| {
            bisect::check_llc_passes(&llc, &self.functions, &options, &|run, count| {
                spinner.set_message(format!("{count} pass runs: {}", run.function_name))
            })
        })?;
        spinner.finish_and_clear();

        let format_hint = |point: &SplicePoint| self.format_reduce_commands(&llc, point);
        let first_pass_name = bisect::write_report(&observation, &format_hint, session.stdout)?;
        match observation.llc_error {
            Some(error) if first_pass_name.is_none() => return Err(error),
            Some(error) => writeln!(session.stderr, "warning: {error:#}")?,
            None => {}
        }
        Ok(first_pass_name)
    }

    /// Formats the commands that turn a mismatch at `point` into a small test.
    fn format_reduce_commands(&self, llc: &PluginLlc, point: &SplicePoint) -> String {
        let program = self.codegen.program.get_program(llc.release).display().to_string();
        let input = self.input.display().to_string();
        let llc_arguments = [&program].into_iter().chain(&llc.flags).chain([&input]);
        let mut flags = self.codegen.target.to_arguments();
        flags.extend([format_release_flag(llc.release), format!("-passes=llc:{}", point.pass_name)]);
        flags.extend(self.codegen.program.llc.as_ref().map(|_| format!("--llc={program}")));
        format!(
            "  reduce: {} -stop-before={point} -o before.mir\n          runner reduce {} -verify-semantics before.mir -o small.mir",
            format_shell_command(llc_arguments),
            format_shell_command(&flags)
        )
    }

    fn bisect_pipeline(&self, session: &mut Session) -> Result<Option<String>> {
        let CodegenFlags { program, target, .. } = &self.codegen;
        let pipeline = Pipeline::parse_passes(&self.passes.join(","), session.registry)?;
        let source = Source::read_file(&self.input, session)?;
        let selection = program.select_release(target.release, pipeline.requires_llc());
        let mut input = Input::from_source(&source, &target.with_selection(selection), session)?;
        input.select_functions(&self.functions)?;
        let llc = pipeline.requires_llc().then(|| program.find_llc(input.target.release)).transpose()?;
        let (method, tools) = (self.verify_semantics.unwrap_or(SemanticCheck::Test), (llc.as_ref(), session.registry));
        let Some(rewrite) = bisect::find_first_wrong_rewrite(&input, &pipeline, method, tools, session.stderr)? else {
            return Ok(None);
        };
        writeln!(session.stdout, "mismatch: {}", rewrite.error)?;
        match rewrite.description {
            Some(description) => writeln!(session.stdout, "first wrong rewrite: {description}")?,
            None => writeln!(session.stdout, "the mismatch needs no optional rewrite")?,
        }
        let flags = [
            format!("-passes={}", rewrite.pipeline),
            format!("-opt-bisect-limit={}", rewrite.limit),
            method.format_flag(),
        ];
        writeln!(session.stdout, "to repeat: {}", format_shell_command(&flags))?;
        Ok(Some(rewrite.pass_name))
    }
}
