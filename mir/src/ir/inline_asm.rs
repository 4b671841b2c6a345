//! The operands of inline assembly: the assembly string, an extra-info word, and then groups that each consist of a
//! flag word and the operands that it counts.

use super::Instr;
use crate::target::{RegClass, Release};

/// The bits of the extra-info word.
pub(crate) mod extra_info {
    pub const SIDE_EFFECTS: i64 = 1;
    pub const ALIGN_STACK: i64 = 2;
    pub const INTEL_DIALECT: i64 = 4;
    pub const MAY_LOAD: i64 = 8;
    pub const MAY_STORE: i64 = 16;
    pub const CONVERGENT: i64 = 32;
    pub const MAY_UNWIND: i64 = 64;
}

/// The flag word of an operand group, with the layout of LLVM's `InlineAsm::Flag`.
#[derive(Clone, Copy)]
pub(crate) struct AsmGroupFlags(pub(crate) i64);

impl AsmGroupFlags {
    /// The index of the first flag word.
    pub(crate) const FIRST_INDEX: usize = 2;
    /// The largest operand count of a group, and the largest number of a tied group that the parser accepts.
    pub(crate) const FIELD_LIMIT: usize = 0x1fff;

    /// Creates the flags of a group with one operand. If `is_tied`, `data` is the number of the group that it is tied to.
    pub(crate) fn new(kind: usize, data: usize, is_tied: bool) -> AsmGroupFlags {
        AsmGroupFlags((usize::from(is_tied) << 31 | data << 16 | 1 << 3 | kind) as i64)
    }

    /// Returns LLVM's `InlineAsm::Kind`: 1 to 4 for a use, a def, an early-clobber def and a clobber, 5 for an
    /// immediate, and 6 and 7 for memory and a function address.
    pub(crate) fn get_kind(self) -> usize {
        (self.0 & 7) as usize
    }

    pub(crate) fn get_operand_count(self) -> usize {
        (self.0 >> 3) as usize & Self::FIELD_LIMIT
    }

    pub(crate) fn with_operand_count(self, count: usize) -> AsmGroupFlags {
        AsmGroupFlags(self.0 & !((Self::FIELD_LIMIT as i64) << 3) | (count as i64) << 3)
    }

    /// Returns the number of a memory constraint, or of a register class plus 1.
    pub(crate) fn get_data(self) -> usize {
        (self.0 >> 16 & 0x3fff) as usize
    }

    /// Returns the number of the group that this one is tied to.
    pub(crate) fn get_tied_group(self) -> Option<usize> {
        (self.0 >> 31 & 1 != 0).then_some((self.0 >> 16 & 0x7fff) as usize)
    }

    /// Returns true for a register operand that may be replaced by a memory operand.
    pub(crate) fn is_foldable(self) -> bool {
        (1..=3).contains(&self.get_kind()) && self.0 >> 30 & 3 == 1
    }

    /// Returns the class that the group's registers are constrained to.
    pub(crate) fn get_reg_class(self, release: Release) -> Option<RegClass> {
        let has_class = self.get_tied_group().is_none() && self.get_kind() < 5;
        RegClass::from_llvm_number(self.get_data().checked_sub(1).filter(|_| has_class)?, release)
    }
}

impl Instr<'_> {
    /// Iterates over the index and the flags of each operand group of inline assembly.
    pub(crate) fn iter_asm_groups(self) -> impl Iterator<Item = (usize, AsmGroupFlags)> {
        let get_group = move |index: usize| Some((index, AsmGroupFlags(self.operands().get(index)?.as_imm()?)));
        std::iter::successors(get_group(AsmGroupFlags::FIRST_INDEX), move |&(index, flags)| {
            get_group(index + 1 + flags.get_operand_count())
        })
    }
}
