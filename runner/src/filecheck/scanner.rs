//! Scanning a check file for directives.

use itertools::Itertools;
use memchr::memmem::{self, Finder};
use rustc_hash::FxHashSet;

use super::directive::{Directive, consume_modifiers, find_check_type, is_part_of_word, split_identifier};
use super::error::SyntaxError;
use super::options::Options;
use super::typos;

/// Returns the directives in `text` that have one of the check prefixes in `options`.
pub fn find_directives<'a>(text: &'a str, options: &Options) -> Result<Vec<Directive<'a>>, SyntaxError> {
    let (check_prefixes, comment_prefixes) = (options.get_check_prefixes(), options.get_comment_prefixes());
    let all_prefixes = check_prefixes.iter().chain(&comment_prefixes);
    if let Some(prefix) = all_prefixes.clone().find(|prefix| prefix.is_empty() || !prefix.bytes().all(is_part_of_word))
    {
        return Err(SyntaxError::new(0, format!("the prefix `{prefix}` must consist of letters, digits, `-` and `_`")));
    }
    if let Some(prefix) = all_prefixes.clone().duplicates().next() {
        return Err(SyntaxError::new(0, format!("duplicate prefix `{prefix}`")));
    }
    let bytes = text.as_bytes();
    // The next occurrence of each prefix. If two prefixes occur at the same offset, the longer one takes precedence.
    let mut next_occurrences =
        all_prefixes.map(|prefix| (Finder::new(prefix), *prefix, memmem::find(bytes, prefix.as_bytes()))).collect_vec();
    next_occurrences.sort_by_key(|(_, prefix, _)| std::cmp::Reverse(prefix.len()));

    let mut directives = Vec::new();
    let mut other_prefixes = FxHashSet::default();
    let (mut line, mut counted_offset) = (1, 0);
    while let Some((start, prefix)) = next_occurrences
        .iter()
        .filter_map(|(_, prefix, offset)| Some(((*offset)?, *prefix)))
        .min_by_key(|(offset, _)| *offset)
    {
        line += memchr::memchr_iter(b'\n', &bytes[counted_offset..start]).count();
        counted_offset = start;
        let (token, after) = split_identifier(&text[start..]);
        let (prefix, suffix) = token.split_at(prefix.len());
        let mut resume_offset = start + token.len();
        let find_line_end = |from| memchr::memchr2(b'\n', b'\r', &bytes[from..]).map_or(text.len(), |end| from + end);
        if start > 0 && is_part_of_word(bytes[start - 1]) {
            // The prefix is the tail of a longer identifier.
        } else if comment_prefixes.contains(&prefix) {
            if suffix.is_empty() && after.starts_with(':') {
                resume_offset = find_line_end(resume_offset);
            }
        } else {
            let kind = find_check_type(suffix, after)
                .map_err(|message| SyntaxError::new(line, format!("{token}: {message}")))?;
            match (kind, consume_modifiers(after)) {
                (Some(kind), Some((is_literal, rest))) => {
                    let from = text.len() - rest.len();
                    resume_offset = find_line_end(from);
                    let (name, pattern) = (&text[start..from - 1], &text[from..resume_offset]);
                    directives.push(Directive { line, prefix, name, kind, is_literal, pattern });
                }
                (None, Some(_)) if !other_prefixes.contains(token) => {
                    if let Some(message) = typos::check_suffix(prefix, suffix, text) {
                        return Err(SyntaxError::new(line, message));
                    }
                    other_prefixes.insert(token);
                }
                _ => {}
            }
        }
        for (finder, _, offset) in &mut next_occurrences {
            if offset.is_some_and(|offset| offset < resume_offset) {
                *offset = finder.find(&bytes[resume_offset..]).map(|found| resume_offset + found);
            }
        }
    }
    Ok(directives)
}
