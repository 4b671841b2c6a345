//! Pseudorandom values for the inputs that are not set explicitly.

use super::hash::mix_bits;
use super::inputs::{Input, Inputs, has_uniform_lanes};

/// A distribution of input values.
#[derive(Clone, Copy)]
enum Distribution {
    /// Counts and indices, which keep loops short.
    Small,
    /// Signed integers of random width.
    RandomWidth,
    Random,
    /// The limits of each integer and floating-point format.
    EdgeValue,
    /// At or near one of [`Inputs::constants`].
    NearConstant,
    /// f32 values in [0, 1), such as color components.
    UnitInterval,
    /// Finite floats of moderate magnitude, often integral.
    Float,
    Double,
    PackedHalves,
}

/// The distributions of a run, indexed by its seed. The length is coprime to 5, the period of uniform seeds.
const DISTRIBUTION_SETS: [&[Distribution]; 12] = {
    use Distribution::*;
    [
        &[Small],
        &[Float],
        &[EdgeValue, EdgeValue, NearConstant],
        &[Random],
        &[Small, RandomWidth, Random, EdgeValue, NearConstant, Float, Double, PackedHalves],
        &[UnitInterval],
        &[Double, Double, Double, EdgeValue],
        &[RandomWidth, Small],
        &[NearConstant, NearConstant, Float, EdgeValue],
        &[PackedHalves, PackedHalves, PackedHalves, EdgeValue],
        &[EdgeValue],
        &[Float, UnitInterval, UnitInterval, Float, UnitInterval, Float, EdgeValue, NearConstant],
    ]
};

#[rustfmt::skip]
const EDGE_VALUES: [u32; 64] = [
    0, 0, 0, 0, 0, 0, 0, 0, 1, 1, 2, !0, !0, !0, !1, 0x8000_0000, 0x8000_0000, 0x8000_0000, 0x7fff_ffff, 0x8000_0001,
    15, 16, 31, 32, 33, 63, 64, 0x7f, 0x80, 0xff, 0x100, 0x7fff, 0x8000, 0xffff, 0x1_0000, 0xffff_8000, 0xffff_ff80,
    0x7f_ffff, 0x80_0000, 0xff_ffff, 0x100_0000, 0x8000_8000, 0x7fff_7fff, 0xffff_0000,
    // f32 values, the high words of f64 values, and pairs of f16 values.
    0x3f80_0000, 0xbf80_0000, 0x3f00_0000, 0x7f80_0000, 0xff80_0000, 0x7fc0_0000, 0x7fa0_0000, 0x7f7f_ffff, 0x4b00_0000,
    0x3ff0_0000, 0xbff0_0000, 0x7ff0_0000, 0xfff0_0000, 0x7ff8_0000, 0x0010_0000,
    0x3c00_bc00, 0x7c00_7c00, 0xfc00_fc00, 0x7e00_7e00, 0x7bff_3c00,
];

/// Generates the inputs that are not set explicitly.
pub(crate) struct InputGenerator<'i> {
    salt: u64,
    distributions: &'static [Distribution],
    constants: &'i [u32],
    pub has_uniform_lanes: bool,
}

impl InputGenerator<'_> {
    pub fn new(inputs: &Inputs) -> InputGenerator<'_> {
        InputGenerator {
            salt: mix_bits(inputs.seed),
            distributions: DISTRIBUTION_SETS[(inputs.seed % DISTRIBUTION_SETS.len() as u64) as usize],
            constants: &inputs.constants,
            has_uniform_lanes: has_uniform_lanes(inputs.seed),
        }
    }

    /// Returns pseudorandom bits for the undefined value identified by `key`.
    pub fn generate_undef_bits(&self, key: u64) -> u32 {
        mix_bits(!self.salt ^ key) as u32
    }

    #[inline]
    pub fn generate_input(&self, input: Input, lane: usize) -> u32 {
        self.generate_value(input.compute_hash_key().wrapping_add(lane as u64))
    }

    /// Returns the value for `key`, drawn from the distributions of this run.
    #[inline]
    pub fn generate_value(&self, key: u64) -> u32 {
        let random = mix_bits(self.salt ^ key);
        let (bits, choice, variant) = (random as u32, (random >> 32) as u16 as usize, (random >> 48) as u8);
        let choose_index = |count: usize| (choice * count) >> 16;
        // One value in four keeps only a few fraction bits, to produce integers and rounding ties.
        let generate_float = |bits: u32, fraction_bits: u32, bias: u32, exponent_range: u32| {
            let cleared_bits = if variant & 3 == 0 { fraction_bits - u32::from(variant >> 2 & 3) } else { 0 };
            (bias - exponent_range / 2 + choose_index(exponent_range as usize) as u32) << fraction_bits
                | (bits & ((1 << fraction_bits) - 1)) >> cleared_bits << cleared_bits
        };
        let (sign, exponent_range) = (bits & 1 << 31, if variant >> 4 < 3 { 64 } else { 12 });
        match self.distributions[((random >> 56) as usize * self.distributions.len()) >> 8] {
            Distribution::Small => (bits & 15) >> (variant & 3),
            Distribution::RandomWidth => ((bits as i32) >> (variant & 31)) as u32,
            Distribution::Random => bits,
            Distribution::NearConstant if !self.constants.is_empty() => {
                let constant = self.constants[choose_index(self.constants.len())];
                let neighbors =
                    [constant.wrapping_add(1), constant.wrapping_sub(1), constant ^ 1 << 31, constant ^ bits >> 9];
                neighbors.get(usize::from(variant & 7)).copied().unwrap_or(constant)
            }
            Distribution::EdgeValue | Distribution::NearConstant => EDGE_VALUES[choose_index(EDGE_VALUES.len())],
            Distribution::UnitInterval => ((bits >> 8) as f32 / (1 << 24) as f32).to_bits(),
            Distribution::Float => sign | generate_float(bits, 23, 128, exponent_range),
            Distribution::Double => sign | generate_float(bits, 20, 1024, 2 * exponent_range),
            Distribution::PackedHalves => {
                bits & 0x8000_8000 | generate_float(bits >> 16, 10, 15, 8) << 16 | generate_float(bits, 10, 16, 16)
            }
        }
    }
}
