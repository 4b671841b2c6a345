//! Tests of the example pass.

use std::ffi::OsString;

use runner::Session;
use runner::passes::Registry;

const EXAMPLE_DIRECTORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/own-pass");

/// Runs a command in-process and returns its exit status and its stdout followed by its stderr.
fn run_command(registry: &Registry, arguments: &[&str], stdin: &str) -> (u8, String) {
    let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
    let (stdin, terminal, colour) = (&mut stdin.as_bytes(), false, false);
    let mut session = Session { registry, stdin, stdout: &mut stdout, stderr: &mut stderr, terminal, colour };
    let status = runner::dispatch(&arguments.iter().map(OsString::from).collect::<Vec<_>>(), &mut session);
    (status, String::from_utf8([stdout, stderr].concat()).unwrap())
}

#[test]
fn passes_example_lit_test() {
    let (status, output) = run_command(&Registry::builtin().with(super::PASS), &["test", EXAMPLE_DIRECTORY], "");
    assert!(status == 0 && output.contains("1 passed"), "{output}");
}

#[test]
fn proves_rule_on_mutants() {
    let output_directory = tempfile::tempdir().unwrap();
    let output = output_directory.path().to_str().unwrap();
    let arguments =
        ["fuzz", "-passes=find-xor", "--min-applications=10", "--timeout=1m", "-o", output, EXAMPLE_DIRECTORY];
    let (status, output) = run_command(&Registry::builtin().with(super::PASS), &arguments, "");
    assert!(status == 0 && output.contains("find-xor - or-minus-and"), "{output}");
}

#[test]
fn supports_stats_bisection_and_debug_output() {
    let (registry, input) = (Registry::builtin().with(super::PASS), include_str!("find-xor.mir"));
    let run_with_flag =
        |flag, input| run_command(&registry, &["-mcpu=gfx900", "-passes=peepholes,find-xor", flag, "-"], input).1;
    assert!(run_with_flag("-stats", input).contains("1 find-xor - or-minus-and"));
    assert!(run_with_flag("-opt-bisect-limit=0", input).contains("V_SUB_U32"));
    assert!(run_with_flag("-opt-bisect-limit=1", input).contains("rewrite 1 is find-xor - or-minus-and"));
    let mismatched_input = input.replace("V_AND_B32_e64 %b", "V_AND_B32_e64 7");
    assert!(run_with_flag("-debug-only=find-xor", &mismatched_input).contains("the sources differ"));
}
