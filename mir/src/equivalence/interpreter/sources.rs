//! The source operands of an ALU operation, in all lanes.

use super::word::Value;

/// Up to three sources. An absent source is empty.
pub(crate) type Sources = [Value; 3];

/// Returns the low 128 bits of each source in `lane`.
pub(super) fn get_lane_sources(sources: &Sources, lane: usize) -> [u128; 3] {
    let get_value =
        |words: &Value| words.iter().take(4).rev().fold(0, |high, word| high << 32 | u128::from(word.get_lane(lane)));
    [get_value(&sources[0]), get_value(&sources[1]), get_value(&sources[2])]
}

pub(super) fn has_uniform_sources(sources: &Sources) -> bool {
    sources.iter().all(|source| source.iter().all(|word| word.as_uniform().is_some()))
}
