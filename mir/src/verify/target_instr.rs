//! Verifies the constraints of specific target opcodes and encodings, as `SIInstrInfo::verifyInstruction` does.

use super::error::ErrorKind;
use super::report::{VerifyResult, require};
use crate::target::{Flag, Generation, OpName, RegClass, RegFile, Relation, family, feature, op, reg};
use crate::{Instr, Operand, RegFlags};

pub(super) fn verify_target_instr(instr: Instr) -> VerifyResult {
    let opcode = instr.opcode();
    if opcode.has_property(Flag::Sdwa) {
        verify_sdwa(instr)?;
    }
    if opcode.has_property(Flag::Dpp) {
        verify_dpp(instr)?;
    }
    if opcode.has_property(Flag::Sopk) {
        verify_sopk(instr)?;
    }
    if opcode.is_image() {
        verify_image_instr(instr)?;
    }
    if opcode.has_any_property(&[Flag::MayLoad, Flag::MayStore]) && !opcode.has_property(Flag::Spill) {
        verify_memory_instr(instr)?;
    }
    match opcode.get_family() {
        family::V_DIV_SCALE_F32 | family::V_DIV_SCALE_F64 => verify_div_scale(instr),
        family::V_MOVRELS_B32 | family::V_MOVRELD_B32 => verify_movrel(instr),
        family::V_ACCVGPR_WRITE_B32 if !instr.func.subtarget.has_feature(feature::GFX90A_INSTS) => {
            let is_scalar = instr
                .get_named_operand(OpName::Src0)
                .and_then(Operand::as_reg)
                .is_some_and(|source| instr.func.is_sgpr(source.reg));
            require!(!is_scalar, ErrorKind::AccVgprWriteFromSgpr { opcode, cpu: instr.func.subtarget.cpu() });
            Ok(())
        }
        _ => Ok(()),
    }
}

fn verify_sdwa(instr: Instr) -> VerifyResult {
    const LAST_SELECTOR: i64 = 6;
    const UNUSED_PRESERVE: i64 = 2;
    let (func, opcode) = (instr.func, instr.opcode());
    let (subtarget, cpu) = (&func.subtarget, func.subtarget.cpu());
    require!(subtarget.has_feature(feature::SDWA), ErrorKind::SdwaUnsupported { cpu });
    for name in [OpName::Src0Sel, OpName::Src1Sel, OpName::DstSel] {
        let value = instr.get_named_imm(name);
        require!((0..=LAST_SELECTOR).contains(&value), ErrorKind::InvalidSdwaSelection { name, value });
    }
    if !subtarget.has_feature(feature::SDWA_SCALAR) {
        let is_vgpr = |operand: Operand| {
            operand
                .as_reg()
                .and_then(|operand| func.get_reg_class(operand.reg))
                .is_some_and(|class| class.has_regs_in_file(RegFile::Vector))
        };
        let mut values =
            OpName::SOURCES.into_iter().chain([OpName::Vdst]).filter_map(|name| instr.get_named_operand(name));
        require!(values.all(is_vgpr), ErrorKind::SdwaOperandNotVgpr { cpu });
    }
    require!(
        subtarget.has_feature(feature::SDWA_OMOD) || instr.get_named_imm(OpName::Omod) == 0,
        ErrorKind::SdwaOmodUnsupported { cpu }
    );
    if instr
        .get_desc()
        .get_related_opcode(Relation::WithoutSdwa)
        .is_some_and(|base_opcode| base_opcode.has_property(Flag::Vopc))
    {
        require!(
            subtarget.has_feature(feature::SDWA_OUT_MODS_VOPC) || instr.get_named_imm(OpName::Clamp) == 0,
            ErrorKind::SdwaCompareClampUnsupported { cpu }
        );
    }
    if instr.get_named_imm(OpName::DstUnused) == UNUSED_PRESERVE {
        let preserved_operand =
            instr.iter_regs().find(|(index, _)| instr.find_tied_def(*index) == Some(0)).map(|(_, operand)| operand);
        require!(
            preserved_operand.is_some_and(|preserved_operand| preserved_operand.has_flags(RegFlags::IMPLICIT)
                && preserved_operand
                    .reg
                    .as_phys_reg()
                    .is_none_or(|reg| Some(reg) == instr.get_operand(0).as_phys_reg())),
            ErrorKind::SdwaPreservedDstNotTied { opcode }
        );
    }
    Ok(())
}

fn verify_dpp(instr: Instr) -> VerifyResult {
    let Some(control) = instr.get_named_operand(OpName::DppCtrl).and_then(Operand::as_imm) else { return Ok(()) };
    let subtarget = &instr.func.subtarget;
    let is_gfx10 = subtarget.generation() >= Generation::Gfx10;
    let is_valid_control = match control {
        // quad_perm, row_shl, row_shr, row_ror, row_mirror and row_half_mirror.
        0..=0xff | 0x101..=0x10f | 0x111..=0x11f | 0x121..=0x12f | 0x140 | 0x141 => true,
        // wave_shl, wave_rol, wave_shr, wave_ror and row_bcast.
        0x130 | 0x134 | 0x138 | 0x13c | 0x142 | 0x143 => !is_gfx10,
        0x150..=0x15f => is_gfx10 || subtarget.has_feature(feature::GFX90A_INSTS),
        0x160..=0x16f => is_gfx10,
        _ => false,
    };
    require!(is_valid_control, ErrorKind::InvalidDppControl { control, cpu: subtarget.cpu() });
    Ok(())
}

fn verify_sopk(instr: Instr) -> VerifyResult {
    let opcode = instr.opcode();
    match instr.get_named_operand(OpName::Simm16) {
        Some(Operand::Imm(value)) => {
            let name = opcode.name();
            let is_unsigned = name.starts_with("S_CMPK") && name.ends_with("U32") || name.starts_with("S_GETREG");
            let range = if is_unsigned { 0..=0xffff } else { -0x8000..=0x7fff };
            require!(range.contains(&value), ErrorKind::SopkImmediateOutOfRange { opcode, value, range });
        }
        Some(other) if opcode.has_property(Flag::Branch) => {
            require!(other.as_block().is_some(), ErrorKind::MissingBranchTarget { opcode })
        }
        _ => {}
    }
    Ok(())
}

fn verify_image_instr(instr: Instr) -> VerifyResult {
    let (func, opcode) = (instr.func, instr.opcode());
    require!(
        !instr.get_mem_operands().is_empty() || !opcode.has_any_property(&[Flag::MayLoad, Flag::MayStore]),
        ErrorKind::ImageWithoutMemOperand { opcode }
    );
    let data_class = instr
        .get_desc()
        .get_operand_index(OpName::Vdata)
        .and_then(|index| instr.get_desc().get_operand_info(index)?.get_reg_class(&func.subtarget));
    if let Some(capacity_bits) = data_class
        .map(RegClass::get_bit_width)
        .filter(|_| instr.get_desc().has_operand(OpName::Dmask) && !opcode.has_property(Flag::MayStore))
    {
        let mut dwords =
            if opcode.has_property(Flag::Gather4) { 4 } else { instr.get_named_imm(OpName::Dmask).count_ones() };
        if instr.get_named_imm(OpName::D16) != 0 && !func.subtarget.has_feature(feature::UNPACKED_D16_VMEM) {
            dwords = dwords.div_ceil(2);
        }
        dwords += u32::from(instr.get_named_imm(OpName::Tfe) != 0 || instr.get_named_imm(OpName::Lwe) != 0);
        require!(
            32 * dwords <= capacity_bits,
            ErrorKind::ImageResultTooLarge { opcode, dwords, dst_dwords: capacity_bits / 32 }
        );
    }
    Ok(())
}

fn verify_memory_instr(instr: Instr) -> VerifyResult {
    let (func, opcode) = (instr.func, instr.opcode());
    let (subtarget, cpu) = (&func.subtarget, func.subtarget.cpu());
    if opcode.has_property(Flag::Flat) && !subtarget.has_feature(feature::FLAT_INST_OFFSETS) {
        require!(instr.get_named_imm(OpName::Offset) == 0, ErrorKind::FlatOffsetUnsupported { cpu });
    }
    if opcode.has_property(Flag::Ds) && !subtarget.has_feature(feature::GDS) {
        require!(instr.get_named_imm(OpName::Gds) == 0, ErrorKind::GdsUnsupported { cpu });
    }
    if opcode.has_property(Flag::ScalarStore) && subtarget.generation() == Generation::Gfx8 {
        let offset = instr.get_named_operand(OpName::Soffset);
        require!(
            offset.is_none_or(|offset| offset.as_phys_reg() == Some(reg::M0)),
            ErrorKind::ScalarStoreOffsetNotM0 { cpu }
        );
    }
    let names = [OpName::Vdst, OpName::Vdata, OpName::Data0, OpName::Data1];
    let data_operands = instr.iter_regs().filter(|(index, _)| {
        instr
            .get_desc()
            .get_operand_info(*index)
            .and_then(|info| info.get_name())
            .is_some_and(|name| names.contains(&name))
    });
    let (mut has_agpr, mut has_non_agpr) = (false, false);
    data_operands
        .for_each(|(_, operand)| *if func.is_agpr(operand.reg) { &mut has_agpr } else { &mut has_non_agpr } = true);
    require!(!has_agpr || subtarget.has_feature(feature::GFX90A_INSTS), ErrorKind::AgprMemoryAccessUnsupported { cpu });
    require!(!(has_agpr && has_non_agpr), ErrorKind::MixedVgprAndAgprData { opcode });
    Ok(())
}

fn verify_div_scale(instr: Instr) -> VerifyResult {
    const ABS_MODIFIER: i64 = 2;
    let opcode = instr.opcode();
    if let [Some(scaled), Some(denominator), Some(numerator)] =
        OpName::SOURCES.map(|name| instr.get_named_operand(name).and_then(Operand::as_reg))
    {
        require!(
            scaled.reg == denominator.reg || scaled.reg == numerator.reg,
            ErrorKind::DivScaleSourceMismatch { opcode }
        );
    }
    let modifiers = [OpName::Src0Modifiers, OpName::Src1Modifiers, OpName::Src2Modifiers];
    require!(
        modifiers.iter().all(|&name| instr.get_named_imm(name) & ABS_MODIFIER == 0),
        ErrorKind::DivScaleAbsModifier { opcode }
    );
    Ok(())
}

/// Verifies that an M0-relative move has implicit operands for the indexed vector.
fn verify_movrel(instr: Instr) -> VerifyResult {
    let opcode = instr.opcode();
    if !matches!(opcode, op::V_MOVRELS_B32_e32 | op::V_MOVRELS_B32_e64 | op::V_MOVRELD_B32_e32 | op::V_MOVRELD_B32_e64)
    {
        return Ok(());
    }
    let extra_operand_count = if opcode.get_family() == family::V_MOVRELD_B32 { 2 } else { 1 };
    require!(
        instr.operands().len()
            >= instr.get_desc().get_operand_count() + instr.get_desc().iter_implicit_uses().len() + extra_operand_count,
        ErrorKind::MovrelMissingImplicitOperands { opcode }
    );
    Ok(())
}
