//! Target triples.

use std::fmt;

use super::tables::{SUB_ARCH_CPUS, SUB_ARCH_DEFAULT_CPUS, SUB_ARCH_NAMES};
use super::{Cpu, Release};

/// An invalid triple, CPU or feature list.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TargetError {
    /// The error message.
    pub message: String,
    /// Another release that has the rejected name, if any.
    pub accepting_release: Option<Release>,
}

impl TargetError {
    pub(super) fn new(message: impl Into<String>) -> TargetError {
        TargetError { message: message.into(), accepting_release: None }
    }

    /// Fails unless `is_supported` holds for `release`. `subject` describes the construct that requires it.
    pub(super) fn check_release(
        release: Release,
        is_supported: impl Fn(Release) -> bool,
        subject: impl fmt::Display,
    ) -> Result<(), TargetError> {
        if is_supported(release) { Ok(()) } else { Err(Self::from_release_mismatch(release, is_supported, subject)) }
    }

    /// Creates the error for a `subject` that `release` does not support.
    #[cold]
    pub(crate) fn from_release_mismatch(
        release: Release,
        is_supported: impl Fn(Release) -> bool,
        subject: impl fmt::Display,
    ) -> TargetError {
        // Prefer a newer release, because detection proceeds from the oldest to the newest.
        let accepting_release =
            Release::iter_all().filter(|&other| is_supported(other)).min_by_key(|&other| other < release);
        let message = match accepting_release {
            Some(other) => format!("{subject} belongs to LLVM {other}, not LLVM {release}"),
            None => format!("LLVM {release} does not support {subject}"),
        };
        TargetError { message, accepting_release }
    }
}

impl fmt::Display for TargetError {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl std::error::Error for TargetError {}

/// The OS component of the target triple, which affects code generation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Os {
    /// `amdhsa`.
    Hsa,
    /// `amdpal`.
    Pal,
    /// `mesa3d`.
    Mesa,
    /// Any other OS.
    #[default]
    Unknown,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
enum Architecture {
    #[default]
    Amdgcn,
    Amdgpu,
    /// An index into `SUB_ARCH_NAMES`.
    SubArch(u8),
}

/// The components of a target triple that affect machine code.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct Triple {
    architecture: Architecture,
    /// The OS.
    pub os: Os,
}

impl From<Os> for Triple {
    fn from(os: Os) -> Triple {
        Triple { os, ..Triple::default() }
    }
}

impl std::str::FromStr for Triple {
    type Err = TargetError;

    /// Parses a triple of any release. Fails if its architecture is not amdgcn under one of its names.
    fn from_str(triple: &str) -> Result<Triple, TargetError> {
        let mut components = triple.split('-');
        let architecture = match components.next().unwrap_or("") {
            "amdgcn" => Architecture::Amdgcn,
            "amdgpu" => Architecture::Amdgpu,
            name if let Some(index) = SUB_ARCH_NAMES.find_index(name) => Architecture::SubArch(index as u8),
            name if name.starts_with("amdgpu") => {
                return Err(TargetError::new(format!("unknown architecture '{name}'")));
            }
            _ => return Err(TargetError::new(format!("the target is '{triple}', but only amdgcn is supported"))),
        };
        let os_names = [("amdhsa", Os::Hsa), ("amdpal", Os::Pal), ("mesa3d", Os::Mesa)];
        let os = components.find_map(|component| os_names.iter().find(|(name, _)| component.starts_with(name)));
        Ok(Triple { architecture, os: os.map_or(Os::Unknown, |&(_, os)| os) })
    }
}

/// Formats the canonical triple with these components.
impl fmt::Display for Triple {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        let vendor_and_os = match self.os {
            Os::Hsa => "-amd-amdhsa",
            Os::Pal => "-amd-amdpal",
            Os::Mesa => "-mesa-mesa3d",
            Os::Unknown => "",
        };
        write!(formatter, "{}{vendor_and_os}", self.get_architecture_name())
    }
}

impl Triple {
    fn get_architecture_name(self) -> &'static str {
        match self.architecture {
            Architecture::Amdgcn => "amdgcn",
            Architecture::Amdgpu => "amdgpu",
            Architecture::SubArch(index) => SUB_ARCH_NAMES.get(index.into()),
        }
    }

    /// Fails if `release` does not accept the triple.
    pub fn check_release(self, release: Release) -> Result<(), TargetError> {
        let is_supported =
            |release: Release| self.architecture == Architecture::Amdgcn || release.has_amdgpu_architecture();
        TargetError::check_release(
            release,
            is_supported,
            format_args!("the architecture '{}'", self.get_architecture_name()),
        )
    }

    /// Returns the name of the CPU that the triple implies if none is specified.
    pub(super) fn get_default_cpu(self) -> &'static str {
        match self.architecture {
            Architecture::SubArch(index) => Cpu(SUB_ARCH_DEFAULT_CPUS.get(index.into()) as u16).name(),
            _ if self.os == Os::Hsa => "generic-hsa",
            _ => "generic",
        }
    }

    /// Fails if the triple names processors and `cpu` is not among them.
    pub(super) fn check_cpu(self, cpu: Cpu) -> Result<(), TargetError> {
        match self.architecture {
            Architecture::SubArch(index) if !SUB_ARCH_CPUS.contains(index.into(), cpu.index()) => {
                Err(TargetError::new(format!(
                    "the CPU '{cpu}' is invalid for the architecture '{}'",
                    self.get_architecture_name()
                )))
            }
            _ => Ok(()),
        }
    }
}
