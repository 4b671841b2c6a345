//! The layout of a test file: its functions, the insertion points of their checks, and the existing check lines.

use std::ops::Range;
use std::path::Path;

use super::mir_output::unquote_name;
use crate::filecheck::parse_directive_prefix;

/// A function in the test file. Line indices are 0-based.
#[derive(Debug)]
pub struct TestFunction<'a> {
    pub name: &'a str,
    /// The lines of the YAML document or LLVM IR definition.
    pub lines: Range<usize>,
    /// The line before which the checks are inserted.
    pub insertion_line: usize,
    /// True if the function has one block. The checks are then inserted in that block and omit its label.
    pub is_single_block: bool,
    /// The minimum and maximum indentation of the checks that do not change how YAML parses the body.
    pub indent_bounds: (usize, usize),
}

/// Returns true if the test at `path` is LLVM IR, as opposed to MIR.
pub fn is_ir_path(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension == "ll")
}

/// Returns the line ending of the first line of `text`, which is used for inserted lines.
pub fn detect_line_ending(text: &str) -> &'static str {
    if text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r')) { "\r\n" } else { "\n" }
}

/// Returns the functions in `lines`: MIR documents, and the definitions in an LLVM IR file. It omits those between
/// `UTC_ARGS: --disable` and `UTC_ARGS: --enable`.
pub fn find_functions<'a>(lines: &[&'a str]) -> Vec<TestFunction<'a>> {
    let mut functions = Vec::new();
    let mut start = 0;
    while let Some(line) = lines.get(start) {
        let end = if line.starts_with("---") || line.starts_with("name:") {
            let is_marker = |line: &str| line.starts_with("---") || line.trim() == "...";
            let end = start + 1 + lines[start + 1..].iter().take_while(|line| !is_marker(line)).count();
            if !line.trim_start_matches(['-', ' ']).starts_with('|') {
                functions.extend(parse_mir_function(lines, start..end));
            }
            end
        } else if let Some(name) = parse_ir_function_name(line) {
            let last_line = start + find_closing_brace_line(&lines[start..]);
            let end =
                if last_line == start { start + 1 + count_own_checks(&lines[start + 1..], name) } else { last_line };
            let insertion_line = (start + 1..last_line).find(|&index| !is_comment_or_blank(lines[index]));
            let insertion_line = insertion_line.unwrap_or(last_line.max(start + 1));
            functions.push(TestFunction {
                name,
                lines: start..end,
                insertion_line,
                is_single_block: false,
                indent_bounds: (0, usize::MAX),
            });
            end
        } else {
            start + 1
        };
        start = end;
    }
    let parse_switch = |(index, line): (usize, &&str)| match line.split_once("UTC_ARGS:")?.1.trim() {
        flag @ ("--enable" | "--disable") => Some((index, flag == "--enable")),
        _ => None,
    };
    let switches: Vec<(usize, bool)> = lines.iter().enumerate().filter_map(parse_switch).collect();
    functions.retain(|function| {
        switches[..switches.partition_point(|switch| switch.0 < function.insertion_line)]
            .last()
            .is_none_or(|switch| switch.1)
    });
    functions
}

fn parse_ir_function_name(line: &str) -> Option<&str> {
    let (_, name) = line.trim_start().strip_prefix("define ")?.split_once('@')?;
    match name.strip_prefix('"') {
        Some(quoted) => Some(quoted.split_once('"')?.0),
        None => Some(name.split_once('(')?.0.trim_end()),
    }
}

/// Returns the index of the line that closes the IR definition at the start of `lines`, or their count if none does.
fn find_closing_brace_line(lines: &[&str]) -> usize {
    let mut depth = 0;
    let is_closing = |line: &&str| {
        let code = line.split('"').step_by(2).flat_map(str::chars).take_while(|&character| character != ';');
        let update_depth = |&character: &char| depth += i32::from(character == '{') - i32::from(character == '}');
        code.filter(|character| !character.is_whitespace()).inspect(update_depth).last() == Some('}') && depth == 0
    };
    lines.iter().position(is_closing).unwrap_or(lines.len())
}

/// Returns the number of leading `lines` that are checks of the function `name`, whose definition has only one line.
fn count_own_checks(lines: &[&str], name: &str) -> usize {
    let is_own = |line: &str| {
        line.split_once("-LABEL:").is_none_or(|(_, label)| {
            let label = label.trim();
            label.strip_prefix("name:").unwrap_or(label).trim_matches([' ', ':', '"', '\'']) == name
        })
    };
    let starts_with_label = lines.first().is_some_and(|line| line.contains("-LABEL:"));
    lines.iter().take_while(|line| starts_with_label && is_check_or_separator(line) && is_own(line)).count()
}

fn parse_mir_function<'a>(lines: &[&'a str], range: Range<usize>) -> Option<TestFunction<'a>> {
    let get_value = |index: usize, key: &str| lines[index].trim_start().strip_prefix(key);
    let body = range
        .clone()
        .find(|&index| get_value(index, "body:").is_some_and(|rest| rest.trim_start().starts_with('|')))?;
    let key_indent = get_indent(lines[body]);
    let name = range
        .clone()
        .filter(|&index| get_indent(lines[index]) == key_indent)
        .find_map(|index| get_value(index, "name:"))?;

    let is_blank = |index: &usize| lines[*index].trim().is_empty();
    let end = (body + 1..range.end)
        .find(|index| !is_blank(index) && get_indent(lines[*index]) <= key_indent)
        .unwrap_or(range.end);
    let is_single_block = lines[body..range.end].iter().filter(|line| is_block_label(line)).count() == 1;
    let insertion_line = if is_single_block {
        (body + 1..end).find(|&index| !is_block_header(lines[index])).unwrap_or(end)
    } else {
        body + 1
    };

    // The first line of a YAML block scalar sets its indentation, and a line with less indentation ends it.
    let code = (body + 1..end).filter(|index| !is_blank(index) && !is_check_or_separator(lines[*index]));
    let indent_bounds = match code.clone().next() {
        Some(first) if first < insertion_line => (get_indent(lines[first]), usize::MAX),
        _ => (key_indent + 1, code.map(|index| get_indent(lines[index])).min().unwrap_or(usize::MAX)),
    };
    Some(TestFunction { name: unquote_name(name), lines: range, insertion_line, is_single_block, indent_bounds })
}

pub fn get_indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

fn is_comment_or_blank(line: &str) -> bool {
    matches!(line.trim_start().as_bytes().first(), None | Some(b';'))
}

fn is_block_label(line: &str) -> bool {
    let number = line.trim().strip_prefix("bb.");
    number.is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()) && rest.ends_with(':'))
}

/// Returns true if `line` can precede a block's first instruction: a label, `liveins:`, `successors:` or a comment.
fn is_block_header(line: &str) -> bool {
    let after_key = line.trim().trim_start_matches(|c: char| c.is_ascii_lowercase());
    is_comment_or_blank(line) || is_block_label(line) || after_key == ":" || after_key.starts_with(": ")
}

/// If `line` is a comment that starts with a directive, returns its prefix. `; note: text` has the prefix `note`.
pub fn parse_check_prefix(line: &str) -> Option<&str> {
    parse_directive_prefix(line.trim_start().strip_prefix([';', '#'])?.trim_start_matches([';', '#']).trim_start())
}

fn is_separator(line: &str) -> bool {
    line.trim() == ";"
}

fn is_check_or_separator(line: &str) -> bool {
    is_separator(line)
        || parse_check_prefix(line).is_some_and(|prefix| !prefix.contains(|c: char| c.is_ascii_lowercase()))
}

/// Returns a flag for each of `lines` that is true if the new checks replace it: a check with one of `prefixes`, or a
/// `;` separator that is not part of a comment.
pub fn find_replaced_lines(lines: &[&str], prefixes: &[&str]) -> Vec<bool> {
    let is_old_check = |line: &str| parse_check_prefix(line).is_some_and(|prefix| prefixes.contains(&prefix));
    let mut replaced = Vec::with_capacity(lines.len());
    for group in lines.chunk_by(|a, b| is_separator(a) && is_separator(b)) {
        let is_replaced = if is_separator(group[0]) {
            let neighbors = [replaced.len().wrapping_sub(1), replaced.len() + group.len()];
            let is_other_comment = |line: &&str| line.trim_start().starts_with(';') && !is_old_check(line);
            !neighbors.iter().filter_map(|&index| lines.get(index)).any(is_other_comment)
        } else {
            is_old_check(group[0])
        };
        replaced.extend(group.iter().map(|_| is_replaced));
    }
    replaced
}
