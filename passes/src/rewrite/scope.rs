//! The read-only state that all parts of the rewriter share.

use std::fmt::Display;

use mir::analysis::{Analyses, ExecRegions};
use mir::target::Subtarget;
use mir::{Function, Instr};

/// A root instruction, the analyses of its function, and the names under which rejections are logged.
pub(crate) struct Scope<'a> {
    pub(super) func: &'a Function,
    pub(super) root: Instr<'a>,
    pub(super) analyses: &'a Analyses,
    pub(super) pass: &'static str,
    pub(super) rule: &'static str,
}

impl Scope<'_> {
    pub(super) fn subtarget(&self) -> &Subtarget {
        &self.func.subtarget
    }

    pub(super) fn get_exec_regions(&self) -> &ExecRegions {
        self.analyses.get_exec_regions(self.func)
    }

    /// Logs `reason` for `-debug-only` and returns `None`.
    pub(super) fn reject_rewrite<T>(&self, reason: impl Display) -> Option<T> {
        let Scope { pass, rule, root, .. } = *self;
        log::debug!(target: pass, "{rule} declines `{root}`: {reason}");
        None
    }

    /// Rejects with `reason` unless `condition` is true.
    pub(super) fn require_condition(&self, condition: bool, reason: impl Display) -> Option<()> {
        if condition { Some(()) } else { self.reject_rewrite(reason) }
    }
}
