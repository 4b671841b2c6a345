//! `runner test`: run test files by their RUN lines.

use std::cmp::Reverse;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::table::{Command, CommandTable};
use super::tool_flags::ToolFlags;
use crate::lit::{self, Llc, TestCounts, TestHistory, TestResult, Verdict, junit};
use crate::release::format_release_flag;
use crate::style::{self, Styler};
use crate::{Session, files, parallel};

/// The number of reasons that the summary of skipped tests lists without `--verbose`.
const MAX_SKIP_REASONS: usize = 15;

/// Run tests by their RUN lines, as LLVM's lit does, in parallel and with no configuration.
///
/// `runner`, `llc`, `llc-N` and `FileCheck` in RUN lines run in-process. Without --llvm-tools, a test that requires any other
/// program, or an unimplemented pass or flag, is reported as unsupported and counts as skipped.
#[derive(clap::Parser)]
#[command(after_help = "\
Examples:
  runner test mir-tests
  runner test mir-tests --filter 'fold|shrink' --junit results.xml
  runner test --llvm-tools=build/bin llvm/test/CodeGen/AMDGPU
  runner test --llvm-tools=build/bin --rerun-failed llvm/test/CodeGen/AMDGPU")]
pub struct Test {
    /// Test files, and directories to search for .mir files and for .ll files with RUN lines
    #[arg(required = true)]
    paths: Vec<PathBuf>,

    /// Run only the tests whose path matches this regular expression
    #[arg(long, value_name = "REGEX")]
    filter: Option<String>,

    /// Use this program for the llc commands that require an unimplemented pass or flag
    #[arg(long, value_name = "PROGRAM")]
    llc: Option<PathBuf>,

    #[command(flatten)]
    tools: ToolFlags,

    /// Run only the tests that failed when they last ran
    #[arg(long)]
    rerun_failed: bool,

    /// Also write the results as JUnit XML
    #[arg(long, alias = "xunit-xml-output", value_name = "FILE")]
    junit: Option<PathBuf>,

    /// The number of tests to run in parallel [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,

    /// Also list the tests that pass
    #[arg(short, long)]
    verbose: bool,
}

impl Command for Test {
    fn execute_command(self, session: &mut Session, commands: &CommandTable) -> Result<u8> {
        let (mut tests, history) = (self.discover_tests()?, TestHistory::read_file());
        if let Some(path) = &self.junit {
            files::reject_input_as_output(path, &tests)?;
        }
        tests.retain(|test| !self.rerun_failed || history.has_failed(test));
        if tests.is_empty() {
            writeln!(session.stderr, "note: none of these tests failed when it last ran")?;
        }
        let tools = self.tools.create_tools(self.llc.as_deref(), Llc::Fallback, session, commands)?;

        let progress = session.terminal.then(|| Mutex::new((TestCounts::default(), &mut *session.stderr)));
        let results = parallel::map_items_by_cost(
            &tests,
            self.jobs,
            |test| history.estimate_cost(test),
            |path| {
                let start = Instant::now();
                let verdict = lit::run(path, tools);
                if let Some(Ok(mut progress)) = progress.as_ref().map(Mutex::lock) {
                    let (counts, terminal) = &mut *progress;
                    counts.count_verdict(&verdict);
                    let completed_count = counts.passed + counts.failed + counts.skipped;
                    let _ = terminal.write_all(format!("\r[{completed_count}/{}] {counts}", tests.len()).as_bytes());
                }
                TestResult { path: path.clone(), verdict, elapsed: start.elapsed() }
            },
        )?;
        if session.terminal {
            write!(session.stderr, "\r\x1b[K")?;
        }

        if let Err(error) = history.record_results(&results) {
            writeln!(session.stderr, "warning: cannot record the results for --rerun-failed: {error:#}")?;
        }
        if let Some(path) = &self.junit {
            files::replace_contents(path, |file| junit::write_results(file, &results))?;
        }
        self.write_report(&results, &mut std::io::BufWriter::new(&mut *session.stdout), Styler(session.colour))?;
        Ok(u8::from(TestCounts::from_results(&results).failed > 0))
    }
}

impl Test {
    fn discover_tests(&self) -> Result<Vec<PathBuf>> {
        let mut tests = lit::discover_tests(&self.paths)?;
        ensure!(
            !tests.is_empty(),
            "no tests found: there is no .mir file, and no .ll file with a RUN line, in {}",
            self.paths[0].display()
        );
        if let Some(filter) = &self.filter {
            let regex = crate::filecheck::Regex::parse_regex(filter, false)
                .map_err(|cause| anyhow::anyhow!("--filter: {cause}"))?;
            tests.retain(|path| regex.is_match(path.as_os_str().as_encoded_bytes()));
            ensure!(!tests.is_empty(), "no tests found: --filter={filter} matches no test's path");
        }
        Ok(tests)
    }

    /// Writes the results and the summary line. Failures are written last so that they remain visible in a terminal.
    fn write_report(&self, results: &[TestResult], out: &mut dyn Write, styler: Styler) -> Result<()> {
        for TestResult { path, verdict, .. } in results {
            let path = path.display();
            match verdict {
                Verdict::Passed if self.verbose => {
                    writeln!(out, "{} {path}", styler.apply_style(style::SUCCESS_STYLE, "PASS"))?
                }
                Verdict::FailedAsExpected => {
                    writeln!(out, "{} {path}", styler.apply_style(style::WARNING_STYLE, "XFAIL"))?
                }
                Verdict::Excluded(reason) | Verdict::Unsupported(reason) => {
                    writeln!(out, "{} {path}: {reason}", styler.apply_style(style::WARNING_STYLE, "UNSUPPORTED"))?;
                }
                _ => {}
            }
        }
        self.write_skip_summary(results, out)?;
        for TestResult { path, verdict, .. } in results {
            if let Verdict::Failed(report) = verdict {
                writeln!(out, "{} {}\n{report}", styler.apply_style(style::FAILURE_STYLE, "FAIL"), path.display())?;
                writeln!(out, "To repeat: {}\n", self.format_rerun_command(path)?)?;
            }
        }
        let counts = TestCounts::from_results(results);
        writeln!(
            out,
            "{}",
            styler.apply_style(if counts.failed > 0 { style::FAILURE_STYLE } else { style::SUCCESS_STYLE }, &counts)
        )?;
        Ok(out.flush()?)
    }

    fn write_skip_summary(&self, results: &[TestResult], out: &mut dyn Write) -> Result<()> {
        let counts = results.iter().filter_map(|result| result.verdict.get_skip_reason()).counts();
        if counts.values().sum::<usize>() < 2 {
            return Ok(());
        }
        writeln!(out, "Skipped tests by reason:")?;
        let mut reasons = counts.into_iter().sorted_by_key(|&(reason, count)| (Reverse(count), reason));
        for (reason, count) in reasons.by_ref().take(if self.verbose { usize::MAX } else { MAX_SKIP_REASONS }) {
            writeln!(out, "{count:8} {reason}")?;
        }
        match reasons.map(|(_, count)| count).sum::<usize>() {
            0 => Ok(()),
            count => Ok(writeln!(out, "{count:8} other reasons, which -v lists")?),
        }
    }

    fn format_rerun_command(&self, test: &Path) -> Result<String> {
        let [llc, tools] = [&self.llc, &self.tools.llvm_tools].map(|path| path.as_deref().map(Path::to_string_lossy));
        let (test, release) = (test.to_string_lossy(), self.tools.release.llvm_version.map(format_release_flag));
        let mut arguments = vec!["runner", "test"];
        arguments.extend(llc.iter().flat_map(|llc| ["--llc", llc]));
        arguments.extend(tools.iter().flat_map(|tools| ["--llvm-tools", tools]).chain(release.as_deref()));
        arguments.extend(test.starts_with('-').then_some("--"));
        arguments.push(&test);
        Ok(shlex::try_join(arguments)?)
    }
}
