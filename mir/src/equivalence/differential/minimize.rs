//! Minimization of counterexamples.

use itertools::Itertools;

use super::counterexample::Counterexample;
use super::difference::Difference;
use super::pair::ProgramPair;
use crate::equivalence::interpreter::inputs::{Input, Inputs};
use crate::equivalence::interpreter::run::SccCopySemantics;

/// The maximum number of inputs that are minimized individually or listed.
const MAX_INPUTS: usize = 24;

/// Returns the counterexample with exactly `inputs`.
pub(super) fn describe_counterexample(pair: &ProgramPair, inputs: Inputs, difference: Difference) -> Counterexample {
    let is_inferred = [pair.before.func, pair.after.func]
        .into_iter()
        .all(|func| SccCopySemantics::infer_from_stage(func) == pair.scc_copy);
    let (scc_copy, is_poison) = ((!is_inferred).then_some(pair.scc_copy), pair.models_rewrite_poison);
    let counterexample = Counterexample { inputs, registers: Vec::new(), difference, scc_copy, is_poison };
    Counterexample { registers: counterexample.collect_register_inputs(pair), ..counterexample }
}

/// Returns a counterexample with as few lanes and as small values as still reproduce a difference.
pub(super) fn minimize_counterexample(pair: &ProgramPair, inputs: Inputs, difference: Difference) -> Counterexample {
    let mut best = describe_counterexample(pair, inputs, difference);
    let lane = best.difference.lane;
    best.inputs.exec = Some(best.inputs.compute_active_lanes(pair.before.func.subtarget.get_wave_size()));
    let reproduces_in_one_lane = best.try_mutation(pair, |inputs| inputs.exec = Some(1 << lane));
    let registers = best.collect_register_inputs(pair);
    if reproduces_in_one_lane {
        best.try_mutation(pair, |inputs| {
            registers.iter().for_each(|&(input, value)| inputs.set_input(input, vec![value]))
        });
        best.try_mutation(pair, |inputs| inputs.exec = Some(1));
    }
    best.try_mutation(pair, |inputs| inputs.constants.clear());
    for (input, value) in registers {
        let mut candidates = [0, 1, value & 0xf, value & 0xff, value & 0xffff]
            .into_iter()
            .filter(|&candidate| candidate < value)
            .dedup();
        candidates.any(|candidate| best.try_mutation(pair, |inputs| inputs.set_input(input, vec![candidate])));
    }
    let non_register_inputs =
        best.inputs.explicit_values.iter().map(|entry| entry.0).filter(|input| !matches!(input, Input::Register(_)));
    for input in non_register_inputs.take(MAX_INPUTS).collect_vec() {
        best.try_mutation(pair, |inputs| inputs.set_input(input, Vec::new()));
    }
    best.registers = best.collect_register_inputs(pair);
    best
}

impl Counterexample {
    /// Applies `mutate` to the inputs and returns true if a difference remains. Otherwise keeps the old inputs.
    fn try_mutation(&mut self, pair: &ProgramPair, mutate: impl FnOnce(&mut Inputs)) -> bool {
        let mut inputs = self.inputs.clone();
        mutate(&mut inputs);
        pair.find_difference(&inputs).map(|difference| (self.inputs, self.difference) = (inputs, difference)).is_some()
    }

    fn collect_register_inputs(&self, pair: &ProgramPair) -> Vec<(Input, u32)> {
        let reads = pair.run_original(&self.inputs, true).inputs.into_iter();
        let registers = reads.filter(|(input, _)| matches!(input, Input::Register(_))).take(MAX_INPUTS);
        registers.map(|(input, word)| (input, word.get_lane(self.difference.lane))).collect()
    }
}
