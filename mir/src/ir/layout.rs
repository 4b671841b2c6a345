//! The order of blocks and instructions, stored as doubly linked lists.

use super::storage::{BlockPosition, InstrPosition};
use super::{Block, BlockId, Function, Instr, InstrId};
use crate::target::Flag;

/// A point between instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum InsertPoint {
    /// Directly before an instruction.
    Before(InstrId),
    /// Directly after an instruction.
    After(InstrId),
    /// At the start of a block, before its PHIs.
    Start(BlockId),
    /// At the end of a block, after its terminators.
    End(BlockId),
}

const SEQUENCE_NUMBER_GAP: u64 = 1 << 24;

/// A double-ended iterator over a range of instructions in one block.
#[derive(Clone)]
pub struct InstrIter<'f> {
    func: &'f Function,
    ends: Option<(InstrId, InstrId)>,
}

impl<'f> Iterator for InstrIter<'f> {
    type Item = Instr<'f>;

    #[inline]
    fn next(&mut self) -> Option<Instr<'f>> {
        let (first, last) = self.ends?;
        let instr = self.func.get_instr(first);
        self.ends = instr.data.position.next.filter(|_| first != last).map(|next| (next, last));
        Some(instr)
    }
}

impl<'f> DoubleEndedIterator for InstrIter<'f> {
    #[inline]
    fn next_back(&mut self) -> Option<Instr<'f>> {
        let (first, last) = self.ends?;
        let instr = self.func.get_instr(last);
        self.ends = instr.data.position.previous.filter(|_| first != last).map(|previous| (first, previous));
        Some(instr)
    }
}

impl<'f> Instr<'f> {
    /// Returns the parent block.
    #[inline]
    pub fn get_block(self) -> BlockId {
        self.func.layout.owners[self.data.position.owner as usize]
    }

    /// Returns the next instruction in the block.
    #[inline]
    pub fn get_next_instr(self) -> Option<Instr<'f>> {
        Some(self.func.get_instr(self.data.position.next?))
    }

    /// Returns the previous instruction in the block.
    #[inline]
    pub fn get_previous_instr(self) -> Option<Instr<'f>> {
        Some(self.func.get_instr(self.data.position.previous?))
    }

    /// Iterates over the following instructions in the block.
    #[inline]
    pub fn iter_following(self) -> InstrIter<'f> {
        InstrIter {
            func: self.func,
            ends: self.data.position.next.zip(self.func.blocks[self.get_block()].position.last),
        }
    }

    /// Iterates backward over the preceding instructions in the block.
    #[inline]
    pub fn iter_preceding(self) -> std::iter::Rev<InstrIter<'f>> {
        InstrIter {
            func: self.func,
            ends: self.func.blocks[self.get_block()].position.first.zip(self.data.position.previous),
        }
        .rev()
    }

    /// Returns a number that orders the instructions of a block. An insertion may renumber them, in the same order.
    #[inline]
    pub fn get_sequence_number(self) -> u64 {
        self.data.position.sequence_number
    }

    /// Returns true if the instruction precedes `other` in the same block. Takes constant time.
    #[inline]
    pub fn is_before(self, other: Instr) -> bool {
        self.data.position.owner == other.data.position.owner
            && self.get_sequence_number() < other.get_sequence_number()
    }
}

impl Function {
    /// Returns the entry block, or `None` if the function is empty.
    #[inline]
    pub fn get_entry_block(&self) -> Option<BlockId> {
        self.layout.first
    }

    /// Iterates over the blocks in layout order.
    #[inline]
    pub fn iter_blocks(&self) -> impl Iterator<Item = BlockId> + Clone {
        std::iter::successors(self.layout.first, |&block| self.get_next_block(block))
    }

    /// Returns the layout successor of `block`.
    #[inline]
    pub fn get_next_block(&self, block: BlockId) -> Option<BlockId> {
        self.blocks[block].position.next
    }

    /// Returns the layout predecessor of `block`.
    #[inline]
    pub fn get_previous_block(&self, block: BlockId) -> Option<BlockId> {
        self.blocks[block].position.previous
    }

    /// Iterates over the instructions of `block`.
    #[inline]
    pub fn iter_instrs(&self, block: BlockId) -> InstrIter<'_> {
        let position = &self.blocks[block].position;
        InstrIter { func: self, ends: position.first.zip(position.last) }
    }

    /// Iterates over all instructions in layout order.
    #[inline]
    pub fn iter_all_instrs(&self) -> impl Iterator<Item = Instr<'_>> {
        self.iter_blocks().flat_map(|block| self.iter_instrs(block))
    }

    /// Returns the IDs of all instructions in layout order, for a loop that edits the function.
    pub fn collect_instr_ids(&self) -> Vec<InstrId> {
        let mut ids = Vec::with_capacity(self.count_instrs());
        self.iter_all_instrs().for_each(|instr| ids.push(instr.id));
        ids
    }

    /// Iterates over the PHIs at the start of `block`.
    pub fn iter_phis(&self, block: BlockId) -> impl Iterator<Item = Instr<'_>> {
        self.iter_instrs(block).take_while(|instr| instr.opcode().is_phi())
    }

    /// Returns the insertion point after the PHIs of `block`.
    pub fn get_point_after_phis(&self, block: BlockId) -> InsertPoint {
        self.iter_instrs(block)
            .find(|instr| !instr.opcode().is_phi())
            .map_or(InsertPoint::End(block), |instr| InsertPoint::Before(instr.id))
    }

    /// Iterates backward over the terminators of `block`.
    pub fn iter_terminators_backward(&self, block: BlockId) -> impl Iterator<Item = Instr<'_>> {
        let instrs = self.iter_instrs(block).rev().filter(|instr| !instr.opcode().is_debug());
        instrs.take_while(|instr| instr.has_property(Flag::Terminator))
    }

    /// Returns the first terminator of `block`.
    pub fn get_first_terminator(&self, block: BlockId) -> Option<Instr<'_>> {
        self.iter_terminators_backward(block).last()
    }

    /// Returns the insertion point before the terminators of `block`.
    pub fn get_point_before_terminators(&self, block: BlockId) -> InsertPoint {
        self.get_first_terminator(block).map_or(InsertPoint::End(block), |instr| InsertPoint::Before(instr.id))
    }

    /// Returns the block of `insert_point` and the instructions before and after it.
    #[inline]
    pub fn resolve_insert_point(&self, insert_point: InsertPoint) -> (BlockId, Option<InstrId>, Option<InstrId>) {
        match insert_point {
            InsertPoint::Before(id) => (self.get_instr(id).get_block(), self.instrs[id].position.previous, Some(id)),
            InsertPoint::After(id) => (self.get_instr(id).get_block(), Some(id), self.instrs[id].position.next),
            InsertPoint::Start(block) => (block, None, self.blocks[block].position.first),
            InsertPoint::End(block) => (block, self.blocks[block].position.last, None),
        }
    }

    /// Appends an empty block to the function.
    pub fn push_block(&mut self) -> BlockId {
        self.create_block(self.layout.last)
    }

    /// Inserts an empty block after `previous` in the layout.
    pub fn insert_block_after(&mut self, previous: BlockId) -> BlockId {
        self.create_block(Some(previous))
    }

    fn create_block(&mut self, previous: Option<BlockId>) -> BlockId {
        self.revision += 1;
        self.cfg_revision += 1;
        let number = self.blocks.len() as u32;
        let next = previous.and_then(|previous| self.get_next_block(previous));
        let position = BlockPosition { previous, next, owner: self.layout.owners.len() as u32, ..Default::default() };
        let block = self.blocks.insert(Block::new(number, position));
        self.layout.owners.push(block);
        *previous.map_or(&mut self.layout.first, |previous| &mut self.blocks[previous].position.next) = Some(block);
        *next.map_or(&mut self.layout.last, |next| &mut self.blocks[next].position.previous) = Some(block);
        block
    }

    /// Erases `block`, which must have no instruction and no edge. The caller must renumber the other blocks.
    pub(super) fn unlink_block(&mut self, block: BlockId) {
        let BlockPosition { previous, next, .. } = self.blocks[block].position;
        *previous.map_or(&mut self.layout.first, |previous| &mut self.blocks[previous].position.next) = next;
        *next.map_or(&mut self.layout.last, |next| &mut self.blocks[next].position.previous) = previous;
        self.blocks.remove(block);
    }

    /// Moves the instructions from `insert_point` to the end of its block, and the block's outgoing edges, to the empty
    /// `tail_block`. The caller must add the edges into `tail_block`.
    pub fn split_block(&mut self, insert_point: InsertPoint, tail_block: BlockId) {
        assert!(self.blocks[tail_block].position.first.is_none(), "`tail_block` must be empty");
        let (block, before, after) = self.resolve_insert_point(insert_point);
        self.cfg_revision += 1;
        self.transfer_successors(block, tail_block);
        let Some(after) = after else { return };
        self.blocks[tail_block].position.first = Some(after);
        self.blocks[tail_block].position.last = std::mem::replace(&mut self.blocks[block].position.last, before);
        self.instrs[after].position.previous = None;
        *before.map_or(&mut self.blocks[block].position.first, |before| &mut self.instrs[before].position.next) = None;

        let common = self.iter_instrs(block).zip(self.iter_instrs(tail_block)).count();
        let shorter = if self.iter_instrs(tail_block).nth(common).is_none() { tail_block } else { block };
        if shorter == block {
            let (head_owner, tail_owner) = (self.blocks[block].position.owner, self.blocks[tail_block].position.owner);
            self.layout.owners.swap(head_owner as usize, tail_owner as usize);
            (self.blocks[block].position.owner, self.blocks[tail_block].position.owner) = (tail_owner, head_owner);
        }
        let (mut next, owner) = (self.blocks[shorter].position.first, self.blocks[shorter].position.owner);
        while let Some(id) = next {
            self.instrs[id].position.owner = owner;
            next = self.instrs[id].position.next;
        }
    }

    #[inline]
    pub(super) fn link_instr(&mut self, id: InstrId, insert_point: InsertPoint) {
        let (block, previous, next) = self.resolve_insert_point(insert_point);
        let ends = &mut self.blocks[block].position;
        *previous.map_or(&mut ends.first, |previous| &mut self.instrs[previous].position.next) = Some(id);
        *next.map_or(&mut ends.last, |next| &mut self.instrs[next].position.previous) = Some(id);
        let lower_bound = previous.map_or(0, |previous| self.instrs[previous].position.sequence_number);
        let gap = next.map_or(2 * SEQUENCE_NUMBER_GAP, |next| self.instrs[next].position.sequence_number - lower_bound);
        self.instrs[id].position =
            InstrPosition { previous, next, owner: ends.owner, sequence_number: lower_bound + gap / 2 };
        if gap < 2 {
            self.renumber_instrs(id, lower_bound);
        }
    }

    /// Renumbers the shortest run from `first` whose `n` instructions span more than `n * n` sequence numbers. This
    /// keeps the amortized cost logarithmic, even for repeated insertions at one point.
    #[cold]
    fn renumber_instrs(&mut self, first: InstrId, lower_bound: u64) {
        let mut run = vec![first];
        let mut step = SEQUENCE_NUMBER_GAP;
        for instr in self.get_instr(first).iter_following() {
            let (count, gap) = (run.len() as u64 + 1, instr.get_sequence_number() - lower_bound);
            if gap > count * count {
                step = gap / count;
                break;
            }
            run.push(instr.id);
        }
        for (id, index) in run.into_iter().zip(1..) {
            self.instrs[id].position.sequence_number = lower_bound + index * step;
        }
    }

    pub(super) fn unlink_instr(&mut self, id: InstrId) {
        let InstrPosition { previous, next, owner, .. } = self.instrs[id].position;
        let ends = &mut self.blocks[self.layout.owners[owner as usize]].position;
        *previous.map_or(&mut ends.first, |previous| &mut self.instrs[previous].position.next) = next;
        *next.map_or(&mut ends.last, |next| &mut self.instrs[next].position.previous) = previous;
    }
}
