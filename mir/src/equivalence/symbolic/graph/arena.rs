//! The storage of nodes.

use std::time::Instant;

use rustc_hash::FxHashMap;

use super::node::{FunctionClass, Node, NodeId, NodeKind, NodeProperties, Variable};
use crate::equivalence::interpreter::inputs::MemorySpace;
use crate::semantics::{Op, Operation, decode_float, get_low_bits_mask};

/// The limits at which a graph is exhausted.
const MAX_NODE_COUNT: usize = 3_000_000;
const MAX_RECURSION_DEPTH: u32 = 1000;

/// The number of memoized results between two reads of the clock.
const DEADLINE_CHECK_INTERVAL: usize = 256;

/// The width of a state. Distinct states must be able to have distinct values in a query.
const STATE_BITS: u32 = 32;

/// A memoized computation and its arguments.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum MemoKey {
    IfThenElse([NodeId; 3]),
    Constrain([NodeId; 2]),
    ToCondition(NodeId),
    LaneBit(NodeId),
    Any(NodeId),
    BoundLogic(NodeId, bool),
    UniformFactor(NodeId),
    SimplifyLogic([NodeId; 2]),
}

pub(crate) struct Graph {
    pub wave_size: u32,
    nodes: Vec<(Node, NodeProperties)>,
    ids: FxHashMap<Node, NodeId>,
    variables: Vec<Variable>,
    named_variables: FxHashMap<Variable, NodeId>,
    names: FxHashMap<String, u32>,
    /// The canonical name of the unmodeled opcode that each interned function name stands for.
    pub opaque_opcodes: FxHashMap<u32, &'static str>,
    memo: FxHashMap<MemoKey, NodeId>,
    recursion_depth: u32,
    is_exhausted: bool,
    deadline: Instant,
}

impl std::ops::Index<NodeId> for Graph {
    type Output = Node;

    fn index(&self, id: NodeId) -> &Node {
        &self.nodes[id.index()].0
    }
}

impl Graph {
    pub fn new(wave_size: u32, deadline: Instant) -> Graph {
        let (nodes, ids, variables, named_variables, names, opaque_opcodes, memo) = Default::default();
        let (recursion_depth, is_exhausted) = (0, false);
        let mut graph = Graph {
            wave_size,
            nodes,
            ids,
            variables,
            named_variables,
            names,
            opaque_opcodes,
            memo,
            recursion_depth,
            is_exhausted,
            deadline,
        };
        assert_eq!([0, 1].map(|value| graph.build_constant(value, 1)), [NodeId::FALSE, NodeId::TRUE]);
        graph
    }

    /// Returns true if the graph exceeded a limit or the deadline. The nodes that were built since then are meaningless.
    pub fn is_exhausted(&self) -> bool {
        self.is_exhausted || self.nodes.len().max(self.memo.len() / 2) > MAX_NODE_COUNT
    }

    pub fn iter_ids(&self) -> impl ExactSizeIterator<Item = NodeId> + use<> {
        (0..self.nodes.len() as u32).map(NodeId)
    }

    pub fn get_properties(&self, id: NodeId) -> NodeProperties {
        self.nodes[id.index()].1
    }

    pub fn is_uniform(&self, id: NodeId) -> bool {
        self.get_properties(id).is_uniform
    }

    pub fn as_constant(&self, id: NodeId) -> Option<u128> {
        if let NodeKind::Constant(value) = self[id].kind { Some(value) } else { None }
    }

    pub fn as_variable(&self, id: NodeId) -> Option<&Variable> {
        if let NodeKind::Variable(index) = self[id].kind { Some(&self.variables[index as usize]) } else { None }
    }

    /// Returns the operands of `id` if it has `kind`.
    pub fn match_node<const N: usize>(&self, id: NodeId, kind: NodeKind) -> Option<[NodeId; N]> {
        (self[id].kind == kind).then(|| std::array::from_fn(|index| self[id].operands[index]))
    }

    pub fn intern_name(&mut self, name: String) -> u32 {
        let next_index = self.names.len() as u32;
        *self.names.entry(name).or_insert(next_index)
    }

    /// Returns the node with exactly these fields, without simplifying it.
    pub fn intern_node(&mut self, kind: NodeKind, width: u32, operands: &[NodeId]) -> NodeId {
        let node = Node { kind, width, operands: operands.into() };
        if let Some(&id) = self.ids.get(&node) {
            return id;
        }
        let id = NodeId(self.nodes.len() as u32);
        self.nodes.push((node.clone(), self.derive_properties(&node)));
        self.ids.insert(node, id);
        id
    }

    fn derive_properties(&self, node: &Node) -> NodeProperties {
        let has_operand =
            |test: fn(NodeProperties) -> bool| node.operands.iter().any(|&operand| test(self.get_properties(operand)));
        let is_uniform = match node.kind {
            NodeKind::Ballot | NodeKind::Any | NodeKind::ReadFirstLane | NodeKind::Event { .. } => true,
            NodeKind::Function {
                class: FunctionClass::CrossLane { is_uniform } | FunctionClass::Frozen { is_uniform },
                ..
            }
            | NodeKind::EffectResult { is_uniform, .. } => is_uniform,
            NodeKind::Function { class: FunctionClass::PerLane | FunctionClass::History, .. }
            | NodeKind::Load(MemorySpace::Private) => false,
            _ => !has_operand(|operand| !operand.is_uniform),
        };
        let may_be_undefined = match node.kind {
            NodeKind::Decision
            | NodeKind::EffectResult { .. }
            | NodeKind::Function { class: FunctionClass::Frozen { .. }, .. } => false,
            NodeKind::Undefined | NodeKind::Assume | NodeKind::Function { class: FunctionClass::History, .. } => true,
            NodeKind::Result(operation, flags)
                if !flags.is_empty() || operation.is_generic || operation.op == Op::ShlAdd && operation.bits == 64 =>
            {
                true
            }
            _ => has_operand(|operand| operand.may_be_undefined),
        };
        let are_canonical = |arms: &[NodeId]| arms.iter().all(|&arm| self.get_properties(arm).is_canonical_float);
        let is_canonical_float = match node.kind {
            NodeKind::Constant(value) => {
                matches!(node.width, 16 | 32 | 64) && !decode_float(value as u64, node.width).is_nan()
            }
            NodeKind::Undefined => true,
            NodeKind::Merge | NodeKind::Function { class: FunctionClass::History, .. } => {
                are_canonical(&node.operands[1..])
            }
            NodeKind::Result(Operation { op: Op::Select, .. }, _) => are_canonical(&node.operands[..2]),
            NodeKind::Result(Operation { op: Op::Float(op), .. }, _) => op.has_float_result(),
            _ => false,
        };
        let last_loop_dependency = match node.kind {
            NodeKind::Function { class: FunctionClass::History, .. } => Some(self.nodes.len() as u32),
            _ => node.operands.iter().map(|&operand| self.get_properties(operand).last_loop_dependency).max(),
        };
        let is_structural = node.kind.is_structural();
        NodeProperties {
            is_uniform,
            is_lane_mask: node.kind == NodeKind::Ballot || is_structural && has_operand(|operand| operand.is_lane_mask),
            is_canonical_float,
            may_be_undefined,
            contains_undefined: node.kind == NodeKind::Undefined
                || node.kind.moves_undefined_bits() && has_operand(|operand| operand.contains_undefined),
            last_loop_dependency: last_loop_dependency.unwrap_or(0),
        }
    }

    pub fn build_constant(&mut self, value: u128, width: u32) -> NodeId {
        self.intern_node(NodeKind::Constant(value & get_low_bits_mask(width)), width, &[])
    }

    pub fn build_undefined(&mut self, width: u32) -> NodeId {
        self.intern_node(NodeKind::Undefined, width, &[])
    }

    /// Returns a variable that differs from all others.
    pub fn create_variable(&mut self, variable: Variable, width: u32, is_uniform: bool) -> NodeId {
        let id = self.intern_node(NodeKind::Variable(self.variables.len() as u32), width, &[]);
        let may_be_undefined = matches!(variable, Variable::LoopCarried(_) | Variable::Untracked);
        let last_loop_dependency = if may_be_undefined { id.0 } else { 0 };
        self.nodes[id.index()].1 =
            NodeProperties { is_uniform, may_be_undefined, last_loop_dependency, ..NodeProperties::default() };
        self.variables.push(variable);
        id
    }

    /// Marks `variable`, which has no users yet, as a canonical float.
    pub fn assume_canonical_float(&mut self, variable: NodeId) {
        self.nodes[variable.index()].1.is_canonical_float = true;
    }

    /// Returns the node of `variable`, which both functions share.
    pub fn get_variable(&mut self, variable: Variable, width: u32, is_uniform: bool) -> NodeId {
        self.named_variables.get(&variable).copied().unwrap_or_else(|| {
            let id = self.create_variable(variable.clone(), width, is_uniform);
            self.named_variables.insert(variable, id);
            id
        })
    }

    pub fn get_initial_state(&mut self) -> NodeId {
        self.get_variable(Variable::InitialState, STATE_BITS, true)
    }

    pub fn build_event(&mut self, kind: NodeKind, operands: &[NodeId]) -> NodeId {
        self.intern_node(kind, STATE_BITS, operands)
    }

    /// Returns the `width`-bit result with `index` of the uninterpreted function `name`.
    pub fn build_function(
        &mut self,
        (name, index): (u32, u32),
        class: FunctionClass,
        width: u32,
        operands: &[NodeId],
    ) -> NodeId {
        self.intern_node(NodeKind::Function { name, index, class }, width, operands)
    }

    /// Returns the cached result for `key`, or else that of the recursive function `compute`, which is a 1-bit node.
    pub(super) fn memoize(&mut self, key: MemoKey, compute: impl FnOnce(&mut Graph) -> NodeId) -> NodeId {
        if let Some(&result) = self.memo.get(&key) {
            return result;
        }
        let is_late =
            self.memo.len() % DEADLINE_CHECK_INTERVAL == DEADLINE_CHECK_INTERVAL - 1 && Instant::now() > self.deadline;
        self.is_exhausted = self.is_exhausted() || self.recursion_depth >= MAX_RECURSION_DEPTH || is_late;
        if self.is_exhausted {
            return NodeId::FALSE;
        }
        self.recursion_depth += 1;
        let result = compute(self);
        self.recursion_depth -= 1;
        self.memo.insert(key, result);
        result
    }
}
