//! The binary form in which machine functions are exchanged with the LLVM plugin.
//!
//! The plugin sends a [`Snapshot`]: a header and a body. The answer is an update: a body in which each unchanged
//! instruction is only a reference to the snapshot's. The plugin's side is in `runner/src/plugin/adapter`, and both
//! sides are always built from the same source, so the format has no version.
//!
//! Objects that stay inside LLVM, such as metadata nodes and IR values, are represented by an index or a unique text.
//! The `line` of an instruction is its 1-based index in the snapshot.

mod decode;
mod encode;
mod header;
mod names;
mod tags;
mod wire;

pub use decode::Decoder;
pub use encode::Encoder;
pub use header::Snapshot;
pub use wire::{ExchangeError, Reader, Writer};
