//! The mapping from the virtual registers of the input to those of the function.

use rustc_hash::FxHashMap;

use crate::VReg;

/// The virtual registers, keyed by their numbers and names in the input.
pub(super) struct VRegTable<'s> {
    pub(super) dense: Vec<Option<VReg>>,
    /// Numbers from this one up go into `sparse`, so that memory use is bounded by the size of the text.
    pub(super) dense_limit: usize,
    pub(super) sparse: FxHashMap<u32, VReg>,
    pub(super) named: FxHashMap<&'s str, VReg>,
    /// The offset of the first reference to each register that has no class or bank yet.
    pub(super) undeclared_offsets: Vec<Option<usize>>,
}

impl VRegTable<'_> {
    pub(super) fn new(document_bytes: usize) -> Self {
        let (dense, sparse, named, undeclared_offsets) = Default::default();
        VRegTable { dense, dense_limit: document_bytes / 4, sparse, named, undeclared_offsets }
    }

    pub(super) fn iter_numbered_vregs(&self) -> impl Iterator<Item = (u32, VReg)> {
        let dense = (0..).zip(&self.dense).filter_map(|(number, &vreg)| Some((number, vreg?)));
        dense.chain(self.sparse.iter().map(|(&number, &vreg)| (number, vreg)))
    }
}
