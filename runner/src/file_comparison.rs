//! Pairs the functions of two files by name, for `equiv` and `prove`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use itertools::Itertools;
use mir::equivalence::{CompareOptions, Counterexample};
use mir::{Function, format_suggestion};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Session;
use crate::input::{Input, Source, TargetFlags};
use crate::replay::{ReplayCommandBuilder, SccCopyFlag};

/// The files and flags of a comparison.
#[derive(clap::Args)]
pub struct ComparisonFlags {
    /// The original file, or - for standard input.
    #[arg(value_name = "BEFORE")]
    before: PathBuf,
    /// The transformed file, or - for standard input.
    #[arg(value_name = "AFTER")]
    after: PathBuf,
    /// Compare only these functions.
    #[arg(long, value_name = "NAME")]
    function: Vec<String>,
    /// The target number of runs that cover each changed block. The execution budget scales with it.
    #[arg(long, default_value_t = CompareOptions::default().runs_per_block, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    runs: u32,
    /// The seed of the first run.
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// The maximum number of instructions executed per run. The default depends on the size of the function.
    #[arg(long, value_name = "N")]
    fuel: Option<u64>,
    #[command(flatten)]
    scc_copy: SccCopyFlag,
    #[command(flatten)]
    target: TargetFlags,
}

impl ComparisonFlags {
    pub fn get_options(&self) -> CompareOptions {
        let scc_copy = self.scc_copy.get_semantics();
        CompareOptions { seed: self.seed, runs_per_block: self.runs, fuel: self.fuel, scc_copy }
    }

    pub fn read_sources(&self, session: &mut Session) -> Result<[Source; 2]> {
        if self.before == Path::new("-") && self.after == Path::new("-") {
            bail!("only one of the two files can be standard input");
        }
        Ok([Source::read_file(&self.before, session)?, Source::read_file(&self.after, session)?])
    }

    pub fn open_files<'s>(&'s self, sources: &'s [Source; 2], session: &mut Session) -> Result<FilePair<'s>> {
        let mut before = Input::from_source(&sources[0], &self.target, session)?;
        // llc's output has no RUN line, so both files use the target of BEFORE.
        let after = before.create_sibling(&sources[1], session.stderr)?;
        Ok(FilePair { before, after, selected_names: &self.function })
    }
}

/// The result of comparing the two versions of one function.
pub struct FunctionComparison<R> {
    pub name: String,
    pub result: Result<R, MissingFunction>,
}

/// A function is defined in only one of the files.
pub struct MissingFunction {
    /// The name of the file that lacks it.
    pub file: String,
}

impl<R> FunctionComparison<R> {
    fn from_missing_function(name: String, input: &Input) -> Self {
        FunctionComparison { name, result: Err(MissingFunction { file: input.source.name.clone() }) }
    }
}

pub struct FilePair<'s> {
    before: Input<'s>,
    after: Input<'s>,
    /// The functions to compare. If it is empty, all are compared.
    selected_names: &'s [String],
}

impl FilePair<'_> {
    /// Returns an upper bound of the number of calls that [`compare_functions`](Self::compare_functions) makes.
    pub fn count_functions(&self) -> usize {
        if self.selected_names.is_empty() { self.before.file.count_functions() } else { self.selected_names.len() }
    }

    /// Calls `compare` with the two versions of each selected function, in parallel. Returns the results in the order
    /// of the original file, followed by the functions that only the transformed file defines.
    pub fn compare_functions<R: Send>(
        &self,
        compare: impl Fn(&Function, &Function) -> R + Sync,
    ) -> Result<Vec<FunctionComparison<R>>> {
        let FilePair { before, after, selected_names } = self;
        let is_selected = |name: &String| selected_names.is_empty() || selected_names.contains(name);
        let transformed_functions = after.map_functions(|func| Ok(is_selected(&func.name).then_some(func)))?;
        let by_name: FxHashMap<_, _> =
            transformed_functions.iter().flatten().map(|func| (func.name.as_str(), func)).collect();
        let compare_function = |func: Function| match by_name.get(func.name.as_str()) {
            Some(transformed) => {
                FunctionComparison { name: func.name.clone(), result: Ok(compare(&func, transformed)) }
            }
            None => FunctionComparison::from_missing_function(func.name.clone(), after),
        };
        let compared_or_skipped = before.map_functions_parallel(|func| {
            Ok(if is_selected(&func.name) { Ok(compare_function(func)) } else { Err(func.name.clone()) })
        })?;
        let (mut comparisons, skipped_names): (Vec<_>, Vec<_>) = compared_or_skipped.into_iter().partition_result();

        let compared_names: FxHashSet<String> = comparisons.iter().map(|comparison| comparison.name.clone()).collect();
        if let Some(name) = selected_names.iter().find(|name| !compared_names.contains(*name)) {
            let suggestion = format_suggestion(name, skipped_names.iter().map(String::as_str));
            bail!("{} has no function '{name}'{suggestion}", before.source.name);
        }
        let has_functions = !compared_names.is_empty() || !by_name.is_empty();
        if has_functions && !compared_names.iter().any(|name| by_name.contains_key(name.as_str())) {
            bail!("{} and {} have no function in common", before.source.name, after.source.name);
        }
        let added = transformed_functions.iter().flatten().filter(|func| !compared_names.contains(&func.name));
        comparisons.extend(added.map(|func| FunctionComparison::from_missing_function(func.name.clone(), before)));
        Ok(comparisons)
    }

    /// Formats the function `name`, the location and the values of `counterexample`, and its replay commands.
    pub fn format_counterexample(&self, name: &str, counterexample: &Counterexample) -> String {
        let location = format!("{}:{}", self.before.source.name, counterexample.difference.line);
        let replay_commands = [&self.before, &self.after]
            .map(|input| ReplayCommandBuilder::from_input(input).format_command(name, &[], counterexample))
            .join("\n          ");
        format!("{name} at {location}\n{counterexample}\n  replay: {replay_commands}")
    }
}
