//! Comparisons that depend on hardware state, on encodings, or on how llc lowers a pseudo.

use std::assert_matches;

use mir::equivalence::{EquivalenceResult, UndecidedReason};

use crate::support::{assert_equivalent, assert_mismatch, compare_on_cpu};

const CALL: &str = "dead $sgpr30_sgpr31 = SI_CALL undef $sgpr4_sgpr5, 0, csr_amdgpu";

#[test]
fn applies_rounding_mode_to_float_instrs() {
    // 1.0 + 2^-30, and its value when rounded to nearest.
    let variants = ["S_ADD_F32 1065353216, 813694976", "S_MOV_B32 1065353216"];
    assert_mismatch("gfx1200", "S_ROUND_MODE 1\n%r:sreg_32 = @", variants);
    assert_equivalent("gfx1200", "S_ROUND_MODE 3\n%r:sreg_32 = @", variants);
    let intrinsic = "%up:_(s32) = G_CONSTANT i32 1
        G_INTRINSIC_W_SIDE_EFFECTS intrinsic(@llvm.amdgcn.s.setreg), 2049, %up(s32)";
    let after_intrinsic = variants.map(|variant| format!("{intrinsic}\n%r:sreg_32 = {variant}"));
    assert_mismatch("gfx1200", "@", after_intrinsic.each_ref().map(String::as_str));
    assert_mismatch("gfx1200", "INLINEASM &\"\", 1, 12, implicit-def $mode\n%r:sreg_32 = @", variants);
    assert_equivalent("gfx1200", "INLINEASM &\"\", 1\n%r:sreg_32 = @", variants);
}

#[test]
fn models_mode_dependence_of_opaque_float_instr() {
    let instr = "%r:vgpr_32 = V_CUBEMA_F32_e64 0, %v, 0, %v, 0, %w, 0, 0";
    let reorder = |change: &str| [format!("{instr}\n{change}"), format!("{change}\n{instr}")];
    assert_mismatch("gfx1030", "@", reorder("S_DENORM_MODE 0").each_ref().map(String::as_str));
    assert_equivalent("gfx1030", "@", reorder("S_DENORM_MODE 15").each_ref().map(String::as_str));
}

#[test]
fn compares_mode_at_calls_and_returns() {
    let code = "@\n%r:vgpr_32 = COPY %v";
    assert_equivalent("gfx1030", code, ["S_ROUND_MODE 1", "S_SETREG_IMM32_B32 1, 2049"]);
    assert_mismatch("gfx1030", code, ["S_ROUND_MODE 1", "S_ROUND_MODE 2"]);
    assert_equivalent("gfx1030", "@\nS_ENDPGM 0, implicit %v", ["S_ROUND_MODE 1", ""]);
    assert_equivalent("gfx1030", "@\nS_ROUND_MODE 0\n%r:vgpr_32 = COPY %v", ["S_ROUND_MODE 1", ""]);
    assert_mismatch("gfx1030", &format!("@\n{CALL}\nS_ROUND_MODE 0\nS_ENDPGM 0"), ["S_ROUND_MODE 1", ""]);
}

#[test]
fn models_exec_dependence_of_permutations() {
    let compare = |assert: fn(&str, &str, [&str; 2]), permutation: &str| {
        let code = format!(
            "%early:vgpr_32 = {permutation}
            %mask:sreg_32 = V_CMP_LT_U32_e64 %v, %w
            $exec_lo = S_MOV_B32 %mask
            %r:vgpr_32 = @"
        );
        assert("gfx1200", &code, [permutation, "COPY %early"]);
    };
    compare(assert_mismatch, "V_PERMLANE16_VAR_B32_e64 0, %v, 0, %w, %w, 0");
    compare(assert_mismatch, "V_PERMLANEX16_B32_e64 0, %v, 4, %s, 0, %s, %w, 0");
    compare(assert_mismatch, "DS_SWIZZLE_B32 %v, 1055, 0");
    compare(assert_mismatch, "V_MOV_B32_dpp8_gfx12 %w, %v, 342391, 233");
    compare(assert_equivalent, "V_MOV_B32_dpp8_gfx12 %w, %v, 342391, 234");
    compare(assert_mismatch, "V_CUBEID_F32_e64_dpp %w, 0, %v, 0, %w, 0, %w, 0, 0, 177, 15, 15, 1");
    compare(assert_equivalent, "V_PERMLANE16_VAR_B32_e64 4, %v, 0, %w, %w, 0");
}

#[test]
fn applies_dpp_to_src1_of_integer_subrev() {
    let code = "%moved:vgpr_32 = V_MOV_B32_dpp %v, %v, 177, 15, 15, 1\n%r:vgpr_32 = @";
    let combined = "V_SUBREV_U32_dpp %v, %v, %w, 177, 15, 15, 1";
    assert_mismatch("gfx900", code, ["V_SUB_U32_e32 %w, %moved", combined]);
    assert_equivalent("gfx900", code, ["V_SUB_U32_e32 %moved, %w", "V_SUBREV_U32_dpp %v, %w, %v, 177, 15, 15, 1"]);
}

#[test]
fn applies_dpp_to_src0_of_opaque_instr() {
    let code = "%old:vgpr_32 = IMPLICIT_DEF\n%moved:vgpr_32 = V_MOV_B32_dpp %old, %v, 177, 15, 15, 1\n%r:vgpr_32 = @";
    let separate = "V_CUBEID_F32_e64 0, %moved, 0, %w, 0, %w, 0, 0";
    let combine = |old, controls| format!("V_CUBEID_F32_e64_dpp {old}, 0, %v, 0, %w, 0, %w, 0, 0, {controls}, 15, 1");
    assert_equivalent("gfx1100", code, [separate, &combine("%old", "177, 15")]);
    assert_mismatch("gfx1100", code, [&combine("%old", "177, 15"), &combine("%old", "27, 15")]);
    assert_equivalent("gfx1100", code, [&combine("%v", "177, 15"), &combine("%w", "177, 15")]);
    assert_mismatch("gfx1100", code, [&combine("%v", "177, 1"), &combine("%w", "177, 1")]);
}

#[test]
fn replicates_inline_constant_in_dot_products() {
    // The constant is 1.0.
    let forms = [
        ("V_DOT2_F32_BF16 8, @, 8, %v, 8, %w, 0, 0, 0, 0, 0", 0x3f80),
        ("V_DOT2_F16_F16_fake16_e64 0, @, 0, %v, 0, %w, 0", 0x3c00),
    ];
    for (instr, constant) in forms {
        let code = |value: i64| format!("%k:sreg_32 = S_MOV_B32 {value}\n%r:vgpr_32 = {instr}");
        assert_mismatch("gfx1100", &code(constant), ["%k", &constant.to_string()]);
        assert_equivalent("gfx1100", &code(constant * 0x1_0001), ["%k", &constant.to_string()]);
    }
}

#[test]
fn encodes_bf16_inline_constant_in_high_half_on_gfx1250() {
    // 16384 is 2.0. The register contains it in both halves.
    let forms = [
        ("V_PK_MUL_BF16 8, %v, @, 0, 0, 0, 0, 0", "8, %k", "0, 16384", "12, 16384"),
        ("V_FMA_MIX_F32_BF16 8, %v, @, 0, %w, 0, 0, 0", "8, %k", "8, 16384", "12, 16384"),
        ("V_FMA_MIX_F32_BF16 8, %v, @, 0, %w, 0, 0, 0", "8, %k", "8, 16384", "0, 16384"),
        ("V_RSQ_BF16_fake16_e64 @", "0, %k", "0, 16384", "4, 16384"),
    ];
    for (instr, register, incorrect, correct) in forms {
        let code = format!("%k:sreg_32 = S_MOV_B32 1073758208\n%r:vgpr_32 = {instr}");
        assert_mismatch("gfx1250", &code, [register, incorrect]);
        assert_equivalent("gfx1250", &code, [register, correct]);
    }
    let code = "%k:sreg_32 = S_MOV_B32 16384\n%r:vgpr_32 = V_CVT_F32_BF16_e32 @";
    assert_equivalent("gfx950", code, ["%k", "16384"]);
}

#[test]
fn truncates_64bit_literal_to_encoded_bits() {
    let code = "%x:sreg_64 = @ 4614256656552045848\nS_ENDPGM 0, implicit %x";
    assert_mismatch("gfx1030", code, ["S_MOV_B64_IMM_PSEUDO", "S_MOV_B64"]);
    assert_equivalent("gfx1250", code, ["S_MOV_B64_IMM_PSEUDO", "S_MOV_B64"]);
}

#[test]
fn truncates_memory_offset_to_field_width() {
    let code = |offset: u32| format!("%sum:vgpr_32 = V_ADD_U32_e32 {offset}, %v\n%r:vgpr_32 = DS_READ_B32_gfx9 @, 0");
    assert_equivalent("gfx900", &code(65532), ["%sum, 0", "%v, 65532"]);
    assert_mismatch("gfx900", &code(65536), ["%sum, 0", "%v, 65536"]);
    let global = "%base:vreg_64 = COPY $vgpr2_vgpr3\n%sum:vreg_64 = V_ADD_U64_PSEUDO %base, 2048
        %r:vgpr_32 = GLOBAL_LOAD_DWORD @, 0";
    assert_equivalent("gfx900", global, ["%sum, 0", "%base, 2048"]);
    assert_mismatch("gfx1030", global, ["%sum, 0", "%base, 2048"]);
}

#[test]
fn requires_valid_m0_for_lds_access_before_gfx9() {
    let initialize = "$m0 = S_MOV_B32 -1";
    for access in ["DS_WRITE_B32 %zero, %w, 0, 0\nS_ENDPGM 0", "%r:vgpr_32 = DS_READ_B32 %zero, 0, 0"] {
        let code = |between: &str| format!("%zero:vgpr_32 = V_MOV_B32_e32 0\n{between}\n@\n{access}");
        assert_mismatch("gfx803", &code(""), [initialize, ""]);
        assert_mismatch("gfx803", &code(&format!("{initialize}\n{CALL}")), [initialize, ""]);
        assert_equivalent("gfx803", &code(initialize), [initialize, ""]);
        assert_equivalent("gfx900", &code(CALL), [initialize, ""]);
    }
}

#[test]
fn omits_if_break_mask_for_local_valu_condition() {
    let code = |condition: &str| {
        format!(
            "%c:sreg_32_xm0 = {condition}
            %masked:sreg_32 = S_AND_B32 %c, $exec_lo
            %r:sreg_32 = SI_IF_BREAK @, %s"
        )
    };
    assert_mismatch("gfx1030", &code("V_READFIRSTLANE_B32 %v"), ["%masked", "%c"]);
    assert_equivalent("gfx1030", &code("V_CMP_LT_U32_e64 %v, %w"), ["%masked", "%c"]);
    assert_equivalent("gfx1030", &code("S_NOT_B32 %s"), ["%masked", "%c"]);
}

#[test]
fn loads_image_channels_independently_of_dmask() {
    let load = |registers: u32, dmask: u32, tfe: u32| {
        format!(
            "IMAGE_LOAD_V{registers}_V1 %v, $sgpr0_sgpr1_sgpr2_sgpr3_sgpr4_sgpr5_sgpr6_sgpr7, {dmask}, 1, 0, 0, {tfe}, \
             0, 0, 0, implicit $exec :: (load (s32), addrspace 8)"
        )
    };
    let single = format!("%r:vgpr_32 = {}", load(1, 4, 0));
    let from_pair =
        |dmask, tfe, subregister| format!("%x:vreg_64 = {}\n%r:vgpr_32 = COPY %x.{subregister}", load(2, dmask, tfe));
    assert_equivalent("gfx900", "@", [&single, &from_pair(5, 0, "sub1")]);
    assert_mismatch("gfx900", "@", [&single, &from_pair(5, 0, "sub0")]);
    assert_mismatch("gfx900", "@", [&from_pair(1, 1, "sub1"), &from_pair(3, 0, "sub1")]);
}

#[test]
fn accepts_lowered_fence_but_not_deleted_or_moved() {
    let (code, store) = ("@\n%r:vgpr_32 = COPY %v", "DS_WRITE_B32_gfx9 %v, %w, 0, 0");
    let (system_fence, invalidation) = ("ATOMIC_FENCE 4, 1", "S_WAITCNT_soft 0\nBUFFER_GL1_INV\nBUFFER_GL0_INV");
    assert_equivalent("gfx1100", code, [system_fence, invalidation]);
    assert_equivalent("gfx900", code, ["ATOMIC_FENCE 5, 1", "S_WAITCNT_soft 0"]);
    assert_equivalent("gfx1100", code, ["ATOMIC_FENCE 4, 0", ""]);
    assert_mismatch("gfx1100", code, [system_fence, ""]);
    assert_mismatch("gfx1100", code, [invalidation, ""]);
    assert_mismatch("gfx1100", code, [&format!("{system_fence}\nBUFFER_GL1_INV"), "S_WAITCNT 0"]);
    assert_equivalent("gfx900", code, ["ATOMIC_FENCE 5, 2", "S_WAITCNT_soft 0"]);
    let result = compare_on_cpu("gfx1100", code, ["ATOMIC_FENCE 7, 2", ""]).result;
    assert_matches!(result, EquivalenceResult::Undecided(UndecidedReason::DeletedFences));
    assert_mismatch("gfx1100", code, [&format!("{store}\n{system_fence}"), &format!("{system_fence}\n{store}")]);
    assert_mismatch("gfx1100", code, [&format!("{store}\n{system_fence}"), invalidation]);
}

#[test]
fn rejects_new_opcode_unsupported_by_subtarget() {
    let variants =
        ["%x:vgpr_32 = V_OR_B32_e64 %v, %w\n%r:vgpr_32 = V_OR_B32_e64 %x, %s", "%r:vgpr_32 = V_OR3_B32_e64 %v, %w, %s"];
    assert_mismatch("gfx803", "@", variants);
    assert_equivalent("gfx900", "@", variants);
    assert_equivalent("gfx803", "%unavailable:vgpr_32 = V_ADD3_U32_e64 %v, %v, %v\n@", variants);
}

#[test]
fn follows_long_branch_and_detects_scc_clobber() {
    let code = "S_CMP_EQ_U32 %s, 0\n@\nbb.1:\n%r:sreg_32 = S_CSELECT_B32 1, 2";
    let jump = |setup: &str| format!("S_BRANCH %bb.2\nbb.2:\nsuccessors: %bb.1\n{setup}\nS_SETPC_B64 $sgpr4_sgpr5");
    assert_equivalent("gfx900", code, ["", &jump("")]);
    assert_mismatch("gfx900", code, ["", &jump("$sgpr4 = S_ADD_U32 $sgpr4, 8")]);
}

#[test]
fn reports_oversized_register_as_undecided() {
    let code = |ty: &str| format!("%x:_({ty}) = G_IMPLICIT_DEF\n%y:_({ty}) = @ %x, %x\n%r:vgpr_32 = COPY %v");
    let result = compare_on_cpu("gfx900", &code("<65535 x s65535>"), ["G_ADD", "G_SUB"]).result;
    assert_matches!(result, EquivalenceResult::Undecided(UndecidedReason::TooLarge(_)));
    assert_equivalent("gfx900", &code("<64 x s64>"), ["G_ADD", "G_SUB"]);
}

#[test]
fn defines_undefined_lanes_on_half_register_write() {
    let code = "$exec_lo = S_MOV_B32 1\n$vgpr2 = IMPLICIT_DEF\n$exec_lo = S_MOV_B32 3
        $vgpr2_lo16 = V_MOV_B16_t16_e32 @\n$exec_lo = S_MOV_B32 1\n%r:vgpr_32 = V_AND_B32_e32 65535, $vgpr2";
    assert_mismatch("gfx1100", code, ["1", "2"]);
    assert_equivalent("gfx1100", &code.replace("65535", "-65535"), ["0", "2"]);
}

#[test]
fn tracks_undefined_register_halves_per_lane() {
    let code = "$exec_lo = S_MOV_B32 3\n$vgpr2_lo16 = IMPLICIT_DEF
        $exec_lo = S_MOV_B32 1\n$vgpr2_lo16 = V_MOV_B16_t16_e32 @
        $exec_lo = S_MOV_B32 2\n$vgpr2_lo16 = V_MOV_B16_t16_e32 0
        $exec_lo = S_MOV_B32 3\n%r:vgpr_32 = V_AND_B32_e32 65535, $vgpr2";
    assert_mismatch("gfx1100", code, ["1", "2"]);
}

#[test]
fn replicates_immediate_in_matrix_operand() {
    let code = "%10:vgpr_32 = V_MOV_B32_e32 1065353216, implicit $exec
        %11:vreg_128_align2 = REG_SEQUENCE %10, %subreg.sub0, %10, %subreg.sub1, %10, %subreg.sub2, %10, %subreg.sub3
        %12:vreg_128_align2 = V_MFMA_F32_16X16X4F32_vgprcd_e64 %10, %10, @, 0, 0, 0, implicit $mode, implicit $exec
        S_ENDPGM 0, implicit %12";
    assert_equivalent("gfx942", code, ["%11", "1065353216"]);
    assert_mismatch("gfx942", code, ["%11", "0"]);
}

#[test]
fn preserves_inactive_lanes_across_call() {
    let code = format!(
        "$vgpr1 = COPY %w\n$sgpr52 = S_MOV_B32 $exec_lo\n$exec_lo = S_AND_B32 $sgpr52, 1\n{CALL}
        $vgpr1 = COPY %w\n$exec_lo = S_MOV_B32 $sgpr52\n%r:vgpr_32 = COPY @"
    );
    assert_equivalent("gfx1030", &code, ["%w", "$vgpr1"]);
}

#[test]
fn ignores_only_deallocation_message() {
    let code = "@\nS_ENDPGM 0, implicit %v";
    assert_equivalent("gfx1100", code, ["", "S_SENDMSG 3, implicit $exec, implicit $m0"]);
    assert_mismatch("gfx1100", code, ["", "S_SENDMSG 1, implicit $exec, implicit $m0"]);
    assert_mismatch("gfx1030", code, ["", "S_SENDMSG 3, implicit $exec, implicit $m0"]);
}
