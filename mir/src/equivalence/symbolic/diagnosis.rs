//! The first instructions that a failed proof could not match.

use rustc_hash::FxHashSet;

use super::execute::SharedState;
use super::graph::{Graph, NodeId, NodeKind};
use super::matching::{Failure, Obligation};
use super::proof::UnknownCause;
use crate::equivalence::interpreter::decode::program::{Program, StepAction};
use crate::equivalence::interpreter::execute::effects::has_effect;
use crate::equivalence::interpreter::execute::opaque_operands::get_canonical_name;
use crate::target::Flag;
use crate::{Instr, InstrId};

/// Returns the cause of `failure`, with the earliest pair of instructions at which its values diverge.
pub(super) fn diagnose_failure(shared: &SharedState, failure: &Failure) -> (UnknownCause, [Option<InstrId>; 2]) {
    let (graph, matcher) = (&shared.graph, &shared.matcher);
    let cause = match failure.cause {
        _ if matcher.checker.is_past_deadline() => UnknownCause::Timeout,
        _ if graph.is_exhausted() => UnknownCause::TooComplex,
        cause => cause,
    };
    let Some(Obligation { mut actual, mut expected, .. }) =
        failure.obligation.filter(|_| failure.cause != UnknownCause::Event)
    else {
        return (cause, failure.instrs);
    };
    while let Some(pair) = find_differing_operands(shared, actual, expected) {
        (actual, expected) = pair;
    }
    let find_origin = |node: NodeId| {
        let count = shared.origins.partition_point(|&(first_node, _)| first_node <= node.index());
        shared.origins[..count].last().map(|origin| origin.1).filter(|_| !graph[node].operands.is_empty())
    };
    let origins = [
        find_origin(expected).filter(|_| !matcher.is_new_node(expected)),
        find_origin(actual).filter(|_| matcher.is_new_node(actual)),
    ];
    (cause, [0, 1].map(|side| origins[side].or(failure.instrs[side])))
}

/// If two nodes apply the same operation, returns a pair of their operands of which the rewrite's is unmatched.
fn find_differing_operands(shared: &SharedState, actual: NodeId, expected: NodeId) -> Option<(NodeId, NodeId)> {
    let (actual, expected) = (&shared.graph[actual], &shared.graph[expected]);
    let is_unmatched = |node: NodeId| shared.matcher.is_new_node(node) && !shared.graph[node].operands.is_empty();
    let (index, &actual_operand) = actual.operands.iter().enumerate().find(|&(_, &operand)| is_unmatched(operand))?;
    // The operands of a commutative operation are sorted, so their positions may differ.
    let candidates = expected.operands.get(index).into_iter().chain(&expected.operands);
    let mut differing = candidates.filter(|operand| !actual.operands.contains(operand));
    Some((actual_operand, *differing.next().filter(|_| actual.kind == expected.kind)?))
}

/// Returns, for each function, an instruction with an unmodeled opcode that the other function lacks and on which
/// `obligation` depends. The interpreter gives such an opcode arbitrary results, so its mismatch is no refutation.
pub(super) fn find_unmatched_opaque_instrs(
    graph: &Graph,
    programs: [&Program; 2],
    obligation: Obligation,
) -> [Option<InstrId>; 2] {
    let (mut visited, mut opcodes) = (FxHashSet::default(), FxHashSet::default());
    let mut worklist = vec![obligation.actual, obligation.expected];
    while let Some(node) = worklist.pop() {
        if let NodeKind::Function { name, .. } = graph[node].kind {
            opcodes.extend(graph.opaque_opcodes.get(&name).copied());
        }
        worklist.extend(graph[node].operands.iter().filter(|&&operand| visited.insert(operand)));
    }
    [0, 1].map(|side| {
        let other_opcodes: FxHashSet<_> =
            programs[1 - side].steps.iter().map(|step| get_canonical_name(step.instr)).collect();
        let is_unmatched = |opcode| opcodes.contains(opcode) && !other_opcodes.contains(opcode);
        let mut instrs = programs[side].steps.iter().map(|step| step.instr);
        instrs.find(|&instr| is_unmatched(get_canonical_name(instr))).map(|instr| instr.id)
    })
}

/// Returns a generic effect that only the original has, and an effect that only the rewrite has. One may be the
/// lowering of the other, which the interpreter would take for a mismatch.
pub(super) fn find_lowered_effects(programs: [&Program; 2]) -> Option<[Option<InstrId>; 2]> {
    let iter_effects = |side: usize| {
        let steps = programs[side].steps.iter().filter(|step| match &step.action {
            StepAction::Memory(access) => access.atomic_operation.is_some(),
            action => matches!(action, StepAction::Other) && has_effect(step.instr),
        });
        steps.map(|step| step.instr)
    };
    let find_unmatched = |side: usize, is_candidate: fn(Instr) -> bool| {
        let other_opcodes: FxHashSet<_> = iter_effects(1 - side).map(Instr::opcode).collect();
        iter_effects(side).find(|&instr| is_candidate(instr) && !other_opcodes.contains(&instr.opcode()))
    };
    let instrs = [find_unmatched(0, |instr| instr.has_property(Flag::Generic))?, find_unmatched(1, |_| true)?];
    Some(instrs.map(|instr| Some(instr.id)))
}
