//! The search for a counterexample: its budget and its result.

use super::comparison::{CompareOptions, Comparison, Coverage, EquivalenceResult, UndecidedReason};
use super::fuzzer::{CoverageFuzzer, OBSERVABLE_HIT_WEIGHT};
use super::minimize::minimize_counterexample;
use super::pair::ProgramPair;
use crate::equivalence::interpreter::run::{RunResult, TerminationReason};

/// For each of [`CompareOptions::runs_per_block`], the search may execute `BASE_STEP_BUDGET` instructions, plus
/// `STEP_BUDGET_PER_INSTR` for each instruction of the two functions.
const BASE_STEP_BUDGET: u64 = 600;
const STEP_BUDGET_PER_INSTR: u64 = 2;
/// The additional budget, as a multiple, while there is no observed effect and some block has no hits. Very large
/// functions are mostly hash kernels whose branch conditions cannot be satisfied, so the size is capped.
const EXTRA_BUDGET_FACTOR: u64 = 7;
const EXTRA_BUDGET_MAX_SIZE: u64 = 1500;
/// The maximum number of consecutive loop exit mutations of an unfinished run.
const MAX_LOOP_EXIT_ATTEMPTS: u32 = 3;

pub(super) fn search_counterexample(pair: &ProgramPair, changed: &[bool], options: &CompareOptions) -> Comparison {
    let mut fuzzer = CoverageFuzzer::new(pair, changed, options.seed);
    let iter_changed_blocks = || changed.iter().enumerate().filter(|block| *block.1).map(|block| block.0);
    let reaches_change = |run: &RunResult| iter_changed_blocks().any(|block| run.path.reached_blocks[block]);
    let mut coverage = Coverage { changed_blocks: iter_changed_blocks().count() as u32, ..Coverage::default() };
    let size = (pair.before.steps.len() + pair.after.steps.len()) as u64;
    let compute_budget =
        |size| u64::from(options.runs_per_block).saturating_mul(BASE_STEP_BUDGET + STEP_BUDGET_PER_INSTR * size);
    let (budget, max_extra_budget) =
        (compute_budget(size), EXTRA_BUDGET_FACTOR * compute_budget(size.min(EXTRA_BUDGET_MAX_SIZE)));
    // Mutations that add no coverage are limited to a fraction of the total cost.
    let (mut total_cost, mut unproductive_cost) = (0u64, 0u64);
    let (mut undecided_reason, mut has_observed_effect) = (UndecidedReason::NotReached, false);

    // Most long runs have a huge trip count and would never finish, so the fuel grows only on demand.
    let mut fuel = options.fuel.unwrap_or(200 + size);
    let (mut loop_exit_inputs, mut loop_exit_attempts) = (None, 0);

    let result = loop {
        let is_covered = has_observed_effect
            && iter_changed_blocks()
                .all(|block| fuzzer.hit_counts[block] >= OBSERVABLE_HIT_WEIGHT * options.runs_per_block);
        let extra_budget = if !has_observed_effect && fuzzer.hit_counts.contains(&0) { max_extra_budget } else { 0 };
        if is_covered && !fuzzer.has_one_sided_branch() || total_cost >= budget + extra_budget {
            break if has_observed_effect {
                EquivalenceResult::Equivalent
            } else {
                EquivalenceResult::Undecided(undecided_reason)
            };
        }
        let may_mutate = is_covered || unproductive_cost * if has_observed_effect { 4 } else { 2 } < total_cost;
        let mutated_inputs =
            loop_exit_inputs.take().or_else(|| may_mutate.then(|| fuzzer.generate_mutated_inputs()).flatten());
        let is_mutated = mutated_inputs.is_some();
        let inputs = mutated_inputs.unwrap_or_else(|| fuzzer.generate_inputs());

        let before = pair.run_original_with_fuel(fuel, &inputs, false);
        let (cost, has_new_coverage) = (before.step_count + 40 + size / 32, fuzzer.has_new_coverage(&before));
        let is_coverage_guided = is_mutated && loop_exit_attempts == 0;
        if before.termination == TerminationReason::OutOfFuel
            && (has_new_coverage || !is_coverage_guided)
            && loop_exit_attempts < MAX_LOOP_EXIT_ATTEMPTS
        {
            loop_exit_inputs = fuzzer.mutate_for_loop_exit(&inputs, &before, loop_exit_attempts > 0);
        }
        loop_exit_attempts = if loop_exit_inputs.is_some() { loop_exit_attempts + 1 } else { 0 };
        fuel = pair.fuel.min(match before.termination {
            TerminationReason::Finished => fuel.max(before.step_count + before.step_count / 4),
            TerminationReason::OutOfFuel if loop_exit_inputs.is_none() && !is_coverage_guided => {
                fuel + fuel / if has_observed_effect { 8 } else { 2 }
            }
            _ => fuel,
        });
        coverage.runs += 1;
        total_cost += cost;
        if !has_new_coverage
            && (is_mutated || before.termination != TerminationReason::Finished || !reaches_change(&before))
        {
            unproductive_cost += cost * u64::from(is_mutated);
            fuzzer.record_run(inputs, before, false);
            continue;
        }

        let differential_run = pair.run_differential_test(&inputs, before);
        total_cost += differential_run.step_count;
        let (stop_reason, has_reached_change) =
            (pair.find_undecided_reason(&differential_run), reaches_change(&differential_run.before));
        coverage.finished_runs += u32::from(stop_reason.is_none());
        has_observed_effect |=
            stop_reason.is_none() && has_reached_change && differential_run.before.has_observable_effect();
        fuzzer.record_run(inputs, differential_run.before, stop_reason.is_none());
        if let Some((inputs, difference)) = differential_run.difference {
            break EquivalenceResult::Mismatch(Box::new(minimize_counterexample(pair, inputs, difference)));
        }
        undecided_reason = match stop_reason {
            Some(UndecidedReason::RewriteOutOfFuel) => {
                break EquivalenceResult::Undecided(UndecidedReason::RewriteOutOfFuel);
            }
            Some(reason @ UndecidedReason::Unsupported(_)) => reason,
            // The reason from a finished run takes precedence.
            Some(reason) if has_reached_change && undecided_reason != UndecidedReason::NoObservableEffect => reason,
            None if has_reached_change => UndecidedReason::NoObservableEffect,
            _ => undecided_reason,
        };
    };
    coverage.reached_blocks = iter_changed_blocks().filter(|&block| fuzzer.hit_counts[block] > 0).count() as u32;
    Comparison { result, coverage }
}
