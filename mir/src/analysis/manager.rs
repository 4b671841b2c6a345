//! Caches analyses between passes, keyed by the revision of the function.

use std::fmt;
use std::sync::{Arc, OnceLock};

use super::exec::{ExecEpochs, ExecRegions, ExecWrites, NonzeroExec};
use super::{BlockFrequencies, DominatorTree, LoopInfo, PhysicalLiveness};
use crate::{Function, Instr};

/// The analyses that depend only on blocks and edges.
#[derive(Default)]
struct CfgAnalyses {
    dominators: OnceLock<DominatorTree>,
    post_dominators: OnceLock<DominatorTree>,
    loops: OnceLock<Arc<LoopInfo>>,
    frequencies: OnceLock<BlockFrequencies>,
}

/// The analyses that also depend on the defs of EXEC.
#[derive(Default)]
struct ExecAnalyses {
    writes: OnceLock<Arc<ExecWrites>>,
    regions: OnceLock<ExecRegions>,
    epochs: OnceLock<ExecEpochs>,
    nonzero: OnceLock<NonzeroExec>,
}

/// A handle to the analyses of one function, each computed on first use.
///
/// It does not borrow the function, so a pass can keep it across edits that preserve the analyses that the pass uses.
/// After any other edit, get a new one from the [`AnalysisManager`].
#[derive(Clone, Default)]
pub struct Analyses {
    cfg: Arc<CfgAnalyses>,
    exec: Arc<ExecAnalyses>,
    physical_liveness: Arc<OnceLock<PhysicalLiveness>>,
}

impl Analyses {
    /// Returns the dominator tree of `func`.
    pub fn get_dominators(&self, func: &Function) -> &DominatorTree {
        self.cfg.dominators.get_or_init(|| DominatorTree::compute(func))
    }

    /// Returns the post-dominator tree of `func`.
    pub fn get_post_dominators(&self, func: &Function) -> &DominatorTree {
        self.cfg.post_dominators.get_or_init(|| DominatorTree::compute_post_dominators(func))
    }

    /// Returns the block frequencies of `func`.
    pub fn get_frequencies(&self, func: &Function) -> &BlockFrequencies {
        self.cfg.frequencies.get_or_init(|| BlockFrequencies::compute(func, self.get_loops(func)))
    }

    /// Returns the natural loops of `func`.
    pub fn get_loops(&self, func: &Function) -> &Arc<LoopInfo> {
        self.cfg.loops.get_or_init(|| Arc::new(LoopInfo::compute(func, self.get_dominators(func))))
    }

    /// Returns the defs of EXEC in `func`.
    pub fn get_exec_writes(&self, func: &Function) -> &Arc<ExecWrites> {
        self.exec.writes.get_or_init(|| Arc::new(ExecWrites::compute(func)))
    }

    /// Returns the EXEC region tree of `func`.
    #[inline]
    pub fn get_exec_regions(&self, func: &Function) -> &ExecRegions {
        self.exec.regions.get_or_init(|| ExecRegions::compute(func, self.get_exec_writes(func)))
    }

    /// Returns the EXEC epochs and divergent loops of `func`.
    pub fn get_exec_epochs(&self, func: &Function) -> &ExecEpochs {
        self.exec.epochs.get_or_init(|| {
            let loops = Arc::clone(self.get_loops(func));
            ExecEpochs::compute(func, self.get_exec_writes(func), self.get_dominators(func), loops)
        })
    }

    /// Like [`ExecEpochs::preserves_vector_uses`], but computes the epochs only if the result can be false.
    #[inline]
    pub fn preserves_vector_uses(&self, reader: Instr) -> bool {
        !self.get_exec_writes(reader.func).has_unstructured_writes()
            || self.get_exec_epochs(reader.func).preserves_vector_uses(reader)
    }

    /// Returns the points of `func` at which EXEC is nonzero.
    pub fn get_nonzero_exec(&self, func: &Function) -> &NonzeroExec {
        self.exec.nonzero.get_or_init(|| NonzeroExec::compute(func, Arc::clone(self.get_exec_writes(func))))
    }

    /// Returns the physical registers that are live into and out of each block of `func`.
    pub fn get_physical_liveness(&self, func: &Function) -> &PhysicalLiveness {
        self.physical_liveness.get_or_init(|| PhysicalLiveness::compute(func))
    }
}

/// The revisions of the function for which each group of [`Analyses`] is valid.
#[derive(Clone, Copy)]
struct Revisions {
    cfg: u64,
    exec: u64,
    physical_liveness: u64,
}

impl Revisions {
    fn from_function(func: &Function) -> Revisions {
        Revisions { cfg: func.cfg_revision(), exec: func.revision(), physical_liveness: func.revision() }
    }
}

/// Provides [`Analyses`], and discards those that an edit may have invalidated.
///
/// Revisions of different functions are not comparable, so the default manager caches nothing.
#[derive(Default)]
pub struct AnalysisManager {
    cache: Option<(Analyses, Revisions)>,
}

impl AnalysisManager {
    /// Returns a manager that caches the analyses of `func`. It must not be used with another function.
    pub fn from_function(func: &Function) -> AnalysisManager {
        AnalysisManager { cache: Some((Analyses::default(), Revisions::from_function(func))) }
    }

    /// Returns the analyses for the current revision of `func`.
    pub fn get_analyses(&mut self, func: &Function) -> Analyses {
        let Some((analyses, cached)) = &mut self.cache else { return Analyses::default() };
        let current = Revisions::from_function(func);
        if cached.cfg != current.cfg {
            analyses.cfg = Arc::default();
        }
        if cached.exec != current.exec {
            analyses.exec = Arc::default();
        }
        if cached.physical_liveness != current.physical_liveness {
            analyses.physical_liveness = Arc::default();
        }
        *cached = current;
        analyses.clone()
    }

    /// Declares that the edits to `func` since `start_revision` changed no def of EXEC. This has no effect if they
    /// changed the CFG.
    pub fn preserve_exec_analyses(&mut self, func: &Function, start_revision: u64) {
        if let Some((_, cached)) = &mut self.cache
            && (cached.cfg, cached.exec) == (func.cfg_revision(), start_revision)
        {
            cached.exec = func.revision();
        }
    }
}

/// A clone caches nothing, because it may be used with another function.
impl Clone for AnalysisManager {
    fn clone(&self) -> AnalysisManager {
        AnalysisManager::default()
    }
}

impl fmt::Debug for AnalysisManager {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.debug_struct("AnalysisManager").finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::syntax::{TargetOptions, parse_functions};

    fn parse_function() -> Function {
        let text = "name: f\nbody: |\n  bb.0:\n    S_NOP 0\n    S_NOP 1\n  bb.1:\n    S_ENDPGM 0\n";
        parse_functions(text, &TargetOptions::new("gfx900", "")).unwrap().remove(0)
    }

    fn erase_first_instr(func: &mut Function) {
        func.erase(func.collect_instr_ids()[0]);
    }

    fn remove_edge(func: &mut Function) {
        func.set_successors(func.get_entry_block().unwrap(), &[]);
    }

    /// Returns whether the CFG analyses, the EXEC analyses and liveness are still cached after `edit`.
    fn list_cached_groups(edit: fn(&mut Function), preserves_exec: bool) -> [bool; 3] {
        let mut func = parse_function();
        let mut manager = AnalysisManager::from_function(&func);
        let (old, start_revision) = (manager.get_analyses(&func), func.revision());
        edit(&mut func);
        if preserves_exec {
            manager.preserve_exec_analyses(&func, start_revision);
        }
        let new = manager.get_analyses(&func);
        [
            Arc::ptr_eq(&old.cfg, &new.cfg),
            Arc::ptr_eq(&old.exec, &new.exec),
            Arc::ptr_eq(&old.physical_liveness, &new.physical_liveness),
        ]
    }

    #[test]
    fn discards_only_invalidated_analyses() {
        assert_eq!(list_cached_groups(|_| {}, false), [true, true, true]);
        assert_eq!(list_cached_groups(erase_first_instr, false), [true, false, false]);
        assert_eq!(list_cached_groups(erase_first_instr, true), [true, true, false]);
        assert_eq!(list_cached_groups(remove_edge, true), [false, false, false]);
    }

    #[test]
    fn does_not_preserve_analyses_that_were_already_stale() {
        let mut func = parse_function();
        let mut manager = AnalysisManager::from_function(&func);
        let old = manager.get_analyses(&func);
        erase_first_instr(&mut func);
        let start_revision = func.revision();
        erase_first_instr(&mut func);
        manager.preserve_exec_analyses(&func, start_revision);
        assert!(!Arc::ptr_eq(&old.exec, &manager.get_analyses(&func).exec));
    }

    #[test]
    fn caches_nothing_in_a_default_or_cloned_manager() {
        let func = parse_function();
        for mut manager in [AnalysisManager::default(), AnalysisManager::from_function(&func).clone()] {
            assert!(!Arc::ptr_eq(&manager.get_analyses(&func).cfg, &manager.get_analyses(&func).cfg));
        }
    }
}
