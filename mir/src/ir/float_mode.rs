//! The floating-point modes that a function's instructions may execute under.

use super::{FloatMode, Function, Instr, Operand};
use crate::target::{Flag, op};

/// The mnemonics that write the MODE register.
const MODE_MNEMONICS: [&str; 3] = ["s_setreg", "s_round_mode", "s_denorm_mode"];

impl Instr<'_> {
    /// Returns true if the instruction may write the MODE register without having a def of it.
    #[inline]
    pub(super) fn writes_mode_implicitly(self) -> bool {
        match self.opcode() {
            op::G_SET_FPENV | op::G_RESET_FPENV | op::G_SET_FPMODE | op::G_RESET_FPMODE | op::G_SET_ROUNDING => true,
            op::G_INTRINSIC_W_SIDE_EFFECTS => self.get_intrinsic_name() == Some("llvm.amdgcn.s.setreg"),
            op::INLINEASM | op::INLINEASM_BR => self.operands().first().is_some_and(|operand| {
                let Operand::Symbol { text, .. } = *operand else { return false };
                let text = self.func.get_string(text).to_ascii_lowercase();
                MODE_MNEMONICS.iter().any(|mnemonic| text.contains(mnemonic))
            }),
            // Only a `strictfp` function may call a function that changes the mode.
            opcode => opcode.has_property(Flag::Call) && self.func.info.has_keyword_attribute("strictfp"),
        }
    }
}

impl Function {
    /// Returns true if an instruction of the function may change the MODE register.
    #[inline]
    pub fn may_write_mode(&self) -> bool {
        self.summary.has_mode_writes
    }

    /// Returns true if every instruction rounds to nearest and runs under the function's initial mode, whose denormal
    /// controls may still be dynamic.
    pub fn has_constant_float_mode(&self) -> bool {
        !self.may_write_mode() && !self.info.has_keyword_attribute("strictfp")
    }

    /// Returns each mode that an instruction may run under, or `None` if the mode is not constant. Every rewrite that
    /// depends on the mode must be valid for all of them.
    pub fn get_possible_float_modes(&self) -> Option<impl Iterator<Item = FloatMode> + Clone + use<>> {
        let (initial, dynamic) = (self.info.mode, self.info.dynamic_denormals);
        let toggled_bits = (u8::from(dynamic.f32) * 0b0011) | (u8::from(dynamic.f64_f16) * 0b1100);
        let modes =
            (0..=toggled_bits).filter(move |toggles| toggles & !toggled_bits == 0).map(move |toggles| FloatMode {
                f32_input_denormals: initial.f32_input_denormals ^ (toggles & 1 != 0),
                f32_output_denormals: initial.f32_output_denormals ^ (toggles & 2 != 0),
                f64_f16_input_denormals: initial.f64_f16_input_denormals ^ (toggles & 4 != 0),
                f64_f16_output_denormals: initial.f64_f16_output_denormals ^ (toggles & 8 != 0),
                ..initial
            });
        self.has_constant_float_mode().then_some(modes)
    }
}
