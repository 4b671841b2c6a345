//! Test case reduction, for `runner reduce` and for the failures of the fuzzer.
//!
//! [`search`] applies one kind of edit to as many items as an oracle accepts. [`function`] lists the edits of a
//! function, and [`file`] adds those of the text around it.

mod assumptions;
mod blocks;
mod failure;
mod file;
mod function;
mod header;
mod instrs;
mod ir_module;
mod search;
mod test_command;

pub use assumptions::Violations;
pub use file::{FileReducer, ReducedFile};
pub use function::reduce_function;
pub use header::remove_yaml_field;
pub use test_command::TestCommand;
