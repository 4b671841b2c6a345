//! Properties of intrinsics.

use super::Intrinsic;
use super::tables::INTRINSIC_UNIFORMITY;

/// Whether the result of an intrinsic is the same in every lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IntrinsicUniformity {
    /// The result is uniform if the operands are.
    AsOperands,
    /// The result is always uniform.
    Uniform,
    /// The result may be divergent even if the operands are uniform.
    Divergent,
}

impl Intrinsic {
    /// Returns the uniformity of the intrinsic's result.
    pub fn get_uniformity(self) -> IntrinsicUniformity {
        use IntrinsicUniformity::*;
        [Uniform, AsOperands, Divergent][INTRINSIC_UNIFORMITY.get(self.index()) as usize]
    }
}
