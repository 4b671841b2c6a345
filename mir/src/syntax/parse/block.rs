//! Basic blocks: labels, successors, live-ins and bundles.

use itertools::Itertools;

use super::cursor::Cursor;
use super::document_index::{DocumentIndex, FieldKind};
use super::error::{ParseResult, make_error};
use super::parser::Parser;
use crate::syntax::lexical::is_name_byte;
use crate::syntax::successors::{infer_successors, normalize_probabilities};
use crate::{BlockId, InstrFlags, LiveIn, Successor};

/// The block attributes, in printing order.
const BLOCK_ATTRIBUTES: [&str; 11] = [
    "%ir-block.",
    "machine-block-address-taken",
    "ir-block-address-taken",
    "landing-pad",
    "inlineasm-br-indirect-target",
    "ehfunclet-entry",
    "ehscope-entry",
    "align",
    "bbsections",
    "bb_id",
    "call-frame-size",
];

impl<'s> Parser<'s, '_> {
    /// Creates all blocks, so that forward references resolve. Returns each with the offset just after its label.
    pub(super) fn declare_blocks(&mut self, document_index: &DocumentIndex<'s>) -> ParseResult<Vec<(BlockId, usize)>> {
        let mut blocks = Vec::with_capacity(document_index.block_starts.len());
        for &(start, line) in &document_index.block_starts {
            self.cursor = Cursor::from_range(document_index.text, start + "bb.".len()..document_index.text.len());
            let (number, block) = (self.cursor.parse_decimal()?, self.func.push_block());
            if self.blocks.insert(number, block).is_some() {
                return make_error(start, format!("redefinition of bb.{number}"));
            }
            let label = self.parse_block_label()?;
            let label = (!label.is_empty()).then(|| self.func.store_string(&label));
            self.func.set_block_label_and_line(block, label, line);
            self.func.set_block_source_number(block, number);
            blocks.push((block, self.cursor.position));
        }
        Ok(blocks)
    }

    /// Parses the name and attributes after `bb.N`, and returns them in llc's canonical form.
    fn parse_block_label(&mut self) -> ParseResult<String> {
        let start = self.cursor.position;
        let mut name = if self.cursor.consume_prefix(".") { self.parse_block_name() } else { "" };
        self.cursor.skip_whitespace();
        let mut attributes = Vec::new();
        if self.cursor.peek_byte() == b'(' {
            for attribute in self.cursor.parse_parenthesized()?.split_terminator(',').map(str::trim) {
                match (
                    attribute.strip_prefix(BLOCK_ATTRIBUTES[0]),
                    BLOCK_ATTRIBUTES.iter().position(|prefix| attribute.starts_with(prefix)),
                ) {
                    (Some(ir_block_name), _) if !ir_block_name.starts_with(|first: char| first.is_ascii_digit()) => {
                        name = ir_block_name.trim_matches('"')
                    }
                    (_, Some(_)) if attribute == "align 1" => {}
                    (_, Some(attribute_index)) => attributes.push((attribute_index, attribute)),
                    (_, None) => return make_error(start, format!("unknown block attribute '{attribute}'")),
                }
            }
        }
        self.cursor.expect_byte(b':')?;
        // Without a module, llc synthesizes an IR function whose only block is `entry`.
        if !name.is_empty() && !self.get_locals().map_or(name == "entry", |locals| locals.has_block(name)) {
            return make_error(start, format!("the IR function has no block '{name}'"));
        }
        let mut label = if name.is_empty() { String::new() } else { [".", name].concat() };
        if !attributes.is_empty() {
            attributes.sort_by_key(|attribute| attribute.0);
            label += &[" (", &attributes.iter().map(|attribute| attribute.1).join(", "), ")"].concat();
        }
        Ok(label)
    }

    /// Parses the name of an IR block. llc prints it unquoted, even if llc cannot parse the result.
    fn parse_block_name(&mut self) -> &'s str {
        let line = self.cursor.get_rest_of_line();
        let identifier_length = line.bytes().take_while(|&byte| is_name_byte(byte)).count();
        let is_identifier = line[identifier_length..].trim_ascii_start().starts_with(['(', ':']);
        let length = if is_identifier {
            identifier_length
        } else {
            line.find(" (").or(line.rfind(':')).unwrap_or(identifier_length)
        };
        self.cursor.position += length;
        &line[..length]
    }

    pub(super) fn parse_body(
        &mut self,
        document_index: &DocumentIndex<'s>,
        blocks: &[(BlockId, usize)],
    ) -> ParseResult<()> {
        let Some(field) = document_index.find_field(FieldKind::Body) else { return Ok(()) };
        // A comma precedes every operand of an instruction, except its first def and its first use.
        let comma_count = memchr::memchr_iter(b',', document_index.text[field.value_range.clone()].as_bytes()).count();
        self.func.reserve_capacity(document_index.body_line_count, comma_count + 2 * document_index.body_line_count);
        let mut end_offsets = document_index.block_starts.iter().map(|start| start.0).chain([field.value_range.end]);
        self.cursor = Cursor::from_range(
            document_index.text,
            field.value_range.start..end_offsets.next().unwrap_or(field.value_range.end),
        );
        if matches!(self.cursor.peek_byte(), b'|' | b'\'' | b'"') {
            self.cursor.position += self.cursor.get_rest_of_line().len();
        } else if !blocks.is_empty() {
            return self.cursor.make_expected_error("'|' after 'body:'");
        }
        self.skip_empty_lines(&mut 0);
        if !self.cursor.is_at_end() {
            return self.cursor.make_expected_error("a block such as 'bb.0:' before the first instruction");
        }
        for (&(block, start), end) in blocks.iter().zip(end_offsets) {
            self.cursor = Cursor::from_range(document_index.text, start..end);
            self.parse_block_contents(block)?;
        }
        Ok(())
    }

    #[inline]
    fn skip_empty_lines(&mut self, line: &mut u32) {
        while !self.cursor.is_at_end() && self.cursor.consume_byte(b'\n') {
            *line += 1;
        }
    }

    fn parse_block_contents(&mut self, block: BlockId) -> ParseResult<()> {
        let mut line = self.func.get_block(block).line();
        let (mut successors, mut live_ins) = (None::<Vec<_>>, Vec::new());
        loop {
            self.skip_empty_lines(&mut line);
            if self.cursor.consume_keyword("successors") {
                self.parse_list(|parser| {
                    let successor = parser.parse_successor()?;
                    successors.get_or_insert_default().push(successor);
                    Ok(())
                })?;
                successors.get_or_insert_default();
            } else if self.cursor.consume_keyword("liveins") {
                self.parse_list(|parser| parser.parse_live_in().map(|live_in| live_ins.push(live_in)))?;
            } else {
                break;
            }
        }
        self.func.set_live_ins(block, live_ins);

        let mut bundle_start = None;
        while !self.cursor.is_at_end() {
            if self.cursor.peek_byte() == b'}' && bundle_start.take().is_some() {
                self.cursor.consume_bytes(1);
            } else {
                self.parse_instr(
                    block,
                    if bundle_start.is_some() { InstrFlags::BUNDLED } else { InstrFlags::empty() },
                    line,
                )?;
                if self.cursor.peek_byte() == b'{' {
                    if bundle_start.replace(self.cursor.position).is_some() {
                        return make_error(self.cursor.position, "bundles cannot be nested");
                    }
                    self.cursor.consume_bytes(1);
                }
            }
            self.skip_empty_lines(&mut line);
        }
        if let Some(brace_offset) = bundle_start {
            return make_error(brace_offset, "missing '}' of this bundle before the end of the block");
        }

        let infer_edges = || {
            infer_successors(&self.func, block)
                .into_iter()
                .map(|block| Successor { block, probability: None })
                .collect()
        };
        let falls_off_function_end =
            successors.is_none() && self.func.get_next_block(block).is_none() && self.func.can_fall_through(block);
        let mut successors = successors.unwrap_or_else(infer_edges);
        if !falls_off_function_end {
            normalize_probabilities(&mut successors);
        }
        self.func.set_successors(block, &successors);
        Ok(())
    }

    /// Parses a colon and a possibly empty comma-separated list that extends to the end of the line.
    fn parse_list(&mut self, mut parse_item: impl FnMut(&mut Self) -> ParseResult<()>) -> ParseResult<()> {
        self.cursor.expect_byte(b':')?;
        if self.cursor.peek_byte() != b'\n' {
            parse_item(self)?;
            while self.cursor.consume_byte(b',') {
                parse_item(self)?;
            }
        }
        if self.cursor.peek_byte() == b'\n' {
            Ok(())
        } else {
            self.cursor.make_expected_error("',' or the end of the line")
        }
    }

    fn parse_successor(&mut self) -> ParseResult<Successor> {
        let (block, mut weight) = (self.parse_block_reference()?, 0);
        if self.cursor.consume_byte(b'(') {
            weight = self.cursor.parse_unsigned_integer()?;
            self.cursor.expect_byte(b')')?;
        }
        Ok(Successor { block, probability: Some(weight).filter(|&weight| weight != u32::MAX) })
    }

    fn parse_live_in(&mut self) -> ParseResult<LiveIn> {
        let reg = self.parse_physical_register()?;
        self.cursor.skip_whitespace();
        Ok(LiveIn {
            reg,
            lane_mask: if self.cursor.consume_byte(b':') { self.cursor.parse_unsigned_integer()? } else { u64::MAX },
        })
    }
}
