//! The enumerations of the format. A value is written as its index in a table, which `adapter/tables.h` mirrors.

use crate::{AtomicOrdering, FloatKind, SymbolKind};

macro_rules! define_tags {
    ($($name:ident { $($variant:ident),+ })+) => {$(
        #[derive(Clone, Copy, PartialEq, Eq)]
        pub(super) enum $name { $($variant),+ }

        impl $name {
            pub(super) const ALL: &[$name] = &[$($name::$variant),+];
        }
    )+};
}

define_tags! {
    OperandTag { Reg, Imm, Block, Frame, Int, WideInt, Float, Predicate, Text }
    PointerTag { Unknown, Frame, Stack, Got, JumpTable, ConstantPool, IrValue, Global, IrConstant, CallEntry, Custom }
    ConstraintTag { None, Bank, Class }
    TypeTag { None, Scalar, Pointer }
}

/// The kind of an operand that is exchanged as text.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum TextKind {
    Symbol(SymbolKind),
    Intrinsic,
    RegMask,
    CustomRegMask,
    ShuffleMask,
    Other,
}

pub(super) const TEXT_KINDS: &[TextKind] = &[
    TextKind::Symbol(SymbolKind::Global),
    TextKind::Symbol(SymbolKind::External),
    TextKind::Symbol(SymbolKind::Label),
    TextKind::Symbol(SymbolKind::BlockAddress),
    TextKind::Symbol(SymbolKind::TargetIndex),
    TextKind::Symbol(SymbolKind::Table),
    TextKind::Intrinsic,
    TextKind::RegMask,
    TextKind::CustomRegMask,
    TextKind::ShuffleMask,
    TextKind::Other,
];

pub(super) const FLOAT_KINDS: &[FloatKind] = &[FloatKind::Half, FloatKind::Bfloat, FloatKind::Float, FloatKind::Double];

/// Indexed by LLVM's `AtomicOrdering`, whose value 3 is unused.
pub(super) const ORDERINGS: &[Option<AtomicOrdering>] = {
    use AtomicOrdering::*;
    &[
        Some(NotAtomic),
        Some(Unordered),
        Some(Monotonic),
        None,
        Some(Acquire),
        Some(Release),
        Some(AcquireRelease),
        Some(SequentiallyConsistent),
    ]
};

/// LLVM's number of `intpred(eq)`. The floating-point predicates are 0 to 15.
pub(super) const FIRST_INT_PREDICATE: usize = 32;

/// The number of bits in the flags of a memory operand that precede its target flags.
pub(super) const MEM_FLAG_COUNT: u32 = 6;

/// The text that precedes the number in each annotation of an instruction, in the order of the format.
pub(super) const ANNOTATION_PREFIXES: [&str; 4] = ["!", "!", "debug-instr-number ", "extra-info "];
