//! Replacing the old checks with new ones, while preserving all other bytes of the file.

use std::ops::Range;
use std::path::Path;

use anyhow::{Result, bail};
use itertools::Itertools;

use super::function_checks::FunctionChecks;
use super::layout;
use super::options::{CheckFormat, UpdateOptions};
use super::prefixes::{PrefixConflict, PrefixTable};
use super::run_output::RunOutput;
use super::unused_prefixes::update_unused_prefixes;

pub struct RewriteResult {
    pub text: String,
    /// The 0-based line range in `text` of each updated function.
    pub updated_ranges: Vec<Range<usize>>,
    /// True if checks with the prefixes of the RUN lines occur outside the updated functions.
    pub has_other_checks: bool,
    pub warnings: Vec<String>,
}

pub fn rewrite_checks(
    path: &Path,
    text: &str,
    run_outputs: &[RunOutput],
    update_options: UpdateOptions,
    format: &CheckFormat,
) -> Result<RewriteResult> {
    let text_without_bom = text.trim_start_matches('\u{feff}');
    let lines = text_without_bom.split_inclusive('\n').collect_vec();
    let mut functions = layout::find_functions(&lines);
    if let Some(name) =
        update_options.functions.iter().find(|name| functions.iter().all(|function| function.name != *name))
    {
        bail!("{}: there is no function `{name}`", path.display());
    }
    functions.retain(|function| {
        update_options.functions.is_empty() || update_options.functions.iter().any(|name| name == function.name)
    });

    let prefixes_by_run = run_outputs.iter().map(|run_output| run_output.options.get_check_prefixes()).collect_vec();
    let has_assembly = run_outputs.iter().any(|run_output| run_output.is_assembly);
    let (prefixes, all_prefixes) = (PrefixTable::new(&prefixes_by_run, !has_assembly), prefixes_by_run.concat());
    let checks_by_run =
        run_outputs.iter().map(|run_output| FunctionChecks::collect_all(run_output, format)).collect_vec();
    let CheckFormat { line_ending, has_llvm_note, .. } = *format;
    let mut warnings = Vec::new();

    let mut new_text = String::with_capacity(text.len() * 2);
    new_text += &text[..text.len() - text_without_bom.len()];
    let (mut updated_ranges, mut has_other_checks) = (Vec::new(), false);
    let drops_other_checks = update_options.force && update_options.functions.is_empty();
    let is_check = |line: &&str| layout::parse_check_prefix(line).is_some_and(|prefix| all_prefixes.contains(&prefix));
    let mut copy_lines = |new_text: &mut String, lines: &[&str]| {
        has_other_checks |= lines.iter().any(is_check);
        new_text.extend(lines.iter().filter(|line| !(drops_other_checks && is_check(line))).copied());
    };
    let mut counter = LineCounter::default();
    let mut copied_line_count = 0;
    for function in &functions {
        let outputs = checks_by_run.iter().map(|functions| functions.get(function.name)).collect_vec();
        if outputs.iter().all(Option::is_none) {
            let name = function.name;
            warnings
                .extend(has_assembly.then(|| format!("{}: the assembly has no label for `{name}`", path.display())));
            continue;
        }
        let (selected_prefixes, conflicts) = prefixes.select_prefixes(&outputs);
        if let Some(conflict) = conflicts.first() {
            // LLVM's script generates no checks for conflicting RUN lines. If the function is already in that state, no
            // checks are lost, and an error would prevent updating the rest of the file.
            let existing_prefixes =
                lines[function.lines.clone()].iter().filter_map(|line| layout::parse_check_prefix(line));
            let existing_prefixes =
                existing_prefixes.filter(|prefix| all_prefixes.contains(prefix)).dedup().collect_vec();
            let has_checks = |conflict: &&PrefixConflict| {
                prefixes_by_run[conflict.unchecked_run].iter().any(|prefix| existing_prefixes.contains(prefix))
            };
            let was_unchecked_by_llvm = has_llvm_note && !existing_prefixes.is_empty();
            if let Some(conflict) = conflicts.iter().find(has_checks).or((!was_unchecked_by_llvm).then_some(conflict)) {
                bail!(
                    "{} The file was not modified.",
                    format_prefix_conflict(path, function.name, run_outputs, conflict)
                );
            }
            warnings.push(
                format_prefix_conflict(path, function.name, run_outputs, conflict)
                    + " The function still has no checks for these RUN lines.",
            );
        }

        copy_lines(&mut new_text, &lines[copied_line_count..function.lines.start]);
        let first_line = counter.count_lines(&new_text);
        let replaced = layout::find_replaced_lines(&lines[function.lines.clone()], &all_prefixes);
        let iter_retained_lines = |range: Range<usize>| {
            range.filter(|index| !replaced[index - function.lines.start]).map(|index| lines[index])
        };
        // Assembly checks stay where the old ones start, after every line that precedes them.
        let first_check =
            (function.lines.start..function.insertion_line).find(|&index| has_assembly && is_check(&lines[index]));
        let insertion_line = first_check.unwrap_or(function.insertion_line);
        match first_check {
            Some(_) => new_text.extend(lines[function.lines.start..insertion_line].iter().copied()),
            None => new_text.extend(iter_retained_lines(function.lines.start..insertion_line)),
        }
        let checks_offset = new_text.len();
        for (prefix, run) in selected_prefixes {
            if !new_text.ends_with('\n') {
                new_text += line_ending;
            }
            let needs_separator = new_text.len() > checks_offset + line_ending.len();
            outputs[run]
                .inspect(|checks| checks.add_check_lines(&mut new_text, function, prefix, needs_separator, format));
        }
        new_text.extend(iter_retained_lines(insertion_line..function.lines.end));
        updated_ranges.push(first_line..counter.count_lines(&new_text));
        copied_line_count = function.lines.end;
    }
    if updated_ranges.is_empty() {
        bail!("{}: no function to update is in the output of the RUN lines", path.display());
    }
    copy_lines(&mut new_text, &lines[copied_line_count..]);
    if has_assembly && format.lists_unused_prefixes {
        update_unused_prefixes(&mut new_text, &all_prefixes, line_ending);
    }
    Ok(RewriteResult { text: new_text, updated_ranges, has_other_checks, warnings })
}

/// Counts the lines of an append-only string incrementally.
#[derive(Default)]
struct LineCounter {
    byte_count: usize,
    line_count: usize,
}

impl LineCounter {
    fn count_lines(&mut self, text: &str) -> usize {
        self.line_count += memchr::memchr_iter(b'\n', &text.as_bytes()[self.byte_count..]).count();
        self.byte_count = text.len();
        self.line_count
    }
}

fn format_prefix_conflict(
    path: &Path,
    function: &str,
    run_outputs: &[RunOutput],
    PrefixConflict { runs, prefix, .. }: &PrefixConflict,
) -> String {
    let path = path.display();
    let [first, second] =
        runs.map(|run| format!("{path}:{}: RUN: {}", run_outputs[run].run.line, run_outputs[run].run.text));
    format!(
        "{path}: prefix conflict in function `{function}`: these RUN lines cannot share the checks of {prefix}\n  \
         {first}\n  {second}\nAdd a distinct prefix to each, as in --check-prefixes={prefix},{prefix}-A."
    )
}
