//! The value that an immediate operand has once it is encoded, which may differ from the value in the MIR.

use crate::equivalence::interpreter::hash::hash_text;
use crate::legality::{is_inline_operand, replicates_inline_constant};
use crate::semantics::modifier::OP_SEL_HI;
use crate::semantics::{decode_float, encode_float, get_constant_bits, get_low_bits_mask, sign_extend};
use crate::target::{Flag, Generation, OpName, ValueType, feature};
use crate::{FrameIndex, Function, Instr, Operand};

/// The address to which the offsets of fixed stack objects are relative.
const FIXED_OBJECT_BASE_ADDRESS: u32 = 0xf000;

/// The inline constant 1/2π, which is rounded separately for each format.
const INV_2PI_F16: u16 = 0x3118;
const INV_2PI_BF16: u16 = 0x3e22;
const INV_2PI_F32: i64 = 0x3e22_f983;

/// Returns the bits that the hardware supplies for operand `index`, if it is an immediate of a type whose encoding can
/// change its value.
pub(crate) fn get_encoded_immediate(instr: Instr, index: usize) -> Option<Operand> {
    let (opcode, subtarget, operand) = (instr.opcode(), &instr.func.subtarget, instr.get_operand(index));
    let (value, info) = (operand.as_imm()?, instr.get_desc().get_operand_info(index)?);
    let encoded = match (info.get_kind().get_source_type()?, is_inline_operand(subtarget, opcode, index, operand)) {
        (ValueType::F64 | ValueType::I64, false) if has_wide_literal(instr) => value,
        // A 32-bit literal is the high half of a double, and is extended by the signedness of an integer opcode.
        (ValueType::F64 | ValueType::V2F64, false) => value & !0xffff_ffff,
        (ValueType::I64, false) if instr.get_family().name().contains("_I64") => (value as i32).into(),
        (ValueType::I64 | ValueType::V2I64, false) => (value as u32).into(),
        (ty, true) if replicates_inline_constant(subtarget, opcode, ty) => (value & 0xffff) * 0x1_0001,
        // An integer inline constant fills 32 bits.
        (ValueType::F16 | ValueType::Bf16, true) if (-16..=64).contains(&(value as i16)) => (value as i16).into(),
        (ValueType::V2Bf16, true) if (-16..=64).contains(&(value as i32)) => value,
        (ValueType::F16, true) => match value as u16 {
            half if !is_mixed_f32_source(instr, index) => half.into(),
            INV_2PI_F16 => INV_2PI_F32,
            half => encode_float(decode_float(half.into(), 16), 32) as i64,
        },
        // On gfx1250 a bf16 inline constant is the f32 constant, so the value is in the high half.
        (ValueType::Bf16 | ValueType::V2Bf16, true)
            if subtarget.has_feature(feature::GFX1250_INSTS)
                && info.get_reg_class(subtarget).is_some_and(|class| class.get_bit_width() <= 32) =>
        {
            if value as u16 == INV_2PI_BF16 { INV_2PI_F32 } else { i64::from(value as u16) << 16 }
        }
        _ => return None,
    };
    Some(Operand::Imm(encoded))
}

/// Returns true if a 64-bit literal of `instr` is preserved: it is encoded in full, or the pseudo is expanded.
fn has_wide_literal(instr: Instr) -> bool {
    instr.func.subtarget.has_feature(feature::HAS_64_BIT_LITERALS) && !instr.has_property(Flag::Vop3)
        || instr.get_family().name().ends_with("_PSEUDO")
}

/// Returns true if `instr` is a mixed-precision multiply-add that reads operand `index` as an f32.
fn is_mixed_f32_source(instr: Instr, index: usize) -> bool {
    instr.get_family().name().contains("_MIX")
        && instr.get_operand(index - 1).as_imm().is_some_and(|modifiers| modifiers & OP_SEL_HI == 0)
}

/// Returns true for a `FLAT` instruction, as opposed to a `GLOBAL` or `SCRATCH` one.
pub(crate) fn has_flat_encoding(instr: Instr) -> bool {
    instr.has_property(Flag::Flat) && !instr.opcode().has_any_property(&[Flag::FlatGlobal, Flag::FlatScratch])
}

/// Returns the offset field `name` of a memory instruction, truncated to the width of its encoding.
pub(super) fn get_encoded_offset(instr: Instr, name: OpName) -> i64 {
    let (offset, generation) = (instr.get_named_imm(name), instr.func.subtarget.generation());
    let truncate_unsigned = |bits| offset & get_low_bits_mask(bits) as i64;
    let truncate_signed = |bits| sign_extend(truncate_unsigned(bits) as u128, bits) as i64;
    match generation {
        _ if !instr.func.subtarget.can_encode(instr.opcode()) => offset,
        _ if instr.has_property(Flag::Ds) => truncate_unsigned(if name == OpName::Offset { 16 } else { 8 }),
        _ if generation >= Generation::Gfx12 => truncate_signed(24),
        _ if instr.opcode().is_buffer() => truncate_unsigned(12),
        Generation::Gfx6 | Generation::Gfx7 if instr.has_property(Flag::Smem) => {
            truncate_unsigned(if instr.opcode().name().ends_with("_ci") { 32 } else { 8 })
        }
        Generation::Gfx8 if instr.has_property(Flag::Smem) => truncate_unsigned(20),
        _ if instr.has_property(Flag::Smem) => truncate_signed(21),
        Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => 0,
        Generation::Gfx10 if has_flat_encoding(instr) => truncate_unsigned(11),
        _ if has_flat_encoding(instr) => truncate_unsigned(12),
        Generation::Gfx10 => truncate_signed(12),
        _ => truncate_signed(13),
    }
}

/// Returns the value of a non-register operand. Symbols and frame indices get synthetic addresses.
pub(crate) fn evaluate_constant_operand(func: &Function, frame_addresses: &[u32], operand: Operand) -> u128 {
    get_constant_bits(func, operand).unwrap_or_else(|| match operand {
        Operand::Frame(FrameIndex::Local(index)) => {
            frame_addresses.get(index as usize).map_or(0, |&address| address.into())
        }
        Operand::Frame(FrameIndex::Fixed(index)) => {
            let offset = func.info.fixed_offsets.get(index as usize).map_or(0, |&offset| offset as u32);
            FIXED_OBJECT_BASE_ADDRESS.wrapping_add(offset).into()
        }
        Operand::Symbol { flag, text, offset, .. } => {
            let address = (hash_text(func.get_string(text)) >> 32 << 12).wrapping_add(offset as u64);
            (if flag.is_some_and(|flag| flag.name().ends_with("hi")) { address >> 32 } else { address }).into()
        }
        Operand::FlaggedImm(_, value) => value as u128,
        Operand::Intrinsic(text) | Operand::ShuffleMask(text) | Operand::WideInt { digits: text, .. } => {
            hash_text(func.get_string(text)).into()
        }
        _ => 0,
    })
}
