//! Parsing the RUN lines and conditions of a test file.

use memchr::memmem;

use super::condition;
use super::expand::{Definitions, expand_line_numbers};
use super::shell::{self, Pipeline};
use crate::filecheck::SyntaxError;

/// A `RUN:` line with its continuations.
#[derive(Debug)]
pub struct RunLine {
    /// The 1-based number of its first line.
    pub line: usize,
    /// The source text, with continuation lines joined, and with `%if` and the definitions expanded.
    pub text: String,
    /// The pipelines, in order. Never empty.
    pub pipelines: Vec<Pipeline>,
}

/// The RUN lines and conditions of a test.
#[derive(Debug, Default)]
pub struct Script {
    /// The RUN lines, in order, except those that expand to nothing.
    pub runs: Vec<RunLine>,
    /// The first `REQUIRES:` or `UNSUPPORTED:` condition that excludes the test on this host.
    pub excluded_by: Option<String>,
    /// True if an `XFAIL:` condition is true.
    pub expects_failure: bool,
}

const KEYWORDS: [&str; 7] = ["RUN:", "DEFINE:", "REDEFINE:", "REQUIRES:", "UNSUPPORTED:", "XFAIL:", "END."];

impl Script {
    /// Parses the script in `text`, the contents of a test file.
    ///
    /// ```
    /// let script = runner::lit::Script::parse("# RUN: not llc %s 2>&1 \\\n# RUN:   | FileCheck %s").unwrap();
    /// assert_eq!(script.runs[0].pipelines[0].commands[1].program, "FileCheck");
    /// ```
    pub fn parse(text: &str) -> Result<Self, SyntaxError> {
        if let Some(index) = text.lines().position(is_misspelled_run_line) {
            return Err(SyntaxError::new(index + 1, "this line is not a RUN line; did you mean RUN:?".into()));
        }
        Self::parse_like_lit(text, &[])
    }

    /// Like [`Self::parse`], but ignores a misspelled keyword. Conditions also accept `extra_features`.
    pub(crate) fn parse_like_lit(text: &str, extra_features: &[String]) -> Result<Self, SyntaxError> {
        let (mut script, mut definitions, mut has_run_line) = (Self::default(), Definitions::default(), false);
        let mut lines = iter_keyword_lines(text);
        while let Some((line, keyword, mut rest)) = lines.next() {
            let make_error = |cause: &str| SyntaxError::new(line, format!("{keyword} {cause}"));
            if keyword == "END." {
                if rest.is_empty() {
                    break;
                }
                continue;
            }
            let (mut text, mut last_line) = (String::new(), line);
            while let Some(start) = rest.strip_suffix('\\') {
                text.extend([&expand_line_numbers(start.trim_end(), last_line), " "]);
                let continuation = lines.next().filter(|(_, next, _)| *next == keyword);
                (last_line, _, rest) =
                    continuation.ok_or_else(|| make_error("ends in a backslash, but no line continues it"))?;
            }
            text += &expand_line_numbers(rest, last_line);
            has_run_line |= keyword == "RUN:" && !text.is_empty();
            let result = match keyword {
                "RUN:" => {
                    definitions.expand_command(&text, extra_features).and_then(|text| script.add_run_line(line, text))
                }
                "DEFINE:" | "REDEFINE:" => definitions.apply_directive(&text, keyword == "DEFINE:"),
                _ => script.add_conditions(keyword, &text, extra_features),
            };
            result.map_err(|cause| make_error(&cause))?;
        }
        if !has_run_line {
            return Err(SyntaxError::new(0, "the file has no RUN line".into()));
        }
        Ok(script)
    }

    fn add_run_line(&mut self, line: usize, text: String) -> Result<(), String> {
        if !text.is_empty() {
            self.runs.push(RunLine { line, pipelines: shell::parse_pipelines(&text)?, text });
        }
        Ok(())
    }

    fn add_conditions(&mut self, keyword: &str, list: &str, extra_features: &[String]) -> Result<(), String> {
        for (condition, value) in condition::evaluate_conditions(list, extra_features)? {
            match (keyword, value) {
                ("XFAIL:", true) => self.expects_failure = true,
                ("REQUIRES:", false) | ("UNSUPPORTED:", true) => {
                    self.excluded_by.get_or_insert_with(|| format!("{keyword} {condition}"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Returns true if `line` is a comment with a FileCheck command, and starts with `RUN:` in the wrong case or with a
/// misplaced colon.
fn is_misspelled_run_line(line: &str) -> bool {
    let comment = line.strip_prefix(['#', ';', '/']).map(|rest| rest.trim_start_matches(['#', ';', '/', ' ', '\t']));
    comment.and_then(|comment| comment.split_at_checked(3)).is_some_and(|(token, rest)| {
        let is_keyword = token.eq_ignore_ascii_case("RUN") && rest.trim_start().starts_with(':');
        is_keyword && !line.contains("RUN:") && rest.contains("%s") && rest.contains("FileCheck")
    })
}

/// Iterates over the lines that contain a keyword. Yields the line number, the first keyword and the text after it.
fn iter_keyword_lines(text: &str) -> impl Iterator<Item = (usize, &'static str, &str)> {
    let bytes = text.as_bytes();
    let find_occurrences =
        |keyword: &'static str| memmem::find_iter(bytes, keyword).map(move |offset| (offset, keyword));
    let mut found: Vec<_> = KEYWORDS.into_iter().flat_map(find_occurrences).collect();
    found.sort_unstable();
    let (mut line, mut end) = (1, 0);
    found.into_iter().filter_map(move |(offset, keyword)| {
        line += memchr::memchr_iter(b'\n', bytes.get(end..offset)?).count();
        end = memchr::memchr(b'\n', &bytes[offset..]).map_or(text.len(), |length| offset + length);
        Some((line, keyword, text[offset + keyword.len()..end].trim()))
    })
}
