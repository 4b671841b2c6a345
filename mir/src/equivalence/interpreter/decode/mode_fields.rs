//! The fields of the MODE register, and their values on entry to a function.

use crate::semantics::Operation;
use crate::target::Subtarget;
use crate::{FloatMode, Function};

// The fields of MODE. In ROUND and DENORM, the low two bits are for f32 and the high two for f16 and f64.
pub(crate) const ROUND: u32 = 0xf;
pub(crate) const DENORM: u32 = 0xf0;
const DENORM_F32: u32 = 0x30;
const DENORM_F64_F16: u32 = 0xc0;
const DX10_CLAMP: u32 = 1 << 8;
const IEEE: u32 = 1 << 9;
pub(crate) const FLOAT_CONTROLS: u32 = ROUND | DENORM | DX10_CLAMP | IEEE;

/// The value of MODE on entry, according to the function's attributes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct EntryMode {
    /// The value with which the instructions were decoded.
    pub value: u32,
    /// The bits that come from the `mode` input instead of `value`.
    pub input_bits: u32,
}

impl EntryMode {
    pub fn new(func: &Function) -> EntryMode {
        let (info, mode) = (&func.info, func.info.mode);
        let has_clamp_and_ieee = func.subtarget.has_ieee_mode();
        let controls = [
            mode.f32_input_denormals,
            mode.f32_output_denormals,
            mode.f64_f16_input_denormals,
            mode.f64_f16_output_denormals,
            mode.dx10_clamp && has_clamp_and_ieee,
            mode.ieee && has_clamp_and_ieee,
        ];
        let value = controls.into_iter().zip(DENORM.trailing_zeros()..).map(|(is_on, bit)| u32::from(is_on) << bit);
        let dynamic_fields = [
            (info.dynamic_denormals.f32, DENORM_F32),
            (info.dynamic_denormals.f64_f16, DENORM_F64_F16),
            (!info.is_entry && info.has_keyword_attribute("strictfp"), ROUND),
        ];
        let dynamic_bits: u32 = dynamic_fields.into_iter().filter_map(|(is_set, bits)| is_set.then_some(bits)).sum();
        EntryMode { value: value.sum(), input_bits: dynamic_bits | !FLOAT_CONTROLS }
    }
}

/// Decodes all float controls except the rounding mode.
fn decode_float_mode(mode: u32) -> FloatMode {
    let is_set = |bit: u32| mode >> bit & 1 != 0;
    FloatMode {
        f32_input_denormals: is_set(4),
        f32_output_denormals: is_set(5),
        f64_f16_input_denormals: is_set(6),
        f64_f16_output_denormals: is_set(7),
        dx10_clamp: mode & DX10_CLAMP != 0,
        ieee: mode & IEEE != 0,
    }
}

/// Returns `operation` under the value `mode` of MODE.
pub(crate) fn apply_float_mode(operation: &Operation, mode: u32, subtarget: &Subtarget) -> Operation {
    let mode = match decode_float_mode(mode) {
        // A generic opcode determines how signaling NaNs are handled.
        mode if operation.is_generic => FloatMode { ieee: operation.mode.ieee, ..mode },
        mode => mode.specialize_for_op(operation.op, subtarget),
    };
    Operation { mode, ..*operation }
}

/// Returns the offset of the two bits of MODE that select the rounding of `operation`.
pub(crate) fn get_rounding_offset(operation: &Operation) -> u32 {
    if operation.result_bits == 32 { 0 } else { 2 }
}
