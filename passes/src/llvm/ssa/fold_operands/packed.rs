//! Folds constants into packed instructions, using `op_sel` to turn a literal into an inline constant where possible.

use mir::legality::{CandidateInstr, InstrView, is_inline_operand};
use mir::target::{Flag, OpName, ValueType, feature, op};
use mir::{Instr, InstrFlags, Operand, OperandRef};

use super::state::FoldOperands;

/// The source modifier bits that select the high half for the first and the second element.
const OP_SEL_0: i64 = 4;
pub(super) const OP_SEL_1: i64 = 8;
const OP_SEL_MASK: i64 = OP_SEL_0 | OP_SEL_1;

fn get_modifiers_index(view: InstrView, index: usize) -> Option<usize> {
    let source = OpName::SOURCES.iter().position(|&name| view.get_desc().get_operand_index(name) == Some(index))?;
    view.get_desc().get_operand_index(OpName::SOURCE_MODIFIERS[source])
}

/// Returns true if a 32-bit immediate as operand `index`, which is replicated to both elements, is equivalent to a
/// register pair that contains `value`.
pub(super) fn is_packed_32bit_imm_foldable(view: InstrView, index: usize, value: i64) -> bool {
    let reads_high = view.get_source_modifiers(index).is_none_or(|modifiers| modifiers & OP_SEL_MASK != 0);
    let is_32_bits = (i64::from(i32::MIN)..=u32::MAX.into()).contains(&value);
    is_32_bits && (value as i32 == (value >> 32) as i32 || !reads_high)
}

/// Returns true if operand `index` of `instr` has two 16-bit elements that `op_sel` can each select from either half.
#[inline]
pub(super) fn can_use_imm_with_op_sel(instr: Instr, index: usize) -> bool {
    use ValueType::*;
    let desc = instr.get_desc();
    let has_dot_hazard =
        || instr.func.subtarget.has_feature(feature::GFX940_INSTS) || instr.func.subtarget.has_feature(feature::GFX11);
    desc.has_property(Flag::Packed)
        && desc.has_property(Flag::Vop3p)
        && !desc.has_any_property(&[Flag::Mai, Flag::Wmma, Flag::Swmmac])
        && !(desc.has_property(Flag::Dot) && has_dot_hazard())
        && matches!(
            desc.get_operand_info(index).and_then(|info| info.get_kind().get_source_type()),
            Some(V2I16 | V2F16 | V2Bf16)
        )
}

/// Iterates over the `(constant, op_sel)` pairs that encode the elements `first` and `second`.
fn iter_op_sel_encodings(first: u16, second: u16, is_integer: bool) -> impl Iterator<Item = (i64, i64)> {
    let (low, high, is_splat) = (i64::from(first), i64::from(second), first == second);
    [
        (true, high << 16 | low, OP_SEL_1),
        (is_splat, low, 0),
        (is_splat, (first as i16).into(), 0),
        (is_splat && is_integer, low << 16, OP_SEL_MASK),
        (!is_splat, low << 16 | high, OP_SEL_0),
    ]
    .into_iter()
    .filter_map(|(applies, constant, op_sel)| applies.then_some((constant, op_sel)))
}

impl FoldOperands<'_> {
    pub(super) fn try_fold_imm_with_op_sel(&mut self, operand_ref: OperandRef, value: i64) -> Option<()> {
        let (instr, index) = (self.func.get_instr(operand_ref.instr), operand_ref.index);
        let is_legal_inline = |constant| {
            is_inline_operand(&instr.func.subtarget, instr.opcode(), index, Operand::Imm(constant))
                && instr.is_operand_legal(index, constant)
        };
        let modifiers_operand_index = get_modifiers_index(instr.into(), index)?;
        let modifiers = instr.get_operand(modifiers_operand_index).as_imm()?;
        let [first, second] =
            [OP_SEL_0, OP_SEL_1].map(|bit| (value >> if modifiers & bit != 0 { 16 } else { 0 }) as u16);
        let is_integer =
            instr.get_desc().get_operand_info(index)?.get_kind().get_source_type() == Some(ValueType::V2I16);
        let find_inline_encoding = |opcode, first, second| {
            let (constant, op_sel) =
                iter_op_sel_encodings(first, second, is_integer).find(|encoding| is_legal_inline(encoding.0))?;
            Some((opcode, constant, modifiers & !OP_SEL_MASK | op_sel))
        };
        // `x + k` equals `x - -k`, unless the operation saturates.
        let negated = || {
            let opposite = match instr.opcode() {
                op::V_PK_ADD_U16 => op::V_PK_SUB_U16,
                op::V_PK_SUB_U16 => op::V_PK_ADD_U16,
                _ => return None,
            };
            let wraps = instr.get_named_imm(OpName::Clamp) == 0 && modifiers & !OP_SEL_MASK == 0;
            (wraps && instr.get_named_operand_ref(OpName::Src1) == Some(operand_ref)).then_some(())?;
            find_inline_encoding(opposite, first.wrapping_neg(), second.wrapping_neg())
        };
        let unchanged = Some((instr.opcode(), value, modifiers));
        let (opcode, constant, modifiers) = unchanged
            .filter(|_| is_legal_inline(value))
            .or_else(|| find_inline_encoding(instr.opcode(), first, second))
            .or_else(negated)
            .or(unchanged)
            .filter(|encoding| instr.is_operand_legal(index, encoding.1))?;
        let mut candidate = CandidateInstr { opcode, ..CandidateInstr::from_instr(instr) };
        (candidate.operands[index], candidate.operands[modifiers_operand_index]) = (constant.into(), modifiers.into());
        // The opposite operation wraps for other operands.
        let wrap_flags = InstrFlags::NO_UNSIGNED_WRAP | InstrFlags::NO_SIGNED_WRAP;
        let flags = if opcode == instr.opcode() { instr.flags() } else { instr.flags() - wrap_flags };
        self.try_rewrite("packed-constant", operand_ref.instr, candidate)?;
        self.func.set_flags(operand_ref.instr, flags);
        Some(())
    }
}
