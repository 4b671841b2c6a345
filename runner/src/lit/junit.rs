//! Writing test results as JUnit XML.

use std::io::{self, Write};
use std::time::Duration;

use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite, XmlString};

use super::result::{TestResult, Verdict};

/// Writes one test suite with a test case for each of `results`. The class name of a test is its directory.
pub fn write_results(out: &mut dyn Write, results: &[TestResult]) -> io::Result<()> {
    let mut suite = TestSuite::new("runner");
    suite.extra.extend([create_time_attribute(results.iter().map(|result| result.elapsed).sum())]);
    suite.add_test_cases(results.iter().map(create_test_case));
    let mut report = Report::unnamed();
    report.add_test_suite(suite);
    out.write_all(report.to_string().map_err(io::Error::other)?.as_bytes())
}

fn create_test_case(TestResult { path, verdict, elapsed }: &TestResult) -> TestCase {
    let name = sanitize_text(&path.file_name().unwrap_or_default().to_string_lossy());
    let mut test_case = TestCase::new(name, convert_verdict(verdict));
    test_case.set_classname(sanitize_text(&path.parent().unwrap_or(path).to_string_lossy()));
    test_case.extra.extend([create_time_attribute(*elapsed)]);
    test_case
}

fn convert_verdict(verdict: &Verdict) -> TestCaseStatus {
    match verdict {
        Verdict::Passed | Verdict::FailedAsExpected => TestCaseStatus::success(),
        Verdict::Failed(report) => {
            let mut status = TestCaseStatus::non_success(NonSuccessKind::Failure);
            status.set_message(sanitize_text(report.lines().next().unwrap_or_default()));
            status.set_description(sanitize_text(report));
            status
        }
        Verdict::Excluded(reason) | Verdict::Unsupported(reason) => {
            let mut status = TestCaseStatus::skipped();
            status.set_message(sanitize_text(reason));
            status
        }
    }
}

/// Returns a `time` attribute with microsecond resolution. `set_time` rounds to milliseconds, and an in-process test
/// can take less than that.
fn create_time_attribute(elapsed: Duration) -> (XmlString, XmlString) {
    ("time".into(), format!("{:.6}", elapsed.as_secs_f64()).into())
}

/// Removes color codes from `text`, converts tabs to spaces, and replaces other control characters except newlines,
/// and the characters that XML forbids, with U+FFFD.
///
/// [`XmlString`] removes the color codes. On its own it would also delete tabs and the text after any other escape
/// character, and would keep U+FFFE and U+FFFF, which make the document ill-formed.
fn sanitize_text(text: &str) -> XmlString {
    let sanitized = text.char_indices().map(|(offset, character)| match character {
        '\n' => character,
        '\x1b' if text[offset + 1..].starts_with('[') => character,
        '\t' => ' ',
        '\u{fffe}' | '\u{ffff}' => char::REPLACEMENT_CHARACTER,
        _ if character.is_control() => char::REPLACEMENT_CHARACTER,
        _ => character,
    });
    XmlString::new(sanitized.collect::<String>())
}
