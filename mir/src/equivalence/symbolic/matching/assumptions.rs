//! Flags and memory operands that permit later passes to change a result, but that have no meaning in the graph.
//!
//! For a value or an address that both functions have, the rewrite may state only what the original states somewhere.

use rustc_hash::FxHashMap;

use crate::InstrFlags;
use crate::equivalence::symbolic::graph::NodeId;
use crate::semantics::POISON_GENERATING_FLAGS;
use crate::target::Opcode;

const VALUE_AFFECTING_FLAGS: InstrFlags = POISON_GENERATING_FLAGS
    .union(InstrFlags::NO_SIGNED_ZEROS)
    .union(InstrFlags::ALLOW_RECIPROCAL)
    .union(InstrFlags::CONTRACT)
    .union(InstrFlags::APPROXIMATE)
    .union(InstrFlags::REASSOCIATE);

/// What memory operands state about an address.
#[derive(Clone, Copy, Default)]
pub(crate) struct AddressAssumptions {
    pub alignment: u64,
    pub is_invariant: bool,
}

/// The assumptions of the original.
#[derive(Default)]
pub(crate) struct Assumptions {
    flags: FxHashMap<(Opcode, NodeId), InstrFlags>,
    addresses: FxHashMap<NodeId, AddressAssumptions>,
}

impl Assumptions {
    pub fn record_flags(&mut self, opcode: Opcode, result: NodeId, flags: InstrFlags) {
        *self.flags.entry((opcode, result)).or_default() |= flags;
    }

    pub fn permits_flags(&self, opcode: Opcode, result: NodeId, flags: InstrFlags) -> bool {
        self.flags.get(&(opcode, result)).is_none_or(|recorded| recorded.contains(flags & VALUE_AFFECTING_FLAGS))
    }

    pub fn record_address(&mut self, address: NodeId, assumptions: AddressAssumptions) {
        let recorded = self.addresses.entry(address).or_default();
        recorded.alignment = recorded.alignment.max(assumptions.alignment);
        recorded.is_invariant |= assumptions.is_invariant;
    }

    pub fn permits_address(&self, address: NodeId, assumptions: AddressAssumptions) -> bool {
        self.addresses.get(&address).is_none_or(|recorded| {
            assumptions.alignment <= recorded.alignment && assumptions.is_invariant <= recorded.is_invariant
        })
    }
}
