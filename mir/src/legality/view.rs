//! The input of legality and cost queries.

use crate::target::{InstrDesc, Opcode};
use crate::{Function, Instr, Operand};

/// A borrowed opcode and operand list, of an instruction that need not be inserted.
#[derive(Clone, Copy)]
pub struct InstrView<'a> {
    /// The function that the register operands belong to.
    pub func: &'a Function,
    /// The opcode.
    pub opcode: Opcode,
    /// All operands, including implicit ones.
    pub operands: &'a [Operand],
}

impl InstrView<'_> {
    /// Returns the descriptor of the opcode in the function's release.
    #[inline]
    pub fn get_desc(self) -> InstrDesc {
        self.func.get_desc(self.opcode)
    }
}

impl<'a> From<Instr<'a>> for InstrView<'a> {
    #[inline]
    fn from(instr: Instr<'a>) -> InstrView<'a> {
        InstrView { func: instr.func, opcode: instr.opcode(), operands: instr.operands() }
    }
}
