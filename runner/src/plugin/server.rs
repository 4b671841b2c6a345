//! Answers the events of one compilation.

use std::io::Write;

use anyhow::{Context, Result};
use mir::exchange::Snapshot;
use mir::syntax::{PrintOptions, TargetOptions};
use rustc_hash::FxHashSet;

use super::hook::{HookError, HookRun, PipelineFailure, format_diagnostics};
use super::kept_mir::{KeptMir, make_llc_readable};
use super::plan::{Hook, HookKind, Plan, SplicePoint};
use super::protocol::{Connection, Event};
use crate::files;
use crate::input::{Input, Source};
use crate::pipeline::PipelineRunner;

/// The last pass before the assembly printer.
const FINAL_POINT: &str = "stack-frame-layout";

/// Receives each function as the assembly printer does.
pub trait FinalCodeObserver {
    fn observe_function(&mut self, snapshot: &Snapshot);

    /// Called after [`Self::observe_function`] for an entry function whose occupancy does not depend on an external one.
    fn observe_occupancy(&mut self, occupancy: u32);

    /// Called after the last function.
    fn observe_finish(&mut self);
}

pub struct Server<'s, 'p> {
    pub pipeline_runner: &'s mut PipelineRunner<'p>,
    /// The names of the functions that only get the passes that replace LLVM's.
    pub fallback_functions: &'s FxHashSet<String>,
    pub kept_mir: Option<KeptMir>,
    pub observer: Option<&'s mut dyn FinalCodeObserver>,
    pub stderr: &'s mut dyn Write,
}

impl Server<'_, '_> {
    /// Serves `connection` until the compilation finishes. `create_plan` receives the optimization level.
    pub fn serve_compilation(
        &mut self,
        connection: &mut Connection,
        create_plan: &dyn Fn(u8) -> Result<Plan>,
    ) -> Result<()> {
        let (mut plan, mut hook_ranks) = (Plan::default(), Vec::new());
        loop {
            match connection.receive_event()? {
                Event::Start { opt_level } => {
                    plan = create_plan(opt_level)?;
                    self.pipeline_runner.options.merge_m0 &= opt_level > 0;
                    self.add_hooks(connection, &plan);
                }
                Event::Pipeline { pass_names } => {
                    plan.check_hooks(&pass_names)?;
                    hook_ranks = plan.rank_hooks(&pass_names);
                }
                Event::Hook { hook_index, instance, snapshot } => match hook_ranks.get(hook_index) {
                    Some(&rank) => self.run_hook(connection, &plan.hooks[hook_index], (rank, instance), *snapshot)?,
                    None => {
                        self.observer.iter_mut().for_each(|observer| observer.observe_function(&snapshot));
                        if snapshot.func.info.is_entry {
                            connection.request_occupancy();
                        }
                    }
                },
                Event::Occupancy(occupancy) => {
                    if let Some((observer, occupancy)) = self.observer.as_mut().zip(occupancy) {
                        observer.observe_occupancy(occupancy);
                    }
                    continue;
                }
                Event::Finish => {
                    self.observer.iter_mut().for_each(|observer| observer.observe_finish());
                    if let Some(kept_mir) = &self.kept_mir {
                        kept_mir.write_files(&connection.print_module()?, connection.get_release())?;
                    }
                    connection.resume_compiler();
                    return connection.flush_commands();
                }
            }
            connection.resume_compiler();
        }
    }

    /// Adds the hooks of `plan`, and then that of the observer.
    fn add_hooks(&self, connection: &mut Connection, plan: &Plan) {
        for hook in &plan.hooks {
            let instance = (hook.kind != HookKind::Replacement).then_some(hook.point.instance);
            connection.add_hook(&hook.point.pass_name, instance, hook.kind != HookKind::Insertion);
        }
        if self.observer.is_some() {
            connection.add_hook(FINAL_POINT, Some(0), false);
        }
    }

    fn run_hook(
        &mut self,
        connection: &mut Connection,
        hook: &Hook,
        (rank, instance): (usize, usize),
        snapshot: Snapshot,
    ) -> Result<()> {
        let (name, point) = (snapshot.func.name.clone(), SplicePoint { instance, ..hook.point.clone() });
        let format_key = |direction: &str| format!("{rank}.{point}.{direction}");
        if let Some(kept_mir) = &mut self.kept_mir {
            kept_mir.append_document(format_key("in"), &connection.print_function()?);
        }
        if hook.kind != HookKind::Insertion || !self.fallback_functions.contains(&name) {
            let (pipeline_runner, stderr) = (&mut *self.pipeline_runner, &mut *self.stderr);
            match (HookRun { connection, pipeline_runner, stderr, snapshot: Some(snapshot) }).run_hook(hook) {
                Ok(()) => {}
                Err(HookError::Other(error)) => return Err(error.context(format!("in '{name}' at {point}"))),
                Err(HookError::Pipeline(failure)) => {
                    self.reproduce_failure(connection, &failure, format_key("in"), &point)?;
                    return Err(format_diagnostics(&failure.diagnostics)).context(format!("in '{name}' at {point}"));
                }
            }
        }
        if let Some(kept_mir) = &mut self.kept_mir {
            kept_mir.append_document(format_key("out"), &connection.print_function()?);
        }
        Ok(())
    }

    /// Repeats the failed pipeline on the text of the live function, so that the error has source lines and a replay
    /// command. Returns `Ok` if that text does not parse or does not fail.
    fn reproduce_failure(
        &mut self,
        connection: &mut Connection,
        failure: &PipelineFailure,
        key: String,
        point: &SplicePoint,
    ) -> Result<()> {
        let (module, document) = (connection.print_module()?, connection.print_function()?);
        let release = connection.get_release();
        let mut name = format!("<MIR at {point}, which --keep-mir saves>");
        if let Some(kept_mir) = &mut self.kept_mir {
            name = files::format_input_name(&kept_mir.replace_documents(key, &document));
            kept_mir.write_files(&module, release)?;
        }
        let source = Source { name, text: make_llc_readable(module + &document, release).into() };
        let Ok(mut input) = Input::new(&source, TargetOptions { release, ..Default::default() }) else { return Ok(()) };
        input.skips_verification = true;
        if input.map_functions(|_| Ok(())).is_ok() {
            self.pipeline_runner.run_pipeline(&input, &failure.pipeline, PrintOptions::default(), self.stderr)?;
        }
        Ok(())
    }
}
