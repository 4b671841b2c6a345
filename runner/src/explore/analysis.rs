//! Computes the [`SearchResults`] of a finished search: ranking, final costs, verification and diffs.

use std::sync::atomic::Ordering;

use anyhow::{Context, Result, ensure};
use itertools::{Itertools, izip};
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::compilation_unit::CompilationUnit;
use super::diff::Diff;
use super::objective::Measurement;
use super::results::{FunctionRow, OrderRow, SearchResults};
use super::search::{Search, TerminationReason};
use super::verification::VerificationSummary;

/// The maximum number of diffs of improved functions, and separately of regressed functions.
const MAX_DIFF_COUNT: usize = 8;

impl<'a> Search<'a> {
    /// Computes the results. After an interrupt, skips the slow parts: final costs and verification.
    pub fn into_results(mut self) -> Result<SearchResults<'a>> {
        match self.collect_results() {
            // The error may also come from an llc process that the same signal terminated.
            Err(_) if self.check_interrupt().is_err() => {
                self.termination_reason = TerminationReason::Interrupted;
                self.collect_results()
            }
            result => result,
        }
    }

    fn collect_results(&self) -> Result<SearchResults<'a>> {
        let (scored_orders, options) = (&self.scored_orders, &self.report_options);
        let is_interrupted = self.termination_reason == TerminationReason::Interrupted;
        let pass_runs = self.eval_context.pass_run_count.load(Ordering::Relaxed);
        let same_code_counts = scored_orders.iter().counts_by(|scored_order| scored_order.fingerprint);
        let top_indices = self.select_top_orders(0..scored_orders.len(), options.top_order_count);

        let is_final = options.backend.is_some() && !is_interrupted;
        let measure_order = |&index: &usize| match index {
            0 if !is_interrupted => Ok((index, self.baseline_measurements.clone())),
            _ => Ok((index, self.measure_order(&scored_orders[index].order, is_final)?)),
        };
        let indices = top_indices.iter().copied().chain([0]).unique().collect_vec();
        let measurements: FxHashMap<_, _> = indices.par_iter().map(measure_order).collect::<Result<_>>()?;
        let build_row = |index: usize| OrderRow {
            order: scored_orders[index].order.clone(),
            cost: scored_orders[index].cost,
            fingerprint: scored_orders[index].fingerprint,
            same_code_count: same_code_counts[&scored_orders[index].fingerprint],
            final_cost: measurements
                .get(&index)
                .filter(|_| is_final)
                .map(|all| all.iter().map(|function| function.cost).sum()),
            mean_usage: measurements.get(&index).map(|all| compute_mean_usage(all)),
            has_omissions: !self.contains_all_passes(&scored_orders[index]),
        };
        // The baseline may have the lowest final cost even if its estimate is not among the top orders.
        let is_baseline_best = top_indices.iter().all(|&index| build_row(0).final_cost < build_row(index).final_cost);
        let top_indices = is_baseline_best.then_some(0).into_iter().chain(top_indices);
        let top_indices = top_indices.sorted_by_key(|&index| build_row(index).final_cost).collect_vec();
        let best_order = &scored_orders[top_indices[0]].order;

        let functions = self.build_function_rows(&measurements[&0], &measurements[&top_indices[0]]);
        let (changed_function_counts, pairs) = self.compute_interactions();
        let ranking = (0..scored_orders.len())
            .sorted_by_key(|&index| (scored_orders[index].cost, scored_orders[index].order.len()));
        let mut notes = self.notes.clone();
        if let (count, Some(reason)) = &self.rejections {
            notes.push(format!("{count} order(s) failed. The first error is in {reason}"));
        }
        let mut results = SearchResults {
            search_space: self.eval_context.search_space,
            objective: self.eval_context.objective,
            strategy: self.strategy,
            termination_reason: self.termination_reason,
            seed: self.limits.seed,
            evaluated_order_count: self.count_evaluated_orders(),
            file_count: self.corpus.iter_files().count(),
            pass_runs,
            notes,
            ranking: ranking.map(build_row).collect(),
            baseline: build_row(0),
            top_orders: top_indices.iter().copied().map(build_row).collect(),
            diffs_start_from_input: functions.iter().all(|row| row.compute_cost_delta() == 0),
            functions,
            changed_function_counts,
            pairs,
            verification: None,
            diffs: Vec::new(),
        };
        if options.includes_diffs {
            results.diffs = self.compute_diffs(&results)?;
        }
        if !is_interrupted {
            results.verification = Some(self.verify_order(best_order)?);
        }
        Ok(results)
    }

    /// Diffs the functions with the largest cost changes, and returns each diff with its index in `results.functions`.
    fn compute_diffs(&self, results: &SearchResults) -> Result<Vec<(usize, Diff)>> {
        let (old_order, index_lists) = if results.diffs_start_from_input {
            (&[][..], vec![results.rank_functions(|row| (row.input_cost as i64 - row.min_cost as i64).abs())])
        } else {
            (&results.baseline.order[..], vec![results.list_improved_functions(), results.list_regressed_functions()])
        };
        let units = self.corpus.units.iter();
        let function_locations = units
            .flat_map(|unit| (0..unit.graphs.len()).map(move |function_index| (unit, function_index)))
            .collect_vec();
        let compute_diff = |&index: &usize| {
            let (unit, function_index): (&CompilationUnit, usize) = function_locations[index];
            let old = unit.apply_order(old_order, &self.eval_context)?;
            let new = unit.apply_order(&results.get_best_order().order, &self.eval_context)?;
            // llc renumbers all virtual registers.
            let first_new_vreg = if results.search_space.needs_llc() {
                0
            } else {
                unit.graphs[function_index].original.iter_vregs().len()
            };
            Ok((index, Diff::compute(&old[function_index], &new[function_index], first_new_vreg)))
        };
        let indices = index_lists.into_iter().flat_map(|indices| indices.into_iter().take(MAX_DIFF_COUNT));
        indices.collect_vec().par_iter().map(compute_diff).collect()
    }

    /// Fails if an interrupt has arrived since the search ended.
    fn check_interrupt(&self) -> Result<()> {
        ensure!(
            self.termination_reason == TerminationReason::Interrupted
                || !self.limits.interrupted.load(Ordering::Relaxed),
            "interrupted"
        );
        Ok(())
    }

    /// Reruns `order` without memoization, as `-passes=` would, and measures each function, or if `is_final` its final
    /// code.
    pub(super) fn measure_order(&self, order: &[u8], is_final: bool) -> Result<Vec<Measurement>> {
        let objective = self.eval_context.objective;
        let measure_file = |units: &&[CompilationUnit]| {
            self.check_interrupt()?;
            let outputs = units.par_iter().map(|unit| unit.apply_order(order, &self.eval_context));
            let functions = outputs.collect::<Result<Vec<_>>>()?.into_iter().flatten().collect_vec();
            let Some(backend) = self.report_options.backend.filter(|_| is_final) else {
                return Ok(functions.into_par_iter().map(|func| objective.measure_function(func)).collect());
            };
            let (file, passes) = (&units[0].file, self.eval_context.search_space.format_order(order));
            let measurements = backend.measure_final_code(&file.module, &functions, objective);
            measurements.with_context(|| format!("cannot generate final code for {} after {passes}", file.name))
        };
        let files = self.corpus.iter_files().collect_vec();
        Ok(files.par_iter().with_max_len(1).map(measure_file).collect::<Result<Vec<_>>>()?.concat())
    }

    fn build_function_rows(&self, baseline: &[Measurement], best: &[Measurement]) -> Vec<FunctionRow> {
        let inputs =
            self.corpus.units.iter().flat_map(|unit| unit.graphs.iter().map(|graph| (&unit.file, &graph.original)));
        let rows = izip!(inputs, baseline, best, &self.min_costs).collect_vec().into_par_iter();
        rows.map(|((file, input), &baseline, &best, &min_cost)| FunctionRow {
            file: file.name.clone(),
            name: input.name.clone(),
            input_cost: self.eval_context.objective.compute_cost(input.clone()),
            baseline,
            best,
            min_cost,
        })
        .collect()
    }

    /// Checks the output of `order`. After the deadline, only the verifier runs.
    fn verify_order(&self, order: &[u8]) -> Result<VerificationSummary> {
        let deadline = self.compute_verification_deadline();
        let verify_unit = |unit: &CompilationUnit| {
            self.check_interrupt()?;
            let summaries = izip!(&unit.graphs, unit.apply_order(order, &self.eval_context)?).map(|(graph, output)| {
                VerificationSummary::verify_function(&unit.file.name, &graph.original, &output, deadline)
            });
            Ok(summaries.collect_vec())
        };
        let summaries: Vec<_> = self.corpus.units.par_iter().with_max_len(1).map(verify_unit).collect::<Result<_>>()?;
        Ok(summaries.into_iter().flatten().fold(VerificationSummary::default(), VerificationSummary::merge_summary))
    }
}

fn compute_mean_usage(measurements: &[Measurement]) -> [f64; 3] {
    let values = measurements.iter().map(|function| [function.vgprs, function.sgprs, function.occupancy]);
    [0, 1, 2].map(|index| values.clone().map(|usage| f64::from(usage[index])).sum::<f64>() / measurements.len() as f64)
}
