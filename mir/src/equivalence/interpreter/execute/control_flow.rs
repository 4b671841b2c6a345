//! Branches and structured control flow.

use smallvec::SmallVec;

use super::control_transfer::ControlTransfer;
use crate::equivalence::interpreter::decode::branch::{Branch, decode_branch, find_branch_target};
use crate::equivalence::interpreter::decode::structured_op::StructuredOp;
use crate::equivalence::interpreter::run::{RunOptions, TerminationReason};
use crate::equivalence::interpreter::state::path_recorder::PathRecorder;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{LaneMask, Shadow, Value, Word, extract_bits, find_first_lane};
use crate::target::{Flag, reg};
use crate::{Instr, Operand};

/// The lane masks that structured control flow carries from one instruction to a later one.
#[derive(Default)]
pub(crate) struct DivergenceState {
    /// The lanes that were active before the latest else restored EXEC.
    then_lanes: u64,
    /// The lanes that leave the current block, if an intrinsic has already changed EXEC for its branch.
    pub outgoing_exec: Option<u64>,
}

/// The state that a branch or a structured control flow operation accesses.
pub(crate) struct ControlFlowExecutor<'e, 'a> {
    pub registers: &'e mut RegisterFile<'a>,
    pub divergence: &'e mut DivergenceState,
    pub path: &'e mut PathRecorder<'a>,
    pub options: &'e RunOptions,
}

impl ControlFlowExecutor<'_, '_> {
    pub fn run_structured_op(&mut self, instr: Instr, kind: StructuredOp) -> ControlTransfer {
        let mut sources =
            instr.get_explicit_operands().iter().filter(|operand| operand.as_reg().is_some_and(|reg| !reg.is_def()));
        let (Some(&source), exec) = (sources.next(), self.registers.exec) else {
            return ControlTransfer::Terminate(TerminationReason::Unsupported(instr.id));
        };
        let (result, next_exec) = match kind {
            StructuredOp::If => {
                let condition = self.registers.read_mask(source).restrict_to_lanes(exec);
                (LaneMask { bits: exec & !condition.bits, taint: 0, ..condition }, condition)
            }
            StructuredOp::ElseRestoreExec | StructuredOp::EndCf => {
                self.divergence.then_lanes = exec;
                (LaneMask::default(), self.read_saved_mask(source).union(LaneMask::new(exec)))
            }
            StructuredOp::Else => {
                (LaneMask::new(exec & self.divergence.then_lanes), LaneMask::new(exec & !self.divergence.then_lanes))
            }
            StructuredOp::IfBreak { is_masked } => {
                let break_mask =
                    sources.next().map_or(LaneMask::default(), |&break_mask| self.read_saved_mask(break_mask));
                let lanes = if is_masked { exec } else { self.registers.all_lanes };
                (self.registers.read_mask(source).restrict_to_lanes(lanes).union(break_mask), LaneMask::new(exec))
            }
            StructuredOp::Loop => {
                let exited_lanes = self.read_saved_mask(source).restrict_to_lanes(exec);
                (LaneMask::default(), LaneMask { bits: exec & !exited_lanes.bits, ..exited_lanes })
            }
        };
        self.path.record_branch_taint(next_exec.taint);
        let is_branch = matches!(kind, StructuredOp::If | StructuredOp::Else | StructuredOp::Loop);
        let is_taken = is_branch && (next_exec.bits == 0) != (kind == StructuredOp::Loop);
        for (_, def) in
            instr.iter_regs().filter(|(_, operand)| operand.is_def() && kind != StructuredOp::ElseRestoreExec)
        {
            match self.registers.get_operand_bits(def) {
                _ if def.reg.overlaps_reg(reg::EXEC.into()) => {}
                _ if def.reg == reg::SCC.into() => {
                    self.registers.write_register(def, self.registers.generate_undef(1), 1)
                }
                // An intrinsic defines a branch condition that is true where the pseudo falls through.
                1 if is_branch => self.registers.write_lanes(
                    def,
                    SmallVec::from([Word::new_uniform((!is_taken).into())]),
                    self.registers.all_lanes,
                ),
                _ => self.registers.write_mask(def, result),
            }
        }
        if is_branch && instr.has_property(Flag::Generic) {
            self.divergence.outgoing_exec = Some(exec);
        }
        self.registers.set_exec(next_exec);
        find_branch_target(instr).filter(|_| is_taken).map_or(ControlTransfer::Next, ControlTransfer::Jump)
    }

    /// Reads a saved EXEC mask. It may have been copied through a register that holds it per lane.
    fn read_saved_mask(&mut self, operand: Operand) -> LaneMask {
        let Some(reg) = operand.as_reg().filter(|&reg| self.registers.get_operand_bits(reg) > 1) else {
            return self.registers.read_mask(operand);
        };
        let first_lane = find_first_lane(self.registers.exec);
        let words: Value =
            self.registers.read_register_per_lane(reg).iter().map(|word| word.broadcast_lane(first_lane)).collect();
        LaneMask::from_words(&words).restrict_to_lanes(self.registers.all_lanes)
    }

    pub fn run_branch(&mut self, instr: Instr) -> ControlTransfer {
        let (condition, jumps_if_set) = match decode_branch(instr) {
            Some(Branch::Conditional { condition, jumps_if_set }) => (condition, jumps_if_set),
            Some(Branch::Jump(target)) => return ControlTransfer::Jump(target),
            Some(Branch::Undefined) => {
                return ControlTransfer::terminate_on_undefined(instr, self.options).unwrap_or(ControlTransfer::Next);
            }
            None => return ControlTransfer::Terminate(TerminationReason::Unsupported(instr.id)),
        };
        let mut value = self.registers.read_register(condition);
        if instr.has_property(Flag::Generic) {
            value = extract_bits(&value, 0, 1);
        }
        let (first, shadow) = (find_first_lane(self.registers.exec), Shadow::from_words(&value));
        let true_lanes = value.iter().fold(0, |lanes, word| lanes | word.compute_nonzero_lanes());
        let is_known_true = value.iter().any(|word| word.get_lane(first) & !word.get_undefined_bits(first) != 0);
        let is_divergent = true_lanes & self.registers.exec != 0 && !true_lanes & self.registers.exec != 0;
        let is_undefined = is_divergent
            || !is_known_true && (shadow.undefined_bits != 0 || shadow.undefined_lanes & self.registers.exec != 0);
        self.path.record_branch_taint(shadow.taint);
        if let Some(termination) = ControlTransfer::terminate_on_undefined(instr, self.options).filter(|_| is_undefined)
        {
            return termination;
        }
        let is_set = true_lanes >> first & 1 != 0;
        find_branch_target(instr)
            .filter(|_| is_set == jumps_if_set)
            .map_or(ControlTransfer::Next, ControlTransfer::Jump)
    }
}
