//! Converts an instruction to its SDWA form, and folds selections into that form.

use mir::legality::{CandidateInstr, ConstantBusUses, constrain_operand_classes};
use mir::semantics::{Alu, Signedness, modifier};
use mir::target::{Flag, OpName, Opcode, OperandInfo, Relation, class, family, feature, op, reg};
use mir::{Function, InsertPoint, Instr, InstrBuilder, InstrId, Operand, RegFlags, RegOperand};

use super::fields::{Field, UNUSED_PAD, UNUSED_PRESERVE};
use super::patterns::{Selection, SelectionKind, has_unknown_clamp};
use crate::utils::local_scans::{can_drop_extra_operands, is_vcc_dead_at};
use mir::analysis::scc;

/// The value, modifier and selector operands of each source that has a selector.
const SOURCES: [[OpName; 3]; 2] =
    [[OpName::Src0, OpName::Src0Modifiers, OpName::Src0Sel], [OpName::Src1, OpName::Src1Modifiers, OpName::Src1Sel]];

/// Returns the SDWA opcode that can encode `instr`, if there is one.
pub(super) fn find_sdwa_opcode(instr: Instr) -> Option<Opcode> {
    let (subtarget, desc) = (&instr.func.subtarget, instr.get_desc());
    if instr.is_in_bundle() || has_unknown_clamp(instr) || instr.opcode().has_hidden_accumulator() {
        return None;
    } else if instr.has_property(Flag::Sdwa) {
        return Some(instr.opcode());
    }
    let short_desc = desc.get_related_opcode(Relation::E32).map_or(desc, |opcode| subtarget.get_desc(opcode));
    let opcode = short_desc.get_related_opcode(Relation::Sdwa).filter(|&opcode| subtarget.can_encode(opcode))?;
    let sdwa_desc = subtarget.get_desc(opcode);
    let is_encodable = |(info, &operand): (OperandInfo, &Operand)| match (info.get_name(), operand) {
        (Some(OpName::Sdst), _) => {
            short_desc.has_property(Flag::Vopc)
                && (subtarget.has_feature(feature::SDWA_SDST) || operand.as_phys_reg() == Some(subtarget.get_vcc()))
        }
        (Some(OpName::Src0 | OpName::Src1), _) => matches!(operand, Operand::Reg(_) | Operand::Imm(_)),
        (_, Operand::Imm(0)) if info.get_name() != Some(OpName::Src2) => true,
        (Some(OpName::Src0Modifiers | OpName::Src1Modifiers), Operand::Imm(bits)) => {
            bits & !(modifier::NEG | modifier::ABS) == 0
        }
        (Some(OpName::Clamp), _) if short_desc.has_property(Flag::Vopc) => {
            subtarget.has_feature(feature::SDWA_OUT_MODS_VOPC)
        }
        (Some(OpName::Omod), _) if !subtarget.has_feature(feature::SDWA_OMOD) => false,
        (name, _) => name.is_some_and(|name| sdwa_desc.has_operand(name)),
    };
    // The descriptor of a class compare has a def of VCC besides `sdst`.
    let adds_vcc_def = short_desc.has_property(Flag::Vopc)
        && sdwa_desc.iter_implicit_defs().any(|def| def.overlaps_reg(reg::VCC))
        && !instr.modifies_register(reg::VCC);
    (desc.iter_operands().zip(instr.operands()).all(is_encodable)
        && can_drop_extra_operands(instr)
        && (!adds_vcc_def || is_vcc_dead_at(instr, scc::SCAN_LIMIT))
        && (!sdwa_desc.has_operand(OpName::Src2) || subtarget.has_feature(feature::SDWA_MAV)))
    .then_some(opcode)
}

/// The SDWA form of an instruction, not yet inserted.
pub(super) struct SdwaInstr<'f> {
    original: Instr<'f>,
    new: InstrBuilder,
    /// The register that supplies the bits outside `dst_sel`.
    preserved: Option<RegOperand>,
}

impl<'f> SdwaInstr<'f> {
    pub(super) fn from_instr(original: Instr<'f>) -> Option<SdwaInstr<'f>> {
        let (func, opcode) = (original.func, find_sdwa_opcode(original)?);
        let mut new = func.build_instr(opcode);
        for (index, info) in func.get_desc(opcode).iter_operands().enumerate() {
            let name = info.get_name()?;
            new.operands[index] = match (original.get_named_operand(name), name) {
                (Some(operand), _) => operand,
                (None, OpName::DstSel | OpName::Src0Sel | OpName::Src1Sel) => Field::DWORD.get_selector().into(),
                (None, OpName::Sdst | OpName::Vdst) => {
                    RegOperand::new(func.subtarget.get_vcc()).with_flags(RegFlags::DEF).into()
                }
                (None, _) => 0.into(),
            };
        }
        let implicit = original
            .iter_regs()
            .filter(|(_, operand)| opcode == original.opcode() && operand.has_flags(RegFlags::IMPLICIT));
        let (tied, untied): (Vec<_>, Vec<_>) =
            implicit.map(|entry| entry.1).partition(|operand| operand.tied.is_some());
        Some(SdwaInstr {
            original,
            new: untied.into_iter().fold(new, InstrBuilder::add_implicit),
            preserved: tied.first().copied(),
        })
    }

    fn get_operand(&self, name: OpName) -> Option<Operand> {
        Some(self.new.operands[self.new.get_desc().get_operand_index(name)?])
    }

    fn set_operand(&mut self, name: OpName, operand: impl Into<Operand>) -> Option<()> {
        let index = self.new.get_desc().get_operand_index(name)?;
        self.new.operands[index] = operand.into();
        Some(())
    }

    fn get_field(&self, selector: OpName) -> Option<Field> {
        Field::from_selector(self.get_operand(selector)?.as_imm()?)
    }

    /// Folds `selection` into the instruction. Returns `None` and changes nothing if that is not possible.
    pub(super) fn fold_selection(&mut self, selection: &Selection) -> Option<()> {
        match selection.kind {
            SelectionKind::Extract(sign) => self.fold_extraction(selection, sign),
            SelectionKind::Insert | SelectionKind::Merge(_) => self.fold_insertion(selection),
        }
    }

    fn fold_extraction(&mut self, selection: &Selection, sign: Signedness) -> Option<()> {
        let is_result = |operand: RegOperand| operand.as_full_vreg() == Some(selection.result) && operand.reads_reg();
        let is_source =
            |names: &[OpName; 3]| self.get_operand(names[0]).and_then(Operand::as_reg).is_some_and(is_result);
        let Some([value, modifiers, selector]) = SOURCES.into_iter().find(is_source) else {
            // The instruction overwrites the bits that the extraction clears.
            self.preserved
                .filter(|&preserved| is_result(preserved) && self.original.func.is_vgpr(selection.source.reg))?;
            (self.get_field(OpName::DstSel)? == Field::HIGH_HALF && selection.field == Field::LOW_HALF).then_some(())?;
            self.preserved = Some(selection.source.as_use());
            return Some(());
        };
        let (outer, desc) = (self.get_field(selector)?, self.new.get_desc());
        let field = selection.field.compose_with(outer)?;
        let ty = desc.get_operand_info(desc.get_operand_index(value)?)?.get_kind().get_source_type()?;
        let needs_extension = outer == Field::DWORD && field.width < ty.get_bit_width();
        let old_bits = self.get_operand(modifiers)?.as_imm()?;
        let new_bits = match sign {
            Signedness::Unsigned if needs_extension => old_bits & !modifier::SEXT,
            // The encoding of these sources has `neg` and `abs` instead of `sext`.
            Signedness::Signed if needs_extension && ty.is_float() || self.new.opcode == op::V_CNDMASK_B32_sdwa => {
                return None;
            }
            Signedness::Signed if needs_extension || field.width >= ty.get_bit_width() => old_bits | modifier::SEXT,
            _ => old_bits,
        };
        use family::*;
        // Their selector chooses the byte to convert, and does not extend it.
        (!matches!(self.new.opcode.get_family(), V_CVT_F32_FP8 | V_CVT_F32_BF8 | V_CVT_PK_F32_FP8 | V_CVT_PK_F32_BF8))
            .then_some(())?;
        // The byte that these convert must be within the field.
        let upper_bytes = [V_CVT_F32_UBYTE1, V_CVT_F32_UBYTE2, V_CVT_F32_UBYTE3];
        upper_bytes
            .iter()
            .zip(1..)
            .all(|(&family, byte)| family != self.new.opcode.get_family() || 8 * byte < field.width)
            .then_some(())?;
        self.set_operand(value, selection.source.as_use());
        self.set_operand(modifiers, new_bits);
        self.set_operand(selector, field.get_selector())
    }

    fn fold_insertion(&mut self, selection: &Selection) -> Option<()> {
        let old_field = self.get_field(OpName::DstSel)?;
        let is_padded = old_field == Field::DWORD || self.get_operand(OpName::DstUnused)? == UNUSED_PAD.into();
        let field =
            if selection.kind == SelectionKind::Insert { selection.field.compose_with(old_field)? } else { old_field };
        // An integer result saturates at its own width, not that of the field.
        let saturates = self.get_operand(OpName::Clamp).is_some_and(|clamp| clamp != 0.into())
            && Alu::from_instr(self.original)
                .is_none_or(|alu| !alu.get_op().is_float() && alu.operation.result_bits > field.width);
        (is_padded && self.preserved.is_none() && !saturates && self.get_operand(OpName::Src2).is_none())
            .then_some(())?;
        self.set_operand(OpName::Vdst, RegOperand::new(selection.result).with_flags(RegFlags::DEF));
        self.set_operand(OpName::DstSel, field.get_selector());
        self.preserved = if let SelectionKind::Merge(other) = selection.kind {
            Some(other.as_use().with_flags(RegFlags::KILL))
        } else {
            None
        };
        self.set_operand(OpName::DstUnused, if self.preserved.is_some() { UNUSED_PRESERVE } else { UNUSED_PAD })
    }

    pub(super) fn finish(self) -> CandidateInstr {
        let new = self
            .preserved
            .into_iter()
            .fold(self.new, |new, preserved| new.add_implicit(RegOperand { tied: Some(0), ..preserved }));
        CandidateInstr::new(self.original.func, &new)
    }
}

/// Moves each source of the SDWA instruction `id` to a VGPR, except for one SGPR if the subtarget allows it.
pub(super) fn legalize_sources(func: &mut Function, id: InstrId) {
    let instr = func.get_instr(id);
    let reads_vcc =
        ConstantBusUses::compute(instr.into()).registers.iter().any(|used| used.has_flags(RegFlags::IMPLICIT));
    let mut allows_sgpr = func.subtarget.has_feature(feature::SDWA_SCALAR)
        && func.subtarget.get_constant_bus_limit(instr.opcode()) > usize::from(reads_vcc);
    for [name, ..] in SOURCES {
        let Some(operand_ref) = func.get_instr(id).get_named_operand_ref(name) else { continue };
        let source = func.get_operand(operand_ref);
        // The other source may be the same register.
        let source = source.as_reg().map_or(source, |used| {
            if used.reg.as_phys_reg().is_some() { used.without_flags(RegFlags::KILL).into() } else { source }
        });
        let is_legal = source.as_reg().is_some_and(|used| !func.is_sgpr(used.reg) || std::mem::take(&mut allows_sgpr));
        if !is_legal {
            let copy = func.create_vreg(class::VGPR_32);
            func.insert(InsertPoint::Before(id), func.build_instr(op::V_MOV_B32_e32).add_def(copy).add_operand(source));
            func.set_operand(operand_ref, copy);
        }
    }
    constrain_operand_classes(func, id);
}
