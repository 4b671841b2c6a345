//! Keyword tables, character classes and string escapes that the parser and the printer share.

use std::fmt::Write;

use crate::{AtomicOrdering, InstrFlags, MemFlags, MemMetadataKind, Predicate, ScopeLevel, SyncScope};

/// The instruction flags, in printing order.
pub(super) const INSTR_FLAGS: [(&str, InstrFlags); 22] = [
    ("frame-setup", InstrFlags::FRAME_SETUP),
    ("frame-destroy", InstrFlags::FRAME_DESTROY),
    ("nnan", InstrFlags::NO_NANS),
    ("ninf", InstrFlags::NO_INFS),
    ("nsz", InstrFlags::NO_SIGNED_ZEROS),
    ("arcp", InstrFlags::ALLOW_RECIPROCAL),
    ("contract", InstrFlags::CONTRACT),
    ("afn", InstrFlags::APPROXIMATE),
    ("reassoc", InstrFlags::REASSOCIATE),
    ("nuw", InstrFlags::NO_UNSIGNED_WRAP),
    ("nsw", InstrFlags::NO_SIGNED_WRAP),
    ("exact", InstrFlags::EXACT),
    ("nofpexcept", InstrFlags::NO_FP_EXCEPT),
    ("nomerge", InstrFlags::NO_MERGE),
    ("unpredictable", InstrFlags::UNPREDICTABLE),
    ("noconvergent", InstrFlags::NO_CONVERGENT),
    ("nneg", InstrFlags::NON_NEGATIVE),
    ("disjoint", InstrFlags::DISJOINT),
    ("nusw", InstrFlags::NO_UNSIGNED_SIGNED_WRAP),
    ("samesign", InstrFlags::SAME_SIGN),
    ("inbounds", InstrFlags::IN_BOUNDS),
    ("lr-split", InstrFlags::LIVE_RANGE_SPLIT),
];

pub(crate) const INT_PREDICATES: [(&str, Predicate); 10] = [
    ("eq", Predicate::Eq),
    ("ne", Predicate::Ne),
    ("ugt", Predicate::Ugt),
    ("uge", Predicate::Uge),
    ("ult", Predicate::Ult),
    ("ule", Predicate::Ule),
    ("sgt", Predicate::Sgt),
    ("sge", Predicate::Sge),
    ("slt", Predicate::Slt),
    ("sle", Predicate::Sle),
];

/// Indexed by the value in [`Predicate::Float`].
pub(super) const FLOAT_PREDICATES: [&str; 16] =
    ["false", "oeq", "ogt", "oge", "olt", "ole", "one", "ord", "uno", "ueq", "ugt", "uge", "ult", "ule", "une", "true"];

/// The names of the values of `S_DELAY_ALU`'s two dependency fields.
pub(super) const DELAY_DEPENDENCIES: [&str; 16] = [
    "NONE",
    "VALU_DEP_1",
    "VALU_DEP_2",
    "VALU_DEP_3",
    "VALU_DEP_4",
    "TRANS32_DEP_1",
    "TRANS32_DEP_2",
    "TRANS32_DEP_3",
    "SALU_CYCLE_0",
    "SALU_CYCLE_1",
    "SALU_CYCLE_2",
    "SALU_CYCLE_3",
    "SALU_CYCLE_4",
    "SALU_CYCLE_5",
    "SALU_CYCLE_6",
    "SALU_CYCLE_7",
];

/// The names of the values of `S_DELAY_ALU`'s skip field.
pub(super) const DELAY_SKIPS: [&str; 8] = ["SAME", "NEXT", "SKIP_1", "SKIP_2", "SKIP_3", "SKIP_4", "SKIP_5", "SKIP_6"];

/// The flags of a memory operand that precede `load` and `store`, in printing order.
pub(super) const MEMORY_QUALIFIERS: [(&str, MemFlags); 4] = [
    ("volatile", MemFlags::VOLATILE),
    ("non-temporal", MemFlags::NON_TEMPORAL),
    ("dereferenceable", MemFlags::DEREFERENCEABLE),
    ("invariant", MemFlags::INVARIANT),
];

pub(super) const ATOMIC_ORDERINGS: [(&str, AtomicOrdering); 6] = [
    ("unordered", AtomicOrdering::Unordered),
    ("monotonic", AtomicOrdering::Monotonic),
    ("acquire", AtomicOrdering::Acquire),
    ("release", AtomicOrdering::Release),
    ("acq_rel", AtomicOrdering::AcquireRelease),
    ("seq_cst", AtomicOrdering::SequentiallyConsistent),
];

pub(crate) const SYNC_SCOPES: [(&str, SyncScope); 12] = [
    ("", SyncScope::AllAddressSpaces(ScopeLevel::System)),
    ("one-as", SyncScope::OneAddressSpace(ScopeLevel::System)),
    ("agent", SyncScope::AllAddressSpaces(ScopeLevel::Agent)),
    ("agent-one-as", SyncScope::OneAddressSpace(ScopeLevel::Agent)),
    ("cluster", SyncScope::AllAddressSpaces(ScopeLevel::Cluster)),
    ("cluster-one-as", SyncScope::OneAddressSpace(ScopeLevel::Cluster)),
    ("workgroup", SyncScope::AllAddressSpaces(ScopeLevel::Workgroup)),
    ("workgroup-one-as", SyncScope::OneAddressSpace(ScopeLevel::Workgroup)),
    ("wavefront", SyncScope::AllAddressSpaces(ScopeLevel::Wavefront)),
    ("wavefront-one-as", SyncScope::OneAddressSpace(ScopeLevel::Wavefront)),
    ("singlethread", SyncScope::AllAddressSpaces(ScopeLevel::SingleThread)),
    ("singlethread-one-as", SyncScope::OneAddressSpace(ScopeLevel::SingleThread)),
];

/// The metadata attachments of a memory operand, in printing order.
pub(super) const MEMORY_METADATA_KINDS: [(&str, MemMetadataKind); MemMetadataKind::ALL.len()] = [
    ("!tbaa", MemMetadataKind::Tbaa),
    ("!alias.scope", MemMetadataKind::AliasScope),
    ("!noalias", MemMetadataKind::NoAlias),
    ("!noalias.addrspace", MemMetadataKind::NoAliasAddressSpace),
    ("!range", MemMetadataKind::Range),
];

/// Returns the keyword that precedes the pointer of a memory operand with `flags`.
#[inline]
pub(super) fn get_pointer_preposition(flags: MemFlags) -> &'static str {
    match (flags.contains(MemFlags::LOAD), flags.contains(MemFlags::STORE)) {
        (true, true) => "on",
        (true, false) => "from",
        (false, _) => "into",
    }
}

/// Builds a membership table of the ASCII letters, the digits and `extra_bytes`.
const fn build_byte_set(extra_bytes: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    let mut index = 0;
    while index < 256 {
        set[index] |= (index as u8).is_ascii_alphanumeric();
        if index < extra_bytes.len() {
            set[extra_bytes[index] as usize] = true;
        }
        index += 1;
    }
    set
}

/// Returns true if `byte` is valid in an unquoted name.
#[inline]
pub(super) fn is_name_byte(byte: u8) -> bool {
    static SET: [bool; 256] = build_byte_set(b"_-.$");
    SET[usize::from(byte)]
}

/// Returns true if `byte` is valid in a register name. A dot is not, because it starts the subregister index.
#[inline]
pub(super) fn is_register_byte(byte: u8) -> bool {
    static SET: [bool; 256] = build_byte_set(b"_-$");
    SET[usize::from(byte)]
}

/// Escapes `bytes` for use in a quoted string.
pub(super) fn escape_bytes(bytes: &[u8]) -> String {
    bytes.iter().fold(String::new(), |mut text, &byte| {
        match byte {
            b'\\' => text.push_str("\\\\"),
            b' '..=b'~' if byte != b'"' => text.push(byte.into()),
            _ => drop(write!(text, "\\{byte:02X}")),
        }
        text
    })
}

/// Decodes the escape sequences in `text`, the contents of a quoted string.
pub(super) fn unescape_bytes(text: &str) -> Vec<u8> {
    let (mut bytes, mut rest) = (Vec::new(), text.as_bytes());
    let parse_hex_digit = |byte: u8| char::from(byte).to_digit(16).unwrap_or(0) as u8;
    loop {
        let (byte, length) = match *rest {
            [] => return bytes,
            [b'\\', b'\\', ..] => (b'\\', 2),
            [b'\\', high, low, ..] if high.is_ascii_hexdigit() && low.is_ascii_hexdigit() => {
                (parse_hex_digit(high) << 4 | parse_hex_digit(low), 3)
            }
            [byte, ..] => (byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
