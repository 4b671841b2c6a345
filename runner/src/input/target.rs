//! The target flags, and the fallback to the first RUN line when none is set.

use std::io::Write;

use anyhow::{Context, Result, bail};
use itertools::Itertools;
use mir::syntax::{MirFile, TargetOptions, explain_incompatible_mir};
use mir::target::{Feature, Release, Subtarget, Triple};

use super::source::Source;
use crate::lit::{RunLine, Script};
use crate::release::{ReleaseFlag, ReleaseSelection, format_release_flag};

/// If none of these is set, the target comes from each function's attributes, or else from the first RUN line.
#[derive(clap::Args, Clone, Debug, Default)]
#[command(next_help_heading = "Target")]
pub struct TargetFlags {
    /// The target triple, such as amdgcn-amd-amdhsa.
    #[arg(long, value_name = "TRIPLE")]
    pub mtriple: Option<String>,
    /// The architecture; only amdgcn is supported.
    #[arg(long, value_name = "ARCH")]
    pub march: Option<String>,
    /// The processor, such as gfx1030, or a target ID, such as gfx942:xnack-. A function's "target-cpu" attribute overrides it.
    #[arg(long, value_name = "CPU")]
    pub mcpu: Option<String>,
    /// Subtarget features to enable or disable, such as +wavefrontsize64,-xnack.
    #[arg(long, value_name = "FEATURES", allow_hyphen_values = true)]
    pub mattr: Vec<String>,
    #[command(flatten)]
    pub release: ReleaseFlag,
    /// The release that the command has selected from `release` and its llc.
    #[arg(skip)]
    pub selection: Option<ReleaseSelection>,
}

impl TargetFlags {
    /// Returns these flags with `selection` as their release.
    pub fn with_selection(&self, selection: Option<ReleaseSelection>) -> TargetFlags {
        TargetFlags { selection, ..self.clone() }
    }

    fn get_selection(&self) -> Option<ReleaseSelection> {
        self.selection.clone().or_else(|| self.release.get_selection())
    }

    /// Returns the processor of `-mcpu`, without the features of a target ID.
    fn get_processor(&self) -> Option<&str> {
        self.mcpu.as_ref()?.split(':').next()
    }

    /// Iterates over the feature lists: the features of the target ID, and then each `-mattr`.
    fn iter_feature_lists(&self) -> impl Iterator<Item = String> {
        let move_sign = |feature: &str| {
            let (name, sign) = feature.split_at(feature.floor_char_boundary(feature.len().saturating_sub(1)));
            format!("{sign}{name}")
        };
        self.iter_target_id_features().map(move_sign).chain(self.mattr.iter().cloned())
    }

    fn iter_target_id_features(&self) -> impl Iterator<Item = &str> {
        self.mcpu.iter().flat_map(|target_id| target_id.split(':').skip(1))
    }

    /// Formats the flags that are set as arguments for llc, which does not accept a target ID.
    pub fn to_arguments(&self) -> Vec<String> {
        let single_valued_flags =
            [("mtriple", self.mtriple.as_deref()), ("march", self.march.as_deref()), ("mcpu", self.get_processor())];
        let explicit_flags =
            single_valued_flags.into_iter().filter_map(|(name, value)| Some(format!("-{name}={}", value?)));
        explicit_flags.chain(self.iter_feature_lists().map(|features| format!("-mattr={features}"))).collect()
    }

    /// Validates the flags and converts them to target options. Also returns the release that they select or require.
    pub fn parse_options(&self) -> Result<(TargetOptions, Option<ReleaseSelection>)> {
        if let Some(arch) = self.march.as_deref().filter(|&arch| !matches!(arch, "amdgcn" | "amdgpu")) {
            bail!("the architecture is '{arch}', but only amdgcn is supported");
        }
        let triple = self.mtriple.as_deref().map(str::parse::<Triple>).transpose()?;
        let is_valid = |feature: &&str| matches!(feature.strip_suffix(['+', '-']), Some("xnack" | "sramecc"));
        if let Some(feature) = self.iter_target_id_features().find(|feature| !is_valid(feature)) {
            bail!("invalid feature '{feature}' in the target ID; expected xnack+, xnack-, sramecc+ or sramecc-");
        }
        let features = self.iter_feature_lists().join(",");
        let options = TargetOptions { triple, ..TargetOptions::new(self.get_processor().unwrap_or(""), &features) };
        // Validate the CPU and feature names even if no function uses them.
        let arch = self.march.as_deref().map(str::parse::<Triple>).transpose()?.unwrap_or_default();
        let validate = |release| {
            arch.check_release(release)?;
            Subtarget::new(release, triple.unwrap_or_default(), &options.cpu, &options.features)
        };
        let mut selection = self.get_selection();
        while let Err(error) = validate(selection.as_ref().map_or_else(Release::default, |selection| selection.release))
        {
            match (error.accepting_release, &selection) {
                (Some(release), None) => {
                    selection = Some(ReleaseSelection::from_argument(release, self.to_arguments().join(" ")))
                }
                (Some(_), Some(selection)) => bail!("{error}, which {} selects", selection.origin),
                (None, _) => match explain_incompatible_mir("", &error.message) {
                    Some(note) => bail!("{error}\nnote: {note}"),
                    None => return Err(error.into()),
                },
            }
        }
        Ok((options, selection))
    }

    /// Like [`Self::parse_options`], but if no target flag is set, uses the release of the first RUN line of `file`, and
    /// its other flags if some function has no CPU attribute.
    pub(super) fn resolve_options(
        &self,
        source: &Source,
        file: &MirFile,
        stderr: &mut dyn Write,
    ) -> Result<(TargetOptions, Option<ReleaseSelection>)> {
        for feature in
            self.mattr.iter().flat_map(|list| list.split(',')).filter(|feature| Feature::is_misquoted(feature))
        {
            writeln!(stderr, "warning: ignoring the feature '{feature}', as llc does, because of the quote in it")?;
        }
        let run_line = self.to_arguments().is_empty().then(|| parse_first_run_line(&source.text)).flatten();
        let Some((line, mut flags, version)) = run_line else { return self.parse_options() };
        let location = format!("the RUN line at {}:{line}", source.name);
        if file.has_cpu_for_all_functions() {
            flags = TargetFlags::default();
        }
        flags.selection = self.get_selection();
        let mut release_flag = None;
        match version.filter(|_| flags.selection.is_none()).map(|version| version.parse()) {
            Some(Ok(release)) => {
                flags.selection = Some(ReleaseSelection::from_argument(release, &location));
                release_flag = (release != Release::default()).then(|| format_release_flag(release));
            }
            Some(Err(message)) => writeln!(stderr, "warning: in {location}: {message}")?,
            None => {}
        }
        let (options, selection) = flags.parse_options().with_context(|| format!("in {location}"))?;
        let arguments = flags.to_arguments().into_iter().chain(release_flag).join(" ");
        if !arguments.is_empty() {
            writeln!(stderr, "note: using {arguments} from {location}")?;
        }
        Ok((TargetOptions { is_fallback: true, ..options }, selection))
    }
}

/// Returns the line number, the target flags and the LLVM version of the first RUN line in `text`.
fn parse_first_run_line(text: &str) -> Option<(usize, TargetFlags, Option<String>)> {
    memchr::memmem::find(text.as_bytes(), b"RUN:")?;
    let run = Script::parse(text).ok()?.runs.into_iter().next()?;
    let (flags, version) = parse_run_line(&run);
    Some((run.line, flags, version))
}

/// Returns the valid targets of the RUN lines in `text` that name a processor.
pub fn list_run_line_targets(text: &str) -> Vec<TargetOptions> {
    let parse_target = |run: &RunLine| {
        let (mut flags, version) = parse_run_line(run);
        flags.release.llvm_version = version.and_then(|version| version.parse().ok());
        let (options, selection) = flags.parse_options().ok().filter(|_| flags.mcpu.is_some())?;
        Some(TargetOptions { release: selection.map_or(options.release, |selection| selection.release), ..options })
    };
    Script::parse(text).unwrap_or_default().runs.iter().filter_map(parse_target).collect()
}

/// Returns the target flags and the LLVM version of `run`.
fn parse_run_line(run: &RunLine) -> (TargetFlags, Option<String>) {
    let mut arguments = run
        .text
        .split_ascii_whitespace()
        .take_while(|&argument| argument != "|")
        .map(|argument| argument.replace(['"', '\''], ""));
    let (mut flags, mut version) = (TargetFlags::default(), None);
    while let Some(argument) = arguments.next() {
        let program = argument.rsplit('/').next().unwrap_or("");
        if let Some(suffix) = program.strip_prefix("llc-").filter(|suffix| suffix.parse::<u32>().is_ok()) {
            version = Some(suffix.to_owned());
        }
        let Some(option) = argument.strip_prefix('-').map(|option| option.trim_start_matches('-')) else { continue };
        let (name, attached_value) =
            option.split_once('=').map_or((option, None), |(name, value)| (name, Some(value.to_owned())));
        let take_value = || attached_value.or_else(|| arguments.next());
        match name {
            "mtriple" => flags.mtriple = take_value(),
            "march" => flags.march = take_value(),
            "mcpu" => flags.mcpu = take_value(),
            "mattr" => flags.mattr.extend(take_value()),
            "llvm-version" => version = take_value(),
            _ => {}
        }
    }
    (flags, version)
}
