//! Failure diagnostics: the check, the most similar input line, and the difference between them.

use std::fmt::Write;
use std::ops::Range;

use rustc_hash::FxHashSet;
use similar::DiffTag;

use super::directive::{CheckKind, Directive};
use super::input::Input;
use super::search::{ResolvedElement, Searcher};
use crate::style::{self, Styler};
use crate::text_diff::compute_diff;

/// The maximum number of failures that are printed, so that a report fits on a screen.
const MAX_REPORTED_FAILURES: usize = 3;
/// The maximum number of characters that are printed of a line.
const MAX_LINE_WIDTH: usize = 160;
/// The number of characters that are printed before the first difference in a truncated line.
const LEADING_CONTEXT_WIDTH: usize = 60;
/// Limits on the input lines, pattern elements and bytes per line that fuzzy matching compares.
const MAX_FUZZY_MATCH_LINES: usize = 5000;
const MAX_ALIGNED_ELEMENTS: usize = 64;
const MAX_COMPARED_BYTES: usize = 4000;

/// The cause of a failure. Ranges and offsets refer to the input.
pub enum FailureKind {
    NoMatch(Range<usize>),
    TooFewMatches { match_count: u32, range: Range<usize> },
    WrongLine { range: Range<usize>, offset: usize },
    ExcludedMatch(Range<usize>),
    UncheckedLine { offset: usize },
    Other(String),
}

/// A check that the input does not satisfy.
#[derive(Debug)]
pub struct Failure {
    /// The 1-based line number of the check, or 0 for a pattern from the command line.
    pub line: usize,
    /// The error message, which starts with the directive name.
    pub message: String,
    pattern: String,
    context: Option<MismatchContext>,
}

#[derive(Debug)]
struct MismatchContext {
    input_line: usize,
    /// The line that the check expects, with variables replaced by their values.
    expected: Option<HighlightedLine>,
    found: HighlightedLine,
}

/// The characters of a line, each with a flag that is true if it is highlighted.
#[derive(Debug, Default)]
struct HighlightedLine(Vec<(char, bool)>);

impl HighlightedLine {
    fn with_text(mut self, text: &str, is_highlighted: bool) -> Self {
        self.0.extend(text.chars().map(|c| (if c.is_control() { ' ' } else { c }, is_highlighted)));
        self
    }

    fn render_line(&self, out: &mut String, label: &str, styler: Styler, style: style::Style) {
        let first_highlight = self.0.iter().position(|(_, is_highlighted)| *is_highlighted).unwrap_or(0);
        let start =
            first_highlight.saturating_sub(LEADING_CONTEXT_WIDTH).min(self.0.len().saturating_sub(MAX_LINE_WIDTH));
        let visible = &self.0[start..self.0.len().min(start + MAX_LINE_WIDTH)];
        let get_ellipsis = |is_truncated: bool| if is_truncated { "..." } else { "" };
        let (mut line, mut carets) = (get_ellipsis(start > 0).to_owned(), " ".repeat(get_ellipsis(start > 0).len()));
        for span in visible.chunk_by(|a, b| a.1 == b.1) {
            let (text, is_highlighted): (String, _) = (span.iter().map(|(c, _)| c).collect(), span[0].1);
            line += &if is_highlighted { styler.apply_style(style, text) } else { text };
            carets += &if is_highlighted { "^" } else { " " }.repeat(span.len());
        }
        let _ = writeln!(out, "{label:>10}: {line}{}", get_ellipsis(start + MAX_LINE_WIDTH < self.0.len()));
        if carets.contains('^') {
            let _ = writeln!(out, "{:10}  {}", "", styler.apply_style(style, carets.trim_end()));
        }
    }
}

/// Formats `failures` as diagnostics. `check_name` and `input_name` are the file names to print.
pub fn format_failures(failures: &[Failure], check_name: &str, input_name: &str, use_color: bool) -> String {
    let (mut out, styler) = (String::new(), Styler(use_color));
    for Failure { line, message, pattern, context } in failures.iter().take(MAX_REPORTED_FAILURES) {
        let location = if *line == 0 { check_name.to_owned() } else { format!("{check_name}:{line}") };
        let _ = writeln!(out, "{location}: {} {message}", styler.apply_style(style::FAILURE_STYLE, "error:"));
        HighlightedLine::default().with_text(pattern, false).render_line(
            &mut out,
            "check",
            styler,
            style::SUCCESS_STYLE,
        );
        if let Some(MismatchContext { input_line, expected, found }) = context {
            if let Some(expected) = expected {
                expected.render_line(&mut out, "expected", styler, style::SUCCESS_STYLE);
            }
            found.render_line(&mut out, "found", styler, style::FAILURE_STYLE);
            let _ = writeln!(out, "{:>10}: {input_name}:{input_line}", "at");
        }
    }
    if let Some(rest @ [next, ..]) = failures.get(MAX_REPORTED_FAILURES..) {
        let _ = writeln!(out, "and {} more, the next at {check_name}:{}", rest.len(), next.line);
    }
    out
}

/// Builds a [`Failure`] from a [`FailureKind`].
pub struct Reporter<'a> {
    input: &'a Input,
    /// The offset of each newline in the input, computed on the first failure.
    newline_offsets: Option<Vec<usize>>,
}

impl<'a> Reporter<'a> {
    pub fn new(input: &'a Input) -> Self {
        Self { input, newline_offsets: None }
    }

    pub fn create_failure(
        &mut self,
        directive: &Directive,
        elements: &[ResolvedElement],
        failure_kind: FailureKind,
    ) -> Failure {
        let summary = match directive.kind {
            CheckKind::Next => "the next line does not match",
            CheckKind::Same => "the rest of the line does not match",
            CheckKind::Empty => "the next line is not empty",
            _ => "no line matches",
        };
        let (message, context) = match failure_kind {
            FailureKind::NoMatch(range) => {
                (summary.to_owned(), self.diff_pattern_with_input(directive.kind, elements, range))
            }
            FailureKind::TooFewMatches { match_count, range } => (
                format!("the pattern matches only {match_count} times"),
                self.diff_pattern_with_input(directive.kind, elements, range),
            ),
            FailureKind::WrongLine { range, offset } => (
                format!("{summary}; the match is on line {}", self.get_line_number(offset)),
                self.diff_pattern_with_input(directive.kind, elements, range),
            ),
            FailureKind::ExcludedMatch(found) => {
                ("excluded pattern found in the input".to_owned(), Some(self.highlight_range(found)))
            }
            FailureKind::UncheckedLine { offset } => {
                let message = "the function has a line that its generated checks do not cover";
                (message.to_owned(), Some(self.highlight_range(self.input.find_enclosing_line(offset))))
            }
            FailureKind::Other(message) => (message, None),
        };
        let (message, pattern) = (format!("{}: {message}", directive.name), directive.pattern.trim().to_owned());
        Failure { line: directive.line, message, pattern, context }
    }

    fn get_line_number(&mut self, offset: usize) -> usize {
        let newline_offsets =
            self.newline_offsets.get_or_insert_with(|| memchr::memchr_iter(b'\n', &self.input.text).collect());
        newline_offsets.partition_point(|&line_break| line_break < offset) + 1
    }

    fn get_input_text(&self, range: Range<usize>) -> String {
        String::from_utf8_lossy(&self.input.text[range.start..range.end.min(range.start + MAX_COMPARED_BYTES)])
            .into_owned()
    }

    fn highlight_range(&mut self, range: Range<usize>) -> MismatchContext {
        let line = self.input.find_enclosing_line(range.start);
        let end = range.end.min(line.end);
        let range = end - self.input.text[range.start..end].trim_ascii_start().len()..end;
        let found = HighlightedLine::default()
            .with_text(
                self.get_input_text(line.start.max(range.start.saturating_sub(MAX_LINE_WIDTH))..range.start)
                    .trim_start(),
                false,
            )
            .with_text(&self.get_input_text(range.start..end), true)
            .with_text(&self.get_input_text(end..line.end), false);
        MismatchContext { input_line: self.get_line_number(range.start), expected: None, found }
    }

    fn diff_pattern_with_input(
        &mut self,
        kind: CheckKind,
        elements: &[ResolvedElement],
        range: Range<usize>,
    ) -> Option<MismatchContext> {
        let rest_of_line = range.start..self.input.find_enclosing_line(range.start).end;
        let line = match kind {
            CheckKind::Same => rest_of_line,
            CheckKind::Next | CheckKind::Empty if rest_of_line.end + 1 >= self.input.text.len() => return None,
            CheckKind::Next => self.input.find_enclosing_line(rest_of_line.end + 1),
            CheckKind::Empty => {
                return Some(self.highlight_range(self.input.find_enclosing_line(rest_of_line.end + 1)));
            }
            _ => self.find_fuzzy_match(elements, range)?,
        };
        let (expected, found) = (self.format_expected_line(elements, line.clone()), self.get_input_text(line.clone()));
        let (expected_tokens, found_tokens) = (tokenize_line(expected.trim()), tokenize_line(found.trim()));
        let (mut expected, mut found) = (HighlightedLine::default(), HighlightedLine::default());
        let changes = compute_diff(&expected_tokens, &found_tokens, None);
        // Highlighting is noise if the lines have few tokens in common.
        let is_similar = similar::diff_ratio(&changes, expected_tokens.len(), found_tokens.len()) >= 0.5;
        for change in changes {
            let differs = is_similar && change.tag() != DiffTag::Equal;
            expected = expected.with_text(&expected_tokens[change.old_range()].concat(), differs);
            found = found.with_text(&found_tokens[change.new_range()].concat(), differs);
        }
        Some(MismatchContext { input_line: self.get_line_number(line.start), expected: Some(expected), found })
    }

    /// Returns the first line in `range` with the highest bigram similarity to the literal text of `elements`.
    fn find_fuzzy_match(&self, elements: &[ResolvedElement], range: Range<usize>) -> Option<Range<usize>> {
        let texts = elements.iter().filter_map(ResolvedElement::as_text);
        let pattern_bigrams: FxHashSet<&[u8]> = texts.flat_map(|text| text.windows(2)).collect();
        let mut start = range.start;
        let lines =
            self.input.text[range].split(|&byte| byte == b'\n').take(MAX_FUZZY_MATCH_LINES).filter_map(|line| {
                let line_bigrams: FxHashSet<&[u8]> = line.windows(2).collect();
                let score = 1000 * line_bigrams.intersection(&pattern_bigrams).count()
                    / (line_bigrams.len() + pattern_bigrams.len()).max(1);
                let range = start..start + line.len();
                start = range.end + 1;
                (!line.trim_ascii().is_empty()).then_some((score, range))
            });
        lines.min_by_key(|(score, _)| std::cmp::Reverse(*score)).map(|(_, line)| line)
    }

    /// Formats `elements` as a line: the text of `line` for the longest prefix of `elements` that matches it, followed
    /// by the source of the remaining elements.
    fn format_expected_line(&self, elements: &[ResolvedElement], line: Range<usize>) -> String {
        let line = line.start..line.end.min(line.start + MAX_COMPARED_BYTES);
        let mut searcher = Searcher::default();
        let (count, mut expected) = (1..elements.len().min(MAX_ALIGNED_ELEMENTS))
            .rev()
            .find_map(|count| {
                Some((
                    count,
                    self.get_input_text(searcher.find_match(&elements[..count], self.input, line.clone()).ok()??),
                ))
            })
            .unwrap_or_default();
        for element in &elements[count..] {
            let element =
                if let ResolvedElement::Backreference(earlier) = element { &elements[*earlier] } else { element };
            match element {
                ResolvedElement::Regex(regex) if regex.source.trim_matches([' ', '*', '^', '$']).is_empty() => {}
                ResolvedElement::Regex(regex) => expected.extend(["{{", &regex.source, "}}"]),
                _ => expected += &String::from_utf8_lossy(element.as_text().unwrap_or_default()),
            }
        }
        expected.truncate(expected.floor_char_boundary(MAX_COMPARED_BYTES));
        expected
    }
}

/// Splits `line` into identifiers, numbers and single characters.
fn tokenize_line(mut line: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    while let Some(first) = line.chars().next() {
        let length = line.find(|c: char| !c.is_alphanumeric() && !"_%$".contains(c)).unwrap_or(line.len());
        let (token, rest) = line.split_at(length.max(first.len_utf8()));
        tokens.push(token);
        line = rest;
    }
    tokens
}
