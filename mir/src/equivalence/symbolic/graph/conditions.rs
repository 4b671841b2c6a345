//! Conditions, which are reduced ordered binary decision diagrams, and the merges that they control.
//!
//! Equal conditions are the same node, so EXEC after a divergent region is recognized as EXEC before it. The newest
//! atom is the root, which makes entering a region a constant-time operation.

use super::arena::{Graph, MemoKey};
use super::node::{NodeId, NodeKind};

impl Graph {
    pub fn is_condition(&self, id: NodeId) -> bool {
        id <= NodeId::TRUE || self[id].kind == NodeKind::Decision
    }

    fn build_decision(&mut self, atom: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        if if_true == if_false { if_true } else { self.intern_node(NodeKind::Decision, 1, &[atom, if_true, if_false]) }
    }

    /// Returns the condition that the 1-bit node `atom` is 1.
    pub fn build_atom(&mut self, atom: NodeId) -> NodeId {
        self.build_decision(atom, NodeId::TRUE, NodeId::FALSE)
    }

    /// Returns the newest atom of `conditions`, and their cofactors for its values 1 and 0.
    fn split_conditions<const N: usize>(&self, conditions: [NodeId; N]) -> (NodeId, [NodeId; N], [NodeId; N]) {
        let get_atom = |condition: NodeId| self[condition].operands.first().copied();
        let atom = conditions.into_iter().filter_map(get_atom).max().expect("a condition is not constant");
        let get_cofactors = |position: usize| {
            conditions.map(|condition| {
                if get_atom(condition) == Some(atom) { self[condition].operands[position] } else { condition }
            })
        };
        (atom, get_cofactors(1), get_cofactors(2))
    }

    pub fn select_condition(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        let if_true = if if_true == condition { NodeId::TRUE } else { if_true };
        let if_false = if if_false == condition { NodeId::FALSE } else { if_false };
        match [condition, if_true, if_false] {
            [NodeId::TRUE, result, _] | [NodeId::FALSE, _, result] | [result, NodeId::TRUE, NodeId::FALSE] => result,
            _ if if_true == if_false => if_true,
            arguments => self.memoize(MemoKey::IfThenElse(arguments), |graph| {
                let (atom, high, low) = graph.split_conditions(arguments);
                let [high, low] = [high, low].map(|[a, b, c]| graph.select_condition(a, b, c));
                graph.build_decision(atom, high, low)
            }),
        }
    }

    pub fn negate_condition(&mut self, condition: NodeId) -> NodeId {
        self.select_condition(condition, NodeId::FALSE, NodeId::TRUE)
    }

    pub fn intersect_conditions(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.select_condition(a.min(b), a.max(b), NodeId::FALSE)
    }

    pub fn unite_conditions(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.select_condition(a.min(b), NodeId::TRUE, a.max(b))
    }

    /// Returns `a & !b`.
    pub fn subtract_condition(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.select_condition(b, NodeId::FALSE, a)
    }

    pub fn implies_condition(&mut self, premise: NodeId, conclusion: NodeId) -> bool {
        self.constrain_condition(conclusion, premise) == NodeId::TRUE
    }

    /// Returns the generalized cofactor: a canonical condition that equals `condition` wherever `context` is true.
    pub fn constrain_condition(&mut self, condition: NodeId, context: NodeId) -> NodeId {
        match [condition, context] {
            _ if context == NodeId::FALSE || condition == context => NodeId::TRUE,
            [NodeId::FALSE | NodeId::TRUE, _] | [_, NodeId::TRUE] => condition,
            arguments => self.memoize(MemoKey::Constrain(arguments), |graph| match graph.split_conditions(arguments) {
                (_, [_, NodeId::FALSE], [condition, context]) | (_, [condition, context], [_, NodeId::FALSE]) => {
                    graph.constrain_condition(condition, context)
                }
                (atom, high, low) => {
                    let [high, low] =
                        [high, low].map(|[condition, context]| graph.constrain_condition(condition, context));
                    graph.build_decision(atom, high, low)
                }
            }),
        }
    }

    /// Returns the strongest uniform condition that `condition` implies.
    pub fn compute_uniform_factor(&mut self, condition: NodeId) -> NodeId {
        match self.match_node(condition, NodeKind::Decision) {
            Some([atom, high, low]) if !self.is_uniform(condition) => {
                self.memoize(MemoKey::UniformFactor(condition), |graph| {
                    let [high, low] = [high, low].map(|cofactor| graph.compute_uniform_factor(cofactor));
                    if graph.is_uniform(atom) {
                        graph.build_decision(atom, high, low)
                    } else {
                        graph.unite_conditions(high, low)
                    }
                })
            }
            _ => condition,
        }
    }

    /// Returns the condition that equals the 1-bit `value` wherever that is defined.
    pub fn convert_to_condition(&mut self, value: NodeId) -> NodeId {
        if self.is_condition(value) {
            return value;
        }
        self.memoize(MemoKey::ToCondition(value), |graph| {
            let kind = graph[value].kind;
            if !matches!(kind, NodeKind::Not | NodeKind::And | NodeKind::Xor | NodeKind::Merge) {
                return graph.build_atom(value);
            }
            let mut operands = graph[value].operands.clone();
            operands.iter_mut().for_each(|operand| *operand = graph.convert_to_condition(*operand));
            graph.rebuild_node(value, &operands)
        })
    }

    pub fn build_merge(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        match condition {
            NodeId::FALSE => if_false,
            _ if condition == NodeId::TRUE || if_true == if_false => if_true,
            _ if self.is_condition(if_true) && self.is_condition(if_false) => {
                self.select_condition(condition, if_true, if_false)
            }
            _ => self.intern_node(NodeKind::Merge, self[if_true].width, &[condition, if_true, if_false]),
        }
    }

    /// Skips the merges at the root of `value` whose condition `context` determines.
    pub fn resolve_merges(&mut self, mut value: NodeId, context: NodeId) -> NodeId {
        while let Some([condition, if_true, if_false]) = self.match_node(value, NodeKind::Merge) {
            value = match self.constrain_condition(condition, context) {
                NodeId::TRUE => if_true,
                NodeId::FALSE => if_false,
                _ => break,
            };
        }
        value
    }
}
