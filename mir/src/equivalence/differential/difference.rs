//! Comparison of the events of two runs.

use itertools::Itertools;

use crate::Function;
use crate::equivalence::interpreter::event::{Event, EventKind, EventLabel};
use crate::equivalence::interpreter::run::{RunResult, TerminationReason};
use crate::equivalence::interpreter::word::{Bits, Word, iter_lanes};

/// The first difference between the events of two runs in one lane.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// The lane.
    pub lane: usize,
    /// The value that differs, such as "$vgpr0 in the result".
    pub description: String,
    /// The value or event in the original.
    pub before: String,
    /// The value or event in the rewrite.
    pub after: String,
    /// The line of the event in the original, or the line of the function if the event has no instruction.
    pub line: u32,
}

/// Returns the first difference in the lowest lane that has one. Each lane must have the same effects in the same
/// order. Between two effects, stores to different addresses may be reordered.
pub(super) fn find_first_difference(
    before: (&Function, &RunResult),
    after: (&Function, &RunResult),
) -> Option<Difference> {
    let (expected, actual) = (&before.1.events, &after.1.events);
    let is_matching_pair = |(expected, actual): (&Event, &Event)| {
        expected.kind == actual.kind
            && expected.lanes == actual.lanes
            && find_differing_value(expected, actual, expected.lanes).is_none()
    };
    let has_all_events = |run: &RunResult, other: &RunResult| {
        run.termination != TerminationReason::Finished || run.events.len() >= other.events.len()
    };
    if expected.iter().zip(actual).all(is_matching_pair)
        && has_all_events(before.1, after.1)
        && has_all_events(after.1, before.1)
    {
        return None;
    }
    iter_lanes(expected.iter().chain(actual).fold(0, |lanes, event| lanes | event.lanes))
        .find_map(|lane| find_difference_in_lane(before, after, lane))
}

/// Returns the label of a defined value of `expected` that is absent or different in `actual` in one of `lanes`.
fn find_differing_value(expected: &Event, actual: &Event, lanes: u64) -> Option<EventLabel> {
    let is_different = |(index, (label, word)): &(usize, &(EventLabel, Word))| {
        let lanes = lanes & !word.shadow.undefined_lanes;
        let same_index_word = actual.values.get(*index).filter(|value| value.0 == *label).map(|value| &value.1);
        match same_index_word.or_else(|| actual.find_word(*label)) {
            _ if lanes == 0 || word.shadow.undefined_bits == u32::MAX => false,
            None => true,
            Some(other) => {
                word.zip_lanes(other, |expected, actual| (expected ^ actual) & !word.shadow.undefined_bits)
                    .compute_nonzero_lanes()
                    & lanes
                    != 0
            }
        }
    };
    expected.values.iter().enumerate().find(is_different).map(|(_, (label, _))| *label)
}

/// Returns the defined bits in which the first differing value of `expected` differs from that of `actual` in `lane`.
fn find_differing_bits(expected: &Event, actual: &Event, lane: usize) -> Option<u32> {
    let label = find_differing_value(expected, actual, 1 << lane)?;
    let (expected, actual) = (expected.find_word(label)?, actual.find_word(label)?);
    Some((expected.get_lane(lane) ^ actual.get_lane(lane)) & !expected.get_undefined_bits(lane))
}

fn collect_lane_events(run: &RunResult, lane: usize) -> Vec<&Event> {
    let mut events: Vec<_> = run.events.iter().filter(|event| event.lanes >> lane & 1 != 0).collect();
    let is_store = |event: &&Event| matches!(event.kind, EventKind::LaneStore(..));
    if run.termination != TerminationReason::Finished {
        // The trailing stores are incomplete: later stores would be sorted in among them.
        events.truncate(events.iter().rposition(|event| !is_store(event)).map_or(0, |last| last + 1));
    }
    for stores in events.split_mut(|event| !is_store(event)) {
        stores.sort_by_cached_key(|event| event.get_lane_store(lane).map(|store| (store.space, store.address)));
    }
    events
}

fn find_difference_in_lane(
    before: (&Function, &RunResult),
    after: (&Function, &RunResult),
    lane: usize,
) -> Option<Difference> {
    let mut pairs = collect_lane_events(before.1, lane).into_iter().zip_longest(collect_lane_events(after.1, lane));
    pairs.find_map(|pair| {
        let (expected, actual) = pair.left_and_right();
        let line = expected.and_then(|event| event.instr).map_or(before.0.line, |id| before.0.get_instr(id).line());
        let make_difference = |mut description: String, before, after| {
            // A digit is printed as `?` if any of its bits is undefined, which may hide the difference.
            if let Some(bits) = (before == after).then(|| find_differing_bits(expected?, actual?, lane)).flatten() {
                description += &format!(", in bits {bits:#x}");
            }
            Some(Difference { lane, description, before, after, line })
        };
        match (expected, actual) {
            (None, _) if before.1.termination != TerminationReason::Finished => None,
            (_, None) if after.1.termination != TerminationReason::Finished => None,
            (Some(expected), Some(actual))
                if expected.kind == actual.kind && !matches!(expected.kind, EventKind::LaneStore(..)) =>
            {
                let label = find_differing_value(expected, actual, 1 << lane)?;
                let format_value = |event: &Event| {
                    event
                        .find_word(label)
                        .map_or("no value".to_owned(), |word| Bits::from_words([word], lane).to_string())
                };
                make_difference(
                    format!("{label} in {}", describe_event(Some(expected), lane)),
                    format_value(expected),
                    format_value(actual),
                )
            }
            (Some(expected), Some(actual))
                if expected.kind == actual.kind && find_differing_value(expected, actual, 1 << lane).is_none() =>
            {
                None
            }
            _ => make_difference(
                "the next event".to_owned(),
                describe_event(expected, lane),
                describe_event(actual, lane),
            ),
        }
    })
}

fn describe_event(event: Option<&Event>, lane: usize) -> String {
    match event.map(|event| (event.kind, event.get_lane_store(lane))) {
        None => "no further event".to_owned(),
        Some((_, Some(store))) => format!("a store of {} to {}:{:#x}", store.data, store.space.as_str(), store.address),
        Some((EventKind::Effect(name) | EventKind::MemoryOrdering(name), _)) => format!("the {name}"),
        Some((EventKind::UnavailableOpcode(name), _)) => format!("{name}, which the subtarget does not support"),
        Some(_) => "the result".to_owned(),
    }
}
