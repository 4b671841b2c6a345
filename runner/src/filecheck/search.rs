//! Searching for one pattern. The match is leftmost-longest, and earlier elements take the longest submatch.

use std::borrow::Cow;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::input::Input;
use super::limits::{BASE_STEP_LIMIT, STEPS_PER_BYTE};
use super::regex::Regex;

/// The number of steps on one line after which visited states are memoized.
const MEMOIZATION_THRESHOLD: usize = 1000;

/// The number of leading offsets that are tried without the prefilter. Most checks match directly after a newline and
/// an indent, where a match attempt is cheaper than setting up a substring search.
const DIRECT_MATCH_DISTANCE: usize = 3;

/// A pattern element with variables replaced by their values.
pub enum ResolvedElement<'a> {
    Text(Cow<'a, [u8]>),
    Regex(&'a Regex),
    /// The text matched by the element at this index.
    Backreference(usize),
}

impl ResolvedElement<'_> {
    pub fn as_text(&self) -> Option<&[u8]> {
        if let ResolvedElement::Text(text) = self { Some(text) } else { None }
    }

    fn can_match_newline(&self) -> bool {
        match self {
            ResolvedElement::Text(text) => text.contains(&b'\n'),
            ResolvedElement::Regex(regex) => regex.can_match_newline,
            ResolvedElement::Backreference(_) => false,
        }
    }
}

/// The search exceeded its step limit.
pub struct StepLimitExceeded;

/// Scratch buffers that are reused across searches.
#[derive(Default)]
pub struct Searcher {
    /// After a match, the start offset of each element, followed by the end offset of the last.
    pub match_offsets: Vec<usize>,
    /// The equivalent of `match_offsets` for the attempt in progress.
    current_offsets: Vec<usize>,
    /// The (element index, offset) states that remain to be explored.
    worklist: Vec<(usize, usize)>,
    visited: FxHashSet<(usize, usize)>,
    fuel: usize,
}

impl Searcher {
    /// Returns the first match in `range`. As in FileCheck, the bounds of `range` count as line boundaries.
    pub fn find_match(
        &mut self,
        elements: &[ResolvedElement],
        input: &Input,
        range: Range<usize>,
    ) -> Result<Option<Range<usize>>, StepLimitExceeded> {
        if elements.iter().all(|element| element.as_text().is_some_and(<[u8]>::is_empty)) {
            // In FileCheck, a pattern that consists only of empty variables never matches.
            return Ok(None);
        }
        let (base, text) = (range.start, &input.text[range.clone()]);
        let is_single_line = !elements.iter().any(ResolvedElement::can_match_newline);
        let first_byte = elements.first().and_then(ResolvedElement::as_text).and_then(<[u8]>::first);
        // A backreference depends on the path to a state, so a state that failed once may succeed on another path.
        let can_memoize = !elements.iter().any(|element| matches!(element, ResolvedElement::Backreference(_)));
        self.fuel = BASE_STEP_LIMIT + STEPS_PER_BYTE * text.len();
        self.current_offsets.resize(elements.len() + 1, 0);

        let mut start = 0;
        while start <= text.len() {
            if is_single_line && start >= DIRECT_MATCH_DISTANCE {
                let needles = elements.iter().filter_map(ResolvedElement::as_text);
                let Some(found) = input.find_candidate_offset(needles, base + start..range.end) else { break };
                start += memchr::memrchr(b'\n', &text[start..found - base]).map_or(0, |before| before + 1);
            }
            if !self.visited.is_empty() {
                self.visited = FxHashSet::default();
            }
            let memoize_below_fuel = if can_memoize { self.fuel.saturating_sub(MEMOIZATION_THRESHOLD) } else { 0 };
            loop {
                let byte = text.get(start);
                if first_byte.is_none_or(|first| byte == Some(first))
                    && self.try_match_at_offset(elements, text, start, memoize_below_fuel)?
                {
                    self.match_offsets.iter_mut().for_each(|match_offset| *match_offset += base);
                    return Ok(Some(self.match_offsets[0]..self.match_offsets[elements.len()]));
                }
                start += 1;
                if start == DIRECT_MATCH_DISTANCE || matches!(byte, None | Some(b'\n')) {
                    break;
                }
            }
        }
        Ok(None)
    }

    /// Explores all matches at `start`, longest submatches first, and records the first one of maximal length.
    fn try_match_at_offset(
        &mut self,
        elements: &[ResolvedElement],
        text: &[u8],
        start: usize,
        memoize_below_fuel: usize,
    ) -> Result<bool, StepLimitExceeded> {
        let mut longest_end = None;
        self.worklist.clear();
        self.worklist.push((0, start));
        while let Some((index, offset)) = self.worklist.pop() {
            self.fuel = self.fuel.checked_sub(1).ok_or(StepLimitExceeded)?;
            self.current_offsets[index] = offset;
            let expected = match elements.get(index) {
                None => {
                    if longest_end < Some(offset) {
                        longest_end = Some(offset);
                        self.match_offsets.clone_from(&self.current_offsets);
                    }
                    continue;
                }
                Some(ResolvedElement::Regex(regex)) => {
                    if self.fuel >= memoize_below_fuel || self.visited.insert((index, offset)) {
                        self.worklist.extend(
                            regex.find_match_ends(text, offset, &mut self.fuel).into_iter().map(|end| (index + 1, end)),
                        );
                    }
                    continue;
                }
                Some(ResolvedElement::Text(expected)) => expected,
                Some(ResolvedElement::Backreference(earlier)) => {
                    &text[self.current_offsets[*earlier]..self.current_offsets[earlier + 1]]
                }
            };
            if text[offset..].starts_with(expected) {
                self.worklist.push((index + 1, offset + expected.len()));
            }
        }
        if self.fuel == 0 { Err(StepLimitExceeded) } else { Ok(longest_end.is_some()) }
    }
}
