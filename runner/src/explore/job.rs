//! A job: the pass runs that compute the missing edges or costs in front of one cursor.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::Result;
use itertools::Itertools;
use mir::Function;

use super::compilation_unit::{CompilationUnit, EvaluationContext};
use super::cursor::OrderCursor;
use super::state_graph::{INITIAL_STATE, ItemOutput, StateId};

/// The result of one job. Costs, outputs and functions have one element per function.
pub(super) enum JobResult {
    Costs(Vec<u64>),
    Path(Path),
}

/// Consecutive edges from the states of a cursor.
#[derive(Default)]
pub(super) struct Path {
    /// The functions before the first step, if they were not cached.
    first_functions: Option<Vec<Function>>,
    /// Each item with its outputs, of which there are none if it changed nothing.
    steps: Vec<(u8, Vec<ItemOutput>)>,
    /// The functions after the last step, unless the next item failed on them.
    last_functions: Option<Vec<Function>>,
}

impl CompilationUnit {
    /// Recomputes the functions after `order`, whose edges must be known, from the last cached states on its path. Also
    /// returns whether that ran any item.
    fn reconstruct_functions(&self, order: &[u8], eval_context: &EvaluationContext) -> Result<(Vec<Function>, bool)> {
        let mut path = vec![vec![INITIAL_STATE; self.graphs.len()]];
        for &item in order {
            path.extend(self.get_next_states(&path[path.len() - 1], item));
        }
        let get_cached_functions = |states: &Vec<StateId>| -> Option<Vec<&Function>> {
            self.graphs.iter().zip(states).map(|(graph, &state)| graph.get_cached_function(state)).collect()
        };
        let (depth, cached_functions) = path
            .iter()
            .enumerate()
            .rev()
            .find_map(|(depth, states)| Some((depth, get_cached_functions(states)?)))
            .unzip();
        let mut functions = cached_functions.into_iter().flatten().map(Function::clone_for_editing).collect();
        for &item in &order[depth.unwrap_or(0)..] {
            self.run_pipeline(&eval_context.search_space.get_item(item).pipeline, &mut functions, eval_context)?;
        }
        Ok((functions, depth != Some(order.len())))
    }

    /// Computes the edges or costs that block `cursor`. It runs at most `item_count` items in the cursor's own states.
    pub(super) fn run_job(
        &self,
        cursor: &OrderCursor,
        item_count: usize,
        eval_context: &EvaluationContext,
        should_stop: &(dyn Fn() -> bool + Sync),
    ) -> Result<JobResult> {
        let (mut functions, was_evicted) = self.reconstruct_functions(&cursor.applied_items, eval_context)?;
        if cursor.peek_item().is_none() {
            eval_context.work_done.fetch_add(self.size, Ordering::Relaxed);
            return Ok(JobResult::Costs(
                functions.into_iter().map(|func| eval_context.objective.compute_cost(func)).collect(),
            ));
        }
        let mut path = Path { first_functions: was_evicted.then(|| functions.clone()), ..Path::default() };
        // Copying the functions costs as much as a pass, so the next item reuses them while nothing else needs them.
        let mut is_in_new_state = false;
        for (position, &item) in cursor.remaining_items.iter().enumerate() {
            match self.get_next_states(&cursor.states, item) {
                _ if is_in_new_state => {}
                _ if position >= item_count => break,
                Some(states) if states[..] == cursor.states[..] => continue,
                Some(_) => break,
                None => {}
            }
            let pipeline = &eval_context.search_space.get_item(item).pipeline;
            let revisions = functions.iter().map(Function::revision).collect_vec();
            let rewrites = match self.run_pipeline(pipeline, &mut functions, eval_context) {
                // The job that starts with this item reports its error.
                Err(_) if !path.steps.is_empty() => return Ok(JobResult::Path(path)),
                result => result?,
            };
            if !pipeline.requires_llc() && functions.iter().map(Function::revision).eq(revisions) {
                path.steps.push((item, Vec::new()));
                continue;
            }
            let outputs = functions.iter().map(Function::compute_fingerprint).zip(rewrites).collect_vec();
            is_in_new_state = self.graphs.iter().zip(&outputs).all(|(graph, output)| !graph.has_state(output.0));
            path.steps.push((item, outputs));
            if !is_in_new_state || eval_context.are_prefixes_shared || should_stop() {
                break;
            }
        }
        Ok(JobResult::Path(Path { last_functions: Some(functions), ..path }))
    }

    pub(super) fn record_job_result(&mut self, cursor: &mut OrderCursor, result: Result<JobResult>) {
        let source_states = self.graphs.iter_mut().zip(&cursor.states);
        match result {
            Ok(JobResult::Costs(costs)) => {
                source_states.zip(costs).for_each(|((graph, &state), cost)| graph.set_cost(state, cost))
            }
            Ok(JobResult::Path(Path { first_functions, steps, last_functions })) => {
                let [mut first_functions, mut last_functions] =
                    [first_functions, last_functions].map(|functions| functions.into_iter().flatten());
                for (index, (graph, &first_state)) in source_states.enumerate() {
                    graph.cache_function(first_state, first_functions.next());
                    let last_state = steps.iter().fold(first_state, |state, (item, outputs)| {
                        graph.add_edge(state, *item, outputs.get(index).copied())
                    });
                    graph.cache_function(last_state, last_functions.next());
                }
            }
            Err(error) => {
                let reason: Arc<str> = format!("{}: {error:#}", self.file.name).into();
                self.rejections.extend(cursor.peek_item().map(|item| ((cursor.states.to_vec(), item), reason.clone())));
                cursor.rejection = Some(reason);
            }
        }
    }
}
