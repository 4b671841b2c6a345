//! The effects that pipeline items have on each other.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::results::PassPairStats;
use super::search::{ScoredOrder, Search};
use super::search_space::Order;

impl Search<'_> {
    /// Returns the number of functions that each item has changed, and the statistics of each pair of items.
    pub(super) fn compute_interactions(&self) -> (Vec<usize>, Vec<Vec<PassPairStats>>) {
        let item_count = self.eval_context.search_space.items.len();
        let (mut changed_function_counts, mut pairs) =
            (vec![0; item_count], vec![vec![PassPairStats::default(); item_count]; item_count]);
        for interactions in self.corpus.iter_graphs().map(|graph| graph.compute_interactions()) {
            let get_bit = |set: u64, item: usize| (set >> item & 1) as usize;
            for (first, row) in pairs.iter_mut().enumerate() {
                changed_function_counts[first] += get_bit(interactions.changed_mask, first);
                for (second, pair) in row.iter_mut().enumerate() {
                    pair.compared_count += get_bit(interactions.compared_masks[first], second);
                    pair.enabled_count += get_bit(interactions.enabled_masks[first], second);
                    pair.blocked_count += get_bit(interactions.blocked_masks[first], second);
                }
            }
        }
        let is_no_op = |item: u8| changed_function_counts[usize::from(item)] == 0;
        let deltas = collect_swap_deltas(&self.scored_orders, is_no_op);
        for (first, second) in (0..item_count as u8).cartesian_product(0..item_count as u8) {
            let [row, column] = [first, second].map(usize::from);
            let mean = deltas.get(&[first, second]).map(|deltas| deltas.iter().sum::<f64>() / deltas.len() as f64);
            // An item that changed nothing either before or after the other.
            let is_inert =
                |item: u8, other: u8| is_no_op(item) && pairs[usize::from(other)][usize::from(item)].compared_count > 0;
            let has_no_effect = is_inert(first, second) || is_inert(second, first);
            pairs[row][column].mean_cost_delta = mean.or(has_no_effect.then_some(0.0));
        }
        (changed_function_counts, pairs)
    }
}

/// For each pair of adjacent items in an order, returns the cost of that order minus its cost with the two swapped, if
/// both were evaluated. Unlike a mean over all orders, this does not depend on which others a search chose.
fn collect_swap_deltas(scored_orders: &[ScoredOrder], is_no_op: impl Fn(u8) -> bool) -> FxHashMap<[u8; 2], Vec<f64>> {
    let remove_no_ops = |order: &Order| order.iter().copied().filter(|&item| !is_no_op(item)).collect_vec();
    let costs: FxHashMap<Order, f64> = scored_orders
        .iter()
        .map(|scored_order| (remove_no_ops(&scored_order.order), scored_order.cost as f64))
        .collect();
    let mut deltas = FxHashMap::<_, Vec<_>>::default();
    for (order, cost) in &costs {
        let mut swapped = order.clone();
        for (index, &pair) in order.array_windows().enumerate() {
            swapped.swap(index, index + 1);
            if let Some(swapped_cost) = costs.get(&swapped) {
                deltas.entry(pair).or_default().push(cost - swapped_cost);
            }
            swapped.swap(index, index + 1);
        }
    }
    deltas
}
