//! The supported LLVM releases, and every difference between them that the target tables do not express.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;

use super::tables::RELEASES;

/// An LLVM release that has a table in `mir/tables/`. Newer releases compare greater, and the default is the oldest.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release(u8);

impl Release {
    /// The number of releases.
    pub const COUNT: usize = RELEASES.len();
    /// The newest release.
    pub const NEWEST: Release = Release(Self::COUNT as u8 - 1);

    /// Iterates over the releases, oldest first.
    pub fn iter_all() -> impl DoubleEndedIterator<Item = Release> + Clone {
        (0..Self::COUNT as u8).map(Release)
    }

    /// Returns the release with the major version `major`, such as 22.
    pub fn from_major_version(major: u32) -> Option<Release> {
        Self::iter_all().find(|release| release.get_major_version() == major)
    }

    /// Returns the major version, such as 22.
    #[inline]
    pub fn get_major_version(self) -> u32 {
        RELEASES[self.index()].0
    }

    /// Returns the version that the table was generated from, such as `22.1.8`.
    pub fn get_table_version(self) -> &'static str {
        RELEASES[self.index()].1
    }

    /// Returns the release as a dense index for a table.
    #[inline]
    pub const fn index(self) -> usize {
        self.0 as usize
    }
}

/// Formats the major version.
impl fmt::Display for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        self.get_major_version().fmt(formatter)
    }
}

impl fmt::Debug for Release {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "LLVM {self}")
    }
}

/// Parses a major version, or a full version such as `23.1.5`.
impl FromStr for Release {
    type Err = String;

    fn from_str(version: &str) -> Result<Release, String> {
        let supported = Self::iter_all().format(", ");
        let Some(major) = version.split('.').next().and_then(|major| major.parse().ok()) else {
            return Err(format!("expected an LLVM release ({supported})"));
        };
        Self::from_major_version(major).ok_or_else(|| {
            let age = if major > Self::NEWEST.get_major_version() { "newer" } else { "older" };
            format!("LLVM {major} is {age} than the releases that this runner has tables for ({supported})")
        })
    }
}

/// Defines each predicate as true for the major versions in its range.
macro_rules! define_differences {
    ($($(#[$doc:meta])* $name:ident: $versions:pat,)*) => {
        impl Release {$(
            $(#[$doc])*
            #[inline]
            pub fn $name(self) -> bool {
                matches!(self.get_major_version(), $versions)
            }
        )*}
    };
}

// Syntax.
define_differences! {
    /// `frameInfo` has the key `framePointerPolicy`.
    has_frame_pointer_policy: 23..,
    /// `machineFunctionInfo` has the key `minNumAGPRs`.
    has_min_agpr_count: 23..,
    /// A function may have the field `prefetch-targets`.
    has_prefetch_targets: 23..,
    /// An entry of `registers` may have the keys `split-from` and `assigned-phys`.
    has_register_assignments: 23..,
    /// A function can ignore the sign of zero throughout, with `noSignedZerosFPMath` or `"no-signed-zeros-fp-math"`.
    has_no_signed_zeros_attribute: 0..=22,
    /// The attribute `denormal_fpenv(...)` sets the denormal modes, and `"denormal-fp-math"` is ignored.
    has_denormal_fpenv: 23..,
    /// The architecture of a triple may be `amdgpu`, or name a processor as in `amdgpu10.30`.
    has_amdgpu_architecture: 23..,
    /// The flag words of inline assembly are names, such as `regdef:VGPR_32`, instead of numbers with a comment.
    has_symbolic_asm_flags: 23..,
    /// A generic type may be an integer or a float, such as `i32`, `f32` or `bf16`.
    has_scalar_kinds: 23..,
    /// A floating-point constant may be `f0x3F800000`, `+inf` or `+qnan`, and a decimal one is rounded to its type.
    has_native_float_literals: 23..,
    /// The immediate of a wait instruction is a list of counters, such as `.Vmcnt_0_Lgkmcnt_0`.
    has_symbolic_wait_counters: 23..,
    /// A machine function with an empty name belongs to the next unnamed IR function.
    has_unnamed_functions: 23..,
}

// The behavior of passes.
define_differences! {
    /// `si-fix-sgpr-copies` copies the sources of a vector PHI to its own class, which may allow VGPRs and AGPRs.
    copies_phi_sources_to_result_class: 23..,
    /// A waterfall loop uses `V_CMPX` and `S_ANDN2_WREXEC` if the processor has them.
    uses_cmpx_in_waterfall_loops: 23..,
    /// `si-fix-sgpr-copies` moves every 64-bit constant to an SGPR pair with `S_MOV_B64_IMM_PSEUDO`.
    uses_pseudo_for_wide_constants: 23..,
    /// llc's legalizer drops the scalar kind when it splits or builds a vector with elements below 32 bits, and its
    /// selector then rejects the result.
    drops_kinds_of_narrow_elements: 23..,
    /// `peephole-opt` also erases a test for zero if SCC has the inverse result, by inverting the users.
    inverts_scc_users: 23..,
    /// An instruction whose carry has a use depends on EXEC, so it is neither hoisted nor sunk.
    pins_used_carries: 23..,
    /// With true16, an `S_PACK` that moves to the VALU copies a scalar source to a VGPR instead of moving it.
    copies_scalar_sources_of_packs: 23..,
}
