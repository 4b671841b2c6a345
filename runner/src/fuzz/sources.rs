//! The targets that a campaign may use, and generated functions at the stage that a pipeline needs.

use anyhow::Result;
use fastrand::Rng;
use mir::Function;
use mir::syntax::TargetOptions;
use mir::target::{Release, Subtarget};
use passes::{Pipeline, Registry, Stage};

use super::case::Case;
use super::generate::{PipelineStage, TARGETS, generate_function};
use super::trace::{is_pipeline_applicable, trace_pipeline};
use crate::input::TargetFlags;

/// The targets of generated functions and of the mutation of the processor.
pub struct TargetChoice {
    targets: Vec<(TargetOptions, Subtarget)>,
}

impl TargetChoice {
    /// Returns the generator's targets in all releases, with each part that `flags` specify replaced.
    pub fn from_flags(flags: &TargetFlags) -> Result<TargetChoice> {
        let (options, selection) = flags.parse_options()?;
        let processors = if flags.mcpu.is_some() { &[(options.cpu.as_str(), "")][..] } else { &TARGETS };
        let releases = Release::iter_all()
            .filter(|&release| selection.as_ref().is_none_or(|selected| selected.release == release));
        let targets = itertools::iproduct!(releases, processors).filter_map(|(release, &(cpu, features))| {
            let features = if options.features.is_empty() { features } else { &options.features };
            let subtarget = Subtarget::new(release, options.triple.unwrap_or_default(), cpu, features).ok()?;
            Some((TargetOptions { release, triple: options.triple, ..TargetOptions::new(cpu, features) }, subtarget))
        });
        Ok(TargetChoice { targets: targets.collect() })
    }

    /// Returns a random target with the triple and wave size of `case`.
    pub(super) fn choose_compatible_target(&self, case: &Case, rng: &mut Rng) -> Option<TargetOptions> {
        let wave_size = case.func.subtarget.get_wave_size();
        let compatible: Vec<_> = self.targets.iter().filter(|target| target.1.get_wave_size() == wave_size).collect();
        rng.choice(compatible).map(|(target, _)| TargetOptions { triple: case.target.triple, ..target.clone() })
    }

    /// Generates a function that `pipeline` accepts, or returns `None` if this attempt yields none.
    pub(super) fn generate_case(&self, pipeline: &Pipeline, rng: &mut Rng) -> Option<Case> {
        use PipelineStage::*;
        let first_pass = **pipeline.collect_passes().first()?;
        let (stage, preceding_pass) = match rng.u32(..10) {
            _ if first_pass.needs.contains(Stage::BANKS) => (Generic, Some("legalize-abs-sat")),
            _ if first_pass.needs.contains(Stage::GENERIC) => (Generic, None),
            _ if first_pass.needs.contains(Stage::ALLOCATED) => (Allocated, None),
            _ if pipeline.legalizes_copies() => (Isel, None),
            0 => (Allocated, None),
            _ if !first_pass.needs.intersects(Stage::SSA | Stage::LEGAL_COPIES) && rng.bool() => (Allocated, None),
            1..4 => (Isel, Some("si-fix-sgpr-copies")),
            _ => (Selected, None),
        };
        let (target, subtarget) = rng.choice(&self.targets)?;
        let func = generate_function(Function::new("generated", *subtarget), stage, rng.fork());
        let mut case = Case::from_function(&func, target, "".into()).ok()?;
        if let Some(name) = preceding_pass {
            let lowering = Pipeline::parse_passes(name, &Registry::builtin()).expect("the pass is built in");
            let trace = Some(trace_pipeline(&lowering, &case.func)).filter(|trace| trace.failure.is_none())?;
            case = case.with_function(&trace.into_output())?;
        }
        is_pipeline_applicable(pipeline, &case.func).then_some(case)
    }
}
