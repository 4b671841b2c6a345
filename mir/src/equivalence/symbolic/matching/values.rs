//! Replacement of the rewrite's values with those of the original.

use std::collections::HashMap;

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::failure::Obligation;
use super::refinement::{Effort, Refinement, RefinementChecker, prove_by_cases};
use super::simulation::Simulation;
use crate::InstrFlags;
use crate::equivalence::symbolic::graph::{Graph, NodeId, NodeKind};
use crate::semantics::FlagRule;

/// The number of nodes with an equal signature that are considered on each side of the latest match.
const CANDIDATE_WINDOW: usize = 24;
/// The number of those for which a proof is attempted, with minimal effort and then with more.
const MAX_CANDIDATES: usize = 8;
const MAX_DEEP_CANDIDATES: usize = 2;

pub(crate) struct Matcher<'c> {
    pub checker: &'c mut RefinementChecker,
    /// The number of nodes that the original has built, or `None` while it executes.
    original_node_count: Option<usize>,
    simulation: Simulation,
    /// The nodes of the original by signature, in ascending order. It is built on first use.
    signature_classes: Option<FxHashMap<u64, Vec<NodeId>>>,
    /// The same, by kind.
    nodes_by_kind: Option<HashMap<NodeKind, Vec<NodeId>>>,
    /// The merges of the original, by the values that they merge.
    merges_by_arm: FxHashMap<NodeId, Vec<NodeId>>,
    /// The replacement of each new node that has been visited, which may be the node itself.
    replacements: FxHashMap<NodeId, NodeId>,
    /// The nodes of the original that the rewrite has also produced, and the latest of them.
    matched_nodes: FxHashSet<NodeId>,
    latest_match: NodeId,
}

impl<'c> Matcher<'c> {
    pub fn new(checker: &'c mut RefinementChecker) -> Matcher<'c> {
        checker.clear_nodes();
        let (simulation, merges_by_arm, replacements, matched_nodes) = Default::default();
        let (original_node_count, signature_classes, latest_match) = (None, None, NodeId::FALSE);
        Matcher {
            checker,
            original_node_count,
            simulation,
            signature_classes,
            nodes_by_kind: None,
            merges_by_arm,
            replacements,
            matched_nodes,
            latest_match,
        }
    }

    /// Marks the end of the original. The nodes that are built from now on belong to the rewrite.
    pub fn start_rewrite(&mut self, graph: &Graph) {
        self.original_node_count = Some(graph.iter_ids().len());
    }

    pub fn is_in_rewrite(&self) -> bool {
        self.original_node_count.is_some()
    }

    /// Returns true if only the rewrite has built `node`.
    pub fn is_new_node(&self, node: NodeId) -> bool {
        self.original_node_count.is_some_and(|count| node.index() >= count)
    }

    /// Proves `obligation`, on which the proof depends.
    pub fn prove_required(&mut self, graph: &mut Graph, obligation: Obligation) -> bool {
        self.checker.prove_obligation(graph, obligation, Effort::Required).is_some()
    }

    /// Returns false if simulation shows that the values of `obligation` differ.
    pub(super) fn is_plausible(&mut self, graph: &Graph, obligation: Obligation) -> bool {
        self.simulation.may_be_equal(graph, obligation.context, obligation.actual, obligation.expected)
    }

    /// Like [`match_value`](Self::match_value), for the result that an instruction computes from `sources`. The
    /// returned node is valid only where the uniform condition `reach` is true.
    pub fn match_result(&mut self, graph: &mut Graph, reach: NodeId, result: NodeId, sources: &[NodeId]) -> NodeId {
        let matched = self.match_value(graph, result);
        let matched = match graph.match_node(matched, NodeKind::Not) {
            Some([value]) => {
                self.find_congruent_node(graph, reach, value).map_or(matched, |value| graph.build_not(value))
            }
            None => self.find_congruent_node(graph, reach, matched).unwrap_or(matched),
        };
        let is_copy = sources.contains(&matched) && !self.checker.history.is_inexact(matched);
        if self.is_in_rewrite() && !is_copy {
            let computed = graph.match_node(matched, NodeKind::Not).map_or(matched, |[value]| value);
            let flags = match (graph[result].kind, graph[computed].kind) {
                (NodeKind::Result(operation, flags), NodeKind::Result(other, other_flags))
                    if operation == other
                        && !other_flags.is_empty()
                        && graph[result].operands == graph[computed].operands =>
                {
                    flags
                }
                _ => InstrFlags::all(),
            };
            self.checker.history.record_computation(
                graph,
                computed,
                &[sources, &graph[result].operands].concat(),
                flags,
            );
        }
        matched
    }

    /// Returns a node that `value` refines in all lanes, with as many nodes of the original as could be proved.
    pub fn match_value(&mut self, graph: &mut Graph, value: NodeId) -> NodeId {
        let mut worklist = SmallVec::<NodeId, 8>::from([value]);
        while let Some(&node) = worklist.last() {
            if self.find_replacement(graph, node).is_some() {
                worklist.pop();
                continue;
            }
            let operands =
                graph[node].operands.iter().map(|&operand| self.find_replacement(graph, operand).ok_or(operand));
            let (mut operands, unvisited): (SmallVec<_, 3>, SmallVec<_, 3>) = operands.partition_result();
            if unvisited.is_empty() {
                // A lane mask matters in all of its bits only if it is used as a number.
                let is_structural = graph[node].kind.is_structural();
                for operand in operands.iter_mut().filter(|_| !is_structural) {
                    if graph[*operand].kind == NodeKind::Ballot && self.is_new_node(*operand) {
                        *operand = self.find_equivalent_node(graph, *operand).unwrap_or(*operand);
                    }
                }
                let rebuilt = graph.rebuild_node(node, &operands);
                let is_logic = matches!(graph[rebuilt].kind, NodeKind::Not | NodeKind::And | NodeKind::Xor)
                    || graph.get_properties(rebuilt).is_lane_mask;
                let replacement = match self.find_replacement(graph, rebuilt) {
                    None if !is_logic => self.find_equivalent_node(graph, rebuilt),
                    replacement => replacement,
                };
                let replacement = replacement.unwrap_or(rebuilt);
                self.replacements.extend([(node, replacement), (rebuilt, replacement)]);
            }
            worklist.extend(unvisited);
        }
        let result = self.find_replacement(graph, value).expect("the value has been visited");
        self.record_match(graph, result);
        result
    }

    fn find_replacement(&self, graph: &Graph, node: NodeId) -> Option<NodeId> {
        let is_fixed = !self.is_new_node(node)
            || graph[node].operands.is_empty()
            || matches!(graph[node].kind, NodeKind::Decision | NodeKind::Event { .. });
        if is_fixed { Some(node) } else { self.replacements.get(&node).copied() }
    }

    fn record_match(&mut self, graph: &Graph, node: NodeId) {
        if self.is_in_rewrite()
            && !self.is_new_node(node)
            && self.matched_nodes.insert(node)
            && !graph[node].operands.is_empty()
        {
            self.latest_match = node;
        }
    }

    /// Returns a node of the original that applies the operation of the new node `actual` to merges, which select the
    /// operands of `actual` where `reach` is true.
    fn find_congruent_node(&mut self, graph: &mut Graph, reach: NodeId, actual: NodeId) -> Option<NodeId> {
        let (node, original_node_count) = (graph[actual].clone(), self.original_node_count?);
        let is_commutative = match node.kind {
            _ if !self.is_new_node(actual) => return None,
            NodeKind::Result(operation, _) | NodeKind::Flag(operation, FlagRule::Overflow(_)) => {
                operation.op.is_commutative()
            }
            NodeKind::Load(_) => false,
            _ => return None,
        };
        let nodes_by_kind = self.nodes_by_kind.get_or_insert_with(|| {
            graph.iter_ids().take(original_node_count).into_group_map_by(|&node| graph[node].kind)
        });
        let candidates = rank_candidates(nodes_by_kind.get(&node.kind)?, self.latest_match, &self.matched_nodes);
        let found = candidates.into_iter().find(|&candidate| {
            let mut expected = graph[candidate].operands.clone();
            let is_suitable = expected.len() == node.operands.len()
                && graph[candidate].width == node.width
                && graph.is_uniform(candidate) >= graph.is_uniform(actual);
            is_suitable
                && (0..=usize::from(is_commutative)).any(|other| {
                    expected.swap(0, other);
                    node.operands.iter().zip(&expected).all(|(&actual, &expected)| {
                        prove_by_cases(graph, Obligation::new(reach, actual, expected)) == Some(Refinement::Exact)
                    })
                })
        })?;
        self.record_match(graph, found);
        Some(found)
    }

    fn find_equivalent_node(&mut self, graph: &mut Graph, actual: NodeId) -> Option<NodeId> {
        if self.signature_classes.is_none() {
            let is_candidate = |&node: &NodeId| {
                !matches!(
                    graph[node].kind,
                    NodeKind::Decision | NodeKind::Not | NodeKind::Undefined | NodeKind::Event { .. }
                )
            };
            let mut classes = FxHashMap::<_, Vec<_>>::default();
            for node in graph.iter_ids().take(self.original_node_count?).filter(is_candidate) {
                classes.entry(self.simulation.compute_signature(graph, node)).or_default().push(node);
            }
            self.signature_classes = Some(classes);
        }
        let signature = self.simulation.compute_signature(graph, actual);
        let mut candidates =
            rank_candidates(self.signature_classes.as_ref()?.get(&signature)?, self.latest_match, &self.matched_nodes);
        // A scalar register must keep a uniform value, except where the original already assumes that it is uniform.
        candidates.retain(|&node| {
            graph.is_uniform(node) || !graph.is_uniform(actual) || graph[node].kind == NodeKind::Assume
        });
        // A value that is constant in all samples resembles every other rarely true condition and its users.
        let effort = if self.simulation.get_samples(graph, actual).iter().all_equal() {
            Effort::Minimal
        } else {
            Effort::Speculative
        };
        let attempts = [(Effort::Minimal, MAX_CANDIDATES), (effort, MAX_DEEP_CANDIDATES)].into_iter();
        let mut attempts = attempts
            .flat_map(|(effort, count)| candidates.iter().take(count).map(move |&candidate| (candidate, effort)));
        attempts.find_map(|(candidate, effort)| {
            let is_complement =
                self.simulation.get_samples(graph, candidate) != self.simulation.get_samples(graph, actual);
            let expected =
                if is_complement && graph[actual].width == 1 { graph.build_not(candidate) } else { candidate };
            let refinement =
                self.checker.prove_obligation(graph, Obligation::new(NodeId::TRUE, actual, expected), effort)?;
            if refinement == Refinement::Inexact {
                self.checker.history.record_inexact_match(candidate);
            }
            self.record_match(graph, candidate);
            self.replacements.insert(expected, expected);
            Some(expected)
        })
    }

    /// Returns a node that `merge`, a merge of `arms`, refines wherever the condition `context` is true. Two functions
    /// with different control flow reach the same arms under conditions that are equal only there.
    pub fn match_merge(&mut self, graph: &mut Graph, context: NodeId, merge: NodeId, arms: &[NodeId]) -> NodeId {
        if !self.is_in_rewrite() {
            for &arm in arms {
                let merges = self.merges_by_arm.entry(arm).or_default();
                merges.extend((merges.last() < Some(&merge)).then_some(merge));
            }
        } else if self.is_new_node(merge) {
            let lists = arms.iter().filter_map(|arm| self.merges_by_arm.get(arm)).sorted_by_key(|merges| merges.len());
            let candidates = lists
                .flat_map(|merges| rank_candidates(merges, self.latest_match, &self.matched_nodes))
                .unique()
                .take(CANDIDATE_WINDOW)
                .collect_vec();
            // A merge with an undefined arm also matches values that it does not correspond to.
            let replacement = [Refinement::Exact, Refinement::Inexact].into_iter().find_map(|refinement| {
                candidates.iter().copied().find(|&candidate| {
                    (graph.is_uniform(candidate) || !graph.is_uniform(context) || !graph.is_uniform(merge))
                        && prove_by_cases(graph, Obligation::new(context, merge, candidate)) == Some(refinement)
                })
            });
            return self.match_value(graph, replacement.unwrap_or(merge));
        }
        self.record_match(graph, merge);
        merge
    }
}

/// Orders `candidates`, which ascend, by how likely the rewrite has just reached them.
fn rank_candidates(candidates: &[NodeId], latest_match: NodeId, matched_nodes: &FxHashSet<NodeId>) -> Vec<NodeId> {
    let position = candidates.partition_point(|&candidate| candidate <= latest_match);
    let window =
        &candidates[position.saturating_sub(CANDIDATE_WINDOW)..candidates.len().min(position + CANDIDATE_WINDOW)];
    let compute_rank =
        |candidate: &NodeId| (matched_nodes.contains(candidate), candidate.index().abs_diff(latest_match.index()));
    window.iter().copied().sorted_by_key(compute_rank).collect()
}
