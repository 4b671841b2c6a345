//! Verifies target-independent instructions: copies, subregister operations, debug values and inline assembly.

use super::error::{ErrorKind, OperandPosition};
use super::generic::verify_generic_instr;
use super::phi::verify_phi;
use super::report::{VerifyResult, box_error, require};
use crate::target::{RegClass, SubReg, op};
use crate::{AsmGroupFlags, Instr, Operand, Reg, RegOperand, SymbolKind};

pub(super) fn verify_target_independent_instr(instr: Instr) -> VerifyResult {
    match instr.opcode() {
        op::COPY => verify_copy(instr),
        op::PHI => verify_phi(instr),
        op::REG_SEQUENCE => verify_reg_sequence(instr),
        op::EXTRACT_SUBREG | op::SUBREG_TO_REG => {
            let last = instr.get_desc().get_operand_count() - 1;
            get_use_operand(instr, last - 1).and(get_optional_sub_reg_index(instr, last)).map(drop)
        }
        op::INSERT_SUBREG => {
            let (_, value, sub) =
                (get_use_operand(instr, 1)?, get_use_operand(instr, 2)?, get_optional_sub_reg_index(instr, 3)?);
            let Some(sub) = sub else { return Ok(()) };
            let bits = instr.func.get_bit_width(value).unwrap_or(0);
            require!(bits <= sub.get_bit_width(), ErrorKind::InsertedValueTooLarge { bits, sub });
            Ok(())
        }
        op::INLINEASM | op::INLINEASM_BR => verify_inline_asm(instr),
        op::DBG_VALUE | op::DBG_VALUE_LIST if instr.operands().len() == 4 => {
            require!(
                instr.annotations().debug_location.is_some(),
                ErrorKind::MissingDebugLocation { opcode: instr.opcode() }
            );
            Ok(())
        }
        op::G_ASSERT_SEXT | op::G_ASSERT_ZEXT | op::G_ASSERT_ALIGN => verify_generic_instr(instr),
        _ => Ok(()),
    }
}

#[inline]
fn get_use_operand(instr: Instr, index: usize) -> VerifyResult<RegOperand> {
    let register = instr.get_reg(index).filter(|operand| !operand.is_def());
    register.ok_or_else(|| box_error(ErrorKind::ExpectedRegisterUse { position: OperandPosition::new(instr, index) }))
}

#[inline]
fn get_sub_reg_index(instr: Instr, index: usize) -> VerifyResult<SubReg> {
    let sub = instr.get_operand(index).as_sub_reg_index().filter(|sub| !sub.is_none());
    sub.ok_or_else(|| box_error(ErrorKind::ExpectedSubRegIndex { position: OperandPosition::new(instr, index) }))
}

/// Returns `None` for an immediate that is not a subregister index, which llc accepts except in `REG_SEQUENCE`.
fn get_optional_sub_reg_index(instr: Instr, index: usize) -> VerifyResult<Option<SubReg>> {
    get_sub_reg_index(instr, index)
        .map(Some)
        .or_else(|error| instr.get_operand(index).as_imm().map(|_| None).ok_or(error))
}

#[inline]
fn verify_copy(instr: Instr) -> VerifyResult {
    let (func, Some(dst), Some(src)) = (instr.func, instr.get_dst(), instr.get_reg(1)) else { return Ok(()) };
    if !func.is_ssa() && func.is_sgpr(dst.reg) {
        let is_vector = func.get_reg_class(src.reg).is_some_and(RegClass::has_vector_regs);
        require!(!is_vector, ErrorKind::IllegalVectorToScalarCopy);
    }
    let get_type = |operand: RegOperand| func.get_type(operand.reg.as_vreg()?);
    match (get_type(dst), get_type(src)) {
        (None, None) => {}
        (Some(dst), Some(src)) => require!(dst.is_compatible_with(src), ErrorKind::CopyTypeMismatch { dst, src }),
        _ if !dst.sub.is_none() || !src.sub.is_none() => {}
        (Some(ty), None) | (None, Some(ty)) if ty.is_scalable() => {}
        _ => {
            let get_size_in_bits = |operand: RegOperand| match operand.reg {
                // SCC is compatible with any type of its register classes.
                Reg::Physical(reg) => (reg.get_units().len() > 1).then_some(reg.get_bit_width()),
                Reg::Virtual(vreg) => func.get_type(vreg).map(|ty| ty.get_bit_width()).or(func.get_bit_width(vreg)),
            };
            let can_hold_type =
                |typed, other| get_type(typed).is_some_and(|ty| is_narrow_type_legal(instr, other, ty.get_bit_width()));
            if let Some((dst_bits, src_bits)) = get_size_in_bits(dst).zip(get_size_in_bits(src)) {
                require!(
                    dst_bits == src_bits || can_hold_type(dst, src) || can_hold_type(src, dst),
                    ErrorKind::CopySizeMismatch { dst_bits, src_bits }
                );
            }
        }
    }
    Ok(())
}

/// Returns true if `operand` is a physical register that can contain a narrower type of `type_bits` bits: a lane mask
/// in SGPRs, or 16 bits in a 32-bit register.
fn is_narrow_type_legal(instr: Instr, operand: RegOperand, type_bits: u32) -> bool {
    operand.reg.as_phys_reg().is_some_and(|reg| match type_bits {
        1 => instr.func.is_sgpr(reg) && reg.get_bit_width() <= 64,
        16 => reg.get_bit_width() == 32,
        _ => false,
    })
}

fn verify_reg_sequence(instr: Instr) -> VerifyResult {
    let operand_count = instr.operands().len();
    require!(!operand_count.is_multiple_of(2), ErrorKind::RegSequenceOperandCount);
    require!(instr.get_dst_vreg().is_some(), ErrorKind::InvalidRegSequenceDef);
    (1..operand_count)
        .step_by(2)
        .try_for_each(|index| get_use_operand(instr, index).and(get_sub_reg_index(instr, index + 1)).map(drop))
}

/// Verifies the operand layout: the asm string, the extra-info flags, and groups that each consist of a flag immediate
/// and the number of operands that it encodes.
fn verify_inline_asm(instr: Instr) -> VerifyResult {
    let [Operand::Symbol { kind: SymbolKind::External, .. }, Operand::Imm(extra_info), groups @ ..] = instr.operands()
    else {
        return Err(box_error(ErrorKind::InvalidInlineAsmHeader));
    };
    let mut rest = groups;
    require!((0..128).contains(extra_info), ErrorKind::UnknownInlineAsmFlags { flags: *extra_info });
    while let [Operand::Imm(group_flags), after @ ..] = rest {
        let operand_count = AsmGroupFlags(*group_flags).get_operand_count();
        require!(operand_count <= after.len(), ErrorKind::IncompleteInlineAsmGroup);
        rest = &after[operand_count..];
    }
    if let [Operand::Other(_), after @ ..] = rest {
        rest = after;
    }
    require!(rest.iter().all(|operand| operand.is_implicit()), ErrorKind::ExplicitOperandAfterInlineAsmGroups);
    Ok(())
}
