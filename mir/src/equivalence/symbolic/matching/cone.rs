//! The part of the graph that one query looks at.
//!
//! Every other node is a free variable, which can only make a true obligation unprovable.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::failure::Obligation;
use super::history::History;
use crate::InstrFlags;
use crate::equivalence::symbolic::graph::{FunctionClass, Graph, NodeId, NodeKind, Variable};
use crate::semantics::SourceField;

/// The extent of a cone.
#[derive(Clone, Copy)]
pub(crate) struct ConeLimits {
    /// The number of operations that are included below each root, if only that root depends on them.
    pub private_depth: u32,
    /// The number of operations that are included below the nodes that both roots depend on.
    pub shared_depth: u32,
    pub node_count: usize,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct ConeNode {
    /// The kind and the indices of the operands in the cone, or `None` for a free variable.
    pub definition: Option<(NodeKind, SmallVec<u32, 3>)>,
    pub width: u32,
    /// Whether the node's undefined bits may have another value at each use.
    pub is_ambiguous: bool,
    /// Whether the actual value and the expected value depend on the node.
    pub is_used_by: [bool; 2],
    /// The poison-generating flags that the node has in the rewrite.
    pub rewrite_flags: InstrFlags,
}

/// An [`Obligation`] with the nodes around it. Equal cones have equal results, so a cone is also a cache key.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Cone {
    /// In topological order.
    pub(super) nodes: Vec<ConeNode>,
    /// The indices of the context, the actual value and the expected value.
    pub(super) roots: [u32; 3],
}

/// How the roots reach a node.
#[derive(Clone, Copy)]
struct Visit {
    /// Whether the context, the actual value and the expected value depend on the node.
    is_reached: [bool; 3],
    /// The number of uses on which the context or the actual value depends.
    rewrite_use_count: u32,
    depth: u32,
    /// The depth below a node that both values depend on.
    shared_depth: u32,
}

impl Visit {
    fn merge_visit(&mut self, other: Visit) {
        self.is_reached = [0, 1, 2].map(|root| self.is_reached[root] || other.is_reached[root]);
        self.rewrite_use_count += other.rewrite_use_count;
        (self.depth, self.shared_depth) = (self.depth.min(other.depth), self.shared_depth.min(other.shared_depth));
    }
}

type Definition = (NodeKind, SmallVec<NodeId, 3>);

impl Cone {
    pub(super) fn new(graph: &Graph, obligation: Obligation, limits: ConeLimits, history: &History) -> Cone {
        Cone::collect_nodes(graph, obligation, limits, history, |node| get_lane_definition(graph, node)).0
    }

    /// Returns the cone for a wave in which only lane 0 is active and each loop is in its first iteration, and the
    /// graph node of each of its nodes.
    pub fn for_single_lane(graph: &Graph, obligation: Obligation, limits: ConeLimits) -> (Cone, Vec<NodeId>) {
        let get_definition = |node: NodeId| {
            let make_copy = |source: NodeId| Some((NodeKind::Extract(0), SmallVec::from([source])));
            let make_constant = |value| Some((NodeKind::Constant(value), SmallVec::new()));
            match (graph[node].kind, graph.as_variable(node)) {
                (NodeKind::Any, _) => make_copy(graph[node].operands[0]),
                (NodeKind::ReadFirstLane, _) => make_copy(graph[node].operands[1]),
                (NodeKind::Ballot, _) => {
                    Some((NodeKind::Element(SourceField::from_width(1)), graph[node].operands.clone()))
                }
                (NodeKind::Function { class: FunctionClass::Displacement, .. }, _) => make_constant(0),
                (_, Some(&Variable::LoopCarried(initial))) => make_copy(initial),
                (_, Some(&Variable::Symbol(_, value))) => make_constant(value),
                (_, Some(Variable::LaneIndex)) => make_constant(0),
                (_, Some(Variable::InitialExec)) => make_constant(1),
                _ => get_lane_definition(graph, node),
            }
        };
        Cone::collect_nodes(graph, obligation, limits, &History::default(), get_definition)
    }

    fn collect_nodes(
        graph: &Graph,
        obligation: Obligation,
        limits: ConeLimits,
        history: &History,
        get_definition: impl Fn(NodeId) -> Option<Definition>,
    ) -> (Cone, Vec<NodeId>) {
        let roots = [obligation.context, obligation.actual, obligation.expected];
        let (mut worklist, mut visited) = (BTreeMap::<NodeId, Visit>::new(), Vec::new());
        let add_visit = |worklist: &mut BTreeMap<_, Visit>, node, visit| {
            worklist.entry(node).and_modify(|other| other.merge_visit(visit)).or_insert(visit);
        };
        for (index, root) in roots.into_iter().enumerate() {
            let (is_reached, rewrite_use_count) = ([0, 1, 2].map(|other| other == index), (index < 2).into());
            add_visit(&mut worklist, root, Visit { is_reached, rewrite_use_count, depth: 0, shared_depth: 0 });
        }
        // Users come before their operands, so each node's visit is complete when it is removed.
        while let Some((node, visit)) = worklist.pop_last() {
            let is_private = visit.is_reached[1] != visit.is_reached[2];
            let is_ambiguous = visit.rewrite_use_count > 1 && history.is_ambiguous(graph, node);
            // The undefined bits of a structural node follow exactly from those of its operands.
            let has_valid_definition = match is_ambiguous {
                _ if visit.rewrite_use_count > 0 && history.is_inexact(node) => false,
                true => graph[node].kind.is_structural() || graph[node].operands.is_empty(),
                false => true,
            };
            let definition = get_definition(node).filter(|_| has_valid_definition).filter(|(kind, operands)| {
                let is_wiring =
                    matches!(kind, NodeKind::Extract(_) | NodeKind::Concat | NodeKind::Not | NodeKind::Element(_));
                let is_within_depth = match is_private {
                    true => visit.depth < limits.private_depth,
                    false => visit.shared_depth < limits.shared_depth,
                };
                let is_included =
                    operands.is_empty() || (is_wiring || is_within_depth) && visited.len() < limits.node_count;
                let step = u32::from(!is_wiring && !matches!(kind, NodeKind::Decision | NodeKind::And | NodeKind::Xor));
                let operand_visit = Visit {
                    rewrite_use_count: visit.rewrite_use_count.min(1 + u32::from(is_ambiguous)),
                    depth: visit.depth + step,
                    shared_depth: if is_private { 0 } else { visit.shared_depth + step },
                    ..visit
                };
                operands
                    .iter()
                    .filter(|_| is_included)
                    .for_each(|&operand| add_visit(&mut worklist, operand, operand_visit));
                is_included
            });
            visited.push((node, definition, is_ambiguous, [visit.is_reached[1], visit.is_reached[2]]));
        }
        let indices: FxHashMap<NodeId, u32> = visited.iter().rev().map(|entry| entry.0).zip(0..).collect();
        let convert_node = |(node, definition, is_ambiguous, is_used_by): (NodeId, Option<Definition>, _, _)| {
            let definition =
                definition.map(|(kind, operands)| (kind, operands.iter().map(|operand| indices[operand]).collect()));
            let (width, rewrite_flags) = (graph[node].width, history.get_rewrite_flags(node));
            (ConeNode { definition, width, is_ambiguous, is_used_by, rewrite_flags }, node)
        };
        let (nodes, graph_nodes) = visited.into_iter().rev().map(convert_node).unzip();
        (Cone { nodes, roots: roots.map(|root| indices[&root]) }, graph_nodes)
    }
}

/// Returns the definition of `node` if it is a function of its operands in the same lane.
fn get_lane_definition(graph: &Graph, node: NodeId) -> Option<Definition> {
    match graph[node].kind {
        kind if kind.is_cross_lane() || matches!(kind, NodeKind::Variable(_)) => None,
        NodeKind::Function { class: FunctionClass::Frozen { .. }, .. } => None,
        kind => Some((kind, graph[node].operands.clone())),
    }
}
