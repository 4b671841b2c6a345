//! The flags that select llc and its pipeline, shared by `compile` and `bisect`.

use anyhow::{Context, Result};
use clap::ArgAction;
use clap::builder::BoolishValueParser;
use mir::target::Release;

use super::ir::IrInput;
use super::plugin_llc::PluginLlc;
use crate::Session;
use crate::input::TargetFlags;
use crate::llc::{Llc, LlcProgram};
use crate::plugin::Library;
use crate::release::format_denormal_warning;

#[derive(clap::Args)]
pub struct CodegenFlags {
    /// Select instructions with GlobalISel
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", value_parser = BoolishValueParser::new(), action = ArgAction::Set, hide_possible_values = true)]
    global_isel: bool,
    /// When GlobalISel fails: 0 falls back to SelectionDAG, 1 is an error, 2 falls back with a warning
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u8).range(0..=2))]
    global_isel_abort: Option<u8>,
    /// The optimization level
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = clap::value_parser!(u8).range(0..=3))]
    pub opt_level: u8,
    /// Pass this flag to every llc invocation
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    pub llc_arg: Vec<String>,
    #[command(flatten)]
    pub program: LlcProgram,
    #[command(flatten)]
    pub target: TargetFlags,
}

impl CodegenFlags {
    /// Selects the llc for `ir`, and builds its plugin if that is not cached. `should_verify` enables llc's verifier.
    pub fn create_llc<'a>(
        &self,
        ir: &'a IrInput<'a>,
        should_verify: bool,
        session: &mut Session,
    ) -> Result<PluginLlc<'a>> {
        let release = self.select_release(ir)?;
        if ir.has_ignored_denormal_attribute(release) {
            writeln!(session.stderr, "{}", format_denormal_warning(&ir.name, release))?;
        }
        Ok(PluginLlc {
            flags: self.build_llc_flags(ir, should_verify)?,
            library: Library::find_or_build(&self.program, release, session)?,
            llc: Llc::new(self.program.get_program(release)),
            release,
            ir,
        })
    }

    /// Validates the target flags, and returns the release to compile with.
    fn select_release(&self, ir: &IrInput) -> Result<Release> {
        let selection = Library::select_release(&self.program, self.target.release);
        if selection.is_none() && self.program.llc.is_some() {
            // Reports why this llc has no supported release, which would also explain an unknown name in the flags.
            self.program.query_version(Release::NEWEST)?;
        }
        // As in llc, an unknown feature is only a warning. The plugin reports the features that are enabled.
        let flags = TargetFlags { mattr: Vec::new(), selection, ..self.target.clone() };
        Ok(flags.parse_options()?.1.map_or_else(|| ir.detect_release(), |selection| selection.release))
    }

    fn build_llc_flags(&self, ir: &IrInput, should_verify: bool) -> Result<Vec<String>> {
        let mut flags = ir.build_target_flags(&self.target).with_context(|| format!("in {}", ir.name))?;
        flags.push(format!("-O{}", self.opt_level));
        flags.extend(self.global_isel.then(|| "-global-isel".to_owned()));
        flags.extend(self.global_isel_abort.map(|mode| format!("-global-isel-abort={mode}")));
        flags.extend(should_verify.then(|| "-verify-machineinstrs".to_owned()));
        flags.extend(self.llc_arg.iter().cloned());
        Ok(flags)
    }
}
