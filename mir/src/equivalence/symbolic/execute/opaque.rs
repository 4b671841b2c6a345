//! Instructions without effects that the prover does not model. Their results are uninterpreted functions.

use itertools::Itertools;

use super::executor::Executor;
use super::registers::Value;
use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::execute::indexing::is_indexing;
use crate::equivalence::interpreter::execute::opaque_operands::{
    apply_result_selector, collect_keyed_sources, get_canonical_name, get_max_result_bits, iter_result_defs,
    pack_channels, selects_channels,
};
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::{FunctionClass, NodeId};
use crate::equivalence::symbolic::proof::UnknownCause;
use crate::target::{Flag, OpName, reg};
use crate::{Instr, RegOperand, Ty};

impl Executor<'_, '_> {
    pub(super) fn run_opaque_instr(&mut self, instr: Instr) {
        let (name, mut operands) = self.collect_function_operands(instr);
        self.graph.opaque_opcodes.insert(name, get_canonical_name(instr));
        let reads_other_lanes = instr.is_convergent() && !instr.has_property(Flag::Dpp) || reads_all_lanes(instr);
        // A scalar result of a vector instruction is a lane mask or the value of one lane.
        let is_vector_instr =
            instr.has_property(Flag::Valu) || operands.iter().any(|&word| !self.graph.is_uniform(word));
        operands.splice(0..0, [if reads_all_lanes(instr) { NodeId::TRUE } else { self.exec }, self.exec]);
        let mut first_word = 0;
        for def in iter_result_defs(instr) {
            let (bits, is_scalar) =
                (self.get_operand_bits(def), self.get_register_kind(def.reg) == RegisterKind::Scalar);
            let is_compare = is_scalar && instr.has_property(Flag::Compare) && instr.has_property(Flag::Valu);
            let (class, operands) = match is_scalar {
                _ if reads_other_lanes => {
                    (FunctionClass::CrossLane { is_uniform: is_scalar && !is_compare }, &operands[..])
                }
                true if instr.has_property(Flag::Valu) && !is_compare => {
                    (FunctionClass::CrossLane { is_uniform: true }, &operands[..])
                }
                true if !is_vector_instr => (FunctionClass::LaneWise, &operands[2..]),
                _ => (FunctionClass::PerLane, &operands[2..]),
            };
            let mut build_word = |index: u32| {
                let word = self.graph.build_function((name, index), class, 32, operands);
                self.check_flags(instr, word);
                self.matcher.match_result(self.graph, self.reach, word, &[])
            };
            let mut value: Value = if selects_channels(instr) {
                let channels = [0, 1, 2, 3].map(build_word);
                pack_channels(self, instr, &channels, bits)
            } else {
                (0..bits.div_ceil(32)).map(|index| build_word(first_word + index)).collect()
            };
            first_word += bits.div_ceil(32);
            if is_compare {
                let mut result = self.graph.build_extract(value[0], 0, 1);
                if instr.has_property(Flag::Dpp) {
                    let is_enabled = self.build_dpp_enable_bit(instr);
                    result = self.graph.build_and(result, is_enabled);
                }
                let bit = self.graph.build_and(self.exec, result);
                self.write_mask(def, bit);
                continue;
            } else if instr.has_property(Flag::Dpp) {
                value = self.blend_disabled_dpp_lanes(instr, value);
            }
            let value = apply_result_selector(self, instr, value);
            let value = self.extract_bits(&value, 0, bits.min(get_max_result_bits(instr)));
            let value = self.resize_with_zeros(value, bits);
            self.write_active_lanes(def, value);
        }
    }

    /// Executes `G_FREEZE`, which gives undefined bits arbitrary values that all its users agree on.
    pub(super) fn run_freeze(&mut self, instr: Instr) {
        let (Some(target), Some(source)) = (instr.get_dst(), instr.get_reg(1)) else {
            return self.report_cause(UnknownCause::Unsupported);
        };
        let enclosing_loop = self.open_loops.last().map(|open_loop| open_loop.index);
        let name = self.graph.intern_name(format!("freeze in loop {enclosing_loop:?}"));
        let mut words = self.evaluate_copy(target, source);
        for word in &mut words {
            *word = self.matcher.match_value(self.graph, *word);
            if !self.graph.get_properties(*word).may_be_undefined {
                continue;
            }
            // Two freezes of one value are independent.
            let index = *self.freeze_counts.entry(*word).and_modify(|count| *count += 1).or_default();
            let is_uniform = self.graph.is_uniform(*word) && self.get_register_kind(target.reg) == RegisterKind::Scalar;
            let frozen = self.graph.build_function((name, index), FunctionClass::Frozen { is_uniform }, 32, &[*word]);
            // A freeze that only the rewrite has is at least as defined as a copy.
            if !self.matcher.is_new_node(frozen) {
                *word = frozen;
            }
        }
        let value = self.extract_bits(&words, 0, self.get_operand_bits(target));
        self.write_active_lanes(target, value);
    }

    /// Calls `read_sources` for `instr`. If that is an indexing instruction, each lane reads its own scalar values.
    pub(super) fn read_sources_of<T>(&mut self, instr: Instr, read_sources: impl FnOnce(&mut Self, Instr) -> T) -> T {
        let previous = self.reads_scalars_per_lane;
        self.reads_scalars_per_lane |= is_indexing(instr);
        let sources = read_sources(self, instr);
        self.reads_scalars_per_lane = previous;
        sources
    }

    /// Returns the interned name of the function that `instr` computes, and everything that it depends on but EXEC.
    fn collect_function_operands(&mut self, instr: Instr) -> (u32, Vec<NodeId>) {
        let is_indexing = is_indexing(instr);
        let mut sources = self.read_sources_of(instr, collect_keyed_sources);
        sources
            .iter_mut()
            .flat_map(|source| &mut source.1)
            .for_each(|word| *word = self.matcher.match_value(self.graph, *word));
        let (mut roles, mut operands) = (Vec::new(), Vec::new());
        for (key, value) in sources.into_iter().sorted() {
            roles.extend((key..).take(value.len()));
            operands.extend(value);
        }
        if reads_all_lanes(instr) {
            let is_vector = |source: &RegOperand| self.get_register_kind(source.reg) != RegisterKind::Scalar;
            // Each lane of a matrix result depends only on the same lane of the accumulator.
            let accumulator =
                instr.get_desc().get_operand_index(OpName::Src2).filter(|_| instr.opcode().is_matrix_operation());
            let sources = instr.iter_regs().filter(|&(index, source)| !source.is_def() && Some(index) != accumulator);
            for source in sources.map(|(_, source)| source).filter(is_vector).collect_vec() {
                operands.extend(self.read_all_lanes(source.into()));
            }
        }
        if let Some(element) = instr.get_named_operand(OpName::Val).filter(|_| is_indexing) {
            operands.extend(self.read_operand(element, 32));
        }
        if instr.reads_register(reg::MODE) {
            operands.push(self.read_float_controls());
        }
        if instr.may_load() {
            self.flush_pending_stores();
            operands.push(self.read_cell(CellKey::State, self.reach));
        }
        let types = list_generic_types(instr);
        // The position of a relative move's base in its vector is an offset to the index.
        let get_position = |(_, operand): (usize, RegOperand)| (operand.reg.as_phys_reg(), operand.sub);
        let indexing = is_indexing.then(|| (instr.opcode(), instr.iter_regs().map(get_position).collect_vec()));
        (self.graph.intern_name(format!("{} {roles:?} {types:?} {indexing:?}", get_canonical_name(instr))), operands)
    }
}

/// Returns the types of the registers of `instr` if it is generic, because its operation then depends on them.
pub(super) fn list_generic_types(instr: Instr) -> Vec<Option<Ty>> {
    let registers = instr.iter_regs().filter_map(|(_, operand)| operand.reg.as_vreg());
    registers.filter(|_| instr.has_property(Flag::Generic)).map(|vreg| instr.func.get_type(vreg)).collect()
}

/// Returns true if the function that models `instr` must receive every lane of its vector sources. DPP selects its
/// source lane before that function applies.
fn reads_all_lanes(instr: Instr) -> bool {
    instr.may_read_inactive_lanes() && !instr.has_property(Flag::Dpp)
        || instr.is_convergent() && instr.has_property(Flag::Generic)
}
