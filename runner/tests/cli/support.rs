//! Temporary directories, and in-process execution of commands.

use std::ffi::OsString;
use std::fs;

use runner::Session;

pub struct CommandResult {
    pub status: u8,
    pub stdout: String,
    pub stderr: String,
}

impl CommandResult {
    /// Asserts the exit `status`, and that stdout or stderr contains each of `expected_substrings`.
    #[track_caller]
    pub fn assert_output(&self, status: u8, expected_substrings: &[&str]) {
        let combined_output = format!("{}{}", self.stdout, self.stderr);
        assert_eq!(self.status, status, "{combined_output}");
        for text in expected_substrings {
            assert!(combined_output.contains(text), "expected `{text}` in:\n{combined_output}");
        }
    }
}

/// A temporary directory whose name requires shell quoting.
pub struct TestDirectory {
    directory: tempfile::TempDir,
    /// Whether commands behave as on a color terminal.
    pub is_terminal: bool,
    /// The passes that commands can run.
    pub registry: passes::Registry,
}

impl TestDirectory {
    pub fn new() -> Self {
        Self {
            directory: tempfile::TempDir::with_prefix("tëst directory ").unwrap(),
            is_terminal: false,
            registry: passes::Registry::builtin(),
        }
    }

    pub fn get_path(&self, name: &str) -> String {
        self.directory.path().join(name).display().to_string()
    }

    pub fn write_file(&self, name: &str, text: &str) -> String {
        let path = self.directory.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, text).unwrap();
        self.get_path(name)
    }

    pub fn read_file(&self, name: &str) -> String {
        fs::read_to_string(self.get_path(name)).unwrap()
    }

    /// Links `mock-pipeline` into this directory, whose files configure it, and returns the `--llc` flag for it.
    #[cfg(unix)]
    pub fn install_mock_pipeline(&self) -> String {
        let (mock, link) = (concat!(env!("CARGO_MANIFEST_DIR"), "/tests/cli/mock-pipeline"), self.get_path("llc"));
        if !fs::exists(&link).unwrap() {
            std::os::unix::fs::symlink(mock, &link).unwrap();
        }
        format!("--llc={link}")
    }

    /// Runs a command in-process, and strips the path of this directory from its output.
    pub fn run_command(&self, arguments: &[&str], stdin: impl AsRef<[u8]>) -> CommandResult {
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        let mut session = Session {
            registry: &self.registry,
            stdin: &mut stdin.as_ref(),
            stdout: &mut stdout,
            stderr: &mut stderr,
            terminal: self.is_terminal,
            colour: self.is_terminal,
        };
        let status = runner::dispatch(&arguments.iter().map(OsString::from).collect::<Vec<_>>(), &mut session);
        let decode_output = |bytes| String::from_utf8(bytes).unwrap().replace(&self.get_path(""), "");
        CommandResult { status, stdout: decode_output(stdout), stderr: decode_output(stderr) }
    }
}

/// The `--llc` flag that selects `mock-llc`.
#[cfg(unix)]
pub const MOCK_LLC: &str = concat!("--llc=", env!("CARGO_MANIFEST_DIR"), "/tests/cli/mock-llc");

/// Runs the runner binary with a broken pipe as stdout, and returns its exit status and stderr.
pub fn run_with_closed_stdout(arguments: &[&str]) -> (Option<i32>, String) {
    let (_, writer) = std::io::pipe().unwrap();
    let output =
        std::process::Command::new(env!("CARGO_BIN_EXE_runner")).args(arguments).stdout(writer).output().unwrap();
    (output.status.code(), String::from_utf8(output.stderr).unwrap())
}
