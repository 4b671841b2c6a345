//! Tests of `runner filecheck`. The expected results match FileCheck 22, except where a test states otherwise.

use std::fmt::Write;

use pretty_assertions::assert_eq;

use crate::support::{CommandResult, TestDirectory};

fn run_filecheck(flags: &str, checks: &str, input: &str) -> CommandResult {
    let directory = TestDirectory::new();
    let path = directory.write_file("checks", checks);
    directory.run_command(&["filecheck", &path].into_iter().chain(flags.split_whitespace()).collect::<Vec<_>>(), input)
}

/// Each of `rows` contains the flags, the checks, a passing input and a failing input.
#[track_caller]
fn assert_pass_and_fail(rows: &[(&str, &str, &str, &str)]) {
    for (flags, checks, passing_input, failing_input) in rows {
        let statuses = [passing_input, failing_input].map(|input| run_filecheck(flags, checks, input).status);
        assert_eq!(statuses, [0, 1], "{flags} {checks:?}");
    }
}

#[test]
fn matches_each_directive_kind() {
    assert_pass_and_fail(&[
        ("", "CHECK: a\nCHECK: b\n", "a b", "b a"),
        ("", "CHECK: a\nCHECK-NEXT: b\n", "a\nb", "a\n\nb"),
        ("", "CHECK: a\nCHECK-NEXT: b\n", "a\nb", "a b\nb"),
        ("", "CHECK: a\nCHECK-SAME: b\n", "a b", "a\nb"),
        ("", "CHECK: a\nCHECK-EMPTY:\nCHECK-NEXT: b\n", "a\n\nb", "a\n \nb"),
        ("", "CHECK: a\nCHECK-NOT: x\nCHECK: b\n", "x a b x", "a x b"),
        ("", "CHECK: a\nCHECK-NOT: x\n", "x a", "a\nx"),
        ("", "CHECK-COUNT-3: a\nCHECK-NOT: a\n", "a aa", "a a"),
        ("", "CHECK-DAG: a\nCHECK-DAG: b\nCHECK: c\n", "b a c", "b c a"),
        ("", "CHECK-DAG: ab\nCHECK-DAG: b\n", "ab b", "ab"),
        ("", "CHECK-DAG: a\nCHECK-NOT: x\nCHECK-DAG: b\n", "a b x", "b a"),
        ("", "CHECK-DAG: a\nCHECK-NOT: x\nCHECK-DAG: b\n", "x a b", "a x b"),
        ("", "CHECK-LABEL: f\nCHECK: a\nCHECK-LABEL: g\n", "f a g", "f g a g"),
        ("", "CHECK{LITERAL}: [[a]] {{b}}\n", "[[a]] {{b}}", "a b"),
        ("", "COM: CHECK: x\nRUN: CHECK: y\nNO-CHECK: z\nCHECK: a\n", "a", "x y z"),
    ]);
}

#[test]
fn matches_posix_regular_expressions() {
    assert_pass_and_fail(&[
        ("", "CHECK: {{a|ab}}\nCHECK-NOT: b\n", "ab", "abb"),
        ("", "CHECK: [[X:a|ab]][[Y:b*]]\nCHECK: <[[X]]>\n", "ab <ab>", "ab <a>"),
        ("", "CHECK: {{^}}a{{$}}\n", "b\na\n", "ba\nab"),
        ("", "CHECK: a{{[^x]}}b\n", "a-b", "a\nb"),
        ("", "CHECK: a{{[[:space:]]+}}b\n", "a\n b", "ab"),
        ("", "CHECK: {{\\d[\\]}}\n", "d\\", "1\\"),
        ("", "CHECK: <{{(ab){2,3} ?}}>\n", "<ababab>", "<abababab>"),
        ("", "CHECK: {{[]a-c-]+}};\n", "]b-;", "d;"),
        ("", "CHECK: {{[[:<:]]a[[:>:]]}}\n", "b a", "ba ab"),
        ("", "CHECK: {{.*}}b{{.*}}c\n", "abbc", "cb"),
    ]);
}

#[test]
fn captures_and_substitutes_variables() {
    assert_pass_and_fail(&[
        ("", "CHECK: [[R:%[0-9]+]] =\nCHECK: use [[R]],\n", "%12 = use %12,", "%12 = use %1,"),
        ("", "CHECK: [[R:[a-z]+]]=[[R]];\n", "xab=ab;", "ab=ba;"),
        ("", "CHECK: s[[[N:[0-9]+]]]\nCHECK: [[N]]\n", "s[4] 4", "s[4] 5"),
        ("", "CHECK: [[X:.]]\nCHECK: [[X]]\n", ". .", ". a"),
        ("", "\nCHECK: [[@LINE]] [[@LINE+1]] [[#@LINE-2]]\n", "2 3 0", "1 2 0"),
        ("", "CHECK: v[[#N:]]\nCHECK: v[[#N+1]] [[#mul(N, 2) - (1 + 1)]]\n", "v9 v10 16", "v9 v10 18"),
        ("", "CHECK: [[#%#.4x,A:]]\nCHECK: [[#A+0x10]] [[#%u,A]]\n", "0x000a 0x001a 10", "0x000a 0x1a 10"),
        ("", "CHECK: [[#%d,A:]]\nCHECK: [[#B: == min(A, -7)]]\nCHECK: [[#div(B,2)]]\n", "-3 -7 -3", "-3 -3 -1"),
        ("", "CHECK: [[#N:]]\nCHECK: [[#N-5]]\n", "6 1", "1 -4"),
        ("-DX=a -D#%X,N=10+1", "CHECK: [[X]] [[#N]]\n", "a B", "a b"),
        ("--enable-var-scope", "CHECK: [[$G:.]]\nCHECK-LABEL: f\nCHECK: [[$G]]\n", "a f a", "a f b"),
    ]);
    let scoped = "CHECK: [[X:.]]\nCHECK-LABEL: f\nCHECK: [[X]]\n";
    run_filecheck("", scoped, "a f a").assert_output(0, &[]);
    run_filecheck("--enable-var-scope", scoped, "a f a").assert_output(1, &["checks:3", "`X` is undefined"]);
}

#[test]
fn applies_command_line_flags() {
    assert_pass_and_fail(&[
        ("-check-prefix A --check-prefixes=B,C", "A: a\nB: b\nC: c\nCHECK: x\n", "a b c", "a c x"),
        ("-check-prefixes=A,B -allow-unused-prefixes", "A: a\n", "a", "b"),
        ("--comment-prefixes=NOTE", "NOTE: CHECK: x\nCOM: CHECK: a\n", "a", "x"),
        ("--implicit-check-not=x", "CHECK: axb\nCHECK-LABEL: c\n", "axb c", "axb c x"),
        ("--implicit-check-not x", "no checks\n", "a", "x"),
        ("--match-full-lines", "CHECK: a b\n", "  a  b ", "a bc"),
        ("--strict-whitespace", "CHECK: a  b\n", "a  b", "a b"),
        ("--strict-whitespace --match-full-lines", "CHECK: a\n", " a", "a"),
        ("--ignore-case", "CHECK: Ab{{[C-D]}}\n", "aBc", "abe"),
        ("-allow-deprecated-dag-overlap", "CHECK-DAG: ab\nCHECK-DAG: b\n", "ab", "b"),
        ("--allow-empty -v -vv --dump-input=never --dump-input-context=3", "CHECK-NOT: a\n", "", "a"),
    ]);
    let directory = TestDirectory::new();
    let (checks, input) = (directory.write_file("checks", "CHECK: a"), directory.write_file("in put", "b\n"));
    let result = directory.run_command(&["filecheck", &checks, "--input-file", &input, "--dump-input=always"], "a");
    result.assert_output(1, &["     1: b", "at: in put:1"]);
}

#[test]
fn accepts_bom_crlf_and_tabs() {
    let checks = "\u{feff}CHECK:\t{{^}}größe \t1  \r\nCHECK-NEXT: b{{$}}\r\nCHECK-EMPTY:";
    assert_pass_and_fail(&[("", checks, "\u{feff}größe\t1\r\nb\r\n\r\n", "grüße 1\r\nb\r\n\r\n")]);
}

#[test]
fn reports_line_of_check_syntax_error() {
    for (check, cause) in [
        ("CHECK:", "empty"),
        ("CHECK-EMPTY: a", "takes no pattern"),
        ("CHECK-NEXT: a", "requires a preceding check"),
        ("CHECK-COUNT-0: a", "count from 1"),
        ("CHECK-COUNT-99999999999: a", "count from 1"),
        ("CHECK-DAG-NOT: a", "cannot be combined"),
        ("CHECK-LABEL: [[X:a]]", "label cannot"),
        ("CHECK: {{a", "has no matching `}}`"),
        ("CHECK: [[a", "has no matching `]]`"),
        ("CHECK: [[a b]]", "neither"),
        ("CHECK: {{a|}}", "alternative is empty"),
        ("CHECK: {{a*?}}", "has no operand"),
        ("CHECK: {{(a{256})}}", "exceeds 255"),
        ("CHECK: [[#N:]] [[#N]]", "used in the check that defines it"),
        ("CHECK: [[N:a]] [[#N:]]", "already a string variable"),
        ("CHECK: [[#%q,N:]]", "not a format"),
        ("CHECK: [[#pow(2,3)]]", "unknown function"),
        (&format!("CHECK: {{{{{}}}}}", "(".repeat(100_000)), "nested more than 64"),
        (&format!("CHECK: [[#{}]]", "(".repeat(100_000)), "nested more than 64"),
    ] {
        run_filecheck("", &format!("\n{check}\n"), "a").assert_output(2, &["checks:2: ", cause]);
    }
    run_filecheck("--check-prefixes=A,B", "A: a", "a").assert_output(2, &["no check has the prefix `B`"]);
    run_filecheck("--check-prefixes=A,A", "A: a", "a").assert_output(2, &["duplicate prefix `A`"]);
    run_filecheck("-DX", "CHECK: a", "a").assert_output(2, &["NAME=VALUE"]);
    run_filecheck("-D#X=Y", "CHECK: a", "a").assert_output(2, &["`Y` is undefined"]);
    run_filecheck("", "CHECK-NOT: a", "").assert_output(2, &["<stdin> is empty"]);
}

/// Unlike the runner, FileCheck accepts all of these check files.
#[test]
fn rejects_misspelled_suffix_but_accepts_other_prefix() {
    for (misspelled, intended) in [
        ("-NXET", "-NEXT"),
        ("-next", "-NEXT"),
        ("_NEXT", "-NEXT"),
        ("NEXT", "-NEXT"),
        ("-LABLE", "-LABEL"),
        ("-NO", "-NOT"),
        ("-SAMEE", "-SAME"),
        ("-COUNT2", "-COUNT-2"),
        ("-DAG-SAME", "-DAG"),
        ("-LABEL-NOT", "-LABEL"),
        ("-NEXT-COUNT-2", "-NEXT"),
    ] {
        run_filecheck("", &format!("CHECK: a\nCHECK{misspelled}: b\n"), "a")
            .assert_output(2, &["checks:2", &format!("CHECK{intended}:?")]);
    }
    for other in ["CHECK-GFX9: b", "CHECK-SAFE: b\nRUN: -check-prefix=CHECK-SAFE", "CHECK-DBG: b\nCHECK-DBG-NEXT: c"] {
        run_filecheck("", &format!("CHECK: a\n{other}\n"), "a").assert_output(0, &[]);
    }
}

#[test]
fn rejects_misspelled_prefix_and_misplaced_colon() {
    let check =
        |line: &str| run_filecheck("--check-prefixes=CHECK,GFX9", &format!("CHECK: a\nGFX9: b\n{line}\n"), "a b");
    for (line, intended) in [
        ("; CHECk: x", "CHECK"),
        ("CHEKC-NEXT: x", "CHECK-NEXT"),
        ("  # CHCK-NOT: x", "CHECK-NOT"),
        ("// CHECKK: x", "CHECK"),
        ("; check: S_NOP 0", "CHECK"),
        ("; Check-DAG: x", "CHECK-DAG"),
        ("; Check-Not: x", "CHECK-NOT"),
        ("; CHECk-DAG-SAME: x", "CHECK-DAG"),
        ("; GXF9: x", "GFX9"),
        ("; gfx9-NEXT: x", "GFX9-NEXT"),
        ("; CHECK : x", "CHECK"),
        ("; CHECK-NEXT; x", "CHECK-NEXT"),
        ("; CHECK-NOT S_NOP 0", "CHECK-NOT"),
    ] {
        check(line).assert_output(2, &["checks:3", &format!("did you mean {intended}:?")]);
    }
    for line in [
        "; GFX8: x",
        "; XCHECK: x",
        "; CHECK2: x",
        "check:",
        "; Check: the fold applies",
        "; gfx9: no literals",
        "; CHECK-NOT lines would be too weak",
        "; COM: CHECk: x",
        "; Check: x\n; RUN: FileCheck --check-prefix=Check",
    ] {
        check(line).assert_output(0, &[]);
    }
}

#[test]
fn reports_check_fuzzy_match_and_diff() {
    let checks = "CHECK: [[A:%[0-9]+]] = COPY\nCHECK: [[B:%[0-9]+]]:sreg_32 = S_ADD_I32 [[A]], 7, implicit-def $scc\n";
    let input = "%3 = COPY $sgpr0\nS_NOP 0\n  %4:sreg_32 = S_ADD_I32 %3, 8, implicit-def $scc\nS_ENDPGM 0\n";
    let report = "\
checks:2: error: CHECK: no line matches
     check: [[B:%[0-9]+]]:sreg_32 = S_ADD_I32 [[A]], 7, implicit-def $scc
  expected: %4:sreg_32 = S_ADD_I32 %3, 7, implicit-def $scc
                                       ^
     found: %4:sreg_32 = S_ADD_I32 %3, 8, implicit-def $scc
                                       ^
        at: <stdin>:3
";
    assert_eq!(run_filecheck("", checks, input).stderr, report);
    run_filecheck("", "CHECK: a\nCHECK-NEXT: b", "a\nc\nb").assert_output(1, &["the match is on line 3", "found: c"]);
}

fn generate_lines(count: usize, format_line: impl Fn(usize) -> String) -> String {
    (0..count).fold(String::new(), |mut text, index| {
        writeln!(text, "{}", format_line(index)).unwrap();
        text
    })
}

#[test]
fn truncates_long_failure_reports() {
    let long = "word ".repeat(2000);
    let checks = generate_lines(50, |n| format!("CHECK-LABEL: f{n}:\nCHECK-NEXT: {long}yes"));
    let result = run_filecheck("", &checks, &generate_lines(50, |n| format!("f{n}:\n{long}no")));
    result.assert_output(1, &["and 47 more"]);
    assert!(
        result.stderr.lines().count() < 25 && result.stderr.lines().all(|line| line.len() < 200),
        "{}",
        result.stderr
    );
}

/// Groups of this size use the n-gram index and the DAG resume offsets, which must not change the result.
#[test]
fn matches_large_dag_and_not_groups() {
    const COUNT: usize = 5000;
    let (all, all_but_last) =
        (generate_lines(COUNT, |n| format!("value {n};")), generate_lines(COUNT - 1, |n| format!("value {n};")));
    assert_pass_and_fail(&[
        ("", &generate_lines(COUNT, |n| format!("CHECK-DAG: value {n};")), &all, &all_but_last),
        ("", &generate_lines(COUNT, |n| format!("CHECK-DAG: value [[V{n}:[0-9]+]]")), &all, &all_but_last),
        ("", &generate_lines(COUNT, |n| format!("CHECK-NOT: value {};", 2 * COUNT - 2 - n)), &all_but_last, &all),
    ]);
}

#[test]
fn rejects_exponential_backtracking() {
    let groups: String = (0..12).map(|n| format!("[[V{n}:a*]]")).collect();
    run_filecheck("", &format!("CHECK: {groups}[[V0]]{{{{b}}}}"), &"a".repeat(200))
        .assert_output(1, &["exceeded its step limit"]);
    run_filecheck("", &format!("CHECK: {groups}{{{{b}}}}"), &"a".repeat(200)).assert_output(1, &["no line matches"]);
}
