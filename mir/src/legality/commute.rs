//! Commuting `src0` and `src1`.

use smallvec::SmallVec;

use super::{CandidateInstr, InstrView, is_inline_operand};
use crate::target::{Flag, OpName, Opcode, Relation, Subtarget};
use crate::{Function, InstrId, Operand};

/// Returns the opcode that computes the same result with `src0` and `src1` swapped: `opcode` itself, its `REV` form or
/// the swapped compare.
pub fn get_commuted_opcode(subtarget: &Subtarget, opcode: Opcode) -> Option<Opcode> {
    // In DPP, only `src0` is read from another lane.
    let desc = subtarget.get_desc(opcode);
    let can_swap = opcode.has_property(Flag::Commutable)
        && !opcode.has_property(Flag::Dpp)
        && desc.has_operand(OpName::Src0)
        && desc.has_operand(OpName::Src1);
    let other = desc.get_related_opcode(Relation::Commuted);
    (can_swap && other.is_none_or(|other| subtarget.can_encode(other))).then_some(other.unwrap_or(opcode))
}

/// The operands that commuting swaps.
const COMMUTED_OPERAND_PAIRS: [(OpName, OpName); 3] =
    [(OpName::Src0, OpName::Src1), (OpName::Src0Modifiers, OpName::Src1Modifiers), (OpName::Src0Sel, OpName::Src1Sel)];

/// The bit of `src0_modifiers` that selects the destination half in a non-packed instruction.
const DST_OP_SEL: i64 = 8;

impl InstrView<'_> {
    /// Returns true if a VALU instruction has a literal in `src0`, the only source that accepts one in the 32-bit
    /// encodings.
    #[inline]
    pub fn has_literal_in_src0(self) -> bool {
        let is_literal = |index: usize| {
            let source = self.operands[index];
            source.as_reg().is_none() && !is_inline_operand(&self.func.subtarget, self.opcode, index, source)
        };
        self.opcode.has_property(Flag::Valu) && self.get_desc().get_operand_index(OpName::Src0).is_some_and(is_literal)
    }
}

impl CandidateInstr {
    /// Returns `view` with `src0` and `src1` and their modifiers swapped, if the opcode commutes and both operands are
    /// legal afterward. As in llc, a [literal](InstrView::has_literal_in_src0) is never moved out of `src0`.
    #[inline]
    pub fn build_commuted_instr(view: InstrView) -> Option<CandidateInstr> {
        let opcode = get_commuted_opcode(&view.func.subtarget, view.opcode).filter(|_| !view.has_literal_in_src0())?;
        let mut operands: SmallVec<Operand, 16> = SmallVec::from(view.operands);
        let desc = view.func.get_desc(opcode);
        let positions = COMMUTED_OPERAND_PAIRS
            .map(|(first, second)| desc.get_operand_index(first).zip(desc.get_operand_index(second)));
        positions.iter().flatten().for_each(|&(first, second)| operands.swap(first, second));
        if let Some((first, second)) = positions[1].filter(|_| !opcode.has_property(Flag::Vop3p)) {
            let [first_modifiers, second_modifiers] =
                [first, second].map(|index| operands[index].as_imm().unwrap_or(0));
            operands[first] = Operand::Imm(first_modifiers & !DST_OP_SEL | second_modifiers & DST_OP_SEL);
            operands[second] = Operand::Imm(second_modifiers & !DST_OP_SEL | first_modifiers & DST_OP_SEL);
        }
        let (candidate, (first, second)) = (CandidateInstr { opcode, operands }, positions[0]?);
        let is_legal_at =
            |index: usize| candidate.as_view(view.func).can_encode_operand(index, candidate.operands[index]);
        // The caller checks a register in `src0`, because it may be about to replace that operand.
        (is_legal_at(second) && (candidate.operands[first].as_reg().is_some() || is_legal_at(first)))
            .then_some(candidate)
    }
}

/// Commutes the instruction `id` and returns true, if [`CandidateInstr::build_commuted_instr`] succeeds.
pub fn commute_instr(func: &mut Function, id: InstrId) -> bool {
    CandidateInstr::build_commuted_instr(func.get_instr(id).into())
        .map(|swapped| swapped.apply_to_instr(func, id))
        .is_some()
}
