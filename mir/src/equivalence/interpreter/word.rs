//! The interpreter's values: 32 bits per lane, with a shadow that tracks undefined bits and taint.

use std::fmt;
use std::ops::Range;
use std::rc::Rc;

use smallvec::SmallVec;

use crate::semantics::get_low_bits_mask;

/// One value for each lane of a wave64.
pub(crate) type LaneValues = [u32; 64];

/// The bit of each lane within its half of a mask. Using this table instead of a shift lets lane loops vectorize.
const LANE_BITS: LaneValues = {
    let (mut bits, mut lane) = ([0; 64], 0);
    while lane < 64 {
        bits[lane] = 1 << (lane % 32);
        lane += 1;
    }
    bits
};

/// Returns `compute_value(lane, is_set)` for each lane, where `is_set` is the lane's bit of `mask`.
#[inline(always)]
fn map_lanes_with_mask(mask: u64, compute_value: impl Fn(usize, bool) -> u32) -> LaneValues {
    let mut values = [0; 64];
    for start in [0, 32] {
        for lane in start..start + 32 {
            values[lane] = compute_value(lane, (mask >> start) as u32 & LANE_BITS[lane] != 0);
        }
    }
    values
}

/// The words of a register or operand, least significant first. Bits above its width are zero.
pub(crate) type Value = SmallVec<Word, 2>;

/// Returns the indices of the set bits of `mask`.
pub fn iter_lanes(mask: u64) -> impl Iterator<Item = usize> {
    let clear_lowest_lane = |mask: &u64| Some(mask & (mask - 1)).filter(|&rest| rest != 0);
    std::iter::successors(Some(mask).filter(|&mask| mask != 0), clear_lowest_lane)
        .map(|mask| mask.trailing_zeros() as usize)
}

/// Returns the first lane of `mask`, or 0 if it is empty.
pub(crate) fn find_first_lane(mask: u64) -> usize {
    mask.trailing_zeros() as usize % 64
}

/// Returns the smallest range that contains the lanes of `mask`, or `0..1` if it is empty.
pub(super) fn compute_lane_range(mask: u64) -> Range<usize> {
    find_first_lane(mask)..64 - (mask | 1).leading_zeros() as usize
}

/// Returns a mask of the low `bits` bits of a word.
pub(super) fn make_word_mask(bits: u32) -> u32 {
    !u32::MAX.unbounded_shl(bits)
}

/// A value in one lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Bits {
    /// The value. Undefined bits are arbitrary.
    pub value: u128,
    /// The mask of the undefined bits.
    pub undefined: u128,
    /// The number of bits.
    pub width: u32,
}

impl Bits {
    /// Returns the low 128 bits of `words` in `lane`.
    pub fn from_words<'w>(words: impl IntoIterator<Item = &'w Word>, lane: usize) -> Bits {
        words.into_iter().take(4).fold(Bits { value: 0, undefined: 0, width: 0 }, |low, word| Bits {
            value: low.value | u128::from(word.get_lane(lane)) << low.width,
            undefined: low.undefined | u128::from(word.get_undefined_bits(lane)) << low.width,
            width: low.width + 32,
        })
    }

    /// Returns the low `width` bits.
    pub fn truncate(self, width: u32) -> Bits {
        Bits {
            value: self.value & get_low_bits_mask(width),
            undefined: self.undefined & get_low_bits_mask(width),
            width,
        }
    }

    /// Returns the value, if all bits are defined.
    pub fn get_defined_value(self) -> Option<u128> {
        (self.undefined == 0).then_some(self.value)
    }
}

/// Formats as hexadecimal, with `?` for each digit that has an undefined bit.
impl fmt::Display for Bits {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("0x")?;
        (0..self.width.div_ceil(4)).rev().try_for_each(|digit| match self.undefined >> (4 * digit) & 15 {
            0 => write!(formatter, "{:x}", self.value >> (4 * digit) & 15),
            _ => formatter.write_str("?"),
        })
    }
}

/// The undefined bits and the taint of a word.
///
/// The undefined bits are an overapproximation, and hold pseudorandom values. A comparison therefore uses only the
/// shadows of the original function, and detects newly undefined bits in the rewrite by their values.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Shadow {
    /// The bits that are undefined in every lane.
    pub undefined_bits: u32,
    /// The lanes in which every bit is undefined.
    pub undefined_lanes: u64,
    /// The inputs that the word depends on through integer arithmetic, as a bit set of their indices modulo 64.
    pub taint: u64,
}

impl Shadow {
    pub const UNDEFINED: Shadow = Shadow { undefined_bits: u32::MAX, undefined_lanes: 0, taint: 0 };

    #[inline]
    pub fn union(self, other: Shadow) -> Shadow {
        Shadow {
            undefined_bits: self.undefined_bits | other.undefined_bits,
            undefined_lanes: self.undefined_lanes | other.undefined_lanes,
            taint: self.taint | other.taint,
        }
    }

    pub fn from_words<'w>(words: impl IntoIterator<Item = &'w Word>) -> Shadow {
        words.into_iter().fold(Shadow::default(), |combined, word| combined.union(word.shadow))
    }

    /// Returns the lanes in which any bit is undefined.
    pub fn get_any_undefined_lanes(self) -> u64 {
        if self.undefined_bits != 0 { u64::MAX } else { self.undefined_lanes }
    }

    /// Returns the lanes in which all bits of `mask` are defined.
    pub fn get_defined_lanes(self, mask: u32) -> u64 {
        if self.undefined_bits & mask != 0 { 0 } else { !self.undefined_lanes }
    }

    /// Returns the shadow of a result in which every bit may depend on every bit of this word.
    pub fn propagate_to_all_bits(self) -> Shadow {
        Shadow { undefined_bits: 0, undefined_lanes: self.get_any_undefined_lanes(), ..self }
    }
}

#[derive(Clone, Debug)]
enum WordValues {
    Uniform(u32),
    /// Reference-counted, so that copying a register does not copy its lanes.
    PerLane(Rc<LaneValues>),
}

/// 32 bits in each lane of a wave.
#[derive(Clone, Debug)]
pub struct Word {
    values: WordValues,
    pub(crate) shadow: Shadow,
}

impl Word {
    /// Returns the value in `lane`.
    #[inline]
    pub fn get_lane(&self, lane: usize) -> u32 {
        match &self.values {
            WordValues::Uniform(value) => *value,
            WordValues::PerLane(values) => values[lane],
        }
    }

    /// Returns the mask of the undefined bits in `lane`.
    #[inline]
    pub fn get_undefined_bits(&self, lane: usize) -> u32 {
        if self.shadow.undefined_lanes >> lane & 1 != 0 { u32::MAX } else { self.shadow.undefined_bits }
    }

    #[inline]
    pub(crate) fn new_uniform(value: u32) -> Word {
        Word { values: WordValues::Uniform(value), shadow: Shadow::default() }
    }

    pub(crate) fn new_undefined(undef_value: u32) -> Word {
        Word::new_partially_undefined(undef_value, u32::MAX)
    }

    /// Returns a word in which the mask `bits` is undefined and holds `undef_value`. The other bits are zero.
    #[inline]
    pub(crate) fn new_partially_undefined(undef_value: u32, bits: u32) -> Word {
        Word::new_uniform(undef_value & bits).with_shadow(Shadow { undefined_bits: bits, ..Shadow::default() })
    }

    #[inline]
    pub(crate) fn from_lanes(values: LaneValues) -> Word {
        Word { values: WordValues::PerLane(Rc::new(values)), shadow: Shadow::default() }
    }

    /// Returns a word with `get_value(lane)` in each of `lanes`. The other lanes are unspecified.
    pub(crate) fn from_fn(lanes: u64, mut get_value: impl FnMut(usize) -> u32) -> Word {
        let mut values = [0; 64];
        iter_lanes(lanes).for_each(|lane| values[lane] = get_value(lane));
        Word::from_lanes(values)
    }

    #[inline]
    pub(crate) fn with_shadow(self, shadow: Shadow) -> Word {
        Word { shadow, ..self }
    }

    /// Returns the value, if it is stored once for all lanes.
    #[inline]
    pub(crate) fn as_uniform(&self) -> Option<u32> {
        if let WordValues::Uniform(value) = self.values { Some(value) } else { None }
    }

    /// Returns the value of each lane. A uniform value is expanded into `scratch_buffer`.
    #[inline]
    pub(crate) fn as_lanes<'a>(&'a self, scratch_buffer: &'a mut Option<LaneValues>) -> &'a LaneValues {
        match &self.values {
            WordValues::Uniform(0) => &[0; 64],
            WordValues::Uniform(value) => scratch_buffer.insert([*value; 64]),
            WordValues::PerLane(values) => values,
        }
    }

    /// Returns true if the defined bits are the same in all of `lanes`.
    pub(crate) fn is_uniform_in_lanes(&self, lanes: u64) -> bool {
        let lanes = lanes & !self.shadow.undefined_lanes;
        let first = self.get_lane(find_first_lane(lanes));
        self.as_uniform().is_some()
            || iter_lanes(lanes).all(|lane| (self.get_lane(lane) ^ first) & !self.shadow.undefined_bits == 0)
    }

    /// Returns the lanes in which the value is not zero.
    pub(crate) fn compute_nonzero_lanes(&self) -> u64 {
        match &self.values {
            WordValues::Uniform(value) => u64::from(*value != 0).wrapping_neg(),
            WordValues::PerLane(values) => {
                let get_bit = |lane: usize| LANE_BITS[lane] & u32::from(values[lane] != 0).wrapping_neg();
                let get_half = |start: usize| u64::from((start..start + 32).fold(0, |mask, lane| mask | get_bit(lane)));
                get_half(0) | get_half(32) << 32
            }
        }
    }

    /// Returns a uniform word with the value of `lane`.
    pub(crate) fn broadcast_lane(&self, lane: usize) -> Word {
        Word::new_uniform(self.get_lane(lane)).with_shadow(Shadow {
            undefined_bits: self.get_undefined_bits(lane),
            undefined_lanes: 0,
            ..self.shadow
        })
    }

    /// Applies `transform` to each lane, and preserves the shadow.
    #[inline]
    pub(crate) fn map_lanes(&self, transform: impl Fn(u32) -> u32) -> Word {
        match &self.values {
            WordValues::Uniform(value) => Word::new_uniform(transform(*value)),
            WordValues::PerLane(values) => Word::from_lanes(std::array::from_fn(|lane| transform(values[lane]))),
        }
        .with_shadow(self.shadow)
    }

    /// Applies the shift or mask `transform` to each lane and to the undefined bits.
    #[inline]
    pub(crate) fn map_bits_and_shadow(&self, transform: impl Fn(u32) -> u32) -> Word {
        self.map_lanes(&transform)
            .with_shadow(Shadow { undefined_bits: transform(self.shadow.undefined_bits), ..self.shadow })
    }

    /// Applies `combine` to each lane of `self` and `other`. The shadow is the union of theirs.
    #[inline]
    pub(crate) fn zip_lanes(&self, other: &Word, combine: impl Fn(u32, u32) -> u32) -> Word {
        match (&self.values, &other.values) {
            (WordValues::PerLane(lhs), WordValues::PerLane(rhs)) => {
                Word::from_lanes(std::array::from_fn(|lane| combine(lhs[lane], rhs[lane])))
            }
            (WordValues::Uniform(lhs), _) => other.map_lanes(|rhs| combine(*lhs, rhs)),
            (_, WordValues::Uniform(rhs)) => self.map_lanes(|lhs| combine(lhs, *rhs)),
        }
        .with_shadow(self.shadow.union(other.shadow))
    }

    /// Returns `self` in `lanes` and `other` in the remaining lanes. `width_mask` is the mask of the register's bits.
    pub(crate) fn blend_lanes(&self, other: &Word, lanes: u64, width_mask: u32) -> Word {
        let shadow = blend_shadows(self.shadow, other.shadow, lanes, width_mask);
        if self.as_uniform().is_some() && self.as_uniform() == other.as_uniform() {
            return self.clone().with_shadow(shadow);
        }
        let (mut lhs_buffer, mut rhs_buffer) = (None, None);
        let (lhs, rhs) = (self.as_lanes(&mut lhs_buffer), other.as_lanes(&mut rhs_buffer));
        Word::from_lanes(map_lanes_with_mask(
            lanes,
            |lane, selects_lhs| if selects_lhs { lhs[lane] } else { rhs[lane] },
        ))
        .with_shadow(shadow)
    }
}

/// Returns the shadow of a word that has `first` in `lanes` and `second` in the remaining lanes.
pub(super) fn blend_shadows(first: Shadow, second: Shadow, lanes: u64, width_mask: u32) -> Shadow {
    let restrict_to_lanes = |shadow: Shadow, lanes: u64| match shadow.undefined_bits & width_mask == width_mask
        || lanes & !shadow.undefined_lanes == 0
    {
        true => Shadow { undefined_bits: 0, undefined_lanes: lanes, ..shadow },
        false => Shadow { undefined_lanes: shadow.undefined_lanes & lanes, ..shadow },
    };
    restrict_to_lanes(first, lanes).union(restrict_to_lanes(second, !lanes))
}

/// Returns the low `bits` bits of `value` in every lane.
pub(super) fn make_constant(value: u128, bits: u32) -> Value {
    let value = value & get_low_bits_mask(bits);
    build_words(bits, |index| Word::new_uniform(value.unbounded_shr(32 * index) as u32))
}

/// Returns a `bits`-bit value whose words are `build_word(index)`. This is several times faster than `collect`.
#[inline(always)]
pub(super) fn build_words(bits: u32, mut build_word: impl FnMut(u32) -> Word) -> Value {
    let mut value = Value::new();
    for index in 0..bits.div_ceil(32) {
        value.push(build_word(index));
    }
    value
}

/// Returns the `bits` bits of `words` that start at bit `offset`. Bits beyond the end of `words` are undefined.
pub(super) fn extract_bits(words: &[Word], offset: u32, bits: u32) -> Value {
    let get_word = |index: u32| words.get(index as usize).cloned().unwrap_or_else(|| Word::new_undefined(0xdead_beef));
    let (first, shift) = (offset / 32, offset % 32);
    let extract_word = |index: u32| {
        let (low, width) = (get_word(first + index), (bits - 32 * index).min(32));
        let mask = make_word_mask(width);
        match shift {
            0 if width == 32 => low,
            _ if shift + width <= 32 => low.map_bits_and_shadow(|value| value >> shift & mask),
            _ => {
                let high = get_word(first + index + 1).map_bits_and_shadow(|value| value << (32 - shift) & mask);
                low.map_bits_and_shadow(|value| value >> shift).zip_lanes(&high, |low, high| low | high)
            }
        }
    };
    build_words(bits, extract_word)
}

/// Replaces the `bits` bits of `words` that start at bit `offset`. Bits beyond the end of `words` are dropped.
pub(super) fn insert_bits(words: &mut [Word], offset: u32, bits: u32, inserted: &[Word]) {
    let mut inserted_bit_count = 0;
    while let Some(word) =
        words.get_mut(((offset + inserted_bit_count) / 32) as usize).filter(|_| inserted_bit_count < bits)
    {
        let shift = (offset + inserted_bit_count) % 32;
        let count = (32 - shift).min(bits - inserted_bit_count);
        let segment = extract_bits(inserted, inserted_bit_count, count).swap_remove(0);
        *word = match count {
            32 => segment,
            _ => word
                .map_bits_and_shadow(|value| value & !(make_word_mask(count) << shift))
                .zip_lanes(&segment.map_bits_and_shadow(|value| value << shift), |preserved, segment| {
                    preserved | segment
                }),
        };
        inserted_bit_count += count;
    }
}

/// One bit per lane, with its undefined bits and taint.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LaneMask {
    pub bits: u64,
    pub undefined: u64,
    pub taint: u64,
}

impl LaneMask {
    pub fn new(bits: u64) -> LaneMask {
        LaneMask { bits, ..LaneMask::default() }
    }

    /// Returns the mask of the lanes in which `word` is not zero.
    pub fn from_condition(word: &Word) -> LaneMask {
        LaneMask {
            bits: word.compute_nonzero_lanes(),
            undefined: word.shadow.get_any_undefined_lanes(),
            taint: word.shadow.taint,
        }
    }

    /// Returns the lane mask in the SGPRs `words`. If they are divergent, each lane reads its bit from its own value.
    pub fn from_words(words: &[Word]) -> LaneMask {
        words.iter().zip([0, 32]).fold(LaneMask::default(), |low, (word, shift)| {
            let gather_lane_bits = || (0..32).fold(0, |bits, bit| bits | word.get_lane(shift + bit) & 1 << bit);
            let undefined = word.shadow.undefined_bits | (word.shadow.undefined_lanes >> shift) as u32;
            LaneMask {
                bits: low.bits | u64::from(word.as_uniform().unwrap_or_else(gather_lane_bits)) << shift,
                undefined: low.undefined | u64::from(undefined) << shift,
                taint: low.taint | word.shadow.taint,
            }
        })
    }

    /// Clears the bits outside `lanes`.
    pub fn restrict_to_lanes(self, lanes: u64) -> LaneMask {
        LaneMask { bits: self.bits & lanes, undefined: self.undefined & lanes, ..self }
    }

    pub fn union(self, other: LaneMask) -> LaneMask {
        let known_ones = self.bits & !self.undefined | other.bits & !other.undefined;
        let undefined = (self.undefined | other.undefined) & !known_ones;
        LaneMask { bits: self.bits | other.bits, undefined, taint: self.taint | other.taint }
    }

    /// Returns a word that is 1 or 0 in each of `lanes`.
    pub fn to_condition(self, lanes: u64) -> Word {
        let word = match self.bits & lanes {
            0 => Word::new_uniform(0),
            set if set == lanes => Word::new_uniform(1),
            _ => Word::from_lanes(map_lanes_with_mask(self.bits, |_, is_set| is_set.into())),
        };
        word.with_shadow(Shadow { undefined_bits: 0, undefined_lanes: self.undefined, taint: self.taint })
    }

    /// Returns the mask as the value of a `bits`-bit SGPR.
    pub fn to_words(self, bits: u32) -> Value {
        let build_word = |index: u32| {
            let shadow = Shadow {
                undefined_bits: self.undefined.unbounded_shr(32 * index) as u32,
                undefined_lanes: 0,
                taint: self.taint,
            };
            Word::new_uniform(self.bits.unbounded_shr(32 * index) as u32).with_shadow(shadow)
        };
        build_words(bits, build_word)
    }
}
