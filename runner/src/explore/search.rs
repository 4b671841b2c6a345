//! The search strategies, which select the orders to evaluate, and their termination conditions.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow, bail, ensure};
use fastrand::Rng;
use indicatif::ProgressBar;
use itertools::Itertools;
use rustc_hash::FxHashSet;

use super::backend::Backend;
use super::compilation_unit::EvaluationContext;
use super::corpus::Corpus;
use super::objective::{Measurement, Objective};
use super::search_space::{Order, SearchSpace};
use crate::llc::Llc;

/// How orders are selected.
#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Strategy {
    /// Exhaustive if that takes at most half of the budget, and otherwise search
    Auto,
    /// Every valid order, with no time limit
    Exhaustive,
    /// A seeded genetic search, which may repeat and omit passes
    Search,
    /// Only the explicit pipelines.
    #[value(skip)]
    Compare,
}

/// The limits and seed of a search.
pub struct SearchLimits<'a> {
    /// The start of the command, from which `budget` counts.
    pub start_time: Instant,
    pub budget: Duration,
    /// The maximum number of orders that a genetic search evaluates.
    pub max_orders: usize,
    pub seed: u64,
    pub interrupted: &'a AtomicBool,
}

/// The optional parts of the results.
pub struct ReportOptions<'a> {
    /// The number of top orders to report.
    pub top_order_count: usize,
    /// The backend that computes their final costs, for `--final`.
    pub backend: Option<Backend<'a>>,
    pub includes_diffs: bool,
}

/// Why a search ended.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum TerminationReason {
    /// All orders were evaluated.
    Complete,
    /// The best order did not improve for [`MAX_STALLED_GENERATIONS`], or no new order could be generated.
    Converged,
    /// The work budget or the order limit was reached.
    BudgetExhausted,
    /// The wall-clock deadline passed first, so the set of evaluated orders is not deterministic.
    Timeout {
        /// True if `--strategy=search` evaluates the same orders first.
        is_reproducible: bool,
    },
    Interrupted,
}

/// A successfully evaluated order.
pub struct ScoredOrder {
    pub order: Order,
    pub cost: u64,
    /// Equal for orders that produce identical code.
    pub fingerprint: u64,
}

/// A lower bound on the work units that one core completes per second. The time budget is converted to work, so that
/// the evaluated orders do not depend on the number of threads.
const WORK_PER_SECOND: f64 = 1e6;

/// The share of the budget that a search leaves for the check of the best order.
const VERIFICATION_SHARE: f64 = 0.25;
/// The time for which that check runs even if the budget is exhausted.
const MIN_VERIFICATION_TIME: Duration = Duration::from_secs(1);

/// The numbers of permutations of eight and of nine passes.
const MAX_AUTO_EXHAUSTIVE_ORDERS: usize = 40_320;
const MAX_ORDERS: usize = 362_880;

/// An interrupt discards the current batch, and a batch stores one cost per order and function.
const MAX_BATCH_SIZE: usize = 720;
const MAX_BATCH_COSTS: usize = 1_000_000;

const PARENT_COUNT: usize = 6;
const OFFSPRING_COUNT: usize = 24;
/// A search ends after this many generations in a row without a better order.
const MAX_STALLED_GENERATIONS: usize = 40;

/// The state and results of a search.
pub struct Search<'a> {
    pub(super) corpus: Corpus,
    pub(super) eval_context: EvaluationContext<'a>,
    pub(super) limits: SearchLimits<'a>,
    pub(super) report_options: ReportOptions<'a>,
    pub(super) baseline_measurements: Vec<Measurement>,
    /// The effective strategy; never `Auto` after the search.
    pub(super) strategy: Strategy,
    pub(super) termination_reason: TerminationReason,
    /// The first element is the baseline.
    pub(super) scored_orders: Vec<ScoredOrder>,
    /// For each function, the lowest cost under any order.
    pub(super) min_costs: Vec<u64>,
    /// The number of orders on which a pass or llc failed, and the first error.
    pub(super) rejections: (usize, Option<Arc<str>>),
    /// Warnings for the report.
    pub(super) notes: Vec<String>,
    visited_orders: FxHashSet<Order>,
    /// When the search must stop, so that the results are complete within the budget.
    deadline: Option<Instant>,
    progress: &'a ProgressBar,
}

impl<'a> Search<'a> {
    /// Evaluates orders of `search_space` on `corpus`.
    pub fn run_search(
        corpus: Corpus,
        (search_space, objective, llc): (&'a SearchSpace, Objective, Option<&'a Llc>),
        strategy: Strategy,
        limits: SearchLimits<'a>,
        report_options: ReportOptions<'a>,
        progress: &'a ProgressBar,
    ) -> Result<Search<'a>> {
        let eval_context = EvaluationContext {
            search_space,
            objective,
            llc,
            are_prefixes_shared: true,
            work_done: 0.into(),
            pass_run_count: 0.into(),
        };
        let (baseline_measurements, scored_orders, min_costs, rejections, notes, visited_orders) = Default::default();
        let termination_reason = TerminationReason::Complete;
        let mut search = Search {
            corpus,
            eval_context,
            limits,
            report_options,
            baseline_measurements,
            strategy,
            termination_reason,
            scored_orders,
            min_costs,
            rejections,
            notes,
            visited_orders,
            deadline: None,
            progress,
        };
        search.evaluate_baseline()?;
        search.termination_reason = match search.measure_baseline() {
            Err(_) if search.limits.interrupted.load(Ordering::Relaxed) => TerminationReason::Interrupted,
            result => result.and_then(|()| search.run_strategy())?,
        };
        Ok(search)
    }

    /// Measures the baseline, and sets the deadline so that measuring the top orders at that speed fits in the budget.
    /// The search keeps at least half of its time.
    fn measure_baseline(&mut self) -> Result<()> {
        let (start_time, search_run_count) = (Instant::now(), *self.eval_context.pass_run_count.get_mut());
        self.baseline_measurements = self.measure_order(&self.scored_orders[0].order, true)?;
        *self.eval_context.pass_run_count.get_mut() = search_run_count;
        if matches!(self.strategy, Strategy::Auto | Strategy::Search) {
            let measuring_time =
                start_time.elapsed().saturating_mul(self.report_options.top_order_count.try_into().unwrap_or(u32::MAX));
            let available_time = self.limits.budget.saturating_sub(self.limits.budget.mul_f64(VERIFICATION_SHARE));
            self.deadline = self.limits.start_time.checked_add(available_time - measuring_time.min(available_time / 2));
        }
        Ok(())
    }

    /// Returns the time after which the interpreter checks no more functions.
    pub(super) fn compute_verification_deadline(&self) -> Option<Instant> {
        let end_time = self.deadline.and(self.limits.start_time.checked_add(self.limits.budget))?;
        Some(end_time.max(Instant::now() + MIN_VERIFICATION_TIME))
    }

    /// Evaluates the baseline order, and removes the files on which it fails.
    fn evaluate_baseline(&mut self) -> Result<()> {
        let search_space = self.eval_context.search_space;
        let mut baseline = search_space.explicit_orders[0].clone();
        if self.strategy == Strategy::Compare {
            let create_order_error =
                |order: &Order, reason| anyhow!("impossible order {}: {reason}", search_space.format_order(order));
            search_space.explicit_orders.iter().try_for_each(|order| {
                search_space.validate_order(order).map_err(|reason| create_order_error(order, reason))
            })?;
        } else if let Err(reason) = search_space.validate_order(&baseline) {
            baseline = search_space
                .list_permutations(&baseline, 1)
                .pop()
                .ok_or_else(|| anyhow!("no order is possible: {reason}"))?;
            self.notes
                .push(format!("The specified order is invalid: {reason}. The nearest valid order is the baseline."));
        }
        let rejections = self.corpus.remove_rejected_files(&baseline, &self.eval_context);
        match &rejections[..] {
            [] => {}
            [first, ..] if self.corpus.units.is_empty() => {
                bail!("{} cannot run: {first}", search_space.format_order(&baseline))
            }
            [first, ..] => self.notes.push(format!(
                "{} file(s) are skipped, because the baseline order fails on them. The first is {first}",
                rejections.len()
            )),
        }
        self.evaluate_batch(vec![baseline], false)
            .map_err(|_| anyhow!("interrupted before the first order was scored"))?;
        ensure!(!self.scored_orders.is_empty(), "{}", self.rejections.1.as_deref().unwrap_or_default());
        Ok(())
    }

    fn run_strategy(&mut self) -> Result<TerminationReason> {
        let search_space = self.eval_context.search_space;
        let list_permutations = |limit: usize| search_space.list_permutations(&self.scored_orders[0].order, limit + 1);
        let result = match self.strategy {
            Strategy::Compare => {
                let result = self.evaluate_all_orders(search_space.explicit_orders.clone(), u64::MAX);
                self.rejections.1.as_ref().map_or(Ok(()), |reason| Err(anyhow!("a pipeline cannot run: {reason}")))?;
                result
            }
            Strategy::Exhaustive => {
                let orders = list_permutations(MAX_ORDERS);
                ensure!(orders.len() <= MAX_ORDERS, "there are more than {MAX_ORDERS} orders; use --strategy=search");
                self.evaluate_all_orders(orders, u64::MAX)
            }
            Strategy::Auto => {
                let orders = list_permutations(MAX_AUTO_EXHAUSTIVE_ORDERS);
                self.strategy = Strategy::Exhaustive;
                match (orders.len() <= MAX_AUTO_EXHAUSTIVE_ORDERS)
                    .then(|| self.evaluate_all_orders(orders, self.get_work_budget() / 2))
                {
                    None => self.run_genetic_search(),
                    // The search starts from the orders that the enumeration has evaluated.
                    Some(Err(TerminationReason::BudgetExhausted)) => {
                        self.run_genetic_search().map_err(|reason| match reason {
                            TerminationReason::Timeout { .. } => TerminationReason::Timeout { is_reproducible: false },
                            other => other,
                        })
                    }
                    Some(result) => result,
                }
            }
            Strategy::Search => self.run_genetic_search(),
        };
        Ok(result.err().unwrap_or(TerminationReason::Complete))
    }

    fn get_work_budget(&self) -> u64 {
        (self.limits.budget.as_secs_f64() * WORK_PER_SECOND) as u64
    }

    fn get_work_done(&self) -> u64 {
        self.eval_context.work_done.load(Ordering::Relaxed)
    }

    fn evaluate_all_orders(&mut self, orders: Vec<Order>, work_budget: u64) -> Result<(), TerminationReason> {
        let max_batch_size = (MAX_BATCH_COSTS / self.min_costs.len()).clamp(1, MAX_BATCH_SIZE);
        self.progress.set_length((orders.len() * self.corpus.units.len()) as u64);
        let (mut remaining_orders, mut batch_size) = (&orders[..], 1);
        while !remaining_orders.is_empty() {
            let work_before = self.get_work_done();
            if work_before > work_budget {
                return Err(TerminationReason::BudgetExhausted);
            }
            let batch = remaining_orders.split_off(..batch_size.min(remaining_orders.len())).unwrap_or_default();
            self.evaluate_batch(batch.to_vec(), true)?;
            // Grow the batch size while a batch takes less than one second of work.
            if self.get_work_done() - work_before < WORK_PER_SECOND as u64 {
                batch_size = (4 * batch_size).min(max_batch_size);
            }
        }
        Ok(())
    }

    /// Mutates the best orders of each generation, until a limit is reached or the search converges.
    fn run_genetic_search(&mut self) -> Result<(), TerminationReason> {
        self.strategy = Strategy::Search;
        // Few offspring become parents. Rerunning an `llc:` step would cost far more than a copy.
        self.eval_context.are_prefixes_shared = self.eval_context.search_space.needs_llc();
        self.progress.set_length(self.get_work_budget());
        let (search_space, baseline) = (self.eval_context.search_space, self.scored_orders[0].order.clone());
        let (mut rng, mut stalled_generations) = (Rng::with_seed(self.limits.seed), 0);
        let mut parents = self.select_top_orders(0..self.scored_orders.len(), PARENT_COUNT);
        while stalled_generations < MAX_STALLED_GENERATIONS {
            let remaining_order_count = self.limits.max_orders.saturating_sub(self.visited_orders.len());
            if remaining_order_count == 0 || self.get_work_done() > self.get_work_budget() {
                return Err(TerminationReason::BudgetExhausted);
            }
            let generate_child = |_| match rng.usize(..parents.len() + 1).min(rng.usize(..parents.len() + 3)) {
                rank if rank < parents.len() => {
                    search_space.mutate_order(&self.scored_orders[parents[rank]].order, 2 * baseline.len(), &mut rng)
                }
                _ => baseline.iter().copied().sorted_by_cached_key(|_| rng.u32(..)).collect(),
            };
            let attempts = 0..if baseline.is_empty() { 0 } else { 100 * OFFSPRING_COUNT };
            let children = attempts
                .map(generate_child)
                .filter(|order| !self.visited_orders.contains(order) && search_space.validate_order(order).is_ok());
            let children = children.unique().take(OFFSPRING_COUNT.min(remaining_order_count)).collect_vec();
            if children.is_empty() {
                break;
            }
            let (best, first_new) = (parents[0], self.scored_orders.len());
            self.evaluate_batch(children, true)?;
            parents =
                self.select_top_orders(parents.into_iter().chain(first_new..self.scored_orders.len()), PARENT_COUNT);
            stalled_generations = if parents[0] == best { stalled_generations + 1 } else { 0 };
        }
        Err(TerminationReason::Converged)
    }

    /// Returns the best `count` of `order_indices` that produce distinct code. Ties go to the shorter, then to the
    /// earlier order.
    pub(super) fn select_top_orders(&self, order_indices: impl Iterator<Item = usize>, count: usize) -> Vec<usize> {
        let ranked = order_indices
            .sorted_by_key(|&index| (self.scored_orders[index].cost, self.scored_orders[index].order.len(), index));
        let get_dedup_key = |&index: &usize| {
            (self.strategy == Strategy::Compare).then_some(index).ok_or(self.scored_orders[index].fingerprint)
        };
        ranked.unique_by(get_dedup_key).take(count).collect()
    }

    /// Evaluates the unvisited elements of `orders`. Records no result if an interrupt or timeout cancels the batch.
    fn evaluate_batch(&mut self, mut orders: Vec<Order>, is_cancelable: bool) -> Result<(), TerminationReason> {
        let order_count = orders.len() as u64;
        orders.retain(|order| self.visited_orders.insert(order.clone()));
        let (eval_context, interrupted, deadline) =
            (&self.eval_context, self.limits.interrupted, self.deadline.filter(|_| is_cancelable));
        let is_interrupted = || is_cancelable && interrupted.load(Ordering::Relaxed);
        let should_stop = || is_interrupted() || deadline.is_some_and(|deadline| Instant::now() > deadline);
        let (progress, strategy) = (self.progress, self.strategy);
        let update_progress = || match strategy {
            Strategy::Search => progress.set_position(eval_context.work_done.load(Ordering::Relaxed)),
            _ => progress.inc(order_count),
        };
        let Some(order_results) = self.corpus.evaluate_orders(&orders, eval_context, &should_stop, &update_progress)
        else {
            let timeout = TerminationReason::Timeout { is_reproducible: strategy == Strategy::Search };
            return Err(if is_interrupted() { TerminationReason::Interrupted } else { timeout });
        };
        for (order, order_result) in orders.into_iter().zip(order_results) {
            match order_result {
                Ok(order_result) => {
                    self.min_costs.resize(order_result.costs.len(), u64::MAX);
                    self.min_costs
                        .iter_mut()
                        .zip(&order_result.costs)
                        .for_each(|(min_cost, &cost)| *min_cost = cost.min(*min_cost));
                    self.scored_orders.push(ScoredOrder {
                        order,
                        cost: order_result.costs.iter().sum(),
                        fingerprint: order_result.fingerprint,
                    });
                }
                Err(reason) => self.rejections = (self.rejections.0 + 1, self.rejections.1.take().or(Some(reason))),
            }
        }
        if !progress.is_hidden()
            && let Some(best) = self.scored_orders.iter().map(|scored_order| scored_order.cost).min()
        {
            progress.set_message(format!(
                "{} orders, best {best}, baseline {}",
                self.scored_orders.len(),
                self.scored_orders[0].cost
            ));
        }
        Ok(())
    }

    /// Returns false if the genetic search omitted a baseline pass from `scored_order`, so that its cost does not
    /// reflect ordering alone.
    pub(super) fn contains_all_passes(&self, scored_order: &ScoredOrder) -> bool {
        self.strategy != Strategy::Search
            || self.scored_orders[0].order.iter().all(|item| scored_order.order.contains(item))
    }

    /// Returns the number of scored and rejected orders. Passing it as `--max-orders` reproduces a search.
    pub(super) fn count_evaluated_orders(&self) -> usize {
        self.scored_orders.len() + self.rejections.0
    }
}
