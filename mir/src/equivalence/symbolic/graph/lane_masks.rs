//! Lane masks as per-lane logic, and reads of other lanes.

use super::arena::{Graph, MemoKey};
use super::node::{NodeId, NodeKind, Variable};
use crate::InstrFlags;
use crate::semantics::{Op, Operation, get_low_bits_mask};

/// The depth to which [`Graph::simplify_logic`] looks for conditions.
const MAX_SIMPLIFICATION_DEPTH: u32 = 24;
/// The number of nodes of a condition in which [`Graph::has_lane_of_empty_set`] looks for tests of all lanes.
const MAX_INSPECTED_DECISIONS: usize = 16;

impl Graph {
    pub fn build_not(&mut self, value: NodeId) -> NodeId {
        match self[value].kind {
            _ if self.is_condition(value) => self.negate_condition(value),
            NodeKind::Not => self[value].operands[0],
            _ => self.intern_node(NodeKind::Not, 1, &[value]),
        }
    }

    /// The conditions among the factors are combined in one outermost factor, so their order does not matter.
    pub fn build_and(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let [(a_condition, a), (b_condition, b)] = [a, b].map(|value| self.split_condition_factor(value));
        let (condition, rest) = (self.intersect_conditions(a_condition, b_condition), self.intern_and(a, b));
        self.intern_and(condition, rest)
    }

    /// Returns a condition and another value whose conjunction is `value`.
    fn split_condition_factor(&self, value: NodeId) -> (NodeId, NodeId) {
        match self.match_node(value, NodeKind::And) {
            _ if self.is_condition(value) => (value, NodeId::TRUE),
            Some([a, b]) if self.is_condition(a) => (a, b),
            Some([a, b]) if self.is_condition(b) => (b, a),
            _ => (NodeId::TRUE, value),
        }
    }

    fn intern_and(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match [a.min(b), a.max(b)] {
            [NodeId::FALSE, _] => NodeId::FALSE,
            [NodeId::TRUE, other] => other,
            _ if a == b => a,
            operands => self.intern_node(NodeKind::And, 1, &operands),
        }
    }

    pub fn build_or(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let [a, b] = [a, b].map(|operand| self.build_not(operand));
        let neither = self.build_and(a, b);
        self.build_not(neither)
    }

    /// Equal operands do not cancel, because they may stand for different undefined values.
    pub fn build_xor(&mut self, a: NodeId, b: NodeId) -> NodeId {
        match [a.min(b), a.max(b)] {
            [NodeId::FALSE, other] => other,
            [NodeId::TRUE, other] => self.build_not(other),
            _ if self.is_condition(a) && self.is_condition(b) => {
                let not_b = self.negate_condition(b);
                self.select_condition(a, not_b, b)
            }
            operands => self.intern_node(NodeKind::Xor, 1, &operands),
        }
    }

    /// Applies the bitwise `op` of one or two sources to 1-bit `sources`, by its truth table.
    pub(super) fn build_logic(&mut self, op: Op, sources: &[NodeId]) -> NodeId {
        let (a, b) = (sources[0], sources.get(1).copied().unwrap_or(NodeId::FALSE));
        let rows = [0, 1, 2, 3].map(|row| Operation::new(op, 1).compute_result([row & 1, row >> 1, 0]) != 0);
        let invert_if =
            |graph: &mut Graph, value, is_inverted| if is_inverted { graph.build_not(value) } else { value };
        let is_unique = |row: &usize| rows.iter().filter(|&&value| value == rows[*row]).count() == 1;
        if let Some(row) = (0..4).find(is_unique) {
            let (a, b) = (invert_if(self, a, row & 1 == 0), invert_if(self, b, row & 2 == 0));
            let is_in_row = self.build_and(a, b);
            return invert_if(self, is_in_row, !rows[row]);
        }
        let [a, b] =
            [(a, rows[1]), (b, rows[2])].map(|(source, value)| if value == rows[0] { NodeId::FALSE } else { source });
        let parity = self.build_xor(a, b);
        invert_if(self, parity, rows[0])
    }

    /// Returns the 1-bit `value`, simplified for the lanes in which the condition `context` is true.
    pub fn simplify_logic(&mut self, value: NodeId, context: NodeId) -> NodeId {
        self.simplify_logic_to_depth(value, context, MAX_SIMPLIFICATION_DEPTH)
    }

    fn simplify_logic_to_depth(&mut self, value: NodeId, context: NodeId, depth: u32) -> NodeId {
        let value = self.resolve_merges(value, context);
        match self[value].kind {
            NodeKind::Decision => self.constrain_condition(value, context),
            NodeKind::Not | NodeKind::And | NodeKind::Xor | NodeKind::Merge if depth > 0 => {
                self.memoize(MemoKey::SimplifyLogic([value, context]), |graph| {
                    let mut operands = graph[value].operands.clone();
                    operands
                        .iter_mut()
                        .for_each(|operand| *operand = graph.simplify_logic_to_depth(*operand, context, depth - 1));
                    graph.rebuild_node(value, &operands)
                })
            }
            _ => value,
        }
    }

    pub fn build_ballot(&mut self, bit: NodeId) -> NodeId {
        match self.as_constant(bit) {
            Some(value) => self.build_constant(value.wrapping_neg(), self.wave_size),
            None => self.intern_node(NodeKind::Ballot, self.wave_size, &[bit]),
        }
    }

    /// Returns true if `value` is a uniform lane mask of the size of the wave.
    pub fn is_lane_mask(&self, value: NodeId) -> bool {
        self.get_properties(value).is_lane_mask && self[value].width == self.wave_size && self.is_uniform(value)
    }

    /// If one of two uniform `values` is a ballot or a part of one, returns 1-bit values that are equal in all lanes
    /// only if `values` are.
    pub fn split_lane_masks(&mut self, values: [NodeId; 2]) -> Option<[NodeId; 2]> {
        let (kind, width) = values.into_iter().find_map(|value| {
            let mask = if let NodeKind::Extract(_) = self[value].kind { self[value].operands[0] } else { value };
            (self[mask].kind == NodeKind::Ballot).then(|| (self[value].kind, self[value].width))
        })?;
        let [a, b] = values.map(|value| match self[value].kind {
            _ if self[value].width != width || !self.is_uniform(value) => None,
            _ if kind == NodeKind::Ballot => Some(self.build_lane_bit(value)),
            NodeKind::Constant(bits) if bits == 0 || bits == get_low_bits_mask(width) => {
                Some(self.build_constant(bits, 1))
            }
            other if other == kind => self.match_node(self[value].operands[0], NodeKind::Ballot).map(|[bit]| bit),
            _ => None,
        });
        Some([a?, b?])
    }

    pub fn get_lane_index(&mut self) -> NodeId {
        let index = self.get_variable(Variable::LaneIndex, self.wave_size.ilog2(), false);
        self.build_resize(index, 32)
    }

    /// Returns, in each lane, that lane's bit of `mask`, which has the size of the wave.
    pub fn build_lane_bit(&mut self, mask: NodeId) -> NodeId {
        self.memoize(MemoKey::LaneBit(mask), |graph| {
            graph.decompose_lane_bit(mask).unwrap_or_else(|| {
                let test_bit = NodeKind::Result(Operation::new(Op::BitIs(true), graph.wave_size), InstrFlags::empty());
                let operands = [mask, graph.get_lane_index()];
                graph.intern_node(test_bit, 1, &operands)
            })
        })
    }

    fn decompose_lane_bit(&mut self, mask: NodeId) -> Option<NodeId> {
        let operands = self[mask].operands.clone();
        Some(match self[mask].kind {
            NodeKind::Constant(0) => NodeId::FALSE,
            NodeKind::Constant(value) if value == get_low_bits_mask(self.wave_size) => NodeId::TRUE,
            NodeKind::Undefined => self.build_undefined(1),
            NodeKind::Ballot => operands[0],
            NodeKind::Merge => {
                let [if_true, if_false] = [operands[1], operands[2]].map(|arm| self.build_lane_bit(arm));
                self.build_merge(operands[0], if_true, if_false)
            }
            // The halves of a wave64 mask are merged separately.
            NodeKind::Concat => {
                let [condition, ..] = operands.iter().find_map(|&half| self.match_node::<3>(half, NodeKind::Merge))?;
                let [high, low] = [operands[0], operands[1]].map(|half| match self.match_node(half, NodeKind::Merge) {
                    Some([other, if_true, if_false]) => (other == condition).then_some([if_true, if_false]),
                    None => Some([half; 2]),
                });
                let (high, low) = (high?, low?);
                let [if_true, if_false] = [0, 1].map(|arm| {
                    let joined = self.build_concat(high[arm], low[arm]);
                    self.build_lane_bit(joined)
                });
                self.build_merge(condition, if_true, if_false)
            }
            NodeKind::Result(Operation { op: Op::Select, .. }, _) => {
                let [if_true, if_false] = [operands[0], operands[1]].map(|arm| self.build_lane_bit(arm));
                self.build_logic_select(operands[2], if_true, if_false)
            }
            NodeKind::Result(Operation { op, .. }, flags)
                if op.is_bitwise() && operands.len() <= 2 && flags.is_empty() =>
            {
                let bits: Vec<_> = operands.iter().map(|&operand| self.build_lane_bit(operand)).collect();
                self.build_logic(op, &bits)
            }
            _ => return None,
        })
    }

    pub(super) fn build_logic_select(&mut self, condition: NodeId, if_true: NodeId, if_false: NodeId) -> NodeId {
        let inverse = self.build_not(condition);
        let [a, b] = [(condition, if_true), (inverse, if_false)].map(|(guard, value)| self.build_and(guard, value));
        self.build_or(a, b)
    }

    /// Returns the condition that the lane is active on entry.
    pub fn get_initial_exec(&mut self) -> NodeId {
        let atom = self.get_variable(Variable::InitialExec, 1, false);
        self.build_atom(atom)
    }

    /// Returns whether the 1-bit `value` is 1 in any lane. A function starts with at least one active lane.
    pub fn build_any(&mut self, value: NodeId) -> NodeId {
        if self.is_uniform(value) {
            return value;
        }
        self.memoize(MemoKey::Any(value), |graph| {
            if value == graph.get_initial_exec() {
                return NodeId::TRUE;
            }
            let lanes = if graph.is_condition(value) {
                graph.compute_uniform_factor(value)
            } else {
                graph.bound_logic(value, true)
            };
            let rest = graph.simplify_logic(value, lanes);
            if lanes != NodeId::TRUE && (graph.is_uniform(lanes) || graph.is_uniform(rest)) {
                let [a, b] = [lanes, rest].map(|factor| graph.build_any(factor));
                return graph.build_and(a, b);
            }
            if let Some([condition, if_true, if_false]) =
                graph.match_node(rest, NodeKind::Merge).filter(|merge| graph.is_uniform(merge[0]))
            {
                let [if_true, if_false] = [if_true, if_false].map(|arm| {
                    let conjunction = graph.build_and(lanes, arm);
                    graph.build_any(conjunction)
                });
                return graph.build_merge(condition, if_true, if_false);
            }
            let operand = graph.build_and(lanes, rest);
            let any = graph.intern_node(NodeKind::Any, 1, &[operand]);
            if graph.is_condition(operand) { graph.build_atom(any) } else { any }
        })
    }

    /// Returns true if `condition` requires a lane to be in a set that it also requires to be empty.
    pub fn has_lane_of_empty_set(&mut self, condition: NodeId) -> bool {
        let (mut decisions, mut visited_count, mut remaining) = (vec![condition], 0, condition);
        while let Some(&decision) = decisions.get(visited_count).filter(|_| visited_count < MAX_INSPECTED_DECISIONS) {
            visited_count += 1;
            let Some([atom, high, low]) = self.match_node(decision, NodeKind::Decision) else { continue };
            decisions.extend([high, low].into_iter().filter(|&child| child > NodeId::TRUE));
            if let Some([lanes]) = self.match_node(atom, NodeKind::Any).filter(|&[lanes]| self.is_condition(lanes)) {
                let is_any_set = self.build_atom(atom);
                let impossible = self.subtract_condition(lanes, is_any_set);
                remaining = self.subtract_condition(remaining, impossible);
            }
        }
        remaining == NodeId::FALSE
    }

    /// Returns a condition that the 1-bit `value` implies if `is_upper`, and otherwise one that implies `value`.
    fn bound_logic(&mut self, value: NodeId, is_upper: bool) -> NodeId {
        if self.is_condition(value) {
            return value;
        }
        self.memoize(MemoKey::BoundLogic(value, is_upper), |graph| match graph[value].kind {
            kind @ (NodeKind::Not | NodeKind::And | NodeKind::Merge) => {
                let mut operands = graph[value].operands.clone();
                operands
                    .iter_mut()
                    .for_each(|operand| *operand = graph.bound_logic(*operand, is_upper != (kind == NodeKind::Not)));
                graph.rebuild_node(value, &operands)
            }
            _ => graph.build_constant(is_upper.into(), 1),
        })
    }

    /// Returns `value` in the first lane in which the condition `lanes` is true. `lanes` must be true in some lane.
    pub fn build_read_first_lane(&mut self, lanes: NodeId, value: NodeId) -> NodeId {
        if self.is_uniform(value) {
            value
        } else {
            self.intern_node(NodeKind::ReadFirstLane, self[value].width, &[lanes, value])
        }
    }
}
