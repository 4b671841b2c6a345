//! The binary form of functions. `mir-tests/tools/check_compile.py` tests it against the C++ side.

use mir::exchange::{Decoder, Encoder, ExchangeError, Reader, Snapshot, Writer};
use mir::syntax::{TargetOptions, parse_functions};
use mir::target::{Release, op};
use mir::{Annotations, Function, InsertPoint};
use pretty_assertions::assert_eq;

use crate::mock_plugin::{SnapshotEncoder, parse_function};

/// Has every kind of operand and of pointer. It need not pass the verifier.
const EVERY_CONSTRUCT: &str = r#"---
name: f
tracksRegLiveness: true
registers:
  - { id: 0, class: vgpr_32, preferred-register: '%1', flags: [ WWM_REG ] }
  - { id: 1, class: sreg_64, preferred-register: '$vcc' }
body: |
  bb.0.entry:
    successors: %bb.1(0x30000000), %bb.2(0x50000000)
    liveins: $vgpr0, $sgpr0_sgpr1:0x0000000000000003
    undef %1.sub0:sreg_64 = S_MOV_B32 target-flags(amdgpu-abs32-lo) @"a b" + 4, debug-location !7
    %0:vgpr_32 = nnan contract V_MOV_B32_e32 -5, implicit $exec, implicit-def dead $scc, debug-instr-number 3
    %2:vgpr(<2 x p1>) = G_SHUFFLE_VECTOR %2, %2, shufflemask(1, undef)
    %3:_(s1) = G_ICMP intpred(sle), %3, %3
    %4:_(<vscale x 2 x s16>) = G_FCMP floatpred(uno), %4, %4
    KILL i32 -1, i128 18446744073709551616, half 0xH3C00, double 1.5, intrinsic(@llvm.amdgcn.mbcnt.lo), !9
    KILL target-flags(amdgpu-abs32-hi) 0, csr_amdgpu, CustomRegMask($vcc), <mcsymbol x>, target-index(amdgpu-constdata-start)
    INLINEASM &"v_nop", 1, 10, def early-clobber renamable $vgpr1, 2147483657, killed $vgpr1(tied-def 3)
    BUNDLE implicit-def $vgpr2 {
      $vgpr2 = IMPLICIT_DEF
      KILL internal $vgpr2
    }
    ATOMIC_FENCE 4, 2, mmra !5
    KILL :: (volatile "amdgpu-noclobber" load store syncscope("agent-one-as") acq_rel monotonic (s32) on @g + 8, align 2, basealign 2, !tbaa !1, !range !2, addrspace 1)
    KILL :: (load (p4) from got, addrspace 4), (store syncscope("other") seq_cst unknown-size into stack - 4, addrspace 5)
    KILL :: (load (s8) from constant-pool), (load (s8) from jump-table), (load (s8) from call-entry &g), (load (s8) from `ptr poison`), (load (s8) from custom "x"), (load (s8))
    S_CBRANCH_SCC1 %bb.2, implicit undef $scc
  bb.1 (landing-pad):
    successors: %bb.2
  bb.2:
    S_ENDPGM 0
"#;

fn encode_snapshot(func: &Function) -> Vec<u8> {
    let mut writer = Writer::default();
    SnapshotEncoder::default().write_snapshot(&mut writer, func, 0);
    writer.bytes
}

fn decode_snapshot(bytes: &[u8]) -> Result<Snapshot, ExchangeError> {
    Decoder::default().read_snapshot(&mut Reader::new(bytes))
}

fn encode_update(base: &Function, func: &Function) -> Result<Vec<u8>, ExchangeError> {
    let mut writer = Writer::default();
    Encoder::default().write_update(&mut writer, base, func).map(|()| writer.bytes)
}

#[test]
fn round_trips_every_construct() {
    let func = parse_function(EVERY_CONSTRUCT);
    let (mut encoder, mut decoder, mut sizes) = (SnapshotEncoder::default(), Decoder::default(), Vec::new());
    for _ in 0..2 {
        let mut writer = Writer::default();
        encoder.write_snapshot(&mut writer, &func, 48);
        let snapshot = decoder.read_snapshot(&mut Reader::new(&writer.bytes)).unwrap();
        assert_eq!(snapshot.func.to_string(), func.to_string());
        assert_eq!(
            (snapshot.func.subtarget, snapshot.frame_size, snapshot.unsupported_reason),
            (func.subtarget, 48, None)
        );
        sizes.push(writer.bytes.len());
    }
    assert!(sizes[1] < sizes[0], "the names are sent twice");
}

#[test]
fn round_trips_release_and_scalar_kinds() {
    let text = "name: f\nbody: |\n  bb.0:\n    %0:_(i32) = G_BITCAST %1:_(<2 x bf16>)\n    %2:_(f32) = COPY %3:_(s32)\n    \
                %4:vreg_64 = SUBREG_TO_REG %5:vgpr_32, %subreg.sub1\n";
    let target = TargetOptions { release: Release::NEWEST, ..TargetOptions::new("gfx1310", "") };
    let func = parse_functions(text, &target).unwrap().remove(0);
    let decoded = decode_snapshot(&encode_snapshot(&func)).unwrap().func;
    assert_eq!((decoded.subtarget, decoded.format_body()), (func.subtarget, func.format_body()));
}

#[test]
fn rejects_processor_of_another_release() {
    let bytes = encode_snapshot(&parse_function("name: f\nbody: |\n  bb.0:\n"));
    let position = bytes.windows(8).position(|window| window == b"\x06gfx900\x01").unwrap();
    let decode_with_cpu = |cpu: &[u8]| decode_snapshot(&[&bytes[..position], cpu, &bytes[position + 8..]].concat());
    assert_eq!(decode_with_cpu(b"\x06custom\0").unwrap().func.subtarget.cpu().name(), "generic");
    assert!(decode_with_cpu(b"\x07gfx1310\0").err().unwrap().0.contains("belongs to LLVM 23, not LLVM 22"));
}

#[test]
fn refers_to_unchanged_instrs_by_index() {
    let base = decode_snapshot(&encode_snapshot(&parse_function(
        "name: f\nbody: |\n  bb.0:\n    S_NOP 1\n    S_NOP 2\n    S_NOP 3\n",
    )));
    let base = base.unwrap().func;
    let (mut func, ids) = (base.clone(), base.collect_instr_ids());
    func.erase(ids[0]);
    func.set_operand(func.get_instr(ids[1]).get_operand_ref(0), 9);
    func.insert(InsertPoint::After(ids[2]), func.build_instr(op::S_NOP).add_operand(8));
    let expected_instrs: &[&[u8]] = &[
        &[3],
        // Instruction 2, changed: the opcode, flags, one immediate without target flags, and no other fields.
        &[4, 0, 5],
        b"S_NOP",
        &[0, 1, 1, 9, 0, 0, 0, 0, 0, 0, 0],
        // Instruction 3, unchanged.
        &[7],
        // A new instruction, whose names are not repeated.
        &[0, 0, 0, 1, 1, 8, 0, 0, 0, 0, 0, 0],
    ];
    let update = encode_update(&base, &func).unwrap();
    assert!(update.ends_with(&expected_instrs.concat()), "{update:?}");
}

#[test]
fn rejects_metadata_that_llvm_did_not_send() {
    let base = parse_function("name: f\nbody: |\n  bb.0:\n    S_NOP 1\n");
    let mut func = base.clone();
    let debug_location = Some(func.intern_string("!DILocation(line: 1)"));
    func.set_annotations(base.collect_instr_ids()[0], Annotations { debug_location, ..Default::default() }, &[]);
    assert!(encode_update(&base, &func).unwrap_err().0.contains("!DILocation(line: 1)"));
}

fn replace_bytes(bytes: &[u8], old: &[u8], new: &[u8]) -> Vec<u8> {
    let start = bytes.windows(old.len()).position(|window| window == old).unwrap();
    [&bytes[..start], new, &bytes[start + old.len()..]].concat()
}

#[test]
fn names_what_the_tables_lack() {
    let bytes = encode_snapshot(&parse_function(EVERY_CONSTRUCT));
    for (old, new, message) in [
        (&b"S_ENDPGM"[..], &b"S_ENDPGX"[..], "the opcode 'S_ENDPGX' is not in the runner's tables"),
        (b"vgpr_32", b"vgpr_33", "the register class or bank 'vgpr_33'"),
        (b"csr_amdgpu", b"csr_amdgpx", "the register mask 'csr_amdgpx'"),
        (b"\0\0\0\x17isEntry", b"\x01\x01x\0\0\x17isEntry", "the subregister index 1 'x'"),
    ] {
        let error = decode_snapshot(&replace_bytes(&bytes, old, new)).err().unwrap();
        assert!(error.0.contains(message), "{error}");
    }
}

#[test]
fn marks_oversized_type_as_unsupported() {
    let bytes = encode_snapshot(&parse_function("name: f\nbody: |\n  bb.0:\n    %0:_(s65535) = G_IMPLICIT_DEF\n"));
    assert_eq!(decode_snapshot(&bytes).unwrap().unsupported_reason, None);
    let widened = replace_bytes(&bytes, &[0xff, 0xff, 3], &[0x80, 0x80, 4]);
    assert!(decode_snapshot(&widened).unwrap().unsupported_reason.is_some());
}

#[test]
fn rejects_truncated_message_and_never_panics() {
    let bytes = encode_snapshot(&parse_function(EVERY_CONSTRUCT));
    for index in 0..bytes.len() {
        assert!(decode_snapshot(&bytes[..index]).is_err(), "length {index}");
        for value in [0, 1, 0x7f, 0xff] {
            let mut corrupted = bytes.clone();
            corrupted[index] = value;
            let _ = decode_snapshot(&corrupted);
        }
    }
}
