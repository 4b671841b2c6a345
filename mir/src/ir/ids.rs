//! The IDs of a function's instructions, blocks, operands and virtual registers.

slotmap::new_key_type! {
    /// Identifies an instruction of a [`Function`](super::Function).
    pub struct InstrId;
    /// Identifies a block of a [`Function`](super::Function).
    pub struct BlockId;
}

/// Identifies an operand of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct OperandRef {
    /// The instruction.
    pub instr: InstrId,
    /// The operand index.
    pub index: usize,
}

/// A virtual register of a [`Function`](super::Function).
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct VReg(pub(crate) u32);

impl VReg {
    /// Returns the register number. The numbers are dense, so they can index a table.
    #[inline]
    pub fn index(self) -> usize {
        self.0 as usize
    }
}
