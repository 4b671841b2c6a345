//! One attempt at a proof: the execution of both functions and the final obligations.

use rustc_hash::FxHashSet;

use super::execute::{ExecutionOptions, Executor, Relaxation, SharedState, Stop};
use super::graph::{Graph, NodeId};
use super::matching::{Failure, Matcher, Obligation, RefinementChecker};
use super::proof::UnknownCause;
use crate::equivalence::interpreter::decode::program::Program;
use crate::equivalence::interpreter::run::SccCopySemantics;

/// The choices under which the functions are executed.
#[derive(Clone, Copy)]
pub(super) struct Strategy {
    pub scc_copy: SccCopySemantics,
    /// Whether to use the slower techniques that [`ExecutionOptions`] lists.
    pub is_thorough: bool,
}

/// Tries to prove that `programs[1]` refines `programs[0]`. On failure, returns the result of `analyze_failure`.
pub(super) fn attempt_proof<E>(
    programs: [&Program; 2],
    strategy: Strategy,
    checker: &mut RefinementChecker,
    analyze_failure: impl FnOnce(&mut SharedState, Failure) -> E,
) -> Result<(), E> {
    let mut relaxations = [FxHashSet::default(), FxHashSet::default()];
    loop {
        let (trace, loops, assumptions, origins) = Default::default();
        let graph = Graph::new(programs[0].func.subtarget.get_wave_size(), checker.deadline);
        let mut shared = SharedState { graph, matcher: Matcher::new(checker), trace, loops, assumptions, origins };
        let failure = match execute_programs(programs, strategy, &relaxations, &mut shared) {
            Ok(()) => return Ok(()),
            Err(Stop::Failure(failure)) => failure,
            Err(Stop::Retry(requested)) => {
                let relaxations = &mut relaxations[usize::from(shared.matcher.is_in_rewrite())];
                let old_count = relaxations.len();
                relaxations.extend(requested);
                if relaxations.len() > old_count {
                    continue;
                }
                Failure::new(UnknownCause::Unsupported, None, None)
            }
        };
        return Err(analyze_failure(&mut shared, failure));
    }
}

fn execute_programs(
    programs: [&Program; 2],
    strategy: Strategy,
    relaxations: &[FxHashSet<Relaxation>; 2],
    shared: &mut SharedState,
) -> Result<(), Stop> {
    let [original_options, rewrite_options] = relaxations.each_ref().map(|relaxations| ExecutionOptions {
        scc_copy: strategy.scc_copy,
        reorders_memory: strategy.is_thorough,
        infers_canonical_floats: strategy.is_thorough,
        relaxations,
    });
    let expected_state = Executor::run_program(programs[0], original_options, shared)?;
    shared.matcher.start_rewrite(&shared.graph);
    let actual_state = Executor::run_program(programs[1], rewrite_options, shared)?;

    let SharedState { graph, matcher, trace, loops, .. } = shared;
    if !matcher.prove_required(graph, Obligation::new(NodeId::TRUE, actual_state, expected_state)) {
        let event = trace.find_unmatched_event();
        let is_reached = event.map(|event| {
            Obligation::new(graph.intersect_conditions(event.reach, event.exec), NodeId::TRUE, NodeId::FALSE)
        });
        return Err(Stop::Failure(Failure::new(UnknownCause::Event, event.and_then(|event| event.instr), is_reached)));
    }
    loops.prove_carried_values(graph, matcher, trace.iter_roots().chain([expected_state])).map_err(Stop::Failure)?;
    (!graph.is_exhausted()).ok_or(Stop::Failure(Failure::new(UnknownCause::TooComplex, None, None)))
}
