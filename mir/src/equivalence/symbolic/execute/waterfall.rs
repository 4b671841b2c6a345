//! Waterfall loops, which run an instruction once for each distinct value of a divergent operand.
//!
//! Each lane executes the body exactly once, in an iteration in which the scalar registers hold its own values. Once
//! that is proved from the header, the loop is executed as straight-line code, as in the function that lacks it.

use itertools::Itertools;
use smallvec::SmallVec;

use super::effects::match_spill;
use super::executor::{Executor, Stop};
use crate::equivalence::interpreter::decode::branch::find_branch_target;
use crate::equivalence::interpreter::decode::program::{DecodedBlock, Step, StepAction};
use crate::equivalence::interpreter::decode::slots::is_wave_state;
use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::execute::effects::is_semantic_nop;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::{NodeId, Variable};
use crate::equivalence::symbolic::matching::Obligation;
use crate::equivalence::symbolic::proof::UnknownCause;
use crate::semantics::Op;
use crate::target::{Flag, family, op, reg};
use crate::{BlockId, Instr, Predicate, RegOperand};

/// A loop of two blocks with the form of a waterfall loop.
pub(super) struct Waterfall<'a> {
    blocks: [&'a DecodedBlock; 2],
    header: &'a [Step<'a>],
    body: &'a [Step<'a>],
    /// The update of EXEC, and the branches after it.
    latch: &'a Step<'a>,
    branches: &'a [Step<'a>],
}

/// If `instr` reads the first lane of a register, returns its def and that register.
fn match_read_first_lane(instr: Instr) -> Option<(RegOperand, RegOperand)> {
    instr.get_dst().zip(instr.get_reg(1)).filter(|_| instr.get_family() == family::V_READFIRSTLANE_B32)
}

fn is_copy(instr: Instr) -> bool {
    matches!(instr.opcode(), op::COPY | op::REG_SEQUENCE)
}

impl<'a> Executor<'a, '_> {
    /// Returns the loop with `header` if no lane of it can observe another iteration than its own.
    pub(super) fn match_waterfall(&self, header: BlockId) -> Option<Waterfall<'a>> {
        let (program, func) = (self.program, self.program.func);
        let ids = self.order.get_loop_blocks(header).as_array::<2>()?;
        let blocks = ids.map(|id| &program.blocks[program.get_layout_index(id)]);
        let [header_steps, steps] = blocks.map(|block| &program.steps[block.steps.clone()]);
        let (steps_before, branches) =
            steps.split_at(steps.iter().position(|step| step.instr.opcode() == op::SI_WATERFALL_LOOP)?);
        let ((latch, body), phis) = (steps_before.split_last()?, &program.phis[blocks[0].phis.clone()]);

        let is_scalar = |operand: RegOperand| self.get_register_kind(operand.reg) != RegisterKind::Vector;
        let is_in_loop = |instr: Instr| ids.contains(&instr.get_block());
        let is_invariant = |source: RegOperand| {
            source
                .reg
                .as_vreg()
                .is_some_and(|vreg| func.count_defs(vreg) == 1 && !func.get_vreg_def(vreg).is_some_and(is_in_loop))
        };
        let is_header_step = |step: &Step| {
            let is_lane_read = match_read_first_lane(step.instr).is_some_and(|(_, source)| is_invariant(source));
            (is_lane_read || is_copy(step.instr) || matches!(step.action, StepAction::Alu(_)))
                && step.instr.iter_defs().all(is_scalar)
        };
        let is_lane_wise = |Step { instr, action, .. }: &Step| {
            let is_mask_def = instr.has_property(Flag::Valu) && instr.iter_defs().any(is_scalar);
            let accesses_exec = instr.iter_regs().any(|(_, operand)| {
                operand.reg.overlaps_reg(reg::EXEC.into()) && (operand.is_def() || !is_wave_state(operand))
            });
            let is_convergent = instr.is_convergent() && !instr.has_property(Flag::Call) && !is_semantic_nop(*instr);
            !(is_mask_def
                || accesses_exec
                || is_convergent
                || instr.has_property(Flag::Terminator)
                || match_spill(*instr).is_some()
                || matches!(action, StepAction::PhiCopy(..)))
        };
        let accesses_memory =
            |step: &&Step| step.instr.may_load() || step.instr.may_store() || step.instr.has_property(Flag::Call);
        let mut scalar_defs = header_steps
            .iter()
            .chain(steps)
            .flat_map(|step| step.instr.iter_defs())
            .chain(phis.iter().map(|phi| phi.result))
            .filter(|&def| is_scalar(def));
        let is_waterfall = find_branch_target(branches[0].instr) == Some(header)
            && blocks[0].fallthrough == Some(program.get_layout_index(ids[1]))
            && blocks[1].phis.is_empty()
            && phis
                .iter()
                .all(|phi| phi.temp_storage.is_none() && self.get_operand_bits(phi.result) == self.graph.wave_size)
            && header_steps.iter().all(is_header_step)
            && matches!(latch.action, StepAction::Alu(_))
            && body.iter().all(is_lane_wise)
            && body.iter().filter(accesses_memory).count() <= 1
            && scalar_defs.all(|def| {
                def.reg
                    .as_vreg()
                    .is_none_or(|vreg| func.iter_users(vreg).all(|user| user.opcode().is_debug() || is_in_loop(user)))
            });
        is_waterfall.then_some(Waterfall { blocks, header: header_steps, body, latch, branches })
    }

    pub(super) fn run_waterfall(&mut self, waterfall: &Waterfall) -> Result<(), Stop> {
        let (reach, exec) = (self.reach, self.exec);
        // Each iteration may leave other values in the scalar cells. A reserved register must keep its value.
        let scalar_cells = self
            .collect_written_cells(&waterfall.blocks)
            .into_iter()
            .filter(|&key| self.is_scalar_cell(key) && key != CellKey::State);
        let is_reserved = |key: &CellKey| match *key {
            CellKey::Physical(reg) => reg != reg::M0 && reg != reg::SCC && self.program.func.is_reserved(reg),
            _ => *key == CellKey::Mode,
        };
        let (reserved_cells, clobbered_cells): (Vec<_>, Vec<_>) = scalar_cells.partition(is_reserved);
        let reserved_values = reserved_cells.iter().map(|&key| self.read_cell(key, reach)).collect_vec();

        self.reads_scalars_per_lane = true;
        self.forget_cells(&clobbered_cells, true);
        let is_valid = self.prove_waterfall_header(waterfall);
        self.exec = exec;
        // Only a value that is read from the first lane, or copied from one, is known in each lane's own iteration.
        self.forget_cells(&clobbered_cells, false);
        self.program.phis[waterfall.blocks[0].phis.clone()].iter().for_each(|phi| self.forget_register(phi.result));
        for step in waterfall.header {
            self.start_instr(step.instr);
            let accesses_exec = step.instr.iter_regs().any(|(_, operand)| operand.reg.overlaps_reg(reg::EXEC.into()));
            if let Some((def, source)) = match_read_first_lane(step.instr) {
                let value = self.read_register_per_lane(source);
                self.write_register(def, value, 32);
            } else if is_copy(step.instr) && !accesses_exec {
                self.run_step(step);
            } else {
                step.instr.iter_defs().for_each(|def| self.forget_register(def));
            }
        }
        self.run_steps(waterfall.body)?;
        self.flush_pending_stores();
        self.reads_scalars_per_lane = false;
        if !is_valid
            || reserved_cells.iter().zip(reserved_values).any(|(&key, value)| self.read_cell(key, reach) != value)
        {
            self.report_cause(UnknownCause::Loop);
        }
        self.forget_cells(&clobbered_cells, true);
        self.exec = NodeId::FALSE;
        self.run_steps(waterfall.branches)?;
        self.leave_block(waterfall.blocks[1]);
        self.check_stop()
    }

    /// Gives `def` an unknown value for each lane, unless it is EXEC.
    fn forget_register(&mut self, def: RegOperand) {
        if !def.reg.overlaps_reg(reg::EXEC.into()) {
            self.forget_cells(&self.locate_operand(def).0, false);
        }
    }

    fn forget_cells(&mut self, keys: &[CellKey], is_uniform: bool) {
        for &key in keys {
            let value = self.graph.create_variable(Variable::Untracked, 32, is_uniform);
            self.write_cell(key, NodeId::TRUE, value);
        }
    }

    /// Executes the header and the latch of an arbitrary iteration. Returns true if the body gets exactly the remaining
    /// lanes whose values equal those of the first one, and the other lanes remain.
    fn prove_waterfall_header(&mut self, waterfall: &Waterfall) -> bool {
        let atom = self.graph.create_variable(Variable::Untracked, 1, false);
        let is_remaining = self.graph.build_atom(atom);
        let remaining_lanes = self.graph.intersect_conditions(self.exec, is_remaining);
        let (mut selected_lanes, phis) = (remaining_lanes, &self.program.phis[waterfall.blocks[0].phis.clone()]);
        // A PHI must hold the remaining lanes.
        for (phi, phi_index) in phis.iter().zip(waterfall.blocks[0].phis.clone()) {
            let words = self.iter_incoming_cells(phi_index).map(|key| self.read_cell(key, self.reach)).collect_vec();
            if self.extract_lane_bit(&words) != self.exec {
                return false;
            }
            self.write_mask(phi.result, remaining_lanes);
        }
        self.exec = remaining_lanes;
        for step in waterfall.header {
            self.start_instr(step.instr);
            match match_read_first_lane(step.instr) {
                Some(_) if self.exec != remaining_lanes => return false,
                Some((def, source)) => {
                    let (first_value, own_value) = (
                        self.graph.create_variable(Variable::Untracked, 32, true),
                        self.read_register_per_lane(source)[0],
                    );
                    let is_equal = self.graph.build_integer_op(Op::Compare(Predicate::Eq), &[first_value, own_value]);
                    selected_lanes = self.graph.build_and(selected_lanes, is_equal);
                    self.write_register(def, SmallVec::from([first_value]), 32);
                }
                None => self.run_step(step),
            }
        }
        let body_lanes = self.exec;
        // The body does not write EXEC, and the latch must not depend on anything else that it writes.
        let is_written_by_body = |source: RegOperand| {
            waterfall.body.iter().flat_map(|step| step.instr.iter_defs()).any(|def| def.reg.overlaps_reg(source.reg))
        };
        let is_latch_independent = waterfall.latch.instr.iter_uses().all(|source| {
            !is_written_by_body(source) && (source.reg.as_vreg().is_some() || source.reg.overlaps_reg(reg::EXEC.into()))
        });
        self.run_step(waterfall.latch);
        let mut next_masks = phis
            .iter()
            .flat_map(|phi| phi.instr.iter_incoming())
            .filter(|incoming| incoming.2 == waterfall.blocks[1].id);
        is_latch_independent
            && next_masks.all(|(_, mask, _)| {
                let bit = self.read_mask(mask.into());
                !is_written_by_body(mask) && self.graph.convert_to_condition(bit) == self.exec
            })
            && self.exec == self.graph.subtract_condition(remaining_lanes, body_lanes)
            && self.matcher.prove_required(self.graph, Obligation::new(self.reach, body_lanes, selected_lanes))
    }
}
