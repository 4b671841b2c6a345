//! Decides whether one instruction can perform two accesses, and selects its opcode and immediate operands.

use mir::target::{Generation, OpName, Opcode, feature};
use mir::{Function, Operand};
use smallvec::SmallVec;

use super::access::{Access, AccessKind};

/// The largest offset of a two-address LDS instruction, in elements or in strides.
const MAX_LDS_OFFSET: u32 = 255;

/// The number of elements in the stride of the `ST64` instructions.
const LDS_STRIDE: u32 = 64;

/// The instruction that replaces two accesses.
pub(super) struct Pairing {
    pub(super) opcode: Opcode,
    /// The immediate operands that differ from those of the accesses.
    pub(super) immediates: SmallVec<(OpName, i64), 2>,
    /// The number of bytes that must be added to an LDS address first.
    pub(super) base_offset: u32,
    /// Whether the data of the first access in program order is the low part.
    pub(super) is_in_order: bool,
}

impl Pairing {
    /// `first` must precede `second`, and have the same group key.
    pub(super) fn find(func: &Function, first: &Access, second: &Access) -> Option<Pairing> {
        let is_in_order = match first.kind {
            AccessKind::Image => first.offset < second.offset,
            _ => (first.offset as i32) < second.offset as i32,
        };
        let (low, high) = if is_in_order { (first, second) } else { (second, first) };
        let is_same_operation = first.pattern == second.pattern
            || first.kind == AccessKind::Flat && first.pattern.suffix.is_empty() && second.pattern.suffix.is_empty();
        (is_same_operation && have_same_controls(func, first, second)).then_some(())?;
        let (name, immediates, base_offset) = match first.kind {
            AccessKind::Lds => pair_lds_accesses(low, high)?,
            AccessKind::Image => {
                // The channels of one load must all precede those of the other.
                (low.offset >> high.offset.trailing_zeros() == 0).then_some(())?;
                let name = format!("{}{}{}", low.pattern.prefix, low.width + high.width, low.pattern.suffix);
                (name, [(OpName::Dmask, (low.offset | high.offset).into())].into_iter().collect(), 0)
            }
            _ => pair_contiguous_accesses(func, low, high).map(|(name, immediates)| (name, immediates, 0))?,
        };
        let opcode = Opcode::from_name(&name).filter(|&opcode| func.subtarget.can_encode(opcode))?;
        Some(Pairing { opcode, immediates, base_offset, is_in_order })
    }
}

/// Returns true if both accesses have the same cache policy and the other immediate operands that stay unchanged.
fn have_same_controls(func: &Function, first: &Access, second: &Access) -> bool {
    let iter_controls = |access: &Access| {
        let instr = func.get_instr(access.id);
        let operands = instr.get_desc().iter_operands().zip(instr.operands());
        operands
            .filter(|(info, _)| !matches!(info.get_name(), Some(OpName::Offset | OpName::Dmask | OpName::Format)))
            .filter_map(|(_, &operand)| Operand::as_imm(operand))
    };
    iter_controls(first).eq(iter_controls(second))
}

type Immediates = SmallVec<(OpName, i64), 2>;

fn pair_contiguous_accesses(func: &Function, low: &Access, high: &Access) -> Option<(String, Immediates)> {
    let (subtarget, width, size) = (&func.subtarget, low.width + high.width, low.element_size);
    (low.offset.is_multiple_of(size) && low.offset.wrapping_add(low.width * size) == high.offset).then_some(())?;
    let low_align = func.get_instr(low.id).get_mem_operands()[0].get_align();
    let (mut prefix, mut suffix) = (low.pattern.prefix, low.pattern.suffix.to_owned());
    let mut immediates: Immediates =
        [(OpName::Offset, func.get_instr(low.id).get_named_imm(OpName::Offset))].into_iter().collect();
    if low.kind == AccessKind::Scalar {
        // Each result must be an aligned subregister.
        let is_legal_width =
            matches!(width, 2 | 4 | 8) || width == 3 && subtarget.has_feature(feature::SCALAR_DWORDX3_LOADS);
        (is_legal_width && low.width >= high.width).then_some(())?;
        // An access that crosses a page may be replayed after it has written some results.
        if subtarget.may_replay_accesses() && low_align < 4 * u64::from(width) {
            suffix += "_ec";
        }
    } else if width > 4 || width == 3 && subtarget.generation() == Generation::Gfx6 {
        return None;
    }
    if let Some((low_format, high_format)) = low.format.zip(high.format) {
        // If one component is out of bounds, all are. So only the relaxed mode allows a merge.
        let (format, alignment) = (low_format.with_component_count(width), (size * width).min(4));
        let is_aligned = low.offset.is_multiple_of(alignment) && (size == 4 || low_align >= u64::from(alignment));
        (subtarget.has_feature(feature::RELAXED_BUFFER_OOB_MODE)
            && is_aligned
            && format == high_format.with_component_count(width))
        .then_some(())?;
        immediates.push((OpName::Format, format.encode_operand(subtarget)?));
        return Some((format!("{prefix}{}{suffix}", &"XYZW"[..width as usize]), immediates));
    }
    // In WGP mode, these processors access LDS wrongly through a flat pointer that is not naturally aligned.
    let may_be_misaligned_lds = subtarget.has_feature(feature::LDS_MISALIGNED_BUG)
        && !subtarget.has_feature(feature::CUMODE)
        && [low, high].iter().all(|access| access.pattern.prefix.starts_with("FLAT"))
        && low_align < 4 * u64::from(width.next_power_of_two());
    (!may_be_misaligned_lds).then_some(())?;
    if prefix.starts_with("GLOBAL") {
        // A flat access subsumes a global one, except for its negative offsets.
        prefix = high.pattern.prefix;
        let is_offset_legal = |opcode| subtarget.is_flat_offset_legal(opcode, immediates[0].1);
        (prefix == low.pattern.prefix || is_offset_legal(func.get_instr(high.id).opcode())).then_some(())?;
    }
    Some((format!("{prefix}X{width}{suffix}"), immediates))
}

/// Returns the multiple of the highest power of two in `low..=high`.
fn find_most_aligned_value(low: u32, high: u32) -> u32 {
    (0..32).rev().map(|bits| high >> bits << bits).find(|&value| value >= low).unwrap_or(high)
}

fn pair_lds_accesses(low: &Access, high: &Access) -> Option<(String, Immediates, u32)> {
    let size = low.element_size;
    (low.offset != high.offset && low.offset.is_multiple_of(size) && high.offset.is_multiple_of(size)).then_some(())?;
    let (first, last) = (low.offset / size, high.offset / size);
    // A well aligned base is the most likely to be shared with other pairs.
    let find_base =
        |stride| find_most_aligned_value(last.saturating_sub(MAX_LDS_OFFSET * stride), first) | (first % stride);
    let fits = |&(base, stride): &(u32, u32)| {
        [first, last].iter().all(|&index| {
            index >= base && (index - base).is_multiple_of(stride) && (index - base) / stride <= MAX_LDS_OFFSET
        })
    };
    let (base, stride) =
        [(0, LDS_STRIDE), (0, 1), (find_base(LDS_STRIDE), LDS_STRIDE), (find_base(1), 1)].into_iter().find(fits)?;
    let name = format!("{}2{}{}", low.pattern.prefix, if stride == 1 { "" } else { "ST64" }, low.pattern.suffix);
    let offsets = [(OpName::Offset0, first), (OpName::Offset1, last)];
    Some((
        name,
        offsets.into_iter().map(|(name, index)| (name, ((index - base) / stride).into())).collect(),
        base * size,
    ))
}
