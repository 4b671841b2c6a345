//! Coverage-guided input generation.
//!
//! A run records the inputs on which its compares and branches depend. Mutating only those satisfies a branch condition
//! or shortens a loop. Keeping only those tests new data on a known path.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::pair::ProgramPair;
use super::seed_input::SeedInput;
use crate::equivalence::interpreter::decode::program::Program;
use crate::equivalence::interpreter::hash::mix_bits;
use crate::equivalence::interpreter::inputs::Inputs;
use crate::equivalence::interpreter::path::{CompareOutcomes, CompareRecord};
use crate::equivalence::interpreter::run::{RunResult, TerminationReason};
use crate::semantics::get_constant_bits;
use crate::target::{Flag, OperandKind};
use crate::{Function, Instr, InstrId};

/// The maximum number of the functions' constants that one run uses.
const CONSTANTS_PER_RUN: usize = 12;
/// The maximum number of mutations for a compare that controls a branch. Other compares get half as many.
const MAX_MUTATIONS_PER_COMPARE: usize = 8;

/// The maximum number of tracked compares. Selecting one takes linear time.
const MAX_COMPARE_SITES: usize = 2048;
/// The weight of a run with an observable effect in the hit counts. A run without one has weight 1.
pub(super) const OBSERVABLE_HIT_WEIGHT: u32 = 8;
/// The mean number of path inputs that are mutated each time a path is reused.
const MEAN_MUTATIONS_PER_PATH: usize = 2;

/// A compare that depends on inputs.
struct CompareSite {
    /// The outcomes over all runs so far.
    outcomes: CompareOutcomes,
    /// A run that executed the compare. `record` is from that run.
    seed_input: Rc<SeedInput>,
    record: CompareRecord,
    controls_branch: bool,
    /// The number of mutations tried on `seed_input`. `failed_seed_count` counts earlier seeds on which all failed.
    mutation_count: usize,
    failed_seed_count: usize,
}

pub(crate) struct CoverageFuzzer<'a> {
    program: &'a Program<'a>,
    changed: &'a [bool],
    /// For each block, whether a changed block is reachable from it.
    reaches_change: Vec<bool>,
    constants: Vec<u32>,
    rng_state: u64,
    next_seed: u64,
    /// For each block, the weighted count of compared runs through it. `block_seeds` has one such run.
    pub hit_counts: Vec<u32>,
    block_seeds: Vec<Option<Rc<SeedInput>>>,
    /// For each block, whether any run has reached it.
    reached_blocks: Vec<bool>,
    /// For each block without hits, a run that reached it or a predecessor, and the taint of the branches that stopped
    /// it.
    frontier_seeds: Vec<Option<(Rc<SeedInput>, u64)>>,
    sites: Vec<CompareSite>,
    /// Indexed by compare and uniformity. With divergent inputs, some lane satisfies most conditions by chance, but no
    /// lane satisfies a long chain of them. That requires mutating uniform inputs, so those have a separate site.
    site_indices: FxHashMap<(InstrId, bool), usize>,
}

impl<'a> CoverageFuzzer<'a> {
    pub fn new(pair: &'a ProgramPair<'a>, changed: &'a [bool], seed: u64) -> CoverageFuzzer<'a> {
        let (program, block_count) = (&pair.before, changed.len());
        CoverageFuzzer {
            program,
            changed,
            reaches_change: find_blocks_reaching(program, changed),
            constants: iter_constant_words(program.func).chain(iter_constant_words(pair.after.func)).unique().collect(),
            rng_state: seed,
            next_seed: seed,
            hit_counts: vec![0; block_count],
            block_seeds: vec![None; block_count],
            reached_blocks: vec![false; block_count],
            frontier_seeds: vec![None; block_count],
            sites: Vec::new(),
            site_indices: FxHashMap::default(),
        }
    }

    /// Returns a pseudorandom index below `count`, or 0 if `count` is 0.
    fn generate_index(&mut self, count: usize) -> usize {
        self.rng_state = self.rng_state.wrapping_add(1);
        (mix_bits(mix_bits(self.rng_state)) % count.max(1) as u64) as usize
    }

    fn choose_item<T: Clone>(&mut self, items: &[T]) -> Option<T> {
        items.get(self.generate_index(items.len())).cloned()
    }

    /// Returns the inputs for the next seed. They usually follow the path to the block with the fewest hits.
    pub fn generate_inputs(&mut self) -> Inputs {
        let (count, mut inputs) = (self.constants.len(), Inputs::from_seed(self.next_seed));
        self.next_seed = self.next_seed.wrapping_add(1);
        for index in 0..count.min(CONSTANTS_PER_RUN) {
            let index = if count <= CONSTANTS_PER_RUN { index } else { self.generate_index(count) };
            inputs.constants.push(self.constants[index]);
        }
        // A change is observable only in the code after it, so unchanged blocks count too.
        let reached = (0..self.hit_counts.len()).filter(|&block| self.hit_counts[block] > 0);
        let least_hit_blocks = reached.min_set_by_key(|&block| {
            let has_no_effect =
                self.block_seeds[block].as_ref().is_none_or(|path_seed| !path_seed.has_observable_effect);
            (has_no_effect, (self.hit_counts[block] + OBSERVABLE_HIT_WEIGHT) * if self.changed[block] { 1 } else { 4 })
        });
        let path_seed = self.choose_item(&least_hit_blocks).and_then(|block| self.block_seeds[block].clone());
        // The known paths may all be early exits, while no run has finished on a longer path yet.
        let has_unfinished_path = self
            .reached_blocks
            .iter()
            .zip(&self.hit_counts)
            .any(|(&is_reached, &hit_count)| is_reached && hit_count == 0);
        if let Some(path_seed) = path_seed.filter(|_| self.generate_index(if has_unfinished_path { 2 } else { 6 }) != 0)
        {
            let path_inputs = path_seed.collect_path_inputs();
            let count = path_inputs.len();
            inputs.explicit_values = path_inputs
                .into_iter()
                .filter_map(|(input, value)| Some((input, vec![self.mutate_path_value(value, count)?])))
                .collect();
        }
        inputs
    }

    /// Returns the new value of one of `count` path inputs, or `None` to generate it from the seed. Most values are
    /// kept, but sizes and indices are also data, so a few are mutated.
    fn mutate_path_value(&mut self, value: u32, count: usize) -> Option<u32> {
        if self.generate_index(count + MEAN_MUTATIONS_PER_PATH) >= MEAN_MUTATIONS_PER_PATH {
            return Some(value);
        }
        let delta = 1 + self.generate_index(12) as u32;
        let candidates =
            [delta, value.wrapping_add(delta), value.wrapping_add(delta << 6), value.wrapping_add(delta << 16)];
        candidates.get(self.generate_index(candidates.len() + 1)).copied()
    }

    /// Returns inputs that may add coverage, or `None` if no mutation is left.
    pub fn generate_mutated_inputs(&mut self) -> Option<Inputs> {
        if self.generate_index(5) == 0 {
            self.mutate_for_unreached_block().or_else(|| self.mutate_for_compare())
        } else {
            self.mutate_for_compare().or_else(|| self.mutate_for_unreached_block())
        }
    }

    /// Returns true if a compare that controls a branch has had only one outcome and has mutations left.
    pub fn has_one_sided_branch(&self) -> bool {
        let has_mutations_left =
            |site: &CompareSite| site.mutation_count < MAX_MUTATIONS_PER_COMPARE && site.failed_seed_count == 0;
        self.sites.iter().any(|site| site.controls_branch && site.outcomes.is_one_sided() && has_mutations_left(site))
    }

    /// Mutates the inputs of an earlier run so that a compare may have a new outcome.
    fn mutate_for_compare(&mut self) -> Option<Inputs> {
        let has_reached_change =
            self.changed.iter().zip(&self.hit_counts).any(|(&changed, &hit_count)| changed && hit_count > 0);
        loop {
            let (changed, reaches_change) = (self.changed, &self.reaches_change);
            let compute_rank = |site: &&mut CompareSite| {
                let is_one_sided_branch = site.controls_branch && site.outcomes.is_one_sided();
                let cannot_reach_change = !has_reached_change && !reaches_change[site.record.block];
                let penalties = [!is_one_sided_branch, cannot_reach_change, !site.seed_input.has_finished];
                site.mutation_count
                    + MAX_MUTATIONS_PER_COMPARE * site.failed_seed_count
                    + 3 * penalties.into_iter().filter(|&applies| applies).count()
            };
            let is_candidate = |site: &&mut CompareSite| {
                let needs_equal_sources = (site.controls_branch || changed[site.record.block])
                    && !site.outcomes.was_equal
                    && site.failed_seed_count == 0;
                let has_missing_outcome = site.outcomes.is_one_sided() || needs_equal_sources;
                has_missing_outcome
                    && site.mutation_count
                        < if site.controls_branch { MAX_MUTATIONS_PER_COMPARE } else { MAX_MUTATIONS_PER_COMPARE / 2 }
            };
            // Ties go to the latest site, which is the deepest.
            let site = self.sites.iter_mut().rev().filter(is_candidate).min_by_key(compute_rank)?;
            let mutation = site
                .seed_input
                .generate_mutations(&site.record, site.outcomes.is_one_sided())
                .into_iter()
                .nth(site.mutation_count);
            site.mutation_count = if mutation.is_some() { site.mutation_count + 1 } else { MAX_MUTATIONS_PER_COMPARE };
            if let Some(mutation) = mutation {
                return Some(site.seed_input.apply_mutation(mutation));
            }
        }
    }

    /// Mutates the inputs of the unfinished `run` so that one of its loops may exit early.
    pub fn mutate_for_loop_exit(&mut self, inputs: &Inputs, run: &RunResult, is_retry: bool) -> Option<Inputs> {
        let program = self.program;
        let is_latch = |&block: &usize| {
            program
                .func
                .get_block(program.blocks[block].id)
                .iter_successors()
                .any(|next| program.get_layout_index(next) <= block)
        };
        let latches = run.path.reached_blocks.iter().positions(|&reached| reached).filter(is_latch);
        let taint = latches.fold(0, |combined, latch| combined | run.path.branch_taints[latch]);
        let is_loop_condition =
            |record: &&CompareRecord| record.execution_count > 1 && record.get_combined_taint() & !taint == 0;
        let exit_compare = run
            .path
            .compares
            .iter()
            .filter(is_loop_condition)
            .max_by_key(|candidate| (candidate.outcomes.is_one_sided(), candidate.execution_count))?;
        let seed_input = SeedInput::new(inputs.clone(), run, program.func.subtarget.get_wave_size());
        let mut mutations = seed_input.generate_mutations(exit_compare, true);
        mutations.truncate(if is_retry { MAX_MUTATIONS_PER_COMPARE / 2 } else { 1 });
        Some(seed_input.apply_mutation(self.choose_item(&mutations)?))
    }

    /// Mutates the inputs that kept a run from reaching a block or from finishing. They are likely to be sizes and
    /// counts, so all large values and a few of the others are replaced with small ones.
    fn mutate_for_unreached_block(&mut self) -> Option<Inputs> {
        let frontier_blocks = (0..self.hit_counts.len())
            .filter(|&block| self.hit_counts[block] == 0 && self.frontier_seeds[block].is_some());
        let (blocks_reaching_change, other_blocks): (Vec<_>, Vec<_>) =
            frontier_blocks.partition(|&block| self.reaches_change[block]);
        let frontier_blocks =
            if blocks_reaching_change.is_empty() || self.generate_index(4) == 0 && !other_blocks.is_empty() {
                other_blocks
            } else {
                blocks_reaching_change
            };
        let (seed_input, taint) =
            self.choose_item(&frontier_blocks).and_then(|block| self.frontier_seeds[block].clone())?;
        let taint = if taint == 0 || self.generate_index(6) == 0 { seed_input.branch_taint } else { taint };
        let candidates = seed_input.iter_tainted_reads(taint, usize::MAX).collect_vec();
        let chosen = self.choose_item(&candidates)?;
        let mut inputs = Inputs {
            explicit_values: seed_input
                .collect_path_inputs()
                .into_iter()
                .map(|(input, value)| (input, vec![value]))
                .collect(),
            ..seed_input.inputs.clone()
        };
        for read in &candidates {
            if read.input == chosen.input || read.value > 0xff || self.generate_index(candidates.len()) == 0 {
                let limit = self.choose_item(&[1, 2, 4, 12, 40]).unwrap_or(1);
                inputs.set_input(read.input, vec![self.generate_index(limit) as u32]);
            }
        }
        Some(inputs)
    }

    /// Returns true if `run` is the first to reach some block or to produce some outcome of a compare.
    pub fn has_new_coverage(&self, run: &RunResult) -> bool {
        let has_new_outcome = |record: &CompareRecord| {
            let site = self.site_indices.get(&record.get_key()).map(|&site_index| &self.sites[site_index]);
            site.map_or(self.sites.len() < MAX_COMPARE_SITES, |site| {
                site.compute_new_outcomes(record, run.termination == TerminationReason::Finished).is_some()
            })
        };
        let is_new_block = |block: usize| {
            if run.termination == TerminationReason::Finished {
                self.hit_counts[block] == 0
            } else {
                !self.reached_blocks[block]
            }
        };
        run.path.reached_blocks.iter().positions(|&reached| reached).any(is_new_block)
            || run.path.compares.iter().any(has_new_outcome)
    }

    /// Records a run of the original. It adds to the hit counts only if it `was_compared` to completion.
    pub fn record_run(&mut self, inputs: Inputs, run: RunResult, was_compared: bool) {
        let program = self.program;
        let seed_input = Rc::new(SeedInput::new(inputs, &run, program.func.subtarget.get_wave_size()));
        for block in run.path.reached_blocks.iter().positions(|&reached| reached) {
            self.reached_blocks[block] = true;
            self.hit_counts[block] +=
                u32::from(was_compared) * if seed_input.has_observable_effect { OBSERVABLE_HIT_WEIGHT } else { 1 };
            if !seed_input.has_finished {
                self.frontier_seeds[block] = Some((seed_input.clone(), seed_input.branch_taint));
            } else if self.block_seeds[block]
                .as_ref()
                .is_none_or(|path_seed| was_compared && seed_input.can_replace_seed(path_seed))
            {
                self.block_seeds[block] = Some(seed_input.clone());
            }
            for next in program
                .func
                .get_block(program.blocks[block].id)
                .iter_successors()
                .map(|next| program.get_layout_index(next))
            {
                // Prefer a seed whose run finished.
                if !run.path.reached_blocks[next] && (seed_input.has_finished || self.frontier_seeds[next].is_none()) {
                    self.frontier_seeds[next] = Some((seed_input.clone(), run.path.branch_taints[block]));
                }
            }
        }
        for record in run.path.compares {
            let controls_branch = record.get_combined_taint() & !run.path.branch_taints[record.block] == 0;
            let site = CompareSite {
                outcomes: record.outcomes,
                seed_input: seed_input.clone(),
                record,
                controls_branch,
                mutation_count: 0,
                failed_seed_count: 0,
            };
            if let Some(&site_index) = self.site_indices.get(&site.record.get_key()) {
                self.sites[site_index].merge_site(site);
            } else if self.sites.len() < MAX_COMPARE_SITES {
                self.site_indices.insert(site.record.get_key(), self.sites.len());
                self.sites.push(site);
            }
        }
    }
}

impl CompareSite {
    /// Switches to the seed of `new_site` if it has a new outcome, is much shorter, or allows new mutations.
    fn merge_site(&mut self, new_site: CompareSite) {
        let (seed_input, &CompareSite { outcomes, mutation_count, failed_seed_count, .. }) =
            (&new_site.seed_input, &*self);
        if let Some(outcomes) = self.compute_new_outcomes(&new_site.record, seed_input.has_finished) {
            *self = CompareSite { outcomes, ..new_site };
        } else if seed_input.has_finished && 2 * seed_input.step_count < self.seed_input.step_count {
            *self = CompareSite { outcomes, mutation_count, failed_seed_count, ..new_site };
        } else if seed_input.has_finished
            && mutation_count >= MAX_MUTATIONS_PER_COMPARE
            && seed_input.inputs.seed != self.seed_input.inputs.seed
        {
            *self = CompareSite { outcomes, failed_seed_count: failed_seed_count + 1, ..new_site };
        }
    }

    /// Returns the outcomes after merging `record`, if that is progress. Finished runs supersede unfinished ones.
    fn compute_new_outcomes(&self, record: &CompareRecord, has_finished: bool) -> Option<CompareOutcomes> {
        match (self.seed_input.has_finished, has_finished) {
            (false, true) => Some(record.outcomes),
            (true, false) => None,
            _ => Some(self.outcomes.union(record.outcomes)).filter(|&outcomes| outcomes != self.outcomes),
        }
    }
}

/// Returns, for each block, whether a `marked` block is reachable from it.
fn find_blocks_reaching(program: &Program, marked: &[bool]) -> Vec<bool> {
    let mut can_reach = marked.to_vec();
    let mut worklist = marked.iter().positions(|&marked| marked).collect_vec();
    while let Some(block) = worklist.pop() {
        for &predecessor in program.func.get_block(program.blocks[block].id).predecessors() {
            if !std::mem::replace(&mut can_reach[program.get_layout_index(predecessor)], true) {
                worklist.push(program.get_layout_index(predecessor));
            }
        }
    }
    can_reach
}

/// Returns the low and high words of the constant source operands of `func`.
fn iter_constant_words(func: &Function) -> impl Iterator<Item = u32> {
    let is_field = |instr: Instr, index: usize| {
        let kind = instr.get_desc().get_operand_info(index).map(|info| info.get_kind());
        matches!(kind, None | Some(OperandKind::Modifiers))
            || kind == Some(OperandKind::Imm) && !instr.has_property(Flag::Sopk)
    };
    let iter_instr_constants = move |instr| {
        let operands = Instr::operands(instr).iter().enumerate().filter(move |(index, _)| !is_field(instr, *index));
        operands.filter_map(|(_, operand)| get_constant_bits(func, *operand))
    };
    func.iter_all_instrs().flat_map(iter_instr_constants).flat_map(|value| [value as u32, (value >> 32) as u32])
}
