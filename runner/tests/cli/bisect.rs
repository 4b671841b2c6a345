//! Tests of `runner bisect -passes` and of the flags that select functions. `check_triage.py` tests `.ll` input.

use crate::mock_passes::{create_test_directory, format_function};
use crate::support::CommandResult;

/// Runs a command on two functions, of which the pass `miscompile` changes only `second`.
fn run_on_module(arguments: &[&str]) -> CommandResult {
    let module = format_function("first", &[0, 0]).replace("42", "7") + &format_function("second", &[0]);
    create_test_directory().run_command(&[arguments, &["-mcpu=gfx900", "-"]].concat(), module)
}

#[test]
fn finds_first_wrong_rewrite() {
    let result = run_on_module(&["bisect", "-passes=0-to-1,miscompile,1-to-2"]);
    result.assert_output(1, &["first wrong rewrite: ", "'second'"]);
    assert!(result.stdout.ends_with("first miscompiling pass: miscompile\n"), "{}", result.stdout);

    let flags = result.stdout.lines().find_map(|line| line.strip_prefix("to repeat: ")).unwrap();
    let [passes, limit_flag, method] = &shlex::split(flags).unwrap()[..] else { panic!("{flags}") };
    let limit: u32 = limit_flag.strip_prefix("-opt-bisect-limit=").unwrap().parse().unwrap();
    for (limit, status) in [(limit - 1, 0), (limit, 1)] {
        run_on_module(&[passes, method, &format!("-opt-bisect-limit={limit}")]).assert_output(status, &[]);
    }
}

#[test]
fn reports_no_mismatch_for_correct_passes_and_other_functions() {
    run_on_module(&["bisect", "-passes=0-to-1,1-to-2"]).assert_output(0, &["no miscompiling pass"]);
    run_on_module(&["bisect", "-passes=miscompile", "-function=first"]).assert_output(0, &["no miscompiling pass"]);
}

#[test]
fn distinguishes_errors_from_mismatches() {
    run_on_module(&["bisect", "-passes=miscompil"]).assert_output(2, &["did you mean"]);
    run_on_module(&["bisect", "-passes=idle", "-function=third"]).assert_output(2, &["third"]);
    create_test_directory().run_command(&["bisect", "x.mir"], "").assert_output(2, &["specify -passes"]);
}

#[test]
fn selects_functions_to_transform_and_to_print() {
    let result = run_on_module(&["-passes=0-to-1", "-function=second"]);
    assert!(result.stdout.contains("second") && !result.stdout.contains("first"), "{}", result.stdout);
    run_on_module(&["-passes=none", "-function=secnod"]).assert_output(1, &["secnod"]);

    let CommandResult { stdout, stderr, .. } =
        run_on_module(&["-passes=0-to-1", "-print-before-all", "-filter-print-funcs=second"]);
    assert!(stdout.contains("first") && !stdout.contains("S_NOP 0"), "{stdout}");
    assert!(stderr.contains("Before 0-to-1") && stderr.contains("S_NOP 0") && !stderr.contains("first"), "{stderr}");
}
