//! The register operations over which data movement is written once, for the interpreter and the prover.

use std::cmp::Ordering;

use smallvec::SmallVec;

use crate::equivalence::interpreter::decode::slots::iter_other_defs;
use crate::equivalence::interpreter::decode::storage::{RegisterKind, RegisterStorage, classify_phys_reg};
use crate::semantics::Signedness;
use crate::target::reg;
use crate::{Function, Instr, Operand, Reg, RegOperand, VReg};

/// The words of a register or operand, least significant first. Bits above its width are zero.
pub(crate) type Words<R> = SmallVec<<R as RegisterAccess>::Word, 2>;

/// A register file whose words are concrete or symbolic. Reads and writes apply to the active lanes.
pub(crate) trait RegisterAccess {
    /// 32 bits in each lane.
    type Word: Clone;

    fn get_function(&self) -> &Function;

    fn get_storage(&self, vreg: VReg) -> RegisterStorage;

    /// Returns the low `bits` bits of `value` in every lane.
    fn make_constant(&mut self, value: u128, bits: u32) -> Words<Self>;

    /// Returns an undefined value of `bits` bits.
    fn make_undef(&mut self, bits: u32) -> Words<Self>;

    /// Returns the `bits` bits of `words` that start at bit `offset`. Bits beyond the end of `words` are undefined.
    fn extract_bits(&mut self, words: &[Self::Word], offset: u32, bits: u32) -> Words<Self>;

    /// Replaces the `bits` bits of `words` that start at bit `offset`. Bits beyond the end of `words` are dropped.
    fn insert_bits(&mut self, words: &mut [Self::Word], offset: u32, bits: u32, inserted: &[Self::Word]);

    /// Extends the `from_bits`-bit `value` to `to_bits` bits, which must be more.
    fn extend_value(&mut self, value: Words<Self>, sign: Signedness, from_bits: u32, to_bits: u32) -> Words<Self>;

    /// Returns the `bits`-bit value of an operand that is not a register.
    fn read_constant_operand(&mut self, operand: Operand, bits: u32) -> Words<Self>;

    /// Returns the value of `operand`. Each lane reads its own value, even from an SGPR.
    fn read_register_per_lane(&mut self, operand: RegOperand) -> Words<Self>;

    /// Returns the value of `operand` for an instruction that may read an SGPR from any active lane.
    fn read_register(&mut self, operand: RegOperand) -> Words<Self>;

    /// Returns the value of a source operand of a machine instruction. A non-register operand has `bits` bits.
    fn read_operand(&mut self, operand: Operand, bits: u32) -> Words<Self>;

    /// Returns the value of `word` in the first active lane.
    fn read_first_lane(&mut self, word: &Self::Word) -> Self::Word;

    /// Reads `source` for a copy to a register of `target_kind`. A vector-to-scalar copy defines only the active lanes.
    fn read_copy_source(&mut self, source: RegOperand, target_kind: RegisterKind) -> Words<Self>;

    /// Returns the value that a copy from `source` writes to `target`.
    fn evaluate_copy(&mut self, target: RegOperand, source: RegOperand) -> Words<Self>;

    /// Returns the value of `source`, which is poison unless it is the extension of its low `bits` bits.
    fn evaluate_assert_ext(&mut self, source: RegOperand, sign: Signedness, bits: u32) -> Words<Self>;

    /// Returns `value`, which the active lanes read from `operand`, as the DPP instruction `instr` permutes it.
    fn permute_dpp_source(&mut self, instr: Instr, operand: Operand, value: Words<Self>) -> Words<Self>;

    /// Writes `value`, which has the width of `operand`.
    fn write_active_lanes(&mut self, operand: RegOperand, value: Words<Self>);

    /// Makes `def` undefined.
    fn clobber_def(&mut self, def: RegOperand);

    fn get_register_kind(&self, reg: Reg) -> RegisterKind {
        match reg {
            Reg::Virtual(vreg) => self.get_storage(vreg).kind,
            Reg::Physical(reg) => classify_phys_reg(reg),
        }
    }

    /// Returns the width of `operand` in bits.
    fn get_operand_bits(&self, operand: RegOperand) -> u32 {
        match operand.reg {
            Reg::Virtual(vreg) if operand.sub.is_none() => self.get_storage(vreg).bits,
            Reg::Virtual(_) => operand.sub.get_bit_width(),
            Reg::Physical(reg::SCC) => 1,
            Reg::Physical(reg) => reg.get_bit_width().max(16),
        }
    }

    fn read_operand_or_undef(&mut self, operand: Option<Operand>, bits: u32) -> Words<Self> {
        operand.map(|operand| self.read_operand(operand, bits)).unwrap_or_else(|| self.make_undef(bits))
    }

    /// Truncates `value`, or extends it with undefined bits.
    fn resize_value(&mut self, value: Words<Self>, from_bits: u32, to_bits: u32) -> Words<Self> {
        match from_bits.cmp(&to_bits) {
            Ordering::Equal => value,
            Ordering::Greater => self.extract_bits(&value, 0, to_bits),
            Ordering::Less => {
                let mut full_value = self.make_undef(to_bits);
                self.insert_bits(&mut full_value, 0, from_bits, &value);
                full_value
            }
        }
    }

    /// Writes the `bits`-bit `value` to `operand`. Any higher bits of the register become undefined.
    fn write_register(&mut self, operand: RegOperand, value: Words<Self>, bits: u32) {
        let value = self.resize_value(value, bits, self.get_operand_bits(operand));
        self.write_active_lanes(operand, value);
    }

    /// Makes the defs of `instr` undefined, except wave state and those whose operand index is in `written`.
    fn clobber_other_defs(&mut self, instr: Instr, written: &[Option<usize>]) {
        iter_other_defs(instr, written).for_each(|def| self.clobber_def(def));
    }
}
