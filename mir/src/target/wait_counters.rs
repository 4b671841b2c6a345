//! The counter fields in the immediates of wait instructions.

use super::{Generation, Opcode, Subtarget, feature, op};

/// A field of a wait instruction's immediate. The instruction does not wait for a counter whose field is all ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitCounter {
    /// The name in MIR, such as `Vmcnt`.
    pub name: &'static str,
    /// The bits of the field, which need not be adjacent.
    pub mask: u16,
}

impl WaitCounter {
    /// Returns the count in `immediate`.
    pub fn extract_count(self, immediate: i64) -> u16 {
        self.iter_bits().fold(0, |count, (index, bit)| count | (immediate as u16 >> bit & 1) << index)
    }

    /// Returns `immediate` with `count` in this field, or `None` if it does not fit.
    pub fn insert_count(self, immediate: i64, count: u16) -> Option<i64> {
        let bits = self.iter_bits().fold(0, |bits, (index, bit)| bits | (count >> index & 1) << bit);
        (count <= self.get_max_count()).then_some(immediate & !i64::from(self.mask) | i64::from(bits))
    }

    /// Returns the count for which the instruction does not wait.
    pub fn get_max_count(self) -> u16 {
        self.extract_count(-1)
    }

    /// Iterates over the position of each bit in the count and in the immediate.
    fn iter_bits(self) -> impl Iterator<Item = (usize, u32)> {
        (0..u16::BITS).filter(move |bit| self.mask >> bit & 1 != 0).enumerate()
    }
}

impl Subtarget {
    /// Returns the counters in the immediate of `opcode`, in printing order, if it is a wait instruction that LLVM
    /// prints symbolically.
    pub fn get_wait_counters(&self, opcode: Opcode) -> Option<impl Iterator<Item = WaitCounter> + Clone + use<>> {
        let (names, masks): (&[&str], [u16; 7]) = match opcode {
            op::S_WAITCNT | op::S_WAITCNT_soft => {
                let [vm, export, lgkm] = match self.generation() {
                    Generation::Gfx6 | Generation::Gfx7 | Generation::Gfx8 => [0x000f, 0x0070, 0x0f00],
                    Generation::Gfx9 => [0xc00f, 0x0070, 0x0f00],
                    Generation::Gfx10 => [0xc00f, 0x0070, 0x3f00],
                    _ => [0xfc00, 0x0007, 0x03f0],
                };
                (&["Vmcnt", "Expcnt", "Lgkmcnt"], [vm, export, lgkm, 0, 0, 0, 0])
            }
            op::S_WAITCNT_DEPCTR => {
                let hold = if self.has_feature(feature::GFX10_B_ENCODING) { 0x0080 } else { 0 };
                (
                    &["VaVdst", "VaSdst", "VaSsrc", "HoldCnt", "VmVsrc", "VaVcc", "SaSdst"],
                    [0xf000, 0x0e00, 0x0100, hold, 0x001c, 0x0002, 0x0001],
                )
            }
            op::S_WAIT_LOADCNT_DSCNT if self.generation() >= Generation::Gfx12 => {
                (&["Loadcnt", "Dscnt"], [0x3f00, 0x003f, 0, 0, 0, 0, 0])
            }
            op::S_WAIT_LOADCNT_DSCNT => (&[], [0; 7]),
            _ => return None,
        };
        Some(names.iter().zip(masks).filter(|&(_, mask)| mask != 0).map(|(&name, mask)| WaitCounter { name, mask }))
    }
}
