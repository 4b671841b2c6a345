//! Finds and reads the input files. llc lowers those that are LLVM IR to MIR.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use itertools::{Either, Itertools};
use rayon::prelude::*;

use crate::compile::IrInput;
use crate::input::{Source, TargetFlags};
use crate::llc::{Llc, LlcProgram};
use crate::release::ReleaseSelection;
use crate::{Session, files, lit};

const IR_EXTENSIONS: [&str; 2] = ["ll", "bc"];

pub fn is_ir_path(path: &Path) -> bool {
    path.extension().is_some_and(|extension| IR_EXTENSIONS.iter().any(|&candidate| extension == candidate))
}

/// Returns `-` if `paths` has it, and then the files. A directory yields its MIR files, or else its IR files.
pub fn discover_inputs(paths: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let (stdin, other_paths): (Vec<_>, Vec<_>) = paths.iter().partition(|&path| path == Path::new("-"));
    let mut inputs = stdin.into_iter().take(1).cloned().collect_vec();
    for path in other_paths {
        let mir_files = lit::discover(&[path])?;
        inputs.extend(if mir_files.is_empty() { lit::discover_files(&[path], &IR_EXTENSIONS)? } else { mir_files });
    }
    ensure!(!inputs.is_empty(), "there is no .mir, .ll or .bc file in {}", paths[0].display());
    Ok(inputs.into_iter().unique().collect())
}

/// How llc lowers IR to the MIR that the orders start from.
pub struct IrLowering<'a> {
    pub program: &'a LlcProgram,
    pub stop_pass: &'a str,
    pub uses_global_isel: bool,
    pub thread_pool: &'a rayon::ThreadPool,
}

impl IrLowering<'_> {
    /// Returns the MIR of each of `paths`. If `target` selects no release, the first IR file does.
    pub fn read_sources(
        &self,
        paths: &[PathBuf],
        target: &mut TargetFlags,
        session: &mut Session,
    ) -> Result<Vec<Source>> {
        let read_file = |path| match is_ir_path(path) {
            true => IrInput::read_file(path, session).map(|ir| Either::Right((files::format_input_name(path), ir))),
            false => Source::read_file(path, session).map(Either::Left),
        };
        let inputs: Vec<_> = paths.iter().map(PathBuf::as_path).map(read_file).try_collect()?;
        let Some((name, ir)) = inputs.iter().find_map(|input| input.as_ref().right()) else {
            return Ok(inputs.into_iter().filter_map(Either::left).collect());
        };
        let selection = target.parse_options()?.1;
        let selection = selection.unwrap_or_else(|| ReleaseSelection::from_argument(ir.detect_release(), name));
        let llc = self.program.find_llc(selection.release)?;
        target.selection = Some(selection);
        let convert_input = |input: Either<Source, (String, IrInput)>| {
            input.either(Ok, |(name, ir)| {
                let text = self.lower_module(&llc, &ir, target).with_context(|| format!("in {name}"))?;
                Ok(Source { name, text: text.into() })
            })
        };
        let sources: Vec<_> =
            self.thread_pool.install(|| inputs.into_par_iter().with_max_len(1).map(convert_input).collect());
        sources.into_iter().collect()
    }

    fn lower_module(&self, llc: &Llc, ir: &IrInput, target: &TargetFlags) -> Result<String> {
        let mut flags = ir.build_target_flags(target)?;
        flags.extend([format!("-stop-before={}", self.stop_pass), "-o=-".to_owned()]);
        flags.extend(self.uses_global_isel.then(|| "-global-isel".to_owned()));
        let (input_argument, stdin) = ir.get_llc_input();
        let text =
            llc.run_process(flags.into_iter().map(OsString::from).chain([input_argument]), stdin)?.into_text()?;
        let is_selected = text.starts_with("---") && (text.contains("\n  bb.") || !text.contains("\nbody:"));
        ensure!(is_selected, "llc has no machine code before the pass '{}'", self.stop_pass);
        Ok(text)
    }
}
