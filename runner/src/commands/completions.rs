//! `runner completions`: generate a shell completion script for the commands, flags and passes.

use anyhow::Result;
use clap::builder::PossibleValuesParser;
use clap_complete::Shell;

use super::table::{Command, CommandTable};
use crate::Session;

/// Print a shell completion script.
#[derive(clap::Parser)]
#[command(after_help = "\
Examples:
  runner completions bash > ~/.local/share/bash-completion/completions/runner
  runner completions zsh > ~/.zfunc/_runner
  runner completions fish > ~/.config/fish/completions/runner.fish")]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Command for Completions {
    fn execute_command(self, session: &mut Session, commands: &CommandTable) -> Result<u8> {
        let passes = PossibleValuesParser::new(session.registry.iter_names().chain(["none"]));
        let mut parser = commands.build_full_parser().mut_arg("passes", |arg| arg.value_parser(passes));
        // Buffer the script, because the generator panics on a write error.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut parser, "runner", &mut script);
        session.stdout.write_all(&script)?;
        Ok(0)
    }
}
