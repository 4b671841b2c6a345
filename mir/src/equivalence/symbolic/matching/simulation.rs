//! Evaluation of the graph on sample inputs, which proposes nodes that may be equal. No proof depends on it.
//!
//! In each sample, all lanes have the same values.

use std::hash::BuildHasher;

use rustc_hash::FxBuildHasher;

use crate::equivalence::interpreter::generator::InputGenerator;
use crate::equivalence::interpreter::hash::mix_bits;
use crate::equivalence::interpreter::inputs::Inputs;
use crate::equivalence::symbolic::graph::{Graph, NodeId, NodeKind, Variable};
use crate::semantics::get_low_bits_mask;

/// Two samples for each of the generator's distributions.
const SAMPLE_COUNT: usize = 24;

/// The low 64 bits of a node in each sample.
pub(super) type Samples = [u64; SAMPLE_COUNT];

#[derive(Default)]
pub(super) struct Simulation {
    /// Indexed by node, and extended on demand.
    samples: Vec<Samples>,
}

impl Simulation {
    pub fn get_samples(&mut self, graph: &Graph, node: NodeId) -> Samples {
        for next in graph.iter_ids().take(node.index() + 1).skip(self.samples.len()) {
            let width_mask = get_low_bits_mask(graph[next].width) as u64;
            self.samples.push(self.evaluate_node(graph, next).map(|value| value & width_mask));
        }
        self.samples[node.index()]
    }

    /// Returns a hash of the width and the samples of `node`. A 1-bit node has the same signature as its complement.
    pub fn compute_signature(&mut self, graph: &Graph, node: NodeId) -> u64 {
        let (samples, width) = (self.get_samples(graph, node), graph[node].width);
        FxBuildHasher.hash_one((width, samples.map(|value| if width == 1 { value ^ samples[0] } else { value })))
    }

    /// Returns true if `a` and `b` are equal in the samples in which `context` is true.
    pub fn may_be_equal(&mut self, graph: &Graph, context: NodeId, a: NodeId, b: NodeId) -> bool {
        let [context, a, b] = [context, a, b].map(|node| self.get_samples(graph, node));
        (0..SAMPLE_COUNT).all(|sample| context[sample] == 0 || a[sample] == b[sample])
    }

    fn evaluate_node(&self, graph: &Graph, id: NodeId) -> Samples {
        let node = &graph[id];
        let [a, b, c] = [0, 1, 2]
            .map(|index| node.operands.get(index).map_or(&[0; SAMPLE_COUNT], |operand| &self.samples[operand.index()]));
        let get_sources = |sample: usize| [a[sample].into(), b[sample].into(), c[sample].into()];
        let generate_value = |sample: usize, key: u64| {
            u64::from(InputGenerator::new(&Inputs::from_seed(sample as u64)).generate_value(key))
        };
        std::array::from_fn(|sample| match node.kind {
            NodeKind::Constant(value) => value as u64,
            // An arbitrary value keeps a node with undefined bits apart from one that defines them.
            NodeKind::Undefined => mix_bits(sample as u64),
            NodeKind::Variable(_) => match graph.as_variable(id) {
                Some(Variable::InitialExec | Variable::LoopCarried(NodeId::TRUE)) => 1,
                Some(Variable::Symbol(_, value)) => *value as u64,
                _ => generate_value(sample, mix_bits(id.index() as u64)),
            },
            NodeKind::Extract(offset) => a[sample].unbounded_shr(offset),
            NodeKind::Concat => a[sample].unbounded_shl(graph[node.operands[1]].width) | b[sample],
            NodeKind::Not => !a[sample],
            NodeKind::And => a[sample] & b[sample],
            NodeKind::Xor => a[sample] ^ b[sample],
            NodeKind::Decision | NodeKind::Merge => {
                if a[sample] != 0 {
                    b[sample]
                } else {
                    c[sample]
                }
            }
            NodeKind::Element(field) => field.apply_modifiers(a[sample].into(), node.width) as u64,
            NodeKind::Result(operation, _) => operation.compute_result(get_sources(sample)) as u64,
            NodeKind::Flag(operation, rule) => operation.compute_flag(rule, get_sources(sample), 0).into(),
            NodeKind::Assume | NodeKind::Any => a[sample],
            NodeKind::Ballot => a[sample].wrapping_neg(),
            NodeKind::ReadFirstLane => b[sample],
            NodeKind::Event { .. } => mix_bits(id.index() as u64),
            NodeKind::Load(_) | NodeKind::Function { .. } | NodeKind::EffectResult { .. } => {
                let values = node.operands.iter().map(|operand| mix_bits(self.samples[operand.index()][sample]));
                generate_value(sample, values.fold(FxBuildHasher.hash_one(node.kind), u64::wrapping_add))
            }
        })
    }
}
