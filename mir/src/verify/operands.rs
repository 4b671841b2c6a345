//! Verifies operands against the instruction descriptor: their count, kinds, register classes and ties.

use super::error::{ErrorKind, OperandPosition, PrintedOperand};
use super::report::{ErrorList, VerifyResult, box_error, require};
use crate::legality::{ClassMatch, is_inline_operand, match_reg_class};
use crate::target::{Flag, OperandInfo, OperandKind, PhysReg, RegClass, RegFile, Release, SubReg, feature, op};
use crate::{
    Bank, Constraint, Instr, InstrFlags, MemFlags, Operand, Properties, Reg, RegFlags, RegOperand, SymbolKind, VReg,
};

/// Verifies every operand of `instr`. Returns true if there are no errors.
pub(super) fn verify_operands(instr: Instr, errors: &mut ErrorList) -> bool {
    if !errors.record_result(instr, verify_operand_count(instr)) {
        return false;
    }
    let mut is_valid = errors.record_result(instr, verify_flags_and_mem_operands(instr));
    let mut infos = instr.get_desc().iter_operands();
    for (index, &operand) in instr.operands().iter().enumerate() {
        let info = infos.next();
        let result =
            info.map_or(Ok(()), |info| verify_operand_kind(instr, index, operand, info)).and_then(|()| match operand {
                Operand::Reg(operand) => verify_register_operand(instr, index, operand, info),
                _ => Ok(()),
            });
        is_valid &= errors.record_result(instr, result);
    }
    is_valid
}

#[inline]
fn verify_operand_count(instr: Instr) -> VerifyResult {
    let (desc, operands) = (instr.get_desc(), instr.operands());
    let expected_count = desc.get_operand_count();
    if desc.has_property(Flag::Variadic) {
        require!(operands.len() >= expected_count, ErrorKind::TooFewVariadicOperands { desc, actual: operands.len() });
        return Ok(());
    }
    let may_be_extra = |operand: &Operand| match operand {
        Operand::Reg(operand) => operand.has_flags(RegFlags::IMPLICIT),
        Operand::RegMask(_) | Operand::CustomRegMask(_) => true,
        Operand::Other(_) | Operand::Symbol { kind: SymbolKind::Label, .. } => true,
        _ => false,
    };
    let has_too_few_operands =
        operands.len() < expected_count || expected_count > 0 && operands[expected_count - 1].is_implicit();
    require!(
        !has_too_few_operands && operands[expected_count..].iter().all(may_be_extra),
        ErrorKind::OperandCountMismatch { desc, actual: instr.get_explicit_operands().len() }
    );
    Ok(())
}

#[inline]
fn verify_flags_and_mem_operands(instr: Instr) -> VerifyResult {
    let opcode = instr.opcode();
    require!(
        !instr.flags().contains(InstrFlags::NO_CONVERGENT) || opcode.has_property(Flag::Convergent),
        ErrorKind::UnexpectedNoConvergent { opcode }
    );
    for access in instr.get_mem_operands() {
        let is_load_valid = !access.flags.contains(MemFlags::LOAD) || instr.iter_bundle().any(Instr::may_load);
        require!(is_load_valid, ErrorKind::MissingMayLoad { opcode });
        let is_store_valid = !access.flags.contains(MemFlags::STORE) || instr.iter_bundle().any(Instr::may_store);
        require!(is_store_valid, ErrorKind::MissingMayStore { opcode });
    }
    Ok(())
}

#[inline]
fn verify_operand_kind(instr: Instr, index: usize, operand: Operand, info: OperandInfo) -> VerifyResult {
    let position = OperandPosition::new(instr, index);
    let opcode = instr.opcode();
    if index < instr.get_desc().get_def_count() {
        let is_explicit_def =
            operand.as_reg().is_some_and(|operand| operand.is_def() && !operand.has_flags(RegFlags::IMPLICIT));
        require!(is_explicit_def, ErrorKind::ExpectedExplicitDef { position });
        return Ok(());
    }
    // The last operand in the descriptor of a variadic opcode represents all variadic operands.
    if opcode.has_property(Flag::Variadic) && index + 1 == instr.get_desc().get_operand_count() {
        return Ok(());
    }
    let Operand::Reg(register) = operand else { return verify_non_register_operand(instr, index, operand, info) };
    require!(!register.is_def(), ErrorKind::ExplicitOperandIsDef { position });
    require!(!register.has_flags(RegFlags::IMPLICIT), ErrorKind::ExplicitOperandIsImplicit { position });
    match info.get_kind() {
        // llc does not check the kind of this operand; see `has_malformed_operand`.
        OperandKind::GenericImm if opcode == op::G_ASSERT_ALIGN => Ok(()),
        OperandKind::Imm | OperandKind::Literal(_) | OperandKind::GenericImm => {
            Err(box_error(ErrorKind::ExpectedImmediate { position }))
        }
        OperandKind::Block => Err(box_error(ErrorKind::ExpectedBlock { position })),
        _ => verify_tied_operand(instr, index, register, info),
    }
}

#[inline]
fn verify_tied_operand(instr: Instr, index: usize, operand: RegOperand, info: OperandInfo) -> VerifyResult {
    let position = OperandPosition::new(instr, index);
    match (info.get_tied_def(), operand.tied.map(usize::from)) {
        (None, None) => {}
        (None, Some(_)) => return Err(box_error(ErrorKind::UnexpectedTie { position })),
        (Some(def_index), explicit_tie) => {
            require!(
                explicit_tie.is_none_or(|explicit_tie| explicit_tie == def_index),
                ErrorKind::TiedDefMismatch { position, def_index }
            );
            let result = instr.get_operand(def_index).as_phys_reg();
            require!(
                operand.reg.as_phys_reg().zip(result).is_none_or(|(source, result)| source == result),
                ErrorKind::TiedPhysRegMismatch { position, def_index }
            );
        }
    }
    Ok(())
}

#[inline]
fn verify_non_register_operand(instr: Instr, index: usize, operand: Operand, info: OperandInfo) -> VerifyResult {
    let position = OperandPosition::new(instr, index);
    let opcode = instr.opcode();
    require!(info.get_tied_def().is_none(), ErrorKind::TiedUseNotRegister { position });
    let is_frame_index = matches!(operand, Operand::Frame(_));
    let is_immediate = matches!(operand, Operand::Imm(_) | Operand::FlaggedImm(..));
    match info.get_kind() {
        OperandKind::Reg => require!(is_frame_index, ErrorKind::ExpectedRegister { position }),
        OperandKind::Generic(_) => require!(!opcode.is_target_independent(), ErrorKind::ExpectedRegister { position }),
        _ if opcode.is_target_independent() || opcode.has_property(Flag::Generic) => {}
        _ if matches!(operand, Operand::Float(..)) => {
            return Err(box_error(ErrorKind::FpImmediate { position }));
        }
        OperandKind::Imm | OperandKind::Literal(_) => {
            require!(is_immediate || is_frame_index, ErrorKind::ExpectedImmediate { position })
        }
        OperandKind::InlineSource(_) | OperandKind::Accumulator(_) => require!(
            is_inline_operand(&instr.func.subtarget, opcode, index, operand) || is_split_mov_immediate(instr, operand),
            ErrorKind::IllegalImmediate { position }
        ),
        _ => {}
    }
    Ok(())
}

/// Returns true for an immediate of `AV_MOV_B64_IMM_PSEUDO`, which is expanded later and which llc does not check.
fn is_split_mov_immediate(instr: Instr, operand: Operand) -> bool {
    instr.opcode() == op::AV_MOV_B64_IMM_PSEUDO && operand.as_imm().is_some()
}

#[inline]
fn verify_register_operand(instr: Instr, index: usize, operand: RegOperand, info: Option<OperandInfo>) -> VerifyResult {
    let position = OperandPosition::new(instr, index);
    let func = instr.func;
    let required_class = info.and_then(|info| info.get_reg_class(&func.subtarget));
    let verify_alignment = || match info {
        Some(info) if func.subtarget.has_feature(feature::VGPR_ALIGN2) => {
            verify_register_alignment(instr, index, operand, info)
        }
        _ => Ok(()),
    };
    let vreg = match operand.reg {
        Reg::Physical(PhysReg::NONE) => return Ok(()),
        Reg::Physical(reg) => {
            if let Some(required_class) = required_class {
                require!(
                    required_class.contains_reg(reg, func.get_release()),
                    ErrorKind::IllegalPhysReg { position, reg, expected: required_class }
                );
            }
            // llc ignores the flag on implicit operands and on the sources of vector instructions.
            let ignores_flag =
                || operand.has_flags(RegFlags::IMPLICIT) || !operand.is_def() && instr.has_property(Flag::Valu);
            require!(
                !operand.has_flags(RegFlags::RENAMABLE) || ignores_flag() || !reg.is_always_reserved(),
                ErrorKind::RenamableReservedReg { position, reg }
            );
            return verify_alignment();
        }
        Reg::Virtual(vreg) => vreg,
    };
    require!(
        !(operand.has_flags(RegFlags::DEF | RegFlags::UNDEF) && operand.sub.is_none()),
        ErrorKind::UndefDefWithoutSubReg { position }
    );
    let Constraint::Class(class) = func.get_constraint(vreg) else {
        return verify_generic_register(instr, index, vreg, operand, required_class);
    };
    require!(
        has_sub_reg(class, operand.sub, func.get_release()),
        ErrorKind::InvalidSubRegIndex { position, sub: operand.sub, class }
    );
    if let Some(required_class) = required_class {
        require!(
            match_reg_class(func, operand, required_class) == ClassMatch::Compatible,
            ErrorKind::IllegalVirtualReg {
                position,
                reg: PrintedOperand::new(func, operand),
                expected: required_class,
                actual: class.get_sub_reg_class(operand.sub, func.get_release()).unwrap_or(class)
            }
        );
    }
    verify_alignment()
}

/// Returns true if every register of `class` has the subregister `sub`. The high half of an SGPR or AGPR has no
/// register class, so the tables omit it.
#[inline]
fn has_sub_reg(class: RegClass, sub: SubReg, release: Release) -> bool {
    let get_low_half =
        || SubReg::from_bit_range(sub.get_bit_offset().checked_sub(16)?, 16).filter(|_| sub.get_bit_width() == 16);
    class.supports_sub_reg(sub, release)
        || sub.get_bit_offset() % 32 == 16 && get_low_half().is_some_and(|low| class.supports_sub_reg(low, release))
}

/// Verifies that a vector register tuple starts at an even register.
fn verify_register_alignment(instr: Instr, index: usize, operand: RegOperand, info: OperandInfo) -> VerifyResult {
    let position = OperandPosition::new(instr, index);
    let (func, opcode) = (instr.func, instr.opcode());
    if opcode.is_target_independent()
        || opcode.has_property(Flag::Generic)
        || opcode == op::AV_MOV_B64_IMM_PSEUDO
        || info.get_kind() == OperandKind::Any
    {
        return Ok(());
    }
    let is_aligned = match operand.reg {
        Reg::Physical(reg) => reg.get_file_and_index().is_none_or(|(file, number)| {
            file == RegFile::Scalar || reg.get_bit_width() <= 32 || number.is_multiple_of(2)
        }),
        Reg::Virtual(_) => func.get_operand_class(operand).is_none_or(|class| {
            class.get_bit_width() <= 32 || class.has_regs_in_file(RegFile::Scalar) || class.name().ends_with("_align2")
        }),
    };
    require!(is_aligned, ErrorKind::UnalignedVectorReg { position, cpu: func.subtarget.cpu() });
    Ok(())
}

fn verify_generic_register(
    instr: Instr,
    index: usize,
    vreg: VReg,
    operand: RegOperand,
    required_class: Option<RegClass>,
) -> VerifyResult {
    let position = OperandPosition::new(instr, index);
    let func = instr.func;
    require!(!operand.has_flags(RegFlags::UNDEF), ErrorKind::UndefGenericReg { position });
    if !(instr.opcode().is_debug() && func.count_defs(vreg) == 0) {
        require!(!func.properties.contains(Properties::SELECTED), ErrorKind::GenericRegInSelectedFunction { position });
        let Some(ty) = func.get_type(vreg) else {
            return Err(box_error(ErrorKind::GenericRegWithoutType { position }));
        };
        match func.get_constraint(vreg) {
            Constraint::Bank(bank) => {
                let max_bits = if bank == Bank::Vcc { 64 } else { 1024 };
                require!(ty.get_bit_width() <= max_bits, ErrorKind::RegBankTooSmall { position, bank, ty });
            }
            _ => require!(
                !func.properties.contains(Properties::REG_BANK_SELECTED),
                ErrorKind::MissingRegBank { position }
            ),
        }
    }
    require!(operand.sub.is_none(), ErrorKind::GenericRegWithSubReg { position });
    if let Some(required_class) = required_class.filter(|_| !instr.has_property(Flag::Generic)) {
        return Err(box_error(ErrorKind::MissingRegClass {
            position,
            reg: PrintedOperand::new(func, operand),
            expected: required_class,
        }));
    }
    Ok(())
}
