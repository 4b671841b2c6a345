//! References to blocks, stack objects, symbols and metadata.

use std::borrow::Cow;

use super::error::{ParseResult, make_error};
use super::parser::Parser;
use crate::syntax::lexical::{escape_bytes, is_name_byte, unescape_bytes};
use crate::{BlockId, FrameIndex};

impl<'s> Parser<'s, '_> {
    pub(super) fn get_block_by_number(&self, number: u32, offset: usize) -> ParseResult<BlockId> {
        self.blocks
            .get(&number)
            .map_or_else(|| make_error(offset, format!("use of undefined block bb.{number}")), |&block| Ok(block))
    }

    /// Parses `%bb.N` or `%bb.N.name`.
    pub(super) fn parse_block_reference(&mut self) -> ParseResult<BlockId> {
        let start = self.cursor.position;
        if !self.cursor.consume_prefix("%bb.") {
            return self.cursor.make_expected_error("a block such as %bb.1");
        }
        let number = self.cursor.parse_decimal()?;
        let block = self.get_block_by_number(number, start)?;
        if self.cursor.peek_byte() == b'.' {
            let name = self.cursor.take_while(is_name_byte);
            let label = self.func.get_block(block).label().map_or("", |label| self.func.get_string(label));
            if label.split(' ').next() != Some(name) {
                return make_error(start, format!("bb.{number} is not named '{}'", &name[1..]));
            }
        }
        self.cursor.skip_whitespace();
        Ok(block)
    }

    /// Parses `sigil` and a name. Returns the name as written, and the sigil and name in llc's canonical form.
    pub(super) fn parse_symbol_name(&mut self, sigil: &str) -> ParseResult<(&'s str, Cow<'s, str>)> {
        let start = self.cursor.position;
        self.cursor.position += sigil.len();
        let is_quoted = self.cursor.peek_byte() == b'"';
        let source_text = self.cursor.get_remaining_text();
        let name = self.cursor.parse_name()?;
        if !is_quoted && !name.contains('$') {
            return Ok((name, self.cursor.get_text_since(start)[..sigil.len() + name.len()].into()));
        }
        let bytes = if source_text.starts_with('"') { unescape_bytes(name) } else { name.into() };
        let is_identifier = bytes.first().is_some_and(|first| !first.is_ascii_digit())
            && bytes.iter().all(|&byte| is_name_byte(byte) && byte != b'$');
        let quote = if is_identifier { "" } else { "\"" };
        Ok((name, format!("{sigil}{quote}{}{quote}", escape_bytes(&bytes)).into()))
    }

    /// Parses `@name`, and returns it in canonical form.
    pub(super) fn parse_global_name(&mut self) -> ParseResult<Cow<'s, str>> {
        let start = self.cursor.position;
        let (name, canonical_name) = self.parse_symbol_name("@")?;
        // Without a module, accept any name: a function may refer to the other functions of its file.
        if self.module.is_some_and(|module| !module.has_global(name)) {
            return make_error(start, format!("the IR module has no global '@{name}'"));
        }
        Ok(canonical_name)
    }

    /// Parses `!7`, `!DIExpression(...)`, or the `<0x...>` that llc prints for an unnumbered node.
    pub(super) fn parse_metadata(&mut self) -> ParseResult<&'s str> {
        let start = self.cursor.position;
        if self.cursor.consume_prefix("<0x") {
            self.cursor.lex_identifier();
            self.cursor.expect_byte(b'>')?;
        } else if !self.cursor.consume_prefix("!") {
            return self.cursor.make_expected_error("metadata");
        } else if self.cursor.peek_byte().is_ascii_digit() {
            self.cursor.parse_decimal::<u32>()?;
        } else if matches!(self.cursor.lex_identifier(), "DIExpression" | "DILocation") {
            self.cursor.parse_parenthesized()?;
        } else {
            return make_error(start, "expected a number, 'DIExpression' or 'DILocation' after '!'");
        }
        let node = self.cursor.get_text_since(start).split(';').next().unwrap_or("").trim_end();
        self.cursor.skip_whitespace();
        Ok(node)
    }

    /// Parses `%stack.N`, `%stack.N.name` or `%fixed-stack.N`.
    pub(super) fn parse_frame_index(&mut self) -> ParseResult<FrameIndex> {
        let start = self.cursor.position;
        let is_fixed = self.cursor.consume_prefix("%fixed-stack.") || !self.cursor.consume_prefix("%stack.");
        let number = self.cursor.parse_decimal()?;
        let Some(&index) = if is_fixed { &self.fixed_stack_slots } else { &self.stack_slots }.get(&number) else {
            return make_error(start, format!("the header does not define {}", self.cursor.get_text_since(start)));
        };
        if !is_fixed && self.cursor.consume_prefix(".") {
            let name = self.cursor.take_while(is_name_byte);
            if self.func.info.stack[index as usize].name.map(|name| self.func.get_string(name)) != Some(name) {
                return make_error(start, format!("%stack.{number} is not named '{name}'"));
            }
        }
        self.cursor.skip_whitespace();
        Ok(if is_fixed { FrameIndex::Fixed(index) } else { FrameIndex::Local(index) })
    }
}
