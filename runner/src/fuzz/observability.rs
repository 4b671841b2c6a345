//! Detects inputs that have no defined observable behavior.

use mir::Function;
use mir::equivalence::{Event, EventKind, Inputs, Program, RunOptions, TerminationReason, iter_lanes};

const RUN_COUNT: u64 = 6;

/// The maximum number of executed instructions per instruction of the function.
const FUEL_PER_INSTR: u64 = 64;

/// Returns true if `func` terminates with an effect or a defined result on one of a few inputs.
pub(super) fn has_defined_behavior(func: &Function) -> bool {
    let is_defined = |event: &Event| {
        event.kind != EventKind::Result
            || event
                .values
                .iter()
                .any(|(_, word)| iter_lanes(event.lanes).any(|lane| word.get_undefined_bits(lane) != u32::MAX))
    };
    let options =
        RunOptions { fuel: FUEL_PER_INSTR * func.count_instrs() as u64, models_poison: true, ..Default::default() };
    let program = Program::new(func);
    let mut runs = (0..RUN_COUNT).map(|seed| program.execute_function(&Inputs::from_seed(seed), &options));
    runs.any(|run| run.termination == TerminationReason::Finished && run.events.iter().any(is_defined))
}
