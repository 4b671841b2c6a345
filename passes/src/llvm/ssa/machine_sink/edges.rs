//! Selects the critical edges to split, so that the next round can sink instructions into the new blocks.

use itertools::Itertools;
use mir::analysis::Analyses;
use mir::target::{Flag, op};
use mir::{BlockId, Function, Instr, PROBABILITY_ONE, Reg};
use rustc_hash::{FxHashMap, FxHashSet};

use super::target::SinkTarget;
use crate::Context;
use crate::utils::branches::SplittableEdge;

/// The probability up to which an edge is split even for one cheap instruction, as in llc.
const MAX_COLD_PROBABILITY: u32 = (PROBABILITY_ONE as f64 * 0.4) as u32 + 1;

/// The maximum number of copies that are followed to a value.
const MAX_COPY_DEPTH: usize = 16;

/// The maximum number of predecessors of the target of a split edge. A split takes time proportional to that number.
const MAX_PREDECESSORS: usize = 1024;

/// The requests of one round.
#[derive(Default)]
pub(super) struct SplitRequests {
    accepted: Vec<(BlockId, BlockId)>,
    considered: FxHashSet<(BlockId, BlockId)>,
    /// For each value and target, the first block that has a cheap instruction to sink there.
    first_sources: FxHashMap<(Reg, BlockId), BlockId>,
}

impl SplitRequests {
    /// Requests a split of the edge from the block of `instr` to `target`, if it is legal and profitable.
    pub(super) fn request_split(&mut self, instr: Instr, target: SinkTarget, analyses: &Analyses) {
        let (func, from, to) = (instr.func, instr.get_block(), target.block);
        let is_expensive = !self.considered.insert((from, to)) || !instr.has_property(Flag::CheapAsMove);
        // Sinking one value along two edges is worth both splits.
        let mut values = instr.iter_defs().filter(|_| !is_expensive).map(|def| find_copy_source(func, def.reg));
        let other_source = values.find_map(|value| {
            let first = self.first_sources.get(&(value, to)).copied();
            self.first_sources.entry((value, to)).or_insert(from);
            first
        });
        let sources = std::iter::once(from).chain(other_source);
        if (is_expensive || other_source.is_some() || is_cold_edge(func, from, to) || blocks_local_def(instr))
            && sources.clone().all(|source| can_sink_into_edge(func, analyses, source, target))
        {
            self.accepted.extend(sources.map(|source| (source, to)));
        }
    }

    pub(super) fn split_edges(self, func: &mut Function, context: &mut Context) {
        for (from, to) in self.accepted.into_iter().unique() {
            if let Some(edge) = SplittableEdge::find(func, from, to).filter(|_| context.fire("split-edge")) {
                edge.split(func);
            }
        }
    }
}

fn find_copy_source(func: &Function, reg: Reg) -> Reg {
    let get_source = |reg: &Reg| {
        let def =
            func.get_vreg_def(reg.as_vreg()?).filter(|def| matches!(def.opcode(), op::COPY | op::SUBREG_TO_REG))?;
        Some(def.iter_uses().next()?.reg)
    };
    std::iter::successors(Some(reg), get_source).take(MAX_COPY_DEPTH).last().unwrap_or(reg)
}

fn is_cold_edge(func: &Function, from: BlockId, to: BlockId) -> bool {
    let edges = func.get_block(from).get_edges();
    let uniform_probability = PROBABILITY_ONE / edges.len() as u32;
    edges.iter().any(|edge| edge.block == to && edge.probability.unwrap_or(uniform_probability) <= MAX_COLD_PROBABILITY)
}

/// Returns true if `instr` is the only user of a def in its block, which could sink with it.
fn blocks_local_def(instr: Instr) -> bool {
    let func = instr.func;
    let sources =
        instr.iter_uses().filter_map(|source| source.reg.as_vreg()).filter(|&vreg| func.count_uses(vreg) == 1);
    sources.filter_map(|vreg| func.get_vreg_def(vreg)).any(|def| def.get_block() == instr.get_block())
}

/// Returns true if the edge from `from` to `target` is not a back edge, and a block on it would dominate the uses.
fn can_sink_into_edge(func: &Function, analyses: &Analyses, from: BlockId, target: SinkTarget) -> bool {
    let (to, dominators) = (target.block, analyses.get_dominators(func));
    let mut predecessors = func.get_block(to).predecessors().iter();
    predecessors.len() <= MAX_PREDECESSORS
        && func.has_edge(from, to)
        && analyses.get_loops(func).get_innermost_loop(from) != Some(to)
        && (target.is_for_edge || predecessors.all(|&other| other == from || dominators.dominates_block(to, other)))
}
