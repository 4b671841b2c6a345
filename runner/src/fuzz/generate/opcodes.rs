//! The sets of opcodes from which random instructions are sampled.

use std::sync::LazyLock;

use mir::semantics::Alu;
use mir::target::{Flag, OpName, Opcode, Os, Release, Subtarget, family, op, op::*, reg};
use mir::{Function, InsertPoint};

/// The VALU opcodes that most rules match.
pub(super) const COMMON_VECTOR_OPCODES: &[Opcode] = &[
    V_AND_B32_e64,
    V_AND_B32_e32,
    V_OR_B32_e64,
    V_OR_B32_e32,
    V_XOR_B32_e64,
    V_XOR_B32_e32,
    V_NOT_B32_e32,
    V_ADD_U32_e64,
    V_SUB_U32_e64,
    V_ADD_CO_U32_e64,
    V_SUB_CO_U32_e64,
    V_ADDC_U32_e64,
    V_LSHLREV_B32_e64,
    V_LSHRREV_B32_e64,
    V_ASHRREV_I32_e64,
    V_MUL_LO_U32_e64,
    V_MIN_U32_e64,
    V_MAX_U32_e64,
    V_MIN_I32_e64,
    V_MAX_I32_e64,
    V_BFE_U32_e64,
    V_BFE_I32_e64,
    V_BFI_B32_e64,
    V_ALIGNBIT_B32_e64,
    V_CNDMASK_B32_e64,
    V_CNDMASK_B32_e64,
    V_CMP_EQ_U32_e64,
    V_CMP_NE_U32_e64,
    V_CMP_LT_I32_e64,
    V_CMP_GT_U32_e64,
    V_LSHLREV_B64_e64,
    V_LSHRREV_B64_e64,
    V_MOV_B32_e32,
    V_ADD_F32_e64,
    V_MUL_F32_e64,
    V_MAX_F32_e64,
    V_CMP_LT_F32_e64,
    V_CVT_F32_U32_e64,
    V_ADD_U16_e64,
    V_MUL_F16_e64,
];

pub(super) const COMMON_SCALAR_OPCODES: &[Opcode] = &[
    S_AND_B32,
    S_OR_B32,
    S_XOR_B32,
    S_NOT_B32,
    S_ANDN2_B32,
    S_AND_B64,
    S_OR_B64,
    S_XOR_B64,
    S_NOT_B64,
    S_XNOR_B64,
    S_ADD_I32,
    S_SUB_I32,
    S_ADD_U32,
    S_ADDC_U32,
    S_SUB_U32,
    S_SUBB_U32,
    S_LSHL_B32,
    S_LSHR_B32,
    S_ASHR_I32,
    S_LSHL_B64,
    S_LSHR_B64,
    S_MUL_I32,
    S_MIN_U32,
    S_MAX_I32,
    S_CSELECT_B32,
    S_CSELECT_B32,
    S_CSELECT_B64,
    S_CMP_EQ_U32,
    S_CMP_LG_U32,
    S_CMP_LT_I32,
    S_CMP_GT_U32,
    S_BITCMP1_B32,
    S_SEXT_I32_I16,
];

/// The SALU opcodes and the VALU opcodes that `semantics` models and whose operands the builder can generate.
pub(crate) static MODELED_OPCODES: LazyLock<[Vec<Opcode>; 2]> = LazyLock::new(|| {
    let mut func =
        Function::new("", Subtarget::new(Release::NEWEST, Os::Unknown, "gfx1030", "").expect("gfx1030 is a valid CPU"));
    let (block, subtarget) = (func.push_block(), func.subtarget);
    let mut is_modeled = |opcode: Opcode| {
        let mut new = subtarget.build_instr(opcode);
        for (operand, info) in new
            .operands
            .iter_mut()
            .zip(subtarget.get_desc(opcode).iter_operands())
            .filter(|(_, info)| info.get_reg_class(&subtarget).is_some())
        {
            *operand = func
                .create_vreg(info.get_reg_class(&subtarget).expect("the filter keeps only register operands"))
                .into();
        }
        let id = func.insert(InsertPoint::End(block), new);
        Alu::from_instr(func.get_instr(id)).is_some()
    };
    let is_supported = |opcode: &Opcode| {
        let desc = subtarget.get_desc(*opcode);
        let mut classes = desc.iter_operands().filter_map(|info| info.get_reg_class(&subtarget));
        opcode.has_property(Flag::Pseudo)
            && !opcode.has_any_property(&[Flag::Sdwa, Flag::Dpp, Flag::True16, Flag::Terminator, Flag::Mai, Flag::Dot, Flag::SideEffects])
            && desc.iter_operands().all(|info| !info.is_early_clobber() && info.get_name() != Some(OpName::VdstIn))
            && classes.all(|class| matches!(class.get_bit_width(), 32 | 64) && (class.is_sgpr() || !class.is_agpr()))
            && desc.iter_implicit_defs().all(|reg| reg == reg::SCC)
            && desc.iter_implicit_uses().all(|reg| reg != reg::VCC && reg != reg::M0)
            // These read their destination without an operand for it.
            && !matches!(opcode.get_family(), family::S_CMOV_B32 | family::S_CMOV_B64 | family::S_CMOVK_I32)
    };
    let modeled_opcodes: Vec<Opcode> =
        Opcode::iter_all().filter(is_supported).filter(|&opcode| is_modeled(opcode)).collect();
    [Flag::Salu, Flag::Valu]
        .map(|unit| modeled_opcodes.iter().copied().filter(|opcode| opcode.has_property(unit)).collect())
});

/// Returns true if each lane's result of `opcode` depends only on that lane's sources, and not on the lane index.
pub(super) fn is_lane_wise(opcode: Opcode) -> bool {
    !opcode.has_any_property(&[Flag::Convergent, Flag::MayLoad])
        && !matches!(opcode.get_family(), family::V_MBCNT_LO_U32_B32 | family::V_MBCNT_HI_U32_B32)
        && opcode != op::V_READFIRSTLANE_B32
}
