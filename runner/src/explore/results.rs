//! The results of a search, as the reports present them.

use std::cmp::Reverse;

use itertools::Itertools;

use super::diff::Diff;
use super::objective::{Measurement, Objective};
use super::search::{Strategy, TerminationReason};
use super::search_space::{Order, SearchSpace};
use super::verification::VerificationSummary;

/// An order and its cost over all functions.
#[derive(Clone, Default)]
pub struct OrderRow {
    pub order: Order,
    pub cost: u64,
    /// Equal for orders that produce identical code.
    pub fingerprint: u64,
    /// The number of evaluated orders that produce identical code, including this one.
    pub same_code_count: usize,
    /// The cost of llc's final code.
    pub final_cost: Option<u64>,
    /// The mean VGPR count, SGPR count and occupancy of the functions, for a top order or the baseline.
    pub mean_usage: Option<[f64; 3]>,
    /// Whether the genetic search omitted a baseline pass from this order.
    pub has_omissions: bool,
}

/// The costs of one function.
pub struct FunctionRow {
    pub file: String,
    pub name: String,
    pub input_cost: u64,
    /// The output of the baseline order and of the best order; their final code, with `--final`.
    pub baseline: Measurement,
    pub best: Measurement,
    /// The lowest estimate under any order.
    pub min_cost: u64,
}

/// The interaction of an ordered pair of items.
#[derive(Clone, Copy, Default)]
pub struct PassPairStats {
    /// The number of functions in which the second ran both immediately after the first and in its position.
    pub compared_count: usize,
    /// The number of those in which it made more rewrites after the first.
    pub enabled_count: usize,
    /// Likewise for fewer rewrites.
    pub blocked_count: usize,
    /// The mean change in cost if the first runs immediately before the second instead of immediately after it, in
    /// otherwise equal orders. `None` if no two such orders were evaluated.
    pub mean_cost_delta: Option<f64>,
}

pub struct SearchResults<'a> {
    pub search_space: &'a SearchSpace,
    pub objective: Objective,
    pub strategy: Strategy,
    pub termination_reason: TerminationReason,
    pub seed: u64,
    /// The number of scored and rejected orders.
    pub evaluated_order_count: usize,
    pub file_count: usize,
    pub pass_runs: u64,
    pub notes: Vec<String>,
    /// Every scored order, best first.
    pub ranking: Vec<OrderRow>,
    pub baseline: OrderRow,
    /// The best orders that produce distinct code, best first.
    pub top_orders: Vec<OrderRow>,
    pub functions: Vec<FunctionRow>,
    /// For each item, the number of functions that it has changed.
    pub changed_function_counts: Vec<usize>,
    /// Indexed by first and second item.
    pub pairs: Vec<Vec<PassPairStats>>,
    /// The check of the best order; `None` after an interrupt.
    pub verification: Option<VerificationSummary>,
    /// Diffs with their index in `functions`. The old side is the baseline, or the input if `diffs_start_from_input`.
    pub diffs: Vec<(usize, Diff)>,
    pub diffs_start_from_input: bool,
}

impl FunctionRow {
    /// Returns the best order's cost minus the baseline's.
    pub fn compute_cost_delta(&self) -> i64 {
        self.best.cost as i64 - self.baseline.cost as i64
    }
}

impl SearchResults<'_> {
    pub fn get_best_order(&self) -> &OrderRow {
        &self.top_orders[0]
    }

    /// Returns true if the best order miscompiles a function.
    pub fn has_miscompile(&self) -> bool {
        self.verification.as_ref().is_some_and(|summary| !summary.miscompiles.is_empty())
    }

    /// Returns the indices of the functions that the best order improves, largest improvement first.
    pub fn list_improved_functions(&self) -> Vec<usize> {
        self.rank_functions(|row| -row.compute_cost_delta())
    }

    /// Returns the indices of the functions that the best order regresses, largest regression first.
    pub fn list_regressed_functions(&self) -> Vec<usize> {
        self.rank_functions(FunctionRow::compute_cost_delta)
    }

    /// Returns the indices of the functions with a positive `key`, in descending order of `key`.
    pub(super) fn rank_functions(&self, key: impl Fn(&FunctionRow) -> i64) -> Vec<usize> {
        let indices = self.functions.iter().positions(|row| key(row) > 0);
        indices.sorted_by_key(|&index| Reverse(key(&self.functions[index]))).collect()
    }

    /// Returns the total cost of the input.
    pub fn compute_input_cost(&self) -> u64 {
        self.functions.iter().map(|row| row.input_cost).sum()
    }

    /// Returns the total cost if each function used its own best order.
    pub fn compute_per_function_min_cost(&self) -> u64 {
        self.functions.iter().map(|row| row.min_cost).sum()
    }

    /// Returns the names of the items that changed nothing in any order.
    pub fn list_no_op_passes(&self) -> Vec<&str> {
        self.search_space
            .items
            .iter()
            .zip(&self.changed_function_counts)
            .filter(|item| *item.1 == 0)
            .map(|item| &*item.0.name)
            .collect()
    }

    /// Iterates over the ordered pairs of distinct items, with their names and statistics.
    pub fn iter_named_pairs(&self) -> impl Iterator<Item = (&str, &str, PassPairStats)> {
        let names = self.search_space.items.iter().map(|item| &*item.name).enumerate();
        let distinct_pairs = names.clone().cartesian_product(names).filter(|(first, second)| first.0 != second.0);
        distinct_pairs.map(|(first, second)| (first.1, second.1, self.pairs[first.0][second.0]))
    }
}
