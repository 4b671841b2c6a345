//! Unusual input that llc-22's verifier accepts, each beside a similar input that it rejects.

use crate::support::TestDirectory;

/// Formats a function with the header fields `header` and the `;`-separated instructions in `body`.
fn format_function(header: &str, body: &str) -> String {
    format!("---\nname: f\n{header}\nbody: |\n  bb.0:\n    {}\n...\n", body.replace(';', "\n    "))
}

/// Asserts that `valid` can be parsed, printed and parsed again, and that no pass or command panics on it.
#[track_caller]
fn assert_accepted(cpu: &str, valid: &str) {
    let (directory, cpu) = (TestDirectory::new(), format!("-mcpu={cpu}"));
    let printed = directory.run_command(&[&cpu, "-passes=none"], valid);
    printed.assert_output(0, &[]);
    assert_eq!(directory.run_command(&[&cpu, "-passes=none"], &printed.stdout).stdout, printed.stdout);
    directory.run_command(&["stats", &cpu, "-"], valid).assert_output(0, &[]);
    for pass in directory.registry.passes() {
        let result = directory.run_command(&[&cpu, "-passes", pass.name, "-verify-machineinstrs"], valid);
        assert!(!result.stderr.contains("error: after"), "{}", result.stderr);
    }
}

#[track_caller]
fn assert_rejected(cpu: &str, invalid: &str, message: &str) {
    TestDirectory::new().run_command(&["-mcpu", cpu, "-passes=none"], invalid).assert_output(1, &[message]);
}

/// Each row has a CPU, a body, a valid and an invalid replacement for its `?`, and the expected error.
#[track_caller]
fn assert_operand_cases(rows: &[(&str, &str, &str, &str, &str)]) {
    for (cpu, body, valid, invalid, message) in rows {
        assert_accepted(cpu, &format_function("", &body.replace('?', valid)));
        assert_rejected(cpu, &format_function("", &body.replace('?', invalid)), message);
    }
}

#[test]
fn accepts_constant_bus_exemptions() {
    let shift = "$vgpr0_vgpr1 = V_? $sgpr0, $sgpr2_sgpr3, implicit $exec";
    assert_operand_cases(&[
        ("gfx1200", shift, "LSHLREV_B64_pseudo_e64", "LSHRREV_B64_e64", "constant bus"),
        ("fiji", "$vgpr9 = V_WRITELANE_B32 ?, $sgpr7, $vgpr9", "$m0", "$sgpr6", "constant bus"),
        ("fiji", "$vgpr9 = V_WRITELANE_B32 $sgpr6, ?, $vgpr9, implicit $vcc", "1", "$sgpr7", "constant bus"),
    ]);
}

#[test]
fn verifies_copies_and_subregisters() {
    assert_operand_cases(&[
        (
            "gfx1100",
            "%0:sreg_32 = S_MOV_B32 1; %1:sreg_32 = COPY %0.?",
            "hi16",
            "sub1_hi16",
            "invalid subregister index",
        ),
        (
            "gfx90a",
            "%0:areg_64 = IMPLICIT_DEF; S_NOP 0, implicit %0.?",
            "sub1_hi16",
            "sub2_hi16",
            "invalid subregister index",
        ),
        ("gfx900", "%0:_(?) = COPY $vgpr0", "s16", "s8", "mismatching sizes"),
        ("gfx900", "%0:sreg_32 = COPY ?; S_NOP 0, implicit %0", "2", "2, 3", "explicit operands"),
        ("gfx900", "? = COPY $sgpr2(s32)", "$vgpr1", "$vgpr1(s32)", "only a virtual register"),
        ("gfx900", "%0:vreg_64 = INSERT_SUBREG undef %1:vreg_64, $vgpr0, ?", "0", "$sgpr0", "operand 3"),
        ("gfx900", "? renamable $m0, implicit $exec", "$vgpr0 = V_MOV_B32_e32", "$sgpr0 = S_MOV_B32", "'renamable'"),
        ("gfx900", "INLINEASM &\"\", ?", "127", "128", "unknown asm flags"),
    ]);
}

#[test]
fn verifies_generic_instructions() {
    let compare = "%0:_(s32) = COPY $vgpr0; %1:_(?) = G_ICMP floatpred(oeq), %0, %0";
    let multiply = "%0:_(s32) = COPY $vgpr0; %1:_(s64) = G_ZEXT %0; %2:_(s64), %3:? = G_AMDGPU_MAD_U64_U32 %0, %0, %1";
    let shift = "%0:_(<2 x s32>) = G_IMPLICIT_DEF; %1:_(?) = G_IMPLICIT_DEF; %2:_(<2 x s32>) = G_SHL %0, %1";
    let build = "%0:_(?) = G_IMPLICIT_DEF; %1:_(<2 x s16>) = G_BUILD_VECTOR_TRUNC %0";
    assert_operand_cases(&[
        ("gfx900", compare, "s1", "<2 x s1>", "number of vector elements"),
        ("gfx1250", multiply, "vreg_64", "_", "needs a type"),
        ("gfx900", shift, "<3 x s32>", "s32", "all scalars or all vectors"),
        ("gfx900", build, "s32", "s16", "is inconsistent"),
        ("gfx900", "%0:_(s32) = ? 1", "G_AMDGPU_FFBL_B32", "G_CTPOP", "must be a register"),
        ("gfx900", "%0:_(?) = G_FCONSTANT fp128 0xL00000000000000003FFF000000000000", "s128", "s64", "128 bits"),
    ]);
}

#[test]
fn accepts_reserved_and_pristine_registers_without_def() {
    let aligned = "frameInfo:\n  maxAlignment: 32";
    let saves_v41 = "stack:\n  - { id: 0, size: 4, type: spill-slot, callee-saved-register: '$vgpr41' }";
    let overridden = "calleeSavedRegisters: [ '$vgpr1' ]\nframeInfo:\n  isCalleeSavedInfoValid: true";
    for (cpu, attributes, header, live, undefined) in [
        ("gfx1100", "", aligned, "$sgpr34", "$sgpr35"),
        ("gfx900", "", "stack:\n  - { id: 0, size: 4, alignment: 32 }", "$sgpr34", "$sgpr35"),
        ("gfx900", "\"stackrealign\"", "", "$sgpr34", "$sgpr35"),
        ("gfx900", "", "frameInfo:\n  maxAlignment: 16", "$sgpr33", "$sgpr34"),
        ("gfx900", "", "frameInfo:\n  isCalleeSavedInfoValid: true", "$sgpr35", "$sgpr4"),
        ("gfx900", "", saves_v41, "$vgpr40", "$vgpr41"),
        ("gfx900", "", overridden, "$vgpr1", "$vgpr40"),
        ("gfx90a", "\"amdgpu-agpr-alloc\"=\"8,8\"", "", "$agpr8", "$agpr7"),
        ("gfx908", "\"amdgpu-num-vgpr\"=\"20\"", "", "$vgpr19", "$vgpr18"),
    ] {
        let format_use = |reg| {
            let function =
                format_function(&format!("tracksRegLiveness: true\n{header}"), &format!("S_NOP 0, implicit {reg}"));
            format!("--- |\n  define void @f() {attributes} {{ ret void }}\n...\n{function}")
        };
        assert_accepted(cpu, &format_use(live));
        assert_rejected(cpu, &format_use(undefined), "undefined physical register");
    }
}

#[test]
fn keeps_register_live_after_subregister_kills() {
    let format_kill = |kills| {
        let body = format!("$vgpr0 = IMPLICIT_DEF; S_NOP 0, {kills}; S_NOP 0, implicit $vgpr0");
        format_function("tracksRegLiveness: true", &body)
    };
    assert_accepted("gfx1100", &format_kill("implicit killed $vgpr0_lo16, implicit killed $vgpr0_hi16"));
    assert_rejected("gfx1100", &format_kill("implicit killed $vgpr0"), "undefined physical register");
}

#[test]
fn preserves_base_pointer_def() {
    let text =
        format_function("tracksRegLiveness: true\nframeInfo:\n  maxAlignment: 64", "$sgpr34 = S_MOV_B32 $sgpr32");
    TestDirectory::new()
        .run_command(&["-mcpu=gfx900", "-passes=dead-mi-elimination"], &text)
        .assert_output(0, &["$sgpr34 = S_MOV_B32"]);
}

#[test]
fn accepts_unsupported_operands_without_transforming_them() {
    let (generic, vgpr) = ("%0:_(s64) = G_IMPLICIT_DEF", "%0:vgpr_32 = IMPLICIT_DEF");
    // Without `nofpexcept`, the instruction may raise an exception and is never dead.
    let add = "%1:vgpr_32 = nofpexcept V_ADD_F32_e64 ?, %0, 0, %0, 0, 0, implicit $mode, implicit $exec";
    // Each row: the def of %0, an instruction, and an unsupported and a supported value for its `?`.
    for (def, instr, unsupported, supported) in [
        (generic, "%1:_(s32) = G_EXTRACT %0, ?", "-1", "1"),
        (generic, "%1:_(<2 x s64>) = G_BUILD_VECTOR %0, ?", "1", "%0"),
        (generic, "%1:_(s128) = G_MERGE_VALUES %0, ?", "def %2:_(s64)", "%0"),
        (generic, "%1:_(s32) = G_UNMERGE_VALUES ? %2:_(s32), %0", "", "def"),
        (generic, "%1:_(s32), %2:_(s32) = G_UNMERGE_VALUES ?", "def %3:_(s64)", "%0"),
        (generic, "%1:_(s64) = G_ASSERT_ALIGN %0, ?", "i32 4", "4"),
        (generic, "%1:_(s64) = G_ASSERT_ALIGN %0, ?", "%0", "4"),
        (generic, "%1:_(<? x s64>) = G_IMPLICIT_DEF", "vscale x 1", "2"),
        (generic, "%1:_(<? x s16>) = COPY $vgpr0", "vscale x 4", "2"),
        (vgpr, "%1:vreg_64 = REG_SEQUENCE ?, %subreg.sub0, %0, %subreg.sub1", "def %2:vgpr_32", "%0"),
        (vgpr, "%1:vreg_64 = REG_SEQUENCE %0, %subreg.sub0, %0, ?", "-1", "%subreg.sub1"),
        (vgpr, "%1:vgpr_32 = EXTRACT_SUBREG ?, %subreg.sub0", "0", "undef %2:vreg_64"),
        (vgpr, "%1:vreg_64 = SUBREG_TO_REG 0, ?, %subreg.sub0", "0", "%0"),
        (vgpr, "%1:vgpr_32 = EXTRACT_SUBREG undef %2:vreg_64, ?", "&symbol", "%subreg.sub0"),
        (vgpr, "%1:vreg_64 = SUBREG_TO_REG 0, %0, ?", "&symbol", "%subreg.sub0"),
        (vgpr, add, "%0", "0"),
        (vgpr, add, "&symbol", "0"),
    ] {
        let format_input = |value| format_function("", &format!("{def}; {}; S_ENDPGM 0", instr.replace('?', value)));
        let run = |arguments: &[&str], value| TestDirectory::new().run_command(arguments, format_input(value));
        assert_accepted("gfx900", &format_input(unsupported));
        let erase = ["-mcpu=gfx900", "-passes=dead-mi-elimination"];
        assert!(run(&erase, unsupported).stdout.contains("%1:"), "{instr}");
        assert!(!run(&erase, supported).stdout.contains("%1:"), "{instr}");
        run(&["-mcpu=gfx900", "-passes=si-fix-sgpr-copies"], unsupported).assert_output(1, &["does not support"]);
        let interpreted = run(&["exec", "-mcpu=gfx900", "-"], unsupported);
        interpreted.assert_output(3, &["unsupported operand"]);
        let directory = TestDirectory::new();
        let supported_path = directory.write_file("supported.mir", &format_input(supported));
        directory
            .run_command(&["equiv", "-mcpu=gfx900", &supported_path, "-"], format_input(unsupported))
            .assert_output(3, &["unsupported operand"]);
        run(&["explore", "-mcpu=gfx900", "-passes=machine-cse,dead-mi-elimination", "-"], unsupported)
            .assert_output(0, &["unchanged: 1"]);
    }
    let add = "%0:_(<vscale x 2 x s32>) = G_IMPLICIT_DEF; %1:_(<? x s32>) = G_ADD %0, %0";
    assert_operand_cases(&[("gfx900", add, "vscale x 2", "2", "G_ADD")]);
}
