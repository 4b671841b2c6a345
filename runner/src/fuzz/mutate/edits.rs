//! The systematic edits of one instruction: a boundary value, another register, a modifier or a related opcode.

use mir::semantics::Alu;
use mir::target::{OpName, Opcode, op::*};
use mir::{Function, Instr, InstrId, Operand, OperandRef, RegOperand};

/// Boundary values of dwords, bytes and shift amounts.
pub(super) const EDGE_VALUES: [i64; 21] =
    [0, 1, 2, 4, 5, 8, 16, 24, 30, 31, 32, 33, 63, 64, 0xff, 0xffff, 0x7fff_ffff, -0x8000_0000, -256, -2, -1];

/// Groups of opcodes that have the same operands.
const OPCODE_GROUPS: &[&[Opcode]] = &[
    &[V_AND_B32_e64, V_OR_B32_e64, V_XOR_B32_e64, V_LSHLREV_B32_e64, V_LSHRREV_B32_e64, V_ASHRREV_I32_e64],
    &[V_MIN_I32_e64, V_MIN_U32_e64, V_MAX_I32_e64, V_MAX_U32_e64],
    &[V_MUL_LO_U32_e64, V_MUL_HI_U32_e64, V_MUL_HI_I32_e64],
    &[V_ADD_U32_e64, V_SUB_U32_e64, V_SUBREV_U32_e64, V_MUL_I32_I24_e64, V_MUL_U32_U24_e64],
    &[V_ADD_CO_U32_e64, V_SUB_CO_U32_e64],
    &[V_ADDC_U32_e64, V_SUBB_U32_e64],
    &[V_MAD_U64_U32_e64, V_MAD_I64_I32_e64],
    &[V_OR3_B32_e64, V_ADD3_U32_e64, V_LSHL_OR_B32_e64, V_LSHL_ADD_U32_e64, V_AND_OR_B32_e64, V_BFI_B32_e64],
    &[V_BFE_U32_e64, V_BFE_I32_e64],
    &[V_LSHLREV_B64_e64, V_LSHRREV_B64_e64, V_ASHRREV_I64_e64],
    &[V_CMP_EQ_U32_e64, V_CMP_NE_U32_e64, V_CMP_LT_U32_e64, V_CMP_LE_U32_e64, V_CMP_GT_U32_e64, V_CMP_GE_U32_e64],
    &[V_CMP_LT_I32_e64, V_CMP_LE_I32_e64, V_CMP_GT_I32_e64, V_CMP_GE_I32_e64, V_CMP_NE_U32_e64],
    &[V_CMP_EQ_U64_e64, V_CMP_NE_U64_e64, V_CMP_LT_U64_e64, V_CMP_LE_U64_e64, V_CMP_GT_U64_e64, V_CMP_GE_U64_e64],
    &[V_CMP_LT_I64_e64, V_CMP_LE_I64_e64, V_CMP_GT_I64_e64, V_CMP_GE_I64_e64],
    &[S_AND_B32, S_OR_B32, S_XOR_B32, S_ANDN2_B32, S_LSHL_B32, S_LSHR_B32, S_ASHR_I32, S_ADD_I32],
    &[S_AND_B64, S_OR_B64, S_XOR_B64, S_ANDN2_B64],
    &[G_UADDSAT, G_USUBSAT, G_SADDSAT, G_SSUBSAT],
    &[S_CBRANCH_SCC0, S_CBRANCH_SCC1],
    &[S_CBRANCH_VCCZ, S_CBRANCH_VCCNZ],
];

/// A change of one operand or opcode. The result may fail the verifier.
#[derive(Clone, Copy)]
pub enum Edit {
    /// Replaces an operand.
    Operand(OperandRef, Operand),
    /// Replaces the opcode of an instruction.
    Opcode(InstrId, Opcode),
}

impl Edit {
    /// Applies the edit to `func`, which must be the function that it was listed for, or a clone of it.
    pub fn apply_to_function(self, func: &mut Function) {
        match self {
            Edit::Operand(operand_ref, operand) => func.set_operand(operand_ref, operand),
            Edit::Opcode(id, opcode) => func.set_opcode(id, opcode),
        }
    }
}

/// Returns all edits of `instr`.
pub fn list_edits(instr: Instr) -> Vec<Edit> {
    let source_edits = list_sources(instr).into_iter().flat_map(|source| {
        list_replacement_operands(instr, source.index).into_iter().map(move |new| Edit::Operand(source, new))
    });
    source_edits.chain(list_modifier_edits(instr)).chain(list_opcode_edits(instr)).collect()
}

/// Returns the explicit source operands of `instr`, if its semantics are modeled.
pub(super) fn list_sources(instr: Instr) -> Vec<OperandRef> {
    let sources = Alu::from_instr(instr).into_iter().flat_map(|alu| alu.sources);
    let indices =
        sources.filter_map(|source| source.index).filter(|&index| index < instr.get_explicit_operands().len());
    indices.map(|index| instr.get_operand_ref(index)).collect()
}

/// Returns the operands to substitute for source operand `index` of `instr`.
pub(super) fn list_replacement_operands(instr: Instr, index: usize) -> Vec<Operand> {
    let func = instr.func;
    let Some(old) = instr.get_reg(index) else { return EDGE_VALUES.map(Operand::Imm).to_vec() };
    let preceding_defs = instr.iter_preceding().filter_map(Instr::get_dst_vreg);
    let same_class_defs = preceding_defs
        .filter(|&other| old.reg != other.into() && func.get_reg_class(other) == func.get_reg_class(old.reg));
    let replacements = same_class_defs.map(|other| RegOperand { sub: old.sub, ..other.into() }.into());
    replacements.chain([0, -1].map(Operand::Imm)).collect()
}

/// Returns the edits that toggle the lowest bit of a modifier operand of `instr`.
fn list_modifier_edits(instr: Instr) -> Vec<Edit> {
    let toggle_modifier =
        |name| Some(Edit::Operand(instr.get_named_operand_ref(name)?, (instr.get_named_imm(name) ^ 1).into()));
    [OpName::Clamp, OpName::Omod, OpName::Src0Modifiers, OpName::Src1Modifiers]
        .into_iter()
        .filter_map(toggle_modifier)
        .collect()
}

pub(super) fn list_opcode_edits(instr: Instr) -> Vec<Edit> {
    let related_opcodes =
        OPCODE_GROUPS.iter().filter(|group| group.contains(&instr.opcode())).flat_map(|group| group.iter());
    related_opcodes.filter(|&&opcode| opcode != instr.opcode()).map(|&opcode| Edit::Opcode(instr.id, opcode)).collect()
}
