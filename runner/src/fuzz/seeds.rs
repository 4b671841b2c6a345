//! Reads the seed functions from files and directories.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use itertools::Itertools;
use mir::syntax::TargetOptions;

use super::case::Case;
use crate::Session;
use crate::input::{Input, Source, TargetFlags, list_run_line_targets};
use crate::lit::{self, ExpectedExit, Script};

/// The functions of one file, each for every target of that file.
pub struct SeedFile {
    pub(super) name: Arc<str>,
    pub(super) cases: Vec<Case>,
}

/// Reads each file in `paths`, and the `.mir` files under each directory. An invalid file is an error, unless it is
/// from a directory and has a RUN line that expects an error.
pub fn read_seeds(paths: &[PathBuf], flags: &TargetFlags, session: &mut Session) -> Result<Vec<SeedFile>> {
    let mut seed_files = Vec::new();
    for path in paths {
        let files = if path == Path::new("-") { vec![path.clone()] } else { lit::discover(&[path])? };
        ensure!(!files.is_empty(), "the directory {} has no .mir file", path.display());
        for file in files {
            let source = Source::read_file(&file, session)?;
            match parse_cases(&source, flags, session) {
                Ok(cases) => seed_files.push(SeedFile { name: source.name.into(), cases }),
                Err(_) if file != *path && is_error_test(&source.text) => {}
                Err(error) => return Err(error),
            }
        }
    }
    Ok(seed_files)
}

fn is_error_test(text: &str) -> bool {
    let runs = Script::parse(text).unwrap_or_default().runs;
    let mut commands = runs.iter().flat_map(|run| &run.pipelines).flat_map(|pipeline| &pipeline.commands);
    commands.any(|command| command.expected_exit != ExpectedExit::Success)
}

fn parse_cases(source: &Source, flags: &TargetFlags, session: &mut Session) -> Result<Vec<Case>> {
    let mut messages = Vec::new();
    let (stdin, stdout) = (&mut *session.stdin, &mut *session.stdout);
    let input = Input::from_source(source, flags, &mut Session { stdin, stdout, stderr: &mut messages, ..*session })?;
    // Taking the target from a RUN line is the normal case for a seed, so it needs no note.
    for message in String::from_utf8_lossy(&messages).lines().filter(|line| !line.starts_with("note:")) {
        writeln!(session.stderr, "{message}")?;
    }
    let mut module = String::new();
    input.file.print_module(&mut module);
    let (module, target) = (Arc::<str>::from(module), TargetOptions { is_fallback: false, ..input.target.clone() });

    let mut targets = if flags.to_arguments().is_empty() { list_run_line_targets(&source.text) } else { Vec::new() };
    targets
        .iter_mut()
        .for_each(|other| other.release = flags.release.llvm_version.unwrap_or(other.release.max(target.release)));
    targets.insert(0, target);
    let functions = input.map_functions(Ok)?;
    let cases = targets
        .iter()
        .cartesian_product(&functions)
        .filter_map(|(target, func)| Case::from_function(func, target, module.clone()).ok());
    Ok(cases.unique_by(Case::compute_fingerprint).collect())
}
