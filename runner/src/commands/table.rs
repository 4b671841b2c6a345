//! The `Command` trait, and the table that maps a command line to a command.

use std::ffi::OsString;

use anyhow::Result;
use clap::ArgMatches;

use crate::{Session, args, lit};

/// A command's flags and implementation. The doc comments on the implementing type are its `--help` text.
pub trait Command: clap::Parser {
    /// The exit status if [`Self::execute_command`] returns an error.
    const ERROR_STATUS: u8 = 1;

    /// Whether a RUN line may invoke the command. Set it only if the command writes no file other than the `-o` output,
    /// and the RUN line cannot select a program to start.
    const ALLOWED_IN_RUN_LINES: bool = false;

    /// Whether an option of llc that the command lacks is short for `--llc-arg=OPTION`.
    const FORWARDS_LLC_OPTIONS: bool = false;

    /// Receives the unparsed `arguments` after the command's name, before [`Self::execute_command`].
    fn record_arguments(&mut self, _arguments: &[OsString]) {}

    /// Executes the command and returns its exit status. `commands` is the table that dispatched it.
    fn execute_command(self, session: &mut Session, commands: &CommandTable) -> Result<u8>;
}

/// A type-erased [`Command`]. Its parser is built on demand, which keeps startup fast.
pub struct CommandEntry {
    /// Empty for the default command.
    pub name: &'static str,
    pub build_parser: fn() -> clap::Command,
    pub handler: fn(&ArgMatches, &[OsString], &mut Session, &CommandTable) -> Result<u8>,
    pub error_status: u8,
    pub allowed_in_run_lines: bool,
    forwards_llc_options: bool,
}

impl CommandEntry {
    pub const fn new<C: Command>(name: &'static str) -> CommandEntry {
        CommandEntry {
            name,
            build_parser: C::command,
            handler: |matches, arguments, session, commands| {
                let mut command = C::from_arg_matches(matches)?;
                command.record_arguments(arguments);
                command.execute_command(session, commands)
            },
            error_status: C::ERROR_STATUS,
            allowed_in_run_lines: C::ALLOWED_IN_RUN_LINES,
            forwards_llc_options: C::FORWARDS_LLC_OPTIONS,
        }
    }

    pub fn is_default(&self) -> bool {
        self.name.is_empty()
    }
}

/// All commands of the program.
pub struct CommandTable {
    /// Runs if the first argument is not the name of a subcommand.
    pub default_command: CommandEntry,
    pub subcommands: &'static [CommandEntry],
    /// Executes the commands of this table for RUN lines.
    pub in_process: &'static dyn lit::InProcess,
}

impl CommandTable {
    /// Iterates over the names of the subcommands.
    pub fn iter_names(&self) -> impl Iterator<Item = &'static str> {
        self.subcommands.iter().map(|entry| entry.name)
    }

    /// Builds one parser that describes every command, for `--help` and shell completions.
    pub fn build_full_parser(&self) -> clap::Command {
        (self.default_command.build_parser)()
            .subcommands(self.subcommands.iter().map(|entry| (entry.build_parser)().name(entry.name)))
            .disable_help_subcommand(true)
            .args_conflicts_with_subcommands(true)
    }

    /// Returns the command that `arguments` select, and the arguments after its name.
    pub fn find_command<'a>(&self, arguments: &'a [OsString]) -> (&CommandEntry, &'a [OsString]) {
        let subcommand = arguments.first().and_then(|first| self.subcommands.iter().find(|entry| first == entry.name));
        subcommand.map_or((&self.default_command, arguments), |entry| (entry, &arguments[1..]))
    }

    /// Returns the command that `arguments` select, and the result of parsing the arguments after its name.
    pub fn parse_command_line(&self, arguments: &[OsString]) -> (&CommandEntry, clap::error::Result<ArgMatches>) {
        let (entry, arguments) = self.find_command(arguments);
        let parser = (entry.build_parser)().no_binary_name(true).bin_name(format!("runner {}", entry.name).trim_end());
        let mut arguments = args::normalize_option_dashes(&parser, arguments);
        if entry.forwards_llc_options {
            arguments = args::wrap_llc_options(&parser, arguments);
        }
        (entry, parser.try_get_matches_from(arguments))
    }
}
