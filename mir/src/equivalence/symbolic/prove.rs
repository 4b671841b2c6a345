//! The entry point of the prover.

use std::time::{Duration, Instant};

use super::attempt::{Strategy, attempt_proof};
use super::counterexample::find_violating_inputs;
use super::diagnosis::{diagnose_failure, find_lowered_effects, find_unmatched_opaque_instrs};
use super::matching::RefinementChecker;
use super::preconditions::check_preconditions;
use super::proof::{Proof, ProofOptions, ProofResult, UnknownCause, UnknownReason, UnmatchedInstr};
use crate::equivalence::differential::{
    CompareOptions, are_functions_identical, compare_functions, confirm_difference, list_scc_copy_semantics,
};
use crate::equivalence::interpreter::decode::program::Program;
use crate::{Function, InstrId};

/// Proves that `after` has the events of `before` for all inputs, or finds inputs on which it does not. `after` may
/// define bits that are undefined in `before`, but not the reverse. Both functions must pass the verifier.
///
/// The interpreter runs only after the proof has failed, so [`ProofResult::Proved`] never rests on testing.
pub fn prove_functions(before: &Function, after: &Function, options: &ProofOptions) -> Proof {
    // The limit keeps the deadline representable.
    let deadline = Instant::now() + options.timeout.min(Duration::from_secs(u32::MAX.into()));
    let mut checker = RefinementChecker::new(deadline, options.records_queries);
    let result = match are_functions_identical(before, after) {
        true if iter_block_numbers(before).eq(iter_block_numbers(after)) => ProofResult::Identical,
        true => ProofResult::Proved,
        false => decide_functions([before, after], &options.compare, &mut checker),
    };
    Proof { result, queries: checker.queries.unwrap_or_default() }
}

/// Iterates over the numbers that the user sees in the labels of the blocks of `func`.
fn iter_block_numbers(func: &Function) -> impl Iterator<Item = usize> {
    let blocks = func.iter_blocks().map(|block| func.get_block(block));
    blocks.map(|block| block.source_number.map_or(block.number(), |number| number as usize))
}

fn decide_functions(
    functions: [&Function; 2],
    options: &CompareOptions,
    checker: &mut RefinementChecker,
) -> ProofResult {
    let [before, after] = functions;
    let make_unknown = |(cause, instrs): (UnknownCause, [Option<InstrId>; 2])| {
        let describe_instr = |side: usize| {
            let instr = functions[side].try_get_instr(instrs[side]?)?;
            Some(UnmatchedInstr { line: instr.line(), text: instr.to_string() })
        };
        ProofResult::Unknown(UnknownReason { cause, instrs: [0, 1].map(describe_instr) })
    };
    let search_counterexample =
        || compare_functions(before, after, options).result.into_counterexample().map(ProofResult::Refuted);
    let [original, mut rewrite] = functions.map(Program::new);
    rewrite.live_out_regs.clone_from(&original.live_out_regs);
    let programs = [&original, &rewrite];
    if let Some(reason) = check_preconditions(programs) {
        return search_counterexample().unwrap_or_else(|| make_unknown(reason));
    }

    let all_semantics = list_scc_copy_semantics(before, after, options);
    let mut first_result = None;
    for (is_thorough, &scc_copy) in itertools::iproduct!([false, true], &all_semantics) {
        let attempt = attempt_proof(programs, Strategy { scc_copy, is_thorough }, checker, |shared, failure| {
            first_result.get_or_insert_with(|| {
                let failures = shared.trace.unmatched_branch.take().into_iter().chain([failure]).collect::<Vec<_>>();
                let reason = diagnose_failure(shared, &failures[0]);
                let obligations = failures.iter().filter_map(|failure| failure.obligation);
                let opaque_instrs = obligations
                    .clone()
                    .map(|obligation| find_unmatched_opaque_instrs(&shared.graph, programs, obligation))
                    .find(|instrs| instrs.iter().any(Option::is_some));
                if !before.info.callee_saved.is_valid && after.info.callee_saved.is_valid {
                    return make_unknown((UnknownCause::FrameLowering, reason.1));
                }
                if let Some(instrs) = opaque_instrs.or_else(|| find_lowered_effects(programs)) {
                    return make_unknown((
                        UnknownCause::UnmodeledOpcode,
                        [0, 1].map(|side| instrs[side].or(reason.1[side])),
                    ));
                }
                let solve_obligation = |(seeks_poison, obligation)| {
                    let inputs = find_violating_inputs(shared, obligation, seeks_poison)?;
                    let counterexamples = all_semantics.iter().map(|&semantics| {
                        let options = CompareOptions { scc_copy: Some(semantics), ..*options };
                        confirm_difference(before, after, &inputs, &options, seeks_poison)
                    });
                    counterexamples.collect::<Option<Vec<_>>>()?.into_iter().next().map(ProofResult::Refuted)
                };
                search_counterexample()
                    .or_else(|| itertools::iproduct!([false, true], obligations).find_map(solve_obligation))
                    .unwrap_or_else(|| make_unknown(reason))
            });
        });
        if attempt.is_ok() {
            return ProofResult::Proved;
        } else if matches!(first_result, Some(ProofResult::Refuted(_))) || checker.is_past_deadline() {
            break;
        }
    }
    first_result.expect("an attempt has failed")
}
