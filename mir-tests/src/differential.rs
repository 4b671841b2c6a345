//! Differential testing: runs every registered pass on generated functions, and checks its output with the verifier and
//! the interpreter.

use std::collections::BTreeMap;

use mir::Function;
use mir::equivalence::{CompareOptions, EquivalenceResult, compare_functions};
use passes::{Pipeline, Registry, Stage};
use runner::fuzz::generate::{Sample, generate_sample};
use runner::fuzz::{self, Case, is_pipeline_applicable, reduce_function, trace_pipeline};

use crate::debug_instrs::{insert_debug_values, observe_debug_values, strip_debug_instrs};

/// The counts for one pass over many functions.
#[derive(Clone, Copy, Debug, Default)]
pub struct PassStatistics {
    /// The number of functions that the pass ran on.
    pub run_count: u64,
    /// The number of functions that it changed.
    pub changed_count: u64,
    /// The number of changed functions on which the equivalence check was undecided.
    pub undecided_count: u64,
}

/// A function on which a pass failed a check.
pub struct Failure {
    /// The name of the pass or pipeline.
    pub pass: &'static str,
    /// The seed of the function.
    pub seed: u64,
    /// A test file with the reduced function and the error message.
    pub reproducer: String,
}

/// The results for any number of seeds.
#[derive(Default)]
pub struct TestResults {
    /// The counts, keyed by the name of the pass or pipeline.
    pub statistics: BTreeMap<&'static str, PassStatistics>,
    /// The failed checks.
    pub failures: Vec<Failure>,
}

impl TestResults {
    /// Returns the sum of `self` and `other`.
    pub fn merge_results(mut self, other: TestResults) -> TestResults {
        for (pass, other_statistics) in other.statistics {
            let statistics = self.statistics.entry(pass).or_default();
            *statistics = PassStatistics {
                run_count: statistics.run_count + other_statistics.run_count,
                changed_count: statistics.changed_count + other_statistics.changed_count,
                undecided_count: statistics.undecided_count + other_statistics.undecided_count,
            };
        }
        self.failures.extend(other.failures);
        self
    }
}

#[derive(PartialEq)]
enum FailureKind {
    /// A panic, an error or a verifier error.
    Execution(fuzz::FailureKind),
    NewLiveScc,
    SemanticMismatch,
    IncompleteTransform,
    DebugSensitive,
    StaleDebugValue,
}

struct PassUnderTest {
    name: &'static str,
    pipeline: Pipeline,
    /// True if the pass is mandatory, so that the other passes run on its output.
    is_required: bool,
    /// True if a second run must change nothing.
    is_idempotent: bool,
}

/// The passes and named pipelines under test.
pub struct DifferentialTest {
    passes: Vec<PassUnderTest>,
    pass_filter: Vec<String>,
}

impl DifferentialTest {
    /// Creates a test of the passes and pipelines in `pass_filter`, or of all in `registry` if the filter is empty.
    pub fn new(registry: &Registry, pass_filter: &[String]) -> DifferentialTest {
        let create_pass = |name, is_required, is_idempotent| PassUnderTest {
            name,
            pipeline: Pipeline::parse_passes(name, registry).expect("the name comes from the registry"),
            is_required,
            is_idempotent,
        };
        let mut tested_passes: Vec<_> =
            registry.passes().iter().map(|pass| create_pass(pass.name, !pass.is_optional, false)).collect();
        tested_passes.sort_by_key(|tested_pass| !tested_pass.is_required);
        tested_passes.extend(
            registry
                .pipelines()
                .iter()
                .map(|pipeline| create_pass(pipeline.name, false, pipeline.passes.starts_with("fixpoint("))),
        );
        DifferentialTest { passes: tested_passes, pass_filter: pass_filter.to_vec() }
    }

    /// Tests the function that is generated from `seed`.
    pub fn run_seed(&self, seed: u64) -> TestResults {
        let (sample, mut results) = (generate_sample(seed), TestResults::default());
        let mut func = match round_trip_function(&sample) {
            Ok(func) => func,
            Err(message) => {
                return TestResults {
                    failures: vec![create_failure("none", seed, &sample, &sample.func, &message)],
                    ..results
                };
            }
        };
        for tested_pass in &self.passes {
            let is_selected =
                self.pass_filter.is_empty() || self.pass_filter.iter().any(|name| name == tested_pass.name);
            if !(is_selected || tested_pass.is_required) || !is_pipeline_applicable(&tested_pass.pipeline, &func) {
                continue;
            }
            match tested_pass.run_and_verify(&func, seed, is_selected) {
                Ok((after, is_decided)) => {
                    let statistics = PassStatistics {
                        run_count: 1,
                        changed_count: (after.revision() != func.revision()).into(),
                        undecided_count: (!is_decided).into(),
                    };
                    results.statistics.extend(is_selected.then_some((tested_pass.name, statistics)));
                    func = if tested_pass.is_required { after } else { func };
                }
                Err((kind, _)) => {
                    let reduced = reduce_function(func.clone(), |candidate| {
                        tested_pass.run_and_verify(candidate, seed, true).is_err_and(|error| error.0 == kind)
                    });
                    let message =
                        tested_pass.run_and_verify(&reduced, seed, true).err().map(|error| error.1).unwrap_or_default();
                    results.failures.push(create_failure(tested_pass.name, seed, &sample, &reduced, &message));
                    break;
                }
            }
        }
        results
    }
}

/// Prints and reparses the function of `sample`, which also tests the printer and the parser.
fn round_trip_function(sample: &Sample) -> Result<Function, String> {
    let func = Case::from_function(&sample.func, &sample.target, "".into()).map_err(|error| error.to_string())?.func;
    if func.format_body() == sample.func.format_body() {
        Ok(func)
    } else {
        Err("the function changes when printed and reparsed".to_owned())
    }
}

impl PassUnderTest {
    fn run_pipeline(&self, func: &Function) -> Result<Function, (FailureKind, String)> {
        let trace = trace_pipeline(&self.pipeline, func);
        match trace.failure {
            Some(failure) => Err((FailureKind::Execution(failure.kind), failure.message)),
            None => Ok(trace.into_output()),
        }
    }

    /// Checks that inserting debug instructions into `func` still yields `expected`, and that they still reference the
    /// correct values afterward.
    fn check_debug_values(&self, func: &Function, expected: &Function, seed: u64) -> Result<(), (FailureKind, String)> {
        let mut before = insert_debug_values(func.clone());
        let mut after = self.run_pipeline(&before)?;
        if strip_debug_instrs(after.clone()).format_body() != expected.format_body() {
            return Err((
                FailureKind::DebugSensitive,
                "inserting a DBG_VALUE after each def changes the output".to_owned(),
            ));
        }
        if after.revision() == before.revision() {
            return Ok(());
        }
        observe_debug_values(&mut before, &mut after);
        match compare_functions(&before, &after, &CompareOptions { seed, runs_per_block: 2, ..Default::default() })
            .result
        {
            EquivalenceResult::Mismatch(counterexample) => {
                Err((FailureKind::StaleDebugValue, format!("a DBG_VALUE references a stale value: {counterexample}")))
            }
            _ => Ok(()),
        }
    }

    /// Runs the pipeline on `func`, and checks the result if `should_verify`. Returns the transformed function, and
    /// false if the equivalence check was undecided.
    fn run_and_verify(
        &self,
        func: &Function,
        seed: u64,
        should_verify: bool,
    ) -> Result<(Function, bool), (FailureKind, String)> {
        let after = self.run_pipeline(func)?;
        if !should_verify {
            return Ok((after, true));
        } else if after.revision() == func.revision() {
            return self.check_debug_values(func, &after, seed).map(|()| (after, true));
        }
        let is_scc_newly_live = |block| has_live_scc(&after, block) && !has_live_scc(func, block);
        if func.iter_blocks().any(is_scc_newly_live) {
            return Err((FailureKind::NewLiveScc, "SCC is newly live across a CFG edge".to_owned()));
        }
        let sets_legal_copies =
            self.pipeline.collect_passes().iter().any(|pass| pass.effect.gives.contains(Stage::LEGAL_COPIES));
        if sets_legal_copies && let Some(instr) = after.iter_all_instrs().find(|&instr| is_vector_to_scalar_copy(instr))
        {
            return Err((FailureKind::IncompleteTransform, format!("a VGPR-to-SGPR copy remains: {instr}")));
        }
        if self.is_idempotent && self.run_pipeline(&after)?.format_body() != after.format_body() {
            return Err((
                FailureKind::IncompleteTransform,
                "the pipeline is not idempotent: a second run changes the function".to_owned(),
            ));
        }
        match compare_functions(func, &after, &CompareOptions { seed, runs_per_block: 8, ..Default::default() }).result
        {
            EquivalenceResult::Mismatch(counterexample) => {
                Err((FailureKind::SemanticMismatch, counterexample.to_string()))
            }
            result => self
                .check_debug_values(func, &after, seed)
                .map(|()| (after, matches!(result, EquivalenceResult::Equivalent))),
        }
    }
}

fn has_live_scc(func: &Function, block: mir::BlockId) -> bool {
    func.get_block(block).has_live_in(mir::target::reg::SCC)
}

fn is_vector_to_scalar_copy(instr: mir::Instr) -> bool {
    instr.opcode().is_target_independent()
        && instr.get_dst().is_some_and(|dst| instr.func.is_sgpr(dst.reg))
        && instr.iter_uses().any(|source| instr.func.is_vector_reg(source.reg))
}

fn create_failure(pass: &'static str, seed: u64, sample: &Sample, func: &Function, message: &str) -> Failure {
    let case = Case { func: func.clone(), target: sample.target.clone(), module: "".into() };
    Failure { pass, seed, reproducer: case.format_test(pass, message) }
}
