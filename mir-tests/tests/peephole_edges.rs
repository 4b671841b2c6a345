//! Mutation tests for the guards of the peephole passes.
//!
//! Each function in a pass's `.mir` tests is mutated in one position at a time: an immediate becomes each boundary
//! value, a register each other register, and an opcode each related opcode. That violates each guard in turn, and the
//! interpreter checks every mutant that the pass still rewrites.
//!
//! The name of a function starts with the rule that must apply to it, or with `keeps_` if no rule may.

use std::fs;
use std::path::Path;

use mir::Function;
use mir::equivalence::{CompareOptions, EquivalenceResult, compare_functions};
use mir::syntax::{TargetOptions, parse_functions};
use passes::{Context, Pipeline, Registry};
use runner::fuzz::{Edit, list_edits};

/// The maximum share of a pass's changed mutants on which the interpreter may be undecided.
///
/// The measured share is 10 of 184 (5.4%) for `si-share-values`, where no input reaches the changed code, and 0 for
/// every other pass. `--nocapture` prints the counts.
const MAX_UNDECIDED_PERCENT: usize = 8;

/// Parses the functions in each test file of `pass`, for the CPU on that file's RUN line.
fn load_examples(pass: &str) -> Vec<Function> {
    let files = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(pass)).unwrap();
    let parse_test_file = |text: String| {
        let cpu = text.split_whitespace().find_map(|token| token.strip_prefix("-mcpu=")).unwrap();
        parse_functions(&text, &TargetOptions::new(cpu, "")).unwrap()
    };
    files.flat_map(|file| parse_test_file(fs::read_to_string(file.unwrap().path()).unwrap())).collect()
}

/// Returns the valid functions that differ from `func` in one operand or opcode.
fn generate_mutants(func: &Function) -> Vec<Function> {
    let create_mutant = |edit: Edit| {
        let mut mutant = func.clone();
        edit.apply_to_function(&mut mutant);
        mir::verify::verify_function(&mutant).is_empty().then_some(mutant)
    };
    func.iter_all_instrs().flat_map(list_edits).filter_map(create_mutant).collect()
}

/// Runs `pipeline` on a copy of `func`. Returns the copy and the names of the applied rules, in snake case.
fn run_pipeline(pipeline: &Pipeline, func: &Function) -> (Function, Vec<String>) {
    let (mut after, mut context) = (func.clone(), Context::default());
    pipeline.run_passes(&mut after, &mut context, &mut ()).unwrap();
    (after, context.rule_counts.into_keys().map(|(_, rule)| rule.replace('-', "_")).collect())
}

fn check_pass_on_mutants(pass: &str) {
    let pipeline = Pipeline::parse_passes(pass, &Registry::builtin()).unwrap();
    let (mut changed_count, mut undecided) = (0, Vec::new());
    for example in load_examples(pass) {
        let (name, rules) = (&example.name, run_pipeline(&pipeline, &example).1);
        let matches_name =
            if name.starts_with("keeps_") { rules.is_empty() } else { rules.iter().any(|rule| name.starts_with(rule)) };
        assert!(matches_name, "the name of function '{name}' does not match the applied rules: {rules:?}");
        for mutant in generate_mutants(&example) {
            let (after, rules) = run_pipeline(&pipeline, &mutant);
            if after.revision() == mutant.revision() || after.format_body() == mutant.format_body() {
                continue;
            }
            changed_count += 1;
            let format_rewrite = || format!("{rules:?} rewrote\n{}to\n{}", mutant.format_body(), after.format_body());
            let diagnostics = mir::verify::verify_function(&after);
            assert!(diagnostics.is_empty(), "{}which fails verification: {diagnostics:?}", format_rewrite());
            match compare_functions(&mutant, &after, &CompareOptions::default()).result {
                EquivalenceResult::Equivalent => {}
                EquivalenceResult::Mismatch(counterexample) => panic!("{}{counterexample}", format_rewrite()),
                EquivalenceResult::Undecided(reason) => undecided.push(format!("{name}: {reason:?}")),
            }
        }
    }
    let undecided_count = undecided.len();
    undecided.dedup();
    let summary = format!("{pass}: {undecided_count} of {changed_count} changed mutants are undecided: {undecided:#?}");
    println!("{summary}");
    assert!(changed_count > 0, "{pass} changed no mutant");
    assert!(undecided_count * 100 <= changed_count * MAX_UNDECIDED_PERCENT, "{summary}");
}

macro_rules! define_mutation_tests {
    ($($test:ident: $pass:literal,)*) => {$(
        #[test]
        fn $test() {
            check_pass_on_mutants($pass);
        }
    )*};
}

define_mutation_tests! {
    check_si_encode_constants_mutants: "si-encode-constants",
    check_si_fold_addresses_mutants: "si-fold-addresses",
    check_si_fold_floats_mutants: "si-fold-floats",
    check_si_fold_logic_mutants: "si-fold-logic",
    check_si_fold_selects_mutants: "si-fold-selects",
    check_si_fold_shifts_mutants: "si-fold-shifts",
    check_si_fold_wide_ops_mutants: "si-fold-wide-ops",
    check_si_fuse_operations_mutants: "si-fuse-operations",
    check_si_pair_copies_mutants: "si-pair-copies",
    check_si_share_values_mutants: "si-share-values",
    check_si_thread_branches_mutants: "si-thread-branches",
}
