//! Branches, edges and structured control flow.

use super::executor::{Edge, Executor};
use crate::equivalence::interpreter::decode::branch::{Branch, decode_branch, find_branch_target};
use crate::equivalence::interpreter::decode::structured_op::StructuredOp;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::graph::NodeId;
use crate::equivalence::symbolic::proof::UnknownCause;
use crate::target::{Flag, reg};
use crate::{BlockId, Instr, Operand, RegOperand};

impl Executor<'_, '_> {
    /// Returns the condition for the 1-bit `value`, on which control flow or EXEC depends.
    fn add_branch_condition(&mut self, value: NodeId) -> NodeId {
        if self.reads_scalars_per_lane {
            return self.graph.convert_to_condition(value);
        }
        let position = (self.open_loops.last().map(|open_loop| open_loop.index), self.instr);
        self.trace.add_branch_condition(self.graph, self.matcher, position, self.reach, value).unwrap_or_else(
            |failure| {
                self.report_failure(failure);
                NodeId::TRUE
            },
        )
    }

    /// Sets each lane's bit of EXEC to the 1-bit `value`.
    pub(super) fn set_exec(&mut self, value: NodeId) {
        self.flush_pending_stores();
        self.exec = self.add_branch_condition(value);
    }

    /// Leaves `source` for `target` where the uniform `condition` is true. Execution continues where it is false.
    pub(super) fn add_edge(&mut self, source: BlockId, target: BlockId, condition: NodeId) {
        self.flush_pending_stores();
        let remaining = self.graph.subtract_condition(self.reach, condition);
        self.reach = self.graph.intersect_conditions(self.reach, condition);
        if self.reach != NodeId::FALSE {
            let is_successor =
                self.program.func.get_block(source).iter_successors().any(|successor| successor == target);
            let is_back_edge = self.open_loops.iter().any(|open_loop| open_loop.header == target);
            if !is_successor || !self.graph.is_uniform(self.reach) {
                self.report_cause(UnknownCause::Unsupported);
            } else if !is_back_edge && self.order.positions[target] <= self.order.positions[source] {
                self.report_cause(UnknownCause::IrreducibleLoop);
            }
            self.copy_scalar_incoming_values(source, target);
            self.incoming_edges.entry(target).or_default().push(self.edges.len());
            self.edges.push(Edge { reach: self.reach, exec: self.exec });
        }
        self.reach = remaining;
    }

    /// Consumes the edges into `block`. Returns the condition that the wave takes one, and EXEC then.
    pub(super) fn join_incoming_edges(&mut self, block: BlockId) -> (NodeId, NodeId) {
        let edges: Vec<_> =
            self.incoming_edges.remove(&block).into_iter().flatten().map(|index| self.edges[index]).collect();
        let reach = edges.iter().fold(NodeId::FALSE, |reach, edge| self.graph.unite_conditions(reach, edge.reach));
        let exec =
            edges.iter().fold(NodeId::FALSE, |exec, edge| self.graph.select_condition(edge.reach, edge.exec, exec));
        // An existing condition is kept if possible, because the test whether it has an active lane is an atom.
        let mut is_equivalent = |candidate: &NodeId| {
            let differs = self.graph.build_xor(*candidate, exec);
            self.graph.intersect_conditions(reach, differs) == NodeId::FALSE
        };
        let existing = edges.iter().map(|edge| edge.exec).find(&mut is_equivalent);
        (reach, existing.unwrap_or_else(|| self.graph.constrain_condition(exec, reach)))
    }

    pub(super) fn run_branch(&mut self, instr: Instr) {
        let (value, target) = match decode_branch(instr) {
            Some(Branch::Jump(target)) => (NodeId::TRUE, Some(target)),
            Some(Branch::Undefined) => (self.graph.build_undefined(1), find_branch_target(instr)),
            Some(Branch::Conditional { condition, jumps_if_set }) => {
                let is_set = self.read_branch_condition(instr, condition);
                (if jumps_if_set { is_set } else { self.graph.build_not(is_set) }, find_branch_target(instr))
            }
            None => return self.report_cause(UnknownCause::Unsupported),
        };
        let is_taken = self.add_branch_condition(value);
        target.into_iter().for_each(|target| self.add_edge(instr.get_block(), target, is_taken));
    }

    fn read_branch_condition(&mut self, instr: Instr, condition: RegOperand) -> NodeId {
        let words = self.read_register(condition);
        let mut is_set = if instr.has_property(Flag::Generic) {
            self.graph.build_extract(words[0], 0, 1)
        } else {
            self.test_nonzero(&words)
        };
        if !self.graph.is_uniform(is_set) {
            let active_bit = self.graph.build_and(self.exec, is_set);
            is_set = self.graph.build_any(active_bit);
        }
        self.graph.simplify_logic(is_set, self.reach)
    }

    /// Returns the condition that a lane is active and that its bit of `operand` is set.
    fn read_active_condition(&mut self, operand: Operand) -> NodeId {
        let bit = self.read_condition(operand);
        let active_bit = self.graph.build_and(self.exec, bit);
        self.add_branch_condition(active_bit)
    }

    /// Reads a saved EXEC mask. It may have been copied through a register that holds it per lane.
    fn read_saved_mask(&mut self, operand: Operand) -> NodeId {
        let bit = match operand.as_reg().filter(|&reg| self.get_operand_bits(reg) > 1) {
            Some(reg) => {
                let mut words = self.read_register_per_lane(reg);
                words.iter_mut().for_each(|word| *word = self.graph.build_read_first_lane(self.exec, *word));
                self.extract_lane_bit(&words)
            }
            None => self.read_mask(operand),
        };
        self.add_branch_condition(bit)
    }

    pub(super) fn run_structured_op(&mut self, instr: Instr, kind: StructuredOp) {
        let mut sources =
            instr.get_explicit_operands().iter().filter(|operand| operand.as_reg().is_some_and(|reg| !reg.is_def()));
        let (Some(&source), exec) = (sources.next(), self.exec) else {
            return self.report_cause(UnknownCause::Unsupported);
        };
        let (result, next_exec) = match kind {
            StructuredOp::If => {
                let condition = self.read_active_condition(source);
                (self.graph.subtract_condition(exec, condition), self.graph.intersect_conditions(exec, condition))
            }
            StructuredOp::ElseRestoreExec | StructuredOp::EndCf => {
                let saved = self.read_saved_mask(source);
                self.then_lanes = exec;
                (NodeId::FALSE, self.graph.unite_conditions(saved, exec))
            }
            StructuredOp::Else => (
                self.graph.intersect_conditions(exec, self.then_lanes),
                self.graph.subtract_condition(exec, self.then_lanes),
            ),
            StructuredOp::IfBreak { is_masked } => {
                let break_mask = sources.next().map_or(NodeId::FALSE, |&break_mask| self.read_saved_mask(break_mask));
                let condition =
                    if is_masked { self.read_active_condition(source) } else { self.read_saved_mask(source) };
                (self.graph.unite_conditions(condition, break_mask), exec)
            }
            StructuredOp::Loop => {
                let exited_lanes = self.read_saved_mask(source);
                (NodeId::FALSE, self.graph.subtract_condition(exec, exited_lanes))
            }
        };
        let (is_branch, mut is_taken) =
            (matches!(kind, StructuredOp::If | StructuredOp::Else | StructuredOp::Loop), NodeId::FALSE);
        if is_branch {
            let any = self.graph.build_any(next_exec);
            is_taken = if kind == StructuredOp::Loop { any } else { self.graph.negate_condition(any) };
        }
        for def in instr.iter_defs().filter(|_| kind != StructuredOp::ElseRestoreExec) {
            match self.get_operand_bits(def) {
                _ if def.reg.overlaps_reg(reg::EXEC.into()) => {}
                _ if def.reg == reg::SCC.into() => self.clobber_def(def),
                // An intrinsic defines a branch condition that is true where the pseudo falls through.
                1 if is_branch => {
                    let falls_through = self.graph.negate_condition(is_taken);
                    let value = self.graph.split_words(falls_through);
                    self.write_lanes(def, value, NodeId::TRUE);
                }
                _ => self.write_mask(def, result),
            }
        }
        if is_branch && instr.has_property(Flag::Generic) {
            self.outgoing_exec = Some(exec);
        }
        self.set_exec(next_exec);
        find_branch_target(instr).into_iter().for_each(|target| self.add_edge(instr.get_block(), target, is_taken));
    }
}
