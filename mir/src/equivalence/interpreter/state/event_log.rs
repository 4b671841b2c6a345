//! The events of a run, in order.

use super::step_counter::StepCounter;
use crate::Instr;
use crate::equivalence::interpreter::event::{Event, EventKind, EventLabel};
use crate::equivalence::interpreter::word::{Word, iter_lanes};

pub(crate) type EventValues = Vec<(EventLabel, Word)>;

pub(crate) struct EventLog<'a> {
    steps: &'a StepCounter,
    events: Vec<Event>,
    /// The number of effects that each lane has executed.
    effect_counts: [u32; 64],
}

impl<'a> EventLog<'a> {
    pub fn new(steps: &'a StepCounter) -> Self {
        Self { steps, events: Vec::new(), effect_counts: [0; 64] }
    }

    pub fn effect_counts(&self) -> [u32; 64] {
        self.effect_counts
    }

    /// Records an event in `lanes` and counts it as an effect.
    pub fn record_effect(&mut self, lanes: u64, kind: EventKind, instr: Option<Instr>, values: EventValues) {
        iter_lanes(lanes).for_each(|lane| self.effect_counts[lane] += 1);
        self.record_event(lanes, kind, instr, values);
    }

    /// Records an event in `lanes` without counting it, so that the results of later effects do not depend on it.
    pub fn record_event(&mut self, lanes: u64, kind: EventKind, instr: Option<Instr>, values: EventValues) {
        // Charging fuel for very wide operands bounds the memory that the events take.
        self.steps.add_steps(values.len() as u64 / 256);
        if lanes != 0 {
            self.events.push(Event { kind, instr: instr.map(|instr| instr.id), lanes, values });
        }
    }

    pub fn into_events(self) -> Vec<Event> {
        self.events
    }
}
