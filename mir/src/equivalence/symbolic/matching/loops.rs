//! Pairing of loops and their carried values, for a proof by induction.
//!
//! Paired values share one variable for an arbitrary iteration. That is justified if they are equal in the first
//! iteration, the loops repeat under the same condition, and equal values lead to equal values in the next iteration.

use rustc_hash::FxHashMap;

use super::failure::{Failure, Obligation};
use super::refinement::prove_by_cases;
use super::values::Matcher;
use crate::InstrId;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::{Graph, NodeId, Variable};
use crate::equivalence::symbolic::proof::UnknownCause;

/// The index of a loop of the original, which the paired loop of the rewrite shares.
pub(crate) type LoopIndex = usize;

/// The PHIs or loop headers of the original and the rewrite.
type InstrPair = [Option<InstrId>; 2];

/// The circumstances under which a loop is entered. Paired loops have equal ones.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct LoopEntry {
    pub parent: Option<LoopIndex>,
    pub reach: NodeId,
    pub exec: NodeId,
    pub state: NodeId,
}

/// The control flow of one iteration. Paired loops have the same.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct LoopIteration {
    pub header_exec: NodeId,
    /// The condition that the wave takes a back edge.
    pub repeats: NodeId,
    pub next_exec: NodeId,
}

/// The value of a cell on entry to a loop that writes it.
#[derive(Clone, Copy)]
pub(crate) struct CarriedValue {
    pub key: CellKey,
    /// The condition under which `initial` is valid.
    pub context: NodeId,
    pub initial: NodeId,
    pub is_uniform: bool,
    pub is_canonical_float: bool,
}

struct LoopRecord {
    instr: Option<InstrId>,
    /// The first variable of the outermost loop that contains this one.
    first_variable: NodeId,
    /// The condition that a lane that entered the loop is still active.
    remains_active: NodeId,
    /// The carried values that the rewrite has not paired yet, with their variables.
    unpaired_values: Vec<(CarriedValue, NodeId)>,
    iteration: Option<LoopIteration>,
    is_paired: bool,
}

#[derive(Default)]
pub(crate) struct Loops {
    records: Vec<LoopRecord>,
    indices_by_entry: FxHashMap<LoopEntry, Vec<LoopIndex>>,
    /// The value in the next iteration of the original, by variable.
    next_values: FxHashMap<NodeId, NodeId>,
    /// The base case and the inductive step, by paired variable.
    obligations: FxHashMap<NodeId, Vec<(Obligation, InstrPair)>>,
    /// The conditions and states of the original's loops, which matter even if no event follows them.
    roots: Vec<NodeId>,
}

impl Loops {
    /// Records a loop of the original, or pairs one of the rewrite. Also returns the condition that a lane that
    /// entered the loop is still active.
    pub fn enter_loop(
        &mut self,
        graph: &mut Graph,
        matcher: &Matcher,
        entry: LoopEntry,
        instr: Option<InstrId>,
    ) -> Result<(LoopIndex, NodeId), Failure> {
        let indices = self.indices_by_entry.entry(entry).or_default();
        if !matcher.is_in_rewrite() {
            let atom = graph.create_variable(Variable::LoopCarried(NodeId::TRUE), 1, false);
            let remains_active = graph.build_atom(atom);
            indices.push(self.records.len());
            self.roots.extend([entry.reach, entry.exec, entry.state]);
            self.records.push(LoopRecord {
                instr,
                first_variable: entry.parent.map_or(atom, |parent| self.records[parent].first_variable),
                remains_active,
                unpaired_values: Vec::new(),
                iteration: None,
                is_paired: false,
            });
            return Ok((self.records.len() - 1, remains_active));
        }
        let unpaired = indices.iter().copied().find(|&index| !self.records[index].is_paired);
        let index = unpaired
            .ok_or_else(|| self.find_unpaired_loop().unwrap_or(Failure::new(UnknownCause::Loop, None, None)))?;
        self.records[index].is_paired = true;
        Ok((index, self.records[index].remains_active))
    }

    /// Returns true if `value` is the same in all iterations of the loop with `index` and of the loops around it.
    pub fn is_invariant(&self, graph: &Graph, index: LoopIndex, value: NodeId) -> bool {
        (graph.get_properties(value).last_loop_dependency as usize) < self.records[index].first_variable.index()
    }

    fn find_unpaired_loop(&self) -> Option<Failure> {
        self.records
            .iter()
            .find(|record| !record.is_paired)
            .map(|record| Failure::new(UnknownCause::Loop, record.instr, None))
    }

    /// Returns the variable for `value`, and whether it is that of a value of the original.
    pub fn add_carried_value(
        &mut self,
        graph: &mut Graph,
        matcher: &mut Matcher,
        index: LoopIndex,
        value: CarriedValue,
        instr: Option<InstrId>,
    ) -> (NodeId, bool) {
        let record = &mut self.records[index];
        if let Some(position) =
            matcher.is_in_rewrite().then(|| find_partner(graph, matcher, &record.unpaired_values, value)).flatten()
        {
            let (partner, variable) = record.unpaired_values.remove(position);
            let base_case = Obligation::new(value.context, value.initial, partner.initial);
            self.obligations.insert(variable, vec![(base_case, [record.instr, instr])]);
            self.require_assumed_properties(graph, variable, value.initial);
            return (variable, true);
        }
        let variable =
            graph.create_variable(Variable::LoopCarried(value.initial), graph[value.initial].width, value.is_uniform);
        if value.is_canonical_float {
            graph.assume_canonical_float(variable);
        }
        if !matcher.is_in_rewrite() {
            record.unpaired_values.push((value, variable));
            self.roots.extend((value.key == CellKey::State).then_some(variable));
        }
        (variable, false)
    }

    /// Simplifications may use the properties of a paired `variable` without leaving a dependence on it. Its induction
    /// is therefore required if the rewrite's `value` for it lacks one of them.
    pub fn require_assumed_properties(&mut self, graph: &Graph, variable: NodeId, value: NodeId) {
        let [assumed, actual] = [variable, value].map(|node| graph.get_properties(node));
        if assumed.is_uniform && !actual.is_uniform || assumed.is_canonical_float && !actual.is_canonical_float {
            self.roots.push(variable);
        }
    }

    /// Records the value of `variable` in the next iteration, which is valid under the condition `context`.
    pub fn add_next_value(&mut self, variable: NodeId, context: NodeId, next: NodeId, instr: Option<InstrId>) {
        match self.obligations.get_mut(&variable) {
            Some(obligations) => obligations
                .push((Obligation::new(context, next, self.next_values[&variable]), [obligations[0].1[0], instr])),
            None => _ = self.next_values.insert(variable, next),
        }
    }

    pub fn finish_loop(&mut self, index: LoopIndex, iteration: LoopIteration) -> Result<(), Failure> {
        let record = &mut self.records[index];
        // If the loop never exits, the final state does not show that its events are missing.
        if record.is_paired && record.unpaired_values.iter().any(|(value, _)| value.key == CellKey::State) {
            return Err(Failure::new(UnknownCause::Event, record.instr, None));
        }
        let expected = *record.iteration.get_or_insert(iteration);
        self.roots.extend([expected.repeats, expected.next_exec]);
        let obligation = match iteration.repeats == expected.repeats {
            true => Obligation::new(iteration.repeats, iteration.next_exec, expected.next_exec),
            false => Obligation::new(NodeId::TRUE, iteration.repeats, expected.repeats),
        };
        (iteration == expected).ok_or_else(|| Failure::new(UnknownCause::Loop, record.instr, Some(obligation)))
    }

    /// Completes the induction for each paired variable that `roots` depend on. The others may differ.
    pub fn prove_carried_values(
        &self,
        graph: &mut Graph,
        matcher: &mut Matcher,
        roots: impl Iterator<Item = NodeId>,
    ) -> Result<(), Failure> {
        self.find_unpaired_loop().map_or(Ok(()), Err)?;
        if self.obligations.is_empty() {
            return Ok(());
        }
        let mut is_needed = vec![false; graph.iter_ids().len()];
        let mut worklist: Vec<_> = roots.chain(self.roots.iter().copied()).collect();
        while let Some(node) = worklist.pop() {
            if !std::mem::replace(&mut is_needed[node.index()], true) {
                worklist.extend(&graph[node].operands);
                let obligations = self.obligations.get(&node).into_iter().flatten();
                worklist.extend(obligations.flat_map(|(obligation, _)| [obligation.context, obligation.expected]));
            }
        }
        let variables = graph.iter_ids().filter(|node| is_needed[node.index()]);
        for &(obligation, instrs) in variables.filter_map(|variable| self.obligations.get(&variable)).flatten() {
            matcher.prove_required(graph, obligation).ok_or(Failure {
                cause: UnknownCause::CarriedValue,
                instrs,
                obligation: Some(obligation),
            })?;
        }
        Ok(())
    }
}

/// Returns the position in `candidates` of the value that `value` most likely corresponds to.
fn find_partner(
    graph: &mut Graph,
    matcher: &mut Matcher,
    candidates: &[(CarriedValue, NodeId)],
    value: CarriedValue,
) -> Option<usize> {
    let same_cell = candidates.iter().position(|(other, _)| other.key == value.key && value.key.is_shared());
    if matches!(value.key, CellKey::State | CellKey::Mode) {
        return same_cell;
    }
    let get_obligation =
        |position: usize| Obligation::new(value.context, value.initial, candidates[position].0.initial);
    let iter_positions = || {
        let registers = (0..candidates.len())
            .filter(|&position| !matches!(candidates[position].0.key, CellKey::State | CellKey::Mode));
        same_cell.into_iter().chain(registers)
    };
    let mut identical = iter_positions().filter(|&position| candidates[position].0.initial == value.initial);
    identical.next().or(same_cell).or_else(|| {
        let plausible = iter_positions().find(|&position| matcher.is_plausible(graph, get_obligation(position)));
        plausible
            .or_else(|| iter_positions().find(|&position| prove_by_cases(graph, get_obligation(position)).is_some()))
    })
}
