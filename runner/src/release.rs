//! The choice of an LLVM release, and its reason.

use std::fmt;

use mir::syntax::TargetOptions;
use mir::target::Release;

/// The `-llvm-version` flag.
#[derive(clap::Args, Clone, Copy, Debug, Default)]
pub struct ReleaseFlag {
    /// The LLVM release, such as 22 or 23 [default: that of the llc in use, or else of the input's syntax, or else 22]
    #[arg(long, value_name = "N", overrides_with = "llvm_version")]
    pub llvm_version: Option<Release>,
}

impl ReleaseFlag {
    pub fn get_selection(self) -> Option<ReleaseSelection> {
        self.llvm_version.map(|release| ReleaseSelection::from_argument(release, format_release_flag(release)))
    }
}

pub fn format_release_flag(release: Release) -> String {
    format!("-llvm-version={release}")
}

/// Formats the flags that select `target`, except for those that have their default value.
pub fn format_target_flags(target: &TargetOptions) -> Vec<String> {
    let TargetOptions { release, triple, cpu, features, .. } = target;
    let flags = [
        (*release != Release::default()).then(|| format_release_flag(*release)),
        triple.map(|triple| format!("-mtriple={triple}")),
        (!cpu.is_empty()).then(|| format!("-mcpu={cpu}")),
        (!features.is_empty()).then(|| format!("-mattr={features}")),
    ];
    flags.into_iter().flatten().collect()
}

/// Formats the warning for a `"denormal-fp-math"` attribute at `location`, which `release` ignores.
pub fn format_denormal_warning(location: impl fmt::Display, release: Release) -> String {
    format!("warning: {location}: ignoring \"denormal-fp-math\", as LLVM {release} does; use denormal_fpenv(...)")
}

/// A release that something has selected, as opposed to the default.
#[derive(Clone, Debug)]
pub struct ReleaseSelection {
    pub release: Release,
    pub origin: ReleaseOrigin,
}

#[derive(Clone, Debug)]
pub enum ReleaseOrigin {
    /// The description of a flag or program.
    Argument(String),
    /// A line with syntax that only some releases have.
    Line { file: String, line: u32 },
}

impl ReleaseSelection {
    pub fn from_argument(release: Release, description: impl Into<String>) -> ReleaseSelection {
        ReleaseSelection { release, origin: ReleaseOrigin::Argument(description.into()) }
    }
}

impl fmt::Display for ReleaseOrigin {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self {
            ReleaseOrigin::Argument(description) => formatter.write_str(description),
            ReleaseOrigin::Line { file, line } => write!(formatter, "{file}:{line}"),
        }
    }
}
