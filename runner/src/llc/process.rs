//! Locating llc and running it as a child process.

use std::ffi::{OsStr, OsString};
use std::fmt;
use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Output};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use mir::target::Release;

use crate::release::{ReleaseFlag, ReleaseSelection};
use crate::subprocess;

/// The `--llc` flag.
#[derive(clap::Args, Clone, Default)]
pub struct LlcProgram {
    /// The llc executable of a supported LLVM release [default: llc-N on the PATH, for the selected release N]
    #[arg(long, value_name = "PROGRAM")]
    pub llc: Option<PathBuf>,
    /// The version of --llc, which the parent process has checked.
    #[arg(long, hide = true, requires = "llc")]
    verified_llc_version: Option<String>,
    /// The result of `llc --version` for an explicit `llc`.
    #[arg(skip)]
    version: OnceLock<Result<String, String>>,
}

/// An llc executable whose version has been checked.
pub struct Llc {
    program: PathBuf,
    /// Set when SIGINT terminates an llc process, which can happen before this process handles the same signal.
    pub interrupted: Arc<AtomicBool>,
}

/// The output of a successful llc run.
pub struct LlcOutput {
    pub stdout: Vec<u8>,
    pub warnings: String,
}

/// The exit status and standard error of a failed llc run.
#[derive(Debug)]
pub struct LlcError {
    program: String,
    status: ExitStatus,
    stderr: String,
}

impl fmt::Display for LlcError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} failed ({}):\n{}", self.program, self.status, self.stderr.trim_end())
    }
}

impl std::error::Error for LlcError {}

/// Returns the version in the `--version` output of `program`, or an error message.
fn query_program_version(program: &Path) -> Result<String, String> {
    let output = Llc::new(program.to_owned()).run_process(["--version"], &[]).map_err(|error| format!("{error:#}"))?;
    let output = String::from_utf8_lossy(&output.stdout);
    let version = output.split_once("LLVM version ").and_then(|(_, rest)| rest.split_whitespace().next());
    let report_missing = || format!("{} is not llc: its --version output has no LLVM version", program.display());
    version.map(str::to_owned).ok_or_else(report_missing)
}

fn format_installation_hint(release: Release) -> String {
    format!(
        "note: install LLVM {release} (on Debian and Ubuntu: apt-get install llvm-{release}), or specify its llc with \
         --llc=PROGRAM"
    )
}

impl LlcProgram {
    pub fn new(llc: Option<PathBuf>) -> LlcProgram {
        LlcProgram { llc, ..LlcProgram::default() }
    }

    fn get_explicit_version(&self, program: &Path) -> &Result<String, String> {
        self.version
            .get_or_init(|| self.verified_llc_version.clone().map_or_else(|| query_program_version(program), Ok))
    }

    /// Checks that llc is from `release`, and returns the flags with which a child runner uses it without that check.
    pub fn list_verified_flags(&self, release: Release) -> Result<[OsString; 3]> {
        let version = self.query_version(release)?;
        Ok(["--llc".into(), self.get_program(release).into(), format!("--verified-llc-version={version}").into()])
    }

    pub fn get_program(&self, release: Release) -> PathBuf {
        self.llc.clone().unwrap_or_else(|| format!("llc-{release}").into())
    }

    /// Returns the release of `flag`, or else of the llc in use: `--llc`, or if llc `is_required`, the only `llc-N` on
    /// the PATH. [`Self::find_llc`] reports an llc that has no supported release.
    pub fn select_release(&self, flag: ReleaseFlag, is_required: bool) -> Option<ReleaseSelection> {
        let release = match &self.llc {
            _ if flag.llvm_version.is_some() => return flag.get_selection(),
            Some(program) => self.get_explicit_version(program).as_ref().ok()?.parse().ok()?,
            None if is_required => Release::iter_all()
                .filter(|&release| which::which(self.get_program(release)).is_ok())
                .exactly_one()
                .ok()?,
            None => return None,
        };
        Some(ReleaseSelection::from_argument(release, self.get_program(release).display().to_string()))
    }

    /// Returns the release for the commands of RUN lines: that of `flag` or `--llc`. Fails if they disagree. RUN lines
    /// can use an llc that has no supported release, so that is only a warning.
    pub fn select_test_release(&self, flag: ReleaseFlag, stderr: &mut dyn Write) -> Result<Option<Release>> {
        let version = self.llc.as_ref().and_then(|program| Some((program, query_program_version(program).ok()?)));
        let Some((program, version)) = version else { return Ok(flag.llvm_version) };
        match (version.parse(), flag.llvm_version) {
            (Ok(actual), Some(release)) if actual != release => {
                bail!("{} is from LLVM {version}, not {release}", program.display())
            }
            (Ok(actual), _) => Ok(Some(actual)),
            (Err(message), release) => {
                writeln!(stderr, "warning: {} is from LLVM {version}: {message}", program.display())?;
                Ok(release)
            }
        }
    }

    /// Locates llc and checks that it is from `release`.
    pub fn find_llc(&self, release: Release) -> Result<Llc> {
        self.query_version(release).map(|_| Llc::new(self.get_program(release)))
    }

    /// Returns the full version of llc. Fails unless it is from `release`, because MIR syntax and the pass pipeline
    /// change between releases.
    pub fn query_version(&self, release: Release) -> Result<String> {
        let (program, hint) = (self.get_program(release), format_installation_hint(release));
        let version = match self.llc {
            Some(_) => self.get_explicit_version(&program).clone(),
            None => query_program_version(&program),
        };
        let (version, program) = (version.map_err(|message| anyhow::anyhow!("{message}\n{hint}"))?, program.display());
        match version.parse::<Release>() {
            Ok(actual) if actual == release => Ok(version),
            Ok(_) => bail!("{program} is from LLVM {version}, not {release}\n{hint}"),
            Err(message) => bail!("{program} is from LLVM {version}: {message}\n{hint}"),
        }
    }
}

/// Returns a temporary file with `contents`. Unlike a pipe, it cannot deadlock with the child's other streams.
fn create_stream_file(contents: &[u8]) -> io::Result<File> {
    let mut file = tempfile::tempfile()?;
    file.write_all(contents)?;
    file.rewind()?;
    Ok(file)
}

fn read_stream_file(mut file: File) -> io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut contents)?;
    Ok(contents)
}

impl Llc {
    /// Returns `program` without running it. The caller must know that its version is right.
    pub fn new(program: PathBuf) -> Llc {
        Llc { program, interrupted: Arc::default() }
    }

    /// Runs llc with `input` on its standard input.
    pub fn run_process(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
    ) -> Result<LlcOutput> {
        let spawn_and_wait =
            || subprocess::create_command(&self.program).args(arguments).stdin(create_stream_file(input)?).output();
        self.check_output(spawn_and_wait().with_context(|| self.format_spawn_error())?)
    }

    /// Like [`Self::run_process`], but llc also inherits a socket, whose descriptor is the value of `socket_option`.
    /// `serve_socket` gets the other end. If it fails, llc is terminated.
    pub fn run_with_socket(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
        input: &[u8],
        socket_option: &str,
        serve_socket: impl FnOnce(&mut dyn Read, &mut dyn Write) -> Result<()>,
    ) -> Result<LlcOutput> {
        let spawn = || -> io::Result<_> {
            let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
            let mut command = subprocess::create_command(&self.program);
            let (socket, descriptor) = subprocess::connect_socket(&mut command)?;
            command.args(arguments).arg(format!("{socket_option}={descriptor}"));
            command.stdin(create_stream_file(input)?).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
            Ok((command.spawn()?, socket, stdout, stderr))
        };
        let (mut child, socket, stdout, stderr) = spawn().with_context(|| self.format_spawn_error())?;
        let result = serve_socket(&mut &socket, &mut &socket);
        if result.is_err() {
            child.kill()?;
        }
        drop(socket);
        let status = child.wait()?;
        result?;
        self.check_output(Output { status, stdout: read_stream_file(stdout)?, stderr: read_stream_file(stderr)? })
    }

    fn format_spawn_error(&self) -> String {
        format!("cannot run {}", self.program.display())
    }

    fn check_output(&self, output: Output) -> Result<LlcOutput> {
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        #[cfg(unix)]
        if std::os::unix::process::ExitStatusExt::signal(&output.status) == Some(signal_hook::consts::SIGINT) {
            self.interrupted.store(true, std::sync::atomic::Ordering::Relaxed);
        }
        if !output.status.success() {
            let program = self.program.display().to_string();
            return Err(LlcError { program, status: output.status, stderr }.into());
        }
        Ok(LlcOutput { stdout: output.stdout, warnings: stderr })
    }
}

impl LlcOutput {
    /// Decodes the output as MIR or assembly text. Invalid UTF-8 can only come from inline assembly or symbol names.
    pub fn into_text(self) -> Result<String> {
        String::from_utf8(self.stdout).context("llc's output is not UTF-8")
    }
}
