//! `--filter`, `--filter-out` and `--filter-out-after`, which select the output lines that get checks.

use std::fmt;

use anyhow::{Context, Result};
use itertools::Itertools;
use regex_lite::Regex;

#[derive(Clone, Copy, PartialEq)]
enum FilterKind {
    Include,
    Exclude,
    /// Excludes the lines after the first match in a function.
    ExcludeAfter,
}

const FLAG_NAMES: [(&str, FilterKind); 3] = [
    ("filter", FilterKind::Include),
    ("filter-out", FilterKind::Exclude),
    ("filter-out-after", FilterKind::ExcludeAfter),
];

#[derive(Clone)]
pub struct LineFilter {
    flag_name: &'static str,
    kind: FilterKind,
    regex: Regex,
}

/// Formats the filter as in `UTC_ARGS`.
impl fmt::Display for LineFilter {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let escaped = self.regex.as_str().replace("\\\\", "\\\\\\\\").replace("\\\"", "\"").replace('"', "\\\"");
        write!(formatter, "--{} \"{escaped}\"", self.flag_name)
    }
}

/// The filters in the order of their flags. The first one that matches a line decides.
#[derive(Clone, Default)]
pub struct LineFilters(pub Vec<LineFilter>);

impl LineFilters {
    /// Parses the filter flags among `arguments`, and ignores the other arguments.
    pub fn parse_flags(arguments: &[String]) -> Result<LineFilters> {
        let (mut filters, mut arguments) = (Vec::new(), arguments.iter().map(String::as_str));
        while let Some(argument) = arguments.next() {
            let (flag, value) = argument.split_once('=').map_or((argument, None), |(flag, value)| (flag, Some(value)));
            let is_named = |entry: &(&str, _)| flag.starts_with('-') && flag.trim_start_matches('-') == entry.0;
            if let Some((flag_name, kind)) = FLAG_NAMES.into_iter().find(is_named) {
                let pattern = value.or_else(|| arguments.next()).with_context(|| format!("{flag} has no value"))?;
                anyhow::ensure!(!pattern.contains(['\n', '\r']), "the value of {flag} has a line break");
                let regex =
                    Regex::new(pattern).with_context(|| format!("invalid regular expression in {flag} '{pattern}'"))?;
                filters.push(LineFilter { flag_name, kind, regex });
            }
        }
        Ok(LineFilters(filters))
    }

    /// Returns true if the selected lines need not be consecutive.
    pub fn may_leave_gaps(&self) -> bool {
        self.0.iter().any(|filter| filter.kind != FilterKind::ExcludeAfter)
    }

    /// Iterates over the selected lines of a function's `body`.
    pub fn select_lines<'a>(&self, body: &'a str) -> impl Iterator<Item = &'a str> {
        let find_match = move |kinds: &[FilterKind], line: &str| {
            self.0
                .iter()
                .find(|filter| kinds.contains(&filter.kind) && filter.regex.is_match(line))
                .map(|filter| filter.kind)
        };
        let has_include = self.0.iter().any(|filter| filter.kind == FilterKind::Include);
        body.lines().take_while_inclusive(move |line| find_match(&[FilterKind::ExcludeAfter], line).is_none()).filter(
            move |line| {
                find_match(&[FilterKind::Include, FilterKind::Exclude], line)
                    .map_or(!has_include, |kind| kind == FilterKind::Include)
            },
        )
    }
}
