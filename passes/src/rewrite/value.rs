//! The values and operations that rules match.

use mir::semantics::{Op, get_low_bits_mask, sign_extend};
use mir::{InstrId, Operand, OperandRef, VReg};

/// The origin of a value, after looking through copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum ValueOrigin {
    Constant(u64),
    /// A virtual register and a bit offset in it.
    Reg(VReg, u32),
    /// The index of a planned step and a bit offset in its result.
    Planned(usize, u32),
    /// The SCC value that this instruction defines.
    Scc(InstrId),
    /// An operand that is valid only at its own instruction, such as a physical register.
    Fixed(OperandRef),
}

/// Bits that an instruction reads or writes in one lane. Two values are equal if they are known to contain the same
/// bits, even in different registers.
///
/// A 1-bit value is a condition: SCC, or the lane's own bit of a lane mask.
#[derive(Clone, Copy, Debug)]
pub struct Value {
    pub(super) bits: u32,
    pub(super) origin: ValueOrigin,
    /// The operand from which the value was traced, if the root may read it.
    pub(super) original_operand: Option<Operand>,
}

impl PartialEq for Value {
    fn eq(&self, other: &Value) -> bool {
        (self.bits, self.origin) == (other.bits, other.origin)
    }
}

impl Value {
    pub(super) fn new(origin: ValueOrigin, bits: u32) -> Value {
        Value { bits, origin, original_operand: None }
    }

    /// Returns the constant with the low `bits` bits of `value`.
    pub fn of(value: u64, bits: u32) -> Value {
        Value::new(ValueOrigin::Constant(value & get_low_bits_mask(bits) as u64), bits)
    }

    /// Returns the 32-bit constant `value`.
    pub fn word(value: u32) -> Value {
        Value::of(value.into(), 32)
    }

    /// Returns the width in bits.
    pub fn bits(self) -> u32 {
        self.bits
    }

    /// Returns the zero-extended value if it is a constant, either an immediate or in a register.
    pub fn constant(self) -> Option<u64> {
        if let ValueOrigin::Constant(value) = self.origin { Some(value) } else { None }
    }

    /// Returns the sign-extended value if it is a constant.
    pub fn get_signed_constant(self) -> Option<i64> {
        Some(sign_extend(self.constant()?.into(), self.bits) as i64)
    }

    /// Returns true if the value equals `constant` truncated to its width, so `is(-1)` tests for all ones.
    pub fn is(self, constant: i64) -> bool {
        self == Value::of(constant as u64, self.bits)
    }

    /// Returns the virtual register that the value originates from, and its bit offset in that register.
    pub fn get_vreg_and_offset(self) -> Option<(VReg, u32)> {
        if let ValueOrigin::Reg(vreg, offset) = self.origin { Some((vreg, offset)) } else { None }
    }
}

/// An instruction viewed as an operation on values, independent of its unit and encoding.
#[derive(Clone, Copy, Debug)]
pub struct Node {
    /// The instruction.
    pub id: InstrId,
    /// The operation.
    pub op: Op,
    /// The width of the operation's first source.
    pub bits: u32,
    /// The sources in the order of the [`Op`], padded with zeros.
    pub args: [Value; 3],
    /// True for a VALU instruction.
    pub is_vector: bool,
    /// True if the instruction computes exactly its [`Op`]. Otherwise `args` are the full operands before modifiers,
    /// and only [`Site::evaluate`](super::Site::evaluate) can compute the result.
    pub has_no_modifiers: bool,
    /// For each of `args`, its position among the instruction's sources.
    pub(super) source_order: [u8; 3],
}

impl Node {
    /// Returns `args` without the padding.
    pub fn get_sources(&self) -> &[Value] {
        &self.args[..self.op.get_arity()]
    }

    /// Returns the node and its commuted forms. Each source that can be first is first in exactly one of them.
    pub fn orders(self) -> impl Iterator<Item = Node> {
        let permute_args = move |op: Op, order: [usize; 3]| Node {
            op,
            args: order.map(|index| self.args[index]),
            source_order: order.map(|index| self.source_order[index]),
            ..self
        };
        let swapped = match self.op {
            Op::Compare(predicate) => Some(Op::Compare(predicate.get_swapped_predicate())),
            op => op.is_commutative().then_some(op),
        };
        let is_symmetric = matches!(self.op, Op::Or3 | Op::Xor3 | Op::Add3 | Op::Min3(_) | Op::Max3(_) | Op::Med3(_));
        let commuted_forms = [swapped.map(|op| (op, [1, 0, 2])), is_symmetric.then_some((self.op, [2, 0, 1]))];
        let commuted_forms = commuted_forms.into_iter().flatten().filter(move |_| self.has_no_modifiers);
        std::iter::once(self).chain(commuted_forms.map(move |(op, order)| permute_args(op, order)))
    }

    /// For a binary operation with a constant that is, or can be commuted to, the second source, returns the other
    /// source and the constant.
    pub fn with_constant(self) -> Option<(Value, u64)> {
        self.orders().filter(|node| node.op == self.op).find_map(|node| Some((node.args[0], node.args[1].constant()?)))
    }

    /// Returns the inverted condition if the node is logic on conditions that computes a NOT.
    pub fn match_not(self) -> Option<Value> {
        match (self.op, self.args) {
            (Op::Not, [condition, ..]) => Some(condition),
            (Op::Xor | Op::AndNot, [true_value, condition, _]) | (Op::Xor, [condition, true_value, _])
                if true_value.is(1) =>
            {
                Some(condition)
            }
            _ => None,
        }
    }
}
