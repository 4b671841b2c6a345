//! A scanner for the YAML scalars of a header field.
//!
//! The header is copied to the output as text, and only a few of its scalars are parsed or renumbered. The scanner
//! therefore yields each scalar with its key and position, and ignores nesting. It is several times faster than a full
//! YAML parser and, like llc, accepts tabs.

use std::borrow::Cow;
use std::ops::Range;

use super::error::{ParseResult, make_error};

#[derive(Clone)]
pub(super) struct Scalar<'s> {
    /// The nearest preceding key.
    pub(super) key: &'s str,
    /// The source text, without quotes.
    pub(super) text: &'s str,
    /// The byte range of `text` in the document.
    pub(super) range: Range<usize>,
    /// The 1-based index of the enclosing entry in the field's list.
    pub(super) entry_number: usize,
    quote: Option<u8>,
}

impl<'s> Scalar<'s> {
    pub(super) fn parse_boolean(&self) -> ParseResult<bool> {
        match self.text {
            "true" | "True" | "TRUE" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" | "y" | "Y" => Ok(true),
            "false" | "False" | "FALSE" | "no" | "No" | "NO" | "off" | "Off" | "OFF" | "n" | "N" => Ok(false),
            other => make_error(self.range.start, format!("expected 'true' or 'false', found '{other}'")),
        }
    }

    pub(super) fn parse_number<T: std::str::FromStr>(&self) -> ParseResult<T> {
        self.text.parse().or_else(|_| {
            make_error(
                self.range.start,
                format!("expected a number of at most {} bits, found '{}'", 8 * size_of::<T>(), self.text),
            )
        })
    }

    /// Returns the value with its escape sequences decoded.
    pub(super) fn decode_string(&self) -> Cow<'s, str> {
        match self.quote {
            Some(b'\'') if self.text.contains("''") => self.text.replace("''", "'").into(),
            Some(b'"') if self.text.contains('\\') => unescape_string(self.text).into(),
            _ => self.text.into(),
        }
    }
}

fn unescape_string(text: &str) -> String {
    let (mut value, mut rest) = (String::new(), text);
    while let Some((before, escape)) = rest.split_once('\\') {
        value += before;
        let code = escape.strip_prefix('x').and_then(|digits| u8::from_str_radix(digits.get(..2)?, 16).ok());
        let mut characters = escape.chars();
        value.extend(match (code, characters.next()) {
            (Some(code), _) => characters.nth(1).map(|_| char::from(code)),
            (_, Some('n')) => Some('\n'),
            (_, Some('t')) => Some('\t'),
            (_, other) => other,
        });
        rest = characters.as_str();
    }
    value + rest
}

/// Checks that the brackets, braces and quotes in `range` of `document` are balanced, which [`iter_scalars`] does not.
pub(super) fn check_brackets(document: &str, range: Range<usize>) -> ParseResult<()> {
    let bytes = &document.as_bytes()[..range.end];
    let (mut open_delimiters, mut position) = (smallvec::SmallVec::<usize, 4>::new(), range.start);
    while let Some(&byte) = bytes.get(position) {
        let innermost = open_delimiters.last().map(|&start| bytes[start]);
        let is_token_start = || bytes[position - 1].is_ascii_whitespace() || b"[{,:'".contains(&bytes[position - 1]);
        match (innermost, byte) {
            (Some(b'"'), b'\\') => position += 1,
            (Some(b'['), b']') | (Some(b'{'), b'}') | (Some(b'\''), b'\'') | (Some(b'"'), b'"') => {
                _ = open_delimiters.pop()
            }
            (Some(b'\'' | b'"'), _) => {}
            (_, b'[' | b'{') => open_delimiters.push(position),
            (_, b'\'' | b'"') if is_token_start() => open_delimiters.push(position),
            (_, b'#') if is_token_start() => {
                position += memchr::memchr(b'\n', &bytes[position..]).unwrap_or(bytes.len())
            }
            (_, b']' | b'}') => return make_error(position, format!("unmatched closing {}", char::from(byte))),
            _ => {}
        }
        position += 1;
    }
    open_delimiters
        .first()
        .map_or(Ok(()), |&start| make_error(start, format!("unmatched opening {}", char::from(bytes[start]))))
}

/// Iterates over the scalars in `range` of `document`.
pub(super) fn iter_scalars(document: &str, range: Range<usize>) -> impl Iterator<Item = Scalar<'_>> {
    let bytes = &document.as_bytes()[..range.end];
    let is_whitespace_at = |position: usize| bytes.get(position).is_none_or(u8::is_ascii_whitespace);
    let (mut position, mut key, mut entry_number, mut depth, mut entry_is_empty) = (range.start, "", 0, 0usize, false);
    std::iter::from_fn(move || {
        loop {
            while bytes.get(position) == Some(&b' ') {
                position += 1;
            }
            let (start, first_byte) = (position, *bytes.get(position)?);
            position += 1;
            let mut quote = None;
            let range = match first_byte {
                b'-' | b'{' if first_byte == b'{' || is_whitespace_at(position) => {
                    entry_number += usize::from(depth == 0 && !entry_is_empty);
                    (entry_is_empty, depth) = (true, depth + usize::from(first_byte == b'{'));
                    continue;
                }
                b'}' => {
                    (entry_is_empty, depth) = (false, depth.saturating_sub(1));
                    continue;
                }
                b'\t' | b'\r' | b'\n' | b',' | b'[' | b']' => continue,
                b'#' => {
                    position =
                        memchr::memchr(b'\n', &bytes[position..]).map_or(bytes.len(), |length| position + length);
                    continue;
                }
                b'\'' | b'"' => {
                    while let Some(&byte) = bytes.get(position) {
                        let is_escape =
                            if first_byte == b'"' { byte == b'\\' } else { bytes[position..].starts_with(b"''") };
                        if byte == first_byte && !is_escape {
                            break;
                        }
                        position = bytes.len().min(position + 1 + usize::from(is_escape));
                    }
                    let range = start + 1..position;
                    (quote, position) = (Some(first_byte), bytes.len().min(position + 1));
                    range
                }
                _ => {
                    while let Some(&byte) = bytes.get(position) {
                        match byte {
                            b'\n' | b',' | b'}' | b']' => break,
                            b':' if is_whitespace_at(position + 1) => break,
                            b'#' if is_whitespace_at(position - 1) => break,
                            _ => position += 1,
                        }
                    }
                    start..start + bytes[start..position].trim_ascii_end().len()
                }
            };
            entry_is_empty = false;
            let text = &document[range.clone()];
            if bytes.get(position) != Some(&b':') {
                return Some(Scalar { key, text, range, entry_number, quote });
            }
            (key, position) = (text, position + 1);
        }
    })
}
