//! Conversions between the encodings of an instruction.

use super::{CandidateInstr, InstrView};
use crate::target::{Flag, OpName, Opcode, OperandKind, PhysReg, RegFile, Relation, Subtarget, family, op};
use crate::{Instr, Operand, RegFlags, RegOperand};

/// Returns the 32-bit encoding of the VOP3 `opcode`, if `subtarget` has it.
#[inline]
pub fn get_e32_opcode(subtarget: &Subtarget, opcode: Opcode) -> Option<Opcode> {
    subtarget
        .get_desc(opcode)
        .get_related_opcode(Relation::E32)
        .filter(|&short_opcode| subtarget.can_encode(short_opcode))
}

/// Returns true for an operand that only the 64-bit encodings have, such as source modifiers, `clamp` and `omod`.
#[inline]
fn is_modifier(kind: OperandKind) -> bool {
    matches!(kind, OperandKind::Modifiers | OperandKind::Imm)
}

impl InstrView<'_> {
    /// Returns true if a VALU instruction has a nonzero source or output modifier.
    #[inline]
    pub fn has_modifiers(self) -> bool {
        let mut operands = self.get_desc().iter_operands().zip(self.operands);
        operands.any(|(info, operand)| is_modifier(info.get_kind()) && operand.as_imm() != Some(0))
    }
}

impl Instr<'_> {
    /// See [`InstrView::has_modifiers`].
    #[inline]
    pub fn has_modifiers(self) -> bool {
        InstrView::from(self).has_modifiers()
    }

    /// Returns true if the operands fit the 32-bit encoding, assuming that the lane masks are in VCC.
    pub fn can_shrink(self) -> bool {
        use family::*;
        let is_in_vgpr = |name| {
            self.get_named_operand(name)
                .is_none_or(|source: Operand| source.as_reg().is_some_and(|operand| self.func.is_vgpr(operand.reg)))
        };
        let is_src2_shrinkable = match self.get_family() {
            V_ADDC_U32 | V_SUBB_U32 | V_SUBBREV_U32 | V_CNDMASK_B32 => true,
            V_MAC_F16 | V_MAC_F32 | V_MAC_LEGACY_F32 | V_FMAC_F16 | V_FMAC_F32 | V_FMAC_F64 | V_FMAC_LEGACY_F32 => {
                is_in_vgpr(OpName::Src2)
            }
            _ => !self.get_desc().has_operand(OpName::Src2),
        };
        is_src2_shrinkable && is_in_vgpr(OpName::Src1) && !self.has_modifiers()
    }
}

impl CandidateInstr {
    /// Converts a VOP3 instruction without modifiers to its 32-bit encoding, in which a carry, condition or compare
    /// result is an implicit VCC operand. The caller must check that those operands are VCC and that the result is legal.
    pub fn build_shrunk_instr(instr: Instr) -> Option<CandidateInstr> {
        let (opcode, subtarget) = (instr.opcode(), &instr.func.subtarget);
        let short_opcode = get_e32_opcode(subtarget, opcode).filter(|_| !instr.has_modifiers())?;
        let (desc, short_desc) = (instr.get_desc(), subtarget.get_desc(short_opcode));
        let mut new = subtarget.build_instr(short_opcode);
        for (index, (info, &operand)) in desc.iter_operands().zip(instr.operands()).enumerate() {
            let moves_to_vcc = (short_desc.get_def_count()..desc.get_def_count()).contains(&index)
                || info.get_name() == Some(OpName::Src2) && !short_desc.has_operand(OpName::Src2);
            if moves_to_vcc {
                new = new.add_implicit(
                    RegOperand::new(subtarget.get_vcc()).with_flags(operand.as_reg()?.flags - RegFlags::RENAMABLE),
                );
            } else if !is_modifier(info.get_kind()) {
                new = new.add_operand(operand);
            }
        }
        (new.operands.len() == short_desc.get_operand_count()).then(|| CandidateInstr::new_replacing(instr, new))
    }

    /// Converts a multiply-accumulate to a multiply-add, whose addend is not tied to the def.
    pub fn convert_to_three_address(instr: Instr) -> Option<CandidateInstr> {
        let opcode = match instr.opcode() {
            op::V_MAC_F16_e64 => op::V_MAD_F16_e64,
            op::V_MAC_F32_e64 => op::V_MAD_F32_e64,
            op::V_FMAC_F16_e64 => op::V_FMA_F16_gfx9_e64,
            op::V_FMAC_F16_t16_e64 => op::V_FMA_F16_gfx9_t16_e64,
            op::V_FMAC_F16_fake16_e64 => op::V_FMA_F16_gfx9_fake16_e64,
            op::V_FMAC_F32_e64 => op::V_FMA_F32_e64,
            op::V_FMAC_F64_e64 => op::V_FMA_F64_e64,
            op::V_FMAC_LEGACY_F32_e64 => op::V_FMA_LEGACY_F32_e64,
            _ => return None,
        };
        let new = instr.func.build_instr(opcode).add_operands(instr.get_explicit_operands().iter().copied());
        instr.func.subtarget.can_encode(opcode).then(|| CandidateInstr::new_replacing(instr, new))
    }

    /// Converts an NSA image instruction, which has one register per address, to the shorter encoding that takes one
    /// tuple, if the address registers are consecutive.
    pub fn convert_to_non_nsa(instr: Instr) -> Option<CandidateInstr> {
        let (opcode, desc) = (instr.opcode(), instr.get_desc());
        let addresses = desc.get_operand_index(OpName::Vaddr0).filter(|_| opcode.has_property(Flag::Mimg))?
            ..desc.get_operand_index(OpName::Srsrc)?;
        let short_opcode =
            ["", "_sa"].iter().find_map(|infix| Opcode::from_name(&opcode.name().replace("_nsa", infix)))?;
        let (mut flags, mut units) = (RegFlags::KILL | RegFlags::UNDEF, None);
        for index in addresses.clone() {
            let address = instr.get_reg(index)?;
            let address_units = address.reg.as_phys_reg()?.get_units();
            let merged_units = units.unwrap_or(address_units.start..address_units.start);
            units = Some((merged_units.end == address_units.start).then_some(merged_units.start..address_units.end)?);
            flags &= address.flags;
        }
        let tuple = PhysReg::from_units(units?)
            .filter(|tuple| matches!(tuple.get_file_and_index(), Some((RegFile::Vector, _))))?;
        let mut candidate = CandidateInstr { opcode: short_opcode, ..CandidateInstr::from_instr(instr) };
        candidate.operands.drain(addresses.start + 1..addresses.end);
        candidate.operands[addresses.start] = RegOperand::new(tuple).with_flags(flags).into();
        (short_opcode != opcode && candidate.as_view(instr.func).is_legal()).then_some(candidate)
    }
}
