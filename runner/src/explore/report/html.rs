//! The HTML report: a self-contained page without scripts.

use std::io::{Result, Write};

use maud::{DOCTYPE, Html, html};
use similar::ChangeTag;

use super::format::{format_count, format_number, format_percent_change};
use crate::explore::diff::Diff;
use crate::explore::results::{PassPairStats, SearchResults};

/// The maximum number of rows in a table of functions.
const MAX_LISTED_FUNCTIONS: usize = 10;

pub fn write_report(results: &SearchResults, out: &mut dyn Write) -> Result<()> {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                link rel="icon" href="data:,";
                title { "Pass ordering: " (results.objective.get_unit_name()) }
                style { (Html::from_already_escaped(include_str!("page.css").into())) }
            }
            body {
                h1 { "Pass ordering" }
                p.headline { (results.format_cost_range()) }
                p { (results.format_search_summary()) }
                @for note in &results.notes { p.note { (note) } }
                p.miscompile[results.has_miscompile()] { (results.format_verification()) }
                h2 { "Best orders" }
                (render_order_table(results))
                p.file {
                    "Register counts and occupancy, in waves per SIMD, are means over the functions"
                    @if results.baseline.final_cost.is_some() { " in final code." } @else { ", estimated from register pressure." }
                }
                h2 { "Cost distribution" }
                (render_histogram(results))
                h2 { "Pass interactions" }
                (render_interactions(results))
                h2 { "Functions" }
                p { (results.format_change_counts()) " " (results.format_per_function_savings()) }
                (render_function_table(results, "Largest improvements", &results.list_improved_functions()))
                (render_function_table(results, "Largest regressions", &results.list_regressed_functions()))
                h2 { "Diffs" }
                (render_diffs(results))
            }
        }
    };
    writeln!(out, "{}", page.into_string())
}

fn render_order_table(results: &SearchResults) -> Html {
    let (heading, rows) = results.build_order_table();
    html! {
        div.scroll { table.orders {
            tr { @for cell in heading { th { (cell) } } }
            @for (flag, cells) in rows.iter().filter_map(|row| row.split_last()) {
                tr {
                    @for cell in cells { td { (cell) } }
                    td { code { @for segment in flag.split_inclusive(',') { span { (segment) } } } }
                }
            }
        } }
    }
}

fn render_histogram(results: &SearchResults) -> Html {
    const MAX_BIN_COUNT: u64 = 60;
    const PLOT_LEFT: f64 = 50.0;
    const PLOT_WIDTH: f64 = 840.0;
    const PLOT_BOTTOM: f64 = 200.0;
    const PLOT_HEIGHT: f64 = 155.0;
    // Exclude orders that cost more only because they omit a pass; they would compress the others into one bin.
    let (min_cost, max_cost) =
        (results.ranking[0].cost, results.get_worst_order().cost.max(results.get_best_order().cost));
    let (plotted_rows, outlier_rows) =
        results.ranking.split_at(results.ranking.partition_point(|row| row.cost <= max_cost));
    let bin_width = (max_cost - min_cost + 1).div_ceil(MAX_BIN_COUNT);
    let (get_bin_index, get_bin_start) =
        (|cost: u64| ((cost - min_cost) / bin_width) as usize, |bar: usize| min_cost + bar as u64 * bin_width);
    let mut counts = vec![0; get_bin_index(max_cost) + 1];
    plotted_rows.iter().for_each(|row| counts[get_bin_index(row.cost)] += 1);
    let (max_count, pitch) = (counts.iter().copied().max().unwrap_or(1), PLOT_WIDTH / counts.len() as f64);
    let get_bar_center = |bar: usize| PLOT_LEFT + pitch * (bar as f64 + 0.5);
    let bar_width = (0.85 * pitch).min(60.0);
    html! {
        svg viewBox="0 0 920 245" role="img" aria-label="Histogram of orders by cost" {
            @for (name, cost, top) in [("best", results.get_best_order().cost, 14), ("baseline", results.baseline.cost, 32)] {
                @let x = get_bar_center(get_bin_index(cost));
                @let (offset, anchor) = if x <= PLOT_LEFT + PLOT_WIDTH / 2.0 { (5.0, "start") } else { (-5.0, "end") };
                line class=(name) x1=(x) x2=(x) y1=(top - 10) y2=(PLOT_BOTTOM) {}
                text class=(name) x=(x + offset) y=(top) text-anchor=(anchor) { (name) " " (format_number(cost)) }
            }
            @for (bar, &count) in counts.iter().enumerate().filter(|bar| *bar.1 > 0) {
                @let height = (PLOT_HEIGHT * count as f64 / max_count as f64).max(2.0);
                rect x=(get_bar_center(bar) - bar_width / 2.0) y=(PLOT_BOTTOM - height) width=(bar_width) height=(height) {
                    title {
                        (format_count(count, "order", "orders")) " at " (format_number(get_bin_start(bar)))
                        @if bin_width > 1 { " to " (format_number(get_bin_start(bar + 1) - 1)) }
                    }
                }
            }
            line x1=(PLOT_LEFT) x2=(PLOT_LEFT + PLOT_WIDTH) y1=(PLOT_BOTTOM) y2=(PLOT_BOTTOM) {}
            text x=(PLOT_LEFT - 6.0) y=(PLOT_BOTTOM - PLOT_HEIGHT + 10.0) text-anchor="end" { (format_number(max_count)) }
            text x=(PLOT_LEFT - 6.0) y=(PLOT_BOTTOM - PLOT_HEIGHT + 26.0) text-anchor="end" { "orders" }
            text x=(PLOT_LEFT - 6.0) y=(PLOT_BOTTOM) text-anchor="end" { "0" }
            @for bar in (0..counts.len()).step_by(counts.len().div_ceil(8)) {
                text x=(get_bar_center(bar)) y=(PLOT_BOTTOM + 17.0) text-anchor="middle" { (format_number(get_bin_start(bar))) }
            }
            text x=(PLOT_LEFT + PLOT_WIDTH / 2.0) y=(PLOT_BOTTOM + 38.0) text-anchor="middle" { (results.objective.get_unit_name()) }
        }
        @if !outlier_rows.is_empty() {
            p.file { "Not shown: " (format_count(outlier_rows.len(), "order", "orders")) " with an omitted pass and a higher cost." }
        }
    }
}

fn render_interactions(results: &SearchResults) -> Html {
    let render_counts = |pair: PassPairStats| {
        let text = html! {
            @if pair.enabled_count > 0 { "+" (format_number(pair.enabled_count)) }
            @if pair.enabled_count > 0 && pair.blocked_count > 0 { br; }
            @if pair.blocked_count > 0 { "−" (format_number(pair.blocked_count)) }
            @if pair.enabled_count + pair.blocked_count == 0 { "0" }
        };
        (pair.compared_count > 0).then_some((pair.enabled_count as f64 - pair.blocked_count as f64, text))
    };
    let render_cost_delta = |pair: PassPairStats| {
        let delta = pair.mean_cost_delta?;
        let precision = if delta.abs() < 0.05 { 3 } else { 1 };
        Some((-delta, html! { @if delta == 0.0 { "0" } @else { (format!("{delta:+.precision$}").replace('-', "−")) } }))
    };
    html! {
        p {
            "The number of functions in which the column's pass made more (+) or fewer (−) rewrites immediately after "
            "the row's pass than in its position. 0 means no effect, and ? means not tested. " (results.format_no_op_passes())
        }
        (render_matrix(results, render_counts))
        p {
            "The mean change in the number of " (results.objective.get_unit_name())
            " when the row's pass runs immediately before the column's pass instead of immediately after it, "
            "in otherwise equal orders."
        }
        (render_matrix(results, render_cost_delta))
    }
}

/// `render_cell` returns the score of a pair, which determines its color (positive is better), and its content.
/// It returns `None` for a pair that was not tested.
fn render_matrix(results: &SearchResults, render_cell: impl Fn(PassPairStats) -> Option<(f64, Html)>) -> Html {
    let max_magnitude = results
        .iter_named_pairs()
        .filter_map(|pair| Some(render_cell(pair.2)?.0.abs()))
        .fold(f64::MIN_POSITIVE, f64::max);
    let iter_items = || results.search_space.items.iter().zip(0..);
    html! {
        div.scroll { table.matrix {
            tr { th {} @for (item, column) in iter_items() { th title=(item.name) { (column + 1) } } }
            @for (first, row) in iter_items() {
                tr {
                    th { code { (first.name) } " " (row + 1) }
                    @for (second, column) in iter_items() {
                        @let cell = if row == column { Some((0.0, html! {})) } else { render_cell(results.pairs[row][column]) };
                        @let is_tested = cell.is_some();
                        @let (score, text) = cell.unwrap_or_else(|| (0.0, html! { "?" }));
                        @let shade = format!("--shade:{:.0}%", 55.0 * (score.abs() / max_magnitude).sqrt());
                        td.same[row == column].untested[!is_tested].good[score > 0.0].bad[score < 0.0] style=(shade)
                            title={ (first.name) ", then " (second.name) } { (text) }
                    }
                }
            }
        } }
    }
}

fn render_function_table(results: &SearchResults, title: &str, indices: &[usize]) -> Html {
    html! {
        @if !indices.is_empty() {
            h3 { (title) }
            div.scroll { table.functions {
                tr { th { "baseline" } th { "best" } th { "change" } th { "VGPRs" } th { "SGPRs" } th { "occupancy" } th { "function" } }
                @for row in indices.iter().take(MAX_LISTED_FUNCTIONS).map(|&index| &results.functions[index]) {
                    tr {
                        td { (format_number(row.baseline.cost)) } td { (format_number(row.best.cost)) } td { (format_percent_change(row.baseline.cost, row.best.cost)) }
                        @for (old, new) in [(row.baseline.vgprs, row.best.vgprs), (row.baseline.sgprs, row.best.sgprs), (row.baseline.occupancy, row.best.occupancy)] {
                            td { (old) @if new != old { " → " (new) } }
                        }
                        td { code { (row.name) } " " span.file { (row.file) } }
                    }
                }
            } }
        }
    }
}

fn render_diffs(results: &SearchResults) -> Html {
    html! {
        p {
            @if results.diffs.is_empty() { "The passes do not change the cost of any function." }
            @else if results.diffs_start_from_input { "From the input to the output of the best order." }
            @else { "From the output of the baseline order to the output of the best order." }
        }
        @for (position, (index, diff)) in results.diffs.iter().enumerate() {
            @let row = &results.functions[*index];
            details open[position == 0] {
                summary {
                    code { (row.name) } " "
                    @if !results.diffs_start_from_input { (format_number(row.baseline.cost)) " → " (format_number(row.best.cost)) " " }
                    span.file { (row.file) }
                }
                (render_hunks(diff))
            }
        }
    }
}

fn render_hunks(diff: &Diff) -> Html {
    html! {
        @for hunk in &diff.hunks {
            pre {
                @for (tag, line) in hunk {
                    span.removed[*tag == ChangeTag::Delete].added[*tag == ChangeTag::Insert] { (tag) (line) "\n" }
                }
            }
        }
        @if diff.omitted_line_count > 0 { p.file { (format_number(diff.omitted_line_count)) " more lines are omitted." } }
    }
}
