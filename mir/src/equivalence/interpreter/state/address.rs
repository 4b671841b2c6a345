//! Per-lane memory addresses.

use crate::equivalence::interpreter::inputs::MemorySpace;
use crate::equivalence::interpreter::word::{Shadow, Word};

/// An address in each lane.
#[derive(Clone)]
pub(crate) struct Address(pub [Word; 2]);

impl Address {
    pub fn get_lane(&self, lane: usize) -> u64 {
        u64::from(self.0[0].get_lane(lane)) | u64::from(self.0[1].get_lane(lane)) << 32
    }

    pub fn is_uniform(&self) -> bool {
        self.0.iter().all(|word| word.as_uniform().is_some())
    }

    /// Adds `other` times `scale` in `lanes`. Only global addresses have more than 32 bits.
    pub fn add_scaled(&self, other: &Address, scale: u64, space: MemorySpace, lanes: u64) -> Address {
        let shadow = Shadow::from_words(self.0.iter().chain(&other.0)).propagate_to_all_bits();
        let get_sum = |lane| self.get_lane(lane).wrapping_add(other.get_lane(lane).wrapping_mul(scale));
        let get_half = |shift: u32| match shift {
            32 if space != MemorySpace::Global => Word::new_uniform(0),
            _ if self.is_uniform() && other.is_uniform() => Word::new_uniform((get_sum(0) >> shift) as u32),
            _ => Word::from_fn(lanes, |lane| (get_sum(lane) >> shift) as u32),
        };
        Address([get_half(0).with_shadow(shadow), get_half(32).with_shadow(shadow)])
    }

    /// Returns all ones in the lanes whose access of `bytes` bytes ends within `size` bytes, and 0 in the others.
    pub fn compute_in_bounds_mask(&self, bytes: u32, size: &Word) -> Word {
        self.0[0].zip_lanes(size, |address, size| u32::from(address.saturating_add(bytes) <= size).wrapping_neg())
    }

    pub fn add_offset(&self, offset: i64, space: MemorySpace, lanes: u64) -> Address {
        let other = Address([Word::new_uniform(offset as u32), Word::new_uniform((offset >> 32) as u32)]);
        if offset == 0 { self.clone() } else { self.add_scaled(&other, 1, space, lanes) }
    }
}
