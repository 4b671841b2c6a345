//! The private records in which a function stores its instructions, layout, use lists and virtual registers.

use std::sync::Mutex;

use slotmap::Key;

use super::{Annotations, BlockId, Constraint, InstrFlags, InstrId, Properties, Reg, RegAssignment, StringId, Ty};
use crate::target::Opcode;

#[derive(Clone)]
pub(super) struct InstrData {
    pub(super) opcode: Opcode,
    pub(super) flags: InstrFlags,
    pub(super) first_operand: u32,
    pub(super) operand_count: u32,
    /// The number of operand slots allocated to the instruction, starting at `first_operand`.
    pub(super) capacity: u32,
    pub(super) first_mem_operand: u32,
    pub(super) mem_operand_count: u16,
    pub(super) annotations: Annotations,
    pub(super) line: u32,
    pub(super) position: InstrPosition,
    /// False only if the instruction defines no physical register, or only SCC.
    pub(super) may_define_phys_reg: bool,
    /// False only if no operand affects the liveness of a physical register.
    pub(super) may_affect_phys_reg_liveness: bool,
    /// The revision at which the instruction, or the class or type of one of its registers, last changed.
    pub(super) edit_revision: u64,
}

#[derive(Clone, Default)]
pub(super) struct Layout {
    pub(super) first: Option<BlockId>,
    pub(super) last: Option<BlockId>,
    /// Maps an instruction's `owner` to its block. With this indirection, a split updates only the shorter half.
    pub(super) owners: Vec<BlockId>,
}

#[derive(Clone, Default)]
pub(super) struct BlockPosition {
    pub(super) previous: Option<BlockId>,
    pub(super) next: Option<BlockId>,
    pub(super) first: Option<InstrId>,
    pub(super) last: Option<InstrId>,
    pub(super) owner: u32,
}

#[derive(Clone, Default)]
pub(super) struct InstrPosition {
    pub(super) previous: Option<InstrId>,
    pub(super) next: Option<InstrId>,
    pub(super) owner: u32,
    /// Increases along the block, with gaps for insertions.
    pub(super) sequence_number: u64,
}

pub(super) const NULL_SLOT: u32 = u32::MAX;

/// The links of one operand. `previous` and `next` are operand slots.
#[derive(Clone, Copy)]
pub(super) struct UseListNode {
    pub(super) previous: u32,
    pub(super) next: u32,
    pub(super) instr: InstrId,
}

impl UseListNode {
    pub(super) fn new_unlinked() -> UseListNode {
        UseListNode { previous: NULL_SLOT, next: NULL_SLOT, instr: InstrId::null() }
    }
}

#[derive(Clone, Copy)]
pub(super) struct UseList {
    pub(super) first: u32,
    pub(super) last: u32,
    pub(super) length: u32,
}

impl UseList {
    pub(super) const EMPTY: UseList = UseList { first: NULL_SLOT, last: NULL_SLOT, length: 0 };
}

#[derive(Clone, Copy)]
pub(super) struct VRegData {
    pub(super) constraint: Constraint,
    pub(super) ty: Option<Ty>,
    pub(super) name: Option<StringId>,
    pub(super) hint: Option<Reg>,
    /// The `flags:` of the register's entry in `registers:`.
    pub(super) flags: Option<StringId>,
    pub(super) assignment: RegAssignment,
    /// Indexed by `UseListKind`.
    pub(super) use_lists: [UseList; 3],
    /// False only if no use has a kill flag.
    pub(super) may_be_killed: bool,
    /// The revision at which an operand that names the register was last added, changed, moved or removed.
    pub(super) edit_revision: u64,
}

/// The state of the queries in `summary.rs`.
#[derive(Clone, Default)]
pub(super) struct Summary {
    pub(super) debug_instr_count: usize,
    pub(super) has_bundles: bool,
    pub(super) has_generic_instrs: bool,
    pub(super) has_mode_writes: bool,
    pub(super) has_status_sources: bool,
    pub(super) unavailable_opcodes: Vec<Opcode>,
}

/// The state in which a function last passed the verifier.
#[derive(Clone, Copy)]
pub(super) struct Checkpoint {
    pub(super) revision: u64,
    pub(super) cfg_revision: u64,
    pub(super) properties: Properties,
}

/// A [`Checkpoint`] that the verifier updates through a shared reference.
#[derive(Default)]
pub(super) struct VerifiedState(pub(super) Mutex<Option<Checkpoint>>);

impl Clone for VerifiedState {
    fn clone(&self) -> Self {
        VerifiedState(Mutex::new(*self.0.lock().unwrap()))
    }
}
