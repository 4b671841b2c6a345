//! FileCheck's flags.

use clap::ArgAction;

/// Options for parsing and matching a check file.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Options {
    /// The prefixes of the checks to run [default: CHECK]
    #[arg(long = "check-prefixes", visible_alias = "check-prefix", value_name = "PREFIX,...", value_delimiter = ',')]
    pub check_prefixes: Vec<String>,

    /// The prefixes that comment out the rest of their line [default: COM,RUN]
    #[arg(long, value_name = "PREFIX,...", value_delimiter = ',')]
    pub comment_prefixes: Vec<String>,

    /// Accept a prefix that no check uses
    #[arg(long, value_name = "BOOL", action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    #[arg(default_value_t, default_missing_value = "true", hide_default_value = true, hide_possible_values = true)]
    pub allow_unused_prefixes: bool,

    /// Add an implicit CHECK-NOT with this pattern between all checks
    #[arg(long, value_name = "PATTERN")]
    pub implicit_check_not: Vec<String>,

    /// Define a variable: -DNAME=text or -D#NAME=expression
    #[arg(short = 'D', value_name = "NAME=VALUE")]
    pub definitions: Vec<String>,

    /// Undefine variables at each CHECK-LABEL, unless their names start with $
    #[arg(long)]
    pub enable_var_scope: bool,

    /// Require each positive check to match a full line
    #[arg(long)]
    pub match_full_lines: bool,

    /// Require the checks that update-checks generated to match full lines and full function bodies
    #[arg(long)]
    pub match_full_bodies: bool,

    /// Do not canonicalize spaces and tabs
    #[arg(long)]
    pub strict_whitespace: bool,

    /// Match ASCII letters case-insensitively
    #[arg(long)]
    pub ignore_case: bool,

    /// Allow the matches of a CHECK-DAG group to overlap
    #[arg(long)]
    pub allow_deprecated_dag_overlap: bool,
}

impl Options {
    /// Returns `check_prefixes`, or `CHECK` if it is empty.
    pub fn get_check_prefixes(&self) -> Vec<&str> {
        get_prefixes_or_default(&self.check_prefixes, &["CHECK"])
    }

    pub(super) fn get_comment_prefixes(&self) -> Vec<&str> {
        get_prefixes_or_default(&self.comment_prefixes, &["COM", "RUN"])
    }
}

fn get_prefixes_or_default<'a>(explicit: &'a [String], default: &[&'a str]) -> Vec<&'a str> {
    if explicit.is_empty() { default.to_vec() } else { explicit.iter().map(String::as_str).collect() }
}
