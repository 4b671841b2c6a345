//! Builds the plugin from its embedded source, once for each build of LLVM, into the user's cache directory.

use std::env;
use std::ffi::OsString;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use mir::target::Release;

use crate::llc::LlcProgram;
use crate::release::{ReleaseFlag, ReleaseSelection};
use crate::{Session, files, subprocess};

macro_rules! embed_sources {
    ($($name:literal),+) => {
        [$(($name, include_str!(concat!("adapter/", $name)))),+]
    };
}

/// The first file includes the others.
const SOURCES: [(&str, &str); 8] = embed_sources!(
    "plugin.cpp",
    "channel.h",
    "encoder.h",
    "llvm_pass.h",
    "release.h",
    "runner_process.h",
    "tables.h",
    "updater.h"
);

const LIBRARY_NAME: &str = "plugin.so";

/// `-fno-rtti` works with builds of LLVM that have RTTI and with those that do not.
const COMPILER_FLAGS: [&str; 6] = ["-O2", "-w", "-fno-rtti", "-fPIC", "-shared", "-fvisibility=hidden"];

fn format_hash(value: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Identifies the protocol: a plugin only talks to a runner that has the same source.
pub fn compute_source_hash() -> String {
    format_hash((SOURCES, COMPILER_FLAGS))
}

/// The compiled plugin.
pub struct Library {
    pub path: PathBuf,
}

/// Returns the cache directory of the plugin for `llc` as a build of `release`, and the llvm-config that belongs to it.
fn locate_cache_entry(llc: &LlcProgram, release: Release) -> Result<(PathBuf, Option<PathBuf>)> {
    let llc_path = which::which(llc.get_program(release)).ok().and_then(|path| path.canonicalize().ok());
    let llvm_config = find_llvm_config(llc_path.as_deref(), release);
    let identities = [&llc_path, &llvm_config].map(|path| {
        let metadata = fs::metadata(path.as_ref()?).ok()?;
        Some((path, metadata.len(), metadata.modified().ok()))
    });
    let name = format_hash((compute_source_hash(), release, identities));
    Ok((crate::files::locate_cache_directory()?.join(name), llvm_config))
}

impl Library {
    /// Like [`LlcProgram::select_release`], but does not start an explicit llc whose plugin is cached.
    pub fn select_release(llc: &LlcProgram, flag: ReleaseFlag) -> Option<ReleaseSelection> {
        let is_cached = |&release: &Release| {
            locate_cache_entry(llc, release).is_ok_and(|(directory, _)| directory.join(LIBRARY_NAME).exists())
        };
        match &llc.llc {
            Some(program)
                if flag.llvm_version.is_none()
                    && let Some(release) = Release::iter_all().find(is_cached) =>
            {
                Some(ReleaseSelection::from_argument(release, program.display().to_string()))
            }
            _ => llc.select_release(flag, true),
        }
    }

    /// Returns the plugin for the LLVM build of `llc`, and compiles it if it is not cached. A cached plugin starts no
    /// process, because the version of `llc` was checked when it was compiled.
    pub fn find_or_build(llc: &LlcProgram, release: Release, session: &mut Session) -> Result<Library> {
        let (directory, llvm_config) = locate_cache_entry(llc, release)?;
        let path = directory.join(LIBRARY_NAME);
        if !path.exists() {
            let llvm_flags = query_llvm_flags(llvm_config.as_deref(), &llc.query_version(release)?, release)?;
            let compiler = find_compiler(release)?;
            let _lock = lock_directory(&directory).with_context(|| {
                format!("cannot write to {}; set XDG_CACHE_HOME to use another directory", directory.display())
            })?;
            if !path.exists() {
                if session.terminal {
                    writeln!(session.stderr, "note: building the LLVM plugin in {}", directory.display())?;
                }
                compile_library(&compiler, &llvm_flags, &directory)?;
            }
        }
        Ok(Library { path })
    }

    /// Returns a path under which the plugin starts `command` as its runner. `adapter/runner_process.h` reads it.
    pub fn install_configuration(&self, command: &[OsString]) -> Result<PathBuf> {
        let copy_path = self.path.with_file_name(format!("plugin-{}.so", format_hash(command)));
        if !copy_path.exists() {
            let terminate = |argument: &OsString| [argument.as_encoded_bytes(), b"\0"].concat();
            let contents: Vec<u8> = command.iter().flat_map(terminate).collect();
            files::replace_contents(&copy_path.with_added_extension("command"), |file| file.write_all(&contents))?;
            // Two links to one file would load once, and silently use the first configuration. Two copies conflict.
            let library = fs::read(&self.path).with_context(|| format!("cannot read {}", self.path.display()))?;
            files::replace_contents(&copy_path, |file| file.write_all(&library))?;
        }
        Ok(copy_path)
    }
}

/// Creates `directory`, and waits until no other process builds in it. Dropping the file releases the lock.
fn lock_directory(directory: &Path) -> Result<same_file::Handle> {
    let lock_path = directory.join("lock");
    fs::create_dir_all(directory)?;
    File::options().create(true).append(true).open(&lock_path)?;
    files::lock_file(&lock_path)
}

fn get_variable(name: &str) -> Option<OsString> {
    env::var_os(name).filter(|value| !value.is_empty())
}

/// Returns `$LLVM_CONFIG`, or else the llvm-config next to `llc`, or else `llvm-config-N` or `llvm-config` on the
/// PATH.
fn find_llvm_config(llc: Option<&Path>, release: Release) -> Option<PathBuf> {
    if let Some(program) = get_variable("LLVM_CONFIG") {
        return Some(which::which(&program).unwrap_or(program.into()));
    }
    let sibling = llc.map(|llc| llc.with_file_name("llvm-config")).filter(|path| path.exists());
    sibling.or_else(|| which::which(format!("llvm-config-{release}")).or_else(|_| which::which("llvm-config")).ok())
}

/// Returns the compiler flags for the headers of LLVM `version`, which belongs to `release`.
fn query_llvm_flags(llvm_config: Option<&Path>, version: &str, release: Release) -> Result<Vec<String>> {
    let hint = format!(
        "note: the plugin is compiled against LLVM's headers; on Debian and Ubuntu: apt-get install llvm-{release}-dev. \
         LLVM_CONFIG selects another llvm-config"
    );
    let Some(llvm_config) = llvm_config else { bail!("cannot find llvm-config for LLVM {version}\n{hint}") };
    let name = llvm_config.display();
    let output = subprocess::create_command(llvm_config).args(["--version", "--includedir", "--cxxflags"]).output();
    let output = output.map_err(|error| anyhow::anyhow!("cannot run {name}: {error}\n{hint}"))?;
    let output = String::from_utf8_lossy(&output.stdout);
    let [header_version, include_directory, flags] = output.lines().collect::<Vec<_>>()[..] else {
        bail!("{name} did not print a version, an include directory and compiler flags\n{hint}");
    };
    // LLVM keeps its ABI within a minor version.
    let is_compatible = header_version.split('.').take(2).eq(version.split('.').take(2));
    ensure!(is_compatible, "{name} is from LLVM {header_version}, but llc is from LLVM {version}\n{hint}");
    ensure!(
        Path::new(include_directory).join("llvm/CodeGen").is_dir(),
        "{include_directory} has no LLVM headers\n{hint}"
    );
    shlex::split(flags).with_context(|| format!("{name} printed flags with an unmatched quote: {flags}"))
}

/// Returns the command line of `$CXX`, or else of the first C++ compiler on the PATH.
fn find_compiler(release: Release) -> Result<Vec<OsString>> {
    if let Some(command) = get_variable("CXX").and_then(|command| shlex::split(command.to_str()?)) {
        return Ok(command.into_iter().map(OsString::from).collect());
    }
    let candidates = ["c++".to_owned(), "g++".to_owned(), format!("clang++-{release}"), "clang++".into()];
    let compiler = candidates.iter().find_map(|name| which::which(name).ok());
    Ok(vec![compiler.with_context(|| format!("cannot find a C++ compiler\n{COMPILER_HINT}"))?.into()])
}

const COMPILER_HINT: &str = "note: the plugin is compiled on first use; on Debian and Ubuntu: apt-get install g++. CXX selects another compiler";

/// Compiles the plugin in a subdirectory of the locked `directory` and then moves it, so that no process can load a
/// partial file. The source stays there.
fn compile_library(compiler: &[OsString], llvm_flags: &[String], directory: &Path) -> Result<()> {
    let build_directory = directory.join("build");
    fs::create_dir_all(&build_directory)?;
    SOURCES.iter().try_for_each(|(name, text)| fs::write(build_directory.join(name), text))?;
    let (program, compiler_flags) = compiler.split_first().context("CXX names no program")?;
    let (program, output_path) = (Path::new(program), build_directory.join(LIBRARY_NAME));
    let output = subprocess::create_command(program)
        .args(compiler_flags)
        .args(llvm_flags)
        .args(COMPILER_FLAGS)
        .arg(build_directory.join(SOURCES[0].0))
        .arg("-o")
        .arg(&output_path)
        .output()
        .map_err(|error| anyhow::anyhow!("cannot run {}: {error}\n{COMPILER_HINT}", program.display()))?;
    ensure!(
        output.status.success(),
        "{} failed to compile the LLVM plugin ({}):\n{}\n{COMPILER_HINT}",
        program.display(),
        output.status,
        String::from_utf8_lossy(&output.stderr).trim_end()
    );
    File::open(&output_path)?.sync_all()?;
    Ok(fs::rename(output_path, directory.join(LIBRARY_NAME))?)
}
