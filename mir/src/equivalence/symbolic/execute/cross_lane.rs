//! Instructions that read or write individual lanes, and DPP.

use smallvec::SmallVec;

use super::executor::Executor;
use super::registers::Value;
use crate::equivalence::interpreter::execute::cross_lane::get_saved_exec_operand;
use crate::equivalence::interpreter::execute::dpp::get_old_operand;
use crate::equivalence::interpreter::execute::gather::InactiveSourcePolicy;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::graph::{FunctionClass, NodeId, NodeKind};
use crate::semantics::Op;
use crate::target::{OpName, family, reg};
use crate::{Instr, Operand, Predicate};

impl Executor<'_, '_> {
    /// Executes `instr` if it accesses single lanes, or initializes EXEC or M0. Returns `None` otherwise.
    pub(super) fn run_cross_lane(&mut self, instr: Instr) -> Option<()> {
        let get_operand = |index: usize| instr.operands().get(index).copied();
        let get_last_operand = || instr.get_explicit_operands().last().copied();
        match (instr.get_family(), instr.get_intrinsic_name()) {
            (family::V_READFIRSTLANE_B32 | family::G_AMDGPU_READANYLANE, _)
            | (_, Some("llvm.amdgcn.readfirstlane")) => {
                let (target, source) = (instr.get_dst()?, self.read_operand(get_last_operand()?, 32));
                let fallbacks = self.read_inactive_lane_zero(get_last_operand()?, source.len());
                let words = source.into_iter().zip(fallbacks);
                let value = words.map(|(word, fallback)| self.read_first_lane_or(word, fallback)).collect();
                self.write_register(target, value, self.get_operand_bits(target));
            }
            (family::V_READLANE_B32 | family::SI_RESTORE_S32_FROM_VGPR, _) => {
                let (lane, word) = (self.read_lane_index(get_operand(2)?), self.read_all_lanes(get_operand(1)?)[0]);
                let value = self.build_read_lane(word, lane);
                self.write_register(instr.get_dst()?, SmallVec::from([value]), 32);
            }
            (family::V_WRITELANE_B32 | family::SI_SPILL_S32_TO_VGPR, _) => {
                let (lane, source) = (self.read_lane_index(get_operand(2)?), self.read_operand(get_operand(1)?, 32)[0]);
                let new = if self.graph.is_uniform(source) { source } else { self.read_first_lane(&source) };
                let (old, is_selected) = (self.read_all_lanes(get_operand(3)?)[0], self.build_is_lane(lane));
                let word = self.graph.build_integer_op(Op::Select, &[new, old, is_selected]);
                self.write_lanes(instr.get_dst()?, SmallVec::from([word]), NodeId::TRUE);
            }
            (family::V_SET_INACTIVE_B32, _) => {
                let active = self.read_operand(instr.get_named_operand(OpName::Src0)?, 32)[0];
                let inactive = self.read_all_lanes(instr.get_named_operand(OpName::Src1)?)[0];
                let word = match get_saved_exec_operand(instr).map(|mask| self.read_mask(mask)) {
                    Some(is_active) => self.graph.build_integer_op(Op::Select, &[active, inactive, is_active]),
                    None => self.graph.build_merge(self.exec, active, inactive),
                };
                self.write_lanes(instr.get_dst()?, SmallVec::from([word]), NodeId::TRUE);
            }
            (family::V_PERMLANE64_B32, _) if instr.func.subtarget.is_wave32() => {}
            (_, Some("llvm.amdgcn.ballot")) => {
                let condition = self.read_condition(get_last_operand()?);
                let bit = self.graph.build_and(self.exec, condition);
                self.write_mask(instr.get_dst()?, bit);
            }
            (family::SI_INIT_M0, _) => {
                let value = self.read_operand(get_operand(0)?, 32);
                self.write_register(reg::M0.into(), value, 32);
            }
            (family::SI_INIT_EXEC, _) => {
                let bit = self.read_mask(get_operand(0)?);
                self.set_exec(bit);
            }
            (family::ENTER_STRICT_WWM, _) => {
                self.write_mask(instr.get_dst()?, self.exec);
                self.set_exec(NodeId::TRUE);
            }
            _ => return None,
        }
        Some(())
    }

    /// Returns `word_count` words of `operand` in lane 0, which is the first lane if none is active.
    fn read_inactive_lane_zero(&mut self, operand: Operand, word_count: usize) -> Value {
        let any = self.graph.build_any(self.exec);
        let inactive_lanes = self.graph.subtract_condition(NodeId::TRUE, self.exec);
        let words = match operand.as_reg() {
            _ if self.graph.implies_condition(self.reach, any) => return self.make_undef(32 * word_count as u32),
            Some(source) => self.read_lanes(source, inactive_lanes),
            None => self.read_constant_operand(operand, 32),
        };
        let lane = self.graph.build_constant(0, 32);
        words.into_iter().map(|word| self.build_read_lane(word, lane)).collect()
    }

    /// Returns `word` in the first active lane, or `fallback` if there is none.
    pub(super) fn read_first_lane_or(&mut self, word: NodeId, fallback: NodeId) -> NodeId {
        let (value, any) = (self.graph.build_read_first_lane(self.exec, word), self.graph.build_any(self.exec));
        let has_active_lane = self.graph.constrain_condition(any, self.reach);
        let result = self.graph.build_merge(has_active_lane, value, fallback);
        self.matcher.match_result(self.graph, self.reach, result, &[])
    }

    fn read_lane_index(&mut self, operand: Operand) -> NodeId {
        let word = self.read_operand(operand, 32)[0];
        let word = if self.graph.is_uniform(word) { word } else { self.read_first_lane(&word) };
        let index = self.graph.build_extract(word, 0, self.graph.wave_size.ilog2());
        self.graph.build_resize(index, 32)
    }

    fn build_is_lane(&mut self, lane: NodeId) -> NodeId {
        let own_index = self.graph.get_lane_index();
        self.graph.build_integer_op(Op::Compare(Predicate::Eq), &[own_index, lane])
    }

    /// Returns `word` in the lane with the uniform index `lane`. It looks through the lane writes of SGPR spills.
    fn build_read_lane(&mut self, mut word: NodeId, lane: NodeId) -> NodeId {
        let (is_selected, own_index) = (self.build_is_lane(lane), self.graph.get_lane_index());
        while let NodeKind::Result(operation, _) = self.graph[word].kind
            && operation.op == Op::Select
        {
            let [new, old, condition] = [0, 1, 2].map(|index| self.graph[word].operands[index]);
            let compared = &self.graph[condition].operands;
            let is_other_lane = self.graph[condition].kind == self.graph[is_selected].kind
                && self.graph.as_constant(lane).is_some()
                && compared.contains(&own_index)
                && compared.iter().any(|&index| self.graph.as_constant(index).is_some());
            word = match () {
                _ if condition == is_selected => new,
                _ if is_other_lane => old,
                _ => break,
            };
        }
        if self.graph.is_uniform(word) {
            return word;
        }
        let name = self.graph.intern_name("read lane".to_owned());
        self.graph.build_function(
            (name, 0),
            FunctionClass::CrossLane { is_uniform: true },
            32,
            &[NodeId::TRUE, word, lane],
        )
    }

    /// Returns the lanes that the DPP instruction `instr` can read, and a description of its lane permutation.
    fn describe_dpp_control(&self, instr: Instr) -> (NodeId, String) {
        let readable_lanes =
            if InactiveSourcePolicy::from_fields(instr).fetch_inactive { NodeId::TRUE } else { self.exec };
        let control =
            [OpName::Dpp8, OpName::DppCtrl].map(|name| instr.get_named_operand(name).and_then(Operand::as_imm));
        (readable_lanes, format!("{control:?}"))
    }

    pub(super) fn build_dpp_permutation(&mut self, instr: Instr, operand: Operand, value: Value) -> Value {
        let (readable_lanes, control) = self.describe_dpp_control(instr);
        let value = if readable_lanes == self.exec { value } else { self.read_all_lanes(operand) };
        let (name, class) =
            (self.graph.intern_name(format!("DPP {control}")), FunctionClass::CrossLane { is_uniform: false });
        let (has_source, zero) = (self.build_dpp_source_bit(instr), self.graph.build_constant(0, 32));
        let permute = |word| {
            let permuted = self.graph.build_function((name, 0), class, 32, &[readable_lanes, word]);
            // A select would hide the undefined bits, which differ between equal nodes.
            if self.graph.get_properties(word).may_be_undefined {
                return permuted;
            }
            self.graph.build_integer_op(Op::Select, &[permuted, zero, has_source])
        };
        value.into_iter().map(permute).collect()
    }

    /// Returns whether a lane of the DPP instruction `instr` has a source lane that it can read.
    fn build_dpp_source_bit(&mut self, instr: Instr) -> NodeId {
        let (readable_lanes, control) = self.describe_dpp_control(instr);
        let name = self.graph.intern_name(format!("DPP reads {control}"));
        self.graph.build_function((name, 0), FunctionClass::CrossLane { is_uniform: false }, 1, &[readable_lanes])
    }

    /// Returns whether the DPP instruction `instr` writes a lane.
    pub(super) fn build_dpp_enable_bit(&mut self, instr: Instr) -> NodeId {
        if instr.get_desc().has_operand(OpName::Dpp8) {
            return NodeId::TRUE;
        }
        let has_bound_control = InactiveSourcePolicy::from_fields(instr).bound_control;
        let has_value = if has_bound_control { NodeId::TRUE } else { self.build_dpp_source_bit(instr) };
        let masks = [OpName::RowMask, OpName::BankMask].map(|name| instr.get_named_imm(name) & 15);
        if masks == [15; 2] {
            return has_value;
        }
        let name = self.graph.intern_name(format!("DPP masks {masks:?}"));
        let is_enabled =
            self.graph.build_function((name, 0), FunctionClass::CrossLane { is_uniform: false }, 1, &[NodeId::TRUE]);
        self.graph.build_and(is_enabled, has_value)
    }

    /// Returns `result` in the lanes that the DPP instruction `instr` writes, and the old value in the others.
    pub(super) fn blend_disabled_dpp_lanes(&mut self, instr: Instr, result: Value) -> Value {
        let is_enabled = self.build_dpp_enable_bit(instr);
        if is_enabled == NodeId::TRUE {
            return result;
        }
        let old = self.read_operand_or_undef(get_old_operand(instr), 64);
        result
            .into_iter()
            .zip(old)
            .map(|(new, old)| self.graph.build_integer_op(Op::Select, &[new, old, is_enabled]))
            .collect()
    }
}
