//! `runner plugin-flags`, and the hidden command that the plugin starts.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use passes::Options;

use super::table::{Command, CommandTable};
use crate::llc::LlcProgram;
use crate::pipeline::{InstrumentationFlags, PipelineRunner};
use crate::plugin::{Connection, Disconnected, Library, PlanFlags, Server, compute_source_hash};
use crate::release::ReleaseFlag;
use crate::{Session, subprocess};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Program {
    Clang,
    Llc,
}

/// Print the flags that make an unmodified clang or llc run the native passes.
///
/// The flags load a plugin, which is compiled on first use and starts this runner for each compilation.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  clang-22 $(runner plugin-flags clang) -target amdgcn-amd-amdhsa -mcpu=gfx1030 -nogpulib -O3 -c x.cl
  llc-22 $(runner plugin-flags llc -passes=si-fold-shifts -stats) -mcpu=gfx942 x.ll"
)]
pub struct PluginFlags {
    /// The program that receives the flags
    #[arg(value_name = "PROGRAM")]
    compiler: Program,
    /// Serve one compilation from standard input instead, for the plugin whose source has this hash
    #[arg(long, hide = true, value_name = "HASH")]
    serve: Option<String>,
    /// The file descriptor to which --serve writes
    #[arg(long, hide = true, value_name = "N", default_value = "3")]
    reply_descriptor: u16,
    #[command(flatten)]
    plan: PlanFlags,
    #[command(flatten)]
    program: LlcProgram,
    #[command(flatten)]
    release: ReleaseFlag,
    #[command(flatten)]
    instrumentation: InstrumentationFlags,
    #[arg(skip)]
    arguments: Vec<OsString>,
}

impl Command for PluginFlags {
    fn record_arguments(&mut self, arguments: &[OsString]) {
        self.arguments = arguments.to_vec();
    }

    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        let pipeline_runner = PipelineRunner::new(&self.instrumentation, Options::default(), None, session.registry)?;
        if let Some(source_hash) = &self.serve {
            ensure!(
                *source_hash == compute_source_hash(),
                "the plugin is from another version of the runner; run 'runner plugin-flags' again"
            );
            return self.serve_compiler(pipeline_runner, session);
        }
        self.plan.create_plan(session.registry, 2)?;
        let runner = std::env::current_exe().context("cannot find the path of this program")?;
        let command = [runner.into(), "plugin-flags".into(), format!("--serve={}", compute_source_hash()).into()];
        let release = Library::select_release(&self.program, self.release).map(|selection| selection.release);
        let library = Library::find_or_build(&self.program, release.unwrap_or_default(), session)?;
        let path = library.install_configuration(&[&command[..], &self.arguments].concat())?;
        let path = path.to_string_lossy();
        ensure!(
            path.chars().all(|character| character.is_alphanumeric() || "/._-+@".contains(character)),
            "the plugin's path '{path}' has a character that a shell or make would interpret; set XDG_CACHE_HOME to \
             another directory"
        );
        let flags = match self.compiler {
            Program::Llc => format!("-load={path} -amdgpu-mir-required"),
            // With -flto, -fgpu-rdc or --offload-new-driver, the device's linker generates the code. The first form
            // reaches the linker of an offloading compilation, and the second that of `-target amdgcn`.
            Program::Clang => {
                let (load, check) = (format!("-mllvm=-load={path}"), "-mllvm=-amdgpu-mir-required=false");
                format!(
                    "-fplugin={path} --start-no-unused-arguments -Xoffload-linker {load} -Xoffload-linker {check} \
                     -Xarch_amdgcn -Wl,{load},{check} --end-no-unused-arguments"
                )
            }
        };
        writeln!(session.stdout, "{flags}")?;
        Ok(0)
    }
}

impl PluginFlags {
    fn serve_compiler(&self, mut pipeline_runner: PipelineRunner, session: &mut Session) -> Result<u8> {
        let Session { registry, stdin, stderr, .. } = session;
        let mut replies = subprocess::open_descriptor(self.reply_descriptor).context("cannot reply to the plugin")?;
        let mut server = Server {
            pipeline_runner: &mut pipeline_runner,
            fallback_functions: &Default::default(),
            kept_mir: None,
            observer: None,
            stderr,
        };
        let create_plan = |opt_level| self.plan.create_plan(registry, opt_level);
        match server.serve_compilation(&mut Connection::new(stdin, &mut replies), &create_plan) {
            // The compiler has already reported its own error.
            Err(error) if error.is::<Disconnected>() => return Ok(1),
            result => result?,
        }
        pipeline_runner.write_reports(stderr)?;
        Ok(0)
    }
}
