//! The reductions of a function's YAML header, which is edited as text.

use itertools::Itertools;

/// Without `tracksRegLiveness`, the verifier would accept a reduction that leaves a use without a def.
const REQUIRED_KEYS: [&str; 3] = ["name:", "tracksRegLiveness:", "body:"];

/// Returns the distinct keys in the header of `document` that have `indentation` spaces, with those and their colon.
pub(super) fn list_header_keys(document: &str, indentation: usize) -> Vec<String> {
    let get_key = |line: &str| {
        let (key, _) = line.split_once(':')?;
        let name = key.trim_start_matches(' ');
        (key.len() - name.len() == indentation && name.starts_with(char::is_alphabetic)).then(|| format!("{key}:"))
    };
    let keys = document.lines().take_while(|line| !line.starts_with("body:")).filter_map(get_key);
    keys.filter(|key| !REQUIRED_KEYS.contains(&key.as_str())).unique().collect()
}

/// Removes each line of `document` that starts with `key`, which includes its indentation, and the lines nested in it.
pub fn remove_yaml_field(document: &str, key: &str) -> String {
    let get_indentation = |line: &str| line.len() - line.trim_start_matches(' ').len();
    let mut is_in_field = false;
    let remaining_lines = document.split_inclusive('\n').filter(|line| {
        is_in_field = line.starts_with(key) || is_in_field && get_indentation(line) > get_indentation(key);
        !is_in_field
    });
    remaining_lines.collect()
}
