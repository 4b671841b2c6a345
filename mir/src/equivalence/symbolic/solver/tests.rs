use std::time::{Duration, Instant};

use super::*;
use crate::semantics::{BitVector, ConcreteBitVector};

fn solve_formula(formula: Term, requested_terms: &[Term], conflict_count: u64) -> Satisfiability {
    let deadline = Instant::now() + Duration::from_hours(1);
    check_satisfiability(formula, requested_terms, SolverLimits { conflict_count, deadline })
}

/// Applies the operation with `index` to three values of equal width.
fn apply_operation<V: BitVector>(index: usize, [a, b, c]: [V; 3]) -> V {
    let width = a.get_bit_width();
    match index {
        0 => !a,
        1 => a & b,
        2 => a | b,
        3 => a ^ b,
        4 => a + b,
        5 => a - b,
        6 => a * b,
        7 => a << b,
        8 => a >> b,
        9 => a.ashr(b),
        10 => a.udiv(b),
        11 => a.concat(b).extract(width / 2, width),
        12 => a.is_equal(b).select(b, c),
        13 => a.is_unsigned_less(b).select(c, a),
        14 => a.is_negative().select(a.with_value(3), a.with_value(u128::MAX)),
        _ => a.is_signed_less(b).zext_or_trunc(width),
    }
}

#[test]
fn matches_concrete_evaluation_of_random_terms() {
    let mut rng = fastrand::Rng::with_seed(1);
    for _ in 0..1500 {
        let (arena, width) = (TermArena::default(), [1, 3, 8, 13, 32][rng.usize(..5)]);
        let (mut pool, mut has_inputs) = (Vec::new(), arena.make_constant(1, 1));
        for is_variable in [true, true, true, false] {
            let random_bits = rng.u128(..) >> rng.u32(96..128);
            let value = ConcreteBitVector::new(if rng.bool() { random_bits } else { !random_bits }, width);
            let constant = arena.make_constant(value.value(), width);
            let term = if is_variable { arena.create_variable(width) } else { constant };
            has_inputs = has_inputs & term.is_equal(constant);
            pool.push((term, value));
        }
        for _ in 0..6 {
            let (operation, operands) = (rng.usize(..16), [0; 3].map(|_| pool[rng.usize(..pool.len())]));
            pool.push((
                apply_operation(operation, operands.map(|pair| pair.0)),
                apply_operation(operation, operands.map(|pair| pair.1)),
            ));
        }
        let (terms, expected): (Vec<_>, Vec<_>) = pool.iter().map(|&(term, value)| (term, value.value())).unzip();
        let Satisfiability::Satisfiable(actual) = solve_formula(has_inputs, &terms, 1000) else {
            panic!("expected a model")
        };
        assert_eq!(actual, expected);
        let differs = pool.iter().fold(arena.make_constant(0, 1), |any, &(term, value)| {
            any | !term.is_equal(term.with_value(value.value()))
        });
        assert!(matches!(solve_formula(has_inputs & differs, &[], 1000), Satisfiability::Unsatisfiable));
    }
}

#[test]
fn proves_reassociation_without_search() {
    let arena = TermArena::default();
    let [a, b, c] = [64; 3].map(|width| arena.create_variable(width));
    let differs = !(a + b - c + a.with_value(5)).is_equal(b.with_value(7) - (c - b) + (a - a.with_value(2)));
    assert!(matches!(solve_formula(differs, &[], 1), Satisfiability::Unsatisfiable));
}

#[test]
fn stops_at_conflict_limit() {
    let arena = TermArena::default();
    let [a, b, c] = [32; 3].map(|width| arena.create_variable(width));
    assert!(matches!(solve_formula(!(a * (b + c)).is_equal(a * b + a * c), &[], 50), Satisfiability::LimitReached));
}
