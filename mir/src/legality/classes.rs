//! Register class requirements of operands.

use crate::target::RegClass;
use crate::{Function, Instr, InstrId, Reg, RegOperand};

/// The result of matching a register against the class that an operand requires.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClassMatch {
    /// The register is in the required class.
    Compatible,
    /// The register is in the required class once it is constrained to this class.
    RequiresConstraint(RegClass),
    /// No constraint puts the register in the required class.
    Incompatible,
}

/// Matches the register or subregister of `operand` against `required_class`.
#[inline]
pub fn match_reg_class(func: &Function, operand: RegOperand, required_class: RegClass) -> ClassMatch {
    let release = func.get_release();
    match (operand.reg, func.get_reg_class(operand.reg)) {
        (Reg::Physical(reg), _) if required_class.contains_reg(reg, release) => ClassMatch::Compatible,
        (Reg::Physical(_), _) | (_, None) => ClassMatch::Incompatible,
        (_, Some(class))
            if class.supports_sub_reg(operand.sub, release)
                && class
                    .get_sub_reg_class(operand.sub, release)
                    .is_some_and(|sub_class| required_class.has_subclass_eq(sub_class, release)) =>
        {
            ClassMatch::Compatible
        }
        (_, Some(class)) => class
            .get_matching_super_class(operand.sub, required_class, release)
            .and_then(|class| class.get_allocatable_class(release))
            .map_or(ClassMatch::Incompatible, ClassMatch::RequiresConstraint),
    }
}

/// Constrains the virtual registers of the instruction `id` to the classes that its operands require, where possible.
pub fn constrain_operand_classes(func: &mut Function, id: InstrId) {
    for (index, info) in func.get_instr(id).get_desc().iter_operands().enumerate() {
        if let Some((operand, required_class)) =
            func.get_instr(id).get_reg(index).zip(info.get_reg_class(&func.subtarget))
            && let (Reg::Virtual(vreg), ClassMatch::RequiresConstraint(class)) =
                (operand.reg, match_reg_class(func, operand, required_class))
        {
            func.set_reg_class(vreg, class);
        }
    }
}

impl Instr<'_> {
    /// Returns the register class that the descriptor or an inline assembly constraint requires at `index`.
    pub fn get_required_reg_class(self, index: usize) -> Option<RegClass> {
        if !self.opcode().is_inline_asm() {
            return self.get_desc().get_operand_info(index)?.get_reg_class(&self.func.subtarget);
        }
        let (_, flags) = self.iter_asm_groups().take_while(|&(flag_index, _)| flag_index < index).last()?;
        flags.get_reg_class(self.func.get_release())
    }
}

/// Returns true if `V_MOV_B64_PSEUDO` can define `dst`. Unlike a copy, it requires an aligned pair on a subtarget that
/// aligns VGPR tuples.
pub fn is_aligned_vgpr_pair(func: &Function, dst: RegOperand) -> bool {
    func.subtarget
        .get_class_for_bit_width(crate::target::RegFile::Vector, 64)
        .is_some_and(|pairs| match_reg_class(func, dst, pairs) == ClassMatch::Compatible)
}
