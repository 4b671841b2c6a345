//! Reads of other lanes, shared by the lane permutations.

use crate::Instr;
use crate::equivalence::interpreter::state::register_file::RegisterFile;
use crate::equivalence::interpreter::word::{Shadow, Word, iter_lanes};
use crate::semantics::modifier::OP_SEL;
use crate::target::OpName;

/// The `fi` operand of DPP8 may hold the marker that is encoded in place of `src0`: 0xe9 for off and 0xea for on.
const DPP8_FI_OFF: i64 = 0xe9;

/// The behavior of a lane whose source lane is inactive.
#[derive(Clone, Copy)]
pub(crate) struct InactiveSourcePolicy {
    /// `fi`: the source lane is read anyway.
    pub fetch_inactive: bool,
    /// `bound_ctrl`: otherwise the lane gets 0 instead of its old value.
    pub bound_control: bool,
}

impl InactiveSourcePolicy {
    pub const FETCH_INACTIVE: Self = Self { fetch_inactive: true, bound_control: false };

    pub fn from_fields(instr: Instr) -> Self {
        let fetch_inactive = !matches!(instr.get_named_imm(OpName::Fi), 0 | DPP8_FI_OFF);
        Self { fetch_inactive, bound_control: instr.get_named_imm(OpName::BoundCtrl) != 0 }
    }

    /// `V_PERMLANE16` and `V_PERMLANEX16` encode the two controls as the `op_sel` bits of their first two sources.
    pub fn from_op_sel(instr: Instr) -> Self {
        let is_set = |name| instr.get_named_imm(name) & OP_SEL != 0;
        Self { fetch_inactive: is_set(OpName::Src0Modifiers), bound_control: is_set(OpName::Src1Modifiers) }
    }
}

/// Returns, in each active lane, `word` of the lane that `get_source` selects, or 0 if that is not one of
/// `readable_lanes`. The second result is the mask of the lanes that had a readable source.
pub(super) fn gather_lanes(
    registers: &RegisterFile,
    word: &Word,
    readable_lanes: u64,
    get_source: impl Fn(usize) -> Option<usize>,
) -> (Word, u64) {
    let get_readable_source =
        |lane: usize| get_source(lane).filter(|&source| source < 64 && readable_lanes >> source & 1 != 0);
    let get_lanes_reading = |sources: u64| {
        let reads_source = |&lane: &usize| get_readable_source(lane).is_some_and(|source| sources >> source & 1 != 0);
        iter_lanes(registers.exec).filter(reads_source).fold(0, |mask, lane| mask | 1 << lane)
    };
    let shadow = Shadow { undefined_lanes: get_lanes_reading(word.shadow.undefined_lanes), ..word.shadow };
    let gathered =
        Word::from_fn(registers.exec, |lane| get_readable_source(lane).map_or(0, |source| word.get_lane(source)));
    (gathered.with_shadow(shadow), get_lanes_reading(u64::MAX))
}
