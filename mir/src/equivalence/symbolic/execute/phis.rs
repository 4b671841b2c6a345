//! PHIs. Each predecessor writes its incoming value to the PHI's own cells, which the PHI then reads.

use super::executor::Executor;
use super::registers::Value;
use crate::equivalence::interpreter::decode::program::DecodedBlock;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::NodeId;
use crate::{BlockId, RegOperand};

impl Executor<'_, '_> {
    pub(super) fn iter_incoming_cells(&self, phi_index: usize) -> impl Iterator<Item = CellKey> + use<> {
        let bits = self.get_operand_bits(self.program.phis[phi_index].result);
        (0..bits.div_ceil(32)).map(move |word| CellKey::Incoming(phi_index, word))
    }

    /// Copies `value` for the vector PHI with `phi_index`, in the lanes that leave the block.
    pub(super) fn run_phi_copy(&mut self, phi_index: usize, value: RegOperand) {
        let exec = self.exec;
        self.exec = self.outgoing_exec.unwrap_or(exec);
        let words = self.evaluate_copy(self.program.phis[phi_index].result, value);
        self.iter_incoming_cells(phi_index).zip(words).for_each(|(key, word)| self.write_cell(key, self.exec, word));
        self.exec = exec;
    }

    /// Copies the values for the scalar PHIs of `target`, on the edge from `source` that `reach` is the condition of.
    pub(super) fn copy_scalar_incoming_values(&mut self, source: BlockId, target: BlockId) {
        let program = self.program;
        for phi_index in program.blocks[program.get_layout_index(target)].phis.clone() {
            let phi = &program.phis[phi_index];
            if phi.temp_storage.is_none() {
                let words = match phi.instr.iter_incoming().find(|incoming| incoming.2 == source) {
                    Some((_, value, _)) => self.evaluate_copy(phi.result, value),
                    None => self.make_undef(self.get_operand_bits(phi.result)),
                };
                self.iter_incoming_cells(phi_index)
                    .zip(words)
                    .for_each(|(key, word)| self.write_cell(key, NodeId::TRUE, word));
            }
        }
    }

    pub(super) fn run_phis(&mut self, block: &DecodedBlock) {
        for phi_index in block.phis.clone() {
            let phi = &self.program.phis[phi_index];
            self.start_instr(phi.instr);
            let lanes = match phi.temp_storage {
                None => NodeId::TRUE,
                Some(_) if !block.widens_exec => self.exec,
                Some(_) if !self.locate_operand(phi.result).0.iter().all(|&key| self.cells.has_dominating_def(key)) => {
                    NodeId::TRUE
                }
                Some(_) => {
                    let written_lanes = self.unite_guards(CellKey::Incoming(phi_index, 0), 0);
                    self.graph.constrain_condition(written_lanes, self.reach)
                }
            };
            let context = self.graph.intersect_conditions(self.reach, lanes);
            let mut words: Value =
                self.iter_incoming_cells(phi_index).map(|key| self.read_cell(key, context)).collect();
            self.iter_incoming_cells(phi_index).for_each(|key| _ = self.cells.writes.remove(&key));
            if 32 * words.len() as u32 == self.graph.wave_size
                && words.iter().all(|&word| self.graph.get_properties(word).is_lane_mask && self.graph.is_uniform(word))
                && phi.temp_storage.is_none()
            {
                let bit = self.extract_lane_bit(&words);
                let mask = self.graph.build_ballot(bit);
                words = self.graph.split_words(mask);
            }
            if phi.temp_storage.is_some() {
                self.write_lanes(phi.result, words, lanes);
            } else {
                let keys = self.locate_operand(phi.result).0;
                keys.into_iter().zip(words).for_each(|(key, word)| self.write_cell(key, NodeId::TRUE, word));
            }
        }
    }
}
