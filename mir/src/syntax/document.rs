//! Splitting text into YAML documents and lines.

use itertools::Itertools;
use memchr::memmem;

/// The text of a YAML document, and the number of its first line in the file.
#[derive(Clone, Copy)]
pub(super) struct Document<'s> {
    pub(super) text: &'s str,
    pub(super) first_line: u32,
    /// For a function with an empty name, the number of its unnamed IR function.
    pub(super) ir_number: Option<&'s str>,
}

/// Iterates over the offset and contents of each line of `text`, without the newline.
pub(super) fn iter_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
    ends.scan(0, |start, end| Some((*start, &text[std::mem::replace(start, end + 1)..end])))
}

pub(super) fn count_newlines(text: &str) -> u32 {
    memchr::memchr_iter(b'\n', text.as_bytes()).count() as u32
}

/// Iterates over the documents of `text`, which are delimited by `---` or `...` at the start of a line.
pub(super) fn iter_documents(text: &str) -> impl Iterator<Item = Document<'_>> {
    let bytes = text.as_bytes();
    let find_markers = |line: &'static str| {
        let first = text.starts_with(&line[1..]).then_some(0);
        first.into_iter().chain(memmem::find_iter(bytes, line).map(|newline| newline + 1))
    };
    let end_offsets = find_markers("\n---")
        .merge(find_markers("\n..."))
        .filter(|position| bytes.get(position + 3).is_none_or(u8::is_ascii_whitespace));
    end_offsets.chain([text.len()]).scan((0, 1), |(start, line), end| {
        let document = Document { text: &text[*start..end], first_line: *line, ir_number: None };
        (*start, *line) = (text.len().min(end + 3), *line + count_newlines(document.text));
        Some(document)
    })
}
