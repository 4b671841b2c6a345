//! Derives a [`MachineFunctionInfo`] from the IR function and the stack frame.

use std::sync::Arc;

use super::{CallingConv, DynamicDenormals, FloatMode, MachineFunctionInfo};
use crate::target::{PhysReg, RegFile, Release, reg};

/// The alignment of the stack pointer in bytes. A larger frame alignment requires realignment.
const STACK_ALIGNMENT: u64 = 16;

/// The SGPR that contains the incoming stack pointer in a function that realigns its stack.
const BASE_POINTER_SGPR: usize = 34;

impl MachineFunctionInfo {
    /// The registers that stand for the frame registers until those are assigned. They are always reserved.
    pub(crate) const PLACEHOLDER_REGS: [PhysReg; 3] = [reg::PRIVATE_RSRC_REG, reg::FP_REG, reg::SP_REG];

    /// Creates the information for an IR function, with the floating-point mode that its `attributes` specify.
    pub(crate) fn from_attributes(
        release: Release,
        calling_conv: CallingConv,
        attributes: Arc<str>,
    ) -> MachineFunctionInfo {
        let info = MachineFunctionInfo { calling_conv, attributes, ..Default::default() };
        let get_bool_attribute = |key| info.get_attribute(key).map(|value| value == "true");
        let [f64_f16, f32] = info.find_denormal_modes(release);
        let (f64_f16, f32) = (f64_f16.unwrap_or(["ieee"; 2]), f32.or(f64_f16).unwrap_or(["ieee"; 2]));
        let is_preserved = |mode| !matches!(mode, "preserve-sign" | "positive-zero" | "preservesign" | "positivezero");
        let ([f64_f16_output_denormals, f64_f16_input_denormals], [f32_output_denormals, f32_input_denormals]) =
            (f64_f16.map(is_preserved), f32.map(is_preserved));
        let mode = FloatMode {
            ieee: get_bool_attribute("amdgpu-ieee").unwrap_or(calling_conv != CallingConv::Shader),
            dx10_clamp: get_bool_attribute("amdgpu-dx10-clamp").unwrap_or(true),
            f32_input_denormals,
            f32_output_denormals,
            f64_f16_input_denormals,
            f64_f16_output_denormals,
        };
        let dynamic_denormals =
            DynamicDenormals { f32: f32.contains(&"dynamic"), f64_f16: f64_f16.contains(&"dynamic") };
        let no_signed_zeros =
            release.has_no_signed_zeros_attribute() && get_bool_attribute("no-signed-zeros-fp-math") == Some(true);
        MachineFunctionInfo { mode, dynamic_denormals, no_signed_zeros, ..info }
    }

    /// Returns the text between the parentheses of the attribute `denormal_fpenv`.
    pub(crate) fn find_denormal_fpenv(&self) -> Option<&str> {
        let mut unquoted_parts = self.attributes.split('"').step_by(2);
        let (_, rest) = self
            .attributes
            .contains("denormal_fpenv")
            .then(|| unquoted_parts.find_map(|part| part.split_once("denormal_fpenv")))??;
        Some(rest.split_once('(')?.1.split_once(')')?.0)
    }

    /// Returns the names of the output and input denormal modes that the attributes specify: first those for all types,
    /// then those for `float`.
    fn find_denormal_modes(&self, release: Release) -> [Option<[&str; 2]>; 2] {
        let (values, separator) = if release.has_denormal_fpenv() {
            // The syntax is `MODES`, `float: MODES`, or both with a comma between them.
            let mut entries = self.find_denormal_fpenv().into_iter().flat_map(|text| text.split(','));
            let default = entries.clone().find(|entry| !entry.contains(':'));
            ([default, entries.find_map(|entry| Some(entry.split_once(':')?.1))], '|')
        } else {
            (["denormal-fp-math", "denormal-fp-math-f32"].map(|key| self.get_attribute(key)), ',')
        };
        // A single mode applies to both.
        values.map(|value| {
            value.map(|value| <[_; 2]>::from(value.split_once(separator).unwrap_or((value, value))).map(str::trim))
        })
    }

    /// Reserves the base pointer if a callable function with a frame alignment of `max_alignment` realigns its stack.
    pub(crate) fn reserve_base_pointer(&mut self, max_alignment: u64) {
        let realigns_stack = max_alignment > STACK_ALIGNMENT
            || ["\"stackrealign\"", "alignstack"].iter().any(|attribute| self.attributes.contains(attribute));
        if realigns_stack {
            self.reserved.extend(PhysReg::from_file_index(RegFile::Scalar, BASE_POINTER_SGPR, 1));
        }
    }
}
