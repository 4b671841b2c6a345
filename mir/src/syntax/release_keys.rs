//! The header keys that only some releases have.

use memchr::memmem;

use super::document::{Document, count_newlines};
use crate::target::Release;

/// Returns true if a release has some construct.
pub type ReleasePredicate = fn(Release) -> bool;

/// The keys that llc prints in every function, unless it has `-simplify-mir`.
const ALWAYS_PRINTED_KEYS: [(&str, ReleasePredicate); 3] = [
    ("noSignedZerosFPMath", Release::has_no_signed_zeros_attribute),
    ("framePointerPolicy", Release::has_frame_pointer_policy),
    ("minNumAGPRs", Release::has_min_agpr_count),
];

/// A top-level key whose empty list has no effect. The printer adds it to a header that does not show its release.
pub(super) const MARKER_KEY: (&str, ReleasePredicate) = ("prefetch-targets", Release::has_prefetch_targets);

const OTHER_KEYS: [(&str, ReleasePredicate); 3] = [
    MARKER_KEY,
    ("split-from", Release::has_register_assignments),
    ("assigned-phys", Release::has_register_assignments),
];

/// Returns the predicate for the releases that have `key`, or `None` if it does not depend on the release.
#[inline]
pub(super) fn find_key_predicate(key: &str) -> Option<ReleasePredicate> {
    ALWAYS_PRINTED_KEYS.iter().chain(&OTHER_KEYS).find(|entry| entry.0 == key).map(|entry| entry.1)
}

/// Iterates over the line and the predicate of each key in `document` that identifies the release of a printed function.
pub(super) fn iter_printed_keys(document: Document<'_>) -> impl Iterator<Item = (u32, ReleasePredicate)> {
    let header = &document.text[..memmem::find(document.text.as_bytes(), b"\nbody:").unwrap_or(0)];
    let keys = ALWAYS_PRINTED_KEYS.map(|key| (key, "\n  ")).into_iter().chain([(MARKER_KEY, "\n")]);
    keys.filter_map(move |((key, predicate), prefix)| {
        let offset = memmem::rfind_iter(header.as_bytes(), key).find(|&offset| header[..offset].ends_with(prefix))?;
        Some((document.first_line + count_newlines(&header[..offset]), predicate))
    })
}
