//! Memory operands, the counterpart of LLVM's `MachineMemOperand`.

use std::hash::{Hash, Hasher};

use super::operand::FrameIndex;
use super::string_pool::StringId;
use super::types::Ty;
use crate::target::MemoryFlag;

/// The address space of memory that does not change while a kernel runs.
pub const CONSTANT_ADDRESS_SPACE: u32 = 4;

/// The address space of scratch memory, of which each lane has its own copy.
pub const PRIVATE_ADDRESS_SPACE: u32 = 5;

bitflags::bitflags! {
    /// The target-independent flags of a memory operand.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct MemFlags: u8 {
        /// The access reads memory.
        const LOAD = 1 << 0;
        /// The access writes memory.
        const STORE = 1 << 1;
        /// The access must not be removed, duplicated, or reordered with other volatile accesses.
        const VOLATILE = 1 << 2;
        /// The data is unlikely to be reused, so it need not be cached.
        const NON_TEMPORAL = 1 << 3;
        /// The access cannot trap.
        const DEREFERENCEABLE = 1 << 4;
        /// The memory does not change while the function runs.
        const INVARIANT = 1 << 5;
    }
}

/// A set of target flags of a memory operand, such as `"amdgpu-noclobber"`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MemTargetFlags(pub(crate) u8);

impl MemTargetFlags {
    /// Returns true if the set has no flag.
    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    /// Returns true if the set contains `flag`.
    pub fn contains(self, flag: MemoryFlag) -> bool {
        self.0 >> flag.get_position() & 1 != 0
    }

    /// Adds `flag` to the set.
    pub fn insert(&mut self, flag: MemoryFlag) {
        self.0 |= 1 << flag.get_position();
    }

    /// Removes `flag` from the set.
    pub fn remove(&mut self, flag: MemoryFlag) {
        self.0 &= !(1 << flag.get_position());
    }

    /// Iterates over the flags in printing order.
    pub fn iter(self) -> impl Iterator<Item = MemoryFlag> {
        (0..).map_while(MemoryFlag::from_position).filter(move |&flag| self.contains(flag))
    }
}

/// The ordering constraint of an atomic access.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum AtomicOrdering {
    /// The access is not atomic.
    #[default]
    NotAtomic,
    /// `unordered`.
    Unordered,
    /// `monotonic`.
    Monotonic,
    /// `acquire`.
    Acquire,
    /// `release`.
    Release,
    /// `acq_rel`.
    AcquireRelease,
    /// `seq_cst`.
    SequentiallyConsistent,
}

/// The set of threads that an atomic access synchronizes with, from the narrowest to the widest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum ScopeLevel {
    /// The executing thread.
    SingleThread,
    /// The threads of its wave.
    Wavefront,
    /// The threads of its workgroup.
    Workgroup,
    /// The threads of its cluster of workgroups.
    Cluster,
    /// The threads of its device.
    Agent,
    /// All threads, including those of the host.
    System,
}

/// The synchronization scope of an atomic access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SyncScope {
    /// A scope that orders accesses in all address spaces, such as `"agent"`.
    AllAddressSpaces(ScopeLevel),
    /// A scope that orders only the accessed address space, such as `"agent-one-as"`.
    OneAddressSpace(ScopeLevel),
    /// A scope that AMDGPU does not define, with the text between its quotes.
    Other(StringId),
}

impl SyncScope {
    /// The scope of a memory operand that has no `syncscope`.
    pub const SYSTEM: SyncScope = SyncScope::AllAddressSpaces(ScopeLevel::System);
}

/// The base pointer of a memory access: an IR value or one of LLVM's pseudo source values.
///
/// Each string is interned and in canonical form, so `==` tests whether two pointers of one function are the same.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemPointer {
    /// No base pointer is known. Two accesses with this base need not have the same address.
    Unknown,
    /// An argument or instruction of the IR function, with its sigil: `%ir.name`.
    IrValue(StringId),
    /// A global, with its sigil: `@name`.
    Global(StringId),
    /// An IR constant, without its backquotes: `ptr addrspace(1) poison`.
    IrConstant(StringId),
    /// A stack object.
    Frame(FrameIndex),
    /// `stack`: the stack, relative to the stack pointer.
    Stack,
    /// `got`: the global offset table.
    Got,
    /// `jump-table`.
    JumpTable,
    /// `constant-pool`.
    ConstantPool,
    /// `call-entry`, with the callee and its sigil: `@name` or `&name`.
    CallEntry(StringId),
    /// `custom`: a pseudo source value of the target, with the text between its quotes.
    Custom(StringId),
}

impl MemPointer {
    /// Returns true if this is the GOT, a jump table or the constant pool, which are never written.
    pub fn is_constant(self) -> bool {
        matches!(self, MemPointer::Got | MemPointer::JumpTable | MemPointer::ConstantPool)
    }

    fn get_string_id(self) -> Option<StringId> {
        use MemPointer::*;
        match self {
            IrValue(id) | Global(id) | IrConstant(id) | CallEntry(id) | Custom(id) => Some(id),
            Unknown | Frame(_) | Stack | Got | JumpTable | ConstantPool => None,
        }
    }
}

/// A reference to a metadata node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MetadataNode {
    /// `!N`.
    Numbered(u32),
    /// The interned text of any other reference, such as the `<0x...>` that llc prints for an unnumbered node.
    Other(StringId),
}

/// A kind of metadata attachment of a memory operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum MemMetadataKind {
    /// `!tbaa`.
    Tbaa,
    /// `!alias.scope`.
    AliasScope,
    /// `!noalias`.
    NoAlias,
    /// `!noalias.addrspace`.
    NoAliasAddressSpace,
    /// `!range`.
    Range,
}

impl MemMetadataKind {
    /// All kinds, in printing order.
    pub const ALL: [MemMetadataKind; 5] =
        [Self::Tbaa, Self::AliasScope, Self::NoAlias, Self::NoAliasAddressSpace, Self::Range];
}

/// The description of one memory access of an instruction: a parenthesized item after `::`.
///
/// Its strings belong to one [`Function`](crate::Function), so it is valid only in that function and its clones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MemOperand {
    /// The target-independent flags. At least one of `LOAD` and `STORE` must be set.
    pub flags: MemFlags,
    /// The target flags.
    pub target_flags: MemTargetFlags,
    /// The synchronization scope.
    pub sync_scope: SyncScope,
    /// The atomic ordering. For a compare-and-swap, it applies if the comparison succeeds.
    pub success_ordering: AtomicOrdering,
    /// The ordering of a compare-and-swap whose comparison fails; `NotAtomic` for any other access.
    pub failure_ordering: AtomicOrdering,
    /// The memory type, or `None` for `unknown-size`.
    pub ty: Option<Ty>,
    /// The offset of the access from the base pointer, in bytes.
    pub offset: i64,
    /// The address space.
    pub address_space: u32,
    pointer: MemPointer,
    /// The source text of `pointer`, if it is a pseudo source value that was written with extra whitespace or a
    /// comment. The printer reproduces it.
    pub(crate) verbatim_pointer: Option<StringId>,
    base_align_log2: u8,
    /// Indexed by [`MemMetadataKind`].
    metadata: [Option<MetadataNode>; MemMetadataKind::ALL.len()],
}

impl MemOperand {
    /// Creates a non-atomic access through an unknown pointer, aligned to its size rounded up to a power of two.
    #[inline]
    pub fn new(flags: MemFlags, ty: Option<Ty>, address_space: u32) -> MemOperand {
        let natural_align = ty.map_or(1, |ty| ty.get_bit_width().div_ceil(8).next_power_of_two());
        MemOperand {
            flags,
            target_flags: MemTargetFlags::default(),
            sync_scope: SyncScope::SYSTEM,
            success_ordering: AtomicOrdering::NotAtomic,
            failure_ordering: AtomicOrdering::NotAtomic,
            ty,
            offset: 0,
            address_space,
            pointer: MemPointer::Unknown,
            verbatim_pointer: None,
            base_align_log2: natural_align.trailing_zeros() as u8,
            metadata: [None; _],
        }
    }

    /// Returns the base pointer.
    #[inline]
    pub fn pointer(&self) -> MemPointer {
        self.pointer
    }

    /// Sets the base pointer. The offset, base alignment and address space are unchanged.
    #[inline]
    pub fn set_pointer(&mut self, pointer: MemPointer) {
        (self.pointer, self.verbatim_pointer) = (pointer, None);
    }

    /// Returns the size of the access in bits, if it is known.
    #[inline]
    pub fn get_bit_width(&self) -> Option<u32> {
        self.ty.map(Ty::get_bit_width)
    }

    /// Returns the size of the access in bytes, rounded up, if it is known.
    #[inline]
    pub fn get_size(&self) -> Option<u64> {
        self.get_bit_width().map(|bits| bits.div_ceil(8).into())
    }

    /// Returns the alignment of the base pointer in bytes.
    #[inline]
    pub fn get_base_align(&self) -> u64 {
        1 << self.base_align_log2
    }

    /// Sets the alignment of the base pointer in bytes.
    ///
    /// # Panics
    /// Panics if `base_align` is not a power of two.
    #[inline]
    pub fn set_base_align(&mut self, base_align: u64) {
        assert!(base_align.is_power_of_two(), "base alignment {base_align} is not a power of two");
        self.base_align_log2 = base_align.trailing_zeros() as u8;
    }

    /// Returns the alignment of the accessed address in bytes, which follows from the base alignment and the offset.
    #[inline]
    pub fn get_align(&self) -> u64 {
        1 << (self.get_base_align() | self.offset as u64).trailing_zeros()
    }

    /// Returns true if the size is 0 or equals the alignment. MIR omits `align` for such an access.
    #[inline]
    pub fn has_default_align(&self) -> bool {
        self.get_size().is_some_and(|size| size == 0 || size == self.get_align())
    }

    /// Returns the node that is attached as `kind`, if any.
    #[inline]
    pub fn get_metadata(&self, kind: MemMetadataKind) -> Option<MetadataNode> {
        self.metadata[kind as usize]
    }

    /// Attaches `node` as `kind`, or removes the attachment if `node` is `None`.
    #[inline]
    pub fn set_metadata(&mut self, kind: MemMetadataKind, node: Option<MetadataNode>) {
        self.metadata[kind as usize] = node;
    }

    /// Returns true if the access is atomic.
    pub fn is_atomic(&self) -> bool {
        self.success_ordering != AtomicOrdering::NotAtomic
    }

    /// Returns true if the access is not volatile and has no ordering stronger than `unordered`.
    #[inline]
    pub fn is_unordered(&self) -> bool {
        let is_weak = |ordering| matches!(ordering, AtomicOrdering::NotAtomic | AtomicOrdering::Unordered);
        !self.flags.contains(MemFlags::VOLATILE) && is_weak(self.success_ordering) && is_weak(self.failure_ordering)
    }

    /// Returns true if the access has the target flag `"amdgpu-noclobber"`: no earlier store may alias it.
    pub fn is_no_clobber(&self) -> bool {
        self.target_flags.iter().any(|flag| flag.name() == "amdgpu-noclobber")
    }

    /// Returns an access of type `ty` that starts `offset_delta` bytes after this one, as LLVM's
    /// `getMachineMemOperand(MMO, Offset, Ty)` does.
    ///
    /// `!range` is dropped, because it describes the old value. The flags and alias metadata are kept; a caller that
    /// extends the access to other bytes must remove those that are not valid for them.
    pub fn derive_access(&self, offset_delta: i64, ty: Option<Ty>) -> MemOperand {
        let mut access = MemOperand { ty, offset: self.offset.wrapping_add(offset_delta), ..*self };
        if self.pointer == MemPointer::Unknown {
            access.set_base_align(1 << (self.get_base_align() | offset_delta as u64).trailing_zeros());
        }
        access.set_metadata(MemMetadataKind::Range, None);
        access
    }

    /// Hashes the operand with the contents of its strings instead of their IDs, so that the hash is comparable
    /// between functions.
    pub(crate) fn hash_contents<'f>(&self, get_string: impl Fn(StringId) -> &'f str, hasher: &mut impl Hasher) {
        (self.flags, self.target_flags, self.success_ordering, self.failure_ordering).hash(hasher);
        (self.ty, self.offset, self.address_space, self.base_align_log2).hash(hasher);
        match self.sync_scope {
            SyncScope::Other(name) => get_string(name).hash(hasher),
            scope => scope.hash(hasher),
        }
        match self.pointer.get_string_id() {
            Some(name) => (std::mem::discriminant(&self.pointer), get_string(name)).hash(hasher),
            None => self.pointer.hash(hasher),
        }
        for (index, &node) in self.metadata.iter().enumerate() {
            match node {
                Some(MetadataNode::Numbered(number)) => (index, number).hash(hasher),
                Some(MetadataNode::Other(text)) => (index, get_string(text)).hash(hasher),
                None => {}
            }
        }
    }
}
