//! Physical registers, subregister indices and register classes.

use std::ops::Range;

use super::tables::{
    ALLOCATABLE_CLASSES, CLASS_SET_ROWS, CLASS_SETS, CLASS_SOURCE_NAMES, CLASSES, REG_MASK_UNITS, REGS, REGS_BY_UNITS,
    SUB_REG_BY_HALVES, SUB_REG_CLASS_ROWS, SUB_REG_CLASSES, SUB_REG_NAMES, SUB_REGS, SUBCLASSES,
};
use super::{PhysReg, RegClass, RegMask, Release, SubReg, reg};

/// A register file.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum RegFile {
    /// SGPRs and the special registers: one value per wave.
    Scalar,
    /// VGPRs: one value per lane.
    Vector,
    /// AGPRs: one value per lane, for matrix instructions.
    Accumulator,
}

impl PhysReg {
    /// `$noreg`.
    pub const NONE: PhysReg = PhysReg(0);

    /// Returns the register units, low bits first. A unit is 16 bits of a general-purpose register, or all of a
    /// register without subregisters, such as SCC. An SGPR tuple that extends into VCC has none, and is not a valid operand.
    #[inline]
    pub fn get_units(self) -> Range<usize> {
        let first = REGS.read_field(self.index(), 0, 2) as usize;
        first..first + REGS.read_field(self.index(), 2, 1) as usize
    }

    /// Returns the register that covers exactly `units`.
    pub fn from_units(units: Range<usize>) -> Option<PhysReg> {
        let key = (units.start << 8 | units.len().min(0xff)) as u64;
        let row = REGS_BY_UNITS.find_lower_bound(2, key);
        (row < REGS_BY_UNITS.len() && REGS_BY_UNITS.read_field(row, 2, 3) == key)
            .then(|| PhysReg(REGS_BY_UNITS.read_field(row, 0, 2) as u16))
    }

    /// Returns the tuple of `dwords` registers that starts at register `first` of `file`, if it exists.
    pub fn from_file_index(file: RegFile, first: usize, dwords: usize) -> Option<PhysReg> {
        let (base_reg, count) = file.get_base_and_count();
        let start = base_reg.get_units().start + 2 * first;
        Self::from_units(start..start + 2 * dwords).filter(|_| first + dwords <= count)
    }

    /// Returns the file and the index of the first register, for a general-purpose register or tuple.
    #[inline]
    pub fn get_file_and_index(self) -> Option<(RegFile, usize)> {
        [RegFile::Scalar, RegFile::Vector, RegFile::Accumulator].into_iter().find_map(|file| {
            let (base_reg, count) = file.get_base_and_count();
            let number = self.get_units().start.checked_sub(base_reg.get_units().start)? / 2;
            (number < count).then_some((file, number))
        })
    }

    /// Returns true if the two registers have a unit in common.
    #[inline]
    pub fn overlaps_reg(self, other: PhysReg) -> bool {
        let (lhs, rhs) = (self.get_units(), other.get_units());
        lhs.start < rhs.end && rhs.start < lhs.end
    }

    /// Returns true if `other` is this register or one of its subregisters.
    #[inline]
    pub fn covers_reg(self, other: PhysReg) -> bool {
        let (lhs, rhs) = (self.get_units(), other.get_units());
        lhs.start <= rhs.start && rhs.end <= lhs.end && !rhs.is_empty()
    }

    /// Returns the subregister `sub`, if it exists.
    pub fn get_sub_reg(self, sub: SubReg) -> Option<PhysReg> {
        if sub.is_none() {
            return Some(self);
        }
        let start = self.get_units().start + sub.get_bit_offset() as usize / 16;
        Self::from_units(start..start + sub.get_bit_width() as usize / 16)
            .filter(|&sub_reg| sub_reg != self && self.covers_reg(sub_reg))
    }

    /// Returns the register's base class, as LLVM's `getPhysRegBaseClass` does.
    #[inline]
    pub fn get_base_class(self) -> Option<RegClass> {
        (REGS.read_field(self.index(), 3, 2) as u16).checked_sub(1).map(RegClass)
    }

    /// Returns true if a register class contains both this register and `other`.
    pub fn shares_class_with(self, other: PhysReg, release: Release) -> bool {
        let [lhs, rhs] = [self, other].map(|reg| CLASS_SET_ROWS.get(reg.get_row(release)) as usize);
        (0..CLASS_SETS.words).any(|word| CLASS_SETS.get_word(lhs, word) & CLASS_SETS.get_word(rhs, word) != 0)
    }

    /// Returns the size in bits.
    #[inline]
    pub fn get_bit_width(self) -> u32 {
        self.get_base_class().map_or(16 * self.get_units().len() as u32, RegClass::get_bit_width)
    }

    /// Returns true for a register that is reserved in every function, such as EXEC, M0 and MODE.
    #[inline]
    pub fn is_always_reserved(self) -> bool {
        REGS.read_field(self.index(), 5, 1) & 1 != 0
    }

    /// Returns true for a source such as `$src_vccz`, which is computed from SCC, VCC or EXEC but overlaps none of them.
    #[inline]
    pub fn is_status_source(self) -> bool {
        [reg::SRC_SCC, reg::SRC_VCCZ, reg::SRC_EXECZ].into_iter().any(|source| self.overlaps_reg(source))
    }

    /// Returns true if the register's value is constant.
    #[inline]
    pub fn is_constant(self) -> bool {
        REGS.read_field(self.index(), 5, 1) & 2 != 0
    }
}

impl RegFile {
    /// Returns the file's first register and its register count.
    #[inline]
    const fn get_base_and_count(self) -> (PhysReg, usize) {
        match self {
            RegFile::Scalar => (reg::SGPR0, 106),
            RegFile::Vector => (reg::VGPR0, 1024),
            RegFile::Accumulator => (reg::AGPR0, 256),
        }
    }
}

impl SubReg {
    /// The full register.
    pub const NONE: SubReg = SubReg(0);

    /// Returns true if the index denotes the full register.
    #[inline]
    pub fn is_none(self) -> bool {
        self == Self::NONE
    }

    /// Returns the offset of the lowest bit.
    #[inline]
    pub fn get_bit_offset(self) -> u32 {
        SUB_REGS.read_field(self.index(), 0, 2) as u32
    }

    /// Returns the size in bits, or 0 for the full register.
    #[inline]
    pub fn get_bit_width(self) -> u32 {
        SUB_REGS.read_field(self.index(), 2, 2) as u32
    }

    /// Returns the subregister index that covers `bits` bits starting at bit `offset`.
    #[inline]
    pub fn from_bit_range(offset: u32, bits: u32) -> Option<SubReg> {
        let is_valid =
            offset.is_multiple_of(16) && bits.is_multiple_of(16) && offset < 1024 && (16..=1024).contains(&bits);
        is_valid
            .then(|| SubReg(SUB_REG_BY_HALVES.get((offset / 16 * 64 + bits / 16 - 1) as usize) as u16))
            .filter(|sub| !sub.is_none())
    }

    /// Returns the subregister index of dword `index` of a tuple. Panics if `index` is 32 or more.
    #[inline]
    pub fn from_dword_index(index: u32) -> SubReg {
        Self::from_bit_range(32 * index, 32).expect("a tuple has at most 32 registers")
    }

    /// Returns the index of subregister `inner` of this subregister, or `None` if `inner` is out of range.
    #[inline]
    pub fn compose_with(self, inner: SubReg) -> Option<SubReg> {
        match (self, inner) {
            (Self::NONE, only) | (only, Self::NONE) => Some(only),
            _ => Self::from_bit_range(self.get_bit_offset() + inner.get_bit_offset(), inner.get_bit_width())
                .filter(|_| inner.get_bit_offset() + inner.get_bit_width() <= self.get_bit_width()),
        }
    }

    /// Returns a mask with one bit for each 16 bits covered, or all ones for the full register.
    #[inline]
    pub fn get_lane_mask(self) -> u64 {
        if self.is_none() {
            u64::MAX
        } else {
            u64::MAX >> (64 - (self.get_bit_width() / 16).clamp(1, 64)) << (self.get_bit_offset() / 16 % 64)
        }
    }
}

impl RegClass {
    /// Returns the size of the class's registers in bits.
    #[inline]
    pub fn get_bit_width(self) -> u32 {
        CLASSES.read_field(self.index(), 0, 2) as u32
    }

    /// Returns true if a virtual register may have this class.
    #[inline]
    pub fn is_allocatable(self, release: Release) -> bool {
        ALLOCATABLE_CLASSES.get(self.get_row(release)) != 0
    }

    /// Returns the mixed-case TableGen name, which the comments on inline assembly operands use.
    pub fn get_tablegen_name(self) -> &'static str {
        CLASS_SOURCE_NAMES.get(self.index())
    }

    #[inline]
    fn get_file_mask(self) -> u64 {
        CLASSES.read_field(self.index(), 2, 1)
    }

    /// Returns true if any register of the class is in `file`.
    #[inline]
    pub fn has_regs_in_file(self, file: RegFile) -> bool {
        self.get_file_mask() >> file as u32 & 1 != 0
    }

    /// Returns the file that contains all registers of the class, if there is one.
    #[inline]
    pub fn get_reg_file(self) -> Option<RegFile> {
        match self.get_file_mask() {
            1 => Some(RegFile::Scalar),
            2 => Some(RegFile::Vector),
            4 => Some(RegFile::Accumulator),
            _ => None,
        }
    }

    /// Returns true if the class contains only scalar registers.
    #[inline]
    pub fn is_sgpr(self) -> bool {
        self.get_reg_file() == Some(RegFile::Scalar)
    }

    /// Returns true if the class contains only VGPRs.
    #[inline]
    pub fn is_vgpr(self) -> bool {
        self.get_reg_file() == Some(RegFile::Vector)
    }

    /// Returns true if the class contains only AGPRs.
    #[inline]
    pub fn is_agpr(self) -> bool {
        self.get_reg_file() == Some(RegFile::Accumulator)
    }

    /// Returns true if the class contains a VGPR or an AGPR.
    #[inline]
    pub fn has_vector_regs(self) -> bool {
        self.has_regs_in_file(RegFile::Vector) || self.has_regs_in_file(RegFile::Accumulator)
    }

    /// Returns true if the class contains `reg`.
    #[inline]
    pub fn contains_reg(self, reg: PhysReg, release: Release) -> bool {
        CLASS_SETS.contains(CLASS_SET_ROWS.get(reg.get_row(release)) as usize, self.index())
    }

    /// Returns true if `other` is this class or one of its subclasses.
    #[inline]
    pub fn has_subclass_eq(self, other: RegClass, release: Release) -> bool {
        other.get_llvm_number(release).is_some_and(|number| SUBCLASSES.contains(self.get_row(release), number))
    }

    /// Iterates over the subclasses in common with `other` in LLVM's topological order, which puts the largest first.
    /// The columns of `SUBCLASSES` are LLVM's class numbers for that purpose.
    fn iter_common_subclasses(self, other: RegClass, release: Release) -> impl Iterator<Item = RegClass> {
        let rows = [self, other].map(|class| class.get_row(release));
        (0..SUBCLASSES.words).flat_map(move |word| {
            let shared = SUBCLASSES.get_word(rows[0], word) & SUBCLASSES.get_word(rows[1], word);
            std::iter::successors(Some(shared), |bits| Some(bits & bits.wrapping_sub(1)))
                .take_while(|&bits| bits != 0)
                .filter_map(move |bits| RegClass::from_llvm_number(64 * word + bits.trailing_zeros() as usize, release))
        })
    }

    /// Iterates over the class and its subclasses, largest first.
    pub fn iter_subclasses(self, release: Release) -> impl Iterator<Item = RegClass> {
        self.iter_common_subclasses(self, release)
    }

    /// Returns the largest common subclass of this class and `other`.
    #[inline]
    pub fn get_common_subclass(self, other: RegClass, release: Release) -> Option<RegClass> {
        if self == other { Some(self) } else { self.iter_common_subclasses(other, release).next() }
    }

    /// Returns the largest allocatable subclass, which may be the class itself.
    #[inline]
    pub fn get_allocatable_class(self, release: Release) -> Option<RegClass> {
        let is_allocatable = |class: &RegClass| class.is_allocatable(release);
        Some(self).filter(is_allocatable).or_else(|| self.iter_subclasses(release).find(is_allocatable))
    }

    /// Returns the largest allocatable class that is a subclass of both this class and `other`.
    #[inline]
    pub fn get_allocatable_common_subclass(self, other: RegClass, release: Release) -> Option<RegClass> {
        self.get_common_subclass(other, release)?.get_allocatable_class(release)
    }

    #[inline]
    fn get_sub_reg_entry(self, sub: SubReg, release: Release) -> u16 {
        let row = SUB_REG_CLASS_ROWS.get(self.get_row(release)) as usize;
        SUB_REG_CLASSES.get(row * SUB_REG_NAMES.len() + sub.index()) as u16
    }

    /// Returns the class of subregister `sub` of the class's registers.
    #[inline]
    pub fn get_sub_reg_class(self, sub: SubReg, release: Release) -> Option<RegClass> {
        if sub.is_none() {
            Some(self)
        } else {
            (self.get_sub_reg_entry(sub, release) >> 1).checked_sub(1).map(RegClass)
        }
    }

    /// Returns true if every register of the class has subregister `sub`.
    #[inline]
    pub fn supports_sub_reg(self, sub: SubReg, release: Release) -> bool {
        sub.is_none() || self.get_sub_reg_entry(sub, release) & 1 != 0
    }

    /// Returns the largest subclass whose `sub` subregisters are all in `sub_reg_class`.
    pub fn get_matching_super_class(self, sub: SubReg, sub_reg_class: RegClass, release: Release) -> Option<RegClass> {
        if sub.is_none() {
            return self.get_common_subclass(sub_reg_class, release);
        }
        let is_match = |sub_class| sub_reg_class.has_subclass_eq(sub_class, release);
        self.iter_subclasses(release).find(|class| {
            class.supports_sub_reg(sub, release) && class.get_sub_reg_class(sub, release).is_some_and(is_match)
        })
    }
}

impl RegMask {
    /// Returns true if a call preserves the register unit `unit`.
    #[inline]
    pub fn preserves_unit(self, unit: usize) -> bool {
        REG_MASK_UNITS.contains(self.index(), unit)
    }

    /// Returns a bit mask of the preserved units in `64 * word..64 * (word + 1)`.
    #[inline]
    pub fn get_preserved_word(self, word: usize) -> u64 {
        REG_MASK_UNITS.get_word(self.index(), word)
    }
}
