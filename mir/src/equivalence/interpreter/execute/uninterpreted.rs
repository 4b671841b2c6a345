//! Instructions without effects whose semantics are not modeled. Their results are a hash of their sources.

use super::dpp::{get_dpp_enabled_lanes, get_old_operand};
use super::opaque_operands::{
    apply_result_selector, collect_keyed_sources, get_canonical_name, get_max_result_bits, iter_result_defs,
    pack_channels, selects_channels,
};
use crate::Instr;
use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::generator::InputGenerator;
use crate::equivalence::interpreter::hash::{hash_text, mix_bits};
use crate::equivalence::interpreter::state::mode_register::ModeRegister;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{LaneMask, Shadow, Word, build_words, extract_bits, find_first_lane};
use crate::target::{Flag, Intrinsic, IntrinsicUniformity, reg};

/// The state that an uninterpreted instruction accesses.
pub(crate) struct UninterpretedExecutor<'e, 'a> {
    pub registers: &'e mut RegisterFile<'a>,
    pub mode: &'e ModeRegister<'a>,
    pub generator: &'e InputGenerator<'a>,
}

impl UninterpretedExecutor<'_, '_> {
    /// Defines results that are pseudorandom, but equal for equal sources.
    pub fn run_uninterpreted_function(&mut self, instr: Instr) {
        let (hash, mut word_offset) = (self.hash_operation(instr), 0);
        for def in iter_result_defs(instr) {
            let bits = self.registers.get_operand_bits(def);
            let mut value = match selects_channels(instr) {
                true => {
                    let channels = [0, 1, 2, 3].map(|channel| self.generate_result_word(&hash, channel));
                    pack_channels(self.registers, instr, &channels, bits)
                }
                false => build_words(bits, |index| self.generate_result_word(&hash, word_offset + index)),
            };
            word_offset += bits.div_ceil(32);
            value = apply_result_selector(self.registers, instr, value);
            if instr.has_property(Flag::Dpp) {
                let (old, enabled_lanes) = (
                    self.registers.read_operand_or_undef(get_old_operand(instr), 64),
                    get_dpp_enabled_lanes(self.registers, instr),
                );
                value.iter_mut().zip(&old).for_each(|(new, old)| *new = new.blend_lanes(old, enabled_lanes, u32::MAX));
            }
            if self.registers.get_register_kind(def.reg) == RegisterKind::Scalar
                && instr.has_property(Flag::Compare)
                && instr.has_property(Flag::Valu)
            {
                self.registers.write_mask(
                    def,
                    LaneMask::from_condition(&value[0].map_lanes(|word| word & 1))
                        .restrict_to_lanes(self.registers.exec),
                );
                continue;
            }
            if self.registers.get_register_kind(def.reg) == RegisterKind::Scalar && instr.has_property(Flag::Valu) {
                value = value.iter().map(|word| word.broadcast_lane(find_first_lane(self.registers.exec))).collect();
            }
            self.registers.write_register(def, extract_bits(&value, 0, bits.min(get_max_result_bits(instr))), bits);
        }
    }

    /// Returns a hash of the operation and its sources that does not depend on the encoding or the execution unit.
    fn hash_operation(&mut self, instr: Instr) -> Word {
        let mut hash = Word::new_uniform(hash_text(get_canonical_name(instr)) as u32);
        for (key, value) in collect_keyed_sources(self.registers, instr) {
            for (word, index) in value.iter().zip(0..) {
                hash = hash.zip_lanes(word, |hash, word| {
                    hash.wrapping_add(mix_bits(mix_bits(key + index) ^ u64::from(word)) as u32)
                });
            }
        }
        if instr.reads_register(reg::MODE) {
            hash = hash.zip_lanes(&self.mode.get_float_controls(), |hash, mode| {
                hash.wrapping_add(mix_bits(mode.into()) as u32)
            });
        }
        // These instructions read other lanes, so their result depends on EXEC.
        if instr.is_convergent() && instr.opcode().has_any_property(&[Flag::Ds, Flag::Generic]) {
            hash = hash.map_lanes(|hash| hash.wrapping_add(mix_bits(self.registers.exec) as u32));
        }
        let uniformity = instr.get_intrinsic_name().and_then(Intrinsic::from_name).map(Intrinsic::get_uniformity);
        if (instr.has_property(Flag::NeverUniform) || uniformity == Some(IntrinsicUniformity::Divergent))
            && !self.generator.has_uniform_lanes
        {
            hash = hash.zip_lanes(&Word::from_fn(self.registers.all_lanes, |lane| lane as u32), u32::wrapping_add);
        }
        let shadow = Shadow { taint: 0, ..hash.shadow.propagate_to_all_bits() };
        hash.with_shadow(shadow)
    }

    /// Returns word `index` of the arbitrary result of the operation that `hash` identifies.
    fn generate_result_word(&self, hash: &Word, index: u32) -> Word {
        hash.map_lanes(|hash| self.generator.generate_value(u64::from(hash) << 16 | u64::from(index)))
    }
}
