//! Runs a pipeline on one function.

use mir::analysis::AnalysisManager;
use mir::{Diagnostic, Function};

use super::context::Context;
use super::input_checks::InputChecks;
use super::instrumentation::PassInstrumentation;
use super::pass::{Pass, Stage};
use super::pipeline::{Pipeline, Step};
use crate::utils::debug_values::DebugValues;

impl Pipeline {
    /// Runs the passes on `func`, which must pass the verifier.
    pub fn run_passes(
        &self,
        func: &mut Function,
        context: &mut Context,
        instrumentation: &mut dyn PassInstrumentation,
    ) -> Result<(), Vec<Diagnostic>> {
        self.check_order(func).map_err(|error| vec![error])?;
        // After GlobalISel fails, the function is selected again from the IR, so its body is meaningless.
        if func.properties.contains(mir::Properties::FAILED_ISEL) {
            return Ok(());
        }
        context.analysis_manager = AnalysisManager::from_function(func);
        let mut pipeline_run = PipelineRun {
            should_optimize: !func.info.has_keyword_attribute("optnone"),
            input_checks: std::mem::take(&mut context.input_checks),
            func,
            context,
            instrumentation,
        };
        let result = self.steps.iter().try_for_each(|step| pipeline_run.run_step(step));
        context.analysis_manager = AnalysisManager::default();
        result
    }
}

/// The state of a pipeline's run on one function.
struct PipelineRun<'a> {
    func: &'a mut Function,
    context: &'a mut Context,
    instrumentation: &'a mut dyn PassInstrumentation,
    /// False if optional passes are skipped.
    should_optimize: bool,
    input_checks: InputChecks,
}

impl PipelineRun<'_> {
    fn run_step(&mut self, step: &Step) -> Result<(), Vec<Diagnostic>> {
        match step {
            Step::Pass(pass) if pass.is_optional && !self.should_optimize => Ok(()),
            Step::Pass(pass) if let Some((line, cause)) = self.input_checks.find_unsupported_line(self.func) => {
                log::debug!(target: pass.name, "skips the function: line {line} has {cause}");
                let error = || Diagnostic::from_line(line, format!("{} does not support {cause}", pass.name));
                if pass.is_optional { Ok(()) } else { Err(vec![error()]) }
            }
            Step::Pass(pass)
                if pass.needs.contains(Stage::DEFINED_FIRST)
                    && let Some(line) = self.input_checks.find_use_before_def(self.func) =>
            {
                log::debug!(target: pass.name, "skips the function: line {line} uses a register before its definition");
                Ok(())
            }
            Step::Pass(pass) => self.run_pass(pass),
            Step::Fixpoint(inner) => self.run_to_fixpoint(&inner.steps),
        }
    }

    /// Repeats `steps` until each of them has run on the current function without changing it.
    fn run_to_fixpoint(&mut self, steps: &[Step]) -> Result<(), Vec<Diagnostic>> {
        let mut unchanged_step_count = 0;
        for step in steps.iter().cycle().take(Pipeline::MAX_ITERATIONS * steps.len()) {
            let revision = self.func.revision();
            self.run_step(step)?;
            unchanged_step_count = if self.func.revision() == revision { unchanged_step_count + 1 } else { 0 };
            if unchanged_step_count == steps.len() {
                break;
            }
        }
        Ok(())
    }

    fn run_pass(&mut self, pass: &Pass) -> Result<(), Vec<Diagnostic>> {
        let PipelineRun { func, context, instrumentation, .. } = self;
        pass.check_stage(func).map_err(|error| vec![error])?;
        instrumentation.run_before_pass(pass, func);
        let (revision, unavailable_opcodes) = (func.revision(), func.get_unavailable_opcodes().to_vec());
        let (cfg_revision, debug_values) = (func.cfg_revision(), DebugValues::capture_state(func));
        context.pass = pass.name;
        (pass.run)(func, context).map_err(|error| vec![error])?;
        let changed = func.revision() != revision;
        if changed {
            pass.check_new_opcodes(func, &unavailable_opcodes).map_err(|error| vec![error])?;
            context.with_preserved_exec(func, |func, _, _| {
                // The verifier has checked the older kill flags only if the function tracks liveness.
                let are_old_kills_valid =
                    func.cfg_revision() == cfg_revision && func.properties.contains(mir::Properties::TRACKS_LIVENESS);
                mir::analysis::clear_invalid_kills_since(func, if are_old_kills_valid { revision } else { 0 });
                debug_values.into_iter().for_each(|values| values.invalidate_stale_operands(func));
            });
        }
        instrumentation.run_after_pass(pass, func, changed)
    }
}
