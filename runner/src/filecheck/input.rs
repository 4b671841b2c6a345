//! The canonicalized input, and the prefilter that finds candidate lines for a pattern.

use std::cell::{Cell, OnceCell};
use std::hash::BuildHasher;
use std::ops::Range;

use rustc_hash::FxBuildHasher;

use super::options::Options;

/// Converts CRLF to LF and, unless `strict_whitespace` is set, each run of spaces and tabs to one space. Preserves line
/// numbers.
pub fn canonicalize_file(text: &[u8], strict_whitespace: bool) -> Vec<u8> {
    let mut canonical = vec![0; text.len()];
    let (mut length, mut previous) = (0, 0);
    for &byte in text {
        let byte = if byte == b'\t' && !strict_whitespace { b' ' } else { byte };
        length -= usize::from((previous == b'\r') & (byte == b'\n'));
        canonical[length] = byte;
        length += usize::from(strict_whitespace | (byte != b' ') | (previous != b' '));
        previous = byte;
    }
    canonical.truncate(length);
    canonical
}

/// The number of full scans of the input after which building an [`NGramIndex`] is cheaper than scanning. Ordered
/// checks scan the input about twice in total, but each check of a CHECK-DAG or CHECK-NOT group rescans it.
const SCANS_BEFORE_INDEXING: usize = 256;

/// The canonicalized input text.
pub struct Input {
    pub text: Vec<u8>,
    scanned_bytes: Cell<usize>,
    index: OnceCell<NGramIndex>,
}

impl Input {
    pub fn new(text: &[u8], options: &Options) -> Self {
        let mut text =
            canonicalize_file(text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text), options.strict_whitespace);
        if options.ignore_case {
            text.make_ascii_lowercase();
        }
        Self { text, scanned_bytes: Cell::new(0), index: OnceCell::new() }
    }

    /// Returns an offset in `range` such that no earlier line of `range` contains all `needles`, or `None` if no line
    /// can contain them.
    pub fn find_candidate_offset<'n>(
        &self,
        needles: impl Iterator<Item = &'n [u8]> + Clone,
        range: Range<usize>,
    ) -> Option<usize> {
        if self.scanned_bytes.get() / SCANS_BEFORE_INDEXING > self.text.len() {
            let index = self.index.get_or_init(|| NGramIndex::new(&self.text));
            let ngrams = needles.clone().flat_map(|needle| needle.array_windows());
            if let Some(offsets) = ngrams.map(|ngram| index.get_offsets(ngram)).min_by_key(|offsets| offsets.len()) {
                let next = offsets.get(offsets.partition_point(|&offset| offset < range.start));
                return next.copied().filter(|&offset| offset < range.end);
            }
        }
        let longest = needles.max_by_key(|needle| needle.len()).unwrap_or_default();
        let found = memchr::memmem::find(&self.text[range.clone()], longest);
        self.scanned_bytes.set(self.scanned_bytes.get().saturating_add(found.unwrap_or(range.len())));
        found.map(|found| range.start + found)
    }

    /// Returns the range of the line that contains `offset`, excluding the newline.
    pub fn find_enclosing_line(&self, offset: usize) -> Range<usize> {
        let start = memchr::memrchr(b'\n', &self.text[..offset]).map_or(0, |before| before + 1);
        start..memchr::memchr(b'\n', &self.text[offset..]).map_or(self.text.len(), |length| offset + length)
    }
}

/// Six bytes distinguish a million numbered lines, and most patterns have a literal of at least that length.
type NGram = [u8; 6];

/// A hash table from each [`NGram`] of the input to its offsets, in ascending order.
struct NGramIndex {
    /// The start index of each bucket in `offsets`.
    bucket_starts: Vec<usize>,
    offsets: Vec<usize>,
}

impl NGramIndex {
    const BUCKET_BITS: u32 = 20;

    fn compute_bucket(ngram: &NGram) -> usize {
        FxBuildHasher.hash_one(ngram) as usize % (1 << Self::BUCKET_BITS)
    }

    fn new(text: &[u8]) -> Self {
        let mut bucket_starts = vec![0; (1 << Self::BUCKET_BITS) + 1];
        text.array_windows().for_each(|ngram| bucket_starts[Self::compute_bucket(ngram)] += 1);
        for bucket in 1..bucket_starts.len() {
            bucket_starts[bucket] += bucket_starts[bucket - 1];
        }
        let mut offsets = vec![0; text.len()];
        for (offset, ngram) in text.array_windows().enumerate().rev() {
            let start = &mut bucket_starts[Self::compute_bucket(ngram)];
            *start -= 1;
            offsets[*start] = offset;
        }
        Self { bucket_starts, offsets }
    }

    fn get_offsets(&self, ngram: &NGram) -> &[usize] {
        let bucket = Self::compute_bucket(ngram);
        &self.offsets[self.bucket_starts[bucket]..self.bucket_starts[bucket + 1]]
    }
}
