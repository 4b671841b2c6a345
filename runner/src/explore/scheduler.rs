//! Evaluates a batch of orders on one compilation unit, by scheduling a job for each cache miss.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use itertools::{Itertools, izip};
use rayon::prelude::*;
use rustc_hash::FxHashSet;
use smallvec::SmallVec;

use super::compilation_unit::{CompilationUnit, EvaluationContext};
use super::cursor::OrderCursor;
use super::search_space::Order;
use super::state_graph::StateId;

/// The number of jobs per scheduling round. It affects cache contents, so it must not depend on the thread count.
const MAX_CONCURRENT_JOBS: usize = 32;

/// The maximum number of instructions in the cached functions of a unit during a batch.
const MAX_ACTIVE_CACHED_INSTRS: u64 = 500_000;

/// The result of an order on a set of functions.
pub struct OrderResult {
    /// The cost of each function.
    pub costs: SmallVec<u64, 2>,
    /// Equal for orders that produce identical code.
    pub fingerprint: u64,
}

impl CompilationUnit {
    /// Returns the result or error of each of `orders`, or `None` if `should_stop` returns true before completion.
    pub fn evaluate_orders(
        &mut self,
        orders: &[Order],
        eval_context: &EvaluationContext,
        should_stop: &(dyn Fn() -> bool + Sync),
    ) -> Option<Vec<Result<OrderResult, Arc<str>>>> {
        let mut cursors = orders
            .iter()
            .map(|order| OrderCursor::new(order, self.graphs.len(), eval_context.search_space))
            .collect_vec();
        eval_context.work_done.fetch_add((orders.len() * self.graphs.len()) as u64, Ordering::Relaxed);
        let mut pending = (0..cursors.len()).collect_vec();
        loop {
            // Schedule earlier orders first. This depth-first traversal keeps the working set of functions small.
            let (mut jobs, mut scheduled_misses) = (Vec::new(), FxHashSet::default());
            pending.retain(|&index| {
                if jobs.len() == MAX_CONCURRENT_JOBS {
                    return true;
                }
                let cursor = &mut cursors[index];
                let is_blocked = self.advance_cursor(cursor);
                if is_blocked
                    && self
                        .iter_cache_misses(cursor)
                        .fold(false, |is_new, cache_miss| is_new | scheduled_misses.insert(cache_miss))
                {
                    jobs.push(index);
                }
                is_blocked
            });
            if jobs.is_empty() {
                break;
            }
            // A job may also run the items that follow its first one, unless another job runs them in the same state.
            let count_claimed_items = |&index: &usize| {
                let OrderCursor { remaining_items, states, .. } = &cursors[index];
                let claim_item = |&&item: &&u8| {
                    self.get_next_states(states, item).is_some() || scheduled_misses.insert((0, states[0], Some(item)))
                };
                (index, 1 + remaining_items.iter().skip(1).take_while(claim_item).count())
            };
            let results: Option<Vec<_>> = jobs
                .iter()
                .map(count_claimed_items)
                .collect_vec()
                .into_par_iter()
                .with_max_len(1)
                .map(|(index, item_count)| {
                    (!should_stop()).then(|| self.run_job(&cursors[index], item_count, eval_context, should_stop))
                })
                .collect();
            jobs.iter().zip(results?).for_each(|(&index, result)| self.record_job_result(&mut cursors[index], result));
            self.evict_functions((MAX_ACTIVE_CACHED_INSTRS / self.size).max(2) as usize);
        }
        let get_order_result = |cursor: OrderCursor| {
            let final_states = || self.graphs.iter().zip(&cursor.states);
            let combined_fingerprint = final_states().fold(0, |combined_fingerprint, (graph, &state)| {
                combine_fingerprints(combined_fingerprint, graph.get_fingerprint(state))
            });
            let costs = final_states().filter_map(|(graph, &state)| graph.get_cost(state)).collect();
            cursor.rejection.map_or(Ok(OrderResult { costs, fingerprint: combined_fingerprint }), Err)
        };
        Some(cursors.into_iter().map(get_order_result).collect())
    }

    /// Advances `cursor` along known edges. Returns true if it stops at a cache miss.
    fn advance_cursor(&self, cursor: &mut OrderCursor) -> bool {
        while cursor.rejection.is_none() && self.iter_cache_misses(cursor).next().is_none() {
            if cursor.peek_item().is_none() {
                return false;
            }
            cursor.consume_item(&self.graphs);
        }
        if cursor.rejection.is_none()
            && !self.rejections.is_empty()
            && let Some(item) = cursor.peek_item()
        {
            cursor.rejection = self.rejections.get(&(cursor.states.to_vec(), item)).cloned();
        }
        cursor.rejection.is_none()
    }

    /// Iterates over the missing edges that block `cursor`, or at the end of its order over the missing costs, as
    /// `(function index, state, item)`.
    fn iter_cache_misses(&self, cursor: &OrderCursor) -> impl Iterator<Item = (usize, StateId, Option<u8>)> {
        let item = cursor.peek_item();
        izip!(0.., &self.graphs, &cursor.states).filter_map(move |(index, graph, &state)| {
            let is_known =
                item.map_or(graph.get_cost(state).is_some(), |item| graph.get_next_state(state, item).is_some());
            (!is_known).then_some((index, state, item))
        })
    }
}

/// Appends the fingerprint `next` to the sequence whose hash is `combined_fingerprint`.
pub fn combine_fingerprints(combined_fingerprint: u64, next: u64) -> u64 {
    std::hash::BuildHasher::hash_one(&rustc_hash::FxBuildHasher, (combined_fingerprint, next))
}
