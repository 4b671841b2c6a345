//! The checks for assembly, in the format of LLVM's `update_llc_test_checks.py`.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::captures::push_escaped_literal;
use super::options::CheckFormat;

/// Returns true if `output` is assembly that defines a function.
pub fn is_assembly(output: &str) -> bool {
    output.contains(",@function\n")
}

/// The lines to check in one function, with their whitespace normalized.
#[derive(Clone, PartialEq)]
pub struct AssemblyChecks<'a> {
    label: &'a str,
    lines: Vec<String>,
}

/// Returns the checks for each function in `output`, keyed by unquoted name.
pub fn collect_assembly_checks<'a>(output: &'a str, format: &CheckFormat) -> FxHashMap<&'a str, AssemblyChecks<'a>> {
    let (mut functions, mut rest) = (FxHashMap::default(), output);
    while let Some((before, after)) = rest.split_once(",@function\n") {
        rest = after;
        let Some(label) = before.rsplit('\n').next().and_then(|line| line.trim_start().strip_prefix(".type")) else {
            continue;
        };
        let label = label.trim_start();
        let Some((_, body)) = after.strip_prefix(label).and_then(|text| text.strip_prefix(':')?.split_once('\n'))
        else {
            continue;
        };
        let is_end = |line: &str| line.starts_with(".Lfunc_end") || line.trim_start().starts_with(".section");
        let length = body.split_inclusive('\n').take_while(|line| !is_end(line)).map(str::len).sum();
        let mut lines = format.filters.select_lines(body[..length].trim_end()).map(normalize_whitespace).collect_vec();
        // LLVM's script checks only the last line of these functions.
        if format.has_llvm_note && label.starts_with("stress") {
            lines = Vec::from_iter(lines.pop());
        }
        functions.insert(label.trim_matches('"'), AssemblyChecks { label, lines });
        rest = &body[length..];
    }
    functions
}

/// Collapses each run of blanks after the first character of `line`, expands a leading tab to two spaces, and escapes
/// the result.
fn normalize_whitespace(line: &str) -> String {
    let is_blank = |character| matches!(character, ' ' | '\t');
    let (first, rest) = line.trim_end().split_at(line.trim_end().ceil_char_boundary(1));
    let mut text = if first == "\t" { "  " } else { first }.to_owned();
    text.extend(
        rest.chars()
            .map(|character| if is_blank(character) { ' ' } else { character })
            .dedup_by(|&lhs, &rhs| lhs == ' ' && rhs == ' '),
    );
    let mut pattern = String::new();
    push_escaped_literal(&mut pattern, &text);
    pattern
}

impl AssemblyChecks<'_> {
    /// Appends the check lines with `prefix` to `out`, preceded by a `;` line if `needs_separator` is set.
    pub fn add_check_lines(&self, out: &mut String, prefix: &str, needs_separator: bool, format: &CheckFormat) {
        if needs_separator {
            out.extend([";", format.line_ending]);
        }
        out.extend(["; ", prefix, "-LABEL: "]);
        push_escaped_literal(out, self.label);
        out.extend([":", format.line_ending]);
        for (index, line) in self.lines.iter().enumerate() {
            let suffix = match line.is_empty() {
                true if format.filters.may_leave_gaps() => continue,
                true => "-EMPTY:",
                false if format.filters.may_leave_gaps() => ":  ",
                false if index == 0 => ":       ",
                false => "-NEXT:  ",
            };
            out.extend(["; ", prefix, suffix, line, format.line_ending]);
        }
    }
}
