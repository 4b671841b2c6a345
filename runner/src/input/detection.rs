//! The choice of a release for an input, from the flags or else from its syntax.
//!
//! The header keys of a printed file identify its release. Any other file has the oldest release that parses it.

use std::io::Write;

use anyhow::Result;
use mir::Diagnostic;
use mir::syntax::TargetOptions;
use mir::target::{Feature, Release};

use super::functions::Input;
use super::source::Source;
use super::target::TargetFlags;
use crate::Session;
use crate::release::{ReleaseOrigin, ReleaseSelection, format_denormal_warning};

impl<'s> Input<'s> {
    /// Splits `source` and resolves its target. Notes and warnings about the target go to `session.stderr`.
    pub fn from_source(source: &'s Source, flags: &TargetFlags, session: &mut Session) -> Result<Self> {
        let (mut input, mut candidates) = Input::resolve_target(source, flags, session)?;
        while input.advance_release(&mut candidates) {}
        input.warn_about_ignored_settings(session.stderr)?;
        Ok(input)
    }

    /// Like [`Self::from_source`] followed by `process`, but saves a trial parse. It calls `process` again if that fails
    /// and the syntax requires a newer release, so `process` must parse all functions before it has any effect.
    pub fn process_source<R>(
        source: &'s Source,
        flags: &TargetFlags,
        session: &mut Session,
        mut process: impl FnMut(&mut Input, &mut Session) -> Result<R>,
    ) -> Result<R> {
        let (mut input, mut candidates) = Input::resolve_target(source, flags, session)?;
        loop {
            input.warn_about_ignored_settings(session.stderr)?;
            let result = process(&mut input, session);
            if result.is_ok() || !input.advance_release(&mut candidates) {
                return result;
            }
        }
    }

    /// Returns the input for `source` with the same target. If nothing has selected a release yet, the syntax of
    /// `source` selects it for both.
    pub fn create_sibling(&mut self, source: &'s Source, stderr: &mut dyn Write) -> Result<Self> {
        let mut sibling = Input::new(source, self.target.clone())?;
        let mut candidates = sibling.select_initial_release(self.selection.clone());
        while sibling.advance_release(&mut candidates) {}
        if sibling.target.release != self.target.release {
            self.select_initial_release(sibling.selection.clone());
            self.warn_about_ignored_settings(stderr)?;
        }
        Ok(sibling)
    }

    /// Returns the input without parsing a function, and the releases that it may still have.
    fn resolve_target(source: &'s Source, flags: &TargetFlags, session: &mut Session) -> Result<(Self, Vec<Release>)> {
        let mut input = Input::new(source, TargetOptions::default())?;
        let selection;
        (input.target, selection) = flags.resolve_options(source, &input.file, session.stderr)?;
        let candidates = input.select_initial_release(selection);
        Ok((input, candidates))
    }

    /// Applies `selection`, or else the header keys. Returns the remaining candidates, of which the first is selected.
    fn select_initial_release(&mut self, selection: Option<ReleaseSelection>) -> Vec<Release> {
        if let Some(selection) = selection {
            (self.target.release, self.selection) = (selection.release, Some(selection));
            return vec![self.target.release];
        }
        let mut candidates = Release::iter_all().collect();
        let mut restrictions: Vec<_> = self.file.iter_release_keys().collect();
        restrictions.sort_by_key(|&(line, _)| line);
        for (line, has_key) in restrictions {
            self.restrict_candidates(&mut candidates, line, has_key);
        }
        candidates
    }

    /// Selects a newer one of the `candidates` if some function requires it. Returns true if it did.
    fn advance_release(&mut self, candidates: &mut Vec<Release>) -> bool {
        let newer = &candidates[1..];
        let find_requirement = |index| {
            let error = self.file.parse_function(index, &self.target).err()?;
            Some((error.line, error.accepting_release.filter(|required| newer.contains(required))?))
        };
        let function_count = if newer.is_empty() { 0 } else { self.file.count_functions() };
        let Some((line, required)) = (0..function_count).find_map(find_requirement) else { return false };
        self.restrict_candidates(candidates, line, |release| release >= required);
        true
    }

    /// Removes the `candidates` that do not accept `line`, unless that is all of them, and selects the oldest other one.
    fn restrict_candidates(&mut self, candidates: &mut Vec<Release>, line: u32, accepts: impl Fn(Release) -> bool) {
        let remaining: Vec<Release> = candidates.iter().copied().filter(|&release| accepts(release)).collect();
        if (1..candidates.len()).contains(&remaining.len()) {
            let origin = ReleaseOrigin::Line { file: self.source.name.clone(), line };
            (self.target.release, self.selection) =
                (remaining[0], Some(ReleaseSelection { release: remaining[0], origin }));
            *candidates = remaining;
        }
    }

    /// Warns about the features and attributes of an older release, which llc ignores.
    fn warn_about_ignored_settings(&self, stderr: &mut dyn Write) -> Result<()> {
        let TargetOptions { features, release, .. } = &self.target;
        let names = features.split(',').map(|token| token.trim().trim_start_matches(['+', '-']));
        for feature in names.filter_map(Feature::from_name).filter(|feature| !feature.exists_in(*release)) {
            writeln!(stderr, "warning: ignoring the feature '{feature}', which LLVM {release} does not have")?;
        }
        if let Some(line) = self.file.find_ignored_denormal_attribute(*release) {
            writeln!(stderr, "{}", format_denormal_warning(format!("{}:{line}", self.source.name), *release))?;
        }
        Ok(())
    }

    /// Keeps only the first of the `diagnostics` about another release's syntax, and adds the reason for the selection.
    pub(super) fn explain_release_mismatch(&self, diagnostics: &mut Vec<Diagnostic>) {
        let Some(index) = diagnostics.iter().position(|diagnostic| diagnostic.accepting_release.is_some()) else {
            return;
        };
        let mut mismatch = diagnostics[index].clone();
        let mut cause = None;
        if let Some(ReleaseSelection { release, origin }) = &self.selection {
            mismatch.message += &format!(", which {origin} selects");
            if let ReleaseOrigin::Line { file, line } = origin
                && *file == self.source.name
            {
                cause = Some(Diagnostic::from_line(
                    *line,
                    format!("the file mixes two releases: this line is from LLVM {release}"),
                ));
            }
        }
        diagnostics.retain(|diagnostic| diagnostic.accepting_release.is_none());
        diagnostics.splice(index..index, [mismatch].into_iter().chain(cause));
    }
}
