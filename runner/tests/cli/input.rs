//! Input handling: encodings, line endings, unsupported file types and parser diagnostics.

use pretty_assertions::assert_eq;

use crate::run::XNOR;
use crate::support::TestDirectory;

fn format_test_file() -> String {
    let directives = "# RUN: runner -mcpu=gfx900 -passes=si-fix-sgpr-copies %s | FileCheck %s\n# CHECK: V_XOR_B32\n";
    let header = "frameInfo:\n  hasCalls: false\nmachineFunctionInfo:\n  mode:\n    ieee: false\nbody:";
    [directives, &XNOR.replace("body:", header)].concat()
}

#[test]
fn accepts_line_ending_and_whitespace_variants() {
    let (directory, canonical) = (TestDirectory::new(), format_test_file());
    let variants = [
        canonical.replace('\n', "\r\n"),
        format!("\u{feff}{canonical}"),
        canonical.replace("    %", "    \t%").replace(" = ", "\t=\t"),
        canonical.replace("$vgpr0\n", "$vgpr0  \t\n"),
        canonical.replace("...\n", ""),
        canonical.replace("\n...\n", ""),
        canonical.trim_end().to_owned(),
        canonical.replace("$vgpr0\n", "$vgpr0 ; größe 大\n").replace("...\n", "...\n\n\n# ünd\n"),
    ];
    let path = directory.get_path("a file.mir");
    let commands: [&[&str]; 4] = [
        &["-mcpu=gfx900", "-passes=si-fix-sgpr-copies", &path],
        &["exec", "-mcpu=gfx900", &path],
        &["equiv", "-mcpu=gfx900", &path, &path],
        &["test", &path],
    ];
    for arguments in commands {
        let run_on_text = |text: &str| {
            directory.write_file("a file.mir", text);
            let result = directory.run_command(arguments, "");
            result.assert_output(0, &[]);
            result.stdout
        };
        let expected = run_on_text(&canonical);
        variants.iter().for_each(|variant| assert_eq!(run_on_text(variant), expected, "{arguments:?} on {variant:?}"));
    }
}

fn parse_input(text: &str) -> crate::support::CommandResult {
    TestDirectory::new().run_command(&["-mcpu=gfx900", "-passes=none"], text)
}

#[test]
fn preserves_non_ascii_name() {
    parse_input(&XNOR.replace("xnor", "größe")).assert_output(0, &["größe"]);
}

#[test]
fn reports_unsupported_file_type() {
    parse_input("").assert_output(1, &["the file is empty"]);
    parse_input("# only a comment\n").assert_output(1, &["the file is empty"]);
    parse_input(&format_test_file().replace('\n', "\r")).assert_output(1, &["the lines end in CR alone"]);
    parse_input("define void @f() {\n  ret void\n}\n").assert_output(1, &["this is LLVM IR, not MIR", "<stdin>:1"]);
    parse_input("--- |\n  target triple = \"x86_64-linux\"\n  define void @f() { ret void }\n---\nname: f\n")
        .assert_output(1, &["x86_64-linux", "amdgcn", "<stdin>:2"]);
    parse_input("name: f\nbody: |\n  bb.0:\n    $eax = MOV32ri 1\n").assert_output(1, &["for X86", "<stdin>:4"]);
    parse_input("name: f\nbody: |\n  bb.0:\n    %0:gpr32 = COPY $w0\n").assert_output(1, &["for AArch64"]);
    TestDirectory::new()
        .run_command(&["-passes=none", "missing.mir"], "")
        .assert_output(1, &["cannot read missing.mir"]);
}

#[test]
fn reports_line_of_header_error() {
    for (header, message) in [
        ("tracksLiveness: true", "did you mean 'tracksRegLiveness'"),
        ("frameInfo:\n  hasCall: true", "did you mean 'hasCalls'"),
        ("frameInfo:\n  hasCalls: maybe", "expected 'true' or 'false'"),
        ("frameInfo:\n  hasCalls true", "expected a key and a colon"),
        ("frameInfo:\n  stackSize: 4\n  stackSize: 8", "duplicate key 'stackSize'"),
        ("machineFunctionInfo:\n  mode:\n    iee: false", "did you mean 'ieee'"),
        ("machineFunctionInfo:\n  argumentInfo:\n    queuePtr: { reg: '$sgpr4_5' }", "invalid register '$sgpr4_5'"),
        ("callSites: [", "unmatched opening ["),
        ("registers:\n  - { id: 0, class: vgpr_32 } }", "unmatched closing }"),
        ("registers:\n  - { id: 0, class: vgpr_32, class: sreg_32 }", "duplicate value for key 'class'"),
        ("isSSA: true\nbody: |\n  bb.0:\n    %0:sreg_32 = S_MOV_B32 0\n    %0 = S_MOV_B32 1", "'isSSA' is true, but"),
    ] {
        let location = format!("<stdin>:{}:", 1 + header.lines().count());
        parse_input(&format!("name: f\n{header}\n")).assert_output(1, &[message, &location]);
    }
}

#[test]
fn reports_syntax_changes_for_older_llvm_mir() {
    let body = |line: &str| format!("body: |\n  bb.0:\n    {line}");
    for (text, change) in [
        ("hasEHCatchret: false".to_owned(), "now 'hasEHContTarget'"),
        ("frameInfo:\n  savePoint: ''".to_owned(), "are now lists"),
        (body("$vgpr0 = V_BFE_U32 $vgpr0, 1, 2, implicit $exec"), "now ends in _e64"),
        (body("$vgpr0 = V_ADD_F32_e32 0, $vgpr0, implicit $exec"), "now read $mode"),
        (body("$vgpr0 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 0, 0, 0, 0, implicit $exec"), "one operand cpol"),
        (body("%0:sreg_32 = V_READFIRSTLANE_B32 $vgpr0, implicit $exec"), "may no longer write M0"),
        (body("%0:vgpr_32 = COPY %vgpr0"), "now start with '$'"),
    ] {
        parse_input(&format!("name: f\n{text}\n")).assert_output(1, &["from an older LLVM", change]);
    }
}

#[test]
fn uses_input_numbering_in_diagnostics() {
    let text = "name: f\nbody: |\n  bb.7:\n    %40:vgpr_32 = COPY $vgpr0\n  bb.3:\n    %5:vgpr_32 = PHI %40, %bb.3
    %0:sreg_32 = S_MOV_B32 %40\n";
    parse_input(text).assert_output(1, &["but %40 is in vgpr_32", "%bb.3 is not a predecessor of bb.3"]);
}

#[test]
fn reports_invalid_encoding_in_every_command() {
    let directory = TestDirectory::new();
    let (path, checks) = (directory.get_path("x"), directory.write_file("checks", "CHECK-NOT: S_XNOR\n"));
    let encode = |text: &str, to_bytes: fn(u16) -> [u8; 2]| text.encode_utf16().flat_map(to_bytes).collect::<Vec<_>>();
    let text_with_bom = format!("\u{feff}{}", format_test_file());
    let text_commands: [&[&str]; 8] = [
        &["-passes=none", &path],
        &["stats", &path],
        &["exec", &path],
        &["equiv", &path, &path],
        &["explore", "-passes=machine-cse", &path],
        &["test", &path],
        &["update-checks", &path],
        &["filecheck", &path, "--input-file", &checks],
    ];
    let byte_commands: [&[&str]; 2] = [&["filecheck", &checks, "--input-file", &path], &["compile", &path]];
    let expect_error = |arguments: &[&str], message: &str| {
        let result = directory.run_command(arguments, "");
        assert_ne!(result.status, 0, "{arguments:?}");
        result.assert_output(result.status, &[message]);
    };
    for (text, to_bytes) in
        itertools::iproduct!([text_with_bom, format_test_file()], [u16::to_le_bytes, u16::to_be_bytes])
    {
        std::fs::write(&path, encode(&text, to_bytes)).unwrap();
        text_commands
            .iter()
            .chain(&byte_commands)
            .for_each(|arguments| expect_error(arguments, "x:1: the text is UTF-16"));
    }
    std::fs::write(&path, [&b"header\n"[..], &encode("\u{e9} S_XNOR", u16::to_le_bytes)].concat()).unwrap();
    expect_error(byte_commands[0], "x:2: the text is UTF-16");
    // Bitcode may contain any bytes, so the error is about the missing llc.
    std::fs::write(&path, [&b"BC\xc0\xde"[..], &encode("S_XNOR", u16::to_le_bytes)].concat()).unwrap();
    expect_error(&["compile", &path, "--llc=missing-llc"], "missing-llc");
    std::fs::write(&path, b"# S_XNOR\n# gr\xf6\xdfe\n").unwrap();
    for arguments in text_commands.iter().chain(&byte_commands[..1]) {
        expect_error(arguments, "x:2: the byte 0xf6 is not valid UTF-8; if the file is in Latin-1");
    }
}

#[test]
fn diagnoses_copy_paste_artifacts() {
    let dump = "# Machine code for function f: IsSSA\nFunction Live Ins: $vgpr0 in %0\n\nbb.0:\n  S_ENDPGM 0\n";
    parse_input(dump).assert_output(1, &["debug dump", "-stop-after", "<stdin>:2"]);
    let runner_dump = TestDirectory::new().run_command(&["-passes=machine-cse", "-print-after-all"], XNOR).stderr;
    parse_input(&runner_dump).assert_output(1, &["debug dump"]);
    let with_module = format!("--- |\n  define void @xnor() {{ ret void }}\n...\n{XNOR}");
    for text in [XNOR, &with_module] {
        let indented = text.replace('\n', "\n    ");
        parse_input(&indented).assert_output(1, &["the text is indented"]);
        parse_input(&format!("    {indented}")).assert_output(1, &["the text is indented", "<stdin>:1"]);
    }
    parse_input(&format!("```yaml\n{XNOR}```\n")).assert_output(1, &["Markdown code fence"]);
    parse_input(&XNOR.replace("COPY", "\x1b[1mCOPY\x1b[0m")).assert_output(1, &["ANSI color codes"]);
    parse_input(&XNOR.replace("  ", "\u{a0}\u{a0}")).assert_output(1, &["no-break spaces"]);
}
