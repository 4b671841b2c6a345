//! Tests of the equivalent, mismatch and undecided results of a comparison.

use std::assert_matches;

use mir::equivalence::{CompareOptions, Comparison, EquivalenceResult, UndecidedReason, compare_functions};

use crate::support::{self, RETURN, parse_test_function};

const CPU: &str = "gfx900";

fn compare_variants(code: &str, variants: [&str; 2]) -> Comparison {
    support::compare_on_cpu(CPU, code, variants)
}

#[track_caller]
fn assert_equivalent(code: &str, variants: [&str; 2]) {
    support::assert_equivalent(CPU, code, variants);
}

#[track_caller]
fn assert_mismatch(code: &str, variants: [&str; 2]) {
    support::assert_mismatch(CPU, code, variants);
}

/// Asserts that `after` refines `before`, and that `before` does not refine `after`.
#[track_caller]
fn assert_refines(code: &str, [before, after]: [&str; 2]) {
    assert_equivalent(code, [before, after]);
    assert_mismatch(code, [after, before]);
}

#[track_caller]
fn assert_undecided(code: &str, variants: [&str; 2], reason: UndecidedReason) {
    let comparison = compare_variants(code, variants);
    assert_matches!(&comparison.result, EquivalenceResult::Undecided(actual) if *actual == reason, "{comparison:?}");
}

#[test]
fn accepts_equivalent_computations() {
    assert_equivalent("%r:vgpr_32 = @", ["V_LSHLREV_B32_e32 1, %v", "V_ADD_U32_e64 %v, %v, 0"]);
    assert_mismatch("%r:vgpr_32 = @", ["V_LSHLREV_B32_e32 1, %v", "V_ADD_U32_e64 %v, %v, 1"]);
}

#[test]
fn tests_edge_values_and_function_constants() {
    assert_mismatch("%r:vgpr_32 = @", ["V_ADD_F32_e32 0, %v", "V_MUL_F32_e32 1065353216, %v"]);
    let code =
        "%k:sreg_32 = S_MOV_B32 305419896\n%c:sreg_64_xexec = @ %v, %k\n%r:vgpr_32 = V_CNDMASK_B32_e64 0, 1, 0, 2, %c";
    assert_mismatch(code, ["V_CMP_LT_U32_e64", "V_CMP_LE_U32_e64"]);
}

#[test]
fn accepts_only_refinement_of_undefined_bits() {
    assert_refines("%x:vgpr_32 = @\n%r:vgpr_32 = V_LSHL_OR_B32_e64 %x, 16, %v", ["IMPLICIT_DEF", "V_MOV_B32_e32 0"]);
    let half = "%h:vgpr_32 = V_FMA_F16_gfx9_e64 0, %v, 0, %v, 0, %w, 0, 0, 0\n%r:vgpr_32 = @";
    assert_refines(half, ["COPY %h", "V_AND_B32_e32 65535, %h"]);
}

#[test]
fn zeroes_inactive_lanes_of_compare() {
    let code = "%m:sreg_64 = @\n%r:sreg_32 = S_BCNT1_I32_B64 %m";
    assert_equivalent(code, ["V_CMP_EQ_U32_e64 %v, %v", "COPY $exec"]);
    assert_mismatch(code, ["V_CMP_EQ_U32_e64 %v, %v", "S_MOV_B64 -1"]);
}

#[test]
fn ignores_mismatch_in_poison_result() {
    let saturating = "%r:vgpr_32 = V_ADD_U32_e64 %v, %w, 1";
    assert_equivalent("@", ["%r:vgpr_32 = nuw V_ADD_U32_e64 %v, %w, 0", saturating]);
    assert_mismatch("@", ["%r:vgpr_32 = V_ADD_U32_e64 %v, %w, 0", saturating]);
}

#[test]
fn accepts_any_lane_for_vgpr_to_sgpr_copy() {
    let scalar = "%x:sreg_32 = COPY %v\n%r:sreg_32 = S_ADD_I32 %x, %s";
    assert_equivalent("@", [scalar, "%x:sreg_32_xm0 = V_READFIRSTLANE_B32 %v\n%r:sreg_32 = S_ADD_I32 %x, %s"]);
    assert_equivalent("@", [scalar, "%r:vgpr_32 = V_ADD_U32_e64 %v, %s, 0"]);
    assert_mismatch("@", [scalar, "%r:vgpr_32 = V_ADD_U32_e64 %w, %s, 0"]);
}

const FIRST_LANE: &str = "%x:sreg_32_xm0 = V_READFIRSTLANE_B32 %v";

#[test]
fn accepts_any_lane_for_global_base_address() {
    let code = "@\n%b:sreg_64_xexec_xnull = REG_SEQUENCE %x, %subreg.sub0, %s, %subreg.sub1
        %r:vgpr_32 = GLOBAL_LOAD_DWORD_SADDR %b, %w, 0, 0";
    assert_equivalent(code, ["%x:sreg_32 = COPY %v", FIRST_LANE]);
}

#[test]
fn requires_waterfall_loop_for_buffer_offset() {
    let load = "%r:vgpr_32 = BUFFER_LOAD_DWORD_OFFSET $sgpr4_sgpr5_sgpr6_sgpr7, %x, 0, 0, 0";
    let copied = format!("%x:sreg_32 = COPY %v\n{load}");
    assert_mismatch("@", [&copied, &format!("{FIRST_LANE}\n{load}")]);
    let waterfall = format!(
        "%saved:sreg_64 = S_MOV_B64 $exec
        bb.1:
        {FIRST_LANE}
        %equal:sreg_64 = V_CMP_EQ_U32_e64 %x, %v
        %rest:sreg_64 = S_AND_SAVEEXEC_B64 %equal
        {load}
        $exec = S_XOR_B64_term $exec, %rest
        SI_WATERFALL_LOOP %bb.1
        bb.2:
        $exec = S_MOV_B64 %saved"
    );
    assert_equivalent("@", [&copied, &waterfall]);
}

#[test]
fn accepts_reordered_stores_to_different_addresses() {
    let format_store = |data, offset| format!("GLOBAL_STORE_DWORD $vgpr2_vgpr3, {data}, {offset}, 0\n");
    let (first, second, overwrite_first) = (format_store("%v", 0), format_store("%w", 4), format_store("%w", 0));
    let code = "@S_ENDPGM 0";
    assert_equivalent(code, [&format!("{first}{second}"), &format!("{second}{first}")]);
    assert_mismatch(code, [&format!("{first}{overwrite_first}"), &format!("{overwrite_first}{first}")]);
    assert_mismatch(code, [&format!("{first}{second}"), &first]);
}

#[test]
fn ignores_addressing_mode_of_atomic() {
    let code = "%zero:vgpr_32 = V_MOV_B32_e32 0\n%base:vreg_64 = COPY $sgpr4_sgpr5\n%r:vgpr_32 = @, 0, 1";
    let scalar = "GLOBAL_ATOMIC_ADD_SADDR_RTN %zero, %v, $sgpr4_sgpr5";
    assert_equivalent(code, [scalar, "GLOBAL_ATOMIC_ADD_RTN %base, %v"]);
    assert_mismatch(code, [scalar, "GLOBAL_ATOMIC_SUB_RTN %base, %v"]);
}

#[test]
fn forwards_earlier_store_to_load() {
    let code = "GLOBAL_STORE_DWORD_SADDR %v, %v, $sgpr4_sgpr5, 0, 0\n%r:vgpr_32 = @";
    assert_mismatch(code, ["GLOBAL_LOAD_DWORD_SADDR $sgpr4_sgpr5, %v, 0, 0", "COPY %w"]);
    let private = "SCRATCH_STORE_DWORD %w, %v, 0, 0\n%r:vgpr_32 = @";
    assert_equivalent(private, ["SCRATCH_LOAD_DWORD %v, 0, 0", "COPY %w"]);
}

#[test]
fn identifies_fixed_stack_object_by_offset() {
    let build_load_function = |offsets: [u32; 2], number: u32| {
        let objects = [0, 1].map(|id| format!("  - {{ id: {id}, offset: {}, size: 4 }}", offsets[id])).join("\n");
        let body = format!("%r:vgpr_32 = SCRATCH_LOAD_DWORD_SADDR %fixed-stack.{number}, 0, 0{RETURN}");
        parse_test_function(CPU, &format!("fixedStack:\n{objects}"), &body)
    };
    let compare_with =
        |after| compare_functions(&build_load_function([0, 4], 0), &after, &CompareOptions::default()).result;
    assert_matches!(compare_with(build_load_function([4, 0], 1)), EquivalenceResult::Equivalent);
    assert_matches!(compare_with(build_load_function([4, 0], 0)), EquivalenceResult::Mismatch(_));
}

#[test]
fn treats_unknown_opcode_as_uninterpreted_function() {
    let code = "%x:vgpr_32 = @\n%r:vgpr_32 = V_CUBEID_F32_e64 0, %x, 0, %v, 0, %v, 0, 0";
    assert_equivalent(code, ["COPY %w", "V_OR_B32_e32 %w, %w"]);
    assert_mismatch(code, ["COPY %w", "COPY %v"]);
}

#[test]
fn equates_immediate_and_register_in_opaque_instr() {
    let kill = "%m:sreg_64_xexec = S_MOV_B64 -1\nSI_DEMOTE_I1 @, 0\nS_ENDPGM 0";
    assert_equivalent(kill, ["%m", "-1"]);
    assert_mismatch(kill, ["%m", "0"]);
    let mode = "%k:sreg_32 = S_MOV_B32 3\n@, 2049\n%r:vgpr_32 = COPY %v";
    assert_equivalent(mode, ["S_SETREG_B32 %k", "S_SETREG_IMM32_B32 3"]);
    assert_mismatch(mode, ["S_SETREG_B32 %k", "S_SETREG_IMM32_B32 2"]);
    let dot = "%k:sreg_32 = S_MOV_B32 262148\n%r:vgpr_32 = V_DOT2_U32_U16 @, 8, %v, 8, %w, 0, 0, 0, 0, 0";
    assert_equivalent(dot, ["8, %k", "0, 4"]);
    assert_mismatch(dot, ["8, %k", "8, 4"]);
}

#[test]
fn compares_live_outs_of_function_without_return() {
    let [before, after] = ["1", "2"].map(|value| parse_test_function(CPU, "", &format!("$sgpr0 = S_MOV_B32 {value}")));
    assert_matches!(
        compare_functions(&before, &after, &CompareOptions::default()).result,
        EquivalenceResult::Mismatch(_)
    );
}

/// Builds code whose result is the immediate `@` if `condition` sets SCC.
fn build_conditional_code(condition: &str) -> String {
    format!(
        "{condition}
        S_CBRANCH_SCC0 %bb.2
        bb.1:
        %x:vgpr_32 = V_MOV_B32_e32 @
        bb.2:
        %r:vgpr_32 = PHI %v, %bb.0, %x, %bb.1"
    )
}

#[test]
fn generates_inputs_satisfying_branch_condition() {
    assert_mismatch(
        &build_conditional_code("%t:sreg_32 = S_ADD_I32 %s, 77777\nS_CMP_EQ_U32 %t, 123456789"),
        ["1", "2"],
    );
    let loaded = "%t:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM $sgpr4_sgpr5, 16, 0\n%u:sreg_32 = S_XOR_B32 %t, 5555555";
    assert_mismatch(&build_conditional_code(&format!("{loaded}\nS_CMP_EQ_U32 %u, 987654321")), ["1", "2"]);
}

#[test]
fn generates_inputs_satisfying_branch_chain() {
    let format_guard = |index: u32| {
        format!(
            "%word{index}:sreg_32_xm0_xexec = S_LOAD_DWORD_IMM $sgpr4_sgpr5, {}, 0
            %hash{index}:sreg_32 = S_MUL_I32 %s, {}
            %sum{index}:sreg_32 = S_ADD_I32 %hash{index}, 99991
            S_CMP_LG_U32 %word{index}, %sum{index}
            S_CBRANCH_SCC1 %bb.13
            bb.{}:\n",
            4 * index,
            1_000_003 * (index + 1),
            index + 1
        )
    };
    let guards: String = (0..12).map(format_guard).collect();
    assert_mismatch(&format!("{guards}GLOBAL_STORE_DWORD $vgpr2_vgpr3, @, 0, 0\nbb.13:\nS_ENDPGM 0"), ["%v", "%w"]);
}

#[test]
fn reduces_large_loop_trip_count() {
    let code = "%count:sreg_32 = S_ADD_I32 %s, 1000000000
        %zero:sreg_32 = S_MOV_B32 0
        bb.1:
        %index:sreg_32 = PHI %zero, %bb.0, %next, %bb.1
        %next:sreg_32 = S_ADD_I32 %index, 1
        S_CMP_LG_U32 %next, %count
        S_CBRANCH_SCC1 %bb.1
        bb.2:
        %r:vgpr_32 = COPY @";
    assert_equivalent(code, ["%next", "%count"]);
    assert_mismatch(code, ["%next", "%index"]);
}

#[test]
fn reports_unreached_code_as_undecided() {
    assert_undecided(&build_conditional_code("S_CMP_LG_U32 %s, %s"), ["1", "2"], UndecidedReason::NotReached);
}

#[test]
fn reports_fuel_exhaustion_as_undecided() {
    let infinite_loop = "%r:vgpr_32 = V_MOV_B32_e32 @\nbb.1:\nS_CMP_EQ_U32 %s, %s\nS_CBRANCH_SCC1 %bb.1\nbb.2:";
    assert_undecided(infinite_loop, ["1", "2"], UndecidedReason::OutOfFuel);
    let code = "%r:vgpr_32 = COPY %v\nbb.1:\n@ %s, %s\nS_CBRANCH_SCC1 %bb.1\nbb.2:";
    assert_undecided(code, ["S_CMP_LG_U32", "S_CMP_EQ_U32"], UndecidedReason::RewriteOutOfFuel);
}

#[test]
fn reports_no_observable_effect_as_undecided() {
    assert_undecided("%r:vgpr_32 = V_MOV_B32_e32 @\nS_ENDPGM 0", ["1", "2"], UndecidedReason::NoObservableEffect);
}

#[test]
fn preserves_per_lane_values_at_divergent_loop_exit() {
    let code = "%none:sreg_64 = S_MOV_B64 0
        %zero:sreg_32 = S_MOV_B32 0
        bb.1:
        %exited:sreg_64 = PHI %none, %bb.0, %done, %bb.1
        %index:sreg_32 = PHI %zero, %bb.0, %next, %bb.1
        %next:sreg_32 = S_ADD_I32 %index, 1
        %per_lane:vgpr_32 = COPY %next
        %exits:sreg_64 = V_CMP_GT_U32_e64 %next, %v
        %done:sreg_64 = SI_IF_BREAK %exits, %exited
        SI_LOOP %done, %bb.1
        bb.2:
        SI_END_CF %done
        %r:vgpr_32 = @";
    assert_equivalent(code, ["COPY %per_lane", "V_ADD_U32_e32 1, %v"]);
    assert_mismatch(code, ["COPY %per_lane", "COPY %next"]);
}

#[test]
fn propagates_undefined_bits_only_to_dependent_bits() {
    let code = "%u:vgpr_32 = IMPLICIT_DEF\n%half:vgpr_32 = V_LSHL_OR_B32_e64 %u, 16, %v\n";
    let wide = "%sum:vreg_64 = REG_SEQUENCE %v, %subreg.sub0, %u, %subreg.sub1
        %p:vreg_64, %carry:sreg_64 = V_MAD_U64_U32_e64 %w, @, %sum, 0\n%r:vgpr_32 = COPY %p.sub0";
    let masked =
        "%m:vgpr_32 = V_BFE_U32_e64 %w, 0, 4\n%a:vgpr_32 = V_AND_B32_e32 %m, %half\n%r:vgpr_32 = V_MIN_U32_e32 @, %a";
    let counted = "%a:vgpr_32 = V_OR_B32_e32 @, %half\n%r:vgpr_32 = V_FFBL_B32_e32 %a";
    for rest in [wide, masked, counted] {
        assert_mismatch(&format!("{code}{rest}"), ["1", "2"]);
    }
}

#[test]
fn minimizes_counterexample() {
    let EquivalenceResult::Mismatch(counterexample) =
        compare_variants("%r:vgpr_32 = @ %v, %w", ["V_ADD_U32_e32", "V_OR_B32_e32"]).result
    else {
        panic!("expected a mismatch");
    };
    assert_eq!(counterexample.inputs.exec, Some(1));
    assert!(counterexample.registers.iter().all(|register| register.1 <= 0xf), "{counterexample}");
}
