//! Runs a pipeline on one function, verifies the output of each pass, and records each change.

use itertools::Itertools;
use std::fmt;

use mir::target::Flag;
use mir::{Diagnostic, Function};
use passes::{Context, Effect, Pass, PassInstrumentation, Pipeline, Stage};

use super::panics::catch_panic;

/// The name of a pass and of one of its rules.
pub(super) type RuleName = (&'static str, &'static str);

/// The rule name for the changes of a pass that counts no rule.
pub(super) const UNNAMED_RULE: &str = "(unnamed)";

/// The ways in which a pass can fail.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FailureKind {
    /// The output is not equivalent to the input.
    Refutation,
    /// The output fails the verifier, or has an opcode that the subtarget lacks.
    InvalidOutput,
    /// The pass or the prover panicked.
    Panic,
    /// An optional pass returned an error.
    PassError,
    /// A required pass returned an error, or a pass does not accept the stage of its input.
    UnsupportedInput,
}

impl fmt::Display for FailureKind {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(match self {
            FailureKind::Refutation => "refuted",
            FailureKind::InvalidOutput => "invalid-output",
            FailureKind::Panic => "panic",
            FailureKind::PassError => "pass-error",
            FailureKind::UnsupportedInput => "unsupported-input",
        })
    }
}

/// A failure of one pass.
#[derive(Clone)]
pub struct PassFailure {
    /// The pass that ran last, if any did.
    pub pass: Option<Pass>,
    /// The kind of failure.
    pub kind: FailureKind,
    /// The description, which may have several lines.
    pub message: String,
    /// The index of the pass's input in `PipelineTrace::versions`.
    pub(super) version_index: usize,
}

/// The record of one run of a pipeline.
pub struct PipelineTrace {
    /// The input, followed by the valid output of each pass that changed the function.
    pub(super) versions: Vec<Function>,
    /// The pass that produced each of `versions[1..]`.
    pub(super) changing_passes: Vec<Pass>,
    /// The rules that were applied.
    pub(super) rules: Vec<RuleName>,
    /// The failure that ended the run.
    pub failure: Option<PassFailure>,
}

impl PipelineTrace {
    /// Returns the last valid version of the function.
    pub fn into_output(mut self) -> Function {
        self.versions.pop().expect("the input is the first version")
    }
}

/// Returns true if `func` is at a stage that `pipeline` can start from.
pub fn is_pipeline_applicable(pipeline: &Pipeline, func: &Function) -> bool {
    let is_generic = || func.iter_all_instrs().any(|instr| instr.has_property(Flag::Generic));
    let accepts_function =
        |pass: &Pass| pass.check_stage(func).is_ok() && (!pass.needs.contains(Stage::GENERIC) || is_generic());
    // The passes up to the first that changes the stage all receive the stage of `func`.
    let passes = pipeline.collect_passes().into_iter();
    passes.take_while_inclusive(|pass| pass.effect == Effect::KEEPS_ALL).all(accepts_function)
}

/// Runs `pipeline` on a copy of `func`, until a pass panics, returns an error or produces invalid output.
pub fn trace_pipeline(pipeline: &Pipeline, func: &Function) -> PipelineTrace {
    let trace =
        PipelineTrace { versions: vec![func.clone()], changing_passes: Vec::new(), rules: Vec::new(), failure: None };
    let mut recorder = Recorder { trace, running_pass: None, is_output_invalid: false };
    let (mut output, mut context) = (func.clone(), Context::default());
    let result = catch_panic(|| pipeline.run_passes(&mut output, &mut context, &mut recorder));

    let Recorder { mut trace, running_pass: pass, is_output_invalid } = recorder;
    let version_index = trace.versions.len() - 1;
    let classify_error = || match pass {
        None => FailureKind::UnsupportedInput,
        Some(_) if is_output_invalid => FailureKind::InvalidOutput,
        Some(pass)
            if pass.check_new_opcodes(&output, trace.versions[version_index].get_unavailable_opcodes()).is_err() =>
        {
            FailureKind::InvalidOutput
        }
        Some(pass) if pass.is_optional => FailureKind::PassError,
        Some(_) => FailureKind::UnsupportedInput,
    };
    let error = match result {
        Ok(result) => result.err().map(|diagnostics| (classify_error(), diagnostics[0].message.clone())),
        Err(message) => Some((FailureKind::Panic, format!("the pass {message}"))),
    };
    trace.failure = error.map(|(kind, message)| PassFailure { pass, kind, message, version_index });
    trace.rules = context.rule_counts.into_keys().sorted().collect();
    for pass in &trace.changing_passes {
        if trace.rules.iter().all(|rule| rule.0 != pass.name) {
            trace.rules.push((pass.name, UNNAMED_RULE));
        }
    }
    trace
}

struct Recorder {
    trace: PipelineTrace,
    running_pass: Option<Pass>,
    is_output_invalid: bool,
}

impl PassInstrumentation for Recorder {
    fn run_before_pass(&mut self, pass: &Pass, _: &Function) {
        self.running_pass = Some(*pass);
    }

    fn run_after_pass(&mut self, pass: &Pass, func: &Function, changed: bool) -> Result<(), Vec<Diagnostic>> {
        if changed {
            if let Some(error) = mir::verify::verify_function(func).first() {
                self.is_output_invalid = true;
                return Err(vec![Diagnostic::from_line(0, format!("the output fails verification: {}", error.kind))]);
            }
            self.trace.versions.push(func.clone());
            self.trace.changing_passes.push(*pass);
        }
        self.running_pass = None;
        Ok(())
    }
}
