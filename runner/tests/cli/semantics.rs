//! `runner exec`, `runner equiv`, `runner prove` and `-verify-semantics`.

use mir::target::op;
use passes::{Effect, Pass, Registry, Stage};

use crate::support::{CommandResult, TestDirectory};

const CPU_FLAG: &str = "-mcpu=gfx900";

/// Formats a function that returns `opcode` of its two arguments. Its `V_MOV_B32` is dead.
fn format_binary_function(name: &str, opcode: &str) -> String {
    format!(
        "---
name: {name}
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0, $vgpr1
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = COPY $vgpr1
    %2:vgpr_32 = {opcode} %0, %1, implicit $exec
    $vgpr0 = COPY %2
    %3:vgpr_32 = V_MOV_B32_e32 0, implicit $exec
    SI_RETURN_TO_EPILOG $vgpr0
...
"
    )
}

fn format_add_function(name: &str) -> String {
    format_binary_function(name, "V_ADD_U32_e32")
}

fn format_commuted_add_function(name: &str) -> String {
    format_add_function(name).replace("%0, %1", "%1, %0")
}

fn format_infinite_loop(value: u32) -> String {
    format!("---\nname: spin\nbody: |\n  bb.0:\n  bb.1:\n    $sgpr0 = S_MOV_B32 {value}\n    S_BRANCH %bb.1\n...\n")
}

fn run_exec(text: &str, flags: &[&str]) -> CommandResult {
    TestDirectory::new().run_command(&[&["exec", CPU_FLAG, "-"], flags].concat(), text)
}

fn run_equiv(before: &str, after: &str, flags: &[&str]) -> CommandResult {
    compare_texts("equiv", before, after, flags)
}

fn compare_texts(command: &str, before: &str, after: &str, flags: &[&str]) -> CommandResult {
    let directory = TestDirectory::new();
    let (before, after) = (directory.write_file("a b.mir", before), directory.write_file("c d.mir", after));
    directory.run_command(&[&[command, CPU_FLAG, &before, &after], flags].concat(), "")
}

/// Asserts that each replay command in `report` prints the value that the report lists for its function.
#[track_caller]
fn assert_counterexample_reproduces(directory: &TestDirectory, report: &str) {
    let commands: Vec<_> =
        report.lines().filter_map(|line| line.find("runner ").map(|offset| &line[offset..])).collect();
    assert_eq!(commands.len(), 2, "{report}");
    for (command, side) in commands.into_iter().zip(["before:", "after:"]) {
        let value = report.split_once(side).unwrap().1.split_whitespace().next().unwrap();
        let output = command.split(" | ").fold(String::new(), |stdin, command| {
            let resolve_path =
                |argument: String| if argument.ends_with(".mir") { directory.get_path(&argument) } else { argument };
            let arguments: Vec<_> = shlex::split(command).unwrap().into_iter().skip(1).map(resolve_path).collect();
            let result = directory.run_command(&arguments.iter().map(String::as_str).collect::<Vec<_>>(), &stdin);
            result.assert_output(0, &[]);
            result.stdout
        });
        assert!(output.contains(&format!("$vgpr0 = {value}\n")), "{report}\n{output}");
    }
}

#[test]
fn executes_with_explicit_inputs() {
    let result = run_exec(&format_add_function("f"), &["-exec=0x7", "-set", "vgpr0=1,0x10,-1", "-set=$vgpr1=2"]);
    result.assert_output(
        0,
        &["exec = 0x7", "$vgpr0 = [0] 0x00000003 [1] 0x00000012 [2] 0x00000001\n", "finished after 6"],
    );
    run_exec(&format_add_function("f"), &["-set=vgpr0=1.5", "-set=vgpr1=0,1", "-lane=3"])
        .assert_output(0, &["$vgpr0 = 0x3fc00001\n"]);
}

#[test]
fn derives_exec_inputs_from_seed() {
    let get_output = |seed| run_exec(&format_add_function("f"), &[seed]).stdout;
    assert_eq!(get_output("-seed=7"), get_output("-seed=7"));
    assert_ne!(get_output("-seed=7"), get_output("-seed=8"));
}

#[test]
fn traces_each_executed_instruction() {
    let result = run_exec(&format_add_function("f"), &["-set=vgpr0=1", "-set=vgpr1=2", "-trace"]);
    result.assert_output(0, &["     9  %2:vgpr_32 = V_ADD_U32_e32 %0", "%2 = 0x00000003\n"]);
}

#[test]
fn prints_stored_values_and_undefined_bits() {
    let text = "name: f\nbody: |\n  bb.0:
    $vgpr2 = GLOBAL_LOAD_DWORD $vgpr0_vgpr1, 4, 0, implicit $exec
    GLOBAL_STORE_SHORT $vgpr0_vgpr1, $vgpr2, 8, 0, implicit $exec
    $vgpr3 = IMPLICIT_DEF
    $vgpr3 = V_LSHLREV_B32_e32 24, $vgpr3, implicit $exec
    S_ENDPGM 0, implicit $vgpr3\n";
    let result = run_exec(text, &["-exec=1", "-set=vgpr0_vgpr1=0x1000", "-set=global:0x1000=7,0xabcd1234"]);
    result.assert_output(0, &["[0] global:0x1008 = 0x1234\n", "$vgpr3 = 0x??000000\n"]);
}

#[test]
fn selects_function_to_execute() {
    let text = format_add_function("first") + &format_binary_function("second", "V_SUB_U32_e32");
    run_exec(&text, &[]).assert_output(2, &["2 functions", "-function"]);
    run_exec(&text, &["-function=secnod"]).assert_output(2, &["no function 'secnod'", "second"]);
    let inputs = ["-set=vgpr0=5", "-set=vgpr1=3"];
    run_exec(&text, &[&inputs[..], &["-function=second"]].concat()).assert_output(0, &["$vgpr0 = 0x00000002"]);
    run_exec(&text, &[&inputs[..], &["-all"]].concat())
        .assert_output(0, &["$vgpr0 = 0x00000008", "$vgpr0 = 0x00000002"]);
}

#[test]
fn stops_infinite_loop_at_fuel_limit() {
    run_exec(&format_infinite_loop(1), &["-fuel=10"]).assert_output(3, &["ran out of fuel after 10 instructions"]);
    run_exec(&format_infinite_loop(1), &[]).assert_output(3, &["ran out of fuel"]);
}

#[test]
fn rejects_invalid_exec_inputs() {
    for (flag, message) in [
        ("-set=vgpr0", "there is no '='"),
        ("-set=vgrp0=1", "invalid input 'vgrp0'"),
        ("-set=vgpr0=0x100000000", "does not fit in 32 bits"),
        ("-set=vgpr0=one", "'one' is not a number"),
        ("-set=exec=1", "given with -exec"),
        ("-exec=0", "none of the wave's 64 lanes"),
        ("-lane=64", "there is no lane 64"),
    ] {
        run_exec(&format_add_function("f"), &[flag]).assert_output(2, &[message]);
    }
}

#[test]
fn returns_0_for_equivalent_functions() {
    let result = run_equiv(
        &(format_add_function("f") + &format_add_function("g")),
        &(format_add_function("g") + &format_commuted_add_function("f")),
        &["-v"],
    );
    result.assert_output(
        0,
        &["same: f: 1 of 1 changed blocks reached", "same: g: identical", "1 of 2 functions changed"],
    );
    assert!(result.stdout.ends_with("\n2 same, 0 different, 0 undecided\n"));
}

#[test]
fn returns_1_with_reproducible_counterexample() {
    let directory = TestDirectory::new();
    let (before, after) = (
        directory.write_file("a b.mir", &format_add_function("f")),
        directory.write_file("it's.mir", &format_binary_function("f", "V_OR_B32_e32")),
    );
    let result = directory.run_command(&["equiv", CPU_FLAG, &before, &after], "");
    result.assert_output(1, &["different: f at a b.mir:12", "lane 0 differs in $vgpr0", "inputs: exec=0x1 vgpr0="]);
    assert!(result.stdout.ends_with("\n0 same, 1 different, 0 undecided\n"));
    assert_counterexample_reproduces(&directory, &result.stdout);
}

/// Formats a function with the IR attributes `attributes` that returns the result of `instr`.
fn format_function_with_attributes(attributes: &str, instr: &str) -> String {
    format!(
        "--- |
  define void @f() #0 {{ ret void }}
  attributes #0 = {{ {attributes} }}
...
---
name: f
body: |
  bb.0:
    $vgpr0 = {instr}
    SI_RETURN_TO_EPILOG $vgpr0
...
"
    )
}

#[test]
fn treats_dynamic_fp_mode_as_input() {
    let double_denormal =
        ["V_ADD_F32_e64 0, 1, 0, 1, 0, 0, implicit $mode, implicit $exec", "V_MOV_B32_e32 2, implicit $exec"];
    let inexact_conversion =
        ["V_CVT_F32_U32_e32 -1, implicit $mode, implicit $exec", "V_MOV_B32_e32 1333788672, implicit $exec"];
    let cases = [
        (r#""denormal-fp-math"="dynamic""#, double_denormal, 1),
        (r#""denormal-fp-math"="dynamic" "denormal-fp-math-f32"="ieee""#, double_denormal, 0),
        ("strictfp", inexact_conversion, 1),
        ("nounwind", inexact_conversion, 0),
    ];
    for (attributes, instrs, status) in cases {
        let (directory, [before, after]) =
            (TestDirectory::new(), instrs.map(|instr| format_function_with_attributes(attributes, instr)));
        let result = directory.run_command(
            &["equiv", CPU_FLAG, &directory.write_file("a.mir", &before), &directory.write_file("b.mir", &after)],
            "",
        );
        result.assert_output(status, &[["1 same", " mode=0x"][usize::from(status)]]);
        if status == 1 {
            assert_counterexample_reproduces(&directory, &result.stdout);
        }
    }
    let dynamic = format_function_with_attributes(cases[0].0, double_denormal[0]);
    run_exec(&dynamic, &[]).assert_output(0, &["$vgpr0 = 0x00000002"]);
    run_exec(&dynamic, &["-set=mode=0"]).assert_output(0, &["$vgpr0 = 0x00000000"]);
}

#[test]
fn returns_3_for_oversized_register() {
    let run_with_defs = |ty: &str, count: usize| {
        let defs: String = (0..count).map(|index| format!("    %{index}:_({ty}) = G_IMPLICIT_DEF\n")).collect();
        run_exec(&format!("---\nname: f\nbody: |\n  bb.0:\n{defs}    S_ENDPGM 0\n...\n"), &[])
    };
    run_with_defs("<65535 x s65535>", 1).assert_output(3, &["line 5 (G_IMPLICIT_DEF), which has a register too large"]);
    run_with_defs("<1024 x s64>", 257).assert_output(3, &["line 261 (G_IMPLICIT_DEF), which has a register too large"]);
    run_with_defs("<1024 x s64>", 256).assert_output(0, &["finished"]);
}

#[test]
fn returns_2_for_invalid_input_or_usage() {
    run_equiv(&format_add_function("f"), &format_binary_function("f", "V_ADD_U33"), &[])
        .assert_output(2, &["c d.mir:9", "V_ADD_U33"]);
    run_equiv(&format_binary_function("f", "S_MUL_I32"), &format_add_function("f"), &[])
        .assert_output(2, &["a b.mir:9"]);
    run_equiv(&format_add_function("f"), "", &[]).assert_output(2, &["c d.mir"]);
    run_equiv(&format_add_function("f"), &format_add_function("g"), &[]).assert_output(2, &["no function in common"]);
    run_equiv(&format_add_function("f"), &format_add_function("f"), &["-function=g"])
        .assert_output(2, &["no function 'g'"]);
    run_equiv(&format_add_function("f"), &format_add_function("f"), &["-runs=0"]).assert_output(2, &["--runs"]);
    let directory = TestDirectory::new();
    directory
        .run_command(&["equiv", CPU_FLAG, "-", &directory.get_path("absent.mir")], format_add_function("f"))
        .assert_output(2, &["absent.mir"]);
    directory.run_command(&["equiv", CPU_FLAG, "-", "-"], "").assert_output(2, &["only one"]);
    directory.run_command(&["equiv", CPU_FLAG, "-"], "").assert_output(2, &["AFTER"]);
}

#[test]
fn returns_3_for_inconclusive_comparison() {
    run_equiv(&format_infinite_loop(1), &format_infinite_loop(2), &[])
        .assert_output(3, &["undecided: spin", "fuel", "0 same, 0 different, 1 undecided"]);
    let result = run_equiv(
        &(format_add_function("f") + &format_add_function("g")),
        &(format_add_function("f") + &format_add_function("h")),
        &[],
    );
    result
        .assert_output(3, &["g: it is not in c d.mir", "h: it is not in a b.mir", "1 same, 0 different, 2 undecided"]);
}

#[test]
fn prioritizes_mismatch_over_inconclusive_result() {
    let (before, after) = (
        format_infinite_loop(1) + &format_add_function("f"),
        format_infinite_loop(2) + &format_binary_function("f", "V_OR_B32_e32"),
    );
    run_equiv(&before, &after, &[]).assert_output(1, &["0 same, 1 different, 1 undecided"]);
    run_equiv(&before, &after, &["-function=spin"]).assert_output(3, &["0 same, 0 different, 1 undecided"]);
}

#[test]
fn ignores_crlf_and_bom() {
    let (before, after) = (format_add_function("f"), format_binary_function("f", "V_OR_B32_e32"));
    let add_bom_and_crlf = |text: &str| format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"));
    let result = run_equiv(&add_bom_and_crlf(&before), &add_bom_and_crlf(&after), &[]);
    result.assert_output(1, &["different: f"]);
    assert_eq!(result.stdout, run_equiv(&before, &after, &[]).stdout);
    assert_eq!(run_exec(&add_bom_and_crlf(&before), &["-trace"]).stdout, run_exec(&before, &["-trace"]).stdout);
}

#[test]
fn infers_target_from_first_input_run_line() {
    let directory = TestDirectory::new();
    let before = directory
        .write_file("a.mir", &format!("# RUN: llc -mtriple=amdgcn {CPU_FLAG} %s\n{}", format_add_function("f")));
    directory.run_command(&["equiv", &before, "-"], format_commuted_add_function("f")).assert_output(0, &["1 same"]);
}

#[test]
fn prints_examples_in_help() {
    for command in ["exec", "equiv"] {
        TestDirectory::new().run_command(&[command, "--help"], "").assert_output(0, &["Examples:", "exit status"]);
    }
}

/// Replaces additions with ORs.
const MISCOMPILING_PASS: Pass = Pass {
    name: "miscompile",
    summary: "",
    needs: Stage::empty(),
    effect: Effect::KEEPS_ALL,
    is_optional: true,
    run: |func, _| {
        let adds = func.iter_all_instrs().filter(|instr| instr.opcode() == op::V_ADD_U32_e32);
        for id in adds.map(|instr| instr.id).collect::<Vec<_>>() {
            func.set_opcode(id, op::V_OR_B32_e32);
        }
        Ok(())
    },
};

#[test]
fn reports_miscompiling_pass() {
    let mut directory = TestDirectory::new();
    directory.registry = Registry::builtin().with(MISCOMPILING_PASS);
    let (file, output) =
        (directory.write_file("a b.mir", &format_add_function("f")), directory.write_file("out.mir", "old"));
    let passes = "-passes=dead-mi-elimination,miscompile,machine-cse";
    for flag in ["-verify-semantics", "-verify-semantics=prove"] {
        let result = directory.run_command(&[CPU_FLAG, passes, flag, &file, "-o", &output], "");
        result.assert_output(1, &["after miscompile: semantic mismatch in function 'f'", "a b.mir:12"]);
        assert_counterexample_reproduces(&directory, &result.stderr);
    }
    assert_eq!(directory.read_file("out.mir"), "old");
    directory.run_command(&[CPU_FLAG, passes, "-verify-machineinstrs", &file], "").assert_output(0, &["V_OR_B32_e32"]);
}

#[test]
fn warns_only_on_inconclusive_verification() {
    let run_verified = |text: &str| {
        TestDirectory::new().run_command(&[CPU_FLAG, "-passes=dead-mi-elimination", "-verify-semantics", "-"], text)
    };
    let result = run_verified(&format_add_function("f"));
    assert_eq!((result.status, result.stderr.as_str(), result.stdout.contains("V_MOV")), (0, "", false));
    run_verified(&format_infinite_loop(1).replace("$sgpr0", "%0:sreg_32"))
        .assert_output(0, &["warning: after dead-mi-elimination: equivalence of 'spin' is undecided"]);
}

#[test]
fn proves_pass_that_testing_cannot_decide() {
    let run_verified = |text: &str| {
        TestDirectory::new()
            .run_command(&[CPU_FLAG, "-passes=dead-mi-elimination", "-verify-semantics=prove", "-"], text)
    };
    let infinite_loop = format_infinite_loop(1).replace("$sgpr0", "%0:sreg_32");
    let result = run_verified(&infinite_loop);
    assert_eq!((result.status, result.stderr.as_str()), (0, ""));
    let irreducible =
        infinite_loop.replace("  bb.1:\n", "    S_CBRANCH_SCC1 %bb.2, implicit $scc\n  bb.1:\n    S_NOP 0\n  bb.2:\n");
    run_verified(&irreducible).assert_output(
        0,
        &["warning: after dead-mi-elimination: equivalence of 'spin' is unknown: the function has an irreducible loop"],
    );
}

#[test]
fn reports_each_result_of_proofs() {
    let before = ["same", "commuted", "wrong", "opaque", "removed"].map(format_add_function).concat();
    let after = [
        format_add_function("same"),
        format_commuted_add_function("commuted"),
        format_binary_function("wrong", "V_OR_B32_e32"),
        format_binary_function("opaque", "V_SAD_U8_e64").replace("%0, %1", "%0, %1, %0, 0"),
    ]
    .concat();
    let result = compare_texts("prove", &before, &after, &[]);
    let unknown = "unknown: opaque: an opcode that the prover does not model differs\n  before, line 48: %2:vgpr_32 = V_ADD_U32_e32";
    result.assert_output(
        1,
        &[
            "refuted: wrong at ",
            unknown,
            "\n  after, line 48: %2:vgpr_32 = V_SAD_U8",
            "unknown: removed: it is not in ",
        ],
    );
    assert!(
        result.stdout.ends_with("\n1 identical, 1 proved, 1 refuted, 2 unknown\n")
            && !result.stdout.contains("proved:")
    );

    let result = compare_texts("prove", &before, &after, &["-v", "-function=same", "-function=commuted"]);
    assert_eq!(
        (result.status, result.stdout.as_str()),
        (0, "proved: commuted\n1 identical, 1 proved, 0 refuted, 0 unknown\n")
    );
    compare_texts("prove", &before, &after, &["-function=opaque"]).assert_output(3, &["0 refuted, 1 unknown"]);
    compare_texts("prove", &before, &after, &["--timeout=soon"]).assert_output(2, &["expected a duration"]);
    compare_texts("prove", &before, &after.replace("V_OR_B32", "V_ORE"), &[]).assert_output(2, &["c d.mir:35"]);
}

#[test]
fn replays_refutation() {
    let directory = TestDirectory::new();
    let before = directory.write_file("a b.mir", &format_add_function("f"));
    let after = directory.write_file("c d.mir", &format_binary_function("f", "V_OR_B32_e32"));
    assert_counterexample_reproduces(
        &directory,
        &directory.run_command(&["prove", CPU_FLAG, &before, &after], "").stdout,
    );
}

#[test]
fn writes_queries_inside_output_directory() {
    let directory = TestDirectory::new();
    let doubled = |opcode, operands| format_binary_function("'../f'", opcode).replace("%0, %1", operands);
    let (before, after) = (doubled("V_ADD_U32_e32", "%0, %0"), doubled("V_LSHLREV_B32_e32", "1, %0"));
    compare_texts("prove", &before, &after, &["--emit-smt2", &directory.get_path("a/b")])
        .assert_output(0, &["1 proved"]);
    let query = directory.read_file("a/b/___f-2-0.smt2");
    assert!(
        ["(set-info :status unsat)", "(bvadd ", "(bvshl ", "(check-sat)"].iter().all(|text| query.contains(text)),
        "{query}"
    );
    let file = directory.write_file("file", "");
    compare_texts("prove", &before, &after, &["--emit-smt2", &file]).assert_output(2, &["cannot create"]);
}

#[test]
fn replays_added_poison() {
    let directory = TestDirectory::new();
    let before = directory.write_file("a b.mir", &format_add_function("f"));
    let after = directory.write_file("c d.mir", &format_binary_function("f", "nuw V_ADD_U32_e32"));
    directory.run_command(&["prove", CPU_FLAG, &before, &after], "").assert_output(1, &["refuted: f", " -poison"]);
    let arguments = ["exec", CPU_FLAG, &after, "-set", "vgpr0=-1", "-set", "vgpr1=2"];
    directory.run_command(&arguments, "").assert_output(0, &["$vgpr0 = 0x00000001"]);
    directory.run_command(&[&arguments[..], &["-poison"]].concat(), "").assert_output(0, &["$vgpr0 = 0x????????"]);
}
