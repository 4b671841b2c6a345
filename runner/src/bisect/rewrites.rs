//! Finds the first rewrite of a pipeline after which a function is wrong, by a binary search over `-opt-bisect-limit`.

use std::io::Write;

use anyhow::{Error, Result};
use mir::syntax::PrintOptions;
use passes::{Options, Pipeline, Registry};

use crate::input::{Input, SourceDiagnostics};
use crate::llc::Llc;
use crate::pipeline::{InstrumentationFlags, PipelineRunner, SemanticCheck};

/// The shortest prefix of a pipeline that miscompiles.
pub struct WrongRewrite {
    pub pipeline: Pipeline,
    /// The least `-opt-bisect-limit` with which `pipeline` fails. It is 0 if a required pass is wrong by itself.
    pub limit: u64,
    /// The pass, rule and function of that rewrite.
    pub description: Option<String>,
    /// The pass whose output is wrong.
    pub pass_name: String,
    /// The mismatch or verifier error.
    pub error: Error,
}

/// Returns the least value in `1..=last` for which `run` returns `Some`, with that result. `last_result` is the result
/// for `last`, and that for 0 is `None`.
fn find_boundary<T>(last: u64, last_result: T, mut run: impl FnMut(u64) -> Result<Option<T>>) -> Result<(u64, T)> {
    let (mut passing, mut failing) = (0, (last, last_result));
    while failing.0 - passing > 1 {
        let middle = passing.midpoint(failing.0);
        match run(middle)? {
            Some(result) => failing = (middle, result),
            None => passing = middle,
        }
    }
    Ok(failing)
}

/// Returns `None` if no pass of `pipeline` produces a mismatch or invalid MIR on `input`. The warnings about the passes
/// that cannot be judged go to `stderr`.
pub fn find_first_wrong_rewrite(
    input: &Input,
    pipeline: &Pipeline,
    method: SemanticCheck,
    (llc, registry): (Option<&Llc>, &Registry),
    stderr: &mut dyn Write,
) -> Result<Option<WrongRewrite>> {
    let run_pipeline = |step_count: u64, limit: i64, stderr: &mut dyn Write| {
        let flags = InstrumentationFlags {
            verify_machineinstrs: true,
            verify_semantics: Some(method),
            opt_bisect_limit: Some(limit),
            ..Default::default()
        };
        let pipeline: Pipeline = pipeline.steps()[..step_count as usize].iter().cloned().collect();
        let mut runner = PipelineRunner::new(&flags, Options::default(), llc, registry)?;
        let Err(error) = runner.run_pipeline(input, &pipeline, PrintOptions::default(), stderr) else {
            return Ok(None);
        };
        let message = error.downcast_ref().and_then(SourceDiagnostics::get_first_message);
        let pass_name =
            message.and_then(|message| Some(message.strip_prefix("after ")?.split_once(": ")?.0.to_owned()));
        let (Some(pass_name), Some((limit, description))) = (pass_name, runner.get_last_rewrite()) else {
            return Err(error);
        };
        Ok(Some(WrongRewrite { pipeline, limit, description, pass_name, error }))
    };
    let step_count = pipeline.steps().len() as u64;
    let Some(failure) = run_pipeline(step_count, -1, stderr)? else { return Ok(None) };
    let (step_count, failure) =
        find_boundary(step_count, failure, |count| run_pipeline(count, -1, &mut std::io::sink()))?;
    let run_with_limit = |limit: u64| run_pipeline(step_count, limit as i64, &mut std::io::sink());
    match run_with_limit(0)? {
        Some(failure) => Ok(Some(failure)),
        None => Ok(Some(find_boundary(failure.limit, failure, run_with_limit)?.1)),
    }
}
