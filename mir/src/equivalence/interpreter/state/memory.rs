//! The contents of memory. A word that has not been stored is an input.

use rustc_hash::FxHashMap;

use super::address::Address;
use super::input_source::InputSource;
use crate::equivalence::interpreter::decode::access::MemoryAccess;
use crate::equivalence::interpreter::inputs::{Input, MemorySpace};
use crate::equivalence::interpreter::word::{Shadow, Word, iter_lanes, make_word_mask};

/// The address space, owning lane and address of a word. Only private memory has an owning lane.
type MemoryKey = (MemorySpace, u8, u64);

pub(crate) struct Memory<'a> {
    inputs: &'a InputSource<'a>,
    /// If false, no load can observe a store, so stored values are not kept.
    may_load_stored_values: bool,
    /// The value and the undefined bits of each stored word.
    stored_words: FxHashMap<MemoryKey, (u32, u32)>,
}

impl<'a> Memory<'a> {
    pub fn new(inputs: &'a InputSource<'a>, may_load_stored_values: bool) -> Self {
        Self { inputs, may_load_stored_values, stored_words: FxHashMap::default() }
    }

    fn make_memory_key(space: MemorySpace, lane: usize, address: u64) -> MemoryKey {
        (space, if space == MemorySpace::Private { lane as u8 } else { 0 }, address)
    }

    /// Returns the value and the undefined bits of the word at `address`.
    #[inline]
    fn read_memory_word(&self, access: &MemoryAccess, lane: usize, address: u64) -> (u32, u32) {
        let key = Self::make_memory_key(access.space, lane, address);
        let stored = self.stored_words.get(&key).filter(|_| !access.is_invariant).copied();
        stored.unwrap_or_else(|| (self.inputs.get_lane_input(Input::Memory(access.space, address), key.1.into()), 0))
    }

    /// Returns true if the access covers exactly one word. Generated pointers are rarely aligned, so if the instruction
    /// declares alignment, each address gets a separate word. Loaded values then keep the seed's distribution.
    fn is_single_word_access(access: &MemoryAccess, address: u64, bytes: u32) -> bool {
        bytes == 4 && (access.is_aligned || address.is_multiple_of(4))
    }

    fn read_memory_bytes(&self, access: &MemoryAccess, lane: usize, address: u64, bytes: u32) -> (u32, u32) {
        if Self::is_single_word_access(access, address, bytes) {
            return self.read_memory_word(access, lane, address);
        }
        let (start, shift) = (address & !3, 8 * (address as u32 & 3));
        let low = self.read_memory_word(access, lane, start);
        let high =
            if shift + 8 * bytes > 32 { self.read_memory_word(access, lane, start.wrapping_add(4)) } else { (0, 0) };
        let join = |low: u32, high: u32| {
            ((u64::from(high) << 32 | u64::from(low)) >> shift) as u32 & make_word_mask(8 * bytes)
        };
        (join(low.0, high.0), join(low.1, high.1))
    }

    pub fn load_word(&self, access: &MemoryAccess, address: &Address, bytes: u32, lanes: u64) -> Word {
        let mut shadow = Shadow { taint: 0, ..address.0[0].shadow };
        if address.is_uniform() && access.space != MemorySpace::Private {
            let (byte_address, (value, undefined)) =
                (address.get_lane(0), self.read_memory_bytes(access, 0, address.get_lane(0), bytes));
            let start =
                if Self::is_single_word_access(access, byte_address, bytes) { byte_address } else { byte_address & !3 };
            let full_word = Word::new_uniform(self.read_memory_word(access, 0, start).0);
            let taint = self.inputs.track_input(Input::Memory(access.space, start), full_word).shadow.taint;
            return Word::new_uniform(value).with_shadow(Shadow { undefined_bits: undefined, taint, ..shadow });
        }
        let word = Word::from_fn(lanes, |lane| {
            let (value, undefined) = self.read_memory_bytes(access, lane, address.get_lane(lane), bytes);
            if undefined == make_word_mask(8 * bytes) {
                shadow.undefined_lanes |= 1 << lane
            } else {
                shadow.undefined_bits |= undefined
            }
            value
        });
        word.with_shadow(Shadow { undefined_lanes: shadow.undefined_lanes | !lanes, ..shadow })
    }

    pub fn store_word(&mut self, access: &MemoryAccess, address: &Address, bytes: u32, data: &Word, lanes: u64) {
        for lane in iter_lanes(if self.may_load_stored_values { lanes } else { 0 }) {
            let (byte_address, value, undefined) =
                (address.get_lane(lane), data.get_lane(lane), data.get_undefined_bits(lane));
            if Self::is_single_word_access(access, byte_address, bytes) {
                self.stored_words.insert(Self::make_memory_key(access.space, lane, byte_address), (value, undefined));
                continue;
            }
            for byte in 0..bytes {
                let byte_address = byte_address.wrapping_add(byte.into());
                let (old, shift) =
                    (self.read_memory_word(access, lane, byte_address & !3), 8 * (byte_address as u32 & 3));
                let insert_byte = |old: u32, new: u32| old & !(0xff << shift) | (new >> (8 * byte) & 0xff) << shift;
                self.stored_words.insert(
                    Self::make_memory_key(access.space, lane, byte_address & !3),
                    (insert_byte(old.0, value), insert_byte(old.1, undefined)),
                );
            }
        }
    }
}
