//! The flag words of inline assembly.

use std::fmt::Write;

use super::printer::{Printer, print_number};
use crate::syntax::inline_asm::{DIALECTS, EXTRA_INFO_FLAGS, GROUP_KINDS, MEMORY_CONSTRAINTS};
use crate::{AsmGroupFlags, extra_info};

impl Printer<'_> {
    /// Prints the extra-info word `flags`.
    pub(super) fn print_asm_extra_info(&mut self, flags: i64) {
        let is_symbolic = self.func.get_release().has_symbolic_asm_flags();
        self.print_flag_word(flags, is_symbolic, |out| {
            // A comment does not show `unwind`.
            let shown_flags = if is_symbolic { flags } else { flags & !extra_info::MAY_UNWIND };
            EXTRA_INFO_FLAGS
                .iter()
                .filter(|entry| shown_flags & entry.1 != 0)
                .for_each(|entry| out.extend([entry.0, " "]));
            out.push_str(DIALECTS[usize::from(flags & extra_info::INTEL_DIALECT != 0)].0);
        });
    }

    pub(super) fn print_asm_group_flags(&mut self, flags: AsmGroupFlags) {
        let (release, kind) = (self.func.get_release(), GROUP_KINDS[flags.get_kind()]);
        let constraint = MEMORY_CONSTRAINTS.get(flags.get_data()).copied().unwrap_or("");
        // llc reads a symbolic group as one operand. A kind or constraint without a name also needs the number.
        let needs_number = self.options.llc_readable && flags.get_operand_count() != 1
            || kind.is_empty()
            || kind == "mem" && flags.get_tied_group().is_none() && flags.get_data() >= MEMORY_CONSTRAINTS.len();
        let is_symbolic = release.has_symbolic_asm_flags() && !needs_number;
        self.print_flag_word(flags.0, is_symbolic, |out| {
            out.push_str(kind);
            match flags.get_tied_group() {
                Some(group) => print_number(" tiedto:$", group, out),
                None if kind == "mem" && !(is_symbolic && constraint.is_empty()) => out.extend([":", constraint]),
                None => out.extend(
                    flags.get_reg_class(release).into_iter().flat_map(|class| [":", class.get_tablegen_name()]),
                ),
            }
            if flags.is_foldable() && !is_symbolic {
                out.push_str(" foldable");
            }
        });
    }

    /// Prints the output of `print_names`, which is a comment after `value` unless `is_symbolic`.
    fn print_flag_word(&mut self, value: i64, is_symbolic: bool, print_names: impl FnOnce(&mut String)) {
        if is_symbolic {
            return print_names(self.out);
        }
        let _ = write!(self.out, "{value} /* ");
        print_names(self.out);
        self.out.push_str(" */");
    }
}
