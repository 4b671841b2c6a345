//! The programs that a RUN line may invoke, and the selection of an executor for each command.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use mir::target::Release;

use super::script::Script;
use super::shell::{Command, ExpectedExit, Pipeline, Redirection};
use super::substitute;
use super::tool_directory::{ToolDirectory, is_utility, list_modified_paths};
use crate::llvm_names::NameKind;
use crate::release::format_release_flag;
use crate::{Session, filecheck};

/// Selects how the `llc` commands of a test are executed.
#[derive(Clone, Copy, Debug)]
pub enum Llc<'a> {
    /// In-process. A command that requires an unimplemented feature is unsupported.
    Ours,
    /// In-process if possible, and otherwise with this external llc.
    Fallback(&'a Path),
    /// Always with this external llc. The `opt` in its directory is also available.
    Always(&'a Path),
    /// As lit does, with the programs of this directory and the standard utilities.
    Directory(&'a ToolDirectory),
}

/// The result of an in-process command.
#[derive(Clone, Copy, Debug)]
pub struct Exit {
    /// The exit status.
    pub status: u8,
    /// True if the failure was caused by the arguments, such as an invalid flag or a missing file, and not by the MIR.
    pub is_usage_error: bool,
}

/// The commands that RUN lines execute in-process. [`CommandLine`](crate::CommandLine) implements the runner's.
pub trait InProcess: Sync {
    /// Runs the command line `argv`, which excludes the program name.
    fn run(&self, argv: &[OsString], session: &mut Session) -> Exit;

    /// Returns a description of the unsupported passes, flags or subcommand that `argv` requires, if any.
    fn find_unsupported_feature(&self, argv: &[OsString], registry: &passes::Registry, has_llc: bool)
    -> Option<String>;

    /// Returns an error message for the first pass or flag in `argv` that neither the runner nor LLVM has.
    fn find_unknown_name(&self, argv: &[OsString], registry: &passes::Registry) -> Option<String>;

    /// Returns true if `argv` selects the default command, which runs passes.
    fn is_pass_command(&self, argv: &[OsString]) -> bool;

    /// Parses the matching options in `argv`, the arguments of a FileCheck command.
    fn parse_filecheck_options(&self, argv: &[OsString]) -> anyhow::Result<filecheck::Options>;
}

/// The configuration for running tests.
#[derive(Clone, Copy)]
pub struct Tools<'a> {
    /// The in-process commands.
    pub commands: &'a dyn InProcess,
    /// The available passes.
    pub registry: &'a passes::Registry,
    /// How `llc` commands are executed.
    pub llc: Llc<'a>,
    /// The release of the in-process commands, unless a RUN line selects one.
    pub release: Option<Release>,
    /// True if reports may contain ANSI color codes.
    pub colour: bool,
}

/// How one command is executed.
pub enum Executor {
    /// In-process, with `flags` inserted at `index` of the command's arguments.
    InProcess {
        flags: Vec<OsString>,
        index: usize,
        /// The program whose result replaces a usage error.
        fallback: Option<PathBuf>,
    },
    External(PathBuf),
}

/// Returns the release in a program name such as `llc-23`.
fn parse_versioned_llc(program: &str) -> Option<Release> {
    Release::from_major_version(program.strip_prefix("llc-")?.parse().ok()?)
}

impl Command {
    /// Returns the program, without a suffix such as `-22` if that names a supported release.
    fn get_unversioned_program(&self) -> &str {
        let is_supported = |version: &str| version.parse().ok().and_then(Release::from_major_version).is_some();
        match self.program.rsplit_once('-') {
            Some((name @ ("llc" | "FileCheck"), version)) if is_supported(version) => name,
            _ => &self.program,
        }
    }

    /// Returns true if the program is FileCheck, under any of its names.
    pub(crate) fn is_filecheck(&self) -> bool {
        self.get_unversioned_program() == "FileCheck"
            || (self.program == "runner" && self.arguments.first().is_some_and(|first| first == "filecheck"))
    }

    /// Returns true if the command is `runner compile`.
    fn is_compile(&self) -> bool {
        self.program == "runner" && self.arguments.first().is_some_and(|first| first == "compile")
    }

    /// Returns true if the program is llc or the runner, whose output `update-checks` can turn into checks.
    pub(crate) fn is_code_generator(&self) -> bool {
        matches!(self.get_unversioned_program(), "llc" | "runner")
    }

    /// Returns a plugin flag or response file, which would let a test make llc load arbitrary code.
    fn find_code_loading_flag(&self) -> Option<String> {
        let loads_code = |argument: &&String| {
            let argument = argument.split_once("llc-arg=").map_or(argument.as_str(), |(_, forwarded)| forwarded);
            argument.starts_with('@')
                || argument.starts_with('-') && argument.trim_start_matches('-').starts_with("load")
        };
        self.arguments.iter().find(loads_code).map(|flag| format!("the flag {flag}"))
    }

    /// Iterates over the values of the option `name`, given as `-name value` or `-name=value` with one or more dashes.
    fn iter_option_values(&self, name: &str) -> impl Iterator<Item = &str> {
        self.arguments.iter().enumerate().filter_map(move |(index, arg)| {
            match arg.strip_prefix('-')?.trim_start_matches('-').strip_prefix(name)? {
                "" => self.arguments.get(index + 1).map(String::as_str),
                rest => rest.strip_prefix('='),
            }
        })
    }

    /// Returns the reason why the command is unsupported regardless of its executor, if any.
    fn find_rejection_reason(&self) -> Option<String> {
        if let Some(glob) = &self.glob {
            return Some(format!("the glob {glob}"));
        }
        let redirected = self.redirections.iter().filter_map(|redirection| match redirection {
            Redirection::Write(_, path) | Redirection::Append(_, path) => Some(path.as_str()),
            _ => None,
        });
        let outputs = self.iter_option_values("o").chain(self.iter_option_values("output"));
        let outputs = outputs.filter(|path| *path != "-" && (self.program == "sort" || !is_utility(&self.program)));
        let modified = list_modified_paths(&self.program, &self.arguments);
        if let Some(path) = outputs.chain(redirected).chain(modified).find(|path| !substitute::is_writable_path(path)) {
            return Some(format!("writing to {path}, which is outside %t"));
        }
        let mut argv = std::iter::once(&self.program).chain(&self.arguments);
        argv.find_map(|arg| substitute::find_unsupported_substitution(arg))
            .map(|name| format!("the substitution {name}"))
    }
}

impl Pipeline {
    /// Returns the last command if it is `FileCheck %s` reading from the pipe, and no command is prefixed with `not`.
    pub(crate) fn get_final_filecheck(&self) -> Option<&Command> {
        let [_, .., last] = &self.commands[..] else { return None };
        let reads_pipe = last.redirections.is_empty() && last.iter_option_values("input-file").all(|path| path == "-");
        let all_succeed = self.commands.iter().all(|command| command.expected_exit == ExpectedExit::Success);
        let uses_test_as_check_file = last.is_filecheck() && last.arguments.iter().any(|arg| arg == "%s");
        (uses_test_as_check_file && reads_pipe && all_succeed).then_some(last)
    }
}

/// Returns an error message if `program` is neither an LLVM tool nor a standard utility.
fn check_program(program: &str) -> Option<String> {
    // A substitution, a path, a variable assignment, a subshell or an option of `env` cannot be looked up.
    if program.contains(['%', '/', '=', '(', '$']) || program.starts_with('-') {
        return None;
    }
    let unversioned = program.rsplit_once('-').filter(|(_, version)| version.parse::<u32>().is_ok());
    (!NameKind::Program.contains(unversioned.map_or(program, |(name, _)| name))).then(|| {
        let suggestion = mir::format_suggestion(program, NameKind::Program.iter().chain(["runner"]));
        format!("neither the runner nor LLVM has the program '{program}'{suggestion}")
    })
}

impl Tools<'_> {
    /// Parses the script in `text`, with the features of the tools.
    pub(crate) fn parse_script(&self, text: &str) -> Result<Script, filecheck::SyntaxError> {
        match self.llc {
            Llc::Directory(directory) => Script::parse_like_lit(text, &directory.features),
            _ => Script::parse(text),
        }
    }

    /// Returns an error message for the first program, pass or flag in `commands` that neither the runner nor LLVM has.
    pub(crate) fn find_unknown_name(&self, commands: &[Command]) -> Option<String> {
        commands.iter().find_map(|command| {
            let subcommand = match (command.get_unversioned_program(), self.llc) {
                ("FileCheck", _) => Some("filecheck"),
                ("runner", _) | ("llc", Llc::Ours) => None,
                // A real llc may be a custom build, and reports unknown names itself.
                ("llc", _) => return None,
                (program, _) => return check_program(program),
            };
            if command.arguments.iter().any(|argument| substitute::find_unsupported_substitution(argument).is_some()) {
                return None;
            }
            let argv = subcommand.into_iter().chain(command.arguments.iter().map(String::as_str));
            self.commands.find_unknown_name(&argv.map(OsString::from).collect::<Vec<_>>(), self.registry)
        })
    }

    /// Returns the executor for `command` with the substituted `arguments`, or the unsupported feature it requires.
    pub(super) fn select_executor(&self, command: &Command, arguments: &[OsString]) -> Result<Executor, String> {
        if let Some(reason) = command.find_rejection_reason() {
            return Err(reason);
        }
        let program = command.get_unversioned_program();
        let select_in_process = |leading_arguments| self.select_in_process(command, leading_arguments, arguments);
        let select_external = |path: Option<PathBuf>| {
            let path = path.ok_or_else(|| format!("the program {program}"))?;
            if parse_versioned_llc(&command.program).zip(self.release).is_some_and(|(named, actual)| named != actual) {
                return Err(format!("the program {}, which is not {}", command.program, path.display()));
            }
            command.find_code_loading_flag().filter(|_| !self.is_like_lit()).map_or(Ok(Executor::External(path)), Err)
        };
        match (program, self.llc) {
            // The environment could make the dynamic linker load arbitrary code.
            _ if !command.environment.is_empty() && !self.is_like_lit() => Err("the program env".to_owned()),
            ("runner", _) | ("llc", Llc::Ours) => select_in_process(&[]),
            ("FileCheck", Llc::Directory(directory)) => {
                select_in_process(&["filecheck"]).or_else(|_| select_external(directory.find_program(program)))
            }
            ("FileCheck", _) => select_in_process(&["filecheck"]),
            (_, Llc::Directory(directory)) => select_external(directory.find_program(program)),
            ("llc", Llc::Fallback(llc)) => select_in_process(&[]).or_else(|_| select_external(Some(llc.into()))),
            ("llc", Llc::Always(llc)) => select_external(Some(llc.into())),
            ("opt", Llc::Always(llc)) => select_external(find_sibling_program(llc, program)),
            _ => select_external(None),
        }
    }

    fn is_like_lit(&self) -> bool {
        matches!(self.llc, Llc::Directory(_))
    }

    fn select_in_process(
        &self,
        command: &Command,
        subcommand: &[&str],
        arguments: &[OsString],
    ) -> Result<Executor, String> {
        let (llc, fallback) = match self.llc {
            Llc::Ours => (None, None),
            Llc::Fallback(program) | Llc::Always(program) => (Some(program.to_owned()), None),
            Llc::Directory(directory) => {
                (Some(directory.get_llc()), subcommand.first().and(directory.find_program("FileCheck")))
            }
        };
        let mut flags: Vec<OsString> = subcommand.iter().map(OsString::from).collect();
        let argv = [&flags, arguments].concat();
        let unsupported_feature = (!command.environment.is_empty())
            .then(|| "the program env".to_owned())
            .or_else(|| command.is_compile().then(|| command.find_code_loading_flag())?)
            .or_else(|| self.commands.find_unsupported_feature(&argv, self.registry, llc.is_some()));
        if let Some(feature) = unsupported_feature {
            return Err(feature);
        }
        // These flags precede those of the RUN line, which override them, but follow the name of a subcommand.
        let is_pass_command = self.commands.is_pass_command(&argv);
        let index = usize::from(!is_pass_command && flags.is_empty());
        let release = parse_versioned_llc(&command.program).or(self.release).filter(|_| !command.is_filecheck());
        flags.extend(release.map(|release| format_release_flag(release).into()));
        if let Some(program) = llc.filter(|_| is_pass_command || command.is_compile()) {
            flags.extend(["--llc".into(), program.into()]);
        }
        Ok(Executor::InProcess { flags, index, fallback })
    }
}

/// Returns the program `name` in the directory that `program` is installed in.
fn find_sibling_program(program: &Path, name: &str) -> Option<PathBuf> {
    Some(which::which(program).ok()?.canonicalize().ok()?.with_file_name(name)).filter(|path| path.is_file())
}
