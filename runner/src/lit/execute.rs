//! Pipeline execution. Commands run sequentially, and buffers replace the pipes between them.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process;

use anyhow::{Context, Result};

use super::script::RunLine;
use super::shell::{Command, ExpectedExit, Redirection, Stream};
use super::substitute::Substitutions;
use super::tools::{Executor, Exit, Tools};
use crate::Session;

/// A command with its substitutions applied and its executor selected.
pub struct PreparedCommand<'a> {
    command: &'a Command,
    executor: Executor,
    arguments: Vec<OsString>,
}

impl PreparedCommand<'_> {
    /// The arguments, after substitution.
    pub fn arguments(&self) -> &[OsString] {
        &self.arguments
    }

    /// Adds an `argument` that only the in-process command accepts.
    pub fn add_argument(&mut self, argument: &str) {
        if let Executor::InProcess { fallback, .. } = &mut self.executor {
            *fallback = None;
            self.arguments.push(argument.into());
        }
    }
}

/// Why a RUN line cannot be run.
pub enum PrepareError {
    /// The command requires this unsupported pass, flag or program.
    Unsupported(String),
    Io(io::Error),
}

/// The output and status of a pipeline.
#[derive(Default)]
pub struct PipelineResult {
    pub stdout: Vec<u8>,
    pub stderr: Vec<u8>,
    /// An error message for the first command with an unexpected exit status.
    pub failure: Option<String>,
}

/// The status of FileCheck for invalid checks or options. The in-process one is stricter than LLVM's.
const USAGE_ERROR_STATUS: i32 = 2;

/// The maximum number of stderr lines in a failure report.
const MAX_STDERR_LINES: usize = 30;

impl PipelineResult {
    /// Formats the failure message, the RUN line and stderr. Returns `None` if the pipeline succeeded.
    pub fn format_failure_report(&self, test_path: &Path, run: &RunLine) -> Option<String> {
        let failure = self.failure.as_ref()?;
        let mut report = format!("{}:{}: {failure}\n  RUN: {}", test_path.display(), run.line, run.text);
        let stderr = String::from_utf8_lossy(&self.stderr);
        let mut lines = stderr.lines();
        report.extend(lines.by_ref().take(MAX_STDERR_LINES).flat_map(|line| ["\n", line]));
        match lines.count() {
            0 => Some(report),
            omitted_count => Some(format!("{report}\n({omitted_count} more lines)")),
        }
    }
}

/// The destination of an output stream.
#[derive(Clone, Copy, PartialEq)]
enum Sink<'a> {
    Pipe,
    Stderr,
    File(&'a str),
}

/// The exit status and output of one command.
struct ShellCommandResult {
    /// `None` if the command was terminated by a signal.
    status: Option<i32>,
    /// True if the result satisfies `not --crash`.
    is_crash: bool,
    stdout: Vec<u8>,
    stderr: Vec<u8>,
}

/// Runs the RUN lines of one test, which share their temporary files.
pub struct Shell<'a> {
    tools: Tools<'a>,
    substitutions: Substitutions,
}

impl<'a> Shell<'a> {
    pub fn new(test_path: &Path, tools: Tools<'a>) -> Self {
        Self { tools, substitutions: Substitutions::new(test_path) }
    }

    pub fn prepare_commands(&self, commands: &'a [Command]) -> Result<Vec<PreparedCommand<'a>>, PrepareError> {
        let prepare_command = |command: &'a Command| {
            let arguments = command.arguments.iter().map(|argument| self.substitutions.apply_substitutions(argument));
            let arguments = arguments.collect::<io::Result<Vec<_>>>().map_err(PrepareError::Io)?;
            let executor = self.tools.select_executor(command, &arguments).map_err(PrepareError::Unsupported)?;
            Ok(PreparedCommand { command, executor, arguments })
        };
        commands.iter().map(prepare_command).collect()
    }

    /// Runs `prepared_commands`, piping each into the next. Stops at the first unexpected exit status.
    pub fn execute_pipeline(&self, prepared_commands: &[PreparedCommand]) -> Result<PipelineResult> {
        let mut result = PipelineResult::default();
        for prepared in prepared_commands {
            let mut input = std::mem::take(&mut result.stdout);
            let [stdout_sink, stderr_sink] = self.process_redirects(prepared.command, &mut input)?;
            let run_external = |program: &Path| {
                run_program(self.create_process(program, prepared)?, &input, stdout_sink == stderr_sink)
                    .with_context(|| format!("cannot run {}", program.display()))
            };
            let ShellCommandResult { status, is_crash, stdout, stderr } = match &prepared.executor {
                Executor::InProcess { flags, index, fallback } => {
                    let (leading, trailing) = prepared.arguments.split_at(*index);
                    let argv = [leading, flags, trailing].concat();
                    let result = self.run_in_process(&argv, prepared, &input, stderr_sink == Sink::Stderr);
                    match fallback {
                        Some(program) if result.status == Some(USAGE_ERROR_STATUS) => run_external(program)?,
                        _ => result,
                    }
                }
                Executor::External(program) => run_external(program)?,
            };
            result.failure = check_exit_status(prepared, status, is_crash);
            if result.failure.is_some() && status != Some(0) && stderr_sink != Sink::Stderr {
                // The redirected diagnostics would otherwise be lost, because no later command runs.
                result.stderr.extend(if stderr.is_empty() && stdout_sink == stderr_sink { &stdout } else { &stderr });
            }
            // Write stderr first to match the order of llc, which buffers stdout until it exits.
            for (sink, bytes) in [(stderr_sink, stderr), (stdout_sink, stdout)] {
                match sink {
                    Sink::Pipe if result.stdout.is_empty() => result.stdout = bytes,
                    Sink::Pipe => result.stdout.extend(bytes),
                    Sink::Stderr => result.stderr.extend(bytes),
                    Sink::File(argument) => self.access_redirect_file(argument, |path| {
                        File::options().append(true).open(path)?.write_all(&bytes)
                    })?,
                }
            }
            if result.failure.is_some() {
                break;
            }
        }
        Ok(result)
    }

    /// Applies the redirections of `command`: reads `input` and creates output files. Returns the stdout and stderr
    /// sinks.
    fn process_redirects<'c>(&self, command: &'c Command, input: &mut Vec<u8>) -> Result<[Sink<'c>; 2]> {
        let mut sinks = [Sink::Pipe, Sink::Stderr];
        for redirection in &command.redirections {
            match redirection {
                Redirection::Read(argument) => *input = self.access_redirect_file(argument, |path| fs::read(path))?,
                Redirection::Duplicate(Stream::Stdout) => sinks[0] = sinks[1],
                Redirection::Duplicate(Stream::Stderr) => sinks[1] = sinks[0],
                Redirection::Write(stream, argument) | Redirection::Append(stream, argument) => {
                    let truncate = matches!(redirection, Redirection::Write(..));
                    self.access_redirect_file(argument, |path| {
                        File::options().write(true).create(true).truncate(truncate).open(path)
                    })?;
                    sinks[*stream as usize] = Sink::File(argument);
                }
            }
        }
        Ok(sinks)
    }

    fn access_redirect_file<T>(&self, argument: &str, action: impl FnOnce(&Path) -> io::Result<T>) -> Result<T> {
        let path = self.substitutions.apply_substitutions(argument);
        path.and_then(|path| action(path.as_ref())).with_context(|| format!("cannot redirect to or from {argument}"))
    }

    fn create_process(&self, program: &Path, prepared: &PreparedCommand) -> io::Result<process::Command> {
        let mut process = crate::subprocess::create_command(program);
        // As under lit, the user's locale and options do not affect the result.
        process.args(&prepared.arguments).env("LC_ALL", "C").env_remove("FILECHECK_OPTS");
        for (name, value) in &prepared.command.environment {
            process.env(name, self.substitutions.apply_substitutions(value)?);
        }
        Ok(process)
    }

    fn run_in_process(
        &self,
        argv: &[OsString],
        prepared: &PreparedCommand,
        mut stdin: &[u8],
        is_stderr_displayed: bool,
    ) -> ShellCommandResult {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let mut session = Session {
            registry: self.tools.registry,
            stdin: &mut stdin,
            stdout: &mut stdout,
            stderr: &mut stderr,
            terminal: false,
            colour: self.tools.colour && is_stderr_displayed && prepared.command.is_filecheck(),
        };
        let Exit { status, is_usage_error } = self.tools.commands.run(argv, &mut session);
        // The runner reports an error where llc aborts on its input, for example after a verifier error.
        let is_crash = status != 0 && !is_usage_error && !prepared.command.is_filecheck();
        ShellCommandResult { status: Some(status.into()), is_crash, stdout, stderr }
    }
}

fn check_exit_status(prepared: &PreparedCommand, status: Option<i32>, is_crash: bool) -> Option<String> {
    let program = &prepared.command.program;
    match (prepared.command.expected_exit, status) {
        (ExpectedExit::Crash, _) => (!is_crash).then(|| format!("{program} did not crash, as `not --crash` expects")),
        (ExpectedExit::FailureOrCrash, _) => {
            (status == Some(0)).then(|| format!("{program} succeeded, but `!` expects it to fail"))
        }
        (_, None) => Some(format!("{program} crashed")),
        (ExpectedExit::Failure, Some(0)) => Some(format!("{program} succeeded, but `not` expects it to fail")),
        (ExpectedExit::Success, Some(0)) | (ExpectedExit::Failure, _) => None,
        (ExpectedExit::Success, Some(status)) => Some(format!("{program} failed with status {status}")),
    }
}

/// Runs an external `process`. Uses temporary files instead of pipes, so that large output cannot deadlock. If
/// `merge_stderr` is set, stderr is interleaved with stdout.
fn run_program(mut process: process::Command, input: &[u8], merge_stderr: bool) -> io::Result<ShellCommandResult> {
    let (mut stdin, mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    stdin.write_all(input)?;
    stdin.rewind()?;
    let stderr_file = if merge_stderr { &stdout } else { &stderr }.try_clone()?;
    let status = process.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr_file).status()?.code();
    let read_contents = |file: &mut File| {
        let mut bytes = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut bytes)).map(|_| bytes)
    };
    Ok(ShellCommandResult {
        status,
        is_crash: status.is_none(),
        stdout: read_contents(&mut stdout)?,
        stderr: read_contents(&mut stderr)?,
    })
}
