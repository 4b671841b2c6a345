//! The observable behavior of a run.

use std::fmt;

use super::inputs::MemorySpace;
use super::word::{Bits, Word};
use crate::InstrId;
use crate::target::PhysReg;

/// The kind of an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// A store of this many bytes, at most 4. A wider store is several events.
    LaneStore(MemorySpace, u32),
    /// A call, export, atomic or other instruction with an effect, with the name of its operation.
    Effect(&'static str),
    /// A fence or a cache operation, with its name.
    MemoryOrdering(&'static str),
    /// An instruction with this opcode, which the subtarget lacks. It is still executed.
    UnavailableOpcode(&'static str),
    /// The result registers of the function.
    Result,
}

/// The role of a word in an [`Event`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventLabel {
    /// The low or the high word of an address.
    Address(u32),
    /// The stored data.
    Data,
    /// A physical register of 32 bits or less.
    Register(PhysReg),
    /// A word of any other operand: the index among those operands, and the word index.
    Operand(u32, u32),
}

impl fmt::Display for EventLabel {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            EventLabel::Address(0) => formatter.write_str("address"),
            EventLabel::Address(_) => formatter.write_str("high address"),
            EventLabel::Data => formatter.write_str("data"),
            EventLabel::Register(reg) => write!(formatter, "${reg}"),
            EventLabel::Operand(number, 0) => write!(formatter, "operand {number}"),
            EventLabel::Operand(number, word) => write!(formatter, "operand {number} word {word}"),
        }
    }
}

/// An observable action of a function.
#[derive(Clone, Debug)]
pub struct Event {
    /// The kind of action.
    pub kind: EventKind,
    /// The instruction, or `None` if execution fell off the end of the function.
    pub instr: Option<InstrId>,
    /// The lanes that perform the action.
    pub lanes: u64,
    /// The observable values.
    pub values: Vec<(EventLabel, Word)>,
}

/// The store that one lane performs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct LaneStore {
    /// The lane.
    pub lane: usize,
    /// The address space.
    pub space: MemorySpace,
    /// The address.
    pub address: u64,
    /// The 8, 16, 24 or 32 bits that are stored.
    pub data: Bits,
}

impl Event {
    /// Returns the word with `label`.
    pub fn find_word(&self, label: EventLabel) -> Option<&Word> {
        self.values.iter().find(|value| value.0 == label).map(|value| &value.1)
    }

    /// Returns the store that `lane` performs, if the event is a store.
    pub fn get_lane_store(&self, lane: usize) -> Option<LaneStore> {
        let EventKind::LaneStore(space, bytes) = self.kind else { return None };
        let address =
            Bits::from_words([self.find_word(EventLabel::Address(0))?, self.find_word(EventLabel::Address(1))?], lane)
                .value as u64;
        Some(LaneStore {
            lane,
            space,
            address,
            data: Bits::from_words(self.find_word(EventLabel::Data), lane).truncate(8 * bytes),
        })
    }
}
