//! The state and options of the printer.

use crate::Function;

/// Options for the printer.
#[derive(Clone, Copy, Debug, Default)]
pub struct PrintOptions {
    /// Omit what the parser can infer, as `-simplify-mir` does.
    pub simplify: bool,
    /// Avoid syntax that llc prints but cannot parse: `mmra`, wave32's `implicit $vcc_lo`, a def with no type, a named
    /// infinity or NaN, and a symbolic inline assembly group with several operands.
    pub llc_readable: bool,
}

pub(super) struct Printer<'a> {
    pub(super) func: &'a Function,
    pub(super) options: PrintOptions,
    pub(super) out: &'a mut String,
}

#[inline]
pub(super) fn print_number(prefix: &str, number: impl itoa::Integer, out: &mut String) {
    out.push_str(prefix);
    out.push_str(itoa::Buffer::new().format(number));
}
