//! The inputs of a run. An input that is not set explicitly is a function of the seed.

use std::fmt;
use std::hash::Hash;
use std::str::FromStr;

use super::dword_regs::iter_dword_regs;
use super::hash::mix_bits;
use crate::target::PhysReg;

/// An address space of the interpreter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum MemorySpace {
    /// The memory that flat, global, buffer and scalar instructions access.
    Global,
    /// The local data share.
    Local,
    /// Scratch memory, which is separate for each lane.
    Private,
}

impl MemorySpace {
    /// Returns the name that messages and the command line use.
    pub fn as_str(self) -> &'static str {
        ["global", "local", "private"][self as usize]
    }
}

/// A 32-bit input of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// The value of a register on entry: `vgpr0`.
    Register(PhysReg),
    /// The word at an address: `global:0x1000`.
    Memory(MemorySpace, u64),
    /// A word of the results of a call or other effect: the number of preceding effects, and the word index, as in
    /// `result:2:0`.
    EffectResult(u32, u32),
}

impl Input {
    pub(super) fn compute_hash_key(self) -> u64 {
        match self {
            Input::Register(reg) => mix_bits(reg.get_position() as u64),
            Input::Memory(space, address) => mix_bits(address) ^ (space as u64 + 1) << 56,
            Input::EffectResult(effect, word) => mix_bits(u64::from(effect) << 32 | u64::from(word) | 1 << 63),
        }
    }
}

impl fmt::Display for Input {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Input::Register(reg) => write!(formatter, "{reg}"),
            Input::Memory(space, address) => write!(formatter, "{}:{address:#x}", space.as_str()),
            Input::EffectResult(effect, word) => write!(formatter, "result:{effect}:{word}"),
        }
    }
}

impl FromStr for Input {
    type Err = String;

    /// Parses the format of `Display`. A register may be a tuple, and may have a `$` prefix.
    fn from_str(text: &str) -> Result<Input, String> {
        let parsed = match text.split_once(':') {
            None => PhysReg::from_name(text.trim_start_matches('$'))
                .filter(|&reg| reg != PhysReg::NONE)
                .map(Input::Register),
            Some(("result", rest)) => rest
                .split_once(':')
                .and_then(|(effect, word)| Some(Input::EffectResult(effect.parse().ok()?, word.parse().ok()?))),
            Some((name, address)) => {
                let space = [MemorySpace::Global, MemorySpace::Local, MemorySpace::Private]
                    .into_iter()
                    .find(|space| space.as_str() == name);
                let hex = address.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16));
                space
                    .zip(hex.unwrap_or_else(|| address.parse()).ok())
                    .map(|(space, address)| Input::Memory(space, address))
            }
        };
        parsed.ok_or_else(|| {
            let expected = "a register, global:ADDRESS, local:ADDRESS, private:ADDRESS or result:N:N";
            format!("invalid input '{text}': expected {expected}")
        })
    }
}

/// The inputs of one run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    /// Determines the inputs that are not set explicitly, their distribution, and the values of undefined bits.
    pub seed: u64,
    /// The initial EXEC mask. Bits beyond the wave size are ignored.
    pub exec: Option<u64>,
    /// Constants at or near which some generated inputs lie.
    pub constants: Vec<u32>,
    /// Inputs with their values for lanes 0, 1 and so on, repeated cyclically. A uniform input takes the first value.
    pub explicit_values: Vec<(Input, Vec<u32>)>,
}

impl Inputs {
    /// Returns inputs that are all generated from `seed`.
    pub fn from_seed(seed: u64) -> Inputs {
        Inputs { seed, ..Inputs::default() }
    }

    /// Sets the per-lane values of `input`. Empty `values` make it a generated input again.
    pub fn set_input(&mut self, input: Input, values: Vec<u32>) {
        self.explicit_values.retain(|entry| entry.0 != input);
        self.explicit_values.extend((!values.is_empty()).then_some((input, values)));
    }

    /// Sets the per-lane values of `reg`, which has at most 128 bits.
    pub fn set_register(&mut self, reg: PhysReg, values: &[u128]) {
        for (dword_reg, index) in iter_dword_regs(reg).zip(0..) {
            self.set_input(
                Input::Register(dword_reg),
                values.iter().map(|value| value.unbounded_shr(32 * index) as u32).collect(),
            );
        }
    }

    /// Sets consecutive words of memory. `address` must be a multiple of 4.
    pub fn set_memory(&mut self, space: MemorySpace, address: u64, words: &[u32]) {
        for (&word, index) in words.iter().zip(0..) {
            self.set_input(Input::Memory(space, address.wrapping_add(4 * index)), vec![word]);
        }
    }

    /// Returns the initial EXEC mask. A generated mask has at least one active lane.
    pub fn compute_active_lanes(&self, lane_count: u32) -> u64 {
        let (all_lanes, random) = (u64::MAX >> (64 - lane_count), mix_bits(!self.seed));
        let single_lane = 1 << (random % u64::from(lane_count));
        let generated_mask = match mix_bits(random) % 8 {
            _ if self.seed == 0 => all_lanes,
            0 | 1 => random | single_lane,
            2 => !(single_lane - 1),
            3 if has_uniform_lanes(self.seed) => single_lane,
            _ => all_lanes,
        };
        self.exec.unwrap_or(generated_mask) & all_lanes
    }
}

/// Returns true if `seed` gives all lanes the same inputs, as code that copies them to SGPRs assumes.
pub(super) fn has_uniform_lanes(seed: u64) -> bool {
    seed % 5 == 3
}
