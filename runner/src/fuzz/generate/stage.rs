//! The kinds of MIR that the generator produces.

/// The stage of the compiler whose output a generated function imitates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PipelineStage {
    /// SelectionDAG output, with VGPR-to-SGPR copies.
    Isel,
    /// Selected and in SSA form, with legal copies.
    Selected,
    /// After register allocation, with physical registers only.
    Allocated,
    /// Generic MIR, with abs and saturating arithmetic.
    Generic,
}
