//! Opcodes, registers and the like are exchanged by name, because their numbers differ between builds of LLVM.
//!
//! Each direction assigns indices in order of first use, and the first use of an index is followed by the name.

use std::hash::Hash;

use rustc_hash::FxHashMap;

use super::wire::{ExchangeError, Reader, Result, Writer, report_malformed};
use crate::Constraint;
use crate::target::{Opcode, OperandFlag, PhysReg};

pub(super) trait Named: Copy + Eq + Hash {
    const DESCRIPTION: &str;

    fn find_by_name(name: &str) -> Option<Self>;

    fn get_exchanged_name(self) -> &'static str;
}

macro_rules! impl_named {
    ($($type:ty: $description:literal, $find:expr, $get:expr;)*) => {$(
        impl Named for $type {
            const DESCRIPTION: &str = $description;

            fn find_by_name(name: &str) -> Option<Self> {
                $find(name)
            }

            fn get_exchanged_name(self) -> &'static str {
                $get(self)
            }
        }
    )*};
}

impl_named! {
    Opcode: "opcode", Opcode::from_name, Opcode::name;
    PhysReg: "register", PhysReg::from_name, PhysReg::name;
    Constraint: "register class or bank", Constraint::from_name, Constraint::get_name;
    Option<OperandFlag>: "operand flag",
        |name: &str| if name.is_empty() { Some(None) } else { OperandFlag::from_name(name).map(Some) },
        |flag: Option<OperandFlag>| flag.map_or("", OperandFlag::name);
}

/// Returns the error for a build of LLVM that has `name`, although the target tables do not.
pub(super) fn report_unknown_name(description: &str, name: &str) -> ExchangeError {
    ExchangeError(
        format!("the {description} '{name}' is not in the runner's tables, which are older than this LLVM").into(),
    )
}

pub(super) struct ReceivedNames<T>(Vec<T>);

impl<T> Default for ReceivedNames<T> {
    fn default() -> Self {
        ReceivedNames(Vec::new())
    }
}

impl<T: Named> ReceivedNames<T> {
    #[inline]
    pub(super) fn read_name(&mut self, reader: &mut Reader) -> Result<T> {
        let index: usize = reader.read_integer()?;
        if index == self.0.len() {
            self.read_definition(reader)?;
        }
        self.0.get(index).copied().ok_or_else(|| report_malformed(T::DESCRIPTION))
    }

    #[cold]
    fn read_definition(&mut self, reader: &mut Reader) -> Result<()> {
        let name = reader.read_string()?;
        self.0.push(T::find_by_name(&name).ok_or_else(|| report_unknown_name(T::DESCRIPTION, &name))?);
        Ok(())
    }
}

pub(super) struct SentNames<T>(FxHashMap<T, usize>);

impl<T> Default for SentNames<T> {
    fn default() -> Self {
        SentNames(FxHashMap::default())
    }
}

impl<T: Named> SentNames<T> {
    pub(super) fn write_name(&mut self, writer: &mut Writer, value: T) {
        let next_index = self.0.len();
        let index = *self.0.entry(value).or_insert(next_index);
        writer.write_size(index);
        if index == next_index {
            writer.write_string(value.get_exchanged_name());
        }
    }
}
