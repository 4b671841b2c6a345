//! The options, counters and analyses that a pass receives with its function.

use mir::Function;
use mir::analysis::{Analyses, AnalysisManager};
use rustc_hash::FxHashMap;

use super::input_checks::InputChecks;

pub(crate) type RuleCounts = FxHashMap<(&'static str, &'static str), u64>;

/// The options that passes read.
#[derive(Clone, Debug)]
pub struct Options {
    /// Whether `si-fix-sgpr-copies` merges and hoists identical initializations of M0.
    pub merge_m0: bool,
}

impl Default for Options {
    fn default() -> Self {
        Options { merge_m0: true }
    }
}

/// The options and counters of one run of a pipeline.
#[derive(Clone, Debug, Default)]
pub struct Context {
    /// The pass options.
    pub options: Options,
    /// The number of optional rewrites that are still allowed, or `None` for no limit.
    pub budget: Option<u64>,
    /// The number of rewrites for each pass name and rule name.
    pub rule_counts: RuleCounts,
    /// The pass name and rule name of the last optional rewrite.
    pub last_rewrite: Option<(&'static str, &'static str)>,
    pub(crate) pass: &'static str,
    pub(crate) input_checks: InputChecks,
    pub(crate) analysis_manager: AnalysisManager,
}

impl Context {
    /// Returns a context whose next pipeline run reuses `input_checks`, which must be those of its function or of an
    /// earlier version of it.
    pub fn from_input_checks(input_checks: InputChecks) -> Context {
        Context { input_checks, ..Context::default() }
    }

    /// Returns the name of the running pass.
    pub fn pass(&self) -> &'static str {
        self.pass
    }

    /// Returns the analyses for the current revision of `func`, reusing those of earlier passes that are still valid.
    pub fn get_analyses(&mut self, func: &Function) -> Analyses {
        self.analysis_manager.get_analyses(func)
    }

    /// Calls `transform`, which must change no CFG edge and no def of EXEC, and keeps the EXEC analyses for later
    /// passes.
    pub fn with_preserved_exec<R>(
        &mut self,
        func: &mut Function,
        transform: impl FnOnce(&mut Function, &mut Context, &Analyses) -> R,
    ) -> R {
        let (analyses, start_revision) = (self.get_analyses(func), func.revision());
        let result = transform(func, self, &analyses);
        self.analysis_manager.preserve_exec_analyses(func, start_revision);
        result
    }

    /// Returns false if `budget` is 0, in which case the pass must not modify the function. Otherwise decrements
    /// `budget` and counts `rule`. Call it only for an optional rewrite that can no longer fail.
    #[must_use]
    pub fn fire(&mut self, rule: &'static str) -> bool {
        if self.budget == Some(0) {
            return false;
        }
        self.budget = self.budget.map(|budget| budget - 1);
        self.last_rewrite = Some((self.pass, rule));
        self.count_rewrite(rule);
        true
    }

    /// Counts a rewrite under `rule` without using `budget`, because the rewrite is required.
    pub fn count_rewrite(&mut self, rule: &'static str) {
        *self.rule_counts.entry((self.pass, rule)).or_default() += 1;
    }
}
