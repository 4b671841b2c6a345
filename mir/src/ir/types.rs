//! Virtual register constraints: a type and a bank before instruction selection, a class after it.

use std::fmt;

use crate::target::RegClass;

/// A register bank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    /// Uniform values.
    Sgpr,
    /// One value per lane.
    Vgpr,
    /// One value per lane, for matrix instructions.
    Agpr,
    /// One Boolean per lane, stored as a lane mask.
    Vcc,
}

impl Bank {
    /// Every bank.
    pub const ALL: [Bank; 4] = [Bank::Sgpr, Bank::Vgpr, Bank::Agpr, Bank::Vcc];

    /// Returns the bank's name in MIR.
    pub fn get_name(self) -> &'static str {
        ["sgpr", "vgpr", "agpr", "vcc"][self as usize]
    }
}

/// The register bank or class of a virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Constraint {
    /// Unconstrained: `_`.
    None,
    /// A register bank.
    Bank(Bank),
    /// A register class.
    Class(RegClass),
}

impl Constraint {
    /// Parses the name of a class or bank, or `_`.
    #[inline]
    pub fn from_name(name: &str) -> Option<Constraint> {
        let bank = || Bank::ALL.into_iter().find(|bank| bank.get_name() == name).map(Constraint::Bank);
        if name == "_" {
            Some(Constraint::None)
        } else {
            RegClass::from_name(name).map(Constraint::Class).or_else(bank)
        }
    }

    /// Returns the constraint's name in MIR.
    #[inline]
    pub fn get_name(self) -> &'static str {
        match self {
            Constraint::None => "_",
            Constraint::Bank(bank) => bank.get_name(),
            Constraint::Class(class) => class.name(),
        }
    }
}

/// How the bits of a scalar are interpreted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ScalarKind {
    /// `sN`, which is compatible with every other kind.
    Any,
    /// `iN`.
    Integer,
    /// `fN`, an IEEE format.
    Float,
    /// `bf16`.
    Bfloat,
}

impl ScalarKind {
    /// Every kind.
    pub const ALL: [ScalarKind; 4] = [ScalarKind::Any, ScalarKind::Integer, ScalarKind::Float, ScalarKind::Bfloat];

    /// Returns the letters before the size in a type's name.
    pub fn get_prefix(self) -> &'static str {
        ["s", "i", "f", "bf"][self as usize]
    }
}

/// The type of a generic register: a scalar, a pointer, or a vector of either.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Ty {
    element_bits: u16,
    /// 0 for a non-vector type.
    element_count: u16,
    /// Whether the element count is a multiple of `vscale`.
    is_scalable: bool,
    is_pointer: bool,
    kind: ScalarKind,
    address_space: u32,
}

impl Ty {
    /// Creates the scalar type `sN`, where `N` is `bits`.
    pub const fn new_scalar(bits: u16) -> Ty {
        Ty {
            element_bits: bits,
            element_count: 0,
            is_scalable: false,
            is_pointer: false,
            kind: ScalarKind::Any,
            address_space: 0,
        }
    }

    /// Creates the pointer type `pN`, with the amdgcn pointer size of `address_space`.
    pub const fn new_pointer(address_space: u32) -> Ty {
        let element_bits = match address_space {
            2 | 3 | 5 | 6 => 32,
            7 => 160,
            8 => 128,
            9 => 192,
            _ => 64,
        };
        Ty { is_pointer: true, address_space, ..Ty::new_scalar(element_bits) }
    }

    /// Returns this type with `kind` for its scalars. A pointer is unchanged.
    pub const fn with_kind(self, kind: ScalarKind) -> Ty {
        if self.is_pointer { self } else { Ty { kind, ..self } }
    }

    /// Returns the kind of the scalars, which is [`ScalarKind::Any`] for pointers.
    pub fn kind(self) -> ScalarKind {
        self.kind
    }

    /// Returns true if LLVM treats the types as equal: they are, or only one of them has a kind. It is not transitive.
    pub fn is_compatible_with(self, other: Ty) -> bool {
        self == other || self == other.with_kind(ScalarKind::Any) || other == self.with_kind(ScalarKind::Any)
    }

    /// Returns a vector of `element_count` elements of this type's element type, or the element type for a count of 1.
    pub const fn with_element_count(self, element_count: u16) -> Ty {
        Ty { element_count: if element_count == 1 { 0 } else { element_count }, is_scalable: false, ..self }
    }

    /// Returns `<vscale x element_count x T>`, where `T` is this type's element.
    pub const fn to_scalable_vector(self, element_count: u16) -> Ty {
        Ty { element_count, is_scalable: true, ..self }
    }

    /// Returns true for a `vscale` vector, whose size and element count are minimums.
    pub fn is_scalable(self) -> bool {
        self.is_scalable
    }

    /// Returns the element type, or the type itself if it is not a vector.
    pub const fn get_element_type(self) -> Ty {
        self.with_element_count(1)
    }

    /// Returns the number of elements, or 1 if the type is not a vector.
    pub fn get_element_count(self) -> u16 {
        self.element_count.max(1)
    }

    /// Returns the size of one element in bits.
    pub fn element_bits(self) -> u32 {
        self.element_bits.into()
    }

    /// Returns the total size in bits.
    pub fn get_bit_width(self) -> u32 {
        self.element_bits() * u32::from(self.get_element_count())
    }

    /// Returns true for a vector type.
    pub fn is_vector(self) -> bool {
        self.element_count != 0
    }

    /// Returns the address space of a pointer or a vector of pointers.
    pub fn get_address_space(self) -> Option<u32> {
        self.is_pointer.then_some(self.address_space)
    }
}

impl fmt::Display for Ty {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.get_address_space() {
            _ if self.is_scalable => {
                write!(formatter, "<vscale x {} x {}>", self.element_count, self.get_element_type())
            }
            _ if self.is_vector() => write!(formatter, "<{} x {}>", self.element_count, self.get_element_type()),
            Some(space) => write!(formatter, "p{space}"),
            None => write!(formatter, "{}{}", self.kind.get_prefix(), self.element_bits),
        }
    }
}

impl fmt::Debug for Ty {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
