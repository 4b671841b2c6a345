//! Test results and their totals.

use std::fmt;
use std::path::PathBuf;
use std::time::Duration;

/// The status of a completed test.
#[derive(Debug, PartialEq)]
pub enum Verdict {
    /// Every RUN line succeeded.
    Passed,
    /// A RUN line failed, and an `XFAIL:` condition is true.
    FailedAsExpected,
    /// The test failed. Contains the failure report.
    Failed(String),
    /// The test was skipped because of this `REQUIRES:` or `UNSUPPORTED:` condition.
    Excluded(String),
    /// The test was skipped because it requires this pass, flag or program, which LLVM has and the runner does not.
    Unsupported(String),
}

impl Verdict {
    /// Returns the condition or the first missing feature of a skipped test.
    pub(crate) fn get_skip_reason(&self) -> Option<&str> {
        match self {
            Verdict::Excluded(condition) => Some(condition),
            Verdict::Unsupported(message) => message.split_once(" needs ")?.1.split(", the ").next(),
            _ => None,
        }
    }
}

/// The verdict and duration of one test.
pub struct TestResult {
    pub path: PathBuf,
    pub verdict: Verdict,
    pub elapsed: Duration,
}

/// The totals in the summary line.
#[derive(Default)]
pub struct TestCounts {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
}

impl TestCounts {
    pub fn from_results(results: &[TestResult]) -> Self {
        let mut counts = Self::default();
        results.iter().for_each(|result| counts.count_verdict(&result.verdict));
        counts
    }

    pub fn count_verdict(&mut self, verdict: &Verdict) {
        match verdict {
            Verdict::Passed | Verdict::FailedAsExpected => self.passed += 1,
            Verdict::Failed(_) => self.failed += 1,
            Verdict::Excluded(_) | Verdict::Unsupported(_) => self.skipped += 1,
        }
    }
}

impl fmt::Display for TestCounts {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} passed, {} failed, {} skipped", self.passed, self.failed, self.skipped)
    }
}
