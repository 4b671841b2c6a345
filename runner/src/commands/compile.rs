//! `runner compile`: llc's full pipeline, with native passes spliced in.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use mir::target::Release;
use passes::Options;

use super::table::{Command, CommandTable};
use crate::compile::{CodegenFlags, Compiler, IrInput};
use crate::pipeline::InstrumentationFlags;
use crate::plugin::PlanFlags;
use crate::{Session, files, output_guard};

/// Compile LLVM IR with llc, with native passes spliced into its pipeline.
///
/// The native si-fix-sgpr-copies, si-fold-operands and machine-cse replace llc's. Each pass of -passes has a default
/// splice point: legalize-abs-sat before the legalizer, select-abs-sat before instruction-select, and the others
/// before the first si-shrink-instructions.
///
/// llc's other options, such as -relocation-model=pic and -code-model=small, are passed to llc.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  runner compile x.ll -mcpu=gfx1030 -o x.s
  runner compile x.bc -mcpu=gfx942 -global-isel -filetype=obj -o x.o
  runner compile x.ll -mcpu=gfx900 -passes=si-fix-sgpr-copies,peepholes -verify-semantics --keep-mir=mir -o x.s
  runner compile x.ll -mcpu=gfx900 --splice=peepholes=si-fold-operands,1 -o x.s"
)]
pub struct Compile {
    /// The .ll or .bc file, or - for standard input
    #[arg(default_value = "-", value_name = "FILE")]
    input: PathBuf,
    /// The output file [default: standard output, for assembly]. A failed run leaves it unchanged
    #[arg(short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The output file type
    #[arg(long, value_name = "TYPE", default_value = "asm", value_parser = ["asm", "obj", "null"])]
    filetype: String,
    #[command(flatten)]
    plan: PlanFlags,
    /// Compile a function without the passes of -passes if they lower its occupancy, add scratch memory or serialize its
    /// loads [default: true, unless -O0, -passes or -opt-bisect-limit is set]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
    fallback: Option<bool>,
    /// Save the MIR before and after each splice in this directory
    #[arg(long, value_name = "DIRECTORY")]
    keep_mir: Option<PathBuf>,
    #[command(flatten)]
    codegen: CodegenFlags,
    #[command(flatten)]
    instrumentation: InstrumentationFlags,
}

impl Command for Compile {
    const ALLOWED_IN_RUN_LINES: bool = true;
    const FORWARDS_LLC_OPTIONS: bool = true;

    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        self.plan.create_plan(session.registry, self.codegen.opt_level)?;
        let output = self.get_output_path()?;
        let ir = IrInput::read_file(&self.input, session)?;
        output_guard::reject_test_as_output(output, &self.input, &ir.bytes)?;
        let disables_m0_merging =
            |flag: &String| matches!(flag.split_once("amdgpu-enable-merge-m0="), Some((_, "0" | "false")));
        let compiler = Compiler {
            llc: &self.codegen.create_llc(&ir, self.instrumentation.verify_machineinstrs, session)?,
            filetype: &self.filetype,
            registry: session.registry,
            plan_flags: &self.plan,
            options: Options { merge_m0: !self.codegen.llc_arg.iter().any(disables_m0_merging) },
            instrumentation: &self.instrumentation,
            keep_mir: self.keep_mir.as_deref().map(|directory| (directory, &*self.input)),
        };
        let is_default_pipeline = self.plan.passes.is_empty() && self.instrumentation.opt_bisect_limit.is_none();
        let code = if self.fallback.unwrap_or(is_default_pipeline && self.codegen.opt_level > 0) {
            compiler.compile_with_fallback(session.stderr)
        } else {
            compiler.compile_module(session.stderr)
        }?;
        match self.filetype.as_str() {
            "null" => {}
            _ if output == Path::new("-") => session.stdout.write_all(&code)?,
            _ => files::replace_contents(output, |file| file.write_all(&code))?,
        }
        Ok(0)
    }
}

impl Compile {
    /// Describes the flag that a RUN line may not use, or the llc that it lacks. `has_llc` is true if `runner test`
    /// provides one.
    pub fn find_unsupported_feature(&self, has_llc: bool) -> Option<String> {
        let is_installed = |release| which::which(self.codegen.program.get_program(release)).is_ok();
        let mut releases = Release::iter_all()
            .filter(|&release| self.codegen.target.release.llvm_version.is_none_or(|selected| selected == release));
        match self {
            _ if self.codegen.program.llc.is_some() => Some("the flag --llc".to_owned()),
            _ if self.keep_mir.is_some() => Some("the flag --keep-mir".to_owned()),
            _ => (!has_llc && !releases.any(is_installed)).then(|| "an llc for `runner compile` (--llc)".to_owned()),
        }
    }

    fn get_output_path(&self) -> Result<&Path> {
        let Some(output) = &self.output else {
            ensure!(self.filetype != "obj", "an object file needs -o FILE, or -o - for standard output");
            return Ok(Path::new("-"));
        };
        files::reject_input_as_output(output, &[&self.input])?;
        Ok(output)
    }
}
