//! The identity of an operation whose semantics are not modeled, independent of its encoding and execution unit.

use super::dpp::is_dpp_control;
use super::operands::{is_cache_policy, read_source_operand};
use crate::equivalence::interpreter::decode::slots::is_wave_state;
use crate::equivalence::interpreter::state::register_access::{RegisterAccess, Words};
use crate::equivalence::interpreter::word::iter_lanes;
use crate::semantics::modifier::{OP_SEL, OP_SEL_HI, SEXT};
use crate::semantics::{Signedness, decode_sdwa_selector};
use crate::target::{Flag, OpName, Opcode, OperandKind, Relation, ValueType, feature};
use crate::{Instr, Operand, RegFlags, RegOperand};

/// Returns the `REV` form or swapped compare of `instr`, if it has the lexicographically smaller name.
fn find_canonical_commuted_opcode(instr: Instr) -> Option<Opcode> {
    let commuted = instr.get_desc().get_related_opcode(Relation::Commuted);
    commuted.filter(|commuted| commuted.get_family().name() < instr.get_family().name())
}

pub(crate) fn get_canonical_name(instr: Instr) -> &'static str {
    let name = find_canonical_commuted_opcode(instr).unwrap_or(instr.opcode()).get_family().name();
    let name = if instr.opcode().is_image() { strip_register_counts(name) } else { name };
    name.strip_prefix(['S', 'V']).unwrap_or(name)
}

/// Returns the sources of `instr`, each with a key for its role and modifiers. Commutable sources have the same role.
pub(crate) fn collect_keyed_sources<R: RegisterAccess>(registers: &mut R, instr: Instr) -> Vec<(u64, Words<R>)> {
    let commuted = instr.get_desc().get_related_opcode(Relation::Commuted);
    let is_symmetric =
        instr.has_property(Flag::Commutable) && commuted.is_none_or(|opcode| opcode.get_family() == instr.get_family());
    let (canonical_commuted, mut sources) = (find_canonical_commuted_opcode(instr), Vec::new());
    let (mut position, mut modifiers) = (0, 0);
    for (index, &operand) in instr.operands().iter().enumerate() {
        let info = instr.get_desc().get_operand_info(index);
        let kind = info.map_or(OperandKind::Any, |info| info.get_kind());
        let key = match (kind, operand) {
            (_, Operand::Reg(reg)) if reg.is_def() || is_wave_state(reg) => continue,
            (OperandKind::Modifiers, _) => {
                modifiers = operand.as_imm().unwrap_or(0);
                continue;
            }
            // A field that is zero is equivalent to a shorter encoding that lacks the field.
            (OperandKind::Imm, Operand::Imm(0)) => continue,
            _ if is_cache_policy(instr, index) || is_dpp_control(instr, index) || is_sdwa_control(instr, index) => {
                continue;
            }
            _ if instr.get_desc().get_operand_index(OpName::Dmask) == Some(index) && selects_channels(instr) => {
                continue;
            }
            (OperandKind::Imm, _) => {
                1 << 32
                    | info.and_then(|info| info.get_name()).map_or(index as u64, |name| name.get_position() as u64)
                        << 33
            }
            // The words of an image address have the same keys in a tuple as in separate registers.
            (_, Operand::Reg(reg)) if instr.opcode().is_image() => {
                let first_word = position;
                position += u64::from(registers.get_operand_bits(reg).div_ceil(32));
                first_word
            }
            _ => {
                position += 1;
                let canonical_position = match position {
                    2 if is_symmetric => 1,
                    1 | 2 if canonical_commuted.is_some() => 3 - position,
                    _ => position,
                };
                canonical_position << 8
            }
        };
        let (value, remaining_modifiers) =
            read_source_with_op_sel(registers, instr, index, std::mem::take(&mut modifiers));
        sources.push((key | (remaining_modifiers as u64) << 16, value));
    }
    sources
}

/// Returns true if operand `index` only describes the SDWA fields of a source or of the result.
fn is_sdwa_control(instr: Instr, index: usize) -> bool {
    use OpName::{DstSel, DstUnused, Src0Sel, Src1Sel};
    instr.has_property(Flag::Sdwa)
        && match instr.get_desc().get_operand_info(index) {
            Some(info) => matches!(info.get_name(), Some(DstSel | DstUnused | Src0Sel | Src1Sel)),
            None => instr.find_tied_def(index).is_some(),
        }
}

/// Returns the bit offset and width that the SDWA selector `name` of `instr` selects, if that is less than a dword.
fn find_sdwa_field(instr: Instr, name: OpName) -> Option<(u32, u32)> {
    decode_sdwa_selector(instr.get_named_operand(name)?.as_imm()?).filter(|field| field.1 < 32)
}

/// Returns the dword that `instr` writes if its operation computes `value`, which SDWA may move to a field.
pub(crate) fn apply_result_selector<R: RegisterAccess>(registers: &mut R, instr: Instr, value: Words<R>) -> Words<R> {
    let Some((offset, width)) = find_sdwa_field(instr, OpName::DstSel) else { return value };
    let mut field = registers.extract_bits(&value, 0, width);
    let (mut result, bits) = match instr.get_named_imm(OpName::DstUnused) {
        0 => (registers.make_constant(0, 32), width),
        1 => {
            field = registers.extend_value(field, Signedness::Signed, width, 32);
            (registers.make_constant(0, 32), 32 - offset)
        }
        _ => {
            let preserved = instr.iter_regs().find(|&(index, _)| is_sdwa_control(instr, index));
            (registers.read_operand_or_undef(preserved.map(|(_, used)| used.into()), 32), width)
        }
    };
    let field = registers.extract_bits(&field, 0, bits);
    registers.insert_bits(&mut result, offset, bits, &field);
    result
}

/// Returns source operand `index` with `op_sel` or its SDWA selector applied, and the remaining `modifiers`.
fn read_source_with_op_sel<R: RegisterAccess>(
    registers: &mut R,
    instr: Instr,
    index: usize,
    mut modifiers: i64,
) -> (Words<R>, i64) {
    let mut value = match instr.get_reg(index) {
        Some(reg) if instr.opcode().is_image() || instr.has_property(Flag::Generic) => {
            registers.read_register_per_lane(reg)
        }
        _ => read_source_operand(registers, instr, index),
    };
    if instr.has_property(Flag::Dpp) && instr.get_desc().get_operand_index(OpName::Src0) == Some(index) {
        value = registers.permute_dpp_source(instr, instr.get_operand(index), value);
    }
    if instr.has_property(Flag::Sdwa) {
        let is_selected = |&(source, _): &(OpName, OpName)| instr.get_desc().get_operand_index(source) == Some(index);
        let selector = [(OpName::Src0, OpName::Src0Sel), (OpName::Src1, OpName::Src1Sel)].into_iter().find(is_selected);
        if let Some((offset, width)) = selector.and_then(|(_, name)| find_sdwa_field(instr, name)) {
            let sign = if modifiers & SEXT != 0 { Signedness::Signed } else { Signedness::Unsigned };
            let field = registers.extract_bits(&value, offset, width);
            value = registers.extend_value(field, sign, width, 32);
        }
        modifiers &= !SEXT;
    }
    let has_halves = value.len() == 1 && instr.get_reg(index).is_none_or(|reg| registers.get_operand_bits(reg) > 16);
    let mut select_half =
        |bit: i64| registers.extract_bits(&value, if modifiers & bit != 0 && has_halves { 16 } else { 0 }, 16);
    match instr.get_desc().get_operand_info(index).and_then(|info| info.get_kind().get_source_type()) {
        Some(ValueType::V2I16 | ValueType::V2F16 | ValueType::V2Bf16) if instr.has_property(Flag::Vop3p) => {
            let halves = [OP_SEL, OP_SEL_HI].into_iter().flat_map(select_half);
            (halves.collect(), modifiers & !(OP_SEL | OP_SEL_HI))
        }
        // A source of a mixed-precision FMA is an f32, or a bf16 that is extended to one.
        Some(ValueType::Bf16) if instr.get_family().name().starts_with("V_FMA_MIX") => {
            let (half, mut extended) = (select_half(OP_SEL), registers.make_constant(0, 32));
            registers.insert_bits(&mut extended, 16, 16, &half);
            (if modifiers & OP_SEL_HI != 0 { extended } else { value }, modifiers & !(OP_SEL | OP_SEL_HI))
        }
        Some(ty) if ty.get_bit_width() == 16 && !instr.has_property(Flag::Vop3p) => {
            (select_half(OP_SEL), modifiers & !OP_SEL)
        }
        _ => (value, modifiers),
    }
}

/// Returns the `bits`-bit result of an instruction that [`selects_channels`], given the four `channels` of the texel.
pub(crate) fn pack_channels<R: RegisterAccess>(
    registers: &mut R,
    instr: Instr,
    channels: &[R::Word; 4],
    bits: u32,
) -> Words<R> {
    let is_packed =
        instr.get_named_imm(OpName::D16) != 0 && !instr.func.subtarget.has_feature(feature::UNPACKED_D16_VMEM);
    let (width, mut result) = (if is_packed { 16 } else { 32 }, registers.make_undef(bits));
    for (channel, index) in iter_lanes(instr.get_named_imm(OpName::Dmask) as u64 & 15).zip(0..) {
        let element = registers.extract_bits(&channels[channel..=channel], 0, width);
        registers.insert_bits(&mut result, index * width, width, &element);
    }
    result
}

/// Returns true if `dmask` selects the channels of an image instruction's result, and there is no status word.
pub(crate) fn selects_channels(instr: Instr) -> bool {
    instr.opcode().is_image()
        && instr.get_named_imm(OpName::Dmask) != 0
        && !instr.has_property(Flag::Gather4)
        && instr.get_named_imm(OpName::Tfe) | instr.get_named_imm(OpName::Lwe) == 0
}

/// Removes the register counts from the name of an image opcode: `IMAGE_LOAD_V2_V4` becomes `IMAGE_LOAD`.
fn strip_register_counts(name: &str) -> &str {
    let is_count =
        |&(index, _): &(usize, &str)| name[index + 2..].starts_with(|character: char| character.is_ascii_digit());
    name.match_indices("_V").find(is_count).map_or(name, |(index, _)| &name[..index])
}

/// Returns the number of low bits of a result of `instr` that may be nonzero. Combiners rely on this.
pub(crate) fn get_max_result_bits(instr: Instr) -> u32 {
    // A workgroup has at most 1,024 work-items.
    if instr.get_intrinsic_name().is_some_and(|name| name.starts_with("llvm.amdgcn.workitem.id.")) {
        10
    } else {
        u32::MAX
    }
}

/// Iterates over the defs that receive results. An implicit def of a super-register of the first only marks it as live.
pub(crate) fn iter_result_defs(instr: Instr) -> impl Iterator<Item = RegOperand> {
    let first = instr.get_dst();
    let is_super_register = move |def: RegOperand| {
        def.has_flags(RegFlags::IMPLICIT) && first.is_some_and(|first| first.reg.overlaps_reg(def.reg))
    };
    instr.iter_defs().filter(move |&def| !is_wave_state(def) && !is_super_register(def))
}
