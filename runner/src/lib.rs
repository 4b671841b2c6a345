//! The `runner` command line as a library, so that tests run in-process and other crates can add passes to it.

mod allocator;
mod args;
mod bisect;
mod commands;
mod compile;
mod explore;
mod file_comparison;
pub mod filecheck;
mod files;
pub mod fuzz;
mod input;
pub mod lit;
mod llc;
mod llvm_names;
mod output_guard;
mod parallel;
mod pipeline;
mod plugin;
mod reduce;
mod release;
mod replay;
mod session;
mod statistics;
mod style;
mod subprocess;
mod text_diff;
mod text_table;
mod update_checks;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

pub use commands::{CommandLine, dispatch};
pub use session::Session;
pub use {mir, passes};

/// Runs the command line of this process with the passes in `registry`.
pub fn main(registry: &passes::Registry) -> ExitCode {
    allocator::retain_freed_memory();
    allocator::advise_huge_pages(true);
    let terminal = io::stderr().is_terminal();
    let mut session = Session {
        registry,
        stdin: &mut io::stdin(),
        stdout: &mut io::stdout(),
        stderr: &mut io::stderr(),
        terminal,
        colour: terminal
            && io::stdout().is_terminal()
            && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
    };
    ExitCode::from(dispatch(&std::env::args_os().skip(1).collect::<Vec<_>>(), &mut session))
}
