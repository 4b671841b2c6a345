//! Line diffs of two versions of a function in which corresponding new virtual registers have the same number.

use std::time::Duration;

use itertools::Itertools;
use mir::Function;
use rustc_hash::{FxHashMap, FxHashSet};
use similar::{ChangeTag, DiffOp, DiffTag};

use crate::text_diff::compute_diff;

/// Lines of context around a change.
const CONTEXT_LINE_COUNT: usize = 2;

/// The maximum number of lines per diff, which bounds the size of the report.
const MAX_LINES: usize = 300;

/// The time after which a diff may not be minimal.
const DIFF_TIMEOUT: Duration = Duration::from_millis(100);

/// A possibly truncated diff.
pub struct Diff {
    pub hunks: Vec<Vec<(ChangeTag, String)>>,
    /// The number of lines beyond [`MAX_LINES`].
    pub omitted_line_count: usize,
}

impl Diff {
    /// Diffs `old` and `new`, whose virtual registers from `first_new_vreg` on were numbered independently.
    pub fn compute(old: &Function, new: &Function, first_new_vreg: usize) -> Diff {
        let old_text = old.format_body();
        let new_text = renumber_new_vregs(&old_text, &new.format_body(), first_new_vreg);
        let [old, new] = [&old_text, &new_text].map(|text| text.lines().collect_vec());
        let changes = diff_by_key(&old, &new, str::to_owned);

        let (mut diff, mut remaining_line_count) = (Diff { hunks: Vec::new(), omitted_line_count: 0 }, MAX_LINES);
        for group in similar::group_diff_ops(changes, CONTEXT_LINE_COUNT) {
            let mut lines = group.iter().flat_map(|change| change.iter_changes(&old, &new));
            let hunk = lines
                .by_ref()
                .take(remaining_line_count)
                .map(|line| (line.tag(), line.value().to_owned()))
                .collect_vec();
            remaining_line_count -= hunk.len();
            diff.omitted_line_count += lines.count();
            diff.hunks.extend(Some(hunk).filter(|hunk| !hunk.is_empty()));
        }
        diff
    }
}

/// Returns the edits between the keys of the lines, ignoring kill flags.
fn diff_by_key(old: &[&str], new: &[&str], get_key: impl Fn(&str) -> String) -> Vec<DiffOp> {
    let keys = [old, new].map(|lines| lines.iter().map(|line| get_key(&line.replace("killed ", ""))).collect_vec());
    let [old_keys, new_keys] = keys.each_ref().map(|keys| keys.iter().map(String::as_str).collect_vec());
    compute_diff(&old_keys, &new_keys, Some(DIFF_TIMEOUT))
}

/// Returns `text` with each virtual register number from `first_vreg` on replaced by `get_number`.
fn map_vregs(text: &str, first_vreg: usize, mut get_number: impl FnMut(usize) -> usize) -> String {
    let map_segment = |(index, segment): (usize, &str)| {
        let rest = segment.trim_start_matches(|character: char| character.is_ascii_digit());
        match segment[..segment.len() - rest.len()].parse() {
            Ok(number) if index > 0 && number >= first_vreg => format!("{}{rest}", get_number(number)),
            _ => segment.to_owned(),
        }
    };
    text.split('%').enumerate().map(map_segment).join("%")
}

fn list_vregs(text: &str, first_vreg: usize) -> Vec<usize> {
    let mut numbers = Vec::new();
    map_vregs(text, first_vreg, |number| *numbers.push_mut(number));
    numbers
}

/// Returns `new_text` with the register numbers of the matching defs in `old_text`. Its other registers from
/// `first_new_vreg` on get numbers that `old_text` lacks.
fn renumber_new_vregs(old_text: &str, new_text: &str, first_new_vreg: usize) -> String {
    let [old, new] = [old_text, new_text].map(|text| text.lines().collect_vec());
    let list_defs = |line: &str| list_vregs(line.split_once(" = ").map_or("", |parts| parts.0), first_new_vreg);
    let (mut numbers, mut used_numbers) = (FxHashMap::default(), FxHashSet::default());
    for change in diff_by_key(&old, &new, |line| map_vregs(line, first_new_vreg, |_| first_new_vreg)) {
        let (DiffTag::Equal, old_range, new_range) = change.as_tag_tuple() else { continue };
        for (old_line, new_line) in old[old_range].iter().zip(&new[new_range]) {
            for (old_number, new_number) in list_defs(old_line).into_iter().zip(list_defs(new_line)) {
                if !numbers.contains_key(&new_number) && used_numbers.insert(old_number) {
                    numbers.insert(new_number, old_number);
                }
            }
        }
    }
    let mut last_number = list_vregs(old_text, first_new_vreg).into_iter().max().unwrap_or(first_new_vreg);
    map_vregs(new_text, first_new_vreg, |number| {
        *numbers.entry(number).or_insert_with(|| {
            last_number += 1;
            last_number
        })
    })
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::renumber_new_vregs;

    #[test]
    fn gives_only_matching_defs_the_same_number() {
        let old = "%5:a = X %0\n%6:a = Y %0\n%7:a = Z %6\nEND %7, %5\n";
        let new = "%6:a = X %0\n%7:a = W %1\n%5:a = Z %7\nEND %5, %6\n";
        assert_eq!(renumber_new_vregs(old, new, 5), "%5:a = X %0\n%8:a = W %1\n%7:a = Z %8\nEND %7, %5\n");
    }
}
