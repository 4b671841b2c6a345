//! Proofs that one node refines another: by their structure, by congruence, or with the solver.

use std::time::Instant;

use rustc_hash::{FxHashMap, FxHashSet};

use super::cone::{Cone, ConeLimits};
use super::encode::Encoder;
use super::failure::Obligation;
use super::history::History;
use crate::equivalence::symbolic::graph::{FunctionClass, Graph, NodeId, NodeKind};
use crate::equivalence::symbolic::solver::{
    Satisfiability, SolverLimits, Term, TermArena, check_satisfiability, format_query,
};

/// The cones that are tried in turn. Most rewrites are local, and a few depend on the known bits of their sources.
const CONE_LIMITS: [ConeLimits; 4] = [
    ConeLimits { private_depth: 3, shared_depth: 0, node_count: 40 },
    ConeLimits { private_depth: 5, shared_depth: 1, node_count: 80 },
    ConeLimits { private_depth: 8, shared_depth: 3, node_count: 160 },
    ConeLimits { private_depth: 14, shared_depth: 8, node_count: 500 },
];

/// The maximum number of cases into which one comparison of merges is split, and their maximum nesting.
const MAX_CASE_COUNT: u32 = 20_000;
const MAX_CASE_DEPTH: u32 = 400;
/// The maximum number of nested congruence steps.
const MAX_CONGRUENCE_DEPTH: u32 = 12;

/// The strength of a proved [`Obligation`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Refinement {
    /// The values may differ in the bits that the expected one leaves undefined.
    Inexact,
    Exact,
}

/// The importance of an obligation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Effort {
    /// It is a guess with little evidence.
    Minimal,
    /// It is a guess, and a later obligation may succeed without it.
    Speculative,
    /// The proof fails without it.
    Required,
}

#[derive(Clone, Copy)]
enum QueryResult {
    Proved(Refinement),
    NotProved,
    LimitReached,
}

pub(crate) struct RefinementChecker {
    pub(super) history: History,
    pub deadline: Instant,
    /// The queries in SMT-LIB, if they are recorded.
    pub queries: Option<Vec<String>>,
    query_results: FxHashMap<(Cone, Effort), QueryResult>,
    /// A success is not cached, because a later [`History`] may invalidate it.
    failures: FxHashSet<(Obligation, Effort)>,
}

impl RefinementChecker {
    pub fn new(deadline: Instant, records_queries: bool) -> RefinementChecker {
        let (history, query_results, failures) = Default::default();
        RefinementChecker { history, deadline, queries: records_queries.then(Vec::new), query_results, failures }
    }

    /// Forgets everything that refers to the nodes of a graph.
    pub fn clear_nodes(&mut self) {
        (self.history, self.failures) = Default::default();
    }

    pub fn is_past_deadline(&self) -> bool {
        Instant::now() > self.deadline
    }

    pub(super) fn prove_obligation(
        &mut self,
        graph: &mut Graph,
        obligation: Obligation,
        effort: Effort,
    ) -> Option<Refinement> {
        self.prove_to_depth(graph, obligation, effort, MAX_CONGRUENCE_DEPTH)
    }

    fn prove_to_depth(
        &mut self,
        graph: &mut Graph,
        obligation: Obligation,
        effort: Effort,
        depth: u32,
    ) -> Option<Refinement> {
        let context = obligation.context;
        let [actual, expected] =
            [obligation.actual, obligation.expected].map(|value| graph.resolve_merges(value, context));
        let obligation = Obligation { context, actual, expected };
        if let Some([actual, expected]) = graph.split_lane_masks([actual, expected]) {
            let context = graph.compute_uniform_factor(context);
            return self.prove_to_depth(graph, Obligation { context, actual, expected }, effort, depth);
        }
        if graph[actual].width != graph[expected].width || self.failures.contains(&(obligation, effort)) {
            return None;
        }
        // The solver cannot see into other lanes, which lane mask logic often depends on.
        let prefers_congruence = match graph[actual].kind {
            NodeKind::Load(_) | NodeKind::Function { .. } | NodeKind::And | NodeKind::Not => true,
            kind => kind.is_cross_lane() || graph.get_properties(actual).is_lane_mask,
        };
        let allows_congruence = effort == Effort::Required || graph[actual].kind == NodeKind::Merge;
        let result = prove_by_cases(graph, obligation)
            .or_else(|| {
                self.prove_by_congruence(
                    graph,
                    obligation,
                    effort,
                    depth.checked_sub(1).filter(|_| prefers_congruence)?,
                )
            })
            .or_else(|| self.prove_with_solver(graph, obligation, effort))
            .or_else(|| {
                self.prove_by_congruence(
                    graph,
                    obligation,
                    effort.min(Effort::Speculative),
                    depth.checked_sub(1).filter(|_| allows_congruence && !prefers_congruence)?,
                )
            });
        self.failures.extend(result.is_none().then_some((obligation, effort)));
        result
    }

    /// Proves that two nodes of the same kind have equal operands.
    fn prove_by_congruence(
        &mut self,
        graph: &mut Graph,
        obligation: Obligation,
        effort: Effort,
        depth: u32,
    ) -> Option<Refinement> {
        let (actual, expected) = (graph[obligation.actual].clone(), graph[obligation.expected].clone());
        let is_suitable = match actual.kind {
            NodeKind::Variable(_) | NodeKind::Constant(_) | NodeKind::Decision | NodeKind::Event { .. } => false,
            NodeKind::Function { class: FunctionClass::Frozen { .. }, .. } => false,
            NodeKind::Merge => actual.operands[0] == *expected.operands.first()?,
            _ => true,
        };
        (is_suitable && actual.kind == expected.kind && actual.operands.len() == expected.operands.len())
            .then_some(())?;
        let context = match actual.kind {
            NodeKind::Function { class: FunctionClass::History, .. } => NodeId::TRUE,
            kind if kind.is_cross_lane() => graph.compute_uniform_factor(obligation.context),
            _ => obligation.context,
        };
        let has_lane_condition =
            actual.kind.is_cross_lane() && matches!(actual.kind, NodeKind::ReadFirstLane | NodeKind::Function { .. });
        let mut result = Refinement::Exact;
        for (index, (&actual_operand, &expected_operand)) in actual.operands.iter().zip(&expected.operands).enumerate()
        {
            let operand_context = match (actual.kind, index) {
                (NodeKind::Merge, 2) => graph.subtract_condition(context, actual.operands[0]),
                (_, 1..) if has_lane_condition || actual.kind == NodeKind::Merge => {
                    graph.intersect_conditions(context, actual.operands[0])
                }
                _ => context,
            };
            result = result.min(self.prove_to_depth(
                graph,
                Obligation::new(operand_context, actual_operand, expected_operand),
                effort,
                depth,
            )?);
        }
        Some(result)
    }

    fn prove_with_solver(&mut self, graph: &Graph, obligation: Obligation, effort: Effort) -> Option<Refinement> {
        for &limits in &CONE_LIMITS[..if effort == Effort::Minimal { 2 } else { CONE_LIMITS.len() }] {
            (!self.is_past_deadline()).then_some(())?;
            let key = (Cone::new(graph, obligation, limits, &self.history), effort);
            let result = self.query_results.get(&key).copied().unwrap_or_else(|| self.solve_cone(&key.0, effort));
            self.query_results.insert(key, result);
            match result {
                QueryResult::Proved(refinement) => return Some(refinement),
                QueryResult::NotProved => {}
                QueryResult::LimitReached => break,
            }
        }
        None
    }

    fn solve_cone(&mut self, cone: &Cone, effort: Effort) -> QueryResult {
        let arena = TermArena::default();
        let encoder = Encoder::new(&arena, cone);
        let conflict_count = match effort {
            Effort::Minimal => 300,
            Effort::Speculative => 3000,
            Effort::Required => 100_000,
        };
        let mut is_unsatisfiable = |formula| match self.solve_formula(formula, &[], conflict_count) {
            Satisfiability::Unsatisfiable => Ok(true),
            Satisfiability::Satisfiable(_) => Ok(false),
            Satisfiability::LimitReached => Err(QueryResult::LimitReached),
        };
        let (exact, inexact) = (encoder.build_difference(true), encoder.build_difference(false));
        let mut classify_cone = || {
            let refinement = match () {
                _ if is_unsatisfiable(exact)? => Refinement::Exact,
                _ if inexact != exact && is_unsatisfiable(inexact)? => Refinement::Inexact,
                _ => return Ok(QueryResult::NotProved),
            };
            Ok(if is_unsatisfiable(encoder.build_new_poison())? {
                QueryResult::Proved(refinement)
            } else {
                QueryResult::NotProved
            })
        };
        classify_cone().unwrap_or_else(|result| result)
    }

    /// Runs the solver on `formula` for at most `conflict_count` conflicts, and records the query.
    pub fn solve_formula(&mut self, formula: Term, requested_terms: &[Term], conflict_count: u64) -> Satisfiability {
        let result =
            check_satisfiability(formula, requested_terms, SolverLimits { conflict_count, deadline: self.deadline });
        if let Some(queries) = self.queries.as_mut().filter(|_| formula.as_constant().is_none()) {
            queries.push(format_query(formula, &result));
        }
        result
    }
}

/// Proves `obligation` if the two values are the same node in each case of their merges.
pub(super) fn prove_by_cases(graph: &mut Graph, obligation: Obligation) -> Option<Refinement> {
    let mut remaining_cases = MAX_CASE_COUNT;
    (graph[obligation.actual].width == graph[obligation.expected].width).then_some(())?;
    split_cases(graph, obligation, MAX_CASE_DEPTH, &mut remaining_cases)
}

fn split_cases(graph: &mut Graph, obligation: Obligation, depth: u32, remaining_cases: &mut u32) -> Option<Refinement> {
    let context = obligation.context;
    let [actual, expected] = [obligation.actual, obligation.expected].map(|value| graph.resolve_merges(value, context));
    let is_undefined = graph[expected].kind == NodeKind::Undefined;
    if actual == expected || context == NodeId::FALSE || is_undefined {
        return Some(if is_undefined && actual != expected { Refinement::Inexact } else { Refinement::Exact });
    }
    *remaining_cases = remaining_cases.checked_sub(1).filter(|_| depth > 0)?;
    // The newer merge may contain the older one.
    let mut values = [actual.max(expected), actual.min(expected)].into_iter();
    let Some([condition, ..]) = values.find_map(|value| graph.match_node::<3>(value, NodeKind::Merge)) else {
        return graph.has_lane_of_empty_set(context).then_some(Refinement::Exact);
    };
    let cases = [graph.intersect_conditions(context, condition), graph.subtract_condition(context, condition)];
    cases.into_iter().try_fold(Refinement::Exact, |result, context| {
        Some(result.min(split_cases(graph, Obligation { context, actual, expected }, depth - 1, remaining_cases)?))
    })
}
