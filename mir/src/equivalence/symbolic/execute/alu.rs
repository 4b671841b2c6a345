//! ALU instructions, as [`semantics`](crate::semantics) describes them.

use smallvec::SmallVec;

use super::executor::Executor;
use super::registers::Value;
use crate::equivalence::interpreter::decode::mode_fields::{
    FLOAT_CONTROLS, ROUND, apply_float_mode, get_rounding_offset,
};
use crate::equivalence::interpreter::decode::slots::DecodedAlu;
use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::{FunctionClass, Graph, NodeId};
use crate::semantics::get_dpp_operand;
use crate::semantics::{Alu, ConditionKind, Destination, FlagOutput, FlagRule, Op, Signedness, Source, UnusedBits};
use crate::target::{Flag, family};
use crate::{Instr, InstrFlags};

impl Executor<'_, '_> {
    pub(super) fn run_alu(&mut self, instr: Instr, step: &DecodedAlu) {
        let (result, flags) = self.compute_elements(instr, step);
        match (step.alu.result, step.saved_exec_def) {
            // The SAVEEXEC forms also define the old EXEC, and the WREXEC forms the new EXEC.
            (Some(destination), Some(saved_exec_def)) => {
                let saves_new_exec = instr.get_family().name().contains("WREXEC");
                let saved = if saves_new_exec { result.clone() } else { self.read_register(destination.reg.as_use()) };
                self.write_result(instr, destination, result);
                self.write_register(saved_exec_def, saved, step.alu.operation.result_bits);
            }
            (Some(destination), None) => self.write_result(instr, destination, result),
            (None, _) => {}
        }
        if let Some(output) = step.flag {
            self.write_flag(output, flags, step.sets_exec);
        }
        step.clobbered_defs.iter().for_each(|&def| self.clobber_def(def));
    }

    pub(super) fn run_dual_issue(&mut self, instr: Instr, components: &[DecodedAlu; 2]) {
        let results = components.each_ref().map(|component| self.compute_elements(instr, component).0);
        for (component, result) in components.iter().zip(results).rev() {
            component
                .alu
                .result
                .into_iter()
                .for_each(|destination| self.write_result(instr, destination, result.clone()));
        }
    }

    /// Returns the results and the flags of all elements.
    fn compute_elements(&mut self, instr: Instr, step: &DecodedAlu) -> (Value, Value) {
        let (alu, result_bits) = (&step.alu, step.alu.operation.result_bits);
        let mut operands: SmallVec<Value, 3> =
            alu.sources.iter().map(|source| self.read_alu_source(alu, source)).collect();
        if instr.has_property(Flag::Dpp) {
            let index = instr.get_desc().get_operand_index(get_dpp_operand(&instr.func.subtarget, instr.opcode()));
            for (operand, source) in operands.iter_mut().zip(&alu.sources).filter(|(_, source)| source.index == index) {
                *operand = self.build_dpp_permutation(instr, source.operand, std::mem::take(operand));
            }
        }
        let mut results = self.make_constant(0, result_bits * alu.element_count);
        let mut flags = self.make_constant(0, alu.element_count);
        for element in 0..alu.element_count {
            let extract_element = |(operand, source): (&Value, &Source)| {
                let field = source.get_field(element);
                let selected = self.graph.join_words(operand, field.offset, field.width);
                let element = self.graph.build_element(field, selected, source.bits);
                self.matcher.match_value(self.graph, element)
            };
            let sources: SmallVec<NodeId, 3> = operands.iter().zip(&alu.sources).map(extract_element).collect();
            let result = self.compute_result(instr, alu, &sources);
            let result_words = self.graph.split_words(result);
            self.insert_bits(&mut results, element * result_bits, result_bits, &result_words);
            if let Some(output) = step.flag {
                let mut flag = self.compute_flag(alu, output.rule, &sources, result);
                if instr.has_property(Flag::Dpp) {
                    let is_enabled = self.build_dpp_enable_bit(instr);
                    flag = self.graph.build_and(flag, is_enabled);
                }
                let flag_words = self.graph.split_words(flag);
                self.insert_bits(&mut flags, element, 1, &flag_words);
            }
        }
        if instr.has_property(Flag::Dpp) {
            results = self.blend_disabled_dpp_lanes(instr, results);
        }
        (results, flags)
    }

    fn read_alu_source(&mut self, alu: &Alu, source: &Source) -> Value {
        match (source.condition, source.operand.as_reg()) {
            (Some(ConditionKind::LaneMask | ConditionKind::UniformMask), _) => {
                let condition = self.read_condition(source.operand);
                self.graph.split_words(condition)
            }
            (_, Some(reg)) if alu.operation.is_generic => self.read_register(reg),
            _ => self.read_operand(source.operand, alu.get_constant_width(source)),
        }
    }

    /// Returns the fields of MODE that floating-point operations depend on.
    pub(super) fn read_float_controls(&mut self) -> NodeId {
        let mode = self.read_cell(CellKey::Mode, self.reach);
        self.graph.build_extract(mode, 0, FLOAT_CONTROLS.count_ones())
    }

    fn compute_result(&mut self, instr: Instr, alu: &Alu, sources: &[NodeId]) -> NodeId {
        let (operation, mut flags) = (alu.operation, instr.flags());
        if instr.func.info.no_signed_zeros {
            flags.insert(InstrFlags::NO_SIGNED_ZEROS);
        }
        let controls = operation.op.is_float().then(|| self.read_float_controls());
        let result = match controls {
            Some(controls) if matches!(instr.get_family(), family::V_DIV_FMAS_F32 | family::V_DIV_FMAS_F64) => {
                let state = [controls, self.read_condition(instr.func.subtarget.get_vcc().into())];
                let name = self.graph.intern_name(format!("rescaled {operation:?}"));
                self.graph.build_function(
                    (name, 0),
                    FunctionClass::LaneWise,
                    operation.result_bits,
                    &[sources, &state].concat(),
                )
            }
            Some(controls) if self.graph.as_constant(controls) != Some(self.program.entry_mode.value.into()) => {
                let (rounding, mut operands) =
                    (self.graph.build_extract(controls, get_rounding_offset(&operation), 2), sources.to_vec());
                if operation.depends_on_rounding() && self.graph.as_constant(rounding) != Some(0) {
                    operands.resize(3, self.graph.build_constant(0, operation.bits));
                    operands.push(rounding);
                }
                self.split_by_controls(controls, (ROUND.count_ones(), 0), &mut |graph, mode| {
                    graph.build_operation(apply_float_mode(&operation, mode, &instr.func.subtarget), flags, &operands)
                })
            }
            _ => self.graph.build_operation(operation, flags, sources),
        };
        self.check_flags(instr, result);
        self.matcher.match_result(self.graph, self.reach, result, sources)
    }

    /// Returns a select among the results of `build_result` for each value that `controls` may have in the bits from
    /// `bit` on. `mode` has the lower bits.
    fn split_by_controls(
        &mut self,
        controls: NodeId,
        (bit, mode): (u32, u32),
        build_result: &mut impl FnMut(&mut Graph, u32) -> NodeId,
    ) -> NodeId {
        if bit == self.graph[controls].width {
            return build_result(self.graph, mode);
        }
        let is_set = self.graph.build_extract(controls, bit, 1);
        let values = self.graph.as_constant(is_set).map_or([1, 0], |value| [value as u32; 2]);
        let if_set = self.split_by_controls(controls, (bit + 1, mode | values[0] << bit), build_result);
        if values[0] == values[1] {
            return if_set;
        }
        let if_clear = self.split_by_controls(controls, (bit + 1, mode), build_result);
        self.graph.build_integer_op(Op::Select, &[if_set, if_clear, is_set])
    }

    fn compute_flag(&mut self, alu: &Alu, rule: FlagRule, sources: &[NodeId], result: NodeId) -> NodeId {
        let flag = match rule {
            FlagRule::CompareTrue => return result,
            FlagRule::NonZero => {
                let is_nonzero = self.graph.build_nonzero(result);
                self.graph.simplify_logic(is_nonzero, self.reach)
            }
            _ => self.graph.build_flag(alu.operation, rule, sources),
        };
        self.matcher.match_result(self.graph, self.reach, flag, sources)
    }

    fn write_result(&mut self, instr: Instr, destination: Destination, mut result: Value) {
        let Destination { reg, offset, mut width, unused_bits, .. } = destination;
        let mut full_value = match unused_bits {
            UnusedBits::None
                if !instr.has_property(Flag::Generic) && self.get_register_kind(reg.reg) == RegisterKind::Condition =>
            {
                let bit = self.extract_lane_bit(&result);
                return self.write_mask(reg, bit);
            }
            UnusedBits::None => return self.write_register(reg, result, width),
            UnusedBits::Zero => self.make_constant(0, 32),
            UnusedBits::SignExtended => {
                let field = self.extract_bits(&result, 0, width);
                (result, width) = (self.extend_value(field, Signedness::Signed, width, 32), 32 - offset);
                self.make_constant(0, 32)
            }
            UnusedBits::FromOperand(index) => self.read_operand(instr.get_operand(index), 32),
            // Code may rely on the preserved half only if the instruction uses the register.
            UnusedBits::Preserved if instr.reads_register(reg.reg) => self.read_register_per_lane(reg.as_use()),
            UnusedBits::Preserved | UnusedBits::Undefined => self.make_undef(32),
        };
        full_value.truncate(1);
        self.insert_bits(&mut full_value, offset, width, &result);
        self.write_register(reg, full_value, 32);
    }

    fn write_flag(&mut self, output: FlagOutput, flags: Value, sets_exec: bool) {
        let flag = self.graph.build_extract(flags[0], 0, 1);
        match output.condition {
            ConditionKind::Scc => self.write_register(output.reg, flags, 1),
            ConditionKind::Value => {
                let value = self.resize_with_zeros(flags, self.get_operand_bits(output.reg));
                self.write_active_lanes(output.reg, value);
            }
            ConditionKind::UniformMask => {
                let bit = self.restrict_to_active_lanes(flag);
                self.write_mask(output.reg, bit);
            }
            ConditionKind::LaneMask => {
                let bit = self.graph.build_and(self.exec, flag);
                self.write_mask(output.reg, bit);
                if sets_exec {
                    self.set_exec(bit);
                }
            }
        }
    }
}
