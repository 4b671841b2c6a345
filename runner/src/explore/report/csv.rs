//! The CSV report: one record per order, best first.

use std::io::{Result, Write};

use crate::explore::results::SearchResults;

pub fn write_report(results: &SearchResults, out: &mut dyn Write) -> Result<()> {
    // Write to a buffer, because the `csv` crate's error type would hide a broken pipe.
    let mut table = csv::Writer::from_writer(Vec::new());
    table.write_record(["rank", "passes", "cost", "change", "finished_cost", "same_code", "is_given"])?;
    for (row, rank) in results.ranking.iter().zip(1u64..) {
        let (passes, cost_delta) = (
            escape_formula(results.search_space.format_order(&row.order)),
            row.cost as i64 - results.baseline.cost as i64,
        );
        let is_baseline = row.order == results.baseline.order;
        table.serialize((rank, passes, row.cost, cost_delta, row.final_cost, row.same_code_count, is_baseline))?;
    }
    out.write_all(&table.into_inner().map_err(|error| error.into_error())?)
}

/// Prevents a spreadsheet from evaluating `field` as a formula. Out-of-tree passes can have any name.
fn escape_formula(field: String) -> String {
    if field.starts_with(['=', '+', '-', '@']) { format!("'{field}") } else { field }
}
