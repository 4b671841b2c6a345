//! Checks the output of the best order with the verifier and the interpreter.

use std::fmt;
use std::time::Instant;

use mir::Function;
use mir::equivalence::{CompareOptions, EquivalenceResult, compare_functions};

/// The number of functions with each verification result.
#[derive(Default)]
pub struct VerificationSummary {
    pub equivalent_count: usize,
    pub unchanged_count: usize,
    /// Functions whose changed code the interpreter could not cover.
    pub undecided_count: usize,
    /// Functions that the interpreter did not run, because the deadline had passed.
    pub skipped_count: usize,
    /// One message per miscompiled function.
    pub miscompiles: Vec<String>,
}

/// A third of the runs of `-verify-semantics`, whose default would take longer than most searches.
const COMPARISON_RUN_COUNT: u32 = 8;

impl VerificationSummary {
    /// Verifies `output`, and checks that it is equivalent to `input` unless `deadline` has passed.
    pub fn verify_function(
        file: &str,
        input: &Function,
        output: &Function,
        deadline: Option<Instant>,
    ) -> VerificationSummary {
        let report_miscompile = |message| VerificationSummary {
            miscompiles: vec![format!("'{}' in {file} {message}", input.name)],
            ..VerificationSummary::default()
        };
        if input.compute_fingerprint() == output.compute_fingerprint() {
            return VerificationSummary { unchanged_count: 1, ..VerificationSummary::default() };
        }
        if let Some(error) = mir::verify::verify_function(output).first() {
            return report_miscompile(format!("fails the verifier: {}", error.kind));
        }
        if deadline.is_some_and(|deadline| Instant::now() > deadline) {
            return VerificationSummary { skipped_count: 1, ..VerificationSummary::default() };
        }
        let options = CompareOptions { runs_per_block: COMPARISON_RUN_COUNT, ..CompareOptions::default() };
        match compare_functions(input, output, &options).result {
            EquivalenceResult::Equivalent => {
                VerificationSummary { equivalent_count: 1, ..VerificationSummary::default() }
            }
            EquivalenceResult::Undecided(_) => {
                VerificationSummary { undecided_count: 1, ..VerificationSummary::default() }
            }
            EquivalenceResult::Mismatch(counterexample) => {
                report_miscompile(format!("has a semantic mismatch: {counterexample}"))
            }
        }
    }

    /// Adds the counts and messages of `other`.
    pub fn merge_summary(mut self, other: VerificationSummary) -> VerificationSummary {
        self.equivalent_count += other.equivalent_count;
        self.unchanged_count += other.unchanged_count;
        self.undecided_count += other.undecided_count;
        self.skipped_count += other.skipped_count;
        self.miscompiles.extend(other.miscompiles);
        self
    }
}

impl fmt::Display for VerificationSummary {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let VerificationSummary { equivalent_count, unchanged_count, undecided_count, skipped_count, miscompiles } =
            self;
        let skipped = match skipped_count {
            0 => String::new(),
            _ => format!(" It did NOT check {skipped_count} function(s), because the budget ran out."),
        };
        match miscompiles.first() {
            Some(first) => write!(
                formatter,
                "The best order MISCOMPILES {} function(s); -verify-semantics identifies the pass. {}",
                miscompiles.len(),
                first.trim_end()
            ),
            None => write!(
                formatter,
                "The interpreter found no mismatch for the best order (equivalent functions: {equivalent_count}, \
                 unchanged: {unchanged_count}, undecided: {undecided_count}).{skipped}"
            ),
        }
    }
}
