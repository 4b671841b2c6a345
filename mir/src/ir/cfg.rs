//! Queries and edits of blocks, CFG edges and live-in lists.

use super::block::fill_unknown_probabilities;
use super::{Block, BlockId, Function, InstrFlags, LiveIn, Operand, OperandRef, StringId, Successor};
use crate::target::{Flag, PhysReg};

impl Function {
    /// Returns the block `id`.
    #[inline]
    pub fn get_block(&self, id: BlockId) -> &Block {
        &self.blocks[id]
    }

    /// Returns false if the block `id` has been erased.
    pub fn contains_block(&self, id: BlockId) -> bool {
        self.blocks.contains_key(id)
    }

    /// Returns the number of blocks, which is greater than every [`Block::number`].
    #[inline]
    pub fn count_blocks(&self) -> usize {
        self.blocks.len()
    }

    pub(crate) fn set_block_label_and_line(&mut self, block: BlockId, label: Option<StringId>, line: u32) {
        self.revision += 1;
        self.blocks[block].label = label;
        self.blocks[block].line = line;
    }

    pub(crate) fn set_block_source_number(&mut self, block: BlockId, number: u32) {
        self.blocks[block].source_number = Some(number);
    }

    /// Returns true if `to` is a successor of `from`. Searches the shorter of the two edge lists.
    pub fn has_edge(&self, from: BlockId, to: BlockId) -> bool {
        let (mut successors, predecessors) =
            (self.get_block(from).iter_successors(), self.get_block(to).predecessors());
        if successors.len() < predecessors.len() {
            successors.any(|next| next == to)
        } else {
            predecessors.contains(&from)
        }
    }

    /// Returns the probability of the edge from `from` to `to`, as a fraction of
    /// [`PROBABILITY_ONE`](super::PROBABILITY_ONE). The edges with no known probability share the remainder.
    pub fn get_edge_probability(&self, from: BlockId, to: BlockId) -> Option<u32> {
        let mut edges = self.blocks[from].successors.clone();
        fill_unknown_probabilities(&mut edges);
        edges.iter().find(|edge| edge.block == to)?.probability
    }

    /// Replaces the outgoing edges of `block`, which becomes the last predecessor of each successor.
    pub fn set_successors(&mut self, block: BlockId, edges: &[Successor]) {
        let is_cfg_unchanged = self.blocks[block].get_edges() == edges
            && edges.iter().all(|edge| self.blocks[edge.block].predecessors.last() == Some(&block));
        self.cfg_revision += u64::from(!is_cfg_unchanged);
        self.revision += 1;
        for old in std::mem::replace(&mut self.blocks[block].successors, edges.into()) {
            self.blocks[old.block].predecessors.retain(|predecessor| *predecessor != block);
        }
        for edge in edges {
            self.blocks[edge.block].predecessors.push(block);
        }
    }

    /// Adds an edge of unknown probability.
    pub fn add_successor(&mut self, from: BlockId, to: BlockId) {
        self.revision += 1;
        self.cfg_revision += 1;
        self.blocks[from].successors.push(Successor { block: to, probability: None });
        self.blocks[to].predecessors.push(from);
    }

    /// Removes the edge from `from` to `to`, and the values that the PHIs of `to` receive along it. Does not update
    /// branches, or the probabilities of the other edges.
    pub fn remove_successor(&mut self, from: BlockId, to: BlockId) {
        self.revision += 1;
        self.cfg_revision += 1;
        self.blocks[from].successors.retain(|edge| edge.block != to);
        self.blocks[to].predecessors.retain(|predecessor| *predecessor != from);
        for block_ref in self.collect_phi_block_operands(to, from).into_iter().rev() {
            self.remove_operand(block_ref);
            self.remove_operand(OperandRef { index: block_ref.index - 1, ..block_ref });
        }
    }

    /// Moves the outgoing edges of `from` to `to`, and updates the PHIs in the successors.
    pub(super) fn transfer_successors(&mut self, from: BlockId, to: BlockId) {
        let edges = self.blocks[from].successors.clone();
        self.set_successors(from, &[]);
        self.set_successors(to, &edges);
        edges.iter().for_each(|edge| self.replace_phi_predecessor(edge.block, from, to));
    }

    /// Makes the PHIs of `block` receive from `new` the values that they receive from `old`.
    pub fn replace_phi_predecessor(&mut self, block: BlockId, old: BlockId, new: BlockId) {
        for operand_ref in self.collect_phi_block_operands(block, old) {
            self.set_operand(operand_ref, Operand::Block(new));
        }
    }

    /// Returns the operands of the PHIs of `block` that name `predecessor`.
    fn collect_phi_block_operands(&self, block: BlockId, predecessor: BlockId) -> Vec<OperandRef> {
        self.iter_phis(block)
            .flat_map(|phi| {
                phi.iter_incoming()
                    .filter(|incoming| incoming.2 == predecessor)
                    .map(move |incoming| phi.get_operand_ref(incoming.0 + 1))
            })
            .collect()
    }

    /// Redirects the edges from `from` to `old` to `new`, with their probabilities. Does not update branches or PHIs.
    pub fn replace_successor(&mut self, from: BlockId, old: BlockId, new: BlockId) {
        self.revision += 1;
        self.cfg_revision += 1;
        self.blocks[old].predecessors.retain(|predecessor| *predecessor != from);
        for index in 0..self.blocks[from].successors.len() {
            if self.blocks[from].successors[index].block == old {
                self.blocks[from].successors[index].block = new;
                self.blocks[new].predecessors.push(from);
            }
        }
    }

    /// Replaces the live-in list of `block`.
    pub fn set_live_ins(&mut self, block: BlockId, live_ins: Vec<LiveIn>) {
        if self.blocks[block].live_ins != live_ins {
            self.revision += 1;
            self.phys_reg_revision = self.revision;
            self.blocks[block].live_ins = live_ins;
        }
    }

    /// Adds `reg` to the live-ins of `block` if `is_live` is true; otherwise removes it and its subregisters.
    pub fn set_live_in(&mut self, block: BlockId, reg: PhysReg, is_live: bool) {
        let mut live_ins = self.blocks[block].live_ins.clone();
        if !is_live {
            live_ins.retain(|live_in| !reg.covers_reg(live_in.reg));
        } else if !live_ins.iter().any(|live_in| live_in.reg.covers_reg(reg) && live_in.lane_mask == u64::MAX) {
            live_ins.push(LiveIn::from_reg(reg));
        }
        self.set_live_ins(block, live_ins);
    }

    /// Returns true if `block` does not end with a barrier, such as an unconditional branch.
    pub fn can_fall_through(&self, block: BlockId) -> bool {
        let mut last_bundle = self.iter_instrs(block).rev().filter(|instr| !instr.opcode().is_debug());
        loop {
            match last_bundle.next() {
                Some(instr) if instr.has_property(Flag::Barrier) => return false,
                Some(instr) if instr.flags().contains(InstrFlags::BUNDLED) => {}
                _ => return true,
            }
        }
    }
}
