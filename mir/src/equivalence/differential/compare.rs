//! The entry points of differential testing.

use super::changes::find_changed_blocks;
use super::comparison::{CompareOptions, Comparison, Coverage, EquivalenceResult, UndecidedReason};
use super::counterexample::Counterexample;
use super::minimize::{describe_counterexample, minimize_counterexample};
use super::pair::{DifferentialRun, ProgramPair};
use super::search::search_counterexample;
use crate::Function;
use crate::equivalence::interpreter::inputs::Inputs;
use crate::equivalence::interpreter::run::SccCopySemantics;
use crate::target::reg;

/// Searches for inputs on which the events of `after` differ from those of `before`. `after` may define bits that are
/// undefined in `before`, but not the reverse. This is testing, not proof.
pub fn compare_functions(before: &Function, after: &Function, options: &CompareOptions) -> Comparison {
    let without_coverage = |result| Comparison { result, coverage: Coverage::default() };
    if before.subtarget.get_wave_size() != after.subtarget.get_wave_size() {
        return without_coverage(EquivalenceResult::Undecided(UndecidedReason::WaveSizeMismatch));
    }
    let Some(changed) = find_changed_blocks(before, after) else {
        return without_coverage(EquivalenceResult::Equivalent);
    };
    let mut pair = ProgramPair::new(before, after, options);
    if let Some(reason) = pair.find_load_error() {
        return without_coverage(EquivalenceResult::Undecided(reason));
    }
    let run_search = |pair: &ProgramPair| {
        let comparison = search_counterexample(pair, &changed, options);
        Comparison { result: pair.qualify_result(comparison.result), ..comparison }
    };
    let comparison = run_search(&pair);

    if matches!(comparison.result, EquivalenceResult::Mismatch(_))
        && let [_, alternative] = list_scc_copy_semantics(before, after, options)[..]
    {
        pair.scc_copy = alternative;
        let alternative_comparison = run_search(&pair);
        if !matches!(alternative_comparison.result, EquivalenceResult::Mismatch(_)) {
            return alternative_comparison;
        }
    }
    comparison
}

/// Returns the semantics that the SCC copies of the functions may have, the most likely first.
pub(crate) fn list_scc_copy_semantics(
    before: &Function,
    after: &Function,
    options: &CompareOptions,
) -> Vec<SccCopySemantics> {
    let copies_scc = |func: &Function| {
        func.iter_all_instrs()
            .filter_map(|instr| instr.as_copy())
            .any(|(dst, src)| [dst.reg, src.reg].contains(&reg::SCC.into()))
    };
    let is_ambiguous = options.scc_copy.is_none() && (copies_scc(before) || copies_scc(after));
    match [before, after].map(SccCopySemantics::infer_from_stage) {
        [SccCopySemantics::Mask, _] if is_ambiguous => vec![SccCopySemantics::Mask, SccCopySemantics::Bit],
        // `before` may be from SelectionDAG even though it has no virtual register.
        [_, SccCopySemantics::Mask] if is_ambiguous && before.is_ssa() => {
            vec![SccCopySemantics::Bit, SccCopySemantics::Mask]
        }
        [inferred, _] => vec![options.scc_copy.unwrap_or(inferred)],
    }
}

/// Compares `before` and `after` on `inputs` only. If there is no mismatch, any unfinished run makes the result
/// undecided.
pub fn compare_on_inputs(
    before: &Function,
    after: &Function,
    inputs: &[Inputs],
    options: &CompareOptions,
) -> EquivalenceResult {
    let pair = ProgramPair::new(before, after, options);
    let mut result = EquivalenceResult::Equivalent;
    for inputs in inputs {
        match pair.run_differential_test(inputs, pair.run_original(inputs, false)) {
            DifferentialRun { difference: Some((inputs, difference)), .. } => {
                return EquivalenceResult::Mismatch(Box::new(minimize_counterexample(&pair, inputs, difference)));
            }
            differential_run => {
                result = pair.find_undecided_reason(&differential_run).map_or(result, EquivalenceResult::Undecided)
            }
        }
    }
    pair.qualify_result(result)
}

/// Returns a counterexample if the functions differ on `inputs`. If `includes_poison`, poison in `after` is a
/// difference too.
pub(crate) fn confirm_difference(
    before: &Function,
    after: &Function,
    inputs: &Inputs,
    options: &CompareOptions,
    includes_poison: bool,
) -> Option<Box<Counterexample>> {
    let mut pair = ProgramPair::new(before, after, options);
    pair.models_rewrite_poison = includes_poison;
    let difference = pair.find_difference(inputs)?;
    Some(Box::new(match includes_poison {
        // Smaller inputs may be poison only by the interpreter's coarser rules.
        true => describe_counterexample(&pair, inputs.clone(), difference),
        false => minimize_counterexample(&pair, inputs.clone(), difference),
    }))
}
