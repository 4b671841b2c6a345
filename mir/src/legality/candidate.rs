//! Tentative changes to an instruction, which do not modify its function.

use smallvec::SmallVec;

use super::InstrView;
use crate::target::Opcode;
use crate::{Function, Instr, InstrBuilder, InstrId, Operand};

/// An opcode and operands that can replace those of an existing instruction.
#[derive(Clone, Debug)]
pub struct CandidateInstr {
    /// The opcode.
    pub opcode: Opcode,
    /// All operands, including implicit ones.
    pub operands: SmallVec<Operand, 16>,
}

impl CandidateInstr {
    /// Copies the opcode and operands of `instr`.
    #[inline]
    pub fn from_instr(instr: Instr) -> CandidateInstr {
        CandidateInstr { opcode: instr.opcode(), operands: SmallVec::from(instr.operands()) }
    }

    /// Creates a candidate with the operands that `new` would have in `func`.
    pub fn new(func: &Function, new: &InstrBuilder) -> CandidateInstr {
        CandidateInstr { opcode: new.opcode, operands: new.collect_operands(&func.subtarget) }
    }

    /// Like [`new`](Self::new), but also copies the implicit operands of `old`.
    pub fn new_replacing(old: Instr, new: InstrBuilder) -> CandidateInstr {
        let implicit =
            old.operands()[old.get_explicit_operands().len()..].iter().filter_map(|operand| operand.as_reg());
        CandidateInstr::new(old.func, &implicit.fold(new, InstrBuilder::add_implicit))
    }

    /// Returns a view for legality queries.
    #[inline]
    pub fn as_view<'a>(&'a self, func: &'a Function) -> InstrView<'a> {
        InstrView { func, opcode: self.opcode, operands: &self.operands }
    }

    /// Returns false if applying the candidate to `instr` would create an opcode that the subtarget lacks.
    pub fn is_available_for(&self, instr: Instr) -> bool {
        self.opcode == instr.opcode() || instr.func.subtarget.can_encode(self.opcode)
    }

    /// Sets the opcode and operands of the instruction `id`, preserving its ID, position, flags and annotations.
    pub fn apply_to_instr(&self, func: &mut Function, id: InstrId) {
        func.set_opcode(id, self.opcode);
        let old_count = func.get_instr(id).operands().len();
        (self.operands.len()..old_count)
            .rev()
            .for_each(|index| func.remove_operand(func.get_instr(id).get_operand_ref(index)));
        for (index, &operand) in self.operands.iter().enumerate() {
            let operand_ref = func.get_instr(id).get_operand_ref(index);
            if index < old_count {
                func.set_operand(operand_ref, operand)
            } else {
                func.insert_operand(operand_ref, operand)
            }
        }
    }
}
