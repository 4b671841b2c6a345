//! Checks the transfer functions against concrete evaluation on seeded random values.

use super::super::demanded_bits::compute_demanded_source_bits;
use super::KnownBits;
use super::bits::get_low_mask;
use crate::Predicate::*;
use crate::semantics::{Op, Op::*, Operation, Signedness, ZeroInputResult};

/// A xorshift generator that is biased toward boundary values.
struct ValueGenerator(u64);

impl ValueGenerator {
    fn generate_u64(&mut self) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0
    }

    fn generate_boundary_value(&mut self) -> u64 {
        let (value, shift) = (self.generate_u64(), self.generate_u64() % 64);
        [0, u64::MAX, value, value >> shift, !(value >> shift), value << shift, value & 0x0f1f_0f0f]
            [self.generate_u64() as usize % 7]
    }

    /// Returns a random value and known bits that are consistent with it.
    fn generate_known_bits(&mut self, bits: u32) -> (u64, KnownBits) {
        let (value, known_mask) = (self.generate_boundary_value() & get_low_mask(bits), self.generate_boundary_value());
        let sign_bits = 1 + self.generate_u64() as u32 % KnownBits::from_constant(value, bits).sign_bits;
        (value, KnownBits::new(bits, known_mask & !value, known_mask & value).with_sign_bits(sign_bits))
    }
}

/// Returns the operations to test, each with the bit widths of its sources.
fn list_operations() -> Vec<(Operation, [u32; 3])> {
    let mut ops = vec![Mov, Not, And, Or, Xor, AndNot, OrNot, Nand, Nor, Xnor, Or3, Xor3, AndOr, Bfi, BitOp3(0x9c)];
    ops.extend([Select, Shl, Lshr, Ashr, ShlOr, Add, Sub, AddCarry, SubBorrow, Add3, ShlAdd, AddShl, XorAdd, Mul, Mad]);
    ops.extend([CountBits(true), CountOnesAdd, BitIs(true), BitIs(false), FunnelRight, SetBit(true)]);
    ops.extend([LeadingZeros(ZeroInputResult::MinusOne), TrailingZeros(ZeroInputResult::MinusOne)]);
    ops.extend([Eq, Ne, Ult, Ule, Ugt, Uge, Slt, Sle, Sgt, Sge].map(Compare));
    let mut dword_ops = vec![Perm];
    for sign in [Signedness::Signed, Signedness::Unsigned] {
        ops.extend([Min, Max, Min3, Max3, Med3, MulHigh].map(|op: fn(Signedness) -> Op| op(sign)));
        dword_ops.extend([Bfe, PackedBfe, Mul24, MulHigh24, Mad24].map(|op: fn(Signedness) -> Op| op(sign)));
    }
    let sized =
        ops.iter().flat_map(|&op| [16, 32, 64].map(|bits| (op, bits))).chain(dword_ops.iter().map(|&op| (op, 32)));
    let widths = |op, bits| [bits, bits, if matches!(op, Select | AddCarry | SubBorrow) { 1 } else { bits }];
    let mut all: Vec<_> = sized.map(|(op, bits)| (Operation::new(op, bits), widths(op, bits))).collect();
    let widening = [Pack, Extend(Signedness::Signed), Extend(Signedness::Unsigned)];
    all.extend(widening.map(|op| (Operation { result_bits: 32, ..Operation::new(op, 16) }, [16; 3])));
    all
}

#[test]
fn computes_sound_known_bits() {
    let (mut values, mut nontrivial_count) = (ValueGenerator(0x5eed), 0);
    for (operation, widths) in list_operations() {
        for _ in 0..3000 {
            let sources = widths.map(|bits| values.generate_known_bits(bits));
            let result = operation.compute_result(sources.map(|source| source.0.into())) as u64;
            let known = KnownBits::compute_for_operation(&operation, sources.map(|source| source.1));
            let exact = KnownBits::from_constant(result, operation.result_bits);
            assert_eq!(exact.intersect_with(known), known, "{operation:?} on {sources:x?}");
            nontrivial_count += usize::from(!known.is_unknown() && known != exact);
        }
    }
    assert!(nontrivial_count > 100_000, "only {nontrivial_count} results were partially known");
}

#[test]
fn computes_sound_demanded_bits() {
    let (mut values, mut nontrivial_count) = (ValueGenerator(0xfeed), 0);
    for (operation, widths) in list_operations() {
        for iteration in 0..3000 {
            let (sources, demanded) = (
                widths.map(|bits| values.generate_boundary_value() & get_low_mask(bits)),
                values.generate_boundary_value(),
            );
            let position = iteration % operation.op.get_arity();
            let constants = std::array::from_fn(|index| {
                (index != position && !values.generate_u64().is_multiple_of(4)).then_some(sources[index])
            });
            let undemanded = !compute_demanded_source_bits(
                &operation,
                position,
                demanded & get_low_mask(operation.result_bits),
                constants,
            ) & get_low_mask(widths[position]);
            let mut changed = sources;
            changed[position] ^= values.generate_u64() & undemanded;
            let [before, after] =
                [sources, changed].map(|inputs| operation.compute_result(inputs.map(u128::from)) as u64 & demanded);
            assert_eq!(before, after, "{operation:?} on {sources:x?} and {changed:x?}");
            nontrivial_count += usize::from(changed != sources);
        }
    }
    assert!(nontrivial_count > 50_000, "only {nontrivial_count} sources had undemanded bits");
}
