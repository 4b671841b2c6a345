//! Erases unreachable blocks.

use super::{BlockId, Function, HeaderSegment, InstrId};

impl Function {
    /// Erases each block that has no path from the entry block, from a block whose address is taken or from one that
    /// the header names. Removes its values from the PHIs of the other blocks, and renumbers those in their old order.
    /// Returns the number of erased blocks.
    pub fn erase_unreachable_blocks(&mut self) -> usize {
        let is_reachable = self.mark_reachable_blocks();
        let mut blocks: Vec<BlockId> = self.iter_blocks().collect();
        let unreachable: Vec<BlockId> =
            blocks.extract_if(.., |block| !is_reachable[self.blocks[*block].number()]).collect();
        for &block in &unreachable {
            for successor in self.blocks[block].iter_successors().collect::<Vec<_>>() {
                self.remove_successor(block, successor);
            }
            let ids: Vec<InstrId> = self.iter_instrs(block).map(|instr| instr.id).collect();
            ids.into_iter().for_each(|id| self.erase(id));
        }
        unreachable.iter().for_each(|&block| self.unlink_block(block));
        blocks.sort_unstable_by_key(|&block| self.blocks[block].number);
        blocks.into_iter().zip(0..).for_each(|(block, number)| self.blocks[block].number = number);
        self.revision += unreachable.len() as u64;
        self.cfg_revision += unreachable.len() as u64;
        unreachable.len()
    }

    /// Returns a flag for each block number.
    fn mark_reachable_blocks(&self) -> Vec<bool> {
        let is_address_taken = |&block: &BlockId| {
            self.blocks[block].label.is_some_and(|label| self.get_string(label).contains("address-taken"))
        };
        let header_blocks = self.header.segments.iter().filter_map(|segment| match *segment {
            HeaderSegment::Block(block) => Some(block),
            _ => None,
        });
        let mut worklist: Vec<BlockId> =
            self.iter_blocks().filter(is_address_taken).chain(header_blocks).chain(self.get_entry_block()).collect();
        let mut is_reachable = vec![false; self.count_blocks()];
        while let Some(block) = worklist.pop() {
            if !std::mem::replace(&mut is_reachable[self.blocks[block].number()], true) {
                worklist.extend(self.blocks[block].iter_successors());
            }
        }
        is_reachable
    }
}
