//! Operands that are resolved at decode time.
//!
//! Most instructions read and write full dwords of virtual registers. Those operands index their cells directly.

use smallvec::SmallVec;

use super::immediates::get_encoded_immediate;
use super::storage::{RegisterKind, RegisterStorage};
use crate::semantics::{Alu, FlagOutput, Op, Source, SourceField, UnusedBits, get_constant_bits};
use crate::target::{Flag, PhysReg, op, reg};
use crate::{Function, Instr, Operand, RegFlags, RegOperand};

/// The location of one word of a source.
#[derive(Clone, Copy, Debug)]
pub(crate) enum SourceSlot {
    /// A cell. `is_assumed_uniform` is set if it belongs to an SGPR that the instruction may read from any lane.
    Cell {
        index: u32,
        is_assumed_uniform: bool,
    },
    Constant(u32),
}

/// The words of a source.
pub(crate) type SourceSlots = SmallVec<SourceSlot, 2>;

/// An instruction that copies unmodified words to a full virtual register.
#[derive(Debug)]
pub(crate) struct DecodedMove {
    pub target: RegisterStorage,
    pub sources: SourceSlots,
}

/// An [`Alu`] with all properties of its instruction that do not depend on values.
#[derive(Debug)]
pub(crate) struct DecodedAlu {
    pub alu: Alu,
    /// The slots of each source, if it has one element and no modifiers other than `neg` and `abs`.
    pub slots: [Option<SourceSlots>; 3],
    /// The storage of the result, if it is a full virtual register.
    pub target: Option<RegisterStorage>,
    /// The flag, unless it is dead.
    pub flag: Option<FlagOutput>,
    /// Whether the flag is also written to EXEC.
    pub sets_exec: bool,
    /// The register that receives a copy of EXEC in the SAVEEXEC and WREXEC forms.
    pub saved_exec_def: Option<RegOperand>,
    /// The other defs, which become undefined.
    pub clobbered_defs: SmallVec<RegOperand, 1>,
}

/// Resolves operands to the cells of their virtual registers.
pub(super) struct SlotResolver<'a> {
    pub func: &'a Function,
    /// Indexed by virtual register.
    pub storage: &'a [RegisterStorage],
}

impl SlotResolver<'_> {
    /// Returns the storage of `operand` if it is a virtual register with a class and a size in full dwords.
    fn get_dword_storage(&self, operand: RegOperand) -> Option<RegisterStorage> {
        let vreg = operand.reg.as_vreg().filter(|&vreg| self.func.get_reg_class(vreg).is_some())?;
        let storage = self.storage[vreg.index()];
        let type_matches_storage = self.func.get_type(vreg).is_none_or(|ty| ty.get_bit_width() == storage.bits);
        (type_matches_storage && storage.bits.is_multiple_of(32)).then_some(storage)
    }

    fn get_def_storage(&self, operand: RegOperand, bits: Option<u32>) -> Option<RegisterStorage> {
        self.get_dword_storage(operand)
            .filter(|storage| operand.sub.is_none() && bits.is_none_or(|bits| bits == storage.bits))
    }

    /// Returns the slots of `operand`, if it is a constant or consists of exactly `bits` bits in full cells.
    fn resolve_slots(&self, operand: Operand, bits: u32, assumes_uniform: bool) -> Option<SourceSlots> {
        let Operand::Reg(reg) = operand else {
            let value = get_constant_bits(self.func, operand)?;
            return Some(
                (0..bits / 32).map(|word| SourceSlot::Constant(value.unbounded_shr(32 * word) as u32)).collect(),
            );
        };
        let storage = self.get_dword_storage(reg).filter(|_| !reg.has_flags(RegFlags::UNDEF))?;
        let (offset, operand_bits) =
            if reg.sub.is_none() { (0, storage.bits) } else { (reg.sub.get_bit_offset(), reg.sub.get_bit_width()) };
        let fits = operand_bits == bits && (offset | bits).is_multiple_of(32) && offset + bits <= storage.bits;
        let is_assumed_uniform = assumes_uniform && storage.kind == RegisterKind::Scalar;
        let make_cell_slot = |word: u32| SourceSlot::Cell { index: storage.first_cell + word, is_assumed_uniform };
        fits.then(|| (offset / 32..(offset + bits) / 32).map(make_cell_slot).collect())
    }

    /// Returns the slots that a copy from `source` to `target` reads, unless the copy converts between register kinds.
    pub fn resolve_copy_slots(&self, target: RegisterStorage, source: RegOperand, bits: u32) -> Option<SourceSlots> {
        let is_direct_copy = match target.kind {
            RegisterKind::Scalar => self.get_dword_storage(source)?.kind == RegisterKind::Scalar,
            kind => kind == RegisterKind::Vector,
        };
        self.resolve_slots(source.into(), bits, target.kind != RegisterKind::Scalar).filter(|_| is_direct_copy)
    }

    /// Decodes a `COPY` or `REG_SEQUENCE` as a [`DecodedMove`].
    pub fn decode_copy(&self, instr: Instr) -> Option<DecodedMove> {
        let target = self.get_def_storage(instr.get_dst()?, None).filter(|_| self.func.is_ssa())?;
        let sources = match instr.opcode() {
            op::COPY => self.resolve_copy_slots(target, instr.get_reg(1)?, target.bits)?,
            op::REG_SEQUENCE => {
                let mut words: SmallVec<_, 4> = SmallVec::from_elem(None, target.bits as usize / 32);
                for (_, source, sub) in instr.iter_reg_sequence_inputs() {
                    let slots = self
                        .resolve_copy_slots(target, source, sub.get_bit_width())
                        .filter(|_| sub.get_bit_offset() % 32 == 0)?;
                    for (slot, index) in slots.into_iter().zip(sub.get_bit_offset() as usize / 32..) {
                        *words.get_mut(index)? = Some(slot);
                    }
                }
                words.into_iter().collect::<Option<_>>()?
            }
            _ => return None,
        };
        Some(DecodedMove { target, sources })
    }

    pub fn decode_alu(&self, instr: Instr, mut alu: Alu) -> DecodedAlu {
        for source in alu.sources.iter_mut().filter(|source| source.operand.as_imm().is_some()) {
            source.operand =
                source.index.and_then(|index| get_encoded_immediate(instr, index)).unwrap_or(source.operand);
        }
        let is_simple = alu.element_count == 1 && !instr.opcode().has_any_property(&[Flag::Generic, Flag::Dpp]);
        let resolve_source = |source: &Source| {
            let is_full_width =
                SourceField { abs: false, neg: false, ..source.get_field(0) } == SourceField::from_width(source.bits);
            let is_dword_source =
                is_simple && is_full_width && source.condition.is_none() && source.bits.is_multiple_of(32);
            self.resolve_slots(source.operand, source.bits, true).filter(|_| is_dword_source)
        };
        let slots = [0, 1, 2].map(|index| alu.sources.get(index).and_then(resolve_source));
        let full_result = alu
            .result
            .filter(|destination| destination.unused_bits == UnusedBits::None && !instr.has_property(Flag::Dpp));
        let target = full_result.and_then(|destination| self.get_def_storage(destination.reg, Some(destination.width)));

        let sets_exec =
            alu.get_op().is_compare() && instr.has_property(Flag::Valu) && instr.find_def_index(reg::EXEC).is_some();
        let flag = alu.flag.filter(|output| sets_exec || !output.reg.has_flags(RegFlags::DEAD));
        let writes_exec = alu
            .result
            .is_some_and(|destination| destination.index != 0 && destination.reg.reg.overlaps_reg(reg::EXEC.into()));
        let saved_exec_def = instr.get_dst().filter(|_| writes_exec);
        let written = [
            alu.result.map(|destination| destination.index),
            flag.map(|output| output.index),
            saved_exec_def.map(|_| 0),
        ];
        let is_observable = |def: &RegOperand| def.reg.as_vreg().is_none() || !def.has_flags(RegFlags::DEAD);
        let clobbered_defs =
            iter_other_defs(instr, &written).filter(|def| is_observable(def) && !alu.operation.is_generic).collect();
        DecodedAlu { alu, slots, target, flag, sets_exec, saved_exec_def, clobbered_defs }
    }
}

impl DecodedAlu {
    /// Returns the equivalent [`DecodedMove`], if the instruction only copies its source.
    pub fn as_move(&self) -> Option<DecodedMove> {
        let is_move = self.alu.get_op() == Op::Mov && self.alu.has_no_modifiers() && self.clobbered_defs.is_empty();
        Some(DecodedMove { target: self.target.filter(|_| is_move)?, sources: self.slots[0].clone()? })
    }
}

/// Returns the defs of `instr`, except implicit defs of wave state and those whose operand index is in `written`.
pub(crate) fn iter_other_defs(instr: Instr, written: &[Option<usize>]) -> impl Iterator<Item = RegOperand> {
    let is_declared = move |def: RegOperand| {
        instr.get_desc().iter_implicit_defs().any(|implicit_def| def.reg.overlaps_reg(implicit_def.into()))
    };
    // An implicit def that the descriptor lacks only marks a super-register as live.
    // The descriptor of a class compare with SDWA repeats its result as an implicit def.
    let is_result = move |def: RegOperand| {
        instr.get_dst().is_some_and(|dst| dst.reg.overlaps_reg(def.reg)) && instr.has_property(Flag::Sdwa)
    };
    let is_written = move |def: RegOperand| !def.has_flags(RegFlags::IMPLICIT) || is_declared(def) && !is_result(def);
    let others = instr.iter_regs().filter(|(index, operand)| operand.is_def() && !written.contains(&Some(*index)));
    others.map(|(_, def)| def).filter(move |&def| is_written(def) && !is_wave_state(def))
}

/// Returns true if `operand` is an implicit use or def of EXEC, MODE or FLAT_SCR.
pub(crate) fn is_wave_state(operand: RegOperand) -> bool {
    let is_state = |state: PhysReg| operand.reg.overlaps_reg(state.into());
    operand.has_flags(RegFlags::IMPLICIT) && [reg::EXEC, reg::MODE, reg::FLAT_SCR].into_iter().any(is_state)
}
