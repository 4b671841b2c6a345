//! Reads and writes of operands, under the current EXEC mask.

use smallvec::SmallVec;

use super::input_source::InputSource;
use super::physical_registers::PhysicalRegisters;
use super::register_access::RegisterAccess;
use super::step_counter::StepCounter;
use super::virtual_registers::VirtualRegisters;
use crate::equivalence::interpreter::decode::immediates::evaluate_constant_operand;
use crate::equivalence::interpreter::decode::program::Program;
use crate::equivalence::interpreter::decode::slots::SourceSlot;
use crate::equivalence::interpreter::decode::storage::{RegisterKind, RegisterStorage};
use crate::equivalence::interpreter::dword_regs::{get_half_offset, iter_dword_regs};
use crate::equivalence::interpreter::generator::InputGenerator;
use crate::equivalence::interpreter::run::{RunOptions, SccCopySemantics};
use crate::equivalence::interpreter::word::{
    LaneMask, Shadow, Value, Word, build_words, extract_bits, insert_bits, make_constant, make_word_mask,
};
use crate::target::{PhysReg, RegMask, reg};
use crate::{Function, Operand, Reg, RegFlags, RegOperand};

pub(crate) struct RegisterFile<'a> {
    pub func: &'a Function,
    /// Indexed by virtual register.
    pub storage: &'a [RegisterStorage],
    frame_addresses: &'a [u32],
    generator: &'a InputGenerator<'a>,
    steps: &'a StepCounter,
    pub models_poison: bool,
    pub scc_copy: SccCopySemantics,
    /// The lanes that the wave has.
    pub all_lanes: u64,
    /// The active lanes. An instruction that executes in other lanes overrides this temporarily.
    pub exec: u64,
    /// Whether EXEC has undefined bits.
    pub is_exec_undefined: bool,
    pub virtual_regs: VirtualRegisters<'a>,
    physical_regs: PhysicalRegisters<'a>,
}

impl<'a> RegisterFile<'a> {
    pub fn new(
        program: &'a Program<'a>,
        options: &RunOptions,
        inputs: &'a InputSource<'a>,
        steps: &'a StepCounter,
        exec: u64,
    ) -> Self {
        Self {
            func: program.func,
            storage: &program.storage,
            frame_addresses: &program.frame_addresses,
            generator: &inputs.generator,
            steps,
            models_poison: options.models_poison,
            scc_copy: options.scc_copy.unwrap_or_else(|| SccCopySemantics::infer_from_stage(program.func)),
            all_lanes: inputs.all_lanes(),
            exec,
            is_exec_undefined: false,
            virtual_regs: VirtualRegisters::new(program.cell_count, inputs),
            physical_regs: PhysicalRegisters::new(program.func, inputs, exec),
        }
    }

    /// Returns the value of `operand` in the active lanes. Each lane reads its own value, even from an SGPR.
    pub fn read_register_per_lane(&mut self, operand: RegOperand) -> Value {
        let mut value = self.read_lanes(operand, self.exec);
        let bits = self.get_operand_bits(operand);
        for (word, index) in value.iter_mut().zip(0..) {
            self.simplify_shadow(word, make_word_mask(bits - 32 * index));
        }
        value
    }

    /// If every active lane of `word` is undefined, marks its bits undefined instead of its lanes. Undefined bits,
    /// unlike undefined lanes, do not propagate to the bits that they are packed with.
    #[inline]
    fn simplify_shadow(&self, word: &mut Word, width_mask: u32) {
        if self.exec != 0 && self.exec & !word.shadow.undefined_lanes == 0 {
            word.shadow = Shadow { undefined_bits: width_mask, undefined_lanes: 0, ..word.shadow };
        }
    }

    /// Returns the value of `operand` for an instruction that may read an SGPR from any active lane.
    pub fn read_register(&mut self, operand: RegOperand) -> Value {
        let mut value = self.read_register_per_lane(operand);
        if self.get_register_kind(operand.reg) == RegisterKind::Scalar {
            value.iter_mut().for_each(|word| self.poison_if_divergent(word));
        }
        value
    }

    /// Makes `word`, the value of an SGPR, poison if it is not uniform.
    #[inline]
    fn poison_if_divergent(&self, word: &mut Word) {
        if self.models_poison && !word.is_uniform_in_lanes(self.all_lanes) {
            word.shadow.undefined_lanes = u64::MAX;
        }
    }

    /// Returns the word in `slot`, with the semantics of [`read_register`](Self::read_register).
    #[inline]
    pub fn read_slot(&mut self, slot: SourceSlot) -> Word {
        let (index, is_assumed_uniform) = match slot {
            SourceSlot::Constant(value) => return Word::new_uniform(value),
            SourceSlot::Cell { index, is_assumed_uniform } => (index, is_assumed_uniform),
        };
        let mut word = self.virtual_regs.read_cell(index, u32::MAX, self.exec);
        self.simplify_shadow(&mut word, u32::MAX);
        if is_assumed_uniform {
            self.poison_if_divergent(&mut word);
        }
        word
    }

    /// Copies `sources` to the cells of `target`, in `lanes`.
    pub fn copy_slots(&mut self, sources: &[SourceSlot], target: RegisterStorage, lanes: u64) {
        for (&slot, index) in sources.iter().zip(0..) {
            let word = self.read_slot(slot);
            self.virtual_regs.write_cell(target, index, word, lanes);
        }
    }

    /// Returns the value of `operand` in `lanes`, which need not be active.
    pub fn read_lanes(&mut self, operand: RegOperand, lanes: u64) -> Value {
        let bits = self.get_operand_bits(operand);
        match operand.reg {
            _ if operand.has_flags(RegFlags::UNDEF) => self.generate_undef(bits),
            Reg::Virtual(vreg) => {
                self.virtual_regs.read_cells(self.storage[vreg.index()], operand.sub.get_bit_offset(), bits, lanes)
            }
            Reg::Physical(PhysReg::NONE) => make_constant(0, 32),
            Reg::Physical(reg) if bits == 32 && reg.get_units().len() == 2 => {
                SmallVec::from([self.physical_regs.read_phys_reg(reg, u32::MAX, lanes)])
            }
            Reg::Physical(reg) => {
                let mask = if bits == 16 { 0xffff << get_half_offset(reg) } else { u32::MAX };
                let words: Value =
                    iter_dword_regs(reg).map(|word| self.physical_regs.read_phys_reg(word, mask, lanes)).collect();
                if bits.is_multiple_of(32) { words } else { extract_bits(&words, get_half_offset(reg), bits) }
            }
        }
    }

    /// Returns the value of a source operand of a machine instruction. A non-register operand has `bits` bits.
    pub fn read_operand(&mut self, operand: Operand, bits: u32) -> Value {
        match operand {
            Operand::Reg(reg) if self.get_register_kind(reg.reg) == RegisterKind::Condition => {
                self.read_mask(operand).to_words(self.all_lanes.count_ones())
            }
            Operand::Reg(reg) => self.read_register(reg),
            _ => make_constant(self.evaluate_constant_operand(operand), bits),
        }
    }

    /// Returns the value of a non-register operand.
    pub fn evaluate_constant_operand(&self, operand: Operand) -> u128 {
        evaluate_constant_operand(self.func, self.frame_addresses, operand)
    }

    /// Returns the value of `operand` as a lane mask.
    pub fn read_mask(&mut self, operand: Operand) -> LaneMask {
        match operand.as_reg() {
            Some(reg) if self.get_operand_bits(reg) == 1 => {
                let mask = LaneMask::from_condition(&self.read_lanes(reg, self.exec)[0]);
                LaneMask { undefined: mask.undefined | !self.exec, ..mask }
            }
            _ => LaneMask::from_words(&self.read_operand(operand, 64)),
        }
        .restrict_to_lanes(self.all_lanes)
    }

    /// Writes `value`, which has the width of `operand`. A vector register is written in `lanes`, a scalar one always.
    pub fn write_lanes(&mut self, operand: RegOperand, value: Value, lanes: u64) {
        let bits = self.get_operand_bits(operand);
        match operand.reg {
            Reg::Virtual(vreg) => {
                let (storage, offset) = (self.storage[vreg.index()], operand.sub.get_bit_offset());
                if bits == storage.bits {
                    self.virtual_regs.write_cells(storage, 0, value, lanes);
                } else if (offset | bits).is_multiple_of(32) {
                    self.virtual_regs.write_cells(storage, offset / 32, value, lanes);
                } else {
                    let mut full_value = self.virtual_regs.read_cells(storage, 0, storage.bits, lanes);
                    insert_bits(&mut full_value, offset, bits, &value);
                    self.virtual_regs.write_cells(storage, 0, full_value, lanes);
                }
            }
            Reg::Physical(reg) => {
                for (dword_reg, word) in iter_dword_regs(reg).zip(value) {
                    let (offset, width) =
                        if dword_reg != reg && bits == 16 { (get_half_offset(reg), 16) } else { (0, 32) };
                    self.physical_regs.write_phys_reg(dword_reg, offset, width, word, lanes);
                    if dword_reg == reg::EXEC_LO || dword_reg == reg::EXEC_HI {
                        let exec = self.physical_regs.read_exec();
                        (self.exec, self.is_exec_undefined) = (exec.bits, exec.undefined != 0);
                    }
                }
            }
        }
    }

    pub fn set_exec(&mut self, mask: LaneMask) {
        self.write_mask(self.func.subtarget.get_exec().into(), LaneMask { taint: 0, ..mask });
    }

    /// Writes `mask` to a scalar register, or its active bits to a condition register.
    pub fn write_mask(&mut self, operand: RegOperand, mask: LaneMask) {
        let value = match self.get_operand_bits(operand) {
            1 => SmallVec::from([mask.to_condition(self.exec)]),
            bits => mask.to_words(bits),
        };
        self.write_lanes(operand, value, self.exec);
    }

    pub fn clobber_def(&mut self, def: RegOperand) {
        if def.reg == reg::SCC.into() {
            self.physical_regs.write_scc(Word::new_partially_undefined(
                self.generator.generate_undef_bits(self.steps.get_count() << 8),
                1,
            ));
        } else {
            self.write_lanes(def, self.generate_undef(self.get_operand_bits(def)), self.exec);
        }
    }

    pub fn read_all_lanes(&mut self, operand: Operand) -> Value {
        match operand.as_reg() {
            Some(reg) => self.read_lanes(reg, self.all_lanes),
            None => self.read_operand(operand, 32),
        }
    }

    /// Returns an undefined value of `bits` bits.
    pub fn generate_undef(&self, bits: u32) -> Value {
        let generate_bits =
            |index: u32| self.generator.generate_undef_bits(self.steps.get_count() << 8 ^ u64::from(index));
        build_words(bits, |index| {
            Word::new_partially_undefined(generate_bits(index), make_word_mask(bits - 32 * index))
        })
    }

    /// Makes every physical register undefined that a call with `mask` does not preserve.
    pub fn apply_call_clobbers(&mut self, mask: Option<RegMask>) {
        self.physical_regs.apply_call_clobbers(mask, self.exec);
    }
}
