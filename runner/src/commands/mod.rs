//! The command-line interface: one module per command, with its flags and its output.
//!
//! `table` defines what a command is, and `dispatch` lists the commands and runs one. A command that needs the others
//! receives the table as an argument.

mod bisect;
mod compile;
mod completions;
mod dispatch;
mod equiv;
mod exec;
mod explore;
mod filecheck;
mod fuzz;
mod long_running;
mod plugin;
mod prove;
mod reduce;
mod run;
mod stats;
mod table;
mod test;
mod tool_flags;
mod unknown_names;
mod unsupported_features;
mod update_checks;

pub use dispatch::{CommandLine, dispatch};
