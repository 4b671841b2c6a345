//! Translation of terms to gates.
//!
//! Sums and products get a canonical operand order, because a SAT solver is slow to prove reassociation.

use super::circuit::{Circuit, LimitReached, Signal, SolverLimits};
use super::sampling::find_satisfying_sample;
use super::term::{Term, TermData, TermKind};

/// The bits of a term, least significant first.
type Signals = Vec<Signal>;

/// The maximum number of addends that nested sums are flattened to.
const MAX_ADDENDS: usize = 16;

pub(crate) enum Satisfiability {
    Unsatisfiable,
    /// The values of the requested terms in a satisfying assignment.
    Satisfiable(Vec<u128>),
    LimitReached,
}

/// Determines whether the condition `formula` can be true. If it can, evaluates `requested_terms`.
pub(crate) fn check_satisfiability(formula: Term, requested_terms: &[Term], limits: SolverLimits) -> Satisfiability {
    let terms = formula.arena.terms.borrow();
    let mut blaster = BitBlaster { terms: &terms, circuit: Circuit::new(), signals: vec![Vec::new(); terms.len()] };
    let is_needed = find_reachable_terms(&terms, requested_terms.iter().chain([&formula]).map(|term| term.index));
    if let Some(values) = find_satisfying_sample(&terms, &is_needed, formula.index) {
        return Satisfiability::Satisfiable(
            requested_terms.iter().map(|term| values[term.index as usize].value()).collect(),
        );
    }
    for index in (0..terms.len()).filter(|&index| is_needed[index]) {
        blaster.signals[index] = blaster.blast_term(&terms[index]);
    }
    match blaster.circuit.solve_output(blaster.signals[formula.index as usize][0], limits) {
        Ok(None) => Satisfiability::Unsatisfiable,
        Ok(Some(assignment)) => {
            let get_value = |term: &Term| {
                let signals = blaster.signals[term.index as usize].iter();
                signals.rfold(0, |high, &signal| high << 1 | u128::from(assignment.get_value(signal)))
            };
            Satisfiability::Satisfiable(requested_terms.iter().map(get_value).collect())
        }
        Err(LimitReached) => Satisfiability::LimitReached,
    }
}

/// Returns, for each of `terms`, whether one of `roots` depends on it.
pub(super) fn find_reachable_terms(terms: &[TermData], roots: impl IntoIterator<Item = u32>) -> Vec<bool> {
    let mut is_reachable = vec![false; terms.len()];
    roots.into_iter().for_each(|root| is_reachable[root as usize] = true);
    for (index, term) in terms.iter().enumerate().rev() {
        if is_reachable[index] {
            term.operands.iter().for_each(|&operand| is_reachable[operand as usize] = true);
        }
    }
    is_reachable
}

fn make_constant(value: u128, width: usize) -> Signals {
    (0..width).map(|bit| Signal::from_bool(value >> bit & 1 != 0)).collect()
}

fn as_constant(signals: &[Signal]) -> Option<u128> {
    signals.iter().try_rfold(0, |high, signal| Some(high << 1 | u128::from(signal.as_constant()?)))
}

fn complement_signals(signals: &[Signal]) -> Signals {
    signals.iter().map(|&signal| !signal).collect()
}

struct BitBlaster<'t> {
    terms: &'t [TermData],
    circuit: Circuit,
    /// Indexed by term.
    signals: Vec<Signals>,
}

impl BitBlaster<'_> {
    fn blast_term(&mut self, term: &TermData) -> Signals {
        let width = term.width as usize;
        if matches!(term.kind, TermKind::Add | TermKind::Sub) {
            return self.blast_sum(term);
        }
        let get_operand = |position: usize| &self.signals[term.operands[position] as usize][..];
        let circuit = &mut self.circuit;
        let mut map_bits = |build_gate: fn(&mut Circuit, Signal, Signal) -> Signal| {
            get_operand(0).iter().zip(get_operand(1)).map(|(&a, &b)| build_gate(circuit, a, b)).collect::<Signals>()
        };
        match term.kind {
            TermKind::Constant(value) => make_constant(value, width),
            TermKind::Variable(_) => (0..width).map(|_| circuit.create_input()).collect(),
            TermKind::Not => complement_signals(get_operand(0)),
            TermKind::And => map_bits(Circuit::build_and),
            TermKind::Or => map_bits(Circuit::build_or),
            TermKind::Xor => map_bits(Circuit::build_xor),
            TermKind::Add | TermKind::Sub => unreachable!("sums are handled above"),
            TermKind::Mul => build_product(circuit, get_operand(0), get_operand(1)),
            TermKind::Shl => {
                let reversed: Signals = get_operand(0).iter().rev().copied().collect();
                build_right_shift(circuit, &reversed, get_operand(1), Signal::FALSE).into_iter().rev().collect()
            }
            TermKind::Lshr => build_right_shift(circuit, get_operand(0), get_operand(1), Signal::FALSE),
            TermKind::Ashr => build_right_shift(circuit, get_operand(0), get_operand(1), get_operand(0)[width - 1]),
            TermKind::Udiv => build_quotient(circuit, get_operand(0), get_operand(1)),
            TermKind::Extract(offset) => get_operand(0)[offset as usize..][..width].to_vec(),
            TermKind::Concat => [get_operand(1), get_operand(0)].concat(),
            TermKind::Equal => {
                let differences = map_bits(Circuit::build_xor);
                vec![differences.into_iter().fold(Signal::TRUE, |all, differs| circuit.build_and(all, !differs))]
            }
            TermKind::UnsignedLess => {
                let pairs = get_operand(0).iter().zip(get_operand(1));
                vec![pairs.fold(Signal::FALSE, |is_less, (&a, &b)| circuit.build_majority([!a, b, is_less]))]
            }
            TermKind::Select => build_select(circuit, get_operand(0)[0], get_operand(1), get_operand(2)),
        }
    }

    fn blast_sum(&mut self, sum: &TermData) -> Signals {
        let (width, mut constant, mut addends) = (sum.width as usize, 0u128, Vec::new());
        let mut carry = Signal::FALSE;
        let mut worklist = vec![(sum.operands[0], false), (sum.operands[1], sum.kind == TermKind::Sub)];
        while let Some((index, is_negated)) = worklist.pop() {
            let (term, signals) = (&self.terms[index as usize], &self.signals[index as usize]);
            if matches!(term.kind, TermKind::Add | TermKind::Sub) && addends.len() + worklist.len() < MAX_ADDENDS {
                worklist.push((term.operands[0], is_negated));
                worklist.push((term.operands[1], is_negated != (term.kind == TermKind::Sub)));
                continue;
            }
            // The last addend of an add with carry becomes a carry-in, so that the gates are those of a wider sum.
            if carry == Signal::FALSE
                && width > 1
                && as_constant(&signals[1..]) == Some(0)
                && signals[0].as_constant().is_none()
            {
                (carry, constant) =
                    if is_negated { (!signals[0], constant.wrapping_sub(1)) } else { (signals[0], constant) };
                continue;
            }
            let addend = if is_negated { complement_signals(signals) } else { signals.clone() };
            constant = constant.wrapping_add(is_negated.into());
            match as_constant(&addend) {
                Some(value) => constant = constant.wrapping_add(value),
                None => addends.push(addend),
            }
        }
        addends.sort_unstable();
        if carry == Signal::FALSE && constant == 1 {
            (carry, constant) = (Signal::TRUE, 0);
        }
        addends.extend((constant != 0 || addends.len() < 2).then(|| make_constant(constant, width)));
        let last = addends.pop().expect("there is an addend");
        let add = |sum: Signals, addend: &Signals| build_sum(&mut self.circuit, &sum, addend, Signal::FALSE).0;
        let partial_sum = addends.iter().fold(make_constant(0, width), add);
        build_sum(&mut self.circuit, &partial_sum, &last, carry).0
    }
}

fn build_select(circuit: &mut Circuit, condition: Signal, a: &[Signal], b: &[Signal]) -> Signals {
    a.iter().zip(b).map(|(&a, &b)| circuit.build_select(condition, a, b)).collect()
}

/// Returns `a + b + carry` and its carry-out.
fn build_sum(circuit: &mut Circuit, a: &[Signal], b: &[Signal], mut carry: Signal) -> (Signals, Signal) {
    let add_bits = |(&a, &b): (&Signal, &Signal)| {
        let half_sum = circuit.build_xor(a, b);
        let sum = circuit.build_xor(half_sum, carry);
        carry = circuit.build_majority([a, b, carry]);
        sum
    };
    let sum = a.iter().zip(b).map(add_bits).collect();
    (sum, carry)
}

fn build_product(circuit: &mut Circuit, a: &[Signal], b: &[Signal]) -> Signals {
    // The order depends on the low bits first, so the low half of a wide product shares the gates of a narrow one.
    let (multiplier, multiplicand) = (a.min(b), a.max(b));
    let mut product = make_constant(0, a.len());
    for (shift, &bit) in multiplier.iter().enumerate() {
        let row: Signals = multiplicand[..a.len() - shift].iter().map(|&other| circuit.build_and(bit, other)).collect();
        let (high_bits, _) = build_sum(circuit, &product[shift..], &row, Signal::FALSE);
        product[shift..].copy_from_slice(&high_bits);
    }
    product
}

fn build_right_shift(circuit: &mut Circuit, value: &[Signal], amount: &[Signal], fill: Signal) -> Signals {
    let mut result = value.to_vec();
    for (stage, &bit) in amount.iter().enumerate().filter(|&(_, &bit)| bit != Signal::FALSE) {
        let mut shifted = result[value.len().min(1 << stage.min(8))..].to_vec();
        shifted.resize(value.len(), fill);
        result = build_select(circuit, bit, &shifted, &result);
    }
    result
}

/// Builds a restoring divider, which yields all ones if `divisor` is 0.
fn build_quotient(circuit: &mut Circuit, dividend: &[Signal], divisor: &[Signal]) -> Signals {
    let negated_divisor = complement_signals(&[divisor, &[Signal::FALSE]].concat());
    let (mut quotient, mut remainder) = (dividend.to_vec(), vec![Signal::FALSE; dividend.len()]);
    for bit in quotient.iter_mut().rev() {
        remainder.insert(0, *bit);
        let (difference, fits) = build_sum(circuit, &remainder, &negated_divisor, Signal::TRUE);
        remainder = build_select(circuit, fits, &difference[..dividend.len()], &remainder);
        *bit = fits;
    }
    quotient
}
