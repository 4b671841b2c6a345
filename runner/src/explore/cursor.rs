//! A cursor that follows one order through the state graphs of a compilation unit.

use std::sync::Arc;

use passes::Pipeline;
use smallvec::SmallVec;

use super::search_space::SearchSpace;
use super::state_graph::{INITIAL_STATE, StateGraph, StateId};

/// The progress of one order. There is one cursor per order and unit, so it uses inline storage.
pub struct OrderCursor<'o> {
    /// The remaining items of the current iteration.
    pub remaining_items: &'o [u8],
    /// The order to repeat if this iteration changes a function, and the number of remaining fixpoint iterations.
    next_iteration: (&'o [u8], usize),
    has_changed: bool,
    /// The items so far that changed a function.
    pub applied_items: SmallVec<u8, 16>,
    /// The current state of each function.
    pub states: SmallVec<StateId, 4>,
    /// The error that stopped this order.
    pub rejection: Option<Arc<str>>,
}

impl<'o> OrderCursor<'o> {
    pub fn new(order: &'o [u8], function_count: usize, search_space: &SearchSpace) -> Self {
        let next_iteration = (order, if search_space.is_fixpoint { Pipeline::MAX_ITERATIONS - 1 } else { 0 });
        let states = SmallVec::from_elem(INITIAL_STATE, function_count);
        OrderCursor {
            remaining_items: order,
            next_iteration,
            has_changed: false,
            applied_items: SmallVec::new(),
            states,
            rejection: None,
        }
    }

    /// Returns the next item.
    pub fn peek_item(&self) -> Option<u8> {
        self.remaining_items.first().copied()
    }

    /// Advances past the next item, whose edges must be known.
    pub fn consume_item(&mut self, graphs: &[StateGraph]) {
        let Some(&item) = self.remaining_items.split_off_first() else { return };
        let mut changed = false;
        for (graph, state) in graphs.iter().zip(&mut self.states) {
            let next = graph.get_next_state(*state, item).unwrap_or(*state);
            changed |= std::mem::replace(state, next) != next;
        }
        self.applied_items.extend(changed.then_some(item));
        self.has_changed |= changed;
        if self.remaining_items.is_empty()
            && self.has_changed
            && let (order, remaining_iterations @ 1..) = self.next_iteration
        {
            (self.remaining_items, self.has_changed, self.next_iteration) =
                (order, false, (order, remaining_iterations - 1));
        }
    }
}
