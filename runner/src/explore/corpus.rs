//! The set of functions on which orders are evaluated.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use itertools::Itertools;
use mir::Function;
use rayon::prelude::*;

use super::compilation_unit::{CompilationUnit, CorpusFile, EvaluationContext};
use super::scheduler::{OrderResult, combine_fingerprints};
use super::search_space::{Order, SearchSpace};
use super::state_graph::StateGraph;
use crate::Session;
use crate::input::{Input, Source, TargetFlags};
use crate::llc::{Llc, LlcProgram, Module};
use crate::release::ReleaseSelection;

/// Cache limits between batches, over all units: instructions in cached functions, and state graph edges.
const MAX_IDLE_CACHED_INSTRS: u64 = 1_000_000;
const MAX_IDLE_EDGES: usize = 8_000_000;

pub struct Corpus {
    pub(super) units: Vec<CompilationUnit>,
}

impl Corpus {
    /// Parses `sources`. `program` is required if `search_space` has `llc:NAME` steps. With it, all files have the release
    /// of the first, whose llc is returned.
    pub fn parse_sources(
        sources: Vec<Source>,
        mut target: TargetFlags,
        search_space: &SearchSpace,
        program: Option<&LlcProgram>,
        session: &mut Session,
    ) -> Result<(Corpus, Option<Llc>)> {
        let (mut units, mut found_llc) = (Vec::new(), None);
        for source in sources {
            let input = Input::from_source(&source, &target, session)?;
            if let Some(program) = program.filter(|_| found_llc.is_none()) {
                let release = input.target.release;
                found_llc = Some(program.find_llc(release)?);
                target.selection.get_or_insert_with(|| ReleaseSelection::from_argument(release, &source.name));
            }
            let (mut module, mut functions) = (Module::from_input(&input), input.map_functions(Ok)?);
            let llc = found_llc.as_ref().filter(|_| search_space.needs_llc() && !functions.is_empty());
            if let Some(llc) = llc {
                // Metadata numbering is stable after one round trip through llc, so all states can share one module.
                let printed = llc.transform_functions(&module, &functions, &["-run-pass=none"]);
                let printed = printed.with_context(|| format!("in {}", source.name))?;
                (module, functions) = (printed.module, printed.functions);
            }
            let file = Arc::new(CorpusFile { name: source.name.clone(), module });
            let groups =
                if llc.is_some() { vec![functions] } else { functions.into_iter().map(|func| vec![func]).collect() };
            units.extend(
                groups.into_iter().map(|group| CompilationUnit::new(file.clone(), group, search_space.items.len())),
            );
        }
        ensure!(!units.is_empty(), "there is no machine function in the input");
        Ok((Corpus { units }, found_llc))
    }

    pub(super) fn iter_graphs(&self) -> impl Iterator<Item = &StateGraph> {
        self.units.iter().flat_map(|unit| &unit.graphs)
    }

    /// Iterates over the input functions.
    pub fn iter_functions(&self) -> impl Iterator<Item = &Function> {
        self.iter_graphs().map(|graph| &graph.original)
    }

    /// Iterates over the units, grouped by file.
    pub(super) fn iter_files(&self) -> impl Iterator<Item = &[CompilationUnit]> {
        self.units.chunk_by(|a, b| Arc::ptr_eq(&a.file, &b.file))
    }

    /// Removes the files on which `order` fails, and returns the error for each.
    pub(super) fn remove_rejected_files(&mut self, order: &Order, eval_context: &EvaluationContext) -> Vec<Arc<str>> {
        let orders = std::slice::from_ref(order);
        let find_rejection = |unit: &mut CompilationUnit| {
            let rejection = unit
                .evaluate_orders(orders, eval_context, &|| false)
                .and_then(|mut order_results| order_results.pop()?.err());
            unit.trim_caches(1, usize::MAX);
            Some((unit.file.clone(), rejection?))
        };
        let rejections: Vec<_> = self.units.par_iter_mut().filter_map(find_rejection).collect();
        let rejected_files: rustc_hash::FxHashSet<_> =
            rejections.iter().map(|rejection| Arc::as_ptr(&rejection.0)).collect();
        self.units.retain(|unit| !rejected_files.contains(&Arc::as_ptr(&unit.file)));
        rejections.into_iter().dedup_by(|a, b| Arc::ptr_eq(&a.0, &b.0)).map(|rejection| rejection.1).collect()
    }

    /// Returns the result of each of `orders` over all functions, or its error. Returns `None` if `should_stop` returns
    /// true before completion. Calls `report_progress` after each unit.
    pub(super) fn evaluate_orders(
        &mut self,
        orders: &[Order],
        eval_context: &EvaluationContext,
        should_stop: &(dyn Fn() -> bool + Sync),
        report_progress: &(dyn Fn() + Sync),
    ) -> Option<Vec<Result<OrderResult, Arc<str>>>> {
        let max_cached_functions = MAX_IDLE_CACHED_INSTRS / self.units.iter().map(|unit| unit.size).sum::<u64>();
        let max_states =
            (MAX_IDLE_EDGES / (self.iter_graphs().count() * eval_context.search_space.items.len().max(1))).max(64);
        let evaluate_unit = |unit: &mut CompilationUnit| {
            let order_results = unit.evaluate_orders(orders, eval_context, should_stop);
            unit.trim_caches(max_cached_functions as usize, max_states);
            report_progress();
            order_results
        };
        let results_by_unit: Vec<_> =
            self.units.par_iter_mut().with_max_len(1).map(evaluate_unit).collect::<Option<_>>()?;
        let mut totals =
            orders.iter().map(|_| Ok(OrderResult { costs: Default::default(), fingerprint: 0 })).collect_vec();
        for order_results in results_by_unit {
            for (total, order_result) in totals.iter_mut().zip(order_results) {
                match (&mut *total, order_result) {
                    (Ok(total), Ok(order_result)) => {
                        total.costs.extend(order_result.costs);
                        total.fingerprint = combine_fingerprints(total.fingerprint, order_result.fingerprint);
                    }
                    (Ok(_), Err(reason)) => *total = Err(reason),
                    (Err(_), _) => {}
                }
            }
        }
        // SIGINT also terminates llc, and that failure must not be reported as a rejected order.
        (!should_stop()).then_some(totals)
    }
}
