//! `runner fuzz`: run passes on mutated and generated functions, and prove every change.

use std::io::Write;
use std::num::{NonZeroU64, NonZeroUsize};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use passes::{OrderCheck, Pipeline, Registry, Step};

use super::long_running::{INTERRUPTED_STATUS, create_progress_bar, install_interrupt_handler, parse_duration};
use super::table::{Command, CommandTable};
use crate::Session;
use crate::fuzz::{Campaign, CampaignOptions, Statistics, TargetChoice, read_seeds};
use crate::input::TargetFlags;

/// The number of cases if no flag limits the run.
const DEFAULT_CASE_COUNT: u64 = 1000;

/// Run passes on mutated seeds and generated functions, prove every change, and save each failure as a reduced test.
///
/// The exit status is 0 if nothing fails, 1 for a failure, 2 for invalid input or usage, and 3 if no change was
/// proved, too many are unknown, or a rule stays below --min-applications.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "Examples:
  runner fuzz -passes=si-fold-shifts mir-tests/si-fold-shifts
  runner fuzz -passes=peepholes -mcpu=gfx1030 --max-time=5m
  runner fuzz --min-applications=1000 mir-tests"
)]
pub struct Fuzz {
    /// The seeds: .mir files, directories of them, or - for standard input. Without seeds, all inputs are generated.
    #[arg(value_name = "SEED")]
    seed_paths: Vec<PathBuf>,
    /// The pipeline to test [default: each pass separately]
    #[arg(long, visible_alias = "run-pass", value_name = "PASSES")]
    passes: Vec<String>,
    /// The output directory for failures. It is created on the first one.
    #[arg(short, default_value = "fuzz-failures", value_name = "DIRECTORY")]
    output_directory: PathBuf,
    /// The random seed.
    #[arg(long, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// The number of threads [default: one per core]
    #[arg(short, long, value_name = "N")]
    jobs: Option<NonZeroUsize>,
    /// List the reasons for unknown results.
    #[arg(short, long)]
    verbose: bool,
    /// Also save a few changes for each pass and each reason for an unknown result.
    #[arg(long)]
    save_unknown: bool,

    /// Stop after this many distinct cases [default: 1000, unless --max-time or --min-applications is set]
    #[arg(long, value_name = "N", help_heading = "Limits")]
    count: Option<NonZeroU64>,
    /// Stop after this time, such as 30, 500ms or 2m.
    #[arg(long, value_name = "TIME", value_parser = parse_duration, help_heading = "Limits")]
    max_time: Option<Duration>,
    /// Stop once each rule has applied to this many distinct cases, and fail if one has not.
    #[arg(long, value_name = "N", help_heading = "Limits")]
    min_applications: Option<NonZeroU64>,
    /// Stop after this many failing cases, including duplicates.
    #[arg(long, default_value = "20", value_name = "N", help_heading = "Limits")]
    max_failures: NonZeroU64,
    /// Fail if more than this percentage of the changes is unknown.
    #[arg(long, default_value_t = 2, value_name = "PERCENT", value_parser = clap::value_parser!(u8).range(..=100), help_heading = "Limits")]
    max_unknown: u8,
    /// The timeout of each proof.
    #[arg(long, default_value = "2s", value_name = "TIME", value_parser = parse_duration, help_heading = "Limits")]
    timeout: Duration,
    #[command(flatten)]
    target: TargetFlags,
}

impl Command for Fuzz {
    const ERROR_STATUS: u8 = 2;

    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        let start_time = Instant::now();
        let (pipelines, targets) = (self.parse_pipelines(session.registry)?, TargetChoice::from_flags(&self.target)?);
        let output_directory = &self.output_directory;
        ensure!(
            output_directory.is_dir() || !output_directory.exists(),
            "the output directory {} is a file",
            output_directory.display()
        );
        let seed_files = read_seeds(&self.seed_paths, &self.target, session)?;

        let interrupted = Arc::new(AtomicBool::new(false));
        install_interrupt_handler(&interrupted)?;
        let options = CampaignOptions {
            seed: self.seed,
            max_case_count: self.get_max_case_count(),
            deadline: self.max_time.and_then(|max_time| start_time.checked_add(max_time)),
            min_applications: self.min_applications.map_or(0, NonZeroU64::get),
            max_failure_count: self.max_failures.get(),
            timeout: self.timeout,
            output_directory,
            saves_unknown_changes: self.save_unknown,
            jobs: self.jobs,
            interrupted: &interrupted,
        };
        let progress_bar = create_progress_bar(session.terminal)?;
        progress_bar.set_length(1000);
        let mut campaign = Campaign::new(&pipelines, session.registry, &targets, options);
        campaign.add_seeds(&seed_files)?;
        let statistics = campaign.run_batches(|statistics, failure_report| {
            progress_bar.set_position((1000.0 * self.estimate_progress(statistics, start_time.elapsed())) as u64);
            progress_bar.set_message(statistics.format_summary());
            failure_report.map_or(Ok(()), |report| Ok(progress_bar.suspend(|| writeln!(session.stdout, "{report}"))?))
        })?;
        progress_bar.finish_and_clear();

        let status = self.write_report(&statistics, session.stdout)?;
        Ok(if status != 1 && interrupted.load(Ordering::Relaxed) { INTERRUPTED_STATUS } else { status })
    }
}

impl Fuzz {
    fn parse_pipelines(&self, registry: &Registry) -> Result<Vec<Pipeline>> {
        if self.passes.is_empty() {
            return Ok(registry.passes().iter().map(|&pass| Pipeline::from_iter([Step::Pass(pass)])).collect());
        }
        let pipeline = Pipeline::parse_passes(&self.passes.join(","), registry)?;
        ensure!(!pipeline.collect_passes().is_empty(), "-passes={pipeline} has no pass to test");
        ensure!(!pipeline.requires_llc(), "-passes={pipeline} has an llc: step, but only native passes can be fuzzed");
        OrderCheck::default()
            .add_pipeline(&pipeline)
            .map_err(|reason| anyhow::anyhow!("impossible order: {reason}"))?;
        Ok(vec![pipeline])
    }

    fn get_max_case_count(&self) -> Option<u64> {
        let is_unlimited = self.max_time.is_none() && self.min_applications.is_none();
        self.count.map(NonZeroU64::get).or(is_unlimited.then_some(DEFAULT_CASE_COUNT))
    }

    /// Returns the completed fraction of the limit that is nearest.
    fn estimate_progress(&self, statistics: &Statistics, elapsed: Duration) -> f64 {
        let applications = self.min_applications.map(|count| statistics.measure_progress(count.get()));
        let fractions = [
            self.get_max_case_count().map(|count| statistics.case_count as f64 / count as f64),
            self.max_time.map(|max_time| elapsed.div_duration_f64(max_time)),
            applications.map(|(reached, required)| reached as f64 / required as f64),
        ];
        fractions.into_iter().flatten().fold(0.0, f64::max)
    }

    /// Writes the counts and each goal that they miss, and returns the exit status.
    fn write_report(&self, statistics: &Statistics, out: &mut dyn Write) -> Result<u8> {
        statistics.write_rule_table(out)?;
        if self.verbose {
            statistics.write_unknown_reasons(out)?;
        }
        let mut missed_goals = Vec::new();
        match self.min_applications {
            Some(count) => missed_goals.extend(
                statistics
                    .list_rules_below(count.get())
                    .iter()
                    .map(|rule| format!("{rule} has fewer than {count} applications")),
            ),
            None => statistics.list_rules_below(1).iter().try_for_each(|rule| writeln!(out, "untested: {rule}"))?,
        }
        if statistics.get_unknown_percentage() > self.max_unknown.into() {
            missed_goals
                .push(format!("more than {}% of the changes are unknown; -v lists the reasons", self.max_unknown));
        } else if statistics.proved_count + statistics.failure_count == 0 {
            missed_goals.push("no change was proved; add a seed that the passes change".to_owned());
        }
        missed_goals.iter().try_for_each(|goal| writeln!(out, "incomplete: {goal}"))?;
        writeln!(out, "{}", statistics.format_summary())?;
        Ok(if statistics.failure_count > 0 { 1 } else { 3 * u8::from(!missed_goals.is_empty()) })
    }
}
