//! Calls, returns, fences and other instructions with effects, which are recorded as events.

use super::operands::{collect_observable_operands, collect_register_words};
use crate::equivalence::interpreter::decode::slots::is_wave_state;
use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::event::{EventKind, EventLabel};
use crate::equivalence::interpreter::fences::{is_fence, is_wait};
use crate::equivalence::interpreter::inputs::Input;
use crate::equivalence::interpreter::state::event_log::{EventLog, EventValues};
use crate::equivalence::interpreter::state::input_source::InputSource;
use crate::equivalence::interpreter::state::mode_register::ModeRegister;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{Value, Word, extract_bits, find_first_lane, iter_lanes};
use crate::target::{Flag, Generation, PhysReg, RegFile, family, reg};
use crate::{Instr, Operand, RegFlags, RegOperand};

/// The message that releases the VGPRs of a wave that is about to end.
const MSG_DEALLOC_VGPRS: i64 = 3;

/// The state that an instruction with an effect accesses.
pub(crate) struct EffectExecutor<'e, 'a> {
    pub registers: &'e mut RegisterFile<'a>,
    pub mode: &'e mut ModeRegister<'a>,
    pub events: &'e mut EventLog<'a>,
    pub inputs: &'e InputSource<'a>,
}

impl EffectExecutor<'_, '_> {
    /// Executes an instruction with an effect. Its sources are compared through the event, so its results only need to
    /// depend on the number of preceding effects.
    pub fn run_effect(&mut self, instr: Instr) {
        if instr.has_property(Flag::Call) || instr.opcode().is_inline_asm() {
            self.record_mode_change(Some(instr));
        }
        let (values, counts) = (collect_observable_operands(self.registers, instr), self.events.effect_counts());
        self.events.record_effect(self.registers.exec, EventKind::Effect(get_effect_name(instr)), Some(instr), values);
        for operand in instr.operands() {
            match operand {
                Operand::RegMask(mask) => self.registers.apply_call_clobbers(Some(*mask)),
                Operand::CustomRegMask(_) => self.registers.apply_call_clobbers(None),
                _ => {}
            }
        }
        let count = counts[find_first_lane(self.registers.exec)];
        if instr.opcode().is_inline_asm() && instr.find_def_index(reg::MODE).is_some() {
            self.mode.set_value(self.inputs.generator.generate_undef_bits(!u64::from(count)));
        }
        let is_uniform_count = iter_lanes(self.registers.exec).all(|lane| counts[lane] == count);
        for (def, first_word) in list_effect_results(self.registers, instr) {
            let (bits, mut value) = (self.registers.get_operand_bits(def), Value::new());
            for word in first_word..first_word + bits.div_ceil(32) {
                let input = Input::EffectResult(count, word);
                value.push(match self.registers.get_register_kind(def.reg) {
                    RegisterKind::Scalar => {
                        self.inputs.track_input(input, Word::new_uniform(self.inputs.get_lane_input(input, 0)))
                    }
                    _ if is_uniform_count => self.inputs.track_input(input, self.inputs.get_per_lane_input(input)),
                    _ => Word::from_fn(self.registers.exec, |lane| {
                        self.inputs.get_lane_input(Input::EffectResult(counts[lane], word), lane)
                    }),
                });
            }
            self.registers.write_register(def, extract_bits(&value, 0, bits), bits);
        }
    }

    /// Executes a fence or a cache operation.
    pub fn run_memory_ordering(&mut self, instr: Instr) {
        let values = collect_observable_operands(self.registers, instr);
        self.events.record_event(
            self.registers.exec,
            EventKind::MemoryOrdering(get_effect_name(instr)),
            Some(instr),
            values,
        );
    }

    pub fn record_return(&mut self, instr: Instr) {
        if instr.get_family() != family::S_ENDPGM {
            self.record_mode_change(Some(instr));
        }
        let values = collect_observable_operands(self.registers, instr);
        if instr.has_property(Flag::Call) {
            self.events.record_effect(self.registers.exec, EventKind::Effect("call"), Some(instr), values)
        } else {
            self.record_result(Some(instr), values)
        }
    }

    pub fn record_live_outs(&mut self, live_out_regs: &[PhysReg]) {
        self.record_mode_change(None);
        let values = live_out_regs.iter().flat_map(|&reg| collect_register_words(self.registers, reg.into())).collect();
        self.record_result(None, values);
    }

    fn record_result(&mut self, instr: Option<Instr>, values: EventValues) {
        if !values.is_empty() {
            self.events.record_effect(self.registers.exec, EventKind::Result, instr, values);
        }
    }

    /// Records an effect if MODE differs from its value on entry. `instr` passes control to code that observes MODE.
    fn record_mode_change(&mut self, instr: Option<Instr>) {
        if let Some(mode) = self.mode.get_changed_value() {
            let values = vec![(EventLabel::Register(reg::MODE), mode.clone())];
            self.events.record_effect(self.registers.exec, EventKind::Effect("MODE change"), instr, values);
        }
    }
}

/// Returns the name of the operation that the effect, fence or cache operation `instr` performs.
pub(crate) fn get_effect_name(instr: Instr) -> &'static str {
    match instr.get_family().name() {
        _ if instr.has_property(Flag::Call) => "call",
        _ if is_fence(instr) => "fence",
        name if name.starts_with("S_SETREG_") => "S_SETREG_B32",
        name => name,
    }
}

/// If `def` is a VGPR that the call `instr` returns, returns its index, which identifies the result.
pub(crate) fn get_returned_vgpr_index(instr: Instr, def: RegOperand) -> Option<u32> {
    let (file, index) = def.reg.as_phys_reg()?.get_file_and_index()?;
    (instr.has_property(Flag::Call) && file == RegFile::Vector).then_some(index as u32)
}

/// Returns the defs that receive the results of the effect `instr`, each with the index of its first result word.
pub(crate) fn list_effect_results(registers: &impl RegisterAccess, instr: Instr) -> Vec<(RegOperand, u32)> {
    // The explicit def of a call is the return address, which only some call opcodes have.
    let is_call = instr.has_property(Flag::Call);
    let iter_results =
        || instr.iter_defs().filter(|&def| !is_wave_state(def) && (def.has_flags(RegFlags::IMPLICIT) || !is_call));
    let count_words = |def| registers.get_operand_bits(def).div_ceil(32);
    let vgpr_ends = iter_results().filter_map(|def| Some(get_returned_vgpr_index(instr, def)? + count_words(def)));
    let mut next_word = vgpr_ends.max().unwrap_or(0);
    let get_first_word = |def| {
        get_returned_vgpr_index(instr, def).unwrap_or_else(|| {
            next_word += count_words(def);
            next_word - count_words(def)
        })
    };
    iter_results().zip(iter_results().map(get_first_word)).collect()
}

/// Returns true if `instr` is observable even if its results are unused.
pub(crate) fn has_effect(instr: Instr) -> bool {
    instr.may_store() || instr.has_side_effects() || instr.opcode().has_any_property(&[Flag::Call, Flag::Export])
}

/// Returns true if `instr` affects only timing or the compiler. An `S_NOP` with register operands does not qualify,
/// because tests use it to keep values live.
pub(crate) fn is_semantic_nop(instr: Instr) -> bool {
    match instr.get_family() {
        family::S_NOP => instr.iter_regs().all(|(_, operand)| is_wave_state(operand)),
        family::S_SENDMSG => {
            instr.func.subtarget.generation() >= Generation::Gfx11
                && instr.get_operand(0) == Operand::Imm(MSG_DEALLOC_VGPRS)
        }
        family::BUNDLE
        | family::ADJCALLSTACKUP
        | family::ADJCALLSTACKDOWN
        | family::V_NOP
        | family::S_CLAUSE
        | family::S_DELAY_ALU
        | family::S_INST_PREFETCH
        | family::S_CODE_END => true,
        _ => instr.has_property(Flag::Meta) || is_wait(instr),
    }
}
