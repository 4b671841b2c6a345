//! Execution of the original and the rewritten function on the same inputs.

use std::borrow::Cow;

use super::comparison::{CompareOptions, EquivalenceResult, UndecidedReason};
use super::difference::{Difference, find_first_difference};
use super::lowering::{MemoryModelLowering, classify_lowering};
use crate::Function;
use crate::equivalence::interpreter::decode::program::Program;
use crate::equivalence::interpreter::event::{Event, EventKind};
use crate::equivalence::interpreter::inputs::Inputs;
use crate::equivalence::interpreter::run::{RunOptions, RunResult, SccCopySemantics, TerminationReason};
use crate::equivalence::interpreter::word::Word;

/// The decoded original and rewritten functions.
pub(super) struct ProgramPair<'f> {
    pub before: Program<'f>,
    pub after: Program<'f>,
    /// The instruction limit for a run of the original.
    pub fuel: u64,
    pub scc_copy: SccCopySemantics,
    /// Whether poison in the rewrite is a difference. Otherwise the rewrite computes the ordinary results.
    pub models_rewrite_poison: bool,
    /// Fences and cache operations are compared only if this is `Absent`.
    lowering: MemoryModelLowering,
    /// Whether opcodes that the subtarget lacks are accepted, because the original already has one.
    ignores_unavailable_opcodes: bool,
}

/// The result of executing both functions on the same inputs.
pub(super) struct DifferentialRun {
    pub before: RunResult,
    after_termination: TerminationReason,
    /// The number of instructions executed after the first run of the original.
    pub step_count: u64,
    pub difference: Option<(Inputs, Difference)>,
}

impl<'f> ProgramPair<'f> {
    pub fn new(before: &'f Function, after: &'f Function, options: &CompareOptions) -> ProgramPair<'f> {
        let fuel = options.fuel.unwrap_or(16_000 + 12 * before.count_instrs() as u64);
        let scc_copy = options.scc_copy.unwrap_or_else(|| SccCopySemantics::infer_from_stage(before));
        let lowering = classify_lowering(before, after);
        let (before, mut after) = (Program::new(before), Program::new(after));
        after.live_out_regs.clone_from(&before.live_out_regs);
        let ignores_unavailable_opcodes = before.steps.iter().any(|step| step.is_unavailable);
        ProgramPair {
            before,
            after,
            fuel,
            scc_copy,
            models_rewrite_poison: false,
            lowering,
            ignores_unavailable_opcodes,
        }
    }

    /// Returns `result`, unless it is `Equivalent` only because fences of unknown scope were ignored.
    pub fn qualify_result(&self, result: EquivalenceResult) -> EquivalenceResult {
        match (result, self.lowering) {
            (EquivalenceResult::Equivalent, MemoryModelLowering::Unknown) => {
                EquivalenceResult::Undecided(UndecidedReason::DeletedFences)
            }
            (result, _) => result,
        }
    }

    /// Returns the reason for which there can be no verdict, if either function cannot be run.
    pub fn find_load_error(&self) -> Option<UndecidedReason> {
        [&self.before, &self.after].into_iter().find_map(|program| match program.load_error? {
            TerminationReason::TooLarge(id) => Some(UndecidedReason::TooLarge(program.func.get_instr(id).line())),
            TerminationReason::Malformed(id) => Some(UndecidedReason::Malformed(program.func.get_instr(id).line())),
            _ => None,
        })
    }

    pub fn run_original(&self, inputs: &Inputs, models_poison: bool) -> RunResult {
        self.run_original_with_fuel(self.fuel, inputs, models_poison)
    }

    pub fn run_original_with_fuel(&self, fuel: u64, inputs: &Inputs, models_poison: bool) -> RunResult {
        let options = RunOptions { fuel, scc_copy: Some(self.scc_copy), models_poison, stops_at_undefined: true };
        self.before.execute_function(inputs, &options)
    }

    fn run_rewrite(&self, inputs: &Inputs, before: &RunResult) -> RunResult {
        // A waterfall loop may iterate once per lane, and an expansion may replace one instruction with many.
        let fuel_limit = if before.termination == TerminationReason::Finished {
            80 * before.step_count + self.after.steps.len() as u64 * 80
        } else {
            before.step_count
        };
        let options = RunOptions {
            fuel: fuel_limit,
            scc_copy: Some(self.scc_copy),
            models_poison: self.models_rewrite_poison,
            stops_at_undefined: false,
        };
        let mut run = self.after.execute_function(inputs, &options);
        // A comparison ignores the shadows of the rewrite, so its undefined bits get other values than the original's.
        for (_, word) in run.events.iter_mut().flat_map(|event| &mut event.values).filter(|_| options.models_poison) {
            *word = Word::from_fn(u64::MAX, |lane| word.get_lane(lane) ^ word.get_undefined_bits(lane))
                .with_shadow(word.shadow);
        }
        run
    }

    /// Returns a difference on `inputs` that poison in the original does not permit.
    pub fn find_difference(&self, inputs: &Inputs) -> Option<Difference> {
        let before = self.run_original(inputs, true);
        self.compare_runs(&before, &self.run_rewrite(inputs, &before))
    }

    fn compare_runs(&self, before: &RunResult, after: &RunResult) -> Option<Difference> {
        let [before, after] = [before, after].map(|run| self.remove_ignored_events(run));
        find_first_difference((self.before.func, &before), (self.after.func, &after))
    }

    fn remove_ignored_events<'r>(&self, run: &'r RunResult) -> Cow<'r, RunResult> {
        let is_ignored = |event: &Event| match event.kind {
            EventKind::MemoryOrdering(_) => self.lowering != MemoryModelLowering::Absent,
            EventKind::UnavailableOpcode(_) => self.ignores_unavailable_opcodes,
            _ => false,
        };
        let mut run = Cow::Borrowed(run);
        if run.events.iter().any(is_ignored) {
            run.to_mut().events.retain(|event| !is_ignored(event));
        }
        run
    }

    /// Compares the rewrite with `before`, a run of the original without poison. The original is rerun with poison only
    /// if they differ: most rewrites agree even on poison, and runs without it terminate early less often.
    pub fn run_differential_test(&self, inputs: &Inputs, before: RunResult) -> DifferentialRun {
        if before.termination != TerminationReason::Finished && before.events.is_empty() {
            return DifferentialRun { step_count: 0, after_termination: before.termination, before, difference: None };
        }
        let after = self.run_rewrite(inputs, &before);
        let mut differential_run = DifferentialRun {
            step_count: after.step_count,
            after_termination: after.termination,
            before,
            difference: None,
        };
        let candidate = self.compare_runs(&differential_run.before, &after);
        if candidate.is_some()
            || differential_run.before.termination == TerminationReason::Finished
                && after.termination == TerminationReason::OutOfFuel
        {
            let fuel = if differential_run.before.termination == TerminationReason::OutOfFuel {
                differential_run.before.step_count
            } else {
                self.fuel
            };
            differential_run.before = self.run_original_with_fuel(fuel, inputs, true);
            differential_run.step_count += 2 * differential_run.before.step_count;
            differential_run.difference =
                self.compare_runs(&differential_run.before, &after).map(|difference| (inputs.clone(), difference));
            // With a single active lane, no SGPR can be poison because of divergence.
            if let (None, Some(candidate)) = (&differential_run.difference, candidate) {
                let single_lane_inputs = Inputs { exec: Some(1 << candidate.lane), ..inputs.clone() };
                differential_run.difference =
                    self.find_difference(&single_lane_inputs).map(|difference| (single_lane_inputs, difference));
            }
        }
        differential_run
    }

    /// Returns the reason why `differential_run` is inconclusive, or `None` if both runs finished.
    pub fn find_undecided_reason(&self, differential_run: &DifferentialRun) -> Option<UndecidedReason> {
        match (differential_run.before.termination, differential_run.after_termination) {
            (TerminationReason::TooLarge(_) | TerminationReason::Malformed(_), _)
            | (_, TerminationReason::TooLarge(_) | TerminationReason::Malformed(_)) => self.find_load_error(),
            (TerminationReason::Undefined(instr_id), _) => {
                Some(UndecidedReason::UndefinedPath(self.before.func.get_instr(instr_id).line()))
            }
            (TerminationReason::Unsupported(instr_id), _) => {
                Some(UndecidedReason::Unsupported(self.before.func.get_instr(instr_id).opcode().name()))
            }
            (TerminationReason::OutOfFuel, _) => Some(UndecidedReason::OutOfFuel),
            (_, TerminationReason::Unsupported(instr_id)) => {
                Some(UndecidedReason::Unsupported(self.after.func.get_instr(instr_id).opcode().name()))
            }
            (_, TerminationReason::OutOfFuel | TerminationReason::Undefined(_)) => {
                Some(UndecidedReason::RewriteOutOfFuel)
            }
            (TerminationReason::Finished, TerminationReason::Finished) => None,
        }
    }
}
