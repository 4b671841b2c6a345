//! Calls, returns and other instructions with effects, and accesses of MODE and of spill slots.

use itertools::Itertools;
use smallvec::SmallVec;

use super::executor::Executor;
use super::opaque::list_generic_types;
use super::registers::Value;
use crate::equivalence::interpreter::decode::access::MemoryAccess;
use crate::equivalence::interpreter::decode::slots::is_wave_state;
use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::dword_regs::is_clobbered_by_call;
use crate::equivalence::interpreter::event::{EventKind, EventLabel};
use crate::equivalence::interpreter::execute::effects::{
    get_effect_name, get_returned_vgpr_index, list_effect_results,
};
use crate::equivalence::interpreter::execute::mode_access::decode_mode_access;
use crate::equivalence::interpreter::execute::operands::{collect_observable_operands, collect_register_words};
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::{NodeId, NodeKind};
use crate::equivalence::symbolic::matching::SymbolicEvent;
use crate::target::{Flag, PhysReg, RegFile, family, reg};
use crate::{FrameIndex, Instr, MemFlags, MemOperand, Operand, RegFlags, RegOperand, SyncScope};

/// The SGPR that is the stack pointer in every calling convention.
const STACK_POINTER_INDEX: usize = 32;

type EventValues = Vec<(EventLabel, NodeId)>;

/// If `instr` is a spill or a restore, returns its register and its slot.
pub(crate) fn match_spill(instr: Instr) -> Option<(RegOperand, FrameIndex)> {
    let is_spill = instr.has_property(Flag::Spill) && (instr.may_load() || instr.may_store());
    let (reg, Operand::Frame(slot)) = (instr.get_reg(0).filter(|_| is_spill)?, *instr.operands().get(1)?) else {
        return None;
    };
    Some((reg, slot))
}

impl Executor<'_, '_> {
    /// Appends an event in the active lanes to the state, and returns the new state.
    pub(super) fn record_event(&mut self, kind: EventKind, mut values: EventValues) -> NodeId {
        self.flush_pending_stores();
        let state = self.read_cell(CellKey::State, self.reach);
        let is_per_lane = matches!(kind, EventKind::LaneStore(..));
        if is_per_lane && self.get_active_lanes() == NodeId::FALSE || self.stop.is_some() {
            return state;
        }
        values.iter_mut().for_each(|value| value.1 = self.matcher.match_value(self.graph, value.1));
        let event = SymbolicEvent { kind, instr: self.instr, state, reach: self.reach, exec: self.exec, values };
        let state = self.trace.add_event(self.graph, self.matcher, event).unwrap_or_else(|failure| {
            self.report_failure(failure);
            state
        });
        self.write_cell(CellKey::State, NodeId::TRUE, state);
        state
    }

    /// Returns MODE as an observable value, unless it has its value on entry.
    fn read_changed_mode(&mut self) -> Option<(EventLabel, NodeId)> {
        let mode = self.read_cell(CellKey::Mode, self.reach);
        (mode != self.build_initial_value(CellKey::Mode)).then_some((EventLabel::Operand(u32::MAX, 0), mode))
    }

    /// Returns the cells that the register masks of `instr` do not preserve.
    pub(super) fn collect_clobbered_cells(&self, instr: Instr) -> Vec<CellKey> {
        let masks = instr.operands().iter().filter_map(|operand| match operand {
            Operand::RegMask(mask) => Some(Some(*mask)),
            Operand::CustomRegMask(_) => Some(None),
            _ => None,
        });
        let iter_clobbered = |mask| {
            self.cells.physical_regs.iter().copied().filter(move |&reg| is_clobbered_by_call(instr.func, reg, mask))
        };
        masks.flat_map(iter_clobbered).map(CellKey::Physical).collect()
    }

    pub(super) fn run_effect(&mut self, instr: Instr) {
        let mut values = self.read_sources_of(instr, collect_observable_operands);
        values.push(self.describe_effect_attributes(instr));
        if instr.has_property(Flag::Call) || instr.opcode().is_inline_asm() {
            values.extend(self.read_changed_mode());
        }
        let state = self.record_event(EventKind::Effect(get_effect_name(instr)), values);
        for key in self.collect_clobbered_cells(instr) {
            let lanes = if self.is_scalar_cell(key) { NodeId::TRUE } else { self.get_writable_lanes() };
            let undefined = self.graph.build_undefined(32);
            self.write_cell(key, lanes, undefined);
        }
        if instr.opcode().is_inline_asm() && instr.find_def_index(reg::MODE).is_some() {
            let mode =
                self.graph.intern_node(NodeKind::EffectResult { index: u32::MAX, is_uniform: true }, 32, &[state]);
            self.write_cell(CellKey::Mode, NodeId::TRUE, mode);
        }
        for (def, first_word) in list_effect_results(self, instr) {
            let (bits, is_uniform) =
                (self.get_operand_bits(def), self.get_register_kind(def.reg) == RegisterKind::Scalar);
            let build_word = |index| self.graph.intern_node(NodeKind::EffectResult { index, is_uniform }, 32, &[state]);
            let words: Value = (first_word..).take(bits.div_ceil(32) as usize).map(build_word).collect();
            let value = self.extract_bits(&words, 0, bits);
            self.write_active_lanes(def, value);
        }
        if instr.iter_defs().any(|def| is_wave_state(def) && def.reg.overlaps_reg(reg::EXEC.into())) {
            let mut is_active =
                self.graph.intern_node(NodeKind::EffectResult { index: u32::MAX, is_uniform: false }, 1, &[state]);
            if ["KILL", "DEMOTE"].iter().any(|part| instr.opcode().name().contains(part)) {
                is_active = self.graph.build_and(self.exec, is_active);
            }
            self.set_exec(is_active);
        }
    }

    /// Returns a value that identifies what the effect of `instr` depends on apart from the values of its operands.
    pub(super) fn describe_effect_attributes(&mut self, instr: Instr) -> (EventLabel, NodeId) {
        let describe_ordering = |access: &MemOperand| {
            let scope = match access.sync_scope {
                SyncScope::Other(name) => instr.func.get_string(name).to_owned(),
                scope => format!("{scope:?}"),
            };
            (access.flags & MemFlags::VOLATILE, access.success_ordering, access.failure_ordering, scope)
        };
        let orderings = instr
            .get_mem_operands()
            .iter()
            .filter(|access| !access.is_unordered())
            .map(describe_ordering)
            .collect_vec();
        let is_mask = |operand: &&Operand| matches!(operand, Operand::RegMask(_) | Operand::CustomRegMask(_));
        let masks = instr.operands().iter().filter(is_mask).map(|&mask| self.describe_symbol(mask)).collect_vec();
        // A plain load or store transfers the same bytes with any type.
        let types = if MemoryAccess::from_instr(instr).is_none() { list_generic_types(instr) } else { Vec::new() };
        // These results are numbered by position, although their registers identify them.
        let is_fixed =
            |def: &RegOperand| def.has_flags(RegFlags::IMPLICIT) && get_returned_vgpr_index(instr, *def).is_none();
        let results = list_effect_results(self, instr).into_iter().map(|result| result.0);
        let fixed_regs = results.filter(is_fixed).filter_map(|def| def.reg.as_phys_reg()).collect_vec();
        let name = self.graph.intern_name(format!("{orderings:?} {masks:?} {types:?} {fixed_regs:?}"));
        (EventLabel::Operand(u32::MAX, u32::MAX), self.graph.build_constant(name.into(), 32))
    }

    pub(super) fn run_memory_ordering(&mut self, instr: Instr) {
        let values = collect_observable_operands(self, instr);
        self.record_event(EventKind::MemoryOrdering(get_effect_name(instr)), values);
    }

    /// Records the end of the function: the return `instr`, or else the registers that are live at its end.
    pub(super) fn record_return(&mut self, instr: Option<Instr>) {
        let mut values = match instr {
            Some(instr) => collect_observable_operands(self, instr),
            None => {
                self.program.live_out_regs.iter().flat_map(|&reg| collect_register_words(self, reg.into())).collect()
            }
        };
        if instr.is_none_or(|instr| instr.get_family() != family::S_ENDPGM) {
            values.extend(self.read_changed_mode());
        }
        // The caller continues with this EXEC and this stack pointer.
        let has_caller = instr.is_some_and(|instr| !instr.get_family().name().starts_with("S_ENDPGM"));
        let stack_pointer = PhysReg::from_file_index(RegFile::Scalar, STACK_POINTER_INDEX, 1);
        if let Some(reg) = stack_pointer.filter(|&reg| has_caller && self.program.func.is_reserved(reg)) {
            values.push((EventLabel::Operand(u32::MAX, 1), self.read_register(reg.into())[0]));
        }
        if instr.is_some_and(|instr| instr.has_property(Flag::Call)) {
            self.record_event(EventKind::Effect("call"), values);
        } else if has_caller || !values.is_empty() {
            self.record_event(EventKind::Result, values);
        }
        self.flush_pending_stores();
    }

    /// Executes `instr` if it reads or writes a field of MODE. Returns `None` otherwise.
    pub(super) fn run_mode_access(&mut self, instr: Instr) -> Option<()> {
        let ((offset, width), value) = decode_mode_access(instr)?;
        let (mode, width) = (self.read_cell(CellKey::Mode, self.reach), width.min(32 - offset));
        if let Some(value) = value {
            let word = self.read_operand(value, 32)[0];
            let word = if self.graph.is_uniform(word) { word } else { self.read_first_lane(&word) };
            let field = self.graph.build_extract(word, 0, width);
            let mode = self.graph.build_insert(mode, offset, field);
            self.write_cell(CellKey::Mode, NodeId::TRUE, mode);
        } else {
            let field = self.extract_bits(&[mode], offset, width);
            self.write_register(instr.get_dst()?, field, 32);
        }
        Some(())
    }

    /// Executes `instr` if it is a spill or a restore. Returns `None` otherwise.
    pub(super) fn run_spill_or_restore(&mut self, instr: Instr) -> Option<()> {
        let (reg, slot) = match_spill(instr)?;
        let bits = self.get_operand_bits(reg);
        let lanes = if self.get_register_kind(reg.reg) == RegisterKind::Scalar { NodeId::TRUE } else { self.exec };
        let keys = (0..bits.div_ceil(32)).map(|word| CellKey::Spill(slot, word));
        if reg.is_def() {
            let words: SmallVec<_, 2> = keys.map(|key| self.read_word(key, lanes)).collect();
            let value = self.extract_bits(&words, 0, bits);
            self.write_active_lanes(reg, value);
        } else {
            keys.zip(self.read_lanes(reg, lanes)).for_each(|(key, word)| self.write_cell(key, lanes, word));
        }
        Some(())
    }
}
