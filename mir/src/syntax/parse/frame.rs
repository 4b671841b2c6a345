//! The registers that a function's stack frame reserves or saves.

use super::document_index::{DocumentIndex, FieldKind};
use super::error::ParseResult;
use super::parser::Parser;
use super::yaml::{Scalar, iter_scalars};

/// Returns the value of `key` in `frameInfo:`. A substring search is faster than scanning all of its entries.
fn find_frame_info_value<'s>(document_index: &DocumentIndex<'s>, key: &str) -> Option<Scalar<'s>> {
    let range = document_index.find_field(FieldKind::FrameInfo)?.value_range.clone();
    let offset = memchr::memmem::find(document_index.text[range.clone()].as_bytes(), key.as_bytes())?;
    let line_start = document_index.text[range.start..range.start + offset].rfind('\n').unwrap_or(0);
    iter_scalars(document_index.text, range.start + line_start..range.end).find(|scalar| scalar.key == key)
}

impl<'s> Parser<'s, '_> {
    /// Reserves the base pointer if the function needs one, and records its callee-saved registers.
    pub(super) fn parse_frame_registers(&mut self, document_index: &DocumentIndex<'s>) -> ParseResult<()> {
        let mut max_alignment =
            find_frame_info_value(document_index, "maxAlignment").map_or(Ok(0), |value| value.parse_number())?;
        self.func.info_mut().callee_saved.is_valid = find_frame_info_value(document_index, "isCalleeSavedInfoValid")
            .map_or(Ok(false), |value| value.parse_boolean())?;
        for kind in [FieldKind::Stack, FieldKind::FixedStack, FieldKind::CalleeSavedRegisters] {
            for scalar in
                document_index.find_field(kind).into_iter().flat_map(|field| document_index.iter_scalars(field))
            {
                match scalar.key {
                    _ if scalar.text.is_empty() => {}
                    "alignment" => max_alignment = max_alignment.max(scalar.parse_number()?),
                    "callee-saved-register" => {
                        let reg = self.parse_embedded_value(document_index, &scalar, Self::parse_physical_register)?;
                        self.func.info_mut().callee_saved.saved.push(reg);
                        self.func.info_mut().callee_saved.is_valid = true;
                    }
                    _ if kind == FieldKind::CalleeSavedRegisters => {
                        let reg = self.parse_embedded_value(document_index, &scalar, Self::parse_physical_register)?;
                        self.func.info_mut().callee_saved.overrides.push(reg);
                    }
                    _ => {}
                }
            }
        }
        let function_info = self.func.info_mut();
        // Only `machineFunctionInfo` exempts an entry function, whose stack starts at offset 0.
        if !(function_info.is_entry && document_index.find_field(FieldKind::MachineFunctionInfo).is_some()) {
            function_info.reserve_base_pointer(max_alignment);
        }
        Ok(())
    }
}
