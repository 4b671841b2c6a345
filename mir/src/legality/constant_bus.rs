//! The constant bus limit and the limit of one literal per instruction.

use smallvec::SmallVec;

use super::immediates::is_constant;
use super::{InstrView, is_inline_operand};
use crate::target::{Flag, OpName, family, reg};
use crate::{Function, Operand, Reg, RegFlags, RegOperand};

/// The distinct scalar registers and literals that an ALU instruction reads.
#[derive(Clone, Debug, Default)]
pub struct ConstantBusUses {
    /// The registers that use the constant bus. Empty for a scalar instruction.
    pub registers: SmallVec<RegOperand, 4>,
    /// The constants that are not inline.
    pub literals: SmallVec<Operand, 2>,
}

/// Returns true if a VALU instruction reads `operand` over the constant bus.
#[inline]
fn uses_constant_bus(func: &Function, operand: RegOperand) -> bool {
    match operand.reg {
        _ if operand.is_def() => false,
        Reg::Physical(reg::SGPR_NULL | reg::SGPR_NULL64) => false,
        Reg::Physical(reg) if operand.has_flags(RegFlags::IMPLICIT) => matches!(reg, reg::VCC | reg::VCC_LO | reg::M0),
        reg => !operand.has_flags(RegFlags::IMPLICIT) && func.is_sgpr(reg),
    }
}

impl ConstantBusUses {
    /// Collects the uses of all operands of `view`.
    #[inline]
    pub fn compute(view: InstrView) -> ConstantBusUses {
        Self::from_operands(view, view.operands.iter().copied().enumerate())
    }

    /// Collects the uses that `view` would have with `operand` at `index`.
    pub fn compute_with_operand(view: InstrView, index: usize, operand: Operand) -> ConstantBusUses {
        Self::from_operands(
            view,
            view.operands
                .iter()
                .enumerate()
                .map(|(operand_index, &old)| (operand_index, if operand_index == index { operand } else { old })),
        )
    }

    /// Collects the use that `operand` alone would be at `index` of `view`.
    pub fn compute_for_operand(view: InstrView, index: usize, operand: Operand) -> ConstantBusUses {
        Self::from_operands(view, std::iter::once((index, operand)))
    }

    #[inline]
    fn from_operands(view: InstrView, operands: impl Iterator<Item = (usize, Operand)>) -> ConstantBusUses {
        let (mut uses, is_vector) = (ConstantBusUses::default(), view.opcode.has_property(Flag::Valu));
        if !is_vector && !view.opcode.has_property(Flag::Salu) {
            return uses;
        }
        // A lane select of `V_WRITELANE_B32` in M0 does not use the constant bus.
        let writes_lane = view.opcode.get_family() == family::V_WRITELANE_B32;
        let lane = if writes_lane { view.get_desc().get_operand_index(OpName::Src1) } else { None };
        for (index, operand) in operands {
            match operand {
                Operand::Reg(register) if register.reg == reg::M0.into() && lane == Some(index) => {}
                Operand::Reg(register)
                    if is_vector
                        && uses_constant_bus(view.func, register)
                        && !uses.registers.iter().any(|other| other.is_same_as(register)) =>
                {
                    uses.registers.push(register);
                }
                _ if is_constant(operand)
                    && !is_inline_operand(&view.func.subtarget, view.opcode, index, operand)
                    && !uses.literals.contains(&operand) =>
                {
                    uses.literals.push(operand);
                }
                _ => {}
            }
        }
        uses
    }

    /// Returns the total number of registers and literals.
    #[inline]
    pub fn count_uses(&self) -> usize {
        self.registers.len() + self.literals.len()
    }

    /// Returns true if the uses are within the literal and constant bus limits of the opcode of `view`.
    #[inline]
    pub fn is_within_limits(&self, view: InstrView) -> bool {
        self.literals.len() <= 1
            && (self.count_uses() <= 1 || self.count_uses() <= view.func.subtarget.get_constant_bus_limit(view.opcode))
    }
}
