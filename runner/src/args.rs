//! LLVM-style options on top of `clap`.

use std::ffi::OsString;

use crate::llvm_names::NameKind;

/// Rewrites `-name` and `-name=value` in `arguments` to two dashes. The argument after an option that takes a value
/// is always that value, so `-mattr -xnack` works. Short options with an attached value (`-O2`, `-DX=1`) are unchanged.
pub fn normalize_option_dashes(command: &clap::Command, arguments: &[OsString]) -> Vec<OsString> {
    let find_long_option = |name: &str| {
        command.get_arguments().find(|arg| {
            arg.get_long() == Some(name) || arg.get_all_aliases().is_some_and(|aliases| aliases.contains(&name))
        })
    };
    let find_short_option = |short_name: char| command.get_arguments().find(|arg| arg.get_short() == Some(short_name));
    let takes_separate_value = |arg: &clap::Arg| arg.get_action().takes_values() && !arg.is_require_equals_set();

    let mut rewritten = Vec::with_capacity(arguments.len());
    let mut arguments = arguments.iter();
    while let Some(argument) = arguments.next() {
        let Some(option) =
            argument.to_str().and_then(|argument| argument.strip_prefix('-')).filter(|rest| !rest.is_empty())
        else {
            rewritten.push(argument.clone());
            continue;
        };
        if option == "-" {
            rewritten.push(argument.clone());
            break;
        }
        let option = option.strip_prefix('-').unwrap_or(option);
        let name = option.split('=').next().unwrap_or(option);
        let short_option =
            option.chars().next().and_then(find_short_option).filter(|arg| name.len() == 1 || is_prefix_option(arg));
        let (dashes, arg) = match find_long_option(name) {
            None if short_option.is_some() => ("-", short_option.filter(|_| name.len() == 1)),
            None if name.len() == 1 => ("-", None),
            arg => ("--", arg),
        };
        let mut option = OsString::from(format!("{dashes}{option}"));
        if arg.is_some_and(takes_separate_value)
            && option.len() == dashes.len() + name.len()
            && let Some(value) = arguments.next()
        {
            option.push("=");
            option.push(value);
        }
        rewritten.push(option);
    }
    rewritten.extend(arguments.cloned());
    rewritten
}

/// Rewrites each option of llc among the normalized `arguments` to `--llc-arg=OPTION`, unless `command` has that option.
/// The value of an enumerated option may be the next argument, as in `-relocation-model pic`.
pub fn wrap_llc_options(command: &clap::Command, arguments: Vec<OsString>) -> Vec<OsString> {
    let is_llc_option = |option: &&str| {
        let name = option.split('=').next().unwrap_or(option);
        name != "help"
            && command.get_arguments().all(|arg| arg.get_long() != Some(name))
            && NameKind::LlcOption.contains(name)
    };
    let mut arguments = arguments.into_iter().peekable();
    let mut rewritten = Vec::new();
    while let Some(argument) = arguments.next_if(|argument| argument != "--") {
        let Some(option) = argument.to_str().and_then(|text| text.strip_prefix("--")).filter(is_llc_option) else {
            rewritten.push(argument);
            continue;
        };
        let attach_value = |value: &OsString| format!("{option}={}", value.display());
        let separate_value = arguments.next_if(|value| NameKind::LlcOption.contains(&attach_value(value)));
        rewritten.push(format!("--llc-arg=-{}", separate_value.as_ref().map_or(option.into(), attach_value)).into());
    }
    rewritten.extend(arguments);
    rewritten
}

/// Returns true if the value of `arg` may be attached to its short name, as with LLVM's `cl::Prefix`. Allowing this
/// for every option would parse a misspelled `-optimize` as `-o ptimize`.
fn is_prefix_option(arg: &clap::Arg) -> bool {
    arg.get_action().takes_values()
        && arg.get_short().is_some_and(|short_name| short_name.is_ascii_uppercase() || short_name == 'j')
}
