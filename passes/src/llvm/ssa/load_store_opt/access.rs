//! Classifies the memory instructions that have wider forms.

use mir::target::{BufferFormat, CPOL_SCALE_OFFSET, Flag, Generation, InstrDesc, OpName, Opcode, reg};
use mir::{Instr, InstrId, Operand, RegFlags, RegOperand};
use smallvec::SmallVec;

use crate::utils::local_scans::can_drop_extra_operands;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum AccessKind {
    Lds,
    Scalar,
    Buffer,
    TypedBuffer,
    Image,
    Flat,
}

/// The addressing modes of buffer accesses that are merged.
const BUFFER_MODES: [&str; 4] = ["_OFFSET", "_OFFEN", "_IDXEN", "_BOTHEN"];

/// An opcode name, split around the part that gives its width.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct OpcodePattern {
    pub(super) prefix: &'static str,
    pub(super) suffix: &'static str,
}

/// A load or store of whole registers.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) id: InstrId,
    pub(super) kind: AccessKind,
    pub(super) pattern: OpcodePattern,
    pub(super) is_load: bool,
    /// The number of data registers.
    pub(super) width: u32,
    /// The immediate offset or, for an image access, the channel mask.
    pub(super) offset: u32,
    /// The number of units of `offset` for one data register or, for LDS, for the access.
    pub(super) element_size: u32,
    pub(super) format: Option<BufferFormat>,
}

/// Returns the kind, the pattern and the width of `opcode`.
fn classify_opcode(opcode: Opcode) -> Option<(AccessKind, OpcodePattern, u32)> {
    let name = opcode.name();
    let split_after = |marker: &str| Some(name.split_at(name.find(marker)? + marker.len()));
    let split_width = |rest: &'static str| rest.split_at(rest.find('_').unwrap_or(rest.len()));
    let is_buffer_mode = |suffix: &str, modes: &[&str]| {
        modes.contains(&suffix.trim_start_matches("_VBUFFER").trim_end_matches("_exact"))
    };
    if opcode.has_property(Flag::Ds) {
        let (prefix, suffix) = split_after("DS_READ").or_else(|| split_after("DS_WRITE"))?;
        let width = ["_B32", "_B64"].iter().position(|&ty| ty == suffix.trim_end_matches("_gfx9"))? as u32 + 1;
        return Some((AccessKind::Lds, OpcodePattern { prefix, suffix }, width));
    } else if opcode.is_image() {
        let (prefix, rest) = split_after("_V")?;
        let (width, suffix) = split_width(rest);
        let is_load = !opcode.has_any_property(&[Flag::MayStore, Flag::Gather4]) && !name.contains("MSAA");
        return is_load.then_some((AccessKind::Image, OpcodePattern { prefix, suffix }, width.parse().ok()?));
    } else if opcode.has_property(Flag::Mtbuf) {
        let (prefix, rest) = split_after("_FORMAT_")?;
        let (channels, suffix) = split_width(rest);
        let modes = &BUFFER_MODES[..if opcode.has_property(Flag::MayStore) { 2 } else { 4 }];
        return is_buffer_mode(suffix, modes).then_some((
            AccessKind::TypedBuffer,
            OpcodePattern { prefix, suffix },
            channels.len() as u32,
        ));
    }
    let (prefix, rest) = split_after("_DWORD")?;
    let (width, suffix) = split_width(rest);
    let suffix = suffix.trim_end_matches("_ec");
    let kind = match (prefix, suffix) {
        ("S_LOAD_DWORD" | "S_BUFFER_LOAD_DWORD", "_IMM") | ("S_BUFFER_LOAD_DWORD", "_SGPR_IMM") => AccessKind::Scalar,
        ("BUFFER_LOAD_DWORD" | "BUFFER_STORE_DWORD", _) if is_buffer_mode(suffix, &BUFFER_MODES) => AccessKind::Buffer,
        ("FLAT_LOAD_DWORD" | "FLAT_STORE_DWORD" | "GLOBAL_LOAD_DWORD" | "GLOBAL_STORE_DWORD", "" | "_SADDR") => {
            AccessKind::Flat
        }
        _ => return None,
    };
    Some((kind, OpcodePattern { prefix, suffix }, width.strip_prefix('X').map_or(Ok(1), str::parse).ok()?))
}

impl Access {
    /// Returns `None` unless `instr` is a plain access that a wider instruction could include.
    pub(super) fn from_instr(instr: Instr) -> Option<Access> {
        (instr.may_load() != instr.may_store() && !instr.is_in_bundle()).then_some(())?;
        let (subtarget, (kind, pattern, width)) = (&instr.func.subtarget, classify_opcode(instr.opcode())?);
        let format = match kind {
            AccessKind::TypedBuffer => {
                Some(BufferFormat::decode_operand(subtarget, instr.get_named_imm(OpName::Format))?)
            }
            _ => None,
        };
        let element_size = match kind {
            AccessKind::Lds => 4 * width,
            AccessKind::Scalar if subtarget.generation() < Generation::Gfx8 => 1,
            _ => format.map_or(4, |format| format.component_size),
        };
        let offset = instr
            .get_named_operand(if kind == AccessKind::Image { OpName::Dmask } else { OpName::Offset })?
            .as_imm()?;
        let offset = if kind == AccessKind::Lds { offset as u32 & 0xffff } else { offset as u32 };
        let access =
            Access { id: instr.id, kind, pattern, is_load: instr.may_load(), width, offset, element_size, format };
        let data = access.get_data(instr).filter(|data| data.reg.as_vreg().is_some())?;
        let is_plain = [OpName::Swz, OpName::Gds, OpName::Tfe, OpName::Lwe, OpName::D16].iter().all(|&name| instr.get_named_imm(name) == 0)
            && instr.get_named_imm(OpName::Cpol) & CPOL_SCALE_OFFSET == 0
            && instr.func.get_bit_width(data) == Some(32 * width)
            && instr.get_mem_operands().len() == 1
            && can_drop_extra_operands(instr)
            && (kind != AccessKind::Image || offset.count_ones() == width)
            // A load fills the channels that the format lacks with constants, and a store writes every component.
            && format.is_none_or(|format| format.component_count == width || access.is_load && format.component_count > width);
        is_plain.then_some(access)
    }

    /// Returns the index of the loaded or stored operand of an instruction of this kind with descriptor `desc`.
    pub(super) fn get_data_index(&self, desc: InstrDesc) -> Option<usize> {
        match self.kind {
            _ if self.is_load => Some(0),
            AccessKind::Lds => desc.get_operand_index(OpName::Data0),
            _ => desc.get_operand_index(OpName::Vdata),
        }
    }

    /// Returns the loaded or stored register of `instr`, the instruction of this access.
    pub(super) fn get_data(&self, instr: Instr) -> Option<RegOperand> {
        instr.get_reg(self.get_data_index(instr.get_desc())?)
    }

    /// Returns a key that is equal for accesses of one class with the same address operands, or `None` if no other
    /// access can have these.
    pub(super) fn compute_group_key(&self, instr: Instr) -> Option<GroupKey> {
        let data_index = self.get_data_index(instr.get_desc());
        let operands = instr.get_desc().iter_operands().zip(instr.operands()).enumerate();
        let address_operands = operands.filter(|(index, (info, operand))| {
            Some(*index) != data_index && (operand.as_imm().is_none() || info.get_name() == Some(OpName::Soffset))
        });
        let normalize = |operand: Operand| match operand {
            Operand::Imm(_) => Some(operand),
            Operand::Reg(used) => {
                let is_shared = used
                    .reg
                    .as_vreg()
                    .map_or(used.reg == reg::SGPR_NULL.into(), |vreg| instr.func.count_uses(vreg) > 1);
                is_shared.then_some(
                    RegOperand { sub: used.sub, ..used.reg.into() }.with_flags(used.flags & RegFlags::UNDEF).into(),
                )
            }
            _ => None,
        };
        let address = address_operands.map(|(_, (_, &operand))| normalize(operand)).collect::<Option<_>>()?;
        Some((self.kind, self.is_load, address))
    }
}

pub(super) type GroupKey = (AccessKind, bool, SmallVec<Operand, 3>);
