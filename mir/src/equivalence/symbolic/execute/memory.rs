//! Loads, stores and atomics.
//!
//! A load is a function of its address and of the state, which includes every earlier store, call, atomic and fence.

use super::access_attributes::{get_assumed_alignment, is_flat_access, is_ordered_access, list_unmodeled_attributes};
use super::executor::Executor;
use super::registers::Value;
use crate::equivalence::interpreter::decode::access::{AddressTerm, MemoryAccess};
use crate::equivalence::interpreter::decode::storage::RegisterKind;
use crate::equivalence::interpreter::event::{EventKind, EventLabel};
use crate::equivalence::interpreter::execute::memory_access::{
    LDS_BYTES, collect_atomic_operands, read_address_term, read_stored_words, write_load_result,
};
use crate::equivalence::interpreter::inputs::MemorySpace;
use crate::equivalence::interpreter::state::register_access::RegisterAccess;
use crate::equivalence::symbolic::cell::CellKey;
use crate::equivalence::symbolic::graph::{FunctionClass, NodeId, NodeKind};
use crate::equivalence::symbolic::matching::{AddressAssumptions, FLAT_STORE_LABEL};
use crate::equivalence::symbolic::proof::UnknownCause;
use crate::semantics::Op;
use crate::target::{Flag, Generation, OpName, reg};
use crate::{Instr, InstrId};

/// The maximum number of stores that are reordered at once, or that a load looks past.
const MAX_REORDERED_STORES: usize = 64;

/// The bytes of at most one word.
#[derive(Clone, Copy)]
struct Location {
    space: MemorySpace,
    /// Whether the address may also refer to local or private memory.
    is_flat: bool,
    base: NodeId,
    offset: i64,
    byte_count: u32,
}

/// A store that is not yet part of the state, so that it can be put in a canonical order.
pub(super) struct PendingStore {
    instr: InstrId,
    location: Location,
    data: NodeId,
}

impl Executor<'_, '_> {
    pub(super) fn run_memory_access(&mut self, instr: Instr, access: &MemoryAccess) {
        let (base, lds_size) = (self.compute_base_address(instr, access), self.read_lds_size(access));
        // Such an access is an event of its own, with results that depend on it.
        let event_name = access.atomic_operation.or_else(|| match instr.may_store() {
            true if instr.has_property(Flag::ScalarStore) => Some("scalar store"),
            true if is_ordered_access(instr) => Some("ordered store"),
            true => lds_size.map(|_| "bounded store"),
            false => (lds_size.is_some() || is_ordered_access(instr)).then_some("ordered load"),
        });
        let mut loaded = Value::new();
        for (&offset, segment_index) in access.offsets.iter().zip(0..) {
            let get_location = |index: u32| Location {
                space: access.space,
                is_flat: is_flat_access(instr),
                base,
                offset: offset.wrapping_add(4 * i64::from(index)),
                byte_count: (access.byte_count - 4 * index).min(4),
            };
            (0..access.byte_count.div_ceil(4)).for_each(|index| {
                self.check_address_assumptions(instr, access, get_location(index));
            });
            let stored_data = access.data.get(segment_index).filter(|_| access.atomic_operation.is_none());
            let stored_words =
                stored_data.map(|&data| read_stored_words(self, instr, access, data)).unwrap_or_default();
            if let Some(name) = event_name {
                let address = self.build_address_words(get_location(0));
                let mut values = collect_atomic_operands(self, access, address);
                values.extend(lds_size.map(|size| (EventLabel::Operand(u32::MAX, 0), size)));
                let shape = [access.space as u32, access.byte_count, segment_index as u32]
                    .map(|field| self.graph.build_constant(field.into(), 32));
                values.extend((1..).map(|word| EventLabel::Operand(u32::MAX, word)).zip(shape));
                values.extend(stored_words.iter().map(|&word| (EventLabel::Data, word)));
                values.push(self.describe_effect_attributes(instr));
                self.record_event(EventKind::Effect(name), values);
            } else {
                for (data, index) in stored_words.into_iter().zip(0..) {
                    self.add_store(PendingStore { instr: instr.id, location: get_location(index), data });
                }
            }
            if let Some(target) = instr.get_dst().filter(|_| access.atomic_operation.is_some()) {
                // Lanes with the same address get different results, and none gets the final value.
                let is_uniform = self.get_register_kind(target.reg) == RegisterKind::Scalar;
                let state = self.read_cell(CellKey::State, self.reach);
                let kinds =
                    (0..access.byte_count.div_ceil(4)).map(|index| NodeKind::EffectResult { index, is_uniform });
                loaded.extend(kinds.map(|kind| self.graph.intern_node(kind, 32, &[state])));
            } else if instr.get_dst().is_some() {
                let is_invariant = access.is_invariant && event_name.is_none();
                loaded.extend(
                    (0..access.byte_count.div_ceil(4)).map(|index| self.build_load(get_location(index), is_invariant)),
                );
            }
        }
        write_load_result(self, instr, access, loaded);
    }

    /// Returns M0 if it may restrict the accessible LDS.
    pub(super) fn read_lds_size(&mut self, access: &MemoryAccess) -> Option<NodeId> {
        let size = access.is_bounded_by_m0.then(|| self.read_register(reg::M0.into())[0])?;
        self.graph.as_constant(size).is_none_or(|size| size < LDS_BYTES.into()).then_some(size)
    }

    fn compute_base_address(&mut self, instr: Instr, access: &MemoryAccess) -> NodeId {
        let width = if access.space == MemorySpace::Global { 64 } else { 32 };
        let mut sum = None;
        for term in &access.terms {
            let words = read_address_term(self, instr, term);
            let value = self.graph.join_words(&words, 0, term.bits);
            let mut addend = self.graph.build_resize(value, width);
            if term.scale != 1 {
                let scale = self.graph.build_constant(term.scale.into(), width);
                addend = self.graph.build_integer_op(Op::Mul, &[addend, scale]);
            }
            sum = Some(sum.map_or(addend, |sum| self.graph.build_integer_op(Op::Add, &[sum, addend])));
        }
        let sum = sum.unwrap_or_else(|| self.graph.build_constant(0, width));
        let sum = self.matcher.match_value(self.graph, sum);
        let Some(displacement) = self.build_displacement(instr, access, width) else { return sum };
        let sum = self.graph.build_integer_op(Op::Add, &[sum, displacement]);
        self.matcher.match_value(self.graph, sum)
    }

    /// Returns an unknown addend of the address that stands for everything that affects `access` but is not modeled.
    /// Two accesses then match only if they agree in that.
    fn build_displacement(&mut self, instr: Instr, access: &MemoryAccess, width: u32) -> Option<NodeId> {
        let mut operands = Vec::new();
        if let Some(operand) = [OpName::Srsrc, OpName::Sbase].into_iter().find_map(|name| instr.get_named_operand(name))
            && operand.as_reg().is_some_and(|descriptor| self.get_operand_bits(descriptor) == 128)
            // The conversion to the ADDR64 form replaces the descriptor with a default one.
            && instr.func.subtarget.generation() >= Generation::Gfx8
        {
            let offset = if access.space == MemorySpace::Private { 0 } else { 64 };
            operands.extend(read_address_term(
                self,
                instr,
                &AddressTerm { operand, offset, bits: 128 - offset, scale: 1 },
            ));
        }
        if instr.has_property(Flag::FlatScratch) {
            operands.extend(self.read_register(reg::FLAT_SCR.into()));
        }
        let attributes = list_unmodeled_attributes(instr, access);
        (!attributes.is_empty() || !operands.is_empty()).then_some(())?;
        operands.iter_mut().for_each(|word| *word = self.matcher.match_value(self.graph, *word));
        let name = self.graph.intern_name(format!("displacement {attributes:?}"));
        Some(self.graph.build_function((name, 0), FunctionClass::Displacement, width, &operands))
    }

    /// Records what the original's `instr` states about `location`, or checks what the rewrite's does.
    fn check_address_assumptions(&mut self, instr: Instr, access: &MemoryAccess, location: Location) {
        let distance = location.offset.wrapping_sub(access.offsets[0]) as u64;
        let alignment = 1 << (get_assumed_alignment(instr, access) | distance).trailing_zeros();
        let (address, assumptions) =
            (self.build_address(location), AddressAssumptions { alignment, is_invariant: access.is_invariant });
        // The alignment of a later word follows from that of the first.
        let checked = AddressAssumptions { alignment: if distance == 0 { alignment } else { 1 }, ..assumptions };
        if !self.matcher.is_in_rewrite() {
            self.assumptions.record_address(address, assumptions);
        } else if !self.assumptions.permits_address(address, checked) {
            self.report_cause(UnknownCause::AddedAssumption);
        }
    }

    fn build_address(&mut self, location: Location) -> NodeId {
        let offset = self.graph.build_constant(location.offset as u128, self.graph[location.base].width);
        let address = self.graph.build_integer_op(Op::Add, &[location.base, offset]);
        self.matcher.match_value(self.graph, address)
    }

    fn build_address_words(&mut self, location: Location) -> [NodeId; 2] {
        let address = self.build_address(location);
        let address = self.graph.build_resize(address, 64);
        [0, 32].map(|offset| self.graph.build_extract(address, offset, 32))
    }

    fn build_load(&mut self, location: Location, is_invariant: bool) -> NodeId {
        let state = if is_invariant { self.graph.get_initial_state() } else { self.read_memory_state(location) };
        let operands = [state, self.build_address(location)];
        let load = self.graph.intern_node(NodeKind::Load(location.space), 8 * location.byte_count, &operands);
        let load = self.matcher.match_result(self.graph, self.reach, load, &[]);
        self.graph.build_resize(load, 32)
    }

    /// Returns the latest state that can affect `location`.
    fn read_memory_state(&mut self, location: Location) -> NodeId {
        if !self.pending_stores.iter().all(|store| self.is_disjoint(store.location, location, true)) {
            self.flush_pending_stores();
        }
        let mut state = self.read_cell(CellKey::State, self.reach);
        for _ in 0..MAX_REORDERED_STORES {
            match self.graph[state].kind {
                NodeKind::Event { stored_space: Some(space), .. } if space != location.space && !location.is_flat => {
                    state = self.graph[state].operands[0]
                }
                _ => break,
            }
        }
        state
    }

    /// Returns true if `a` and `b` have no common byte in one lane, or in any two lanes if `spans_lanes`.
    fn is_disjoint(&self, a: Location, b: Location, spans_lanes: bool) -> bool {
        let is_separate_per_lane = !spans_lanes || a.space == MemorySpace::Private || self.graph.is_uniform(a.base);
        let distance = b.offset.wrapping_sub(a.offset) as i32;
        a.space != b.space && !a.is_flat && !b.is_flat
            || a.space == b.space
                && a.base == b.base
                && is_separate_per_lane
                && (distance >= a.byte_count as i32 || distance <= -(b.byte_count as i32))
    }

    fn add_store(&mut self, store: PendingStore) {
        // The order of two lanes' stores is observable only through a load.
        let spans_lanes = self.program.may_load_stored_values;
        let may_reorder = self.options.reorders_memory;
        let commutes =
            self.pending_stores.iter().all(|other| self.is_disjoint(other.location, store.location, spans_lanes));
        if !(may_reorder && commutes && self.pending_stores.len() < MAX_REORDERED_STORES) {
            self.flush_pending_stores();
        }
        self.pending_stores.push(store);
        if !may_reorder {
            self.flush_pending_stores();
        }
    }

    /// Records the pending stores as events. They must be flushed before `reach` or EXEC changes.
    pub(super) fn flush_pending_stores(&mut self) {
        let (mut stores, instr) = (std::mem::take(&mut self.pending_stores), self.instr);
        stores.sort_by_key(|store| (store.location.space, store.location.offset));
        for PendingStore { instr, location, data } in stores {
            let ([low, high], kind) =
                (self.build_address_words(location), EventKind::LaneStore(location.space, location.byte_count));
            self.instr = Some(instr);
            let labels = [EventLabel::Address(0), EventLabel::Address(1), EventLabel::Data];
            let flat_marker = location.is_flat.then_some((FLAT_STORE_LABEL, NodeId::TRUE));
            self.record_event(kind, labels.into_iter().zip([low, high, data]).chain(flat_marker).collect());
        }
        self.instr = instr;
    }
}
