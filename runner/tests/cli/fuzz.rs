//! `runner fuzz`, on built-in passes and on faulty passes in a user's registry.

use std::fs;

use mir::semantics::Op;
use mir::target::op;
use mir::{Diagnostic, Function, InstrId};
use passes::rewrite::{self, Node, Rule, Site, Value};
use passes::{Context, Pass, Registry};
use pretty_assertions::{assert_eq, assert_ne};

use crate::support::{CommandResult, TestDirectory};

const MIR_TESTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../mir-tests");

const SHIFT_SEED: &str = "# RUN: runner -mcpu=gfx900 -passes=merge-shifts %s
---
name: shifts
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0
    %x:vgpr_32 = COPY $vgpr0
    %inner:vgpr_32 = V_LSHRREV_B32_e64 3, %x, implicit $exec
    %outer:vgpr_32 = V_LSHRREV_B32_e64 5, %inner, implicit $exec
    %sum:vgpr_32 = V_XOR_B32_e64 %outer, %x, implicit $exec
    S_ENDPGM 0, implicit %sum
...
";

/// Folds `(x >> a) >> b` to `x >> (a + b)`, which is incorrect without the guard.
fn merge_shifts<const HAS_GUARD: bool>(site: &Site, root: Node) -> Option<Value> {
    let inner = site.def_as(root.args[0], Op::Lshr).filter(|inner| inner.bits == 32 && root.bits == 32)?;
    let amount = (inner.args[1].constant()? & 31) + (root.args[1].constant()? & 31);
    site.require(!HAS_GUARD || amount < 32, "the sum is 32 or more")?;
    site.build(Op::Lshr, [inner.args[0], Value::word(amount as u32)])
}

const UNGUARDED_RULES: &[Rule] = &[Rule::new("shift-of-shift", &[Op::Lshr], merge_shifts::<false>)];
const GUARDED_RULES: &[Rule] = &[Rule::new("shift-of-shift", &[Op::Lshr], merge_shifts::<true>)];
const UNGUARDED_PASS: Pass =
    Pass::peephole("merge-shifts", "", |func, context| rewrite::run(func, context, UNGUARDED_RULES));
const GUARDED_PASS: Pass =
    Pass::peephole("merge-shifts", "", |func, context| rewrite::run(func, context, GUARDED_RULES));

fn create_test_directory(pass: Pass) -> TestDirectory {
    let mut directory = TestDirectory::new();
    directory.registry = Registry::builtin().with(pass);
    directory.write_file("seed.mir", SHIFT_SEED);
    directory
}

/// Runs `runner fuzz` with `failures` as its output directory, and a timeout that does not depend on the system load.
fn run_fuzz(directory: &TestDirectory, arguments: &[&str]) -> CommandResult {
    let output_directory = directory.get_path("failures");
    directory.run_command(&[&["fuzz", "--timeout=1m", "-o", &output_directory], arguments].concat(), "")
}

fn run_fuzz_on_seed(directory: &TestDirectory, arguments: &[&str]) -> CommandResult {
    run_fuzz(directory, &[&[directory.get_path("seed.mir").as_str(), "-passes=merge-shifts"], arguments].concat())
}

fn count_saved_files(directory: &TestDirectory) -> usize {
    fs::read_dir(directory.get_path("failures")).map_or(0, Iterator::count)
}

/// Returns the `applied` column of `rule` in the report.
fn get_application_count(result: &CommandResult, rule: &str) -> u64 {
    let row = result.stdout.lines().find(|line| line.starts_with("  ") && line.ends_with(rule)).expect(&result.stdout);
    row.split_whitespace().next().unwrap().parse().unwrap()
}

#[test]
fn refutes_unguarded_rule_and_saves_reduced_test() {
    let mut directory = create_test_directory(UNGUARDED_PASS);
    let saved = "failures/merge-shifts-refuted-1.mir";
    run_fuzz_on_seed(&directory, &["--count=200"]).assert_output(1, &["refuted: merge-shifts - shift-of-shift", saved]);
    assert_eq!(count_saved_files(&directory), 1);
    let test = directory.read_file(saved);
    assert!(test.matches("V_LSHRREV_B32").count() == 2 && !test.contains("V_XOR"), "{test}");

    let path = directory.get_path(saved);
    directory.run_command(&["test", &path], "").assert_output(1, &["after merge-shifts: semantic mismatch"]);
    directory.registry = Registry::builtin().with(GUARDED_PASS);
    directory.run_command(&["test", &path], "").assert_output(0, &["1 passed"]);
}

#[test]
fn proves_guarded_rule_until_min_applications() {
    let directory = create_test_directory(GUARDED_PASS);
    let result = run_fuzz_on_seed(&directory, &["--min-applications=50"]);
    result.assert_output(0, &["0 failed"]);
    assert!(get_application_count(&result, "merge-shifts - shift-of-shift") >= 50, "{}", result.stdout);
    assert!(!fs::exists(directory.get_path("failures")).unwrap());
}

#[test]
fn names_failing_pass_of_pipeline() {
    let directory = create_test_directory(UNGUARDED_PASS);
    let arguments = [&directory.get_path("seed.mir"), "-passes=fixpoint(machine-cse,merge-shifts)", "--max-failures=1"];
    run_fuzz(&directory, &arguments).assert_output(1, &["refuted: merge-shifts", "machine-cse - reused", " 1 failed"]);
    assert!(directory.read_file("failures/merge-shifts-refuted-1.mir").contains(" -passes=merge-shifts "));
}

#[test]
fn keeps_existing_failure_files() {
    let directory = create_test_directory(UNGUARDED_PASS);
    directory.write_file("failures/merge-shifts-refuted-1.mir", "old");
    run_fuzz_on_seed(&directory, &["--max-failures=1"]).assert_output(1, &["failures/merge-shifts-refuted-2.mir"]);
    assert_eq!(directory.read_file("failures/merge-shifts-refuted-1.mir"), "old");
}

#[test]
fn depends_on_seed_but_not_on_thread_count() {
    let run_with =
        |seed, jobs| run_fuzz_on_seed(&create_test_directory(UNGUARDED_PASS), &["--count=150", seed, jobs]).stdout;
    let report = run_with("--seed=1", "-j1");
    assert!(report.contains("150 cases"), "{report}");
    assert_eq!(report, run_with("--seed=1", "-j3"));
    assert_ne!(report, run_with("--seed=2", "-j1"));
}

#[test]
fn reports_untested_rule() {
    let mut directory = create_test_directory(GUARDED_PASS);
    directory.registry = Registry::builtin().with_rules(GUARDED_PASS, || vec!["shift-of-shift", "unreachable"]);
    run_fuzz_on_seed(&directory, &["--count=30"]).assert_output(0, &["untested: merge-shifts - unreachable\n"]);
    let result = run_fuzz_on_seed(&directory, &["--count=100", "--min-applications=5"]);
    result.assert_output(3, &["incomplete: merge-shifts - unreachable has fewer than 5 applications"]);
    assert!(!result.stdout.contains("shift-of-shift has fewer"), "{}", result.stdout);
}

#[test]
fn stops_when_no_rule_makes_progress() {
    let directory = create_test_directory(Pass::peephole("merge-shifts", "", |_, _| Ok(())));
    run_fuzz_on_seed(&directory, &["--min-applications=1"]).assert_output(3, &["incomplete: no change was proved"]);
}

#[test]
fn stops_at_max_time() {
    let directory = create_test_directory(GUARDED_PASS);
    run_fuzz_on_seed(&directory, &["--max-time=0.000001ms"]).assert_output(3, &["\n0 cases"]);
}

fn find_xor(func: &Function) -> Option<InstrId> {
    func.iter_all_instrs().find(|instr| instr.opcode() == op::V_XOR_B32_e64).map(|instr| instr.id)
}

type PassFn = fn(&mut Function, &mut Context) -> Result<(), Diagnostic>;

#[test]
fn reports_each_kind_of_failure() {
    let panic_on_xor: PassFn = |func, _| find_xor(func).map_or(Ok(()), |_| panic!("unexpected xor"));
    let reject_xor: PassFn =
        |func, _| find_xor(func).map_or(Ok(()), |_| Err(Diagnostic::from_line(0, "unexpected xor")));
    let erase_xor: PassFn = |func, _| {
        find_xor(func).into_iter().for_each(|id| func.erase(id));
        Ok(())
    };
    for (run, kind, message) in [
        (panic_on_xor, "panic", "unexpected xor"),
        (reject_xor, "pass-error", "unexpected xor"),
        (erase_xor, "invalid-output", "the output fails verification"),
    ] {
        let directory = create_test_directory(Pass::peephole("merge-shifts", "", run));
        run_fuzz_on_seed(&directory, &["--max-failures=1"])
            .assert_output(1, &[&format!("{kind}: merge-shifts"), message]);
        let test = directory.read_file(&format!("failures/merge-shifts-{kind}-1.mir"));
        assert!(test.contains("V_XOR_B32") && !test.contains("V_LSHRREV"), "{test}");
    }
    let directory =
        create_test_directory(Pass { is_optional: false, ..Pass::peephole("merge-shifts", "", reject_xor) });
    run_fuzz_on_seed(&directory, &["--count=30"]).assert_output(3, &[" 0 failed"]);
}

/// Replaces the first xor of `func` with an and, if `is_miscompiled`.
fn miscompile_if(func: &mut Function, is_miscompiled: bool) -> Result<(), Diagnostic> {
    find_xor(func).filter(|_| is_miscompiled).into_iter().for_each(|id| func.set_opcode(id, op::V_AND_B32_e64));
    Ok(())
}

fn has_instr(func: &Function, predicate: impl Fn(mir::Instr) -> bool) -> bool {
    func.iter_all_instrs().any(predicate)
}

#[test]
fn mutates_context_of_seed() {
    let passes: [(PassFn, &str); 7] = [
        (|func, _| miscompile_if(func, !func.info.mode.ieee), "ieee: false"),
        (|func, _| miscompile_if(func, func.info.has_keyword_attribute("strictfp")), "strictfp"),
        (
            |func, _| miscompile_if(func, func.name == "shifts" && func.subtarget.cpu().name() == "gfx803"),
            "-mcpu=gfx803",
        ),
        (
            |func, _| {
                miscompile_if(func, func.name == "shifts" && has_instr(func, |instr| instr.opcode() == op::SI_IF))
            },
            "SI_IF",
        ),
        (
            |func, _| {
                miscompile_if(
                    func,
                    has_instr(func, |instr| {
                        instr.get_dst().is_some_and(|dst| dst.reg == func.subtarget.get_exec().into())
                    }),
                )
            },
            "$exec = ",
        ),
        (
            |func, _| miscompile_if(func, has_instr(func, |instr| instr.flags().contains(mir::InstrFlags::EXACT))),
            "exact",
        ),
        (
            |func, _| {
                miscompile_if(func, has_instr(func, |instr| instr.operands().iter().any(|operand| operand.is_undef())))
            },
            "undef",
        ),
    ];
    for (run, expected) in passes {
        let directory = create_test_directory(Pass::peephole("merge-shifts", "", run));
        run_fuzz_on_seed(&directory, &["--count=2000", "--max-failures=1"])
            .assert_output(1, &["refuted: merge-shifts"]);
        let test = directory.read_file("failures/merge-shifts-refuted-1.mir");
        assert!(test.contains(expected), "{test}");
        directory.run_command(&["test", &directory.get_path("failures")], "").assert_output(1, &["semantic mismatch"]);
    }
}

#[test]
fn keeps_explicit_processor() {
    let run: PassFn = |func, _| miscompile_if(func, func.subtarget.cpu().name() != "gfx906");
    let directory = create_test_directory(Pass::peephole("merge-shifts", "", run));
    run_fuzz_on_seed(&directory, &["--count=200", "-mcpu=gfx906"]).assert_output(3, &[" 0 failed"]);
}

#[test]
fn generates_inputs_without_seeds() {
    let result = run_fuzz(
        &TestDirectory::new(),
        &["-passes=legalize-abs-sat", "--count=10", "--timeout=1s", "--max-unknown=100"],
    );
    result.assert_output(0, &["10 cases"]);
}

#[test]
fn reports_and_saves_unknown_changes() {
    let directory = TestDirectory::new();
    let irreducible_loop = "S_CBRANCH_EXECZ %bb.2, implicit $exec
  bb.1:
    S_NOP 0
  bb.2:
    S_CBRANCH_EXECZ %bb.1, implicit $exec
  bb.3:
    S_ENDPGM 0, implicit %outer";
    let seed = directory.write_file("seed.mir", &SHIFT_SEED.replace("S_ENDPGM 0, implicit %sum", irreducible_loop));
    let arguments = [&seed, "-passes=dead-mi-elimination", "--count=1", "-v", "--save-unknown"];
    run_fuzz(&directory, &arguments).assert_output(
        3,
        &["1 unknown: the function has an irreducible loop", "more than 2% of the changes are unknown"],
    );
    assert!(directory.read_file("failures/dead-mi-elimination-unknown-1.mir").contains("# unknown: "));
}

#[test]
fn rejects_invalid_input() {
    let directory = create_test_directory(GUARDED_PASS);
    let invalid_text = SHIFT_SEED.replace("V_XOR_B32_e64", "V_XORR_B32_e64");
    let invalid = directory.write_file("invalid/x.mir", &invalid_text);
    let error_test = directory.write_file("errors/x.mir", &invalid_text.replace("RUN: runner", "RUN: not runner"));
    directory.write_file("empty/readme.txt", "");
    let paths = ["missing.mir", "invalid", "empty"].map(|name| directory.get_path(name));
    for (arguments, expected) in [
        (&[invalid.as_str()][..], "invalid/x.mir:11:"),
        (&[&error_test], "errors/x.mir:11:"),
        (&[&paths[0]], "cannot read missing.mir"),
        (&[&paths[1]], "V_XORR_B32_e64"),
        (&[&paths[2]], "the directory empty has no .mir file"),
        (&["-o", &invalid], "the output directory invalid/x.mir is a file"),
        (&["-passes=merge-shift"], "merge-shifts"),
        (&["-passes=none"], "has no pass to test"),
        (&["-passes=llc:machine-sink"], "only native passes"),
        (&["-passes=si-fold-operands,legalize-abs-sat"], "impossible order"),
        (&["-mcpu=gfx9000"], "gfx9000"),
        (&["--count=0"], "--count"),
        (&["--timeout=soon"], "expected a duration"),
    ] {
        run_fuzz(&directory, arguments).assert_output(2, &[expected]);
    }
    run_fuzz_on_seed(&directory, &[&directory.get_path("errors"), "--count=5"]).assert_output(0, &["5 cases"]);
}

#[test]
fn finds_no_failure_in_builtin_passes() {
    let directory = TestDirectory::new();
    // The share of unknown changes depends on the system load, so its limit is higher than the default.
    let arguments = [MIR_TESTS, "--min-applications=2", "--count=20000", "--timeout=250ms", "--max-unknown=20"];
    run_fuzz(&directory, &arguments).assert_output(0, &[" 0 failed"]);
}

/// The fuzzer ends its process on a timeout, so the test runs itself again as a child process.
#[test]
fn saves_case_on_which_pass_does_not_terminate() {
    const DIRECTORY_VARIABLE: &str = "FUZZ_TEST_OUTPUT_DIRECTORY";
    let block_on_xor: PassFn = |func, _| {
        while find_xor(func).is_some() {
            std::thread::park();
        }
        Ok(())
    };
    if let Ok(path) = std::env::var(DIRECTORY_VARIABLE) {
        let mut directory = TestDirectory::new();
        directory.registry = Registry::builtin().with(Pass::peephole("merge-shifts", "", block_on_xor));
        // The process exits without removing its directory otherwise.
        fs::remove_dir(directory.get_path("")).unwrap();
        directory.run_command(&["fuzz", "-passes=merge-shifts", "-o", &path, "-"], SHIFT_SEED);
        return;
    }
    let directory = TestDirectory::new();
    let output = std::process::Command::new(std::env::current_exe().unwrap())
        .args(["--no-capture", "saves_case_on_which_pass_does_not_terminate"])
        .env(DIRECTORY_VARIABLE, directory.get_path("failures"))
        .output()
        .unwrap();
    assert_eq!(output.status.code(), Some(1), "{output:?}");
    assert!(String::from_utf8_lossy(&output.stderr).contains("timeout: merge-shifts: a pass did not terminate"));
    assert!(directory.read_file("failures/timeout-1.mir").contains("V_XOR_B32"));
}
