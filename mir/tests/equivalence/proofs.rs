//! Tests of the prover. Every mismatch in the other tests must also be refuted; see `support::assert_mismatch`.

use std::assert_matches;
use std::time::Duration;

use mir::equivalence::{EquivalenceResult, ProofOptions, ProofResult, UnknownCause, prove_functions};
use mir::syntax::{TargetOptions, parse_functions};

use crate::support::{compare_on_cpu, parse_variants, prove_on_cpu};

const CPU: &str = "gfx900";

#[track_caller]
fn assert_proved(code: &str, variants: [&str; 2]) {
    assert_matches!(prove_on_cpu(CPU, code, variants), ProofResult::Proved);
}

#[track_caller]
fn assert_refuted(code: &str, variants: [&str; 2]) {
    assert_matches!(prove_on_cpu(CPU, code, variants), ProofResult::Refuted(_));
}

#[track_caller]
fn assert_unknown(code: &str, variants: [&str; 2], cause: UnknownCause) {
    assert_matches!(prove_on_cpu(CPU, code, variants), ProofResult::Unknown(reason) if reason.cause == cause);
}

/// Asserts that `after` refines `before`, and that `before` does not refine `after`.
#[track_caller]
fn assert_refines(code: &str, [before, after]: [&str; 2]) {
    assert_proved(code, [before, after]);
    assert_refuted(code, [after, before]);
}

#[test]
fn proves_integer_identities() {
    let code = "%r:vgpr_32 = @";
    assert_matches!(prove_on_cpu(CPU, code, ["COPY %v"; 2]), ProofResult::Identical);
    assert_proved(code, ["V_LSHLREV_B32_e32 1, %v", "V_ADD_U32_e64 %v, %v, 0"]);
    assert_proved(code, ["V_ADD3_U32_e64 %v, %w, %s", "V_ADD3_U32_e64 %s, %w, %v"]);
    assert_proved(code, ["V_BFE_U32_e64 %v, 0, 8", "V_AND_B32_e32 255, %v"]);
    let wide = "%p:vreg_64, %c:sreg_64 = V_MAD_U64_U32_e64 %v, %w, 0, 0\n%r:vgpr_32 = @";
    assert_proved(wide, ["V_MUL_HI_U32_e64 %w, %v", "COPY %p.sub1"]);
    assert_refuted(wide, ["V_MUL_HI_I32_e64 %w, %v", "COPY %p.sub1"]);
}

#[test]
fn refutes_difference_on_one_input_that_testing_misses() {
    let hash = "%a:vgpr_32 = V_MUL_LO_U32_e64 %x, %k
        %b:vgpr_32 = V_ALIGNBIT_B32_e64 %a, %a, 13
        %c:vgpr_32 = V_XOR_B32_e32 987654321, %b
        %d:vgpr_32 = V_MIN_U32_e32 1, %c
        %r:vgpr_32 = V_ADD_U32_e64 %w, @, 0";
    let sources = ["COPY %v", "GLOBAL_LOAD_DWORD %p, 4, 0", "COPY $vgpr2"];
    for (source, prolog) in
        sources.into_iter().zip(["", "", "$sgpr30_sgpr31 = SI_CALL $sgpr4_sgpr5, 0, csr_amdgpu, implicit-def $vgpr2\n"])
    {
        let code = format!(
            "%p:vreg_64 = COPY $vgpr4_vgpr5\n{prolog}%x:vgpr_32 = {source}\n%k:sreg_32 = S_MOV_B32 1234567891\n{hash}"
        );
        assert_matches!(compare_on_cpu(CPU, &code, ["%d", "1"]).result, EquivalenceResult::Equivalent);
        assert_refuted(&code, ["%d", "1"]);
    }
}

#[test]
fn proves_only_refinement_of_undefined_bits() {
    assert_refines("%x:vgpr_32 = @\n%r:vgpr_32 = V_LSHL_OR_B32_e64 %x, 16, %v", ["IMPLICIT_DEF", "V_MOV_B32_e32 0"]);
    let half = "%h:vgpr_32 = V_FMA_F16_gfx9_e64 0, %v, 0, %v, 0, %w, 0, 0, 0\n%r:vgpr_32 = @";
    assert_refines(half, ["COPY %h", "V_AND_B32_e32 65535, %h"]);
}

#[test]
fn distinguishes_equal_expressions_of_undefined_values() {
    let code = "%a:vgpr_32 = IMPLICIT_DEF\n%b:vgpr_32 = IMPLICIT_DEF
        %x:vgpr_32 = V_ADD_U32_e32 %v, %a\n%y:vgpr_32 = V_ADD_U32_e32 %v, %b
        %c:sreg_64_xexec = V_CMP_LT_U32_e64 %x, %w\n%d:sreg_64_xexec = V_CMP_LT_U32_e64 %y, %w
        %m:sreg_64_xexec = S_XOR_B64 %c, %d\n%r:vgpr_32 = @";
    for rewrite in ["V_XOR_B32_e32 %a, %b", "V_SUB_U32_e32 %x, %y", "V_CNDMASK_B32_e64 0, 0, 0, 1, %m"] {
        assert_refuted(code, ["V_MOV_B32_e32 0", rewrite]);
    }
}

#[test]
fn allows_removing_but_not_adding_poison() {
    let code = "%r:vgpr_32 = @ V_ADD_U32_e32 %v, %w";
    assert_proved(code, ["nuw", ""]);
    assert_matches!(prove_on_cpu(CPU, code, ["", "nuw"]), ProofResult::Refuted(counterexample) if counterexample.is_poison);
    assert_proved("%x:vgpr_32 = V_LSHRREV_B32_e32 1, %v\n%r:vgpr_32 = @ V_ADD_U32_e32 5, %x", ["", "nuw"]);

    let maximum = "%x:vgpr_32 = FLAG V_ADD_U32_e32 %v, %w\n%r:vgpr_32 = @";
    assert_proved(&maximum.replace("FLAG", "nuw"), ["V_MAX_U32_e32 %v, %x", "COPY %x"]);
    assert_refuted(&maximum.replace("FLAG", ""), ["V_MAX_U32_e32 %v, %x", "COPY %x"]);
}

#[test]
fn proves_exact_float_rewrites_only() {
    let code = "%r:vgpr_32 = @";
    assert_proved(code, ["V_SUB_F32_e32 %v, %w", "V_ADD_F32_e64 1, %w, 0, %v, 0, 0"]);
    assert_proved(code, ["V_MUL_F32_e32 1082130432, %v", "V_LDEXP_F32_e64 0, %v, 0, 2, 0, 0"]);
    assert_proved(code, ["V_MUL_F32_e32 1073741824, %v", "V_ADD_F32_e32 %v, %v"]);
    assert_refuted(code, ["V_MUL_F32_e32 0, %v", "V_LDEXP_F32_e64 0, %v, 0, %s, 0, 0"]);
    let sum = "%x:vgpr_32 = V_ADD_F32_e32 %v, %w\n%r:vgpr_32 = @";
    assert_proved(sum, ["V_MAX_F32_e64 0, %x, 0, %x, 1, 0", "V_ADD_F32_e64 0, %v, 0, %w, 1, 0"]);
    assert_proved(sum, ["V_MAX_F32_e32 %x, %x", "COPY %x"]);
    assert_refuted(sum, ["V_MAX_F32_e32 %v, %v", "COPY %v"]);
    assert_refuted(
        "@\n%r:vgpr_32 = V_ADD_F32_e32 %v, %w\nS_SETREG_IMM32_B32 0, 6145",
        ["S_NOP 0", "S_SETREG_IMM32_B32 1, 6145"],
    );
}

const DIVERGENT_IF: &str = "%c:sreg_64 = V_CMP_LT_U32_e64 %v, %w
    BEFORE_IF
    %saved:sreg_64 = SI_IF %c, %bb.2
    S_BRANCH %bb.1
    bb.1:
    THEN
    %t:vgpr_32 = V_ADD_U32_e32 %v, %w
    bb.2:
    %j:vgpr_32 = PHI %v, %bb.0, %t, %bb.1
    SI_END_CF %saved
    %r:vgpr_32 = V_XOR_B32_e32 %j, %k";

#[test]
fn tracks_lanes_through_divergent_branches() {
    let constant = "%k:vgpr_32 = V_MOV_B32_e32 7";
    let [outside, inside] = [(constant, ""), ("", constant)]
        .map(|(before_if, then)| DIVERGENT_IF.replace("BEFORE_IF", before_if).replace("THEN", then));
    let recomputed =
        DIVERGENT_IF.replace("BEFORE_IF", "").replace("THEN", "").replace("%r:", &format!("{constant}\n%r:"));
    assert_proved("@", [&recomputed, &outside]);
    assert_refuted("@", [&recomputed, &inside]);
    assert_refuted("@", [&outside, &outside.replace("V_CMP_LT", "V_CMP_LE")]);
    assert_proved("@", [&outside, &outside.replace("V_CMP_LT_U32_e64 %v, %w", "V_CMP_GT_U32_e64 %w, %v")]);
}

/// A loop that lanes leave in different iterations. `%sum` is per lane, and `%count` is per wave.
const DIVERGENT_LOOP: &str = "%zero:sreg_64 = S_MOV_B64 0
    %start:sreg_32 = S_MOV_B32 0
    bb.1:
    %exited:sreg_64 = PHI %zero, %bb.0, %mask, %bb.1
    %count:sreg_32 = PHI %start, %bb.0, %next, %bb.1
    %sum:vgpr_32 = PHI %w, %bb.0, %total, %bb.1
    %next:sreg_32 = S_ADD_I32 %count, 1
    %last:vgpr_32 = COPY %next
    %total:vgpr_32 = V_LSHLREV_B32_e32 1, %sum
    %done:sreg_64 = V_CMP_GE_U32_e64 %next, %v
    %mask:sreg_64 = SI_IF_BREAK %done, %exited
    SI_LOOP %mask, %bb.1
    S_BRANCH %bb.2
    bb.2:
    SI_END_CF %mask
    %r:vgpr_32 = V_XOR_B32_e64 %total, %last";

#[test]
fn proves_loops_by_induction() {
    let rewrite_loop = |old: &str, new: &str| DIVERGENT_LOOP.replace(old, new);
    assert_proved("@", [DIVERGENT_LOOP, &rewrite_loop("V_LSHLREV_B32_e32 1, %sum", "V_ADD_U32_e32 %sum, %sum")]);
    assert_refuted("@", [DIVERGENT_LOOP, &rewrite_loop("%total, %last", "%total, %next")]);
    assert_refuted("@", [DIVERGENT_LOOP, &rewrite_loop("PHI %w", "PHI %v")]);
    assert_refuted("@", [DIVERGENT_LOOP, &rewrite_loop("V_CMP_GE", "V_CMP_GT")]);
}

#[test]
fn does_not_prove_difference_in_late_iteration() {
    let late = "%late:sreg_64_xexec = V_CMP_EQ_U32_e64 %s, %last\n%twice:vgpr_32 = V_LSHLREV_B32_e32 1, %sum
        %big:sreg_64_xexec = V_CMP_LT_U32_e64 %limit, %last\n%both:sreg_64_xexec = S_AND_B64 %late, %big
        %total:vgpr_32 = V_CNDMASK_B32_e64 0, %twice, 0, 5, %both";
    let rewritten = DIVERGENT_LOOP.replace("%total:vgpr_32 = V_LSHLREV_B32_e32 1, %sum", late);
    let code = "%limit:sreg_32 = S_MOV_B32 100000000\n@";
    assert_matches!(prove_on_cpu(CPU, code, [DIVERGENT_LOOP, &rewritten]), ProofResult::Unknown(_));
}

#[test]
fn does_not_prove_changed_termination() {
    let code = "bb.1:\n%x:sreg_32 = S_MUL_I32 %s, 1234567891\nS_CMP_EQ_U32 %x, 77\n@\nbb.2:\n%r:vgpr_32 = COPY %v";
    assert_unknown(code, ["S_NOP 0", "S_CBRANCH_SCC1 %bb.1"], UnknownCause::Loop);
}

#[test]
fn reports_irreducible_loop() {
    let code = "S_CMP_EQ_U32 %s, 0\nS_CBRANCH_SCC1 %bb.2\nbb.1:\nS_NOP 0\nbb.2:\nS_CMP_EQ_U32 %s, 12345\nS_CBRANCH_SCC1 %bb.1\nbb.3:\n%r:vgpr_32 = @";
    assert_unknown(code, ["V_AND_B32_e32 %v, %w", "V_AND_B32_e32 %w, %v"], UnknownCause::IrreducibleLoop);
}

#[test]
fn proves_allocated_code_with_explicit_exec_masks() {
    let code = "V_CMP_LT_U32_e32 $vgpr0, $vgpr1
        $sgpr4_sgpr5 = S_AND_SAVEEXEC_B64 $vcc
        S_CBRANCH_EXECZ %bb.2
        bb.1:
        @
        bb.2:
        $exec = S_OR_B64 $exec, $sgpr4_sgpr5
        %r:vgpr_32 = COPY $vgpr2";
    let doubled = "$vgpr2 = V_LSHLREV_B32_e32 1, $vgpr1";
    assert_proved(code, [doubled, "$vgpr3 = COPY $vgpr1\n$vgpr2 = V_ADD_U32_e32 $vgpr3, $vgpr1"]);
    assert_refuted(code, [doubled, &format!("$exec = S_OR_B64 $exec, $sgpr4_sgpr5\n{doubled}")]);
}

#[test]
fn preserves_order_of_memory_accesses() {
    let code = "%p:vreg_64 = COPY $vgpr2_vgpr3\n%q:vreg_64 = COPY $vgpr4_vgpr5\n@";
    let swap_lines = |first: &str, second: &str| [format!("{first}\n{second}"), format!("{second}\n{first}")];
    let prove_swap = |first, second| prove_on_cpu(CPU, code, swap_lines(first, second).each_ref().map(String::as_str));
    let (store, load) =
        ("%r:vgpr_32 = COPY %v\nGLOBAL_STORE_DWORD %p, %v, 0, 0", "%r:vgpr_32 = GLOBAL_LOAD_DWORD %p, 0, 0");
    assert_matches!(prove_swap(store, "GLOBAL_STORE_DWORD %p, %w, 4, 0"), ProofResult::Proved);
    assert_matches!(prove_swap(store, "GLOBAL_STORE_DWORD %p, %w, 0, 0"), ProofResult::Refuted(_));
    assert_matches!(prove_swap(load, "DS_WRITE_B32_gfx9 %v, %w, 0, 0"), ProofResult::Proved);
    assert_matches!(prove_swap(load, "GLOBAL_STORE_DWORD %p, %w, 0, 0"), ProofResult::Refuted(_));
    for (first, second) in [
        (store, "GLOBAL_STORE_DWORD %p, %w, 2, 0"),
        (store, "GLOBAL_STORE_DWORD %q, %w, 4, 0"),
        // Another lane may store to this lane's address.
        (load, "GLOBAL_STORE_DWORD %p, %w, 4, 0"),
        (load, "S_BARRIER"),
        (load, "ATOMIC_FENCE 4, 1"),
    ] {
        assert_matches!(prove_swap(first, second), ProofResult::Unknown(_) | ProofResult::Refuted(_), "{second}");
    }
}

#[test]
fn assumes_uniformity_only_where_original_does() {
    let code = "%u:sreg_32_xm0 = @\n%r:vgpr_32 = V_ADD_U32_e32 %u, %w";
    assert_proved(code, ["COPY %v", "V_READFIRSTLANE_B32 %v"]);
    assert_refuted(code, ["V_READFIRSTLANE_B32 %v", "COPY %v"]);
    assert_refuted("%u:sreg_32_xm0 = V_READFIRSTLANE_B32 %v\n%r:vgpr_32 = V_ADD_U32_e32 @, %w", ["%v", "%u"]);
}

#[test]
fn proves_waterfall_loop_only_if_it_selects_each_lane_once() {
    let load = "%r:vgpr_32 = BUFFER_LOAD_DWORD_OFFEN %w, $sgpr4_sgpr5_sgpr6_sgpr7, %u, 0, 0, 0";
    let divergent = format!("%u:sreg_32_xm0 = COPY %v\n{load}");
    let waterfall = format!(
        "%all:sreg_64_xexec = S_MOV_B64 $exec
        bb.1:
        %u:sreg_32_xm0 = V_READFIRSTLANE_B32 %v
        %c:sreg_64_xexec = V_CMP_EQ_U32_e64 %u, %v
        %rest:sreg_64_xexec = S_AND_SAVEEXEC_B64 %c
        bb.2:
        {load}
        $exec = S_XOR_B64_term $exec, %rest
        SI_WATERFALL_LOOP %bb.1
        bb.3:
        $exec = S_MOV_B64 %all"
    );
    assert_proved("@", [&divergent, &waterfall]);
    assert_refuted("@", [&divergent, &format!("%u:sreg_32_xm0 = V_READFIRSTLANE_B32 %v\n{load}")]);
    for (old, new) in
        [("V_CMP_EQ", "V_CMP_GE"), ("S_XOR_B64_term", "S_ANDN2_B64_term"), ("S_MOV_B64 %all", "S_MOV_B64 %rest")]
    {
        assert_refuted("@", [&divergent, &waterfall.replace(old, new)]);
    }
}

#[test]
fn matches_unmodeled_opcode_only_with_itself() {
    let code = "%x:vgpr_32 = @\n%r:vgpr_32 = V_MSAD_U8_e64 %x, %w, %s, 0";
    assert_proved(code, ["V_LSHLREV_B32_e32 1, %v", "V_ADD_U32_e32 %v, %v"]);
    assert_refuted(code, ["COPY %v", "COPY %w"]);
    for other in ["V_SAD_HI_U8_e64 %v, %w, %s, 0", "COPY %v"] {
        assert_unknown(code, ["V_SAD_U8_e64 %v, %w, %s, 0", other], UnknownCause::UnmodeledOpcode);
        assert_unknown(code, [other, "V_SAD_U8_e64 %v, %w, %s, 0"], UnknownCause::UnmodeledOpcode);
    }
}

#[test]
fn reports_timeout() {
    let [before, after] = parse_variants(CPU, "%r:vgpr_32 = @", ["V_LSHLREV_B32_e32 1, %v", "V_ADD_U32_e32 %v, %v"]);
    let options = ProofOptions { timeout: Duration::ZERO, ..ProofOptions::default() };
    assert_matches!(prove_functions(&before, &after, &options).result, ProofResult::Unknown(reason) if reason.cause == UnknownCause::Timeout);
}

#[test]
fn renumbered_blocks_are_proved_but_not_identical() {
    let parse_function = |number: u32| {
        let text = format!("name: f\nbody: |\n  bb.{number}:\n    S_ENDPGM 0\n");
        parse_functions(&text, &TargetOptions::new("gfx900", "")).unwrap().remove(0)
    };
    let prove_numbers = |[before, after]: [u32; 2]| {
        prove_functions(&parse_function(before), &parse_function(after), &ProofOptions::default()).result
    };
    assert_matches!(prove_numbers([1, 1]), ProofResult::Identical);
    assert_matches!(prove_numbers([1, 0]), ProofResult::Proved);
}

#[test]
fn names_differing_bits_of_partly_undefined_digit() {
    let code = "%u:vgpr_32 = IMPLICIT_DEF\n%low:vgpr_32 = V_AND_B32_e32 1, %u\n%r:vgpr_32 = V_OR_B32_e32 @, %low";
    let result = prove_on_cpu(CPU, code, ["2", "6"]);
    assert_matches!(result, ProofResult::Refuted(found) if found.difference.description.ends_with("in bits 0x4"));
}
