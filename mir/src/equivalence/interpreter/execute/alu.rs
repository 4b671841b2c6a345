//! ALU instructions, as [`semantics`](crate::semantics) describes them.

use smallvec::SmallVec;

use super::arithmetic::{compute_lane_flags, compute_operation, map_sources};
use super::dpp::{apply_dpp, get_old_operand};
use super::shadow::{compute_flag_shadow, compute_undefined_lanes, propagate_shadow};
use crate::equivalence::interpreter::decode::slots::DecodedAlu;
use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::sources::{Sources, has_uniform_sources};
use crate::equivalence::interpreter::state::mode_register::ModeRegister;
use crate::equivalence::interpreter::state::path_recorder::PathRecorder;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{
    LaneMask, Shadow, Value, Word, compute_lane_range, extract_bits, insert_bits, make_constant,
};
use crate::semantics::{
    Alu, ConcreteBitVector, ConditionKind, Destination, ExtensionKind, FlagOutput, FlagRule, Op, Operation,
    RoundingMode, Source, SourceField, UnusedBits,
};
use crate::target::{Flag, family};
use crate::{Instr, InstrFlags};

/// The state that an ALU instruction accesses.
pub(crate) struct AluExecutor<'e, 'a> {
    pub registers: &'e mut RegisterFile<'a>,
    pub mode: &'e ModeRegister<'a>,
    pub path: &'e mut PathRecorder<'a>,
}

impl AluExecutor<'_, '_> {
    pub fn run_alu(&mut self, instr: Instr, step: &DecodedAlu) {
        self.run_operation(instr, step);
        step.clobbered_defs.iter().for_each(|&def| self.registers.clobber_def(def));
    }

    pub fn run_dual_issue(&mut self, instr: Instr, [first, second]: &[DecodedAlu; 2]) {
        let (Some(Destination { reg, .. }), all_lanes) = (first.alu.result, self.registers.all_lanes) else { return };
        // The second component must read the old value of the first component's destination.
        let old = self.registers.read_lanes(reg.as_use(), all_lanes);
        self.run_operation(instr, first);
        let new = self.registers.read_lanes(reg.as_use(), self.registers.exec);
        self.registers.write_lanes(reg, old, all_lanes);
        self.run_operation(instr, second);
        self.registers.write_lanes(reg, new, self.registers.exec);
    }

    fn run_operation(&mut self, instr: Instr, step: &DecodedAlu) {
        let alu = &step.alu;
        let (result, flags) = if alu.element_count == 1 && !instr.has_property(Flag::Dpp) {
            let mut sources = Sources::default();
            for (index, source) in alu.sources.iter().enumerate() {
                let Some(slots) = &step.slots[index] else {
                    sources[index] = extract_source_element(&self.read_alu_source(alu, source), source, 0);
                    continue;
                };
                slots.iter().for_each(|&slot| sources[index].push(self.registers.read_slot(slot)));
                apply_sign_modifiers(&mut sources[index], source.get_field(0), source.bits);
            }
            self.run_element(instr, step, &sources)
        } else {
            self.run_elements(instr, step)
        };

        match (step.target, alu.result, step.saved_exec_def) {
            (Some(target), ..) => self.registers.virtual_regs.write_cells(target, 0, result, self.registers.exec),
            // The SAVEEXEC forms also define the old EXEC, and the WREXEC forms the new EXEC.
            (_, Some(destination), Some(saved_exec_def)) => {
                let saves_new_exec = instr.get_family().name().contains("WREXEC");
                let saved = if saves_new_exec {
                    result.clone()
                } else {
                    self.registers.read_register(destination.reg.as_use())
                };
                self.write_result(instr, destination, result);
                self.registers.write_register(saved_exec_def, saved, alu.operation.result_bits);
            }
            (_, Some(destination), None) => self.write_result(instr, destination, result),
            (_, None, _) => {}
        }
        if let Some(output) = step.flag {
            self.write_flag(output, flags, alu.element_count, step.sets_exec);
        }
    }

    /// Returns the result and the flag for one element of each source.
    #[inline]
    fn run_element(&mut self, instr: Instr, step: &DecodedAlu, sources: &Sources) -> (Value, Value) {
        let result = self.compute_result(instr, &step.alu, sources);
        let flag =
            step.flag.map_or_else(Value::new, |output| self.compute_flag(&step.alu, output.rule, sources, &result));
        (result, flag)
    }

    /// Returns the results and the flags of a packed, vector or DPP instruction.
    fn run_elements(&mut self, instr: Instr, step: &DecodedAlu) -> (Value, Value) {
        let (alu, mut operands) = (&step.alu, Sources::default());
        for (operand, source) in operands.iter_mut().zip(&alu.sources) {
            *operand = self.read_alu_source(alu, source);
        }
        let enabled = instr.has_property(Flag::Dpp).then(|| apply_dpp(self.registers, instr, alu, &mut operands));
        let (mut results, mut flags) = (Value::new(), Value::new());
        for element in 0..alu.element_count {
            let mut sources = Sources::default();
            for ((selected, operand), source) in sources.iter_mut().zip(&operands).zip(&alu.sources) {
                *selected = extract_source_element(operand, source, element);
            }
            let (result, flag) = self.run_element(instr, step, &sources);
            append_element(&mut results, element, alu.operation.result_bits, result);
            if step.flag.is_some() {
                append_element(&mut flags, element, 1, flag);
            }
        }
        if let Some(enabled) = enabled {
            let old = self.registers.read_operand_or_undef(get_old_operand(instr), 64);
            results = results.iter().zip(&old).map(|(new, old)| new.blend_lanes(old, enabled, u32::MAX)).collect();
            // The lane mask is written in full, with 0 for a disabled lane.
            flags = flags.iter().map(|flag| flag.blend_lanes(&Word::new_uniform(0), enabled, u32::MAX)).collect();
        }
        (results, flags)
    }

    /// Returns the full operand of `source`, or 1 or 0 in each lane if it is a lane mask condition.
    fn read_alu_source(&mut self, alu: &Alu, source: &Source) -> Value {
        match (source.condition, source.operand.as_reg()) {
            (Some(ConditionKind::LaneMask | ConditionKind::UniformMask), _) => {
                SmallVec::from([self.registers.read_mask(source.operand).to_condition(self.registers.exec)])
            }
            (_, Some(reg)) if alu.operation.is_generic => self.registers.read_register(reg),
            _ => self.registers.read_operand(source.operand, alu.get_constant_width(source)),
        }
    }

    fn compute_result(&mut self, instr: Instr, alu: &Alu, sources: &Sources) -> Value {
        let is_mode_changed = alu.get_op().is_float() && !self.mode.has_decoded_mode();
        let mode_override = is_mode_changed.then(|| self.mode.apply_mode(&alu.operation));
        let (operation, rounding) = mode_override
            .as_ref()
            .map_or((&alu.operation, RoundingMode::NearestEven), |adjusted| (&adjusted.0, adjusted.1));
        let lanes = compute_lane_range(self.registers.exec);
        let mut result = match operation.op {
            Op::Mov => return sources[0].clone(),
            Op::AnyExtend => {
                return self.registers.resize_value(sources[0].clone(), operation.bits, operation.result_bits);
            }
            _ if rounding == RoundingMode::NearestEven => compute_operation(operation, sources, lanes.clone()),
            _ => map_sources(sources, lanes.clone(), operation.result_bits, |sources| {
                operation.compute_rounded_result(sources, rounding)
            }),
        };
        propagate_shadow(operation, sources, self.registers.exec, &mut result);
        if matches!(instr.get_family(), family::V_DIV_FMAS_F32 | family::V_DIV_FMAS_F64) {
            self.rescale_div_fmas(operation, rounding, sources, &mut result);
        }

        let mut undefined_lanes = if has_uniform_sources(sources) { 0 } else { !self.registers.exec };
        if is_mode_changed {
            undefined_lanes |= self.mode.get_float_controls().shadow.undefined_lanes;
        }
        if operation.is_generic || operation.op == Op::ShlAdd {
            undefined_lanes |= compute_undefined_lanes(operation, sources, lanes.clone());
        }
        if self.registers.models_poison {
            let mut flags = instr.flags();
            flags.set(
                InstrFlags::NO_SIGNED_ZEROS,
                flags.contains(InstrFlags::NO_SIGNED_ZEROS) || instr.func.info.no_signed_zeros,
            );
            if operation.may_violate_poison_flags(flags) {
                let is_poison = |sources| operation.is_poison(flags, sources).into();
                undefined_lanes |= map_sources(sources, lanes, 1, is_poison)[0].compute_nonzero_lanes();
            }
        }
        result.iter_mut().for_each(|word| word.shadow.undefined_lanes |= undefined_lanes);

        if matches!(operation.op, Op::Compare(_) | Op::BitIs(_))
            && result[0].shadow.taint != 0
            && self.registers.exec != 0
        {
            self.path.record_compare(instr, operation, sources, &result[0], self.registers.exec);
        }
        result
    }

    /// Undoes the scaling of a division in the lanes where VCC is set.
    fn rescale_div_fmas(
        &mut self,
        operation: &Operation,
        rounding: RoundingMode,
        sources: &Sources,
        result: &mut Value,
    ) {
        let mask = self
            .registers
            .read_mask(self.registers.func.subtarget.get_vcc().into())
            .restrict_to_lanes(self.registers.exec);
        if mask.bits != 0 {
            let compute_rescaled = |sources: [u128; 3]| match (sources.map(|source| source as u64), rounding) {
                (sources, RoundingMode::NearestEven) => operation.compute_rescaled_fma(sources).into(),
                (sources, _) => operation.compute_rescaled_rounded(sources, rounding).into(),
            };
            let scaled = map_sources(sources, compute_lane_range(mask.bits), operation.bits, compute_rescaled);
            for (word, scaled) in result.iter_mut().zip(scaled) {
                *word = scaled.blend_lanes(word, mask.bits, u32::MAX).with_shadow(word.shadow);
            }
        }
        result.iter_mut().for_each(|word| word.shadow.undefined_lanes |= mask.undefined);
    }

    fn compute_flag(&self, alu: &Alu, rule: FlagRule, sources: &Sources, result: &Value) -> Value {
        let flag = match rule {
            FlagRule::CompareTrue => result[0].clone(),
            FlagRule::NonZero => result
                .iter()
                .fold(Word::new_uniform(0), |any, word| any.zip_lanes(word, |any, word| any | u32::from(word != 0))),
            _ => compute_lane_flags(&alu.operation, rule, sources, compute_lane_range(self.registers.exec))
                .swap_remove(0),
        };
        let mut shadow = compute_flag_shadow(rule, sources, result);
        shadow.undefined_lanes |= if flag.as_uniform().is_some() { 0 } else { !self.registers.exec };
        SmallVec::from([flag.with_shadow(shadow)])
    }

    fn write_result(&mut self, instr: Instr, destination: Destination, result: Value) {
        let preserved_value = match destination.unused_bits {
            UnusedBits::None
                if !instr.has_property(Flag::Generic)
                    && self.registers.get_register_kind(destination.reg.reg) == RegisterKind::Condition =>
            {
                return self.registers.write_mask(destination.reg, LaneMask::from_words(&result));
            }
            UnusedBits::None => return self.registers.write_register(destination.reg, result, destination.width),
            UnusedBits::Zero | UnusedBits::SignExtended => {
                let positioned = result[0].map_bits_and_shadow(|value| {
                    destination.position_result(ConcreteBitVector::new(value.into(), 32)).value() as u32
                });
                return self.registers.write_register(destination.reg, SmallVec::from([positioned]), 32);
            }
            UnusedBits::FromOperand(index) => self.registers.read_operand(instr.get_operand(index), 32),
            // The hardware preserves the other half, but code may rely on that only if the instruction uses the
            // register.
            UnusedBits::Preserved if self.registers.models_poison && !instr.reads_register(destination.reg.reg) => {
                self.registers.generate_undef(32)
            }
            UnusedBits::Preserved if destination.reg.reg.as_vreg().is_none() || !instr.func.is_ssa() => {
                self.registers.read_register_per_lane(destination.reg.as_use())
            }
            UnusedBits::Preserved | UnusedBits::Undefined => self.registers.generate_undef(32),
        };
        let mut full_value = extract_bits(&preserved_value, 0, 32);
        // If the preserved half is undefined in an active lane, the written half must still be defined there.
        if full_value[0].shadow.undefined_lanes & self.registers.exec != 0 {
            full_value[0].shadow = Shadow { undefined_bits: u32::MAX, undefined_lanes: 0, ..full_value[0].shadow };
        }
        insert_bits(&mut full_value, destination.offset, destination.width, &result);
        self.registers.write_register(destination.reg, full_value, 32);
    }

    fn write_flag(&mut self, output: FlagOutput, mut flags: Value, elements: u32, sets_exec: bool) {
        let get_mask = || LaneMask::from_condition(&flags[0]).restrict_to_lanes(self.registers.exec);
        match output.condition {
            ConditionKind::Scc => self.registers.write_register(output.reg, flags, 1),
            ConditionKind::Value => {
                let bits = self.registers.get_operand_bits(output.reg);
                flags.resize(bits.div_ceil(32) as usize, Word::new_uniform(0));
                self.registers.write_register(output.reg, flags, bits.max(elements));
            }
            ConditionKind::UniformMask => {
                let mask = get_mask();
                let inactive = if mask.bits == 0 { 0 } else { !self.registers.exec };
                let mask =
                    LaneMask { bits: mask.bits | inactive, undefined: mask.undefined | !self.registers.exec, ..mask };
                self.registers.write_mask(output.reg, mask.restrict_to_lanes(self.registers.all_lanes));
            }
            ConditionKind::LaneMask => {
                let mask = get_mask();
                self.registers.write_mask(output.reg, mask);
                if sets_exec {
                    self.path.record_branch_taint(mask.taint);
                    self.registers.set_exec(mask);
                }
            }
        }
    }
}

/// Returns the element of `operand` with index `element`, with the modifiers of `source` applied.
fn extract_source_element(operand: &Value, source: &Source, element: u32) -> Value {
    let field = source.get_field(element);
    let mut value = match operand.as_slice() {
        [word]
            if field.offset == 0
                && (field.width == 32
                    || source.condition.is_some_and(|condition| condition != ConditionKind::Value)) =>
        {
            SmallVec::from([word.clone()])
        }
        _ => extract_bits(operand, field.offset, field.width),
    };
    if field.extension != ExtensionKind::Zero {
        let shadow = value[0].shadow.propagate_to_all_bits();
        value[0] = value[0]
            .map_lanes(|selected| field.apply_modifiers(selected.into(), source.bits) as u32)
            .with_shadow(shadow);
    }
    apply_sign_modifiers(&mut value, field, source.bits);
    value
}

/// Applies the `abs` and `neg` modifiers of a zero-extended `field`.
#[inline]
fn apply_sign_modifiers(value: &mut Value, field: SourceField, bits: u32) {
    if (field.abs || field.neg)
        && field.extension == ExtensionKind::Zero
        && let Some(top) = value.last_mut()
    {
        let sign = 1 << ((bits - 1) % 32);
        let (clear, flip) = (if field.abs { sign } else { 0 }, if field.neg { sign } else { 0 });
        *top = top
            .map_lanes(|word| word & !clear ^ flip)
            .with_shadow(Shadow { undefined_bits: top.shadow.undefined_bits & !clear, ..top.shadow });
    }
}

/// Appends the `bits`-bit `value` to `vector` as the element with index `element`.
fn append_element(vector: &mut Value, element: u32, bits: u32, value: Value) {
    if element == 0 {
        *vector = value;
    } else {
        let missing = (bits * (element + 1)).div_ceil(32) - vector.len() as u32;
        vector.extend(make_constant(0, 32 * missing));
        insert_bits(vector, bits * element, bits, &value);
    }
}
