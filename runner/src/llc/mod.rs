//! The interface to llc, shared by `compile`, `llc:NAME` steps and `explore --final`.

mod process;
mod transform;

pub use process::{Llc, LlcError, LlcOutput, LlcProgram};
pub use transform::Module;
