//! [`RegisterAccess`] on concrete values.

use super::copies::{evaluate_assert_ext, evaluate_copy, read_copy_source};
use super::dpp::permute_dpp_source;
use crate::equivalence::interpreter::decode::storage::{RegisterKind, RegisterStorage};
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{Value, Word, extract_bits, find_first_lane, insert_bits, make_constant};
use crate::semantics::{Signedness, sign_extend};
use crate::{Function, Instr, Operand, RegOperand, VReg};

impl RegisterAccess for RegisterFile<'_> {
    type Word = Word;

    fn get_function(&self) -> &Function {
        self.func
    }

    #[inline]
    fn get_storage(&self, vreg: VReg) -> RegisterStorage {
        self.storage[vreg.index()]
    }

    fn make_constant(&mut self, value: u128, bits: u32) -> Value {
        make_constant(value, bits)
    }

    fn make_undef(&mut self, bits: u32) -> Value {
        self.generate_undef(bits)
    }

    fn extract_bits(&mut self, words: &[Word], offset: u32, bits: u32) -> Value {
        extract_bits(words, offset, bits)
    }

    fn insert_bits(&mut self, words: &mut [Word], offset: u32, bits: u32, inserted: &[Word]) {
        insert_bits(words, offset, bits, inserted);
    }

    fn extend_value(&mut self, mut value: Value, sign: Signedness, from_bits: u32, to_bits: u32) -> Value {
        let mut fill = Word::new_uniform(0);
        if let Some(top) = value.last_mut().filter(|_| sign == Signedness::Signed) {
            *top = top.map_bits_and_shadow(|word| sign_extend(word.into(), (from_bits - 1) % 32 + 1) as u32);
            fill = top.map_bits_and_shadow(|word| ((word as i32) >> 31) as u32);
        }
        value.resize(to_bits.div_ceil(32) as usize, fill);
        extract_bits(&value, 0, to_bits)
    }

    fn read_constant_operand(&mut self, operand: Operand, bits: u32) -> Value {
        make_constant(self.evaluate_constant_operand(operand), bits)
    }

    fn read_register_per_lane(&mut self, operand: RegOperand) -> Value {
        RegisterFile::read_register_per_lane(self, operand)
    }

    fn read_register(&mut self, operand: RegOperand) -> Value {
        RegisterFile::read_register(self, operand)
    }

    fn read_operand(&mut self, operand: Operand, bits: u32) -> Value {
        RegisterFile::read_operand(self, operand, bits)
    }

    fn read_first_lane(&mut self, word: &Word) -> Word {
        word.broadcast_lane(find_first_lane(self.exec))
    }

    fn read_copy_source(&mut self, source: RegOperand, target_kind: RegisterKind) -> Value {
        read_copy_source(self, source, target_kind)
    }

    fn evaluate_copy(&mut self, target: RegOperand, source: RegOperand) -> Value {
        evaluate_copy(self, target, source)
    }

    fn evaluate_assert_ext(&mut self, source: RegOperand, sign: Signedness, bits: u32) -> Value {
        evaluate_assert_ext(self, source, sign, bits)
    }

    fn permute_dpp_source(&mut self, instr: Instr, operand: Operand, value: Value) -> Value {
        permute_dpp_source(self, instr, operand, value)
    }

    fn write_active_lanes(&mut self, operand: RegOperand, value: Value) {
        self.write_lanes(operand, value, self.exec);
    }

    fn clobber_def(&mut self, def: RegOperand) {
        RegisterFile::clobber_def(self, def);
    }
}
