//! Tests of `runner test` and of the RUN line parser.

use pretty_assertions::assert_eq;
use runner::lit::{ExpectedExit, Redirection, RunCondition, Script, Stream};

use crate::support::{CommandResult, TestDirectory};

const FUNCTION: &str = "---\nname: f\nbody: |\n  bb.0:\n    S_ENDPGM 0\n...\n";
const LLC: &str = "llc -mtriple=amdgcn -mcpu=gfx900 -run-pass=none";

/// Returns a test file with `lines` as header comments. `LLC` expands to a command that prints its input unchanged.
fn format_test_file(lines: &str) -> String {
    lines.lines().map(|line| format!("# {}\n", line.replace("LLC", LLC))).collect::<String>() + FUNCTION
}

fn run_lit_test(flags: &[&str], lines: &str) -> CommandResult {
    let directory = TestDirectory::new();
    directory
        .run_command(&[&["test", &directory.write_file("a test.mir", &format_test_file(lines))], flags].concat(), "")
}

const PASSED: &str = "1 passed, 0 failed, 0 skipped\n";
const FAILED: &str = "0 passed, 1 failed, 0 skipped\n";
const SKIPPED: &str = "0 passed, 0 failed, 1 skipped\n";

#[test]
fn parses_shell_syntax() {
    let text = "\n; RUN: not --crash a -x=\"b c\" 'd|e'\\ f 2>&1>%t|g <%s \\\r\n; RUN: && h 2>>%t\n; END.\n; RUN: i";
    let script = Script::parse(text).unwrap();
    let [run] = &script.runs[..] else { panic!("{script:?}") };
    let [first, second] = &run.pipelines[..] else { panic!("{run:?}") };
    assert_eq!((run.line, second.condition), (2, RunCondition::AfterSuccess));
    assert_eq!(first.commands[0].expected_exit, ExpectedExit::Crash);
    assert_eq!(first.commands[0].arguments, ["-x=b c", "d|e f"]);
    assert_eq!(
        first.commands[0].redirections,
        [Redirection::Duplicate(Stream::Stderr), Redirection::Write(Stream::Stdout, "%t".into())]
    );
    assert_eq!(first.commands[1].redirections, [Redirection::Read("%s".into())]);
    assert_eq!(second.commands[0].redirections, [Redirection::Append(Stream::Stderr, "%t".into())]);
}

#[test]
fn rejects_misspelled_run_keyword() {
    let with_line = |line: &str| run_lit_test(&[], &format!("RUN: LLC -o - %s\n{line}"));
    for keyword in ["RUn:", "run:", "RUN :"] {
        with_line(&format!("{keyword} LLC -o - %s | FileCheck %s")).assert_output(1, &[FAILED, "did you mean RUN:?"]);
    }
    with_line("Run: the pass twice").assert_output(0, &[PASSED]);
}

#[test]
fn reports_passing_tests() {
    for lines in [
        "RUN: LLC -o - %s | FileCheck %s\nCHECK: S_ENDPGM 0",
        "RUN: LLC -x mir -o - < %s \\\nRUN:   |FileCheck-22 %s\nCHECK: S_ENDPGM 0",
        "RUN: runner -mcpu=gfx900 -run-pass=none -o - %s | runner filecheck %s\nCHECK: S_ENDPGM 0",
        "RUN: LLC -o %t.mir %s && LLC -o - %t.mir > %t\nRUN: FileCheck %s < %t\nCHECK: S_ENDPGM 0",
        "RUN: LLC -o - %s > %t; LLC -o - %s >> %t\nRUN: FileCheck %s --input-file %t\nCHECK-COUNT-2: S_ENDPGM",
        "RUN: not LLC -o /dev/null %S/missing.mir 2>&1 | FileCheck %s\nCHECK: missing.mir",
        "RUN: not LLC -o - %S/missing.mir 2> %t\nRUN: FileCheck %s < %t\nCHECK: missing.mir",
        "RUN: LLC -o - %s | not FileCheck %s\nCHECK: S_NOP",
        "RUN: LLC -o - %S/missing.mir || LLC -o - %s",
        "REQUIRES: amdgpu-registered-target && !(a || b), target={{.*}}\nUNSUPPORTED: a\nXFAIL: b\nRUN: LLC -o - %s",
        "XFAIL: *\nRUN: LLC -o - %s | FileCheck %s\nCHECK: S_NOP",
    ] {
        run_lit_test(&[], lines).assert_output(0, &[PASSED]);
    }
}

#[test]
fn expands_definitions_conditionals_and_line_numbers() {
    for lines in [
        "DEFINE: %{out} = -o -\nDEFINE: %{run} = LLC %{out} %s\nRUN: %{run} | FileCheck %s\nCHECK: S_ENDPGM",
        "DEFINE: %{p} = A\nDEFINE: %{check} = FileCheck %s \\\nDEFINE: -check-prefix=%{p}\nRUN: LLC -o - %s | %{check}\n\
         REDEFINE: %{p} = B\nRUN: LLC -o - %s | not %{check}\nA: S_ENDPGM\nB: S_NOP",
        "RUN: ! LLC %S/missing.mir",
        "RUN: %if asserts %{ LLC %S/missing.mir %} %else %{ LLC -o - %s %}",
        "RUN: %if !asserts %{ %if true %{ LLC %} -o - %s %} %else %{ LLC %S/missing.mir %}",
        "RUN: not LLC %S/m%(line)-%(line+2)-%(line-1) 2>&1 | FileCheck %s\nCHECK: m1-3-0",
    ] {
        run_lit_test(&[], lines).assert_output(0, &[PASSED]);
    }
    let doublings: String = (0..40).map(|n| format!("DEFINE: %{{d{}}} = %{{d{n}}}%{{d{n}}}\n", n + 1)).collect();
    for (lines, cause) in [
        ("RUN: ! LLC -o - %s", "expects it to fail"),
        ("DEFINE: a = b\nRUN: LLC", "a test.mir:1: DEFINE: expected `%{name} = value`"),
        ("REDEFINE: %{a} = b\nRUN: LLC", "%{a} has no DEFINE: line"),
        ("DEFINE: %{a} = b\nDEFINE: %{a} = c\nRUN: LLC", "a test.mir:2: DEFINE: %{a} is already defined"),
        ("RUN: %if true %{ LLC", "has no matching `%}`"),
        ("RUN: %if true LLC", "%if has no `%{`"),
        (&format!("RUN: {}", "%if true %{".repeat(1000)), "nested more than 64"),
        (&format!("DEFINE: %{{d0}} = x\n{doublings}RUN: LLC %{{d40}}"), "expands to more than"),
    ] {
        run_lit_test(&[], lines).assert_output(1, &[cause, FAILED]);
    }
}

#[test]
fn discovers_ir_files_with_run_lines_and_summarizes_skipped_tests() {
    let directory = TestDirectory::new();
    directory.write_file("helper.ll", "define void @f() { ret void }\n");
    directory.write_file("a.ll", "; RUN: opt %s\n");
    directory.write_file("b.ll", "\n; RUN: opt -S %s\n");
    directory.write_file("c.mir", &format_test_file("REQUIRES: asserts\nRUN: LLC"));
    let expected = "by reason:\n       2 the program opt\n       1 REQUIRES: asserts\n0 passed, 0 failed, 3 skipped";
    directory.run_command(&["test", &directory.get_path("")], "").assert_output(0, &[expected]);
}

#[test]
fn reports_failing_tests() {
    for (lines, cause) in [
        ("RUN: LLC -o - %s\nRUN: LLC -o - %s | FileCheck %s\nCHECK: S_NOP", "a test.mir:2: FileCheck failed"),
        ("RUN: LLC -o - %S/missing.mir 2>&1 | FileCheck %s\nCHECK: missing.mir", "cannot read"),
        ("RUN: LLC -o - %S/missing.mir && LLC -o - %s", "llc failed with status 1"),
        ("RUN: not LLC -o - %s", "`not` expects it to fail"),
        ("RUN: not --crash LLC -o - %s", "did not crash"),
        ("RUN: FileCheck %s < %t", "cannot redirect"),
        ("XFAIL: *\nRUN: LLC -o - %s", "XFAIL expects it to fail"),
        ("CHECK: S_ENDPGM", "no RUN line"),
        ("RUN: LLC \\", "a test.mir:1: RUN: ends in a backslash"),
        ("RUN: LLC 'a", "unterminated quote"),
        ("RUN: LLC |", "expected a command"),
        ("RUN: LLC >", "expected a path after `>`"),
        ("RUN: LLC &", "`&` is only supported"),
        ("REQUIRES: a b\nRUN: LLC", "unexpected `b`"),
        (&format!("REQUIRES: {}\nRUN: LLC", "(".repeat(100_000)), "nested more than 64"),
    ] {
        run_lit_test(&[], lines).assert_output(1, &[cause, FAILED, "To repeat: runner test '"]);
    }
}

#[test]
fn reports_unsupported_features() {
    for (lines, cause) in [
        ("RUN: LLC -o - %s\nRUN: llc -mtriple=amdgcn -run-pass=greedy -o - %s", "the pass greedy"),
        ("RUN: not llc -mtriple=amdgcn -run-pass=si-wqm -o - %s", "the pass si-wqm"),
        ("XFAIL: *\nRUN: LLC -verify-coalescing -o - %s", "verify-coalescing"),
        ("RUN: LLC -o - %s | not FileCheck --print-options %s", "print-options"),
        ("RUN: llc -passes='require<live-vars>,function(machine-function(greedy<sgpr>))' %s", "the pass require"),
        (
            "RUN: llc -start-before greedy,1 -amdgpu-spill-sgpr-to-vgpr=0 -misched gcn-max-ilp %s",
            "the flag -start-before",
        ),
        ("RUN: LLC -enable-unsafe-fp-math %s", "the flag -enable-unsafe-fp-math"),
        ("RUN: runner -passes=llc:machine-sink %s", "an llc for its llc: step"),
        ("RUN: llvm-mc-22 %s | %python x.py", "the program llvm-mc-22"),
        ("RUN: llc -fast-isel -run-pass=legalizer -o - %s", "needs the pass legalizer, the flag -fast-isel"),
        ("RUN: not LLC -print-changed=quiet %s", "the flag -print-changed=quiet"),
        ("RUN: not LLC -mtriple=r600 %s", "the target r600"),
        ("RUN: LLC -o - %s | sort", "line 1 needs the program sort"),
        ("RUN: LLC %{flags} %s", "the substitution %{flags}"),
        ("REQUIRES: asserts\nRUN: LLC -o - %s", "REQUIRES: asserts"),
        ("UNSUPPORTED: a, true\nRUN: LLC -o - %s", "UNSUPPORTED: true"),
    ] {
        run_lit_test(&[], lines).assert_output(0, &["UNSUPPORTED a test.mir", cause, SKIPPED]);
    }
}

#[test]
fn rejects_unknown_name_with_suggestion() {
    for (lines, suggestion) in [
        ("RUN: llc -run-pass=si-fold-operand %s", "si-fold-operands"),
        ("RUN: llc -run-pass si-wqm,machine-snk %s", "machine-sink"),
        ("RUN: not llc -passes='function(machine-function(gredy<sgpr>))' %s", "greedy"),
        ("RUN: llc -stop-after virtregrewrite %s", "virtregrewriter"),
        ("RUN: runner -passes=peephole %s", "peepholes"),
        ("RUN: runner -passes=llc:machine-snk %s", "machine-sink"),
        ("XFAIL: *\nRUN: LLC -verify-machineinstr %s", "verify-machineinstrs"),
        ("RUN: LLC -verify-coalesing %s", "verify-coalescing"),
        ("RUN: LLC -filetype=nul %s", "null"),
        ("RUN: LLC -mtriple=amdgnc-amd-amdhsa %s", "amdgcn"),
        ("RUN: LLC %s | not FileCheck --check-prefx=A %s", "check-prefix"),
        ("RUN: runner stats --function %s", "functions"),
        ("RUN: runner stat %s", "stats"),
        ("RUN: llc -run-pass=greedy %s | FileChek %s", "FileCheck"),
        ("RUN: opt %s\nRUN: runer %s", "runner"),
    ] {
        run_lit_test(&[], lines).assert_output(1, &["a test.mir:", &format!("did you mean '{suggestion}'?"), FAILED]);
    }
}

#[test]
fn accepts_only_mir_errors_for_not_crash() {
    run_lit_test(&[], "RUN: not --crash LLC -o - %S/invalid.mir").assert_output(1, &["did not crash", "cannot read"]);
    for command in ["LLC -O9 %s", "LLC -mcpu=gfx9000 %s", "LLC -passes='fixpoint(' %s", "LLC %s -o", "FileCheck %s"] {
        run_lit_test(&[], &format!("RUN: not --crash {command}")).assert_output(1, &["did not crash", FAILED]);
    }
    let directory = TestDirectory::new();
    let invalid = format_test_file("RUN: not --crash LLC -o - %s").replace("S_ENDPGM 0", "S_ENDPGM");
    directory.run_command(&["test", &directory.write_file("invalid.mir", &invalid)], "").assert_output(0, &[PASSED]);
}

#[test]
fn skips_external_programs_and_non_temporary_writes() {
    let directory = TestDirectory::new();
    for run in [
        "touch %S/output",
        "runner test --llc=touch %s",
        "runner update-checks %s",
        "llc update-checks %s",
        "LLC -o %S/output %s",
        "LLC -o=%S/output %s",
        "LLC -o - %s > %S/output",
        "LLC -o - %s 2>> %T/../output",
    ] {
        let path = directory.write_file("a.mir", &format_test_file(&format!("RUN: {run}")));
        directory.run_command(&["test", &path], "").assert_output(0, &[SKIPPED]);
        assert_eq!(std::fs::read_dir(directory.get_path("")).unwrap().count(), 1, "{run}");
    }
}

#[cfg(unix)]
#[test]
fn delegates_only_unsupported_commands_to_llc() {
    let test = |lines| run_lit_test(&[crate::support::MOCK_LLC], lines);
    test("RUN: LLC -o - %s | llc -copy-input -echo=extra | FileCheck %s\nCHECK: S_ENDPGM\nCHECK: extra")
        .assert_output(0, &[PASSED]);
    test("RUN: llc -echo=1 -warn=2 -echo=3 2>&1 | FileCheck %s\nCHECK: 1\nCHECK: 2\nCHECK: 3")
        .assert_output(0, &[PASSED]);
    test("RUN: llc -echo=1 -warn=2 2>&1 >/dev/null | FileCheck %s\nCHECK-NOT: 1\nCHECK: 2").assert_output(0, &[PASSED]);
    test("RUN: not --crash llc -crash\nRUN: not llc -fail").assert_output(0, &[PASSED]);
    test("RUN: not llc -crash").assert_output(1, &["llc crashed", "--llc"]);
    test("RUN: not --crash llc -fail").assert_output(1, &["did not crash"]);
    test("RUN: llc -load-pass-plugin=%S/plugin.so").assert_output(0, &["the flag -load-pass-plugin", SKIPPED]);
    test("RUN: sh -c true").assert_output(0, &["the program sh", SKIPPED]);
    run_lit_test(&["--llc=no such llc"], "RUN: llc -fail").assert_output(1, &["cannot run no such llc"]);
}

fn create_test_suite() -> TestDirectory {
    let directory = TestDirectory::new();
    let passing = format_test_file("RUN: LLC -o - %s | FileCheck %s\nCHECK: name: f");
    directory.write_file("one/passing.mir", &format!("\u{feff}{}", passing.replace('\n', "\r\n")));
    directory.write_file(
        "one/deep/<failing> & escaped.mir",
        &format_test_file("RUN: LLC -o - %s | FileCheck %s\nCHECK: \"<\u{1}&"),
    );
    directory.write_file("two/skipped.mir", &format_test_file("RUN: opt %s"));
    directory.write_file("two/Inputs/data.mir", FUNCTION);
    directory.write_file("none/notes.txt", "");
    directory
}

#[test]
fn discovers_and_filters_tests() {
    let directory = create_test_suite();
    let test = |flags: &[&str]| directory.run_command(&[&["test", &directory.get_path("")], flags].concat(), "");
    let all = test(&["-j2", "-v"]);
    all.assert_output(1, &["PASS one/passing.mir", "FAIL one/deep/<failing> & escaped.mir"]);
    assert!(all.stdout.ends_with("\n1 passed, 1 failed, 1 skipped\n") && all.stderr.is_empty());
    test(&["--filter", "passing|skipped"]).assert_output(0, &["1 passed, 0 failed, 1 skipped"]);
    test(&["--filter", "no such name"]).assert_output(1, &["no tests found"]);
    directory.run_command(&["test", &directory.get_path("none")], "").assert_output(1, &["no tests found"]);
    directory.run_command(&["test", &directory.get_path("missing")], "").assert_output(1, &["cannot read missing"]);
}

#[test]
fn prints_progress_and_color_only_to_terminal() {
    let mut directory = create_test_suite();
    directory.is_terminal = true;
    let result =
        directory.run_command(&["test", &directory.get_path(""), "--junit", &directory.get_path("results.xml")], "");
    result.assert_output(1, &["\r[3/3] 1 passed, 1 failed, 1 skipped", "\x1b[31mFAIL"]);
    let xml = directory.read_file("results.xml");
    for substring in [
        r#"<testsuite name="runner" tests="3" skipped="1" errors="0" failures="1" time=""#,
        r#"<testcase name="&lt;failing&gt; &amp; escaped.mir" classname=""#,
        r#"<failure message=""#,
        r#"<skipped message="line 1 needs the program opt"/>"#,
        "error: CHECK: no line matches",
    ] {
        assert!(xml.contains(substring), "no {substring} in {xml}");
    }
    assert!(!xml.contains(|c: char| c.is_control() && c != '\n'), "{xml}");
}

#[cfg(unix)]
#[test]
fn preserves_text_around_control_characters_in_junit() {
    let directory = TestDirectory::new();
    let test = format_test_file("RUN: FileCheck -DX='a\tb\x1b]c\u{1}d\u{ffff}e\u{9d}f\x1b[31mg</failure>&lt;' %s");
    let (path, xml_path) = (directory.write_file("a\rb.mir", &test), directory.get_path("results.xml"));
    directory.run_command(&["test", &path, "--junit", &xml_path], "").assert_output(1, &[FAILED]);
    let xml = directory.read_file("results.xml");
    assert!(xml.contains("<testcase name=\"a\u{fffd}b.mir\""), "{xml}");
    assert!(xml.contains("a b\u{fffd}]c\u{fffd}d\u{fffd}e\u{fffd}fg&lt;/failure&gt;&amp;lt;"), "{xml}");

    // The suite and the test case each have a time in seconds, with microsecond resolution.
    let fraction_lengths: Vec<_> =
        xml.split(" time=\"").skip(1).map(|rest| rest.split(['.', '"']).nth(1).map(str::len)).collect();
    assert_eq!(fraction_lengths, [Some(6); 2], "{xml}");
}
