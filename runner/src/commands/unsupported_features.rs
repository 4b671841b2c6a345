//! Finds the commands, flags and passes in a RUN line that the runner does not implement.

use std::ffi::OsString;

use clap::FromArgMatches;
use clap::error::ContextKind;
use clap::error::ErrorKind::{InvalidValue, UnknownArgument};
use passes::Registry;

use super::compile::Compile;
use super::run::Run;
use super::table::CommandTable;

const MAX_REPORTED_FLAGS: usize = 4;

/// Returns a comma-separated list of the unsupported features in the command line `arguments`, if there are any.
pub fn find_unsupported_features(
    commands: &CommandTable,
    arguments: &[OsString],
    registry: &Registry,
    has_llc: bool,
) -> Option<String> {
    // Remove unknown flags and parse again, so that an unsupported pass, which is more informative, is reported too.
    let (mut arguments, mut flags) = (arguments.to_vec(), Vec::new());
    let unsupported_feature = loop {
        match commands.parse_command_line(&arguments) {
            (entry, _) if !entry.allowed_in_run_lines => return Some(format!("the command `runner {}`", entry.name)),
            // A missing value is a usage error in LLVM too.
            (_, Err(error))
                if error.get(ContextKind::InvalidValue).is_some_and(|value| value.to_string().is_empty()) =>
            {
                break None;
            }
            (_, Err(error)) if matches!(error.kind(), UnknownArgument | InvalidValue) => {
                let get_name =
                    |argument: &str| argument.trim_start_matches('-').split(['=', ' ', '[']).next().map(str::to_owned);
                let invalid_argument = error.get(ContextKind::InvalidArg)?.to_string();
                let invalid_name = get_name(&invalid_argument);
                match arguments.iter().position(|argument| get_name(&argument.to_string_lossy()) == invalid_name) {
                    Some(index) if flags.len() < MAX_REPORTED_FLAGS => {
                        flags.push(arguments.remove(index).display().to_string())
                    }
                    _ => break flags.is_empty().then(|| format!("the flag {invalid_argument}")),
                }
            }
            (entry, Ok(matches)) if entry.is_default() => {
                break Run::from_arg_matches(&matches).ok()?.find_unsupported_feature(registry, has_llc);
            }
            (entry, Ok(matches)) if entry.name == "compile" => {
                break Compile::from_arg_matches(&matches).ok()?.find_unsupported_feature(has_llc);
            }
            _ => break None,
        }
    };
    let flags = flags.iter().filter(|flag| flag.starts_with('-') || flags.len() == 1);
    unsupported_feature
        .into_iter()
        .chain(flags.map(|flag| format!("the flag {flag}")))
        .reduce(|joined, next| format!("{joined}, {next}"))
}
