//! The operands of an opcode in one release, the counterpart of LLVM's `MCInstrDesc`.

use std::fmt;
use std::ops::Deref;

use super::tables::{
    DESCRIPTORS, IMPLICIT_REGS, OPERAND_KINDS, OPERAND_NAME_POSITIONS, OPERANDS, RELATION_STARTS, RELATIONS,
};
use super::{OpName, Opcode, OperandKind, PhysReg, Relation, Release, op};

impl OpName {
    /// The source operands of an ALU instruction, in order.
    pub const SOURCES: [OpName; 3] = [OpName::Src0, OpName::Src1, OpName::Src2];
    /// The modifiers of each of [`SOURCES`](Self::SOURCES).
    pub const SOURCE_MODIFIERS: [OpName; 3] = [OpName::Src0Modifiers, OpName::Src1Modifiers, OpName::Src2Modifiers];

    /// Returns the index of the name among the operand names in the tables, in order of first occurrence. The
    /// interpreter seeds the results of opaque instructions with it.
    #[inline]
    pub fn get_position(self) -> usize {
        OPERAND_NAME_POSITIONS.get(self as usize) as usize
    }
}

/// Formats LLVM's name of the operand, such as `src0_modifiers`.
impl fmt::Display for OpName {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        format!("{self:?}").char_indices().try_for_each(|(index, letter)| {
            write!(formatter, "{}{}", if index > 0 && letter.is_uppercase() { "_" } else { "" }, letter.to_lowercase())
        })
    }
}

/// The descriptor of an explicit operand.
#[derive(Clone, Copy, Debug)]
pub struct OperandInfo(pub(super) usize);

impl OperandInfo {
    /// Returns the operand's name, or `None` if [`OpName`] has no variant for it.
    #[inline]
    pub fn get_name(self) -> Option<OpName> {
        OpName::ALL.get(OPERANDS.read_field(self.0, 0, 1) as usize).copied()
    }

    /// Returns the kind of value that the operand accepts.
    #[inline]
    pub fn get_kind(self) -> OperandKind {
        OPERAND_KINDS[OPERANDS.read_field(self.0, 1, 1) as usize]
    }

    /// Returns the index of the def that the operand is tied to.
    #[inline]
    pub fn get_tied_def(self) -> Option<usize> {
        Some(OPERANDS.read_field(self.0, 4, 1) as usize).filter(|&def| def != 0xff)
    }

    /// Returns true for a def that is written before the uses are read.
    #[inline]
    pub fn is_early_clobber(self) -> bool {
        OPERANDS.read_field(self.0, 5, 1) != 0
    }
}

/// An opcode as one release defines it. It dereferences to the [`Opcode`], and has no operands if the release lacks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct InstrDesc {
    opcode: Opcode,
    release: Release,
}

impl Opcode {
    /// Returns the descriptor of the opcode in `release`.
    #[inline]
    pub fn get_desc(self, release: Release) -> InstrDesc {
        InstrDesc { opcode: self, release }
    }
}

impl Deref for InstrDesc {
    type Target = Opcode;

    #[inline]
    fn deref(&self) -> &Opcode {
        &self.opcode
    }
}

impl InstrDesc {
    /// Returns the opcode.
    #[inline]
    pub fn opcode(self) -> Opcode {
        self.opcode
    }

    /// Returns the release.
    #[inline]
    pub fn release(self) -> Release {
        self.release
    }

    /// Returns a dense index of the opcode and the release, for a table.
    #[inline]
    pub fn get_table_index(self) -> usize {
        self.opcode.get_row(self.release)
    }

    #[inline(always)]
    fn read_field(self, start: usize, length: usize) -> usize {
        DESCRIPTORS.read_field(self.get_table_index(), start, length) as usize
    }

    /// Returns the number of explicit operands, including defs. A variadic instruction may have more.
    #[inline]
    pub fn get_operand_count(self) -> usize {
        self.read_field(2, 1)
    }

    /// Returns the number of explicit and implicit operands.
    #[inline]
    pub fn get_total_operand_count(self) -> usize {
        self.get_operand_count() + self.iter_implicit_defs().len() + self.iter_implicit_uses().len()
    }

    /// Returns the number of explicit defs, which are the first operands.
    #[inline]
    pub fn get_def_count(self) -> usize {
        self.read_field(3, 1)
    }

    /// Iterates over the descriptors of the explicit operands.
    #[inline]
    pub fn iter_operands(self) -> impl ExactSizeIterator<Item = OperandInfo> + Clone {
        let start = self.read_field(0, 2);
        (start..start + self.get_operand_count()).map(OperandInfo)
    }

    /// Returns the descriptor of the explicit operand at `index`.
    #[inline]
    pub fn get_operand_info(self, index: usize) -> Option<OperandInfo> {
        (index < self.get_operand_count()).then(|| OperandInfo(self.read_field(0, 2) + index))
    }

    /// Returns the index of the operand `name`.
    #[inline]
    pub fn get_operand_index(self, name: OpName) -> Option<usize> {
        self.iter_operands().position(|info| OPERANDS.read_field(info.0, 0, 1) == name as u64)
    }

    /// Returns true if the opcode has the operand `name`.
    #[inline]
    pub fn has_operand(self, name: OpName) -> bool {
        self.get_operand_index(name).is_some()
    }

    #[inline]
    fn iter_implicit_regs(self, start: usize, count: usize) -> impl ExactSizeIterator<Item = PhysReg> + Clone {
        let first = self.read_field(4, 2) + start;
        (first..first + count).map(|index| PhysReg(IMPLICIT_REGS.get(index) as u16))
    }

    /// Iterates over the implicit defs. `$vcc` denotes the subtarget's [`get_vcc`](super::Subtarget::get_vcc).
    #[inline]
    pub fn iter_implicit_defs(self) -> impl ExactSizeIterator<Item = PhysReg> + Clone {
        self.iter_implicit_regs(0, self.read_field(6, 1))
    }

    /// Iterates over the implicit uses. `$vcc` denotes the subtarget's [`get_vcc`](super::Subtarget::get_vcc).
    #[inline]
    pub fn iter_implicit_uses(self) -> impl ExactSizeIterator<Item = PhysReg> + Clone {
        self.iter_implicit_regs(self.read_field(6, 1), self.read_field(7, 1))
    }

    /// Returns the opcode's row of `AVAILABILITY`.
    #[inline]
    pub(super) fn get_availability_row(self) -> usize {
        self.read_field(8, 2)
    }

    /// Returns the encoded size in bytes without a literal, or 0 if it is unknown.
    #[inline]
    pub fn get_base_size(self) -> usize {
        self.read_field(10, 1)
    }

    /// Returns the opcode that `relation` maps this one to.
    #[inline]
    pub fn get_related_opcode(self, relation: Relation) -> Option<Opcode> {
        let index = self.get_table_index();
        (RELATION_STARTS.get(index) as usize..RELATION_STARTS.get(index + 1) as usize)
            .find(|&row| RELATIONS.read_field(row, 0, 1) == relation as u64)
            .map(|row| Opcode(RELATIONS.read_field(row, 1, 2) as u16))
    }

    /// Returns true if an immediate at `index` is a subregister index.
    #[inline]
    pub fn is_sub_reg_index_operand(self, index: usize) -> bool {
        match self.opcode {
            op::REG_SEQUENCE => index > 1 && index.is_multiple_of(2),
            op::EXTRACT_SUBREG | op::INSERT_SUBREG | op::SUBREG_TO_REG => index + 1 == self.get_operand_count(),
            _ => false,
        }
    }
}
