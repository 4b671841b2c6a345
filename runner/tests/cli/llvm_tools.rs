//! Tests of `runner test --llvm-tools` and `--rerun-failed`.

use std::fs;
use std::os::unix::fs::symlink;

use pretty_assertions::assert_eq;

use crate::process::run_shell_command;
use crate::support::{CommandResult, MOCK_LLC, TestDirectory};

/// Creates a directory whose `bin` has `llc` and `opt`, which are `mock-llc`.
fn create_test_directory() -> TestDirectory {
    let directory = TestDirectory::new();
    fs::create_dir(directory.get_path("bin")).unwrap();
    for name in ["bin/llc", "bin/opt"] {
        symlink(MOCK_LLC.trim_start_matches("--llc="), directory.get_path(name)).unwrap();
    }
    directory
}

fn run_with_tools(directory: &TestDirectory, text: &str) -> CommandResult {
    let flag = format!("--llvm-tools={}", directory.get_path("bin"));
    directory.run_command(&["test", &flag, &directory.write_file("t.ll", text)], "")
}

#[test]
fn runs_llvm_tools_and_text_utilities() {
    let directory = create_test_directory();
    for text in [
        "; RUN: opt -echo=one | llc -copy-input | sed s/one/two/ | FileCheck %s\n; CHECK: two",
        "; RUN: rm -rf %t && mkdir -p %t && llc -echo=a > %t/a && cp %t/a %t/b && diff %t/a %t/b",
        "; RUN: llc -echo=a | not grep b",
        "; RUN: echo '%t.*' %basename_t %%{x} | FileCheck %s\n; CHECK: /t.ll.tmp.* t.ll %{x}",
        "; RUN: not --crash llc -crash",
        "; RUN: env A=b awk 'BEGIN { print ENVIRON[\"A\"] }' | FileCheck %s\n; CHECK: b",
    ] {
        run_with_tools(&directory, text).assert_output(0, &["1 passed"]);
    }
    for text in ["; RUN: llc -echo=a | grep b", "; RUN: opt -fail | cat", "; RUN: not llc -crash"] {
        run_with_tools(&directory, text).assert_output(1, &["1 failed", "--llvm-tools"]);
    }
}

#[test]
fn skips_other_programs_and_writes_outside_temporary_directory() {
    let directory = create_test_directory();
    directory.write_file("kept", "text");
    for (command, reason) in [
        ("llvm-mc %s", "the program llvm-mc"),
        ("sh -c true", "the program sh"),
        ("/bin/true", "the program /bin/true"),
        ("not grep a %t.*", "the glob %t.*"),
        ("env -u A llc", "the program -u"),
        ("rm %S/kept", "outside %t"),
        ("rm -rf %t/..", "outside %t"),
        ("mv %S/kept %t", "outside %t"),
        ("cp %s %S/kept", "outside %t"),
        ("sed -i s/text/other/ %S/kept", "outside %t"),
        ("sort -o %S/kept %s", "outside %t"),
        ("opt -o %S/kept", "outside %t"),
    ] {
        run_with_tools(&directory, &format!("; RUN: {command}")).assert_output(0, &[reason, "1 skipped"]);
        assert_eq!(directory.read_file("kept"), "text", "{command}");
    }
}

#[test]
fn rejects_directory_without_llc() {
    run_with_tools(&TestDirectory::new(), "; RUN: llc").assert_output(1, &["bin/llc does not exist"]);
}

#[test]
fn reruns_tests_until_they_pass() {
    let directory = create_test_directory();
    let run_tests = |flags: &str| {
        let command = format!("XDG_CACHE_HOME=\"$PWD/cache\" $0 test --llvm-tools=bin {flags} tests >&2");
        run_shell_command(&directory, &command).1
    };
    directory.write_file("tests/a.ll", "; RUN: llc");
    directory.write_file("tests/b.ll", "; RUN: llc -fail");
    assert!(run_tests("").ends_with("1 passed, 1 failed, 0 skipped\n"));
    // A run of other tests keeps the record.
    assert!(run_tests("--filter a.ll").ends_with("1 passed, 0 failed, 0 skipped\n"));
    assert!(run_tests("--rerun-failed").ends_with("0 passed, 1 failed, 0 skipped\n"));
    directory.write_file("tests/b.ll", "; RUN: llc");
    assert!(run_tests("--rerun-failed").ends_with("1 passed, 0 failed, 0 skipped\n"));
    assert!(run_tests("--rerun-failed").contains("none of these tests failed"));
}
