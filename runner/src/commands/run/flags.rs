//! The flags of the default command, which follow llc's.

use std::path::PathBuf;

use clap::ArgAction;
use clap::builder::BoolishValueParser;
use itertools::Itertools;
use mir::target::Release;

use crate::input::TargetFlags;
use crate::llc::LlcProgram;
use crate::pipeline::InstrumentationFlags;

/// Run passes on AMDGPU machine IR, as llc -run-pass does.
#[derive(clap::Parser)]
#[command(name = "runner", version = get_version(), args_override_self = true, after_help = EXAMPLES)]
pub struct Run {
    /// The .mir file, or - for standard input.
    #[arg(default_value = "-", value_name = "FILE")]
    pub input: PathBuf,
    /// The comma-separated passes to run; none only parses, verifies and prints. fixpoint(A,B) iterates until
    /// nothing changes, and llc:NAME runs a pass of llc.
    #[arg(long, visible_alias = "run-pass", value_name = "PASSES")]
    pub passes: Vec<String>,
    /// The output file. A failed run leaves it unchanged.
    #[arg(short, default_value = "-", value_name = "FILE")]
    pub output: PathBuf,
    /// Transform and print only this function; may be repeated.
    #[arg(long = "function", value_name = "NAME")]
    pub functions: Vec<String>,
    /// List the passes and named pipelines.
    #[arg(long)]
    pub list_passes: bool,
    /// List the rules of each pass, by the names that -stats uses.
    #[arg(long)]
    pub list_rules: bool,
    /// Omit from the output what the MIR parser can infer.
    #[arg(long)]
    pub simplify_mir: bool,
    /// Avoid what llc prints but cannot parse, such as mmra and wave32's implicit $vcc_lo.
    #[arg(long)]
    pub llc_readable: bool,

    #[command(flatten)]
    pub program: LlcProgram,

    #[command(flatten)]
    pub target: TargetFlags,
    #[command(flatten)]
    pub instrumentation: InstrumentationFlags,
    #[command(flatten)]
    pub llc: LlcFlags,
}

fn get_version() -> &'static str {
    static VERSION: std::sync::LazyLock<String> = std::sync::LazyLock::new(|| {
        let versions = Release::iter_all().map(Release::get_table_version).join(" and ");
        format!("{} (follows LLVM {versions})", env!("CARGO_PKG_VERSION"))
    });
    &VERSION
}

const EXAMPLES: &str = "\
Examples:
  runner -mcpu=gfx900 -passes=si-fix-sgpr-copies x.mir
  runner -mcpu=gfx1030 -passes=peepholes -verify-semantics -print-changed=diff -o y.mir x.mir
  runner test --help

Options take one dash or two, and a value after = or a space.";

#[derive(clap::Args)]
#[command(next_help_heading = "llc compatibility")]
pub struct LlcFlags {
    /// The optimization level. At 0, si-fix-sgpr-copies does not merge initializations of M0.
    #[arg(short = 'O', value_name = "LEVEL", default_value = "2", value_parser = clap::value_parser!(u8).range(0..=3))]
    pub opt_level: u8,
    /// The language of the input.
    #[arg(short = 'x', value_name = "LANGUAGE", value_parser = ["mir", "ir"], hide_possible_values = true)]
    pub language: Option<String>,
    /// The output file type; null suppresses the output.
    #[arg(long, value_name = "TYPE", value_parser = ["asm", "obj", "null"], hide_possible_values = true)]
    pub filetype: Option<String>,
    /// Whether si-fix-sgpr-copies merges and hoists identical initializations of M0.
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_value = "true", default_missing_value = "true", value_parser = BoolishValueParser::new(), action = ArgAction::Set, hide_possible_values = true)]
    pub amdgpu_enable_merge_m0: bool,
    /// Ignored: these have no effect with llc -run-pass, and no analysis result here can be stale.
    #[arg(long, aliases = ["global-isel-abort", "verify-machine-dom-info"], num_args = 0..=1, require_equals = true, hide = true, action = ArgAction::Append)]
    pub global_isel: Vec<String>,
}
