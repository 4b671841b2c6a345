//! The values of the inputs of a run, and the record of those that it has read.

use std::cell::RefCell;

use rustc_hash::FxHashMap;

use crate::equivalence::interpreter::generator::InputGenerator;
use crate::equivalence::interpreter::inputs::{Input, Inputs};
use crate::equivalence::interpreter::word::{Shadow, Word};

/// The number of tracked inputs beyond which only registers are tracked.
const MAX_TRACKED_INPUTS: usize = 192;

/// Supplies input values to the register file, memory and MODE, which share it.
pub(crate) struct InputSource<'a> {
    pub generator: InputGenerator<'a>,
    explicit_inputs: FxHashMap<Input, &'a [u32]>,
    all_lanes: u64,
    reads: RefCell<InputReads>,
}

/// The inputs that a run has read, in the order of their first use.
#[derive(Default)]
struct InputReads {
    values: Vec<(Input, Word)>,
    /// The index of each input in `values`.
    indices: FxHashMap<Input, usize>,
}

impl<'a> InputSource<'a> {
    pub fn new(inputs: &'a Inputs, lane_count: u32) -> Self {
        let explicit_values = inputs.explicit_values.iter().filter(|(_, values)| !values.is_empty());
        Self {
            generator: InputGenerator::new(inputs),
            explicit_inputs: explicit_values.map(|(input, values)| (*input, &values[..])).collect(),
            all_lanes: u64::MAX >> (64 - lane_count),
            reads: RefCell::default(),
        }
    }

    /// Returns the mask of the lanes that the wave has.
    pub fn all_lanes(&self) -> u64 {
        self.all_lanes
    }

    /// Returns the value of `input` in lane 0, if it is set explicitly.
    pub fn get_explicit_value(&self, input: Input) -> Option<u32> {
        self.explicit_inputs.get(&input).map(|values| values[0])
    }

    /// Returns the value of `input` in `lane`.
    #[inline]
    pub fn get_lane_input(&self, input: Input, lane: usize) -> u32 {
        match self.explicit_inputs.get(&input) {
            Some(values) => values[lane % values.len()],
            None => self.generator.generate_input(input, if self.generator.has_uniform_lanes { 0 } else { lane }),
        }
    }

    /// Returns the value of `input` in every lane.
    pub fn get_per_lane_input(&self, input: Input) -> Word {
        match self.explicit_inputs.get(&input) {
            Some([value]) => Word::new_uniform(*value),
            Some(values) => Word::from_fn(self.all_lanes, |lane| values[lane % values.len()]),
            None if self.generator.has_uniform_lanes => Word::new_uniform(self.generator.generate_input(input, 0)),
            None => Word::from_fn(self.all_lanes, |lane| self.generator.generate_input(input, lane)),
        }
    }

    /// Records that the run reads `input`, and returns its value `word` tainted with it.
    pub fn track_input(&self, input: Input, word: Word) -> Word {
        let mut reads = self.reads.borrow_mut();
        let count = reads.values.len();
        let index = match reads.indices.get(&input) {
            Some(&index) => index,
            None if count >= MAX_TRACKED_INPUTS && !matches!(input, Input::Register(_)) => return word,
            None => {
                reads.values.push((input, word.clone()));
                reads.indices.insert(input, count);
                count
            }
        };
        let shadow = Shadow { taint: 1 << (index % 64), ..word.shadow };
        word.with_shadow(shadow)
    }

    pub fn count_reads(&self) -> usize {
        self.reads.borrow().values.len()
    }

    /// Removes and returns the tracked inputs, in the order of their first use.
    pub fn take_reads(&self) -> Vec<(Input, Word)> {
        self.reads.take().values
    }
}
