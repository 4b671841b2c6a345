//! The terminal report.

use std::cmp::Reverse;
use std::io::{Result, Write};

use itertools::Itertools;

use super::format::{format_count, format_number, format_percent_change};
use crate::explore::results::{PassPairStats, SearchResults};
use crate::style::{FAILURE_STYLE, SUCCESS_STYLE, Styler};
use crate::text_table::write_table;

/// The maximum length of a list of functions or of pass pairs.
const MAX_LISTED_ROWS: usize = 5;

pub fn write_report(results: &SearchResults, styler: Styler, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{}", results.format_search_summary())?;
    results.notes.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    writeln!(out, "{}\n", results.format_cost_range())?;
    let (heading, rows) = results.build_order_table();
    write_table(&[vec![heading.into_iter().map(str::to_owned).collect()], rows].concat(), out)?;

    writeln!(out, "\n{}", results.format_change_counts())?;
    let lists = [
        ("Largest improvements:", SUCCESS_STYLE, results.list_improved_functions()),
        ("Largest regressions:", FAILURE_STYLE, results.list_regressed_functions()),
    ];
    for (title, style, indices) in lists.into_iter().filter(|list| !list.2.is_empty()) {
        writeln!(out, "  {}", styler.apply_style(style, title))?;
        let cells = indices.iter().take(MAX_LISTED_ROWS).map(|&index| &results.functions[index]).map(|row| {
            let location = format!("{} in {}", row.name, row.file).replace(char::is_control, "\u{fffd}");
            vec![
                format!("  {}", format_number(row.baseline.cost)),
                "->".into(),
                format_number(row.best.cost),
                format_percent_change(row.baseline.cost, row.best.cost),
                location,
            ]
        });
        write_table(&cells.collect_vec(), out)?;
    }
    writeln!(out, "{}\n", results.format_per_function_savings())?;

    write_interactions(results, "enables", |pair| pair.enabled_count, out)?;
    write_interactions(results, "blocks", |pair| pair.blocked_count, out)?;
    writeln!(out, "{}\n", results.format_no_op_passes())?;
    writeln!(
        out,
        "{}",
        Styler(styler.0 && results.has_miscompile()).apply_style(FAILURE_STYLE, results.format_verification())
    )
}

fn write_interactions(
    results: &SearchResults,
    verb: &str,
    get_count: fn(PassPairStats) -> usize,
    out: &mut dyn Write,
) -> Result<()> {
    let pairs = results.iter_named_pairs().filter(|pair| get_count(pair.2) > 0);
    let pairs = pairs.sorted_by_key(|pair| Reverse(get_count(pair.2))).collect_vec();
    if pairs.is_empty() {
        return writeln!(out, "No pass was observed to {} another.", verb.trim_end_matches('s'));
    }
    for &(first, second, pair) in pairs.iter().take(MAX_LISTED_ROWS) {
        writeln!(out, "{first} {verb} {second} in {}", format_count(get_count(pair), "function", "functions"))?;
    }
    match pairs.len().saturating_sub(MAX_LISTED_ROWS) {
        0 => Ok(()),
        omitted_count => writeln!(out, "  and {omitted_count} more, which --html and --json show"),
    }
}
