//! Pass instrumentation: verification, IR printing and timing around each pass.

use std::time::{Duration, Instant};

use mir::equivalence::{
    CompareOptions, EquivalenceResult, ProofOptions, ProofResult, compare_functions, prove_functions,
};
use mir::target::class;
use mir::verify::{ErrorKind, VerifierError, verify_function};
use mir::{Diagnostic, Function};
use passes::{Pass, PassInstrumentation};

use super::debug_log;
use super::flags::{ChangePrinterMode, InstrumentationFlags, SemanticCheck};
use crate::input::Input;
use crate::replay::ReplayCommandBuilder;
use crate::text_diff::format_unified_diff;

/// Implements [`InstrumentationFlags`] for one function, like LLVM's `StandardInstrumentations`.
pub struct StandardInstrumentation<'a> {
    flags: &'a InstrumentationFlags,
    /// The function body before the current pass, for `-print-changed`.
    text_before: String,
    /// The function before the current pass, for `-verify-semantics`. Cloned again only after a change.
    original: Option<Function>,
    /// The passes that have changed the function so far, for replay commands.
    applied_passes: Vec<&'static str>,
    replay_builder: Option<ReplayCommandBuilder>,
    /// Whether the function is from the middle of llc's pipeline, and has not been verified.
    is_inside_llc: bool,
    /// The verifier's errors before the first pass, which a later pass of LLVM repairs. `None` until they are computed.
    input_errors: Option<Vec<VerifierError>>,
    start_time: Option<Instant>,
    pub pass_times: Vec<(&'static str, Duration)>,
}

impl<'a> StandardInstrumentation<'a> {
    /// `input` is `None` for an unverified function that has no source text.
    pub fn new(flags: &'a InstrumentationFlags, input: Option<&Input>) -> Self {
        StandardInstrumentation {
            flags,
            text_before: String::new(),
            original: None,
            applied_passes: Vec::new(),
            replay_builder: input.filter(|_| flags.verify_semantics.is_some()).map(ReplayCommandBuilder::from_input),
            is_inside_llc: input.is_none_or(|input| input.skips_verification),
            input_errors: None,
            start_time: None,
            pass_times: Vec::new(),
        }
    }

    /// The interpreter requires valid MIR, so `-verify-semantics` implies the verifier.
    fn is_verifier_enabled(&self) -> bool {
        self.flags.verify_machineinstrs || self.flags.verify_semantics.is_some()
    }

    /// Returns a diagnostic if `func`, the output of `pass`, is not equivalent to its input.
    fn check_semantics(&mut self, pass: &Pass, func: &Function) -> Option<Diagnostic> {
        let original = self.original.take()?;
        self.applied_passes.push(pass.name);
        let print_warning = |reason: std::fmt::Arguments| {
            debug_log::append_message(format_args!(
                "warning: after {}: equivalence of '{}' is {reason}\n",
                pass.name, func.name
            ));
            None
        };
        let counterexample = match self.flags.verify_semantics? {
            SemanticCheck::Test => match compare_functions(&original, func, &CompareOptions::default()).result {
                EquivalenceResult::Equivalent => return None,
                EquivalenceResult::Undecided(reason) => return print_warning(format_args!("undecided: {reason}")),
                EquivalenceResult::Mismatch(counterexample) => counterexample,
            },
            SemanticCheck::Prove => match prove_functions(&original, func, &ProofOptions::default()).result {
                ProofResult::Identical | ProofResult::Proved => return None,
                ProofResult::Unknown(reason) => return print_warning(format_args!("unknown: {reason}")),
                ProofResult::Refuted(counterexample) => counterexample,
            },
        };
        let pass_lists = [&self.applied_passes[..self.applied_passes.len() - 1], &self.applied_passes];
        let mut message = format!("semantic mismatch in function '{}'\n{counterexample}", func.name);
        if let Some(builder) = &self.replay_builder {
            let commands = pass_lists.map(|passes| builder.format_command(&func.name, passes, &counterexample));
            message += &format!("\n  replay: {}", commands.join("\n          "));
        }
        Some(Diagnostic::from_line(counterexample.difference.line, message))
    }

    fn print_ir_dump(&self, pass: &Pass, func: &Function) {
        let text = func.format_body();
        let text = match self.flags.print_changed {
            Some(ChangePrinterMode::Diff) if text != self.text_before => {
                format_unified_diff(&self.text_before, &text, None)
            }
            _ if self.flags.print_after_all || text != self.text_before => text,
            _ => return,
        };
        debug_log::append_message(format_args!("# *** IR Dump After {} on {} ***\n{text}\n", pass.name, func.name));
    }
}

impl PassInstrumentation for StandardInstrumentation<'_> {
    fn run_before_pass(&mut self, pass: &Pass, func: &Function) {
        if self.flags.debug_only.iter().any(|name| name == pass.name) {
            debug_log::append_message(format_args!("{}: in function {}\n", pass.name, func.name));
        }
        if (self.flags.print_before_all || self.flags.print_changed.is_some())
            && self.flags.should_print_function(&func.name)
        {
            self.text_before = func.format_body();
            if self.flags.print_before_all {
                let (name, text) = (&func.name, &self.text_before);
                debug_log::append_message(format_args!("# *** IR Dump Before {} on {name} ***\n{text}\n", pass.name));
            }
        }
        if self.is_inside_llc && self.is_verifier_enabled() {
            self.input_errors.get_or_insert_with(|| verify_function(func));
        }
        if self.flags.verify_semantics.is_some() && self.original.is_none() {
            self.original = Some(func.clone());
        }
        self.start_time = self.flags.time_passes.then(Instant::now);
    }

    fn run_after_pass(&mut self, pass: &Pass, func: &Function, changed: bool) -> Result<(), Vec<Diagnostic>> {
        self.pass_times.extend(self.start_time.map(|start| (pass.name, start.elapsed())));
        if (self.flags.print_after_all || changed && self.flags.print_changed.is_some())
            && self.flags.should_print_function(&func.name)
        {
            self.print_ir_dump(pass, func);
        }
        let errors = if changed && self.is_verifier_enabled() { verify_function(func) } else { Vec::new() };
        let is_new = |error: &VerifierError| !self.input_errors.iter().flatten().any(|old| old.has_same_cause(error));
        // In llc's pipeline, `si-i1-copies` follows, and gives each `vreg_1` its lane mask class.
        let is_transient = |error: &VerifierError| {
            self.is_inside_llc && matches!(error.kind, ErrorKind::IllegalVirtualReg { actual: class::VREG_1, .. })
        };
        let mut diagnostics: Vec<_> =
            errors.into_iter().filter(|error| is_new(error) && !is_transient(error)).map(Diagnostic::from).collect();
        if changed && diagnostics.is_empty() {
            diagnostics.extend(self.check_semantics(pass, func));
        }
        let prefix_pass_name = |diagnostic: Diagnostic| Diagnostic {
            message: format!("after {}: {}", pass.name, diagnostic.message),
            ..diagnostic
        };
        if diagnostics.is_empty() { Ok(()) } else { Err(diagnostics.into_iter().map(prefix_pass_name).collect()) }
    }
}
