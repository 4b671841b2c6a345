//! Machine functions and their editor.
//!
//! Instructions and blocks are stored in arenas and identified by [`InstrId`] and [`BlockId`], which remain valid when
//! other instructions and blocks are inserted, moved or erased. [`Instr`] is a read-only view of an instruction. Every
//! edit is a method of [`Function`], which maintains the def-use chains of virtual registers, the CFG edges and the
//! revision counters.

// Value types and storage, which do not depend on `Function`.
mod block;
mod float;
mod function_info;
mod ids;
mod instr_flags;
mod memory;
mod metadata;
mod operand;
mod predicate;
mod storage;
mod string_pool;
mod types;

// `Function`, and the types that read or build its instructions.
mod builder;
mod function;
mod inline_asm;
mod instr;

// Queries and edits, as `impl` blocks of `Function` and `Instr`.
mod block_removal;
mod cfg;
mod edit;
mod edit_log;
mod effects;
mod fingerprint;
mod float_mode;
mod layout;
mod summary;
mod use_lists;
mod vregs;

pub(crate) use block::fill_unknown_probabilities;
pub use block::{Block, LiveIn, PROBABILITY_ONE, Successor};
pub use builder::InstrBuilder;
pub(crate) use edit_log::Edits;
pub use float::FloatKind;
pub use function::Function;
pub use ids::{BlockId, InstrId, OperandRef, VReg};
pub(crate) use inline_asm::{AsmGroupFlags, extra_info};
pub use instr::Instr;
pub use instr_flags::{Annotations, InstrFlags};
pub use layout::{InsertPoint, InstrIter};
pub use memory::{
    AtomicOrdering, CONSTANT_ADDRESS_SPACE, MemFlags, MemMetadataKind, MemOperand, MemPointer, MemTargetFlags,
    MetadataNode, PRIVATE_ADDRESS_SPACE, ScopeLevel, SyncScope,
};
pub use metadata::{
    CalleeSavedInfo, CallingConv, DynamicDenormals, FloatMode, FunctionMetadata, MachineFunctionInfo, Properties,
    StackObject,
};
pub(crate) use metadata::{Header, HeaderSegment};
pub use operand::{FrameIndex, Operand, Reg, RegFlags, RegOperand, SymbolKind};
pub use predicate::Predicate;
pub use string_pool::StringId;
pub use types::{Bank, Constraint, ScalarKind, Ty};
pub use vregs::RegAssignment;
