//! The locations of the top-level fields and basic blocks in a function's document.

use std::ops::Range;

use itertools::Itertools;

use super::error::{ParseResult, make_error};
use super::yaml::{Scalar, iter_scalars};
use crate::syntax::document::{Document, iter_lines};
use crate::{Properties, format_suggestion};

/// The kind of value of a top-level field.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum FieldKind {
    Name,
    Alignment,
    /// A boolean that is copied to the output and otherwise unused.
    Boolean,
    /// A function property whose value is taken from the field.
    ExplicitProperty(Properties),
    /// A function property that is computed from the body if the field is absent.
    ComputedProperty(Properties),
    Registers,
    LiveIns,
    Stack,
    FixedStack,
    /// A list whose entries operands refer to. The value is its index in `Parser::table_lengths`.
    Table(usize),
    CalleeSavedRegisters,
    FrameInfo,
    MachineFunctionInfo,
    /// A structure that is copied to the output, with its blocks and stack objects renumbered.
    Structure,
    Body,
}

/// The top-level keys other than `body`, in llc's printing order.
const HEADER_KEYS: [(&str, FieldKind); 37] = [
    ("name", FieldKind::Name),
    ("alignment", FieldKind::Alignment),
    ("exposesReturnsTwice", FieldKind::Boolean),
    ("legalized", FieldKind::ExplicitProperty(Properties::LEGALIZED)),
    ("regBankSelected", FieldKind::ExplicitProperty(Properties::REG_BANK_SELECTED)),
    ("selected", FieldKind::ExplicitProperty(Properties::SELECTED)),
    ("failedISel", FieldKind::ExplicitProperty(Properties::FAILED_ISEL)),
    ("tracksRegLiveness", FieldKind::ExplicitProperty(Properties::TRACKS_LIVENESS)),
    ("hasWinCFI", FieldKind::Boolean),
    ("noPhis", FieldKind::ComputedProperty(Properties::NO_PHIS)),
    ("isSSA", FieldKind::ComputedProperty(Properties::SSA)),
    ("noVRegs", FieldKind::ComputedProperty(Properties::NO_VREGS)),
    ("hasFakeUses", FieldKind::Boolean),
    ("callsEHReturn", FieldKind::Boolean),
    ("callsUnwindInit", FieldKind::Boolean),
    ("hasEHContTarget", FieldKind::Boolean),
    ("hasEHScopes", FieldKind::Boolean),
    ("hasEHFunclets", FieldKind::Boolean),
    ("isOutlined", FieldKind::Boolean),
    ("debugInstrRef", FieldKind::Boolean),
    ("failsVerification", FieldKind::ExplicitProperty(Properties::FAILS_VERIFICATION)),
    ("tracksDebugUserValues", FieldKind::Boolean),
    ("registers", FieldKind::Registers),
    ("liveins", FieldKind::LiveIns),
    ("calleeSavedRegisters", FieldKind::CalleeSavedRegisters),
    ("frameInfo", FieldKind::FrameInfo),
    ("fixedStack", FieldKind::FixedStack),
    ("stack", FieldKind::Stack),
    ("entry_values", FieldKind::Structure),
    ("callSites", FieldKind::Structure),
    ("debugValueSubstitutions", FieldKind::Structure),
    ("constants", FieldKind::Table(0)),
    ("machineFunctionInfo", FieldKind::MachineFunctionInfo),
    ("jumpTable", FieldKind::Table(1)),
    ("machineMetadataNodes", FieldKind::Structure),
    ("calledGlobals", FieldKind::Structure),
    ("prefetch-targets", FieldKind::Structure),
];

pub(super) struct HeaderField {
    pub(super) kind: FieldKind,
    /// The byte range of all lines of the field, including the last newline.
    pub(super) full_range: Range<usize>,
    /// The part of `full_range` after the colon.
    pub(super) value_range: Range<usize>,
    pub(super) line: u32,
}

/// The locations of the fields and blocks of a document.
pub(super) struct DocumentIndex<'s> {
    pub(super) text: &'s str,
    pub(super) fields: Vec<HeaderField>,
    /// Comment lines and blank lines. They are not copied to the output, because a comment may be a CHECK line.
    pub(super) omitted_ranges: Vec<Range<usize>>,
    /// The offset and line number of each block label.
    pub(super) block_starts: Vec<(usize, u32)>,
    pub(super) body_line_count: usize,
}

impl<'s> DocumentIndex<'s> {
    pub(super) fn new(document: Document<'s>) -> ParseResult<DocumentIndex<'s>> {
        let text = document.text;
        let mut document_index = DocumentIndex {
            text,
            fields: Vec::with_capacity(HEADER_KEYS.len()),
            omitted_ranges: Vec::new(),
            block_starts: Vec::new(),
            body_line_count: 0,
        };
        let (mut key_indent, mut body_indent, mut seen_keys, mut in_body) = (None, usize::MAX, 0u64, false);
        for ((start, line), line_number) in iter_lines(text).zip(document.first_line..) {
            let content = line.trim_ascii_start();
            let (indent, end) = (line.len() - content.len(), text.len().min(start + line.len() + 1));
            let is_nested = key_indent.is_some_and(|key_indent| indent > key_indent);
            // The body is a block scalar; a comment that is indented less than its block labels terminates it.
            if in_body && content.starts_with('#') && indent < body_indent {
                in_body = false;
            }
            if in_body && (is_nested || content.is_empty()) {
                document_index.body_line_count += 1;
                if content.starts_with("bb.") {
                    body_indent = body_indent.min(indent);
                    document_index.block_starts.push((start + indent, line_number));
                }
            } else if content.is_empty() || content.starts_with('#') {
                document_index.omitted_ranges.push(start..end);
                continue;
            } else if !is_nested && (key_indent.is_none() || !content.starts_with(['-', ']', '}'])) {
                let (key_index, kind, colon) = parse_header_key(content, start + indent)?;
                if seen_keys >> key_index & 1 != 0 {
                    return make_error(
                        start + indent,
                        format!("duplicate field '{}'; is a '---' missing between two functions?", &content[..colon]),
                    );
                }
                (key_indent, seen_keys, in_body) = (Some(indent), seen_keys | 1 << key_index, kind == FieldKind::Body);
                document_index.fields.push(HeaderField {
                    kind,
                    full_range: start..end,
                    value_range: start + indent + colon + 1..end,
                    line: line_number,
                });
            }
            if let Some(field) = document_index.fields.last_mut() {
                (field.full_range.end, field.value_range.end) = (end, end);
            }
        }
        Ok(document_index)
    }

    pub(super) fn find_field(&self, kind: FieldKind) -> Option<&HeaderField> {
        self.fields.iter().find(|field| field.kind == kind)
    }

    pub(super) fn get_key(&self, field: &HeaderField) -> &'s str {
        self.text[field.full_range.start..field.value_range.start - 1].trim_ascii()
    }

    pub(super) fn iter_scalars(&self, field: &HeaderField) -> impl Iterator<Item = Scalar<'s>> + use<'s> {
        iter_scalars(self.text, field.value_range.clone())
    }

    pub(super) fn get_scalar(&self, field: &HeaderField) -> ParseResult<Scalar<'s>> {
        self.iter_scalars(field)
            .next()
            .map_or_else(|| make_error(field.value_range.start, "this field has no value"), Ok)
    }

    /// Returns the offset of the first token on line `line_number`, which must be in the body.
    pub(super) fn find_line_start(&self, line_number: u32) -> Option<usize> {
        let body = self.find_field(FieldKind::Body)?;
        let (offset, line) =
            iter_lines(&self.text[body.full_range.clone()]).nth(line_number.checked_sub(body.line)? as usize)?;
        Some(body.full_range.start + offset + line.len() - line.trim_ascii_start().len())
    }

    pub(super) fn get_start_offset(&self) -> usize {
        self.fields.first().map_or(0, |field| field.full_range.start)
    }
}

/// Parses the key at the start of `content`. Returns its index, its kind and the offset of its colon in `content`.
fn parse_header_key(content: &str, offset: usize) -> ParseResult<(usize, FieldKind, usize)> {
    let colon = content.bytes().position(|byte| byte == b':');
    let key = content[..colon.unwrap_or(0)].trim_ascii_end();
    match (HEADER_KEYS.iter().chain([&("body", FieldKind::Body)]).find_position(|entry| entry.0 == key), colon) {
        (Some((key_index, entry)), Some(colon)) => Ok((key_index, entry.1, colon)),
        _ if ["define ", "declare ", "target ", "source_filename", "; ModuleID", "@"]
            .iter()
            .any(|ir_prefix| content.starts_with(ir_prefix))
            || content.starts_with("; RUN:") =>
        {
            make_error(offset, "this is LLVM IR, not MIR; 'llc -stop-before=PASS' turns it into MIR")
        }
        _ if key.is_empty() || key.contains(' ') || key.starts_with("bb.") => {
            make_error(offset, "expected a field such as 'name:' or 'body:'; the lines of a body must be indented")
        }
        _ => make_error(
            offset,
            format!(
                "unknown field '{key}'{}",
                format_suggestion(key, HEADER_KEYS.iter().map(|entry| entry.0).chain(["body"]))
            ),
        ),
    }
}
