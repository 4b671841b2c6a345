//! Incorrect rewrites that a shortcut of the prover would accept without its guard.

use std::assert_matches;

use mir::equivalence::{ProofOptions, ProofResult, prove_functions};

use crate::support::{assert_mismatch, parse_test_function, prove_on_cpu};

const CPU: &str = "gfx900";

#[track_caller]
fn assert_not_proved(code: &str, variants: [&str; 2]) {
    assert_matches!(prove_on_cpu(CPU, code, variants), ProofResult::Refuted(_) | ProofResult::Unknown(_));
}

/// Asserts that the second of `variants` is proved to refine the first, but not the reverse.
#[track_caller]
fn assert_strict_refinement(code: &str, [original, rewrite]: [&str; 2]) {
    assert_matches!(prove_on_cpu(CPU, code, [original, rewrite]), ProofResult::Proved);
    assert_not_proved(code, [rewrite, original]);
}

#[test]
fn indexing_ignores_undefined_elements() {
    let code = "%a:_(<2 x s32>) = G_IMPLICIT_DEF\n%e:_(s32) = COPY $vgpr0\n%i:_(s32) = G_CONSTANT i32 0
        %b:_(<2 x s32>) = G_INSERT_VECTOR_ELT %a, %e, %i\n%x:_(s32), %y:_(s32) = G_UNMERGE_VALUES %b\n%r:vgpr_32 = @";
    assert_mismatch(CPU, code, ["COPY %x", "V_MOV_B32_e32 42"]);
}

#[test]
fn indexing_depends_on_base_and_on_index_of_each_lane() {
    let code = "%t:vreg_128 = COPY $vgpr4_vgpr5_vgpr6_vgpr7\n$m0 = S_MOV_B32 1
        %r:vgpr_32 = V_MOVRELS_B32_e32 %t.@, implicit $m0, implicit $exec, implicit %t";
    assert_mismatch("gfx803", code, ["sub0", "sub1"]);
    let code = "%t:vreg_128 = COPY $vgpr4_vgpr5_vgpr6_vgpr7\n%k:vgpr_32 = V_AND_B32_e32 3, %v
        %i:sreg_32_xm0 = @ %k\n%r:vgpr_32 = SI_INDIRECT_SRC_V4 %t, %i, 0";
    assert_mismatch(CPU, code, ["COPY", "V_READFIRSTLANE_B32"]);
}

#[test]
fn waterfall_header_values_belong_to_one_iteration() {
    for (original, header) in [
        ("%v", "$sgpr10 = COPY %u\n$sgpr10 = S_ADD_I32 $sgpr10, 1"),
        ("$exec_lo", "$sgpr10 = COPY $exec_lo"),
        ("%s", "$sgpr10 = COPY $sgpr11\n$sgpr11 = COPY %s"),
    ] {
        let waterfall = format!(
            "%all:sreg_64_xexec = S_MOV_B64 $exec
            bb.1:
            %u:sreg_32_xm0 = V_READFIRSTLANE_B32 %v
            %c:sreg_64_xexec = V_CMP_EQ_U32_e64 %u, %v
            {header}
            %rest:sreg_64_xexec = S_AND_SAVEEXEC_B64 %c
            bb.2:
            %r:vgpr_32 = COPY $sgpr10
            $exec = S_XOR_B64_term $exec, %rest
            SI_WATERFALL_LOOP %bb.1
            bb.3:
            $exec = S_MOV_B64 %all"
        );
        assert_mismatch(CPU, "@", [&format!("%r:vgpr_32 = COPY {original}"), &waterfall]);
    }
}

#[test]
fn carried_value_does_not_inherit_uniformity_of_dead_value() {
    let format_loop = |carried: &str, result: &str| {
        format!(
            "%z:sreg_32 = S_MOV_B32 0\n%vz:vgpr_32 = V_MOV_B32_e32 0
            bb.1:\n%i:sreg_32 = PHI %z, %bb.0, %n, %bb.1\n{carried}
            %n:sreg_32 = S_ADD_I32 %i, 1\nS_CMP_LT_U32 %n, 4\nS_CBRANCH_SCC1 %bb.1\nbb.2:\n{result}"
        )
    };
    let before =
        format_loop("%d:sreg_32 = PHI %z, %bb.0, %e, %bb.1\n%e:sreg_32 = S_ADD_I32 %d, 2", "%r:vgpr_32 = COPY %vz");
    let after = format_loop(
        "%d:vgpr_32 = PHI %vz, %bb.0, %e, %bb.1\n%e:vgpr_32 = V_ADD_U32_e32 %d, %v",
        "%f:sreg_32_xm0 = V_READFIRSTLANE_B32 %d\n%r:vgpr_32 = V_SUB_U32_e32 %f, %d",
    );
    assert_mismatch(CPU, "@", [&before, &after]);
}

#[test]
fn infinite_loop_keeps_its_stores() {
    let code = "%p:vreg_64 = COPY $vgpr2_vgpr3\nS_CMP_EQ_U32 %s, 0\nS_CBRANCH_SCC1 %bb.2
        bb.1:\n@\nS_BRANCH %bb.1\nbb.2:\n%r:vgpr_32 = COPY %v";
    assert_matches!(prove_on_cpu(CPU, code, ["GLOBAL_STORE_DWORD %p, %v, 0, 0", "S_NOP 0"]), ProofResult::Unknown(_));
}

#[test]
fn scalar_instruction_defines_inactive_lanes() {
    let prolog = "%t:sreg_32 = COPY %v\n%c:sreg_64 = V_CMP_LT_U32_e64 %w, OTHER";
    let phi = "%m:sreg_64 = SI_IF %c, %bb.2\nS_BRANCH %bb.1\nbb.1:\nbb.2:
        %j:sreg_32 = PHI %t, %bb.0, %s, %bb.1\nSI_END_CF %m\n%r:vgpr_32 = @";
    assert_mismatch(CPU, &format!("{}\n{phi}", prolog.replace("OTHER", "%w")), ["COPY %j", "V_MOV_B32_e32 42"]);
    let sum = "%m:sreg_64 = S_AND_SAVEEXEC_B64 %c\n%j:sreg_32 = S_ADD_I32 %t, 1\n$exec = S_XOR_B64 $exec, %m
        %x:vgpr_32 = @\n$exec = S_MOV_B64 %m\n%r:vgpr_32 = V_CNDMASK_B32_e64 0, %x, 0, 0, %d";
    let code = format!("{}\n%d:sreg_64_xexec = COPY %c\n{sum}", prolog.replace("OTHER", "%s"));
    assert_not_proved(&code, ["COPY %j", "V_MOV_B32_e32 42"]);
}

#[test]
fn cross_lane_results_of_undefined_values_differ() {
    for template in [
        "%OUT:vgpr_32 = V_MOV_B32_dpp %w, %IN, 273, 15, 15, 1",
        "%sOUT:sreg_32_xm0 = V_READLANE_B32 %IN, 3\n%OUT:vgpr_32 = COPY %sOUT",
        "%sOUT:sreg_64_xexec = V_CMP_EQ_U32_e64 %v, %IN\n%OUT:vgpr_32 = COPY %sOUT.sub0",
    ] {
        let [x, y] =
            [("a", "x"), ("b", "y")].map(|(input, output)| template.replace("IN", input).replace("OUT", output));
        let code = format!("%a:vgpr_32 = IMPLICIT_DEF\n%b:vgpr_32 = IMPLICIT_DEF\n{x}\n{y}\n%r:vgpr_32 = @");
        assert_mismatch(CPU, &code, ["V_MOV_B32_e32 0", "V_SUB_U32_e32 %x, %y"]);
    }
}

#[test]
fn call_in_loop_clobbers_active_lanes() {
    let code = "$vgpr10 = COPY %w\n%c:sreg_64 = V_CMP_LT_U32_e64 %v, %w
        $sgpr50_sgpr51 = S_AND_SAVEEXEC_B64 %c\n$sgpr52 = S_MOV_B32 0
        bb.1:\n$sgpr30_sgpr31 = SI_CALL $sgpr64_sgpr65, 0, csr_amdgpu
        $sgpr52 = S_ADD_I32 $sgpr52, 1\nS_CMP_LT_U32 $sgpr52, 2\nS_CBRANCH_SCC1 %bb.1
        bb.2:\n$exec = S_OR_B64 $exec, $sgpr50_sgpr51\n%r:vgpr_32 = COPY @";
    assert_mismatch(CPU, code, ["%w", "$vgpr10"]);
}

#[test]
fn atomic_result_is_neither_uniform_nor_final_value() {
    let code = "%p:sreg_64_xexec_xnull = COPY $sgpr2_sgpr3\n%z:vgpr_32 = V_MOV_B32_e32 0
        %x:vgpr_32 = GLOBAL_ATOMIC_ADD_SADDR_RTN %z, %v, %p, 0, 1
        %f:sreg_32_xm0 = V_READFIRSTLANE_B32 %x\n%r:vgpr_32 = @";
    for rewrite in ["COPY %f", "GLOBAL_LOAD_DWORD_SADDR %p, %z, 0, 0"] {
        assert_not_proved(code, ["COPY %x", rewrite]);
    }
}

#[test]
fn first_lane_of_empty_mask_is_lane_zero() {
    let code = "%e:sreg_64 = COPY $exec\n%c:sreg_64 = V_CMP_EQ_U32_e64 %v, %w\n$exec = COPY %c
        %f:sreg_32_xm0 = V_READFIRSTLANE_B32 @\n$exec = COPY %e\n%r:vgpr_32 = COPY %f";
    assert_mismatch(CPU, code, ["%v", "%w"]);
}

#[test]
fn memory_operand_assumptions_may_only_be_dropped() {
    let load = "%p:vreg_64 = COPY $vgpr2_vgpr3\n%r:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, 0, implicit $exec :: (@)";
    assert_strict_refinement(load, ["invariant load (s32), addrspace 1", "load (s32), addrspace 1"]);
    assert_strict_refinement(load, ["load (s32), addrspace 1", "load (s32), align 1, addrspace 1"]);
    let store = "%p:vreg_64 = COPY $vgpr2_vgpr3\n%r:vgpr_32 = COPY %v
        GLOBAL_STORE_DWORD %p, %v, 0, 0, implicit $exec :: (store (s32), @, addrspace 1)";
    assert_strict_refinement(store, ["align 4", "align 2"]);
}

#[test]
fn nsz_may_only_be_dropped() {
    assert_strict_refinement("%r:vgpr_32 = @ %v, %w", ["nsz V_ADD_F32_e32", "V_ADD_F32_e32"]);
}

#[test]
fn nsz_leaves_only_sign_of_zero_open() {
    let code = "%a:vgpr_32 = nsz V_ADD_F32_e32 %v, %w\n%c:sreg_64_xexec = V_CMP_EQ_U32_e64 0, %a
        %r:vgpr_32 = V_CNDMASK_B32_e64 0, %a, @, %c";
    assert_matches!(prove_on_cpu(CPU, code, ["0, %a", "1, 0"]), ProofResult::Proved);
    assert_not_proved(code, ["0, %a", "0, 1082130432"]);
    let code = "%a:vgpr_32 = nsz V_ADD_F32_e32 %v, %w\n%b:vgpr_32 = V_ADD_F32_e32 1065353216, %a
        %c:sreg_64_xexec = V_CMP_EQ_U32_e64 0, %a\n%r:vgpr_32 = V_CNDMASK_B32_e64 0, %b, 0, @, %c";
    assert_not_proved(code, ["%b", "7"]);
}

#[test]
fn freeze_defines_one_value() {
    let code = "%a:_(s32) = COPY $vgpr0\n%x:_(s32) = G_IMPLICIT_DEF\n%f:_(s32) = G_FREEZE %x\n%g:_(s32) = G_FREEZE %x
        %y:_(s32) = @\n%r:vgpr_32 = COPY %y";
    assert_not_proved(code, ["G_SUB %f, %f", "COPY %a"]);
    assert_not_proved(code, ["G_SUB %f, %f", "G_SUB %f, %g"]);
    assert_matches!(prove_on_cpu(CPU, code, ["G_SUB %f, %f", "G_CONSTANT i32 0"]), ProofResult::Proved);
    let code = "%a:_(s32) = COPY $vgpr0\n%x:_(s32) = nsw G_ADD %a, %a\n%y:_(s32) = @ %x\n%r:vgpr_32 = COPY %y";
    assert_strict_refinement(code, ["COPY", "G_FREEZE"]);
}

#[test]
fn dpp_masks_clear_carry_of_disabled_lanes() {
    let code = "%x:vgpr_32 = V_ADD_CO_U32_dpp %v, %v, %w, 273, @, 15, 1
        %r:vgpr_32 = V_CNDMASK_B32_e64 0, 0, 0, 1, $vcc";
    assert_mismatch(CPU, code, ["15", "1"]);
}

#[test]
fn index_mode_affects_ordinary_move() {
    let (enable, copy) = ("S_SET_GPR_IDX_ON %s, 1", "%r:vgpr_32 = V_MOV_B32_e32 $vgpr4");
    assert_not_proved("@\nS_SET_GPR_IDX_OFF", [&format!("{copy}\n{enable}"), &format!("{enable}\n{copy}")]);
}

#[test]
fn scalar_effect_needs_no_active_lane() {
    let code = "%e:sreg_64 = COPY $exec\n$exec = S_MOV_B64 0\n@\n$exec = COPY %e\n%r:vgpr_32 = COPY %v";
    assert_not_proved(code, ["S_NOP 0", "S_SENDMSG 1"]);
    assert_not_proved(code, ["S_SENDMSG 1", "S_SENDMSG 2"]);
    let store = "%p:sreg_64 = COPY $sgpr2_sgpr3\n%d:sreg_32_xm0_xexec = COPY %s\nS_STORE_DWORD_IMM %d, %p, 0, 0";
    assert_not_proved(code, [store, "S_NOP 0"]);
}

#[test]
fn program_counter_depends_on_position() {
    let code = "%a:sreg_64 = S_GETPC_B64\n%b:sreg_64 = S_GETPC_B64\n%r:vgpr_32 = COPY @.sub0";
    assert_not_proved(code, ["%a", "%b"]);
}

#[test]
fn carried_float_is_canonical_only_if_every_iteration_keeps_it_so() {
    let format_loop = |next: &str| {
        format!(
            "%z:sreg_32 = S_MOV_B32 0\n%one:vgpr_32 = V_MOV_B32_e32 1065353216
            bb.1:\n%i:sreg_32 = PHI %z, %bb.0, %n, %bb.1\n%m:vgpr_32 = PHI %one, %bb.0, {next}, %bb.1
            %q:vgpr_32 = V_MAX_F32_e32 %m, %m\n%x:vgpr_32 = V_MIN_F32_e32 @, %w
            %n:sreg_32 = S_ADD_I32 %i, 1\nS_CMP_LT_U32 %n, 4\nS_CBRANCH_SCC1 %bb.1\nbb.2:\n%r:vgpr_32 = COPY %x"
        )
    };
    assert_matches!(prove_on_cpu(CPU, &format_loop("%x"), ["%q", "%m"]), ProofResult::Proved);
    assert_not_proved(&format_loop("%v"), ["%q", "%m"]);
}

#[test]
fn nsz_does_not_apply_to_clamp() {
    let separate = "%a:vgpr_32 = nsz V_ADD_F32_e32 %v, %w\n%r:vgpr_32 = V_MAX_F32_e64 0, %a, 0, %a, 1, 0";
    let folded = "%r:vgpr_32 = nsz V_ADD_F32_e64 0, %v, 0, %w, 1, 0";
    assert_matches!(prove_on_cpu(CPU, "@", [separate, folded]), ProofResult::Proved);
}

#[test]
fn only_invariant_value_may_be_read_after_divergent_loop() {
    let format_loop = |value: &str| {
        format!(
            "%none:sreg_64 = S_MOV_B64 0
            bb.1:\n%left:sreg_64 = PHI %none, %bb.0, %done, %bb.1\n%count:sreg_32 = PHI %s, %bb.0, %next, %bb.1
            %next:sreg_32 = S_LSHR_B32 %count, 3\n%seen:vgpr_32 = COPY {value}
            %stops:sreg_64 = V_CMP_LE_U32_e64 %next, %v\n%done:sreg_64 = SI_IF_BREAK %stops, %left
            SI_LOOP %done, %bb.1\nS_BRANCH %bb.2
            bb.2:\nSI_END_CF %done\n%r:vgpr_32 = COPY @"
        )
    };
    assert_matches!(prove_on_cpu(CPU, &format_loop("%s"), ["%seen", "%s"]), ProofResult::Proved);
    assert_mismatch(CPU, &format_loop("%next"), ["%seen", "%next"]);
}

#[test]
fn invariant_load_on_other_path_does_not_affect_plain_loads() {
    let code = "%p:vreg_64 = COPY $vgpr2_vgpr3\nS_CMP_EQ_U32 %s, 12345\nS_CBRANCH_SCC0 %bb.2
        bb.1:\n%i:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, 0, implicit $exec :: (invariant load (s32), addrspace 1)
        S_ENDPGM 0, implicit %i
        bb.2:\n%a:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, 0\nGLOBAL_STORE_DWORD %p, %v, 0, 0
        %b:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, 0\n%r:vgpr_32 = @\nS_ENDPGM 0, implicit %r";
    assert_mismatch(CPU, code, ["V_MOV_B32_e32 0", "V_XOR_B32_e32 %a, %b"]);
}

#[test]
fn carried_value_does_not_inherit_canonical_form_of_dead_value() {
    let code = "%z:sreg_32 = S_MOV_B32 0\n%one:vgpr_32 = V_MOV_B32_e32 1065353216
        %c:sreg_64_xexec = V_CMP_EQ_U32_e64 %w, %h
        bb.1:\n%i:sreg_32 = PHI %z, %bb.0, %n, %bb.1\n%m:vgpr_32 = PHI %one, %bb.0, %x, %bb.1\n@
        %n:sreg_32 = S_ADD_I32 %i, 1\nS_CMP_LT_U32 %n, 4\nS_CBRANCH_SCC1 %bb.1\nbb.2:\n%r:vgpr_32 = COPY %y";
    let code = format!("%h:vgpr_32 = V_MUL_LO_U32_e64 %v, %v\n{code}");
    let original = "%x:vgpr_32 = V_ADD_F32_e32 %m, %m\n%y:vgpr_32 = V_MOV_B32_e32 0";
    let rewrite = "%x:vgpr_32 = V_CNDMASK_B32_e64 0, %one, 0, %v, %c
        %q:vgpr_32 = V_MAX_F32_e32 %m, %m\n%y:vgpr_32 = V_XOR_B32_e32 %q, %m";
    assert_not_proved(&code, [original, rewrite]);
}

#[test]
fn freeze_of_undefined_value_matches_no_other_freeze() {
    let code = "%a:_(s32) = COPY $vgpr0\n%x:_(s32) = G_IMPLICIT_DEF\n%f:_(s32) = G_FREEZE %x\n@\n%r:vgpr_32 = COPY %y";
    let rewrite = "%n:_(s32) = nsw G_ADD %a, %a\n%g:_(s32) = G_FREEZE %n\n%y:_(s32) = G_SUB %f, %g";
    assert_not_proved(code, ["%y:_(s32) = G_SUB %f, %f", rewrite]);
}

#[test]
fn unmodeled_flags_may_only_be_dropped() {
    for (flag, operation) in [
        ("samesign", "%y:_(s1) = @G_ICMP intpred(ult), %a, %b"),
        ("nuw", "%y:_(s16) = @G_TRUNC %a"),
        ("contract", "%y:_(s32) = @G_FMUL %a, %b"),
        ("nnan", "%y:_(s32) = @G_FPOW %a, %b"),
    ] {
        let code = format!(
            "%a:_(s32) = COPY $vgpr0\n%b:_(s32) = COPY $vgpr1\n{operation}\n%z:_(s64) = G_ZEXT %y\n%r:vreg_64 = COPY %z"
        );
        assert_strict_refinement(&code, [&format!("{flag} "), ""]);
    }
}

#[test]
fn caller_observes_exec_and_stack_pointer() {
    let prove_bodies = |bodies: [&str; 2]| {
        let header = "machineFunctionInfo:\n  stackPtrOffsetReg: '$sgpr32'";
        let [before, after] = bodies.map(|body| parse_test_function(CPU, header, body));
        prove_functions(&before, &after, &ProofOptions::default()).result
    };
    assert_matches!(prove_bodies(["SI_RETURN", "S_NOP 0\nSI_RETURN"]), ProofResult::Proved);
    for rewrite in ["$exec = S_MOV_B64 1\nSI_RETURN", "$sgpr32 = S_ADD_I32 $sgpr32, 4\nSI_RETURN", "S_ENDPGM 0"] {
        assert_matches!(prove_bodies(["SI_RETURN", rewrite]), ProofResult::Unknown(_), "{rewrite}");
    }
}

#[test]
fn register_identifies_result_of_call() {
    let code = "$sgpr30_sgpr31 = SI_CALL $sgpr64_sgpr65, 0, csr_amdgpu, @";
    let format_call = |defs: &[u32], used: u32| {
        let defs: Vec<_> = defs.iter().map(|index| format!("implicit-def $vgpr{index}")).collect();
        format!("{}\n%r:vgpr_32 = COPY $vgpr{used}", defs.join(", "))
    };
    assert_mismatch(CPU, code, [&format_call(&[0, 1], 0), &format_call(&[1, 0], 1)]);
    assert_matches!(prove_on_cpu(CPU, code, [&format_call(&[0, 1], 1), &format_call(&[1], 1)]), ProofResult::Proved);
}

#[test]
fn unmodeled_parts_of_memory_access_must_match() {
    let buffer = "%p:sreg_64 = COPY $sgpr2_sgpr3\n%z:sreg_32 = S_MOV_B32 0
        %d:sgpr_128 = REG_SEQUENCE %p, %subreg.sub0_sub1, %s, %subreg.sub2, %s, %subreg.sub3
        %e:sgpr_128 = REG_SEQUENCE %p, %subreg.sub0_sub1, %z, %subreg.sub2, %s, %subreg.sub3\n%r:vgpr_32 = @";
    let plain = "BUFFER_LOAD_DWORD_OFFSET %d, 0, 0, 0, 0";
    for other in [
        "BUFFER_LOAD_DWORD_OFFSET %e, 0, 0, 0, 0",
        "BUFFER_LOAD_DWORD_OFFSET %d, 0, 0, 0, 1",
        "BUFFER_LOAD_FORMAT_X_OFFSET %d, 0, 0, 0, 0",
    ] {
        assert_not_proved(buffer, [plain, other]);
    }
    assert_not_proved(&buffer.replace('@', "TBUFFER_LOAD_FORMAT_X_OFFSET %d, 0, 0, @, 0, 0"), ["116", "1"]);
    let scratch = "$flat_scr_lo = S_MOV_B32 @\nSCRATCH_STORE_DWORD %v, %w, 0, 0\n%r:vgpr_32 = COPY %v";
    assert_not_proved(scratch, ["0", "64"]);
    let ordered = "%p:vreg_64 = COPY $vgpr2_vgpr3
        %r:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, 0, implicit $exec :: (load @ (s32), addrspace 1)";
    assert_not_proved(ordered, ["seq_cst", "monotonic"]);
    assert_not_proved(ordered, ["acquire", "syncscope(\"wavefront\") acquire"]);
}

#[test]
fn scale_offset_multiplies_offset() {
    let code = "%p:sreg_64_xexec_xnull = COPY $sgpr2_sgpr3\n%r:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %p, %v, 0, @";
    assert_mismatch("gfx1250", code, ["2048", "0"]);
}

#[test]
fn unmodeled_write_of_exec_affects_later_instrs() {
    let (write, copy) = ("SI_INIT_EXEC_FROM_INPUT $sgpr0, 8", "$vgpr0 = V_MOV_B32_e32 1");
    let variants = [format!("{write}\n{copy}"), format!("{copy}\n{write}")];
    assert_not_proved("@\n%r:vgpr_32 = COPY $vgpr0", variants.each_ref().map(String::as_str));
}

#[test]
fn unmodeled_state_is_unsupported() {
    assert_not_proved("S_CMP_EQ_U32 %s, @\n%r:vgpr_32 = V_MOV_B32_e32 $src_scc", ["1", "2"]);
    let code = "$vgpr10 = COPY %v\n$sgpr30_sgpr31 = SI_CALL $sgpr64_sgpr65, 0, @\n%r:vgpr_32 = COPY %w";
    assert_not_proved(code, ["csr_amdgpu", "amdgpu_allvgprs"]);
}

#[test]
fn work_item_id_is_nonnegative() {
    let code = "%t:_(s32) = G_INTRINSIC intrinsic(@llvm.amdgcn.workitem.id.x)";
    let variants = ["G_SEXT", "G_ZEXT"].map(|extend| format!("{code}\n%y:_(s64) = {extend} %t\n%r:vreg_64 = COPY %y"));
    assert_matches!(prove_on_cpu(CPU, "@", variants.each_ref().map(String::as_str)), ProofResult::Proved);
}

#[test]
fn flat_store_may_alias_local_memory() {
    let load = "%r:vgpr_32 = DS_READ_B32_gfx9 %w, 0, 0";
    let prove_swap = |store: &str| {
        let variants = [format!("{load}\n{store} %p, %v, 0, 0"), format!("{store} %p, %v, 0, 0\n{load}")];
        prove_on_cpu(CPU, "%p:vreg_64 = COPY $vgpr2_vgpr3\n@", variants.each_ref().map(String::as_str))
    };
    assert_matches!(prove_swap("GLOBAL_STORE_DWORD"), ProofResult::Proved);
    assert_matches!(prove_swap("FLAT_STORE_DWORD"), ProofResult::Unknown(_));
}

#[test]
fn matrix_operation_reads_inactive_lanes() {
    let code = "$vgpr4 = COPY @\n%e:sreg_64 = COPY $exec\n$exec = S_MOV_B64 1\n$vgpr4 = COPY %v
        %m:areg_128 = V_MFMA_F32_4X4X1F32_e64 $vgpr4, %w, 0, 0, 0, 0\n%r:vgpr_32 = COPY %m.sub0";
    assert_matches!(prove_on_cpu("gfx908", code, ["%v", "%w"]), ProofResult::Unknown(_));
}

#[test]
fn whole_wave_mode_observes_inactive_value() {
    let scan =
        "%i:vgpr_32 = V_SET_INACTIVE_B32 0, %v, 0, @, %saved\n%a:vgpr_32 = V_ADD_U32_dpp %i, %i, %i, 273, 15, 15, 0";
    let implicit = format!("%saved:sreg_64_xexec = IMPLICIT_DEF\n{scan}\nearly-clobber %r:vgpr_32 = STRICT_WWM %a");
    assert_not_proved(&implicit, ["0", "1"]);
    assert_matches!(
        prove_on_cpu(CPU, &format!("%one:vgpr_32 = IMPLICIT_DEF\n{implicit}"), ["%one", "1"]),
        ProofResult::Proved
    );
    let lowered = format!(
        "%saved:sreg_64_xexec = ENTER_STRICT_WWM -1\n{scan}\n$exec = EXIT_STRICT_WWM %saved\n%r:vgpr_32 = COPY %a"
    );
    assert_mismatch(CPU, &lowered, ["0", "1"]);
}

#[test]
fn flat_access_differs_from_global_one() {
    let code = "%p:vreg_64 = COPY $vgpr2_vgpr3\n%k:vreg_64 = V_MOV_B64_PSEUDO -16
        %q:vreg_64 = V_ADD_U64_PSEUDO %p, %k\n%r:vgpr_32 = @, 0";
    assert_not_proved(code, ["FLAT_LOAD_DWORD %p, 0", "GLOBAL_LOAD_DWORD %p, 0"]);
    assert_mismatch(CPU, code, ["FLAT_LOAD_DWORD %q, 0", "FLAT_LOAD_DWORD %p, -16"]);
    assert_matches!(
        prove_on_cpu(CPU, code, ["GLOBAL_LOAD_DWORD %q, 0", "GLOBAL_LOAD_DWORD %p, -16"]),
        ProofResult::Proved
    );
}

#[test]
fn wave_barrier_orders_stores() {
    let [first, second] = ["%v, 0", "%w, 4"].map(|operands| format!("GLOBAL_STORE_DWORD %p, {operands}, 0"));
    let variants = [format!("{first}\nWAVE_BARRIER\n{second}"), format!("{first}\n{second}\nWAVE_BARRIER")];
    assert_not_proved("%p:vreg_64 = COPY $vgpr2_vgpr3\n@\nS_ENDPGM 0", variants.each_ref().map(String::as_str));
}

#[test]
fn opaque_instr_keeps_modifiers_and_other_registers() {
    let dot = "%r:vgpr_32 = V_DOT4C_I32_I8_dpp 0, %v, 0, %v, %w, 273, @, 15, 1";
    assert_matches!(prove_on_cpu("gfx908", dot, ["1", "15"]), ProofResult::Refuted(_) | ProofResult::Unknown(_));
    let variants = ["V_CVT_OFF_F32_I4_e32 %v", "V_CVT_OFF_F32_I4_sdwa 0, %v, 0, 0, 0, 0, 0"];
    assert_not_proved("%r:vgpr_32 = @", variants);
    let code = "$vgpr5 = V_MOV_B32_e32 @
        $vgpr4 = V_CVT_OFF_F32_I4_e32 %v, implicit $mode, implicit $exec, implicit-def $vgpr4_vgpr5\n%r:vgpr_32 = COPY $vgpr5";
    assert_mismatch(CPU, code, ["1", "2"]);
}
