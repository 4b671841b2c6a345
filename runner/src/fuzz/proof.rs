//! Proves each change that a pipeline makes to a function.

use std::time::Duration;

use mir::equivalence::{ProofOptions, ProofResult, UnknownReason, prove_functions};

use super::panics::catch_panic;
use super::trace::{FailureKind, PassFailure, PipelineTrace};

/// A change that is neither proved nor refuted.
pub(super) struct UnknownChange {
    /// The index in [`PipelineTrace::changing_passes`].
    pub index: usize,
    pub reason: UnknownReason,
}

/// The result of running and proving a pipeline on one function.
pub(super) struct CheckResult {
    /// Its `failure` is the first one, including refutations.
    pub trace: PipelineTrace,
    pub proved_count: u64,
    pub unknown_changes: Vec<UnknownChange>,
}

/// Proves the changes of `trace` in order until one is refuted. `timeout` applies to each proof.
pub(super) fn prove_changes(mut trace: PipelineTrace, timeout: Duration) -> CheckResult {
    let (mut proved_count, mut unknown_changes) = (0, Vec::new());
    let options = ProofOptions { timeout, ..Default::default() };
    for (index, [before, after]) in trace.versions.array_windows().enumerate() {
        let (kind, message) = match catch_panic(|| prove_functions(before, after, &options).result) {
            Ok(ProofResult::Identical | ProofResult::Proved) => {
                proved_count += 1;
                continue;
            }
            Ok(ProofResult::Unknown(reason)) => {
                unknown_changes.push(UnknownChange { index, reason });
                continue;
            }
            Ok(ProofResult::Refuted(counterexample)) => {
                (FailureKind::Refutation, format!("the output differs from the input\n{counterexample}"))
            }
            Err(message) => (FailureKind::Panic, format!("the prover {message}")),
        };
        trace.failure =
            Some(PassFailure { pass: Some(trace.changing_passes[index]), kind, message, version_index: index });
        break;
    }
    trace.failure.take_if(|failure| failure.kind == FailureKind::UnsupportedInput);
    CheckResult { trace, proved_count, unknown_changes }
}
