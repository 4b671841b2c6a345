//! The operation of an opcode, for callers that have no instruction or must avoid the cost of decoding.

use super::machine::{SourceLayout, get_family_semantics};
use super::op::Op;
use crate::target::{Generation, OpName, Opcode, Subtarget};

/// The operation of a machine opcode, without modifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OpcodeSemantics {
    /// The operation.
    pub op: Op,
    /// The width of the first source.
    pub bits: u32,
    /// The width of the result; 1 for a compare.
    pub result_bits: u32,
    /// Whether `src0` is the operation's second source and `src1` its first.
    pub is_reversed: bool,
}

impl OpcodeSemantics {
    /// Returns the semantics of the machine opcode `opcode`, if they are modeled.
    #[inline]
    pub fn from_opcode(opcode: Opcode) -> Option<OpcodeSemantics> {
        let semantics = get_family_semantics(opcode.get_family())?;
        let is_reversed = semantics.source_layout == SourceLayout::Reversed;
        Some(OpcodeSemantics {
            op: semantics.op,
            bits: semantics.bits,
            result_bits: semantics.result_bits,
            is_reversed,
        })
    }
}

/// Returns the operand that the DPP `opcode` permutes. The hardware swaps the sources of integer `SUBREV`, and before
/// gfx11 those of the `REV` shifts, before it applies DPP.
pub fn get_dpp_operand(subtarget: &Subtarget, opcode: Opcode) -> OpName {
    match OpcodeSemantics::from_opcode(opcode).filter(|semantics| semantics.is_reversed).map(|semantics| semantics.op) {
        Some(Op::Sub | Op::SubBorrow) => OpName::Src1,
        Some(Op::Shl | Op::Lshr | Op::Ashr) if subtarget.generation() < Generation::Gfx11 => OpName::Src1,
        _ => OpName::Src0,
    }
}
