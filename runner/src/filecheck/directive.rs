//! The syntax of a directive: `PREFIX-SUFFIX{MODIFIERS}: pattern`.

use super::limits::MAX_CHECK_COUNT;

/// The kind of a directive, as selected by its suffix.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CheckKind {
    Plain,
    Next,
    Same,
    Not,
    Dag,
    Label,
    Empty,
    Count(u32),
}

pub const SUFFIXES: [(&str, CheckKind); 7] = [
    ("-NEXT", CheckKind::Next),
    ("", CheckKind::Plain),
    ("-LABEL", CheckKind::Label),
    ("-SAME", CheckKind::Same),
    ("-NOT", CheckKind::Not),
    ("-DAG", CheckKind::Dag),
    ("-EMPTY", CheckKind::Empty),
];

/// One `PREFIX-SUFFIX: pattern` in a check file.
#[derive(Clone, Copy, Debug)]
pub struct Directive<'a> {
    /// The 1-based line number, or 0 for a directive from the command line.
    pub line: usize,
    pub prefix: &'a str,
    /// The text before the colon: prefix, suffix and modifiers.
    pub name: &'a str,
    pub kind: CheckKind,
    /// True if the directive has the `{LITERAL}` modifier.
    pub is_literal: bool,
    /// The rest of the line.
    pub pattern: &'a str,
}

pub fn is_part_of_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'-' || byte == b'_'
}

/// Splits `text` into a leading run of letters, digits, `-` and `_`, and the remainder.
pub fn split_identifier(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(|&byte| is_part_of_word(byte)).count())
}

/// If `text` starts with a directive, with any prefix, returns that prefix.
pub fn parse_directive_prefix(text: &str) -> Option<&str> {
    let (token, after) = split_identifier(text);
    consume_modifiers(after)?;
    let count_prefix = token.rsplit_once("-COUNT-").map(|(prefix, _)| prefix);
    let strip_suffix =
        || SUFFIXES.iter().filter_map(|(suffix, _)| token.strip_suffix(suffix)).min_by_key(|rest| rest.len());
    count_prefix.or_else(strip_suffix)
}

/// Returns the directive kind for `suffix`, or `None` if it is unknown. `after` is the text that follows the suffix.
pub fn find_check_type(suffix: &str, after: &str) -> Result<Option<CheckKind>, String> {
    let find_simple_kind = |suffix: &str| SUFFIXES.iter().find(|(known, _)| *known == suffix).map(|(_, kind)| *kind);
    if let Some(count) = suffix.strip_prefix("-COUNT-") {
        return match count.parse() {
            Ok(count @ 1..=MAX_CHECK_COUNT) if after.starts_with([':', '{']) => Ok(Some(CheckKind::Count(count))),
            _ => Err(format!("expected a count from 1 to {MAX_CHECK_COUNT}, followed by a colon")),
        };
    }
    let combined_with_not = suffix.strip_prefix("-NOT").or(suffix.strip_suffix("-NOT")).and_then(find_simple_kind);
    if matches!(combined_with_not, Some(CheckKind::Next | CheckKind::Same | CheckKind::Dag | CheckKind::Empty))
        && after.starts_with(':')
    {
        return Err("-NOT cannot be combined with another suffix".into());
    }
    Ok(find_simple_kind(suffix))
}

/// Consumes a leading `:` or `{LITERAL}:`. Returns whether the modifier was present, and the remainder of `text`.
pub fn consume_modifiers(text: &str) -> Option<(bool, &str)> {
    if let Some(rest) = text.strip_prefix(':') {
        return Some((false, rest));
    }
    let mut rest = text.strip_prefix('{')?;
    loop {
        rest = rest.trim_start().strip_prefix("LITERAL")?.trim_start();
        match rest.strip_prefix(',') {
            Some(more) => rest = more,
            None => return Some((true, rest.strip_prefix("}:")?)),
        }
    }
}
