//! Spelling suggestions for unknown names.

use itertools::Itertools;

/// The number of names for which the edit distance is computed. It is too slow for tens of thousands of names, so
/// they are first ranked by character histogram.
const MAX_CANDIDATES: usize = 64;

/// Returns `; did you mean 'NAME'?` for the name in `known` that is closest to `unknown`, or an empty string if none
/// is close.
pub fn format_suggestion<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    format_nearest_name(unknown, &mut known.into_iter())
}

/// Not generic, so that it is compiled once for all callers.
fn format_nearest_name(unknown: &str, known: &mut dyn Iterator<Item = &str>) -> String {
    let (unknown, max_distance) = (unknown.to_ascii_lowercase(), unknown.len() / 2 + 1);
    let similar_length_names = known.filter(|name| name.len().abs_diff(unknown.len()) <= max_distance);
    let histogram = count_characters(&unknown);
    let histogram_distance =
        |name| count_characters(name).iter().zip(histogram).map(|(a, b)| a.abs_diff(b)).sum::<u32>();
    let candidates = similar_length_names.map(|name| (histogram_distance(name), name)).k_smallest(MAX_CANDIDATES);
    let nearest = candidates.map(|(_, name)| (strsim::osa_distance(&unknown, &name.to_ascii_lowercase()), name)).min();
    nearest
        .filter(|candidate| candidate.0 <= max_distance)
        .map_or_else(String::new, |(_, name)| format!("; did you mean '{name}'?"))
}

/// Returns a case-insensitive histogram of the characters of `name`.
fn count_characters(name: &str) -> [u32; 64] {
    let mut counts = [0; 64];
    name.bytes().for_each(|byte| counts[usize::from(byte.to_ascii_uppercase()) % 64] += 1);
    counts
}
