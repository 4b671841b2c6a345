//! The default command: flags, target selection, reports and the output file.

use pretty_assertions::assert_eq;

use crate::support::TestDirectory;

/// `si-fix-sgpr-copies` lowers this to `V_XNOR_B32` on gfx906, and to `V_XOR_B32` on gfx900.
pub const XNOR: &str = "---
name: xnor
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0, $sgpr4
    %0:vgpr_32 = COPY $vgpr0
    %1:sreg_32 = COPY $sgpr4
    %2:sreg_32 = COPY %0
    %3:sreg_32 = S_XNOR_B32 %1, %2, implicit-def dead $scc
    $vgpr0 = COPY %3
    SI_RETURN_TO_EPILOG $vgpr0
...
";
const PASS_FLAG: &str = "-passes=si-fix-sgpr-copies";

#[test]
fn accepts_all_llc_flag_spellings() {
    let directory = TestDirectory::new();
    let (file, expected) =
        (directory.write_file("x.mir", XNOR), directory.run_command(&["-mcpu=gfx906", PASS_FLAG], XNOR));
    expected.assert_output(0, &["V_XNOR_B32"]);
    let spellings: [&[&str]; 4] = [
        &["--mcpu=gfx906", "--passes=si-fix-sgpr-copies", &file],
        &["-mcpu", "gfx906", "-run-pass", "si-fix-sgpr-copies", "-o", "-", "-"],
        &["-march=amdgcn", "-mcpu=gfx906", "-mattr", "-xnack", "-run-pass=none", PASS_FLAG, "-x", "mir", "-O2"],
        &[&file, "-mtriple=amdgcn--", "-mcpu=gfx906", PASS_FLAG, "-verify-machineinstrs=0", "-o=-"],
    ];
    for arguments in spellings {
        let result = directory.run_command(arguments, XNOR);
        assert_eq!((result.stderr.as_str(), &result.stdout), ("", &expected.stdout), "{arguments:?}");
    }
}

#[test]
fn suggests_nearest_known_name() {
    let run = |arguments: &[&str]| TestDirectory::new().run_command(arguments, XNOR);
    run(&["-passes=si-fix-sgpr-copy"]).assert_output(1, &["did you mean 'si-fix-sgpr-copies'"]);
    run(&[PASS_FLAG, "-mcpu=gfx10300"]).assert_output(1, &["did you mean 'gfx1030'"]);
    run(&[PASS_FLAG, "-mattr=+wavefrontsize65"]).assert_output(1, &["did you mean 'wavefrontsize64'"]);
    run(&[PASS_FLAG, "-debug-only=si-fix-sgpr-copy"]).assert_output(1, &["did you mean 'si-fix-sgpr-copies'"]);
    run(&[PASS_FLAG, "-verify-machineinstr"]).assert_output(2, &["--verify-machineinstrs"]);
    run(&["update-check"]).assert_output(1, &["did you mean 'update-checks'"]);
}

#[test]
fn infers_target_from_attributes_then_run_line() {
    let directory = TestDirectory::new();
    let run_line = "# RUN: llc -mtriple=amdgcn -mcpu=gfx906 -run-pass=none %s\n";
    let module = "--- |\n  define void @xnor() #0 { ret void }\n  attributes #0 = { \"target-cpu\"=\"gfx900\" }\n...\n";
    directory.run_command(&[PASS_FLAG], XNOR).assert_output(0, &["V_XOR_B32"]);
    directory
        .run_command(&[PASS_FLAG], [run_line, XNOR].concat())
        .assert_output(0, &["V_XNOR_B32", "-mcpu=gfx906 from the RUN line at <stdin>:1"]);
    directory.run_command(&[PASS_FLAG, "-mcpu=gfx900"], [run_line, XNOR].concat()).assert_output(0, &["V_XOR_B32"]);
    directory.run_command(&[PASS_FLAG], [run_line, module, XNOR].concat()).assert_output(0, &["V_XOR_B32"]);
    directory.run_command(&[PASS_FLAG, "-mcpu=gfx906"], [module, XNOR].concat()).assert_output(0, &["V_XOR_B32"]);
}

#[test]
fn writes_reports_to_stderr() {
    let directory = TestDirectory::new();
    let baseline = directory.run_command(&[PASS_FLAG], XNOR).stdout;
    for (flag, text) in [
        ("-print-after-all", "IR Dump After si-fix-sgpr-copies on xnor"),
        ("-print-changed=diff", "-    %2:sreg_32 = COPY %0"),
        ("-stats", "si-fix-sgpr-copies - instruction moved to the vector unit"),
        ("-time-passes", " ms si-fix-sgpr-copies"),
        ("-debug-only=si-fix-sgpr-copies", ": moves"),
    ] {
        let result = directory.run_command(&[PASS_FLAG, flag], XNOR);
        assert_eq!(result.stdout, baseline);
        assert!(result.stderr.contains(text), "{flag}: {}", result.stderr);
    }
    assert_eq!(directory.run_command(&[PASS_FLAG, "-print-changed"], &baseline).stderr, "");
}

#[test]
fn rejects_mir_without_required_properties() {
    let generic = "name: f\nbody: |\n  bb.0:\n    %0:_(s32) = G_CONSTANT i32 1\n";
    TestDirectory::new()
        .run_command(&[PASS_FLAG], generic)
        .assert_output(1, &["G_CONSTANT is still generic", "<stdin>:4"]);
    TestDirectory::new()
        .run_command(&[PASS_FLAG], XNOR.replace("%3", "%1").replace("COPY %0", "COPY %1"))
        .assert_output(1, &["needs MIR in SSA form"]);
}

#[test]
fn preserves_output_file_on_failure() {
    let directory = TestDirectory::new();
    let output = directory.write_file("out.mir", "old");
    let invalid_second_function = [XNOR, &XNOR.replace("xnor", "other").replace("COPY %0", "COPY %9")].concat();
    directory.run_command(&[PASS_FLAG, "-o", &output], &invalid_second_function).assert_output(1, &["<stdin>:22"]);
    assert_eq!(directory.read_file("out.mir"), "old");
    directory.run_command(&[PASS_FLAG, "-o", &output], XNOR).assert_output(0, &[]);
    assert_eq!(directory.read_file("out.mir"), directory.run_command(&[PASS_FLAG], XNOR).stdout);
}

#[test]
fn preserves_function_order_in_parallel_run() {
    let directory = TestDirectory::new();
    let replicate_function = |text: &str| (0..600).map(|n| text.replace("xnor", &format!("f{n}"))).collect::<String>();
    assert_eq!(
        directory.run_command(&[PASS_FLAG], replicate_function(XNOR)).stdout,
        replicate_function(&directory.run_command(&[PASS_FLAG], XNOR).stdout)
    );
}

#[test]
fn prints_help_with_examples_for_every_command() {
    let directory = TestDirectory::new();
    let help = directory.run_command(&["-help"], "").stdout;
    let commands =
        help.lines().skip_while(|line| *line != "Commands:").skip(1).map_while(|line| line.split_whitespace().next());
    assert!(commands.clone().any(|command| command == "update-checks"), "{help}");
    for command in commands {
        directory.run_command(&[command, "--help"], "").assert_output(0, &["Examples:", &format!("runner {command} ")]);
    }
    directory.run_command(&["--version"], "").assert_output(0, &["follows LLVM 22."]);
    directory.run_command(&["-list-passes"], "").assert_output(0, &["si-fix-sgpr-copies", "peepholes"]);
    directory.run_command(&["-list-rules"], "").assert_output(0, &["si-fold-logic:\n  inverted-compare\n"]);
}

#[test]
fn completes_commands_flags_and_passes() {
    for shell in ["bash", "zsh", "fish"] {
        TestDirectory::new()
            .run_command(&["completions", shell], "")
            .assert_output(0, &["update-checks", "verify-semantics", "si-minimize-scc"]);
    }
}
