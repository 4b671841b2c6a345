//! Delta debugging: applies an edit to a range of items, and halves the range if the result is not interesting.

/// Decides which candidates still have the failure.
pub trait Oracle<State> {
    /// Returns the number of candidates that it can test at the same time.
    fn get_batch_size(&self) -> usize;

    /// Returns whether each of `candidates` is interesting, or `None` to stop the search. The first interesting one
    /// becomes the current state.
    fn test_candidates(&mut self, candidates: &[State]) -> Option<Vec<bool>>;
}

/// Applies `edit` to as many of `items` as `oracle` accepts, last items first. `edit` returns `None` if it changes
/// nothing. Returns `None` if the oracle stops the search.
pub fn reduce_items<State, Item>(
    state: &mut State,
    items: &[Item],
    edit: impl Fn(&State, &[Item]) -> Option<State>,
    oracle: &mut dyn Oracle<State>,
) -> Option<()> {
    let mut pending_ranges = vec![items];
    loop {
        let edits = std::iter::from_fn(|| pending_ranges.pop()).filter_map(|range| Some((range, edit(state, range)?)));
        let (ranges, candidates): (Vec<_>, Vec<_>) = edits.take(oracle.get_batch_size()).unzip();
        if candidates.is_empty() {
            return Some(());
        }
        let results = oracle.test_candidates(&candidates)?;
        let accepted_index = results.iter().position(|&is_interesting| is_interesting);
        for (index, (range, candidate)) in ranges.into_iter().zip(candidates).enumerate().rev() {
            if Some(index) == accepted_index {
                *state = candidate;
            } else if results[index] {
                // It must be tested again, together with the accepted edit.
                pending_ranges.push(range);
            } else if range.len() > 1 {
                let (first_half, second_half) = range.split_at(range.len() / 2);
                pending_ranges.extend([first_half, second_half]);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Accepts a list that has 7, and 100 or 900.
    struct ListOracle {
        batch_size: usize,
        test_count: usize,
    }

    impl Oracle<Vec<u32>> for ListOracle {
        fn get_batch_size(&self) -> usize {
            self.batch_size
        }

        fn test_candidates(&mut self, candidates: &[Vec<u32>]) -> Option<Vec<bool>> {
            self.test_count += candidates.len();
            let is_interesting = |list: &Vec<u32>| list.contains(&7) && (list.contains(&100) || list.contains(&900));
            Some(candidates.iter().map(is_interesting).collect())
        }
    }

    #[test]
    fn finds_minimal_list_in_logarithmic_test_count() {
        for batch_size in [1, 2, 8] {
            let (mut list, mut oracle) = (Vec::from_iter(0..1024), ListOracle { batch_size, test_count: 0 });
            let remove_items = |list: &Vec<u32>, removed: &[u32]| {
                Some(list.iter().copied().filter(|item| !removed.contains(item)).collect())
            };
            reduce_items(&mut list, &Vec::from_iter(0..1024), remove_items, &mut oracle).unwrap();
            assert!(matches!(list[..], [7, 100 | 900]), "{list:?}");
            assert!(oracle.test_count < 80, "{} tests", oracle.test_count);
        }
    }
}
