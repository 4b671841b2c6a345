//! Compare predicates.

use Predicate::*;

/// The condition of `G_ICMP` or `G_FCMP`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Predicate {
    /// Equal.
    Eq,
    /// Not equal.
    Ne,
    /// Greater, unsigned.
    Ugt,
    /// Greater or equal, unsigned.
    Uge,
    /// Less, unsigned.
    Ult,
    /// Less or equal, unsigned.
    Ule,
    /// Greater, signed.
    Sgt,
    /// Greater or equal, signed.
    Sge,
    /// Less, signed.
    Slt,
    /// Less or equal, signed.
    Sle,
    /// A floating-point predicate, as a mask of the relations that satisfy it: 1 equal, 2 greater, 4 less, 8 unordered.
    Float(u8),
}

impl Predicate {
    /// Returns the equivalent predicate for swapped operands.
    pub fn get_swapped_predicate(self) -> Predicate {
        match self {
            Eq | Ne => self,
            Ugt => Ult,
            Uge => Ule,
            Ult => Ugt,
            Ule => Uge,
            Sgt => Slt,
            Sge => Sle,
            Slt => Sgt,
            Sle => Sge,
            Float(condition_mask) => Float(condition_mask & 9 | (condition_mask & 2) << 1 | (condition_mask & 4) >> 1),
        }
    }

    /// Returns the logical negation of the predicate.
    pub fn get_inverse(self) -> Predicate {
        match self {
            Eq => Ne,
            Ne => Eq,
            Ugt => Ule,
            Uge => Ult,
            Ult => Uge,
            Ule => Ugt,
            Sgt => Sle,
            Sge => Slt,
            Slt => Sge,
            Sle => Sgt,
            Float(condition_mask) => Float(condition_mask ^ 15),
        }
    }
}
