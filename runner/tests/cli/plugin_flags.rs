//! `runner plugin-flags` and the build of the plugin, with a mock toolchain.

use std::fs;
use std::process::{Command, Stdio};

use pretty_assertions::assert_eq;
use tempfile::TempDir;

use crate::mock_plugin::run_process;
use crate::support::{CommandResult, TestDirectory};

/// A mock toolchain, and a cache directory whose path needs no quoting.
pub struct Installation {
    directory: TestDirectory,
    cache: TempDir,
}

impl Installation {
    pub fn new() -> Installation {
        let directory = TestDirectory::new();
        directory.install_mock_toolchain();
        Installation { directory, cache: TempDir::new().unwrap() }
    }

    fn create_command(&self, flags: &[&str]) -> Command {
        self.directory.create_mock_command(&[&["plugin-flags"], flags].concat(), self.cache.path().to_str().unwrap())
    }

    fn print_flags(&self, flags: &[&str]) -> CommandResult {
        run_process(&mut self.create_command(flags))
    }

    fn count_builds(&self) -> usize {
        self.directory.read_file("builds").lines().count()
    }

    /// Returns the command line that the plugin starts after `plugin-flags llc` with `flags`.
    pub fn get_runner_command(&self, flags: &[&str]) -> Vec<String> {
        let output = self.print_flags(&[&["llc"], flags].concat()).stdout;
        let library =
            output.strip_prefix("-load=").and_then(|rest| rest.strip_suffix(" -amdgpu-mir-required\n")).unwrap();
        assert_eq!(fs::read_to_string(library).unwrap(), "library\n");
        fs::read_to_string(format!("{library}.command")).unwrap().split_terminator('\0').map(str::to_owned).collect()
    }
}

#[test]
fn stores_runner_command_for_each_configuration() {
    let installation = Installation::new();
    for passes in ["-passes=fixpoint(machine-cse, peepholes)", "-passes=none"] {
        let command = installation.get_runner_command(&[passes]);
        assert_eq!(command[..2], [env!("CARGO_BIN_EXE_runner"), "plugin-flags"]);
        assert_eq!(command[3..], ["llc", passes, "--llc=./llc"]);
    }
    installation.print_flags(&["clang"]).assert_output(0, &["-fplugin=/", "-Xoffload-linker -mllvm=-load=/"]);
    installation.print_flags(&["clang", "-passes=peephole"]).assert_output(1, &["did you mean 'peepholes'"]);
    assert_eq!(installation.count_builds(), 1);
    assert!(installation.directory.read_file("builds").starts_with("-DQUOTED=a b|"));
}

#[test]
fn does_not_query_version_for_cached_plugin() {
    let installation = Installation::new();
    let flags = installation.print_flags(&["llc"]).stdout;
    installation.directory.write_file("version", "LLVM version 23.1.0");
    installation.print_flags(&["llc"]).assert_output(0, &[&flags]);
}

#[test]
fn builds_once_for_concurrent_runs() {
    let installation = Installation::new();
    installation.directory.write_file("c++.sh", "sleep 0.3");
    let spawn = |_| installation.create_command(&["clang"]).stdout(Stdio::piped()).spawn().unwrap();
    let children: Vec<_> = (0..6).map(spawn).collect();
    let outputs: Vec<_> = children.into_iter().map(|child| child.wait_with_output().unwrap()).collect();
    assert!(outputs.iter().all(|output| output.status.success() && output.stdout == outputs[0].stdout));
    assert_eq!(installation.count_builds(), 1);
}

#[test]
fn builds_again_for_another_llvm_build() {
    let installation = Installation::new();
    let first = installation.print_flags(&["llc"]).stdout;
    let llvm_config = installation.directory.get_path("llvm-config");
    let script = fs::read_to_string(&llvm_config).unwrap();
    fs::remove_file(&llvm_config).unwrap();
    // A child process creates the script, so that no thread of this process can hold it open while it runs.
    installation.directory.write_file("script", &(script + "# upgraded\n"));
    assert!(
        Command::new("install")
            .args([installation.directory.get_path("script"), llvm_config])
            .status()
            .unwrap()
            .success()
    );
    assert_ne!(installation.print_flags(&["llc"]).stdout, first);
    assert_eq!(installation.count_builds(), 2);
}

#[test]
fn names_missing_package() {
    type Setup = fn(&TestDirectory);
    let cases: [(Setup, &str, &str); 9] = [
        (|it| fs::remove_file(it.get_path("llc")).unwrap(), "cannot run ./llc", "llvm-22)"),
        (|it| drop(it.write_file("version", "LLVM version 21.1.0")), "LLVM 21 is older than the releases", "llvm-22)"),
        (|it| drop(it.write_file("version", "LLVM version 99.1.0")), "LLVM 99 is newer than the releases", "llvm-22)"),
        (|it| drop(it.write_file("version", "cat 9")), "is not llc", "llvm-22)"),
        (|it| fs::remove_file(it.get_path("llvm-config")).unwrap(), "cannot run ./llvm-config", "llvm-22-dev"),
        (|it| fs::remove_dir_all(it.get_path("include")).unwrap(), "has no LLVM headers", "llvm-22-dev"),
        (|it| drop(it.write_file("header-version", "22.0.8\n")), "but llc is from LLVM 22.1.8", "llvm-22-dev"),
        (|it| fs::remove_file(it.get_path("c++")).unwrap(), "cannot run ./c++", "g++"),
        (|it| drop(it.write_file("c++.sh", "echo 'no <new>' >&2; exit 1")), "(exit status: 1):\nno <new>", "g++"),
    ];
    for (setup, cause, package) in cases {
        let installation = Installation::new();
        setup(&installation.directory);
        installation.print_flags(&["llc"]).assert_output(1, &[cause, &format!("apt-get install {package}")]);
    }
}

#[test]
fn does_not_cache_failed_build() {
    let installation = Installation::new();
    installation.directory.write_file("c++.sh", r#"echo partial > "${!#}"; rm c++.sh; exit 1"#);
    installation.print_flags(&["llc"]).assert_output(1, &["failed to compile the LLVM plugin"]);
    installation.get_runner_command(&[]);
}

#[test]
fn rejects_unusable_cache_directory() {
    let Installation { directory, .. } = Installation::new();
    for (cache_directory, message) in
        [(directory.get_path("cache"), "that a shell or make would interpret"), ("/dev/null".into(), "cannot write to")]
    {
        run_process(&mut directory.create_mock_command(&["plugin-flags", "llc"], &cache_directory))
            .assert_output(1, &[message, "XDG_CACHE_HOME"]);
    }
}
