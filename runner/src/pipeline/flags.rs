//! The instrumentation flags, shared by the default command, `compile` and `plugin-flags`.

use clap::ArgAction;
use clap::builder::BoolishValueParser;

/// The output format of `-print-changed`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum ChangePrinterMode {
    /// The full function body.
    Full,
    /// A unified diff.
    Diff,
}

/// The method of `-verify-semantics`.
#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
pub enum SemanticCheck {
    /// Differential testing, as in `runner equiv`.
    Test,
    /// A proof, as in `runner prove`.
    Prove,
}

#[derive(clap::Args, Default)]
#[command(next_help_heading = "Instrumentation (reports go to standard error)")]
pub struct InstrumentationFlags {
    /// Verify the output of each pass. The input is always verified.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_value = "false", default_missing_value = "true", value_parser = BoolishValueParser::new(), action = ArgAction::Set, hide_possible_values = true)]
    pub verify_machineinstrs: bool,
    /// Compare each function before and after each pass that changes it, and fail on a semantic mismatch.
    #[arg(long, value_name = "METHOD", num_args = 0..=1, require_equals = true, default_missing_value = "test")]
    pub verify_semantics: Option<SemanticCheck>,
    /// Print each function before each pass.
    #[arg(long)]
    pub print_before_all: bool,
    /// Print each function after each pass.
    #[arg(long)]
    pub print_after_all: bool,
    /// Print each function after each pass that changes it.
    #[arg(long, value_name = "MODE", num_args = 0..=1, require_equals = true, default_missing_value = "full")]
    pub print_changed: Option<ChangePrinterMode>,
    /// Limit -print-before-all, -print-after-all and -print-changed to these functions.
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    pub filter_print_funcs: Vec<String>,
    /// Count the rewrites of each pass, by rule.
    #[arg(long)]
    pub stats: bool,
    /// Time each pass.
    #[arg(long)]
    pub time_passes: bool,
    /// Enable the debug output of these passes: their rewrites, and their reasons for rejecting others.
    #[arg(long, value_name = "PASSES", value_delimiter = ',')]
    pub debug_only: Vec<String>,
    /// Apply only the first N optional rewrites, and report the last one. With -1, apply and count all of them.
    #[arg(long, value_name = "N", allow_hyphen_values = true, value_parser = clap::value_parser!(i64).range(-1..))]
    pub opt_bisect_limit: Option<i64>,
}

impl SemanticCheck {
    /// Formats the flag that selects this method.
    pub fn format_flag(self) -> String {
        format!("-verify-semantics{}", if self == SemanticCheck::Prove { "=prove" } else { "" })
    }
}

impl InstrumentationFlags {
    /// Returns true if `-filter-print-funcs` allows printing the function `name`.
    pub fn should_print_function(&self, name: &str) -> bool {
        self.filter_print_funcs.is_empty()
            || self.filter_print_funcs.iter().any(|selected| selected == name || selected == "*")
    }

    /// Returns true if the instrumentation is slow enough to justify threads even for a small file.
    pub fn is_expensive(&self) -> bool {
        self.verify_semantics.is_some() || self.print_changed == Some(ChangePrinterMode::Diff)
    }
}
