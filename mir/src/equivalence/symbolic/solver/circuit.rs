//! A structurally hashed circuit, and its translation to clauses for the SAT solver.

use std::ops::Not;
use std::time::Instant;

use batsat::{Callbacks, ClauseKind, Lit, Solver, SolverInterface, SolverOpts, lbool};
use rustc_hash::FxHashMap;

/// A gate's output or its complement: twice the gate's index, plus 1 for the complement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Signal(u32);

impl Signal {
    pub const FALSE: Signal = Signal(0);
    pub const TRUE: Signal = Signal(1);

    pub fn from_bool(value: bool) -> Signal {
        Signal(value.into())
    }

    pub fn as_constant(self) -> Option<bool> {
        (self.0 < 2).then_some(self.0 == 1)
    }

    fn get_gate_index(self) -> usize {
        self.0 as usize / 2
    }

    fn is_complement(self) -> bool {
        self.0 & 1 != 0
    }

    fn complement_if(self, condition: bool) -> Signal {
        Signal(self.0 ^ u32::from(condition))
    }
}

impl Not for Signal {
    type Output = Signal;

    fn not(self) -> Signal {
        self.complement_if(true)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Gate {
    Input,
    And([Signal; 2]),
    Xor([Signal; 2]),
    Select([Signal; 3]),
    Majority([Signal; 3]),
}

impl Gate {
    fn get_inputs(&self) -> &[Signal] {
        match self {
            Gate::Input => &[],
            Gate::And(inputs) | Gate::Xor(inputs) => inputs,
            Gate::Select(inputs) | Gate::Majority(inputs) => inputs,
        }
    }
}

const TYPICAL_GATE_COUNT: u64 = 3000;

/// The resources that the SAT solver may use on one query.
#[derive(Clone, Copy)]
pub(crate) struct SolverLimits {
    /// It is reduced for a circuit of more than [`TYPICAL_GATE_COUNT`] gates, in which a conflict takes longer.
    pub conflict_count: u64,
    pub deadline: Instant,
}

struct LimitCallbacks {
    remaining: SolverLimits,
}

impl Callbacks for LimitCallbacks {
    fn on_new_clause(&mut self, _: &[Lit], kind: ClauseKind) {
        if matches!(kind, ClauseKind::Learnt) {
            let SolverLimits { conflict_count, deadline } = self.remaining;
            let is_late = conflict_count % 32 == 0 && Instant::now() > deadline;
            self.remaining.conflict_count = if is_late { 0 } else { conflict_count.saturating_sub(1) };
        }
    }

    fn stop(&self) -> bool {
        self.remaining.conflict_count == 0
    }
}

/// The values of the gates in a satisfying assignment.
pub(super) struct Assignment(Vec<bool>);

impl Assignment {
    pub fn get_value(&self, signal: Signal) -> bool {
        self.0[signal.get_gate_index()] != signal.is_complement()
    }
}

/// The solver reached one of its [`SolverLimits`].
pub(super) struct LimitReached;

pub(super) struct Circuit {
    /// Gate 0 is the constant false.
    gates: Vec<Gate>,
    outputs: FxHashMap<Gate, Signal>,
}

impl Circuit {
    pub fn new() -> Circuit {
        Circuit { gates: vec![Gate::Input], outputs: FxHashMap::default() }
    }

    pub fn create_input(&mut self) -> Signal {
        self.gates.push(Gate::Input);
        Signal(2 * (self.gates.len() as u32 - 1))
    }

    fn intern_gate(&mut self, gate: Gate) -> Signal {
        *self.outputs.entry(gate).or_insert_with(|| {
            self.gates.push(gate);
            Signal(2 * (self.gates.len() as u32 - 1))
        })
    }

    pub fn build_and(&mut self, a: Signal, b: Signal) -> Signal {
        match (a.min(b), a.max(b)) {
            (Signal::TRUE, other) => other,
            (Signal::FALSE, _) => Signal::FALSE,
            (a, b) if a == b => a,
            (a, b) if a == !b => Signal::FALSE,
            (a, b) => self.intern_gate(Gate::And([a, b])),
        }
    }

    pub fn build_or(&mut self, a: Signal, b: Signal) -> Signal {
        !self.build_and(!a, !b)
    }

    pub fn build_xor(&mut self, a: Signal, b: Signal) -> Signal {
        let is_complement = a.is_complement() != b.is_complement();
        let [a, b] = [a.min(b), a.max(b)].map(|signal| signal.complement_if(signal.is_complement()));
        match a {
            Signal::FALSE => b,
            _ if a == b => Signal::FALSE,
            _ => self.intern_gate(Gate::Xor([a, b])),
        }
        .complement_if(is_complement)
    }

    pub fn build_select(&mut self, condition: Signal, true_value: Signal, false_value: Signal) -> Signal {
        match (condition, true_value, false_value) {
            _ if condition.is_complement() => self.build_select(!condition, false_value, true_value),
            (Signal::FALSE, ..) => false_value,
            _ if true_value == false_value => true_value,
            (_, Signal::TRUE, _) => self.build_or(condition, false_value),
            (_, Signal::FALSE, _) => self.build_and(!condition, false_value),
            (.., Signal::TRUE) => self.build_or(!condition, true_value),
            (.., Signal::FALSE) => self.build_and(condition, true_value),
            _ if true_value == !false_value => self.build_xor(condition, false_value),
            _ => self.intern_gate(Gate::Select([condition, true_value, false_value])),
        }
    }

    pub fn build_majority(&mut self, mut inputs: [Signal; 3]) -> Signal {
        inputs.sort_unstable();
        match inputs {
            [Signal::FALSE, b, c] => self.build_and(b, c),
            [Signal::TRUE, b, c] => self.build_or(b, c),
            [a, b, c] if a == b || b == !c => a,
            [a, b, c] if b == c || a == !b => c,
            [a, ..] if a.is_complement() => !self.intern_gate(Gate::Majority(inputs.map(Signal::not))),
            _ => self.intern_gate(Gate::Majority(inputs)),
        }
    }

    /// Returns an assignment under which `output` is true, if there is one.
    pub fn solve_output(&self, output: Signal, limits: SolverLimits) -> Result<Option<Assignment>, LimitReached> {
        if output == Signal::FALSE {
            return Ok(None);
        }
        let mut is_needed = vec![false; self.gates.len()];
        is_needed[output.get_gate_index()] = true;
        for (index, gate) in self.gates.iter().enumerate().rev() {
            if is_needed[index] {
                gate.get_inputs().iter().for_each(|input| is_needed[input.get_gate_index()] = true);
            }
        }
        let gate_count = is_needed.iter().filter(|&&is_needed| is_needed).count() as u64;
        let conflict_count = (limits.conflict_count * TYPICAL_GATE_COUNT).div_ceil(gate_count.max(TYPICAL_GATE_COUNT));
        let mut solver =
            Solver::new(SolverOpts::default(), LimitCallbacks { remaining: SolverLimits { conflict_count, ..limits } });
        let constant = solver.new_var_default();
        let allocate_variable =
            |(index, &is_needed)| if is_needed && index > 0 { solver.new_var_default() } else { constant };
        let variables: Vec<_> = is_needed.iter().enumerate().map(allocate_variable).collect();
        let mut clause = Vec::new();
        let mut add_clause = |signals: &[Signal]| {
            clause.clear();
            clause.extend(
                signals.iter().map(|signal| Lit::new(variables[signal.get_gate_index()], !signal.is_complement())),
            );
            solver.add_clause_reuse(&mut clause);
        };
        add_clause(&[Signal::TRUE]);
        for (index, &gate) in self.gates.iter().enumerate().filter(|&(index, _)| is_needed[index]) {
            add_gate_clauses(gate, Signal(2 * index as u32), &mut add_clause);
        }
        add_clause(&[output]);
        match solver.solve_limited(&[]) {
            result if result == lbool::FALSE => Ok(None),
            result if result == lbool::TRUE => {
                Ok(Some(self.simulate_gates(|index| solver.value_var(variables[index]) == lbool::TRUE)))
            }
            _ => Err(LimitReached),
        }
    }

    /// Computes every gate from the inputs, including the gates that the solver did not see.
    fn simulate_gates(&self, get_input: impl Fn(usize) -> bool) -> Assignment {
        let mut assignment = Assignment(Vec::with_capacity(self.gates.len()));
        for (index, gate) in self.gates.iter().enumerate() {
            let get_value = |position: usize| assignment.get_value(gate.get_inputs()[position]);
            let value = match gate {
                Gate::Input => get_input(index),
                Gate::And(_) => get_value(0) && get_value(1),
                Gate::Xor(_) => get_value(0) != get_value(1),
                Gate::Select(_) => get_value(if get_value(0) { 1 } else { 2 }),
                Gate::Majority(_) => get_value(if get_value(0) == get_value(1) { 0 } else { 2 }),
            };
            assignment.0.push(value);
        }
        assignment
    }
}

/// Adds the Tseitin clauses that make `output` the value of `gate`.
fn add_gate_clauses(gate: Gate, output: Signal, add_clause: &mut impl FnMut(&[Signal])) {
    match gate {
        Gate::Input => {}
        Gate::And([a, b]) => {
            add_clause(&[!output, a]);
            add_clause(&[!output, b]);
            add_clause(&[output, !a, !b]);
        }
        Gate::Xor([a, b]) => {
            for [a, b, output] in [[a, b, !output], [!a, !b, !output], [!a, b, output], [a, !b, output]] {
                add_clause(&[a, b, output]);
            }
        }
        Gate::Select([condition, a, b]) => {
            for [a, b, output] in [[a, b, !output], [!a, !b, output]] {
                add_clause(&[!condition, a, output]);
                add_clause(&[condition, b, output]);
                add_clause(&[a, b, output]);
            }
        }
        Gate::Majority([a, b, c]) => {
            for [a, b] in [[a, b], [a, c], [b, c]] {
                add_clause(&[a, b, !output]);
                add_clause(&[!a, !b, output]);
            }
        }
    }
}
