//! Verifies the constant bus and literal limits of ALU instructions.

use super::error::{ErrorKind, PrintedOperand};
use super::report::{VerifyResult, require};
use crate::legality::{ConstantBusUses, InstrView};
use crate::target::{Flag, OpName, family, feature, op, reg};
use crate::{Instr, Operand, RegFlags};

pub(super) fn verify_constant_bus(instr: Instr) -> VerifyResult {
    let opcode = instr.opcode();
    if !opcode.has_any_property(&[Flag::Valu, Flag::Sop2, Flag::Sopc]) {
        return Ok(());
    }
    let mut scalar_uses = ConstantBusUses::compute(InstrView::from(instr));
    if scalar_uses.count_uses() <= 1 && scalar_uses.literals.is_empty() {
        return Ok(());
    }
    // llc's verifier is more permissive than its passes: it counts only source operands, counts two subregisters of a
    // register as one use, and does not count a frame index or a relocated immediate as a literal.
    let sources = || OpName::SOURCES.into_iter().chain([OpName::Imm]).filter_map(|name| instr.get_named_operand(name));
    scalar_uses.literals.retain(|literal| {
        !matches!(literal, Operand::Frame(_) | Operand::FlaggedImm(..)) && sources().any(|source| source == *literal)
    });
    scalar_uses
        .registers
        .retain(|reg_use| reg_use.has_flags(RegFlags::IMPLICIT) || sources().any(|source| source == (*reg_use).into()));
    if opcode == op::V_WRITELANE_B32 {
        // Only explicit SGPR uses count, and M0 is exempt in either operand.
        scalar_uses.registers.retain(|reg_use| !reg_use.has_flags(RegFlags::IMPLICIT) && reg_use.reg != reg::M0.into());
    }
    let is_duplicate = |index: usize| {
        let reg_use = scalar_uses.registers[index];
        scalar_uses.registers[..index].iter().any(|previous_use| {
            previous_use.reg == reg_use.reg
                || reg_use.has_flags(RegFlags::IMPLICIT)
                    && (previous_use.has_flags(RegFlags::IMPLICIT) || previous_use.reg.overlaps_reg(reg_use.reg))
        })
    };
    let distinct_registers = || {
        (0..scalar_uses.registers.len()).filter(|&index| !is_duplicate(index)).map(|index| scalar_uses.registers[index])
    };

    require!(scalar_uses.literals.len() <= 1, ErrorKind::MultipleLiterals { opcode });
    let subtarget = &instr.func.subtarget;
    // llc applies the lower limit of 64-bit shifts only to real opcodes, and its selector exceeds it in the pseudo.
    let is_shift_pseudo = matches!(opcode, op::V_LSHLREV_B64_pseudo_e32 | op::V_LSHLREV_B64_pseudo_e64);
    let limit = subtarget.get_constant_bus_limit(if is_shift_pseudo { op::V_OR_B32_e64 } else { opcode });
    let values = || distinct_registers().map(Operand::from).chain(scalar_uses.literals.iter().copied());
    require!(
        values().count() <= limit,
        ErrorKind::ConstantBusViolation {
            opcode,
            uses: values().map(|value| PrintedOperand::new(instr.func, value)).collect(),
            limit,
            cpu: subtarget.cpu()
        }
    );
    require!(
        scalar_uses.literals.is_empty()
            || !opcode.has_property(Flag::Vop3)
            || subtarget.has_feature(feature::VOP3_LITERAL)
            || opcode.get_family() == family::V_WRITELANE_B32,
        ErrorKind::Vop3Literal {
            opcode,
            literal: PrintedOperand::new(instr.func, scalar_uses.literals[0]),
            cpu: subtarget.cpu()
        }
    );
    Ok(())
}
