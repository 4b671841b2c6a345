//! The runner's answers to the events of a mock plugin.

use std::os::fd::AsRawFd;
use std::sync::LazyLock;

use mir::target::op;
use mir::{Function, Operand};
use pretty_assertions::assert_eq;

use crate::mock_passes::{self, create_pass, format_function};
use crate::mock_plugin::{EventScript, PIPELINE, describe_commands};
use crate::plugin_flags::Installation;
use crate::support::CommandResult;

/// The `--serve` flag with the hash of the plugin's source.
static SERVE_FLAG: LazyLock<String> = LazyLock::new(|| Installation::new().get_runner_command(&[]).remove(2));

const REPLACEMENTS: &str = "replace si-fix-sgpr-copies,all; replace si-fold-operands,all; replace machine-cse,all";

/// Sets `clamp` on each `V_FMA_F32_e64`.
fn set_clamp(func: &mut Function) {
    let fmas = func.iter_all_instrs().filter(|instr| instr.opcode() == op::V_FMA_F32_e64);
    let clamps: Vec<_> = fmas.filter_map(|instr| instr.get_named_operand_ref(mir::target::OpName::Clamp)).collect();
    clamps.into_iter().for_each(|clamp| func.set_operand(clamp, Operand::Imm(1)));
}

/// Serves `script` with the mock passes. The result's `stdout` describes the commands.
fn serve_script(flags: &[&str], script: EventScript) -> CommandResult {
    let mut directory = mock_passes::create_test_directory();
    directory.registry = directory.registry.with(create_pass("set-clamp", |func, _| {
        set_clamp(func);
        Ok(())
    }));
    let replies = tempfile::NamedTempFile::new().unwrap();
    let descriptor_flag = format!("--reply-descriptor={}", replies.as_raw_fd());
    let arguments = [&["plugin-flags", &SERVE_FLAG, &descriptor_flag, "llc"], flags].concat();
    let result = directory.run_command(&arguments, &script.bytes);
    assert_eq!(result.stdout, "");
    CommandResult { stdout: describe_commands(&std::fs::read(replies).unwrap()).join("; "), ..result }
}

/// Returns the commands for `text` at the only hook of `passes`, and the report of `-stats`.
fn run_on_function(passes: &str, text: &str) -> (String, String) {
    let flags = [passes, "--replace=none", "-stats", "-verify-machineinstrs"];
    let result = serve_script(&flags, EventScript::new(2, PIPELINE).add_hook(0, text).add_finish());
    result.assert_output(0, &[]);
    (result.stdout.split_once("; ").map_or("", |split| split.1).to_owned(), result.stderr)
}

#[test]
fn places_hooks() {
    let generic_hooks = "before legalizer,0; before instruction-select,0";
    for (opt_level, flags, expected) in [
        (2, &[][..], format!("{generic_hooks}; before si-shrink-instructions,0; {REPLACEMENTS}")),
        (0, &[], REPLACEMENTS.to_owned()),
        (0, &["-passes=idle"], format!("before phi-node-elimination,0; {REPLACEMENTS}")),
        (2, &["-passes=none"], "before si-shrink-instructions,0".to_owned()),
        (2, &["-passes=none", "--replace=machine-cse"], "before si-shrink-instructions,0; replace machine-cse,all".into()),
        (
            2,
            &["-passes=peepholes,si-fix-sgpr-copies", "--splice=si-fold-operands,1"],
            "before si-fold-operands,1; replace si-fix-sgpr-copies,0; replace si-fold-operands,all; replace machine-cse,all"
                .to_owned(),
        ),
        (
            2,
            &["-passes=idle,erase-2,llc:machine-cp", "--splice=erase-2=machine-cse", "--replace=none"],
            "before si-shrink-instructions,0; before machine-cse,0; before si-pre-emit-peephole,0".to_owned(),
        ),
    ] {
        let result = serve_script(flags, EventScript::new(opt_level, PIPELINE).add_finish());
        assert_eq!((result.status, result.stdout), (0, expected), "{flags:?}: {}", result.stderr);
    }
}

#[test]
fn rejects_hook_that_cannot_run() {
    for (flag, pipeline, message) in [
        ("-passes=legalize-abs-sat", PIPELINE, "llc does not run legalizer; it needs -global-isel"),
        ("--splice=machine-outliner", PIPELINE, "llc does not run machine-outliner"),
        ("--splice=si-fold-operands,2", PIPELINE, "llc does not run si-fold-operands,2"),
        ("--splice=early-cse", PIPELINE, "there is no MIR yet"),
        ("--splice=amdgpu-isel", PIPELINE, "there is no MIR yet"),
        ("--splice=virtregrewriter", PIPELINE, "the register allocator's state"),
        ("-stats", "amdgpu-isel machine-cse", "llc does not run si-shrink-instructions"),
        ("-stats", "irtranslator legalizer si-shrink-instructions", "llc does not run instruction-select"),
    ] {
        serve_script(&[flag], EventScript::new(2, pipeline).add_finish()).assert_output(1, &[message]);
    }
}

#[test]
fn updates_only_changed_function() {
    let (commands, report) = run_on_function("-passes=erase-2", &format_function("f", &[1, 2]));
    assert_eq!((&*commands, &*report), ("update", "=== Rewrites ===\n       1 erase-2 - nop\n"));
    assert_eq!(run_on_function("-passes=erase-2", &format_function("f", &[1])).0, "");
}

#[test]
fn runs_passes_despite_illegal_operand_unless_they_change_it() {
    let literal_in_vop3 = "$vgpr0 = V_FMA_F32_e64 0, 1000, 0, 1, 0, 2, 0, 0, implicit $mode, implicit $exec";
    let text = format_function("f", &[1, 2]).replace("S_NOP 1", literal_in_vop3);
    assert_eq!(run_on_function("-passes=erase-2", &text).0, "update");
    let (commands, report) = run_on_function("-passes=set-clamp", &text);
    assert!(commands.is_empty() && report.contains("that LLVM has yet to legalize"), "{commands}: {report}");
    assert_eq!(run_on_function("-passes=set-clamp", &text.replace("1000", "3")).0, "update");
}

#[test]
fn skips_malformed_function() {
    let text = format_function("f", &[1, 2]).replace("S_NOP 1", "S_NOP 1, 1");
    let (commands, report) = run_on_function("-passes=erase-2", &text);
    assert_eq!(commands, "");
    assert!(
        report.starts_with("warning: 'f' skips the native passes at si-shrink-instructions: incorrect number of"),
        "{report}"
    );
    assert_eq!(run_on_function("-passes=si-fix-sgpr-copies", &text).0, "run si-fix-sgpr-copies");
    // A default pass only reports it in `-stats`, and LLVM's `machine-cse` does not run instead.
    let result = serve_script(&["-stats"], EventScript::new(2, PIPELINE).add_hook(5, &text).add_finish());
    assert!(
        result.stderr.starts_with("=== Rewrites ===\n'f' skips the native passes at machine-cse"),
        "{}",
        result.stderr
    );
    assert!(result.stdout.ends_with(REPLACEMENTS), "{}", result.stdout);
}

#[test]
fn accepts_undefined_scc_only_from_instruction_selector() {
    let text = format_function("f", &[1, 2]).replace("S_NOP 1", "S_NOP 1, implicit $scc");
    assert!(!run_on_function("-passes=si-fix-sgpr-copies", &text).1.contains("skips"));
    assert!(run_on_function("-passes=erase-2", &text).1.contains("skips"));
}

#[test]
fn verifier_accepts_lane_mask_that_llvm_has_yet_to_lower() {
    let copy_to_scc = "%0:vreg_1 = IMPLICIT_DEF\n    $scc = COPY %0\n    S_NOP 1, implicit $scc";
    let text = format_function("f", &[1]).replace("S_NOP 1", copy_to_scc);
    assert_eq!(run_on_function("-passes=si-fix-sgpr-copies", &text).0, "update");
}

#[test]
fn repeats_llc_steps_until_fixpoint() {
    let [input, after_llc, result] = [&[1][..], &[2], &[]].map(|nops| format_function("f", nops));
    let script = EventScript::new(2, PIPELINE).add_hook(0, &input);
    let script = [&after_llc, &result, &result].iter().fold(script, |script, text| script.add_snapshot_reply(text));
    let result = serve_script(&["-passes=fixpoint(llc:machine-sink,erase-2)", "--replace=none"], script.add_finish());
    let expected = "before si-shrink-instructions,0; run machine-sink; send function; update; send function; \
                    run machine-sink; send function";
    assert_eq!((result.status, &*result.stdout), (0, expected), "{}", result.stderr);
}

#[test]
fn reports_miscompile_with_source_line() {
    let text = format_function("f", &[]);
    let start_script = || EventScript::new(2, PIPELINE).add_hook(0, &text).add_text_reply("");
    let flags = ["-passes=miscompile", "-verify-semantics"];
    let result = serve_script(&flags, start_script().add_text_reply(&text));
    result.assert_output(
        1,
        &["after miscompile: semantic mismatch in function 'f'", "which --keep-mir saves", "replay:"],
    );
    assert!(!result.stdout.contains("update"));
    // The mismatch is still reported if LLVM's text does not parse.
    serve_script(&flags, start_script().add_text_reply("name: f\nbody: ?"))
        .assert_output(1, &["in 'f' at si-shrink-instructions: after miscompile: semantic mismatch"]);
}

#[test]
fn shares_bisection_limit_between_functions() {
    let script = ["f", "g", "h"]
        .iter()
        .fold(EventScript::new(2, PIPELINE), |script, name| script.add_hook(0, &format_function(name, &[2, 2])));
    let result = serve_script(&["-passes=erase-2", "--replace=none", "-opt-bisect-limit=3"], script.add_finish());
    result.assert_output(0, &["BISECT: rewrite 3 is erase-2 - nop, in 'g'; the limit is reached"]);
    assert_eq!(result.stdout.matches("update").count(), 2);
}

#[test]
fn fails_silently_if_compiler_disconnects() {
    let result = serve_script(&[], EventScript::new(2, PIPELINE));
    assert_eq!((result.status, &*result.stderr), (1, ""));
}

#[test]
fn rejects_plugin_from_another_version() {
    serve_script(&["--serve=0123"], EventScript::new(2, PIPELINE).add_finish())
        .assert_output(1, &["run 'runner plugin-flags' again"]);
}
