use std::fmt::Write;

use super::Uniformity;
use crate::syntax::{TargetOptions, parse_functions};

/// The entry block of every test, which defines uniform and divergent values and conditions.
const ENTRY: &str = "bb.0:
    %u:_(s32) = COPY $sgpr0
    %d:_(s32) = COPY $vgpr0
    %u1:_(s32) = G_CONSTANT i32 1
    %uc:_(s1) = G_TRUNC %u
    %dc:_(s1) = G_TRUNC %d
";

/// Checks that the registers whose names start with `u` are uniform, and those that start with `d` are not.
#[track_caller]
fn assert_uniformity(rest: &str) {
    let body: String = format!("{ENTRY}{rest}").lines().map(|line| format!("  {}\n", line.trim())).collect();
    let text = format!("---\nname: f\nbody: |\n{body}...\n");
    let func = &parse_functions(&text, &TargetOptions::new("gfx900", "")).unwrap()[0];
    let uniformity = Uniformity::compute(func);
    for (vreg, name) in func.iter_vregs().filter_map(|vreg| Some((vreg, func.get_vreg_name(vreg)?))) {
        assert_eq!(uniformity.is_uniform(vreg), name.starts_with('u'), "%{name}");
    }
}

#[test]
fn propagates_divergence_until_broadcast() {
    assert_uniformity(
        "%u2:_(s32) = G_ADD %u, %u1
        %d2:_(s32) = G_ADD %u2, %d
        %u3:_(s32) = G_INTRINSIC_CONVERGENT intrinsic(@llvm.amdgcn.readfirstlane), %d2
        %u4:_(s32) = G_INTRINSIC intrinsic(@llvm.amdgcn.workgroup.id.x)
        %d3:_(s32) = G_INTRINSIC intrinsic(@llvm.amdgcn.workitem.id.x)
        %d4:_(s1) = COPY $sgpr2_sgpr3
        %d5:vgpr_32 = V_MBCNT_LO_U32_B32_e64 -1, 0, implicit $exec
        %u5:sreg_32_xm0 = V_READFIRSTLANE_B32 %d5, implicit $exec",
    );
}

#[test]
fn classifies_loads_by_address_space() {
    assert_uniformity(
        "%uglobal:_(p1) = COPY $sgpr2_sgpr3
        %uflat:_(p0) = COPY $sgpr2_sgpr3
        %uprivate:_(p5) = COPY $sgpr2
        %u2:_(s32) = G_LOAD %uglobal :: (load (s32), addrspace 1)
        %d2:_(s32) = G_LOAD %uflat :: (load (s32))
        %d3:_(s32) = G_LOAD %uprivate :: (load (s32), addrspace 5)
        %d4:_(s32) = G_ATOMICRMW_ADD %uglobal, %u :: (load store monotonic (s32), addrspace 1)",
    );
}

#[test]
fn propagates_branch_divergence_to_phi() {
    for (condition, phi) in [("uc", "u2"), ("dc", "d2")] {
        assert_uniformity(&format!(
            "G_BRCOND %{condition}, %bb.2
            bb.1:
            %uinside:_(s32) = G_ADD %u, %u1
            bb.2:
            %{phi}:_(s32) = G_PHI %u, %bb.0, %uinside, %bb.1
            %usame:_(s32) = G_PHI %u, %bb.0, %u, %bb.1"
        ));
    }
}

#[test]
fn preserves_uniform_branch_near_divergent_branch() {
    assert_uniformity(
        "G_BRCOND %dc, %bb.4
        bb.1:
        G_BRCOND %uc, %bb.3
        bb.2:
        bb.3:
        %u2:_(s32) = G_PHI %u, %bb.1, %u1, %bb.2
        bb.4:
        %d2:_(s32) = G_PHI %u, %bb.0, %u2, %bb.3
        G_BRCOND %uc, %bb.6
        bb.5:
        bb.6:
        %u3:_(s32) = G_PHI %u, %bb.4, %u1, %bb.5",
    );
}

#[test]
fn detects_temporal_divergence_after_loop() {
    for (condition, after) in [("uc", "u4"), ("dc", "d4")] {
        assert_uniformity(&format!(
            "bb.1:
            %u2:_(s32) = G_PHI %u, %bb.0, %u3, %bb.1
            %u3:_(s32) = G_ADD %u2, %u1
            G_BRCOND %{condition}, %bb.1
            bb.2:
            %{after}:_(s32) = G_ABS %u3
            %u5:_(s32) = G_ABS %u"
        ));
    }
}

#[test]
fn preserves_uniform_loop_with_reconverging_branch() {
    assert_uniformity(
        "bb.1:
        %u2:_(s32) = G_PHI %u, %bb.0, %u3, %bb.3
        G_BRCOND %dc, %bb.3
        bb.2:
        bb.3:
        %d2:_(s32) = G_PHI %u, %bb.1, %u1, %bb.2
        %u3:_(s32) = G_ADD %u2, %u1
        G_BRCOND %uc, %bb.1
        bb.4:
        %u4:_(s32) = G_ABS %u3",
    );
}

#[test]
fn propagates_divergent_continue_to_header_and_exit() {
    assert_uniformity(
        "bb.1:
        %d2:_(s32) = G_PHI %u, %bb.0, %u1, %bb.1, %u, %bb.2
        %u2:_(s32) = G_ADD %u, %u1
        G_BRCOND %dc, %bb.1
        bb.2:
        G_BRCOND %uc, %bb.1
        bb.3:
        %d3:_(s32) = G_ABS %u2",
    );
}

#[test]
fn propagates_divergent_break_through_nested_loops() {
    assert_uniformity(
        "bb.1:
        %u2:_(s32) = G_PHI %u, %bb.0, %u3, %bb.4
        %u3:_(s32) = G_ADD %u2, %u1
        bb.2:
        G_BRCOND %dc, %bb.5
        bb.3:
        G_BRCOND %uc, %bb.2
        bb.4:
        G_BRCOND %uc, %bb.1
        bb.5:
        %d2:_(s32) = G_PHI %u, %bb.2, %u1, %bb.4
        %d3:_(s32) = G_ABS %u3",
    );
}

#[test]
fn treats_irreducible_cycle_as_divergent() {
    assert_uniformity(
        "G_BRCOND %dc, %bb.2
        bb.1:
        %d2:_(s32) = G_PHI %u, %bb.0, %d3, %bb.2
        bb.2:
        %d3:_(s32) = G_PHI %u1, %bb.0, %d2, %bb.1
        G_BRCOND %uc, %bb.1
        bb.3:
        %u2:_(s32) = G_CONSTANT i32 2",
    );
}

#[test]
fn handles_thousands_of_early_exits_conservatively() {
    const EXIT: usize = 4000;
    let mut body = String::new();
    (1..EXIT).for_each(|block| writeln!(body, "bb.{block}:\nG_BRCOND %dc, %bb.{EXIT}").unwrap());
    let inputs: String = (2..EXIT).map(|block| format!(", %u1, %bb.{block}")).collect();
    assert_uniformity(&format!("{body}bb.{EXIT}:\n%d2:_(s32) = G_PHI %u, %bb.1{inputs}"));
}
