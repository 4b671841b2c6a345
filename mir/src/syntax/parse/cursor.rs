//! The lexer for MIR body syntax.
//!
//! There are no token objects: the parser peeks at the next byte and requests the token that it expects. Unless noted
//! otherwise, a method that consumes a token also skips trailing whitespace and comments, but never a newline.

use super::error::{ParseResult, make_error};
use crate::syntax::lexical::is_name_byte;

#[derive(Clone, Copy)]
pub(super) struct Cursor<'s> {
    text: &'s str,
    pub(super) position: usize,
}

impl<'s> Cursor<'s> {
    pub(super) fn new(text: &'s str) -> Self {
        Cursor { text, position: 0 }
    }

    /// Creates a cursor over `range` of `text`. Positions remain relative to the start of `text`.
    pub(super) fn from_range(text: &'s str, range: std::ops::Range<usize>) -> Self {
        let mut cursor = Cursor { text: &text[..range.end], position: range.start };
        cursor.skip_whitespace();
        cursor
    }

    /// Returns the next byte, or a newline at the end of the text.
    #[inline(always)]
    pub(super) fn peek_byte(&self) -> u8 {
        self.peek_byte_at(0)
    }

    #[inline(always)]
    pub(super) fn peek_byte_at(&self, lookahead: usize) -> u8 {
        self.text.as_bytes().get(self.position + lookahead).copied().unwrap_or(b'\n')
    }

    #[inline]
    pub(super) fn is_at_end(&self) -> bool {
        self.position >= self.text.len()
    }

    #[inline]
    pub(super) fn get_remaining_text(&self) -> &'s str {
        self.text.get(self.position..).unwrap_or("")
    }

    pub(super) fn get_rest_of_line(&self) -> &'s str {
        let rest = self.get_remaining_text();
        &rest[..memchr::memchr(b'\n', rest.as_bytes()).unwrap_or(rest.len())]
    }

    /// Returns the text consumed since offset `start`, without trailing whitespace.
    pub(super) fn get_text_since(&self, start: usize) -> &'s str {
        self.text[start..self.position].trim_ascii_end()
    }

    #[inline(always)]
    pub(super) fn skip_whitespace(&mut self) {
        loop {
            match self.peek_byte() {
                b' ' | b'\t' | b'\r' => self.position += 1,
                b';' | b'/' if self.skip_comment() => {}
                _ => return,
            }
        }
    }

    #[inline(never)]
    fn skip_comment(&mut self) -> bool {
        let line = self.get_rest_of_line();
        let length = if line.starts_with(';') {
            Some(line.len())
        } else {
            line.strip_prefix("/*").and_then(|rest| rest.find("*/")).map(|end| end + 4)
        };
        self.position += length.unwrap_or(0);
        length.is_some()
    }

    /// Consumes `length` bytes.
    #[inline(always)]
    pub(super) fn consume_bytes(&mut self, length: usize) {
        self.position += length;
        self.skip_whitespace();
    }

    #[inline(always)]
    pub(super) fn consume_byte(&mut self, byte: u8) -> bool {
        let is_match = self.peek_byte() == byte;
        if is_match {
            self.consume_bytes(1);
        }
        is_match
    }

    /// Consumes `prefix` if it is next. Does not skip whitespace, because the token continues.
    #[inline(always)]
    pub(super) fn consume_prefix(&mut self, prefix: &str) -> bool {
        let is_match = self.text.as_bytes().get(self.position..self.position + prefix.len()) == Some(prefix.as_bytes());
        self.position += if is_match { prefix.len() } else { 0 };
        is_match
    }

    /// Consumes `keyword` if it is the entire next token.
    #[inline(always)]
    pub(super) fn consume_keyword(&mut self, keyword: &str) -> bool {
        let is_match = !is_name_byte(self.peek_byte_at(keyword.len())) && self.consume_prefix(keyword);
        if is_match {
            self.skip_whitespace();
        }
        is_match
    }

    #[inline]
    pub(super) fn expect_byte(&mut self, byte: u8) -> ParseResult<()> {
        if self.consume_byte(byte) { Ok(()) } else { self.make_expected_error(&format!("'{}'", char::from(byte))) }
    }

    #[cold]
    pub(super) fn make_expected_error<T>(&self, expected: &str) -> ParseResult<T> {
        let found = match (self.peek_identifier(), self.get_remaining_text().chars().next()) {
            (_, None | Some('\n')) => "the end of the line".to_owned(),
            ("", Some(other)) => format!("'{}'", other.escape_debug()),
            (token, _) => format!("'{token}'"),
        };
        make_error(self.position, format!("expected {expected}, found {found}"))
    }

    /// Consumes bytes while `predicate` is true. Does not skip whitespace. `predicate` must reject all non-ASCII bytes.
    #[inline(always)]
    pub(super) fn take_while(&mut self, predicate: impl Fn(u8) -> bool) -> &'s str {
        let rest = self.get_remaining_text();
        let length = rest.bytes().position(|byte| !predicate(byte)).unwrap_or(rest.len());
        self.position += length;
        &rest[..length]
    }

    #[inline(always)]
    pub(super) fn peek_identifier(&self) -> &'s str {
        self.clone().take_while(is_name_byte)
    }

    /// Consumes and returns the next identifier, or returns an empty string if there is none.
    #[inline(always)]
    pub(super) fn lex_identifier(&mut self) -> &'s str {
        let identifier = self.take_while(is_name_byte);
        self.skip_whitespace();
        identifier
    }

    /// Parses a quoted string, and returns its contents.
    pub(super) fn parse_quoted_string(&mut self) -> ParseResult<&'s str> {
        self.parse_delimited_string('"')
    }

    pub(super) fn parse_delimited_string(&mut self, quote: char) -> ParseResult<&'s str> {
        let Some(rest) = self.get_rest_of_line().strip_prefix(quote) else {
            return self.make_expected_error(&format!("'{quote}'"));
        };
        let Some((contents, _)) = rest.split_once(quote) else {
            return make_error(self.position, format!("missing closing {quote} before the end of the line"));
        };
        self.consume_bytes(contents.len() + 2);
        Ok(contents)
    }

    /// Parses an identifier or a quoted string.
    pub(super) fn parse_name(&mut self) -> ParseResult<&'s str> {
        match self.peek_byte() {
            b'"' => self.parse_quoted_string(),
            byte if is_name_byte(byte) => Ok(self.lex_identifier()),
            _ => self.make_expected_error("a name"),
        }
    }

    /// Parses balanced parentheses, and returns their contents.
    pub(super) fn parse_parenthesized(&mut self) -> ParseResult<&'s str> {
        let line = self.get_rest_of_line();
        if !line.starts_with('(') {
            return self.make_expected_error("'('");
        }
        let (mut depth, mut is_quoted) = (0usize, false);
        for (index, byte) in line.bytes().enumerate() {
            match byte {
                b'"' => is_quoted = !is_quoted,
                b'(' if !is_quoted => depth += 1,
                b')' if !is_quoted && depth == 1 => {
                    self.consume_bytes(index + 1);
                    return Ok(&line[1..index]);
                }
                b')' if !is_quoted => depth -= 1,
                _ => {}
            }
        }
        make_error(self.position, "missing closing ')' before the end of the line")
    }

    /// Parses an unsigned decimal integer. Does not skip whitespace.
    #[inline(always)]
    pub(super) fn parse_decimal<T: TryFrom<u64>>(&mut self) -> ParseResult<T> {
        let (start, mut value) = (self.position, Some(0u64));
        while let digit @ 0..=9 = self.peek_byte().wrapping_sub(b'0') {
            value = value.and_then(|value| value.checked_mul(10)?.checked_add(digit.into()));
            self.position += 1;
        }
        match value.and_then(|value| T::try_from(value).ok()) {
            _ if self.position == start => self.make_expected_error("a number"),
            Some(value) => Ok(value),
            None => make_error(start, format!("integer does not fit in {} bits", 8 * size_of::<T>())),
        }
    }

    /// Parses an unsigned decimal or hexadecimal integer.
    #[inline]
    pub(super) fn parse_unsigned_integer<T: TryFrom<u64>>(&mut self) -> ParseResult<T> {
        let start = self.position;
        let value = if self.consume_prefix("0x") {
            let value = u64::from_str_radix(self.take_while(|byte| byte.is_ascii_hexdigit()), 16).ok();
            value.and_then(|value| T::try_from(value).ok()).map_or_else(
                || make_error(start, format!("expected a number of at most {} bits", 8 * size_of::<T>())),
                Ok,
            )
        } else {
            self.parse_decimal()
        };
        self.skip_whitespace();
        value
    }

    /// Parses a decimal integer that fits in `i64` or `u64`.
    #[inline]
    pub(super) fn parse_signed_integer(&mut self) -> ParseResult<i64> {
        let (start, is_negative) = (self.position, self.consume_prefix("-"));
        let magnitude: u64 = self.parse_decimal()?;
        self.skip_whitespace();
        match is_negative {
            true if magnitude > 1 << 63 => make_error(start, "integer does not fit in 64 bits"),
            true => Ok((magnitude as i64).wrapping_neg()),
            false => Ok(magnitude as i64),
        }
    }

    /// Parses an optional `+ N` or `- N`. Returns 0 if it is absent.
    pub(super) fn parse_offset(&mut self) -> ParseResult<i64> {
        match (self.peek_byte(), self.peek_byte_at(1)) {
            (b'+', _) => self.expect_byte(b'+').and_then(|()| self.parse_signed_integer()),
            (b'-', b' ' | b'\t') => {
                self.expect_byte(b'-').and_then(|()| self.parse_signed_integer()).map(i64::wrapping_neg)
            }
            _ => Ok(0),
        }
    }
}
