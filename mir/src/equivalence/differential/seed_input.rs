//! A corpus entry of the fuzzer, and the mutations that may flip one of its compares.

use itertools::Itertools;

use crate::equivalence::interpreter::decode::storage::{RegisterKind, classify_phys_reg};
use crate::equivalence::interpreter::inputs::{Input, Inputs};
use crate::equivalence::interpreter::path::CompareRecord;
use crate::equivalence::interpreter::run::{RunResult, TerminationReason};
use crate::equivalence::interpreter::word::find_first_lane;
use crate::semantics::get_low_bits_mask;

/// The maximum number of inputs that are mutated for each source of a compare.
const MAX_CANDIDATE_INPUTS: usize = 3;

/// An input that a run read.
#[derive(Clone, Copy)]
pub(crate) struct InputRead {
    pub input: Input,
    /// The value in the first active lane.
    pub value: u32,
    /// Whether the value was the same in all lanes.
    is_uniform: bool,
}

pub(crate) struct SeedInput {
    pub inputs: Inputs,
    reads: Vec<InputRead>,
    /// The taint of all branch conditions.
    pub branch_taint: u64,
    /// The taint of all floating-point compares.
    float_compare_taint: u64,
    pub step_count: u64,
    pub has_finished: bool,
    pub has_observable_effect: bool,
}

/// New values for some inputs.
pub(crate) type Mutation = Vec<(Input, u32)>;

impl SeedInput {
    pub fn new(inputs: Inputs, run: &RunResult, lane_count: u32) -> SeedInput {
        let lane = find_first_lane(inputs.compute_active_lanes(lane_count));
        let reads = run.inputs.iter().map(|(input, word)| InputRead {
            input: *input,
            value: word.get_lane(lane),
            is_uniform: word.as_uniform().is_some(),
        });
        let branch_taint = run.path.branch_taints.iter().fold(0, |combined, block_taint| combined | block_taint);
        let float_compares = run.path.compares.iter().filter(|record| record.operation.op.is_float());
        let float_compare_taint = float_compares.fold(0, |combined, record| combined | record.get_combined_taint());
        SeedInput {
            inputs,
            reads: reads.collect(),
            branch_taint,
            float_compare_taint,
            step_count: run.step_count,
            has_finished: run.termination == TerminationReason::Finished,
            has_observable_effect: run.has_observable_effect(),
        }
    }

    /// Returns true if this seed may replace `other` as the path to a block.
    pub fn can_replace_seed(&self, other: &SeedInput) -> bool {
        match (self.has_observable_effect, other.has_observable_effect) {
            (true, false) => true,
            (false, true) => false,
            _ => self.step_count <= 2 * other.step_count,
        }
    }

    pub fn apply_mutation(&self, mutation: Mutation) -> Inputs {
        let mut inputs = self.inputs.clone();
        mutation.into_iter().for_each(|(input, value)| inputs.set_input(input, vec![value]));
        inputs
    }

    /// Returns those of the first `count` reads that are in `taint`, latest first.
    pub fn iter_tainted_reads(&self, taint: u64, count: usize) -> impl Iterator<Item = InputRead> {
        let indices = (0..count.min(self.reads.len())).rev();
        indices.filter(move |index| taint >> (index % 64) & 1 != 0).map(|index| self.reads[index])
    }

    /// Returns the input values that keep a run on this seed's path. Divergent inputs are omitted. So are per-lane
    /// inputs and the sources of float compares, which are also data, unless they were set explicitly.
    pub fn collect_path_inputs(&self) -> Mutation {
        let is_explicit = |input: Input| self.inputs.explicit_values.iter().any(|explicit| explicit.0 == input);
        let is_per_lane = |input: Input| match input {
            Input::Register(reg) => classify_phys_reg(reg) != RegisterKind::Scalar,
            Input::EffectResult(..) => true,
            Input::Memory(..) => false,
        };
        let integer_reads = self.iter_tainted_reads(self.branch_taint & !self.float_compare_taint, usize::MAX);
        let explicit = self.iter_tainted_reads(self.branch_taint, usize::MAX).filter(|read| is_explicit(read.input));
        explicit
            .chain(integer_reads.filter(|read| !is_per_lane(read.input) && !is_explicit(read.input)))
            .filter(|read| read.is_uniform)
            .map(|read| (read.input, read.value))
            .collect()
    }

    /// Returns mutations that may flip the compare of `record`, or make its sources equal if `requires_other_outcome`
    /// is false. The most promising come first: a later input is less likely to change the path to the compare.
    pub fn generate_mutations(&self, record: &CompareRecord, requires_other_outcome: bool) -> Vec<Mutation> {
        let CompareRecord { operation, values, taints, read_input_count, .. } = record;
        let evaluate_compare = |values: [u64; 2]| operation.compute_result([values[0].into(), values[1].into(), 0]);
        let mut ranked = Vec::new();
        for side in 0..2 {
            let (current, other) = (values[side], values[1 - side]);
            let is_suitable = |&target: &u64| {
                let changed = if side == 0 { [target, other] } else { [other, target] };
                !requires_other_outcome || evaluate_compare(changed) != evaluate_compare(*values)
            };
            let neighbors = [other, other.wrapping_add(1), other.wrapping_sub(1), !current];
            let target = neighbors
                .into_iter()
                .map(|candidate| candidate & get_low_bits_mask(operation.bits) as u64)
                .find(is_suitable);
            let Some(target) = target else { continue };
            let candidate_reads =
                self.iter_tainted_reads(taints[side], *read_input_count).take(MAX_CANDIDATE_INPUTS).collect_vec();
            ranked.extend(find_direct_replacement(&candidate_reads, current, target).map(|mutation| (0, mutation)));

            let shift = if current as u32 == target as u32 { 32 } else { 0 };
            let (current, target) = ((current >> shift) as u32, (target >> shift) as u32);
            for (&InputRead { input, value, .. }, rank) in candidate_reads.iter().zip(1..) {
                let delta = target.wrapping_sub(current);
                // The source may be the input plus or minus an offset, or shifted right as in a lowered switch.
                let add_scaled_delta = |scale: i32| value.wrapping_add(delta.wrapping_mul(scale as u32));
                let mut replacements = [
                    add_scaled_delta(1),
                    !0,
                    add_scaled_delta(-1),
                    add_scaled_delta(2),
                    value ^ current ^ target,
                    add_scaled_delta(4),
                    0,
                ];
                // A zero source with a nonzero input is probably a bit test.
                if current == 0 && value != 0 {
                    replacements.swap(0, 1);
                }
                let ranks = (rank..).step_by(2);
                ranked.extend(
                    ranks
                        .zip(replacements)
                        .filter(|candidate| candidate.1 != value)
                        .map(|(rank, replacement)| (rank, vec![(input, replacement)])),
                );
            }
        }
        ranked.sort_by_key(|mutation| mutation.0);
        ranked.into_iter().map(|mutation| mutation.1).unique().collect()
    }
}

/// Returns the mutation that changes a source from `current` to `target`, if its words are unmodified inputs.
fn find_direct_replacement(candidate_reads: &[InputRead], current: u64, target: u64) -> Option<Mutation> {
    let mut unused = candidate_reads.iter();
    // The high word of a pair is read after the low one.
    let words = [32, 0].map(|shift| ((current >> shift) as u32, (target >> shift) as u32));
    let changed = words.into_iter().filter(|(current, target)| current != target);
    changed.map(|(current, target)| Some((unused.find(|read| read.value == current)?.input, target))).collect()
}
