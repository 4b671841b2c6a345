//! The hash function of the name tables. The build script also uses it, so it must not depend on the host.

/// Hashes a name eight bytes at a time.
#[inline]
pub(crate) fn hash_name(name: &[u8]) -> usize {
    let (words, rest) = name.as_chunks::<8>();
    let last = match name.last_chunk::<8>() {
        Some(word) => u64::from_le_bytes(*word),
        None => rest.iter().fold(0, |word, &byte| word << 8 | u64::from(byte)),
    };
    let mix = |hash: u64, word: u64| (hash.rotate_left(26) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    let hash = words.iter().fold(name.len() as u64, |hash, word| mix(hash, u64::from_le_bytes(*word)));
    (mix(mix(hash, last), 0) >> 40) as usize
}
