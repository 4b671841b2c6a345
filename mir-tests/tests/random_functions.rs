//! A short, seeded run of the differential test that `make fuzz` runs on many more functions.

use std::ops::Range;

use mir::target::{class, op};
use mir::{Diagnostic, Function, VReg};
use mir_tests::differential::{DifferentialTest, TestResults};
use passes::{Context, Effect, Pass, Registry, Stage};
use pretty_assertions::assert_eq;
use rayon::prelude::*;
use runner::fuzz::generate::generate_sample;

/// The maximum share of the functions that a pass changes on which the interpreter may be undecided.
const MAX_UNDECIDED_PERCENT: u64 = 20;

fn run_seeds(differential_test: &DifferentialTest, seeds: Range<u64>) -> TestResults {
    seeds
        .into_par_iter()
        .map(|seed| differential_test.run_seed(seed))
        .reduce(TestResults::default, TestResults::merge_results)
}

#[test]
fn preserves_semantics_of_random_functions() {
    let registry = Registry::builtin();
    let mut results = run_seeds(&DifferentialTest::new(&registry, &[]), 0..500);
    // The passes that rarely apply get more functions.
    let has_few_changes = |name: &&str| results.statistics[name].changed_count < 5;
    let rare_names: Vec<String> = registry.iter_names().filter(has_few_changes).map(str::to_owned).collect();
    if !rare_names.is_empty() {
        results = results.merge_results(run_seeds(&DifferentialTest::new(&registry, &rare_names), 500..1500));
    }
    assert_eq!(results.failures.iter().map(|failure| failure.reproducer.as_str()).collect::<String>(), "");
    for name in registry.iter_names() {
        let statistics = results.statistics[name];
        println!("{name}: {statistics:?}");
        assert!(statistics.changed_count > 0, "{name} changed no function");
        assert!(
            statistics.undecided_count * 100 <= statistics.changed_count * MAX_UNDECIDED_PERCENT,
            "more than {MAX_UNDECIDED_PERCENT}% of the changes by {name} are undecided: {statistics:?}"
        );
    }
}

fn replace_xor_with_or(func: &mut Function, _: &mut Context) -> Result<(), Diagnostic> {
    for id in func.collect_instr_ids() {
        if func.get_instr(id).opcode() == op::V_XOR_B32_e64 {
            func.set_opcode(id, op::V_OR_B32_e64);
        }
    }
    Ok(())
}

#[test]
fn detects_miscompile_and_reduces_reproducer() {
    let miscompiling_pass = Pass {
        name: "or-for-xor",
        summary: "",
        needs: Stage::SSA,
        effect: Effect::KEEPS_ALL,
        is_optional: true,
        run: replace_xor_with_or,
    };
    let registry = Registry::builtin().with(miscompiling_pass);
    let differential_test = DifferentialTest::new(&registry, &[miscompiling_pass.name.to_owned()]);
    // Reducing a large function takes most of a minute.
    let mut seeds: Vec<u64> = (0..200).collect();
    seeds.sort_by_cached_key(|&seed| generate_sample(seed).func.count_instrs());
    let mut reproducers =
        seeds.into_iter().flat_map(|seed| differential_test.run_seed(seed).failures).map(|failure| failure.reproducer);
    let reduced = reproducers
        .find(|reproducer| reproducer.lines().filter(|line| line.starts_with("    %")).count() <= 4)
        .expect("the miscompile is detected and reduced");
    assert!(reduced.contains("V_XOR_B32_e64"), "{reduced}");
}

/// Changes the value of each unused VGPR, which only a debugger can observe.
fn change_dead_values(func: &mut Function, _: &mut Context) -> Result<(), Diagnostic> {
    for id in func.collect_instr_ids() {
        let instr = func.get_instr(id);
        let is_dead_vgpr32 =
            |&result: &VReg| func.get_reg_class(result) == Some(class::VGPR_32) && instr.is_trivially_dead();
        if let Some(result) = instr.get_dst_vreg().filter(is_dead_vgpr32).filter(|_| !instr.opcode().is_phi()) {
            func.replace(id, func.build_instr(op::V_MOV_B32_e32).add_def(result).add_operand(12345));
        }
    }
    Ok(())
}

/// Erases each dead instruction that is not followed by a debug instruction.
fn erase_dead_without_debug_value(func: &mut Function, _: &mut Context) -> Result<(), Diagnostic> {
    for id in func.collect_instr_ids() {
        let instr = func.get_instr(id);
        if instr.is_trivially_dead() && instr.get_next_instr().is_some_and(|next| !next.opcode().is_debug()) {
            func.erase(id);
        }
    }
    Ok(())
}

/// Replaces each `V_XOR_B32` with `V_XOR3_B32`, which is unavailable before gfx10.
fn create_xor3(func: &mut Function, _: &mut Context) -> Result<(), Diagnostic> {
    for id in func.collect_instr_ids() {
        if func.get_instr(id).opcode() == op::V_XOR_B32_e64 {
            func.set_opcode(id, op::V_XOR3_B32_e64);
            func.push_operand(id, 0);
        }
    }
    Ok(())
}

#[test]
fn reports_pass_invariant_violations() {
    for (pass, expected) in [
        (Pass::peephole("stale", "", change_dead_values), "a DBG_VALUE references a stale value"),
        (
            Pass::peephole("sensitive", "", erase_dead_without_debug_value),
            "inserting a DBG_VALUE after each def changes the output",
        ),
        (Pass::peephole("unavailable", "", create_xor3), "unavailable created V_XOR3_B32_e64"),
    ] {
        let differential_test = DifferentialTest::new(&Registry::builtin().with(pass), &[pass.name.to_owned()]);
        let mut failures = (0..100).flat_map(|seed| differential_test.run_seed(seed).failures);
        assert!(failures.any(|failure| failure.reproducer.contains(expected)), "{}", pass.name);
    }
}
