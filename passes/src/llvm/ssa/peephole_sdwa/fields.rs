//! The bit fields that SDWA can select.

use mir::Instr;
use mir::semantics::decode_sdwa_selector;
use mir::target::OpName;

/// The values of `dst_unused`.
pub(super) const UNUSED_PAD: i64 = 0;
pub(super) const UNUSED_PRESERVE: i64 = 2;

/// A byte, a half or all of a dword.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Field {
    pub(super) offset: u32,
    pub(super) width: u32,
}

impl Field {
    pub(super) const DWORD: Field = Field { offset: 0, width: 32 };
    pub(super) const LOW_HALF: Field = Field { offset: 0, width: 16 };
    pub(super) const HIGH_HALF: Field = Field { offset: 16, width: 16 };

    /// Returns the field with `offset` and `width` in bits, if it is a byte or a half.
    pub(super) fn new(offset: u32, width: u32) -> Option<Field> {
        (matches!(width, 8 | 16) && offset < 32 && offset.is_multiple_of(width)).then_some(Field { offset, width })
    }

    pub(super) fn from_selector(selector: i64) -> Option<Field> {
        decode_sdwa_selector(selector).map(|(offset, width)| Field { offset, width })
    }

    /// Returns the field that the selector operand `name` of `instr` selects. Without that operand, it is the dword.
    pub(super) fn from_operand(instr: Instr, name: OpName) -> Option<Field> {
        instr.get_named_operand(name).map_or(Some(Field::DWORD), |selector| Field::from_selector(selector.as_imm()?))
    }

    pub(super) fn get_selector(self) -> i64 {
        (0..).find(|&selector| Field::from_selector(selector) == Some(self)).expect("each field has a selector")
    }

    pub(super) fn overlaps_field(self, other: Field) -> bool {
        self.offset < other.offset + other.width && other.offset < self.offset + self.width
    }

    /// Returns the field of the original dword that `outer` selects after `self` has been extracted to the low bits.
    /// Returns `None` if `outer` includes extension bits, unless it is the dword.
    pub(super) fn compose_with(self, outer: Field) -> Option<Field> {
        match outer {
            Field::DWORD => Some(self),
            _ if outer.offset + outer.width > self.width => None,
            // llc does not compose this case.
            _ if self.width == 8 && self.offset > 0 => None,
            _ => Some(Field { offset: self.offset + outer.offset, ..outer }),
        }
    }
}
