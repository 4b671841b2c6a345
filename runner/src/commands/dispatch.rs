//! The list of commands, and the conversion of a command's result to a diagnostic and an exit status.

use std::ffi::OsString;
use std::io::ErrorKind;

use passes::Registry;

use super::table::{CommandEntry, CommandTable};
use super::{
    bisect, compile, completions, equiv, exec, explore, filecheck, fuzz, plugin, prove, reduce, run, stats, test,
    unknown_names, unsupported_features, update_checks,
};
use crate::Session;
use crate::input::SourceDiagnostics;
use crate::lit::{Exit, InProcess};
use crate::llc::LlcError;

const COMMANDS: CommandTable = CommandTable {
    default_command: CommandEntry::new::<run::Run>(""),
    subcommands: &[
        CommandEntry::new::<bisect::Bisect>("bisect"),
        CommandEntry::new::<compile::Compile>("compile"),
        CommandEntry::new::<completions::Completions>("completions"),
        CommandEntry::new::<equiv::Equiv>("equiv"),
        CommandEntry::new::<exec::Exec>("exec"),
        CommandEntry::new::<explore::Explore>("explore"),
        CommandEntry::new::<filecheck::FileCheck>("filecheck"),
        CommandEntry::new::<fuzz::Fuzz>("fuzz"),
        CommandEntry::new::<plugin::PluginFlags>("plugin-flags"),
        CommandEntry::new::<prove::Prove>("prove"),
        CommandEntry::new::<reduce::Reduce>("reduce"),
        CommandEntry::new::<stats::Stats>("stats"),
        CommandEntry::new::<test::Test>("test"),
        CommandEntry::new::<update_checks::UpdateChecks>("update-checks"),
    ],
    in_process: &CommandLine,
};

/// The status that a shell reports for a process terminated by SIGPIPE. Status 0 would report an incomplete check as
/// a success.
const BROKEN_PIPE_STATUS: u8 = 141;

/// Runs the command line `arguments`, which exclude the program name, and returns its exit status.
pub fn dispatch(arguments: &[OsString], session: &mut Session) -> u8 {
    run_command(arguments, session).status
}

fn run_command(arguments: &[OsString], session: &mut Session) -> Exit {
    let (entry, matches) = match COMMANDS.parse_command_line(arguments) {
        (entry, Ok(matches)) => (entry, matches),
        (entry, Err(message)) => return report_parser_message(&message, entry, session),
    };
    match (entry.handler)(&matches, COMMANDS.find_command(arguments).1, session, &COMMANDS)
        .and_then(|status| Ok(session.stdout.flush().map(|()| status)?))
    {
        Ok(status) => Exit { status, is_usage_error: false },
        Err(error) if is_broken_pipe(&error) => Exit { status: BROKEN_PIPE_STATUS, is_usage_error: false },
        Err(error) => report_error(&error, entry, session),
    }
}

/// Prints a usage error, or the text of `--help` or `--version`. Write errors cannot be reported, and are ignored.
fn report_parser_message(message: &clap::Error, entry: &CommandEntry, session: &mut Session) -> Exit {
    let lists_commands = entry.is_default() && message.kind() == clap::error::ErrorKind::DisplayHelp;
    let text = if lists_commands { COMMANDS.build_full_parser().render_help() } else { message.render() };
    let is_usage_error = message.use_stderr();
    let stream = if is_usage_error { &mut session.stderr } else { &mut session.stdout };
    let _ = if session.colour { write!(stream, "{}", text.ansi()) } else { write!(stream, "{text}") };
    Exit { status: if is_usage_error { 2 } else { 0 }, is_usage_error }
}

/// Prints the `error` that the command `entry` returned. Write errors cannot be reported, and are ignored.
fn report_error(error: &anyhow::Error, entry: &CommandEntry, session: &mut Session) -> Exit {
    let diagnostics = error.downcast_ref::<SourceDiagnostics>();
    let _ = match diagnostics {
        Some(diagnostics) => writeln!(session.stderr, "{}", diagnostics.render_report(session.colour)),
        None => writeln!(session.stderr, "error: {error:#}"),
    };
    Exit { status: entry.error_status, is_usage_error: diagnostics.is_none() && !error.is::<LlcError>() }
}

fn is_broken_pipe(error: &anyhow::Error) -> bool {
    error.root_cause().downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

/// Executes the runner's commands in-process, for [`crate::lit::Tools`].
pub struct CommandLine;

impl InProcess for CommandLine {
    fn run(&self, arguments: &[OsString], session: &mut Session) -> Exit {
        run_command(arguments, session)
    }

    fn find_unsupported_feature(&self, arguments: &[OsString], registry: &Registry, has_llc: bool) -> Option<String> {
        unsupported_features::find_unsupported_features(&COMMANDS, arguments, registry, has_llc)
    }

    fn find_unknown_name(&self, arguments: &[OsString], registry: &Registry) -> Option<String> {
        unknown_names::find_unknown_name(&COMMANDS, arguments, registry)
    }

    fn is_pass_command(&self, arguments: &[OsString]) -> bool {
        COMMANDS.find_command(arguments).0.is_default()
    }

    fn parse_filecheck_options(&self, arguments: &[OsString]) -> anyhow::Result<crate::filecheck::Options> {
        filecheck::parse_filecheck_options(arguments)
    }
}
