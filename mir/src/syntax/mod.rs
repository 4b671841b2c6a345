//! The MIR parser and printer.
//!
//! [`MirFile::split_documents`] locates the documents of a file without parsing them, so that its functions can be
//! parsed, transformed and printed independently.

mod compatibility;
mod document;
mod file;
mod float_literal;
mod inline_asm;
mod ir_module;
mod lexical;
mod parse;
mod paste_artifacts;
mod print;
mod release_keys;
mod successors;
mod target_options;

pub use compatibility::explain_incompatible_mir;
pub use file::{MirFile, parse_functions};
pub(crate) use lexical::{INT_PREDICATES, SYNC_SCOPES};
pub(crate) use parse::parse_printed_function_info;
pub use print::{PrintOptions, print_function};
pub use release_keys::ReleasePredicate;
pub use target_options::TargetOptions;
