//! A test case: one function with its target and IR module, and its text as a `.mir` test.

use std::hash::BuildHasher;
use std::sync::Arc;

use mir::syntax::{MirFile, PrintOptions, TargetOptions, print_function};
use mir::{Diagnostic, Function};
use rustc_hash::FxBuildHasher;

use crate::reduce::remove_yaml_field;
use crate::release::format_target_flags;

/// A function with everything that is needed to print and reparse it.
#[derive(Clone)]
pub struct Case {
    /// The function.
    pub func: Function,
    /// The target flags.
    pub target: TargetOptions,
    /// The YAML document of the IR module, or an empty string.
    pub module: Arc<str>,
}

impl Case {
    /// Prints, reparses and verifies `func`, so that the case is exactly what a saved test would contain.
    pub fn from_function(func: &Function, target: &TargetOptions, module: Arc<str>) -> Result<Case, Diagnostic> {
        Case::parse_document(&format_document(func), target, module)
    }

    /// Parses and verifies `document`, the text of one function.
    pub(super) fn parse_document(document: &str, target: &TargetOptions, module: Arc<str>) -> Result<Case, Diagnostic> {
        let func = MirFile::split_documents(&format!("{module}{document}"))?.parse_function(0, target)?;
        match mir::verify::verify_function(&func).into_iter().next() {
            Some(error) => Err(error.into()),
            None => Ok(Case { func, target: target.clone(), module }),
        }
    }

    /// Returns this case with `func` as its function, unless that is invalid.
    pub(super) fn with_function(&self, func: &Function) -> Option<Case> {
        Case::from_function(func, &self.target, self.module.clone()).ok()
    }

    /// Returns this case for `target`, unless it is invalid there.
    pub(super) fn with_target(&self, target: &TargetOptions) -> Option<Case> {
        Case::from_function(&self.func, target, self.module.clone()).ok()
    }

    /// Returns a hash of the code, the subtarget and the modes. It ignores names and register numbers.
    pub(super) fn compute_fingerprint(&self) -> u64 {
        let (func, info) = (&self.func, &self.func.info);
        let modes = (info.mode, info.no_signed_zeros, info.calling_conv, &info.attributes);
        FxBuildHasher.hash_one((func.compute_fingerprint(), func.subtarget, modes))
    }

    /// Formats a test whose RUN line runs and proves `pipeline`, with `comment` below it.
    pub fn format_test(&self, pipeline: &str, comment: &str) -> String {
        let passes =
            if pipeline.contains('(') { format!("-passes='{pipeline}'") } else { format!("-passes={pipeline}") };
        let flags = itertools::join(format_target_flags(&self.target).into_iter().chain([passes]), " ");
        let comment: String = comment.lines().map(|line| format!("# {line}\n")).collect();
        let (module, document) = (&self.module, self.format_minimal_document());
        format!("# RUN: runner {flags} -verify-machineinstrs -verify-semantics=prove %s\n{comment}{module}{document}")
    }

    /// Formats the function without `registers:`, if the body alone declares all registers.
    fn format_minimal_document(&self) -> String {
        let document = format_document(&self.func);
        let minimal = remove_yaml_field(&document, "registers:");
        let reparsed = Case::parse_document(&minimal, &self.target, self.module.clone());
        let is_same = reparsed.is_ok_and(|case| case.func.compute_fingerprint() == self.func.compute_fingerprint());
        if is_same { minimal } else { document }
    }
}

/// Formats the YAML document of `func`.
pub(super) fn format_document(func: &Function) -> String {
    let mut document = String::new();
    print_function(func, PrintOptions { simplify: true, ..Default::default() }, &mut document);
    document
}
