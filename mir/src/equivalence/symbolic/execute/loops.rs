//! Execution of one arbitrary iteration of a loop.
//!
//! Each cell that the loop writes starts as a variable. By default a loop is assumed only to deactivate lanes, and its
//! break mask to hold exactly those lanes. The back edge checks that, and a violation repeats the execution without it.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use super::access_attributes::is_ordered_access;
use super::cells::GuardedWrite;
use super::effects::match_spill;
use super::executor::{Executor, Relaxation, Stop};
use super::registers::Value;
use super::steps::{is_ignored, is_unmodeled_effect};
use crate::equivalence::interpreter::decode::program::{DecodedBlock, Step, StepAction};
use crate::equivalence::interpreter::decode::structured_op::StructuredOp;
use crate::equivalence::interpreter::execute::mode_access::decode_mode_access;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::{NodeId, Variable};
use crate::equivalence::symbolic::matching::{CarriedValue, LoopEntry, LoopIndex, LoopIteration};
use crate::target::{Flag, reg};
use crate::{BlockId, Instr, InstrId, Operand, RegOperand};

/// The maximum number of copies between a break mask's PHI and its use.
const MAX_COPY_CHAIN: usize = 8;

/// A loop whose body is being executed.
pub(super) struct OpenLoop {
    pub header: BlockId,
    pub index: LoopIndex,
    /// The lanes in which the loop may write vector cells.
    pub writable_lanes: NodeId,
    /// The cells that the loop may write, except incoming values.
    pub written_cells: FxHashSet<CellKey>,
    /// For each incoming value that the loop has written, the index of its first write.
    pub first_incoming_writes: FxHashMap<CellKey, usize>,
    entry: LoopEntry,
    header_reach: NodeId,
    header_exec: NodeId,
    /// The cells that start as variables, and whether those are the original's.
    carried_cells: Vec<(CellKey, NodeId, bool)>,
    /// The PHIs that hold the lanes that have left the loop.
    break_masks: Vec<usize>,
    first_edge: usize,
}

impl<'a> Executor<'a, '_> {
    pub(super) fn enter_loop(&mut self, header: BlockId) -> Result<(), Stop> {
        let (program, state) = (self.program, self.read_cell(CellKey::State, self.reach));
        let parent = self.open_loops.last().map(|open_loop| open_loop.index);
        let entry = LoopEntry { parent, reach: self.reach, exec: self.exec, state };
        let (index, remains_active) = match self.loops.enter_loop(self.graph, self.matcher, entry, self.instr) {
            Ok(entered) => entered,
            Err(failure) => {
                self.report_failure(failure);
                return self.check_stop();
            }
        };
        let is_structured = !self.options.relaxations.contains(&Relaxation::ArbitraryExec(header));
        let blocks = self
            .order
            .get_loop_blocks(header)
            .iter()
            .map(|&block| &program.blocks[program.get_layout_index(block)])
            .collect_vec();
        let header_exec = match is_structured {
            false => remains_active,
            true if self.is_divergent_loop(header, &blocks) => {
                self.graph.intersect_conditions(entry.exec, remains_active)
            }
            true => entry.exec,
        };
        let writable_lanes = if is_structured { entry.exec } else { NodeId::TRUE };
        let break_masks = if is_structured { self.find_break_masks(&blocks) } else { Vec::new() };
        let written_cells = self.collect_written_cells(&blocks);

        self.clobber_unwritable_lanes(index, &blocks, writable_lanes);

        let incoming_cells = blocks[0]
            .phis
            .clone()
            .filter(|phi| !break_masks.contains(phi))
            .flat_map(|phi| self.iter_incoming_cells(phi));
        let mut carried_cells = Vec::new();
        for key in incoming_cells.chain(written_cells.iter().copied()).collect_vec() {
            let is_scalar = self.is_scalar_cell(key);
            let context =
                self.graph.intersect_conditions(entry.reach, if is_scalar { NodeId::TRUE } else { writable_lanes });
            let initial = self.read_cell(key, context);
            let is_uniform = (is_scalar || matches!(key, CellKey::Spill(..)))
                && self.graph.is_uniform(initial)
                && !self.options.relaxations.contains(&Relaxation::DivergentCell(key));
            let is_canonical_float = self.options.infers_canonical_floats
                && self.graph.get_properties(initial).is_canonical_float
                && !self.options.relaxations.contains(&Relaxation::NonCanonicalCell(key));
            let value = CarriedValue { key, context, initial, is_uniform, is_canonical_float };
            let (variable, is_paired) =
                self.loops.add_carried_value(self.graph, self.matcher, index, value, self.find_phi_instr(key));
            let lanes = match key {
                _ if is_scalar => NodeId::TRUE,
                CellKey::Incoming(..) if is_structured => header_exec,
                _ => writable_lanes,
            };
            self.set_header_value(key, lanes, variable);
            carried_cells.push((key, variable, is_paired));
        }
        for &phi_index in &break_masks {
            let exited_lanes = self.graph.subtract_condition(entry.exec, header_exec);
            let mask = self.graph.build_ballot(exited_lanes);
            let words = self.graph.split_words(mask);
            let words = self.resize_with_zeros(words, self.get_operand_bits(program.phis[phi_index].result));
            self.iter_incoming_cells(phi_index)
                .zip(words)
                .for_each(|(key, word)| self.set_header_value(key, NodeId::TRUE, word));
        }

        let [any_at_entry, any_at_header] = [entry.exec, header_exec].map(|exec| self.graph.build_any(exec));
        if is_structured && self.graph.implies_condition(entry.reach, any_at_entry) {
            self.reach = self.graph.intersect_conditions(entry.reach, any_at_header);
        }
        self.exec = header_exec;
        self.open_loops.push(OpenLoop {
            header,
            index,
            writable_lanes,
            written_cells: written_cells.into_iter().collect(),
            first_incoming_writes: FxHashMap::default(),
            entry,
            header_reach: self.reach,
            header_exec,
            carried_cells,
            break_masks,
            first_edge: self.edges.len(),
        });
        self.check_stop()
    }

    /// A call in the loop also clobbers the lanes outside `writable_lanes`, which the carried values do not cover.
    /// Whether a call has run is unknown, but the same in both functions, because their calls are matched.
    fn clobber_unwritable_lanes(&mut self, index: LoopIndex, blocks: &[&DecodedBlock], writable_lanes: NodeId) {
        let keys = self.iter_steps(blocks).flat_map(|step| self.collect_clobbered_cells(step.instr));
        for key in keys.filter(|&key| !self.is_scalar_cell(key)).unique().collect_vec() {
            let has_called = self.graph.get_variable(Variable::Symbol(format!("call in loop {index}"), 1), 1, true);
            let (has_called, undefined) = (self.graph.build_atom(has_called), self.graph.build_undefined(32));
            // The enclosing loop has accounted for the lanes that it cannot write.
            let lanes = self.graph.subtract_condition(self.get_writable_lanes(), writable_lanes);
            let lanes = self.graph.intersect_conditions(lanes, has_called);
            self.write_cell(key, lanes, undefined);
        }
    }

    /// Returns the lanes in which the innermost open loop may write vector cells.
    pub(super) fn get_writable_lanes(&self) -> NodeId {
        self.open_loops.last().map_or(NodeId::TRUE, |open_loop| open_loop.writable_lanes)
    }

    fn set_header_value(&mut self, key: CellKey, lanes: NodeId, value: NodeId) {
        if let CellKey::Incoming(..) = key {
            self.cells.writes.remove(&key);
        }
        self.write_cell(key, lanes, value);
    }

    fn find_phi_instr(&self, key: CellKey) -> Option<InstrId> {
        if let CellKey::Incoming(phi_index, _) = key { Some(self.program.phis[phi_index].instr.id) } else { self.instr }
    }

    fn iter_steps<'b>(&self, blocks: &'b [&DecodedBlock]) -> impl Iterator<Item = &'a Step<'a>> + use<'a, 'b> {
        let program = self.program;
        blocks.iter().flat_map(move |block| &program.steps[block.steps.clone()])
    }

    /// Returns true if lanes may leave the loop with `header` in different iterations.
    fn is_divergent_loop(&self, header: BlockId, blocks: &[&DecodedBlock]) -> bool {
        self.iter_steps(blocks).any(|step| match step.action {
            StepAction::StructuredOp(kind) => {
                kind == StructuredOp::Loop
                    && self.order.loop_info.get_innermost_loop(step.instr.get_block()) == Some(header)
            }
            _ => step.instr.find_def_index(reg::EXEC).is_some(),
        })
    }

    /// Returns the indices of the header's PHIs that start at 0 and accumulate the conditions of breaks.
    fn find_break_masks(&mut self, blocks: &[&DecodedBlock]) -> Vec<usize> {
        let program = self.program;
        let get_def = |operand: RegOperand| program.func.get_vreg_def(operand.reg.as_vreg()?);
        let find_phi = |if_break: Instr| {
            let mask = if_break.get_explicit_operands().last()?.as_reg()?;
            let def =
                std::iter::successors(get_def(mask), |def| get_def(def.as_copy()?.1)).take(MAX_COPY_CHAIN).last()?;
            blocks[0]
                .phis
                .clone()
                .find(|&index| program.phis[index].instr.id == def.id && program.phis[index].temp_storage.is_none())
        };
        let if_breaks = self
            .iter_steps(blocks)
            .filter(|step| matches!(step.action, StepAction::StructuredOp(StructuredOp::IfBreak { .. })));
        let starts_at_zero = |&phi_index: &usize| {
            self.iter_incoming_cells(phi_index).all(|key| {
                let word = self.read_cell(key, self.reach);
                self.graph.as_constant(word) == Some(0)
            })
        };
        if_breaks.filter_map(|step| find_phi(step.instr)).unique().filter(starts_at_zero).collect()
    }

    pub(super) fn collect_written_cells(&self, blocks: &[&DecodedBlock]) -> Vec<CellKey> {
        let phi_results = blocks.iter().flat_map(|block| &self.program.phis[block.phis.clone()]).map(|phi| phi.result);
        let mut cells = phi_results.flat_map(|result| self.locate_operand(result).0).collect_vec();
        for Step { instr, action, .. } in
            self.iter_steps(blocks).filter(|step| !matches!(step.action, StepAction::PhiCopy(..)))
        {
            cells.extend(instr.iter_defs().flat_map(|def| self.locate_operand(def).0));
            if instr.operands().iter().any(|operand| matches!(operand, Operand::RegMask(_) | Operand::CustomRegMask(_)))
            {
                cells.extend(self.cells.physical_regs.iter().copied().map(CellKey::Physical));
            }
            let spill = match_spill(*instr);
            if let Some((source, slot)) = spill.filter(|(reg, _)| !reg.is_def()) {
                cells.extend((0..self.get_operand_bits(source).div_ceil(32)).map(|word| CellKey::Spill(slot, word)));
            }
            let mode_access = decode_mode_access(*instr);
            cells.extend(
                (instr.find_def_index(reg::MODE).is_some() || mode_access.is_some_and(|access| access.1.is_some()))
                    .then_some(CellKey::Mode),
            );
            let may_be_event = match action {
                StepAction::Memory(access) => instr.may_store() || is_ordered_access(*instr) || access.is_bounded_by_m0,
                StepAction::Other if instr.has_property(Flag::Branch) || spill.is_some() || mode_access.is_some() => {
                    false
                }
                StepAction::Other => !is_ignored(*instr) && is_unmodeled_effect(*instr),
                _ => false,
            };
            cells.extend(may_be_event.then_some(CellKey::State));
        }
        cells
            .into_iter()
            .filter(|&key| !self.cells.has_dominating_def(key) && self.find_exec_word(key).is_none())
            .unique()
            .collect()
    }

    pub(super) fn finish_loop(&mut self) {
        let header = self.open_loops.last().expect("a loop is open").header;
        let (repeats, next_exec) = self.join_incoming_edges(header);
        let open_loop = self.open_loops.pop().expect("a loop is open");
        self.instr = self.program.func.iter_instrs(header).next().map(|instr| instr.id);
        if !self.options.relaxations.contains(&Relaxation::ArbitraryExec(header))
            && !self.preserves_exec_invariants(&open_loop, repeats, next_exec)
        {
            self.request_relaxation(Relaxation::ArbitraryExec(header));
        }
        for &(key, variable, is_paired) in &open_loop.carried_cells {
            let lanes = match key {
                _ if self.is_scalar_cell(key) => NodeId::TRUE,
                CellKey::Incoming(..) if open_loop.writable_lanes != NodeId::TRUE => next_exec,
                _ => open_loop.writable_lanes,
            };
            let context = self.graph.intersect_conditions(repeats, lanes);
            let next = self.read_carried_cell(key, context);
            let [assumed, actual] = [variable, next].map(|node| self.graph.get_properties(node));
            if is_paired {
                self.loops.require_assumed_properties(self.graph, variable, next);
            } else {
                if assumed.is_uniform && !actual.is_uniform {
                    self.request_relaxation(Relaxation::DivergentCell(key));
                }
                if assumed.is_canonical_float && !actual.is_canonical_float {
                    self.request_relaxation(Relaxation::NonCanonicalCell(key));
                }
            }
            self.loops.add_next_value(variable, context, next, self.find_phi_instr(key));
        }
        let header_phis = self.program.blocks[self.program.get_layout_index(header)].phis.clone();
        for key in header_phis.flat_map(|phi_index| self.iter_incoming_cells(phi_index)).collect_vec() {
            self.cells.writes.remove(&key);
        }
        let iteration = LoopIteration { header_exec: open_loop.header_exec, repeats, next_exec };
        if let Err(failure) = self.loops.finish_loop(open_loop.index, iteration) {
            self.report_failure(failure);
        }
        self.leave_loop(&open_loop, repeats);
    }

    /// Reads `key` at the back edges. A lane that has no incoming value keeps one that is not tracked.
    fn read_carried_cell(&mut self, key: CellKey, context: NodeId) -> NodeId {
        if let CellKey::Incoming(..) = key {
            let value = self.graph.create_variable(Variable::Untracked, 32, false);
            self.cells.writes.entry(key).or_default().insert(0, GuardedWrite { guard: NodeId::TRUE, value });
        }
        self.read_cell(key, context)
    }

    fn preserves_exec_invariants(&mut self, open_loop: &OpenLoop, repeats: NodeId, next_exec: NodeId) -> bool {
        let are_equal = |executor: &mut Self, a: NodeId, b: NodeId| {
            let differs = executor.graph.build_xor(a, b);
            executor.graph.simplify_logic(differs, repeats) == NodeId::FALSE
        };
        let entry = open_loop.entry;
        let expected_exec = if open_loop.header_exec == entry.exec {
            entry.exec
        } else {
            self.graph.intersect_conditions(next_exec, entry.exec)
        };
        let (any, exited_lanes) =
            (self.graph.build_any(next_exec), self.graph.subtract_condition(entry.exec, next_exec));
        repeats == NodeId::FALSE
            || are_equal(self, next_exec, expected_exec)
                && (open_loop.header_reach == entry.reach || self.graph.implies_condition(repeats, any))
                && open_loop.break_masks.iter().all(|&phi_index| {
                    let words: Value =
                        self.iter_incoming_cells(phi_index).map(|key| self.read_cell(key, repeats)).collect();
                    let bit = self.extract_lane_bit(&words);
                    are_equal(self, bit, exited_lanes)
                })
    }

    /// Rewrites the conditions from inside the loop for the last iteration, in which `repeats` is false.
    fn leave_loop(&mut self, open_loop: &OpenLoop, repeats: NodeId) {
        let (entry, is_last) = (open_loop.entry, self.graph.subtract_condition(open_loop.header_reach, repeats));
        let mut cells = open_loop.written_cells.iter().copied().collect_vec();
        for (&key, &first_write) in &open_loop.first_incoming_writes {
            if !self.is_scalar_cell(key) {
                self.insert_earlier_iterations(open_loop, repeats, key, first_write);
            }
            cells.push(key);
        }
        let mut rewrite_condition = |condition: &mut NodeId| {
            if self.graph.implies_condition(*condition, entry.reach) {
                let constrained = if is_last == NodeId::FALSE {
                    is_last
                } else {
                    self.graph.constrain_condition(*condition, is_last)
                };
                *condition = self.graph.intersect_conditions(entry.reach, constrained);
            }
        };
        self.edges[open_loop.first_edge..].iter_mut().for_each(|edge| rewrite_condition(&mut edge.reach));
        for key in cells {
            self.cells.writes.get_mut(&key).into_iter().flatten().for_each(|write| rewrite_condition(&mut write.guard));
        }
    }

    /// Accounts for the writes of the incoming value `key` in the iterations before the last.
    fn insert_earlier_iterations(&mut self, open_loop: &OpenLoop, repeats: NodeId, key: CellKey, first_write: usize) {
        if self.cells.writes.get(&key).is_none_or(|writes| writes.len() <= first_write) {
            return;
        }
        let entered_lanes = self.graph.intersect_conditions(open_loop.entry.reach, open_loop.writable_lanes);
        let mut writes = vec![GuardedWrite {
            guard: entered_lanes,
            value: self.graph.create_variable(Variable::Untracked, 32, false),
        }];
        let (written_lanes, repeating_lanes) =
            (self.unite_guards(key, first_write), self.graph.intersect_conditions(repeats, open_loop.header_exec));
        // A lane that has left the loop was then written in its last iteration.
        if open_loop.writable_lanes != NodeId::TRUE && self.graph.implies_condition(repeating_lanes, written_lanes) {
            let write = GuardedWrite { guard: written_lanes, value: self.read_cell(key, written_lanes) };
            let guard = self.graph.subtract_condition(entered_lanes, open_loop.header_exec);
            writes.push(GuardedWrite { guard, value: self.build_earlier_write(open_loop.index, write) });
        }
        self.cells.writes.entry(key).or_default().splice(first_write..first_write, writes);
    }
}
