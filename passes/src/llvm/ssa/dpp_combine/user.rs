//! Builds the DPP form of one user of a DPP move.

use mir::analysis::scc;
use mir::legality::{CandidateInstr, InstrView, get_e32_opcode};
use mir::semantics::{Alu, Op, Signedness, get_dpp_operand, modifier};
use mir::target::{Flag, Generation, OpName, Opcode, OperandKind, Relation, family, reg};
use mir::{Instr, InstrBuilder, Operand, OperandRef, RegFlags, RegOperand};

use super::moves::{DppMove, Fill, allows_wide_operation};
use crate::utils::local_scans::{can_drop_extra_operands, is_vcc_dead_at};

fn get_named_operand(view: InstrView, name: OpName) -> Option<Operand> {
    Some(view.operands[view.get_desc().get_operand_index(name)?])
}

/// Returns the DPP opcode for `view`, preferring the 32-bit encoding.
fn find_dpp_opcode(view: InstrView) -> Option<Opcode> {
    let (func, subtarget) = (view.func, &view.func.subtarget);
    let get_related =
        |opcode, relation| func.get_desc(opcode).get_related_opcode(relation).filter(|&dpp| subtarget.can_encode(dpp));
    let has_unused_carry = get_named_operand(view, OpName::Sdst)
        .is_none_or(|carry| carry.as_vreg().is_some_and(|vreg| func.count_uses(vreg) == 0));
    let has_short_modifiers =
        view.get_desc().iter_operands().zip(view.operands).all(|(info, operand)| match info.get_kind() {
            OperandKind::Modifiers => operand.as_imm().is_some_and(|bits| bits & !(modifier::NEG | modifier::ABS) == 0),
            OperandKind::Imm => operand.as_imm() == Some(0),
            _ => true,
        });
    let short_opcode = match view.opcode.has_property(Flag::Vop3) {
        true => get_e32_opcode(subtarget, view.opcode)
            .filter(|_| has_unused_carry && has_short_modifiers && !view.opcode.has_property(Flag::True16)),
        false => Some(view.opcode),
    };
    let find_long_opcode =
        || get_related(view.opcode, Relation::Dpp64).filter(|_| subtarget.generation() >= Generation::Gfx11);
    short_opcode.and_then(|opcode| get_related(opcode, Relation::Dpp32)).or_else(find_long_opcode)
}

/// Returns true if the result of `user` equals its other source wherever the source at `index` is `constant`.
fn is_identity(user: Instr, index: usize, constant: i64) -> bool {
    let Some(alu) = Alu::from_instr(user).filter(|alu| alu.has_no_modifiers() && alu.operation.bits == 32) else {
        return false;
    };
    let identity = match alu.get_op() {
        Op::Add | Op::AddSat(Signedness::Unsigned) if user.get_family() != family::V_ADD_I32 => 0,
        Op::Or | Op::Xor | Op::Max(Signedness::Unsigned) => 0,
        Op::Sub if alu.sources[1].index == Some(index) => 0,
        Op::And | Op::Min(Signedness::Unsigned) => -1,
        Op::Min(Signedness::Signed) => i32::MAX,
        Op::Max(Signedness::Signed) => i32::MIN,
        _ => return false,
    };
    // The carry of a disabled lane is not defined.
    let has_used_carry = alu.flag.is_some_and(|flag| {
        flag.reg.reg.as_vreg().map_or(!flag.reg.has_flags(RegFlags::DEAD), |vreg| user.func.count_uses(vreg) > 0)
    });
    constant as i32 == identity && !has_used_carry
}

/// Returns true if `user` has 64-bit vector operands or runs on the double-precision unit.
fn is_wide_operation(user: Instr) -> bool {
    use family::*;
    let is_wide = |operand: RegOperand| !user.func.is_sgpr(operand.reg) && user.func.get_bit_width(operand) == Some(64);
    matches!(user.get_family(), V_MUL_LO_U32 | V_MUL_HI_U32 | V_MUL_HI_I32 | V_MAD_U32)
        || user.iter_regs().any(|(_, operand)| is_wide(operand))
}

/// Returns true if no source modifier of `view` selects another half than the default, which DPP cannot encode.
fn has_default_op_sel(view: InstrView) -> bool {
    let is_packed = view.get_desc().has_operand(OpName::OpSelHi);
    let expected = if is_packed { modifier::OP_SEL_HI } else { 0 };
    OpName::SOURCE_MODIFIERS.iter().all(|&name| match get_named_operand(view, name).and_then(Operand::as_imm) {
        Some(bits) => bits & (modifier::OP_SEL | modifier::OP_SEL_HI) == expected,
        None => !is_packed,
    })
}

/// Returns the instruction that computes the result of the user at `use_ref` from the source of `mov`.
pub(super) fn build_dpp_user(mov: &DppMove, use_ref: OperandRef) -> Option<InstrBuilder> {
    let (func, user) = (mov.instr.func, mov.instr.func.get_instr(use_ref.instr));
    let is_at = |name| user.get_named_operand_ref(name) == Some(use_ref);
    let is_foldable = user.has_property(Flag::Valu)
        && !user.opcode().has_any_property(&[Flag::Dpp, Flag::Sdwa])
        && !user.opcode().has_hidden_accumulator()
        && user.find_def_index(reg::EXEC).is_none()
        && can_drop_extra_operands(user)
        && (!is_wide_operation(user) || allows_wide_operation(mov.instr));
    let candidate = match is_foldable {
        true if is_at(OpName::Src0) => CandidateInstr::from_instr(user),
        true if is_at(OpName::Src1) => CandidateInstr::build_commuted_instr(user.into())?,
        _ => return None,
    };
    let view = candidate.as_view(func);
    let opcode = find_dpp_opcode(view).filter(|&opcode| get_dpp_operand(&func.subtarget, opcode) == OpName::Src0)?;
    let desc = func.get_desc(opcode);
    let old = match mov.fill {
        Fill::Zero => mov.old,
        Fill::Constant(constant) => {
            let other =
                get_named_operand(view, OpName::Src1)?.as_reg().filter(|other| other.reg.as_vreg().is_some())?;
            (is_identity(user, use_ref.index, constant) && func.is_vgpr(other.reg)).then_some(other.as_use())?
        }
    };
    let keeps_operand = |name| {
        get_named_operand(view, name)
            .is_none_or(|operand| desc.has_operand(name) || operand == Operand::Imm(0) && name != OpName::Src2)
    };
    let adds_vcc_def = desc.iter_implicit_defs().len() > user.get_desc().iter_implicit_defs().len();
    ((desc.has_operand(OpName::Old) || user.get_family().name().starts_with("V_CMP"))
        && [OpName::Src2, OpName::Src0Modifiers, OpName::Src1Modifiers].into_iter().all(keeps_operand)
        && has_default_op_sel(view)
        && (!adds_vcc_def || is_vcc_dead_at(user, scc::SCAN_LIMIT)))
    .then_some(())?;

    let mut new = func.build_instr(opcode).with_metadata_from(user);
    for (index, info) in desc.iter_operands().enumerate() {
        new.operands[index] = match info.get_name()? {
            OpName::Old => old.into(),
            OpName::Src0 => mov.source.as_use().into(),
            OpName::BoundCtrl => i64::from(mov.fill == Fill::Zero).into(),
            name @ (OpName::DppCtrl | OpName::RowMask | OpName::BankMask) => mov.instr.get_named_operand(name)?,
            OpName::OpSel => 0.into(),
            OpName::OpSelHi => 7.into(),
            name if matches!(info.get_kind(), OperandKind::Modifiers | OperandKind::Imm) => {
                get_named_operand(view, name).unwrap_or(0.into())
            }
            name => get_named_operand(view, name)?,
        };
    }
    // `old` is tied to the result.
    let has_matching_old =
        !desc.has_operand(OpName::Old) || func.get_bit_width(old) == func.get_bit_width(user.get_dst()?);
    (has_matching_old && new.is_legal_in_function(func)).then_some(new)
}
