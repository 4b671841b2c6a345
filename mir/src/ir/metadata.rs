//! Function-level information from the YAML header and the IR function.

use super::{BlockId, StringId, VReg};
use crate::target::{InstrDesc, Opcode, PhysReg, Release, Subtarget};

/// The fields of a [`Function`](super::Function) other than its code.
///
/// A function dereferences to a shared reference to this type, so `func.name` and `func.subtarget` can be read as
/// fields, but not assigned:
///
/// ```compile_fail,E0594
/// fn clear_properties(func: &mut mir::Function) {
///     func.properties = mir::Properties::empty();
/// }
/// ```
#[derive(Clone)]
pub struct FunctionMetadata {
    /// The function's name. It never changes.
    pub name: String,
    /// The subtarget that the function is compiled for. It never changes.
    pub subtarget: Subtarget,
    /// The invariants at this stage of compilation; see [`set_properties`](super::Function::set_properties).
    pub properties: Properties,
    /// The header fields and IR attributes; see [`info_mut`](super::Function::info_mut).
    pub info: MachineFunctionInfo,
    /// The input line of `name:`, or 0.
    pub line: u32,
    pub(crate) header: Header,
}

impl FunctionMetadata {
    /// Returns the LLVM release that the function belongs to.
    #[inline]
    pub fn get_release(&self) -> Release {
        self.subtarget.release()
    }

    /// Returns the descriptor of `opcode` in the function's release.
    #[inline]
    pub fn get_desc(&self, opcode: Opcode) -> InstrDesc {
        self.subtarget.get_desc(opcode)
    }
}

bitflags::bitflags! {
    /// The invariants of a function at its stage of compilation, like LLVM's `MachineFunctionProperties`.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Properties: u16 {
        /// Each virtual register has one definition.
        const SSA = 1 << 0;
        /// There are no PHIs.
        const NO_PHIS = 1 << 1;
        /// There are no virtual registers.
        const NO_VREGS = 1 << 2;
        /// The live-in lists of blocks are complete.
        const TRACKS_LIVENESS = 1 << 3;
        /// GlobalISel's legalizer has run.
        const LEGALIZED = 1 << 4;
        /// Generic registers have banks.
        const REG_BANK_SELECTED = 1 << 5;
        /// GlobalISel's instruction selector has run.
        const SELECTED = 1 << 6;
        /// GlobalISel failed on the function.
        const FAILED_ISEL = 1 << 7;
        /// The function is known to fail the verifier.
        const FAILS_VERIFICATION = 1 << 8;
    }
}

/// The calling conventions, grouped by their effect on machine code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum CallingConv {
    /// A callable function that is not `amdgpu_gfx`.
    #[default]
    Callable,
    /// `amdgpu_gfx`: a function that shaders call.
    Gfx,
    /// A compute kernel.
    Kernel,
    /// A graphics or compute shader, or a chain function.
    Shader,
}

/// The floating-point mode on entry to a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct FloatMode {
    /// Whether min and max quiet signaling NaNs.
    pub ieee: bool,
    /// Whether clamping turns a NaN into 0.
    pub dx10_clamp: bool,
    /// Whether 32-bit denormal inputs are preserved rather than flushed.
    pub f32_input_denormals: bool,
    /// Whether 32-bit denormal results are preserved.
    pub f32_output_denormals: bool,
    /// Whether 16-bit and 64-bit denormal inputs are preserved.
    pub f64_f16_input_denormals: bool,
    /// Whether 16-bit and 64-bit denormal results are preserved.
    pub f64_f16_output_denormals: bool,
}

impl Default for FloatMode {
    fn default() -> Self {
        FloatMode {
            ieee: true,
            dx10_clamp: true,
            f32_input_denormals: true,
            f32_output_denormals: true,
            f64_f16_input_denormals: true,
            f64_f16_output_denormals: true,
        }
    }
}

/// The denormal controls of a [`FloatMode`] whose values the caller sets, as with `denormal_fpenv(dynamic)`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct DynamicDenormals {
    /// The controls for 32-bit floats.
    pub f32: bool,
    /// The controls for 16-bit and 64-bit floats.
    pub f64_f16: bool,
}

/// An entry of `stack:`.
#[derive(Clone, Copy, Debug, Default)]
pub struct StackObject {
    /// The name of the object's `alloca`.
    pub name: Option<StringId>,
    /// The size in bytes.
    pub size: u64,
    /// The alignment in bytes.
    pub alignment: u64,
}

/// The callee-saved register information in the header.
#[derive(Clone, Debug, Default)]
pub struct CalleeSavedInfo {
    /// Whether prologue insertion has run, so that `saved` is complete.
    pub is_valid: bool,
    /// The registers that the prologue saves in stack objects.
    pub saved: Vec<PhysReg>,
    /// `calleeSavedRegisters:`, which replaces the calling convention's list unless it is empty.
    pub overrides: Vec<PhysReg>,
}

/// The header fields and IR attributes that passes read. The printer does not write them back.
#[derive(Clone, Debug, Default)]
pub struct MachineFunctionInfo {
    /// The calling convention.
    pub calling_conv: CallingConv,
    /// Whether the function is an entry point, which the hardware launches.
    pub is_entry: bool,
    /// Whether the function is a graphics shader, whose workgroup is one wave by default.
    pub is_graphics_shader: bool,
    /// The static LDS usage in bytes.
    pub lds_size: u32,
    /// The floating-point mode.
    pub mode: FloatMode,
    /// The denormal controls for which `mode` is only one of the possible values.
    pub dynamic_denormals: DynamicDenormals,
    /// Whether the sign of a floating-point zero may be ignored throughout.
    pub no_signed_zeros: bool,
    /// The `liveins:` of the header, each with the virtual register that it is copied to.
    pub live_ins: Vec<(PhysReg, Option<VReg>)>,
    /// The registers that the header reserves, such as the stack pointer.
    pub reserved: Vec<PhysReg>,
    /// The callee-saved registers.
    pub callee_saved: CalleeSavedInfo,
    /// The buffer descriptor for stack accesses, or `None` if it is still `$private_rsrc_reg`.
    pub scratch_descriptor: Option<PhysReg>,
    /// The objects of `stack:`.
    pub stack: Vec<StackObject>,
    /// The offset of each object of `fixedStack:`, by its number.
    pub fixed_offsets: Vec<i64>,
    /// The source text of the IR function's attributes.
    pub attributes: std::sync::Arc<str>,
}

impl MachineFunctionInfo {
    /// Returns the value of the string attribute `"key"="value"`, which is empty if the attribute has none.
    pub fn get_attribute(&self, key: &str) -> Option<&str> {
        let text = &*self.attributes;
        let is_quoted = |&start: &usize| text[..start].ends_with('"') && text[start + key.len()..].starts_with('"');
        let start = memchr::memmem::find_iter(text.as_bytes(), key).find(is_quoted)?;
        let mut tokens = text[start + key.len() + 1..].split('"');
        if tokens.next()?.trim() == "=" { tokens.next() } else { Some("") }
    }

    /// Returns element `index` of the attribute `key`, a comma-separated list of integers.
    pub fn get_integer_attribute(&self, key: &str, index: usize) -> Option<usize> {
        self.get_attribute(key)?.split(',').nth(index)?.trim().parse().ok()
    }

    /// Returns true if the function has the attribute `keyword`, such as `optnone` or `strictfp`.
    pub fn has_keyword_attribute(&self, keyword: &str) -> bool {
        self.attributes.contains(keyword)
            && self.attributes.split('"').step_by(2).flat_map(str::split_whitespace).any(|token| token == keyword)
    }
}

/// The YAML before `body:`, stored as text with placeholders for the values that edits can change.
#[derive(Clone, Default)]
pub(crate) struct Header {
    pub(crate) segments: Vec<HeaderSegment>,
    /// Whether `name:` is empty, and the function's name is derived from the number of its IR function.
    pub(crate) is_unnamed: bool,
    /// Whether some key shows that the release is not the default one.
    pub(crate) shows_release: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum HeaderSegment {
    Text(StringId),
    /// The entire `registers:` field.
    Registers,
    VReg(VReg),
    /// The number of a block.
    Block(BlockId),
    /// `true` or `false`.
    Property(Properties),
}
