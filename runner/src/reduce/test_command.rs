//! Runs the command that decides whether a file is interesting, in a child process that may crash or hang.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result};
use shared_child::SharedChild;

use super::failure::list_failures;
use crate::subprocess;

/// A program that takes the path of a file as its last argument.
pub struct TestCommand {
    pub program: PathBuf,
    pub arguments: Vec<OsString>,
    pub timeout: Duration,
    /// True if status 0 means interesting, as in llvm-reduce. Otherwise the program is the runner, and must fail.
    pub is_interestingness_test: bool,
}

/// The result of one run.
pub struct TestRun {
    /// A description of each failure. A file is interesting if this has the first failure of the input.
    pub failures: Vec<String>,
    pub stderr: String,
}

impl TestCommand {
    /// Runs the program on a temporary file with `text`.
    pub fn run_on_text(&self, text: &str) -> Result<TestRun> {
        let file = tempfile::Builder::new().prefix("runner-reduce-").suffix(".mir").tempfile()?;
        std::fs::write(&file, text).context("cannot write a temporary file")?;
        let (status, stderr) = self
            .run_with_timeout(file.path().into())
            .with_context(|| format!("cannot run {}", self.program.display()))?;
        let failures = match status {
            _ if self.is_interestingness_test => Vec::from_iter(
                status
                    .is_some_and(|status| status.success())
                    .then(|| format!("{} accepts the file", self.program.display())),
            ),
            None => vec![format!("no result within {:?}", self.timeout)],
            Some(status) if status.success() => Vec::new(),
            Some(status) => Some(list_failures(&stderr))
                .filter(|failures| !failures.is_empty())
                .unwrap_or_else(|| vec![status.to_string()]),
        };
        Ok(TestRun { failures, stderr })
    }

    /// Returns the exit status, or `None` after a timeout, and standard error.
    fn run_with_timeout(&self, path: OsString) -> Result<(Option<ExitStatus>, String)> {
        let mut command = subprocess::create_command(&self.program);
        command.args(&self.arguments).arg(path).env("RUST_BACKTRACE", "0");
        // A file, because a background process of the test could keep a pipe open.
        let stderr = tempfile::NamedTempFile::new()?;
        let child = SharedChild::spawn(command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(stderr.reopen()?))?;
        let status = std::thread::scope(|scope| {
            let (exit_sender, exit_receiver) = mpsc::channel::<()>();
            let (child, timeout) = (&child, self.timeout);
            let timer = scope.spawn(move || {
                exit_receiver.recv_timeout(timeout) == Err(mpsc::RecvTimeoutError::Timeout) && child.kill().is_ok()
            });
            let status = child.wait();
            drop(exit_sender);
            status.map(|status| matches!(timer.join(), Ok(false)).then_some(status))
        })?;
        Ok((status, String::from_utf8_lossy(&std::fs::read(&stderr)?).into_owned()))
    }
}
