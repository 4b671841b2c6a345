//! A compilation unit: the functions that an order transforms together, and their memoized states.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use anyhow::{Result, anyhow};
use itertools::izip;
use mir::Function;
use passes::{Context, InputChecks, Pipeline, Segment};
use rustc_hash::FxHashMap;

use super::objective::Objective;
use super::search_space::SearchSpace;
use super::state_graph::{StateGraph, StateId};
use crate::llc::{Llc, Module};

/// The configuration and counters that all units share.
pub struct EvaluationContext<'a> {
    pub search_space: &'a SearchSpace,
    pub objective: Objective,
    pub llc: Option<&'a Llc>,
    /// Whether other orders are likely to branch from each state of an order, so that every state is worth caching.
    pub are_prefixes_shared: bool,
    /// The number of instructions processed by passes: a deterministic substitute for time.
    pub work_done: AtomicU64,
    /// The number of runs of an item on a function.
    pub pass_run_count: AtomicU64,
}

/// A file of the corpus.
pub struct CorpusFile {
    pub name: String,
    pub module: Module,
}

/// Functions that are transformed together: a single one, or all functions of a file if there are `llc:` steps.
pub struct CompilationUnit {
    pub file: Arc<CorpusFile>,
    pub graphs: Vec<StateGraph>,
    input_checks: Vec<InputChecks>,
    /// The instruction count of all functions, plus [`FUNCTION_WORK`] per function.
    pub size: u64,
    /// The error for each combination of function states and item that has failed.
    pub(super) rejections: FxHashMap<(Vec<StateId>, u8), Arc<str>>,
}

/// In work units: the overhead per function, the overhead per llc process, and llc's cost per instruction.
const FUNCTION_WORK: u64 = 20;
const LLC_START_WORK: u64 = 100_000;
const LLC_WORK_FACTOR: u64 = 40;

impl CompilationUnit {
    pub fn new(file: Arc<CorpusFile>, functions: Vec<Function>, item_count: usize) -> CompilationUnit {
        let size = functions.iter().map(|func| func.count_instrs() as u64 + FUNCTION_WORK).sum();
        let input_checks = functions.iter().map(InputChecks::compute).collect();
        let graphs = functions.into_iter().map(|func| StateGraph::new(func, item_count)).collect();
        CompilationUnit { file, graphs, input_checks, size, rejections: FxHashMap::default() }
    }

    /// Runs `pipeline` on `functions`, and returns the number of rewrites in each.
    pub(super) fn run_pipeline(
        &self,
        pipeline: &Pipeline,
        functions: &mut Vec<Function>,
        eval_context: &EvaluationContext,
    ) -> Result<Vec<u64>> {
        let mut rewrites = vec![0; functions.len()];
        eval_context.pass_run_count.fetch_add(functions.len() as u64, Ordering::Relaxed);
        pipeline.run_segments(&mut |segment| {
            let mut changed = false;
            let to_error = |diagnostic: &mir::Diagnostic| anyhow!("{}", diagnostic.message);
            match (segment, eval_context.llc) {
                (Segment::Native(native), _) => {
                    eval_context
                        .work_done
                        .fetch_add(self.size * native.collect_passes().len() as u64, Ordering::Relaxed);
                    for (func, rewrites, checks) in izip!(functions.iter_mut(), &mut rewrites, &self.input_checks) {
                        // A function from llc may differ from the input in what is checked.
                        let checks =
                            if eval_context.search_space.needs_llc() { InputChecks::default() } else { *checks };
                        let (mut context, revision) = (Context::from_input_checks(checks), func.revision());
                        native
                            .run_passes(func, &mut context, &mut ())
                            .map_err(|diagnostics| to_error(&diagnostics[0]))?;
                        *rewrites += context.rule_counts.values().sum::<u64>();
                        changed |= func.revision() != revision;
                    }
                }
                (Segment::Llc(_), None) => anyhow::bail!("llc: steps require an llc executable"),
                (Segment::Llc(passes), Some(llc)) => {
                    eval_context.work_done.fetch_add(LLC_START_WORK + LLC_WORK_FACTOR * self.size, Ordering::Relaxed);
                    functions
                        .iter()
                        .try_for_each(|func| passes[0].check_stage(func))
                        .map_err(|diagnostic| to_error(&diagnostic))?;
                    let new = llc.run_passes(&self.file.module, functions, &passes)?.functions;
                    changed = functions
                        .iter()
                        .zip(&new)
                        .any(|(old, new)| old.compute_fingerprint() != new.compute_fingerprint());
                    *functions = new;
                }
            }
            Ok(changed)
        })?;
        Ok(rewrites)
    }

    /// Runs `order` on copies of the input functions, bypassing the caches.
    pub fn apply_order(&self, order: &[u8], eval_context: &EvaluationContext) -> Result<Vec<Function>> {
        let mut functions = self.graphs.iter().map(|graph| graph.original.clone()).collect();
        self.run_pipeline(&eval_context.search_space.build_pipeline(order), &mut functions, eval_context)?;
        Ok(functions)
    }

    /// Returns the state of each function after `item`, if all those edges are known.
    pub(super) fn get_next_states(&self, states: &[StateId], item: u8) -> Option<Vec<StateId>> {
        self.graphs.iter().zip(states).map(|(graph, &state)| graph.get_next_state(state, item)).collect()
    }

    pub(super) fn evict_functions(&mut self, count: usize) {
        self.graphs.iter_mut().for_each(|graph| graph.evict_functions(count));
    }

    /// Limits each state graph to `max_cached_functions` functions and `max_states` states. Call only between batches.
    pub fn trim_caches(&mut self, max_cached_functions: usize, max_states: usize) {
        self.evict_functions(max_cached_functions);
        if self.graphs.iter_mut().fold(false, |was_reset, graph| was_reset | graph.reset_if_over_limit(max_states)) {
            self.rejections.clear();
        }
    }
}
