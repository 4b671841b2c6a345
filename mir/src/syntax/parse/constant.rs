//! Typed constants: `i32 7`, `float 1.0`.

use super::error::{ParseResult, make_error};
use super::parser::Parser;
use crate::syntax::float_literal::{parse_exact_literal, parse_native_literal};
use crate::target::Release;
use crate::{FloatKind, Operand};

impl<'s> Parser<'s, '_> {
    /// Parses the value of a constant of type `type_name`. Returns `None` if `type_name` is not a type.
    pub(super) fn parse_typed_constant(&mut self, type_name: &str) -> ParseResult<Option<Operand>> {
        let kind = match type_name {
            "half" => FloatKind::Half,
            "bfloat" => FloatKind::Bfloat,
            "float" => FloatKind::Float,
            "double" => FloatKind::Double,
            "fp128" | "ppc_fp128" | "x86_fp80" => return self.parse_wide_float(type_name).map(Some),
            _ => {
                return type_name
                    .strip_prefix('i')
                    .and_then(|bits| bits.parse().ok())
                    .map(|bits| self.parse_integer_constant(bits))
                    .transpose();
            }
        };
        let (start, text) = (self.cursor.position, self.lex_float_literal()?);
        if let Some(bits) = parse_exact_literal(kind, text) {
            return Ok(Some(Operand::Float(kind, bits)));
        }
        let Some(bits) = parse_native_literal(kind, text) else {
            return make_error(start, format!("'{text}' is not exactly representable as {type_name}"));
        };
        self.require_release(
            start,
            Release::has_native_float_literals,
            format_args!("the constant '{type_name} {text}'"),
        )?;
        Ok(Some(Operand::Float(kind, bits)))
    }

    fn lex_float_literal(&mut self) -> ParseResult<&'s str> {
        let start = self.cursor.position;
        let text = self.cursor.take_while(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-'));
        if text.ends_with("nan") && self.cursor.peek_byte() == b'(' {
            self.cursor.parse_parenthesized()?;
        }
        let text = self.cursor.get_text_since(start);
        self.cursor.skip_whitespace();
        Ok(text)
    }

    /// Parses a value of a type that no AMDGPU instruction supports. It is kept as text.
    fn parse_wide_float(&mut self, type_name: &str) -> ParseResult<Operand> {
        let (start, text) = (self.cursor.position, self.lex_float_literal()?);
        let has_prefix =
            |prefix| text.strip_prefix(prefix).is_some_and(|digits| u128::from_str_radix(digits, 16).is_ok());
        if !["0xK", "0xL", "0xM"].into_iter().any(has_prefix) {
            if !has_prefix("f0x") && parse_native_literal(FloatKind::Double, text).is_none() {
                return make_error(start, format!("expected the hexadecimal bits of a {type_name}, found '{text}'"));
            }
            self.require_release(
                start,
                Release::has_native_float_literals,
                format_args!("the constant '{type_name} {text}'"),
            )?;
        }
        Ok(Operand::Other(self.func.intern_string(&format!("{type_name} {text}"))))
    }

    fn parse_integer_constant(&mut self, bits: u16) -> ParseResult<Operand> {
        let (start, text) = (self.cursor.position, self.cursor.lex_identifier());
        let value = match text {
            "true" | "false" if bits == 1 => Some(i128::from(text == "true")),
            _ => text
                .parse::<i128>()
                .ok()
                .or_else(|| text.parse::<u128>().ok().filter(|_| bits <= 128).map(|value| value as i128)),
        };
        let is_decimal =
            text.strip_prefix('-').unwrap_or(text).bytes().all(|byte| byte.is_ascii_digit()) && text.len() > 1;
        let unused_bits = 128 - u32::from(bits.clamp(1, 128));
        match value.map(|value| value << unused_bits >> unused_bits) {
            _ if bits == 0 => make_error(start, "an integer type has at least one bit"),
            Some(value) => Ok(match i64::try_from(value) {
                Ok(value) => Operand::Int { bits, value },
                Err(_) => Operand::WideInt { bits, digits: self.func.intern_string(&value.to_string()) },
            }),
            None if is_decimal && bits > 128 => Ok(Operand::WideInt { bits, digits: self.func.intern_string(text) }),
            None => make_error(start, format!("expected a value of type i{bits}, found '{text}'")),
        }
    }
}
