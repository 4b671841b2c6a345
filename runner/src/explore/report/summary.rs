//! The sentences and the table of orders that the terminal and HTML reports share.

use std::cmp::Ordering;

use itertools::Itertools;

use super::format::{format_count, format_number, format_percent_change};
use crate::explore::results::{OrderRow, SearchResults};
use crate::explore::search::{Strategy, TerminationReason};
use crate::subprocess::quote_shell_argument;

/// The relative cost range from which order is said to matter.
const MIN_SIGNIFICANT_RANGE: f64 = 0.01;

impl SearchResults<'_> {
    /// Describes the strategy, the corpus and the termination reason.
    pub(super) fn format_search_summary(&self) -> String {
        let (orders, passes) = (
            format_count(self.evaluated_order_count, "order", "orders"),
            format_count(self.search_space.items.len(), "pass", "passes"),
        );
        let strategy_text = match (self.strategy, self.termination_reason) {
            (Strategy::Compare, _) => {
                format!("Compared {}", format_count(self.evaluated_order_count, "pipeline", "pipelines"))
            }
            (Strategy::Search, _) => {
                format!("Searched {orders} of {passes}, with repeats and omissions (seed {}),", self.seed)
            }
            (_, TerminationReason::Complete) => format!("Evaluated every valid order: {orders} of {passes}"),
            _ => format!("Evaluated only the first {orders} of {passes}"),
        };
        let termination_text = match self.termination_reason {
            TerminationReason::Complete => String::new(),
            TerminationReason::Converged => "\nThe search converged.".to_owned(),
            TerminationReason::BudgetExhausted => "\nThe search reached --budget or --max-orders.".to_owned(),
            TerminationReason::Timeout { is_reproducible: true } => {
                format!(
                    "\nThe search timed out; a larger --budget with --strategy=search --max-orders={} reproduces this result.",
                    self.evaluated_order_count
                )
            }
            TerminationReason::Timeout { .. } => "\nThe search timed out.".to_owned(),
            TerminationReason::Interrupted => "\nInterrupted: the results are partial.".to_owned(),
        };
        let functions = format_count(self.functions.len(), "function", "functions");
        let runs = format_number(self.pass_runs);
        format!(
            "{strategy_text} on {functions} in {}, with {runs} pass runs.{termination_text}",
            format_count(self.file_count, "file", "files")
        )
    }

    /// Describes the range of costs over the orders that contain all passes.
    pub(super) fn format_cost_range(&self) -> String {
        let (rows, unit) = (self.iter_complete_orders().collect_vec(), self.objective.get_unit_name());
        let (min_cost, max_cost) = (rows[0].cost, self.get_worst_order().cost);
        let range = format!(
            "from {} to {} {unit} ({})",
            format_number(min_cost),
            format_number(max_cost),
            format_percent_change(min_cost, max_cost)
        );
        let scope = match self.strategy {
            Strategy::Search => format!(", in the {} orders that omit no pass", format_number(rows.len())),
            _ => String::new(),
        };
        match rows.iter().all(|row| row.fingerprint == rows[0].fingerprint) {
            _ if rows.len() == 1 => "There is no other order of the same passes to compare with.".to_owned(),
            true if self.strategy == Strategy::Compare => "The pipelines produce identical code.".to_owned(),
            false if self.strategy == Strategy::Compare => format!("The pipelines range {range}."),
            true => format!("Order does not matter here: the code is always identical{scope}."),
            false if min_cost == max_cost => format!("Order changes the code, but not the number of {unit}{scope}."),
            false if ((max_cost - min_cost) as f64) < MIN_SIGNIFICANT_RANGE * min_cost as f64 => {
                format!("Order has little effect: {range}{scope}.")
            }
            false => format!("Order matters: {range}{scope}."),
        }
    }

    /// Describes the additional saving if each function used its own best order.
    pub(super) fn format_per_function_savings(&self) -> String {
        let (best, per_function_cost) = (self.ranking[0].cost, self.compute_per_function_min_cost());
        if per_function_cost == best {
            return "Per-function best orders would not reduce the cost further.".to_owned();
        }
        let (saving, unit) = (format_number(best - per_function_cost), self.objective.get_unit_name());
        format!(
            "Per-function best orders would save {saving} more {unit} ({}).",
            format_percent_change(best, per_function_cost)
        )
    }

    pub(super) fn format_change_counts(&self) -> String {
        let prefix = if self.baseline.final_cost.is_some() { "In final code, relative" } else { "Relative" };
        let (improved_count, regressed_count) = (
            format_count(self.list_improved_functions().len(), "function", "functions"),
            format_number(self.list_regressed_functions().len()),
        );
        let [higher_count, lower_count] = [Ordering::Greater, Ordering::Less].map(|ordering| {
            let rows = self.functions.iter().filter(|row| row.best.occupancy.cmp(&row.baseline.occupancy) == ordering);
            format_number(rows.count())
        });
        format!(
            "{prefix} to the baseline, the best order improves {improved_count} and regresses {regressed_count}. \
             Occupancy rises in {higher_count} and falls in {lower_count}."
        )
    }

    pub(super) fn format_no_op_passes(&self) -> String {
        match &self.list_no_op_passes()[..] {
            [] => "Every pass made a change.".to_owned(),
            names => format!("Passes with no effect: {}.", names.iter().join(", ")),
        }
    }

    pub(super) fn format_verification(&self) -> String {
        self.verification.as_ref().map_or_else(|| "The best order was not verified.".to_owned(), ToString::to_string)
    }

    /// Iterates over the orders that omit no pass, best first. They include the baseline.
    fn iter_complete_orders(&self) -> impl DoubleEndedIterator<Item = &OrderRow> {
        self.ranking.iter().filter(|row| !row.has_omissions)
    }

    pub(super) fn get_worst_order(&self) -> &OrderRow {
        self.iter_complete_orders().next_back().unwrap_or(&self.baseline)
    }

    /// Returns the header and rows of the table of orders. The last cell of a row is a shell-quoted `-passes=` flag.
    pub(super) fn build_order_table(&self) -> (Vec<&'static str>, Vec<Vec<String>>) {
        let final_cost = self.baseline.final_cost.map(|_| ["final", "vs baseline"]).into_iter().flatten();
        let heading = ["", self.objective.get_unit_name(), "vs baseline"].into_iter().chain(final_cost).chain([
            "VGPRs",
            "SGPRs",
            "occupancy",
            "same code",
            "order",
        ]);
        let format_row = |label: String, row: &OrderRow| {
            let final_cost = self.baseline.final_cost.map(|baseline_cost| match row.final_cost {
                Some(final_cost) => [format_number(final_cost), format_percent_change(baseline_cost, final_cost)],
                None => Default::default(),
            });
            let cells =
                [label, format_number(row.cost), format_percent_change(self.baseline.cost, row.cost)].into_iter();
            let same_code = if row.same_code_count == 0 { String::new() } else { format_number(row.same_code_count) };
            let passes = self.search_space.format_order(&row.order);
            let flag = format!("-passes={}", quote_shell_argument(&passes));
            let usage = row.mean_usage.map(|means| means.map(|mean| format!("{mean:.1}"))).unwrap_or_default();
            cells.chain(final_cost.into_iter().flatten()).chain(usage).chain([same_code, flag]).collect_vec()
        };
        let mut rows =
            self.top_orders.iter().zip(1..).map(|(row, rank)| format_row(format!("{rank}"), row)).collect_vec();
        rows.push(format_row("baseline".to_owned(), &self.baseline));
        let worst = self.get_worst_order();
        rows.extend((worst.cost > self.baseline.cost).then(|| format_row("worst".to_owned(), worst)));
        let input = OrderRow { order: Vec::new(), cost: self.compute_input_cost(), ..OrderRow::default() };
        rows.push(format_row("input".to_owned(), &input));
        (heading.collect(), rows)
    }
}
