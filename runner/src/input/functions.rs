//! Parsing and verifying the functions of an input, in parallel if it is large.

use anyhow::Result;
use mir::syntax::{MirFile, TargetOptions};
use mir::{Diagnostic, Function};
use rustc_hash::FxHashSet;

use super::source::Source;
use crate::parallel;
use crate::release::ReleaseSelection;

/// A source that is split into YAML documents and has a resolved target. Functions are parsed on demand.
pub struct Input<'s> {
    pub source: &'s Source,
    pub file: MirFile<'s>,
    pub target: TargetOptions,
    /// The reason for `target.release`, unless that is the default.
    pub selection: Option<ReleaseSelection>,
    /// Set for MIR from inside llc's pipeline, which may have illegal operands that a later pass repairs.
    pub skips_verification: bool,
}

/// Below this input size, spawning threads costs more than it saves.
const MIN_PARALLEL_BYTES: usize = 100_000;

impl<'s> Input<'s> {
    /// Creates the input for `source`, whose target is known.
    pub fn new(source: &'s Source, target: TargetOptions) -> Result<Self> {
        let file = source.split_documents()?;
        Ok(Input { source, file, target, selection: None, skips_verification: false })
    }

    /// Removes the functions that are not in `selected_names`, unless that is empty. Fails if a name has no function.
    pub fn select_functions(&mut self, selected_names: &[String]) -> Result<()> {
        if selected_names.is_empty() {
            return Ok(());
        }
        let names: Vec<_> =
            (0..self.file.count_functions()).map(|index| self.file.parse_function_name(index)).collect();
        // A function whose name does not parse stays, so that its error is reported.
        if names.iter().all(Option::is_some)
            && let Some(name) = selected_names.iter().find(|&name| !names.iter().flatten().any(|other| other == name))
        {
            let suggestion = mir::format_suggestion(name, names.iter().flatten().map(String::as_str));
            anyhow::bail!("{} has no function '{name}'{suggestion}", self.source.name);
        }
        self.file.retain_functions(|index| names[index].as_ref().is_none_or(|name| selected_names.contains(name)));
        Ok(())
    }

    /// Parses and verifies each function and passes it to `callback`, in parallel if the input is large. Returns the
    /// results in function order, or the diagnostics of all functions.
    pub fn map_functions<R: Send>(
        &self,
        callback: impl Fn(Function) -> Result<R, Vec<Diagnostic>> + Sync,
    ) -> Result<Vec<R>> {
        let byte_count: usize = (0..self.file.count_functions()).map(|index| self.file.get_function_size(index)).sum();
        self.process_functions(byte_count >= MIN_PARALLEL_BYTES, callback)
    }

    /// Like [`Self::map_functions`], but parallel at any input size, for an expensive `callback`.
    pub fn map_functions_parallel<R: Send>(
        &self,
        callback: impl Fn(Function) -> Result<R, Vec<Diagnostic>> + Sync,
    ) -> Result<Vec<R>> {
        self.process_functions(true, callback)
    }

    fn process_functions<R: Send>(
        &self,
        in_parallel: bool,
        callback: impl Fn(Function) -> Result<R, Vec<Diagnostic>> + Sync,
    ) -> Result<Vec<R>> {
        let indices: Vec<usize> = (0..self.file.count_functions()).collect();
        let process_function = |&index: &usize| {
            let func = self.file.parse_function(index, &self.target).map_err(|diagnostic| vec![diagnostic])?;
            let mut diagnostics = if self.skips_verification {
                Vec::new()
            } else {
                mir::verify::verify_function(&func).into_iter().map(Diagnostic::from).collect()
            };
            if !diagnostics.is_empty() {
                self.file.restore_input_numbering(index, &self.target, &mut diagnostics);
                return Err(diagnostics);
            }
            Ok((func.name.clone(), func.line, callback(func)?))
        };
        // On a worker thread, as in `runner test`, file-level parallelism already saturates the cores.
        let function_results = if in_parallel && rayon::current_thread_index().is_none() {
            parallel::map_items_by_cost(&indices, None, |&index| self.file.get_function_size(index), process_function)?
        } else {
            indices.iter().map(process_function).collect()
        };

        let (mut results, mut diagnostics, mut names) =
            (Vec::with_capacity(function_results.len()), Vec::new(), FxHashSet::default());
        for function_result in function_results {
            match function_result {
                Ok((name, line, _)) if names.contains(&name) => {
                    diagnostics.push(Diagnostic::from_line(line, format!("the function '{name}' is defined twice")))
                }
                Ok((name, _, result)) => {
                    names.insert(name);
                    results.push(result);
                }
                Err(function_diagnostics) => diagnostics.extend(function_diagnostics),
            }
        }
        self.explain_release_mismatch(&mut diagnostics);
        if diagnostics.is_empty() { Ok(results) } else { Err(self.source.create_error(diagnostics)) }
    }
}
