//! The counts of a campaign, and their report.

use std::collections::BTreeMap;
use std::io::{Result, Write};

use itertools::Itertools;
use passes::{Pipeline, Registry};

use super::proof::CheckResult;
use super::trace::{RuleName, UNNAMED_RULE};
use crate::text_table::write_table;

/// The numbers of distinct inputs for one rule.
#[derive(Clone, Copy, Default)]
struct RuleCounts {
    applied: u64,
    /// The inputs on which a change by the rule's pass is unknown.
    unknown: u64,
    /// The inputs on which the rule's pass failed.
    failed: u64,
}

#[derive(Default)]
pub struct Statistics {
    rules: BTreeMap<RuleName, RuleCounts>,
    /// The number of unknown changes for each cause.
    unknown_reasons: BTreeMap<String, u64>,
    /// The number of distinct inputs that were checked.
    pub case_count: u64,
    pub proved_count: u64,
    pub unknown_count: u64,
    pub failure_count: u64,
}

impl Statistics {
    /// Creates zero counts for the rules that the passes of `pipelines` declare.
    pub(super) fn new(pipelines: &[Pipeline], registry: &Registry) -> Statistics {
        let mut statistics = Statistics::default();
        for pass in pipelines.iter().flat_map(Pipeline::collect_passes) {
            let declared_rules = registry.list_rule_names(pass.name);
            for rule in if declared_rules.is_empty() { vec![UNNAMED_RULE] } else { declared_rules } {
                statistics.rules.insert((pass.name, rule), RuleCounts::default());
            }
        }
        statistics
    }

    pub(super) fn record_result(&mut self, result: &CheckResult) {
        let CheckResult { trace, proved_count, unknown_changes } = result;
        self.case_count += 1;
        self.proved_count += proved_count;
        self.unknown_count += unknown_changes.len() as u64;
        self.failure_count += u64::from(trace.failure.is_some());
        for change in unknown_changes {
            *self.unknown_reasons.entry(change.reason.cause.to_string()).or_default() += 1;
        }
        let failed_pass = trace.failure.as_ref().and_then(|failure| failure.pass).map(|pass| pass.name);
        for &(pass, rule) in &trace.rules {
            if !self.is_tracked(&(pass, rule)) {
                continue;
            }
            // A pass that declares no rules has a placeholder until it counts one.
            if self.rules.get(&(pass, UNNAMED_RULE)).is_some_and(|counts| counts.applied == 0) {
                self.rules.remove(&(pass, UNNAMED_RULE));
            }
            let is_unknown = unknown_changes.iter().any(|change| trace.changing_passes[change.index].name == pass);
            let counts = self.rules.entry((pass, rule)).or_default();
            counts.applied += 1;
            counts.unknown += u64::from(is_unknown);
            counts.failed += u64::from(failed_pass == Some(pass));
        }
    }

    /// Returns false for the unnamed changes of a pass that has named rules.
    pub(super) fn is_tracked(&self, rule: &RuleName) -> bool {
        rule.1 != UNNAMED_RULE || self.rules.contains_key(rule)
    }

    pub(super) fn get_application_count(&self, rule: &RuleName) -> u64 {
        self.rules.get(rule).map_or(0, |counts| counts.applied)
    }

    /// Returns the rules with fewer than `min_applications`, each as `PASS - RULE`.
    pub fn list_rules_below(&self, min_applications: u64) -> Vec<String> {
        let rules = self.rules.iter().filter(|(_, counts)| counts.applied < min_applications);
        rules.map(|((pass, rule), _)| format!("{pass} - {rule}")).collect()
    }

    /// Returns the applications that count toward `min_applications` for each rule, and the total that is required.
    pub fn measure_progress(&self, min_applications: u64) -> (u64, u64) {
        let reached = self.rules.values().map(|counts| counts.applied.min(min_applications)).sum();
        (reached, min_applications.saturating_mul(self.rules.len() as u64))
    }

    /// Returns the unknown changes as a percentage of the proved and unknown ones.
    pub fn get_unknown_percentage(&self) -> f64 {
        100.0 * self.unknown_count as f64 / (self.proved_count + self.unknown_count).max(1) as f64
    }

    pub fn format_summary(&self) -> String {
        let Statistics { case_count, proved_count, unknown_count, failure_count, .. } = self;
        let percentage = self.get_unknown_percentage();
        format!(
            "{case_count} cases: {proved_count} changes proved, {unknown_count} unknown ({percentage:.1}%), {failure_count} failed"
        )
    }

    pub fn write_rule_table(&self, out: &mut dyn Write) -> Result<()> {
        let mut rows = vec![["applied", "unknown", "failed", "rule"].map(String::from).to_vec()];
        rows.extend(self.rules.iter().map(|((pass, rule), RuleCounts { applied, unknown, failed })| {
            vec![applied.to_string(), unknown.to_string(), failed.to_string(), format!("{pass} - {rule}")]
        }));
        write_table(&rows, out)
    }

    pub fn write_unknown_reasons(&self, out: &mut dyn Write) -> Result<()> {
        let mut reasons = self.unknown_reasons.iter().sorted_by_key(|&(_, count)| std::cmp::Reverse(count));
        reasons.try_for_each(|(reason, count)| writeln!(out, "{count} unknown: {reason}"))
    }
}
