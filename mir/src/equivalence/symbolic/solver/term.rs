//! Hash-consed terms of SMT-LIB's `QF_BV`.

use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Mul, Not, Shl, Shr, Sub};

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::semantics::{BitVector, ConcreteBitVector, get_low_bits_mask};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum TermKind {
    Constant(u128),
    /// A variable, with its index in the arena. It does not depend on its operands, except in sampling.
    Variable(u32),
    Not,
    And,
    Or,
    Xor,
    Add,
    Sub,
    Mul,
    Shl,
    Lshr,
    Ashr,
    Udiv,
    /// The bits that start at this offset.
    Extract(u32),
    Concat,
    Equal,
    UnsignedLess,
    Select,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct TermData {
    pub kind: TermKind,
    pub width: u32,
    /// Indices in the arena, which are lower than this term's.
    pub operands: SmallVec<u32, 3>,
}

/// The terms of one query.
#[derive(Default)]
pub(crate) struct TermArena {
    pub(super) terms: RefCell<Vec<TermData>>,
    indices: RefCell<FxHashMap<TermData, u32>>,
}

/// A symbolic [`BitVector`].
#[derive(Clone, Copy)]
pub(crate) struct Term<'t> {
    pub(super) arena: &'t TermArena,
    pub(super) index: u32,
}

impl TermArena {
    fn intern_term(&self, data: TermData) -> Term<'_> {
        let index = *self.indices.borrow_mut().entry(data).or_insert_with_key(|data| {
            let mut terms = self.terms.borrow_mut();
            terms.push(data.clone());
            terms.len() as u32 - 1
        });
        Term { arena: self, index }
    }

    pub fn make_constant(&self, value: u128, width: u32) -> Term<'_> {
        let kind = TermKind::Constant(value & get_low_bits_mask(width));
        self.intern_term(TermData { kind, width, operands: SmallVec::new() })
    }

    pub fn create_variable(&self, width: u32) -> Term<'_> {
        self.create_function_result(width, &[])
    }

    /// Returns a variable to which sampling gives equal values for equal `arguments`, in any order.
    pub fn create_function_result(&self, width: u32, arguments: &[Term]) -> Term<'_> {
        let kind = TermKind::Variable(self.terms.borrow().len() as u32);
        self.intern_term(TermData { kind, width, operands: arguments.iter().map(|argument| argument.index).collect() })
    }
}

impl TermKind {
    /// Returns the `width`-bit result for constant `operands`.
    pub(super) fn evaluate_constants(self, operands: &[ConcreteBitVector], width: u32) -> ConcreteBitVector {
        match self {
            Self::Constant(value) => ConcreteBitVector::new(value, width),
            Self::Variable(_) => panic!("expected an operation, found a variable"),
            Self::Not => !operands[0],
            Self::And => operands[0] & operands[1],
            Self::Or => operands[0] | operands[1],
            Self::Xor => operands[0] ^ operands[1],
            Self::Add => operands[0] + operands[1],
            Self::Sub => operands[0] - operands[1],
            Self::Mul => operands[0] * operands[1],
            Self::Shl => operands[0] << operands[1],
            Self::Lshr => operands[0] >> operands[1],
            Self::Ashr => operands[0].ashr(operands[1]),
            Self::Udiv => operands[0].udiv(operands[1]),
            Self::Extract(offset) => operands[0].extract(offset, width),
            Self::Concat => operands[0].concat(operands[1]),
            Self::Equal => operands[0].is_equal(operands[1]),
            Self::UnsignedLess => operands[0].is_unsigned_less(operands[1]),
            Self::Select => operands[0].select(operands[1], operands[2]),
        }
    }
}

impl PartialEq for Term<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.index == other.index
    }
}

impl<'t> Term<'t> {
    fn get_kind(self) -> TermKind {
        self.arena.terms.borrow()[self.index as usize].kind
    }

    fn get_operand(self, position: usize) -> Self {
        Term { index: self.arena.terms.borrow()[self.index as usize].operands[position], ..self }
    }

    pub fn as_constant(self) -> Option<u128> {
        if let TermKind::Constant(value) = self.get_kind() { Some(value) } else { None }
    }

    /// If the term selects between two constants, returns the condition and both of them.
    fn as_select_of_constants(self) -> Option<[Self; 3]> {
        let operands = (self.get_kind() == TermKind::Select).then(|| [0, 1, 2].map(|index| self.get_operand(index)))?;
        operands[1..].iter().all(|arm| arm.as_constant().is_some()).then_some(operands)
    }

    /// Evaluates `compute` if all `operands` are constants, or selects of constants on the same condition.
    pub fn fold_constants(
        operands: &[Self],
        width: u32,
        compute: impl Fn(&[ConcreteBitVector]) -> Option<u128>,
    ) -> Option<Self> {
        let (mut condition, mut cases) = (None, [SmallVec::<_, 3>::new(), SmallVec::new()]);
        for &operand in operands {
            let arms = match operand.as_select_of_constants() {
                Some([other, true_value, false_value]) if *condition.get_or_insert(other) == other => {
                    [true_value, false_value]
                }
                _ => [operand; 2],
            };
            for (case, arm) in cases.iter_mut().zip(arms) {
                case.push(ConcreteBitVector::new(arm.as_constant()?, arm.get_bit_width()));
            }
        }
        let evaluate_case = |index: usize| Some(operands[0].make_constant(compute(&cases[index])?, width));
        match condition {
            Some(condition) => Some(condition.select(evaluate_case(0)?, evaluate_case(1)?)),
            None => evaluate_case(0),
        }
    }

    fn build_term(kind: TermKind, width: u32, operands: &[Self]) -> Self {
        let compute = |values: &[ConcreteBitVector]| Some(kind.evaluate_constants(values, width).value());
        // Folding a select would call this function again for its own condition.
        let folded = (kind != TermKind::Select).then(|| Self::fold_constants(operands, width, compute)).flatten();
        folded.unwrap_or_else(|| {
            let indices = operands.iter().map(|operand| operand.index).collect();
            operands[0].arena.intern_term(TermData { kind, width, operands: indices })
        })
    }

    fn build_binary(self, kind: TermKind, rhs: Self) -> Self {
        use TermKind::*;
        let (width, is_commutative) = (self.get_bit_width(), matches!(kind, And | Or | Xor | Add | Mul));
        debug_assert_eq!(width, rhs.get_bit_width(), "the operands of {kind:?} have different widths");
        let get_rank = |term: Self| (term.as_constant().is_some(), term.index);
        let (lhs, rhs) = if is_commutative && get_rank(rhs) < get_rank(self) { (rhs, self) } else { (self, rhs) };
        let is_all_ones = rhs.as_constant() == Some(get_low_bits_mask(width));
        match (kind, rhs.as_constant()) {
            (Or | Xor | Add | Sub | Shl | Lshr | Ashr, Some(0)) => lhs,
            (And | Mul, Some(0)) => rhs,
            (And, _) if is_all_ones => lhs,
            (Or, _) if is_all_ones => rhs,
            (And | Or, _) if lhs == rhs => lhs,
            (Xor, _) if lhs == rhs => lhs.with_value(0),
            _ => Self::build_term(kind, width, &[lhs, rhs]),
        }
    }
}

macro_rules! impl_binary_operators {
    ($($name:ident :: $method:ident => $kind:ident,)*) => {$(
        impl $name for Term<'_> {
            type Output = Self;

            fn $method(self, rhs: Self) -> Self {
                self.build_binary(TermKind::$kind, rhs)
            }
        }
    )*};
}

impl_binary_operators! {
    BitAnd::bitand => And,
    BitOr::bitor => Or,
    BitXor::bitxor => Xor,
    Add::add => Add,
    Sub::sub => Sub,
    Mul::mul => Mul,
    Shl::shl => Shl,
    Shr::shr => Lshr,
}

impl Not for Term<'_> {
    type Output = Self;

    fn not(self) -> Self {
        Self::build_term(TermKind::Not, self.get_bit_width(), &[self])
    }
}

impl BitVector for Term<'_> {
    fn get_bit_width(self) -> u32 {
        self.arena.terms.borrow()[self.index as usize].width
    }

    fn make_constant(self, value: u128, width: u32) -> Self {
        self.arena.make_constant(value, width)
    }

    fn extract(self, offset: u32, width: u32) -> Self {
        if width == self.get_bit_width() { self } else { Self::build_term(TermKind::Extract(offset), width, &[self]) }
    }

    fn concat(self, low: Self) -> Self {
        // An extended condition is a select of constants, through which later operations are folded.
        if let Some(high) = self.as_constant().filter(|_| low.get_bit_width() == 1) {
            let [true_value, false_value] =
                [1, 0].map(|bit| self.make_constant(high << 1 | bit, self.get_bit_width() + 1));
            return low.select(true_value, false_value);
        }
        Self::build_term(TermKind::Concat, self.get_bit_width() + low.get_bit_width(), &[self, low])
    }

    fn ashr(self, amount: Self) -> Self {
        self.build_binary(TermKind::Ashr, amount)
    }

    fn udiv(self, divisor: Self) -> Self {
        self.build_binary(TermKind::Udiv, divisor)
    }

    fn is_equal(self, other: Self) -> Self {
        if self == other { self.make_condition(true) } else { Self::build_term(TermKind::Equal, 1, &[self, other]) }
    }

    fn is_unsigned_less(self, other: Self) -> Self {
        Self::build_term(TermKind::UnsignedLess, 1, &[self, other])
    }

    fn select(self, true_value: Self, false_value: Self) -> Self {
        match self.as_constant() {
            Some(0) => false_value,
            Some(_) => true_value,
            None if true_value == false_value => true_value,
            None if true_value.get_bit_width() == 1
                && true_value.as_constant() == Some(1)
                && false_value.as_constant() == Some(0) =>
            {
                self
            }
            None => Self::build_term(TermKind::Select, true_value.get_bit_width(), &[self, true_value, false_value]),
        }
    }
}
