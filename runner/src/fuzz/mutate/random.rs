//! Chooses mutations, and keeps the valid results.

use fastrand::Rng;
use mir::Function;
use passes::{Pipeline, is_illegal_copy};

use super::{constants, exec, instrs, modes};
use crate::fuzz::case::Case;
use crate::fuzz::sources::TargetChoice;
use crate::fuzz::trace::is_pipeline_applicable;
use crate::reduce::Violations;

/// The number of mutations that are tried for each one that is needed.
const MAX_ATTEMPTS: usize = 8;

/// Returns `None` if it does not apply, in which case the function is discarded.
type FunctionMutation = fn(&mut Function, &mut Rng) -> Option<()>;

#[derive(Clone, Copy)]
enum Mutation {
    Code(FunctionMutation),
    Header(fn(&Case, &mut Rng) -> Option<Case>),
    Processor,
}

/// The mutations with their relative frequencies.
const MUTATIONS: [(u32, Mutation); 17] = [
    (24, Mutation::Code(constants::replace_constant)),
    (6, Mutation::Code(constants::replace_equal_constants)),
    (2, Mutation::Code(constants::replace_offset)),
    (8, Mutation::Code(instrs::replace_source)),
    (4, Mutation::Code(instrs::swap_sources)),
    (5, Mutation::Code(instrs::move_source_to_register)),
    (2, Mutation::Code(instrs::mark_source_undef)),
    (8, Mutation::Code(instrs::replace_opcode)),
    (5, Mutation::Code(instrs::toggle_modifier)),
    (5, Mutation::Code(instrs::toggle_flag)),
    (4, Mutation::Code(instrs::observe_result)),
    (3, Mutation::Code(instrs::insert_scc_access)),
    (3, Mutation::Code(instrs::swap_adjacent_instrs)),
    (1, Mutation::Code(modes::insert_mode_write)),
    (3, Mutation::Header(modes::replace_float_mode)),
    (1, Mutation::Header(modes::add_mode_attribute)),
    (10, Mutation::Processor),
];

/// Applies one to three mutations to `parent`. The result is a valid input for `pipeline`.
pub fn mutate_case(parent: &Case, pipeline: &Pipeline, targets: &TargetChoice, rng: &mut Rng) -> Option<Case> {
    let mut mutant = None;
    for _ in 0..rng.u32(1..=3) {
        let case = mutant.as_ref().unwrap_or(parent);
        let next = find_valid_mutant(case, pipeline, || match choose_mutation(rng) {
            Mutation::Code(mutation) => mutate_function(case, mutation, rng),
            Mutation::Header(mutation) => mutation(case, rng),
            Mutation::Processor => case.with_target(&targets.choose_compatible_target(case, rng)?),
        });
        mutant = next.or(mutant);
    }
    mutant
}

/// Makes a range of the instructions of `case` run with fewer active lanes.
pub fn narrow_exec(case: &Case, pipeline: &Pipeline, rng: &mut Rng) -> Option<Case> {
    // Passes assume that scalar code is independent of EXEC, which is false while an SGPR holds a vector value.
    if !pipeline.legalizes_copies() && case.func.iter_all_instrs().any(is_illegal_copy) {
        return None;
    }
    find_valid_mutant(case, pipeline, || {
        let mutation = if rng.bool() { exec::insert_exec_writes } else { exec::insert_divergent_branch };
        mutate_function(case, mutation, rng)
    })
}

fn choose_mutation(rng: &mut Rng) -> Mutation {
    let mut remaining_weight = rng.u32(..MUTATIONS.iter().map(|entry| entry.0).sum::<u32>());
    for (weight, mutation) in MUTATIONS {
        match remaining_weight.checked_sub(weight) {
            Some(difference) => remaining_weight = difference,
            None => return mutation,
        }
    }
    unreachable!("`remaining_weight` is less than the sum of the weights")
}

fn mutate_function(case: &Case, mutation: FunctionMutation, rng: &mut Rng) -> Option<Case> {
    let mut func = case.func.clone();
    mutation(&mut func, rng)?;
    mir::analysis::clear_invalid_kill_flags(&mut func);
    // The printer requires operands that match their descriptor.
    mir::verify::verify_function(&func).is_empty().then(|| case.with_function(&func))?
}

fn find_valid_mutant(
    parent: &Case,
    pipeline: &Pipeline,
    mut create_mutant: impl FnMut() -> Option<Case>,
) -> Option<Case> {
    let (violations, fingerprint) = (Violations::from_function(&parent.func, pipeline), parent.compute_fingerprint());
    (0..MAX_ATTEMPTS).filter_map(|_| create_mutant()).find(|mutant| {
        mutant.compute_fingerprint() != fingerprint
            && is_pipeline_applicable(pipeline, &mutant.func)
            && Violations::from_function(&mutant.func, pipeline).is_within(&violations)
    })
}
