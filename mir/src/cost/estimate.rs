//! The cost estimate for one instruction.

use super::Cost;
use crate::legality::{ConstantBusUses, InstrView, get_commuted_opcode, get_e32_opcode};
use crate::semantics::{Op, OpcodeSemantics};
use crate::target::{Flag, OpName, OperandKind, family, op, reg};
use crate::{Instr, RegOperand};

const SCALAR_CYCLES: u32 = 1;
const VECTOR_CYCLES: u32 = 2;

impl Cost {
    /// Estimates the cost of one instruction.
    pub fn compute<'a>(view: impl Into<InstrView<'a>>) -> Cost {
        let view = view.into();
        match view.opcode {
            op::COPY | op::REG_SEQUENCE => compute_copy_cost(view),
            // A generic instruction has not been selected yet, so assume the cheapest instruction.
            opcode if opcode.has_property(Flag::Generic) => Cost { instructions: 1, cycles: SCALAR_CYCLES, bytes: 4 },
            opcode if opcode.has_property(Flag::Meta) || opcode.is_target_independent() => Cost::default(),
            opcode => {
                let expansion_length = get_expansion_length(view);
                let cycles = if opcode.has_property(Flag::Valu) {
                    VECTOR_CYCLES * get_issue_rate_factor(view)
                } else {
                    SCALAR_CYCLES
                };
                let literals = ConstantBusUses::compute(view).literals.len() as u32;
                let has_literal_field =
                    view.get_desc().iter_operands().any(|info| matches!(info.get_kind(), OperandKind::Literal(_)));
                let literal_bytes = if has_literal_field || opcode.has_property(Flag::Sopk) { 0 } else { 4 * literals };
                let size = if is_shrinkable(view) { 4 } else { view.get_desc().get_base_size().max(4) as u32 };
                Cost {
                    instructions: expansion_length,
                    cycles: expansion_length * cycles,
                    bytes: expansion_length * size + literal_bytes,
                }
            }
        }
    }
}

/// Returns the cost of the moves of a `COPY` or `REG_SEQUENCE` that coalescing cannot remove: those between register
/// files, and those to or from SCC or EXEC.
fn compute_copy_cost(view: InstrView) -> Cost {
    let mut registers =
        view.operands.iter().filter(|operand| !operand.is_implicit()).filter_map(|reg_operand| reg_operand.as_reg());
    let (func, Some(dst)) = (view.func, registers.next()) else { return Cost::default() };
    let is_special = |reg_operand: RegOperand| {
        reg_operand.reg.overlaps_reg(reg::SCC.into()) || reg_operand.reg.overlaps_reg(reg::EXEC.into())
    };
    let move_cost = |src: RegOperand| match func.get_bit_width(src).unwrap_or(32).div_ceil(32) {
        _ if is_special(src) || is_special(dst) => Cost { instructions: 1, cycles: SCALAR_CYCLES, bytes: 4 },
        _ if func.is_sgpr(src.reg) == func.is_sgpr(dst.reg) => Cost::default(),
        dwords => Cost { instructions: dwords, cycles: dwords * VECTOR_CYCLES, bytes: 4 * dwords },
    };
    registers.map(move_cost).sum()
}

/// Returns the number of instructions that a pseudo expands to.
fn get_expansion_length(view: InstrView) -> u32 {
    match view.opcode {
        op::V_MOV_B64_PSEUDO | op::V_CNDMASK_B64_PSEUDO | op::V_ADD_U64_PSEUDO | op::V_SUB_U64_PSEUDO => 2,
        op::S_ADD_U64_PSEUDO | op::S_SUB_U64_PSEUDO | op::S_MOV_B64_IMM_PSEUDO => 2,
        op::S_UADDO_PSEUDO | op::S_USUBO_PSEUDO => 2,
        op::S_ADD_CO_PSEUDO | op::S_SUB_CO_PSEUDO | op::SI_PC_ADD_REL_OFFSET => 3,
        _ => 1,
    }
}

/// Returns the issue time of a vector instruction on most processors, as a multiple of the full rate.
fn get_issue_rate_factor(view: InstrView) -> u32 {
    match OpcodeSemantics::from_opcode(view.opcode) {
        _ if view.opcode.has_property(Flag::Transcendental) => 4,
        Some(OpcodeSemantics { op: Op::Mul | Op::MulHigh(_) | Op::MadWide(_), bits: 32.., .. }) => 4,
        Some(OpcodeSemantics { op, bits, result_bits, .. })
            if bits.max(result_bits) == 64 && get_expansion_length(view) == 1 =>
        {
            if op.is_float() {
                4
            } else {
                2
            }
        }
        _ => 1,
    }
}

/// Returns true if a VOP3 instruction will be shrunk to its 32-bit encoding. Assumes that an instruction whose 32-bit
/// encoding requires VCC is not shrunk.
fn is_shrinkable(view: InstrView) -> bool {
    let (func, opcode) = (view.func, view.opcode);
    let Some(e32_opcode) = get_e32_opcode(&func.subtarget, opcode) else { return false };
    let is_vgpr = |name| {
        let operand = view.get_desc().get_operand_index(name).and_then(|index| view.operands.get(index)?.as_reg());
        operand.is_some_and(|operand| func.is_vgpr(operand.reg))
    };
    let needs_vcc =
        func.get_desc(e32_opcode).iter_implicit_defs().len() > 0 || opcode.get_family() == family::V_CNDMASK_B32;
    let has_vgpr_src1 = !view.get_desc().has_operand(OpName::Src1)
        || is_vgpr(OpName::Src1)
        || is_vgpr(OpName::Src0) && get_commuted_opcode(&func.subtarget, opcode).is_some();
    !view.has_modifiers() && !needs_vcc && has_vgpr_src1
}

/// Returns true if `instr` executes on the vector ALU, or is lowered to moves that do.
pub fn uses_vector_unit(instr: Instr) -> bool {
    let is_move =
        || instr.opcode().is_target_independent() && instr.get_dst().is_some_and(|dst| !instr.func.is_sgpr(dst.reg));
    instr.has_property(Flag::Valu) || !instr.has_property(Flag::Generic) && is_move()
}
