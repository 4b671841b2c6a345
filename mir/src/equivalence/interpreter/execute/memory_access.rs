//! Loads, stores and atomics.

use smallvec::SmallVec;

use super::control_transfer::ControlTransfer;
use crate::equivalence::interpreter::decode::access::{AddressTerm, LoadPlacement, MemoryAccess};
use crate::equivalence::interpreter::event::{EventKind, EventLabel};
use crate::equivalence::interpreter::run::RunOptions;
use crate::equivalence::interpreter::state::address::Address;
use crate::equivalence::interpreter::state::event_log::EventLog;
use crate::equivalence::interpreter::state::memory::Memory;
use crate::equivalence::interpreter::state::register_access::{RegisterAccess, Words};
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{Value, Word, find_first_lane};
use crate::target::{Flag, OpName, reg};
use crate::{Instr, Operand};

/// The size of the LDS before gfx9. An M0 of at least this restricts nothing.
pub(crate) const LDS_BYTES: u32 = 1 << 16;

/// The state that a memory instruction accesses.
pub(crate) struct MemoryExecutor<'e, 'a> {
    pub registers: &'e mut RegisterFile<'a>,
    pub memory: &'e mut Memory<'a>,
    pub events: &'e mut EventLog<'a>,
    pub options: &'e RunOptions,
}

impl MemoryExecutor<'_, '_> {
    pub fn run_memory_access(&mut self, instr: Instr, access: &MemoryAccess) -> ControlTransfer {
        // A scalar load ignores EXEC.
        let lanes = if instr.has_property(Flag::Smem) {
            self.registers.exec | 1 << find_first_lane(self.registers.exec)
        } else {
            self.registers.exec
        };
        let base = self.compute_base_address(instr, access, lanes);
        let lds_size = if access.is_bounded_by_m0 { self.read_lds_size() } else { None };
        let is_size_undefined = lds_size.as_ref().is_some_and(|size| size.shadow.undefined_lanes != 0);
        if instr.may_store()
            && (base.0[0].shadow.undefined_lanes & lanes != 0 || is_size_undefined && lanes != 0)
            && let Some(termination) = ControlTransfer::terminate_on_undefined(instr, self.options)
        {
            return termination;
        }
        let mut loaded = Value::new();
        for (&offset, segment_index) in access.offsets.iter().zip(0..) {
            let address = base.add_offset(offset, access.space, lanes);
            let get_word_address = |index: u32| {
                (address.add_offset(4 * i64::from(index), access.space, lanes), (access.byte_count - 4 * index).min(4))
            };
            // A lane that is out of bounds loads 0 and stores nothing.
            let in_bounds = lds_size.as_ref().map(|size| address.compute_in_bounds_mask(access.byte_count, size));
            if instr.get_dst().is_some() {
                for (address, bytes) in (0..access.byte_count.div_ceil(4)).map(get_word_address) {
                    let word = self.memory.load_word(access, &address, bytes, lanes);
                    loaded.push(match &in_bounds {
                        Some(mask) => word.zip_lanes(mask, |word, mask| word & mask),
                        None => word,
                    });
                }
            }
            let exec = self.registers.exec;
            self.registers.exec &= in_bounds.map_or(u64::MAX, |mask| mask.compute_nonzero_lanes());
            if let Some(name) = access.atomic_operation {
                let values = collect_atomic_operands(self.registers, access, address.0.clone());
                self.events.record_effect(self.registers.exec, EventKind::Effect(name), Some(instr), values);
            } else if let Some(&data) = access.data.get(segment_index) {
                for (word, index) in read_stored_words(self.registers, instr, access, data).into_iter().zip(0..) {
                    let (address, bytes) = get_word_address(index);
                    self.run_store(instr, access, address, bytes, word);
                }
            }
            self.registers.exec = exec;
        }
        write_load_result(self.registers, instr, access, loaded);
        ControlTransfer::Next
    }

    /// Returns the size of the accessible LDS from M0, unless that is all of it. An undefined size is 0, so that a
    /// rewrite that loses the initialization of M0 differs at every address.
    fn read_lds_size(&mut self) -> Option<Word> {
        let size = self.registers.read_register(reg::M0.into())[0].broadcast_lane(find_first_lane(self.registers.exec));
        match size.shadow.undefined_bits {
            0 => (size.get_lane(0) < LDS_BYTES).then_some(size),
            _ => Some(Word::new_uniform(0).with_shadow(size.shadow.propagate_to_all_bits())),
        }
    }

    fn compute_base_address(&mut self, instr: Instr, access: &MemoryAccess, lanes: u64) -> Address {
        let mut sum = Address([Word::new_uniform(0), Word::new_uniform(0)]);
        for term in &access.terms {
            let mut words = read_address_term(self.registers, instr, term).into_iter();
            let addend = Address([(); 2].map(|()| words.next().unwrap_or(Word::new_uniform(0))));
            sum = sum.add_scaled(&addend, term.scale, access.space, lanes);
        }
        sum
    }

    fn run_store(&mut self, instr: Instr, access: &MemoryAccess, address: Address, bytes: u32, data: Word) {
        self.memory.store_word(access, &address, bytes, &data, self.registers.exec);
        let Address([low, high]) = address;
        let values = vec![(EventLabel::Address(0), low), (EventLabel::Address(1), high), (EventLabel::Data, data)];
        self.events.record_event(self.registers.exec, EventKind::LaneStore(access.space, bytes), Some(instr), values);
    }
}

/// Writes the `loaded` bytes to the def of `instr`, if it has one.
pub(crate) fn write_load_result<R: RegisterAccess>(
    registers: &mut R,
    instr: Instr,
    access: &MemoryAccess,
    loaded: Words<R>,
) {
    let Some(target) = instr.get_dst() else { return };
    let (bits, width) = (8 * access.byte_count * access.offsets.len() as u32, registers.get_operand_bits(target));
    let extend = |registers: &mut R, loaded, sign, to_bits| {
        if to_bits > bits { registers.extend_value(loaded, sign, bits, to_bits) } else { loaded }
    };
    match access.placement {
        LoadPlacement::Channels => registers.write_register(target, loaded, width),
        LoadPlacement::Low => registers.write_register(target, loaded, bits),
        LoadPlacement::Half(offset, sign) if width == 32 => {
            let half = extend(registers, loaded, sign, 16);
            let tied = instr.get_named_operand(OpName::VdstIn).or(instr.get_named_operand(OpName::VdataIn));
            let mut full_value = registers.read_operand_or_undef(tied, 32);
            registers.insert_bits(&mut full_value, offset, 16, &half);
            registers.write_register(target, SmallVec::from([full_value.swap_remove(0)]), 32);
        }
        LoadPlacement::Extended(sign) | LoadPlacement::Half(_, sign) => {
            let value = extend(registers, loaded, sign, width);
            registers.write_register(target, value, width.max(bits));
        }
    }
}

/// Returns the one or two words that `term` contributes to an address, before scaling.
pub(crate) fn read_address_term<R: RegisterAccess>(registers: &mut R, instr: Instr, term: &AddressTerm) -> Words<R> {
    // A divergent buffer descriptor or offset requires a waterfall loop, so each lane uses its own value.
    let value = match term.operand.as_reg() {
        Some(reg) if instr.opcode().is_buffer() || instr.has_property(Flag::Generic) => {
            registers.read_register_per_lane(reg)
        }
        _ => registers.read_operand(term.operand, 64),
    };
    registers.extract_bits(&value, term.offset, term.bits)
}

/// Returns the words of one segment that the store `instr` takes from `data`.
pub(crate) fn read_stored_words<R: RegisterAccess>(
    registers: &mut R,
    instr: Instr,
    access: &MemoryAccess,
    data: Operand,
) -> Words<R> {
    let value = match data.as_reg() {
        Some(reg) if instr.has_property(Flag::Generic) => registers.read_register(reg),
        _ => registers.read_operand(data, 8 * access.byte_count),
    };
    let bit_offset = if let LoadPlacement::Half(offset, _) = access.placement { offset } else { 0 };
    registers.extract_bits(&value, bit_offset, 8 * access.byte_count)
}

/// Returns the observable values of an atomic on the two words of `address`.
pub(crate) fn collect_atomic_operands<R: RegisterAccess>(
    registers: &mut R,
    access: &MemoryAccess,
    address: [R::Word; 2],
) -> Vec<(EventLabel, R::Word)> {
    let mut values: Vec<_> = (0..).map(EventLabel::Address).zip(address).collect();
    for (&operand, operand_index) in access.data.iter().zip(0..) {
        values.extend(
            (0..).map(|word| EventLabel::Operand(operand_index, word)).zip(registers.read_operand(operand, 32)),
        );
    }
    values
}
