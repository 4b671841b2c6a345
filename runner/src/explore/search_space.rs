//! The search space: the pipeline items, and their valid orders.

use anyhow::{Result, ensure};
use fastrand::Rng;
use itertools::Itertools;
use mir::Function;
use passes::{OrderCheck, Pass, Pipeline, Registry, Step};

/// The unit of reordering: a pass, a named pipeline or a group.
pub struct PipelineItem {
    pub name: String,
    pub pipeline: Pipeline,
}

/// A sequence of indices into [`SearchSpace::items`].
pub type Order = Vec<u8>;

/// A set of items must fit in a `u64` mask.
const MAX_ITEMS: usize = 64;

/// The named pipeline whose passes are always reordered separately.
const LLC_SSA: &str = "llc-ssa";

/// The items, and the orders specified on the command line.
#[derive(Default)]
pub struct SearchSpace {
    pub items: Vec<PipelineItem>,
    pub explicit_orders: Vec<Order>,
    /// Whether every order is wrapped in `fixpoint(...)`.
    pub is_fixpoint: bool,
    initial_check: OrderCheck,
}

impl SearchSpace {
    /// Adds the baseline order `text`. If it is a single named pipeline or group, its steps become the items.
    pub fn add_expanded_order(&mut self, text: &str, registry: &Registry) -> Result<()> {
        let items = Pipeline::parse_items(text, registry)?;
        if let [(item_text, _)] = items[..] {
            if let Some(named) = registry.pipelines().iter().find(|pipeline| pipeline.name == item_text) {
                return self.add_expanded_order(named.passes, registry);
            }
            if let Some((group, group_body)) = item_text.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
                if group.trim() == "fixpoint" {
                    // If the loop is valid, no step invalidates a property that another requires, in any order.
                    Pipeline::parse_passes(text, registry)?;
                    self.is_fixpoint = true;
                }
                return self.add_expanded_order(group_body, registry);
            }
        }
        let expand_item = |(name, pipeline): &(&str, Pipeline)| match *name {
            LLC_SSA => pipeline.collect_passes().iter().map(|pass| pass.name).join(","),
            _ => name.to_string(),
        };
        self.add_order(&items.iter().map(expand_item).join(","), registry)
    }

    /// Returns the first pass of llc's SSA optimizations, if the items contain any other pass of those.
    pub fn find_replaced_llc_pass(&self, registry: &Registry) -> Option<&'static str> {
        let pipeline = Pipeline::parse_passes(LLC_SSA, registry).ok()?;
        let names = pipeline.collect_passes().iter().map(|pass| pass.name).collect_vec();
        let passes = self.items.iter().flat_map(|item| item.pipeline.collect_passes());
        passes
            .map(|pass| pass.get_llc_name().unwrap_or(pass.name))
            .any(|name| name != names[0] && names.contains(&name))
            .then_some(names[0])
    }

    /// Adds the order `text`, with one item per top-level step.
    pub fn add_order(&mut self, text: &str, registry: &Registry) -> Result<()> {
        let mut order = Order::new();
        for (name, pipeline) in Pipeline::parse_items(text, registry)? {
            let name: String = name.split_whitespace().collect();
            if pipeline.steps().is_empty() {
                continue;
            }
            let index = self.items.iter().position(|item| item.name == name).unwrap_or_else(|| {
                self.items.push(PipelineItem { name, pipeline });
                self.items.len() - 1
            });
            ensure!(index.max(order.len()) < MAX_ITEMS, "explore supports at most {MAX_ITEMS} passes");
            order.push(index as u8);
        }
        self.explicit_orders.push(order);
        Ok(())
    }

    /// Initializes order validation with the properties of the input `functions`.
    pub fn set_initial_properties<'f>(&mut self, functions: impl IntoIterator<Item = &'f Function>) {
        let passes: Vec<&Pass> = self.items.iter().flat_map(|item| item.pipeline.collect_passes()).collect();
        self.initial_check = OrderCheck::from_functions(functions, &passes);
    }

    pub fn get_item(&self, index: u8) -> &PipelineItem {
        &self.items[usize::from(index)]
    }

    pub fn needs_llc(&self) -> bool {
        self.items.iter().any(|item| item.pipeline.requires_llc())
    }

    /// Formats `order` as a value of `-passes=`.
    pub fn format_order(&self, order: &[u8]) -> String {
        let names = order.iter().map(|&index| &self.get_item(index).name).join(",");
        match order {
            [] => "none".to_owned(),
            _ if self.is_fixpoint => format!("fixpoint({names})"),
            _ => names,
        }
    }

    /// Builds the pipeline that `-passes=` would run for `order`.
    pub fn build_pipeline(&self, order: &[u8]) -> Pipeline {
        let single_iteration = order.iter().flat_map(|&index| self.get_item(index).pipeline.steps()).cloned().collect();
        if self.is_fixpoint { Pipeline::from_iter([Step::Fixpoint(single_iteration)]) } else { single_iteration }
    }

    /// Returns the reason as an error if `order` violates the requirements of a pass.
    pub fn validate_order(&self, order: &[u8]) -> Result<(), String> {
        let mut check = self.initial_check.clone();
        order.iter().try_for_each(|&index| check.add_pipeline(&self.get_item(index).pipeline))
    }

    /// Returns the first `limit` valid permutations of `order`. Those with a common prefix are adjacent.
    pub fn list_permutations(&self, order: &[u8], limit: usize) -> Vec<Order> {
        let mut permutations = Vec::new();
        self.collect_permutations(&mut Order::new(), order, &self.initial_check, limit, &mut permutations);
        permutations
    }

    fn collect_permutations(
        &self,
        prefix: &mut Order,
        remaining_items: &[u8],
        check: &OrderCheck,
        limit: usize,
        permutations: &mut Vec<Order>,
    ) {
        if remaining_items.is_empty() {
            permutations.push(prefix.clone());
        }
        let check_next_item = |check: &OrderCheck, index: u8| {
            let mut check = check.clone();
            check.add_pipeline(&self.get_item(index).pipeline).ok().map(|()| check)
        };
        for (position, &index) in remaining_items.iter().enumerate().unique_by(|choice| *choice.1) {
            let Some(next) = check_next_item(check, index).filter(|_| permutations.len() < limit) else { continue };
            let remaining_items = [&remaining_items[..position], &remaining_items[position + 1..]].concat();
            // An invalidated property is never restored, so prune this prefix if it excludes a remaining item.
            if remaining_items.iter().all(|&other| next.can_run_later(&self.get_item(other).pipeline)) {
                prefix.push(index);
                self.collect_permutations(prefix, &remaining_items, &next, limit, permutations);
                prefix.pop();
            }
        }
    }

    /// Returns a random mutation of `order`, which may be invalid. Only optional items are inserted or removed.
    pub fn mutate_order(&self, order: &[u8], max_length: usize, rng: &mut Rng) -> Order {
        let mut order = order.to_vec();
        let is_optional =
            |index: u8| self.get_item(index).pipeline.collect_passes().iter().all(|pass| pass.is_optional);
        loop {
            let (source_index, target_index) = (rng.usize(..order.len().max(1)), rng.usize(..order.len().max(1)));
            let new_item = rng.u8(..self.items.len() as u8);
            match rng.u8(..8) {
                0..2 if order.len() < max_length && is_optional(new_item) => {
                    order.insert(rng.usize(..=order.len()), new_item)
                }
                _ if order.is_empty() => {}
                2..4 if is_optional(order[source_index]) => drop(order.remove(source_index)),
                4 => order.swap(source_index, target_index),
                5 => order[source_index.min(target_index)..=source_index.max(target_index)].reverse(),
                _ => {
                    let moved = order.remove(source_index);
                    order.insert(target_index, moved);
                }
            }
            if rng.bool() {
                return order;
            }
        }
    }
}
