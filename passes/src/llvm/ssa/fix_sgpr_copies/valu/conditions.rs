//! Replacement of SCC with lane masks when its def or a user moves to the VALU.

use mir::semantics::FlagRule;
use mir::target::{OpName, Opcode, op, reg, sub};
use mir::{InstrBuilder, InstrFlags, Operand, OperandRef, VReg};

use super::super::reg_classes::{get_size_in_bits, is_lane_mask};
use super::super::scc_copies::build_lane_mask_from_scc;
use super::expansion::{Expansion, get_half_operand};
use super::legality::{can_carry_in_vcc, find_unmovable_reason, get_scc_rule, is_exec_modified_between};
use super::worklist::ConditionReg;

/// Returns the register that contains the condition that the original instruction reads from SCC.
pub(super) fn get_input_condition(expansion: &mut Expansion) -> ConditionReg {
    let id = expansion.original_id;
    if let Some(condition) = expansion.worklist.conditions.remove(&id) {
        return condition;
    }
    let reaching_def = expansion.scc_def_use.get_or_compute(expansion.func).get_info(id).reaching_def;
    let scc_def = reaching_def.filter(|&scc_def| expansion.func.try_get_instr(scc_def).is_some());
    // Move the def of the carry too, so that both halves of a wide add use VCC.
    if let Some(scc_def) = scc_def
        && can_carry_in_vcc(expansion.func, expansion.scc_def_use, scc_def, id)
        && find_unmovable_reason(expansion.func, expansion.scc_def_use, scc_def).is_none()
    {
        expansion.worklist.vcc_carry_defs.insert(scc_def);
        expansion.worklist.insert(expansion.func, scc_def);
        return ConditionReg::Vcc;
    }
    // If SCC is a copy of a lane mask, use that mask.
    if let Some(copy) = scc_def.map(|scc_def| expansion.func.get_instr(scc_def))
        && let Some(source) = copy.as_copy().map(|(_, source)| source.as_use())
        && source.reg.as_vreg().is_some()
        && is_lane_mask(expansion.func, source)
        && !is_exec_modified_between(copy, id)
    {
        let mask = expansion.create_lane_mask();
        expansion.func.insert(expansion.get_insert_point(), InstrBuilder::build_copy(mask, source));
        return ConditionReg::Mask(mask);
    }
    let mask = build_lane_mask_from_scc(expansion.func, id);
    // Record the select as a user, in case the SCC def moves later.
    if let Some(scc_def) = scc_def
        && let Some(select) = expansion.func.get_vreg_def(mask)
    {
        expansion.scc_def_use.get_or_compute(expansion.func).replace_user(scc_def, id, select.id);
    }
    ConditionReg::Mask(mask)
}

/// Enqueues the users of the original SCC def and records the register that replaces it. A copy of SCC is replaced with
/// the lane mask directly.
pub(super) fn add_scc_def_users_to_worklist(expansion: &mut Expansion, result: Option<VReg>) {
    let scc_users = expansion.scc_def_use.get_users(expansion.func, expansion.original_id);
    let Some(condition) = expansion.scc_condition.or_else(|| {
        result.filter(|_| !scc_users.is_empty()).map(|result| ConditionReg::Mask(emit_scc_lane_mask(expansion, result)))
    }) else {
        return;
    };
    for user_id in scc_users {
        match (expansion.func.get_instr(user_id).get_dst_vreg(), condition) {
            (Some(copy), ConditionReg::Mask(mask)) if expansion.func.get_instr(user_id).opcode() == op::COPY => {
                expansion.func.erase(user_id);
                expansion.func.replace_reg_with(copy, mask);
            }
            _ => {
                expansion.worklist.conditions.insert(user_id, condition);
                expansion.worklist.insert(expansion.func, user_id);
            }
        }
    }
}

/// Computes the original SCC def as a lane mask, from the sources and `result`.
fn emit_scc_lane_mask(expansion: &mut Expansion, result: VReg) -> VReg {
    // The original SCC is defined even if the result wraps, so the result must not be poison then.
    if let Some((id, flags)) = expansion.func.get_vreg_def(result).map(|def| (def.id, def.flags())) {
        let poison_flags =
            InstrFlags::NO_UNSIGNED_WRAP | InstrFlags::NO_SIGNED_WRAP | InstrFlags::EXACT | InstrFlags::DISJOINT;
        expansion.func.set_flags(id, flags - poison_flags);
    }
    let (result_bits, result) = (get_size_in_bits(expansion.func, result), Operand::from(result));
    let [first, second] = [0, 1].map(|index| expansion.sources.get(index).map_or(result, |source| source.as_use()));
    match (get_scc_rule(expansion.get_original_instr()), expansion.opcode) {
        (_, op::S_MIN_I32) => expansion.emit_valu(op::V_CMP_LT_I32_e64, [first, second]),
        (_, op::S_MIN_U32) => expansion.emit_valu(op::V_CMP_LT_U32_e64, [first, second]),
        (_, op::S_MAX_I32) => expansion.emit_valu(op::V_CMP_GE_I32_e64, [first, second]),
        (_, op::S_MAX_U32) => expansion.emit_valu(op::V_CMP_GE_U32_e64, [first, second]),
        // An add overflows if the sign of the result differs from the signs of both sources. A subtract overflows if
        // the sign of the first source differs from the signs of the second source and the result.
        (Some(FlagRule::Overflow(_)), opcode) => {
            let (sum, addends) =
                if opcode == op::S_SUB_I32 { (first, [second, result]) } else { (result, [first, second]) };
            let differences = addends.map(|other| expansion.emit_valu(op::V_XOR_B32_e64, [sum, other]).into());
            let overflow_bits = expansion.emit_valu(op::V_AND_B32_e64, differences);
            expansion.emit_valu(op::V_CMP_LT_I32_e64, [overflow_bits.into(), 0.into()])
        }
        _ => expansion
            .emit_valu(if result_bits == 64 { op::V_CMP_NE_U64_e64 } else { op::V_CMP_NE_U32_e64 }, [result, 0.into()]),
    }
}

/// Lowers a branch on SCC to the branch `opcode` on VCC. The condition is uniform, so VCC is nonzero if and only if it
/// is true.
pub(super) fn lower_scc_branch(expansion: &mut Expansion, opcode: Opcode) {
    let (subtarget, condition) = (expansion.get_subtarget(), get_input_condition(expansion));
    let and = expansion
        .func
        .build_instr(subtarget.select_by_wave_size(op::S_AND_B32, op::S_AND_B64))
        .add_def(subtarget.get_vcc())
        .add_operand(subtarget.get_exec())
        .add_operand(expansion.get_condition_operand(condition));
    expansion.func.insert(expansion.func.get_point_before_terminators(expansion.get_original_instr().get_block()), and);
    expansion.func.insert(
        expansion.get_insert_point(),
        expansion.func.build_instr(opcode).add_operand(expansion.sources[0]).with_flags(expansion.get_original_flags()),
    );
}

/// Returns true if the original result is used only as a lane mask.
fn is_used_as_mask(expansion: &Expansion) -> bool {
    let is_mask_use = |operand_ref: OperandRef| {
        let user = expansion.func.get_instr(operand_ref.instr);
        let is_condition = user.get_named_operand_ref(OpName::Src2) == Some(operand_ref)
            && user.get_required_reg_class(operand_ref.index).is_some_and(|class| class.is_sgpr());
        is_condition
            || user.as_copy().is_some_and(|(dst, _)| dst.reg == reg::SCC.into() || expansion.func.is_boolean(dst.reg))
    };
    expansion.get_original_instr().get_dst_vreg().is_some_and(|result| {
        is_lane_mask(expansion.func, result.into()) && expansion.func.iter_uses(result).all(is_mask_use)
    })
}

pub(super) fn lower_select(expansion: &mut Expansion) -> VReg {
    let (if_true, if_false) = (expansion.sources[0], expansion.sources[1]);
    let was_moved = expansion.worklist.conditions.contains_key(&expansion.original_id);
    match get_input_condition(expansion) {
        ConditionReg::Mask(mask)
            if was_moved && (if_true, if_false) == ((-1).into(), 0.into()) && is_used_as_mask(expansion) =>
        {
            mask
        }
        // `V_CNDMASK_B64_PSEUDO` requires a 64-bit lane mask.
        condition if expansion.opcode == op::S_CSELECT_B64 && expansion.get_subtarget().is_wave32() => {
            let mask = expansion.get_condition_operand(condition).into();
            let [low, high] = [sub::SUB0, sub::SUB1].map(|half| {
                expansion.emit_valu(
                    op::V_CNDMASK_B32_e64,
                    [get_half_operand(if_false, half), get_half_operand(if_true, half), mask],
                )
            });
            expansion.merge_halves(low, high)
        }
        condition => {
            let opcode =
                if expansion.opcode == op::S_CSELECT_B32 { op::V_CNDMASK_B32_e64 } else { op::V_CNDMASK_B64_PSEUDO };
            expansion.emit_valu(opcode, [if_false, if_true, expansion.get_condition_operand(condition).into()])
        }
    }
}
