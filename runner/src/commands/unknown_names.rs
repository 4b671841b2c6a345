//! Finds the passes and flags in a RUN line that neither the runner nor LLVM has.

use std::ffi::OsString;

use itertools::Itertools;
use mir::format_suggestion;
use passes::Registry;

use super::table::CommandTable;
use crate::llvm_names::NameKind;

/// The options whose values name passes.
const PASS_OPTIONS: [&str; 9] = [
    "passes",
    "run-pass",
    "start-before",
    "start-after",
    "stop-before",
    "stop-after",
    "print-before",
    "print-after",
    "filter-passes",
];

/// Returns an error message for the first unknown name in the command line `arguments`.
pub fn find_unknown_name(commands: &CommandTable, arguments: &[OsString], registry: &Registry) -> Option<String> {
    let (entry, arguments) = commands.find_command(arguments);
    let mut parser = (entry.build_parser)();
    parser.build();
    let llvm_options = match entry.name {
        "" | "compile" => Some(NameKind::LlcOption),
        "filecheck" => Some(NameKind::FileCheckOption),
        _ => None,
    };
    let checker = NameChecker { parser: &parser, llvm_options, registry };
    let arguments = crate::args::normalize_option_dashes(&parser, arguments);
    let mut arguments =
        arguments.iter().map(|argument| argument.to_string_lossy()).take_while(|argument| argument != "--").peekable();
    let is_option = |argument: &str| argument.starts_with('-') && argument.contains(char::is_alphabetic);
    let mut positionals = Vec::new();
    while let Some(argument) = arguments.next() {
        if !is_option(&argument) {
            // A lit configuration may define `%NAME` as flags, and `@FILE` is a response file.
            let may_be_flags = argument.starts_with(['%', '@']) && argument != "%s";
            positionals.extend((!may_be_flags).then_some(argument));
            continue;
        }
        let option = argument.trim_start_matches('-');
        let (name, value) = option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value)));
        // The list does not record which of LLVM's options take a separate value, so assume that any may.
        let may_take_next = value.is_none() && checker.find_argument(name).is_none();
        let next = arguments.next_if(|next| may_take_next && !is_option(next));
        let value = value.or(next.as_deref().filter(|_| PASS_OPTIONS.contains(&name)));
        if let Some(message) = checker.check_option(name).or_else(|| checker.check_value(name, value?)) {
            return Some(message);
        }
    }
    match &positionals[..] {
        [first, second, ..] if llvm_options.is_some() => {
            let suggestion = format_suggestion(first, commands.iter_names());
            Some(format!("expected one input file, found '{first}' and '{second}'{suggestion}"))
        }
        _ => None,
    }
}

struct NameChecker<'a> {
    parser: &'a clap::Command,
    /// The options of the LLVM program that the command replaces.
    llvm_options: Option<NameKind>,
    registry: &'a Registry,
}

fn get_long_names(argument: &clap::Arg) -> impl Iterator<Item = &str> {
    argument.get_long().into_iter().chain(argument.get_all_aliases().unwrap_or_default())
}

/// Returns the letter of a one-letter option, or of an uppercase one with an attached value, such as `O2`.
fn get_short_name(name: &str) -> Option<&str> {
    name.get(..1).filter(|short_name| name.len() == 1 || short_name.starts_with(char::is_uppercase))
}

impl NameChecker<'_> {
    fn find_argument(&self, name: &str) -> Option<&clap::Arg> {
        let short_name = get_short_name(name).and_then(|short_name| short_name.chars().next());
        self.parser.get_arguments().find(|argument| {
            get_long_names(argument).contains(name) || short_name.is_some() && argument.get_short() == short_name
        })
    }

    fn check_option(&self, name: &str) -> Option<String> {
        let is_llvm_option = |name| self.llvm_options.is_some_and(|options| options.contains(name));
        if self.find_argument(name).is_some()
            || is_llvm_option(name)
            || get_short_name(name).is_some_and(is_llvm_option)
        {
            return None;
        }
        let llvm_names = self.llvm_options.into_iter().flat_map(NameKind::iter).filter(|name| !name.contains('='));
        let known = self.parser.get_arguments().flat_map(get_long_names).chain(llvm_names);
        Some(format!("neither the runner nor LLVM has the flag '-{name}'{}", format_suggestion(name, known)))
    }

    fn check_value(&self, option: &str, value: &str) -> Option<String> {
        if value.contains('%') {
            return None;
        }
        if PASS_OPTIONS.contains(&option) {
            return split_pass_names(value).find_map(|name| self.check_pass(name));
        }
        if matches!(option, "mtriple" | "march") {
            let architecture = value.split('-').next()?;
            return (strsim::osa_distance(architecture, "amdgcn") == 1)
                .then(|| format!("LLVM has no target '{architecture}'; did you mean 'amdgcn'?"));
        }
        let prefix = format!("{option}=");
        let llvm_values = self.llvm_options?.find_by_prefix(&prefix).map(|name| &name[prefix.len()..]).collect_vec();
        let own_values = self.find_argument(option).map(clap::Arg::get_possible_values).unwrap_or_default();
        let iter_known = || llvm_values.iter().copied().chain(own_values.iter().map(|value| value.get_name()));
        let unknown = value
            .split(',')
            .find(|&value| !llvm_values.is_empty() && !value.is_empty() && !iter_known().contains(value))?;
        Some(format!("'{unknown}' is not a value of the flag '-{option}'{}", format_suggestion(unknown, iter_known())))
    }

    fn check_pass(&self, name: &str) -> Option<String> {
        let name = name.strip_prefix("llc:").unwrap_or(name);
        let iter_own_names = || self.registry.iter_names().chain(["none", "fixpoint"]).map(|name| -> &str { name });
        // A number selects an instance of a pass, as in `-stop-after=greedy,1`.
        let is_known = NameKind::Pass.contains(name) || iter_own_names().contains(name) || name.parse::<u32>().is_ok();
        (!is_known).then(|| {
            let suggestion = format_suggestion(name, iter_own_names().chain(NameKind::Pass.iter()));
            format!("neither the runner nor LLVM has the pass '{name}'{suggestion}")
        })
    }
}

/// Returns the pass names in a pipeline such as `function(a,b<x,y>)`, without their parameters.
fn split_pass_names(pipeline: &str) -> impl Iterator<Item = &str> {
    let mut parameter_depth = 0usize;
    let is_separator = move |character| {
        match character {
            '<' => parameter_depth += 1,
            '>' => parameter_depth = parameter_depth.saturating_sub(1),
            _ => {}
        }
        parameter_depth == 0 && matches!(character, ',' | '(' | ')')
    };
    pipeline
        .split(is_separator)
        .filter_map(|pass| pass.split('<').next())
        .map(str::trim)
        .filter(|name| !name.is_empty())
}
