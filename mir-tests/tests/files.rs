//! Runs each `.mir` file in this package's directories as a separate test, with the same code as `runner test`.
//!
//! `cargo test --test files si-fold-operands/` runs the tests of one pass.

use std::path::Path;
use std::process::ExitCode;

use libtest_mimic::{Arguments, Failed, Trial};
use runner::lit::{self, Llc, Tools, Verdict};

fn main() -> ExitCode {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let tests = lit::discover(&[root]).expect("the package directory is readable");
    assert!(!tests.is_empty(), "no test files in {}", root.display());
    let trials = tests.into_iter().map(|path| {
        let name = path.strip_prefix(root).unwrap_or(&path).display().to_string();
        Trial::test(name, move || run_test_file(&path))
    });
    libtest_mimic::run(&Arguments::from_args(), trials.collect()).exit_code()
}

fn run_test_file(path: &Path) -> Result<(), Failed> {
    let registry = passes::Registry::builtin();
    match lit::run(
        path,
        Tools { commands: &runner::CommandLine, registry: &registry, llc: Llc::Ours, release: None, colour: false },
    ) {
        Verdict::Passed | Verdict::FailedAsExpected => Ok(()),
        Verdict::Failed(report) => Err(report.into()),
        // A skipped test checks nothing. The usual cause is a misspelled pass name.
        Verdict::Excluded(reason) | Verdict::Unsupported(reason) => Err(format!("unsupported: {reason}").into()),
    }
}
