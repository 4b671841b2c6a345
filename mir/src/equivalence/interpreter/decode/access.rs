//! Decoding of loads, stores and atomics into one form, so that all addressing modes reach the same bytes.

use smallvec::SmallVec;

use super::immediates::get_encoded_offset;
use crate::equivalence::interpreter::inputs::MemorySpace;
use crate::semantics::Signedness;
use crate::target::{BufferFormat, CPOL_SCALE_OFFSET, Flag, Generation, OpName, SubReg, op, reg};
use crate::{Instr, MemFlags, MemOperand, Operand};

/// One term of an address: the `bits` bits of `operand` that start at bit `offset`, multiplied by `scale`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct AddressTerm {
    pub operand: Operand,
    pub offset: u32,
    pub bits: u32,
    pub scale: u64,
}

/// The position of loaded bytes in the destination register.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum LoadPlacement {
    /// The low bits, extended to the full register.
    Extended(Signedness),
    /// The low bits. The bits above them are undefined.
    Low,
    /// The half at this bit offset, extended to 16 bits. The other half comes from the tied operand.
    Half(u32, Signedness),
    /// One dword for each segment, zero-extended. The conversion that a buffer format specifies is not modeled.
    Channels,
}

/// A decoded load, store or atomic.
#[derive(Clone, Debug)]
pub(crate) struct MemoryAccess {
    pub space: MemorySpace,
    pub terms: SmallVec<AddressTerm, 4>,
    /// The byte offset of each segment. The two-address LDS forms have two segments.
    pub offsets: SmallVec<i64, 2>,
    /// The size of each segment.
    pub byte_count: u32,
    pub placement: LoadPlacement,
    /// The stored value of each segment, or the sources of an atomic.
    pub data: SmallVec<Operand, 2>,
    /// The name of an atomic's operation, without its addressing mode.
    pub atomic_operation: Option<&'static str>,
    /// Whether the memory operands state that no store modifies the loaded memory.
    pub is_invariant: bool,
    /// Whether the memory operands state an alignment of at least 4.
    pub is_aligned: bool,
    /// Whether M0 holds the size of the accessible LDS, as it does before gfx9.
    pub is_bounded_by_m0: bool,
}

/// Replaces the stride of a buffer descriptor. It is large so that different indices do not alias.
const INDEX_STRIDE: u64 = 1 << 24;

impl MemoryAccess {
    pub fn from_instr(instr: Instr) -> Option<MemoryAccess> {
        let opcode = instr.opcode();
        if !instr.may_load() && !instr.may_store() {
            return None;
        }
        let has_name_token =
            |tokens: &[&str]| instr.get_family().name().split('_').any(|token| tokens.contains(&token));
        let mut access = match opcode {
            op::G_LOAD | op::G_SEXTLOAD | op::G_ZEXTLOAD | op::G_STORE => decode_generic_access(instr)?,
            _ if has_name_token(&["LDS", "ADDTID", "BLOCK"]) || instr.get_named_imm(OpName::Gds) != 0 => return None,
            _ if opcode.has_any_property(&[Flag::Flat, Flag::Smem, Flag::Ds]) || opcode.is_buffer() => {
                decode_machine_access(instr, has_name_token)?
            }
            _ => return None,
        };
        let memory = instr.get_mem_operands();
        let is_constant = |access: &MemOperand| {
            access.flags.contains(MemFlags::INVARIANT)
                || access.pointer().is_constant()
                || matches!(access.address_space, 4 | 6)
        };
        let is_underaligned = |access: &MemOperand| access.get_align() < 4 && !access.has_default_align();
        access.is_invariant = !memory.is_empty() && memory.iter().all(is_constant);
        access.is_aligned = !memory.is_empty() && !memory.iter().any(is_underaligned);
        Some(access).filter(|access| (1..=256).contains(&access.byte_count))
    }

    fn new(space: MemorySpace, bytes: u32) -> MemoryAccess {
        let (terms, offsets, data) = (SmallVec::new(), SmallVec::from([0]), SmallVec::new());
        let placement = LoadPlacement::Extended(Signedness::Unsigned);
        let (is_invariant, is_aligned, is_bounded_by_m0) = (false, false, false);
        MemoryAccess {
            space,
            terms,
            offsets,
            byte_count: bytes,
            placement,
            data,
            atomic_operation: None,
            is_invariant,
            is_aligned,
            is_bounded_by_m0,
        }
    }
}

/// Returns the format of the typed buffer access `instr`, if it transfers one component for each dword of its data.
pub(crate) fn decode_channel_format(instr: Instr) -> Option<BufferFormat> {
    let is_typed = instr.has_property(Flag::Mtbuf) && !instr.opcode().name().contains("D16");
    let format = is_typed
        .then(|| BufferFormat::decode_operand(&instr.func.subtarget, instr.get_named_imm(OpName::Format)))??;
    let channel_count = instr.func.get_bit_width(instr.get_named_operand(OpName::Vdata)?.as_reg()?)? / 32;
    (format.component_count == channel_count || format.component_count > channel_count && !instr.may_store())
        .then_some(format)
}

fn decode_generic_access(instr: Instr) -> Option<MemoryAccess> {
    let (value, pointer) = (*instr.operands().first()?, *instr.operands().get(1)?);
    let ty = instr.func.get_type(pointer.as_vreg()?)?;
    let space = match ty.get_address_space()? {
        2 | 3 => MemorySpace::Local,
        5 => MemorySpace::Private,
        _ => MemorySpace::Global,
    };
    let mut access = MemoryAccess::new(space, instr.get_mem_operands().first()?.get_bit_width()?.div_ceil(8));
    access.terms.push(AddressTerm { operand: pointer, offset: 0, bits: ty.get_bit_width().min(64), scale: 1 });
    match instr.opcode() {
        op::G_STORE => access.data.push(value),
        op::G_SEXTLOAD => access.placement = LoadPlacement::Extended(Signedness::Signed),
        op::G_LOAD => access.placement = LoadPlacement::Low,
        _ => {}
    }
    Some(access)
}

fn decode_machine_access(instr: Instr, has_name_token: impl Fn(&[&str]) -> bool) -> Option<MemoryAccess> {
    let (func, desc) = (instr.func, instr.get_desc());
    let get_operand_bits = |operand: Operand| operand.as_reg().and_then(|reg| func.get_bit_width(reg)).unwrap_or(32);
    let is_stack = |name| instr.get_named_operand(name).is_some_and(|operand| matches!(operand, Operand::Frame(_)));
    let descriptor = instr.get_named_operand(OpName::Srsrc).and_then(Operand::as_phys_reg);
    let is_private = instr.get_mem_operands().iter().any(|access| access.address_space == 5)
        || is_stack(OpName::Vaddr)
        || descriptor.is_some() && descriptor == func.info.scratch_descriptor;
    let space = match () {
        _ if instr.has_property(Flag::Ds) => MemorySpace::Local,
        _ if instr.has_property(Flag::FlatScratch) || desc.is_buffer() && is_private => MemorySpace::Private,
        _ => MemorySpace::Global,
    };
    let mut access = MemoryAccess::new(space, 0);
    access.is_bounded_by_m0 =
        instr.has_property(Flag::Ds) && func.subtarget.generation() < Generation::Gfx9 && instr.reads_register(reg::M0);
    if instr.may_store() {
        let sources = [OpName::Vdata, OpName::Data0, OpName::Data1].map(|name| desc.get_operand_index(name));
        let get_stored_operand = |index| {
            if index < desc.get_def_count() {
                instr.get_named_operand(OpName::VdataIn)
            } else {
                Some(instr.get_operand(index))
            }
        };
        access.data = sources.into_iter().flatten().filter_map(get_stored_operand).collect();
        access.data.extend(instr.operands().first().copied().filter(|_| instr.has_property(Flag::ScalarStore)));
        access.data.first()?;
    }
    if instr.may_load() && instr.may_store() {
        let name = instr.get_family().name();
        // The effect on memory depends neither on the addressing mode nor on whether the old value is returned.
        let suffixes = ["_SADDR", "_VBUFFER", "_OFFSET", "_OFFEN", "_IDXEN", "_BOTHEN", "_ADDR64", "_RTN"];
        let operation = name.find("ATOMIC_").map(|start| {
            &name[start..suffixes.iter().filter_map(|suffix| name.find(suffix)).min().unwrap_or(name.len())]
        });
        access.atomic_operation = Some(operation.unwrap_or(name));
    }

    let is_pair = desc.has_operand(OpName::Offset1);
    let get_loaded_bits = || Some(func.get_bit_width(instr.get_dst()?)? >> u32::from(is_pair));
    let narrow_sizes =
        [(1, ["UBYTE", "SBYTE", "BYTE", "U8", "I8", "B8"]), (2, ["USHORT", "SSHORT", "SHORT", "U16", "I16", "B16"])];
    access.byte_count = match narrow_sizes.iter().find(|(_, tokens)| has_name_token(tokens)) {
        Some((bytes, _)) => *bytes,
        None => get_loaded_bits().or(access.data.first().map(|&data| get_operand_bits(data)))? / 8,
    };
    let sign =
        if has_name_token(&["SBYTE", "SSHORT", "I8", "I16"]) { Signedness::Signed } else { Signedness::Unsigned };
    let is_half = has_name_token(&["D16"]) && access.byte_count <= 2;
    access.placement = if is_half {
        LoadPlacement::Half(16 * u32::from(has_name_token(&["HI"])), sign)
    } else {
        LoadPlacement::Extended(sign)
    };

    access.offsets = if is_pair {
        let unit = i64::from(access.byte_count) * if instr.get_family().name().contains("ST64") { 64 } else { 1 };
        [OpName::Offset0, OpName::Offset1]
            .iter()
            .map(|&name| get_encoded_offset(instr, name).wrapping_mul(unit))
            .collect()
    } else {
        let is_dword_offset = instr.has_property(Flag::Smem) && func.subtarget.generation() < Generation::Gfx8;
        SmallVec::from([get_encoded_offset(instr, OpName::Offset).wrapping_mul(if is_dword_offset { 4 } else { 1 })])
    };
    if let Some(format) = decode_channel_format(instr).filter(|format| format.component_size < 4) {
        let (first, channel_count) = (access.offsets[0], access.byte_count / 4);
        let get_channel =
            |data: Operand, index| Some(data.as_reg()?.get_sub_reg(SubReg::from_dword_index(index))?.into());
        if let Some(&data) = access.data.first().filter(|_| channel_count > 1) {
            access.data = (0..channel_count).map(|index| get_channel(data, index)).collect::<Option<_>>()?;
        }
        access.offsets = (0..channel_count).map(|index| first + i64::from(index * format.component_size)).collect();
        (access.byte_count, access.placement) = (format.component_size, LoadPlacement::Channels);
    }
    let scales_offset = !desc.is_buffer() && instr.get_named_imm(OpName::Cpol) & CPOL_SCALE_OFFSET != 0;
    for name in [OpName::Sbase, OpName::Srsrc, OpName::Saddr, OpName::Vaddr, OpName::Addr, OpName::Soffset] {
        let Some(operand) = instr.get_named_operand(name) else { continue };
        let term = AddressTerm { operand, offset: 0, bits: get_operand_bits(operand).min(64), scale: 1 };
        match name {
            OpName::Srsrc if space == MemorySpace::Private => {}
            OpName::Vaddr if has_name_token(&["IDXEN", "BOTHEN"]) => {
                access.terms.push(AddressTerm { bits: 32, scale: INDEX_STRIDE, ..term });
                access.terms.extend(has_name_token(&["BOTHEN"]).then_some(AddressTerm {
                    offset: 32,
                    bits: 32,
                    ..term
                }));
            }
            OpName::Vaddr | OpName::Soffset if scales_offset => {
                access.terms.push(AddressTerm { scale: access.byte_count.into(), ..term });
            }
            _ => access.terms.push(term),
        }
    }
    Some(access).filter(|access| !access.terms.is_empty() || space == MemorySpace::Private)
}
