//! The fuzzing loop.
//!
//! It runs batches of cases. The cases of a batch depend only on the random seed and on the rule counts of earlier
//! batches, and the results are recorded in order, so the number of threads has no effect on them.

use std::collections::VecDeque;
use std::num::NonZeroUsize;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use anyhow::Result;
use fastrand::Rng;
use passes::{Pipeline, Registry};
use rustc_hash::FxHashSet;

use super::corpus::{Corpus, FuzzInput};
use super::failures::FailureStore;
use super::mutate::{mutate_case, narrow_exec};
use super::observability::has_defined_behavior;
use super::proof::CheckResult;
use super::seeds::SeedFile;
use super::sources::TargetChoice;
use super::statistics::Statistics;
use super::trace::{FailureKind, RuleName, is_pipeline_applicable};
use crate::parallel::map_items;

/// The size of the first batch. It is small so that a shallow bug is reported early, and doubles up to the maximum.
const MIN_BATCH_SIZE: u64 = 16;
const MAX_BATCH_SIZE: u64 = 256;

/// The number of attempts without progress after which a campaign stops, because it cannot reach its goal.
const MAX_STALLED_ATTEMPTS: u64 = 10_000;

pub struct CampaignOptions<'a> {
    pub seed: u64,
    pub max_case_count: Option<u64>,
    pub deadline: Option<Instant>,
    /// If it is not 0, the campaign stops once each rule has this many applications.
    pub min_applications: u64,
    pub max_failure_count: u64,
    /// The timeout of each proof.
    pub timeout: Duration,
    pub output_directory: &'a Path,
    pub saves_unknown_changes: bool,
    pub jobs: Option<NonZeroUsize>,
    pub interrupted: &'a AtomicBool,
}

/// An input that is ready to be checked.
struct Candidate {
    input: Arc<FuzzInput>,
    /// False if the input is a seed, or has a narrowed EXEC, under which further mutations could be invalid.
    may_join_corpus: bool,
}

pub struct Campaign<'a> {
    pipelines: &'a [Pipeline],
    targets: &'a TargetChoice,
    options: CampaignOptions<'a>,
    rng: Rng,
    corpus: Corpus,
    /// The seeds that a pipeline changes, and that have not been checked yet.
    pending_seeds: VecDeque<Arc<FuzzInput>>,
    /// The pipeline index and fingerprint of each input so far.
    seen_inputs: FxHashSet<(usize, u64)>,
    failure_store: FailureStore,
    statistics: Statistics,
}

impl<'a> Campaign<'a> {
    /// Creates a campaign that tests each of `pipelines` separately.
    pub fn new(
        pipelines: &'a [Pipeline],
        registry: &Registry,
        targets: &'a TargetChoice,
        options: CampaignOptions<'a>,
    ) -> Campaign<'a> {
        Campaign {
            pipelines,
            targets,
            rng: Rng::with_seed(options.seed),
            corpus: Corpus::default(),
            pending_seeds: VecDeque::new(),
            seen_inputs: FxHashSet::default(),
            failure_store: FailureStore::new(options.output_directory, options.timeout),
            statistics: Statistics::new(pipelines, registry),
            options,
        }
    }

    /// Runs each pipeline on `seed_files` without proofs, to find the rules that apply to each seed.
    pub fn add_seeds(&mut self, seed_files: &[SeedFile]) -> Result<()> {
        let pairs: Vec<_> = itertools::iproduct!(seed_files, 0..self.pipelines.len()).collect();
        let classified = map_items(&pairs, self.options.jobs, |&(file, index)| self.classify_seeds(file, index))?;
        let mut changed_seeds = Vec::new();
        for (input, rules, has_failed) in classified.into_iter().flatten() {
            if has_failed {
                self.pending_seeds.push_back(input);
                continue;
            }
            self.corpus.add_seed(&input, &rules);
            changed_seeds.extend((!rules.is_empty()).then_some(input));
        }
        self.rng.shuffle(&mut changed_seeds);
        self.pending_seeds.extend(changed_seeds);
        Ok(())
    }

    /// Returns the seeds in `file` for one pipeline, each with its rules and whether the pipeline fails on it.
    fn classify_seeds(&self, file: &SeedFile, pipeline_index: usize) -> Vec<(Arc<FuzzInput>, Vec<RuleName>, bool)> {
        let pipeline = &self.pipelines[pipeline_index];
        let mut seeds = Vec::new();
        for case in file.cases.iter().filter(|case| is_pipeline_applicable(pipeline, &case.func)) {
            let trace = self.failure_store.trace_case(pipeline, case);
            if trace.failure.as_ref().is_none_or(|failure| failure.kind != FailureKind::UnsupportedInput) {
                let input = FuzzInput { case: case.clone(), pipeline_index, seed_file: Some(file.name.clone()) };
                seeds.push((Arc::new(input), trace.rules, trace.failure.is_some()));
            }
        }
        // Among several pipelines, a file is for those that change one of its functions.
        if self.pipelines.len() > 1 && seeds.iter().all(|(_, rules, has_failed)| rules.is_empty() && !has_failed) {
            seeds.clear();
        }
        seeds
    }

    /// Checks cases until a limit is reached. Calls `report_progress` after each batch, and with the report of each new
    /// failure.
    pub fn run_batches(
        mut self,
        mut report_progress: impl FnMut(&Statistics, Option<&str>) -> Result<()>,
    ) -> Result<Statistics> {
        let (mut batch_size, mut stalled_attempts) = (MIN_BATCH_SIZE, 0);
        while !self.is_finished() && stalled_attempts < MAX_STALLED_ATTEMPTS {
            let progress = self.measure_progress();
            let batch = self.create_batch(batch_size)?;
            let results = map_items(&batch, self.options.jobs, |candidate| self.check_input(&candidate.input))?;
            for (candidate, result) in batch.iter().zip(results) {
                let Some(result) = result.filter(|_| !self.has_too_many_failures()) else { continue };
                if let Some(report) = self.record_result(candidate, &result)? {
                    report_progress(&self.statistics, Some(&report))?;
                }
            }
            report_progress(&self.statistics, None)?;
            stalled_attempts = if self.measure_progress() == progress { stalled_attempts + batch_size } else { 0 };
            batch_size = MAX_BATCH_SIZE.min(2 * batch_size);
        }
        Ok(self.statistics)
    }

    fn measure_progress(&self) -> u64 {
        match self.options.min_applications {
            0 => self.statistics.case_count,
            min_applications => self.statistics.measure_progress(min_applications).0,
        }
    }

    fn is_finished(&self) -> bool {
        let CampaignOptions { max_case_count, min_applications, .. } = self.options;
        self.is_cancelled()
            || self.has_too_many_failures()
            || max_case_count.is_some_and(|count| self.statistics.case_count >= count)
            || min_applications > 0 && self.statistics.list_rules_below(min_applications).is_empty()
    }

    fn is_cancelled(&self) -> bool {
        self.options.interrupted.load(Ordering::Relaxed)
            || self.options.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    fn has_too_many_failures(&self) -> bool {
        self.statistics.failure_count >= self.options.max_failure_count
    }

    /// Returns up to `size` inputs that are distinct from all earlier ones. Up to a quarter are unmodified seeds.
    fn create_batch(&mut self, size: u64) -> Result<Vec<Candidate>> {
        let seed_count = self.pending_seeds.len().min(size as usize / 4);
        let mut batch: Vec<_> =
            self.pending_seeds.drain(..seed_count).map(|input| Candidate { input, may_join_corpus: false }).collect();
        let rare_rules = self.corpus.select_rare_rules(&self.statistics, self.options.min_applications);
        let random_seeds: Vec<u64> = (seed_count as u64..size).map(|_| self.rng.u64(..)).collect();
        let create_candidate = |&seed: &u64| self.create_candidate(&rare_rules, &mut Rng::with_seed(seed));
        batch.extend(map_items(&random_seeds, self.options.jobs, create_candidate)?.into_iter().flatten());
        batch.retain(|Candidate { input, .. }| {
            self.seen_inputs.insert((input.pipeline_index, input.case.compute_fingerprint()))
        });
        let remaining_count = self.options.max_case_count.map_or(size, |count| count - self.statistics.case_count);
        batch.truncate(remaining_count.min(size) as usize);
        Ok(batch)
    }

    fn create_candidate(&self, rare_rules: &[RuleName], rng: &mut Rng) -> Option<Candidate> {
        let parent = match rng.u32(..10) {
            0 => None,
            3.. if let Some(rule) = rng.choice(rare_rules) => self.corpus.choose_input_for_rule(rule, rng),
            _ => self.corpus.choose_seed(rng),
        };
        let pipeline_index = parent.map_or_else(|| rng.usize(..self.pipelines.len()), |parent| parent.pipeline_index);
        let pipeline = &self.pipelines[pipeline_index];
        let case = match parent {
            Some(parent) => mutate_case(&parent.case, pipeline, self.targets, rng)?,
            None => self.targets.generate_case(pipeline, rng)?,
        };
        let narrowed = (rng.u32(..6) == 0).then(|| narrow_exec(&case, pipeline, rng)).flatten();
        let (may_join_corpus, seed_file) = (narrowed.is_none(), parent.and_then(|parent| parent.seed_file.clone()));
        let case = Some(narrowed.unwrap_or(case)).filter(|case| has_defined_behavior(&case.func))?;
        let input = Arc::new(FuzzInput { case, pipeline_index, seed_file });
        Some(Candidate { input, may_join_corpus })
    }

    /// Returns `None` if the campaign is cancelled.
    fn check_input(&self, input: &FuzzInput) -> Option<CheckResult> {
        let (pipeline, case) = (&self.pipelines[input.pipeline_index], &input.case);
        (!self.is_cancelled()).then(|| self.failure_store.check_case(pipeline, case, self.options.timeout))
    }

    /// Returns the report of the failure in `result`, if it has a new one.
    fn record_result(&mut self, candidate: &Candidate, result: &CheckResult) -> Result<Option<String>> {
        let input = &candidate.input;
        self.statistics.record_result(result);
        if candidate.may_join_corpus && result.trace.failure.is_none() {
            self.corpus.add_derived_input(input, &result.trace.rules, &mut self.rng);
        }
        if self.options.saves_unknown_changes {
            self.failure_store.save_unknown_changes(input, result)?;
        }
        self.failure_store.save_failure(&self.pipelines[input.pipeline_index], input, &result.trace)
    }
}
