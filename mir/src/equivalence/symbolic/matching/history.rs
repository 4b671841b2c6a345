//! The nodes whose undefined bits the rewrite has given other values than their definitions suggest.
//!
//! A query treats a node as one value, also in its undefined bits, because the hardware computes one. That is wrong
//! for a node that replaced several values of the rewrite, such as the results of two `IMPLICIT_DEF`s.

use rustc_hash::{FxHashMap, FxHashSet};

use crate::InstrFlags;
use crate::equivalence::symbolic::graph::{Graph, NodeId};

/// The maximum number of structural nodes that one search visits. Beyond it, the search assumes a match.
const MAX_SEARCH_LENGTH: usize = 64;

#[derive(Default)]
pub(super) struct History {
    inexact_nodes: FxHashSet<NodeId>,
    /// The nodes that the rewrite computed, with a superset of the flags that it computed them with.
    computed_nodes: FxHashMap<NodeId, InstrFlags>,
    /// The nodes whose value in the rewrite may depend on an arbitrary choice.
    unstable_nodes: FxHashSet<NodeId>,
    /// The unstable nodes that the rewrite computed more than once.
    ambiguous_nodes: FxHashSet<NodeId>,
}

impl History {
    /// Records that the rewrite computed `node` from `sources`, with at most `flags`.
    pub fn record_computation(&mut self, graph: &Graph, node: NodeId, sources: &[NodeId], flags: InstrFlags) {
        if sources.iter().any(|&source| is_assembled_from(graph, source, &self.unstable_nodes)) {
            self.unstable_nodes.insert(node);
        }
        if self.computed_nodes.contains_key(&node) && self.unstable_nodes.contains(&node) {
            self.ambiguous_nodes.insert(node);
        }
        *self.computed_nodes.entry(node).or_default() |= flags;
    }

    pub fn get_rewrite_flags(&self, node: NodeId) -> InstrFlags {
        self.computed_nodes.get(&node).copied().unwrap_or(InstrFlags::all())
    }

    /// Records that `node` replaced a value that may differ from it in its undefined bits.
    pub fn record_inexact_match(&mut self, node: NodeId) {
        self.inexact_nodes.insert(node);
        self.unstable_nodes.insert(node);
    }

    pub fn is_inexact(&self, node: NodeId) -> bool {
        self.inexact_nodes.contains(&node)
    }

    /// Returns true if `node` may stand for several values of the rewrite, which differ in its undefined bits.
    pub fn is_ambiguous(&self, graph: &Graph, node: NodeId) -> bool {
        is_assembled_from(graph, node, &self.ambiguous_nodes)
    }
}

/// Returns true if undefined bits or one of `nodes` may be reachable from `root` through structural and cross-lane nodes.
fn is_assembled_from(graph: &Graph, root: NodeId, nodes: &FxHashSet<NodeId>) -> bool {
    if graph.get_properties(root).contains_undefined || nodes.is_empty() {
        return graph.get_properties(root).contains_undefined;
    }
    let mut worklist = vec![root];
    for _ in 0..MAX_SEARCH_LENGTH {
        match worklist.pop() {
            None => return false,
            Some(node) if !graph.get_properties(node).may_be_undefined => {}
            Some(node) if nodes.contains(&node) => return true,
            Some(node) => {
                worklist.extend(graph[node].operands.iter().filter(|_| graph[node].kind.moves_undefined_bits()))
            }
        }
    }
    true
}
