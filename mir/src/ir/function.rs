//! The machine function, its metadata accessors and its revision counters.

use std::ops::Deref;

use slotmap::SlotMap;

use super::storage::{InstrData, Layout, Summary, UseListNode, VRegData, VerifiedState};
use super::string_pool::StringPool;
use super::{
    Block, BlockId, FunctionMetadata, Header, InstrId, MachineFunctionInfo, MemOperand, Operand, Properties, StringId,
};
use crate::target::{PhysReg, Subtarget};

/// A machine function. It owns all its data in a few arrays, so cloning it is cheap.
///
/// The fields of [`FunctionMetadata`] are readable through `Deref`. Every modification goes through a method that
/// advances [`revision`](Self::revision).
#[derive(Clone)]
pub struct Function {
    pub(super) metadata: FunctionMetadata,
    pub(super) instrs: SlotMap<InstrId, InstrData>,
    pub(super) blocks: SlotMap<BlockId, Block>,
    pub(super) layout: Layout,
    /// The operands of all instructions. Those of one instruction are contiguous.
    pub(super) operands: Vec<Operand>,
    /// The use list links of each element of `operands`.
    pub(super) use_list_nodes: Vec<UseListNode>,
    pub(super) mem_operands: Vec<MemOperand>,
    pub(super) vregs: Vec<VRegData>,
    strings: StringPool,
    pub(super) summary: Summary,
    pub(super) revision: u64,
    pub(super) cfg_revision: u64,
    /// The revision of the last edit of a live-in list, or of an operand that affects which physical registers are live.
    pub(super) phys_reg_revision: u64,
    pub(super) verified_state: VerifiedState,
}

// There must be no `DerefMut`, which would allow writes that bypass `revision`.
impl Deref for Function {
    type Target = FunctionMetadata;

    #[inline]
    fn deref(&self) -> &FunctionMetadata {
        &self.metadata
    }
}

/// Returns a capacity for `count` elements, with which the insertions of a few passes do not copy the array.
fn add_slack(count: usize) -> usize {
    count + count / 4 + 16
}

impl Function {
    /// Creates a function in SSA form with no blocks.
    pub fn new(name: impl Into<String>, subtarget: Subtarget) -> Function {
        Function {
            metadata: FunctionMetadata {
                name: name.into(),
                subtarget,
                properties: Properties::SSA | Properties::TRACKS_LIVENESS,
                info: MachineFunctionInfo::default(),
                line: 0,
                header: Header::default(),
            },
            instrs: SlotMap::with_key(),
            blocks: SlotMap::with_key(),
            layout: Layout::default(),
            operands: Vec::new(),
            use_list_nodes: Vec::new(),
            mem_operands: Vec::new(),
            vregs: Vec::new(),
            strings: StringPool::default(),
            summary: Summary::default(),
            revision: 0,
            cfg_revision: 0,
            phys_reg_revision: 0,
            verified_state: VerifiedState::default(),
        }
    }

    /// Reserves capacity for `instr_count` more instructions and `operand_count` more operands.
    pub fn reserve_capacity(&mut self, instr_count: usize, operand_count: usize) {
        self.instrs.reserve(add_slack(instr_count));
        self.operands.reserve(add_slack(operand_count));
        self.use_list_nodes.reserve(add_slack(operand_count));
    }

    /// Like `clone`, but with spare capacity, so that the first insertions do not copy the arrays again.
    pub fn clone_for_editing(&self) -> Function {
        fn clone_with_slack<T: Copy>(elements: &[T]) -> Vec<T> {
            let mut copy = Vec::with_capacity(add_slack(elements.len()));
            copy.extend_from_slice(elements);
            copy
        }
        Function {
            metadata: self.metadata.clone(),
            instrs: self.instrs.clone(),
            blocks: self.blocks.clone(),
            layout: self.layout.clone(),
            operands: clone_with_slack(&self.operands),
            use_list_nodes: clone_with_slack(&self.use_list_nodes),
            mem_operands: clone_with_slack(&self.mem_operands),
            vregs: clone_with_slack(&self.vregs),
            strings: self.strings.clone(),
            summary: self.summary.clone(),
            verified_state: self.verified_state.clone(),
            ..*self
        }
    }

    /// Returns a counter that every modification advances. If it is unchanged, so is the function.
    ///
    /// A clone starts at the same revision and then counts independently, so the revisions of two `Function` values
    /// that have both been modified are not comparable.
    #[inline]
    pub fn revision(&self) -> u64 {
        self.revision
    }

    /// Returns a counter that advances only when a block is created or erased, or a successor or predecessor list changes,
    /// including a branch probability. Edits of instructions, even of branches, do not advance it.
    #[inline]
    pub fn cfg_revision(&self) -> u64 {
        self.cfg_revision
    }

    /// Replaces the function's properties.
    pub fn set_properties(&mut self, properties: Properties) {
        self.revision += u64::from(self.properties != properties);
        self.metadata.properties = properties;
    }

    /// Sets or clears `property`.
    pub fn set_property(&mut self, property: Properties, is_set: bool) {
        self.set_properties(if is_set { self.properties | property } else { self.properties - property });
    }

    /// Returns the function info for modification. Each call advances the revision.
    pub fn info_mut(&mut self) -> &mut MachineFunctionInfo {
        self.revision += 1;
        self.verified_state = VerifiedState::default();
        &mut self.metadata.info
    }

    /// Returns the YAML header for modification. Each call advances the revision.
    pub(crate) fn header_mut(&mut self) -> &mut Header {
        self.revision += 1;
        &mut self.metadata.header
    }

    pub(crate) fn set_line(&mut self, line: u32) {
        self.revision += 1;
        self.metadata.line = line;
    }

    /// Returns true if the function has the property that each virtual register has one def.
    pub fn is_ssa(&self) -> bool {
        self.properties.contains(Properties::SSA)
    }

    /// Returns true if `reg` is reserved in this function. A reserved register is live everywhere without being listed
    /// as a live-in.
    #[inline]
    pub fn is_reserved(&self, reg: PhysReg) -> bool {
        reg.is_always_reserved() || self.info.reserved.iter().any(|reserved| reserved.overlaps_reg(reg))
    }

    /// Returns the string `id`.
    #[inline]
    pub fn get_string(&self, id: StringId) -> &str {
        self.strings.get(id)
    }

    /// Returns the unique ID of `string`. The revision does not advance, because nothing refers to a new string yet.
    pub fn intern_string(&mut self, string: &str) -> StringId {
        self.strings.intern_string(string)
    }

    /// Stores `string` without deduplicating it, so its ID must not be compared.
    pub(crate) fn store_string(&mut self, string: &str) -> StringId {
        self.strings.push(string)
    }
}
