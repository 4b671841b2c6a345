//! The MIR printer. Its output matches llc's.

mod block;
mod function;
mod header;
mod inline_asm;
mod instr;
mod memory;
mod operand;
mod printer;

pub use function::print_function;
pub(super) use memory::print_mem_pointer;
pub(super) use operand::print_frame_index;
pub use printer::PrintOptions;
