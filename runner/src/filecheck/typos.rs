//! Detecting misspelled directives, which would otherwise be ignored as comments.

use memchr::memmem;
use rustc_hash::FxHashSet;

use super::directive::{Directive, SUFFIXES, consume_modifiers, parse_directive_prefix, split_identifier};
use super::error::SyntaxError;

/// Returns the directive suffix that differs from `suffix` only in case or by one edit.
fn find_nearest_suffix(suffix: &str) -> Option<String> {
    if !suffix.starts_with(['-', '_']) {
        return SUFFIXES.iter().find(|(known, _)| known.get(1..) == Some(suffix)).map(|(known, _)| known.to_string());
    }
    let letters = suffix[1..].to_ascii_uppercase();
    let (stem, count) = letters.split_at(letters.trim_end_matches(|c: char| c.is_ascii_digit()).len());
    if strsim::osa_distance(stem.trim_end_matches(['-', '_']), "COUNT") <= 1 {
        return Some(format!("-COUNT-{}", if count.is_empty() { "n" } else { count }));
    }
    let mut known = SUFFIXES.iter().filter_map(|(known, _)| known.get(1..));
    known.find(|known| strsim::osa_distance(&letters, known) <= 1).map(|known| format!("-{known}"))
}

/// If `suffix` consists entirely of directive suffixes, as `-DAG-SAME` does, returns the first of them.
fn find_first_of_suffixes(suffix: &str) -> Option<String> {
    let (has_count, components) = (suffix.contains("-COUNT-"), suffix.strip_prefix('-')?.split('-'));
    let is_suffix = |component: &str| {
        SUFFIXES.iter().any(|(known, _)| known.get(1..).is_some_and(|known| known.eq_ignore_ascii_case(component)))
            || has_count && (component == "COUNT" || component.parse::<u32>().is_ok())
    };
    let first = components.clone().next().filter(|_| components.clone().all(is_suffix))?;
    Some(format!("-{}", first.to_ascii_uppercase()))
}

/// Returns an error message if `prefix` followed by the unknown `suffix` is a misspelled directive.
pub fn check_suffix(prefix: &str, suffix: &str, text: &str) -> Option<String> {
    let intended = find_nearest_suffix(suffix).or_else(|| find_first_of_suffixes(suffix))?;
    let token = format!("{prefix}{suffix}");
    // With the prefixes `GCN` and `GCN-NEXT`, `GCN-NEXT-SAME` is a directive.
    let is_other_prefix = is_named_as_prefix(&token, text)
        || has_suffixed_directive(&token, text)
        || parse_directive_prefix(&format!("{token}:")).is_some_and(|other| is_named_as_prefix(other, text));
    (!is_other_prefix).then(|| format!("{token}: is not a directive; did you mean {prefix}{intended}:?"))
}

/// Returns true if `token` is an argument in a RUN line of `text`, or in another line with a `-check-prefix` option.
fn is_named_as_prefix(token: &str, text: &str) -> bool {
    memmem::find_iter(text.as_bytes(), token).any(|start| {
        let (full_token, after) = split_identifier(&text[start..]);
        let is_in_command = |line: &str| line.contains("-prefix") || line.contains("RUN:");
        full_token == token
            && !after.starts_with([':', '{'])
            && text[..start].ends_with(['=', ',', ' ', '"', '\''])
            && text[..start].rsplit('\n').next().is_some_and(is_in_command)
    })
}

/// Returns true if `text` contains a directive with the prefix `token` and a suffix, such as `TOKEN-NEXT:`.
fn has_suffixed_directive(token: &str, text: &str) -> bool {
    memmem::find_iter(text.as_bytes(), token).any(|start| {
        split_identifier(&text[start..]).0 != token && parse_directive_prefix(&text[start..]) == Some(token)
    })
}

/// Fails at the first line of `text` that is not one of `directives`, but starts with a misspelling of one of
/// `prefixes`, or with a directive whose colon is misplaced.
pub fn check_non_directive_lines(text: &str, prefixes: &[&str], directives: &[Directive]) -> Result<(), SyntaxError> {
    let mut directive_lines = directives.iter().map(|directive| directive.line).peekable();
    let mut other_prefixes = FxHashSet::default();
    for (line, line_number) in text.lines().zip(1..) {
        if std::iter::from_fn(|| directive_lines.next_if_eq(&line_number)).count() > 0 {
            continue;
        }
        let (token, after) = split_identifier(line.trim_start_matches([' ', '\t', ';', '#', '/']));
        if token.is_empty() {
            continue;
        }
        let message = match parse_directive_prefix(&line[line.len() - token.len() - after.len()..]) {
            Some(actual_prefix) if prefixes.contains(&actual_prefix) || other_prefixes.contains(actual_prefix) => None,
            Some(actual_prefix) => {
                let intended = prefixes.iter().find(|prefix| is_misspelled_prefix(actual_prefix, prefix));
                match intended.filter(|_| actual_prefix != token || !is_label_or_natural_language(token, line, after)) {
                    Some(_) if is_named_as_prefix(actual_prefix, text) => {
                        other_prefixes.insert(actual_prefix);
                        None
                    }
                    intended => intended.map(|prefix| {
                        format!("{token}: is not a directive; did you mean {prefix}{}:?", &token[actual_prefix.len()..])
                    }),
                }
            }
            None => check_colon(token, after, prefixes),
        };
        if let Some(message) = message.or_else(|| check_suffix_case(token, after, prefixes, text)) {
            return Err(SyntaxError::new(line_number, message));
        }
    }
    Ok(())
}

/// Returns true if `actual_prefix` is `prefix` in a different case or with two letters transposed, or is one edit from
/// `CHECK`. Other valid prefixes are often one edit apart, such as `GFX8` and `GFX9`.
fn is_misspelled_prefix(actual_prefix: &str, prefix: &str) -> bool {
    if actual_prefix.len().abs_diff(prefix.len()) > 1 {
        return false;
    }
    let actual_prefix = actual_prefix.to_ascii_uppercase();
    if prefix == "CHECK" {
        // `XCHECK` is the convention for a disabled check, and `CHECK2` is a distinct prefix.
        let is_extension = actual_prefix.len() > prefix.len() && actual_prefix.contains(prefix);
        return matches!(&*actual_prefix, "CCHECK" | "CHECKK")
            || !is_extension && strsim::osa_distance(&actual_prefix, prefix) <= 1;
    }
    let prefix = prefix.to_ascii_uppercase();
    let get_digits = |text: &str| text.replace(|character: char| !character.is_ascii_digit(), "");
    actual_prefix == prefix
        || prefix.len() > 2
            && strsim::osa_distance(&actual_prefix, &prefix) == 1
            && strsim::levenshtein(&actual_prefix, &prefix) == 2
            && get_digits(&actual_prefix) == get_digits(&prefix)
}

/// Returns true if `token`, which starts `line` and is followed by `after`, is an IR label, a YAML key or the start of
/// a sentence.
fn is_label_or_natural_language(token: &str, line: &str, after: &str) -> bool {
    if token[1..].contains(|letter: char| letter.is_ascii_uppercase())
        || token.len() == 1 && token == token.to_ascii_uppercase()
    {
        return false;
    }
    let pattern = consume_modifiers(after).map_or("", |(_, pattern)| pattern.trim());
    let is_comment = line.trim_start().starts_with([';', '#', '/']);
    !is_comment || pattern.is_empty() || !token.eq_ignore_ascii_case("check") || is_natural_language(pattern)
}

/// Returns true if `text` has several words, and the first is alphabetic and contains a lowercase letter.
fn is_natural_language(text: &str) -> bool {
    text.trim().split_once(' ').is_some_and(|(first, _)| {
        first.chars().all(char::is_alphabetic) && first.contains(|letter: char| letter.is_lowercase())
    })
}

/// Returns an error message if `token` is a directive name and the colon in `after` is misplaced or missing.
fn check_colon(token: &str, after: &str, prefixes: &[&str]) -> Option<String> {
    let suffix = prefixes.iter().find_map(|prefix| {
        let suffix = token.strip_prefix(prefix)?;
        SUFFIXES.iter().any(|(known, _)| *known == suffix).then_some(suffix)
    })?;
    let has_misplaced_colon = after.trim_start().starts_with(':') || after.starts_with("; ");
    let lacks_colon =
        !suffix.is_empty() && after.starts_with([' ', '\t']) && !after.trim().is_empty() && !is_natural_language(after);
    (has_misplaced_colon || lacks_colon)
        .then(|| format!("{token} must be followed directly by a colon; did you mean {token}:?"))
}

/// Returns an error message if `token` precedes a colon and, ignoring case, is one of `prefixes` followed by directive
/// suffixes.
fn check_suffix_case(token: &str, after: &str, prefixes: &[&str], text: &str) -> Option<String> {
    after.starts_with(':').then_some(())?;
    prefixes.iter().find_map(|prefix| {
        let (_, suffix) =
            token.split_at_checked(prefix.len()).filter(|(start, _)| start.eq_ignore_ascii_case(prefix))?;
        let intended = find_first_of_suffixes(suffix).filter(|_| !is_named_as_prefix(token, text))?;
        Some(format!("{token}: is not a directive; did you mean {prefix}{intended}:?"))
    })
}
