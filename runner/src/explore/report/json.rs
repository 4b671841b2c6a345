//! The JSON report. Its keys and enumerated values are a stable interface.

use std::io::{Result, Write};

use clap::ValueEnum;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::explore::objective::Measurement;
use crate::explore::results::{FunctionRow, OrderRow, PassPairStats, SearchResults};
use crate::explore::search::TerminationReason;
use crate::explore::verification::VerificationSummary;

fn serialize_function(row: &FunctionRow) -> Value {
    let FunctionRow { file, name, input_cost, baseline, best, min_cost } = row;
    let serialize_usage =
        |usage: &Measurement| json!({"vgprs": usage.vgprs, "sgprs": usage.sgprs, "occupancy": usage.occupancy});
    json!({
        "file": file,
        "name": name,
        "input": input_cost,
        "given": baseline.cost,
        "best": best.cost,
        "lowest": min_cost,
        "given_usage": serialize_usage(baseline),
        "best_usage": serialize_usage(best),
    })
}

fn serialize_pair((first, second, pair): (&str, &str, PassPairStats)) -> Value {
    json!({
        "first": first,
        "second": second,
        "compared": pair.compared_count,
        "enables": pair.enabled_count,
        "blocks": pair.blocked_count,
        "effect": pair.mean_cost_delta,
    })
}

fn serialize_verification(summary: &VerificationSummary) -> Value {
    json!({
        "agree": summary.equivalent_count,
        "unchanged": summary.unchanged_count,
        "undecided": summary.undecided_count,
        "skipped": summary.skipped_count,
        "wrong": summary.miscompiles,
    })
}

fn serialize_termination_reason(reason: TerminationReason) -> &'static str {
    match reason {
        TerminationReason::Complete => "complete",
        TerminationReason::Converged => "settled",
        TerminationReason::BudgetExhausted => "budget",
        TerminationReason::Timeout { .. } => "clock",
        TerminationReason::Interrupted => "interrupted",
    }
}

pub fn write_report(results: &SearchResults, out: &mut dyn Write) -> Result<()> {
    let serialize_order = |row: &OrderRow| {
        let passes = results.search_space.format_order(&row.order);
        json!({"passes": passes, "cost": row.cost, "finished_cost": row.final_cost, "same_code": row.same_code_count})
    };
    let passes = results.search_space.items.iter().zip(&results.changed_function_counts);
    let report = json!({
        "objective": results.objective.to_possible_value().map(|value| value.get_name().to_owned()),
        "strategy": format!("{:?}", results.strategy).to_lowercase(),
        "ending": serialize_termination_reason(results.termination_reason),
        "seed": results.seed,
        "tried": results.evaluated_order_count,
        "pass_runs": results.pass_runs,
        "notes": results.notes,
        "input_cost": results.compute_input_cost(),
        "given": serialize_order(&results.baseline),
        "best": serialize_order(results.get_best_order()),
        "leaders": results.top_orders.iter().map(serialize_order).collect_vec(),
        "cost_with_best_order_each": results.compute_per_function_min_cost(),
        "helped": results.list_improved_functions().len(),
        "hurt": results.list_regressed_functions().len(),
        "never_fired": results.list_no_op_passes(),
        "check": results.verification.as_ref().map(serialize_verification),
        "passes": passes.map(|(item, changed_function_count)| json!({"name": item.name, "fired": changed_function_count})).collect_vec(),
        "pairs": results.iter_named_pairs().map(serialize_pair).collect_vec(),
        "functions": results.functions.iter().map(serialize_function).collect_vec(),
        "orders": results.ranking.iter().map(serialize_order).collect_vec(),
    });
    writeln!(out, "{report:#}")
}
