//! The default command: run passes on a `.mir` file.

mod execute;
mod flags;

pub use flags::Run;
