//! How `-o` and `update-checks` treat existing files, links and descriptors.

use std::fs::{self, File, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink};
use std::os::unix::process::CommandExt;
use std::process::Command;

use pretty_assertions::assert_eq;

use crate::process::run_shell_command;
use crate::run::XNOR;
use crate::support::TestDirectory;

const RUN_LINE: &str = "# RUN: runner -mcpu=gfx900 -passes=none %s | FileCheck %s\n";
const NOBODY_ID: u32 = 65534;

#[test]
fn rejects_overwriting_test_with_output() {
    let directory = TestDirectory::new();
    fs::hard_link(directory.write_file("x", ""), directory.get_path("hard")).unwrap();
    symlink("x", directory.get_path("soft")).unwrap();
    let with_check = |directive: &str| XNOR.replace("    %0", &format!("    ; {directive}: S_NOP\n    %0"));
    for text in [format!("{RUN_LINE}{XNOR}"), with_check("GFX9-NOT"), with_check("GFX90a"), with_check("gfx9-NEXT")] {
        directory.write_file("x", &text);
        for command in [
            "$0 -passes=none x -o x",
            "$0 -passes=none soft -o ./hard",
            "$0 -passes=none hard -o soft",
            "$0 -passes=none -o x < x",
            "cat x | $0 -passes=none -o x",
            "$0 compile x -o hard",
            "cat x | $0 compile -o x",
            "$0 explore -passes=machine-cse x --json=hard",
            "$0 test x --junit=soft",
        ] {
            let (status, stderr) = run_shell_command(&directory, command);
            assert!(status == Some(1) && stderr.contains(" input, "), "{command}: {stderr}");
            assert_eq!(directory.read_file("x"), text, "{command}");
        }
    }
}

#[test]
fn rewrites_input_without_checks_in_place() {
    let directory = TestDirectory::new();
    let path = directory.write_file("x.mir", &format!("# TODO: shorten\n{XNOR}"));
    directory
        .run_command(&["-mcpu=gfx900", "-passes=si-fix-sgpr-copies", &path, "-o", &path], "")
        .assert_output(0, &[]);
    assert!(directory.read_file("x.mir").contains("V_XOR_B32"));
}

#[test]
fn writes_file_descriptor_at_current_offset() {
    let directory = TestDirectory::new();
    let expected = directory.run_command(&["-passes=none"], XNOR).stdout;
    directory.write_file("x.mir", XNOR);
    symlink("/dev/stdout", directory.get_path("link")).unwrap();
    for (output, redirection) in [("/dev/stdout", ""), ("link", ""), ("/dev/stderr", "2>&1"), ("/proc/self/fd/1", "")] {
        run_shell_command(
            &directory,
            &format!("(echo first; $0 -passes=none x.mir -o {output} {redirection}; echo last) > log"),
        );
        assert_eq!(directory.read_file("log"), format!("first\n{expected}last\n"), "{output}");
    }
    run_shell_command(&directory, "echo first > log; $0 -passes=none x.mir -o /dev/fd/3 3>> log");
    assert_eq!(directory.read_file("log"), format!("first\n{expected}"));
}

#[test]
fn writes_through_symlinks_and_hard_links() {
    let directory = TestDirectory::new();
    let expected = directory.run_command(&["-passes=none"], XNOR).stdout;
    let write =
        |name| directory.run_command(&["-passes=none", "-o", &directory.get_path(name)], XNOR).assert_output(0, &[]);
    symlink("target", directory.get_path("dangling")).unwrap();
    write("dangling");
    assert_eq!(directory.read_file("target"), expected);
    fs::hard_link(directory.get_path("target"), directory.get_path("hard")).unwrap();
    for old_length in [0, 10, expected.len(), 10_000] {
        directory.write_file("target", &"x".repeat(old_length));
        write("hard");
        assert_eq!(directory.read_file("target"), expected);
    }
    directory.write_file("target", &format!("{RUN_LINE}{XNOR}"));
    directory.run_command(&["update-checks", &directory.get_path("hard")], "").assert_output(0, &["1 updated"]);
    assert!(directory.read_file("target").contains("CHECK-LABEL"));
}

#[test]
fn respects_file_owner_and_permissions() {
    let directory = TestDirectory::new();
    let set_mode = |name, mode| fs::set_permissions(directory.get_path(name), Permissions::from_mode(mode)).unwrap();
    let get_metadata = |name| fs::metadata(directory.get_path(name)).unwrap();
    let input = directory.write_file("x.mir", XNOR);
    let is_root = get_metadata("x.mir").uid() == 0;
    let output = directory.write_file("owned", "");
    if is_root {
        chown(&output, Some(NOBODY_ID), Some(NOBODY_ID)).unwrap();
    }
    set_mode("owned", 0o640);
    let get_ownership =
        || [MetadataExt::uid, MetadataExt::gid, MetadataExt::mode].map(|get| get(&get_metadata("owned")));
    let expected = get_ownership();
    directory.run_command(&["-passes=none", &input, "-o", &output], "").assert_output(0, &[]);
    assert_eq!(get_ownership(), expected);

    // Root bypasses permissions, so run as another user. Copy the binary, as that user may lack access to the build.
    assert_eq!(run_shell_command(&directory, "cp \"$0\" runner; chmod a+rx runner").0, Some(0));
    let write_unprivileged = |name| {
        let mut command = Command::new(directory.get_path("runner"));
        if is_root {
            command.uid(NOBODY_ID).gid(NOBODY_ID);
        }
        command
            .args(["-passes=none", "-o", &directory.get_path(name)])
            .stdin(File::open(&input).unwrap())
            .output()
            .unwrap()
    };
    directory.write_file("read-only", "old");
    set_mode("read-only", 0o444);
    set_mode("", 0o777);
    assert!(String::from_utf8_lossy(&write_unprivileged("read-only").stderr).contains("Permission denied"));
    assert_eq!(directory.read_file("read-only"), "old");

    directory.write_file("writable", "old");
    set_mode("writable", 0o666);
    set_mode("", 0o555);
    let status = write_unprivileged("writable").status;
    set_mode("", 0o700);
    assert!(status.success() && directory.read_file("writable").contains("S_XNOR_B32"));
}

#[test]
fn preserves_all_concurrent_updates() {
    const FUNCTION_COUNT: usize = 8;
    for is_hard_linked in [false, true] {
        let directory = TestDirectory::new();
        let functions: String = (0..FUNCTION_COUNT).map(|index| XNOR.replace("xnor", &format!("f{index}"))).collect();
        let path = directory.write_file("x.mir", &format!("{RUN_LINE}{functions}"));
        if is_hard_linked {
            fs::hard_link(&path, directory.get_path("link")).unwrap();
        }
        let barrier = std::sync::Barrier::new(FUNCTION_COUNT);
        let update = |index| {
            barrier.wait();
            directory
                .run_command(&["update-checks", &format!("--function=f{index}"), &path], "")
                .assert_output(0, &["1 updated"]);
        };
        std::thread::scope(|scope| (0..FUNCTION_COUNT).for_each(|index| _ = scope.spawn(move || update(index))));
        assert_eq!(directory.read_file("x.mir").matches("CHECK-LABEL").count(), FUNCTION_COUNT);
    }
}
