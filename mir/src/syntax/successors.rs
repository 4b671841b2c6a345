//! Inference of the successors and branch probabilities that MIR may omit.

use itertools::Itertools;

use crate::ir::fill_unknown_probabilities;
use crate::{BlockId, Function, PROBABILITY_ONE, Successor};

/// Returns the blocks that the non-PHI instructions of `block` refer to, followed by its fallthrough successor.
pub(super) fn infer_successors(func: &Function, block: BlockId) -> Vec<BlockId> {
    let operands = func.iter_instrs(block).filter(|instr| !instr.opcode().is_phi()).flat_map(|instr| instr.operands());
    let next = func.get_next_block(block).filter(|_| func.can_fall_through(block));
    operands.filter_map(|operand| operand.as_block()).chain(next).unique().collect()
}

/// Scales the probabilities of `edges` so that they sum to one, with llc's rounding.
pub(super) fn normalize_probabilities(edges: &mut [Successor]) {
    let had_unknown = edges.iter().any(|edge| edge.probability.is_none());
    fill_unknown_probabilities(edges);
    let (edge_count, total) =
        (edges.len() as u64, edges.iter().filter_map(|edge| edge.probability).map(u64::from).sum::<u64>());
    if !had_unknown || total > PROBABILITY_ONE.into() {
        for edge in edges {
            let (numerator, denominator) =
                if total == 0 { (1, edge_count) } else { (edge.probability.unwrap_or(0).into(), total) };
            edge.probability = Some(((numerator * u64::from(PROBABILITY_ONE) + denominator / 2) / denominator) as u32);
        }
    }
}
