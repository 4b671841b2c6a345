//! The checks for MIR, in the format of LLVM's `update_mir_test_checks.py`.

use itertools::Itertools;

use super::captures::{capture_registers, push_escaped_literal};
use super::layout::{TestFunction, get_indent};
use super::mir_output::FunctionInfo;
use super::options::CheckFormat;

/// The patterns for one printed function.
#[derive(Clone, PartialEq)]
pub struct MirChecks<'a> {
    name: &'a str,
    fixed_stack: Option<&'a str>,
    /// False if a filter has removed the label of the entry block.
    has_entry_label: bool,
    patterns: String,
}

impl<'a> MirChecks<'a> {
    pub fn new(printed: &FunctionInfo<'a>, format: &CheckFormat) -> Self {
        let fixed_stack = format.print_fixed_stack.then_some(printed.fixed_stack);
        // Filtering comes first, so that no check uses a variable whose def has no check.
        let is_checked = |line: &&str| !format.filters.may_leave_gaps() || !line.trim().is_empty();
        let selected = format.filters.select_lines(printed.body).filter(is_checked).join("\n");
        let has_entry_label = selected.lines().next() == printed.body.lines().next();
        Self { name: printed.name, fixed_stack, has_entry_label, patterns: capture_registers(&selected) }
    }

    /// Returns true if `function` has a single block and the output contains only the block label.
    pub fn is_empty(&self, function: &TestFunction) -> bool {
        function.is_single_block && self.has_entry_label && self.patterns.lines().nth(1).is_none()
    }

    /// Appends the check lines with `prefix` to `out`, preceded by a `;` line if `needs_separator` is set.
    pub fn add_check_lines(
        &self,
        out: &mut String,
        function: &TestFunction,
        prefix: &str,
        needs_separator: bool,
        format: &CheckFormat,
    ) {
        let (line_ending, has_gaps) = (format.line_ending, format.filters.may_leave_gaps());
        let skips_label = function.is_single_block && self.has_entry_label && !self.is_empty(function);
        let mut lines = self.patterns.lines().skip(usize::from(skips_label)).peekable();
        let Some(body_indent) = lines.peek().map(|first| get_indent(first)).or(has_gaps.then_some(2)) else { return };
        let (min_indent, max_indent) = if format.has_llc_note { (0, 0) } else { function.indent_bounds };
        let indent = " ".repeat(body_indent.min(max_indent).max(min_indent));
        if needs_separator {
            out.extend([&indent, ";", line_ending]);
        }
        let mut add_check = |suffix: &str, pattern: &[&str]| {
            out.extend([&indent, "; ", prefix, suffix, ": "]);
            out.extend(pattern.iter().copied().chain([line_ending]));
        };
        let escape_literal = |text: &str| {
            let mut pattern = String::new();
            push_escaped_literal(&mut pattern, text);
            pattern
        };
        add_check("-LABEL", &["name: ", &escape_literal(self.name)]);
        if let Some(fixed_stack) = self.fixed_stack {
            add_check("", &["fixedStack:"]);
            fixed_stack.lines().for_each(|line| add_check("-NEXT", &[&escape_literal(line)]));
        }
        let mut suffix = "";
        for line in lines {
            if line.trim().is_empty() {
                // llc indents its blank lines, so CHECK-EMPTY would not match them.
                add_check("-NEXT", &["{{", line, "$}}"]);
            } else if has_gaps {
                add_check("", &[line.trim()]);
            } else {
                // If the input function has a single block, this truncates `bb.1:` to `.1:`, as LLVM's script does.
                add_check(suffix, &[line.get(body_indent..).unwrap_or(line).trim_end()]);
                suffix = "-NEXT";
            }
        }
    }
}
