//! Read-only views of the byte strings that the build script generates.

use super::name_hash::hash_name;

/// Little-endian numbers or records of `WIDTH` bytes each.
pub(super) struct Column<const WIDTH: usize>(&'static [[u8; WIDTH]]);

impl<const WIDTH: usize> Column<WIDTH> {
    pub(super) const fn new(bytes: &'static [u8]) -> Self {
        Column(bytes.as_chunks().0)
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.0.len()
    }

    /// Reads the field of `length` bytes at byte `start` of record `index`.
    #[inline(always)]
    pub(super) fn read_field(&self, index: usize, start: usize, length: usize) -> u64 {
        let mut bytes = [0; 8];
        bytes[..length].copy_from_slice(&self.0[index][start..start + length]);
        u64::from_le_bytes(bytes)
    }

    #[inline(always)]
    pub(super) fn get(&self, index: usize) -> u64 {
        self.read_field(index, 0, WIDTH)
    }

    #[inline(always)]
    pub(super) fn get_bytes(&self, index: usize) -> [u8; WIDTH] {
        self.0[index]
    }

    /// Returns the index of the first record whose key is at least `key`. The key of a record is its bytes from
    /// `start` on, and the records must be sorted by it.
    pub(super) fn find_lower_bound(&self, start: usize, key: u64) -> usize {
        self.0.partition_point(|record| {
            record[start..].iter().rev().fold(0, |key, &byte| key << 8 | u64::from(byte)) < key
        })
    }
}

/// A matrix of bits, with `words` 64-bit words per row.
pub(super) struct BitMatrix {
    pub(super) bits: Column<8>,
    pub(super) words: usize,
}

impl BitMatrix {
    #[inline]
    pub(super) fn get_word(&self, row: usize, word: usize) -> u64 {
        self.bits.get(row * self.words + word)
    }

    #[inline]
    pub(super) fn contains(&self, row: usize, bit: usize) -> bool {
        self.get_word(row, bit / 64) >> (bit % 64) & 1 != 0
    }
}

/// An array of names, with an open-addressing hash table from name to index.
pub(super) struct Names {
    pub(super) text: &'static str,
    pub(super) starts: Column<4>,
    /// Each slot is an index plus one, or zero if empty. The slot count is a power of two.
    pub(super) slots: Column<2>,
}

impl Names {
    #[inline]
    pub(super) fn len(&self) -> usize {
        self.starts.len() - 1
    }

    #[inline]
    pub(super) fn get(&self, index: usize) -> &'static str {
        &self.text[self.starts.get(index) as usize..self.starts.get(index + 1) as usize]
    }

    #[inline]
    pub(super) fn find_index(&self, name: &str) -> Option<usize> {
        let mut slot = hash_name(name.as_bytes());
        loop {
            let index = (self.slots.get(slot & (self.slots.len() - 1)) as usize).checked_sub(1)?;
            if self.get(index) == name {
                return Some(index);
            }
            slot += 1;
        }
    }
}
