//! Sources of divergence, and instructions that are always uniform.

use crate::target::{Flag, Intrinsic, IntrinsicUniformity, op, reg};
use crate::{Bank, Constraint, Function, Instr, Operand, PRIVATE_ADDRESS_SPACE, Reg, RegOperand, Ty, VReg};

/// The global, local and two constant address spaces. In any other, one address may refer to per-lane memory.
const UNIFORM_ADDRESS_SPACES: [u32; 4] = [1, 3, 4, 6];

/// Returns true if the result or branch direction of `instr` may be divergent even if its virtual uses are uniform.
pub(super) fn is_divergence_source(instr: Instr) -> bool {
    let (func, opcode) = (instr.func, instr.opcode());
    let is_private = |operand: RegOperand| {
        operand.reg.as_vreg().and_then(|vreg| func.get_type(vreg)?.get_address_space()) == Some(PRIVATE_ADDRESS_SPACE)
    };
    match opcode {
        _ if instr.has_property(Flag::NeverUniform) => true,
        _ if instr.has_property(Flag::Terminator) => instr.reads_register(reg::EXEC),
        op::COPY => instr.as_copy().is_none_or(|(dst, src)| is_divergent_copy(func, dst, src)),
        op::PHI | op::IMPLICIT_DEF | op::REG_SEQUENCE => false,
        op::G_ADDRSPACE_CAST => instr.iter_uses().any(is_private),
        _ if !instr.has_property(Flag::Generic) || instr.may_store() || instr.has_side_effects() => true,
        _ if instr.may_load() => {
            instr.get_mem_operands().is_empty()
                || instr.get_mem_operands().iter().any(|access| !UNIFORM_ADDRESS_SPACES.contains(&access.address_space))
        }
        _ => get_intrinsic_uniformity(instr) == Some(IntrinsicUniformity::Divergent),
    }
}

/// Returns true if `src` is a physical vector register, or if the copy reinterprets an SGPR as a lane mask.
fn is_divergent_copy(func: &Function, dst: RegOperand, src: RegOperand) -> bool {
    match src.reg {
        Reg::Physical(reg::SCC) => false,
        Reg::Physical(_) if !func.is_sgpr(src.reg) => true,
        _ => func.is_sgpr(src.reg) && dst.reg.as_vreg().is_some_and(|vreg| is_condition(func, vreg)),
    }
}

/// Returns true if the result of `instr` is uniform regardless of its operands.
pub(super) fn is_always_uniform(instr: Instr) -> bool {
    get_intrinsic_uniformity(instr) == Some(IntrinsicUniformity::Uniform)
}

/// Returns true if `vreg` is an SGPR that is not a lane mask.
pub(super) fn is_uniform_reg(func: &Function, vreg: VReg) -> bool {
    func.get_constraint(vreg) == Constraint::Bank(Bank::Sgpr) || func.is_sgpr(vreg) && !is_condition(func, vreg)
}

fn is_condition(func: &Function, vreg: VReg) -> bool {
    func.get_type(vreg).is_some_and(|ty| ty.is_compatible_with(Ty::new_scalar(1)))
}

fn get_intrinsic_uniformity(instr: Instr) -> Option<IntrinsicUniformity> {
    Some(
        Intrinsic::from_name(instr.get_intrinsic_name()?)
            .map_or(IntrinsicUniformity::Divergent, Intrinsic::get_uniformity),
    )
}

impl<'f> Instr<'f> {
    /// Returns the name of the intrinsic that a generic instruction calls, such as `llvm.amdgcn.ballot`.
    pub fn get_intrinsic_name(self) -> Option<&'f str> {
        match self.operands().iter().find(|operand| operand.as_reg().is_none_or(|reg| !reg.is_def()))? {
            Operand::Intrinsic(name) => Some(self.func.get_string(*name)),
            _ => None,
        }
    }
}
