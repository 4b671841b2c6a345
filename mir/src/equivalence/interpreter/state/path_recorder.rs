//! Recording of the [`ExecutionPath`] of a run.

use rustc_hash::FxHashMap;

use super::input_source::InputSource;
use crate::equivalence::interpreter::path::{CompareOutcomes, CompareRecord, ExecutionPath};
use crate::equivalence::interpreter::sources::{Sources, get_lane_sources, has_uniform_sources};
use crate::equivalence::interpreter::word::{Shadow, Word, find_first_lane};
use crate::semantics::Operation;
use crate::{Instr, InstrId};

pub(crate) struct PathRecorder<'a> {
    inputs: &'a InputSource<'a>,
    path: ExecutionPath,
    /// The layout index of the current block.
    block_index: usize,
    /// The index of each compare in [`ExecutionPath::compares`].
    compare_indices: FxHashMap<InstrId, usize>,
}

impl<'a> PathRecorder<'a> {
    pub fn new(inputs: &'a InputSource<'a>, block_count: usize) -> Self {
        let path = ExecutionPath {
            reached_blocks: vec![false; block_count],
            branch_taints: vec![0; block_count],
            compares: Vec::new(),
        };
        Self { inputs, path, block_index: 0, compare_indices: FxHashMap::default() }
    }

    pub fn enter_block(&mut self, block_index: usize) {
        self.block_index = block_index;
    }

    /// Marks the current block as reached if `exec` has an active lane.
    #[inline]
    pub fn record_exec(&mut self, exec: u64) {
        self.path.reached_blocks[self.block_index] |= exec != 0;
    }

    /// Records that a branch condition of the current block depends on the inputs in `taint`.
    pub fn record_branch_taint(&mut self, taint: u64) {
        self.path.branch_taints[self.block_index] |= taint;
    }

    /// Records the outcomes of the compare `instr` in the lanes of `exec`.
    pub fn record_compare(&mut self, instr: Instr, operation: &Operation, sources: &Sources, result: &Word, exec: u64) {
        let (true_lanes, count) = (result.compute_nonzero_lanes(), self.path.compares.len());
        let find_unequal_lanes = |(a, b): (&Word, &Word)| a.zip_lanes(b, |a, b| a ^ b).compute_nonzero_lanes();
        let unequal_lanes =
            sources[0].iter().zip(&sources[1]).map(find_unequal_lanes).fold(0, |all, lanes| all | lanes);
        let has_active_lane = |lanes: u64| lanes & exec != 0;
        let outcomes = CompareOutcomes {
            was_true: has_active_lane(true_lanes),
            was_false: has_active_lane(!true_lanes),
            was_equal: has_active_lane(!unequal_lanes),
        };
        if let Some(record) = self.path.compares.get_mut(*self.compare_indices.entry(instr.id).or_insert(count)) {
            (record.execution_count, record.outcomes) = (record.execution_count + 1, record.outcomes.union(outcomes));
            return;
        }
        let [a, b, _] = get_lane_sources(sources, find_first_lane(exec));
        self.path.compares.push(CompareRecord {
            instr: instr.id,
            block: self.block_index,
            operation: *operation,
            values: [a as u64, b as u64],
            taints: [0, 1].map(|side| Shadow::from_words(&sources[side]).taint),
            is_uniform: has_uniform_sources(sources),
            read_input_count: self.inputs.count_reads(),
            execution_count: 1,
            outcomes,
        });
    }

    pub fn into_path(self) -> ExecutionPath {
        self.path
    }
}
