//! The table of VALU lowerings for scalar opcodes, and their application.

use mir::VReg;
use mir::target::{Flag, Generation, Opcode, Subtarget, feature, op, op::*};

use super::expansion::Expansion;
use super::users::replace_reg_and_enqueue_users;
use super::worklist::ConditionReg;
use super::{arithmetic, bitwise, conditions};

/// A method of computing the result of a scalar instruction on the VALU.
#[derive(Clone, Copy)]
pub(super) enum Lowering {
    /// One instruction with the same sources.
    Direct(Opcode),
    /// One instruction with the two sources swapped.
    Reversed(Opcode),
    /// This 32-bit scalar opcode on each half; both new instructions are enqueued.
    Split64(Opcode),
    /// A compare with the same sources, whose lane mask replaces SCC.
    Compare(Opcode),
    /// A function that returns the lane mask that replaces SCC.
    CustomCompare(fn(&mut Expansion) -> VReg),
    /// A function that returns the result.
    Custom(fn(&mut Expansion) -> VReg),
    /// A branch on VCC.
    Branch(Opcode),
}

/// Replaces the original instruction of `expansion` according to `lowering`, and enqueues its users.
pub(super) fn apply_lowering(mut expansion: Expansion, lowering: Lowering) {
    let old_result = expansion
        .get_original_instr()
        .get_dst_vreg()
        .filter(|_| expansion.get_original_instr().get_desc().get_def_count() > 0);
    let result = match lowering {
        Lowering::Direct(opcode) => Some(emit_equivalent_valu(&mut expansion, opcode, false)),
        Lowering::Reversed(opcode) => Some(emit_equivalent_valu(&mut expansion, opcode, true)),
        Lowering::Split64(opcode32) => Some(bitwise::split_scalar_64bit_op(&mut expansion, opcode32)),
        Lowering::Custom(lower) => Some(lower(&mut expansion)),
        Lowering::Compare(opcode) => {
            expansion.scc_condition = Some(ConditionReg::Mask(emit_equivalent_valu(&mut expansion, opcode, false)));
            None
        }
        Lowering::CustomCompare(lower) => {
            expansion.scc_condition = Some(ConditionReg::Mask(lower(&mut expansion)));
            None
        }
        Lowering::Branch(opcode) => {
            conditions::lower_scc_branch(&mut expansion, opcode);
            None
        }
    };
    conditions::add_scc_def_users_to_worklist(&mut expansion, result);
    expansion.func.erase(expansion.original_id);
    if let Some((old, new)) = old_result.zip(result) {
        replace_reg_and_enqueue_users(expansion.func, expansion.worklist, old, new);
    }
}

fn emit_equivalent_valu(expansion: &mut Expansion, opcode: Opcode, is_reversed: bool) -> VReg {
    let mut sources = expansion.sources.clone();
    if is_reversed {
        sources.swap(0, 1);
    }
    let new = if expansion.opcode.has_property(Flag::Vop3) {
        let named_operands = expansion
            .get_original_instr()
            .get_desc()
            .iter_operands()
            .skip(1)
            .filter_map(|info| info.get_name())
            .zip(sources);
        named_operands.fold(expansion.func.build_instr(opcode), |new, (name, operand)| new.with_operand(name, operand))
    } else if opcode.has_property(Flag::Vop3) {
        expansion.func.build_instr(opcode).with_sources(sources)
    } else {
        expansion.func.build_instr(opcode).add_operand(0).add_operands(sources)
    };
    let new = expansion.copy_original_flags(new);
    expansion.emit_instr(new)
}

/// Returns the lowering of `opcode` on `subtarget`, if it has one. Includes the mapping of LLVM's `getVALUOp`.
pub(super) fn get_lowering(subtarget: &Subtarget, opcode: Opcode) -> Option<Lowering> {
    use Lowering::*;
    let generation = subtarget.generation();
    let lower_shift =
        |forward, reversed| if generation < Generation::Gfx8 { Direct(forward) } else { Reversed(reversed) };
    let lower_16bit = |opcode| Direct(subtarget.get_16_bit_opcode(opcode));
    Some(match opcode {
        S_MOV_B32 | S_MOV_B64 => Custom(bitwise::lower_scalar_move),
        S_CBRANCH_SCC0 => Branch(S_CBRANCH_VCCZ),
        S_CBRANCH_SCC1 => Branch(S_CBRANCH_VCCNZ),
        S_CSELECT_B32 | S_CSELECT_B64 => Custom(conditions::lower_select),

        S_ADD_I32 | S_SUB_I32 | S_ADDK_I32 => Custom(arithmetic::move_scalar_add_sub),
        S_ADD_U32 | S_SUB_U32 | S_ADDC_U32 | S_SUBB_U32 => Custom(arithmetic::lower_scalar_carry_op),
        S_UADDO_PSEUDO | S_USUBO_PSEUDO | S_ADD_CO_PSEUDO | S_SUB_CO_PSEUDO => Custom(arithmetic::lower_carry_pseudo),
        S_ADD_U64_PSEUDO | S_ADD_U64 => Direct(V_ADD_U64_PSEUDO),
        S_SUB_U64_PSEUDO | S_SUB_U64 => Direct(V_SUB_U64_PSEUDO),
        S_LSHL1_ADD_U32 | S_LSHL2_ADD_U32 | S_LSHL3_ADD_U32 | S_LSHL4_ADD_U32 => {
            Custom(arithmetic::lower_scalar_lshl_add)
        }
        S_MUL_I32 | S_MULK_I32 => Direct(V_MUL_LO_U32_e64),
        S_MUL_HI_U32 => Direct(V_MUL_HI_U32_e64),
        S_MUL_HI_I32 => Direct(V_MUL_HI_I32_e64),
        S_MUL_U64 if subtarget.can_encode(V_MUL_U64_e64) => Direct(V_MUL_U64_e64),
        S_MUL_U64 => Custom(arithmetic::split_scalar_smul_u64),
        S_MUL_U64_U32_PSEUDO | S_MUL_I64_I32_PSEUDO => Custom(arithmetic::split_scalar_smul_pseudo),
        S_ABS_I32 | S_ABSDIFF_I32 => Custom(arithmetic::lower_scalar_abs),
        S_MIN_I32 => Direct(V_MIN_I32_e64),
        S_MIN_U32 => Direct(V_MIN_U32_e64),
        S_MAX_I32 => Direct(V_MAX_I32_e64),
        S_MAX_U32 => Direct(V_MAX_U32_e64),

        S_AND_B32 => Direct(V_AND_B32_e64),
        S_OR_B32 => Direct(V_OR_B32_e64),
        S_XOR_B32 => Direct(V_XOR_B32_e64),
        S_NOT_B32 => Direct(V_NOT_B32_e32),
        S_NAND_B32 | S_NOR_B32 => Custom(bitwise::split_scalar_not_binop),
        S_ANDN2_B32 | S_ORN2_B32 => Custom(bitwise::split_scalar_binop_n2),
        S_XNOR_B32 => Custom(bitwise::lower_scalar_xnor),
        S_XNOR_B64 if subtarget.has_feature(feature::DL_INSTS) => Split64(S_XNOR_B32),
        S_XNOR_B64 => Custom(bitwise::split_scalar_64bit_xnor),
        S_AND_B64 => Split64(S_AND_B32),
        S_OR_B64 => Split64(S_OR_B32),
        S_XOR_B64 => Split64(S_XOR_B32),
        S_NOT_B64 => Split64(S_NOT_B32),
        S_NAND_B64 => Split64(S_NAND_B32),
        S_NOR_B64 => Split64(S_NOR_B32),
        S_ANDN2_B64 => Split64(S_ANDN2_B32),
        S_ORN2_B64 => Split64(S_ORN2_B32),

        S_LSHL_B32 => lower_shift(V_LSHL_B32_e32, V_LSHLREV_B32_e64),
        S_LSHR_B32 => lower_shift(V_LSHR_B32_e32, V_LSHRREV_B32_e64),
        S_ASHR_I32 => lower_shift(V_ASHR_I32_e32, V_ASHRREV_I32_e64),
        S_LSHL_B64 if generation >= Generation::Gfx12 => Reversed(V_LSHLREV_B64_pseudo_e64),
        S_LSHL_B64 => lower_shift(V_LSHL_B64_e64, V_LSHLREV_B64_e64),
        S_LSHR_B64 => lower_shift(V_LSHR_B64_e64, V_LSHRREV_B64_e64),
        S_ASHR_I64 => lower_shift(V_ASHR_I64_e64, V_ASHRREV_I64_e64),

        S_BREV_B32 => Direct(V_BFREV_B32_e32),
        S_BREV_B64 => Split64(S_BREV_B32),
        S_BCNT1_I32_B32 => Direct(V_BCNT_U32_B32_e64),
        S_BCNT1_I32_B64 => Custom(bitwise::split_scalar_64bit_bcnt),
        S_FF1_I32_B32 => Direct(V_FFBL_B32_e32),
        S_FLBIT_I32_B32 => Direct(V_FFBH_U32_e32),
        S_FLBIT_I32 => Direct(V_FFBH_I32_e64),
        S_FF1_I32_B64 | S_FLBIT_I32_B64 => Custom(bitwise::split_scalar_64bit_count_op),
        S_BCNT0_I32_B32 | S_BCNT0_I32_B64 | S_FF0_I32_B32 | S_FF0_I32_B64 => Custom(bitwise::lower_zero_bit_count_op),
        S_BFM_B32 => Direct(V_BFM_B32_e64),
        S_BFM_B64 => Custom(bitwise::lower_scalar_64bit_bfm),
        S_SEXT_I32_I8 | S_SEXT_I32_I16 | S_BFE_U32 | S_BFE_I32 => Custom(bitwise::lower_scalar_bfe),
        S_BFE_U64 | S_BFE_I64 => Custom(bitwise::split_scalar_64bit_bfe),
        S_BITSET0_B32 | S_BITSET1_B32 | S_BITSET0_B64 | S_BITSET1_B64 => Custom(bitwise::lower_scalar_bitset),
        S_BITCMP0_B32 | S_BITCMP1_B32 | S_BITCMP0_B64 | S_BITCMP1_B64 => CustomCompare(bitwise::lower_scalar_bitcmp),
        S_PACK_LL_B32_B16 | S_PACK_LH_B32_B16 | S_PACK_HL_B32_B16 | S_PACK_HH_B32_B16 => {
            Custom(bitwise::move_pack_to_valu)
        }

        S_ADD_F32 => Direct(V_ADD_F32_e64),
        S_SUB_F32 => Direct(V_SUB_F32_e64),
        S_MUL_F32 => Direct(V_MUL_F32_e64),
        S_MIN_F32 => Direct(V_MIN_F32_e64),
        S_MAX_F32 => Direct(V_MAX_F32_e64),
        S_MINIMUM_F32 => Direct(V_MINIMUM_F32_e64),
        S_MAXIMUM_F32 => Direct(V_MAXIMUM_F32_e64),
        S_FMAC_F32 => Direct(V_FMAC_F32_e64),
        S_FMAAK_F32 => Direct(V_FMAAK_F32),
        S_FMAMK_F32 => Direct(V_FMAMK_F32),
        S_CEIL_F32 => Direct(V_CEIL_F32_e64),
        S_FLOOR_F32 => Direct(V_FLOOR_F32_e64),
        S_TRUNC_F32 => Direct(V_TRUNC_F32_e64),
        S_RNDNE_F32 => Direct(V_RNDNE_F32_e64),
        op::V_S_EXP_F32_e64 => Direct(V_EXP_F32_e64),
        op::V_S_LOG_F32_e64 => Direct(V_LOG_F32_e64),
        op::V_S_RCP_F32_e64 => Direct(V_RCP_F32_e64),
        op::V_S_RSQ_F32_e64 => Direct(V_RSQ_F32_e64),
        op::V_S_SQRT_F32_e64 => Direct(V_SQRT_F32_e64),
        S_CVT_F32_I32 => Direct(V_CVT_F32_I32_e64),
        S_CVT_F32_U32 => Direct(V_CVT_F32_U32_e64),
        S_CVT_I32_F32 => Direct(V_CVT_I32_F32_e64),
        S_CVT_U32_F32 => Direct(V_CVT_U32_F32_e64),
        S_CVT_PK_RTZ_F16_F32 => Direct(V_CVT_PKRTZ_F16_F32_e64),
        S_CVT_HI_F32_F16 => Custom(arithmetic::lower_cvt_hi_f32_f16),
        S_CVT_F32_F16 => lower_16bit(V_CVT_F32_F16_e64),
        S_CVT_F16_F32 => lower_16bit(V_CVT_F16_F32_e64),
        S_ADD_F16 => lower_16bit(V_ADD_F16_e64),
        S_SUB_F16 => lower_16bit(V_SUB_F16_e64),
        S_MUL_F16 => lower_16bit(V_MUL_F16_e64),
        S_MIN_F16 => lower_16bit(V_MIN_F16_e64),
        S_MAX_F16 => lower_16bit(V_MAX_F16_e64),
        S_MINIMUM_F16 => lower_16bit(V_MINIMUM_F16_e64),
        S_MAXIMUM_F16 => lower_16bit(V_MAXIMUM_F16_e64),
        S_FMAC_F16 => lower_16bit(V_FMAC_F16_e64),
        S_CEIL_F16 => lower_16bit(V_CEIL_F16_e64),
        S_FLOOR_F16 => lower_16bit(V_FLOOR_F16_e64),
        S_TRUNC_F16 => lower_16bit(V_TRUNC_F16_e64),
        S_RNDNE_F16 => lower_16bit(V_RNDNE_F16_e64),
        op::V_S_EXP_F16_e64 => lower_16bit(V_EXP_F16_e64),
        op::V_S_LOG_F16_e64 => lower_16bit(V_LOG_F16_e64),
        op::V_S_RCP_F16_e64 => lower_16bit(V_RCP_F16_e64),
        op::V_S_RSQ_F16_e64 => lower_16bit(V_RSQ_F16_e64),
        op::V_S_SQRT_F16_e64 => lower_16bit(V_SQRT_F16_e64),
        _ => Compare(subtarget.get_16_bit_opcode(get_valu_compare_opcode(opcode)?)),
    })
}

fn get_valu_compare_opcode(opcode: Opcode) -> Option<Opcode> {
    Some(match opcode {
        S_CMP_EQ_I32 | S_CMPK_EQ_I32 => V_CMP_EQ_I32_e64,
        S_CMP_LG_I32 | S_CMPK_LG_I32 => V_CMP_NE_I32_e64,
        S_CMP_LT_I32 | S_CMPK_LT_I32 => V_CMP_LT_I32_e64,
        S_CMP_LE_I32 | S_CMPK_LE_I32 => V_CMP_LE_I32_e64,
        S_CMP_GT_I32 | S_CMPK_GT_I32 => V_CMP_GT_I32_e64,
        S_CMP_GE_I32 | S_CMPK_GE_I32 => V_CMP_GE_I32_e64,
        S_CMP_EQ_U32 | S_CMPK_EQ_U32 => V_CMP_EQ_U32_e64,
        S_CMP_LG_U32 | S_CMPK_LG_U32 => V_CMP_NE_U32_e64,
        S_CMP_LT_U32 | S_CMPK_LT_U32 => V_CMP_LT_U32_e64,
        S_CMP_LE_U32 | S_CMPK_LE_U32 => V_CMP_LE_U32_e64,
        S_CMP_GT_U32 | S_CMPK_GT_U32 => V_CMP_GT_U32_e64,
        S_CMP_GE_U32 | S_CMPK_GE_U32 => V_CMP_GE_U32_e64,
        S_CMP_EQ_U64 => V_CMP_EQ_U64_e64,
        S_CMP_LG_U64 => V_CMP_NE_U64_e64,
        S_CMP_EQ_F32 => V_CMP_EQ_F32_e64,
        S_CMP_LG_F32 => V_CMP_LG_F32_e64,
        S_CMP_LT_F32 => V_CMP_LT_F32_e64,
        S_CMP_LE_F32 => V_CMP_LE_F32_e64,
        S_CMP_GT_F32 => V_CMP_GT_F32_e64,
        S_CMP_GE_F32 => V_CMP_GE_F32_e64,
        S_CMP_O_F32 => V_CMP_O_F32_e64,
        S_CMP_U_F32 => V_CMP_U_F32_e64,
        S_CMP_NEQ_F32 => V_CMP_NEQ_F32_e64,
        S_CMP_NLG_F32 => V_CMP_NLG_F32_e64,
        S_CMP_NLT_F32 => V_CMP_NLT_F32_e64,
        S_CMP_NLE_F32 => V_CMP_NLE_F32_e64,
        S_CMP_NGT_F32 => V_CMP_NGT_F32_e64,
        S_CMP_NGE_F32 => V_CMP_NGE_F32_e64,
        S_CMP_EQ_F16 => V_CMP_EQ_F16_e64,
        S_CMP_LG_F16 => V_CMP_LG_F16_e64,
        S_CMP_LT_F16 => V_CMP_LT_F16_e64,
        S_CMP_LE_F16 => V_CMP_LE_F16_e64,
        S_CMP_GT_F16 => V_CMP_GT_F16_e64,
        S_CMP_GE_F16 => V_CMP_GE_F16_e64,
        S_CMP_O_F16 => V_CMP_O_F16_e64,
        S_CMP_U_F16 => V_CMP_U_F16_e64,
        S_CMP_NEQ_F16 => V_CMP_NEQ_F16_e64,
        S_CMP_NLG_F16 => V_CMP_NLG_F16_e64,
        S_CMP_NLT_F16 => V_CMP_NLT_F16_e64,
        S_CMP_NLE_F16 => V_CMP_NLE_F16_e64,
        S_CMP_NGT_F16 => V_CMP_NGT_F16_e64,
        S_CMP_NGE_F16 => V_CMP_NGE_F16_e64,
        _ => return None,
    })
}
