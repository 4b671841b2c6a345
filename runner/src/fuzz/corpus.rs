//! The functions to mutate, grouped by the rules that apply to them, and the choice among them.

use std::collections::BTreeMap;
use std::sync::Arc;

use fastrand::Rng;

use super::case::Case;
use super::statistics::Statistics;
use super::trace::RuleName;

/// The maximum number of mutants and generated functions that are kept for one rule.
const MAX_DERIVED_INPUTS: usize = 48;

/// The maximum size of such a function. A larger one is slow to prove, and few of its mutations affect the rule.
const MAX_DERIVED_INSTRS: usize = 40;

/// A case with the pipeline to run on it.
pub(super) struct FuzzInput {
    pub case: Case,
    pub pipeline_index: usize,
    /// The seed file that the case derives from, or `None` for a generated function.
    pub seed_file: Option<Arc<str>>,
}

#[derive(Default)]
struct RuleInputs {
    seeds: Vec<Arc<FuzzInput>>,
    derived: Vec<Arc<FuzzInput>>,
}

#[derive(Default)]
pub(super) struct Corpus {
    /// All seeds, including those that a guard rejects.
    seeds: Vec<Arc<FuzzInput>>,
    inputs_by_rule: BTreeMap<RuleName, RuleInputs>,
}

impl Corpus {
    /// Adds the seed `input`, to which `rules` apply.
    pub fn add_seed(&mut self, input: &Arc<FuzzInput>, rules: &[RuleName]) {
        self.seeds.push(input.clone());
        rules.iter().for_each(|&rule| self.inputs_by_rule.entry(rule).or_default().seeds.push(input.clone()));
    }

    /// Adds the mutant or generated function `input`, to which `rules` apply. It may evict a random earlier one.
    pub fn add_derived_input(&mut self, input: &Arc<FuzzInput>, rules: &[RuleName], rng: &mut Rng) {
        for &rule in rules {
            let RuleInputs { seeds, derived } = self.inputs_by_rule.entry(rule).or_default();
            let smallest_size = seeds.iter().chain(&*derived).map(|other| other.case.func.count_instrs()).min();
            if smallest_size.is_some_and(|size| input.case.func.count_instrs() > size.max(MAX_DERIVED_INSTRS)) {
                continue;
            }
            if derived.len() == MAX_DERIVED_INPUTS {
                derived.swap_remove(rng.usize(..MAX_DERIVED_INPUTS));
            }
            derived.push(input.clone());
        }
    }

    pub fn choose_seed(&self, rng: &mut Rng) -> Option<&FuzzInput> {
        rng.choice(&self.seeds).map(|input| &**input)
    }

    /// Returns the rules to aim for: those below `min_applications` if there are any, and otherwise the less frequently
    /// applied half. It includes only rules that have an input.
    pub fn select_rare_rules(&self, statistics: &Statistics, min_applications: u64) -> Vec<RuleName> {
        let mut rules: Vec<_> =
            self.inputs_by_rule.keys().copied().filter(|rule| statistics.is_tracked(rule)).collect();
        rules.sort_by_key(|rule| statistics.get_application_count(rule));
        match rules.partition_point(|rule| statistics.get_application_count(rule) < min_applications) {
            0 => rules.truncate(rules.len().div_ceil(2)),
            count => rules.truncate(count),
        }
        rules
    }

    /// Returns a random input to which `rule` applies. Half of the choices are seeds, which limits the drift from them.
    pub fn choose_input_for_rule(&self, rule: &RuleName, rng: &mut Rng) -> Option<&FuzzInput> {
        let RuleInputs { seeds, derived } = self.inputs_by_rule.get(rule)?;
        let inputs = if derived.is_empty() || !seeds.is_empty() && rng.bool() { seeds } else { derived };
        rng.choice(inputs).map(|input| &**input)
    }
}
