//! `runner explore`: find the best order of some passes.

use std::io::{BufWriter, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use itertools::Itertools;

use super::long_running::{INTERRUPTED_STATUS, create_progress_bar, install_interrupt_handler, parse_duration};
use super::table::{Command, CommandTable};
use crate::explore::{
    Backend, Corpus, IrLowering, Objective, ReportOptions, Search, SearchLimits, SearchResults, SearchSpace, Strategy,
    discover_inputs, is_ir_path, report,
};
use crate::input::TargetFlags;
use crate::llc::LlcProgram;
use crate::style::Styler;
use crate::{Session, files, parallel, plugin};

/// Find the best order of some passes, and whether order matters.
///
/// Evaluates every valid order if that is feasible, and otherwise runs a genetic search. The best order is checked
/// with the interpreter. An interrupt prints the best order so far.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  runner explore -mcpu=gfx1030 -passes=machine-cse,si-fold-operands,si-fold-cndmask,dead-mi-elimination x.mir
  runner explore -passes=peepholes --strategy=search --budget=2m --final --html=report.html kernels/
  runner explore -passes=si-fold-operands,machine-sink,llc:early-tailduplication --objective=pressure x.mir
  runner explore -mcpu=gfx942 -passes=llc-ssa,peepholes --final x.ll
  runner explore --compare=peepholes --compare=machine-cse,peepholes --json=- kernels/"
)]
pub struct Explore {
    /// .mir, .ll or .bc files, directories to search for them, or - for MIR on standard input
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The passes, in the baseline order. A group, or a named pipeline other than llc-ssa, is reordered as a unit,
    /// unless it is the only item
    #[arg(long, value_name = "PASSES", required_unless_present = "compare")]
    passes: Vec<String>,
    /// Evaluate only the pipelines named by --compare and -passes
    #[arg(long, value_name = "PASSES", conflicts_with = "strategy")]
    compare: Vec<String>,
    /// The cost to minimize. Dead code and coalescable copies are excluded
    #[arg(long, value_name = "OBJECTIVE", default_value = "instructions")]
    objective: Objective,
    /// Rank the top orders by the cost of llc's final code. llc resumes before its pass POINT [default: that of
    /// --stop-before, or si-shrink-instructions]
    #[arg(long = "final", value_name = "POINT", require_equals = true)]
    finish_from: Option<Option<String>>,
    /// Lower IR input up to llc's pass POINT [default: dead-mi-elimination if the passes replace llc's SSA
    /// optimizations, or si-shrink-instructions]
    #[arg(long, value_name = "POINT")]
    stop_before: Option<String>,
    /// Lower IR input with GlobalISel
    #[arg(long)]
    global_isel: bool,
    /// The number of top orders to report
    #[arg(long, value_name = "N", default_value = "5")]
    top: NonZeroUsize,
    #[command(flatten)]
    program: LlcProgram,

    /// The search strategy
    #[arg(long, value_name = "STRATEGY", default_value = "auto", help_heading = "Search")]
    strategy: Strategy,
    /// The time limit of the command, such as 30, 500ms or 2m. The evaluated orders do not depend on the number of threads
    #[arg(long, value_name = "TIME", default_value = "60s", value_parser = parse_duration, help_heading = "Search")]
    budget: Duration,
    /// The maximum number of orders that a search evaluates
    #[arg(long, value_name = "N", default_value = "100000", help_heading = "Search")]
    max_orders: usize,
    /// The random seed of a search
    #[arg(long, value_name = "N", default_value = "1", help_heading = "Search")]
    seed: u64,
    /// The number of threads [default: one per core]
    #[arg(short, long, value_name = "N", help_heading = "Search")]
    jobs: Option<NonZeroUsize>,

    /// Write all results as JSON. With -, the JSON replaces the table on standard output
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    json: Option<PathBuf>,
    /// Write each order and its cost as CSV
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    csv: Option<PathBuf>,
    /// Write an HTML report with the cost distribution, pass interactions and diffs
    #[arg(long, value_name = "FILE", help_heading = "Reports")]
    html: Option<PathBuf>,
    #[command(flatten)]
    target: TargetFlags,
}

type ReportWriter = fn(&SearchResults, &mut dyn Write) -> std::io::Result<()>;

impl Command for Explore {
    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        let start_time = Instant::now();
        let mut search_space = SearchSpace::default();
        let baseline = (!self.passes.is_empty()).then(|| self.passes.join(","));
        match (&baseline, &self.compare[..]) {
            (Some(baseline), []) => search_space.add_expanded_order(baseline, session.registry)?,
            _ => baseline
                .iter()
                .chain(&self.compare)
                .try_for_each(|pipeline| search_space.add_order(pipeline, session.registry))?,
        }
        let inputs = discover_inputs(&self.paths)?;
        let reports = self.collect_report_outputs(&inputs)?;
        let needs_llc = search_space.needs_llc() || self.finish_from.is_some();
        let has_ir = inputs.iter().any(|path| is_ir_path(path));
        ensure!(has_ir || !self.global_isel, "--global-isel applies only to .ll and .bc input, and there is none");
        let mut target =
            self.target.with_selection(self.program.select_release(self.target.release, needs_llc || has_ir));
        let thread_pool = parallel::create_thread_pool(self.jobs)?;
        let stop_pass = self.stop_before.as_deref().or(search_space.find_replaced_llc_pass(session.registry));
        let lowering = IrLowering {
            program: &self.program,
            stop_pass: stop_pass.unwrap_or(plugin::DEFAULT_POINT),
            uses_global_isel: self.global_isel,
            thread_pool: &thread_pool,
        };
        let sources = lowering.read_sources(&inputs, &mut target, session)?;
        let program = needs_llc.then_some(&self.program);
        let (corpus, llc) = Corpus::parse_sources(sources, target, &search_space, program, session)?;
        search_space.set_initial_properties(corpus.iter_functions());

        let interrupted = llc.as_ref().map(|llc| llc.interrupted.clone()).unwrap_or_default();
        install_interrupt_handler(&interrupted)?;

        let strategy = if self.compare.is_empty() { self.strategy } else { Strategy::Compare };
        let limits = SearchLimits {
            start_time,
            budget: self.budget,
            max_orders: self.max_orders,
            seed: self.seed,
            interrupted: &interrupted,
        };
        let min_top_order_count = if self.compare.is_empty() { 0 } else { search_space.explicit_orders.len() };
        let report_options = ReportOptions {
            top_order_count: self.top.get().max(min_top_order_count),
            backend: llc
                .as_ref()
                .zip(self.finish_from.as_ref().map(|point| point.as_deref().or(self.stop_before.as_deref())))
                .map(|(llc, point)| Backend { llc, start_pass: point.unwrap_or(plugin::DEFAULT_POINT) }),
            includes_diffs: self.html.is_some(),
        };
        let progress = create_progress_bar(session.terminal)?;
        let mut results = thread_pool.install(|| {
            let context = (&search_space, self.objective, llc.as_ref());
            let search = Search::run_search(corpus, context, strategy, limits, report_options, &progress)?;
            progress.set_message("checking the top orders");
            search.into_results()
        })?;
        progress.finish_and_clear();
        results.notes.extend(has_ir.then(|| format!("llc lowered the IR up to its pass {}.", lowering.stop_pass)));

        // Write the files first, so that a broken pipe on stdout does not lose them.
        let (to_stdout, to_files): (Vec<_>, Vec<_>) =
            reports.into_iter().partition(|report| report.0 == Path::new("-"));
        let write_buffered = |write: ReportWriter, out: &mut dyn Write| {
            let mut out = BufWriter::new(out);
            write(&results, &mut out).and_then(|()| out.flush())
        };
        let write_results = to_files
            .iter()
            .map(|&(path, write)| files::replace_contents(path, |file| write_buffered(write, file)))
            .collect_vec();
        match to_stdout.first() {
            Some(&(_, write)) => write_buffered(write, session.stdout)?,
            None => report::table::write_report(&results, Styler(session.colour), session.stdout)?,
        }
        write_results.into_iter().try_collect::<_, (), _>()?;
        Ok(if results.verification.is_none() { INTERRUPTED_STATUS } else { results.has_miscompile().into() })
    }
}

impl Explore {
    /// Returns the path and writer of each requested report. Rejects unusable paths before the search starts.
    fn collect_report_outputs(&self, inputs: &[PathBuf]) -> Result<Vec<(&Path, ReportWriter)>> {
        let all_reports: [(_, ReportWriter); 3] = [
            (&self.json, report::json::write_report),
            (&self.csv, report::csv::write_report),
            (&self.html, report::html::write_report),
        ];
        let reports = all_reports.into_iter().filter_map(|(path, write)| Some((path.as_deref()?, write))).collect_vec();
        ensure!(reports.iter().map(|report| report.0).all_unique(), "two reports cannot have the same output path");
        for (path, _) in &reports {
            files::reject_input_as_output(path, inputs)?;
            let directory = path.parent().filter(|directory| !directory.as_os_str().is_empty());
            ensure!(
                directory.is_none_or(Path::is_dir),
                "cannot write {}: its directory does not exist",
                path.display()
            );
        }
        Ok(reports)
    }
}
