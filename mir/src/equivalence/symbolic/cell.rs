//! The names of the 32-bit storage locations of a function.

use crate::FrameIndex;
use crate::target::PhysReg;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum CellKey {
    /// The cell with this index in the decoded program.
    Virtual(u32),
    Physical(PhysReg),
    /// A word of the incoming value of the PHI with this index.
    Incoming(usize, u32),
    /// A word of a spill slot.
    Spill(FrameIndex, u32),
    Mode,
    /// The events so far and the contents of memory.
    State,
}

impl CellKey {
    /// Returns true if the key names the same location in both functions.
    pub fn is_shared(self) -> bool {
        !matches!(self, CellKey::Virtual(_) | CellKey::Incoming(..))
    }
}
