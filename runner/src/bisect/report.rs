//! The report of the checks of llc's passes.

use std::io::Write;

use anyhow::Result;
use itertools::Itertools;

use super::llc_passes::{Observation, PassRun};
use super::pass_check::PassCheck;
use crate::plugin::SplicePoint;

/// Writes the passes that could not be judged, each mismatch, and the totals. `format_hint` returns the commands that
/// isolate a mismatch. Returns the name of the first miscompiling pass.
pub fn write_report(
    observation: &Observation,
    format_hint: &dyn Fn(&SplicePoint) -> String,
    out: &mut dyn Write,
) -> Result<Option<String>> {
    for &pass_index in &observation.selector_indices {
        writeln!(out, "not judged: {}: its input is LLVM IR", observation.get_point(pass_index))?;
    }
    let runs_by_pass = observation.runs.iter().into_group_map_by(|run| run.pass_index);
    let (mut judged_count, mut first_pass_name) = (0, None);
    for (&pass_index, runs) in runs_by_pass.iter().sorted_by_key(|entry| entry.0) {
        let get_reason = |run: &&'_ PassRun| match &run.check {
            PassCheck::Undecided(reason) => Some(format!("'{}': {reason}", run.function_name)),
            _ => None,
        };
        let reasons = runs.iter().filter_map(get_reason).collect_vec();
        judged_count += runs.len() - reasons.len();
        if let Some(reason) = reasons.first() {
            let (point, count, total) = (observation.get_point(pass_index), reasons.len(), runs.len());
            writeln!(out, "not judged: {point}: {count} of {total} changed functions, such as {reason}")?;
        }
    }
    // The earliest pass comes last, where it remains visible in a terminal.
    for run in observation.runs.iter().rev().sorted_by_key(|run| std::cmp::Reverse(run.pass_index)) {
        if let PassCheck::Mismatch(counterexample) = &run.check {
            let (point, name) = (observation.get_point(run.pass_index), &run.function_name);
            writeln!(out, "mismatch: {point} miscompiles '{name}'")?;
            run.instr_text.iter().try_for_each(|text| writeln!(out, "  at: {text}"))?;
            writeln!(out, "{counterexample}\n{}", format_hint(&point))?;
            first_pass_name = Some(point.pass_name);
        }
    }
    writeln!(out, "judged {judged_count} of {} pass runs that changed a function", observation.runs.len())?;
    Ok(first_pass_name)
}
