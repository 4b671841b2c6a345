//! Shorter encodings of literals: 16-bit immediates, and inverted or bit-reversed inline constants.

use mir::legality::CandidateInstr;
use mir::target::{Flag, OpName, Opcode, Relation, ValueType, op, reg};
use mir::{Instr, InstrId, Operand, RegFlags, RegOperand};

use super::state::ShrinkInstructions;

/// Returns operand `source` of `instr` if it is a 32-bit immediate that is not an inline constant.
fn get_literal(instr: Instr, source: OpName) -> Option<i32> {
    let value = instr.get_named_operand(source)?.as_imm()? as i32;
    (!is_inline_constant(instr, value)).then_some(value)
}

fn is_inline_constant(instr: Instr, value: i32) -> bool {
    instr.func.subtarget.is_inline_constant(value.into(), ValueType::I32)
}

/// Builds a copy of `instr` with `opcode`, and with `value` as operand `source`.
fn build_with_opcode_and_imm(instr: Instr, opcode: Opcode, source: OpName, value: i64) -> Option<CandidateInstr> {
    let mut candidate = CandidateInstr { opcode, ..CandidateInstr::from_instr(instr) };
    candidate.operands[instr.get_desc().get_operand_index(source)?] = Operand::Imm(value);
    Some(candidate)
}

impl ShrinkInstructions<'_> {
    /// Rewrites a move of a literal as `S_MOVK_I32`, or as a NOT or bit reverse of an inline constant. This hides the
    /// constant from folding, so it is limited to physical registers.
    pub(super) fn shrink_move_imm(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        let value = get_literal(instr, OpName::Src0)?;
        let (rule, opcode, short_imm) = match instr.has_property(Flag::Salu) {
            true if instr.get_dst()?.reg.as_phys_reg().is_none() => return None,
            true if i16::try_from(value).is_ok() => ("16-bit-immediate", op::S_MOVK_I32, value),
            true => ("reversed-constant", op::S_BREV_B32, value.reverse_bits()),
            false if !self.is_post_ra => return None,
            false if is_inline_constant(instr, !value) => ("inverted-constant", op::V_NOT_B32_e32, !value),
            false => ("reversed-constant", op::V_BFREV_B32_e32, value.reverse_bits()),
        };
        (opcode == op::S_MOVK_I32 || is_inline_constant(instr, short_imm)).then_some(())?;
        self.try_rewrite(rule, id, build_with_opcode_and_imm(instr, opcode, OpName::Src0, short_imm.into())?)
    }

    /// Rewrites `s = s + k` as `S_ADDK_I32` and `s = s * k` as `S_MULK_I32`.
    pub(super) fn shrink_scalar_add_mul(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        if instr.get_named_operand(OpName::Src0)?.as_reg().is_none() {
            return instr.get_named_operand(OpName::Src1)?.as_reg().and_then(|_| self.commute_instr(id));
        }
        self.check_or_hint_two_address(id)?;
        let instr = self.func.get_instr(id);
        let value = i16::try_from(get_literal(instr, OpName::Src1)?).ok()?;
        let opcode = if instr.opcode() == op::S_ADD_I32 { op::S_ADDK_I32 } else { op::S_MULK_I32 };
        self.try_rewrite("16-bit-immediate", id, build_with_opcode_and_imm(instr, opcode, OpName::Src1, value.into())?)
    }

    /// Rewrites a compare with a 16-bit literal as `S_CMPK`.
    pub(super) fn shrink_scalar_compare(&mut self, id: InstrId) -> Option<()> {
        self.func.subtarget.can_encode(op::S_CMPK_EQ_U32).then_some(())?;
        if self.func.get_instr(id).get_named_operand(OpName::Src0)?.as_reg().is_none() {
            self.commute_instr(id);
        }
        let instr = self.func.get_instr(id);
        let value = instr.get_named_operand(OpName::Src0)?.as_reg().and(get_literal(instr, OpName::Src1))?;
        let (is_signed, is_unsigned) = (i16::try_from(value).is_ok(), u16::try_from(value).is_ok());
        let opcode = match instr.get_desc().get_related_opcode(Relation::Sopk)? {
            op::S_CMPK_EQ_U32 if is_signed => op::S_CMPK_EQ_I32,
            op::S_CMPK_LG_U32 if is_signed => op::S_CMPK_LG_I32,
            opcode @ (op::S_CMPK_EQ_U32
            | op::S_CMPK_LG_U32
            | op::S_CMPK_GT_U32
            | op::S_CMPK_GE_U32
            | op::S_CMPK_LT_U32
            | op::S_CMPK_LE_U32) => is_unsigned.then_some(opcode)?,
            opcode => is_signed.then_some(opcode)?,
        };
        let candidate = build_with_opcode_and_imm(instr, opcode, OpName::Src1, value.into())
            .filter(|shrunk| shrunk.as_view(self.func).is_legal())?;
        self.try_rewrite("16-bit-immediate", id, candidate)
    }

    /// Rewrites logic with a literal as `S_BITSET`, or as logic with an inverted inline constant.
    pub(super) fn shrink_scalar_logic_op(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        let value = get_literal(instr, OpName::Src1)?;
        let (bit_set, inverted_opcode) = match instr.opcode() {
            op::S_AND_B32 => (Some((op::S_BITSET0_B32, !value)), op::S_ANDN2_B32),
            op::S_OR_B32 => (Some((op::S_BITSET1_B32, value)), op::S_ORN2_B32),
            _ => (None, op::S_XNOR_B32),
        };
        let (rule, candidate) = match bit_set {
            // `S_BITSET` does not define SCC.
            Some((opcode, bits)) if bits.count_ones() == 1 && !instr.has_live_def(reg::SCC) => {
                let old = instr.get_named_operand(OpName::Src0)?.as_reg()?.without_flags(RegFlags::RENAMABLE);
                let new = self
                    .func
                    .build_instr(opcode)
                    .add_operand(instr.get_dst()?)
                    .add_operand(i64::from(bits.trailing_zeros()))
                    .add_operand(old);
                ("bit-set", CandidateInstr::new(self.func, &new))
            }
            _ if is_inline_constant(instr, !value) => (
                "inverted-constant",
                build_with_opcode_and_imm(instr, inverted_opcode, OpName::Src1, (!value as u32).into())?,
            ),
            _ => return None,
        };
        self.check_or_hint_two_address(id)?;
        self.try_rewrite(rule, id, candidate)
    }

    /// Returns `Some` if the result of `id` and `src0` are the same physical register. If the result is virtual, sets
    /// allocation hints that tie them.
    fn check_or_hint_two_address(&mut self, id: InstrId) -> Option<()> {
        let instr = self.func.get_instr(id);
        let (dst, source): (RegOperand, RegOperand) =
            (instr.get_dst()?, instr.get_named_operand(OpName::Src0)?.as_reg()?);
        if dst.reg.as_vreg().is_some() {
            self.set_allocation_hint(dst.reg, source.reg);
            self.set_allocation_hint(source.reg, dst.reg);
            return None;
        }
        (dst.reg == source.reg).then_some(())
    }
}
