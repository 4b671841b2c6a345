//! `runner stats`.

use pretty_assertions::assert_eq;

use crate::support::TestDirectory;

/// A chain of three XORs with a coalescable copy in it, whose result has two users; an SGPR-to-VGPR copy; a store.
const XOR_CHAIN_MIR: &str = "---
name: xors
tracksRegLiveness: true
body: |
  bb.0:
    liveins: $vgpr0, $vgpr1, $sgpr0
    %0:vgpr_32 = COPY $vgpr0
    %1:vgpr_32 = COPY $vgpr1
    %2:sreg_32 = COPY $sgpr0
    %3:vgpr_32 = V_XOR_B32_e64 %0, %1, implicit $exec
    %4:vgpr_32 = COPY %3
    %5:vgpr_32 = V_XOR_B32_e64 %4, %1, implicit $exec
    %6:vgpr_32 = V_XOR_B32_e64 1000, %5, implicit $exec
    %7:vgpr_32 = COPY %2
    DS_WRITE_B32_gfx9 %6, %7, 0, 0, implicit $exec
    S_ENDPGM 0, implicit %6
...
";

#[test]
fn estimates_final_code_statistics() {
    let result = TestDirectory::new().run_command(&["stats", "-mcpu=gfx1030", "-"], XOR_CHAIN_MIR);
    let expected = "  instrs  scalar  vector  memory  bytes  sgprs  vgprs  agprs  name
       6       1       4       1     32      1      2      0  <stdin>

Commonest opcodes:
  3  50.0%  V_XOR_B32_e64
  1  16.7%  COPY
  1  16.7%  DS_WRITE_B32_gfx9
  1  16.7%  S_ENDPGM

Commonest single-use chains:
  2  33.3%  V_XOR_B32_e64 -> V_XOR_B32_e64
  1  16.7%  COPY -> DS_WRITE_B32_gfx9
";
    assert_eq!((result.status, result.stdout.as_str(), result.stderr.as_str()), (0, expected, ""));
}

#[test]
fn sums_counts_and_takes_peak_pressure_across_files() {
    let directory = TestDirectory::new();
    let [a, b] = [("a.mir", XOR_CHAIN_MIR), ("b.mir", &XOR_CHAIN_MIR.replace('\n', "\r\n"))]
        .map(|(name, text)| directory.write_file(name, text));
    let total = "      12       2       8       2     64      1      2      0  total\n";
    directory.run_command(&["stats", "-mcpu=gfx1030", &a, &b], "").assert_output(0, &["  a.mir\n", "  b.mir\n", total]);
    directory
        .run_command(&["stats", "-mcpu=gfx1030", "--functions", &a, &b], "")
        .assert_output(0, &["  xors in b.mir\n", total]);
}

#[test]
fn applies_length_and_top_options() {
    let result =
        TestDirectory::new().run_command(&["stats", "-mcpu=gfx1030", "--length=3", "--top=1", "-"], XOR_CHAIN_MIR);
    let lists = "\nCommonest opcodes:\n  3  50.0%  V_XOR_B32_e64\n\nCommonest single-use chains:\n  \
                 1  16.7%  V_XOR_B32_e64 -> V_XOR_B32_e64 -> V_XOR_B32_e64\n";
    assert!(result.stdout.ends_with(lists), "{}", result.stdout);
}

#[test]
fn prints_zero_counts_for_empty_function() {
    let result =
        TestDirectory::new().run_command(&["stats", "-mcpu=gfx1030", "-"], "---\nname: f\nbody: |\n  bb.0:\n...\n");
    result.assert_output(0, &["       0       0       0       0      0      0      0      0  <stdin>\n"]);
    assert_eq!(result.stdout.lines().count(), 2);
}

#[test]
fn rejects_invalid_input_without_printing_counts() {
    let directory = TestDirectory::new();
    let (valid, invalid) = (
        directory.write_file("good.mir", XOR_CHAIN_MIR),
        directory.write_file("bad.mir", &XOR_CHAIN_MIR.replace("S_ENDPGM", "S_END")),
    );
    let result = directory.run_command(&["stats", "-mcpu=gfx1030", &valid, &invalid], "");
    result.assert_output(1, &["bad.mir:16", "S_END"]);
    assert_eq!(result.stdout, "");
    directory
        .run_command(&["stats", &directory.get_path("missing.mir")], "")
        .assert_output(1, &["cannot read missing.mir"]);
    directory.run_command(&["stats", "--length=7", &valid], "").assert_output(2, &["2..=6"]);
    directory.run_command(&["stats"], "").assert_output(2, &["<FILE>"]);
}

#[test]
fn does_not_coalesce_copy_from_narrower_subregister() {
    let body = "%0:sreg_32 = S_MOV_B32 1\n    %1:sreg_32 = COPY %0.hi16\n    S_ENDPGM 0, implicit %1.hi16";
    TestDirectory::new()
        .run_command(&["stats", "-"], format!("name: f\nbody: |\n  bb.0:\n    {body}\n"))
        .assert_output(0, &["S_MOV_B32"]);
}
