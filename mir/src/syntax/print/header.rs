//! The fields before `body:`.

use std::fmt::Write;

use super::printer::{Printer, print_number};
use crate::syntax::release_keys::MARKER_KEY;
use crate::{HeaderSegment, Properties, Reg, RegAssignment, VReg};

/// llc's YAML writer wraps the line if a key would start past this column.
const WRAP_COLUMN: usize = 70;

impl Printer<'_> {
    pub(super) fn print_header(&mut self) {
        let func = self.func;
        self.out.push_str("---\nname:            ");
        self.print_yaml_string(if func.header.is_unnamed { "" } else { &func.name });
        self.out.push('\n');
        if func.header.segments.is_empty() {
            self.print_default_header();
        }
        for &segment in &func.header.segments {
            match segment {
                HeaderSegment::Text(text) => self.out.push_str(func.get_string(text)),
                HeaderSegment::Registers => self.print_register_list(),
                HeaderSegment::VReg(vreg) => self.print_reg(vreg.into()),
                HeaderSegment::Block(block) => print_number("", func.get_block(block).number(), self.out),
                HeaderSegment::Property(property) => {
                    self.out.push_str(if func.properties.contains(property) { "true" } else { "false" })
                }
            }
        }
        let (key, has_key) = MARKER_KEY;
        if has_key(func.get_release()) && !func.header.shows_release {
            self.out.extend([key, ": []\n"]);
        }
    }

    /// Prints the header of a function that was constructed rather than parsed.
    fn print_default_header(&mut self) {
        let property_lines = [
            (Properties::LEGALIZED, "legalized:       true\n"),
            (Properties::REG_BANK_SELECTED, "regBankSelected: true\n"),
            (Properties::SELECTED, "selected:        true\n"),
            (Properties::TRACKS_LIVENESS, "tracksRegLiveness: true\n"),
        ];
        self.out.extend(property_lines.iter().filter(|line| self.func.properties.contains(line.0)).map(|line| line.1));
        self.print_register_list();
    }

    fn print_yaml_string(&mut self, text: &str) {
        let is_safe =
            |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'^' | b'.' | b',' | b' ');
        let needs_quotes =
            matches!(text, "" | "null" | "Null" | "NULL" | "true" | "True" | "TRUE" | "false" | "False" | "FALSE")
                || text.starts_with(['-', ',', ' '])
                || text.ends_with(' ')
                || text.starts_with(|first: char| first.is_ascii_digit() || first == '.')
                    && text.parse::<f64>().is_ok();
        if text.bytes().any(|byte| !(b' '..=b'~').contains(&byte)) {
            self.out.push('"');
            for character in text.chars() {
                let _ = match character {
                    '"' | '\\' => write!(self.out, "\\{character}"),
                    '\0'..' ' | '\x7f' => write!(self.out, "\\x{:02X}", u32::from(character)),
                    _ => self.out.write_char(character),
                };
            }
            self.out.push('"');
        } else if needs_quotes || !text.bytes().all(is_safe) {
            self.out.extend(["'", &text.replace('\'', "''"), "'"]);
        } else {
            self.out.push_str(text);
        }
    }

    fn print_register_list(&mut self) {
        let func = self.func;
        let mut unnamed_vregs = func.iter_vregs().filter(|&vreg| func.get_vreg_name(vreg).is_none()).peekable();
        if unnamed_vregs.peek().is_some() {
            self.out.push_str("registers:\n");
            unnamed_vregs.for_each(|vreg| self.print_register_entry(vreg));
        } else if !self.options.simplify {
            self.out.push_str("registers:       []\n");
        }
    }

    fn print_register_entry(&mut self, vreg: VReg) {
        let mut line_start = self.out.len();
        let mut print_separator = |out: &mut String| {
            out.push_str(", ");
            if out.len() - line_start > WRAP_COLUMN {
                line_start = out.len() + 1;
                out.push_str("\n      ");
            }
        };
        print_number("  - { id: ", vreg.index(), self.out);
        self.out.push_str(", class: ");
        self.out.push_str(self.func.get_constraint(vreg).get_name());
        let (hint, flags) = (self.func.get_allocation_hint(vreg), self.func.get_vreg_flags(vreg));
        if hint.is_some() || !self.options.simplify {
            print_separator(self.out);
            self.out.push_str("preferred-register: '");
            hint.into_iter().for_each(|hint| self.print_reg(hint));
            self.out.push('\'');
        }
        if flags.is_some() || !self.options.simplify {
            print_separator(self.out);
            self.out.push_str("flags: [ ");
            flags.into_iter().for_each(|flags| self.out.push_str(flags));
            self.out.push_str(" ]");
        }
        let RegAssignment { split_from, phys_reg } = self.func.get_assignment(vreg);
        for (key, reg) in [("split-from: '", split_from.map(Reg::from)), ("assigned-phys: '", phys_reg.map(Reg::from))]
        {
            if let Some(reg) = reg {
                print_separator(self.out);
                self.out.push_str(key);
                self.print_reg(reg);
                self.out.push('\'');
            }
        }
        self.out.push_str(" }\n");
    }
}
