//! The contents of physical registers, which are created on first access.

use rustc_hash::FxHashMap;

use super::input_source::InputSource;
use crate::equivalence::interpreter::decode::storage::{RegisterKind, classify_phys_reg};
use crate::equivalence::interpreter::dword_regs::is_clobbered_by_call;
use crate::equivalence::interpreter::inputs::Input;
use crate::equivalence::interpreter::word::{LaneMask, Shadow, Word, insert_bits, make_word_mask};
use crate::target::{PhysReg, RegMask, feature, reg};
use crate::{CallingConv, Function};

/// Per-lane definedness of a physical VGPR, which is more precise than its [`Shadow`].
#[derive(Clone, Copy, Default)]
struct LaneDefinedness {
    /// The lanes in which the low half is fully defined, and those in which the high half is.
    defined_lanes: [u64; 2],
    /// The lanes and the undefined bits of the last write.
    last_write: (u64, u32),
}

/// The bits of the low and the high half of a word.
const HALF_MASKS: [u32; 2] = [0xffff, 0xffff_0000];

impl LaneDefinedness {
    /// Returns a more precise `shadow` for a read of the bits in `mask`, which is a word or a half, in `lanes`.
    fn refine_shadow(self, mut shadow: Shadow, mask: u32, lanes: u64) -> Shadow {
        let iter_read_halves = || HALF_MASKS.into_iter().zip(self.defined_lanes).filter(|(half, _)| half & mask != 0);
        let defined = iter_read_halves().fold(u64::MAX, |all, (_, defined)| all & defined);
        if lanes & !defined == 0 {
            return Shadow { undefined_bits: 0, undefined_lanes: !defined, ..shadow };
        }
        if let (latest_lanes, bits) = self.last_write
            && lanes & !latest_lanes == 0
        {
            shadow = Shadow { undefined_bits: bits, undefined_lanes: shadow.undefined_lanes | !latest_lanes, ..shadow };
        }
        match iter_read_halves().find(|(_, defined)| lanes & !defined == 0) {
            Some((half, defined)) => {
                let bits = if shadow.undefined_lanes & lanes != 0 { u32::MAX } else { shadow.undefined_bits };
                Shadow {
                    undefined_bits: bits & !half,
                    undefined_lanes: shadow.undefined_lanes & !lanes | !defined,
                    ..shadow
                }
            }
            None if shadow.undefined_bits & mask == mask => {
                Shadow { undefined_bits: 0, undefined_lanes: !defined, ..shadow }
            }
            None => Shadow { undefined_lanes: shadow.undefined_lanes & !defined, ..shadow },
        }
    }
}

pub(super) struct PhysicalRegisters<'a> {
    func: &'a Function,
    inputs: &'a InputSource<'a>,
    all_lanes: u64,
    /// The 32-bit registers that have been accessed.
    words: FxHashMap<PhysReg, Word>,
    lane_definedness: FxHashMap<PhysReg, LaneDefinedness>,
    /// The register masks of the calls so far. `None` preserves no register.
    call_reg_masks: Vec<Option<RegMask>>,
}

impl<'a> PhysicalRegisters<'a> {
    pub fn new(func: &'a Function, inputs: &'a InputSource<'a>, exec: u64) -> Self {
        let mut words = FxHashMap::default();
        words.insert(reg::EXEC_LO, Word::new_uniform(exec as u32));
        words.insert(reg::EXEC_HI, Word::new_uniform((exec >> 32) as u32));
        let (lane_definedness, call_reg_masks) = Default::default();
        Self { func, inputs, all_lanes: inputs.all_lanes(), words, lane_definedness, call_reg_masks }
    }

    pub fn read_exec(&mut self) -> LaneMask {
        let halves = [reg::EXEC_LO, reg::EXEC_HI].map(|half| self.get_phys_reg_word(half, false));
        LaneMask::from_words(&halves).restrict_to_lanes(self.all_lanes)
    }

    pub fn write_scc(&mut self, word: Word) {
        self.words.insert(reg::SCC, word);
    }

    /// Returns the 32-bit register `reg`, for a use of the bits in `mask` in `lanes`.
    pub fn read_phys_reg(&mut self, reg: PhysReg, mask: u32, lanes: u64) -> Word {
        let mut word = self.get_phys_reg_word(reg, true);
        if word.shadow.get_any_undefined_lanes() & lanes != 0
            && let Some(definedness) = self.lane_definedness.get(&reg)
        {
            word.shadow = definedness.refine_shadow(word.shadow, mask, lanes);
        }
        word
    }

    fn get_phys_reg_word(&mut self, reg: PhysReg, is_read: bool) -> Word {
        if let Some(word) = self.words.get(&reg) {
            return word.clone();
        }
        if self.call_reg_masks.iter().any(|&mask| is_clobbered_by_call(self.func, reg, mask)) {
            return Word::new_undefined(self.inputs.generator.generate_undef_bits(reg.get_position() as u64));
        }
        let input = Input::Register(reg);
        let mut word = match (classify_phys_reg(reg), self.get_kernel_entry_value(reg)) {
            _ if reg == reg::SGPR_NULL || reg == reg::SGPR_NULL_HI => return Word::new_uniform(0),
            (_, Some(word)) => word,
            (RegisterKind::Scalar, _) => {
                Word::new_uniform(self.inputs.get_lane_input(input, 0) & if reg == reg::SCC { 1 } else { u32::MAX })
            }
            _ => self.inputs.get_per_lane_input(input),
        };
        if is_read {
            word = self.inputs.track_input(input, word);
            self.words.insert(reg, word.clone());
        }
        word
    }

    /// Returns the value of `reg` on entry to a kernel, if it is a live-in: a pointer that aliases no other, or a small
    /// work-item or workgroup ID.
    fn get_kernel_entry_value(&self, reg: PhysReg) -> Option<Word> {
        let func = self.func;
        if func.info.calling_conv != CallingConv::Kernel
            || self.inputs.get_explicit_value(Input::Register(reg)).is_some()
        {
            return None;
        }
        let live_ins = func.get_block(func.get_entry_block()?).live_ins();
        let super_reg = live_ins.iter().map(|live_in| live_in.reg).find(|live_in| live_in.covers_reg(reg))?;
        let (generate_bits, reg_index) = (
            |lane: usize| self.inputs.generator.generate_undef_bits((reg.get_position() << 6 | lane) as u64),
            reg.get_position() as u32,
        );
        Some(match classify_phys_reg(reg) {
            RegisterKind::Scalar if super_reg == reg => Word::new_uniform(generate_bits(0) >> 30),
            RegisterKind::Scalar => Word::new_uniform(if super_reg.get_units().start == reg.get_units().start {
                reg_index << 20
            } else {
                0x7f
            }),
            _ => {
                let fields = if func.subtarget.has_feature(feature::PACKED_TID) { 0x10_1c07 } else { 7 };
                let get_workitem_id = |lane| generate_bits(lane) & fields;
                if self.inputs.generator.has_uniform_lanes {
                    Word::new_uniform(get_workitem_id(0))
                } else {
                    Word::from_fn(self.all_lanes, get_workitem_id)
                }
            }
        })
    }

    /// Makes every register undefined that a call with `mask` does not preserve. A callee preserves the inactive lanes of a
    /// vector register, in which the register allocator keeps the values of another branch.
    pub fn apply_call_clobbers(&mut self, mask: Option<RegMask>, exec: u64) {
        let clobbered_regs = self.words.keys().copied().filter(|&reg| is_clobbered_by_call(self.func, reg, mask));
        for reg in clobbered_regs.collect::<Vec<_>>() {
            if exec != self.all_lanes && classify_phys_reg(reg) == RegisterKind::Vector {
                let word = Word::new_undefined(self.inputs.generator.generate_undef_bits(reg.get_position() as u64));
                self.write_phys_reg(reg, 0, 32, word, exec);
            } else {
                self.words.remove(&reg);
                self.lane_definedness.remove(&reg);
            }
        }
        if !self.call_reg_masks.contains(&mask) {
            self.call_reg_masks.push(mask);
        }
    }

    /// Writes the `width` bits at bit `offset` of the 32-bit register `reg`. `width` is 16 or 32.
    pub fn write_phys_reg(&mut self, reg: PhysReg, offset: u32, width: u32, mut word: Word, lanes: u64) {
        let written_shadow = word.shadow;
        if width < 32 {
            let mut full_value = [self.get_phys_reg_word(reg, false)];
            insert_bits(&mut full_value, offset, width, &[word]);
            [word] = full_value;
        }
        let is_partial = self.all_lanes & !lanes != 0;
        if classify_phys_reg(reg) == RegisterKind::Vector && (is_partial || word.shadow.get_any_undefined_lanes() != 0)
        {
            let old = self.get_phys_reg_word(reg, false);
            let definedness = self.lane_definedness.entry(reg).or_default();
            for (defined, half) in definedness.defined_lanes.iter_mut().zip(HALF_MASKS) {
                *defined |= old.shadow.get_defined_lanes(half);
                if half & make_word_mask(width) << offset != 0 {
                    *defined = *defined & !lanes | written_shadow.get_defined_lanes(half >> offset) & lanes;
                }
            }
            definedness.last_write = (lanes, word.shadow.undefined_bits);
            if is_partial {
                word = word.blend_lanes(&old, lanes, u32::MAX);
            }
        }
        if reg != reg::SGPR_NULL && reg != reg::SGPR_NULL_HI {
            self.words.insert(reg, word);
        }
    }
}
