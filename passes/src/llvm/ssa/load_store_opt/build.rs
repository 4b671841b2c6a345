//! Builds the instruction that replaces two accesses, with the copies of its data.

use mir::legality::{CandidateInstr, constrain_operand_classes};
use mir::target::{Flag, OpName, RegClass, RegFile, SubReg, class, op};
use mir::{
    CONSTANT_ADDRESS_SPACE, Function, InsertPoint, Instr, InstrBuilder, InstrId, MemFlags, MemMetadataKind, MemOperand,
    MemPointer, Operand, RegFlags, RegOperand, Ty,
};

use super::access::{Access, AccessKind};
use super::pairing::Pairing;

/// The replacement of two accesses. The arrays are in program order.
pub(super) struct MergedAccess {
    new: InstrBuilder,
    ids: [InstrId; 2],
    data: [RegOperand; 2],
    /// The operand index and class of the tuple, and the subregister of each of `data`. An LDS store has no tuple.
    tuple: Option<(usize, RegClass, [SubReg; 2])>,
    is_load: bool,
    base_offset: u32,
}

/// Returns the flags that are true of `access`, the memory operand of `instr`, whether or not it has them.
fn get_implied_flags(instr: Instr, access: &MemOperand) -> MemFlags {
    let mut flags = access.flags;
    if access.address_space == CONSTANT_ADDRESS_SPACE && instr.has_property(Flag::Smem) {
        flags |= MemFlags::INVARIANT;
        // A scalar load in the entry block always executes, so no pass can speculate it.
        if instr.func.get_entry_block() == Some(instr.get_block()) {
            flags |= MemFlags::DEREFERENCEABLE;
        }
    }
    flags
}

/// Returns the memory operand for the contiguous accesses `low` and `high`, which belongs to `high_instr`.
fn merge_mem_operands(low: &MemOperand, high: &MemOperand, high_instr: Instr) -> Option<MemOperand> {
    let size = low.get_size().zip(high.get_size()).map(|(low, high)| u16::try_from(8 * (low + high)));
    let mut merged = *low;
    merged.ty = size.transpose().ok()?.map(Ty::new_scalar);
    let missing_flags = (MemFlags::INVARIANT | MemFlags::DEREFERENCEABLE) - get_implied_flags(high_instr, high);
    merged.flags -= missing_flags;
    low.target_flags
        .iter()
        .filter(|&flag| !high.target_flags.contains(flag))
        .for_each(|flag| merged.target_flags.remove(flag));
    MemMetadataKind::ALL.into_iter().for_each(|kind| merged.set_metadata(kind, None));
    // The flat address space contains the others, and the constant one implies flags.
    if high.address_space == 0 || low.address_space == CONSTANT_ADDRESS_SPACE {
        merged.address_space = high.address_space;
    }
    // A constant pointer implies both flags.
    if low.pointer().is_constant() && !high.pointer().is_constant() && !missing_flags.is_empty() {
        merged.set_pointer(MemPointer::Unknown);
    }
    (low.is_atomic() == high.is_atomic()).then_some(merged)
}

fn get_tuple_class(func: &Function, access: &Access, data: RegOperand, bits: u32) -> Option<RegClass> {
    match access.kind {
        AccessKind::Scalar if bits == 64 => Some(class::SREG_64_XEXEC),
        AccessKind::Scalar => func.subtarget.get_class_for_bit_width(RegFile::Scalar, bits),
        _ if func.is_agpr(data.reg) => func.subtarget.get_class_for_bit_width(RegFile::Accumulator, bits),
        _ => func.subtarget.get_class_for_bit_width(RegFile::Vector, bits),
    }
}

impl MergedAccess {
    pub(super) fn plan(func: &Function, accesses: [&Access; 2], pairing: &Pairing) -> Option<MergedAccess> {
        let (instrs, kind, is_load) =
            (accesses.map(|access| func.get_instr(access.id)), accesses[0].kind, accesses[0].is_load);
        let data = [accesses[0].get_data(instrs[0])?, accesses[1].get_data(instrs[1])?];
        let [low, high] = if pairing.is_in_order { [0, 1] } else { [1, 0] };
        let mem_operands = instrs.map(|instr| instr.get_mem_operands()[0]);
        let mut new = func.build_instr(pairing.opcode).with_mem_operands(match kind {
            AccessKind::Lds => mem_operands[..1 + usize::from(mem_operands[0] != mem_operands[1])].to_vec(),
            _ => vec![merge_mem_operands(&mem_operands[low], &mem_operands[high], instrs[high])?],
        });
        let desc = new.get_desc();
        for (index, info) in desc.iter_operands().enumerate() {
            let immediate = pairing.immediates.iter().find(|entry| Some(entry.0) == info.get_name());
            new.operands[index] = match info.get_name() {
                _ if let Some(&(_, value)) = immediate => value.into(),
                _ if is_load && index == 0 => Operand::Imm(0),
                Some(OpName::Data0) => data[low].into(),
                Some(OpName::Data1) => data[high].into(),
                // Image instructions of one operation have the same operands, not all of which have names.
                _ if kind == AccessKind::Image => instrs[0].get_operand(index),
                name => instrs[0].get_named_operand(name?)?,
            };
        }

        if kind == AccessKind::Image {
            // As in llc, the implicit operands of the first access are added to those of the descriptor.
            let implicit =
                || instrs[0].operands()[desc.get_operand_count()..].iter().filter_map(|operand| operand.as_reg());
            new = implicit()
                .chain(implicit().take(desc.iter_implicit_uses().len()))
                .fold(new, InstrBuilder::add_implicit);
        }

        let mut subs = [SubReg::NONE; 2];
        subs[low] = SubReg::from_bit_range(0, 32 * accesses[low].width)?;
        subs[high] = SubReg::from_bit_range(32 * accesses[low].width, 32 * accesses[high].width)?;
        let tuple = if kind == AccessKind::Lds && !is_load {
            CandidateInstr::new(func, &new).as_view(func).is_legal().then_some(None)?
        } else {
            let class = get_tuple_class(func, accesses[0], data[0], 32 * (accesses[0].width + accesses[1].width))?;
            Some((accesses[0].get_data_index(desc)?, class, subs))
        };
        Some(MergedAccess {
            new,
            ids: accesses.map(|access| access.id),
            data,
            tuple,
            is_load,
            base_offset: pairing.base_offset,
        })
    }

    /// Replaces the first of two loads or the second of two stores, and erases the other. Returns the new instruction.
    pub(super) fn apply(self, func: &mut Function) -> InstrId {
        let MergedAccess { mut new, ids, data, .. } = self;
        let position = InsertPoint::Before(ids[usize::from(!self.is_load)]);
        if let Some(index) = new.get_desc().get_operand_index(OpName::Addr).filter(|_| self.base_offset != 0) {
            new.operands[index] =
                emit_address_add(func, position, new.operands[index].as_use(), self.base_offset).into();
        } else if let Some(index) = new.get_desc().get_operand_index(OpName::Addr) {
            new.operands[index] = new.operands[index].as_use();
        }
        let mut copies = Vec::new();
        if let Some((index, class, subs)) = self.tuple {
            let tuple = RegOperand::new(func.create_vreg(class));
            if self.is_load {
                new = new.add_def(tuple);
                let sources = [tuple, tuple.with_flags(RegFlags::KILL)];
                copies.extend((0..2).map(|part| {
                    InstrBuilder::build_copy(
                        data[part].without_flags(RegFlags::EARLY_CLOBBER),
                        RegOperand { sub: subs[part], ..sources[part] },
                    )
                }));
            } else {
                let sequence = func.build_instr(op::REG_SEQUENCE).add_def(tuple);
                func.insert(
                    position,
                    (0..2).fold(sequence, |sequence, part| sequence.add_operand(data[part]).add_operand(subs[part])),
                );
                new.operands[index] = tuple.with_flags(RegFlags::KILL).into();
            }
        }
        let merged = func.insert(position, new);
        copies.into_iter().for_each(|copy| _ = func.insert(position, copy));
        let [first, second] =
            ids.map(|id| func.get_instr(id).annotations().debug_location.map(|text| func.get_string(text)));
        if first != second {
            func.drop_debug_location(merged);
        }
        ids.into_iter().for_each(|id| func.erase(id));
        constrain_operand_classes(func, merged);
        merged
    }
}

/// Inserts `address + offset` at `position`, and returns the last use of the sum.
fn emit_address_add(func: &mut Function, position: InsertPoint, address: Operand, offset: u32) -> RegOperand {
    let (constant, sum) = (func.create_vreg(class::SREG_32), func.create_vreg(class::VGPR_32));
    func.insert(position, func.build_instr(op::S_MOV_B32).add_def(constant).add_operand(i64::from(offset)));
    let add = if func.subtarget.can_encode(op::V_ADD_U32_e64) {
        func.build_instr(op::V_ADD_U32_e64).add_def(sum)
    } else {
        let carry = func.create_vreg(func.subtarget.select_by_wave_size(class::SREG_32, class::SREG_64));
        func.set_allocation_hint(carry, Some(func.subtarget.get_vcc().into()));
        func.build_instr(op::V_ADD_CO_U32_e64).add_def(sum).add_def(RegOperand::new(carry).with_flags(RegFlags::DEAD))
    };
    let add = func.insert(position, add.with_sources([constant.into(), address]));
    constrain_operand_classes(func, add);
    RegOperand::new(sum).with_flags(RegFlags::KILL)
}
