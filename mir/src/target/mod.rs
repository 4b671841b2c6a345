//! The description of the amdgcn target: opcodes, registers and CPUs.
//!
//! `make tables` generates it from LLVM. The tables are read in place, with no initialization at start-up.
//!
//! IDs such as [`op::COPY`] and [`class::VGPR_32`] are derived from names, so they are the same in every LLVM release.
//! A query whose answer depends on the release takes a [`Release`], or is a method of [`Subtarget`] or [`InstrDesc`].

mod availability;
mod buffer_format;
mod descriptor;
mod ids;
mod inline_constants;
mod intrinsic;
mod name_hash;
mod opcode;
mod operand_kind;
mod register;
mod release;
mod storage;
mod subtarget;
mod timing;
mod triple;
mod wait_counters;

mod constants {
    include!(concat!(env!("OUT_DIR"), "/constants.rs"));
}

mod tables {
    use super::operand_kind::{OperandKind, ValueType};
    use super::storage::{BitMatrix, Column, Names};
    include!(concat!(env!("OUT_DIR"), "/tables.rs"));
}

pub use buffer_format::BufferFormat;
pub use constants::{class, family, feature, op, reg, sub};
pub use descriptor::{InstrDesc, OperandInfo};
pub use ids::{Cpu, Family, Feature, Intrinsic, MemoryFlag, Opcode, OperandFlag, PhysReg, RegClass, RegMask, SubReg};
pub use intrinsic::IntrinsicUniformity;
pub use operand_kind::{CPOL_SCALE_OFFSET, OperandKind, ValueType};
pub use register::RegFile;
pub use release::Release;
pub use subtarget::{Generation, Subtarget};
pub use tables::{Flag, OpName, Relation, UNIT_COUNT};
pub use timing::Timing;
pub use triple::{Os, TargetError, Triple};
pub use wait_counters::WaitCounter;
