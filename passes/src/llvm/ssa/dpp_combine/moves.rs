//! Decodes DPP moves, and lowers the 64-bit ones.

use mir::analysis::{Analyses, extract_subreg_constant, get_move_source};
use mir::target::{Flag, OpName, class, feature, op, sub};
use mir::{Function, InsertPoint, Instr, InstrId, Operand, RegFlags, RegOperand};
use smallvec::SmallVec;

use crate::Context;
use crate::utils::value_sources::iter_value_sources;

/// What a DPP move leaves in the lanes that are masked off or have no source lane.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fill {
    /// No lane is masked off, and a lane with no source gets 0.
    Zero,
    /// Those lanes get this constant.
    Constant(i64),
}

pub(super) struct DppMove<'f> {
    pub(super) instr: Instr<'f>,
    pub(super) source: RegOperand,
    pub(super) old: RegOperand,
    pub(super) is_old_undefined: bool,
    pub(super) fill: Fill,
}

/// Returns true if the processor has 64-bit DPP operations with the lane permutation of `mov`, which must be a
/// broadcast within each row.
pub(super) fn allows_wide_operation(mov: Instr) -> bool {
    mov.func.subtarget.has_feature(feature::DPP_64BIT) && (0x150..=0x15f).contains(&mov.get_named_imm(OpName::DppCtrl))
}

impl<'f> DppMove<'f> {
    pub(super) fn from_instr(instr: Instr<'f>, analyses: &Analyses) -> Option<DppMove<'f>> {
        let func = instr.func;
        let [source, old] = [OpName::Src0, OpName::Old]
            .map(|name| instr.get_named_operand(name)?.as_reg().filter(|used| used.reg.as_vreg().is_some()));
        let (source, old) = (source?, old?);
        (instr.opcode() == op::V_MOV_B32_dpp || allows_wide_operation(instr)).then_some(())?;
        let origin = iter_value_sources(func, analyses, old).last().unwrap_or(old);
        let defines_origin = |def: &Instr| match def.opcode() {
            op::REG_SEQUENCE => {
                def.iter_reg_sequence_inputs().any(|input| input.2.get_lane_mask() & origin.sub.get_lane_mask() != 0)
            }
            _ => origin.reads_reg() || def.opcode() == op::IMPLICIT_DEF && def.is_before(instr),
        };
        let def = func.get_vreg_def(origin.reg.as_vreg()?).filter(defines_origin);
        let old = if def.is_some() {
            old.as_use().without_flags(RegFlags::UNDEF)
        } else {
            old.as_use().with_flags(RegFlags::UNDEF)
        };
        let find_constant = || {
            extract_subreg_constant(get_move_source(def.filter(|def| def.has_property(Flag::Valu))?)?, origin.sub)?
                .as_imm()
        };
        let writes_all_lanes = [OpName::RowMask, OpName::BankMask].iter().all(|&name| instr.get_named_imm(name) == 0xf);
        let has_bound_control = instr.get_named_imm(OpName::BoundCtrl) != 0;
        let fill = match find_constant() {
            constant if writes_all_lanes && (has_bound_control || constant == Some(0)) => Fill::Zero,
            constant => Fill::Constant(constant.filter(|&value| value == 0 || !has_bound_control)?),
        };
        Some(DppMove {
            instr,
            source,
            old,
            is_old_undefined: def.is_none_or(|def| def.opcode() == op::IMPLICIT_DEF),
            fill,
        })
    }
}

/// Lowers the move `id`, if it has 64 bits, to one that the processor has or to two 32-bit moves. Returns the new moves.
pub(super) fn lower_wide_move(func: &mut Function, context: &mut Context, id: InstrId) -> Option<SmallVec<InstrId, 2>> {
    let mov = Some(func.get_instr(id)).filter(|mov| mov.opcode() == op::V_MOV_B64_DPP_PSEUDO)?;
    if allows_wide_operation(mov) && func.subtarget.can_encode(op::V_MOV_B64_dpp) {
        return context.fire("wide-move").then(|| func.set_opcode(id, op::V_MOV_B64_dpp)).map(|()| SmallVec::new());
    }
    let (dst, operands) = (mov.get_dst_vreg()?, mov.get_explicit_operands());
    let build_half = |half| {
        let split = |operand: Operand| operand.as_reg()?.as_use().get_sub_reg(half);
        let new = func
            .build_instr(op::V_MOV_B32_dpp)
            .add_def(dst)
            .add_operand(split(operands[1])?)
            .add_operand(split(operands[2])?);
        Some(new.add_operands(operands[3..].iter().copied()))
    };
    let halves = [(sub::SUB0, build_half(sub::SUB0)?), (sub::SUB1, build_half(sub::SUB1)?)];
    context.fire("wide-move").then_some(())?;
    let (mut sequence, mut ids) = (func.build_instr(op::REG_SEQUENCE).add_def(dst), SmallVec::new());
    for (half, mut new) in halves {
        let result = func.create_vreg(class::VGPR_32);
        new.operands[0] = RegOperand::new(result).with_flags(RegFlags::DEF).into();
        ids.push(func.insert(InsertPoint::Before(id), new));
        sequence = sequence.add_operand(result).add_operand(half);
    }
    func.replace(id, sequence);
    Some(ids)
}
