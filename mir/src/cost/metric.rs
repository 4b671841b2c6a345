//! The cost type and its arithmetic.

use std::fmt;
use std::iter::Sum;
use std::ops::Add;

/// The estimated cost of a code sequence. Costs compare lexicographically, in field order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cost {
    /// The number of machine instructions.
    pub instructions: u32,
    /// The issue cycles: 1 for a scalar instruction and 2 for a full-rate vector instruction.
    pub cycles: u32,
    /// The code size in bytes.
    pub bytes: u32,
}

impl Add for Cost {
    type Output = Cost;

    fn add(self, other: Cost) -> Cost {
        Cost {
            instructions: self.instructions + other.instructions,
            cycles: self.cycles + other.cycles,
            bytes: self.bytes + other.bytes,
        }
    }
}

impl Sum for Cost {
    fn sum<I: Iterator<Item = Cost>>(costs: I) -> Cost {
        costs.fold(Cost::default(), Add::add)
    }
}

impl fmt::Display for Cost {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "{} instructions, {} cycles, {} bytes", self.instructions, self.cycles, self.bytes)
    }
}
