//! Memory operands.

use super::operand::{print_frame_index, print_offset, print_type};
use super::printer::{Printer, print_number};
use crate::syntax::lexical::{
    ATOMIC_ORDERINGS, MEMORY_METADATA_KINDS, MEMORY_QUALIFIERS, SYNC_SCOPES, get_pointer_preposition,
};
use crate::{AtomicOrdering, Function, MemFlags, MemOperand, MemPointer, MetadataNode, SyncScope};

/// Appends the canonical text of `pointer` to `out`.
pub(in crate::syntax) fn print_mem_pointer(func: &Function, pointer: MemPointer, out: &mut String) {
    match pointer {
        MemPointer::Unknown => out.push_str("unknown-address"),
        MemPointer::IrValue(name) | MemPointer::Global(name) => out.push_str(func.get_string(name)),
        MemPointer::IrConstant(constant) => out.extend(["`", func.get_string(constant), "`"]),
        MemPointer::Frame(index) => print_frame_index(func, index, out),
        MemPointer::Stack => out.push_str("stack"),
        MemPointer::Got => out.push_str("got"),
        MemPointer::JumpTable => out.push_str("jump-table"),
        MemPointer::ConstantPool => out.push_str("constant-pool"),
        MemPointer::CallEntry(callee) => out.extend(["call-entry ", func.get_string(callee)]),
        MemPointer::Custom(name) => out.extend(["custom \"", func.get_string(name), "\""]),
    }
}

impl Printer<'_> {
    /// Prints `access` with its parentheses.
    pub(super) fn print_mem_operand(&mut self, access: &MemOperand) {
        self.out.push('(');
        self.print_access_flags(access);
        if access.sync_scope != SyncScope::SYSTEM || access.is_atomic() {
            self.print_atomic_info(access);
        }
        match access.ty {
            Some(ty) => print_type(ty, self.out),
            None => self.out.push_str("unknown-size"),
        }
        if access.pointer() != MemPointer::Unknown || access.offset != 0 || access.verbatim_pointer.is_some() {
            self.print_pointer_info(access);
        }
        if !access.has_default_align() {
            print_number(", align ", access.get_align(), self.out);
        }
        if access.get_align() != access.get_base_align() {
            print_number(", basealign ", access.get_base_align(), self.out);
        }
        for (keyword, kind) in MEMORY_METADATA_KINDS {
            if let Some(node) = access.get_metadata(kind) {
                self.out.push_str(", ");
                self.out.push_str(keyword);
                match node {
                    MetadataNode::Numbered(number) => print_number(" !", number, self.out),
                    MetadataNode::Other(text) => self.out.extend([" ", self.func.get_string(text)]),
                }
            }
        }
        if access.address_space != 0 {
            print_number(", addrspace ", access.address_space, self.out);
        }
        self.out.push(')');
    }

    fn print_access_flags(&mut self, access: &MemOperand) {
        for (keyword, flag) in MEMORY_QUALIFIERS {
            if access.flags.contains(flag) {
                self.out.push_str(keyword);
                self.out.push(' ');
            }
        }
        if !access.target_flags.is_empty() {
            access.target_flags.iter().for_each(|flag| self.out.extend(["\"", flag.name(), "\" "]));
        }
        if access.flags.contains(MemFlags::LOAD) {
            self.out.push_str("load ");
        }
        if access.flags.contains(MemFlags::STORE) {
            self.out.push_str("store ");
        }
    }

    fn print_atomic_info(&mut self, access: &MemOperand) {
        let scope_name = match access.sync_scope {
            SyncScope::Other(name) => self.func.get_string(name),
            scope => SYNC_SCOPES.iter().find(|entry| entry.1 == scope).map_or("", |entry| entry.0),
        };
        if !scope_name.is_empty() {
            self.out.extend(["syncscope(\"", scope_name, "\") "]);
        }
        for ordering in [access.success_ordering, access.failure_ordering] {
            if ordering != AtomicOrdering::NotAtomic
                && let Some((keyword, _)) = ATOMIC_ORDERINGS.iter().find(|entry| entry.1 == ordering)
            {
                self.out.extend([keyword, " "]);
            }
        }
    }

    fn print_pointer_info(&mut self, access: &MemOperand) {
        self.out.push(' ');
        self.out.push_str(get_pointer_preposition(access.flags));
        self.out.push(' ');
        match access.verbatim_pointer {
            Some(text) => self.out.push_str(self.func.get_string(text)),
            None => print_mem_pointer(self.func, access.pointer(), self.out),
        }
        print_offset(access.offset, self.out);
    }
}
