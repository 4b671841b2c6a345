//! Matching checks against an input. Labels are matched first, and divide the input into independent regions.

use std::collections::BTreeSet;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::checks::{Check, Checks};
use super::directive::CheckKind;
use super::input::Input;
use super::report::{Failure, FailureKind, Reporter};
use super::search::{ResolvedElement, Searcher, StepLimitExceeded};
use super::variables::VariableValues;

/// A CHECK-DAG group of at least this size records a resume offset for each distinct pattern. Otherwise each of many
/// equal patterns would rescan the matches of its predecessors, which takes quadratic time.
const LARGE_DAG_GROUP_SIZE: usize = 64;

type MatchResult<T> = Result<T, Box<Failure>>;

impl Checks<'_> {
    /// Matches the checks against `input` and returns the failures. The input passes if there are none.
    pub fn run(&self, input: &[u8]) -> Vec<Failure> {
        let input = Input::new(input, self.options);
        let values = self.define_cmdline_variables().expect("`Checks::parse` has validated the definitions");
        Matcher::new(self, &input, values).check_input()
    }
}

struct Matcher<'a> {
    checks: &'a Checks<'a>,
    input: &'a Input,
    reporter: Reporter<'a>,
    values: VariableValues<'a>,
    searcher: Searcher,
    /// The elements of the most recently searched pattern.
    resolved_elements: Vec<ResolvedElement<'a>>,
}

impl<'a> Matcher<'a> {
    fn new(checks: &'a Checks<'a>, input: &'a Input, values: VariableValues<'a>) -> Self {
        Self {
            checks,
            input,
            reporter: Reporter::new(input),
            values,
            searcher: Searcher::default(),
            resolved_elements: Vec::new(),
        }
    }

    /// Returns the first failure in each region. Stops at the first label that does not match.
    fn check_input(mut self) -> Vec<Failure> {
        let mut failures = Vec::new();
        let mut start = 0;
        let regions = self.checks.checks.split_inclusive(Check::is_label).chain(self.get_trailing_region());
        for (index, region) in regions.enumerate() {
            let mut range = start..self.input.text.len();
            if let Some(label) = region.last().filter(|check| check.is_label()) {
                match self.require_match(label, range.clone()) {
                    Ok(found) => range.end = found.end,
                    Err(failure) => {
                        failures.push(*failure);
                        break;
                    }
                }
            }
            start = range.end;
            if index > 0 && self.checks.options.enable_var_scope {
                self.values.clear_local_vars();
            }
            failures.extend(self.check_region(region, range).err().map(|failure| *failure));
        }
        failures
    }

    /// Returns an empty region if no check follows the last label, because implicit CHECK-NOTs still apply there.
    fn get_trailing_region(&self) -> Option<&'a [Check<'a>]> {
        self.checks.checks.last().is_none_or(Check::is_label).then_some(&[])
    }

    fn check_region(&mut self, checks: &'a [Check<'a>], mut range: Range<usize>) -> MatchResult<()> {
        let mut not_checks: Vec<&Check> = self.checks.implicit_not_checks.iter().collect();
        for group in checks.chunk_by(|a, b| a.directive.kind == CheckKind::Dag && b.directive.kind == CheckKind::Dag) {
            let check = &group[0];
            let found = match check.directive.kind {
                CheckKind::Not => {
                    not_checks.push(check);
                    continue;
                }
                CheckKind::Dag => self.check_dag(group, range.clone())?,
                _ => self.check_ordered_directive(check, range.clone())?,
            };
            self.check_not(&not_checks, range.start..found.start)?;
            not_checks.clear();
            // As in FileCheck, the implicit CHECK-NOTs are not reapplied after a CHECK-DAG group.
            if check.directive.kind != CheckKind::Dag {
                not_checks.extend(&self.checks.implicit_not_checks);
            }
            range.start = found.end;
        }
        if checks.last().is_some_and(Check::is_label) { Ok(()) } else { self.check_not(&not_checks, range) }
    }

    fn check_ordered_directive(&mut self, check: &'a Check<'a>, range: Range<usize>) -> MatchResult<Range<usize>> {
        let mut found = self.require_match(check, range.clone())?;
        match check.directive.kind {
            CheckKind::Count(count) => {
                for match_count in 1..count {
                    let rest = found.end..range.end;
                    match self.match_pattern(check, rest.clone())? {
                        Some(next) if next.end == found.end => break,
                        Some(next) => found.end = next.end,
                        None => {
                            return Err(
                                self.create_failure(check, FailureKind::TooFewMatches { match_count, range: rest })
                            );
                        }
                    }
                }
            }
            kind @ (CheckKind::Next | CheckKind::Empty | CheckKind::Same) => {
                // The pattern of CHECK-EMPTY starts with the newline that precedes the empty line.
                found.start += usize::from(kind == CheckKind::Empty);
                if count_num_newlines_between(&self.input.text[range.start..found.start])
                    != usize::from(kind != CheckKind::Same)
                {
                    return Err(self.create_failure(check, FailureKind::WrongLine { range, offset: found.start }));
                }
            }
            _ => {}
        }
        match self.find_unchecked_line(check, &found) {
            Some(offset) => Err(self.create_failure(check, FailureKind::UncheckedLine { offset })),
            None => Ok(found),
        }
    }

    /// Returns an offset in a line of the function body that precedes the first generated check or follows the last.
    fn find_unchecked_line(&self, check: &Check, found: &Range<usize>) -> Option<usize> {
        let text = &self.input.text;
        let find_previous_line = |offset: usize| {
            self.input.find_enclosing_line(self.input.find_enclosing_line(offset).start.saturating_sub(1))
        };
        let starts_with = |line: &Range<usize>, start: &[u8]| text[line.clone()].trim_ascii_start().starts_with(start);
        if check.is_first_in_body {
            // The checks of a single-block function omit the block label.
            let previous_line = find_previous_line(found.start);
            let is_first = starts_with(&previous_line, b"body:")
                || starts_with(&find_previous_line(previous_line.start), b".type")
                || (starts_with(&previous_line, b"bb.")
                    && starts_with(&find_previous_line(previous_line.start), b"body:"));
            if !is_first {
                return Some(previous_line.start);
            }
        }
        let rest = if check.is_last_in_body { text[found.end..].trim_ascii_start() } else { &[] };
        let is_end = ["...", ".Lfunc_end", ".section"].iter().any(|end| rest.starts_with(end.as_bytes()));
        (!rest.is_empty() && !is_end).then(|| text.len() - rest.len())
    }

    /// Matches a CHECK-DAG group and returns the smallest range that contains all of its matches.
    fn check_dag(&mut self, group: &'a [Check<'a>], range: Range<usize>) -> MatchResult<Range<usize>> {
        let mut matched_ranges = BTreeSet::new();
        let mut resume_offsets = FxHashMap::default();
        let mut group_range = Range { start: range.end, end: range.start };
        for check in group {
            let mut start = range.start;
            let search_start = if group.len() < LARGE_DAG_GROUP_SIZE {
                &mut start
            } else {
                self.substitute_variables(check)?;
                resume_offsets
                    .entry(self.resolved_elements.iter().map(compute_element_key).collect::<Vec<_>>())
                    .or_insert(start)
            };
            let found = loop {
                let found = self.require_match(check, *search_start..range.end)?;
                match matched_ranges.range((found.start + 1, 0)..).next() {
                    Some(&(end, start)) if start < found.end => *search_start = end,
                    _ => break found,
                }
            };
            if !self.checks.options.allow_deprecated_dag_overlap {
                matched_ranges.insert((found.end, found.start));
            }
            group_range = group_range.start.min(found.start)..group_range.end.max(found.end);
        }
        Ok(group_range)
    }

    fn check_not(&mut self, checks: &[&'a Check<'a>], range: Range<usize>) -> MatchResult<()> {
        for check in checks {
            if let Some(found) = self.match_pattern(check, range.clone())? {
                return Err(self.create_failure(check, FailureKind::ExcludedMatch(found)));
            }
        }
        Ok(())
    }

    fn require_match(&mut self, check: &'a Check<'a>, range: Range<usize>) -> MatchResult<Range<usize>> {
        self.match_pattern(check, range.clone())?.ok_or_else(|| self.create_failure(check, FailureKind::NoMatch(range)))
    }

    fn substitute_variables(&mut self, check: &'a Check<'a>) -> MatchResult<()> {
        let resolved =
            self.checks.patterns.substitute_variables(&check.pattern, &self.values, &mut self.resolved_elements);
        resolved.map_err(|cause| self.create_failure(check, FailureKind::Other(cause)))
    }

    /// Searches `range` for the pattern of `check`. On a match, assigns the variables that the pattern defines.
    fn match_pattern(&mut self, check: &'a Check<'a>, range: Range<usize>) -> MatchResult<Option<Range<usize>>> {
        self.substitute_variables(check)?;
        let found =
            self.searcher.find_match(&self.resolved_elements, self.input, range).map_err(|StepLimitExceeded| {
                self.create_failure(
                    check,
                    FailureKind::Other("the search exceeded its step limit; make the pattern more specific".into()),
                )
            })?;
        let patterns = &self.checks.patterns;
        for (index, element) in patterns.get_elements(&check.pattern).iter().enumerate() {
            if let (Some(variable), Some(_)) = (element.defined_variable, &found) {
                let text = &self.input.text[self.searcher.match_offsets[index]..self.searcher.match_offsets[index + 1]];
                let value = patterns
                    .parse_captured_value(variable, text)
                    .map_err(|cause| self.create_failure(check, FailureKind::Other(cause)))?;
                self.values.set_value(variable, value);
            }
        }
        Ok(found)
    }

    fn create_failure(&mut self, check: &Check, kind: FailureKind) -> Box<Failure> {
        Box::new(self.reporter.create_failure(&check.directive, &self.resolved_elements, kind))
    }
}

/// Returns a hashable key for `element`. Elements with equal keys match the same strings.
fn compute_element_key(element: &ResolvedElement) -> (usize, Vec<u8>) {
    match element {
        ResolvedElement::Text(text) => (0, text.to_vec()),
        ResolvedElement::Regex(regex) => (1, regex.source.clone().into_bytes()),
        ResolvedElement::Backreference(index) => (2 + index, Vec::new()),
    }
}

/// Counts the newlines in `text`, saturating at 2. CR, LF, CRLF and LFCR each count as one.
fn count_num_newlines_between(mut text: &[u8]) -> usize {
    let mut count = 0;
    while count < 2
        && let Some(offset) = memchr::memchr2(b'\n', b'\r', text)
    {
        let is_pair = matches!(text[offset..], [b'\n', b'\r', ..] | [b'\r', b'\n', ..]);
        text = &text[offset + 1 + usize::from(is_pair)..];
        count += 1;
    }
    count
}
