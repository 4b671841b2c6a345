//! The properties of a memory access beyond the bytes that it transfers.

use itertools::Itertools;

use crate::equivalence::interpreter::decode::access::{LoadPlacement, MemoryAccess, decode_channel_format};
use crate::equivalence::interpreter::decode::immediates::has_flat_encoding;
use crate::target::{Flag, OpName, feature};
use crate::{Instr, MemOperand};

/// Returns true if `instr` is a volatile or atomic access, whose position among the events matters.
pub(super) fn is_ordered_access(instr: Instr) -> bool {
    instr.get_mem_operands().iter().any(|access| !access.is_unordered())
}

/// Returns true if `instr` uses a flat address, and no memory operand restricts it to global memory.
pub(super) fn is_flat_access(instr: Instr) -> bool {
    let mut spaces = instr.get_mem_operands().iter().map(|access| access.address_space).peekable();
    match has_flat_encoding(instr) {
        true => spaces.peek().is_none() || spaces.any(|space| matches!(space, 0 | 3 | 5)),
        false => instr.has_property(Flag::Generic) && spaces.any(|space| space == 0),
    }
}

/// Returns the ways in which `instr` does more than to transfer the bytes of `access`.
pub(super) fn list_unmodeled_attributes(instr: Instr, access: &MemoryAccess) -> Vec<String> {
    let (tokens, subtarget) = (instr.get_family().name().split('_').collect_vec(), &instr.func.subtarget);
    let has_token = |candidates: &[&str]| tokens.iter().any(|token| candidates.contains(token));
    let is_addressing_mode = |token: &&&str| ["OFFSET", "OFFEN", "ADDR64", "SADDR"].contains(token);
    let channel_format = decode_channel_format(instr).map(|format| format!("{:?}", format.with_component_count(1)));
    let format_field = channel_format.is_none().then_some(OpName::Format);
    let conversion = channel_format.or_else(|| {
        has_token(&["FORMAT", "TFE", "TR", "TR4", "TR6", "TR8", "TR16"])
            .then(|| tokens.iter().filter(|token| !is_addressing_mode(token)).join("_"))
    });

    let is_flat = is_flat_access(instr);
    let is_half_load = instr.may_load() && matches!(access.placement, LoadPlacement::Half(..));
    let is_underaligned = !access.is_aligned && !instr.get_mem_operands().is_empty();
    let is_returning_atomic = access.atomic_operation.is_some() && instr.get_dst().is_some();
    let conditions = [
        (is_flat, "selects the memory space by its address"),
        (has_token(&["IDXEN", "BOTHEN"]), "multiplies an index by the stride of its buffer"),
        (is_half_load && subtarget.has_feature(feature::SRAMECC_SUPPORT), "may overwrite the other half"),
        (instr.has_property(Flag::Smem) && is_underaligned, "ignores the low bits of its address"),
        (
            is_returning_atomic
                && instr.get_named_operand(OpName::Cpol).is_some_and(|policy| policy.as_imm().unwrap_or(0) & 1 == 0),
            "does not return",
        ),
    ];
    let may_ignore_offset = is_flat && subtarget.has_feature(feature::FLAT_SEGMENT_OFFSET_BUG);
    let fields = format_field.into_iter().chain([OpName::Swz]).chain(may_ignore_offset.then_some(OpName::Offset));
    let fields = fields.map(|name| (name, instr.get_named_imm(name))).filter(|field| field.1 != 0);
    let conditions = conditions.into_iter().filter(|condition| condition.0).map(|condition| condition.1.to_owned());
    conversion.into_iter().chain(conditions).chain(fields.map(|field| format!("{field:?}"))).collect()
}

/// Returns the alignment of the first address of `access` that `instr` states or requires.
pub(super) fn get_assumed_alignment(instr: Instr, access: &MemoryAccess) -> u64 {
    let stated = instr.get_mem_operands().iter().map(MemOperand::get_align).min().unwrap_or(1);
    let requires_alignment =
        instr.has_property(Flag::Ds) && !instr.func.subtarget.has_feature(feature::UNALIGNED_ACCESS_MODE);
    if requires_alignment { stated.max(access.byte_count.next_power_of_two().into()) } else { stated }
}
