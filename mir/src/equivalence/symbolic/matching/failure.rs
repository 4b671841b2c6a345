//! Proof obligations, and the failure to prove one.

use crate::InstrId;
use crate::equivalence::symbolic::graph::NodeId;
use crate::equivalence::symbolic::proof::UnknownCause;

/// The claim that, wherever the condition `context` is true, `actual` equals `expected` in all bits that it defines.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Obligation {
    pub context: NodeId,
    /// The value in the rewrite.
    pub actual: NodeId,
    /// The value in the original.
    pub expected: NodeId,
}

impl Obligation {
    pub fn new(context: NodeId, actual: NodeId, expected: NodeId) -> Obligation {
        Obligation { context, actual, expected }
    }
}

/// The reason why a proof stopped.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub cause: UnknownCause,
    /// The instructions of the original and the rewrite, where they are known.
    pub instrs: [Option<InstrId>; 2],
    /// An obligation whose violation may show a difference.
    pub obligation: Option<Obligation>,
}

impl Failure {
    pub fn new(cause: UnknownCause, original_instr: Option<InstrId>, obligation: Option<Obligation>) -> Failure {
        Failure { cause, instrs: [original_instr, None], obligation }
    }
}
