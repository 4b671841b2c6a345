//! The kinds of node.

use smallvec::SmallVec;

use crate::InstrFlags;
use crate::equivalence::interpreter::inputs::{Input, MemorySpace};
use crate::semantics::{FlagRule, Operation, SourceField};

/// The index of a node. Its operands have lower indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct NodeId(pub(super) u32);

impl NodeId {
    pub const FALSE: NodeId = NodeId(0);
    pub const TRUE: NodeId = NodeId(1);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A value about which nothing is known.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Variable {
    Input(Input),
    /// An address or another link-time constant, with the value that the interpreter gives it.
    Symbol(String, u128),
    LaneIndex,
    /// Whether the lane is active on entry.
    InitialExec,
    /// The memory and the effects on entry.
    InitialState,
    /// The value at the start of an arbitrary iteration of a loop, with the value in the first iteration. After the
    /// loop, it is the value at the start of the last iteration.
    LoopCarried(NodeId),
    /// A value that the prover does not track.
    Untracked,
}

/// The dependence of an uninterpreted function on the lanes of its operands.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum FunctionClass {
    /// The result depends only on the operands in the same lane.
    LaneWise,
    /// Like `LaneWise`, for an addend of an address that is 0 in the interpreter.
    Displacement,
    /// The result also depends on the lane's index.
    PerLane,
    /// The result of `G_FREEZE`. It is defined even if its operand is not, so it matches only itself.
    Frozen { is_uniform: bool },
    /// The result depends on the other operands in all lanes in which the condition in operand 0 is true.
    CrossLane { is_uniform: bool },
    /// The result depends on operand 1 in the earlier iterations of a loop in which the condition in operand 0 was true.
    History,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum NodeKind {
    Constant(u128),
    Undefined,
    /// The variable with this index.
    Variable(u32),
    /// The bits of the operand that start at this offset.
    Extract(u32),
    /// The operands are the high and the low bits.
    Concat,
    Not,
    And,
    Xor,
    /// A node of a binary decision diagram: the atom, and the conditions for its values 1 and 0.
    ///
    /// A *condition* is such a node or a 1-bit constant. It is never undefined, because a function whose control flow
    /// depends on undefined bits has undefined behavior.
    Decision,
    /// A join of control flow: a condition, and the values for its values 1 and 0.
    Merge,
    /// The operand with the extension and the sign modifiers of this field.
    Element(SourceField),
    /// The operands are the sources. A fourth operand is the rounding mode, if that may not be round-to-nearest.
    Result(Operation, InstrFlags),
    Flag(Operation, FlagRule),
    /// The first operand, which is poison where the second is 1.
    Assume,
    /// The lane mask of a 1-bit operand.
    Ballot,
    /// Whether a 1-bit operand is 1 in any lane.
    Any,
    /// The second operand in the first lane in which the first, a condition, is true.
    ReadFirstLane,
    /// The operands are the state and the address.
    Load(MemorySpace),
    /// Result `index` of an uninterpreted function. `name` is interned.
    Function {
        name: u32,
        index: u32,
        class: FunctionClass,
    },
    /// A *state*, which stands for all events so far and the contents of memory. The operands are the previous state,
    /// EXEC, and the observable values. `name` is interned, and `stored_space` is set for a store that affects only that space.
    Event {
        name: u32,
        stored_space: Option<MemorySpace>,
    },
    /// Word `index` of the results of the event in the operand.
    EffectResult {
        index: u32,
        is_uniform: bool,
    },
}

impl NodeKind {
    /// Returns true if the node only rearranges or combines bits of its operands.
    pub fn is_structural(self) -> bool {
        matches!(
            self,
            Self::Extract(_) | Self::Concat | Self::Not | Self::And | Self::Xor | Self::Merge | Self::Element(_)
        )
    }

    pub fn is_cross_lane(self) -> bool {
        matches!(self, Self::Ballot | Self::Any | Self::ReadFirstLane | Self::Event { .. } | Self::EffectResult { .. })
            || matches!(self, Self::Function { class: FunctionClass::CrossLane { .. } | FunctionClass::History, .. })
    }

    /// Returns true if the node may pass on undefined bits of its operands without being matched as a result.
    pub fn moves_undefined_bits(self) -> bool {
        self.is_structural()
            || matches!(self, Self::Ballot | Self::Any | Self::ReadFirstLane)
            || matches!(self, Self::Function { class: FunctionClass::CrossLane { .. }, .. })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Node {
    pub kind: NodeKind,
    pub width: u32,
    pub operands: SmallVec<NodeId, 3>,
}

/// The properties that a node derives from its operands.
#[derive(Clone, Copy, Default)]
pub(crate) struct NodeProperties {
    /// The value is the same in all lanes.
    pub is_uniform: bool,
    /// The value is assembled from a [`NodeKind::Ballot`].
    pub is_lane_mask: bool,
    /// As a float of its width, the value is no NaN other than the default one.
    pub is_canonical_float: bool,
    /// Some bits may be undefined or poison.
    pub may_be_undefined: bool,
    /// [`NodeKind::Undefined`] is reachable through structural nodes.
    pub contains_undefined: bool,
    /// The highest index of a node that the value depends on and that may change between the iterations of a loop.
    pub last_loop_dependency: u32,
}
