//! Parsing, constructing and printing memory operands.

use itertools::Itertools;
use mir::syntax::{TargetOptions, parse_functions};
use mir::target::{MemoryFlag, op};
use mir::{
    AtomicOrdering, Diagnostic, FrameIndex, Function, InsertPoint, Instr, MemFlags, MemMetadataKind, MemOperand,
    MemPointer, MetadataNode, ScopeLevel, SyncScope, Ty,
};
use pretty_assertions::assert_eq;

const PROLOGUE: &str = "--- |
  @table = addrspace(4) constant i32 0
  define void @f(ptr addrspace(1) %p, ptr addrspace(3) %\"a b\") { ret void }
...
---
name: f
fixedStack:
  - { id: 0, offset: 0, size: 4 }
stack:
  - { id: 0, name: slot, size: 4 }
body: |
  bb.0:
";

/// Parses a function whose only instruction has the memory operands `text`.
fn try_parse_function(text: &str) -> Result<Function, Diagnostic> {
    let source = format!("{PROLOGUE}    S_NOP 0 :: {text}\n");
    Ok(parse_functions(&source, &TargetOptions::new("gfx900", ""))?.remove(0))
}

fn parse_function(text: &str) -> Function {
    try_parse_function(text).unwrap_or_else(|error| panic!("{text}: {}", error.message))
}

fn get_first_instr(func: &Function) -> Instr<'_> {
    func.iter_instrs(func.get_entry_block().unwrap()).next().unwrap()
}

fn parse_access(text: &str) -> (Function, MemOperand) {
    let func = parse_function(text);
    let access = get_first_instr(&func).get_mem_operands()[0];
    (func, access)
}

fn format_mem_operands(instr: Instr) -> String {
    instr.to_string().split_once(" :: ").unwrap().1.to_owned()
}

/// Attaches `access` to the first instruction of `func`, and returns its text.
fn format_access(func: &mut Function, access: MemOperand) -> String {
    let id = get_first_instr(func).id;
    func.set_mem_operands(id, &[access]);
    format_mem_operands(func.get_instr(id))
}

/// Pairwise distinct memory operands in canonical form.
const CANONICAL_OPERANDS: &[&str] = &[
    "(load (s32))",
    "(store (s32))",
    "(load (s0))",
    "(load (s1))",
    "(load (s32), align 2)",
    "(load (s32), addrspace 1)",
    "(load (s96), align 16)",
    "(load (<2 x p3>))",
    "(load unknown-size, align 1)",
    "(load (s32), align 9223372036854775808)",
    "(volatile non-temporal dereferenceable invariant load (s32))",
    "(\"amdgpu-noclobber\" \"amdgpu-last-use\" \"amdgpu-cooperative\" load (s32))",
    "(load unordered (s32))",
    "(load monotonic (s32))",
    "(load syncscope(\"agent\") (s32))",
    "(load syncscope(\"one-as\") acquire (s32))",
    "(store syncscope(\"cluster\") release (s32))",
    "(store syncscope(\"vendor\") release (s32))",
    "(store syncscope(\"other\") release (s32))",
    "(load store acq_rel (s32) on %ir.p, addrspace 1)",
    "(load store seq_cst monotonic (s32))",
    "(load store seq_cst acquire (s32))",
    "(load (s32) from %ir.p + 4, basealign 16, addrspace 1)",
    "(load (s32) from %ir.p - 2, align 2, basealign 4, addrspace 1)",
    "(load (s32) from %ir.7)",
    "(load (s32) from %ir.8)",
    "(load (s32) from %ir.\"a b\", addrspace 3)",
    "(load (s32) from @table, addrspace 4)",
    "(load (s32) from `ptr addrspace(1) poison`, addrspace 1)",
    "(store (s32) into %stack.0.slot, addrspace 5)",
    "(store (s32) into %fixed-stack.0, addrspace 5)",
    "(store (s32) into stack + 8, addrspace 5)",
    "(load (s32) from unknown-address + 4)",
    "(load (s32) from unknown-address + 8)",
    "(load (s64) from got, addrspace 4)",
    "(load (s64) from jump-table, addrspace 4)",
    "(load (s64) from constant-pool, addrspace 4)",
    "(load (s64) from call-entry @f, addrspace 4)",
    "(load (s64) from call-entry &memcpy, addrspace 4)",
    "(load (s32) from custom \"GWSResource\")",
    "(load (s32), !tbaa !1)",
    "(load (s32), !tbaa !0)",
    "(load (s32), !tbaa !01)",
    "(load (s32), !range !1)",
    "(load (s32), !tbaa <0x1f>, !alias.scope !2, !noalias !3, !noalias.addrspace !4, !range !5, addrspace 1)",
    "(store (s8), addrspace 1), (load (s8), addrspace 4)",
];

#[test]
fn round_trips_canonical_operands() {
    for &text in CANONICAL_OPERANDS {
        assert_eq!(format_mem_operands(get_first_instr(&parse_function(text))), text);
    }
}

#[test]
fn prints_canonical_form() {
    for (text, expected) in [
        ("(load 4, align 4)", "(load (s32))"),
        ("(load (s96))", "(load (s96), align 16)"),
        ("(invariant volatile load syncscope(\"\") (s32))", "(volatile invariant load (s32))"),
        ("(load (s32) from unknown-address)", "(load (s32))"),
        ("(load (s32) from %ir.\"p\")", "(load (s32) from %ir.p, addrspace 1)"),
        ("(load (s32) from %ir.p, addrspace 0)", "(load (s32) from %ir.p)"),
        ("(load (s32) from %stack.0)", "(load (s32) from %stack.0.slot, addrspace 5)"),
        ("(load (s32) from `i32 addrspace(1)* undef`)", "(load (s32) from `ptr addrspace(1) undef`, addrspace 1)"),
        ("(load (s32), addrspace 1, !range !1, !tbaa !2)", "(load (s32), !tbaa !2, !range !1, addrspace 1)"),
    ] {
        assert_eq!(format_mem_operands(get_first_instr(&parse_function(text))), expected);
    }
}

#[test]
fn preserves_pseudo_source_value_text_until_pointer_changes() {
    let text = "(load (s32) from stack /* note */ + 4, addrspace 5)";
    let (mut func, mut access) = parse_access(text);
    assert_eq!(access.pointer(), MemPointer::Stack);
    assert_eq!(format_access(&mut func, access), text);
    access.set_pointer(MemPointer::Frame(FrameIndex::Fixed(0)));
    assert_eq!(format_access(&mut func, access), "(load (s32) from %fixed-stack.0 + 4, addrspace 5)");
}

#[test]
fn parses_all_fields() {
    let (mut func, access) = parse_access(
        "(volatile \"amdgpu-noclobber\" load store syncscope(\"agent-one-as\") acq_rel monotonic (<2 x s16>) \
         on %ir.p + 8, basealign 32, !tbaa !1, !noalias !3, !range !5)",
    );
    assert_eq!(access.flags, MemFlags::VOLATILE | MemFlags::LOAD | MemFlags::STORE);
    assert_eq!(access.target_flags.iter().map(MemoryFlag::name).collect_vec(), ["amdgpu-noclobber"]);
    assert_eq!(access.sync_scope, SyncScope::OneAddressSpace(ScopeLevel::Agent));
    assert_eq!(access.success_ordering, AtomicOrdering::AcquireRelease);
    assert_eq!(access.failure_ordering, AtomicOrdering::Monotonic);
    assert_eq!(access.ty, Some(Ty::new_scalar(16).with_element_count(2)));
    assert_eq!((access.get_bit_width(), access.get_size()), (Some(32), Some(4)));
    assert_eq!((access.pointer(), access.offset), (MemPointer::IrValue(func.intern_string("%ir.p")), 8));
    assert_eq!((access.get_align(), access.get_base_align(), access.address_space), (8, 32, 1));
    assert_eq!(
        MemMetadataKind::ALL.map(|kind| access.get_metadata(kind)),
        [Some(1), None, Some(3), None, Some(5)].map(|number| number.map(MetadataNode::Numbered))
    );
}

#[test]
fn parses_pointer_kinds() {
    type CreatePointer = fn(&mut Function) -> MemPointer;
    let cases: [(&str, CreatePointer, bool); 12] = [
        ("unknown-address", |_| MemPointer::Unknown, false),
        ("%ir.\"p\"", |func| MemPointer::IrValue(func.intern_string("%ir.p")), false),
        ("@table", |func| MemPointer::Global(func.intern_string("@table")), false),
        ("`ptr null`", |func| MemPointer::IrConstant(func.intern_string("ptr null")), false),
        ("%stack.0", |_| MemPointer::Frame(FrameIndex::Local(0)), false),
        ("%fixed-stack.0", |_| MemPointer::Frame(FrameIndex::Fixed(0)), false),
        ("stack", |_| MemPointer::Stack, false),
        ("got", |_| MemPointer::Got, true),
        ("jump-table", |_| MemPointer::JumpTable, true),
        ("constant-pool", |_| MemPointer::ConstantPool, true),
        ("call-entry  &\"g\"", |func| MemPointer::CallEntry(func.intern_string("&g")), false),
        ("custom \"x\"", |func| MemPointer::Custom(func.intern_string("x")), false),
    ];
    for (text, create_expected, is_constant) in cases {
        let (mut func, access) = parse_access(&format!("(load (s32) from {text})"));
        assert_eq!(access.pointer(), create_expected(&mut func), "{text}");
        assert_eq!(access.pointer().is_constant(), is_constant, "{text}");
    }
}

#[test]
fn classifies_ordering_and_clobbering() {
    for (text, expected) in [
        ("(load (s32))", (false, true, false)),
        ("(volatile load (s32))", (false, false, false)),
        ("(load unordered (s32))", (true, true, false)),
        ("(load monotonic (s32))", (true, false, false)),
        ("(load store unordered acquire (s32))", (true, false, false)),
        ("(\"amdgpu-noclobber\" load (s32))", (false, true, true)),
        ("(\"amdgpu-last-use\" load (s32) from custom \"noclobber\")", (false, true, false)),
    ] {
        let (_, access) = parse_access(text);
        assert_eq!((access.is_atomic(), access.is_unordered(), access.is_no_clobber()), expected, "{text}");
    }
}

#[test]
fn derives_access_at_offset() {
    for (text, offset_delta, bits, expected) in [
        (
            "(invariant load (s128) from %ir.p, !tbaa !1, !range !2)",
            4,
            32,
            "(invariant load (s32) from %ir.p + 4, basealign 16, !tbaa !1, addrspace 1)",
        ),
        ("(load (s32) from %ir.p + 4, basealign 8)", -4, 64, "(load (s64) from %ir.p, addrspace 1)"),
        ("(store (s128))", 8, 32, "(store (s32) into unknown-address + 8, align 8)"),
        ("(store (s128))", 0, 32, "(store (s32), align 16)"),
    ] {
        let (mut func, access) = parse_access(text);
        assert_eq!(format_access(&mut func, access.derive_access(offset_delta, Some(Ty::new_scalar(bits)))), expected);
    }
}

#[test]
fn attaches_constructed_access_to_new_instr() {
    let mut func = parse_function("(load (s32))");
    let mut access = MemOperand::new(MemFlags::STORE, Some(Ty::new_scalar(64)), 5);
    access.set_pointer(MemPointer::Frame(FrameIndex::Local(0)));
    access.set_base_align(4);
    access.set_metadata(MemMetadataKind::AliasScope, Some(MetadataNode::Numbered(2)));
    MemoryFlag::iter_all().take(2).for_each(|flag| access.target_flags.insert(flag));
    MemoryFlag::iter_all().take(1).for_each(|flag| access.target_flags.remove(flag));
    let end = InsertPoint::End(func.get_entry_block().unwrap());
    let id = func.insert(end, func.build_instr(op::S_NOP).with_mem_operands([access]));
    assert_eq!(
        format_mem_operands(func.get_instr(id)),
        "(\"amdgpu-last-use\" store (s64) into %stack.0.slot, align 4, !alias.scope !2, addrspace 5)"
    );
}

#[test]
#[should_panic = "base alignment 12 is not a power of two"]
fn rejects_invalid_base_align() {
    MemOperand::new(MemFlags::LOAD, None, 0).set_base_align(12);
}

#[test]
fn fingerprints_operand_contents() {
    let compute_fingerprint = |text: &str| parse_function(text).compute_fingerprint();
    assert!(CANONICAL_OPERANDS.iter().map(|text| compute_fingerprint(text)).all_unique());
    // The two orders assign different string IDs to the nodes.
    assert_eq!(
        compute_fingerprint("(load (s32), !tbaa <0x1>, !range <0x2>)"),
        compute_fingerprint("(load (s32), !range <0x2>, !tbaa <0x1>)")
    );
}

#[test]
fn rejects_malformed_operands() {
    for (text, expected) in [
        ("(volatile volatile load (s32))", "duplicate flag 'volatile'"),
        ("(\"fast\" load (s32))", "unknown memory flag 'fast'"),
        ("(swap (s32))", "expected 'load' or 'store'"),
        ("(load acquire acquire acquire (s32))", "expected a size"),
        ("(load 8192)", "at most 65535 bits"),
        ("(load (s32) into %ir.p)", "expected 'from'"),
        ("(load (s32) from %ir.q)", "no value '%q'"),
        ("(load (s32) from heap)", "expected an IR value"),
        ("(load (s32), align 0)", "must be a power of two"),
        ("(load (s32), basealign 3)", "must be a power of two"),
        ("(load (s32) from %ir.p + 2, align 4)", "not a multiple of this alignment"),
        ("(load (s32), !prof !1)", "expected 'align'"),
    ] {
        let Err(error) = try_parse_function(text) else { panic!("{text} was accepted") };
        assert!(error.message.contains(expected), "{text}: {}", error.message);
    }
}
