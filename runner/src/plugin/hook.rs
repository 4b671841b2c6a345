//! Runs the passes of a hook on the live function.

use std::io::Write;

use anyhow::{Result, anyhow};
use itertools::Itertools;
use mir::exchange::Snapshot;
use mir::verify::{VerifierError, find_unsupported_instr, verify_function};
use mir::{Diagnostic, Function};
use passes::{Pass, Pipeline, Segment};

use super::plan::{Hook, HookKind};
use super::protocol::Connection;
use super::transient_errors::{is_tolerated_error, preserves_illegal_instrs};
use crate::pipeline::PipelineRunner;

/// The failure of a native pipeline. The live function is still the pipeline's input.
pub(super) struct PipelineFailure {
    pub(super) pipeline: Pipeline,
    pub(super) diagnostics: Vec<Diagnostic>,
}

pub(super) enum HookError {
    Pipeline(PipelineFailure),
    Other(anyhow::Error),
}

impl From<anyhow::Error> for HookError {
    fn from(error: anyhow::Error) -> HookError {
        HookError::Other(error)
    }
}

pub(super) fn format_diagnostics(diagnostics: &[Diagnostic]) -> anyhow::Error {
    anyhow!("{}", diagnostics.iter().map(|diagnostic| &diagnostic.message).format("\n"))
}

/// One visit of a function to a hook.
pub(super) struct HookRun<'r, 'c, 'p> {
    pub(super) connection: &'r mut Connection<'c>,
    pub(super) pipeline_runner: &'r mut PipelineRunner<'p>,
    pub(super) stderr: &'r mut dyn Write,
    /// The snapshot of the live function, or `None` if it has changed since.
    pub(super) snapshot: Option<Snapshot>,
}

/// Returns why `pipeline` cannot run on the function, given its verifier `errors`.
fn find_unsupported_reason(snapshot: &Snapshot, errors: &[VerifierError], pipeline: &Pipeline) -> Option<String> {
    let describe_instr = |(instr, cause)| format!("`{instr}` has {cause}");
    let blocking_error = errors.iter().find(|error| !is_tolerated_error(error, pipeline.legalizes_copies()));
    (snapshot.unsupported_reason.map(str::to_owned))
        .or_else(|| Some(blocking_error?.kind.to_string()))
        .or_else(|| find_unsupported_instr(&snapshot.func).map(describe_instr))
}

impl HookRun<'_, '_, '_> {
    pub(super) fn run_hook(&mut self, hook: &Hook) -> Result<(), HookError> {
        let run_segment = &mut |segment: Segment| match segment {
            Segment::Native(pipeline) => self.run_native_segment(hook, pipeline),
            Segment::Llc(passes) => Ok(self.run_llc_segment(&passes)?),
        };
        hook.pipeline.run_segments(run_segment).map(drop)
    }

    fn take_snapshot(&mut self) -> Result<Snapshot> {
        self.snapshot.take().map_or_else(|| self.connection.fetch_snapshot(), Ok)
    }

    /// Returns true if `pipeline` changed the function.
    fn run_native_segment(&mut self, hook: &Hook, pipeline: Pipeline) -> Result<bool, HookError> {
        let snapshot = self.take_snapshot()?;
        let (base, errors) = (&snapshot.func, verify_function(&snapshot.func));
        if let Some(reason) = find_unsupported_reason(&snapshot, &errors, &pipeline) {
            self.record_skipped_function(hook, base, &reason)?;
            // The other replaced passes are optional, and omitting them is safer than running LLVM's.
            if hook.kind != HookKind::Insertion && pipeline.legalizes_copies() {
                self.connection.run_llvm_pass(&hook.point.pass_name);
            }
            return Ok(false);
        }
        let mut func = base.clone();
        if let Err(diagnostics) = self.pipeline_runner.run_native_passes(&pipeline, &mut func, self.stderr)? {
            return Err(HookError::Pipeline(PipelineFailure { pipeline, diagnostics }));
        }
        let mut is_changed = func.revision() != base.revision();
        let is_optional = pipeline.collect_passes().iter().all(|pass| pass.is_optional);
        if is_changed && is_optional && !errors.is_empty() && !preserves_illegal_instrs(base, &errors, &func) {
            self.record_skipped_function(hook, base, "a pass changed an instruction that LLVM has yet to legalize")?;
            is_changed = false;
        }
        if is_changed {
            self.connection.update_function(base, &func)?;
        } else {
            self.snapshot = Some(snapshot);
        }
        Ok(is_changed)
    }

    fn record_skipped_function(&mut self, hook: &Hook, func: &Function, reason: &str) -> Result<()> {
        let note = format!("'{}' skips the native passes at {}: {reason}", func.name, hook.point);
        if hook.is_requested {
            writeln!(self.stderr, "warning: {note}")?;
        } else {
            self.pipeline_runner.add_note(note);
        }
        Ok(())
    }

    /// Returns true if `passes` changed the function.
    fn run_llc_segment(&mut self, passes: &[&Pass]) -> Result<bool> {
        let mut is_changed = false;
        for &pass in passes {
            let old = self.take_snapshot()?.func;
            pass.check_stage(&old).map_err(|diagnostic| format_diagnostics(&[diagnostic]))?;
            let HookRun { connection, snapshot, .. } = self;
            let run_pass = || {
                connection.run_llvm_pass(pass.get_llc_name().unwrap_or(pass.name));
                Ok(snapshot.insert(connection.fetch_snapshot()?).func.clone())
            };
            let result = self.pipeline_runner.run_llc_pass(pass, &old, run_pass, self.stderr)?;
            is_changed |= result.map_err(|diagnostics| format_diagnostics(&diagnostics))?;
        }
        Ok(is_changed)
    }
}
