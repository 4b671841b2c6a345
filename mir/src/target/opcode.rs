//! The properties of an opcode that are the same in every release.

use super::tables::{FLAG_SETS, OPCODES};
use super::{Family, Flag, Opcode, op};

impl Opcode {
    #[inline(always)]
    fn read_field(self, start: usize, length: usize) -> usize {
        OPCODES.read_field(self.index(), start, length) as usize
    }

    /// Returns true if the opcode has `flag`. Where releases disagree, the answer is the one that permits fewer
    /// transformations.
    #[inline]
    pub fn has_property(self, flag: Flag) -> bool {
        self.has_any_property(&[flag])
    }

    /// Returns true if the opcode has any of `flags`.
    #[inline(always)]
    pub fn has_any_property(self, flags: &[Flag]) -> bool {
        u128::from_le_bytes(FLAG_SETS.get_bytes(self.read_field(0, 2)))
            & flags.iter().fold(0, |set, &flag| set | 1 << flag as u32)
            != 0
    }

    /// Returns the opcode's family, which is independent of the encoding.
    #[inline]
    pub fn get_family(self) -> Family {
        Family(self.read_field(2, 2) as u16)
    }

    /// Returns true for an opcode that every LLVM target has, such as `COPY`, `PHI` and `G_ADD`.
    #[inline]
    pub fn is_target_independent(self) -> bool {
        self.read_field(4, 1) != 0
    }

    /// Returns true for `PHI` and `G_PHI`.
    #[inline]
    pub fn is_phi(self) -> bool {
        matches!(self, op::PHI | op::G_PHI)
    }

    /// Returns true for a debug instruction.
    #[inline]
    pub fn is_debug(self) -> bool {
        matches!(self, op::DBG_VALUE | op::DBG_VALUE_LIST | op::DBG_INSTR_REF | op::DBG_PHI | op::DBG_LABEL)
    }

    /// Returns true for inline assembly.
    #[inline]
    pub fn is_inline_asm(self) -> bool {
        matches!(self, op::INLINEASM | op::INLINEASM_BR)
    }

    /// Returns true for an image instruction of any generation.
    #[inline]
    pub fn is_image(self) -> bool {
        self.has_any_property(&[Flag::Mimg, Flag::Vimage, Flag::Vsample])
    }

    /// Returns true for a typed or untyped buffer instruction.
    #[inline]
    pub fn is_buffer(self) -> bool {
        self.has_any_property(&[Flag::Mubuf, Flag::Mtbuf])
    }

    /// Returns true for a matrix multiplication, which accesses all lanes regardless of EXEC.
    pub fn is_matrix_operation(self) -> bool {
        self.has_any_property(&[Flag::Mai, Flag::Wmma, Flag::Swmmac]) && !self.name().starts_with("V_ACCVGPR")
    }

    /// Returns true if the hardware also reads the destination, for which the instruction has no source operand.
    pub fn has_hidden_accumulator(self) -> bool {
        self.get_family() == super::family::V_PK_FMAC_F16
    }

    /// Returns the ordinary opcode of a mask update that is a terminator only so that nothing is inserted after it.
    pub fn get_non_terminator_form(self) -> Option<Opcode> {
        Opcode::from_name(self.name().strip_suffix("_term")?)
    }
}
