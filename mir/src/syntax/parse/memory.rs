//! Memory operands.

use std::borrow::Cow;

use super::error::{ParseResult, make_error};
use super::parser::Parser;
use crate::syntax::ir_module::parse_address_space;
use crate::syntax::lexical::{
    ATOMIC_ORDERINGS, MEMORY_METADATA_KINDS, MEMORY_QUALIFIERS, SYNC_SCOPES, get_pointer_preposition,
};
use crate::syntax::print::print_mem_pointer;
use crate::target::MemoryFlag;
use crate::{
    AtomicOrdering, MemFlags, MemOperand, MemPointer, MemTargetFlags, MetadataNode, PRIVATE_ADDRESS_SPACE, SyncScope,
    Ty,
};

const CONSTANT_ADDRESS_SPACE: u32 = 4;

/// The source of the address space of a memory operand that has no `addrspace`.
enum AddressSpaceSource<'s> {
    Known(u32),
    /// The type of the IR value with this name. It is looked up only if needed.
    IrValue(&'s str),
}

impl<'s> Parser<'s, '_> {
    /// Parses the list after `::` into `self.memory_operands`.
    pub(super) fn parse_memory_operands(&mut self) -> ParseResult<()> {
        while !matches!(self.cursor.peek_byte(), b'\n' | b'{') {
            if self.memory_operands.len() == u16::MAX.into() {
                return make_error(self.cursor.position, "an instruction has at most 65535 memory operands");
            }
            let access = self.parse_memory_operand()?;
            self.memory_operands.push(access);
            if !matches!(self.cursor.peek_byte(), b'\n' | b'{') {
                self.cursor.expect_byte(b',')?;
            }
        }
        Ok(())
    }

    fn parse_memory_operand(&mut self) -> ParseResult<MemOperand> {
        self.cursor.expect_byte(b'(')?;
        let (flags, target_flags) = self.parse_access_flags()?;
        let sync_scope = self.parse_sync_scope()?;
        let orderings = (self.parse_atomic_ordering(), self.parse_atomic_ordering());
        let mut access = MemOperand::new(flags, self.parse_memory_type()?, 0);
        (access.target_flags, access.sync_scope) = (target_flags, sync_scope);
        (access.success_ordering, access.failure_ordering) = orderings;
        let address_space_source = self.parse_pointer_info(&mut access)?;

        let mut explicit_address_space = None;
        while self.cursor.consume_byte(b',') {
            let start = self.cursor.position;
            if self.cursor.consume_keyword("addrspace") {
                explicit_address_space = Some(self.cursor.parse_unsigned_integer()?);
            } else if self.cursor.consume_keyword("align") {
                let align = self.parse_alignment(start)?;
                if access.offset as u64 & (align - 1) != 0 {
                    return make_error(
                        start,
                        "the offset is not a multiple of this alignment; use 'basealign' for the base pointer",
                    );
                }
                access.set_base_align(align);
            } else if self.cursor.consume_keyword("basealign") {
                access.set_base_align(self.parse_alignment(start)?);
            } else if let Some(kind) = self.consume_table_keyword(&MEMORY_METADATA_KINDS) {
                access.set_metadata(kind, Some(self.parse_metadata_node()?));
            } else {
                return self.cursor.make_expected_error("'align', 'basealign', 'addrspace' or alias metadata");
            }
        }
        self.cursor.expect_byte(b')')?;

        access.address_space = explicit_address_space.unwrap_or_else(|| match address_space_source {
            AddressSpaceSource::Known(space) => space,
            AddressSpaceSource::IrValue(name) => self.get_locals().map_or(0, |locals| locals.get_address_space(name)),
        });
        Ok(access)
    }

    /// Consumes the next token if it is a keyword of `table`, and returns its value.
    #[inline(always)]
    fn consume_table_keyword<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        table.iter().find(|entry| self.cursor.consume_keyword(entry.0)).map(|entry| entry.1)
    }

    /// Parses the flags up to and including `load` and `store`.
    fn parse_access_flags(&mut self) -> ParseResult<(MemFlags, MemTargetFlags)> {
        let (mut flags, mut target_flags) = (MemFlags::empty(), MemTargetFlags::default());
        // No qualifier starts like `load` or `store`.
        while !matches!(self.cursor.peek_byte(), b'l' | b's') {
            let start = self.cursor.position;
            if self.cursor.peek_byte() == b'"' {
                let name = self.cursor.parse_quoted_string()?;
                let Some(flag) = MemoryFlag::from_name(name) else {
                    return make_error(start, format!("unknown memory flag '{name}'"));
                };
                self.require_release(
                    start,
                    |release| flag.exists_in(release),
                    format_args!("the memory flag '{name}'"),
                )?;
                target_flags.insert(flag);
            } else if let Some(&(keyword, flag)) =
                MEMORY_QUALIFIERS.iter().find(|entry| self.cursor.consume_keyword(entry.0))
            {
                if flags.contains(flag) {
                    return make_error(start, format!("duplicate flag '{keyword}'"));
                }
                flags |= flag;
            } else {
                break;
            }
        }
        flags.set(MemFlags::LOAD, self.cursor.consume_keyword("load"));
        flags.set(MemFlags::STORE, self.cursor.consume_keyword("store"));
        if !flags.intersects(MemFlags::LOAD | MemFlags::STORE) {
            return self.cursor.make_expected_error("'load' or 'store'");
        }
        Ok((flags, target_flags))
    }

    /// Parses an optional `syncscope("name")`.
    fn parse_sync_scope(&mut self) -> ParseResult<SyncScope> {
        if !self.cursor.consume_keyword("syncscope") {
            return Ok(SyncScope::SYSTEM);
        }
        self.cursor.expect_byte(b'(')?;
        let name = self.cursor.parse_quoted_string()?;
        self.cursor.expect_byte(b')')?;
        let known_scope = SYNC_SCOPES.iter().find(|entry| entry.0 == name);
        Ok(known_scope.map_or_else(|| SyncScope::Other(self.func.intern_string(name)), |entry| entry.1))
    }

    /// Parses an optional atomic ordering.
    #[inline]
    fn parse_atomic_ordering(&mut self) -> AtomicOrdering {
        if self.cursor.peek_byte() == b'(' {
            return AtomicOrdering::NotAtomic;
        }
        self.consume_table_keyword(&ATOMIC_ORDERINGS).unwrap_or_default()
    }

    /// Parses `(TYPE)`, a size in bytes, or `unknown-size`.
    fn parse_memory_type(&mut self) -> ParseResult<Option<Ty>> {
        if self.cursor.consume_byte(b'(') {
            let ty = self.parse_low_level_type()?;
            self.cursor.expect_byte(b')')?;
            Ok(Some(ty))
        } else if self.cursor.consume_keyword("unknown-size") {
            Ok(None)
        } else if self.cursor.peek_byte().is_ascii_digit() {
            let (start, size) = (self.cursor.position, self.cursor.parse_unsigned_integer::<u16>()?);
            match size.checked_mul(8) {
                Some(bits) => Ok(Some(Ty::new_scalar(bits))),
                None => make_error(start, "a type has at most 65535 bits"),
            }
        } else {
            self.cursor.make_expected_error("a size such as (s32)")
        }
    }

    /// Parses the number after the `align` or `basealign` at `keyword_offset`.
    fn parse_alignment(&mut self, keyword_offset: usize) -> ParseResult<u64> {
        let align: u64 = self.cursor.parse_unsigned_integer()?;
        if align.is_power_of_two() { Ok(align) } else { make_error(keyword_offset, "alignment must be a power of two") }
    }

    /// Parses a reference to a metadata node. A number with leading zeros is kept as text, so that it round-trips.
    fn parse_metadata_node(&mut self) -> ParseResult<MetadataNode> {
        let (first_digit, next_byte) = (self.cursor.peek_byte_at(1), self.cursor.peek_byte_at(2));
        let has_leading_zero = first_digit == b'0' && next_byte.is_ascii_digit();
        if first_digit.is_ascii_digit() && !has_leading_zero && self.cursor.consume_prefix("!") {
            let number = self.cursor.parse_decimal()?;
            self.cursor.skip_whitespace();
            return Ok(MetadataNode::Numbered(number));
        }
        let text = self.parse_metadata()?;
        Ok(MetadataNode::Other(self.func.intern_string(text)))
    }

    /// Parses an optional `from POINTER + OFFSET` into `access`.
    fn parse_pointer_info(&mut self, access: &mut MemOperand) -> ParseResult<AddressSpaceSource<'s>> {
        if !self.cursor.peek_byte().is_ascii_alphabetic() {
            return Ok(AddressSpaceSource::Known(0));
        }
        let preposition = get_pointer_preposition(access.flags);
        if !self.cursor.consume_keyword(preposition) {
            return self.cursor.make_expected_error(&format!("'{preposition}'"));
        }
        let start = self.cursor.position;
        let address_space_source = match self.cursor.peek_byte() {
            b'%' if self.cursor.get_remaining_text().starts_with("%ir.") => {
                let (name, canonical_name) = self.parse_symbol_name("%ir.")?;
                // The number of an unnamed value need not appear in the IR text.
                let is_numbered = name.bytes().all(|byte| byte.is_ascii_digit());
                if !(is_numbered && self.ir_function.is_some()
                    || self.get_locals().is_some_and(|locals| locals.has_value(name)))
                {
                    return make_error(start, format!("the IR function has no value '%{name}'"));
                }
                access.set_pointer(MemPointer::IrValue(self.func.intern_string(&canonical_name)));
                AddressSpaceSource::IrValue(name)
            }
            b'%' => {
                access.set_pointer(MemPointer::Frame(self.parse_frame_index()?));
                AddressSpaceSource::Known(PRIVATE_ADDRESS_SPACE)
            }
            b'@' => {
                let name = self.parse_global_name()?;
                access.set_pointer(MemPointer::Global(self.func.intern_string(&name)));
                let space = self.module.and_then(|module| module.get_global_address_space(name[1..].trim_matches('"')));
                AddressSpaceSource::Known(space.unwrap_or(0))
            }
            b'`' => {
                let constant = self.cursor.parse_delimited_string('`')?;
                let space = parse_address_space(constant);
                let constant = self.func.intern_string(&convert_to_opaque_pointer(constant, space));
                access.set_pointer(MemPointer::IrConstant(constant));
                AddressSpaceSource::Known(space)
            }
            _ => AddressSpaceSource::Known(self.parse_pseudo_source_value(access)?),
        };
        access.offset = self.cursor.parse_offset()?;
        Ok(address_space_source)
    }

    /// Parses a pseudo source value or `unknown-address` into `access`, and returns its address space.
    fn parse_pseudo_source_value(&mut self, access: &mut MemOperand) -> ParseResult<u32> {
        let (start, keyword) = (self.cursor.position, self.cursor.lex_identifier());
        let (pointer, address_space) = match keyword {
            "unknown-address" => (MemPointer::Unknown, 0),
            "stack" => (MemPointer::Stack, PRIVATE_ADDRESS_SPACE),
            "got" => (MemPointer::Got, CONSTANT_ADDRESS_SPACE),
            "jump-table" => (MemPointer::JumpTable, CONSTANT_ADDRESS_SPACE),
            "constant-pool" => (MemPointer::ConstantPool, CONSTANT_ADDRESS_SPACE),
            "call-entry" if let sigil @ (b'@' | b'&') = self.cursor.peek_byte() => {
                let (_, callee) = self.parse_symbol_name(if sigil == b'@' { "@" } else { "&" })?;
                (MemPointer::CallEntry(self.func.intern_string(&callee)), CONSTANT_ADDRESS_SPACE)
            }
            "custom" => {
                let name = self.cursor.parse_quoted_string()?;
                (MemPointer::Custom(self.func.intern_string(name)), 0)
            }
            _ => return make_error(start, "expected an IR value, a stack object or 'unknown-address'"),
        };
        access.set_pointer(pointer);
        let source_text = self.cursor.get_text_since(start);
        if source_text.len() > keyword.len() {
            let mut canonical_text = String::with_capacity(source_text.len());
            print_mem_pointer(&self.func, pointer, &mut canonical_text);
            access.verbatim_pointer = (source_text != canonical_text).then(|| self.func.intern_string(source_text));
        }
        Ok(address_space)
    }
}

/// Converts a typed pointer constant such as `i32 addrspace(1)* undef` to `ptr addrspace(1) undef`.
fn convert_to_opaque_pointer(constant: &str, space: u32) -> Cow<'_, str> {
    match constant.rsplit_once("* ").filter(|(_, value)| !value.contains(' ')) {
        Some((_, value)) if space == 0 => format!("ptr {value}").into(),
        Some((_, value)) => format!("ptr addrspace({space}) {value}").into(),
        None => constant.into(),
    }
}
