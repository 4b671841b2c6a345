//! The strings of a function: symbol names, and source text that is opaque to passes.

use std::hash::BuildHasher;
use std::num::NonZeroU32;

use rustc_hash::{FxBuildHasher, FxHashMap};

/// Identifies a string of a [`Function`](super::Function). Two interned strings of one function are equal if and only
/// if their IDs are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct StringId(NonZeroU32);

/// An append-only store of strings.
#[derive(Clone, Default)]
pub(super) struct StringPool {
    buffer: String,
    ends: Vec<usize>,
    by_hash: FxHashMap<u64, StringId>,
}

impl StringPool {
    #[inline]
    pub(super) fn get(&self, id: StringId) -> &str {
        let index = id.0.get() as usize - 1;
        let start = index.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.buffer[start..self.ends[index]]
    }

    pub(super) fn intern_string(&mut self, string: &str) -> StringId {
        let mut hash = FxBuildHasher.hash_one(string);
        while let Some(&id) = self.by_hash.get(&hash) {
            if self.get(id) == string {
                return id;
            }
            hash = hash.wrapping_add(1);
        }
        let id = self.push(string);
        self.by_hash.insert(hash, id);
        id
    }

    pub(super) fn push(&mut self, string: &str) -> StringId {
        self.buffer.push_str(string);
        self.ends.push(self.buffer.len());
        StringId(NonZeroU32::MIN.saturating_add(self.ends.len() as u32 - 1))
    }
}
