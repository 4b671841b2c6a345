//! The events and the branch conditions of the original, which those of the rewrite must match.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::failure::{Failure, Obligation};
use super::loops::LoopIndex;
use super::refinement::{Effort, Refinement, prove_by_cases};
use super::values::Matcher;
use crate::InstrId;
use crate::equivalence::interpreter::event::{EventKind, EventLabel};
use crate::equivalence::symbolic::graph::{Graph, NodeId, NodeKind};
use crate::equivalence::symbolic::proof::UnknownCause;

/// The number of branch conditions of the original, near the latest match, that are compared by structure. The solver
/// is tried on the first few.
const BRANCH_WINDOW: usize = 256;
const MAX_BRANCH_QUERIES: usize = 4;

/// The label of a value that marks a store as one that may affect every memory space.
pub(crate) const FLAT_STORE_LABEL: EventLabel = EventLabel::Operand(0, 0);

/// An observable action.
#[derive(Clone)]
pub(crate) struct SymbolicEvent {
    pub kind: EventKind,
    pub instr: Option<InstrId>,
    /// The state before the event.
    pub state: NodeId,
    /// The condition that the wave executes the event.
    pub reach: NodeId,
    pub exec: NodeId,
    pub values: Vec<(EventLabel, NodeId)>,
}

/// A 1-bit value that determines control flow, so the behavior is undefined if it is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct BranchCondition {
    enclosing_loop: Option<LoopIndex>,
    reach: NodeId,
    value: NodeId,
}

#[derive(Default)]
pub(crate) struct Trace {
    /// The events of the original, each with the state after it.
    events: Vec<(SymbolicEvent, NodeId)>,
    /// Indices in `events`, by the state before the event and after it.
    events_by_previous_state: FxHashMap<NodeId, Vec<usize>>,
    event_indices: FxHashMap<NodeId, usize>,
    matched_events: FxHashSet<usize>,
    branches: Vec<(BranchCondition, Option<InstrId>)>,
    branch_indices: FxHashMap<BranchCondition, usize>,
    /// The index in `branches` after the latest match.
    next_branch: usize,
    /// The first branch condition that only the rewrite has. It is the likely cause of a later failure.
    pub unmatched_branch: Option<Failure>,
}

impl Trace {
    /// Returns the nodes on which the behavior of the original depends.
    pub fn iter_roots(&self) -> impl Iterator<Item = NodeId> {
        let events = self.events.iter().flat_map(|(event, state)| [event.reach, *state]);
        events.chain(self.branches.iter().flat_map(|(branch, _)| [branch.reach, branch.value]))
    }

    /// Returns the number of effects that precede the event with the resulting `state` in execution order.
    pub fn count_preceding_effects(&self, state: NodeId) -> usize {
        let preceding = &self.events[..self.event_indices.get(&state).copied().unwrap_or(0)];
        preceding.iter().filter(|(event, _)| matches!(event.kind, EventKind::Effect(_))).count()
    }

    pub fn find_unmatched_event(&self) -> Option<&SymbolicEvent> {
        (0..self.events.len()).find(|index| !self.matched_events.contains(index)).map(|index| &self.events[index].0)
    }

    /// Records an event of the original, or matches one of the rewrite. Returns the state after it.
    pub fn add_event(
        &mut self,
        graph: &mut Graph,
        matcher: &mut Matcher,
        event: SymbolicEvent,
    ) -> Result<NodeId, Failure> {
        if matcher.is_in_rewrite() {
            return self.match_event(graph, matcher, &event);
        }
        let name =
            graph.intern_name(format!("{:?}", (event.kind, event.values.iter().map(|value| value.0).collect_vec())));
        let stored_space = match event.kind {
            EventKind::LaneStore(space, _) if event.values.iter().all(|value| value.0 != FLAT_STORE_LABEL) => {
                Some(space)
            }
            _ => None,
        };
        let operands =
            [event.state, event.exec].into_iter().chain(event.values.iter().map(|value| value.1)).collect_vec();
        let state = graph.build_event(NodeKind::Event { name, stored_space }, &operands);
        self.events_by_previous_state.entry(event.state).or_default().push(self.events.len());
        self.event_indices.entry(state).or_insert(self.events.len());
        self.events.push((event, state));
        Ok(state)
    }

    fn match_event(
        &mut self,
        graph: &mut Graph,
        matcher: &mut Matcher,
        actual: &SymbolicEvent,
    ) -> Result<NodeId, Failure> {
        let active = graph.intersect_conditions(actual.reach, actual.exec);
        let is_reached = Obligation::new(active, NodeId::TRUE, NodeId::FALSE);
        let mut failure = Failure::new(UnknownCause::Event, None, Some(is_reached));
        for &index in self.events_by_previous_state.get(&actual.state).into_iter().flatten() {
            let (expected, state) = &self.events[index];
            if expected.kind != actual.kind || !graph.implies_condition(actual.reach, expected.reach) {
                continue;
            }
            let Some(pairs) = pair_event_values(graph, actual, expected) else { continue };
            let mut obligations = vec![Obligation::new(actual.reach, actual.exec, expected.exec)];
            obligations.extend(pairs.into_iter().map(|(value, expected)| {
                // A scalar instruction also has its effect if no lane is active.
                let ignores_exec = !matches!(actual.kind, EventKind::LaneStore(..)) && graph.is_uniform(expected);
                let context = if ignores_exec && graph.is_uniform(value) { actual.reach } else { active };
                Obligation::new(context, value, expected)
            }));
            match obligations.into_iter().find(|&obligation| !matcher.prove_required(graph, obligation)) {
                Some(obligation) => failure = Failure::new(UnknownCause::Value, expected.instr, Some(obligation)),
                None => {
                    self.matched_events.insert(index);
                    return Ok(*state);
                }
            }
        }
        failure.instrs[0] = failure.instrs[0].or_else(|| self.find_unmatched_event()?.instr);
        Err(failure)
    }

    /// Returns the condition for the 1-bit `value`, which controls a branch or EXEC where the uniform `reach` is true.
    /// In the rewrite, `value` must be defined, or else refine a branch condition of the original.
    pub fn add_branch_condition(
        &mut self,
        graph: &mut Graph,
        matcher: &mut Matcher,
        (enclosing_loop, instr): (Option<LoopIndex>, Option<InstrId>),
        reach: NodeId,
        value: NodeId,
    ) -> Result<NodeId, Failure> {
        let mut branch = BranchCondition { enclosing_loop, reach, value: matcher.match_value(graph, value) };
        if graph.is_condition(branch.value) {
            return Ok(branch.value);
        } else if !matcher.is_in_rewrite() {
            self.branch_indices.entry(branch).or_insert(self.branches.len());
            self.branches.push((branch, instr));
        } else if let Some(index) = self.branch_indices.get(&branch) {
            self.next_branch = index + 1;
        } else {
            branch.value = self.match_branch(graph, matcher, branch, instr)?;
        }
        Ok(graph.convert_to_condition(branch.value))
    }

    /// Returns the value that replaces the condition of `actual`.
    fn match_branch(
        &mut self,
        graph: &mut Graph,
        matcher: &mut Matcher,
        actual: BranchCondition,
        instr: Option<InstrId>,
    ) -> Result<NodeId, Failure> {
        let nearest_first = (self.next_branch..self.branches.len()).interleave((0..self.next_branch).rev());
        let mut candidates = Vec::new();
        for index in nearest_first.take(BRANCH_WINDOW) {
            let expected = self.branches[index].0;
            if expected.enclosing_loop == actual.enclosing_loop && graph.implies_condition(actual.reach, expected.reach)
            {
                let values = [expected.value, graph.build_not(expected.value)];
                candidates.extend(values.map(|value| (index, Obligation::new(actual.reach, actual.value, value))));
            }
        }
        candidates.sort_by_key(|&(index, _)| self.branches[index].0.reach != actual.reach);
        let nearest = candidates.first().copied();
        let structural_match = candidates
            .iter()
            .copied()
            .find(|&(_, obligation)| prove_by_cases(graph, obligation) == Some(Refinement::Exact));
        let found = structural_match.or_else(|| {
            candidates.retain(|&(_, obligation)| matcher.is_plausible(graph, obligation));
            let mut is_proved =
                |obligation| matcher.checker.prove_obligation(graph, obligation, Effort::Speculative).is_some();
            candidates.iter().copied().take(MAX_BRANCH_QUERIES).find(|&(_, obligation)| is_proved(obligation))
        });
        if let Some((index, obligation)) = found {
            self.next_branch = index + 1;
            return Ok(obligation.expected);
        }
        let suspect = candidates.first().copied().or(nearest);
        let failure = Failure::new(
            UnknownCause::Branch,
            suspect.and_then(|(index, _)| self.branches[index].1),
            suspect.map(|suspect| suspect.1),
        );
        if graph.get_properties(actual.value).may_be_undefined {
            return Err(failure);
        }
        self.unmatched_branch.get_or_insert(Failure { instrs: [failure.instrs[0], instr], ..failure });
        Ok(actual.value)
    }
}

/// Returns the values of `actual` and `expected` that have the same label, or `None` if the operands differ in shape.
/// A call or a return may use more registers than in the original, and fewer if those are undefined.
fn pair_event_values(graph: &Graph, actual: &SymbolicEvent, expected: &SymbolicEvent) -> Option<Vec<(NodeId, NodeId)>> {
    let find_value = |event: &SymbolicEvent, index: usize, label: EventLabel| {
        event.values.get(index).into_iter().chain(&event.values).find(|value| value.0 == label).map(|value| value.1)
    };
    let is_expected = |(index, &(label, _)): (usize, &(EventLabel, NodeId))| {
        matches!(label, EventLabel::Register(_)) || find_value(expected, index, label).is_some()
    };
    actual.values.iter().enumerate().all(is_expected).then_some(())?;
    let defined_values =
        expected.values.iter().enumerate().filter(|(_, value)| graph[value.1].kind != NodeKind::Undefined);
    defined_values.map(|(index, &(label, value))| Some((find_value(actual, index, label)?, value))).collect()
}
