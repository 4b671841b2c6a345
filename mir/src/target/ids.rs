//! The ID types of opcodes, registers and the other named entities of the target.
//!
//! An ID is derived from the entity's name, not from its number in an LLVM release. The types do not implement `Ord`,
//! because the order of IDs has no meaning. Where output depends on LLVM's order, use `get_position`. Where MIR text
//! contains LLVM's numbers, use `get_llvm_number` and `from_llvm_number`.

use std::fmt;

use super::{Release, tables};

/// Defines `$name` as an index into the name table `$names`. `$index_visibility` is the visibility of that index.
macro_rules! define_id {
    ($(#[$doc:meta])* $name:ident, $names:ident, $index_visibility:vis index) => {
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash)]
        pub struct $name(pub(super) u16);

        impl $name {
            /// Looks up the ID of `name`.
            #[inline]
            pub fn from_name(name: &str) -> Option<Self> {
                tables::$names.find_index(name).map(|index| Self(index as u16))
            }

            /// Returns the name that MIR and the command line use.
            #[inline]
            pub fn name(self) -> &'static str {
                tables::$names.get(self.index())
            }

            /// Returns the ID as a dense index for a table. It is not LLVM's number.
            #[inline]
            $index_visibility const fn index(self) -> usize {
                self.0 as usize
            }

            /// Iterates over all IDs, in an order that depends only on their names.
            pub fn iter_all() -> impl ExactSizeIterator<Item = Self> + Clone {
                (0..tables::$names.len() as u16).map(Self)
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(self.name())
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.pad(self.name())
            }
        }
    };
}

/// Implements `get_position` and its inverse for `$name`, from the columns `$ids` and `$positions`.
macro_rules! impl_positions {
    ($(#[$doc:meta])* $name:ident, $ids:ident, $positions:ident) => {
        impl $name {
            /// Returns its number in the oldest release. The entities that later releases add follow in their order.
            $(#[$doc])*
            #[inline]
            pub fn get_position(self) -> usize {
                tables::$positions.get(self.index()) as usize
            }

            /// Looks up the ID at `position`.
            #[inline]
            pub fn from_position(position: usize) -> Option<Self> {
                (position < tables::$ids.len()).then(|| Self(tables::$ids.get(position) as u16))
            }
        }
    };
}

/// Implements the conversions between `$name` and LLVM's numbers, from the per-release columns `$ids` and `$numbers`.
macro_rules! impl_llvm_numbering {
    ($(#[$doc:meta])* $name:ident, $ids:ident, $numbers:ident) => {
        impl $name {
            /// Returns its number in `release`, if that has it.
            $(#[$doc])*
            #[inline]
            pub fn get_llvm_number(self, release: Release) -> Option<usize> {
                Some(tables::$numbers.get(self.get_row(release)) as usize).filter(|&number| number != 0xffff)
            }

            /// Looks up the ID that has `number` in `release`.
            #[inline]
            pub fn from_llvm_number(number: usize, release: Release) -> Option<Self> {
                let count = Self::iter_all().len();
                let id = (number < count).then(|| tables::$ids.get(release.index() * count + number) as u16);
                id.filter(|&id| id != u16::MAX).map(Self)
            }
        }
    };
}

/// Implements `get_row` for each of the types, which have per-release columns.
macro_rules! impl_release_rows {
    ($($name:ident),*) => {$(
        impl $name {
            /// Returns the index of the row for `release` in a per-release column.
            #[inline]
            pub(super) fn get_row(self, release: Release) -> usize {
                release.index() * Self::iter_all().len() + self.index()
            }
        }
    )*};
}

/// Implements `exists_in` for each `$name`, from the column `$releases`.
macro_rules! impl_release_masks {
    ($($name:ident: $releases:ident),*) => {$(
        impl $name {
            /// Returns true if `release` defines this name.
            #[inline]
            pub fn exists_in(self, release: Release) -> bool {
                tables::$releases.get(self.index()) >> release.index() & 1 != 0
            }
        }
    )*};
}

define_id! {
    /// An opcode. Module [`op`](super::op) has the constants.
    Opcode, OPCODE_NAMES, pub index
}

define_id! {
    /// A set of opcodes that differ only in encoding: `V_ADD_F16` covers the `_e32`, `_e64`, `_sdwa`, `_dpp`, `_t16`,
    /// `_fake16` and `_gfx9` forms, and `S_AND_B32` covers `_term`. Module [`family`](super::family) has the constants.
    Family, FAMILY_NAMES, pub index
}

define_id! {
    /// A physical register. Module [`reg`](super::reg) has constants for the special registers.
    PhysReg, REG_NAMES, pub(super) index
}

define_id! {
    /// A subregister index, or [`SubReg::NONE`] for the full register. Module [`sub`](super::sub) has the constants.
    SubReg, SUB_REG_NAMES, pub(super) index
}

define_id! {
    /// A register class. Module [`class`](super::class) has the constants.
    RegClass, CLASS_NAMES, pub(super) index
}

define_id! {
    /// The set of registers that a call preserves.
    RegMask, REG_MASK_NAMES, pub(super) index
}

define_id! {
    /// A processor, as named by `-mcpu`.
    Cpu, CPU_NAMES, pub(super) index
}

define_id! {
    /// A subtarget feature, as named by `-mattr`. Module [`feature`](super::feature) has the constants.
    Feature, FEATURE_NAMES, pub(super) index
}

define_id! {
    /// An `llvm.amdgcn` intrinsic, named without its type suffixes.
    Intrinsic, INTRINSIC_NAMES, pub(super) index
}

define_id! {
    /// The relocation in the `target-flags(...)` of an operand.
    OperandFlag, OPERAND_FLAG_NAMES, pub(super) index
}

define_id! {
    /// A target flag of a memory operand.
    MemoryFlag, MEMORY_FLAG_NAMES, pub(super) index
}

impl_positions! {
    /// The interpreter seeds its inputs with it.
    PhysReg, REG_IDS, REG_POSITIONS
}

impl_positions! {
    /// It is the value of a subregister index immediate in a function, as in `REG_SEQUENCE`.
    SubReg, SUB_REG_IDS, SUB_REG_POSITIONS
}

impl_positions! {
    /// LLVM prints the flags of a memory operand in this order.
    MemoryFlag, MEMORY_FLAG_IDS, MEMORY_FLAG_POSITIONS
}

impl_llvm_numbering! {
    /// LLVM sorts live-in lists and custom register masks by it.
    PhysReg, REG_LLVM_IDS, REG_LLVM_NUMBERS
}

impl_llvm_numbering! {
    /// It is the value of a subregister index immediate in LLVM.
    SubReg, SUB_REG_LLVM_IDS, SUB_REG_LLVM_NUMBERS
}

impl_llvm_numbering! {
    /// It appears in the flag words of inline assembly. LLVM numbers classes topologically, largest first.
    RegClass, CLASS_LLVM_IDS, CLASS_LLVM_NUMBERS
}

impl_release_rows!(Opcode, PhysReg, SubReg, RegClass, Cpu, Feature);

impl_release_masks!(
    Opcode: OPCODE_RELEASES,
    RegClass: CLASS_RELEASES,
    Cpu: CPU_RELEASES,
    Feature: FEATURE_RELEASES,
    Intrinsic: INTRINSIC_RELEASES,
    OperandFlag: OPERAND_FLAG_RELEASES,
    MemoryFlag: MEMORY_FLAG_RELEASES
);
