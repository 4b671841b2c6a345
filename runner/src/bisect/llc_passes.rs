//! Observes each function after each machine pass of llc, and checks the changes in parallel.

use std::sync::Arc;

use anyhow::Result;
use mir::equivalence::CompareOptions;
use mir::exchange::Snapshot;
use rayon::prelude::*;
use rustc_hash::FxHashMap;

use super::pass_check::{PassCheck, check_pass_run};
use crate::compile::PluginLlc;
use crate::plugin::{Connection, Event, SplicePoint};

/// The number of changes that are collected before they are checked.
const BATCH_SIZE: usize = 32;

/// A run of a pass that has changed a function.
pub struct PassRun {
    /// The index in [`Observation::pass_names`].
    pub pass_index: usize,
    pub function_name: String,
    pub check: PassCheck,
    /// The original instruction at which a mismatch shows.
    pub instr_text: Option<String>,
}

/// The checks of one compilation.
#[derive(Default)]
pub struct Observation {
    pub pass_names: Vec<String>,
    /// The passes that have created a function from its IR.
    pub selector_indices: Vec<usize>,
    /// In the order in which they ran.
    pub runs: Vec<PassRun>,
    /// The error of llc, if it has failed.
    pub llc_error: Option<anyhow::Error>,
}

impl Observation {
    /// Returns the pass at `pass_index`, with its instance.
    pub fn get_point(&self, pass_index: usize) -> SplicePoint {
        let pass_name = self.pass_names[pass_index].clone();
        SplicePoint {
            instance: self.pass_names[..pass_index].iter().filter(|name| **name == pass_name).count(),
            pass_name,
        }
    }
}

struct PendingChange {
    pass_index: usize,
    before: Arc<Snapshot>,
    after: Arc<Snapshot>,
}

struct Observer<'a> {
    observation: Observation,
    selected_names: &'a [String],
    options: &'a CompareOptions,
    /// The latest snapshot and fingerprint of each function.
    latest: FxHashMap<String, (Arc<Snapshot>, u64)>,
    pending_changes: Vec<PendingChange>,
    report_progress: &'a dyn Fn(&PassRun, usize),
}

impl Observer<'_> {
    fn serve_connection(&mut self, connection: &mut Connection) -> Result<()> {
        loop {
            let event = connection.receive_event()?;
            if let Event::Start { .. } = event {
                connection.add_observer();
            }
            connection.resume_compiler();
            connection.flush_commands()?;
            match event {
                Event::Pipeline { pass_names } => self.observation.pass_names = pass_names,
                Event::Hook { instance, snapshot, .. } => self.observe_function(instance, snapshot.into())?,
                Event::Finish => return Ok(()),
                Event::Start { .. } | Event::Occupancy(_) => {}
            }
        }
    }

    fn observe_function(&mut self, pass_index: usize, after: Arc<Snapshot>) -> Result<()> {
        anyhow::ensure!(pass_index < self.observation.pass_names.len(), "the plugin reported an unknown pass");
        let name = &after.func.name;
        if !self.selected_names.is_empty() && !self.selected_names.contains(name) {
            return Ok(());
        }
        let fingerprint = after.func.compute_fingerprint();
        let previous = self.latest.insert(name.clone(), (after.clone(), fingerprint));
        // After GlobalISel fails, SelectionDAG starts again from the IR.
        let is_selected_again = |before: &Snapshot| {
            self.observation.pass_names[pass_index] == "amdgpu-isel" && before.func.count_instrs() > 0
        };
        match previous {
            Some((_, old_fingerprint)) if old_fingerprint == fingerprint => {}
            Some((before, _)) if !is_selected_again(&before) => {
                self.pending_changes.push(PendingChange { pass_index, before, after })
            }
            _ if self.observation.selector_indices.contains(&pass_index) => {}
            _ => self.observation.selector_indices.push(pass_index),
        }
        if self.pending_changes.len() == BATCH_SIZE {
            self.check_pending_changes();
        }
        Ok(())
    }

    fn check_pending_changes(&mut self) {
        let (pass_names, options) = (&self.observation.pass_names, self.options);
        let check_change = |PendingChange { pass_index, before, after }| {
            let check = check_pass_run(&pass_names[pass_index], &before, &after, options);
            let instr_text = match &check {
                PassCheck::Mismatch(counterexample) => {
                    before.func.iter_all_instrs().find(|instr| instr.line() == counterexample.difference.line)
                }
                _ => None,
            };
            PassRun {
                pass_index,
                function_name: after.func.name.clone(),
                check,
                instr_text: instr_text.map(|instr| instr.to_string()),
            }
        };
        for run in self.pending_changes.par_drain(..).with_max_len(1).map(check_change).collect::<Vec<_>>() {
            (self.report_progress)(&run, self.observation.runs.len() + 1);
            self.observation.runs.push(run);
        }
    }
}

/// Compiles with `llc`, and checks each change to the functions in `selected_names`, or to all if that is empty.
/// `report_progress` receives each run and its 1-based number.
pub fn check_llc_passes(
    llc: &PluginLlc,
    selected_names: &[String],
    options: &CompareOptions,
    report_progress: &dyn Fn(&PassRun, usize),
) -> Result<Observation> {
    let (observation, latest, pending_changes) = Default::default();
    let mut observer = Observer { observation, selected_names, options, latest, pending_changes, report_progress };
    let llc_error = llc.run_compilation("null", |connection| observer.serve_connection(connection)).err();
    observer.check_pending_changes();
    match llc_error {
        Some(error) if observer.latest.is_empty() => Err(error),
        None if let Some(name) = selected_names.iter().find(|name| !observer.latest.contains_key(*name)) => {
            anyhow::bail!("{} defines no function '{name}'", llc.ir.name)
        }
        None if observer.latest.is_empty() => anyhow::bail!("{} defines no function", llc.ir.name),
        llc_error => Ok(Observation { llc_error, ..observer.observation }),
    }
}
