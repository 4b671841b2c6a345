//! The contents of virtual registers, in cells of 32 bits per lane.

use super::input_source::InputSource;
use crate::equivalence::interpreter::decode::storage::{RegisterKind, RegisterStorage};
use crate::equivalence::interpreter::generator::InputGenerator;
use crate::equivalence::interpreter::word::{Shadow, Value, Word, blend_shadows, extract_bits, make_word_mask};

/// A word of a virtual register.
#[derive(Clone)]
struct RegisterCell {
    word: Word,
    /// The lanes that have never been written. They are rarely read, so their undefined values are generated lazily.
    unwritten_lanes: u64,
}

pub(crate) struct VirtualRegisters<'a> {
    /// `None` until the first write.
    cells: Vec<Option<RegisterCell>>,
    generator: &'a InputGenerator<'a>,
    all_lanes: u64,
}

impl<'a> VirtualRegisters<'a> {
    pub fn new(cell_count: u32, inputs: &'a InputSource<'a>) -> Self {
        Self { cells: vec![None; cell_count as usize], generator: &inputs.generator, all_lanes: inputs.all_lanes() }
    }

    pub fn read_cells(&mut self, storage: RegisterStorage, offset: u32, bits: u32, lanes: u64) -> Value {
        let offset = if bits == storage.bits { 0 } else { offset };
        let indices = offset / 32..(offset + bits).min(storage.bits).div_ceil(32);
        let mut words = Value::new();
        for index in indices {
            words.push(self.read_cell(storage.first_cell + index, make_word_mask(storage.bits - 32 * index), lanes));
        }
        if bits == storage.bits || (offset | bits).is_multiple_of(32) && words.len() as u32 == bits / 32 {
            words
        } else {
            extract_bits(&words, offset % 32, bits)
        }
    }

    #[inline]
    pub fn read_cell(&mut self, index: u32, width_mask: u32, lanes: u64) -> Word {
        let make_undef_word =
            || Word::new_partially_undefined(self.generator.generate_undef_bits(index.into()), width_mask);
        match &mut self.cells[index as usize] {
            None => make_undef_word(),
            Some(cell) => {
                if cell.unwritten_lanes & lanes != 0 {
                    *cell = RegisterCell {
                        word: cell.word.blend_lanes(&make_undef_word(), !cell.unwritten_lanes, width_mask),
                        unwritten_lanes: 0,
                    };
                }
                cell.word.clone()
            }
        }
    }

    pub fn write_cells(&mut self, storage: RegisterStorage, first: u32, value: Value, lanes: u64) {
        for (word, index) in value.into_iter().zip(first..storage.bits.div_ceil(32)) {
            self.write_cell(storage, index, word, lanes);
        }
    }

    #[inline]
    pub fn write_cell(&mut self, storage: RegisterStorage, index: u32, word: Word, lanes: u64) {
        let preserved_lanes = if storage.kind == RegisterKind::Scalar { 0 } else { self.all_lanes & !lanes };
        let cell = &mut self.cells[(storage.first_cell + index) as usize];
        *cell = Some(match cell {
            _ if preserved_lanes == 0 => RegisterCell { word, unwritten_lanes: 0 },
            Some(old) if preserved_lanes & !old.unwritten_lanes != 0 => {
                let width_mask = make_word_mask(storage.bits - 32 * index);
                RegisterCell {
                    word: word.blend_lanes(&old.word, lanes, width_mask),
                    unwritten_lanes: old.unwritten_lanes & preserved_lanes,
                }
            }
            _ => {
                let shadow = blend_shadows(word.shadow, Shadow::UNDEFINED, lanes, u32::MAX);
                RegisterCell { word: word.with_shadow(shadow), unwritten_lanes: preserved_lanes }
            }
        });
    }
}
