//! Liveness of virtual registers. It is computed for one register or one batch at a time, so that memory use is not
//! proportional to the number of registers times the number of blocks.

use std::collections::BinaryHeap;

use crate::{BlockId, Function, VReg};

#[derive(Clone, Copy, Default)]
struct BlockLiveness {
    /// The other fields are valid only if this equals `LiveRange::epoch`.
    epoch: u32,
    live_in: bool,
    live_out: bool,
    /// The sequence number of the first full def of the register in the block.
    first_def: Option<u64>,
}

/// The blocks that one register is live into and out of. An instance can be reused for successive registers.
pub struct LiveRange<'f> {
    func: &'f Function,
    epoch: u32,
    block_states: Vec<BlockLiveness>,
    live_in: Vec<BlockId>,
    live_out: Vec<BlockId>,
}

impl<'f> LiveRange<'f> {
    /// Creates an empty range.
    pub fn new(func: &'f Function) -> LiveRange<'f> {
        LiveRange {
            func,
            epoch: 1,
            block_states: vec![BlockLiveness::default(); func.count_blocks()],
            live_in: Vec::new(),
            live_out: Vec::new(),
        }
    }

    /// Recomputes the range for `vreg`. A PHI uses each incoming value at the end of the corresponding predecessor.
    pub fn compute_liveness(&mut self, vreg: VReg) {
        self.initialize_from_uses(vreg);
        let (func, mut next) = (self.func, 0);
        while let Some(&block) = self.live_in.get(next) {
            func.get_block(block).predecessors().iter().for_each(|&predecessor| self.mark_live_out(predecessor));
            next += 1;
        }
    }

    /// Resets the range to the blocks in which `vreg` has an upward-exposed use, without following any edge.
    fn initialize_from_uses(&mut self, vreg: VReg) {
        let func = self.func;
        self.epoch += 1;
        self.live_in.clear();
        self.live_out.clear();
        let reads = |operand_ref| func.get_operand(operand_ref).as_reg().is_some_and(|operand| operand.reads_reg());
        for def in func
            .iter_defs(vreg)
            .filter(|&operand_ref| !reads(operand_ref))
            .map(|operand_ref| func.get_instr(operand_ref.instr))
        {
            let first = &mut self.get_block_state(def.get_block()).first_def;
            *first = Some(first.map_or(def.get_sequence_number(), |first| first.min(def.get_sequence_number())));
        }
        for operand_ref in func.iter_uses(vreg).chain(func.iter_defs(vreg)).filter(|&operand_ref| reads(operand_ref)) {
            let user = func.get_instr(operand_ref.instr);
            match user.operands().get(operand_ref.index + 1).and_then(|next| next.as_block()) {
                Some(from) if user.opcode().is_phi() => self.mark_live_out(from),
                _ if self
                    .get_block_state(user.get_block())
                    .first_def
                    .is_none_or(|def| def >= user.get_sequence_number()) =>
                {
                    self.mark_live_in(user.get_block())
                }
                _ => {}
            }
        }
    }

    fn get_block_state(&mut self, block: BlockId) -> &mut BlockLiveness {
        let state = &mut self.block_states[self.func.get_block(block).number()];
        if state.epoch != self.epoch {
            *state = BlockLiveness { epoch: self.epoch, ..Default::default() };
        }
        state
    }

    fn mark_live_in(&mut self, block: BlockId) {
        if !std::mem::replace(&mut self.get_block_state(block).live_in, true) {
            self.live_in.push(block);
        }
    }

    fn mark_live_out(&mut self, block: BlockId) {
        if !std::mem::replace(&mut self.get_block_state(block).live_out, true) {
            self.live_out.push(block);
            if self.get_block_state(block).first_def.is_none() {
                self.mark_live_in(block);
            }
        }
    }

    /// Returns the blocks that the register is live into.
    pub fn live_in(&self) -> &[BlockId] {
        &self.live_in
    }

    /// Returns the blocks that the register is live out of.
    pub fn live_out(&self) -> &[BlockId] {
        &self.live_out
    }

    /// Returns true if the register is live out of `block`.
    pub fn is_live_out(&self, block: BlockId) -> bool {
        let state = self.block_states[self.func.get_block(block).number()];
        state.epoch == self.epoch && state.live_out
    }
}

/// The live ranges of a batch of registers, with one bit per register. Many long ranges cost little more than one.
pub(super) struct LiveRangeBatch<'f> {
    scratch_range: LiveRange<'f>,
    /// Indexed by block number.
    block_masks: Vec<BlockLiveMasks>,
}

#[derive(Clone, Copy, Default)]
struct BlockLiveMasks {
    live_in: u128,
    live_out: u128,
    overwritten: u128,
    is_pending: bool,
}

impl<'f> LiveRangeBatch<'f> {
    /// The maximum number of registers in a batch.
    pub(super) const BATCH_SIZE: usize = 128;

    pub(super) fn new(func: &'f Function) -> LiveRangeBatch<'f> {
        LiveRangeBatch {
            scratch_range: LiveRange::new(func),
            block_masks: vec![BlockLiveMasks::default(); func.count_blocks()],
        }
    }

    pub(super) fn compute_liveness(&mut self, batch: &[VReg]) {
        let (func, masks) = (self.scratch_range.func, &mut self.block_masks);
        let number = |block| func.get_block(block).number();
        masks.fill(BlockLiveMasks::default());
        // Visit later blocks first, so that most are visited only once.
        let mut worklist = BinaryHeap::new();
        let add_live_in = |worklist: &mut BinaryHeap<_>, masks: &mut BlockLiveMasks, block: BlockId, bits: u128| {
            if bits & !masks.live_in != 0 && !std::mem::replace(&mut masks.is_pending, true) {
                worklist.push((number(block), block));
            }
            masks.live_in |= bits;
        };
        for (&vreg, bit) in batch.iter().zip((0..Self::BATCH_SIZE).map(|index| 1 << index)) {
            self.scratch_range.initialize_from_uses(vreg);
            self.scratch_range
                .live_in
                .iter()
                .for_each(|&block| add_live_in(&mut worklist, &mut masks[number(block)], block, bit));
            self.scratch_range.live_out.iter().for_each(|&block| masks[number(block)].live_out |= bit);
            for block in func.iter_defs(vreg).map(|operand_ref| func.get_instr(operand_ref.instr).get_block()) {
                masks[number(block)].overwritten |=
                    if self.scratch_range.get_block_state(block).first_def.is_some() { bit } else { 0 };
            }
        }
        while let Some((index, block)) = worklist.pop() {
            masks[index].is_pending = false;
            let live = masks[index].live_in;
            for &predecessor in func.get_block(block).predecessors() {
                let masks = &mut masks[number(predecessor)];
                masks.live_out |= live;
                let live_through = live & !masks.overwritten;
                add_live_in(&mut worklist, masks, predecessor, live_through);
            }
        }
    }

    /// Returns the mask of the registers that are live out of block number `block`.
    #[inline]
    pub(super) fn get_live_out_mask(&self, block: usize) -> u128 {
        self.block_masks[block].live_out
    }
}

/// Returns true if `vreg` is unreferenced, or if it has one full def and all its users follow that def in the same
/// block. This common case needs no live range.
#[inline]
pub(super) fn is_block_local(func: &Function, vreg: VReg) -> bool {
    func.count_uses(vreg) + func.count_defs(vreg) == 0
        || func.get_vreg_def(vreg).filter(|def| def.get_dst_vreg() == Some(vreg)).is_some_and(|def| {
            func.iter_users(vreg).all(|user| {
                user.get_block() == def.get_block()
                    && def.get_sequence_number() < user.get_sequence_number()
                    && !user.opcode().is_phi()
            })
        })
}
