//! Tests of `runner reduce`, which starts the runner or the program of `--test` for each candidate.

use pretty_assertions::assert_eq;

use crate::process::run_shell_command;
use crate::support::TestDirectory;

const MODULE: &str = "--- |
  @unused = addrspace(1) global i32 0
  define void @other() { ret void }
  define void @failing() #0 { ret void }
  attributes #0 = { nounwind }
...
---
name: other
body: |
  bb.0:
    S_ENDPGM 0
...
---
name: failing
tracksRegLiveness: true
frameInfo:
  maxAlignment: 16
body: |
  bb.0:
    liveins: $vgpr0, $sgpr0
    %0:vgpr_32 = COPY $vgpr0
    %1:sreg_32 = COPY $sgpr0
    S_CMP_EQ_U32 %1, 0, implicit-def $scc
    S_CBRANCH_SCC1 %bb.2, implicit $scc
  bb.1:
    %2:vgpr_32 = V_ADD_U32_e32 1, %0, implicit $exec
    %3:vgpr_32 = nnan V_MUL_F32_e32 %2, %0, implicit $mode, implicit $exec
  bb.2:
    %4:vgpr_32 = PHI %0, %bb.0, %3, %bb.1
    $vgpr0 = COPY %4
    SI_RETURN implicit $vgpr0
...
";

fn create_test_directory(module: &str) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write_file("x.mir", module);
    directory
}

#[track_caller]
fn assert_command(directory: &TestDirectory, command: &str, expected_status: i32, expected_text: &str) {
    let (status, stderr) = run_shell_command(directory, &format!("exec >&2; {command}"));
    assert!(status == Some(expected_status) && stderr.contains(expected_text), "{command}: {status:?}: {stderr}");
}

#[test]
fn removes_everything_that_test_program_does_not_need() {
    let directory = create_test_directory(MODULE);
    let command = "$0 reduce -mcpu=gfx900 --test=grep --test-arg=-q --test-arg=V_MUL_F32 x.mir -o small.mir";
    assert_command(&directory, command, 0, "small.mir: 1 functions, 1 blocks");
    let reduced = directory.read_file("small.mir");
    assert!(reduced.starts_with("# RUN: runner ") && reduced.contains("= V_MUL_F32"), "{reduced}");
    for removed in ["other", "@unused", "nounwind", "maxAlignment", "V_ADD", "nnan", "PHI", "S_CMP"] {
        assert!(!reduced.contains(removed), "{removed} remains in:\n{reduced}");
    }
    assert_command(&directory, "$0 -mcpu=gfx900 -passes=none -verify-machineinstrs small.mir", 0, "");
    assert_eq!(directory.read_file("x.mir"), MODULE);
}

#[test]
fn preserves_kind_of_verifier_error() {
    let directory = create_test_directory(&MODULE.replace("%2, %0, implicit $mode", "%2, %1, implicit $mode"));
    let get_error = |command: &str| {
        let (status, stderr) = run_shell_command(&directory, command);
        assert_eq!(status, Some(1), "{stderr}");
        stderr.lines().next().unwrap().replace(|character: char| character.is_ascii_digit(), "")
    };
    assert_command(&directory, "$0 reduce -mcpu=gfx900 -passes=none x.mir -o small.mir", 0, "1 functions, 1 blocks");
    assert_eq!(get_error("$0 -mcpu=gfx900 -passes=none small.mir"), get_error("$0 -mcpu=gfx900 -passes=none x.mir"));
    assert_command(&directory, "XDG_CACHE_HOME=\"$PWD\" $0 test small.mir", 1, "1 failed");
}

#[test]
fn keeps_best_result_after_interrupt() {
    let directory = create_test_directory(MODULE);
    // The first candidate without `other` is interesting, and the test after it interrupts the runner.
    let script = "grep -q V_MUL_F32 \"$1\" || exit 1
        if [ -e small.mir ] && ! grep -q 'name: *other' small.mir; then kill -INT $PPID; sleep 1; fi";
    directory.write_file("test.sh", script);
    let command = "$0 reduce -j1 -mcpu=gfx900 --test=sh --test-arg=test.sh x.mir -o small.mir";
    assert_command(&directory, command, 130, "interrupted after");
    assert_command(&directory, "$0 -mcpu=gfx900 -passes=none small.mir", 0, "V_MUL_F32");
    assert!(directory.read_file("small.mir").contains("V_ADD"));
}

#[test]
fn rejects_passing_input_and_overwriting_it() {
    let directory = create_test_directory(MODULE);
    directory.write_file("slow.sh", "exec sleep 60 2> /dev/null");
    for (flags, cause) in [
        ("-passes=peepholes -verify-semantics -o small.mir", "is not interesting"),
        ("--test=false -o small.mir", "is not interesting"),
        ("--test=./missing -o small.mir", "missing"),
        ("--test=true -o x.mir", "x.mir is an input"),
        ("--test=sh --test-arg=slow.sh -o slow.sh", "slow.sh is an input"),
        ("--test=sh --test-arg=slow.sh --timeout=100ms -o small.mir", "is not interesting"),
    ] {
        assert_command(&directory, &format!("$0 reduce -mcpu=gfx900 {flags} x.mir"), 2, cause);
    }
    assert_eq!(directory.read_file("x.mir"), MODULE);
    assert_eq!(std::fs::read_dir(directory.get_path("")).unwrap().count(), 2);
}
