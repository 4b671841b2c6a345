//! Reduces failures, discards duplicates, and saves the others as tests.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use itertools::Itertools;
use mir::equivalence::UnknownCause;
use passes::{Pipeline, Step};

use super::case::Case;
use super::corpus::FuzzInput;
use super::panics::{AbortHandler, with_abort_handler};
use super::proof::{CheckResult, prove_changes};
use super::trace::{FailureKind, PassFailure, PipelineTrace, trace_pipeline};
use super::watchdog::{TIMEOUT_SECONDS, Watchdog};
use crate::reduce::{Violations, reduce_function};

/// The maximum timeout of a proof during reduction, in which most candidates have no counterexample.
const MAX_REDUCTION_TIMEOUT: Duration = Duration::from_millis(500);

/// The number of unknown changes that are saved for each pass and reason.
const MAX_SAVED_UNKNOWN_CHANGES: usize = 3;

/// What identifies the cause of a failure.
struct Signature {
    pass: &'static str,
    kind: FailureKind,
    /// The first line of the message.
    headline: String,
    rules: Vec<&'static str>,
}

/// Replaces each number in `message` with `N`, so that messages that differ only in a line or register compare equal.
fn mask_numbers(message: &str) -> String {
    let is_number =
        |token: &str| token.trim_start_matches(['%', '(']).starts_with(|first: char| first.is_ascii_digit());
    message.split(' ').map(|token| if is_number(token) { "N" } else { token }).join(" ")
}

impl Signature {
    fn new(failure: &PassFailure, trace: &PipelineTrace) -> Signature {
        let pass = failure.pass.map_or("pipeline", |pass| pass.name);
        let rules = trace.rules.iter().filter(|rule| rule.0 == pass).map(|rule| rule.1).collect();
        Signature {
            pass,
            kind: failure.kind,
            headline: mask_numbers(failure.message.lines().next().unwrap_or("")),
            rules,
        }
    }

    /// Returns true if `other` is the same failure, with at least the same rules.
    fn subsumes(&self, other: &Signature) -> bool {
        (self.pass, self.kind, &self.headline) == (other.pass, other.kind, &other.headline)
            && self.rules.iter().all(|rule| other.rules.contains(rule))
    }
}

/// Checks cases, and saves those that fail.
pub(super) struct FailureStore {
    output_directory: PathBuf,
    timeout: Duration,
    watchdog: Watchdog,
    saved_failures: Vec<Signature>,
    /// The pass and reason of each saved unknown change.
    saved_unknown_changes: Vec<(&'static str, UnknownCause)>,
}

impl FailureStore {
    pub fn new(output_directory: &Path, timeout: Duration) -> FailureStore {
        let output_directory = output_directory.to_owned();
        FailureStore {
            output_directory,
            timeout,
            watchdog: Watchdog::start_thread(),
            saved_failures: Vec::new(),
            saved_unknown_changes: Vec::new(),
        }
    }

    /// Runs `pipeline` on `case`. If a pass does not terminate, or panics and cannot unwind, saves `case` and exits.
    pub fn trace_case(&self, pipeline: &Pipeline, case: &Case) -> PipelineTrace {
        let save_and_exit = self.create_exit_handler("timeout", pipeline, case);
        let handler = move || save_and_exit(&format!("a pass did not terminate within {TIMEOUT_SECONDS} s"));
        let run_pipeline = || self.watchdog.watch_call(Box::new(handler), || trace_pipeline(pipeline, &case.func));
        with_abort_handler(|| self.create_exit_handler("panic", pipeline, case), run_pipeline)
    }

    /// Like [`trace_case`](Self::trace_case), and proves each change within `timeout`.
    pub fn check_case(&self, pipeline: &Pipeline, case: &Case, timeout: Duration) -> CheckResult {
        let trace = self.trace_case(pipeline, case);
        with_abort_handler(|| self.create_exit_handler("panic", pipeline, case), || prove_changes(trace, timeout))
    }

    /// Returns a function that saves `case` as a failure of `kind` with a message, and ends the process.
    fn create_exit_handler(&self, kind: &'static str, pipeline: &Pipeline, case: &Case) -> AbortHandler {
        let (case, pipeline, directory) = (case.clone(), pipeline.to_string(), self.output_directory.clone());
        Box::new(move |message| {
            let test = case.format_test(&pipeline, message);
            match create_test_file(&directory, kind, &test) {
                Ok(path) => eprintln!("{kind}: {pipeline}: {message}\n  saved: {}", path.display()),
                Err(error) => eprintln!("error: {error:#}\n{test}"),
            }
            std::process::exit(1)
        })
    }

    fn is_duplicate(&self, signature: &Signature) -> bool {
        self.saved_failures.iter().any(|saved| saved.subsumes(signature))
    }

    /// Reduces and saves the failure in `trace`, the run of `pipeline` on `input`. Returns its report, or `None` if
    /// there is no failure or it is a duplicate.
    pub fn save_failure(
        &mut self,
        pipeline: &Pipeline,
        input: &FuzzInput,
        trace: &PipelineTrace,
    ) -> Result<Option<String>> {
        let Some(failure) =
            trace.failure.as_ref().filter(|failure| !self.is_duplicate(&Signature::new(failure, trace)))
        else {
            return Ok(None);
        };
        let reproduce = |pipeline: &Pipeline, case: &Case, timeout| {
            let trace = self.check_case(pipeline, case, timeout).trace;
            let other = trace.failure.as_ref().filter(|other| other.kind == failure.kind)?;
            Some((Signature::new(other, &trace), other.message.clone()))
        };
        // A failure that depends on the analyses of an earlier pass needs the whole pipeline.
        let isolated = isolate_pass(input, trace, failure.version_index, failure.pass);
        let (pipeline, case) = isolated
            .filter(|(pipeline, case)| reproduce(pipeline, case, self.timeout).is_some())
            .unwrap_or_else(|| (pipeline.clone(), input.case.clone()));

        let (violations, timeout) =
            (Violations::from_function(&case.func, &pipeline), self.timeout.min(MAX_REDUCTION_TIMEOUT));
        let reduced = reduce_function(case.func.clone(), |candidate| {
            Violations::from_function(candidate, &pipeline).is_within(&violations)
                && case
                    .with_function(candidate)
                    .is_some_and(|candidate| reproduce(&pipeline, &candidate, timeout).is_some())
        });
        let case = case.with_function(&reduced).unwrap_or(case);
        let (signature, message) = reproduce(&pipeline, &case, self.timeout)
            .unwrap_or_else(|| (Signature::new(failure, trace), failure.message.clone()));
        if self.is_duplicate(&signature) {
            return Ok(None);
        }

        let Signature { pass, kind, rules, .. } = &signature;
        let rules = if rules.is_empty() { String::new() } else { format!(" - {}", rules.iter().format(", ")) };
        let report = format!("{kind}: {pass}{rules}: {message}\n  from: {}", describe_origin(input));
        let path = create_test_file(
            &self.output_directory,
            &format!("{pass}-{kind}"),
            &case.format_test(&pipeline.to_string(), &report),
        )?;
        self.saved_failures.push(signature);
        Ok(Some(format!("{report}\n  saved: {}", path.display())))
    }

    /// Saves the first few unknown changes for each pass and reason, without reducing them.
    pub fn save_unknown_changes(&mut self, input: &FuzzInput, result: &CheckResult) -> Result<()> {
        for change in &result.unknown_changes {
            let pass = result.trace.changing_passes[change.index];
            let key = (pass.name, change.reason.cause);
            if self.saved_unknown_changes.iter().filter(|saved| **saved == key).count() < MAX_SAVED_UNKNOWN_CHANGES
                && let Some((_, case)) = isolate_pass(input, &result.trace, change.index, Some(pass))
            {
                let comment = format!("unknown: {}\n  from: {}", change.reason, describe_origin(input));
                create_test_file(
                    &self.output_directory,
                    &format!("{}-unknown", pass.name),
                    &case.format_test(pass.name, &comment),
                )?;
                self.saved_unknown_changes.push(key);
            }
        }
        Ok(())
    }
}

/// Returns the pipeline that has only `pass`, and the case for its input, which is `trace.versions[version_index]`.
fn isolate_pass(
    input: &FuzzInput,
    trace: &PipelineTrace,
    version_index: usize,
    pass: Option<passes::Pass>,
) -> Option<(Pipeline, Case)> {
    Some((Pipeline::from_iter([Step::Pass(pass?)]), input.case.with_function(&trace.versions[version_index])?))
}

fn describe_origin(input: &FuzzInput) -> String {
    match &input.seed_file {
        Some(file) => format!("'{}' in {file}", input.case.func.name),
        None => "a generated function".to_owned(),
    }
}

/// Writes `text` to `STEM-N.mir` in `directory`, with the lowest N for which that file does not exist.
fn create_test_file(directory: &Path, stem: &str, text: &str) -> Result<PathBuf> {
    fs::create_dir_all(directory).with_context(|| format!("cannot create the directory {}", directory.display()))?;
    let stem = stem.replace(|character: char| !character.is_alphanumeric() && character != '_', "-");
    let mut number = 1;
    loop {
        let path = directory.join(format!("{stem}-{number}.mir"));
        match File::create_new(&path).and_then(|mut file| file.write_all(text.as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => number += 1,
            result => return result.with_context(|| format!("cannot write {}", path.display())).map(|()| path),
        }
    }
}
