//! Alias queries on the address operands and memory operands of two instructions.

use super::find_constant;
use crate::target::{CPOL_SCALE_OFFSET, Flag, OpName};
use crate::{FrameIndex, Instr, MemFlags, MemOperand, MemPointer, Operand, PRIVATE_ADDRESS_SPACE};

/// The maximum number of pairs of memory operands that are compared.
const MAX_OPERAND_PAIRS: usize = 16;

/// The operands that, with the immediate offset, form an address.
const BASE_OPERANDS: [OpName; 6] =
    [OpName::Addr, OpName::Vaddr, OpName::Saddr, OpName::Sbase, OpName::Srsrc, OpName::Soffset];

/// The kind of memory that an instruction can address.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Segment {
    Lds,
    Scratch,
    Global,
    /// Global or scratch memory, through a buffer descriptor.
    Buffer,
    /// Global memory, through the scalar cache.
    Scalar,
    Any,
}

impl Segment {
    fn from_instr(instr: Instr) -> Segment {
        let opcode = instr.opcode();
        let accesses_two_segments = instr.may_load()
            && instr.may_store()
            && !opcode.has_any_property(&[Flag::AtomicReturn, Flag::AtomicNoReturn]);
        match () {
            _ if opcode.has_property(Flag::Ds) => Segment::Lds,
            // This transfers data between LDS and other memory.
            _ if accesses_two_segments => Segment::Any,
            _ if opcode.has_property(Flag::FlatScratch) => Segment::Scratch,
            _ if opcode.has_property(Flag::FlatGlobal) => Segment::Global,
            _ if opcode.is_buffer() => Segment::Buffer,
            _ if opcode.has_property(Flag::Smem) => Segment::Scalar,
            _ if opcode.is_image() => Segment::Global,
            _ => Segment::Any,
        }
    }

    fn is_disjoint_from(self, other: Segment) -> bool {
        match [self, other] {
            [Segment::Any, _] | [_, Segment::Any] => false,
            [Segment::Lds, _] | [_, Segment::Lds] => self != other,
            [Segment::Scratch, Segment::Global] | [Segment::Global, Segment::Scratch] => true,
            _ => false,
        }
    }
}

/// Returns false if the order of `first` and `second` does not matter: they access disjoint bytes, or neither writes
/// memory. Their registers must have the same values, as virtual registers of an SSA function do within one block.
///
/// A load observes the earlier stores of every lane. Two stores of different lanes to the same bytes are a race.
pub fn may_alias(first: Instr, second: Instr) -> bool {
    let [first_accesses, second_accesses] = [first, second].map(Instr::get_mem_operands);
    if first.has_property(Flag::Call) || second.has_property(Flag::Call) {
        return true;
    }
    let accesses_memory = |instr: Instr| instr.may_load() || instr.may_store();
    if !(first.may_store() && accesses_memory(second) || second.may_store() && accesses_memory(first)) {
        return false;
    }
    if first.has_side_effects() || second.has_side_effects() || first_accesses.is_empty() || second_accesses.is_empty()
    {
        return true;
    }
    let is_unordered = !first.has_ordered_memory_access() && !second.has_ordered_memory_access();
    let compares_offsets =
        !first.may_load() && !second.may_load() || is_lane_independent(first) && is_lane_independent(second);
    let is_disjoint = || {
        Segment::from_instr(first).is_disjoint_from(Segment::from_instr(second))
            || compares_offsets && have_disjoint_offsets(first, second)
    };
    !(is_unordered && is_disjoint())
        && (first_accesses.len() * second_accesses.len() > MAX_OPERAND_PAIRS
            || first_accesses
                .iter()
                .any(|lhs| second_accesses.iter().any(|rhs| may_overlap(lhs, rhs, compares_offsets))))
}

/// Returns true if no lane of `instr` can reach, at one offset, the bytes that another lane reaches at another: all
/// lanes have the same base address, or each has its own memory.
fn is_lane_independent(instr: Instr) -> bool {
    let func = instr.func;
    let is_uniform = |name| {
        instr
            .get_named_operand(name)
            .is_none_or(|address| find_constant(func, address, |used, _| used.reads_reg()).is_some())
    };
    instr.get_mem_operands().iter().all(|access| access.address_space == PRIVATE_ADDRESS_SPACE)
        || !instr.opcode().is_image()
            && !instr.opcode().is_target_independent()
            && !instr.opcode().name().contains("ADDTID")
            && is_uniform(OpName::Vaddr)
            && is_uniform(OpName::Addr)
}

fn are_ranges_disjoint([(lhs, lhs_size), (rhs, rhs_size)]: [(i64, u64); 2]) -> bool {
    let distance = i128::from(rhs) - i128::from(lhs);
    distance >= lhs_size.into() || -distance >= rhs_size.into()
}

/// Returns true if both instructions add disjoint immediate ranges to the same base operands.
fn have_disjoint_offsets(first: Instr, second: Instr) -> bool {
    let get_range = |instr: Instr| {
        let [access] = instr.get_mem_operands() else { return None };
        let is_linear =
            instr.get_named_imm(OpName::Swz) == 0 && instr.get_named_imm(OpName::Cpol) & CPOL_SCALE_OFFSET == 0;
        // The size of a formatted access in memory differs from that of its memory operand.
        (is_linear && !instr.opcode().name().contains("FORMAT")).then_some(())?;
        Some((instr.get_named_operand(OpName::Offset)?.as_imm()?, access.get_size()?))
    };
    let is_same_base = |name| match (first.get_named_operand(name), second.get_named_operand(name)) {
        (Some(Operand::Reg(lhs)), Some(Operand::Reg(rhs))) => {
            lhs.is_same_as(rhs) && lhs.reg.as_phys_reg().is_none_or(|reg| first.func.is_reserved(reg))
        }
        (lhs, rhs) => lhs == rhs,
    };
    let get_address_mode =
        |instr: Instr| instr.opcode().name().split('_').find(|part| part.ends_with("EN") || *part == "ADDTID");
    let segment = Segment::from_instr(first);
    segment == Segment::from_instr(second)
        && (segment != Segment::Any
            || [first, second]
                .iter()
                .all(|instr| instr.has_property(Flag::Flat) && instr.may_load() != instr.may_store()))
        && BASE_OPERANDS.into_iter().all(is_same_base)
        && get_address_mode(first) == get_address_mode(second)
        && first.get_named_imm(OpName::Gds) == second.get_named_imm(OpName::Gds)
        && get_range(first).zip(get_range(second)).is_some_and(|ranges| are_ranges_disjoint(ranges.into()))
}

fn may_overlap(lhs: &MemOperand, rhs: &MemOperand, compares_offsets: bool) -> bool {
    let get_range = |access: &MemOperand| Some((access.offset, access.get_size()?));
    let is_disjoint = || get_range(lhs).zip(get_range(rhs)).is_some_and(|ranges| are_ranges_disjoint(ranges.into()));
    match (lhs.pointer(), rhs.pointer()) {
        _ if !(lhs.flags | rhs.flags).contains(MemFlags::STORE) => false,
        (MemPointer::Unknown, _) | (_, MemPointer::Unknown) => true,
        (first, second) if first == second => !(compares_offsets && is_disjoint()),
        (MemPointer::Frame(FrameIndex::Local(_)), MemPointer::Frame(_))
        | (MemPointer::Frame(_), MemPointer::Frame(FrameIndex::Local(_))) => false,
        (first, second) => !first.is_constant() && !second.is_constant(),
    }
}
