//! The flags and annotations of an instruction.

use super::StringId;

bitflags::bitflags! {
    /// The flags before an opcode, in the order in which they are printed.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct InstrFlags: u32 {
        /// `frame-setup`.
        const FRAME_SETUP = 1 << 0;
        /// `frame-destroy`.
        const FRAME_DESTROY = 1 << 1;
        /// `nnan`.
        const NO_NANS = 1 << 2;
        /// `ninf`.
        const NO_INFS = 1 << 3;
        /// `nsz`.
        const NO_SIGNED_ZEROS = 1 << 4;
        /// `arcp`.
        const ALLOW_RECIPROCAL = 1 << 5;
        /// `contract`.
        const CONTRACT = 1 << 6;
        /// `afn`.
        const APPROXIMATE = 1 << 7;
        /// `reassoc`.
        const REASSOCIATE = 1 << 8;
        /// `nuw`.
        const NO_UNSIGNED_WRAP = 1 << 9;
        /// `nsw`.
        const NO_SIGNED_WRAP = 1 << 10;
        /// `exact`.
        const EXACT = 1 << 11;
        /// `nofpexcept`.
        const NO_FP_EXCEPT = 1 << 12;
        /// `nomerge`.
        const NO_MERGE = 1 << 13;
        /// `unpredictable`.
        const UNPREDICTABLE = 1 << 14;
        /// `noconvergent`.
        const NO_CONVERGENT = 1 << 15;
        /// `nneg`.
        const NON_NEGATIVE = 1 << 16;
        /// `disjoint`.
        const DISJOINT = 1 << 17;
        /// `nusw`.
        const NO_UNSIGNED_SIGNED_WRAP = 1 << 18;
        /// `samesign`.
        const SAME_SIGN = 1 << 19;
        /// `inbounds`.
        const IN_BOUNDS = 1 << 20;
        /// `lr-split`.
        const LIVE_RANGE_SPLIT = 1 << 21;
        /// The instruction is bundled with its predecessor.
        const BUNDLED = 1 << 31;
    }
}

/// The attributes that follow an instruction's operands, other than memory operands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Annotations {
    /// The metadata node of `debug-location`.
    pub debug_location: Option<StringId>,
    /// The text `debug-instr-number N`, by which a `DBG_INSTR_REF` refers to the instruction.
    pub debug_number: Option<StringId>,
    /// The metadata node of `mmra`.
    pub mmra: Option<StringId>,
    /// The source text of all other attributes, such as `pre-instr-symbol`.
    pub unparsed: Option<StringId>,
}
