//! Lowerings of arithmetic instructions that need more than an opcode change.

use mir::target::{OpName, Opcode, Relation, SubReg, class, feature, op, sub};
use mir::{InstrBuilder, Operand, RegFlags, RegOperand, VReg};

use super::super::emit::copy_to_new_vgpr;
use super::conditions::get_input_condition;
use super::expansion::Expansion;
use super::legality::{can_carry_in_vcc, has_carry_in};
use super::worklist::ConditionReg;

fn is_vcc_dead(expansion: &mut Expansion) -> bool {
    !expansion.scc_def_use.get_or_compute(expansion.func).get_info(expansion.original_id).vcc_live_after
}

/// Builds an instruction whose carry-out is unused: `e32_opcode`, which clobbers VCC, or its 64-bit encoding if VCC is
/// live.
fn build_with_dead_carry(expansion: &mut Expansion, e32_opcode: Opcode) -> InstrBuilder {
    match expansion.func.get_desc(e32_opcode).get_related_opcode(Relation::E64).filter(|_| !is_vcc_dead(expansion)) {
        Some(e64_opcode) => expansion.func.build_instr(e64_opcode).with_operand(
            OpName::Sdst,
            RegOperand::new(expansion.create_lane_mask()).with_flags(RegFlags::DEF | RegFlags::DEAD),
        ),
        None => expansion.func.build_instr(e32_opcode),
    }
}

fn emit_sub(expansion: &mut Expansion, first: Operand, second: Operand) -> VReg {
    let new = if expansion.get_subtarget().has_feature(feature::ADD_NO_CARRY_INSTS) {
        expansion.func.build_instr(op::V_SUB_U32_e32)
    } else {
        build_with_dead_carry(expansion, op::V_SUB_CO_U32_e32)
    };
    expansion.emit_instr(new.with_sources([first, second]))
}

pub(super) fn move_scalar_add_sub(expansion: &mut Expansion) -> VReg {
    let (no_carry_opcode, carry_opcode) = if expansion.opcode == op::S_SUB_I32 {
        (op::V_SUB_U32_e64, op::V_SUB_CO_U32_e32)
    } else {
        (op::V_ADD_U32_e64, op::V_ADD_CO_U32_e32)
    };
    let new = if expansion.get_subtarget().has_feature(feature::ADD_NO_CARRY_INSTS) {
        expansion.func.build_instr(no_carry_opcode)
    } else {
        build_with_dead_carry(expansion, carry_opcode)
    };
    let new = expansion.copy_original_flags(new.with_sources(expansion.sources.clone()));
    expansion.emit_instr(new)
}

/// Lowers `S_ADD_U32`, `S_ADDC_U32`, `S_SUB_U32` and `S_SUBB_U32`. The carry is in VCC where that is safe, and
/// otherwise in a virtual lane mask.
pub(super) fn lower_scalar_carry_op(expansion: &mut Expansion) -> VReg {
    let (e32_opcode, e64_opcode) = match expansion.opcode {
        op::S_ADD_U32 => (op::V_ADD_CO_U32_e32, op::V_ADD_CO_U32_e64),
        op::S_SUB_U32 => (op::V_SUB_CO_U32_e32, op::V_SUB_CO_U32_e64),
        op::S_ADDC_U32 => (op::V_ADDC_U32_e32, op::V_ADDC_U32_e64),
        _ => (op::V_SUBB_U32_e32, op::V_SUBB_U32_e64),
    };
    let carry_in = has_carry_in(expansion.opcode).then(|| get_input_condition(expansion));
    let writes_vcc = expansion.worklist.vcc_carry_defs.remove(&expansion.original_id)
        || match expansion.scc_def_use.get_users(expansion.func, expansion.original_id)[..] {
            [] => is_vcc_dead(expansion),
            [user] => can_carry_in_vcc(expansion.func, expansion.scc_def_use, expansion.original_id, user),
            _ => false,
        };
    let carry_out = if writes_vcc { ConditionReg::Vcc } else { ConditionReg::Mask(expansion.create_lane_mask()) };
    expansion.scc_condition = Some(carry_out);
    let use_e32 = writes_vcc && carry_in.is_none_or(|carry| carry == ConditionReg::Vcc);
    let new = if use_e32 && expansion.get_subtarget().can_encode(e32_opcode) {
        expansion.func.build_instr(e32_opcode).with_sources(expansion.sources.clone())
    } else {
        let sources = expansion
            .sources
            .iter()
            .copied()
            .chain(carry_in.map(|carry| expansion.get_condition_operand(carry).into()));
        expansion
            .func
            .build_instr(e64_opcode)
            .with_sources(sources)
            .with_operand(OpName::Sdst, expansion.get_condition_operand(carry_out).with_flags(RegFlags::DEF))
    };
    let new = expansion.copy_original_flags(new);
    expansion.emit_instr(new)
}

/// Lowers the pseudos whose carries are already lane masks.
pub(super) fn lower_carry_pseudo(expansion: &mut Expansion) -> VReg {
    let opcode = match expansion.opcode {
        op::S_UADDO_PSEUDO => op::V_ADD_CO_U32_e64,
        op::S_USUBO_PSEUDO => op::V_SUB_CO_U32_e64,
        op::S_ADD_CO_PSEUDO => op::V_ADDC_U32_e64,
        _ => op::V_SUBB_U32_e64,
    };
    let sources =
        expansion.sources.iter().zip(0..).map(|(&source, index)| if index == 2 { source.as_use() } else { source });
    let carry_out = expansion
        .get_original_instr()
        .get_reg(1)
        .map_or(Operand::Imm(0), |carry| carry.without_flags(RegFlags::DEAD).into());
    expansion.emit_instr(expansion.func.build_instr(opcode).with_sources(sources).with_operand(OpName::Sdst, carry_out))
}

pub(super) fn lower_scalar_lshl_add(expansion: &mut Expansion) -> VReg {
    let opcodes_by_shift = [op::S_LSHL1_ADD_U32, op::S_LSHL2_ADD_U32, op::S_LSHL3_ADD_U32, op::S_LSHL4_ADD_U32];
    let shift =
        opcodes_by_shift.into_iter().zip(1..).find(|entry| entry.0 == expansion.opcode).map_or(0, |entry| entry.1);
    expansion.emit_valu(op::V_LSHL_ADD_U32_e64, [expansion.sources[0], Operand::Imm(shift), expansion.sources[1]])
}

/// Lowers to `max(x, -x)`. For `S_ABSDIFF_I32`, `x` is the wrapping difference of the sources.
pub(super) fn lower_scalar_abs(expansion: &mut Expansion) -> VReg {
    let value = match expansion.sources[..] {
        [first, second] => emit_sub(expansion, first.as_use(), second.as_use()).into(),
        _ => expansion.sources[0].as_use(),
    };
    let negated = emit_sub(expansion, 0.into(), value);
    expansion.emit_valu(op::V_MAX_I32_e64, [value, negated.into()])
}

fn extract_source_halves(expansion: &mut Expansion, index: SubReg) -> [Operand; 2] {
    [0, 1].map(|source| expansion.extract_subreg_with_class(expansion.sources[source], index, Some(class::VGPR_32)))
}

/// Lowers a 64-bit multiply. The product of the high halves is omitted, because it only affects bits above 63.
pub(super) fn split_scalar_smul_u64(expansion: &mut Expansion) -> VReg {
    let ([first_low, second_low], [first_high, second_high]) =
        (extract_source_halves(expansion, sub::SUB0), extract_source_halves(expansion, sub::SUB1));
    let cross_products = [[second_low, first_high], [second_high, first_low]]
        .map(|factors| expansion.emit_valu(op::V_MUL_LO_U32_e64, factors).into());
    let [low_product_high, low] =
        [op::V_MUL_HI_U32_e64, op::V_MUL_LO_U32_e64].map(|opcode| expansion.emit_valu(opcode, [second_low, first_low]));
    let sum = expansion.emit_valu(op::V_ADD_U32_e32, cross_products);
    let high = expansion.emit_valu(op::V_ADD_U32_e32, [sum.into(), low_product_high.into()]);
    expansion.merge_halves(low, high)
}

/// Lowers a 64-bit multiply whose sources are both extended from 32 bits.
pub(super) fn split_scalar_smul_pseudo(expansion: &mut Expansion) -> VReg {
    let [first, second] = extract_source_halves(expansion, sub::SUB0);
    let mul_hi_opcode =
        if expansion.opcode == op::S_MUL_U64_U32_PSEUDO { op::V_MUL_HI_U32_e64 } else { op::V_MUL_HI_I32_e64 };
    let [high, low] = [mul_hi_opcode, op::V_MUL_LO_U32_e64].map(|opcode| expansion.emit_valu(opcode, [second, first]));
    expansion.merge_halves(low, high)
}

pub(super) fn lower_cvt_hi_f32_f16(expansion: &mut Expansion) -> VReg {
    let half = if expansion.get_subtarget().uses_true16() {
        let full_reg = copy_to_new_vgpr(expansion.func, expansion.get_insert_point(), expansion.sources[0], 32);
        RegOperand { sub: sub::HI16, ..full_reg.into() }.into()
    } else {
        expansion.emit_valu(op::V_LSHRREV_B32_e64, [16.into(), expansion.sources[0]]).into()
    };
    expansion.emit_valu(expansion.get_subtarget().get_16_bit_opcode(op::V_CVT_F32_F16_e64), [half])
}
