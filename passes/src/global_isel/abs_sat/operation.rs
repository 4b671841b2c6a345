//! The operations that the passes handle, and their types.

use mir::semantics::Signedness;
use mir::target::{Opcode, op};
use mir::{Function, Instr, ScalarKind, Ty, VReg};
use smallvec::SmallVec;

use super::utils::get_generic_sources;

pub(super) const S16: Ty = Ty::new_scalar(16);
pub(super) const V2S16: Ty = S16.with_element_count(2);
pub(super) const S32: Ty = Ty::new_scalar(32);
pub(super) const S64: Ty = Ty::new_scalar(64);

/// `G_ABS`, or one of the four saturating operations.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum OperationKind {
    Abs,
    UAdd,
    USub,
    SAdd,
    SSub,
}

impl OperationKind {
    pub(super) const ALL: [OperationKind; 5] =
        [OperationKind::Abs, OperationKind::UAdd, OperationKind::USub, OperationKind::SAdd, OperationKind::SSub];

    pub(super) fn from_opcode(opcode: Opcode) -> Option<OperationKind> {
        OperationKind::ALL.into_iter().find(|kind| kind.get_opcode() == opcode)
    }

    pub(super) fn get_opcode(self) -> Opcode {
        [op::G_ABS, op::G_UADDSAT, op::G_USUBSAT, op::G_SADDSAT, op::G_SSUBSAT][self as usize]
    }

    pub(super) fn get_signedness(self) -> Signedness {
        if matches!(self, OperationKind::UAdd | OperationKind::USub) {
            Signedness::Unsigned
        } else {
            Signedness::Signed
        }
    }

    pub(super) fn is_add(self) -> bool {
        matches!(self, OperationKind::UAdd | OperationKind::SAdd)
    }

    /// Returns the opcode of the same operation without saturation.
    pub(super) fn get_wrapping_opcode(self) -> Opcode {
        if self.is_add() { op::G_ADD } else { op::G_SUB }
    }
}

/// An operation whose sources and result all have type `ty`.
#[derive(Clone, Debug)]
pub(super) struct Operation {
    pub(super) kind: OperationKind,
    pub(super) ty: Ty,
    pub(super) sources: SmallVec<VReg, 2>,
}

/// Returns the type of `vreg` without its scalar kind. The rules depend only on sizes, and all values are integers.
pub(super) fn get_shape(func: &Function, vreg: VReg) -> Option<Ty> {
    func.get_type(vreg).map(|ty| ty.with_kind(ScalarKind::Any))
}

impl Operation {
    pub(super) fn from_instr(instr: Instr) -> Option<Operation> {
        let kind = OperationKind::from_opcode(instr.opcode())?;
        let get_integer_shape = |vreg| {
            let is_integer = matches!(instr.func.get_type(vreg)?.kind(), ScalarKind::Any | ScalarKind::Integer);
            get_shape(instr.func, vreg).filter(|ty| is_integer && ty.get_address_space().is_none())
        };
        let ty = get_integer_shape(instr.get_dst_vreg()?)?;
        let sources = get_generic_sources(instr)?;
        let is_well_formed = sources.len() == 1 + usize::from(kind != OperationKind::Abs)
            && sources.iter().all(|&source| get_integer_shape(source) == Some(ty));
        is_well_formed.then_some(Operation { kind, ty, sources })
    }

    /// Returns an operation of the same kind on `sources` of type `ty`.
    pub(super) fn with_sources(&self, ty: Ty, sources: impl IntoIterator<Item = VReg>) -> Operation {
        Operation { kind: self.kind, ty, sources: sources.into_iter().collect() }
    }
}

/// Returns the minimum and maximum of an integer type of `bits` bits, at most 32.
pub(super) fn get_integer_range(sign: Signedness, bits: u32) -> (i64, i64) {
    match sign {
        Signedness::Signed => (-1 << (bits - 1), (1 << (bits - 1)) - 1),
        Signedness::Unsigned => (0, (1 << bits) - 1),
    }
}
