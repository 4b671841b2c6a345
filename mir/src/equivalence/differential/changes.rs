//! Detection of the blocks that a rewrite changed, independent of virtual register numbering.

use std::hash::{Hash, Hasher};

use rustc_hash::{FxHashMap, FxHasher};

use crate::equivalence::interpreter::decode::mode_fields::EntryMode;
use crate::equivalence::interpreter::hash::mix_bits;
use crate::{FrameIndex, Function, Instr, Operand, Reg, RegFlags, SyncScope};

/// Returns, for each block of `before` in layout order, whether it differs from the block at the same index in `after`.
/// Returns `None` if the functions are identical.
pub(super) fn find_changed_blocks(before: &Function, after: &Function) -> Option<Vec<bool>> {
    let (before_hashes, after_hashes) = (compute_block_hashes(before), compute_block_hashes(after));
    let collect_frame_layout =
        |func: &Function| func.info.stack.iter().map(|object| (object.size, object.alignment)).collect::<Vec<_>>();
    let has_same_environment = before.subtarget == after.subtarget
        && before.info.mode == after.info.mode
        && before.info.no_signed_zeros == after.info.no_signed_zeros
        && EntryMode::new(before) == EntryMode::new(after);
    let changed: Vec<bool> =
        before_hashes.iter().enumerate().map(|(index, block)| after_hashes.get(index) != Some(block)).collect();
    match changed.contains(&true) {
        true if has_same_environment => Some(changed),
        false
            if has_same_environment
                && before_hashes.len() == after_hashes.len()
                && collect_frame_layout(before) == collect_frame_layout(after) =>
        {
            None
        }
        _ => Some(vec![true; before_hashes.len()]),
    }
}

/// Returns true if the functions differ at most in the numbering of their registers and blocks.
pub(crate) fn are_functions_identical(before: &Function, after: &Function) -> bool {
    let iter_flags =
        |func| Function::iter_all_instrs(func).flat_map(Instr::iter_regs).map(|(_, operand)| operand.flags);
    find_changed_blocks(before, after).is_none() && iter_flags(before).eq(iter_flags(after))
}

fn compute_block_hashes(func: &Function) -> Vec<u64> {
    let mut layout_indices = vec![0; func.count_blocks()];
    func.iter_blocks()
        .zip(0..)
        .for_each(|(block, layout_index)| layout_indices[func.get_block(block).number()] = layout_index);
    let iter_non_debug_instrs = |block| func.iter_instrs(block).filter(|instr| !instr.opcode().is_debug());

    // A register is identified by its first def, so a change affects only the hashes of that def and its uses.
    let mut vreg_hashes = vec![0; func.iter_vregs().len()];
    let mut def_counts = FxHashMap::default();
    for (block, layout_index) in func.iter_blocks().zip(0u64..) {
        for instr in iter_non_debug_instrs(block) {
            for vreg in instr.iter_defs().filter_map(|def| def.reg.as_vreg()) {
                let count: &mut u64 = def_counts.entry((layout_index, instr.opcode())).or_default();
                *count += 1;
                if vreg_hashes[vreg.index()] == 0 {
                    vreg_hashes[vreg.index()] =
                        mix_bits(mix_bits(layout_index << 16 | instr.opcode().index() as u64) ^ *count);
                }
            }
        }
    }
    let hash_block = |block| {
        let edges = func
            .get_block(block)
            .iter_successors()
            .map(|successor| mix_bits(layout_indices[func.get_block(successor).number()]));
        iter_non_debug_instrs(block).fold(edges.fold(0, u64::wrapping_add), |hash, instr| {
            mix_bits(hash ^ hash_instr(instr, &vreg_hashes, &layout_indices))
        })
    };
    func.iter_blocks().map(hash_block).collect()
}

fn hash_instr(instr: Instr, vreg_hashes: &[u64], layout_indices: &[u64]) -> u64 {
    let (func, mut hasher) = (instr.func, FxHasher::default());
    (instr.opcode(), instr.flags()).hash(&mut hasher);
    instr.get_mem_operands().iter().for_each(|access| {
        (access.flags, access.success_ordering, access.failure_ordering, access.pointer().is_constant())
            .hash(&mut hasher);
        match access.sync_scope {
            SyncScope::Other(name) => func.get_string(name).hash(&mut hasher),
            scope => scope.hash(&mut hasher),
        }
        (access.get_bit_width(), access.address_space, access.get_align()).hash(&mut hasher);
    });
    for operand in instr.operands() {
        match *operand {
            Operand::Reg(operand) => {
                (operand.sub, operand.flags & (RegFlags::DEF | RegFlags::UNDEF | RegFlags::DEAD)).hash(&mut hasher);
                match operand.reg {
                    Reg::Virtual(vreg) => {
                        (vreg_hashes[vreg.index()], func.get_constraint(vreg), func.get_type(vreg)).hash(&mut hasher)
                    }
                    Reg::Physical(reg) => reg.hash(&mut hasher),
                }
            }
            Operand::Block(block) => layout_indices[func.get_block(block).number()].hash(&mut hasher),
            Operand::Symbol { kind, flag, text, offset } => {
                (kind, flag, func.get_string(text), offset).hash(&mut hasher)
            }
            Operand::WideInt { digits: text, .. }
            | Operand::Intrinsic(text)
            | Operand::CustomRegMask(text)
            | Operand::ShuffleMask(text)
            | Operand::Other(text) => func.get_string(text).hash(&mut hasher),
            // llc reverses the numbering of fixed objects each time it parses a file, so hash the offset.
            Operand::Frame(FrameIndex::Fixed(index)) => func.info.fixed_offsets.get(index as usize).hash(&mut hasher),
            other => other.hash(&mut hasher),
        }
    }
    hasher.finish()
}
