//! Diffs of lines and tokens.
//!
//! `similar::TextDiff` would instantiate every algorithm, which adds 1 MB of code and 20 s to a release build.

use std::fmt::Write;
use std::time::{Duration, Instant};

use itertools::Itertools;
use similar::algorithms::{Capture, Compact, Replace, myers};
use similar::udiff::UnifiedHunkHeader;
use similar::{DiffOp, group_diff_ops};

const CONTEXT_LINE_COUNT: usize = 3;

/// Returns the edits from `old` to `new`. After `timeout`, the result is still correct, but may not be minimal.
pub fn compute_diff(old: &[&str], new: &[&str], timeout: Option<Duration>) -> Vec<DiffOp> {
    let (mut hook, deadline) =
        (Compact::new(Replace::new(Capture::new()), old, new), timeout.map(|timeout| Instant::now() + timeout));
    let Ok(()) = myers::diff_deadline(&mut hook, old, 0..old.len(), new, 0..new.len(), deadline);
    hook.into_inner().into_inner().into_ops()
}

/// Returns the hunks of the unified diff from `old` to `new`, without a file header.
pub fn format_unified_diff(old: &str, new: &str, timeout: Option<Duration>) -> String {
    let [old, new] = [old, new].map(|text| text.split_inclusive('\n').collect_vec());
    let mut out = String::new();
    for hunk in group_diff_ops(compute_diff(&old, &new, timeout), CONTEXT_LINE_COUNT) {
        let _ = writeln!(out, "{}", UnifiedHunkHeader::new(&hunk));
        for change in hunk.iter().flat_map(|edit| edit.iter_changes(&old, &new)) {
            let suffix = if change.value().ends_with('\n') { "" } else { "\n\\ No newline at end of file\n" };
            let _ = write!(out, "{}{}{suffix}", change.tag(), change.value());
        }
    }
    out
}

#[cfg(test)]
mod tests {
    use super::format_unified_diff;

    #[test]
    fn formats_hunks_and_missing_final_newline() {
        assert_eq!(format_unified_diff("a\n", "a\n", None), "");
        assert_eq!(
            format_unified_diff("x\n1\n2\n3\n4\n5\n6\n7\ny", "1\n2\n3\n4\n5\n6\n7\nz\n", None),
            "@@ -1,4 +1,3 @@\n-x\n 1\n 2\n 3\n@@ -6,4 +5,4 @@\n 5\n 6\n 7\n-y\n\\ No newline at end of file\n+z\n"
        );
    }
}
