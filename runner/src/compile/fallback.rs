//! Chooses the functions that are compiled again with fewer native passes.

use rustc_hash::{FxHashMap, FxHashSet};

use super::metrics::{FunctionMetrics, ModuleMetrics, Regression};
use crate::llc::LlcError;

#[derive(Default)]
pub(super) struct Fallbacks {
    /// The names of the functions that fall back.
    pub(super) function_names: FxHashSet<String>,
    /// A line for each function that falls back.
    pub(super) notes: Vec<String>,
}

type MetricsByName<'m> = FxHashMap<&'m str, &'m FunctionMetrics>;

fn index_by_name(metrics: &ModuleMetrics) -> MetricsByName<'_> {
    metrics.0.iter().map(|function| (function.name.as_str(), function)).collect()
}

/// Iterates over the functions of `candidate` that are worse than in `baseline`.
pub(super) fn iter_regressions<'m>(
    baseline: &'m ModuleMetrics,
    candidate: &'m ModuleMetrics,
) -> impl Iterator<Item = (&'m FunctionMetrics, Regression)> {
    let baseline = index_by_name(baseline);
    let find_regression = move |function: &FunctionMetrics| function.find_regression(baseline.get(&*function.name)?);
    candidate.0.iter().filter_map(move |function| Some((function, find_regression(function)?)))
}

impl Fallbacks {
    /// Adds the function that llc's `error` names, if llc alone compiles it. Returns its name if it is new. GlobalISel
    /// cannot select every valid input, and a native pass may have produced such an input.
    pub(super) fn add_unselectable_function(&mut self, baseline: &ModuleMetrics, error: &LlcError) -> Option<String> {
        let message = error.to_string();
        let name = message.rsplit_once("(in function: ")?.1.lines().next()?.strip_suffix(')')?;
        let is_new = baseline.0.iter().any(|function| function.name == name) && self.function_names.insert(name.into());
        is_new.then(|| name.to_owned())
    }

    /// Adds each function that may cause a regression. Returns false if none is new.
    ///
    /// The registers of a callee count toward its caller's occupancy, and decide what the caller has to save. Calls may
    /// be indirect, so any callable function may be a callee.
    pub(super) fn add_regressing_functions(&mut self, baseline: &ModuleMetrics, candidate: &ModuleMetrics) -> bool {
        let (old_functions, old_note_count) = (index_by_name(baseline), self.notes.len());
        let has_more_registers = |function: &&FunctionMetrics| {
            let old_counts = old_functions.get(&*function.name).map(|old| old.register_counts);
            old_counts.is_some_and(|old_counts| !function.register_counts.is_within_limit(old_counts))
        };
        let (mut grown_callees, mut other_callees): (Vec<_>, Vec<_>) =
            candidate.0.iter().filter(|function| !function.is_entry).partition(has_more_registers);
        let old_names = self.function_names.clone();
        for (function, regression) in iter_regressions(baseline, candidate) {
            let is_persistent = old_names.contains(&function.name);
            let mut callees = Vec::new();
            if function.has_calls && (is_persistent || matches!(regression, Regression::Occupancy(..))) {
                callees.append(&mut grown_callees);
            }
            if function.has_calls && is_persistent {
                callees.append(&mut other_callees);
            }
            self.add_function(function, regression.to_string());
            for callee in callees {
                self.add_function(callee, format!("{regression} in '{}'", function.name));
            }
        }
        self.notes.len() > old_note_count
    }

    fn add_function(&mut self, FunctionMetrics { name, .. }: &FunctionMetrics, cause: String) {
        if self.function_names.insert(name.clone()) {
            self.notes.push(format!("fallback: '{name}' is compiled without the peepholes, to avoid {cause}"));
        }
    }
}
