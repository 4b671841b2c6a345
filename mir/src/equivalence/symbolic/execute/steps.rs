//! The loop over blocks and the dispatch of their steps.

use super::access_attributes::is_ordered_access;
use super::executor::{Executor, Stop};
use super::registers::Value;
use crate::equivalence::interpreter::decode::program::{DecodedBlock, Step, StepAction};
use crate::equivalence::interpreter::decode::slots::{DecodedMove, SourceSlot};
use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::execute::effects::{has_effect, is_semantic_nop};
use crate::equivalence::interpreter::execute::moves::run_move;
use crate::equivalence::interpreter::fences::{is_cache_operation, is_fence};
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::NodeId;
use crate::equivalence::symbolic::proof::UnknownCause;
use crate::target::{Flag, op, reg};
use crate::{BlockId, Instr};

impl Executor<'_, '_> {
    pub(super) fn run_blocks(&mut self) -> Result<(), Stop> {
        let order = self.order;
        for (position, &block) in order.blocks.iter().enumerate() {
            self.instr = self.program.func.iter_instrs(block).next().map(|instr| instr.id);
            if position > 0 {
                (self.reach, self.exec) = self.join_incoming_edges(block);
            }
            let is_header = order.loop_info.get_innermost_loop(block) == Some(block);
            match is_header.then(|| self.match_waterfall(block)) {
                _ if self.reach == NodeId::FALSE => {}
                Some(Some(waterfall)) => self.run_waterfall(&waterfall)?,
                Some(None) => self.enter_loop(block).and_then(|()| self.run_block(block))?,
                None => self.run_block(block)?,
            }
            let is_in_loop = |header| {
                order.blocks.get(position + 1).is_some_and(|&next| order.loop_info.contains_block(header, next))
            };
            while self.open_loops.last().is_some_and(|open_loop| !is_in_loop(open_loop.header)) {
                self.finish_loop();
                self.check_stop()?;
            }
            if self.matcher.checker.is_past_deadline() {
                self.report_cause(UnknownCause::Timeout);
            }
            self.check_stop()?;
        }
        Ok(())
    }

    fn run_block(&mut self, id: BlockId) -> Result<(), Stop> {
        let program = self.program;
        let block = &program.blocks[program.get_layout_index(id)];
        self.outgoing_exec = None;
        self.run_phis(block);
        self.run_steps(&program.steps[block.steps.clone()])?;
        self.leave_block(block);
        Ok(())
    }

    /// Executes `steps` until one of them leaves the block on all paths.
    pub(super) fn run_steps(&mut self, steps: &[Step]) -> Result<(), Stop> {
        for step in steps {
            if self.reach == NodeId::FALSE {
                break;
            }
            self.start_instr(step.instr);
            if self.whole_wave_instrs.contains(&step.instr.id) {
                self.run_step_in_all_lanes(step);
            } else {
                self.run_step(step);
            }
            self.check_stop()?;
        }
        Ok(())
    }

    fn run_step_in_all_lanes(&mut self, step: &Step) {
        self.flush_pending_stores();
        let exec = std::mem::replace(&mut self.exec, NodeId::TRUE);
        self.run_step(step);
        self.flush_pending_stores();
        if std::mem::replace(&mut self.exec, exec) != NodeId::TRUE {
            self.report_cause(UnknownCause::Unsupported);
        }
    }

    pub(super) fn leave_block(&mut self, block: &DecodedBlock) {
        match block.fallthrough {
            _ if self.reach == NodeId::FALSE => {}
            Some(next) => self.add_edge(block.id, self.program.blocks[next].id, NodeId::TRUE),
            None => self.record_return(None),
        }
    }

    pub(super) fn start_instr(&mut self, instr: Instr) {
        self.instr = Some(instr.id);
        self.origins.push((self.graph.iter_ids().len(), instr.id));
    }

    pub(super) fn run_step(&mut self, step: &Step) {
        let instr = step.instr;
        match &step.action {
            StepAction::Alu(alu) => self.run_alu(instr, alu),
            StepAction::Move(copy) => self.run_decoded_move(copy),
            StepAction::Dual(components) => self.run_dual_issue(instr, components),
            StepAction::Memory(access) => self.run_memory_access(instr, access),
            StepAction::StructuredOp(kind) => self.run_structured_op(instr, *kind),
            StepAction::PhiCopy(phi_index, value, _) => self.run_phi_copy(*phi_index, *value),
            StepAction::Other if instr.opcode() == op::BUNDLE => {}
            StepAction::Other if instr.opcode() == op::G_FREEZE => self.run_freeze(instr),
            StepAction::Other if instr.has_property(Flag::Return) => {
                self.record_return(Some(instr));
                self.reach = NodeId::FALSE;
            }
            StepAction::Other if instr.has_property(Flag::Branch) => self.run_branch(instr),
            StepAction::Other => self.try_run_data_movement(instr).unwrap_or_else(|| self.run_unmodeled_instr(instr)),
        }
    }

    fn run_decoded_move(&mut self, copy: &DecodedMove) {
        let lanes = if copy.target.kind == RegisterKind::Scalar { NodeId::TRUE } else { self.exec };
        let read_slot = |slot: &SourceSlot| match *slot {
            SourceSlot::Constant(value) => self.graph.build_constant(value.into(), 32),
            SourceSlot::Cell { index, is_assumed_uniform: true } => self.read_uniform_word(CellKey::Virtual(index)),
            SourceSlot::Cell { index, .. } => {
                let key = CellKey::Virtual(index);
                self.read_word(key, if self.is_scalar_cell(key) { lanes } else { self.exec })
            }
        };
        let words: Value = copy.sources.iter().map(read_slot).collect();
        for (word, index) in words.into_iter().zip(copy.target.first_cell..) {
            self.write_word(CellKey::Virtual(index), self.exec, word);
        }
    }

    fn try_run_data_movement(&mut self, instr: Instr) -> Option<()> {
        self.run_spill_or_restore(instr)
            .or_else(|| run_move(self, instr))
            .or_else(|| self.run_cross_lane(instr))
            .or_else(|| self.run_mode_access(instr))
    }

    fn run_unmodeled_instr(&mut self, instr: Instr) {
        if is_ignored(instr) {
            if instr.opcode() != op::KILL {
                self.clobber_other_defs(instr, &[]);
            }
        } else if is_fence(instr) || is_cache_operation(instr) {
            self.run_memory_ordering(instr);
        } else if is_unmodeled_effect(instr) {
            self.run_effect(instr);
        } else {
            self.run_opaque_instr(instr);
        }
    }
}

/// Returns true if `instr` only clobbers its defs. A wave barrier emits no code, but orders the accesses of the lanes.
pub(super) fn is_ignored(instr: Instr) -> bool {
    is_semantic_nop(instr) && instr.opcode() != op::WAVE_BARRIER
}

/// Returns true if `instr` is an event, unless the prover models it. The prover does not see what an opaque
/// instruction does to EXEC or MODE, so such an instruction must keep its position. So must a read of the PC.
pub(super) fn is_unmodeled_effect(instr: Instr) -> bool {
    let writes_wave_state = [reg::EXEC, reg::MODE].into_iter().any(|state| instr.find_def_index(state).is_some());
    let reads_pc = instr.opcode().name().starts_with("S_GETPC") || instr.opcode().name().starts_with("S_GET_PC");
    has_effect(instr) || reads_pc || writes_wave_state || is_ordered_access(instr)
}
