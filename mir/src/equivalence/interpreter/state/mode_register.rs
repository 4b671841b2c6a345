//! The MODE register, which controls rounding and denormals.

use super::input_source::InputSource;
use crate::equivalence::interpreter::decode::mode_fields::{
    EntryMode, FLOAT_CONTROLS, apply_float_mode, get_rounding_offset,
};
use crate::equivalence::interpreter::decode::program::Program;
use crate::equivalence::interpreter::inputs::Input;
use crate::equivalence::interpreter::word::{Shadow, Word, make_word_mask};
use crate::semantics::{Operation, RoundingMode};
use crate::target::{Subtarget, reg};

const MODE_INPUT: Input = Input::Register(reg::MODE);

pub(crate) struct ModeRegister<'a> {
    inputs: &'a InputSource<'a>,
    subtarget: Subtarget,
    value: Word,
    /// The value on entry.
    initial_value: u32,
    /// The value with which the instructions were decoded.
    decoded_value: u32,
}

impl<'a> ModeRegister<'a> {
    /// Returns MODE on entry to `program`. Seed 0 selects the value in the function's attributes.
    pub fn new(program: &Program, inputs: &'a InputSource<'a>, seed: u64) -> Self {
        let EntryMode { value: decoded_value, input_bits } = program.entry_mode;
        let generated = if seed == 0 {
            decoded_value
        } else {
            inputs.generator.generate_undef_bits(reg::MODE.get_position() as u64)
        };
        let input_value = inputs.get_explicit_value(MODE_INPUT).unwrap_or(generated);
        let initial_value = decoded_value & !input_bits | input_value & input_bits;
        let value = Word::new_uniform(initial_value);
        if input_bits & FLOAT_CONTROLS != 0 {
            inputs.track_input(MODE_INPUT, value.clone());
        }
        Self { inputs, subtarget: program.func.subtarget, value, initial_value, decoded_value }
    }

    /// Returns the `width` bits that start at bit `offset`.
    pub fn read_field(&self, offset: u32, width: u32) -> Word {
        self.inputs.track_input(MODE_INPUT, Word::new_uniform(self.initial_value));
        self.value.map_bits_and_shadow(|mode| mode >> offset & make_word_mask(width))
    }

    /// Sets the `width` bits that start at bit `offset` to the low bits of `source`.
    pub fn write_field(&mut self, offset: u32, width: u32, source: &Word) {
        let mask = make_word_mask(width) << offset;
        let field = source.map_bits_and_shadow(|value| value << offset & mask);
        self.value = self.value.map_bits_and_shadow(|mode| mode & !mask).zip_lanes(&field, |rest, field| rest | field);
    }

    /// Replaces the full register with `value`.
    pub fn set_value(&mut self, value: u32) {
        self.value = Word::new_uniform(value);
    }

    /// Returns the value of MODE, if it differs from its value on entry.
    pub fn get_changed_value(&self) -> Option<&Word> {
        (self.value.get_lane(0) != self.initial_value).then_some(&self.value)
    }

    /// Returns true if the float controls are those with which the instructions were decoded.
    #[inline]
    pub fn has_decoded_mode(&self) -> bool {
        (self.value.get_lane(0) ^ self.decoded_value | self.value.shadow.undefined_bits) & FLOAT_CONTROLS == 0
    }

    /// Returns `operation` under the current MODE, and the rounding mode for its result.
    pub fn apply_mode(&self, operation: &Operation) -> (Operation, RoundingMode) {
        let bits = self.value.get_lane(0);
        let field = bits >> get_rounding_offset(operation) & 3;
        let rounding =
            [RoundingMode::NearestEven, RoundingMode::Ceil, RoundingMode::Floor, RoundingMode::Trunc][field as usize];
        (apply_float_mode(operation, bits, &self.subtarget), rounding)
    }

    /// Returns the float controls, as a source of an instruction that depends on them.
    pub fn get_float_controls(&self) -> Word {
        let controls = self.value.map_bits_and_shadow(|mode| mode & FLOAT_CONTROLS);
        let shadow = Shadow { taint: 0, ..controls.shadow.propagate_to_all_bits() };
        controls.with_shadow(shadow)
    }
}
