//! Operands.

use super::{BlockId, FloatKind, Predicate, StringId, VReg};
use crate::target::{OperandFlag, PhysReg, RegMask, Release, SubReg};

/// A virtual or physical register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reg {
    /// `%0`.
    Virtual(VReg),
    /// `$vgpr0`, or `$noreg`.
    Physical(PhysReg),
}

impl Reg {
    /// Returns the register if it is virtual.
    #[inline]
    pub fn as_vreg(self) -> Option<VReg> {
        if let Reg::Virtual(vreg) = self { Some(vreg) } else { None }
    }

    /// Returns the register if it is physical and not `$noreg`.
    #[inline]
    pub fn as_phys_reg(self) -> Option<PhysReg> {
        if let Reg::Physical(reg) = self { Some(reg).filter(|&reg| reg != PhysReg::NONE) } else { None }
    }

    /// Returns true for the same virtual register, or for physical registers with a unit in common.
    #[inline]
    pub fn overlaps_reg(self, other: Reg) -> bool {
        match (self, other) {
            (Reg::Physical(lhs), Reg::Physical(rhs)) => lhs.overlaps_reg(rhs),
            _ => self == other,
        }
    }
}

bitflags::bitflags! {
    /// The flags of a register operand.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct RegFlags: u16 {
        /// The operand is a def.
        const DEF = 1 << 0;
        /// The operand is not encoded in the instruction.
        const IMPLICIT = 1 << 1;
        /// The defined value is unused.
        const DEAD = 1 << 2;
        /// This is the last use of the value.
        const KILL = 1 << 3;
        /// On a use, the value is undefined. On a subregister def, the other subregisters become undefined.
        const UNDEF = 1 << 4;
        /// The value is defined inside the bundle.
        const INTERNAL = 1 << 5;
        /// The def is written before the uses are read.
        const EARLY_CLOBBER = 1 << 6;
        /// A pass may substitute another physical register.
        const RENAMABLE = 1 << 7;
    }
}

/// A register operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct RegOperand {
    /// The register.
    pub reg: Reg,
    /// The subregister index, for a virtual register.
    pub sub: SubReg,
    /// The operand flags.
    pub flags: RegFlags,
    /// The `N` of `(tied-def N)`. [`Instr::find_tied_def`](super::Instr::find_tied_def) also covers the ties in the
    /// descriptor.
    pub tied: Option<u8>,
}

impl RegOperand {
    /// Creates a use of the full register `reg`.
    #[inline]
    pub fn new(reg: impl Into<Reg>) -> RegOperand {
        RegOperand { reg: reg.into(), sub: SubReg::NONE, flags: RegFlags::empty(), tied: None }
    }

    /// Returns the operand with `flags` set.
    #[inline]
    pub fn with_flags(self, flags: RegFlags) -> RegOperand {
        RegOperand { flags: self.flags | flags, ..self }
    }

    /// Returns the operand with `flags` cleared.
    #[inline]
    pub fn without_flags(self, flags: RegFlags) -> RegOperand {
        RegOperand { flags: self.flags - flags, ..self }
    }

    /// Returns a use of the same register and subregister for another instruction. An `undef` use stays `undef`.
    #[inline]
    pub fn as_use(self) -> RegOperand {
        let undef = if self.is_def() { RegFlags::empty() } else { RegFlags::UNDEF };
        RegOperand { flags: self.flags & (undef | RegFlags::RENAMABLE), tied: None, ..self }
    }

    /// Returns the operand for subregister `sub` of this operand, if it exists.
    pub fn get_sub_reg(self, sub: SubReg) -> Option<RegOperand> {
        Some(match self.reg {
            Reg::Virtual(_) => RegOperand { sub: self.sub.compose_with(sub)?, ..self },
            Reg::Physical(reg) => RegOperand { reg: reg.get_sub_reg(sub)?.into(), ..self },
        })
    }

    /// Returns true if both operands have the same register and subregister index.
    #[inline]
    pub fn is_same_as(self, other: RegOperand) -> bool {
        self.reg == other.reg && self.sub == other.sub
    }

    /// Returns the register if it is virtual and the operand has no subregister index.
    #[inline]
    pub fn as_full_vreg(self) -> Option<VReg> {
        self.reg.as_vreg().filter(|_| self.sub.is_none())
    }

    /// Returns true if the operand has all of `flags`.
    #[inline]
    pub fn has_flags(self, flags: RegFlags) -> bool {
        self.flags.contains(flags)
    }

    /// Returns true if the operand is a def.
    #[inline]
    pub fn is_def(self) -> bool {
        self.has_flags(RegFlags::DEF)
    }

    /// Returns true for a use or a subregister def, unless it is `undef` or `internal`.
    #[inline]
    pub fn reads_reg(self) -> bool {
        !self.flags.intersects(RegFlags::UNDEF | RegFlags::INTERNAL) && (!self.is_def() || !self.sub.is_none())
    }
}

/// What a symbol operand refers to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SymbolKind {
    /// `@name`.
    Global,
    /// `&name`, which is also the form of an inline assembly string.
    External,
    /// `<mcsymbol name>`.
    Label,
    /// `blockaddress(...)`.
    BlockAddress,
    /// `target-index(...)`.
    TargetIndex,
    /// `%const.N` or `%jump-table.N`.
    Table,
}

/// An object in the stack frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FrameIndex {
    /// `%stack.N`, an index into [`MachineFunctionInfo::stack`](super::MachineFunctionInfo::stack).
    Local(u32),
    /// `%fixed-stack.N`.
    Fixed(u32),
}

/// An operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Operand {
    /// A register.
    Reg(RegOperand),
    /// An immediate, which may be LLVM's number of a subregister index or the bits of a floating-point value.
    Imm(i64),
    /// An immediate with `target-flags`, which a relocation replaces.
    FlaggedImm(OperandFlag, i64),
    /// A block.
    Block(BlockId),
    /// A typed integer, `i32 7`, sign-extended from `bits`.
    Int {
        /// The width of its type.
        bits: u16,
        /// The value.
        value: i64,
    },
    /// A typed integer that does not fit in 64 bits.
    WideInt {
        /// The width of its type.
        bits: u16,
        /// The value, signed, in decimal.
        digits: StringId,
    },
    /// A typed floating-point constant, as its bits in that format.
    Float(FloatKind, u64),
    /// The address of a stack object.
    Frame(FrameIndex),
    /// An address that is resolved after code generation.
    Symbol {
        /// The kind of symbol.
        kind: SymbolKind,
        /// The relocation.
        flag: Option<OperandFlag>,
        /// The source text, including the sigil.
        text: StringId,
        /// The offset from the symbol.
        offset: i64,
    },
    /// `intpred(...)` or `floatpred(...)`.
    Predicate(Predicate),
    /// `intrinsic(@NAME)`; the string is the name.
    Intrinsic(StringId),
    /// The registers that a call preserves.
    RegMask(RegMask),
    /// The source text of `CustomRegMask(...)`. Analyses assume that it clobbers every register.
    CustomRegMask(StringId),
    /// `shufflemask(...)`; the string is the text between the parentheses.
    ShuffleMask(StringId),
    /// The source text of metadata, a CFI directive or another operand that is opaque to passes.
    Other(StringId),
}

impl Operand {
    /// Returns the register operand, if this is one.
    #[inline]
    pub fn as_reg(self) -> Option<RegOperand> {
        if let Operand::Reg(reg) = self { Some(reg) } else { None }
    }

    /// Returns the operand's virtual register, ignoring any subregister index.
    #[inline]
    pub fn as_vreg(self) -> Option<VReg> {
        self.as_reg()?.reg.as_vreg()
    }

    /// Returns the operand's physical register, unless it is `$noreg`.
    #[inline]
    pub fn as_phys_reg(self) -> Option<PhysReg> {
        self.as_reg()?.reg.as_phys_reg()
    }

    /// Returns the immediate, if this is one.
    #[inline]
    pub fn as_imm(self) -> Option<i64> {
        if let Operand::Imm(value) = self { Some(value) } else { None }
    }

    /// Returns the block, if this is one.
    #[inline]
    pub fn as_block(self) -> Option<BlockId> {
        if let Operand::Block(block) = self { Some(block) } else { None }
    }

    /// Decodes an immediate as a subregister index, as in `REG_SEQUENCE` and `INSERT_SUBREG`.
    #[inline]
    pub fn as_sub_reg_index(self) -> Option<SubReg> {
        SubReg::from_position(self.as_imm()?.try_into().ok()?)
    }

    /// Converts a subregister index immediate from the numbering of `release`. Any other operand is unchanged.
    pub(crate) fn import_sub_reg_index(self, release: Release) -> Operand {
        let number = self.as_imm().and_then(|number| number.try_into().ok());
        number.and_then(|number| SubReg::from_llvm_number(number, release)).map_or(self, Operand::from)
    }

    /// The inverse of [`import_sub_reg_index`](Self::import_sub_reg_index).
    pub(crate) fn export_sub_reg_index(self, release: Release) -> Operand {
        let number = self.as_sub_reg_index().and_then(|sub| sub.get_llvm_number(release));
        number.map_or(self, |number| Operand::Imm(number as i64))
    }

    /// Returns true for an implicit register operand.
    #[inline]
    pub fn is_implicit(self) -> bool {
        self.as_reg().is_some_and(|reg| reg.has_flags(RegFlags::IMPLICIT))
    }

    /// Returns the operand as a source for another instruction; see [`RegOperand::as_use`].
    #[inline]
    pub fn as_use(self) -> Operand {
        self.as_reg().map_or(self, |reg| reg.as_use().into())
    }

    /// Returns true if the operands are equal, ignoring register flags.
    #[inline]
    pub fn is_same_as(self, other: Operand) -> bool {
        match (self, other) {
            (Operand::Reg(lhs), Operand::Reg(rhs)) => lhs.is_same_as(rhs),
            _ => self == other,
        }
    }

    /// Returns true if this operand provides the value of `other`: they are the same, and it is not `undef` unless
    /// `other` is.
    #[inline]
    pub fn can_replace(self, other: Operand) -> bool {
        self.is_same_as(other) && (!self.is_undef() || other.is_undef())
    }

    /// Returns true if the operand is a register with the `undef` flag.
    #[inline]
    pub fn is_undef(self) -> bool {
        self.as_reg().is_some_and(|operand| operand.has_flags(RegFlags::UNDEF))
    }
}

macro_rules! conversions {
    ($($from:ty => $to:ty: $convert:expr;)*) => {$(
        impl From<$from> for $to {
            #[inline]
            fn from(value: $from) -> $to {
                $convert(value)
            }
        }
    )*};
}

conversions! {
    VReg => Reg: Reg::Virtual;
    PhysReg => Reg: Reg::Physical;
    Reg => RegOperand: RegOperand::new;
    VReg => RegOperand: RegOperand::new;
    PhysReg => RegOperand: RegOperand::new;
    RegOperand => Operand: Operand::Reg;
    Reg => Operand: |reg| Operand::Reg(RegOperand::new(reg));
    VReg => Operand: |reg| Operand::Reg(RegOperand::new(reg));
    PhysReg => Operand: |reg| Operand::Reg(RegOperand::new(reg));
    i64 => Operand: Operand::Imm;
    BlockId => Operand: Operand::Block;
    Predicate => Operand: Operand::Predicate;
    SubReg => Operand: |sub: SubReg| Operand::Imm(sub.get_position() as i64);
}
