//! Tests that need a separate process: pipes, devices, signals and resource limits.

use std::process::{Command, Output};

use pretty_assertions::assert_eq;

use crate::run::XNOR;
use crate::support::TestDirectory;

/// Runs the shell `command` in `directory`, with the runner as `$0`. Returns its exit status and stderr.
pub fn run_shell_command(directory: &TestDirectory, command: &str) -> (Option<i32>, String) {
    let mut sh = Command::new("sh");
    let Output { status, stderr, .. } =
        sh.args(["-c", command, env!("CARGO_BIN_EXE_runner")]).current_dir(directory.get_path("")).output().unwrap();
    (status.code(), String::from_utf8(stderr).unwrap())
}

fn format_large_module() -> String {
    (0..1000).map(|n| XNOR.replace("xnor", &format!("f{n}"))).collect()
}

#[test]
fn exits_silently_on_broken_pipe() {
    let directory = TestDirectory::new();
    directory.write_file("x.mir", &format_large_module());
    assert_eq!(run_shell_command(&directory, "$0 -passes=none x.mir | head -c 3 > start"), (Some(0), String::new()));
    assert_eq!(directory.read_file("start"), "---");
}

#[test]
fn reports_error_on_full_device() {
    let directory = TestDirectory::new();
    directory.write_file("x.mir", XNOR);
    for command in ["$0 -passes=none x.mir > /dev/full", "$0 -passes=none x.mir -o /dev/full"] {
        let (status, stderr) = run_shell_command(&directory, command);
        assert!(status == Some(1) && stderr.contains("No space left"), "{command}: {stderr}");
    }
}

#[test]
fn preserves_file_on_interrupted_write() {
    let directory = TestDirectory::new();
    let test = format!("# RUN: runner -mcpu=gfx900 -passes=none %s | FileCheck %s\n{}", format_large_module());
    directory.write_file("x.mir", &test);
    directory.write_file("linked.mir", &test);
    std::fs::hard_link(directory.get_path("linked.mir"), directory.get_path("link")).unwrap();
    directory.write_file("input.mir", &format_large_module());
    // A write beyond the file size limit raises SIGXFSZ, or fails if that signal is ignored.
    for (trap, expected_status) in [("", None), ("trap '' XFSZ;", Some(1))] {
        let commands = ["update-checks", "-mcpu=gfx900 -passes=none input.mir -o"];
        for (command, name) in itertools::iproduct!(commands, ["x.mir", "linked.mir"]) {
            let (status, stderr) =
                run_shell_command(&directory, &format!("{trap} ulimit -c 0; ulimit -f 8; exec $0 {command} {name}"));
            assert_eq!(status, expected_status, "{command}: {stderr}");
            assert!(directory.read_file(name) == test, "{command} changed {name}");
        }
    }
}

#[test]
fn replaces_mapped_input_with_output() {
    let directory = TestDirectory::new();
    directory.write_file("x.mir", &format!("{}\n{}", "# Padding.\n".repeat(60_000), format_large_module()));
    // A file with a second hard link is overwritten in place.
    let command = "ln x.mir link && $0 -passes=none - < x.mir > expected && $0 -passes=none x.mir -o x.mir";
    assert_eq!(run_shell_command(&directory, command), (Some(0), String::new()));
    assert!(directory.read_file("link") == directory.read_file("expected"));
}

#[test]
fn bounds_memory_for_large_numbers_and_deep_nesting() {
    let directory = TestDirectory::new();
    let nested = "(".repeat(50_000);
    for (line, expected_status) in [
        ("%4000000000:sreg_32 = S_MOV_B32 0\n  bb.4000000000:", 0),
        ("%0:_(<65535 x s65535>) = G_IMPLICIT_DEF", 0),
        (&format!("S_NOP 0 :: {nested}"), 1),
        (&format!("S_NOP {} 0", "target-flags(amdgpu-abs32-lo) ".repeat(2500)), 1),
    ] {
        directory.write_file("x.mir", &format!("name: f\nbody: |\n  bb.0:\n    {line}\n"));
        let (status, stderr) = run_shell_command(&directory, "ulimit -v 200000; ulimit -t 5; $0 -passes=none x.mir");
        assert_eq!(status, Some(expected_status), "{stderr}");
    }
}

#[test]
fn computes_stats_in_linear_time() {
    const OPERAND_COUNT: usize = 50_000;
    let directory = TestDirectory::new();
    let defs: String = (0..OPERAND_COUNT).map(|n| format!("    %{n}:sreg_32 = S_MOV_B32 1\n")).collect();
    let uses: String = (0..OPERAND_COUNT).map(|n| format!(", implicit %{n}, implicit $vgpr1")).collect();
    let body = format!("{defs}    $vgpr0 = IMPLICIT_DEF\n    S_ENDPGM 0{uses}, implicit $vgpr0_vgpr1\n");
    directory.write_file("x.mir", &format!("name: f\ntracksRegLiveness: true\nbody: |\n  bb.0:\n{body}"));
    assert_eq!(run_shell_command(&directory, "ulimit -t 4; $0 stats x.mir > table"), (Some(0), String::new()));
    assert!(
        directory.read_file("table").contains("50000  100.0%  S_MOV_B32 -> S_ENDPGM"),
        "{}",
        directory.read_file("table")
    );
}

/// Polls `condition` until it returns true. Returns false after a timeout.
fn wait_until(condition: impl Fn() -> bool) -> bool {
    (0..1000).any(|_| {
        std::thread::sleep(std::time::Duration::from_millis(10));
        condition()
    })
}

#[test]
fn terminates_llc_on_sigterm() {
    let directory = TestDirectory::new();
    directory.write_file("x.ll", "");
    directory.write_file("x.mir", &format!("# RUN: llc -run-pass=greedy %s | FileCheck %s\n{XNOR}"));
    directory.install_mock_toolchain();
    directory.write_file("llc.sh", "echo $$ > pid; exec sleep 30");
    for command in [
        "compile x.ll",
        "-passes=llc:machine-sink x.mir",
        "explore -passes=machine-cse,llc:machine-sink x.mir",
        "test x.mir",
        "update-checks x.mir",
    ] {
        directory.write_file("pid", "");
        let arguments: Vec<_> = command.split(' ').collect();
        let mut runner = directory.create_mock_command(&arguments, &directory.get_path("cache")).spawn().unwrap();
        assert!(wait_until(|| directory.read_file("pid").ends_with('\n')), "{command} did not start llc");
        run_shell_command(&directory, &format!("kill -TERM {}", runner.id()));
        assert_eq!(runner.wait().unwrap().code(), None, "{command}");
        let stat_path = format!("/proc/{}/stat", directory.read_file("pid").trim());
        let has_exited = || std::fs::read_to_string(&stat_path).ok().is_none_or(|stat| stat.contains(") Z "));
        assert!(wait_until(has_exited), "{command} left llc running");
    }
}
