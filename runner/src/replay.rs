//! Formats the shell command that reproduces a counterexample.

use itertools::Itertools;
use mir::equivalence::{Counterexample, SccCopySemantics};
use mir::target::Release;

use crate::input::Input;
use crate::release::format_release_flag;
use crate::subprocess::{format_shell_command, quote_shell_argument};

/// The `-scc-copy` flag.
#[derive(clap::Args)]
pub struct SccCopyFlag {
    /// The value of a COPY from or to $scc: a lane mask (before si-fix-sgpr-copies) or a single bit (after it).
    #[arg(long, value_name = "KIND", value_parser = ["mask", "bit"])]
    scc_copy: Option<String>,
}

impl SccCopyFlag {
    pub fn get_semantics(&self) -> Option<SccCopySemantics> {
        self.scc_copy.as_deref().map(|kind| if kind == "mask" { SccCopySemantics::Mask } else { SccCopySemantics::Bit })
    }
}

/// The input file and target flags of a replay command.
pub struct ReplayCommandBuilder {
    file: String,
    target_flags: Vec<String>,
}

impl ReplayCommandBuilder {
    pub fn from_input(input: &Input) -> ReplayCommandBuilder {
        let triple = input.target.triple.map(|triple| triple.to_string()).unwrap_or_default();
        let flags = [("mtriple", &triple), ("mcpu", &input.target.cpu), ("mattr", &input.target.features)];
        let target = flags.iter().filter(|flag| !flag.1.is_empty()).map(|(name, value)| format!("-{name}={value}"));
        let release = Some(input.target.release).filter(|&release| release != Release::default());
        let file = match input.source.name.as_str() {
            "<stdin>" => "-".to_owned(),
            name if name.starts_with('-') => format!("./{name}"),
            name => name.to_owned(),
        };
        ReplayCommandBuilder { file, target_flags: target.chain(release.map(format_release_flag)).collect() }
    }

    /// Formats a shell command that runs `passes` and then executes `function` on the inputs of `counterexample`.
    pub fn format_command(&self, function: &str, passes: &[&str], counterexample: &Counterexample) -> String {
        let inputs = &counterexample.inputs;
        let format_hex_list = |values: &[u32]| values.iter().map(|value| format!("{value:#x}")).join(",");
        let mut arguments = vec![format!("-function={function}"), format!("-seed={}", inputs.seed)];
        arguments.extend(inputs.exec.map(|exec| format!("-exec={exec:#x}")));
        arguments.extend(counterexample.is_poison.then(|| "-poison".to_owned()));
        arguments.push(format!("-lane={}", counterexample.difference.lane));
        arguments.extend(
            (!inputs.constants.is_empty()).then(|| format!("-constants={}", format_hex_list(&inputs.constants))),
        );
        arguments.extend(
            counterexample
                .scc_copy
                .map(|kind| format!("-scc-copy={}", if kind == SccCopySemantics::Mask { "mask" } else { "bit" })),
        );
        arguments.extend(
            inputs
                .explicit_values
                .iter()
                .flat_map(|(input, values)| ["-set".to_owned(), format!("{input}={}", format_hex_list(values))]),
        );
        let (file, target, arguments) = (
            quote_shell_argument(&self.file),
            self.target_flags.iter().map(|argument| quote_shell_argument(argument) + " ").join(""),
            format_shell_command(&arguments),
        );
        match passes {
            [] => format!("runner exec {target}{file} {arguments}"),
            _ => format!(
                "runner {target}{} {file} | runner exec {target}- {arguments}",
                quote_shell_argument(&format!("-passes={}", passes.join(",")))
            ),
        }
    }
}
