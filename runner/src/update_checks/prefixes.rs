//! Selecting the prefixes for the checks of a function.

use itertools::Itertools;

/// The prefixes of each RUN line.
pub struct PrefixTable<'a> {
    /// For each RUN line, its prefixes with the indices of all RUN lines that use them, in order of preference.
    by_run: Vec<Vec<(&'a str, Vec<usize>)>>,
}

/// Two RUN lines that cannot share `prefix`, and that no other prefix distinguishes.
pub struct PrefixConflict<'a> {
    pub runs: [usize; 2],
    pub prefix: &'a str,
    /// The member of `runs` that gets no checks.
    pub unchecked_run: usize,
}

impl<'a> PrefixTable<'a> {
    /// A RUN line prefers its most widely used prefix if `prefers_shared`, and otherwise its first one.
    pub fn new(runs: &[Vec<&'a str>], prefers_shared: bool) -> Self {
        let with_users = |prefix: &&'a str| (*prefix, runs.iter().positions(|run| run.contains(prefix)).collect_vec());
        let sort_prefixes = |run: &Vec<&'a str>| {
            run.iter()
                .map(with_users)
                .sorted_by_key(|(_, users)| prefers_shared.then_some(std::cmp::Reverse(users.len())))
                .collect()
        };
        Self { by_run: runs.iter().map(sort_prefixes).collect() }
    }

    /// Selects prefixes so that each RUN line with an output uses exactly one. Returns each selected prefix with the
    /// index of a RUN line that uses it, and a conflict for each RUN line for which no prefix can be selected.
    pub fn select_prefixes(
        &self,
        outputs: &[Option<impl PartialEq>],
    ) -> (Vec<(&'a str, usize)>, Vec<PrefixConflict<'a>>) {
        let mut covered = vec![false; outputs.len()];
        let (mut selected, mut conflicts) = (Vec::new(), Vec::new());
        for (run, prefixes) in self.by_run.iter().enumerate() {
            if covered[run] || outputs[run].is_none() {
                continue;
            }
            let mut conflict = None;
            for (prefix, users) in prefixes {
                let differing = users.iter().find(|&&user| outputs[user] != outputs[run]);
                let Some(&other) = differing.or_else(|| users.iter().find(|&&user| covered[user])) else {
                    users.iter().for_each(|&user| covered[user] = true);
                    selected.push((*prefix, run));
                    break;
                };
                conflict = Some(PrefixConflict { runs: [run.min(other), run.max(other)], prefix, unchecked_run: run });
            }
            conflicts.extend(conflict.filter(|_| !covered[run]));
        }
        (selected, conflicts)
    }
}
