//! Each operation is built once as a term over variables, which is evaluated on seeded inputs and compared with the
//! concrete semantics. Terms implement only the required methods of [`BitVector`], so this also compares the provided
//! methods with their concrete overrides.

use itertools::{Itertools, iproduct};

use super::term::{Term, TermArena, TermKind};
use crate::semantics::Signedness::{Signed, Unsigned};
use crate::semantics::{
    BitVector, ConcreteBitVector, ExtensionKind, FlagRule, Op, OpcodeSemantics, Operation, POISON_GENERATING_FLAGS,
    SourceField, ZeroInputResult, get_low_bits_mask,
};
use crate::target::Opcode;
use crate::{InstrFlags, Predicate};

/// Returns a function from a term of `arena` to its value. `inputs` has the variables, which must be the first terms.
fn evaluate_terms(arena: &TermArena, inputs: &[u128]) -> impl Fn(Term) -> u128 + use<> {
    let mut values = Vec::<ConcreteBitVector>::new();
    for term in arena.terms.borrow().iter() {
        let operands = term.operands.iter().map(|&operand| values[operand as usize]).collect_vec();
        values.push(match term.kind {
            TermKind::Variable(index) => ConcreteBitVector::new(inputs[index as usize], term.width),
            kind => kind.evaluate_constants(&operands, term.width),
        });
    }
    move |term| values[term.index as usize].value()
}

const SAMPLE_COUNT: usize = 200;

/// Returns a `width`-bit value, biased toward limits, shift amounts and single bits.
fn generate_value(rng: &mut fastrand::Rng, width: u32) -> u128 {
    let value = match rng.u8(..8) {
        0 => [0, 1, u128::MAX][rng.usize(..3)],
        1 => (1 << (width - 1)) - rng.u128(..2),
        2 => rng.u128(..=u128::from(width) + 1),
        3 => 1 << rng.u32(..width),
        4 => rng.u128(..) & get_low_bits_mask(rng.u32(..width)),
        5 => rng.u128(..) | !get_low_bits_mask(rng.u32(..width)),
        _ => rng.u128(..),
    };
    value & get_low_bits_mask(width)
}

fn get_source_widths(operation: &Operation) -> [u32; 3] {
    let bits = operation.bits;
    match operation.op {
        Op::Select | Op::AddCarry | Op::SubBorrow => [bits, bits, 1],
        Op::MadWide(_) => [bits, bits, operation.result_bits],
        Op::Shl | Op::Lshr | Op::Ashr | Op::ShlSat(_) | Op::Bfe(_) | Op::PackedBfe(_) => [bits, 32, 32],
        _ => [bits; 3],
    }
}

fn iter_machine_operations() -> impl Iterator<Item = Operation> {
    let semantics = Opcode::iter_all().filter_map(OpcodeSemantics::from_opcode);
    semantics
        .map(|OpcodeSemantics { op, bits, result_bits, .. }| Operation { result_bits, ..Operation::new(op, bits) })
        .unique()
}

/// Returns the integer operations of generic opcodes, at regular and irregular widths.
fn iter_generic_operations() -> impl Iterator<Item = Operation> {
    use Op::*;
    let ops =
        [Mov, Select, And, Or, Xor, Shl, Lshr, Ashr, FunnelLeft, FunnelRight, ReverseBits, ReverseBytes, Add, Sub];
    let other_ops = [AddCarry, SubBorrow, Mul, Abs, CountBits(true), BitOp3(0xca), BitOp3(0x96)];
    let signed_ops =
        iproduct!([Bfe, AddSat, SubSat, ShlSat, MulHigh, Div, Rem, Distance, Min, Max, Med3], [Signed, Unsigned]);
    let zero_results = [ZeroInputResult::MinusOne, ZeroInputResult::Width, ZeroInputResult::Undefined];
    let count_ops = iproduct!([LeadingZeros, TrailingZeros], zero_results);
    let ops = ops
        .into_iter()
        .chain(other_ops)
        .chain([Predicate::Eq, Predicate::Ule, Predicate::Slt, Predicate::Sge].map(Compare))
        .chain(signed_ops.map(|(make_op, sign)| make_op(sign)))
        .chain(count_ops.map(|(make_op, on_zero)| make_op(on_zero)));
    let widths = [1, 3, 8, 16, 24, 32, 48, 64, 65, 96, 128];
    let conversions = iproduct!([Extend(Signed), Extend(Unsigned), AnyExtend, Truncate], widths, [7, 64, 128])
        .map(|(op, bits, result_bits)| Operation { result_bits, ..Operation::new(op, bits) });
    let operations = iproduct!(ops, widths).map(|(op, bits)| Operation::new(op, bits)).chain(conversions);
    operations.map(|operation| Operation { is_generic: true, ..operation })
}

fn iter_poison_flags() -> impl Iterator<Item = InstrFlags> {
    (POISON_GENERATING_FLAGS | InstrFlags::NO_SIGNED_ZEROS).iter()
}

/// Asserts that the terms for the result, the flags and the poison conditions of `operation` have the concrete values.
fn assert_terms_match_concrete(operation: &Operation, rng: &mut fastrand::Rng) {
    let (arena, widths) = (TermArena::default(), get_source_widths(operation));
    let sources = widths.map(|width| arena.create_variable(width));
    let result = operation.compute_integer_result(sources);
    assert_eq!(result.get_bit_width(), operation.result_bits, "{operation:?}");
    let rules = [FlagRule::NonZero, FlagRule::FirstSourceSelected, FlagRule::Negative];
    let rules = rules.into_iter().chain([Signed, Unsigned].map(FlagRule::Overflow)).collect_vec();
    let conditions = (rules.iter().map(|&rule| operation.compute_integer_flag(rule, sources, result)))
        .chain(iter_poison_flags().map(|flag| operation.violates_poison_flags(flag, sources, result)))
        .chain([operation.is_integer_result_undefined(sources)])
        .collect_vec();
    assert!(conditions.iter().all(|condition| condition.get_bit_width() == 1), "{operation:?}");

    for _ in 0..SAMPLE_COUNT {
        let inputs = widths.map(|width| generate_value(rng, width));
        let (get_value, expected) = (evaluate_terms(&arena, &inputs), operation.compute_result(inputs));
        assert_eq!(get_value(result), expected, "{operation:?} on {inputs:#x?}");
        let expected_conditions = (rules.iter().map(|&rule| operation.compute_flag(rule, inputs, expected)))
            .chain(iter_poison_flags().map(|flag| operation.is_poison(flag, inputs)))
            .chain([operation.is_undefined(inputs)])
            .collect_vec();
        let actual_conditions = conditions.iter().map(|&condition| get_value(condition) == 1).collect_vec();
        assert_eq!(actual_conditions, expected_conditions, "{operation:?} on {inputs:#x?}");
    }
}

#[test]
fn matches_concrete_results_for_machine_opcodes() {
    let mut rng = fastrand::Rng::with_seed(1);
    let operations = iter_machine_operations().filter(|operation| !operation.op.is_float()).collect_vec();
    assert!(operations.len() > 150, "only {} operations", operations.len());
    operations.iter().for_each(|operation| assert_terms_match_concrete(operation, &mut rng));
}

#[test]
fn matches_concrete_results_for_generic_opcodes() {
    let mut rng = fastrand::Rng::with_seed(2);
    iter_generic_operations().for_each(|operation| assert_terms_match_concrete(&operation, &mut rng));
}

/// The prover treats a floating-point result as an uninterpreted value, so here it is a fourth variable.
#[test]
fn matches_concrete_poison_for_float_opcodes() {
    let (mut rng, mut poison_count) = (fastrand::Rng::with_seed(3), 0);
    for operation in iter_machine_operations().filter(|operation| operation.op.is_float()) {
        let arena = TermArena::default();
        let sources = [operation.bits; 3].map(|width| arena.create_variable(width));
        let result = arena.create_variable(operation.result_bits);
        let conditions = [InstrFlags::NO_NANS, InstrFlags::NO_INFS, InstrFlags::NO_SIGNED_ZEROS]
            .map(|flag| (flag, operation.violates_poison_flags(flag, sources, result)));
        for _ in 0..SAMPLE_COUNT {
            let inputs @ [a, b, c] = [(); 3].map(|()| generate_value(&mut rng, operation.bits));
            let get_value = evaluate_terms(&arena, &[a, b, c, operation.compute_result(inputs)]);
            for (flag, condition) in conditions {
                let expected = operation.is_poison(flag, inputs);
                assert_eq!(get_value(condition) == 1, expected, "{flag:?} {operation:?} on {inputs:#x?}");
                poison_count += usize::from(expected);
            }
        }
    }
    assert!(poison_count > 1000, "only {poison_count} poison results");
}

#[test]
fn matches_concrete_source_modifiers() {
    let (mut rng, arena) = (fastrand::Rng::with_seed(4), TermArena::default());
    let operand = arena.create_variable(32);
    let extensions = [ExtensionKind::Zero, ExtensionKind::Sign];
    for ((offset, width), extension, abs, neg) in
        iproduct!([(0, 32), (16, 16), (8, 8)], extensions, [false, true], [false, true])
    {
        let field = SourceField { offset, width, extension, abs, neg };
        let element = field.build_element(operand.extract(offset, width), 32, |_| unreachable!());
        for _ in 0..SAMPLE_COUNT {
            let value = generate_value(&mut rng, 32);
            assert_eq!(evaluate_terms(&arena, &[value])(element), field.extract_element(value, 32), "{field:?}");
        }
    }
}
