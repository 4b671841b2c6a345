//! Block frequencies, estimated from branch probabilities.

use slotmap::SecondaryMap;

use super::{LoopInfo, compute_reverse_post_order};
use crate::{BlockId, Function, PROBABILITY_ONE};

/// The trip count that is assumed for an infinite loop, as in LLVM.
const MAX_TRIP_COUNT: f64 = 4096.0;

/// The expected execution count of each block per function call. Back edges of irreducible cycles are ignored.
pub struct BlockFrequencies(SecondaryMap<BlockId, f64>);

/// A loop, collapsed to one node of its parent.
#[derive(Default)]
struct LoopSummary {
    trip_count: f64,
    /// The exit blocks, each with its probability.
    exits: Vec<(BlockId, f64)>,
}

fn collect_edge_probabilities(func: &Function, block: BlockId) -> Vec<(BlockId, f64)> {
    let edges = func.get_block(block).get_edges();
    let uniform_probability = 1.0 / edges.len() as f64;
    edges
        .iter()
        .map(|edge| {
            (
                edge.block,
                edge.probability
                    .map_or(uniform_probability, |numerator| f64::from(numerator) / f64::from(PROBABILITY_ONE)),
            )
        })
        .collect()
}

impl BlockFrequencies {
    /// Distributes mass within each loop, innermost first, and then scales each loop by its trip count and its parent's
    /// frequency.
    pub fn compute(func: &Function, loops: &LoopInfo) -> BlockFrequencies {
        let order = compute_reverse_post_order(func);
        let is_header = |block| loops.is_loop_header(block);
        // The header represents its loop as a member of the parent loop.
        let parent =
            |block| if is_header(block) { loops.get_parent_loop(block) } else { loops.get_innermost_loop(block) };
        let mut members = rustc_hash::FxHashMap::<Option<BlockId>, Vec<BlockId>>::default();
        order.iter().for_each(|&block| members.entry(parent(block)).or_default().push(block));

        // The execution count of each block per iteration of its parent.
        let mut masses: SecondaryMap<BlockId, f64> = func.iter_blocks().map(|block| (block, 0.0)).collect();
        masses.extend(func.get_entry_block().map(|entry| (entry, 1.0)));
        let mut summaries = SecondaryMap::<BlockId, LoopSummary>::new();
        for header in order.iter().rev().copied().filter(|&block| is_header(block)).map(Some).chain([None]) {
            let (mut back_edge_mass, mut exits) = (0.0, Vec::new());
            for block in header.into_iter().chain(members.remove(&header).unwrap_or_default()) {
                let mass = if Some(block) == header { 1.0 } else { masses[block] };
                let inner = summaries.get_mut(block).map(|inner| std::mem::take(&mut inner.exits));
                for (to, probability) in inner.unwrap_or_else(|| collect_edge_probabilities(func, block)) {
                    match mass * probability {
                        flow if Some(to) == header => back_edge_mass += flow,
                        flow if parent(to) == header => masses[to] += flow,
                        flow => exits.push((to, flow)),
                    }
                }
            }
            let trip_count = 1.0 / f64::max(1.0 - back_edge_mass, 1.0 / MAX_TRIP_COUNT);
            exits.iter_mut().for_each(|exit| exit.1 *= trip_count);
            summaries.extend(header.map(|header| (header, LoopSummary { trip_count, exits })));
        }
        for block in order {
            let outer = parent(block).map_or(1.0, |header| masses[header]);
            masses[block] *= outer * summaries.get(block).map_or(1.0, |summary| summary.trip_count);
        }
        BlockFrequencies(masses)
    }

    /// Returns true if frequency `lhs` is greater than `rhs` by more than a rounding error.
    pub fn is_greater(lhs: f64, rhs: f64) -> bool {
        lhs > rhs * (1.0 + 1e-9)
    }

    /// Returns the frequency of `block`, which is 0 if it is unreachable.
    pub fn get_block_frequency(&self, block: BlockId) -> f64 {
        self.0[block]
    }
}
