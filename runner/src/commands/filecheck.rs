//! `runner filecheck`: match an input against the checks in a file.

use std::ffi::OsString;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::{CommandFactory, FromArgMatches};

use super::table::{Command, CommandTable};
use crate::filecheck::{self, Checks, Options};
use crate::{Session, files};

/// Check standard input against the CHECK lines of a file, as LLVM's FileCheck does.
///
/// The exit status is 0 if the input passes, 1 if it fails, and 2 if the checks or the options are invalid.
#[derive(clap::Parser)]
#[command(
    args_override_self = true,
    after_help = "\
Examples:
  runner -run-pass=si-fold-operands -o - fold.mir | runner filecheck fold.mir
  runner filecheck --check-prefixes=GCN,GFX9 --input-file=out.mir fold.mir
  runner filecheck -DREG='$vgpr0' --implicit-check-not=S_NOP fold.mir < out.mir"
)]
pub struct FileCheck {
    /// The file that contains the checks
    check_file: PathBuf,

    /// The file to check instead of standard input
    #[arg(long, value_name = "FILE", default_value = "-", hide_default_value = true)]
    input_file: PathBuf,

    /// Accept an empty input
    #[arg(long)]
    allow_empty: bool,

    #[command(flatten)]
    options: Options,

    /// With `always`, print the input with line numbers
    #[arg(long, value_name = "WHEN", value_parser = ["always", "fail", "never"], hide_possible_values = true)]
    dump_input: Option<String>,

    #[command(flatten)]
    _ignored: IgnoredFlags,
}

// These flags only affect FileCheck's diagnostics. They are accepted so that RUN lines that use them are supported.
#[derive(clap::Args)]
struct IgnoredFlags {
    #[arg(long = "dump-input-context", alias = "dump-input-filter", hide = true)]
    _with_value: Vec<String>,
    #[arg(short = 'v', long = "vv", alias = "color", hide = true, num_args = 0..=1, require_equals = true)]
    _flags: Vec<String>,
}

/// Parses the matching options in `arguments`, the arguments of a FileCheck command.
pub fn parse_filecheck_options(arguments: &[OsString]) -> Result<Options> {
    let arguments = arguments.strip_prefix(&["filecheck".into()]).unwrap_or(arguments);
    let parser = FileCheck::command().no_binary_name(true);
    let arguments = crate::args::normalize_option_dashes(&parser, arguments);
    Ok(FileCheck::from_arg_matches(&parser.try_get_matches_from(arguments)?)?.options)
}

impl Command for FileCheck {
    const ERROR_STATUS: u8 = 2;
    const ALLOWED_IN_RUN_LINES: bool = true;

    fn execute_command(self, session: &mut Session, _: &CommandTable) -> Result<u8> {
        let (check_name, input_name) =
            (files::format_input_name(&self.check_file), files::format_input_name(&self.input_file));
        let text = files::read_text(&self.check_file, session.stdin)?;
        let checks = Checks::parse(&text, &self.options).map_err(|error| error.to_error_in_file(&check_name))?;

        // The input is arbitrary program output, so it need not be UTF-8.
        let input = files::read_bytes(&self.input_file, session.stdin)?;
        // No pattern matches UTF-16, so every CHECK-NOT would pass.
        files::reject_utf16(&self.input_file, &input)?;
        ensure!(
            self.allow_empty || !input.is_empty(),
            "{input_name} is empty; use --allow-empty to accept empty input"
        );

        if self.dump_input.as_deref() == Some("always") {
            for (index, line) in String::from_utf8_lossy(&input).lines().enumerate() {
                writeln!(session.stderr, "{:6}: {line}", index + 1)?;
            }
        }
        let failures = checks.run(&input);
        session
            .stderr
            .write_all(filecheck::format_failures(&failures, &check_name, &input_name, session.colour).as_bytes())?;
        if !failures.is_empty()
            && let Err(error) = files::decode_utf8(&self.input_file, input)
        {
            writeln!(session.stderr, "note: {error}")?;
        }
        Ok(u8::from(!failures.is_empty()))
    }
}
