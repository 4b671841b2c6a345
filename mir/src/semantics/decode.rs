//! Decoding of a machine instruction into an [`Alu`].

use smallvec::SmallVec;

use super::alu::{Alu, ConditionKind, Destination, ExtensionKind, FlagOutput, Source, SourceField, UnusedBits};
use super::generic;
use super::machine::{FamilySemantics, SourceLayout, get_family_semantics};
use super::op::{FlagRule, FloatOp, Op, Operation, OutputScale, Signedness};
use crate::target::{Flag, Generation, OpName, Opcode, OperandKind, Relation, ValueType, family, feature, reg};
use crate::{FloatMode, Function, Instr, Operand, RegFlags, RegOperand};

/// The bits of a source modifiers operand.
pub mod modifier {
    /// Flips the sign.
    pub const NEG: i64 = 1;
    /// Clears the sign. In a packed instruction it negates the second element.
    pub const ABS: i64 = 2;
    /// Selects the high half.
    pub const OP_SEL: i64 = 4;
    /// Selects the high half for the second element. In `src0` of an instruction that is not packed, it selects the
    /// half of the result instead.
    pub const OP_SEL_HI: i64 = 8;
    /// Sign-extends an SDWA source.
    pub const SEXT: i64 = 16;
}

impl Alu {
    pub(super) fn decode_instr_uncached(instr: Instr) -> Option<Alu> {
        let sets_exec = instr.get_desc().iter_implicit_defs().any(|def| def.overlaps_reg(reg::EXEC));
        let reads_implicit_vcc = matches!(instr.get_family(), family::V_DIV_FMAS_F32 | family::V_DIV_FMAS_F64);
        if instr.has_property(Flag::Dpp) || sets_exec || reads_implicit_vcc || has_zero_extended_negative_literal(instr)
        {
            return None;
        }
        // The operand is encoded as an f16 inline constant, but the hardware supplies the f32 form of that constant.
        let is_mixed = get_family_semantics(instr.get_family())
            .is_some_and(|semantics| matches!(semantics.source_layout, SourceLayout::Mixed(_)));
        let is_f32_constant = |source: &Source| {
            source.get_field(0).extension != ExtensionKind::FloatExtend
                && source.operand.as_imm().is_some_and(|value| value != 0)
        };
        Alu::decode_arithmetic(instr).filter(|alu| !(is_mixed && alu.sources.iter().any(is_f32_constant)))
    }

    /// Decodes only the arithmetic of `instr`. The caller handles lane permutations, saved EXEC masks, quotient
    /// rescaling and immediate encodings.
    pub(crate) fn decode_arithmetic(instr: Instr) -> Option<Alu> {
        if instr.has_property(Flag::Generic) {
            return generic::decode_generic_instr(instr);
        }
        let semantics = get_family_semantics(instr.get_family())?;
        let is_indirect = instr.get_desc().iter_implicit_uses().any(|used_reg| used_reg == reg::M0);
        if is_indirect || instr.operands().len() < instr.get_desc().get_operand_count() {
            return None;
        }
        let operation = decode_operation(instr, semantics)?;
        let sources = decode_sources(instr, semantics)?;
        let result = if semantics.op.is_compare() { None } else { Some(decode_destination(instr, semantics)?) };
        let flag = semantics.flag.and_then(|rule| decode_flag_output(instr, rule, result.is_some()));
        (result.is_some() || flag.is_some()).then_some(())?;
        Some(Alu { operation, element_count: 1 + u32::from(semantics.is_packed), sources, result, flag })
    }
}

/// Returns true if a 64-bit operand of `instr` is a negative number that is encoded as a 32-bit literal and then
/// zero-extended, so that it does not have the value that it shows.
#[inline]
pub fn has_zero_extended_negative_literal(instr: Instr) -> bool {
    let is_zero_extended = |index| {
        let ty = instr.get_desc().get_operand_info(index).and_then(|info| info.get_kind().get_source_type());
        ty == Some(ValueType::I64)
            && !instr.func.subtarget.has_feature(feature::HAS_64_BIT_LITERALS)
            && !["_I64", "_PSEUDO"].iter().any(|part| instr.opcode().name().contains(part))
    };
    let is_negative_literal = |operand: &Operand| matches!(operand, Operand::Imm(-0x8000_0000..-16));
    instr.operands().iter().enumerate().any(|(index, operand)| is_negative_literal(operand) && is_zero_extended(index))
}

pub(super) fn decode_operation(instr: Instr, semantics: FamilySemantics) -> Option<Operation> {
    let (subtarget, mut clamp) = (&instr.func.subtarget, instr.get_named_imm(OpName::Clamp) != 0);
    let scales = [OutputScale::None, OutputScale::Double, OutputScale::Quadruple, OutputScale::Halve];
    let scale = *scales.get(instr.get_named_imm(OpName::Omod) as usize)?;
    let has_float_result = matches!(semantics.op, Op::Float(op) if op.has_float_result());
    let op = match semantics.op {
        Op::BitOp3(_) => Op::BitOp3(instr.get_named_imm(OpName::Bitop3) as u8),
        Op::Add | Op::Sub if clamp && subtarget.has_feature(feature::INT_CLAMP_INSTS) => {
            clamp = false;
            if semantics.op == Op::Add { Op::AddSat(semantics.sign) } else { Op::SubSat(semantics.sign) }
        }
        op => op,
    };
    if !has_float_result && (clamp || scale != OutputScale::None) {
        return None;
    }
    let mode = get_effective_float_mode(instr.func, op);
    Some(Operation {
        op,
        bits: semantics.bits,
        result_bits: semantics.result_bits,
        clamp,
        scale,
        mode,
        is_generic: false,
    })
}

/// Returns the floating-point mode that applies to `op` in `func`.
#[inline]
pub(super) fn get_effective_float_mode(func: &Function, op: Op) -> FloatMode {
    func.info.mode.specialize_for_op(op, &func.subtarget)
}

/// Returns the width of the operation's source with index `position`.
fn get_source_bits(semantics: FamilySemantics, position: usize) -> u32 {
    match (semantics.op, position) {
        (Op::Select | Op::AddCarry | Op::SubBorrow, 2) => 1,
        (Op::MadWide(_), 2) => semantics.result_bits,
        (Op::Shl | Op::Lshr | Op::Ashr | Op::ShlAdd | Op::PackedBfe(_) | Op::SetBit(_) | Op::BitIs(_), 1)
        | (Op::Float(FloatOp::Ldexp | FloatOp::Class), 1) => semantics.bits.min(32),
        _ => semantics.bits,
    }
}

fn decode_sources(instr: Instr, semantics: FamilySemantics) -> Option<SmallVec<Source, 3>> {
    let (desc, subtarget) = (instr.get_desc(), &instr.func.subtarget);
    let is_source = |&index: &usize| {
        desc.get_operand_info(index).is_some_and(|info| match info.get_kind() {
            OperandKind::Modifiers => false,
            OperandKind::Imm => matches!(info.get_name(), Some(OpName::Simm16 | OpName::Src0)),
            _ => !matches!(info.get_name(), Some(OpName::Old | OpName::VdstIn)),
        })
    };
    let explicit = (desc.get_def_count()..desc.get_operand_count()).filter(is_source);
    let mut operands: SmallVec<_, 4> = explicit.map(|index| (Some(index), instr.get_operand(index))).collect();
    match semantics.source_layout {
        SourceLayout::ConstantShift(amount) => operands.insert(1, (None, Operand::Imm(amount.into()))),
        SourceLayout::Conditional => operands.push((None, instr.get_dst()?.as_use().into())),
        SourceLayout::Exec { .. } => operands.push((instr.find_use_index(reg::EXEC), subtarget.get_exec().into())),
        _ => {}
    }
    if matches!(semantics.source_layout, SourceLayout::Reversed | SourceLayout::Exec { is_reversed: true })
        && operands.len() >= 2
    {
        operands.swap(0, 1);
    }
    let takes_condition = get_source_bits(semantics, 2) == 1;
    let mut condition =
        if instr.has_property(Flag::Salu) { ConditionKind::UniformMask } else { ConditionKind::LaneMask };
    if takes_condition && operands.len() == 2 {
        let implicit_reg = if instr.has_property(Flag::Salu) { reg::SCC } else { subtarget.get_vcc() };
        let (index, reg_operand) = instr.iter_regs().find(|(_, reg_operand)| {
            reg_operand.has_flags(RegFlags::IMPLICIT)
                && !reg_operand.is_def()
                && reg_operand.reg.overlaps_reg(implicit_reg.into())
        })?;
        operands.push((Some(index), RegOperand { reg: implicit_reg.into(), ..reg_operand }.into()));
        condition = if implicit_reg == reg::SCC { ConditionKind::Scc } else { condition };
    }
    if operands.len() != semantics.op.get_arity() {
        return None;
    }
    let decode_source = |(position, (index, operand)): (usize, (Option<usize>, Operand))| {
        let source = Source::new(index, operand, get_source_bits(semantics, position));
        match (index, semantics.source_layout) {
            _ if takes_condition && position == 2 => Some(Source { condition: Some(condition), ..source }),
            (_, SourceLayout::Offsets(offsets)) => {
                let source = decode_source_modifiers(instr, semantics, index?, source)?;
                let (selected, offset) = (source.fields[0], u32::from(offsets[position]));
                let selected_width = match instr.has_property(Flag::Sdwa) {
                    true => decode_sdwa_selector(instr.get_named_imm(OpName::Src0Sel))?.1,
                    false => 32,
                };
                let field = SourceField { offset: selected.offset + offset, ..selected };
                (offset < selected_width).then_some(Source { fields: [field; 2], ..source })
            }
            (Some(index), _) if index < desc.get_operand_count() => {
                decode_source_modifiers(instr, semantics, index, source)
            }
            _ => Some(source),
        }
    };
    operands.into_iter().enumerate().map(decode_source).collect()
}

fn decode_source_modifiers(
    instr: Instr,
    semantics: FamilySemantics,
    index: usize,
    mut source: Source,
) -> Option<Source> {
    let (desc, bits) = (instr.get_desc(), source.bits);
    let info = desc.get_operand_info(index)?;
    if let Operand::Imm(value) = source.operand {
        source.operand = Operand::Imm(match info.get_kind().get_source_type() {
            Some(ValueType::V2I32 | ValueType::V2F32) => value << 32 | i64::from(value as u32),
            _ if !instr.has_property(Flag::Sopk) => value,
            _ if semantics.op.is_compare() && semantics.sign == Signedness::Unsigned => (value as u16).into(),
            _ => (value as i16).into(),
        });
    }
    let modifiers_index = index.checked_sub(1).filter(|&operand_index| {
        desc.get_operand_info(operand_index)
            .is_some_and(|operand_info| operand_info.get_kind() == OperandKind::Modifiers)
    });
    // A packed instruction without modifiers takes each element from its own half.
    let modifiers =
        modifiers_index.map_or(Some(modifier::OP_SEL_HI), |operand_index| instr.get_operand(operand_index).as_imm())?;
    // A constant has no second 64-bit element, and stands for both.
    let is_replicated = source.operand.as_imm().is_some()
        && matches!(info.get_kind().get_source_type(), Some(ValueType::V2I64 | ValueType::V2F64));
    let modifiers = if is_replicated { modifiers & !(modifier::OP_SEL | modifier::OP_SEL_HI) } else { modifiers };
    let has_modifier = |bit: i64| modifiers & bit != 0;
    let get_half_offset = |bit: i64, width: u32| if has_modifier(bit) { width } else { 0 };
    let mut field = SourceField {
        neg: has_modifier(modifier::NEG),
        abs: has_modifier(modifier::ABS),
        ..SourceField::from_width(bits)
    };
    if semantics.is_packed || semantics.op == Op::Pack && bits == 32 {
        let second = SourceField {
            offset: get_half_offset(modifier::OP_SEL_HI, bits),
            neg: field.abs,
            ..SourceField::from_width(bits)
        };
        source.fields = [SourceField { offset: get_half_offset(modifier::OP_SEL, bits), abs: false, ..field }, second];
        return Some(source);
    }
    let is_narrow_reg = source.operand.as_reg().is_some_and(|reg| instr.func.get_bit_width(reg) == Some(16));
    if instr.has_property(Flag::Sdwa) {
        let selector = if info.get_name() == Some(OpName::Src0) { OpName::Src0Sel } else { OpName::Src1Sel };
        let (offset, width) = if info.get_name() == Some(OpName::Src2) {
            (0, 32)
        } else {
            decode_sdwa_selector(instr.get_named_imm(selector))?
        };
        let extension =
            if has_modifier(modifier::SEXT) && width < bits { ExtensionKind::Sign } else { ExtensionKind::Zero };
        field = SourceField { offset, width: width.min(bits), extension, ..field };
    } else if matches!(semantics.source_layout, SourceLayout::Mixed(_)) {
        if has_modifier(modifier::OP_SEL_HI) {
            field = SourceField {
                offset: get_half_offset(modifier::OP_SEL, 16),
                width: 16,
                extension: ExtensionKind::FloatExtend,
                ..field
            };
        }
    } else if info.get_kind().get_source_type().map_or(bits, ValueType::get_bit_width).min(bits) == 16 {
        field.width = 16;
        field.offset = if is_narrow_reg { 0 } else { get_half_offset(modifier::OP_SEL, 16) };
    } else if has_modifier(modifier::OP_SEL) {
        return None;
    }
    source.fields = [field; 2];
    Some(source)
}

/// Returns the bit offset and width that the SDWA `selector` selects.
pub fn decode_sdwa_selector(selector: i64) -> Option<(u32, u32)> {
    [(0, 8), (8, 8), (16, 8), (24, 8), (0, 16), (16, 16), (0, 32)].get(selector as usize).copied()
}

fn decode_destination(instr: Instr, semantics: FamilySemantics) -> Option<Destination> {
    let (opcode, subtarget) = (instr.opcode(), &instr.func.subtarget);
    let width = semantics.result_bits << u32::from(semantics.is_packed);
    if matches!(semantics.source_layout, SourceLayout::Exec { .. }) {
        let exec = RegOperand::new(if width == 32 { reg::EXEC_LO } else { reg::EXEC });
        let (index, _) = instr
            .iter_regs()
            .rfind(|(_, reg_operand)| reg_operand.is_def() && reg_operand.reg.overlaps_reg(exec.reg))?;
        return Some(Destination {
            index,
            reg: exec.with_flags(RegFlags::DEF),
            offset: 0,
            width,
            unused_bits: UnusedBits::None,
        });
    }
    let full_destination =
        Destination { index: 0, reg: instr.get_dst()?, offset: 0, width, unused_bits: UnusedBits::None };
    if instr.has_property(Flag::Sdwa) {
        let (offset, selected_width) = decode_sdwa_selector(instr.get_named_imm(OpName::DstSel))?;
        if selected_width < 32 {
            let find_tied_use =
                || instr.iter_regs().find(|(index, _)| instr.find_tied_def(*index) == Some(0) && *index > 0);
            let unused_bits = match instr.get_named_imm(OpName::DstUnused) {
                0 => UnusedBits::Zero,
                1 => UnusedBits::SignExtended,
                _ => find_tied_use().map_or(UnusedBits::Preserved, |(index, _)| UnusedBits::FromOperand(index)),
            };
            return Some(Destination { offset, width: selected_width, unused_bits, ..full_destination });
        }
    }
    if width != 16 || instr.func.get_bit_width(full_destination.reg) == Some(16) {
        return Some(full_destination);
    }
    let offset = match semantics.source_layout {
        SourceLayout::Mixed(offset) => offset.into(),
        _ => 16 * u32::from(instr.get_named_imm(OpName::Src0Modifiers) & modifier::OP_SEL_HI != 0),
    };
    let find_dpp_base = || Opcode::from_name(&format!("{}_e32", opcode.name().strip_suffix("_dpp")?));
    let base_opcode =
        instr.get_desc().get_related_opcode(Relation::WithoutSdwa).or_else(find_dpp_base).unwrap_or(opcode);
    let unused_bits = match instr.get_desc().get_operand_index(OpName::VdstIn) {
        Some(index) => UnusedBits::FromOperand(index),
        // The instruction may be moved to the VALU, which does not clear the high half.
        None if instr.has_property(Flag::Salu) || instr.func.is_sgpr(full_destination.reg.reg) => UnusedBits::Undefined,
        None if offset == 0
            && (subtarget.zeroes_high_half(base_opcode) || subtarget.generation() < Generation::Gfx8) =>
        {
            UnusedBits::Zero
        }
        None if subtarget.generation() < Generation::Gfx9 || instr.has_property(Flag::Sdwa) => UnusedBits::Undefined,
        // On gfx9, only the opcodes with op_sel and the multiply-adds preserve the high half. LLVM's list of those that
        // clear it omits the conversions to an integer.
        None if subtarget.generation() == Generation::Gfx9
            && !instr.has_property(Flag::OpSel)
            && semantics.op != Op::Float(FloatOp::Mad) =>
        {
            UnusedBits::Undefined
        }
        None => UnusedBits::Preserved,
    };
    Some(Destination { offset, unused_bits, ..full_destination })
}

fn decode_flag_output(instr: Instr, rule: FlagRule, has_result: bool) -> Option<FlagOutput> {
    let (desc, subtarget) = (instr.get_desc(), &instr.func.subtarget);
    let index = usize::from(has_result);
    if index < desc.get_def_count() {
        let condition =
            if instr.has_property(Flag::Salu) { ConditionKind::UniformMask } else { ConditionKind::LaneMask };
        return Some(FlagOutput { rule, index, reg: instr.get_reg(index)?, condition });
    }
    let is_implicitly_defined =
        |candidate_reg: &crate::target::PhysReg| desc.iter_implicit_defs().any(|def| def.overlaps_reg(*candidate_reg));
    let implicit_reg = [reg::SCC, subtarget.get_vcc(), subtarget.get_exec()].into_iter().find(is_implicitly_defined)?;
    let (index, reg_operand) = instr
        .iter_regs()
        .skip(index)
        .find(|(_, reg_operand)| reg_operand.is_def() && reg_operand.reg.overlaps_reg(implicit_reg.into()))?;
    let condition = if implicit_reg == reg::SCC { ConditionKind::Scc } else { ConditionKind::LaneMask };
    Some(FlagOutput { rule, index, reg: RegOperand { reg: implicit_reg.into(), ..reg_operand }, condition })
}
