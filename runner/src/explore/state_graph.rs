//! The states of one function, with an edge for each pipeline item that has run in a state.
//!
//! Most passes are no-ops in most states, and many orders converge, so a few dozen states often represent thousands
//! of orders. A state stores a fingerprint, a cost and its edges; only some states also have a cached function.

use itertools::Itertools;
use mir::Function;
use rustc_hash::FxHashMap;

/// The index of a state.
pub type StateId = u32;

/// The state of the input function.
pub const INITIAL_STATE: StateId = 0;

/// The fingerprint of a function after an item, and the number of rewrites.
pub type ItemOutput = (u64, u64);

/// The effect of one item in one state.
#[derive(Clone, Copy)]
struct Edge {
    to: StateId,
    rewrite_count: u64,
}

/// Bit masks of items, indexed by item.
#[derive(Clone)]
pub struct PassInteractions {
    /// The items that have changed the function.
    pub changed_mask: u64,
    /// For each item A, the items that ran both immediately after A and in its position.
    pub compared_masks: Vec<u64>,
    /// For each item A, the items that made more rewrites immediately after A than immediately before it.
    pub enabled_masks: Vec<u64>,
    /// For each item A, the items that made fewer rewrites immediately after A than immediately before it.
    pub blocked_masks: Vec<u64>,
}

pub struct StateGraph {
    pub original: Function,
    item_count: usize,
    by_fingerprint: FxHashMap<u64, StateId>,
    /// The fingerprint of each state and, once computed, its cost.
    states: Vec<(u64, Option<u64>)>,
    /// A row-major matrix with `item_count` entries per state.
    edges: Vec<Option<Edge>>,
    /// An LRU cache of the functions of states, each with the `clock` value of its last use.
    function_cache: FxHashMap<StateId, (u64, Function)>,
    clock: u64,
    /// The interactions observed in evicted states.
    evicted_interactions: PassInteractions,
}

impl StateGraph {
    pub fn new(original: Function, item_count: usize) -> StateGraph {
        let evicted_interactions = PassInteractions {
            changed_mask: 0,
            compared_masks: vec![0; item_count],
            enabled_masks: vec![0; item_count],
            blocked_masks: vec![0; item_count],
        };
        let (by_fingerprint, states, edges, function_cache) = Default::default();
        let mut graph = StateGraph {
            original,
            item_count,
            by_fingerprint,
            states,
            edges,
            function_cache,
            clock: 0,
            evicted_interactions,
        };
        graph.intern_state(graph.original.compute_fingerprint());
        graph
    }

    fn intern_state(&mut self, fingerprint: u64) -> StateId {
        *self.by_fingerprint.entry(fingerprint).or_insert_with(|| {
            self.states.push((fingerprint, None));
            self.edges.resize(self.states.len() * self.item_count, None);
            self.states.len() as StateId - 1
        })
    }

    fn get_edges(&self, state: StateId) -> &[Option<Edge>] {
        &self.edges[state as usize * self.item_count..][..self.item_count]
    }

    /// Returns the state after running `item` in `from`, if that edge is known.
    #[inline]
    pub fn get_next_state(&self, from: StateId, item: u8) -> Option<StateId> {
        Some(self.get_edges(from)[usize::from(item)]?.to)
    }

    pub fn has_state(&self, fingerprint: u64) -> bool {
        self.by_fingerprint.contains_key(&fingerprint)
    }

    /// Records the `output` of `item` in the state `from`, or that it changes nothing. Returns the next state.
    pub fn add_edge(&mut self, from: StateId, item: u8, output: Option<ItemOutput>) -> StateId {
        let (to, rewrites) =
            output.map_or((from, 0), |(fingerprint, rewrites)| (self.intern_state(fingerprint), rewrites));
        let rewrite_count = if to == from { 0 } else { rewrites.max(1) };
        self.edges[from as usize * self.item_count + usize::from(item)].get_or_insert(Edge { to, rewrite_count });
        to
    }

    /// Marks `state` as recently used, and caches `func` for it unless it has a function.
    pub fn cache_function(&mut self, state: StateId, func: Option<Function>) {
        self.clock += 1;
        if let Some(entry) = self.function_cache.get_mut(&state) {
            entry.0 = self.clock;
        } else if let Some(func) = func.filter(|_| state != INITIAL_STATE) {
            self.function_cache.insert(state, (self.clock, func));
        }
    }

    pub fn get_fingerprint(&self, state: StateId) -> u64 {
        self.states[state as usize].0
    }

    pub fn get_cost(&self, state: StateId) -> Option<u64> {
        self.states[state as usize].1
    }

    pub fn set_cost(&mut self, state: StateId, cost: u64) {
        self.states[state as usize].1.get_or_insert(cost);
    }

    /// Returns the function of `state`, unless it was evicted.
    pub fn get_cached_function(&self, state: StateId) -> Option<&Function> {
        if state == INITIAL_STATE {
            Some(&self.original)
        } else {
            self.function_cache.get(&state).map(|entry| &entry.1)
        }
    }

    /// Evicts all cached functions but the `count` most recently used.
    pub fn evict_functions(&mut self, count: usize) {
        if self.function_cache.len() > count {
            let newest_evicted_time =
                self.function_cache.values().map(|entry| entry.0).sorted_unstable().nth_back(count);
            self.function_cache.retain(|_, entry| Some(entry.0) > newest_evicted_time);
        }
    }

    /// Clears the graph and returns true if it has more than `limit` states.
    pub fn reset_if_over_limit(&mut self, limit: usize) -> bool {
        let is_full = self.states.len() > limit;
        if is_full {
            self.evicted_interactions = self.compute_interactions();
            let initial_fingerprint = self.get_fingerprint(INITIAL_STATE);
            (self.by_fingerprint, self.states, self.edges, self.function_cache) = Default::default();
            self.intern_state(initial_fingerprint);
        }
        is_full
    }

    /// Returns the interactions of all observed edges, including evicted ones.
    pub fn compute_interactions(&self) -> PassInteractions {
        let mut interactions = self.evicted_interactions.clone();
        for state_edges in (0..self.states.len() as StateId).map(|state| self.get_edges(state)) {
            for (first, edge) in state_edges.iter().enumerate() {
                let Some(edge) = edge else { continue };
                interactions.changed_mask |= u64::from(edge.rewrite_count > 0) << first;
                for (second, pair) in state_edges.iter().zip(self.get_edges(edge.to)).enumerate() {
                    if second != first
                        && let (Some(edge_before), Some(edge_after)) = pair
                    {
                        interactions.compared_masks[first] |= 1 << second;
                        interactions.enabled_masks[first] |=
                            u64::from(edge_after.rewrite_count > edge_before.rewrite_count) << second;
                        interactions.blocked_masks[first] |=
                            u64::from(edge_after.rewrite_count < edge_before.rewrite_count) << second;
                    }
                }
            }
        }
        interactions
    }
}
