//! The entry points of the printer.

use std::fmt;

use super::printer::{PrintOptions, Printer};
use crate::{Function, Instr, Operand};

/// Appends the document of `func`, from `---` to `...`, to `out`.
pub fn print_function(func: &Function, options: PrintOptions, out: &mut String) {
    let mut printer = Printer { func, options, out };
    printer.print_header();
    printer.out.push_str("body:             |\n");
    printer.print_blocks();
    printer.out.push_str("...\n");
}

/// Formats the entire document of the function.
impl fmt::Display for Function {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        print_function(self, PrintOptions::default(), &mut text);
        formatter.write_str(&text)
    }
}

impl Function {
    /// Returns the text of the blocks, without the header.
    pub fn format_body(&self) -> String {
        let mut text = String::new();
        Printer { func: self, options: PrintOptions { simplify: true, ..Default::default() }, out: &mut text }
            .print_blocks();
        text
    }

    /// Returns the text of `operand`, without register flags.
    pub fn format_operand(&self, operand: impl Into<Operand>) -> String {
        let mut text = String::new();
        Printer { func: self, options: PrintOptions::default(), out: &mut text }.print_operand(operand.into());
        text
    }
}

/// Formats the instruction without indentation or a newline.
impl fmt::Display for Instr<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let mut text = String::new();
        Printer { func: self.func, options: PrintOptions::default(), out: &mut text }.print_instr(*self);
        formatter.pad(&text)
    }
}

impl fmt::Debug for Instr<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, formatter)
    }
}
