//! Execution of the default command.

use std::io::{IoSlice, Write};
use std::path::Path;

use anyhow::{Result, bail, ensure};
use mir::format_suggestion;
use mir::syntax::PrintOptions;
use passes::{Options, Pipeline, PipelineError, Registry};

use super::flags::Run;
use crate::commands::table::{Command, CommandTable};
use crate::input::{Input, Source};
use crate::pipeline::PipelineRunner;
use crate::{Session, files, output_guard};

impl Command for Run {
    const ALLOWED_IN_RUN_LINES: bool = true;

    fn execute_command(self, session: &mut Session, commands: &CommandTable) -> Result<u8> {
        if self.list_passes {
            list_passes(session.registry, session.stdout)?;
            return Ok(0);
        }
        if self.list_rules {
            write!(session.stdout, "{}", session.registry.format_rules())?;
            return Ok(0);
        }
        let pipeline = self.parse_pipeline(session.registry, commands)?;
        let source = Source::read_file(&self.input, session)?;
        if !self.discards_output() {
            output_guard::reject_test_as_output(&self.output, &self.input, source.text.as_bytes())?;
            let loses_functions = !self.functions.is_empty()
                && output_guard::is_same_file(&self.output, &self.input, source.text.as_bytes());
            ensure!(
                !loses_functions,
                "-o names the input, whose other functions -function would remove; choose another output file"
            );
        }
        let selection = self.program.select_release(self.target.release, pipeline.requires_llc());
        Input::process_source(&source, &self.target.with_selection(selection), session, |input, session| {
            input.select_functions(&self.functions)?;
            let llc = pipeline.requires_llc().then(|| self.program.find_llc(input.target.release)).transpose()?;
            let options = Options { merge_m0: self.llc.amdgpu_enable_merge_m0 && self.llc.opt_level > 0 };
            let mut pipeline_runner =
                PipelineRunner::new(&self.instrumentation, options, llc.as_ref(), session.registry)?;
            let print_options = PrintOptions { simplify: self.simplify_mir, llc_readable: self.llc_readable };
            let printed = pipeline_runner.run_pipeline(input, &pipeline, print_options, session.stderr)?;
            self.write_output(std::iter::once(&printed.module).chain(&printed.functions), session)?;
            pipeline_runner.write_reports(session.stderr)?;
            Ok(0)
        })
    }
}

fn list_passes(registry: &Registry, out: &mut dyn Write) -> std::io::Result<()> {
    let width = registry.iter_names().map(str::len).max().unwrap_or(0);
    writeln!(out, "Passes:")?;
    for pass in registry.passes() {
        writeln!(out, "  {:width$}  {}", pass.name, pass.summary)?;
    }
    writeln!(out, "Pipelines:")?;
    for pipeline in registry.pipelines() {
        writeln!(out, "  {:width$}  {}\n  {:width$}  = {}", pipeline.name, pipeline.summary, "", pipeline.passes)?;
    }
    writeln!(out, "  {:width$}  Only parse, verify and print", "none")
}

impl Run {
    /// Describes the pass or feature, if any, that these flags request and this command does not implement. A RUN
    /// line cannot select its own llc; `has_llc` is true if `runner test` provides one.
    pub fn find_unsupported_feature(&self, registry: &Registry, has_llc: bool) -> Option<String> {
        let other_target = self
            .target
            .mtriple
            .iter()
            .chain(&self.target.march)
            .find(|name| !name.starts_with("amdgcn") && !name.starts_with("amdgpu"));
        match Pipeline::parse_passes(&self.passes.join(","), registry) {
            _ if self.program.llc.is_some() => Some("the flag --llc".to_owned()),
            _ if self.list_passes || self.list_rules => None,
            _ if let Some(target) = other_target => Some(format!("the target {target}")),
            _ if self.reads_ir() => Some("an llc for LLVM IR as input (--llc or --llvm-tools)".to_owned()),
            _ if self.passes.is_empty() => Some("code generation (no -run-pass or -passes)".to_owned()),
            Err(PipelineError::UnknownPass(name, _)) => Some(format!("the pass {name}")),
            Ok(pipeline) if pipeline.requires_llc() && !has_llc => Some("an llc for its llc: step (--llc)".to_owned()),
            _ => None,
        }
    }

    fn reads_ir(&self) -> bool {
        let has_ir_extension =
            || self.input.extension().is_some_and(|extension| extension == "ll" || extension == "bc");
        self.llc.language.as_deref().map_or_else(has_ir_extension, |language| language == "ir")
    }

    fn parse_pipeline(&self, registry: &Registry, commands: &CommandTable) -> Result<Pipeline> {
        if self.reads_ir() {
            bail!(
                "{} is LLVM IR, not MIR; 'runner compile' compiles it, and 'llc -stop-before=PASS' turns it into MIR",
                files::format_input_name(&self.input)
            );
        }
        if self.passes.is_empty() {
            // A misspelled subcommand is parsed as the input file.
            let hint = format_suggestion(&self.input.to_string_lossy(), commands.iter_names());
            let hint = if self.input.exists() || self.input == Path::new("-") { "" } else { &hint };
            bail!("no passes to run: specify -passes=NAME,... or -passes=none, or see --help{hint}");
        }
        Ok(Pipeline::parse_passes(&self.passes.join(","), registry)?)
    }

    fn discards_output(&self) -> bool {
        self.llc.filetype.as_deref() == Some("null")
    }

    fn write_output<'t>(&self, documents: impl Iterator<Item = &'t String>, session: &mut Session) -> Result<()> {
        let slices: Vec<_> = documents
            .filter(|document| !document.is_empty())
            .map(|document| IoSlice::new(document.as_bytes()))
            .collect();
        let write_all = |out: &mut dyn Write| {
            let mut slices = slices.clone();
            let mut rest = &mut slices[..];
            while !rest.is_empty() {
                match out.write_vectored(rest)? {
                    0 => return Err(std::io::ErrorKind::WriteZero.into()),
                    written => IoSlice::advance_slices(&mut rest, written),
                }
            }
            Ok(())
        };
        if self.discards_output() {
            Ok(())
        } else if self.output == Path::new("-") {
            Ok(write_all(session.stdout)?)
        } else {
            files::replace_contents(&self.output, write_all)
        }
    }
}
