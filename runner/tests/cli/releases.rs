//! The selection of an LLVM release, and the errors for input from another one.

use pretty_assertions::assert_eq;

use crate::support::{CommandResult, TestDirectory};

/// Every release accepts this instruction, but they print it differently.
const WAIT: &str = "S_WAITCNT 3952";
const WAIT_23: &str = "S_WAITCNT .Vmcnt_0";

const KEY_22: &str = "machineFunctionInfo:\n  noSignedZerosFPMath: false\n";
const KEY_23: &str = "frameInfo:\n  framePointerPolicy: none\n";
const ASM_22: &str = "INLINEASM &\"\", 0, 1245194 /* regdef:VGPR_32 */, def %0:vgpr_32";
const SUBREG_TO_REG_22: &str = "%0:vreg_64 = SUBREG_TO_REG 0, undef %1:vgpr_32, %subreg.sub0";

fn format_function(name: &str, header: &str, instr: &str) -> String {
    format!("---\nname: {name}\n{header}body: |\n  bb.0:\n    {WAIT}\n    {instr}\n    S_ENDPGM 0\n...\n")
}

fn format_module(triple: &str, attributes: &str) -> String {
    let module =
        format!("--- |\n  target triple = \"{triple}\"\n  define void @f() {attributes} {{ ret void }}\n...\n");
    module + &format_function("f", "", "")
}

fn run_none(text: &str, flags: &[&str]) -> CommandResult {
    TestDirectory::new().run_command(&[&["-mcpu=gfx900", "-passes=none", "-"], flags].concat(), text)
}

#[test]
fn lists_releases_in_version() {
    TestDirectory::new().run_command(&["--version"], "").assert_output(0, &["LLVM 22.", " and 23."]);
}

#[test]
fn detects_release_from_syntax() {
    for (text, expected) in [
        (format_function("f", "", ""), WAIT),
        (format_function("f", KEY_22, ""), WAIT),
        (format_function("f", KEY_23, ""), WAIT_23),
        (format_function("f", KEY_23, "").replace('\n', "\r\n"), WAIT_23),
        (format_function("f", "frameInfo: { framePointerPolicy: none }\n", ""), WAIT_23),
        (format_function("f", "", "; framePointerPolicy: none"), WAIT),
        (format_function("f", "", "%0:_(i32) = G_IMPLICIT_DEF"), WAIT_23),
        (format_function("f", "", "INLINEASM &\"\", attdialect"), WAIT_23),
        (format_function("f", "", "%0:vreg_64 = SUBREG_TO_REG undef %1:vgpr_32, %subreg.sub0"), WAIT_23),
        (format_function("f", "", SUBREG_TO_REG_22), WAIT),
        (format_function("f", "", ASM_22), WAIT),
        (format_function("f", KEY_23, &ASM_22.replace("VGPR_32 ", "SGPR_64 ")), WAIT_23),
        (format_module("amdgpu-amd-amdhsa", ""), WAIT_23),
        (format_module("amdgcn", "denormal_fpenv(ieee)"), WAIT_23),
        (format_module("amdgcn", "\"key\"=\"denormal_fpenv(ieee)\""), WAIT),
    ] {
        run_none(&text, &[]).assert_output(0, &[expected]);
    }
}

#[test]
fn applies_release_of_last_function_to_all() {
    let text = format_function("f", "", "") + &format_function("g", "", "S_WAITCNT .AllOff");
    assert_eq!(run_none(&text, &[]).stdout.matches(WAIT_23).count(), 2);
}

#[test]
fn selects_release_from_flags() {
    let text = format_function("f", "", "");
    for flag in ["-llvm-version=23", "-llvm-version=23.1.5", "-march=amdgpu", "-mtriple=amdgpu9.00"] {
        run_none(&text, &[flag]).assert_output(0, &[WAIT_23]);
    }
    run_none(&text, &["-mcpu=gfx1310"]).assert_output(0, &["S_WAITCNT .Vmcnt_3"]);
    run_none(&text, &["-mcpu=gfx1310", "-llvm-version=22"])
        .assert_output(1, &["the CPU 'gfx1310' belongs to LLVM 23, not LLVM 22, which -llvm-version=22 selects"]);
    run_none(&text, &["-mtriple=amdgpu10.30"]).assert_output(1, &["'gfx900' is invalid for the architecture"]);
    run_none(&text, &["-llvm-version=99"]).assert_output(2, &["LLVM 99 is newer than the releases", "(22, 23)"]);
}

#[cfg(unix)]
#[test]
fn prefers_flag_to_llc_and_llc_to_syntax() {
    let llc_22 = TestDirectory::new();
    let llc_flag = llc_22.install_mock_pipeline();
    run_none(&format_function("f", "", ""), &[&llc_flag, "-llvm-version=23"]).assert_output(0, &[WAIT_23]);
    run_none(&format_function("f", KEY_23, ""), &[&llc_flag]).assert_output(1, &["not LLVM 22, which", "llc selects"]);
    run_none(&format_function("f", "", ""), &[&llc_flag, "-llvm-version=23", "-passes=llc:machine-sink"])
        .assert_output(1, &["is from LLVM 22.1.8, not 23", "apt-get install llvm-23"]);
}

#[test]
fn prints_header_that_identifies_release() {
    for header in ["", "frameInfo:\n  maxAlignment: 4\n", "prefetch-targets: []\n", KEY_23] {
        let first = run_none(&format_function("f", header, "").replace(WAIT, ""), &["-llvm-version=23"]).stdout;
        assert_eq!(first.matches("prefetch-targets").count(), usize::from(header != KEY_23));
        assert_eq!(run_none(&first, &[]).stdout, first);
        run_none(&first.replace("S_ENDPGM 0", WAIT), &[]).assert_output(0, &[WAIT_23]);
    }
}

#[test]
fn takes_release_from_run_line_without_target_flags() {
    let run_on = |run_line: &str, flags: &[&str]| {
        let text = format!("# RUN: {run_line} %s\n{}", format_module("amdgcn", "\"target-cpu\"=\"gfx900\""));
        TestDirectory::new().run_command(&[&["-passes=none", "-"], flags].concat(), text)
    };
    run_on("llc-23", &[]).assert_output(0, &[WAIT_23, "note: using -llvm-version=23 from the RUN line"]);
    run_on("/usr/bin/llc-23", &[]).assert_output(0, &[WAIT_23]);
    run_on("runner -llvm-version=23", &[]).assert_output(0, &[WAIT_23]);
    run_on("llc-23", &["-llvm-version=22"]).assert_output(0, &[WAIT]);
    run_on("llc-23", &["-mcpu=gfx900"]).assert_output(0, &[WAIT]);
    let text = format!("# RUN: llc-22 %s\n{}", format_function("f", KEY_23, ""));
    TestDirectory::new()
        .run_command(&["-passes=none"], text)
        .assert_output(1, &["which the RUN line at <stdin>:1 selects"]);
    run_on("llc-99", &[]).assert_output(0, &[WAIT, "warning: in the RUN line at <stdin>:1: LLVM 99 is newer"]);
}

#[test]
fn warns_about_ignored_denormal_attribute() {
    let text = format_module("amdgcn", "\"denormal-fp-math-f32\"=\"preserve-sign\"");
    run_none(&text, &["-llvm-version=23"]).assert_output(0, &["warning: <stdin>:3: ignoring \"denormal-fp-math\""]);
    assert_eq!(run_none(&text, &[]).stderr, "");
}

#[cfg(unix)]
#[test]
fn does_not_run_llc_of_another_release() {
    let directory = TestDirectory::new();
    let llc_22 = directory.install_mock_pipeline();
    let text = format!("# RUN: llc-23 -run-pass=machine-sink -o - %s | FileCheck %s\n{}", format_function("f", "", ""));
    let path = directory.write_file("x.mir", &text);
    directory.run_command(&["update-checks", &llc_22, &path], "").assert_output(1, &["llc-23, which is not llc"]);
    directory
        .run_command(&["update-checks", &llc_22, "-llvm-version=23", &path], "")
        .assert_output(1, &["22.1.8, not 23"]);
    assert_eq!(directory.read_file("x.mir"), text);
}

#[test]
fn reports_both_lines_of_mixed_file() {
    for (text, lines) in [
        (format_function("f", &format!("{KEY_23}{KEY_22}"), ""), ["<stdin>:4", "<stdin>:6"]),
        (format_function("f", KEY_22, "") + &format_function("g", KEY_23, ""), ["<stdin>:4", "<stdin>:14"]),
        (format_function("f", KEY_23, ASM_22), ["<stdin>:4", "<stdin>:8"]),
        (format_function("f", KEY_23, SUBREG_TO_REG_22), ["<stdin>:4", "<stdin>:8"]),
        (
            format_function("f", "", SUBREG_TO_REG_22) + &format_function("g", "", "S_WAITCNT .AllOff"),
            ["<stdin>:6", "<stdin>:14"],
        ),
    ] {
        let result = run_none(&text, &[]);
        result.assert_output(1, &["the file mixes two releases", lines[0], lines[1]]);
        assert_eq!(result.stdout, "");
    }
}

#[test]
fn rejects_denormal_fpenv_in_older_release() {
    run_none(&format_module("amdgcn", "denormal_fpenv(preservesign)"), &["-llvm-version=22"])
        .assert_output(1, &["the attribute 'denormal_fpenv' belongs to LLVM 23, not LLVM 22", "<stdin>:3"]);
}

#[test]
fn names_first_unknown_name_from_newer_release() {
    for (text, name) in [
        (format_function("f", &format!("{KEY_23}  futureKey: 1\n"), "V_FUTURE_B32"), "key 'futureKey'"),
        (format_function("f", KEY_23, "V_FUTURE_B32"), "opcode 'V_FUTURE_B32'"),
        (format_module("amdgcn", "\"target-features\"=\"+future\""), "feature 'future'"),
        (format_function("f", KEY_23, "KILL $future"), "register '$future'"),
        (format_module("amdgpu99.00", ""), "architecture 'amdgpu99.00'"),
    ] {
        run_none(&text, &[]).assert_output(1, &["an LLVM newer than 23", &format!("they have no {name}")]);
    }
}

#[test]
fn compares_files_in_release_of_either() {
    let directory = TestDirectory::new();
    let [neutral, old, new] = [("neutral", ""), ("old", KEY_22), ("new", KEY_23)]
        .map(|(name, header)| directory.write_file(name, &format_function("f", header, "")));
    let run_equiv = |before, after| directory.run_command(&["equiv", "-mcpu=gfx900", before, after], "");
    assert_eq!(run_equiv(&neutral, &new).status, 0);
    assert_eq!(run_equiv(&new, &neutral).status, 0);
    run_equiv(&old, &new).assert_output(2, &["not LLVM 22, which old:4 selects"]);
}

#[test]
fn selects_release_for_run_lines() {
    let directory = TestDirectory::new();
    for (program, flags, expected) in [
        ("llc", &[][..], WAIT),
        ("llc", &["-llvm-version=23"], WAIT_23),
        ("llc-23", &[], WAIT_23),
        ("llc-22", &["-llvm-version=23"], WAIT),
        ("runner -llvm-version=22", &["-llvm-version=23"], WAIT),
    ] {
        let run_line = format!("# RUN: {program} -mcpu=gfx900 -run-pass=none -o - %s | FileCheck-23 %s\n");
        let path = directory.write_file("x.mir", &(run_line + &format_function("f", "", "")));
        assert_eq!(directory.run_command(&[&["update-checks", &path], flags].concat(), "").status, 0);
        assert!(directory.read_file("x.mir").contains(&format!("CHECK: {expected}")), "{program} {flags:?}");
        directory.run_command(&[&["test", &path], flags].concat(), "").assert_output(0, &["1 passed"]);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn runs_llc_of_release_that_produced_ir() {
    let directory = TestDirectory::new();
    let (empty_directory, path) = (directory.get_path(""), directory.get_path("module"));
    let assert_selected_llc = |ir: &[u8], expected: &str| {
        std::fs::write(&path, ir).unwrap();
        let mut command = std::process::Command::new(env!("CARGO_BIN_EXE_runner"));
        command.args(["compile", &path]).env("PATH", &empty_directory).env("XDG_CACHE_HOME", &empty_directory);
        crate::mock_plugin::run_process(&mut command).assert_output(1, &[&format!("cannot run {expected}")]);
    };
    for (ir, expected) in [
        ("", "llc-22"),
        ("; denormal_fpenv(ieee) f0x0", "llc-22"),
        ("target triple = \"amdgpu-amd-amdhsa\"", "llc-23"),
        ("attributes #0 = { denormal_fpenv(ieee) }", "llc-23"),
        ("@g = global float f0x3FB8AA3B", "llc-23"),
        ("@g = global float +inf", "llc-23"),
        ("@g = global float -snan(0x1)", "llc-23"),
        ("f0x1:\n-inf:\n; clang version 23.1.0\n@s = constant [18 x i8] c\"clang version 23.1\"", "llc-22"),
        ("@inf = global float -1.0", "llc-22"),
        ("attributes #0 = { \"target-cpu\"=\"gfx1310\" }", "llc-23"),
        ("attributes #0 = { \"target-cpu\"=\"gfx1200\" }", "llc-22"),
        ("!0 = !{!\"Debian clang version 23.1.0 (1)\"}", "llc-23"),
    ] {
        assert_selected_llc(ir.as_bytes(), expected);
    }
    let header = b"BC\xC0\xDE\x35\x14\0\0\x05\0\0\0\x62\x0C\x30\x24";
    assert_selected_llc(&[header, &b"\x4A\x59\xBE\xA6\x6D\xFB\xB5\xCF"[..]].concat(), "llc-22");
    assert_selected_llc(&[header, &b"\x4A\x59\xBE\xA6\x7D\xFB\xB5\x7F"[..]].concat(), "llc-23");
}
